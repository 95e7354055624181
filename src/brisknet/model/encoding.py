"""Turns a table into rows of slots, and knows how to scale them and what training covered."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from brisknet.model.columns import Column
from brisknet.model.dates import CYCLES
from brisknet.model.table import Table, check_unit, is_sparse
from brisknet.text import listed


@dataclass(frozen=True)
class Encoding:
    columns: tuple[Column, ...]
    missing: tuple[str, ...]  # Codes and words that the user declared to mean a gap.
    scaling: np.ndarray  # (slots, 3): centre, 1 / scale, clip.
    ranges: np.ndarray  # (slots, 2): the least and greatest training value; NaN if there was none.
    gaps: np.ndarray  # (slots,): whether training had gaps.
    file_decimal: str | None = None  # The training file's decimal mark, if it showed one,
    file_width: int | None = None  # its number of columns,
    file_units: tuple[tuple[str, str], ...] = ()  # and the unit in each cell of some, by name.

    @cached_property
    def names(self) -> list[str] | None:
        named = isinstance(self.columns[0].name, str)
        return [str(column.name) for column in self.columns] if named else None

    @cached_property
    def slot_columns(self) -> list[Column]:
        return [column for column in self.columns for _ in range(column.n_slots)]

    @property
    def n_numbers(self) -> int:
        """The slots that may have bins."""
        return sum(column.kind != "category" for column in self.slot_columns)

    @cached_property
    def is_plain(self) -> bool:
        """Whether a numeric matrix already is its rows of slots."""
        return not self.missing and all(c.kind in ("number", "empty") for c in self.columns)

    def slots(self, table: Table) -> np.ndarray:
        """(rows, slots), unscaled. It is float32 only if all the table's columns are."""
        if table.shape[1] != len(self.columns):
            raise ValueError(
                f"X has {table.shape[1]} features, but brisknet is expecting "
                f"{len(self.columns)} features as input."
            )
        for name, unit in self.file_units:
            check_unit(name, table.units.get(name, unit), unit)
        if table.is_matrix and self.is_plain:
            return table.data.toarray() if is_sparse(table.data) else table.data
        if is_sparse(table.data):
            table = Table(table.data.toarray())
        lines = [
            slot
            for number, column in enumerate(self.columns)
            for slot in column.read(table.column(number), self.missing)
        ]
        narrow = all(line.dtype == np.float32 for line in lines)
        return np.array(lines, np.float32 if narrow else np.float64).T

    def uncovered(self, slots: np.ndarray, among: slice = slice(None)) -> np.ndarray:
        """(rows,) the first slot with a value, level or gap that training never had, or -1.

        It counts from the start of `among`, and no others are looked at.
        """
        from brisknet.kernels.ranges import first_outside

        return first_outside(slots[:, among], self.ranges[among], self.gaps[among])

    def filled_out_of_range(self, X: Any) -> np.ndarray:
        """Which CSR rows are `uncovered`. No cell is repeated or NaN."""
        with np.errstate(over="ignore"):
            low, high = self.ranges.T.astype(np.float32 if X.dtype == np.float32 else float)
        is_needed = ~((low <= 0) & (high >= 0))  # A row must fill these columns.
        is_inside = (low.take(X.indices) <= X.data) & (high.take(X.indices) >= X.data)

        def by_row(marks: np.ndarray) -> np.ndarray:
            return np.diff(np.flatnonzero(marks).searchsorted(X.indptr))

        found = by_row(~is_inside) > 0
        if is_needed.any():
            found |= by_row(is_needed.take(X.indices)) < is_needed.sum()
        return found

    def widened(self, slots: np.ndarray) -> Encoding:
        """With the same scaling, and ranges that also cover `slots`. Levels stay as they are."""
        low = np.fmin(self.ranges[:, 0], np.fmin.reduce(slots, axis=0))
        high = np.fmax(self.ranges[:, 1], np.fmax.reduce(slots, axis=0))
        ranges = np.where(self.is_closed[:, None], self.ranges, np.column_stack([low, high]))
        wider = copy(self)  # With what is cached of the columns, which may be thousands.
        vars(wider).update(ranges=ranges, gaps=self.gaps | np.isnan(slots).any(axis=0))
        return wider

    @cached_property
    def is_closed(self) -> np.ndarray:
        """For each slot, whether later rows cannot widen its range."""
        return np.array([column.kind in ("category", "empty") for column in self.slot_columns])

    def by_column(self, slopes: np.ndarray, scale: float) -> np.ndarray:
        """Slopes by slots, which it uses up, as slopes by columns. A date's is per second."""
        slopes = slopes.astype(float, copy=False)
        slopes *= scale
        if len(self.columns) == len(self.scaling):
            return slopes
        lengths = [length for c in self.columns for length in (1, *map(CYCLES.get, c.cycles))]
        starts = np.cumsum([0, *(column.n_slots for column in self.columns[:-1])])
        return np.add.reduceat(slopes / lengths, starts, axis=1)

    def refuse_infinity(self, slots: np.ndarray) -> None:
        refuse_infinity(self.slot_columns, slots)


def unscaled(n_columns: int, names: Sequence[str] | None = None) -> Encoding:
    """For numbers that a network reads as they are."""
    columns = tuple(map(Column, range(n_columns) if names is None else map(str, names)))
    scaling, ranges = (np.tile(row, (n_columns, 1)) for row in ([0, 1, np.inf], [-np.inf, np.inf]))
    return Encoding(columns, (), scaling, ranges, np.zeros(n_columns, bool))


def refuse_infinity(slot_columns: Sequence[Column], slots: np.ndarray) -> None:
    if names := [
        slot_columns[slot].name for slot in np.flatnonzero(np.isinf(slots).any(axis=0)).tolist()
    ]:
        message = f"Column {listed(names)} holds infinity. Correct it, or leave a gap there."
        raise ValueError(message) from None
