"""Vector arithmetic for the batch solvers, whose bits do not depend on a BLAS's threads.

All vectors are contiguous float64 arrays of one length.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import types

from brisknet.kernels.bridge import Address, Pointer, routine
from brisknet.kernels.compiler import compile_kernel
from brisknet.kernels.emitter import Emitter, Value, Variable
from brisknet.kernels.shuffles import total


@routine(types.float64)
def _inner(g: Emitter, x: Value, y: Value, size: Value) -> Value:
    g = Emitter(g.builder, g.real, registers=2)
    summed = Variable(g.splat(0))
    for at, mask in g.spans(size):
        summed.value = g.fma(g.load(x + at, mask), g.load(y + at, mask), summed.value)
    return total(g, summed.value)


@routine()
def _add_multiple(g: Emitter, out: Value, factor: Value, x: Value, size: Value) -> None:
    for at, mask in g.spans(size):
        g.store(out + at, g.fma(g.load(x + at, mask), factor, g.load(out + at, mask)), mask)


def _dot(x: Address, y: Address, size: int) -> float:
    return _inner(x, y, size)


def _peel(direction: Address, pair: Address, size: int) -> tuple[float, float]:
    step, change = pair, pair + size
    curvature = _inner(step, change, size)
    share = _inner(step, direction, size) / curvature
    _add_multiple(direction, -share, change, size)
    return share, curvature


def _restore(direction: Address, pair: Address, size: int, share: float, curvature: float) -> None:
    _add_multiple(direction, share - _inner(pair + size, direction, size) / curvature, pair, size)


@cache
def _compiled(function: Callable[..., Any], n_numbers: int = 0) -> Callable[..., Any]:
    vector = Pointer(types.float64)
    return compile_kernel(function, vector, vector, types.int64, *[types.float64] * n_numbers)


def _check(array: np.ndarray, *shape: int) -> np.ndarray:
    if array.shape != shape or array.dtype != np.float64 or not array.flags.c_contiguous:
        raise ValueError(f"Expected contiguous float64 of shape {shape}, not {array.shape}.")
    return array


def dot(x: np.ndarray, y: np.ndarray) -> float:
    return _compiled(_dot)(_check(x, len(x)), _check(y, len(x)), len(x))


def descent(gradient: np.ndarray, pairs: Sequence[np.ndarray]) -> np.ndarray:
    """-gradient times the inverse Hessian implied by (step, change) pairs, oldest first."""
    size, peel, restore = len(gradient), _compiled(_peel), _compiled(_restore, 2)
    direction = -_check(gradient, size)
    terms = [peel(direction, _check(pair, 2, size), size) for pair in reversed(pairs)]
    if pairs:
        direction *= terms[0][1] / dot(pairs[-1][1], pairs[-1][1])
    for pair, term in zip(pairs, reversed(terms), strict=True):
        restore(direction, pair, size, *term)
    return direction
