"""The kernel for distances between the rows of two matrices, and for both of their gradients."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from brisknet.kernels import tasks, tiles
from brisknet.kernels.bridge import Address, Pointer, aligned, inline, present, recast, routine
from brisknet.kernels.compiler import compile_kernel
from brisknet.kernels.differences import PULL_VECTORS, add_pulls, squared_distances
from brisknet.kernels.distance_cuts import DEPTH, PANEL, PULL_ROWS, SCRATCH
from brisknet.kernels.emitter import Emitter, Value, Variable
from brisknet.kernels.product import ADD, STORE
from brisknet.kernels.records import DistanceCall, numba_type
from brisknet.kernels.shuffles import total


@routine(types.float64)
def _write_roots(
    g: Emitter,
    squares: Value,
    pitch: Value,
    out: Value,
    out_row: Value,
    rows: Value,
    columns: Value,
    sign: Value,
) -> Value:
    """Write the signed distances, and return their sum."""
    summed, sign = Variable(g.splat(0)), g.splat(sign)
    for row in g.range(rows):
        for at, mask in g.spans(columns):
            root = g.math("sqrt", g.load(squares + (row * pitch + at), mask))
            summed.value += root
            g.store(out + (row * out_row + at), g.fma(root, sign, 0), mask)  # Never -0.
    return total(g, g.widen(summed.value))


@routine()
def _divide(
    g: Emitter,
    rates: Value,
    pitch: Value,
    distances: Value,
    step: Value,
    rows: Value,
    columns: Value,
) -> None:
    """Divide slopes by their signed distances. Where a point meets a centre, the rate is 0."""
    for row in g.range(rows):
        for at, mask in g.spans(columns):
            place, y = rates + (row * pitch + at), g.load(distances + (row * step + at), mask)
            g.store(place, g.select(y.equals(0), 0, g.load(place) / y))


@inline
def _measure(call: DistanceCall, task: int, scratch: Address) -> float:
    """Some centres lie across the lanes of a panel, and rows are read in place."""
    x, centres, split = call.x, call.centres, call.split
    cut, lanes = split.first, tiles.lanes_of(scratch)
    top, left = task // cut.n_across * cut.height, task % cut.n_across * cut.width
    bottom, count = min(top + cut.height, split.n_rows), min(cut.width, split.n_centres - left)
    width, summed = count + -count % lanes, 0.0
    panel, squares, picks = scratch, scratch + PANEL, recast(scratch + 3 * PANEL, np.int64)
    for i in range(width):
        picks[i] = left + min(i, count - 1)
    step = split.rows_at_once
    for row in range(top, bottom, step):
        height, how = min(step, bottom - row), STORE
        for first in range(0, split.n_columns, DEPTH):
            depth, part = min(DEPTH, split.n_columns - first), centres.at + first * centres.column
            if row == top or split.n_columns > DEPTH:
                tiles.gather(
                    part, centres.row, centres.column, picks, 0, depth, panel, width, width
                )
            a = x.at + (row * x.row + first * x.column)
            squared_distances(
                a, x.row, x.column, panel, width, squares, width, height, width, depth, how
            )
            how = ADD
        out = call.distances + (row * split.n_centres + left)
        summed += _write_roots(squares, width, out, split.n_centres, height, count, call.sign)
    return summed


@inline
def _pull(call: DistanceCall, task: int, scratch: Address) -> None:
    """Some rows of one gradient, summed over some rows of the other matrix."""
    split, slopes, n_columns = call.split, call.slopes, call.split.n_columns
    cut, own, other, out = split.first, call.x, call.centres, call.by_x
    n_own, n_other, flipped = split.n_rows, split.n_centres, task >= cut.n_tasks
    if flipped:
        task -= cut.n_tasks
        cut, own, other, out = split.second, other, own, call.by_centres
        n_own, n_other = n_other, n_own
    top, part = task // cut.n_across * cut.height, task % cut.n_across
    height, stop = min(cut.height, n_own - top), min((part + 1) * cut.width, n_other)
    out = out + (part * n_own + top) * n_columns
    for i in range(height * n_columns):
        out[i] = 0
    rates, points, anchors = scratch, scratch + PANEL, scratch + 2 * PANEL
    lanes, pitch = tiles.lanes_of(scratch), PULL_ROWS + 16  # A power of two would share cache sets.
    span, (down, across) = PULL_VECTORS * lanes, (1, pitch) if flipped else (pitch, 1)
    for start in range(part * cut.width, stop, PULL_ROWS):
        depth = min(PULL_ROWS, stop - start)
        row, centre, n, k = (start, top, depth, height) if flipped else (top, start, height, depth)
        given = slopes.at + (row * slopes.row + centre * slopes.column)
        tiles.pack(given, n, k, slopes.row, slopes.column, rates, pitch)
        distances = call.distances + (row * split.n_centres + centre)
        _divide(rates, pitch, distances, split.n_centres, n, k)
        for first in range(0, n_columns, span):
            count = min(span, n_columns - first)
            step, sums = count + -count % lanes, out + first
            strip = own.at + (top * own.row + first * own.column)
            tiles.pack(strip, height, count, own.row, own.column, anchors, step)
            strip = other.at + (start * other.row + first * other.column)
            tiles.pack(strip, depth, count, other.row, other.column, points, step)
            add_pulls(
                rates, down, across, points, step, anchors, step, sums, n_columns,
                height, count, depth,
            )  # fmt: skip


@inline
def _run_task(call: DistanceCall, phase: int, task: int, thread: int) -> tuple[float, int]:
    scratch, summed = aligned(call.scratch) + thread * SCRATCH, 0.0
    if present(call.slopes.at):
        _pull(call, task, scratch)
    else:
        summed = _measure(call, task, scratch)
    return summed, 0


@inline
def _one_phase(call: DistanceCall) -> int:
    return 1


def measure(call: DistanceCall, desk: Address, thread: int) -> tuple[bool, float, int]:
    """As `tasks.share`. The total is that of the distances."""
    return tasks.share(call, _one_phase, _run_task, desk, thread)


@cache
def kernel(dtype: np.dtype) -> Callable[..., Any]:
    call = numba_type(DistanceCall, numba.from_dtype(dtype))
    return compile_kernel(measure, call, Pointer(numba.int64), numba.int64)
