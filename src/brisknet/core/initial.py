"""Random starting weights."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from brisknet.core.network import Network


def zeros(network: Network, rng: np.random.Generator) -> np.ndarray:
    return np.zeros(network.n_weights, network.dtype)


def glorot(network: Network, rng: np.random.Generator) -> np.ndarray:
    weights = rng.uniform(-1, 1, network.n_weights)
    for layer, (matrix, biases) in zip(network.layers, network.unpack(weights), strict=True):
        if layer.kind == "rbf":  # Centres within -1 to 1, and widths that reach across that.
            biases[:] = np.log(matrix.shape[1]) / 2
        else:
            bound = np.sqrt(6 / sum(matrix.shape))
            matrix *= bound
            biases *= bound
    return weights


def nguyen_widrow(
    network: Network, rng: np.random.Generator, ranges: np.ndarray | None = None
) -> np.ndarray:
    """Spread the hidden units' steep parts over their inputs' ranges (Nguyen and Widrow, 1990).

    `ranges` is (input units, 2): the least and the greatest value of each; by default -1 and 1.
    """
    if network.has_centres:
        raise ValueError("Nguyen and Widrow's weights are for dense layers. Use init='glorot'.")
    weights = rng.uniform(-1, 1, network.n_weights)
    *hidden, (matrix, biases) = network.unpack(weights)
    matrix /= 2
    biases /= 2
    low, high = (-1.0, 1.0) if ranges is None else ranges.T
    for layer, (matrix, biases) in zip(network.layers, hidden, strict=False):
        span = np.broadcast_to(high - low, len(matrix))
        varies = span > 0
        length = 0.7 * layer.size ** (1 / max(int(varies.sum()), 1))
        length *= 2 if layer.activation == "logistic" else 1  # It is tanh at half the pace.
        matrix[~varies] = 0
        matrix *= length / np.maximum(np.sqrt(np.square(matrix).sum(axis=0)), 1e-30)
        matrix[varies] *= 2 / span[varies, None]
        biases *= length
        biases -= (matrix.T * np.where(varies, (low + high) / 2, 0)).sum(axis=1)
        low, high = (0.0 if layer.activation in ("logistic", "relu") else -1.0), 1.0
    return weights


INITS: dict[str, Callable[..., np.ndarray]] = {
    "zeros": zeros,
    "glorot": glorot,
    "nguyen_widrow": nguyen_widrow,
}
