"""Writes results as CSV that a spreadsheet will not run."""

import re
from collections.abc import Sequence
from typing import TextIO

import numpy as np

from brisknet.model.cells import number_of
from brisknet.model.table import Words

_ROWS_AT_ONCE = 1 << 16


def _cell(text: str) -> str:
    """Text that would start a formula gets an apostrophe; a number or a lone sign does not."""
    if (
        text.lstrip().startswith(("=", "+", "-", "@"))
        and text.strip("+-")
        and number_of(text) is None
    ):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]|^$', text) else text


def _cells(column: np.ndarray) -> list[str]:
    if column.dtype.kind in "biuf":
        return list(map(repr, column.tolist()))
    words = Words.of(column.tolist())
    return np.array([_cell(str(value)) for value in words.values], object)[words.codes].tolist()


def write_csv(file: TextIO, header: Sequence[str], columns: Sequence[np.ndarray]) -> None:
    file.write(",".join(map(_cell, header)) + "\n")
    for at in range(0, len(columns[0]), _ROWS_AT_ONCE):
        rows = zip(*(_cells(column[at : at + _ROWS_AT_ONCE]) for column in columns), strict=True)
        file.write("\n".join(map(",".join, rows)) + "\n")
