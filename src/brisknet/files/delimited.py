"""Delimited and space-aligned text: what its first lines show, and then its blocks."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice

from brisknet.files.blocks import Parser, cause
from brisknet.files.heading import (
    FEWEST_HEAD_ROWS,
    HEAD_ROWS,
    Heading,
    RawTable,
    check_width,
    filled,
    read_heading,
)
from brisknet.files.options import ReadOptions
from brisknet.files.separators import BLANKS, Split, best_split
from brisknet.files.spelling import is_number

# For cells that each end in a line break. The second finds a mark that cannot be for thousands.
_WHOLE = re.compile(r"(?: *+(?:-?[0-9]{1,9}+ *+)?+\n)++")
_BARE = {
    mark: (
        re.compile(rf"(?: *+(?:-?[0-9]++(?:[{mark}][0-9]++)?+(?:[eE][-+]?[0-9]++)?+ *+)?+\n)++"),
        re.compile(rf"(?m)^(?! *-?[1-9]\d{{0,2}}[{mark}]\d{{3}} *$).*[{mark}]"),
    )
    for mark in ".,"
}


def bare_marks(
    columns: Sequence[Sequence[str]], places: Collection[int], allowed: str
) -> dict[int, str]:
    """Which of these columns are bare numbers that show their decimal mark; "" if they are whole.

    All have the same one of the `allowed` marks.
    """
    marks = {}
    for place in places:
        if place >= len(columns) or (text := "\n".join(columns[place]) + "\n").isspace():
            continue
        if _WHOLE.fullmatch(text):
            marks[place] = ""
        for mark in allowed:
            if mark in text and _BARE[mark][0].fullmatch(text) and _BARE[mark][1].search(text):
                marks[place] = allowed = mark
    return marks


def _first_lines(block: bytes) -> list[str]:
    lines, stream = [], io.BytesIO(block)
    for line in islice(stream, 2 * HEAD_ROWS):
        lines.append(line.decode())
        if stream.tell() > 200_000 and len(lines) >= FEWEST_HEAD_ROWS:
            break
    return lines


def _without_padding(block: bytes) -> bytes:
    return re.sub(rb",+\n", b"\n", block)


def _has_row_names(split: Split, heading: Heading, lines: list[str]) -> bool:
    """R gives them no heading. They are quoted, or count from 1, or are words between marks."""
    rows = [row for row in split.rows[heading.title_rows + 1 :] if filled(row)]
    labels = [row[0] for row in rows]
    if len({*labels}) < len(labels) or not filled([row[-1] for row in rows]):
        return False
    are_words = split.separator != BLANKS and not any(map(is_number, labels))
    do_count = len(labels) > 1 and labels == [*map(str, range(1, len(labels) + 1))]
    return lines[0].startswith('"') or do_count or are_words


def read(
    path: str, first: bytes, blocks: Iterator[bytes], options: ReadOptions, known: Collection[str]
) -> RawTable:
    lines = _first_lines(first)
    try:
        split = best_split(lines, options.separator, known)
        # A spreadsheet that expected commas has saved it again, and filled the lines up with them.
        if is_padded := split.separator in ";\t|" and any(
            line.endswith(",\n") for line in lines[:3]
        ):
            split = best_split(
                [line.rstrip(",\n") + "\n" for line in lines], split.separator, known
            )
    except csv.Error as error:
        raise ValueError(f"One of the first lines of {path} {cause(error)}.") from None
    check_width(path, split.width)
    heading = read_heading(split.rows, split.width, known, options)
    skipped = [0, *split.ends][min(heading.title_rows + heading.has_header, len(split.ends))]
    if len(heading.names) == split.width - 1 and _has_row_names(split, heading, lines[skipped:]):
        heading = heading._replace(names=["", *heading.names], has_row_names=True)
    blocks = chain([first[len("".join(lines[:skipped]).encode()) :]], blocks)
    width = len(heading.names)
    least = max((n for n, name in enumerate(heading.names, 1) if name), default=width)
    parser = Parser(path, split.separator, width, least, skipped)
    pieces = parser.pieces(map(_without_padding, blocks) if is_padded else blocks)

    def expect_numbers(places: Collection[int]) -> dict[int, str]:
        rows = [row for row in split.rows[heading.title_rows + heading.has_header :] if row]
        marks = bare_marks([*zip(*rows, strict=False)][:width], places, allowed)
        parser.expect_numbers(marks)
        return marks

    allowed = (options.decimal or ".,").replace(split.separator, "")
    return RawTable(heading, pieces, split.separator * (width > 1), expect_numbers=expect_numbers)
