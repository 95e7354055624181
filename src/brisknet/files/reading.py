"""Reads delimited text into a table. What a cell means is left to the model's encoding."""

import gzip
import re
import sys
import tempfile
import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer
import duckdb
import numpy as np

from brisknet.files import spelling
from brisknet.model.cells import number_of
from brisknet.model.encoding import MAX_COLUMNS
from brisknet.model.table import Cells, Table, Words, fold, listed

_OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
_LONGEST_LINE = 1 << 24


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    decimal: str | None = None


def _text_of(path: str, encoding: str | None) -> str:
    raw = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    try:
        raw = gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
    except (OSError, EOFError, zlib.error):
        raise ValueError(f"{path} is a damaged or incomplete gzip file.") from None
    try:
        if encoding:
            return raw.decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"Cannot read {path} as {encoding}: {error}.") from None
    best = charset_normalizer.from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if best is None:
        raise ValueError(
            f"{path} is not CSV text in UTF-8, UTF-16 or Windows-1252. See --encoding."
        )
    return str(best)


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class CsvFile:
    """A CSV file, loaded. `known` are column names whose presence shows that there is a header."""

    def __init__(self, path: str, options: ReadOptions, known: Collection[str] = ()) -> None:
        self.path, self._decimal = path, options.decimal
        text = (
            _text_of(path, options.encoding)
            .lstrip("\ufeff")
            .replace("\r\n", "\n")
            .replace("\r", "\n")
        )
        if not text or text.isspace():
            raise ValueError(f"{path} is empty.")
        self._db = duckdb.connect(config=_OFFLINE | {"temp_directory": ""})
        self._db.execute("SET enable_progress_bar = false")
        # DuckDB reads a copy: it needs UTF-8, and would take the user's path for a pattern or URL.
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "table.csv")
            copy.write_bytes(text.encode())
            del text
            try:
                width, self.has_header = self._load(_quoted(str(copy)))
            except duckdb.Error as error:
                raise ValueError(f"Cannot read {path} as CSV: {_cause(error)}") from None
        first = next(iter(self._db.sql("FROM cells LIMIT 1").fetchall()), [None] * width)
        self._name_columns([(cell or "").strip() for cell in first], known)

    def _load(self, source: str) -> tuple[int, bool]:
        # Sniffing past ragged lines, then reading strictly, makes such a line an error of its own
        # and not a reason for another separator.
        common = (
            f"{source}, comment='', max_line_size={_LONGEST_LINE}, buffer_size={2 * _LONGEST_LINE}"
        )
        ((delimiter, escape, self.skipped, has_header, width),) = self._db.sql(
            "SELECT Delimiter, Escape, SkipRows, HasHeader, len(Columns) FROM "
            f"sniff_csv({common}, ignore_errors=true, quote='\"', auto_type_candidates=['DOUBLE'])"
        ).fetchall()
        if width > MAX_COLUMNS:
            raise ValueError(f"{self.path} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
        cells = [f"c{number}" for number in range(width)]
        self._db.execute(
            f"CREATE TABLE cells AS FROM read_csv({common}, auto_detect=false, header=false, "
            f"delim={_quoted(delimiter)}, quote='\"', escape={_quoted(escape if len(escape) == 1 else chr(34))}, "
            f"skip={self.skipped}, columns={dict.fromkeys(cells, 'VARCHAR')}) "
            f"WHERE trim(concat({', '.join(cells)})) != ''"
        )
        return width, has_header

    def _name_columns(self, first: list[str], known: Collection[str]) -> None:
        names = {fold(name) for name in known if number_of(name) is None}
        self.has_header = self.has_header or any(fold(cell) in names for cell in first)
        if not self.has_header:
            first = [""] * len(first)
        self.unnamed = {f"column{n}" for n, name in enumerate(first, 1) if not name}
        self.names = [name or f"column{n}" for n, name in enumerate(first, 1)]
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise ValueError(f"{self.path} has more than one column named {listed(repeated)}.")
        self._rows = f"FROM cells WHERE rowid >= {int(self.has_header)}"

    def table(self, names: Sequence[str], as_text: Collection[str] = ()) -> Table:
        """The named columns. Those in `as_text` keep their spelling even if they are numbers."""
        keys = {name: f"c{number}" for number, name in enumerate(self.names)}
        candidates = [name for name in names if name not in as_text]
        checks = [
            f"bool_and({c} IS NULL OR (try_cast({c} AS DOUBLE) IS NOT NULL AND NOT contains({c}, '_')))"
            for c in map(keys.get, candidates)
        ]
        ((n_rows, *verdicts),) = self._db.sql(
            f"SELECT {', '.join(['count(*)', *checks])} {self._rows}"
        ).fetchall()
        if not n_rows:
            raise ValueError(f"{self.path} has no rows.")
        plain = {name for name, verdict in zip(candidates, verdicts, strict=True) if verdict}
        columns = self._fetch({name: keys[name] for name in names}, plain)
        words = {name: cells for name in candidates if isinstance(cells := columns[name], Words)}
        if self._decimal == "," or spelling.has_marks(words.values()):
            words |= self._fetch({name: keys[name] for name in plain}, ())  # type: ignore[arg-type]
        respelled, self._decimal = spelling.respelled(words, self._decimal)
        columns |= respelled
        return Table([columns[name] for name in names], list(names))

    def _fetch(self, keys: dict[str, str], plain: Collection[str]) -> dict[str, Cells]:
        if not keys:
            return {}
        terms = [
            f"coalesce({key}::DOUBLE, 'NaN') AS {key}"
            if name in plain
            else f"coalesce({key}, '') AS {key}"
            for name, key in keys.items()
        ]
        arrays: dict[str, Any] = self._db.sql(
            f"SELECT {', '.join(terms)} {self._rows}"
        ).fetchnumpy()
        return {
            name: arrays[key] if name in plain else Words.of(arrays[key].tolist())
            for name, key in keys.items()
        }


def _cause(error: Exception) -> str:
    text = str(error)
    line = re.search(r"CSV Error on Line: (\d+)", text)
    counts = re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", text)
    if line and counts:
        more = int(counts[2]) > int(counts[1])
        return f"line {line[1]} has {'more' if more else 'fewer'} than the {counts[1]} cells of the others."
    if line and "quote" in text:
        return f"line {line[1]} has a quote that is not closed, or text after a closing one."
    return text.partition("\n")[0].partition(": ")[2] if line else "its lines do not form a table."
