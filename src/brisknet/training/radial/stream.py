"""Keeps a bounded sample of the rows that `partial_fit` has seen, to find landmarks in.

Landmarks of one small batch would be its rows, and would say nothing of how far new rows may lie.
"""

from dataclasses import dataclass, replace

import numpy as np

from brisknet.core.backend import Dataset
from brisknet.model.encoding import Encoding
from brisknet.model.landmarks import Landmarks
from brisknet.training.data import scaled
from brisknet.training.hashes import row_hashes

_MOST_ROWS, _MOST_CELLS = 5000, 2_000_000


@dataclass(frozen=True)
class Stream:
    """The distinct rows with the least hashes: a fair sample, however often a row comes again."""

    base: Landmarks | None  # Of the rows before the stream began.
    keys: np.ndarray
    rows: Dataset
    n_distinct: float
    n_fresh: int  # Rows that joined the sample since landmarks were last found.

    @property
    def is_due(self) -> bool:
        return self.n_fresh > len(self.keys) / 10


def followed(
    stream: Stream | None, base: Landmarks | None, data: Dataset, encoding: Encoding
) -> Stream:
    """With more rows. `base` is for a stream that begins here."""
    most = max(min(_MOST_ROWS, _MOST_CELLS // data.X.shape[1]), 200)
    keys, picks = np.unique(row_hashes(data.X), return_index=True)
    keys, picks = keys[:most], picks[:most]
    if stream is not None:
        full = len(stream.keys) == most
        fresh = ~np.isin(keys, stream.keys) & ((keys < stream.keys[-1]) | (not full))
        if not fresh.any():
            return stream
        keys, picks = keys[fresh], picks[fresh]
    X, Y, weights = data.X[picks], data.Y[picks], np.ones(len(picks))
    if data.scaling is not None:
        X = scaled(encoding, X, Y.dtype, 1)
    if data.weights is not None:
        weights = data.weights[picks] / data.weights.mean()
    if stream is None:
        stream = Stream(base, keys[:0], Dataset(X[:0], Y[:0], weights[:0]), 0, 0)
    old, keys = stream.rows, np.r_[stream.keys, keys]
    order = np.argsort(keys)[:most]
    pairs = (old.X, X), (old.Y, Y), (np.asarray(old.weights), weights)
    X, Y, weights = (np.concatenate(pair)[order] for pair in pairs)
    rows = Dataset(X, Y, weights)
    count = len(order) if len(order) < most else most * 2.0**64 / float(keys[order[-1]])
    n_fresh = stream.n_fresh + len(picks)
    return replace(stream, keys=keys[order], rows=rows, n_distinct=count, n_fresh=n_fresh)
