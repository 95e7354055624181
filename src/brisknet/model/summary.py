"""All that an encoding learns from numbers: counts, extremes and order statistics.

An order statistic is fixed by the weight of the rows at or below each value. Such sums add up over
any split of the rows, so holders of parts of a table agree on the same summary exactly.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from brisknet.ranks.peers import ALONE, Peers

STEPS = 256
_SHARES = np.arange(STEPS + 1) / STEPS
_SLACK = 1 - 1e-12  # For the rounding of summed weights.


class Summary(NamedTuple):
    filled: np.ndarray  # (slots,) rows that have a value.
    gaps: np.ndarray  # (slots,) whether some row has none.
    quantiles: np.ndarray  # (slots, STEPS + 1), from the least value to the greatest; NaN if none.


def _ranks(count: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return np.maximum(np.ceil(count[:, None] * shares).astype(np.intp) - 1, 0)


def summarise(
    slots: np.ndarray,
    weights: np.ndarray | None,
    peers: Peers = ALONE,
    shares: np.ndarray = _SHARES,
) -> Summary:
    """Summarise (slots, rows). Quantile q is the least value with a share q at or below it."""
    n_rows = slots.shape[1]
    slots = np.array(slots, np.result_type(slots.dtype, np.float32), order="C")
    if not n_rows:
        slots, weights = np.full((len(slots), 1), np.nan), None if weights is None else np.zeros(1)
    count, below = slots.shape[1] - np.isnan(slots).sum(axis=1), None
    if weights is None:
        slots.sort(axis=1)
        ranks = _ranks(count, shares)
    else:
        below, ranks = np.empty(slots.shape), np.empty((len(slots), len(shares)), np.intp)
        for values, n, sums, out in zip(slots, count, below, ranks, strict=True):
            order, last = np.argsort(values), max(n - 1, 0)
            values[:], sums[:] = values[order], np.cumsum(weights[order])
            out[:] = np.searchsorted(sums, sums[last] * shares * _SLACK)
            out[shares == 1] = last  # However light its row is.
    quantiles = np.take_along_axis(slots, ranks, axis=1).astype(np.float64)
    if peers.size > 1:
        quantiles = _of_all(slots, count, below, quantiles, shares, peers)
    count, lacking = peers.sum(np.array([count, n_rows - count]))
    return Summary(count, lacking > 0, quantiles)


def summarise_sparse(X: Any) -> Summary:
    """As `summarise` of its columns, sorting only their filled cells."""
    (X := X.tocsc(copy=True)).sum_duplicates()
    starts, sizes = X.indptr[:-1, None], np.diff(X.indptr)
    columns = np.repeat(np.arange(len(sizes)), sizes)
    cells = np.append(X.data, np.nan)
    for start, stop in pairwise(X.indptr.tolist()):
        cells[start:stop].sort()
    below, lacking = (
        np.bincount(columns[chosen[:-1]], minlength=len(sizes))
        for chosen in (cells < 0, np.isnan(cells))
    )
    ranks, zeros = _ranks(count := X.shape[0] - lacking, _SHARES), X.shape[0] - sizes[:, None]
    is_below = ranks < below[:, None]
    found = cells.take(starts + np.where(is_below, ranks, ranks - zeros), mode="clip")
    return Summary(
        count, lacking > 0, np.where(is_below | (ranks >= below[:, None] + zeros), found, 0.0)
    )


def summarise_one(
    values: np.ndarray, weights: np.ndarray | None, share: float, peers: Peers
) -> float:
    """One quantile of one column."""
    return summarise(values[None], weights, peers, np.array([share])).quantiles.item()


def _ordered(bits: np.ndarray) -> np.ndarray:
    """Floats' bits as integers in the floats' order, and back."""
    return bits ^ ((bits >> 63) & (2**63 - 1))


def _of_all(
    slots: np.ndarray,
    count: np.ndarray,
    below: np.ndarray | None,
    own: np.ndarray,
    shares: np.ndarray,
    peers: Peers,
) -> np.ndarray:
    """Bisect between the least and the greatest of the holders' own quantiles.

    Each new bound moves on to the next value that some holder has, so it takes few rounds.
    """
    size = slots.shape[1]
    table = np.full((len(slots), size + 2), np.inf)  # A rank is the number of values up to there.
    table[:, 0], table[:, 1:-1] = -np.inf, np.where(np.isnan(slots), np.inf, slots)
    if below is None:
        wanted = np.maximum(np.ceil(peers.sum(count)[:, None] * shares), 1)
    else:
        below = np.column_stack([np.zeros(len(slots)), below])
        wanted = peers.sum(below[np.arange(len(slots)), count])[:, None] * shares * _SLACK
    bounds = peers.max(np.where(np.isnan(own), -np.inf, [-own, own]))
    low, high = -bounds[0] + 0.0, bounds[1] + 0.0  # With no -0.0.
    empty = low > high
    low[:, shares == 1], high[:, shares == 0] = high[:, shares == 1], low[:, shares == 0]
    lines, places = np.nonzero(low < high)
    lows, highs, wanted = low[lines, places], high[lines, places], wanted[lines, places]
    while len(lines):
        left, right = _ordered(lows.view(np.int64)), _ordered(highs.view(np.int64))
        middles = _ordered((left >> 1) + (right >> 1) + (left & right & 1)).view(np.float64)
        ranks, starts = np.empty(len(lines), np.intp), lines.searchsorted(range(len(slots) + 1))
        for line in np.flatnonzero(np.diff(starts)).tolist():
            run = slice(starts[line], starts[line + 1])
            ranks[run] = table[line, 1:].searchsorted(middles[run], "right")
        enough = peers.sum(ranks if below is None else below[lines, ranks]) >= wanted
        nearest = peers.max(np.where(enough, table[lines, ranks], -table[lines, ranks + 1]))
        lows, highs = np.where(enough, lows, -nearest) + 0.0, np.where(enough, nearest, highs) + 0.0
        high[lines, places], going = highs, lows < highs
        lines, places, wanted = lines[going], places[going], wanted[going]
        lows, highs = lows[going], highs[going]
    return np.where(empty, np.nan, high)


def join(summaries: list[Summary]) -> Summary:
    """The summaries of several groups of slots, as one."""
    return Summary(*map(np.concatenate, zip(*summaries, strict=True)))
