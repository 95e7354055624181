"""Learns an encoding from a table's inputs: what its columns are, and their scales."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from brisknet.core import threads
from brisknet.model.columns import Column, without_codes
from brisknet.model.encoding import Encoding, refuse_infinity
from brisknet.model.inference import infer_columns
from brisknet.model.intake import CHUNK_CELLS
from brisknet.model.summary import STEPS, Summary, join, summarise, summarise_sparse
from brisknet.model.table import Table, is_sparse
from brisknet.ranks.peers import ALONE, Peers

MAX_COLUMNS = 100_000


def _summary(
    table: Table,
    columns: Sequence[Column],
    missing: tuple[str, ...],
    weights: np.ndarray | None,
    peers: Peers,
    n_jobs: int | None,
) -> Summary:
    """A few columns at a time, so that memory stays bounded."""
    step, sparse = max(CHUNK_CELLS // peers.max(len(table)), 1), is_sparse(table.data)
    if sparse and peers.is_alone and weights is None and not missing:
        return summarise_sparse(table.data)
    data = table.data.tocsc() if sparse else table.data

    def some(at: int) -> Summary:
        if table.is_matrix and all(c.kind == "number" for c in columns[at : at + step]):
            block = data[:, at : at + step]
            slots = without_codes((block.toarray() if sparse else block).T, missing)
        else:
            group = enumerate(columns[at : at + step], at)
            slots = np.array(
                [s for n, column in group for s in column.read(table.column(n), missing)], float
            )
        return summarise(slots, weights, peers)

    starts = range(0, len(columns), step)
    count = threads.limited(len(starts) // 4 + 1, n_jobs) if peers.is_alone else 1
    return join(threads.each(some, starts, count))


def _scaling(quantiles: np.ndarray, clip: float | None) -> np.ndarray:
    """Median and interquartile range, which outliers do not move."""
    low, lower, centre, upper, high = np.nan_to_num(quantiles[:, :: STEPS // 4]).T
    # A column that is mostly one value has little spread in its middle; its tails then count.
    outer = np.nan_to_num(quantiles[:, -4] / 2 - quantiles[:, 3] / 2)
    scale = np.maximum((upper - lower) / 1.35, outer / 3)
    for fallback in (high / 2 - low / 2, np.abs(centre), 1.0):
        scale = np.where(scale > 1e-300, scale, fallback)
    # Amounts and counts have long tails that are no outliers: the bend then starts beyond them.
    with np.errstate(over="ignore"):
        near, far = (
            np.abs(quantiles[:, [k, -1 - k]].T - centre).max(axis=0) / scale for k in (4, 0)
        )
    reach = np.where((near > 3.5) & (far <= 30 * near), far, 0)
    return np.column_stack([centre, 1 / scale, np.maximum(reach, clip or np.inf)])


def fit_encoding(
    table: Table,
    weights: np.ndarray | None,
    clip: float | None,
    missing: tuple[str, ...],
    date_order: str | None,
    peers: Peers = ALONE,
    n_jobs: int | None = 1,
) -> tuple[Encoding, Summary]:
    """Learn the encoding from the inputs alone."""
    n_columns = table.shape[1]
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"X has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}.")
    if table.names is not None and len(set(table.names)) < n_columns:
        raise ValueError("Two columns of X have the same name.")
    columns = infer_columns(table, missing, date_order, peers)
    summary = _summary(table, columns, missing, weights, peers, n_jobs)
    ranges = summary.quantiles[:, [0, -1]]
    refuse_infinity([column for column in columns for _ in range(column.n_slots)], ranges.T)
    scaling, slot = _scaling(summary.quantiles, clip), 0
    for number, column in enumerate(columns):
        if column.kind == "number" and not summary.filled[slot]:
            columns[number] = replace(column, kind="empty")
        elif column.kind == "category":
            scaling[slot] = 0, 1, np.inf
        elif column.cycles:
            ranges[slot + 1 : slot + column.n_slots] = 0, 1  # The time itself shows what is new.
        slot += column.n_slots
    parts = tuple(columns), missing, scaling, ranges, summary.gaps
    return Encoding(*parts, file_units=(*table.units.items(),)), summary
