"""Parses blocks of delimited or space-aligned lines into columns.

Arrow parses a block in which every line is one row of the right width. Python's parser takes any
other, since it knows the lines' numbers, and notices a quote that would swallow rows.
"""

import csv
import io
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from brisknet.files.heading import filled
from brisknet.files.separators import BLANKS, records
from brisknet.files.streams import LONGEST_LINE
from brisknet.model.arrow import TEXT, Arrow, from_texts

_OPEN_QUOTE = "has a quote that is not closed, or text after a closing one"


def cause(error: csv.Error) -> str:
    is_long = "limit" in str(error)
    return _OPEN_QUOTE + f", or a cell of over {csv.field_size_limit():,} characters" * is_long


class Parser:
    def __init__(self, path: str, separator: str, width: int, least: int, line: int) -> None:
        """Rows may lack the cells past the first `least`, whose columns have no names."""
        self._path, self._separator, self._width, self._least = path, separator, width, least
        self._line = line  # Those before the next block.
        self._marks: Mapping[int, str] = {}

    def expect_numbers(self, marks: Mapping[int, str]) -> None:
        """Give these columns as numbers, until a block has anything else in one of them.

        They have one decimal mark, or "" for whole numbers.
        """
        self._marks = marks
        self.__dict__.pop("_options", None)

    @cached_property
    def _options(self) -> tuple[Any, ...]:
        names, marks = [*map(str, range(self._width))], self._marks
        kinds = dict.fromkeys(names, TEXT)
        # A long identifier does not fit in 32 bits, and so keeps its digits.
        kinds |= {names[n]: pa.float64() if mark else pa.int32() for n, mark in marks.items()}
        size = max(LONGEST_LINE // 2 if marks else LONGEST_LINE, 2000 * self._width)
        return (
            pa.csv.ReadOptions(column_names=names, block_size=size),
            pa.csv.ParseOptions(delimiter=self._separator, ignore_empty_lines=False),
            pa.csv.ConvertOptions(
                check_utf8=False,
                column_types=kinds,
                null_values=[""],
                strings_can_be_null=True,
                decimal_point="," if "," in marks.values() else ".",
            ),
        )

    def pieces(self, blocks: Iterator[bytes]) -> Iterator[list[Arrow]]:
        # Each column of a piece has a fixed cost, so wide pieces are larger.
        rest, count, blocks = b"", min(self._width // 1000 + 1, 4), filter(None, blocks)
        while block := b"".join(islice(blocks, count)):
            block, rest = rest + block, b""
            if (columns := self._regular(block)) is None and self._marks:
                self.expect_numbers({})
                columns = self._regular(block)
            if columns is None:
                columns, rest = self._irregular(block)
            yield columns
        if rest:
            raise self._fault(1, _OPEN_QUOTE)

    def _regular(self, block: bytes) -> list[Arrow] | None:
        if (has_quotes := b'"' in block) and (
            _has(block, f'{self._separator} "')
            or block.count(b'"', block.rfind(b"\n", 0, -1) + 1) % 2
        ):
            return None
        if self._separator == BLANKS and not has_quotes:
            block = _with_single_blanks(block)
        elif self._separator == BLANKS and (b"\t" in block or _has(block, "  ")):
            return None
        if "" in self._marks.values() and (_has(block, "0x") or _has(block, "0X")):
            return None  # Arrow would read a hexadecimal number.
        try:
            table = pa.csv.read_csv(pa.py_buffer(block), *self._options)
        except pa.ArrowInvalid:
            return None
        if has_quotes and len(table) != np.count_nonzero(_bytes(block) == ord("\n")):
            return None
        self._line += len(table)
        return table.columns

    def _irregular(self, block: bytes) -> tuple[list[Arrow], bytes]:
        """Also the lines of a last row that goes on in the next block."""
        lines = [*io.StringIO(block.decode(), newline="\n")]
        rows, done, width = [], 0, self._width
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
                raise self._fault(done + 1, cause(error)) from None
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


def _bytes(block: bytes) -> np.ndarray:
    return np.frombuffer(block, np.uint8)


def _has(block: bytes, part: str) -> bool:
    """Python's own search crawls where the part's characters are common."""
    if len(block) < 10_000:
        return part.encode() in block
    if not all(code in block for code in part.encode()):
        return False
    text, count = _bytes(block), len(block) - len(part) + 1
    found = text[:count] == ord(part[0])
    for at in range(1, len(part)):
        found &= text[at : at + count] == ord(part[at])
    return bool(found.any())


def _with_single_blanks(block: bytes) -> bytes:
    text = _bytes(block := block.replace(b"\t", b" ") if b"\t" in block else block)
    is_spare = text == ord(" ")
    is_spare[1:] &= is_spare[:-1] | (text[:-1] == ord("\n"))
    block = text[~is_spare].tobytes() if is_spare.any() else block
    return block.replace(b" \n", b"\n") if _has(block, " \n") else block
