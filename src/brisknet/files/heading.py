"""Finds a table's title lines and header, from its first rows."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse, islice
from typing import Any, NamedTuple

import numpy as np

from brisknet.files.options import ReadOptions
from brisknet.files.spelling import is_number
from brisknet.model import dates
from brisknet.model.cells import is_gap_word, number_of
from brisknet.model.scaling import MAX_COLUMNS
from brisknet.model.table import fold

HEAD_ROWS, FEWEST_HEAD_ROWS = 200, 12  # The fewest are for wide rows.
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
    # Lets a text's pieces hold numbers in these places. It returns the marks of those that may.
    expect_numbers: Callable[[Collection[int]], dict[int, str]] = lambda places: {}
    coded: Mapping[str, Any] = {}  # The types of text columns that come as dictionaries.
    units: Mapping[str, str] = {}  # Those that the file declares.


def filled(row: Sequence[str]) -> list[str]:
    return [*filter(None, map(str.strip, row))]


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
        table = [row for row in rows[start:] if any(map(str.strip, row))] or [[]]
        if (answer := header or _is_header(table, known, options.levels)) is not False:
            is_guess = answer is None and len(table) > 1
            return Heading(_names(table[0], rows[:start]), True, start, is_guess=is_guess)
    return Heading([""] * width, False, first)


def _plain_header(rows: Rows, width: int, known: Collection[str]) -> int | None:
    """The row with all of several known names; or a full row of words over values, under notes."""
    wanted, fullest = {*map(fold, known)}, 0
    for number, row in enumerate(rows[:20]):
        if len(wanted) > 1 and wanted <= {*map(fold, row)} and not all(map(is_number, row)):
            return number
        if not (cells := filled(row)) or cells[0][0] in "#%":
            continue
        is_full = len(row) == width == len(cells) + (not row[0].strip()) and len(cells) > fullest
        if number and is_full and not any(map(_is_value, cells[:1000])):
            below = [each for each in rows[number + 1 :] if filled(each)]
            if any(map(_are_values, _below(below, range(min(width, 1000))))):
                return number
        if (fullest := max(fullest, len(cells))) >= width and len(wanted) < 2:
            break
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
    if rows and len(rows[0]) == width == len(filled(rows[0])):
        return 0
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
    return is_number(cell) or bool(cell[:1].isdecimal() and dates.readings(cell))


def _below(rows: Rows, places: Iterable[int]) -> Iterator[list[str]]:
    """The cells of some columns, without gaps."""
    columns = ([row[i].strip() for row in rows if i < len(row)] for i in places)
    return ([*filterfalse(is_gap_word, cells)] for cells in columns)


def _are_values(cells: Sequence[str]) -> bool:
    """Over four fifths of them."""
    too_many = -(-len(cells) // 5)
    return len([*islice(filterfalse(_is_value, cells), too_many)]) < too_many


def _are_categories(cells: Sequence[str]) -> bool:
    return 4 * len({*cells}) <= len(cells)


def _is_header(rows: Rows, known: Collection[str], levels: Collection[str] | None) -> bool | None:
    """Whether the first row names the columns. None is for words that could be either."""
    first = [cell.strip() for cell in rows[0][:1000]]
    words = [i for i, cell in enumerate(first) if not is_gap_word(cell) and not _is_value(cell)]
    if known and {fold(cell) for cell in rows[0] if not is_number(cell)} & set(map(fold, known)):
        return True
    if known and {*known} <= {*first}:  # Such as years.
        return True
    if len(first) > 2 and filled(first) == [*map(str, range(len(first) - (not first[0])))]:
        return True  # What pandas writes for columns without names.
    if any(map(_are_values, _below(rows[1:], words))):
        return True
    below = [*_below(rows[1:], words)]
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
