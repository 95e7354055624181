"""Puts tables with the same columns one below another."""

from collections.abc import Sequence

import numpy as np

from brisknet.model.table import Cells, Table, Words, is_sparse


def stacked_arrays(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Unlike kinds stay as they are, where NumPy would turn numbers into text."""
    kinds = {"f" if part.dtype.kind in "biuf" else part.dtype.kind for part in parts}
    return np.concatenate(parts, dtype=None if len(kinds) == 1 else object)


def _stacked_cells(parts: Sequence[Cells]) -> Cells:
    arrays = [
        np.array([*part.values, None], object)[part.codes] if isinstance(part, Words) else part
        for part in parts
    ]
    if (cells := stacked_arrays(arrays)).dtype != object:
        return cells
    words = Words.of([cell for array in arrays for cell in array])
    categorical = any(isinstance(part, Words) and part.categorical for part in parts)
    return Words(words.codes, words.values, categorical)


def stacked_tables(tables: Sequence[Table]) -> Table:
    tables = [Table(t.data.toarray(), t.names) if is_sparse(t.data) else t for t in tables]
    if all(table.is_matrix for table in tables):
        return Table(np.concatenate([table.data for table in tables]), tables[0].names)
    columns = ([table.column(n) for table in tables] for n in range(tables[0].shape[1]))
    return Table([*map(_stacked_cells, columns)], tables[0].names, tables[0].units)
