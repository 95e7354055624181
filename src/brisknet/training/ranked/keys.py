"""Hashes of rows' contents, and a hold-out chosen by them, which no split of the rows changes."""

from typing import Any

import numpy as np

from brisknet.model.encoding import Encoding
from brisknet.model.intake import pieces
from brisknet.model.summary import summarise_one
from brisknet.model.table import Words
from brisknet.model.tallies import name_keys
from brisknet.ranks.peers import Peers
from brisknet.training.data import Examples
from brisknet.training.hashes import mixed, value_hashes
from brisknet.training.holdout import group_labels

_FEW = 2000


def _label_keys(labels: np.ndarray) -> np.ndarray:
    if labels.dtype == object:
        words = Words.of(labels.tolist())
        return name_keys(words.values)[words.codes]
    values, codes = np.unique(labels, return_inverse=True)
    return name_keys(values.tolist())[codes]


def group_keys(groups: Any, n_rows: int) -> np.ndarray:
    return _label_keys(group_labels(groups, n_rows))


def _number_keys(numbers: np.ndarray) -> np.ndarray:
    return value_hashes(numbers.astype(float, copy=False))


def row_keys(examples: Examples, encoding: Encoding, regression: bool) -> np.ndarray:
    """Of each row's inputs and targets."""
    keys = np.concatenate([_number_keys(encoding.slots(p)) for p in pieces(examples.table)[1]])
    for target in examples.targets:
        keys = mixed(keys) + (_number_keys(target[:, None]) if regression else _label_keys(target))
    return keys


def checksum(examples: Examples, keys: np.ndarray) -> int:
    """Of all ranks' rows, in any order."""
    for part in (examples.weights, examples.groups, examples.times):
        keys = keys if part is None else mixed(keys) + _number_keys(part[:, None])
    return sum(examples.peers.gather(mixed(keys).sum())) % 2**64


def _apart(keys: np.ndarray, peers: Peers) -> np.ndarray:
    """Copies of a row stay together, unless the table has few patterns and would lose whole ones.

    Then all ranks' copies of a row are numbered, so that any split holds out as many of them.
    """
    if peers.any(len(np.unique(keys[: 2 * _FEW])) > _FEW):
        return keys
    patterns, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    if peers.any(len(patterns) > _FEW):
        return keys
    everyones = np.unique(np.concatenate(peers.gather(patterns)))
    if len(everyones) > min(_FEW, peers.sum(len(keys)) / 2):
        return keys
    own, numbers = everyones.searchsorted(patterns), np.empty(len(keys), np.uint64)
    firsts = peers.before(np.bincount(own, counts, len(everyones)))[own] - (
        counts.cumsum() - counts
    )
    numbers[np.argsort(places, kind="stable")] = np.arange(len(keys)) + firsts.repeat(counts)
    return mixed(keys) + numbers


def held_out_by_key(
    keys: np.ndarray,
    fraction: float,
    rng: np.random.Generator,
    peers: Peers,
    classes: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """As `held_out`: the rows, or the whole groups, whose salted keys are least in their class."""
    if groups is not None or classes is None:
        classes = np.zeros(len(keys), np.intp)
    keys = _apart(keys, peers) if groups is None else groups.astype(np.uint64)
    count = peers.max(int(classes.max(initial=0))) + 1
    n_bins = min(max(2**18 // count, 64), 4096)
    salted = mixed(mixed(keys + rng.integers(2**64, dtype=np.uint64)))
    bins = ((salted >> np.uint64(32)) % np.uint64(n_bins)).astype(np.intp)
    own = np.bincount(classes.astype(np.intp) * n_bins + bins, minlength=count * n_bins)
    cells = peers.sum(own).reshape(count, n_bins)
    totals = cells.sum(axis=1, keepdims=True)
    # One row with very many copies would leave no room for others.
    small = (cells <= np.maximum(fraction * totals, 1)) | (groups is not None)
    below = (cells * small).cumsum(axis=1) - cells * small
    allowed = (below < totals) & ((below > 0) | (groups is None))
    if groups is not None and not allowed.any():
        raise ValueError("A hold-out by group needs at least two groups.")
    cuts = np.where(allowed, np.abs(below - fraction * totals), np.inf).argmin(axis=1)
    return (bins < cuts[classes]) & small[classes, bins]


def held_out_on_ranks(
    examples: Examples,
    keys: np.ndarray,
    fraction: float,
    rng: np.random.Generator,
    classes: np.ndarray | None,
    tail: bool,
) -> np.ndarray:
    """The tail is that of the rows' times, or else of the ranks' rows one after another."""
    peers, times = examples.peers, examples.times
    if not tail:
        return held_out_by_key(keys, fraction, rng, peers, classes, examples.groups)
    if examples.groups is not None:
        raise ValueError("Across ranks, hold out by groups or by the tail, not both.")
    if times is None:
        times = peers.before(len(keys)) + np.arange(len(keys), dtype=float)
    return times > summarise_one(times, None, 1 - fraction, peers)
