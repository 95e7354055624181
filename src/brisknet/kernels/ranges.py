"""Finds the rows that lie outside their columns' ranges."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np

from brisknet.kernels.bridge import Address, Pointer, routine
from brisknet.kernels.compiler import compile_kernel
from brisknet.kernels.emitter import Emitter, Value


@routine()
def _mark(
    g: Emitter, x: Value, count: Value, low: Value, high: Value, gap: Value, mark: Value, out: Value
) -> None:
    for at, mask in g.spans(count):
        value = g.load(x + at, mask)
        is_inside = ((value >= low) & (value <= high)) | (value.is_nan() & (gap > 0))
        g.store(out + at, g.select(is_inside, g.load(out + at, mask), mark), mask)


def _scan(
    x: Address,
    n_rows: int,
    n_columns: int,
    down: int,
    across: int,
    ends: Address,
    gaps: Address,
    out: Address,
) -> None:
    lows, highs = ends, ends + n_columns
    if down == 1:  # Down each column, in vectors. The first column has the last word.
        for row in range(n_rows):
            out[row] = -1
        for column in range(n_columns - 1, -1, -1):
            _mark(
                x + column * across, n_rows, lows[column], highs[column], gaps[column], column, out
            )
        return
    for row in range(n_rows):
        own, first = x + row * down, -1
        for column in range(n_columns):
            value = own[column * across]
            if not (lows[column] <= value <= highs[column] or (value != value and gaps[column])):
                first = column
                break
        out[row] = first


@cache
def _kernel(dtype: np.dtype) -> Callable[..., Any]:
    reals = Pointer(numba.from_dtype(dtype))
    others = reals, Pointer(numba.uint8), Pointer(numba.int32)
    return compile_kernel(_scan, reals, *[numba.int64] * 4, *others)


def first_outside(X: np.ndarray, ranges: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """For each row the first such column, or -1. NaN is outside unless `gaps` allows it."""
    if X.dtype == np.float32:
        with np.errstate(over="ignore"):
            ends = np.array(ranges.T, np.float32, order="C")
    else:
        ends = np.array(ranges.T, np.float64, order="C")
    if X.dtype != ends.dtype or not X.flags.aligned:
        X = X.astype(ends.dtype)
    if not X.shape[1:] == ends.shape[1:] == gaps.shape or len(ends) != 2:
        raise ValueError(f"Expected rows of {len(ranges)} columns, not the shape {X.shape}.")
    out, (down, across) = np.empty(len(X), np.int32), X.strides
    steps = down // X.itemsize, across // X.itemsize
    _kernel(X.dtype)(X, *X.shape, *steps, ends, gaps.astype(np.uint8), out)
    return out
