"""Solves with a damped Gauss-Newton matrix, by Cholesky's method on the blocked product.

LAPACK's bits depend on its thread count, which only a setting for the whole process can fix. At a
few hundred weights it is also slower.
"""

import threading

import numpy as np
from numba.types import float64, int64

from brisknet.kernels import tiles
from brisknet.kernels.bridge import Address, aligned
from brisknet.kernels.compiler import on_first_use
from brisknet.kernels.layout import round_up
from brisknet.kernels.product import ADD, product
from brisknet.kernels.vectors import DOUBLES, checked, combine, inner

# Rows are updated in nested groups, each from the earlier rows of the group around it.
_GROUPS = (1 << 30, 96, 24, 6, 1)
_DEPTH = 96
_kept, _MOST_KEPT = threading.local(), 1 << 22
_CALL_WORK = 2_000_000_000  # Multiply-adds between two chances to notice Ctrl-C.


@on_first_use(DOUBLES, int64, DOUBLES, float64, DOUBLES, int64, int64, int64, int64, DOUBLES)
def _factor(
    memory: Address,
    pitch: int,
    matrix: Address,
    damping: float,
    vectors: Address,
    size: int,
    count: int,
    start: int,
    stop: int,
    out: Address,
) -> bool:
    """Turn rows of -[A | B] into [U | U'^-1 B], where A = U'U, and B is `count` vectors or else I.

    The sign lets products be added. After the last row, write the (count, size) solutions, or else
    the rows' shares of the trace of A^-1. Return whether A has proved positive definite so far.
    """
    u, inverse = aligned(memory), count == 0
    for row in range(size if start == 0 else 0):
        line, first = u + row * pitch, row - row % _GROUPS[1]
        given = matrix + row * size + first
        combine(line + first, -1.0, given, 0.0, given, size - first)
        tiles.fill(line + size, 1, pitch - size - 8, 0, 0.0)
        line[row] -= damping
        line[size + inverse * row] = -1.0
        for number in range(count):
            line[size + number] = -vectors[row * count + number]
    for row in range(start, stop):
        line, first = u + row * pitch, row - row % 8
        for level in range(1, len(_GROUPS)):
            if row % _GROUPS[level] == 0:
                height = min(_GROUPS[level], size - row)
                for k in range(row - row % _GROUPS[level - 1], row, _DEPTH):
                    depth, above = min(_DEPTH, row - k), u + k * pitch
                    columns = size + (k + depth if inverse else count) - first
                    a, b, c = above + row, above + first, line + first
                    product(a, 1, pitch, b, pitch, c, pitch, height, columns, depth, ADD)
        if not line[row] < 0:
            return False
        rest, columns = line + first, size + (row + 1 if inverse else count) - first
        combine(rest, -1 / np.sqrt(-line[row]), rest, 0.0, rest, columns + -columns % 8)
    for row in range(size - 1 if stop == size else -1, -1, -1):
        line = u + row * pitch
        if inverse:
            out[row] = inner(line + size, line + size, row + 1)
        for number in range(count):
            x = out + (number * size + row)
            x[0] = (line[size + number] - inner(line + row + 1, x + 1, size - row - 1)) / line[row]
    return True


def _workspace(size: int) -> np.ndarray:
    """A thread keeps a small one: fresh pages would cost as much as the arithmetic."""
    memory = getattr(_kept, "memory", ())
    if len(memory) < size:
        memory = np.empty(size)
        if size <= _MOST_KEPT:
            _kept.memory = memory
    return np.asarray(memory)


def _run(matrix: np.ndarray, damping: float, vectors: np.ndarray | None) -> np.ndarray | None:
    size, count = len(matrix), 0 if vectors is None else vectors.size // len(matrix)
    pitch = round_up(size + (count or size) + 8, 16) + 8  # Odd in cache lines.
    memory, out = _workspace(size * pitch + 8), np.empty(size * (count or 1))
    problem = *checked((size, size), matrix), damping, vectors, size, count
    rows = _CALL_WORK // (size * (size + count)) + 1
    for start in range(0, size, rows):
        if not _factor()(memory, pitch, *problem, start, min(start + rows, size), out):
            return None
    return out


def solve(matrix: np.ndarray, damping: float, right: np.ndarray) -> np.ndarray | None:
    """(matrix + damping I)^-1 times a vector or matrix; None if it is not positive definite."""
    out = _run(matrix, damping, *checked((len(matrix), *right.shape[1:2]), right))
    return out if out is None or right.ndim == 1 else out.reshape(right.shape[::-1]).T


def inverse_trace(matrix: np.ndarray, damping: float) -> float | None:
    """The trace of (matrix + damping I)^-1, or None if that matrix is not positive definite."""
    shares = _run(matrix, damping, None)
    return None if shares is None else float(shares.sum())
