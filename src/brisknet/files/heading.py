"""Finds a table's separator, title lines and header, from its first lines.

DuckDB's sniffer answers one ragged line by choosing another separator or skipping rows. Here the
majority of lines decides, and the odd one becomes an error with its number.
"""

import csv
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from brisknet.files.spelling import is_number
from brisknet.model.cells import is_gap_word
from brisknet.model.table import fold

_SEPARATORS = "\t;|,"  # The comma loses a tie: beside any of the others it is a decimal mark.


class Heading(NamedTuple):
    separator: str
    title_lines: int  # Blank ones included.
    names: list[str]  # One for each column; "" where the file gives none.
    has_header: bool


def read_heading(
    lines: Sequence[str], known: Collection[str], separator: str | None, header: bool | None
) -> Heading:
    """`known` are column names that the caller expects. The user's own choices are not None."""
    if separator is None and lines[0].strip() in known:
        separator = "\t"  # One column, whose commas are decimal marks.
    options = []
    for candidate in [separator] if separator else _SEPARATORS:
        rows = list(csv.reader(lines, delimiter=candidate, skipinitialspace=True))
        widths = Counter(len(row) for row in rows if any(map(str.strip, row)))
        count, width = max(((n, width) for width, n in widths.items()), default=(0, 1))
        options.append((count if width > 1 else 0, candidate, width, rows))
    _, separator, width, rows = max(options, key=lambda option: option[0])
    titles = _title_rows(rows, width)
    table = [row for row in rows[titles:] if any(map(str.strip, row))] or [[]]
    if _is_header(table, known) if header is None else header:
        return Heading(separator, titles, [name.strip() for name in table[0]], True)
    # With no header under it, a line of the full width is a row with gaps.
    titles = next((n for n, row in enumerate(rows[:titles]) if len(row) == width), titles)
    return Heading(separator, titles, [""] * width, False)


def _title_rows(rows: Sequence[Sequence[str]], width: int) -> int:
    """How many leading rows are blank, or a few words that leave most of the width empty."""
    for number, row in enumerate(rows):
        filled = [cell for cell in row if cell.strip()]
        if len(row) < width:
            sparse = len(filled) <= max(width // 2, 1)
        else:  # A spreadsheet pads a title to the full width.
            sparse = not filled or (width > 2 and filled == [row[0]])
        if not sparse or (filled and is_number(filled[0])):
            return number
    return 0


def _is_header(rows: Sequence[Sequence[str]], known: Collection[str]) -> bool:
    """Whether the first row names the columns."""
    first, *others = ([cell.strip() for cell in row] for row in rows)
    words = [i for i, cell in enumerate(first) if not is_gap_word(cell) and not is_number(cell)]
    if {fold(first[i]) for i in words} & set(map(fold, known)):
        return True
    if len(first) > 2 and [cell for cell in first if cell] == [
        *map(str, range(len(first) - (not first[0])))
    ]:
        return True  # What pandas writes for columns without names.
    below = [[row[i] for row in others if i < len(row) and not is_gap_word(row[i])] for i in words]
    if any(cells and sum(map(is_number, cells)) > 0.8 * len(cells) for cells in below):
        return True
    if not words or any(first[i] in cells for i, cells in zip(words, below, strict=True)):
        return False
    # Words that no later row repeats: names, unless they are identifiers beside numbers.
    return not any(map(is_number, first)) or any(4 * len({*cells}) <= len(cells) for cells in below)
