"""Delimited and space-aligned text, a block of lines at a time.

Arrow parses a block in which every line is one row of the right width. Python's parser takes any
other, since it knows the lines' numbers, and notices a quote that would swallow rows.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from brisknet.files.heading import HEAD_ROWS, Heading, RawTable, check_width, filled, read_heading
from brisknet.files.options import ReadOptions
from brisknet.files.separators import BLANKS, Split, best_split, records
from brisknet.files.spelling import is_number
from brisknet.files.streams import LONGEST_LINE
from brisknet.model.arrow import TEXT, Arrow, from_texts

_OPEN_QUOTE = "has a quote that is not closed, or text after a closing one"


def _cause(error: csv.Error) -> str:
    is_long = "limit" in str(error)
    return _OPEN_QUOTE + f", or a cell of over {csv.field_size_limit():,} characters" * is_long


def _lines(block: bytes) -> io.StringIO:
    return io.StringIO(block.decode(), newline="\n")


class _Parser:
    def __init__(self, path: str, separator: str, width: int, least: int, line: int) -> None:
        """Rows may lack the cells past the first `least`, whose columns have no names."""
        self._path, self._separator, self._width, self._least = path, separator, width, least
        self._line = line  # Those before the next block.
        names = [*map(str, range(width))]
        self._options = (
            pa.csv.ReadOptions(column_names=names, block_size=max(LONGEST_LINE, 2000 * width)),
            pa.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pa.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, TEXT),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )

    def pieces(self, blocks: Iterator[bytes]) -> Iterator[list[Arrow]]:
        rest = b""
        for block in filter(None, blocks):
            block, rest = rest + block, b""
            if (columns := self._regular(block)) is None:
                columns, rest = self._irregular(block)
            yield columns
        if rest:
            raise self._fault(1, _OPEN_QUOTE)

    def _regular(self, block: bytes) -> list[Arrow] | None:
        if (has_quotes := b'"' in block) and (
            f'{self._separator} "'.encode() in block
            or block.count(b'"', block.rfind(b"\n", 0, -1) + 1) % 2
        ):
            return None
        if self._separator == BLANKS and not has_quotes:
            block = _with_single_blanks(block)
        elif self._separator == BLANKS and (b"\t" in block or b"  " in block):
            return None
        try:
            table = pa.csv.read_csv(pa.py_buffer(block), *self._options)
        except pa.ArrowInvalid:
            return None
        if has_quotes and len(table) != block.count(b"\n"):
            return None
        self._line += len(table)
        return table.columns

    def _irregular(self, block: bytes) -> tuple[list[Arrow], bytes]:
        """Also the lines of a last row that goes on in the next block."""
        lines, rows, done, width = [*_lines(block)], [], 0, self._width
        try:
            for row, end in records(lines, self._separator):
                if end > done + 1 or (end == len(lines) and "\n" in "".join(row)):
                    if self._are_rows(lines[done:end], done):
                        rows += [line[:-1].split("\t") for line in lines[done:end]]
                        done = end
                        continue
                    next(records(lines[done:end], self._separator, strict=True))
                if len(row) != width:
                    if filled(row[width:]) or (len(row) < self._least and filled(row)):
                        than = "more" if len(row) > width else "fewer"
                        raise self._fault(
                            done + 1, f"has {than} than the {width} cells of the others"
                        )
                    row = [*row, *[""] * width][:width]
                rows.append(row)
                done = end
        except csv.Error as error:
            if "end of data" not in str(error):
                raise self._fault(done + 1, _cause(error)) from None
        self._line += done
        columns = zip(*rows, strict=True) if rows else [()] * width
        return [*map(from_texts, columns)], "".join(lines[done:]).encode()

    def _are_rows(self, lines: list[str], before: int) -> bool:
        """Whether quotes are text, such as ditto marks. Beside tabs they often are."""
        if self._width == 1 or {line.count(self._separator) for line in lines} != {self._width - 1}:
            return False
        if self._separator != "\t" and len(lines) > 3:
            raise self._fault(before + 1, f"has a quote that takes in {len(lines):,} whole rows")
        return self._separator == "\t" and len(lines) > 1

    def _fault(self, line: int, what: str) -> ValueError:
        return ValueError(f"Cannot read {self._path} as a table: line {self._line + line} {what}.")


def _with_single_blanks(block: bytes) -> bytes:
    text = np.frombuffer(block.replace(b"\t", b" "), np.uint8)
    is_blank, is_end = text == ord(" "), text == ord("\n")
    is_spare = is_blank & np.r_[True, (is_blank | is_end)[:-1]]
    return (text[~is_spare].tobytes() if is_spare.any() else text.tobytes()).replace(b" \n", b"\n")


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
    head = first[: first.find(b"\n", 200_000) + 1 or None]
    while head.count(b"\n") < 12 and len(head) < len(first):  # Wide rows.
        head = first[: first.find(b"\n", len(head)) + 1]
    lines = [*islice(_lines(head), 2 * HEAD_ROWS)]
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
        raise ValueError(f"One of the first lines of {path} {_cause(error)}.") from None
    check_width(path, split.width)
    heading = read_heading(split.rows, split.width, known, options)
    skipped = [0, *split.ends][min(heading.title_rows + heading.has_header, len(split.ends))]
    if len(heading.names) == split.width - 1 and _has_row_names(split, heading, lines[skipped:]):
        heading = heading._replace(names=["", *heading.names], has_row_names=True)
    blocks = chain([first[len("".join(lines[:skipped]).encode()) :]], blocks)
    width = len(heading.names)
    least = max((n for n, name in enumerate(heading.names, 1) if name), default=width)
    parser = _Parser(path, split.separator, width, least, skipped)
    pieces = parser.pieces(map(_without_padding, blocks) if is_padded else blocks)
    return RawTable(heading, pieces, split.separator * (width > 1))
