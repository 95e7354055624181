"""Finds a table's title lines and header, from its first rows."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from brisknet.files.options import ReadOptions
from brisknet.files.spelling import is_number
from brisknet.model import dates
from brisknet.model.cells import is_gap_word, number_of
from brisknet.model.scaling import MAX_COLUMNS
from brisknet.model.table import fold

HEAD_ROWS = 200
Rows = Sequence[Sequence[str]]


class Heading(NamedTuple):
    names: list[str]  # One for each column; "" where the file gives none.
    has_header: bool = True
    title_rows: int = 0  # Blank ones included.
    has_row_names: bool = False  # The header lacks a cell for them.
    is_guess: bool = False  # Nothing shows that the header is not a row of words like the others.


class RawTable(NamedTuple):
    """What each format gives."""

    heading: Heading
    pieces: Iterator[list[Any]]  # Arrow columns, for some rows at a time.
    separator: str = ""  # Of a text with several columns.
    skips_empty_rows: bool = True
    sheet: str | None = None  # The one that was chosen among several.


def filled(row: Sequence[str]) -> list[str]:
    return [cell for cell in map(str.strip, row) if cell]


def check_width(path: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise ValueError(f"{path} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")


def read_heading(rows: Rows, width: int, known: Collection[str], options: ReadOptions) -> Heading:
    """`known` are column names that the caller expects."""
    header = options.header
    known = [name for name in known if not (name.isdecimal() and int(name) <= width)]  # Positions.
    if header is not False and (start := _plain_header(rows, width, known)) is not None:
        return Heading(_names(rows[start], rows[:start]), True, start)
    titles = _title_rows(rows, width)
    # With no header under it, a sparse line of the full width is a header or a row with gaps.
    first = next(
        (n for n, row in enumerate(rows[:titles]) if len(row) == width and filled(row)), titles
    )
    for start in (titles, first) if header is not False else ():
        table = [row for row in rows[start:] if filled(row)] or [[]]
        if (answer := header or _is_header(table, known, options.levels)) is not False:
            return Heading(_names(table[0], rows[:start]), True, start, is_guess=answer is None)
    return Heading([""] * width, False, first)


def _plain_header(rows: Rows, width: int, known: Collection[str]) -> int | None:
    """The row with all of several known names; or a full row of words over values, under notes."""
    wanted, fullest = {*map(fold, known)}, 0
    for number, row in enumerate(rows[:20]):
        if len(wanted) > 1 and wanted <= {*map(fold, row)} and not all(map(is_number, row)):
            return number
        if not (cells := filled(row)) or cells[0][0] in "#%":
            continue
        is_full = len(row) == width == len(filled(row[1:])) + 1 and len(cells) > fullest
        if number and is_full and not any(map(_is_value, cells[:1000])):
            below = [each for each in rows[number + 1 :] if filled(each)]
            if _are_values(_below(below, range(min(width, 1000)))):
                return number
        fullest = max(fullest, len(cells))
    return None


def _names(header: Sequence[str], titles: Rows) -> list[str]:
    """A name that repeats gets the title of its group of columns, if there is one above."""
    names = [" ".join(name.split()) if "\n" in name else name.strip() for name in header]
    above = titles[-1] if titles and len(titles[-1]) == len(names) else ()
    group, seen = "", Counter[str]()
    for number, title in enumerate(above):
        group, name = " ".join(title.split()) or group, names[number]
        seen[name] += 1
        if name and group and seen[name] > 1:
            names[number] = f"{name} ({group})"
    return names


def _title_rows(rows: Rows, width: int) -> int:
    """How many leading rows are blank, comments, or words that leave most of the width empty."""
    usual = max((len(filled(row)) for row in rows[:30] if len(row) == width), default=width)
    for number, row in enumerate(rows):
        if not (cells := filled(row)):
            continue
        if len(row) == width:  # A spreadsheet pads a title to the full width.
            is_title = usual > 2 and len(cells) <= usual // 2
        elif len(row) > width:
            is_title = cells[0][0] in "#%" or len(cells) <= width // 2
        else:
            is_title = cells[0][0] in "#%" or len(cells) <= max(width // 2, 1)
        if not is_title or is_number(cells[0]):
            return number
    return 0


def _is_value(cell: str) -> bool:
    return is_number(cell) or bool(re.match(r"\d", cell) and dates.readings(cell))


def _below(rows: Rows, places: Iterable[int]) -> list[list[str]]:
    """The cells of some columns, without gaps."""
    columns = ([row[i].strip() for row in rows if i < len(row)] for i in places)
    return [[cell for cell in cells if not is_gap_word(cell)] for cells in columns]


def _are_values(columns: Rows) -> bool:
    return any(cells and sum(map(_is_value, cells)) > 0.8 * len(cells) for cells in columns)


def _are_categories(cells: Sequence[str]) -> bool:
    return 4 * len({*cells}) <= len(cells)


def _is_header(rows: Rows, known: Collection[str], levels: Collection[str] | None) -> bool | None:
    """Whether the first row names the columns. None is for words that could be either."""
    first = [cell.strip() for cell in rows[0][:1000]]
    words = [i for i, cell in enumerate(first) if not is_gap_word(cell) and not _is_value(cell)]
    if {fold(cell) for cell in rows[0] if not is_number(cell)} & set(map(fold, known)):
        return True
    if known and {*known} <= {*first}:  # Such as years.
        return True
    if len(first) > 2 and filled(first) == [*map(str, range(len(first) - (not first[0])))]:
        return True  # What pandas writes for columns without names.
    if _are_values(below := _below(rows[1:], words)):
        return True
    if not words or any(first[i] in cells for i, cells in zip(words, below, strict=True)):
        return False
    if levels and 2 * sum(fold(first[i]) in levels for i in words) >= len(words):
        return False
    # Words that no later row repeats: names, unless they are identifiers beside numbers.
    if not (values := [*filter(_is_value, first)]):
        return (levels is None and any(map(_are_categories, filter(None, below)))) or None
    are_years = all(re.fullmatch(r"(19|20)\d\d", value) for value in values)
    steps = np.diff([number_of(value.replace(",", ".")) or 0 for value in values])
    if are_years and len(steps) and (steps == 1).all() and len(values) + 1 == len(first):
        return True
    is_scale = are_years or (len(steps) > 1 and not ((steps > 0).any() and (steps < 0).any()))
    return is_scale and not known and any(map(_are_categories, below))
