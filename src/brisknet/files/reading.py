"""Opens a table file of any format. What a cell means is left to the model's encoding."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from brisknet.core import threads
from brisknet.files import arff, delimited, margins, parquet, spelling, streams
from brisknet.files.heading import RawTable
from brisknet.files.options import ReadOptions
from brisknet.model import arrow
from brisknet.model.arrow import Arrow
from brisknet.model.table import Cells, Table, check_unit
from brisknet.text import listed

Piece = list[Arrow]
_BARE, _CELLS_AT_ONCE = re.compile(r"-?[\d.,]*(e[-+]?\d+)?"), 50_000
_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def _open(path: str, options: ReadOptions, known: Collection[str]) -> RawTable:
    """The content decides, since standard input has no name and many names mislead."""
    rest = streams.chunks(path)
    start = next(rest, b"")
    if start.startswith(_WORKBOOKS):
        from brisknet.files import workbooks

        return workbooks.read(path, b"".join([start, *rest]), options, known)
    if options.sheet is not None:
        raise ValueError(f"{path} is not a workbook, so it has no sheets.")
    if start.startswith(b"PAR1") and b"\0" in start:
        is_plain = streams.is_file(path) and pa.OSFile(path).read(4) == b"PAR1"
        source = pa.OSFile(path) if is_plain else pa.BufferReader(b"".join([start, *rest]))
        return parquet.read(path, source)
    blocks = streams.text_blocks(chain([start], rest), path, options.encoding)
    if not (first := next(blocks, b"")):
        raise ValueError(f"{path} is empty.")
    if len(first) < streams.BLOCK // 2:  # It may lack the last line, or be one of many short ones.
        first += next(blocks, b"")
    if arff.is_arff(first):
        return arff.read(path, b"".join([first, *blocks]).decode())
    return delimited.read(path, first, blocks, options, known)


def each(function: Callable[[Any], Any], items: Sequence[Any], n_rows: int) -> list[Any]:
    """On Arrow's number of threads, if the columns are long enough to repay them."""
    return threads.each(function, items, pa.cpu_count() if n_rows > 10_000 else 1)


