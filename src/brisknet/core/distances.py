"""Distances between the rows of two matrices, and their gradients. Matrices are read in place."""

from functools import cache, lru_cache
from math import inf
from typing import NamedTuple

import numpy as np

from brisknet.core.crew import WAKING_WORK, Crew, Pool
from brisknet.core.threads import limited
from brisknet.kernels import distance_cuts, distance_pass
from brisknet.kernels.distance_cuts import SCRATCH_BYTES
from brisknet.kernels.records import DistanceCall, DistanceSplit

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_LEAST_MEAN = 1e-9  # Of float32 distances. Squares of much less would underflow.
_NO_SLOPES = None, 0, 0


class _Pass(NamedTuple):
    shape: tuple[int, int]
    crew: Crew | None  # None if there is nothing to compute.
    split: DistanceSplit | None = None
    most_threads: int = 1


@cache
def _crew(dtype: np.dtype) -> Crew:
    return Crew(distance_pass.kernel(dtype), DistanceCall)


@lru_cache(maxsize=256)
def _checked_pass(
    x: tuple[int, ...], centres: tuple[int, ...], dtype: np.dtype, other: np.dtype, *wanted: bool
) -> _Pass:
    """For these shapes and types, the distances; or else the `wanted` ones of both gradients."""
    if len(x) != 2 or len(centres) != 2 or x[1] != centres[1]:
        raise ValueError(
            f"Expected (rows, columns) and (centres, columns), not the shapes {x} and {centres}."
        )
    if dtype != other or dtype not in (_FLOAT32, _FLOAT64):
        raise TypeError(f"Rows and centres need one type, float32 or float64: {dtype}, {other}.")
    sizes = x[0], *centres
    if not all(sizes) or wanted == (False, False):
        return _Pass(sizes[:2], None)
    split = distance_cuts.backward(*sizes, *wanted) if wanted else distance_cuts.forward(*sizes)
    return _Pass(sizes[:2], _crew(dtype), split, min(split.n_blocks, split.work // WAKING_WORK + 1))


def _matrix(array: np.ndarray) -> tuple[np.ndarray, int, int]:
    array = array if array.flags.aligned else array.copy()
    (row, column), size = array.strides, array.itemsize
    return array, row // size, column // size


def measure(
    x: np.ndarray,
    centres: np.ndarray,
    sign: int = 1,
    n_jobs: int | None = None,
    pool: Pool | None = None,
) -> tuple[np.ndarray, bool]:
    """(rows, centres): `sign` times each distance. Also whether all of them are finite."""
    # Each call or attribute here is a hundredth of a small layer's time.
    dtype = x.dtype
    shape, crew, split, most = _checked_pass(x.shape, centres.shape, dtype, centres.dtype)
    if crew is None or split is None:
        return np.zeros(shape, dtype), True
    n_blocks, _, _, n_rows, n_centres, n_columns, _, _, _ = split
    if n_rows == 1 < n_centres:  # Centres are packed, which a lone row does not repay.
        out, finite = measure(centres, x, sign, n_jobs, pool)
        return out.reshape(shape), finite
    out = np.empty(shape, dtype)
    first = (x, n_columns, 1) if x.flags.carray else _matrix(x)
    second = (centres, n_columns, 1) if centres.flags.carray else _matrix(centres)
    call = split, first, second, _NO_SLOPES, out, sign, None, None
    total, _ = crew.run(call, n_blocks, SCRATCH_BYTES, limited(most, n_jobs), pool)
    if _LEAST_MEAN * n_rows * n_centres < total < inf:
        return out, True
    if dtype == _FLOAT64:
        return out, total < inf
    with np.errstate(over="ignore"):
        out[:] = measure(x.astype(_FLOAT64), centres.astype(_FLOAT64), sign, n_jobs, pool)[0]
    return out, bool(np.isfinite(out).all())


def gradients(
    x: np.ndarray,
    centres: np.ndarray,
    distances: np.ndarray,
    slopes: np.ndarray,
    by_x: bool = True,
    by_centres: bool = True,
    n_jobs: int | None = None,
    pool: Pool | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """From `measure`'s result and the slopes by it, those by x and by the centres.

    One that is not asked for has no rows.
    """
    dtype = x.dtype
    shape, crew, split, most = _checked_pass(
        x.shape, centres.shape, dtype, centres.dtype, by_x, by_centres
    )
    for array in (distances, slopes):
        if array.shape != shape or array.dtype != dtype:
            raise ValueError(f"Expected {dtype} {shape}, not {array.dtype} {array.shape}.")
    sizes = (shape[0] * by_x, x.shape[1]), (shape[1] * by_centres, x.shape[1])
    if crew is None or split is None:
        return np.zeros(sizes[0], dtype), np.zeros(sizes[1], dtype)
    counts = distance_cuts.copies(split)
    first, second = np.empty((counts[0], *sizes[0]), dtype), np.empty((counts[1], *sizes[1]), dtype)
    flags = distances.flags
    distances = distances if flags.c_contiguous and flags.aligned else distances.copy()
    call = (
        split,
        _matrix(x),
        _matrix(centres),
        _matrix(slopes),
        distances,
        0,
        first,
        second,
    )
    crew.run(call, split.n_blocks, SCRATCH_BYTES, limited(most, n_jobs), pool)
    return _summed(first), _summed(second)


def _summed(parts: np.ndarray) -> np.ndarray:
    return parts[0] if len(parts) == 1 else parts.sum(axis=0)
