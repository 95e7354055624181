"""Excel and OpenDocument workbooks, through calamine."""

import datetime
import io
import re
import zipfile
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from brisknet.files.heading import FEWEST_HEAD_ROWS, HEAD_ROWS, RawTable, check_width, read_heading
from brisknet.files.options import ReadOptions
from brisknet.model.arrow import Arrow, from_numbers, from_texts
from brisknet.model.cells import name_of
from brisknet.model.table import fold
from brisknet.text import listed

MAX_UNPACKED_BYTES = 4_000_000_000
_THREE_DECIMALS = re.compile(r"-?\d+\.\d{3}")  # They must not pass for thousands.


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    text = name_of(cell.total_seconds() if isinstance(cell, datetime.timedelta) else cell)
    return text + "0" if _THREE_DECIMALS.fullmatch(text) else text


def _head(rows: Sequence[Sequence[Any]]) -> list[list[str]]:
    head, n_cells = [], 0
    for row in rows[:HEAD_ROWS]:
        head.append([*map(_text, row)])
        n_cells += len(row) - row.count("")
        if n_cells > 50_000 and len(head) >= FEWEST_HEAD_ROWS:
            break
    return head


def _column(cells: Sequence[Any]) -> Arrow:
    numbers = cells
    if str in (kinds := {*map(type, cells)}):
        kinds = {*map(type, numbers := [np.nan if cell == "" else cell for cell in cells])}
    if kinds - {float, int}:
        return from_texts([*map(_text, cells)])
    return from_numbers(np.array(numbers, float), narrow=True)


def _chosen(path: str, book: CalamineWorkbook, wanted: str | None) -> tuple[str, Any]:
    about = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        names = [sheet.name for sheet in about if sheet.visible == SheetVisibleEnum.Visible]
    else:
        every = [sheet.name for sheet in about]
        names = [name for name in every if name == wanted]
        names = names or [name for name in every if fold(name) == fold(wanted)]
        names = names or [name for n, name in enumerate(every, 1) if str(n) == wanted]
        if not names:
            raise ValueError(f"{path} has no sheet {wanted!r}, only {listed(every, 20)}.")
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    sheets = {name: own for name, own in sheets.items() if own.height}
    # Notes fill one column or one line.
    sheets = {name: own for name, own in sheets.items() if min(own.width, own.height) > 1} or sheets
    if len(sheets) > 1:
        raise ValueError(
            f"{path} has several tables: {listed([*sheets], 20)}. Choose one with --sheet."
        )
    if not sheets:
        raise ValueError(f"{path} is empty." if wanted is None else f"Sheet {wanted!r} is empty.")
    return sheets.popitem()


def read(path: str, content: bytes, options: ReadOptions, known: Collection[str]) -> RawTable:
    try:
        if content.startswith(b"PK"):
            parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
            if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
                raise ValueError(f"{path} unpacks to over {MAX_UNPACKED_BYTES:,} bytes, the limit.")
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        name, sheet = _chosen(path, book, options.sheet)
        rows = sheet.to_python()
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, OSError) as error:
        raise ValueError(f"Cannot read {path} as a workbook: {str(error).rstrip('.')}.") from None
    check_width(path, width := len(rows[0]))
    heading = read_heading(_head(rows), width, known, options)
    body = rows[heading.title_rows + heading.has_header :]
    pieces = [[*map(_column, zip(*body, strict=True))]] if body else []
    was_chosen = options.sheet is None and len(book.sheet_names) > 1
    return RawTable(heading, iter(pieces), sheet=name if was_chosen else None)
