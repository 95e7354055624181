"""64-bit hashes of rows."""

import numpy as np

_HASHED_CELLS = 1 << 18


def mixed(keys: np.ndarray) -> np.ndarray:
    """A one-to-one scramble of 64-bit keys."""
    return (keys ^ (keys >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)


def row_hashes(X: np.ndarray) -> np.ndarray:
    """Of each row's bits."""
    words = np.ascontiguousarray(X).view(np.uint32)
    factors = np.random.default_rng(0).integers(2**64, size=words.shape[1], dtype=np.uint64)
    return mixed(np.einsum("ij,j->i", words, factors | np.uint64(1)))


def value_hashes(X: np.ndarray) -> np.ndarray:
    """Equal for rows of equal numbers. NaN has many patterns of bits, and 0 has two."""
    step = _HASHED_CELLS // X.shape[1] + 1
    parts = (X[at : at + step] for at in range(0, max(len(X), 1), step))
    return np.concatenate([row_hashes(np.where(np.isnan(own), np.inf, own) + 0) for own in parts])
