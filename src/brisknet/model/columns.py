"""Decides once what each column is, and from then on reads its cells as numbers."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from brisknet.model import dates
from brisknet.model.cells import (
    gap_names,
    is_gap_word,
    loosely,
    name_of,
    number_of,
    numbers_of,
    usual_spellings,
)
from brisknet.model.table import Cells, Words

KINDS = ("number", "category", "date", "empty")
MAX_LEVELS = 1000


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

    def read(self, cells: Cells, missing: Collection[str]) -> list[np.ndarray]:
        """The column's slots. NaN is a gap."""
        if self.kind == "category":
            words = cells if isinstance(cells, Words) else _as_words(cells)
            return [words.spread([self._code(name_of(value), missing) for value in words.values])]
        if self.kind == "date":
            seconds = self._seconds(cells, missing)
            return [seconds, *(seconds / dates.CYCLES[cycle] % 1 for cycle in self.cycles)]
        if isinstance(cells, Words):
            numbers = numbers_of(cells.values, missing)
            if None in numbers and self.kind != "empty":
                raise self._misfit(cells.values[numbers.index(None)], "a number")
            cells = cells.spread([0 if number is None else number for number in numbers])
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

    def _code(self, name: str, missing: Collection[str]) -> float:
        if name in self._codes:
            return self._codes[name]
        if not name or name in missing or (missing and name_of(number_of(name)) in missing):
            return np.nan
        return self._codes.get(loosely(name), np.nan if is_gap_word(name) else len(self.levels))

    def _seconds(self, cells: Cells, missing: Collection[str]) -> np.ndarray:
        if not isinstance(cells, Words):
            if cells.dtype.kind == "M":
                return dates.seconds_of(cells)
            cells = _as_words(cells)
        orders, seconds = [self.date_order] if self.date_order else dates.ORDERS, []
        for value in cells.values:
            times = (
                {np.nan} if _is_gap(value, missing) else {*dates.readings(value, orders).values()}
            )
            if len(times) != 1:
                raise self._misfit(
                    value, "a date" if not times else "an unambiguous date like 2024-01-31"
                )
            seconds.append(times.pop())
        return cells.spread(seconds)

    def _misfit(self, value: Any, expected: str) -> ValueError:
        return ValueError(f"Column {self.name!r} holds {value!r:.60}, which is not {expected}.")


def without_codes(numbers: np.ndarray, missing: Collection[str]) -> np.ndarray:
    """Numbers with NaN in the place of each declared missing code."""
    codes = [code for code in map(number_of, missing) if code is not None]
    if not codes:
        return numbers
    # A code such as -99.9 differs between the two float types.
    like = np.float32 if numbers.dtype == np.float32 else np.float64
    return np.where(np.isin(numbers, np.array(codes, like)), np.nan, numbers)


def _as_words(array: np.ndarray) -> Words:
    values, codes = np.unique(array, return_inverse=True)
    return Words(codes, list(values) if array.dtype.kind == "M" else values.tolist())


def _is_gap(value: Any, missing: Collection[str]) -> bool:
    name = name_of(value)
    return is_gap_word(name) or name in missing


def infer_column(
    name: str | int, cells: Cells, missing: Collection[str], date_order: str | None
) -> Column:
    """Go by the values: text that is all numbers is a number column, and likewise for dates."""
    if not isinstance(cells, Words):
        dated = cells.dtype.kind == "M"
        return (
            _with_cycles(Column(name, "date", date_order=date_order), cells, ())
            if dated
            else Column(name)
        )
    if not cells.categorical:
        numbers = numbers_of(cells.values, missing)
        if None not in numbers:
            return Column(name)
        words = [v for v, number in zip(cells.values, numbers, strict=True) if number is None]
        refuse_strays(name, "numbers", sum(x is not None and x == x for x in numbers), words)
        if column := _as_dates(name, cells, missing, date_order):
            return _with_cycles(column, cells, missing)
    return _as_category(name, cells, missing)


def refuse_strays(name: str | int, kind: str, n_regular: int, strays: Sequence[Any]) -> None:
    """A few words among many numbers are a mistake or a code, and not a reason for categories."""
    if strays and n_regular >= 8 * len(strays):
        raise ValueError(
            f"Column {name!r} holds {kind} and also {strays[0]!r:.60}. Correct that cell, "
            "declare it as a missing value, or declare the column categorical."
        )


def _as_dates(
    name: str | int, cells: Words, missing: Collection[str], date_order: str | None
) -> Column | None:
    values = [value for value in cells.values if not _is_gap(value, missing)]
    if not any(map(dates.readings, values[:20])):
        return None
    times = [dates.readings(value) for value in values]
    if strays := [value for value, time in zip(values, times, strict=True) if not time]:
        refuse_strays(name, "dates", len(values) - len(strays), strays)
        return None
    if date_order is None:
        orders = [order for order in dates.ORDERS if all(order in time for time in times)]
        unclear = [v for v, time in zip(values, times, strict=True) if len({*time.values()}) > 1]
        if len(orders) != 1 and (unclear or not orders):
            raise ValueError(
                f"Column {name!r} holds dates such as {(unclear or values)[0]!r}, and does "
                "not show whether the day or the month comes first. Set the date order to 'dmy' "
                "or 'mdy'."
            )
        date_order = orders[0] if len(orders) == 1 else None
    return Column(name, "date", date_order=date_order)


def _with_cycles(column: Column, cells: Cells, missing: Collection[str]) -> Column:
    """Add the cycles that the dates go round at least twice, and whose phase varies."""
    (seconds,) = column.read(cells, missing)
    seconds = seconds[~np.isnan(seconds)]
    cycles = [
        cycle
        for cycle, length in dates.CYCLES.items()
        if len(seconds) and np.ptp(seconds) >= 2 * length and np.ptp(seconds % length) > 0
    ]
    return replace(column, cycles=tuple(cycles))


def _as_category(name: str | int, cells: Words, missing: Collection[str]) -> Column:
    found = cells.counts()
    gaps, counts = {*gap_names(found), *missing}, Counter[str]()
    for spelling, level in usual_spellings(
        {k: n for k, n in found.items() if k not in gaps}
    ).items():
        counts[level] += found[spelling]
    levels, total = sorted(counts), counts.total()
    # Names and identifiers teach nothing, and would copy training rows into the model.
    pooled = (
        len(levels) > MAX_LEVELS or len(levels) > max(32, total // 2) or len(levels) == total > 8
    )
    if pooled:
        common = sorted(levels, key=lambda level: -counts[level])[:MAX_LEVELS]
        levels = sorted(level for level in common if counts[level] >= 3)
        if 2 * sum(counts[level] for level in levels) < total:
            warnings.warn(
                f"Column {name!r} has too many different values, such as {common[-1]!r:.40}, "
                "to learn from as categories. If they are numbers or dates, convert them.",
                UserWarning,
                stacklevel=2,
            )
    return Column(name, "category", tuple(levels), pooled)