class TableFile:
    """`known` are column names whose presence shows that there is a header.

    Read it either by `pieces`, or as a `whole`.
    """

    def __init__(self, path: str, options: ReadOptions, known: Collection[str] = ()) -> None:
        self.path, self.decimal, self.usual = path, options.decimal, options.usual_decimal
        self._open = partial(_open, path, options, known)
        self._raw, self._marks = self._open(), dict[str, str]()
        names, self.has_header, self.skipped, self.has_row_names, is_guess = self._raw.heading
        self.sheet, self._commas = self._raw.sheet, self._raw.separator == ","
        self._has_been_read = False
        self.units = dict(self._raw.units)  # Those that end columns' cells, or that should.
        self.names = [name or f"column{n}" for n, name in enumerate(names, 1)]
        self.empty_rows, self.has_totals, self._assumed_points = 0, False, False
        self._repeated = {name for name, count in Counter(self.names).items() if count > 1}
        if not names:
            raise ValueError(f"{path} has no columns.")
        # Names that the caller needs, and does not find, are an error anyway.
        if is_guess and all(map(str.isdecimal, known)):
            warnings.warn(
                f"The first row of {path}, {listed(names, 3)}, is taken as its header. If it is a "
                "row of data, give --no-header.",
                stacklevel=3,
            )

    def expect_numbers(self, names: Collection[str], whole: bool = False) -> None:
        """Before reading: the spelling of these columns is not needed, if they hold numbers.

        A `whole` file is read again if that fails on the way, which a pipe cannot be.
        """
        if not whole or streams.is_file(self.path):
            wanted = {*names} - self._repeated
            marks = self._raw.expect_numbers([n for n, x in enumerate(self.names) if x in wanted])
            self._marks = {self.names[place]: mark for place, mark in marks.items()}

    def parsed(self, piece: Piece) -> dict[str, str]:
        """The decimal marks of the columns that a text's parser has turned into numbers."""
        first = next(iter(self._marks), None)
        return {} if first is None or arrow.is_text(piece[self.names.index(first)]) else self._marks

    def pieces(self) -> Iterator[Piece]:
        """None is empty. With one column, an empty line among the rows is a row with a gap."""
        for piece in self._raw.pieces:
            if (
                self._raw.skips_empty_rows
                and len(piece) > 1
                and (skip := margins.empty_rows(piece)).any()
            ):
                self.empty_rows += int(skip.sum())
                kept = arrow.from_numpy(~skip)
                piece = [column.filter(kept) for column in piece]
            if len(piece[0]):
                yield piece

    @cached_property
    def whole(self) -> Piece:
        """Without a last row of totals."""
        pieces = list[Piece]()
        for piece in self.pieces():
            if pieces and self.parsed(pieces[0]) and not self.parsed(piece):
                self._raw, self._marks, self.empty_rows = self._open(), {}, 0
                return self.whole  # The earlier rows are needed as text after all.
            pieces.append(piece)
        pieces = pieces or [[arrow.from_texts([])] * len(self.names)]
        columns = [*map(arrow.joined, zip(*pieces, strict=True))]
        footer = self._raw.skips_empty_rows and margins.n_footer_rows(columns)
        self.has_totals = bool(footer)
        return [column[:-footer] for column in columns] if footer else columns

    def columns(self, names: Sequence[str], piece: Piece | None = None) -> dict[str, Arrow]:
        """As the file has them, apart from `expect_numbers`."""
        found, coded = self._stored(names, piece), self._raw.coded
        return found | {name: own.cast(coded[name]) for name, own in found.items() if name in coded}

    def _stored(self, names: Sequence[str], piece: Piece | None) -> dict[str, Arrow]:
        if repeated := [name for name in dict.fromkeys(names) if name in self._repeated]:
            raise ValueError(f"{self.path} has more than one column named {listed(repeated)}.")
        every = dict(zip(self.names, piece or self.whole, strict=True))
        return {name: every[name] for name in names}

    def table(
        self, names: Sequence[str], as_text: Collection[str] = (), piece: Piece | None = None
    ) -> Table:
        """The named columns. Those in `as_text` keep their spelling even if they are numbers."""
        cells, texts, columns = dict[str, Cells](), {}, piece or self.whole
        for name, column in self._stored(names, piece).items():
            if name in as_text and not pa.types.is_nested(column.type):
                cells[name] = arrow.words_of(column)
            elif name in self._raw.coded or arrow.is_text(column):
                texts[name] = column
            else:
                cells[name] = arrow.cells_of(column, name)
        marks = {*self.parsed(columns).values()} - {""}
        cells |= self._from_texts(texts, marks, len(columns[0]), piece is not None)
        return Table([cells[name] for name in names], list(names), self._raw.units)

    def _simple(
        self, texts: dict[str, Arrow], has_points: bool, n_rows: int
    ) -> tuple[dict[str, np.ndarray], set[str]]:
        """The columns of bare numbers, and those of them that have decimal commas."""
        names = [
            name for name, own in texts.items() if n_rows and _BARE.fullmatch(own[0].as_py() or "")
        ]
        size = _CELLS_AT_ONCE // max(n_rows, 1) + 1
        groups = [names[at : at + size] for at in range(0, len(names), size)]
        marks = self.decimal or ("." if self._commas or has_points else ".,")
        results = each(
            lambda own: spelling.simple_numbers([texts[n] for n in own], marks), groups, n_rows
        )
        values, with_commas = dict[str, np.ndarray](), set[str]()
        for group, found in zip(groups, results, strict=True):
            if found:
                values |= dict(zip(group, found[0], strict=True))
                with_commas |= {*group} if found[1] == "," else set()
        return values, with_commas

    def _from_texts(
        self, texts: dict[str, Arrow], marks: set[str], n_rows: int, is_piece: bool
    ) -> dict[str, Cells]:
        """`marks` are those that the parser's columns of numbers have shown."""
        hopeful = {
            n: arrow.as_text(own) for n, own in texts.items() if not spelling.starts_with_word(own)
        }
        texts = texts | hopeful
        plain, with_commas = self._simple(hopeful, "." in marks, n_rows)
        others = [name for name in hopeful if name not in plain]
        values = each(spelling.plain_values, [texts[name] for name in others], n_rows)
        plain |= {name: own for name, own in zip(others, values, strict=True) if own is not None}
        numbers = [n for n, own in plain.items() if own.dtype == float and n not in with_commas]
        spelled = self._spelled({name: texts[name] for name in texts if name not in plain}, n_rows)
        commas, shown = self._commas, {","} if with_commas else marks - {"."}
        usual = None if commas else self.usual
        if "," in (self.decimal, usual, *shown) or (
            self.decimal is None and any(own.has_commas() for own in spelled.values())
        ):  # The points need a second look.
            shown |= marks
            spelled |= self._spelled(
                {n: texts[n] for n in numbers if _has_points([texts[n]])}, n_rows
            )
        found, self.decimal = spelling.respelled(spelled, self.decimal, usual, commas, shown)
        if self.decimal == "," and self._assumed_points:
            raise ValueError(
                f"The first rows of {self.path} have decimal points, and later ones commas. If the "
                "points are for thousands, give --decimal ,"
            )
        if not (commas or marks or self.decimal or self.usual or self._has_been_read):
            bare = {name: texts[name] for name in numbers}
            spelling.refuse_doubtful_points(bare, self._raw.separator == ";")
        self._has_been_read = True  # A later piece, or one column, shows less of the file.
        if is_piece and self.decimal is None and not self._assumed_points:
            self._assumed_points = "." in marks or _has_points([texts[name] for name in numbers])
        return plain | found

    def _spelled(self, texts: dict[str, Arrow], n_rows: int) -> dict[str, spelling.Spelled]:
        found = each(
            lambda name: spelling.Spelled(texts[name], self.units.get(name)), [*texts], n_rows
        )
        for name, column in zip(texts, found, strict=True):
            if column.unit and column.marks and name not in self.units:
                self.units[name] = column.unit
                warnings.warn(
                    f"Column {name!r} is read without its unit, {column.unit!r}.", stacklevel=2
                )
            elif column.unit and column.marks:
                check_unit(name, column.unit, self.units[name])
        return dict(zip(texts, found, strict=True))


def _has_points(columns: Sequence[Arrow]) -> bool:
    return any(pc.any(pc.match_substring(texts, ".")).as_py() for texts in columns)
