"""Stands in for old rows that are not at hand, so that a model does not forget their classes.

Rows are made up around the model's landmarks, and its own probabilities are their targets.
"""

from dataclasses import replace

import numpy as np

from brisknet.core.backend import Dataset
from brisknet.core.network import Network
from brisknet.core.predictor import Predictor
from brisknet.kernels.codes import GAP, LEVEL, RAMP
from brisknet.model.landmarks import Landmarks
from brisknet.training import data as datasets
from brisknet.training.session import Session

_ENOUGH = 0.2  # A class that lacks less than this share of its rows needs none made up.
_LEAST_ROWS, _MOST_CELLS = 500, 20_000_000
_SCATTER = 1.5  # Noise in each unit alone reaches less far towards other classes than rows do.


def rehearsed(marks: Landmarks, picks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A made-up row of scaled slots around each of the landmarks `picks`."""
    network, points = marks.network, marks.points[picks]
    assert network.units is not None
    kinds, slots, origins, slopes, *_ = network.units.T
    slots, firsts = slots.astype(np.intp), np.unique(slots, return_index=True)[1]
    noisy = np.frombuffer(rng.bytes(points.size), np.int8).reshape(
        points.shape
    ) + points.dtype.type(0.5)
    noisy *= (marks.spreads * (_SCATTER / 74))[picks]  # Random bytes have a deviation of 74.
    noisy += points
    X = noisy.take(firsts, axis=1)
    X /= np.where(kinds == RAMP, slopes, 1)[firsts].astype(X.dtype)
    # A landmark holds the share of its rows at each level, and the share that had a gap.
    for slot in np.unique(slots[kinds == LEVEL]):
        own = (kinds == LEVEL) & (slots == slot)
        passed = (points[:, own].cumsum(axis=1) < rng.random((len(X), 1))).sum(axis=1)
        X[:, slot] = origins[own].take(passed, mode="clip")
    for unit in np.flatnonzero(kinds == GAP):
        X[rng.random(len(X)) < points[:, unit], slots[unit]] = np.nan
    return X


def with_rehearsal(
    session: Session, old: Network, marks: Landmarks, places: np.ndarray, is_new: np.ndarray
) -> tuple[Dataset, Dataset]:
    """The given and the made-up rows with their targets, and the same with their class numbers."""
    given, rng, n_classes = session.data, session.rng, len(is_new)
    numbers = given.Y[:, 0].astype(np.intp)
    weights = np.ones(len(given)) if given.weights is None else given.weights / given.weights.mean()
    remembered = np.bincount(marks.classes, marks.rows, n_classes)
    lacking = np.maximum(remembered - np.bincount(numbers, weights, n_classes), 0)
    lacking[lacking < _ENOUGH * remembered] = 0
    if not lacking.any():
        data = replace(given, weights=weights)
        return data, data
    shares = marks.rows * lacking[marks.classes] / remembered[marks.classes]
    most = max(_MOST_CELLS / max(marks.points.shape[1], n_classes), 10 * n_classes)
    count = int(max(min(lacking.sum(), most), _LEAST_ROWS))
    picks = np.searchsorted(shares.cumsum(), (np.arange(count) + 0.5) * (shares.sum() / count))
    made_up = rehearsed(marks, picks, rng)
    told = Predictor([old], old.dtype).class_probabilities(made_up, session.recipe.n_jobs)
    Y = np.zeros((len(given) + count, n_classes), given.Y.dtype)
    Y[np.arange(len(given)), numbers] = 1
    sources = np.zeros(n_classes, np.intp)
    sources[places[places >= 0]] = np.flatnonzero(places >= 0)
    Y[len(given) :] = told.take(sources, axis=1)
    Y[len(given) :, is_new] = told[:, places < 0].sum(axis=1, keepdims=True) / is_new.sum()
    X = given.X
    if given.scaling is not None:
        X = datasets.scaled(session.encoding, X, old.dtype, session.recipe.n_jobs)
    X, weights = np.concatenate([X, made_up]), np.r_[weights, np.full(count, shares.sum() / count)]
    numbers = np.r_[numbers, marks.classes[picks]]
    return Dataset(X, Y, weights), Dataset(X, numbers[:, None].astype(Y.dtype), weights)
