"""Who talks to whom: named families of graphs, and any graph as a checked matrix."""

import math
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from brisknet.checks import is_count
from brisknet.text import listed

FAMILIES = ("ring", "path", "star", "complete", "grid", "torus")
MAX_NODES = 2000

Edges = list[tuple[int, int]]


def _chain(nodes: np.ndarray, closed: bool) -> Edges:
    return [*pairwise([*nodes.tolist(), *nodes[:1].tolist() * closed])]


def _check_size(n_nodes: Any) -> None:
    if not (is_count(n_nodes, 2) and n_nodes <= MAX_NODES):
        raise ValueError(f"A graph needs 2 to {MAX_NODES:,} nodes, not {n_nodes!r}.")


def named_graph(family: str, n_nodes: int) -> Edges:
    """The edges of a ring, path, star, complete graph, or the squarest grid or torus."""
    if family not in FAMILIES:
        raise ValueError(
            f"Unknown graph {family!r}. Use {listed(FAMILIES, 6)}, or a list of edges."
        )
    _check_size(n_nodes)
    nodes, closed = np.arange(n_nodes), family in ("ring", "torus")
    if family == "complete":
        return [*combinations(range(n_nodes), 2)]
    if family == "star":
        edges = [(0, node) for node in range(1, n_nodes)]
    elif family in ("ring", "path"):
        edges = _chain(nodes, closed)
    else:
        height = max(n for n in range(1, math.isqrt(n_nodes) + 1) if n_nodes % n == 0)
        cells = nodes.reshape(height, -1)
        edges = [edge for line in (*cells, *cells.T) for edge in _chain(line, closed)]
    return sorted({(min(a, b), max(a, b)) for a, b in edges if a != b})


def links_of(graph: Any) -> np.ndarray:
    """(nodes, nodes) booleans, with the nodes in sorted order. Loops add nothing."""
    nodes = set()
    if hasattr(graph, "edges"):  # NetworkX, whose graphs may have nodes with no edge.
        if graph.is_directed():
            raise ValueError("Links must work both ways. Give graph.to_undirected().")
        nodes, graph = set(graph.nodes), graph.edges()
    try:
        edges = [(a, b) for a, b in graph]
        labels = sorted(nodes.union(*edges))
    except (TypeError, ValueError):
        raise ValueError(
            "graph must be a NetworkX graph or a list of pairs, of nodes that can be sorted."
        ) from None
    _check_size(len(labels))
    places, links = {node: n for n, node in enumerate(labels)}, np.zeros((len(labels),) * 2, bool)
    ends = np.array([places[node] for edge in edges for node in edge], np.intp)
    links[ends[::2], ends[1::2]] = links[ends[1::2], ends[::2]] = ends[::2] != ends[1::2]
    if len(apart := np.flatnonzero(hops(links) < 0)):
        raise ValueError(
            f"The graph is split: no path leads from node {labels[0]!r} to "
            f"{listed([labels[n] for n in apart])}, so they could never agree."
        )
    return links


def hops(links: np.ndarray) -> np.ndarray:
    """The fewest links from the first node to each, or -1."""
    counts, queue = [0] + [-1] * (len(links) - 1), [0]
    for node in queue:
        if len(queue) == len(links):
            break
        for other in links[node].nonzero()[0].tolist():
            if counts[other] < 0:
                counts[other] = counts[node] + 1
                queue.append(other)
    return np.array(counts)


def is_bipartite(links: np.ndarray) -> bool:
    sides = hops(links) % 2
    return not (links & (sides[:, None] == sides)).any()
