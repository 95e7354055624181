"""Weighted sums of rows by group, which NumPy can only form through a sorted copy."""

from collections.abc import Callable
from functools import cache

import numba
import numpy as np
from numba.types import float64, int64

from brisknet.kernels.bridge import Address, Pointer
from brisknet.kernels.compiler import compile_kernel
from brisknet.kernels.vectors import combine


def _add_rows(
    out: Address, rows: Address, groups: Address, factors: Address, n_rows: int, n_columns: int
) -> None:
    for row in range(n_rows):
        line = out + groups[row] * n_columns
        combine(line, 1.0, line, factors[row], rows + row * n_columns, n_columns)


@cache
def _kernel(dtype: np.dtype) -> Callable[..., None]:
    reals = Pointer(numba.from_dtype(dtype))
    return compile_kernel(_add_rows, reals, reals, Pointer(int64), Pointer(float64), int64, int64)


def group_sums(rows: np.ndarray, factors: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """(count, columns): the sum of factor x row over each group."""
    rows = np.require(rows, np.result_type(rows, np.float32), ["C", "A"])
    factors, groups = (
        np.require(factors, np.float64, ["C", "A"]),
        np.require(groups, np.int64, ["C", "A"]),
    )
    if not factors.shape == groups.shape == rows.shape[:1]:
        raise ValueError("Each row needs one factor and one group.")
    if len(groups) and not 0 <= groups.min() <= groups.max() < count:
        raise ValueError(f"Groups must be numbered from 0 to {count - 1}.")
    out = np.zeros((count, rows.shape[1]), rows.dtype)
    _kernel(rows.dtype)(out, rows, groups, factors, *rows.shape)
    return out
