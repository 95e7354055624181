"""Lloyd's k-means on the network kernel, so its bits do not depend on the threads."""

from typing import NamedTuple

import numpy as np

from brisknet.core.network import Network
from brisknet.core.predictor import Predictor
from brisknet.kernels.groups import group_sums

_ROUNDS = 6  # Later ones move the centres little, and training moves them anyway.


class Clusters(NamedTuple):
    centres: np.ndarray
    nearest: np.ndarray  # The number of each point's centre.

    def gaps(self, points: np.ndarray) -> np.ndarray:
        """Each point's squared distance from its centre."""
        differences = points - self.centres[self.nearest]
        return np.einsum("ij,ij->i", differences, differences)


def distance_layer(centres: np.ndarray, units: np.ndarray | None = None, width: int = 0) -> Network:
    """A network that gives minus the distances from `centres`. `units` read `width` columns."""
    sizes = width or centres.shape[1], len(centres)
    weights, dtype = centres.ravel(), centres.dtype
    return Network(sizes, output_activation="distance", units=units, weights=weights, dtype=dtype)


def means(points: np.ndarray, weights: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """(count, columns): the weighted mean of each group of points, or 0 if it has none."""
    totals = np.maximum(np.bincount(groups, weights, count), 1e-300)
    return group_sums(points, weights / totals[groups], groups, count)


def mean(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return means(points, weights, np.zeros(len(points), np.intp), 1)[0]


def kmeans(
    points: np.ndarray,
    weights: np.ndarray,
    count: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Clusters:
    """With fewer distinct points than `count`, some centres are copies of others."""
    nearest = np.zeros(len(points), np.intp)
    if count == 1:
        return Clusters(mean(points, weights)[None], nearest)
    picks = np.argsort(rng.exponential(size=len(points)) / np.maximum(weights, 1e-300))
    centres, numbers = points[np.resize(picks, count)], np.arange(count)
    predictor = Predictor([distance_layer(centres)], points.dtype, training=True)
    for turn in range(_ROUNDS):
        predictor.set_weights(centres.ravel())
        before, nearest = nearest, predictor.classes(points, n_jobs, numbers, 0)
        if turn and np.array_equal(before, nearest):
            break
        centres = means(points, weights, nearest, count)
        if len(empty := np.flatnonzero(np.bincount(nearest, weights, count) == 0)):
            farthest = np.argsort(-Clusters(centres, nearest).gaps(points), kind="stable")
            centres[empty] = points[np.resize(farthest, len(empty))]
    return Clusters(centres, nearest)


def kmeans_by_class(
    points: np.ndarray,
    weights: np.ndarray,
    classes: np.ndarray,
    count: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Clusters:
    """If there are enough centres, each class has its own, by the root of its weight."""
    present, numbers = np.unique(classes, return_inverse=True)
    if count < len(present):
        return kmeans(points, weights, count, rng, n_jobs)
    shares = np.sqrt(np.bincount(numbers, weights)).cumsum()
    ends = np.round(shares / shares[-1] * (count - len(present))) + np.arange(len(present)) + 1
    centres = np.empty((count, points.shape[1]), points.dtype)
    nearest, start = np.empty(len(points), np.intp), 0
    for number, end in enumerate(ends.astype(int).tolist()):
        rows = np.flatnonzero(numbers == number)
        own = kmeans(points[rows], weights[rows], end - start, rng, n_jobs)
        centres[start:end], nearest[rows], start = own.centres, own.nearest + start, end
    return Clusters(centres, nearest)
