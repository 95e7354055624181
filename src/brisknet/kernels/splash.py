"""Sums of products that are each rounded, as the tables of the Splash 2 machine hold them."""

import numpy as np
from numba.types import float64, int64

from brisknet.kernels.bridge import Address, Pointer
from brisknet.kernels.compiler import on_first_use


@on_first_use(*[Pointer(float64)] * 2, Pointer(int64), *[int64] * 3)
def _add(x: Address, weights: Address, out: Address, n_rows: int, n_in: int, n_out: int) -> None:
    for row in range(n_rows):
        sums = out + row * n_out
        for i in range(n_in):
            code, own = x[row * n_in + i], weights + i * n_out
            for j in range(n_out):
                sums[j] += np.int64(np.floor(own[j] * code + 0.5))


def rounded_products(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`x @ weights` in int64, with each product rounded half up."""
    x, weights = (np.require(part, float, ["C", "A"]) for part in (x, weights))
    if not (x.ndim == weights.ndim == 2 and x.shape[1] == len(weights)):
        raise ValueError(f"Expected rows of {len(weights)} inputs, not {x.shape}.")
    out = np.zeros((len(x), weights.shape[1]), np.int64)
    _add()(x, weights, out, len(x), *weights.shape)
    return out
