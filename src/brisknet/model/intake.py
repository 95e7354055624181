"""Brings arrays, sparse matrices and data frames to a `Table`, with views where it can."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from brisknet.model.table import Cells, Table, Words, is_sparse, positions, unusable

CHUNK_CELLS = 1 << 20


def cells_of_array(column: np.ndarray) -> Cells:
    if column.dtype.kind == "m":
        return column / np.timedelta64(1, "s")
    if column.dtype.kind == "c":
        raise ValueError("Complex data not supported: give real and imaginary parts a column each.")
    return column if column.dtype.kind in "biufM" else Words.of(column.tolist())


def _cells_of_series(series: Any) -> Cells:
    import narwhals as nw

    kind, native = series.dtype, series.to_native()
    if series.implementation.is_pyarrow():
        from brisknet.model.arrow import cells_of

        return cells_of(native, series.name)
    if kind.is_numeric() or kind == nw.Boolean:
        array = series.to_numpy()
        return series.cast(nw.Float64).to_numpy() if array.dtype == object else array
    if kind in (nw.Datetime, nw.Duration):
        return cells_of_array(series.to_numpy())
    categorical = kind in (nw.Categorical, nw.Enum)
    if hasattr(native, "factorize"):  # pandas, whose columns can hold any object.
        try:
            codes, values = native.factorize()
        except TypeError as error:
            raise unusable(error) from None
        return Words(codes.astype(np.int32), values.tolist(), categorical)
    if not (categorical or kind == nw.String):
        return Words.of(series.to_list())
    series = series.cast(nw.String).fill_null("")
    values = series.unique(maintain_order=True).to_list()
    codes = series.replace_strict(values, list(range(len(values))), return_dtype=nw.Int32)
    return Words(codes.to_numpy().astype(np.int32), values, categorical)


def _from_narwhals(X: Any, kind: str) -> Any:
    """X as a Narwhals "DataFrame" or "Series", or None if it is not one."""
    if isinstance(X, np.ndarray | list | tuple | Table):
        return None
    import narwhals as nw

    if (pa := sys.modules.get("pyarrow")) and isinstance(X, pa.RecordBatch):
        X = pa.Table.from_batches([X])  # As an array it would lose its columns' names.
    wrapped = nw.from_native(X, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError("Got a lazy frame. Call its collect() first.")
    return wrapped if isinstance(wrapped, getattr(nw, kind)) else None


def _array(X: Any) -> np.ndarray:
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(float if X.dtype.kind in "biuf" else object), np.nan)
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
        names = list(map(str, keys)) if names is None else names
        if not frame.implementation.is_pyarrow():
            return Table(columns, names)
        from brisknet.model.arrow import units_of

        return Table(columns, names, units_of(names, map(frame.to_native().field, keys)))
    sparse = is_sparse(X)
    X = X if sparse else _array(X)
    if X.dtype.names and X.ndim == 1:
        return Table([cells_of_array(X[name]) for name in X.dtype.names], X.dtype.names).select(
            names
        )
    if X.ndim != 2:
        raise ValueError(
            f"Expected a 2D array of rows by columns, got the shape {X.shape}. Reshape your data "
            "with reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row."
        )
    if X.dtype.kind in "biuf" or not X.shape[1]:
        return Table(X.tocsr() if sparse else X)
    return Table([cells_of_array(column) for column in (X.toarray() if sparse else X).T])


def pieces(
    X: Any, names: Sequence[str] | None = None, size: int | None = None
) -> tuple[int, Iterator[Table]]:
    """The number of rows, and X as consecutive tables of bounded size. Always at least one."""
    rows = _from_narwhals(X, "DataFrame")
    if rows is None:
        rows = X if type(X) is np.ndarray and X.ndim == 2 else as_table(X, names)
    n_rows, n_columns = rows.shape
    step = size or max(CHUNK_CELLS // max(n_columns, 8), 256)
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
