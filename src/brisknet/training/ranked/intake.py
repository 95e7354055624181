"""Checks each rank's rows, and brings them to one set of columns."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from brisknet.core.objective import checked_weights
from brisknet.model.intake import as_table
from brisknet.model.table import Table
from brisknet.ranks.peers import Peers
from brisknet.training.data import Examples, gather_examples
from brisknet.training.ranked.keys import group_keys


def is_empty(X: Any, y: Any, sample_weight: Any) -> bool:
    """Whether a shard has no row that counts. Its arguments may then have any shape."""
    if X is None and y is None:
        return True
    if y is None or not hasattr(y, "__len__"):
        return False
    n_rows = y.shape[0] if hasattr(y, "shape") else len(y)
    if not n_rows:
        return (isinstance(X, list | tuple) and not X) or not len(as_table(X))
    return sample_weight is not None and not checked_weights(sample_weight, n_rows, True).any()


def own_examples(
    peers: Peers,
    X: Any,
    y: Any,
    regression: bool,
    missing: tuple[str, ...],
    sample_weight: Any = None,
    groups: Any = None,
    names: Sequence[str] | None = None,
) -> Examples:
    """As `gather_examples`. Columns and targets are those of the first rank that names them."""
    if peers.is_alone:
        return gather_examples(X, y, regression, missing, sample_weight, groups, names)
    own = form = None
    if not is_empty(X, y, sample_weight):
        own = gather_examples(X, y, regression, missing, sample_weight, None, names)
        sizes = own.table.shape[1], len(own.targets)
        form = own.table.names, own.target_names, sizes, groups is not None
    if not (forms := [*filter(None, peers.gather(form))]):
        raise ValueError("No rank has any rows.")
    names, target_names = (next(filter(None, (f[n] for f in forms)), None) for n in (0, 1))
    (n_columns, n_targets), is_grouped = forms[0][2:]
    if own is None:
        own = Examples(Table(np.empty((0, n_columns)), names), [np.empty(0)] * n_targets)
        own = replace(own, groups=np.empty(0, np.uint64) if is_grouped else None)
    elif is_grouped != (groups is not None):
        raise ValueError("Give groups on every rank that has rows, or on none.")
    else:
        given, own = own.table.names, matched(own, names, target_names, (n_columns, n_targets))
        if given and len(given) > n_columns:
            message = f"Rank {peers.rank} has columns that the first lacks. They are left out."
            warnings.warn(message, UserWarning, stacklevel=4)
        if is_grouped:
            keys = group_keys(groups, len(own if own.kept is None else own.kept))
            own = replace(own, groups=keys if own.kept is None else keys[own.kept])
    if peers.any(own.weights is not None) and own.weights is None:
        own = replace(own, weights=np.ones(len(own)))
    return replace(own, target_names=target_names, peers=peers)


def matched(
    own: Examples,
    names: Sequence[str] | None,
    target_names: Sequence[str] | None,
    sizes: tuple[int, int],
) -> Examples:
    """With the columns and targets of the first shard, which has these names and sizes."""
    table = own.table.select(names)
    if (found := (table.shape[1], len(own.targets))) != sizes:
        raise ValueError(f"it has {found} columns and targets, but the first {sizes}.")
    return replace(own.in_order_of(target_names), table=table.renamed(names))
