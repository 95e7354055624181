"""The seven published rules for weighing neighbours, and the forms in which each is exact."""

from typing import Any, NamedTuple

import numpy as np

from brisknet.consensus.graphs import is_bipartite, links_of
from brisknet.text import listed

RULES = ("metropolis", "simple", "degree_inverse", "degree_proportional")


class Mixing(NamedTuple):
    """Entry (i, j) of a matrix is what node i takes of node j's message."""

    links: np.ndarray
    weights: np.ndarray
    trackers: np.ndarray
    masses: bool  # Each node tracks its share of the trackers' total, and divides by it.
    push_sum: bool  # The weights are pushed with that share too.

    def time(self) -> int:
        """The rounds in which the slowest difference between nodes falls by a factor of e."""
        distinct = [self.weights] + [self.trackers] * (self.trackers is not self.weights)
        sizes = [np.sort(np.abs(np.linalg.eigvals(matrix)))[-2] for matrix in distinct]
        return round(1 / (1 - max(sizes)))


def mixing_matrix(graph: Any, rule: str = "metropolis", include_self: bool = True) -> np.ndarray:
    """The matrix of a rule as Harada, Migita and Takahashi give it.

    Parameters
    ----------
    graph : networkx.Graph or list of edges
        Rows and columns follow its sorted nodes.
    rule : {"metropolis", "simple", "degree_inverse", "degree_proportional"}
        The first has rows and columns that add up to 1, the third only columns, the others rows.
    include_self : bool
        Whether a node keeps some of its own weights. Metropolis always does.
    """
    return _published(links_of(graph), rule, include_self)


def _published(links: np.ndarray, rule: str, include_self: bool) -> np.ndarray:
    if rule not in RULES:
        raise ValueError(f"Unknown rule {rule!r}. Use {listed(RULES)}.")
    if not include_self and rule == "metropolis":
        raise ValueError("The Metropolis rule always has a self-weight. Leave include_self out.")
    if not include_self and is_bipartite(links):
        raise ValueError(
            "This graph is bipartite: with no self-weight its two sides would swap their weights "
            "for ever, and diverge. Use include_self=True."
        )
    rows, columns = np.divmod(np.flatnonzero(links), len(links))
    degrees, shares = np.bincount(rows), np.zeros(links.shape)
    if rule == "metropolis":
        shares[rows, columns] = 1 / (np.maximum(degrees[rows], degrees[columns]) + 1)
        np.fill_diagonal(shares, 1 - shares.sum(axis=1))
        return shares
    shares[rows, columns] = degrees[columns] if rule == "degree_proportional" else 1
    np.fill_diagonal(shares, bool(include_self))
    return shares / shares.sum(axis=0 if rule == "degree_inverse" else 1, keepdims=True)


def mixing_for(links: np.ndarray, rule: str, include_self: bool, exact: bool) -> Mixing:
    """Trackers keep their total only if columns add up to 1, and weights agree only if rows do."""
    matrix = _published(links, rule, include_self)
    if not exact or rule == "metropolis":
        return Mixing(links, matrix, matrix, False, False)
    if rule == "degree_inverse":
        return Mixing(links, matrix, matrix, True, True)
    return Mixing(links, matrix, _published(links, "degree_inverse", True), True, False)
