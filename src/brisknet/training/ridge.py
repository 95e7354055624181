"""A linear layer by least squares, on our own kernels, whose bits do not depend on the threads."""

import numpy as np

from brisknet.core.backend import Dataset, ThreadBackend
from brisknet.core.network import Network
from brisknet.kernels import cholesky

# Of the features' scale, which is 1. With less, large weights cancel and fine-tuning upsets them.
_DAMPING = 1e-4


def _mean_products(
    left: np.ndarray, right: np.ndarray, weights: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """The mean of left' right, which is minus the gradient of a linear layer at weights of 0."""
    layer = Network((left.shape[1], right.shape[1]), init="zeros", dtype=left.dtype)
    backend = ThreadBackend(layer, Dataset(left, right, weights), "squared_error", n_jobs)
    return next(layer.unpack(backend.loss_and_gradient(layer.weights)[1] / -backend.row_weight))[0]


def ridge(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The (features, targets) matrix and the biases. `features` is centred in place."""
    shares = weights / weights.sum()
    centre, mean = (np.einsum("i,ij->j", shares.astype(a.dtype), a) for a in (features, targets))
    features -= centre
    gram = _mean_products(features, features, shares, n_jobs)
    moments, damping = _mean_products(features, targets - mean, shares, n_jobs), _DAMPING
    while (matrix := cholesky.solve(gram, damping, moments)) is None:  # By rounding errors.
        damping *= 10
    return matrix, mean - np.einsum("i,ij->j", centre, matrix)
