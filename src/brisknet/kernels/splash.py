"""Sums of products that are each rounded, as the tables of the Splash 2 machine hold them."""

import numpy as np
from numba.types import float64, int16, int64

from brisknet.kernels.bridge import Address, Pointer
from brisknet.kernels.compiler import on_first_use


@on_first_use(*[Pointer(float64)] * 4, Pointer(int16), *[int64] * 3)
def _add(
    x: Address,
    weights: Address,
    starts: Address,
    sums: Address,
    out: Address,
    n_rows: int,
    n_in: int,
    n_out: int,
) -> None:
    """`x` and `out` are by columns. Whole numbers stay floats, which any SIMD can add."""
    for j in range(n_out):
        for row in range(n_rows):
            sums[row] = starts[j]
        for i in range(n_in):
            weight, codes = weights[i * n_out + j], x + i * n_rows
            for row in range(n_rows):
                sums[row] += np.floor(weight * codes[row] + 0.5)
        for row in range(n_rows):
            out[j * n_rows + row] = np.int32(sums[row] - 65536 * np.floor(sums[row] / 65536))


def wrapped_sums(x: np.ndarray, weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """`starts + x @ weights` in 16 bits, with each product rounded half up."""
    x = np.require(x, float, ["F", "A"])
    weights, starts = (np.require(part, float, ["C", "A"]) for part in (weights, starts))
    if not (x.ndim == 2 and weights.shape == (x.shape[1], starts.size)):
        raise ValueError(f"Expected rows of {len(weights)} inputs, not {x.shape}.")
    out = np.empty((len(x), starts.size), np.int16, "F")
    _add()(x, weights, starts, np.empty(len(x)), out, len(x), *weights.shape)
    return out
