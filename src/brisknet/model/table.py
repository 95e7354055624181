"""Brings arrays, sparse matrices and data frames to one form, without deciding what cells mean."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

CHUNK_CELLS = 1 << 20


@dataclass(frozen=True)
class Words:
    """A column that is not plain numbers: its distinct values, and which one each row holds."""

    codes: np.ndarray  # -1 is a gap.
    values: Sequence[Any]
    categorical: bool = False  # The user says that these are categories, whatever they look like.

    @classmethod
    def of(cls, cells: Iterable[Any], categorical: bool = False) -> Words:
        numbers: dict[Any, int] = {}
        try:
            codes = np.array([numbers.setdefault(cell, len(numbers)) for cell in cells], np.int32)
        except TypeError as error:
            raise _unusable(error) from None
        return cls(codes, list(numbers), categorical)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | np.ndarray) -> Words:
        codes = self.codes[rows]
        used = np.flatnonzero(np.bincount(codes + 1, minlength=1)[1:])
        renumbered = np.full(len(self.values) + 1, -1, np.int32)
        renumbered[used] = np.arange(len(used))
        return Words(renumbered[codes], [self.values[i] for i in used.tolist()], self.categorical)

    def spread(self, per_value: Sequence[float] | np.ndarray) -> np.ndarray:
        """One number for each row, from one for each distinct value."""
        return np.append(np.asarray(per_value, np.float64), np.nan)[self.codes]


Cells = np.ndarray | Words  # An array holds numbers, booleans or datetime64.


def _unusable(error: TypeError) -> TypeError:
    return TypeError(f"Each cell of this argument must be a string, a number or a date ({error}).")


def is_sparse(X: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")  # Not imported means that X cannot be one.
    return sparse is not None and sparse.issparse(X)


@dataclass(frozen=True)
class Table:
    """Rows of input: one numeric matrix, dense or CSR, or a list of columns."""

    data: Any
    names: Sequence[str] | None = None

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
        return Table(
            self.data[rows] if self.is_matrix else [c[rows] for c in self.data], self.names
        )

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
        return Table([self.column(number) for number in positions(names, self.names)], names)


def fold(name: str) -> str:
    """A name without its case, spacing and underscores."""
    return "".join(name.casefold().replace("_", " ").split())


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


def listed(items: Sequence[Any], most: int = 5) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(repr(item) for item in items[:most]) + more


def _cells_of_array(column: np.ndarray) -> Cells:
    if column.dtype.kind == "m":
        return column / np.timedelta64(1, "s")
    if column.dtype.kind == "c":
        raise ValueError("Complex data not supported: give real and imaginary parts a column each.")
    return column if column.dtype.kind in "biufM" else Words.of(column.tolist())


def _cells_of_series(series: Any) -> Cells:
    import narwhals as nw

    kind, native = series.dtype, series.to_native()
    if kind.is_numeric() or kind == nw.Boolean:
        array = series.to_numpy()
        return series.cast(nw.Float64).to_numpy() if array.dtype == object else array
    if kind in (nw.Datetime, nw.Duration):
        return _cells_of_array(series.to_numpy())
    categorical = kind in (nw.Categorical, nw.Enum)
    if hasattr(native, "factorize"):  # pandas, whose columns can hold any object.
        try:
            codes, values = native.factorize()
        except TypeError as error:
            raise _unusable(error) from None
        return Words(codes.astype(np.int32), values.tolist(), categorical)
    if not (categorical or kind == nw.String):
        return Words.of(series.to_list())
    series = series.cast(nw.String).fill_null("")
    values = series.unique(maintain_order=True).to_list()
    codes = series.replace_strict(values, list(range(len(values))), return_dtype=nw.Int32)
    return Words(codes.to_numpy(), values, categorical)


def _from_narwhals(X: Any, kind: str) -> Any:
    """X as a Narwhals "DataFrame" or "Series", or None if it is not one."""
    if isinstance(X, np.ndarray | list | tuple | Table):
        return None
    import narwhals as nw

    wrapped = nw.from_native(X, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError("Got a lazy frame. Call its collect() first.")
    return wrapped if isinstance(wrapped, getattr(nw, kind)) else None


def _array(X: Any) -> np.ndarray:
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.nan if X.dtype.kind in "biuf" else None, X.data)
    array = np.asarray(X)
    # In a list, NumPy turns the numbers beside a word into text.
    mixed = array.dtype.kind == "U" and not isinstance(X, np.ndarray)
    return np.asarray(X, object) if mixed else array


def as_table(X: Any, names: Sequence[str] | None = None) -> Table:
    """X as a table, with views where it can. `names` picks a frame's columns."""
    if isinstance(X, Table):
        return X.select(names)
    if (frame := _from_narwhals(X, "DataFrame")) is not None:
        keys = frame.columns
        if names is not None:
            keys = [keys[number] for number in positions(names, list(map(str, keys)))]
        columns = [_cells_of_series(frame.get_column(key)) for key in keys]
        return Table(columns, list(map(str, keys)) if names is None else names)
    sparse = is_sparse(X)
    X = X if sparse else _array(X)
    if X.dtype.names and X.ndim == 1:
        return Table([_cells_of_array(X[name]) for name in X.dtype.names], X.dtype.names).select(
            names
        )
    if X.ndim != 2:
        raise ValueError(
            f"Expected a 2D array of rows by columns, got the shape {X.shape}. Reshape your data "
            "with reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row."
        )
    if X.dtype.kind in "biuf" or not X.shape[1]:
        return Table(X.tocsr() if sparse else X)
    return Table([_cells_of_array(column) for column in (X.toarray() if sparse else X).T])


def pieces(X: Any, names: Sequence[str] | None = None) -> tuple[int, Iterator[Table]]:
    """The number of rows, and X as consecutive tables of bounded size. Always at least one."""
    rows = _from_narwhals(X, "DataFrame")
    if rows is None:
        rows = X if type(X) is np.ndarray and X.ndim == 2 else as_table(X, names)
    n_rows, n_columns = rows.shape
    step = max(CHUNK_CELLS // max(n_columns, 8), 256)
    if n_rows <= step:
        return n_rows, iter([as_table(rows, names)])
    return n_rows, (as_table(rows[at : at + step], names) for at in range(0, n_rows, step))


def as_targets(y: Any) -> tuple[list[np.ndarray], list[str] | None]:
    """Each target column with its own labels' type, and their names if they have any."""
    if isinstance(y, Table):
        return y.data, None if y.names is None else list(y.names)
    if (series := _from_narwhals(y, "Series")) is not None:
        return [series.to_numpy()], [str(series.name)] if series.name else None
    if (frame := _from_narwhals(y, "DataFrame")) is not None:
        return [column.to_numpy() for column in frame.iter_columns()], list(map(str, frame.columns))
    array = y.toarray() if is_sparse(y) else _array(y)
    if array.dtype == object and isinstance(y, list | tuple):
        words = all(isinstance(label, str) for label in array.flat)
        array = array.astype(str) if words else array
    if array.ndim not in (1, 2) or array.shape[1:] == (0,):
        raise ValueError(f"y must have the shape (rows,) or (rows, targets), not {array.shape}.")
    return list(array.T) if array.ndim == 2 else [array], None
