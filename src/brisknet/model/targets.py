"""Checks the user's targets, and learns their decoding."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from brisknet.model.cells import name_of
from brisknet.model.columns import Column
from brisknet.model.decoding import MAX_CLASSES, SQUASHED_RANGES, Decoding, distinct_labels
from brisknet.model.intake import cells_of_array
from brisknet.model.stacking import stacked_arrays
from brisknet.ranks.peers import ALONE, Peers
from brisknet.text import listed

_SQUASHED_SHARE = 0.9  # Of an output's range, whose ends it cannot reach, for a regression.


def as_numbers(target: np.ndarray, name: str, missing: Collection[str]) -> np.ndarray:
    return Column(name).read(cells_of_array(target), missing)[0]


def _gaps(target: np.ndarray, missing: Collection[str]) -> np.ndarray:
    if target.dtype.kind in "biuf":
        return np.flatnonzero(~np.isfinite(as_numbers(target, "y", missing)))
    gaps = {label for label in distinct_labels(target) if name_of(label) in ("", *missing)}
    return np.flatnonzero([label in gaps for label in target.tolist()] if gaps else [])


def checked_targets(
    targets: Sequence[np.ndarray],
    names: Sequence[str] | None,
    regression: bool,
    missing: Collection[str],
) -> list[np.ndarray]:
    """Targets with no gaps, as numbers for a regression."""
    checked = []
    for name, target in zip(names or ["y"] * len(targets), targets, strict=True):
        if target.dtype.kind == "c":
            raise ValueError("Complex data not supported in y.")
        target = as_numbers(target, name, missing) if regression else target
        if len(rows := _gaps(target, missing)):
            raise ValueError(
                f"Input y contains NaN, infinity or a gap: {name!r} in row{'s' * (len(rows) > 1)} "
                f"{listed(rows.tolist())}, counted from 0. Leave those rows out."
            )
        checked.append(target)
    return checked


def _classes(labels: np.ndarray, peers: Peers) -> np.ndarray:
    if peers.size > 1:
        own = _classes(labels, ALONE)
        labels = stacked_arrays([part for part in peers.gather(own) if len(part)])
    try:
        classes = np.sort(np.array(distinct_labels(labels), labels.dtype))
    except TypeError:
        raise ValueError(
            "Unknown label type: y mixes labels that cannot be sorted together."
        ) from None
    values: list[Any] = classes.tolist()
    if any(isinstance(value, float) and not value.is_integer() for value in values):
        raise ValueError("Unknown label type: continuous. Numbers with fractions need a regressor.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y has {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    return classes


def _units(
    target: np.ndarray, weights: np.ndarray | None, squash: str | None, peers: Peers
) -> tuple[float, float]:
    low, high = map(float, peers.extremes(target))
    if squash is not None:
        least, most = SQUASHED_RANGES[squash]
        scale = (high / 2 - low / 2) / ((most - least) / 2 * _SQUASHED_SHARE) or abs(low) or 1.0
        return low / 2 + high / 2 - scale * (least + most) / 2, scale
    if low == high:
        return low, abs(low) or 1.0
    size = max(-low, high)  # Keeps squares finite at any scale.
    deviations = np.divide(target, size, dtype=np.float64)
    mean = peers.mean(deviations, weights)
    deviations -= mean
    variance = peers.mean(np.square(deviations, out=deviations), weights)
    return mean * size, np.sqrt(variance) * size


def fit_decoding(
    targets: Sequence[np.ndarray],
    names: Sequence[str] | None,
    regression: bool,
    weights: np.ndarray | None = None,
    squash: str | None = None,
    peers: Peers = ALONE,
) -> Decoding:
    names = None if names is None else tuple(names)
    if regression:
        units = np.array([_units(target, weights, squash, peers) for target in targets])
        return Decoding("regression", names, units=units)
    classes = [_classes(target, peers) for target in targets]
    if len(classes) == 1:
        if len(classes[0]) == 1:
            raise ValueError(
                f"The target has only one class, {classes[0].tolist()[0]!r}; a classifier "
                "needs two."
            )
        return Decoding("classification", names, tuple(classes), squash=squash)
    for number, labels in enumerate(classes):
        if labels.dtype.kind in "biuf" and np.isin(labels, (0, 1)).all():
            classes[number] = np.array([0, 1], labels.dtype)  # Even if one never occurs.
        elif len(labels) != 2:
            raise ValueError(
                "With several targets each needs two classes, but "
                f"{names[number] if names else number!r} "
                f"has {len(labels)}. Train one model for each target."
            )
    return Decoding("multilabel", names, tuple(classes), squash=squash)
