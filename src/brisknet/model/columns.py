"""What a column is, and how its cells are read as numbers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from brisknet.model import dates
from brisknet.model.cells import (
    is_gap_word,
    loosely,
    name_of,
    number_of,
    numeric_codes,
)
from brisknet.model.table import Cells, Words, distinct

KINDS = ("number", "category", "date", "empty")


@dataclass(frozen=True)
class Column:
    """How to read one input column. It fills one slot of a row, and a date one more a cycle."""

    name: str | int  # Its position, if the table has no names.
    kind: str = "number"
    levels: tuple[str, ...] = ()  # Any other level reads as len(levels).
    pooled: bool = False  # Training had rare levels that read that way too.
    date_order: str | None = None  # None: training never needed one.
    cycles: tuple[str, ...] = ()

    @property
    def n_slots(self) -> int:
        return 1 + len(self.cycles)

    @property
    def meaning(self) -> str:
        """What `read` makes of a cell, in words."""
        kinds = {"category": "a level's number", "date": "seconds since 1970, UTC"}
        return kinds.get(self.kind, "a number")

    def read(self, cells: Cells, missing: Collection[str]) -> list[np.ndarray]:
        """The column's slots. NaN is a gap."""
        if self.kind == "category":
            words = as_words(cells)
            return [words.spread(words.mapped(self._code, tuple(missing)))]
        if self.kind == "date":
            seconds = self._seconds(cells, missing)
            return [seconds, *(seconds / dates.CYCLES[cycle] % 1 for cycle in self.cycles)]
        if isinstance(cells, Words) or (missing and cells.dtype == bool):
            cells = as_words(cells)
            numbers, are_words = numbers_of(cells, missing)
            if are_words.any() and self.kind != "empty":
                raise self._misfit(cells.values[int(are_words.argmax())], "a number")
            cells = cells.spread(numbers)
        elif cells.dtype.kind == "M":
            if self.kind != "empty" and not np.isnat(cells).all():
                raise self._misfit(str(cells[~np.isnat(cells)][0]), "a number")
            cells = dates.seconds_of(cells)
        return [without_codes(cells, missing)]

    @cached_property
    def _codes(self) -> dict[str | float, int]:
        spellings = Counter(map(loosely, self.levels))
        loose = {loosely(v): i for i, v in enumerate(self.levels) if spellings[loosely(v)] == 1}
        return loose | {level: i for i, level in enumerate(self.levels)}

    @cached_property
    def _levels_by_time(self) -> dict[float, set[int]]:
        """Levels such as Jan-24, which a reader may have turned into dates."""
        readings, found = [*map(dates.readings, self.levels)], defaultdict(set)
        counts = Counter(order for own in readings for order in own)
        most = max(counts.values(), default=0)  # An order that fails on some was not the reader's.
        for code, own in enumerate(readings):
            for order in (order for order in own if counts[order] == most):
                found[own[order]].add(code)
        return dict(found)

    def _code(self, value: Any, missing: Collection[str]) -> float:
        if (name := name_of(value)) in self._codes:
            return self._codes[name]
        if not name or name in missing or (missing and name_of(number_of(name)) in missing):
            return np.nan
        other = np.nan if is_gap_word(name) else len(self.levels)
        if not isinstance(value, str) and (times := dates.readings(value)):
            other, *rivals = self._levels_by_time.get(times["dmy"], [other])
            if rivals:
                raise self._misfit(value, "one of its levels. Read the column as categorical")
        return self._codes.get(loosely(name), other) if self.levels else other

    def _seconds(self, cells: Cells, missing: Collection[str]) -> np.ndarray:
        if not isinstance(cells, Words) and cells.dtype.kind == "M":
            return dates.seconds_of(cells)
        cells = as_words(cells)
        times, gaps = _times(cells, missing)
        if self.date_order:
            times = times[:, [dates.ORDERS.index(self.date_order)]]
        elif (reads_all := ~np.isnan(times[~gaps]).any(axis=0)).any():
            times = times[:, reads_all]  # Training needed no order, and these rows may show one.
        early, late = np.fmin.reduce(times, axis=1), np.fmax.reduce(times, axis=1)
        if (faults := (early != late) & ~gaps).any():
            is_unclear = late[first := faults.argmax()] > early[first]
            expected = "an unambiguous date like 2024-01-31" if is_unclear else "a date"
            if (number := number_of(value := cells.values[first])) and 0 < number < 100_000:
                expected += ". If it is a spreadsheet's serial number, format the cells as dates"
            raise self._misfit(value, expected)
        return cells.spread(early)

    def _misfit(self, value: Any, expected: str) -> ValueError:
        return ValueError(f"Column {self.name!r} holds {value!r:.60}, which is not {expected}.")


def without_codes(numbers: np.ndarray, missing: Collection[str]) -> np.ndarray:
    """Numbers with NaN in the place of each declared missing code."""
    if not (codes := numeric_codes(missing)):
        return numbers
    # A code such as -99.9 differs between the two float types.
    like = np.float32 if numbers.dtype == np.float32 else np.float64
    return np.where(np.isin(numbers, np.array(codes, like)), np.nan, numbers)


def as_words(cells: Cells) -> Words:
    if isinstance(cells, Words):
        return cells
    if cells.dtype.kind in "iu":  # Few are distinct as a rule, so no sort of the rows is needed.
        values = distinct(cells)
        return Words(values.searchsorted(cells), values.tolist())
    values, codes = np.unique(cells, return_inverse=True)
    return Words(codes, list(values) if cells.dtype.kind == "M" else values.tolist())


_WORD = -1.7976931348623e308  # Stands for one, among numbers.


def _number_or_word(value: Any, missing: Collection[str]) -> float:
    number = value if type(value) is float else number_of(value, missing)
    return _WORD if number is None else number


def numbers_of(cells: Words, missing: Collection[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct value as a number, with NaN for a gap and 0 for a word; and which are words."""
    found = cells.mapped(_number_or_word, tuple(missing))
    return np.where(are_words := found == _WORD, 0, found), are_words


def times_of(cells: Words, missing: Collection[str]) -> tuple[np.ndarray, np.ndarray]:
    """For a column of unknown kind, in which versions such as 1.2.10 must not pass for dates."""
    times, gaps = _times(cells, missing)
    return np.full_like(times, np.nan) if dates.are_lookalikes(cells.values) else times, gaps


def _times(cells: Words, missing: Collection[str]) -> tuple[np.ndarray, np.ndarray]:
    """(values, orders) in seconds, with NaN for no date; and which values are gaps."""
    gaps = np.isnan(numbers_of(cells, missing)[0])
    return np.where(gaps[:, None], np.nan, cells.mapped(dates.both_readings).reshape(-1, 2)), gaps
