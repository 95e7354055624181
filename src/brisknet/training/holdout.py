"""Chooses the rows that judge a fit."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from brisknet.model.intake import as_targets
from brisknet.model.table import Words, distinct
from brisknet.training.hashes import mixed, value_hashes


def group_labels(groups: Any, n_rows: int) -> np.ndarray:
    columns, _ = as_targets(groups)
    if len(columns) != 1 or len(columns[0]) != n_rows:
        raise ValueError(f"groups must hold one label for each of the {n_rows} rows.")
    return columns[0]


def group_numbers(groups: Any, n_rows: int) -> np.ndarray:
    if (labels := group_labels(groups, n_rows)).dtype == object:
        return Words.of(labels.tolist()).codes
    return np.unique(labels, return_inverse=True)[1]


def copy_groups(X: np.ndarray, Y: np.ndarray) -> np.ndarray | None:
    """A number for each distinct row, if some are copies. Held out, a copy would be no test.

    Where all columns take few values, equal rows are chance, and new rows will repeat them too.
    """
    keys = value_hashes(X)
    if len(distinct(keys)) >= 0.99 * len(X):  # As is usual, and far quicker to see.
        return None
    _, firsts, groups = np.unique(mixed(keys) + value_hashes(Y), True, True)
    if not 50 <= len(firsts) < 0.99 * len(X):
        return None
    some = firsts[:: len(firsts) // 1000 + 1]
    varied = max(len(np.unique(column[some])) for column in (*X.T, *Y.T)) > len(some) / 2
    return groups if varied else None


def held_out(
    n_rows: int,
    fraction: float,
    rng: np.random.Generator,
    *,
    classes: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    tail: bool = False,
) -> np.ndarray:
    """A mask of about `fraction` of the rows. It may be empty, but never holds all of them.

    Groups stay whole. A random hold-out takes its share of each class, and leaves every class
    some rows to train on.
    """
    mask = np.zeros(n_rows, bool)
    if groups is not None:
        sizes = np.bincount(groups)
        if np.count_nonzero(sizes) < 2:
            raise ValueError("A hold-out by group needs at least two groups.")
        if tail:  # The groups that start last.
            present, starts = np.unique(groups, return_index=True)
            order = present[np.argsort(-starts)]
        else:
            order = rng.permutation(np.flatnonzero(sizes))
        mask = np.isin(groups, _first_groups(order, groups, None if tail else classes, fraction))
        if tail and not mask[mask.argmax() :].all():
            raise ValueError(
                "The groups overlap in time, so no hold-out keeps them whole and also comes last. "
                "Use groups or the tail, not both."
            )
        return mask
    if tail:
        mask[n_rows - min(round(fraction * n_rows), n_rows - 1) :] = True
        return mask
    for members in [slice(None)] if classes is None else _members(classes):
        picks = mask[members]
        picks[: min(round(fraction * len(picks)), len(picks) - 1)] = True
        rng.shuffle(picks)
        mask[members] = picks
    return mask


def _members(classes: np.ndarray) -> Iterable[np.ndarray]:
    """Each class's rows. A mask apiece takes less memory than a sort, but long for many classes."""
    if len(numbers := distinct(classes)) < 50:
        return (classes == number for number in numbers)
    order = np.argsort(classes, kind="stable")
    return np.split(order, classes[order].searchsorted(numbers[1:]))


def _first_groups(
    order: np.ndarray, groups: np.ndarray, classes: np.ndarray | None, fraction: float
) -> np.ndarray:
    """The first groups in `order` that make up the share of each class, going by first rows."""
    sizes, strata = np.bincount(groups), np.zeros(groups.max() + 1, np.intp)
    if classes is not None:
        strata[groups[::-1]] = classes[::-1]
    chosen = []
    for stratum in np.unique(strata[order]):
        members = order[strata[order] == stratum]
        middles = np.cumsum(sizes[members]) - sizes[members] / 2
        count = np.searchsorted(middles, fraction * sizes[members].sum())
        chosen.append(members[: min(max(count, 1), len(members) - 1)])
    return np.concatenate(chosen) if any(map(len, chosen)) else order[:1]
