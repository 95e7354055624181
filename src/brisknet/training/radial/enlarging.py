"""Gives a trained RBF network centres and outputs for more classes.

`places` holds each old class's new number, or -1 if it is gone. `is_new` marks the added classes.
"""

import math

import numpy as np

from brisknet.core.backend import Dataset
from brisknet.core.network import Network
from brisknet.core.predictor import Predictor
from brisknet.training.radial import centres
from brisknet.training.radial.kmeans import kmeans_by_class, means
from brisknet.training.radial.sample import Sample, sample
from brisknet.training.session import Session

_LEAD, _LAG = 5.0, -10.0  # A new class's first logit, from the best old one: on its rows, and off.


def _resized(old: Network, sizes: list[int]) -> Network:
    """With the last layers of new sizes and weights of 0, and the others as they are."""
    kept = len(old.layers) - len(sizes)
    *hidden, last = (layer.activation for layer in old.layers)
    sizes = [old.n_columns, *old.widths[1 : kept + 1], *sizes]
    network = Network(sizes, hidden, last, units=old.units, init="zeros", dtype=old.dtype)
    count = sum(a.size + b.size for a, b in list(old.unpack(old.weights))[:kept])
    network.weights[:count] = old.weights[:count]
    return network


def _sample(old: Network, data: Dataset, session: Session, size: int) -> Sample:
    return sample(data, session.decoding, size, max(old.widths), session.rng, session.recipe.n_jobs)


def with_class_centres(
    old: Network, places: np.ndarray, is_new: np.ndarray, data: Dataset, session: Session
) -> Network:
    """A new class's centre starts in the middle of its rows, as the dense layers see them."""
    network, rows = _resized(old, [len(is_new)]), _sample(old, data, session, 50 * len(is_new))
    (before, _), (after, _) = (list(n.unpack(n.weights))[-1] for n in (old, network))
    after[:] = means(rows.features(old, -1), rows.weights, rows.classes, len(is_new))
    after[places[places >= 0]] = before[places >= 0]
    return network


def with_gaussians(
    old: Network, places: np.ndarray, is_new: np.ndarray, data: Dataset, session: Session
) -> Network:
    """New classes get centres among their rows, and outputs that lead there and nowhere else."""
    n_old = old.widths[-2]
    count = n_old + math.ceil(n_old / len(places) * np.count_nonzero(is_new))
    network, rows = _resized(old, [count, len(is_new)]), _sample(old, data, session, 5 * count)
    *_, (old_centres, old_widths), (old_matrix, old_biases) = old.unpack(old.weights)
    *_, (all_centres, log_widths), (matrix, biases) = network.unpack(network.weights)
    own = rows[is_new[rows.classes]]
    points = own.features(old, -2)
    clusters = kmeans_by_class(
        points, own.weights, own.classes, count - n_old, session.rng, own.n_jobs
    )
    all_centres[:] = np.concatenate([old_centres, clusters.centres])
    log_widths[:] = np.r_[old_widths, np.log(centres.widths(clusters, points, own))]
    if old.n_outputs == 1:  # The logit of the second class becomes an output for each.
        old_matrix, old_biases = old_matrix * [-0.5, 0.5], old_biases * [-0.5, 0.5]
    kept = places >= 0
    matrix[:n_old, places[kept]], biases[places[kept]] = old_matrix[:, kept], old_biases[kept]
    features = rows.features(network, -1)
    logits = Predictor([network], network.dtype, rows.scaling).outputs(rows.X, rows.n_jobs)
    margins = np.where(rows.classes[:, None] == np.flatnonzero(is_new), _LEAD, _LAG)
    wanted = logits[:, ~is_new].max(axis=1, keepdims=True) + margins
    last = centres.solved(features, wanted.astype(features.dtype), rows, 0)
    matrix[:, is_new], biases[is_new] = next(last.unpack(last.weights))
    return network
