"""Chooses what separates a text's cells. The majority of its first lines decides.

Libraries' sniffers answer one ragged line by choosing another separator or by skipping rows.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from brisknet.files.heading import HEAD_ROWS, filled
from brisknet.files.spelling import is_number
from brisknet.model.table import fold

BLANKS = " "  # Stands for any run of spaces and tabs.
_CANDIDATES = "\t;| ,"  # The comma loses a tie: beside any of the others it is a decimal mark.


class Split(NamedTuple):
    separator: str
    width: int  # That of most rows.
    rows: list[list[str]]
    ends: list[int]  # The number of each one's last line.


def records(
    lines: Iterable[str], separator: str, strict: bool = False
) -> Iterator[tuple[list[str], int]]:
    """Each row, and the number of its last line."""
    if separator == BLANKS:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return ((row, reader.line_num) for row in reader)


def _is_sentence(row: Sequence[str], width: int) -> bool:
    return len(row) != width and 2 * sum(map(is_number, row)) <= len(row)


def _split(lines: Sequence[str], separator: str) -> tuple[int, Split]:
    """Also how many rows agree."""
    rows, ends = list[list[str]](), list[int]()
    for row, end in records(lines, separator):
        rows.append(row)
        ends.append(end)
        if len(rows) == HEAD_ROWS:
            break
    widths = Counter(len(row) for row in rows if any(map(str.strip, row)))
    count, width = max(((n, width) for width, n in widths.items()), default=(0, 1))
    for number, row in enumerate(rows if separator == BLANKS else ()):
        if row[:1] == ["#"] and len(row) == width + 1:  # As NumPy writes a header.
            del row[0]
        elif (
            len(row) > width == len(names := re.split(r"\t+|  +", lines[ends[number] - 1].strip()))
        ):
            rows[number] = names  # Names of several words.
            break
        elif len(row) == width - 1 and any(map(is_number, rows[(number + 1) % len(rows)])):
            break  # As R does.
        elif _is_sentence(row, width):
            rows[number] = [" ".join(row)]
        else:
            break
    return count * (width > 1), Split(separator, width, rows, ends)


def _is_aligned(lines: Sequence[str], split: Split) -> bool:
    """Blanks are also found between words, and beside another separator."""
    bare = re.sub(r'"[^"\n]*"', "", "".join(lines[-20:])[-20_000:]).split()[1:]
    marked = [word for word in bare if re.search("[,;|]", word) and not is_number(word)]
    has_numbers = any(map(is_number, filled(split.rows[-1])))
    return 2 * len(marked) < min(len(lines), 20) - 1 + (not marked) and (
        has_numbers or split.width > 2
    )


def best_split(lines: Sequence[str], separator: str | None, known: Collection[str]) -> Split:
    if separator is None and fold(lines[0]) in map(fold, known):
        separator = "\t"  # One column, whose commas are decimal marks.
    if separator:
        return _split(lines, separator)[1]
    text = "".join(lines)

    def options(marks: Iterable[str]) -> Iterator[tuple[int, Split]]:
        for mark in marks:
            with suppress(csv.Error):  # With the wrong one, a wide line is too long a cell.
                count, split = _split(lines, mark)
                if mark != BLANKS or _is_aligned(lines, split):
                    yield count, split

    found = [*options(m for m in _CANDIDATES if m in text or (m == BLANKS and "\t" in text))]
    if not any(count for count, _ in found):  # One column.
        found = [*options("\t"), *found] or [_split(lines, ",")]
    return max(found, key=lambda option: option[0])[1]
