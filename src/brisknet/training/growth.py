"""Adds classes to a trained RBF classifier, whose old rows need not be at hand.

Old classes that the new rows leave short are rehearsed: rows are made up around their landmarks,
and the old network's probabilities are their targets.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from brisknet.core.backend import Dataset
from brisknet.core.network import Network
from brisknet.core.predictor import Predictor
from brisknet.model.decoding import Decoding, fit_decoding
from brisknet.model.landmarks import Landmarks
from brisknet.model.model import Model
from brisknet.model.table import listed
from brisknet.training import centres, landmarks
from brisknet.training import data as datasets
from brisknet.training.data import Examples
from brisknet.training.kmeans import kmeans_by_class, means
from brisknet.training.learner import Learner
from brisknet.training.loop import Limits
from brisknet.training.progress import ProgressBar
from brisknet.training.recipe import Recipe
from brisknet.training.record import Fit
from brisknet.training.sample import Sample, sample
from brisknet.training.session import Session
from brisknet.training.start import continued_network

_FIT_SHARE, _LEAST_EPOCHS = 1 / 12, 3
_LEAST_MADE_UP, _MOST_MADE_UP_CELLS = 500, 20_000_000
_LEAD, _LAG = 5.0, -10.0  # A new class's first logit, from the best old one: on its rows, and off.


def _grown_decoding(old: Decoding, examples: Examples, split: Any) -> tuple[Decoding, np.ndarray]:
    """Also each old class's new number, or -1 for the one that is split."""
    if old.task != "classification" or len(examples.targets) != 1:
        raise ValueError("add_classes needs one target of classes.")
    known, labels = old.classes[0], examples.targets[0]
    if split is not None and split not in known.tolist():
        raise ValueError(f"split={split!r} is not one of the classes, {listed(known.tolist())}.")
    kept = known[[label != split for label in known.tolist()]]
    alike = (kept.dtype.kind in "biuf") == (labels.dtype.kind in "biuf")  # Or numbers become text.
    merged = np.concatenate([kept, labels], dtype=None if alike else object)
    classes = fit_decoding([merged], None, False).classes
    if len(classes[0]) <= len(known):
        raise ValueError(
            "y holds no new class. To train on, use partial_fit."
            if split is None
            else f"To split {split!r}, y needs two or more labels in its place."
        )
    numbers = {label: number for number, label in enumerate(classes[0].tolist())}
    places = [-1 if label == split else numbers[label] for label in known.tolist()]
    return replace(old, classes=classes), np.array(places, np.int64)


def add_classes(
    recipe: Recipe, examples: Examples, previous: Fit, split: Any, epochs: int | None
) -> Fit:
    model, marks, history = previous.model, previous.model.landmarks, previous.history
    assert marks is not None
    old = continued_network(recipe, model)
    decoding, places = _grown_decoding(model.decoding, examples, split)
    is_new = ~np.isin(np.arange(decoding.n_outputs), places)
    marks = landmarks.taken(marks, places[marks.classes] >= 0)
    marks = replace(marks, classes=places[marks.classes])

    plain = replace(recipe, class_weight=None, weight_decay=0.0, loss_goal=None, error_goal=None)
    start = Fit(Model(model.encoding, (old,), decoding), previous.history)
    session = Session(plain, examples, False, start)
    given, rng, n_jobs = session.data, session.rng, recipe.n_jobs
    data, classes = _with_rehearsal(session, old, marks, places, is_new)
    by_class = datasets.class_weights(recipe.class_weight, decoding, classes)
    data = replace(data, weights=datasets.weighted_by_class(classes, by_class).weights)

    grow = _with_class_centres if decoding.centred else _with_gaussians
    network = grow(old, places, is_new, replace(classes, weights=data.weights), session)
    session.previous = replace(start, model=replace(start.model, networks=(network,)))
    learner = Learner(session, "adam")
    epochs = epochs or max(
        math.ceil((len(history.losses) + history.refit_epochs) * _FIT_SHARE), _LEAST_EPOCHS
    )
    bar = ProgressBar("Adding classes", epochs, bool(recipe.verbose))
    fit = learner.finish(learner.run(data, Limits(epochs), bar))
    bar.close(fit.history.summary())
    fresh = given.take(np.flatnonzero(is_new[given.Y[:, 0].astype(np.intp)]))
    marks = landmarks.extended(marks, decoding, fresh, rng, n_jobs)
    return replace(fit, model=replace(fit.model, landmarks=marks))


def _with_rehearsal(
    session: Session, old: Network, marks: Landmarks, places: np.ndarray, is_new: np.ndarray
) -> tuple[Dataset, Dataset]:
    """The given and the made-up rows with their targets, and the same with their class numbers."""
    given, rng, n_classes = session.data, session.rng, len(is_new)
    numbers = given.Y[:, 0].astype(np.intp)
    weights = np.ones(len(given)) if given.weights is None else given.weights / given.weights.mean()
    remembered = np.bincount(marks.classes, marks.rows, n_classes)
    lacking = np.maximum(remembered - np.bincount(numbers, weights, n_classes), 0)
    lacking[lacking < 0.2 * remembered] = 0
    if not lacking.any():
        data = replace(given, weights=weights)
        return data, data
    shares = marks.rows * lacking[marks.classes] / remembered[marks.classes]
    count = int(
        max(min(lacking.sum(), _MOST_MADE_UP_CELLS / marks.points.shape[1]), _LEAST_MADE_UP)
    )
    picks = np.searchsorted(shares.cumsum(), (np.arange(count) + 0.5) * (shares.sum() / count))
    made_up = landmarks.rehearsed(marks, picks, rng)
    told = Predictor([old], old.dtype).class_probabilities(made_up, session.recipe.n_jobs)
    Y = np.zeros((len(given) + count, n_classes), given.Y.dtype)
    Y[np.arange(len(given)), numbers] = 1
    Y[len(given) :, places[places >= 0]] = told[:, places >= 0]
    Y[len(given) :, is_new] = told[:, places < 0].sum(axis=1, keepdims=True) / is_new.sum()
    X = given.X
    if given.scaling is not None:
        X = datasets.scaled(session.encoding, X, old.dtype, session.recipe.n_jobs)
    X, weights = np.concatenate([X, made_up]), np.r_[weights, np.full(count, shares.sum() / count)]
    numbers = np.r_[numbers, marks.classes[picks]]
    return Dataset(X, Y, weights), Dataset(X, numbers[:, None].astype(Y.dtype), weights)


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


def _with_class_centres(
    old: Network, places: np.ndarray, is_new: np.ndarray, data: Dataset, session: Session
) -> Network:
    """A new class's centre starts in the middle of its rows, as the dense layers see them."""
    network, rows = _resized(old, [len(is_new)]), _sample(old, data, session, 50 * len(is_new))
    (before, _), (after, _) = (list(n.unpack(n.weights))[-1] for n in (old, network))
    after[:] = means(rows.features(old, -1), rows.weights, rows.classes, len(is_new))
    after[places[places >= 0]] = before[places >= 0]
    return network


def _with_gaussians(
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
    lead = Predictor([network], network.dtype, rows.scaling).peaks(rows.X, rows.n_jobs)
    wanted = lead[:, None] + np.where(rows.classes[:, None] == np.flatnonzero(is_new), _LEAD, _LAG)
    last = centres.solved(features, wanted.astype(features.dtype), rows, 0)
    matrix[:, is_new], biases[is_new] = next(last.unpack(last.weights))
    return network
