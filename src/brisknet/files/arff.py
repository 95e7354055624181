"""ARFF, which declares its columns' names and types."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from brisknet.files.heading import Heading, RawTable, check_width
from brisknet.files.streams import LONGEST_LINE, reading_as
from brisknet.model.arrow import TEXT, Arrow, from_numbers, from_texts, whole

Kind = str | list[str]  # A type's name, or the levels.
_NUMBERS = "NUMERIC", "REAL"
_ATTRIBUTE = r"""(?im)^[ \t]*@attribute\s+('.*?'|".*?"|[^\s{]+)[ \t]*(date\b.*|integer\b)?"""


def is_arff(text: bytes) -> bool:
    return bool(re.match(rb"(?i)(?:\s|%.*+)*+@relation\s", text))


def _by_pattern(texts: Arrow, pattern: str) -> Arrow:
    """Dates in a format of Java's. With any that does not fit, they stay text."""
    fields = {"yyyy": "%Y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}
    form = re.sub("|".join([*fields, "['\"]"]), lambda m: fields.get(m[0], ""), pattern)
    try:
        return pc.strptime(texts, form, "us")
    except pa.ArrowInvalid:
        return texts


def _loads(path: str, text: str) -> dict[str, Any]:
    import arff

    with reading_as(path, "ARFF", LookupError, TypeError, ValueError):
        try:
            return arff.loads(text)
        except arff.ArffException as error:  # It cannot print itself if a cell holds a %.
            raise ValueError(str(error.line).join(error.message.rsplit("%d", 1))) from None


def _plain_columns(rows: bytes, kinds: Sequence[Kind]) -> list[Arrow] | None:
    """Arrow's reading, if the rows are valid and use nothing that CSV lacks."""
    if not rows or any(mark in rows for mark in b"\"'%{}\\ \t") or b"nan" in rows.lower():
        return None
    types = {str(n): pa.float64() if kind in _NUMBERS else TEXT for n, kind in enumerate(kinds)}
    try:
        columns = pa.csv.read_csv(
            pa.py_buffer(rows),
            pa.csv.ReadOptions(column_names=[*types], block_size=LONGEST_LINE),
            convert_options=pa.csv.ConvertOptions(
                column_types=types, null_values=["?", ""], strings_can_be_null=True
            ),
        ).columns
    except pa.ArrowInvalid:
        return None
    for kind, column in zip(kinds, columns, strict=True):
        if isinstance(kind, list) and {*column.unique().to_pylist()} - {*kind, None}:
            return None
    return columns


def _from_cells(kind: Kind, cells: Sequence[Any]) -> Arrow:
    if kind in _NUMBERS:
        return from_numbers(np.array(cells, float))
    return from_texts([cell or "" for cell in cells])


def _declared(kind: Kind, pattern: str, column: Arrow) -> Arrow:
    if pattern:
        return _by_pattern(column, pattern)
    return whole(column).dictionary_encode() if isinstance(kind, list) else column


def read(path: str, text: str) -> RawTable:
    # Arrow is slower to start than the library is on a short file.
    data = re.search(r"(?im)^[ \t]*@data[ \t]*\n", text) if len(text) > 2000 else None
    start = data.end() if data else len(text)
    head, rows, patterns = text[:start], text[start:], list[str]()

    # The library knows no dates and no tabs, and would cut an integer column's fractions off.
    def simplified(match: re.Match[str]) -> str:
        kind = match[2] or ""
        patterns.append(kind[4:].strip() * (is_date := kind.startswith(("d", "D"))))
        return f"@attribute {match[1]} {'string' if is_date else 'numeric' * bool(kind)}"

    head = re.sub(_ATTRIBUTE, simplified, head)
    head = re.sub(r"(?im)^[ \t]*@relation\s.*", "@relation table", head)
    found = _loads(path, head)
    names, kinds = ([pair[n] for pair in found["attributes"]] for n in (0, 1))
    check_width(path, len(names))
    if found["data"] or not (columns := _plain_columns(rows.encode(), kinds)):
        cells = (_loads(path, head + rows) if rows else found)["data"]
        columns = [*map(_from_cells, kinds, zip(*cells, strict=True))]
    pieces = [[*map(_declared, kinds, patterns, columns)]] if columns else []
    return RawTable(Heading(names), iter(pieces), skips_empty_rows=False)
