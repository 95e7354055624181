"""Euclidean distances that are exact to rounding, and fast."""

from typing import Any

import numpy as np

from brisknet.core.distances import measure
from brisknet.core.threads import check_n_jobs
from brisknet.model.table import is_sparse

__all__ = ["distances"]

_READY = (np.dtype(np.float64), np.dtype(np.float32))


def _numbers(name: str, given: Any) -> np.ndarray:
    if is_sparse(given):
        raise TypeError(f"{name} is sparse. Give {name}.toarray().")
    array = np.asarray(given)
    if array.dtype.kind not in "biufO" or np.ma.is_masked(given):
        raise TypeError(f"{name} must hold real numbers, none of them masked, not {array.dtype}.")
    return array


def distances(X: Any, centers: Any, n_jobs: int | None = None) -> np.ndarray:
    """The Euclidean distance from each row to each centre.

    Parameters
    ----------
    X : array of shape (rows, columns)
    centers : array of shape (centres, columns)
    n_jobs : int, optional
        The number of threads, which never changes the result.

    Returns
    -------
    array of shape (rows, centres)
        float32 if both inputs are, and otherwise float64.
    """
    check_n_jobs(n_jobs)
    if not (type(X) is type(centers) is np.ndarray and X.dtype is centers.dtype in _READY):
        X, centers = _numbers("X", X), _numbers("centers", centers)
        dtype = np.float32 if X.dtype.char == centers.dtype.char == "f" else np.float64
        X, centers = np.asarray(X, dtype), np.asarray(centers, dtype)
    out, finite = measure(X, centers, 1, n_jobs)
    if not finite:
        for name, array in (("X", X), ("centers", centers)):
            if not np.isfinite(array).all():
                raise ValueError(f"{name} holds NaN or infinity.")
        raise ValueError(f"A distance is too large to compute in {out.dtype}. Scale the inputs.")
    return out
