"""Finds the rows below a header that are no data: empty ones, and totals at the end."""

import re

import numpy as np
import pyarrow.compute as pc

from brisknet.model import arrow
from brisknet.model.arrow import Arrow


def empty_rows(piece: list[Arrow]) -> np.ndarray:
    if not all(column.null_count or arrow.is_text(column) for column in piece[:50]):
        return np.zeros(len(piece[0]), bool)
    is_empty = np.ones(len(piece[0]), bool)
    for column in piece:
        is_blank = pc.utf8_is_space(column) if arrow.is_text(column) else column.is_null()
        if not (is_empty := is_empty & arrow.to_numpy(is_blank, bool, True)).any():
            break
    return is_empty


def n_footer_rows(columns: list[Arrow]) -> int:
    """Of a row of totals near the end, and of notes of one cell under it."""
    count = len(columns[0])
    for back in range(1, min(count - 2, 6)):
        row = [(own, own[-back].as_py()) for own in columns[:50]]
        cells = [(own, text) for own, x in row if x is not None and (text := str(x).strip())]
        if cells and re.fullmatch(r"(?i)(grand )?(totals?|sum):?", cells[0][1]):
            own = cells[0][0]
            return back * (arrow.is_text(own) and pc.sum(pc.equal(own, own[-back])).as_py() == 1)
        if len(cells) > 1 or len(columns) == 1:
            break
    return 0
