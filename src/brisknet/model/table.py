"""One form for rows of input, before anything has decided what their cells mean."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from brisknet.model.cells import name_of
from brisknet.text import listed


@dataclass(frozen=True)
class Words:
    """A column that is not plain numbers: its distinct values, and which one each row holds."""

    codes: np.ndarray  # -1 is a gap.
    values: Sequence[Any]
    categorical: bool = False  # The user says that these are categories, whatever they look like.
    _kept: dict[Any, np.ndarray] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, cells: Sequence[Any]) -> Words:
        try:
            numbers = {value: number for number, value in enumerate(dict.fromkeys(cells))}
        except TypeError as error:
            raise unusable(error) from None
        return cls(np.fromiter(map(numbers.get, cells), np.int32, len(cells)), list(numbers))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | np.ndarray) -> Words:
        codes = self.codes[rows]
        used = np.flatnonzero(np.bincount(codes + 1, minlength=1)[1:])
        renumbered = np.full(len(self.values) + 1, -1, np.int32)
        renumbered[used] = np.arange(len(used))
        values = (
            self.values
            if len(used) == len(self.values)
            else [self.values[i] for i in used.tolist()]
        )
        kept = {key: found[used] for key, found in [*self._kept.items()]}
        return Words(renumbered[codes], values, self.categorical, kept)

    def mapped(self, function: Callable[..., Any], *settings: Any) -> np.ndarray:
        """`function(value, *settings)` for each distinct value, as floats.

        A fit reads a column several times, so this is kept, and slices inherit it.
        """
        if (key := (function, *settings)) not in self._kept:
            self._kept[key] = np.array([function(value, *settings) for value in self.values], float)
        return self._kept[key]

    def counts(self) -> Counter[str]:
        """How many rows hold each name."""
        counts: dict[str, int] = {}
        tally = np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]
        for name, count in zip(map(name_of, self.values), tally.tolist(), strict=True):
            if count:
                counts[name] = counts.get(name, 0) + count
        return Counter(counts)

    def spread(self, per_value: Sequence[float] | np.ndarray) -> np.ndarray:
        """One number for each row, from one for each distinct value."""
        return np.append(np.asarray(per_value, np.float64), np.nan)[self.codes]


Cells = np.ndarray | Words  # An array holds numbers, booleans or datetime64.


def distinct(values: np.ndarray) -> np.ndarray:
    """`np.unique` alone hashes wide integers, which takes up to 50 times as long as sorting."""
    is_wide = values.dtype.kind in "iu" and values.itemsize >= 4
    return np.unique(values, return_counts=True)[0] if is_wide else np.unique(values)


def unusable(error: TypeError) -> TypeError:
    return TypeError(f"Each cell of this argument must be a string, a number or a date ({error}).")


def is_sparse(X: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")  # Not imported means that X cannot be one.
    return sparse is not None and sparse.issparse(X)


@dataclass(frozen=True)
class Table:
    """Rows of input: one numeric matrix, dense or CSR, or a list of columns."""

    data: Any
    names: Sequence[str] | None = None
    units: Mapping[str, str] = field(default_factory=dict)  # Those that a file's cells had.

    @property
    def shape(self) -> tuple[int, int]:
        if isinstance(self.data, list):
            return len(self.data[0]) if self.data else 0, len(self.data)
        return self.data.shape

    @property
    def is_matrix(self) -> bool:
        return not isinstance(self.data, list)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | np.ndarray) -> Table:
        data = self.data[rows] if self.is_matrix else [c[rows] for c in self.data]
        return replace(self, data=data)

    def column(self, number: int) -> Cells:
        if not self.is_matrix:
            return self.data[number]
        return (
            self.data[:, [number]].toarray()[:, 0] if is_sparse(self.data) else self.data[:, number]
        )

    def select(self, names: Sequence[str] | None) -> Table:
        """The named columns, in that order. Without names on both sides, position decides."""
        if names is None or self.names is None or list(names) == list(self.names):
            return self
        places = positions(names, self.names)
        own = [self.names[place] for place in places]
        return Table([*map(self.column, places)], own, self.units).renamed(names)

    def renamed(self, names: Sequence[str] | None) -> Table:
        pairs = zip(names or (), self.names or (), strict=False)
        units = {name: self.units[own] for name, own in pairs if own in self.units}
        return Table(self.data, names, units)


def check_unit(name: str, given: str, known: str) -> None:
    if given != known:
        raise ValueError(f"Column {name!r} is in {given!r}, but was in {known!r}.")


def fold(name: str) -> str:
    """A name without its case, spacing, underscores and the mark of a comment."""
    return "".join(name.casefold().removeprefix("# ").replace("_", " ").split())


def positions(wanted: Sequence[str], found: Sequence[str]) -> list[int]:
    """Where each wanted column is: by exact name, or else by the one name that folds to it."""
    exact = {name: number for number, name in enumerate(found)}
    if missing := [name for name in wanted if name not in exact]:
        spare: dict[str, list[int]] = {}
        for name in exact.keys() - set(wanted):
            spare.setdefault(fold(name), []).append(exact[name])
        for name in missing:
            if len(matches := spare.pop(fold(name), [])) == 1:
                exact[name] = matches[0]
    if missing := [name for name in wanted if name not in exact]:
        raise ValueError(f"Missing column{'s' * (len(missing) > 1)}: {listed(missing)}.")
    return [exact[name] for name in wanted]
