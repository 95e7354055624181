"""Finds and updates a model's landmarks, and makes up rows like those that they stand for."""

from dataclasses import replace

import numpy as np

from brisknet.core.backend import Dataset
from brisknet.core.predictor import Predictor
from brisknet.kernels.codes import GAP, LEVEL, RAMP
from brisknet.model.decoding import Decoding
from brisknet.model.landmarks import USUAL_SHARE, Landmarks
from brisknet.training.centres import unit_scales
from brisknet.training.defaults import centre_count
from brisknet.training.holdout import held_out
from brisknet.training.kmeans import distance_layer, kmeans_by_class, means
from brisknet.training.sample import Sample, sample

_MOST_NUMBERS = 100_000  # In all the landmarks of one fit, unless the classes need more.
_MOST_LANDMARKS = 20_000  # However long a stream runs.
_SAMPLE = 5000
_SCATTER = (
    1.5  # Noise in each unit by itself reaches less far towards other classes than real rows.
)


def _sample(
    data: Dataset, decoding: Decoding, width: int, rng: np.random.Generator, n_jobs: int | None
) -> Sample:
    """With weights that count rows, since those of two calls may have any two scales."""
    rows = sample(data, decoding, max(_SAMPLE, 10 * decoding.n_outputs), width, rng, n_jobs)
    return replace(rows, weights=rows.weights * (len(data) / rows.weights.sum()))


def _clustered(
    rows: Sample, units: np.ndarray, points: np.ndarray, count: int, rng: np.random.Generator
) -> Landmarks:
    """Some rows stay out, since they alone show how far off a new row may lie."""
    classes, weights = rows.classes, rows.weights
    out = held_out(len(points), 0.2 * (len(points) >= 20), rng, classes=classes)
    kept, shares = points[~out], weights[~out]
    clusters = kmeans_by_class(kept, shares, classes[~out], count, rng, rows.n_jobs)
    sizes = np.bincount(clusters.nearest, shares, count) * (weights.sum() / shares.sum())
    squares = np.square(kept - clusters.centres[clusters.nearest])
    spreads, owners = (
        np.sqrt(means(squares, shares, clusters.nearest, count)),
        np.zeros(count, np.int64),
    )
    owners[clusters.nearest] = classes[~out]
    centres, judges = clusters.centres[sizes > 0], out if out.any() else ~out
    nearest = -Predictor([distance_layer(centres)], points.dtype).peaks(points[judges], rows.n_jobs)
    radius = np.quantile(nearest, USUAL_SHARE, weights=weights[judges], method="inverted_cdf")
    network = distance_layer(centres, units, rows.X.shape[1])
    # Where most rows repeat a landmark, any other combination of values is new.
    radius = max(float(radius), 0.01)
    return Landmarks(network, owners[sizes > 0], sizes[sizes > 0], spreads[sizes > 0], radius)


def _count(rows: Sample, n_units: int) -> int:
    n_classes = len(np.unique(rows.classes))
    usual = min(centre_count(len(rows.X), n_classes), max(_MOST_NUMBERS // n_units, 4 * n_classes))
    return max(usual, n_classes)


def found(
    units: np.ndarray,
    decoding: Decoding,
    data: Dataset,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Landmarks:
    """`units` have no bins."""
    rows, units = _sample(data, decoding, len(units), rng, n_jobs), units.copy()
    points = rows.inputs(units)
    scales = unit_scales(units, points, rows.weights)
    scales[scales == 0] = 1  # A new value in a constant column is worth noticing.
    units[:, 3] *= scales
    points *= scales.astype(points.dtype)
    return _clustered(rows, units, points, _count(rows, len(units)), rng)


def extended(
    old: Landmarks, decoding: Decoding, data: Dataset, rng: np.random.Generator, n_jobs: int | None
) -> Landmarks:
    """Count more rows. Those of a new class, or far more outliers than usual, get landmarks."""
    network, units = old.network, old.network.units
    assert units is not None
    rows = _sample(data, decoding, len(units), rng, n_jobs)
    far = -Predictor([network], network.dtype, rows.scaling).peaks(rows.X, n_jobs) > old.radius
    usual = np.count_nonzero(far) <= 2 * (1 - USUAL_SHARE) * len(far) + 2
    strays = ~np.isin(rows.classes, old.classes) | (far & (not usual))
    before = np.bincount(old.classes, old.rows)
    more = np.bincount(rows.classes[~strays], rows.weights[~strays], len(before))
    old = replace(old, rows=old.rows * (1 + more[old.classes] / before[old.classes]))
    if not strays.any():
        return old
    rows = rows[strays]
    points = rows.inputs(units)
    return joined(old, _clustered(rows, units, points, _count(rows, len(units)), rng))


def joined(*parts: Landmarks) -> Landmarks:
    points, classes, rows, spreads = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("points", "classes", "rows", "spreads")
    )
    radius = np.average([p.radius for p in parts], weights=[p.rows.sum() for p in parts])
    first = parts[0].network
    whole = distance_layer(points, first.units, first.n_columns)
    heaviest = np.sort(np.argsort(-rows, kind="stable")[:_MOST_LANDMARKS])
    return taken(Landmarks(whole, classes, rows, spreads, float(radius)), heaviest)


def taken(marks: Landmarks, which: np.ndarray) -> Landmarks:
    network = distance_layer(marks.points[which], marks.network.units, marks.network.n_columns)
    return Landmarks(
        network, marks.classes[which], marks.rows[which], marks.spreads[which], marks.radius
    )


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
