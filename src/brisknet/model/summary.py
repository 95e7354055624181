"""All that an encoding learns from numbers: counts, extremes and order statistics.

An order statistic is fixed by the weight of the rows at or below each value. Such sums add up over
any split of the rows, so holders of parts of a table can agree on the same summary exactly.
"""

from typing import NamedTuple

import numpy as np

STEPS = 256
_SHARES = np.arange(STEPS + 1) / STEPS


class Summary(NamedTuple):
    filled: np.ndarray  # (slots,) rows that have a value.
    gaps: np.ndarray  # (slots,) whether some row has none.
    quantiles: np.ndarray  # (slots, STEPS + 1), from the least value to the greatest; NaN if none.


def summarise(slots: np.ndarray, weights: np.ndarray | None) -> Summary:
    """Summarise (slots, rows). Quantile q is the least value with a share q at or below it."""
    slots = np.array(slots, np.result_type(slots.dtype, np.float32), order="C")
    count = slots.shape[1] - np.isnan(slots).sum(axis=1)
    if weights is None:
        slots.sort(axis=1)
        ranks = np.maximum(np.ceil(count[:, None] * _SHARES).astype(np.intp) - 1, 0)
        quantiles = np.take_along_axis(slots, ranks, axis=1)
    else:
        quantiles = np.empty((len(slots), STEPS + 1))
        for values, n, out in zip(slots, count, quantiles, strict=True):
            order = np.argsort(values)[: max(n, 1)]
            below = np.cumsum(weights[order])
            out[:] = values[order[np.searchsorted(below, below[-1] * _SHARES * (1 - 1e-12))]]
            out[-1] = values[order[-1]]  # However light its row is.
    return Summary(count, count < slots.shape[1], quantiles.astype(np.float64))


def join(summaries: list[Summary]) -> Summary:
    """The summaries of several groups of slots, as one."""
    return Summary(*map(np.concatenate, zip(*summaries, strict=True)))
