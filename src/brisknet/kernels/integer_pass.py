"""The kernel that carries tiles of rows through a fixed-point network."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, NamedTuple

import numba
import numpy as np

from brisknet.kernels import codes, tasks, tiles
from brisknet.kernels import integer_stages as stages
from brisknet.kernels.bridge import Address, Pointer, aligned, inline, recast
from brisknet.kernels.compiler import compile_kernel, on_first_use
from brisknet.kernels.integer_stages import ROWS, STRIDE
from brisknet.kernels.records import Doubles, Indices, Reals, Words, numba_type

NO_TABLE, COMPUTED = -1, -2
STRIP = 128  # Columns or units that go through two steps at a time, while they are in cache.


class Stage(NamedTuple):
    """A layer. Places in the tile count its lines of words."""

    in_at: int
    n_words: int
    out_at: int
    n_neurons: int  # In whole blocks.
    weights_at: int
    biases_at: int
    low: int
    high: int
    is_wide: int
    table_at: int  # Where the entry for 0 is; or NO_TABLE, or COMPUTED.
    n_given: int  # Its neurons, if `x` holds their sums.


class Program(NamedTuple):
    readings: Doubles
    units: Indices
    stages: Annotated[Any, Stage]
    weights: Indices
    biases: Words
    shifts: Indices
    tables: Indices
    steps: Doubles
    affine: Doubles  # (outputs, 2): offset and scale.
    bits: int
    per_word: int  # Codes.
    n_columns: int
    n_units: int
    n_stages: int
    n_outputs: int
    from_sums: int  # 1 if `x` holds the first layers' sums, side by side in float64.
    # A thread's scratch memory has the picks, then a strip of raw columns, then these.
    readings_at: int
    results_at: int
    words_at: int
    scratch_size: int


class Blocks(NamedTuple):
    n_blocks: int
    tasks_per_call: int
    task_rows: int


class IntegerCall(NamedTuple):
    split: Blocks
    program: Program
    x: Reals
    row_step: int
    column_step: int
    n_rows: int
    doubles: int  # 1 if `x` is float64.
    mode: int  # OUTPUTS in int32, UNITS in float64, LARGEST, or FEATURES: int16 codes.
    out: Doubles
    labels: Words
    threshold: int
    board: Words
    scratch: Indices
    n_threads: int


@inline
def _load(call: IntegerCall, tile: Address) -> None:
    p, picks, raw = call.program, recast(tile, np.int64), tile + 4 * ROWS
    down, across = call.row_step, call.column_step
    ahead = ROWS if p.n_columns <= STRIP else 0  # The processor's prefetcher follows a long row.
    for first in range(0, p.n_columns, STRIP):
        count, formats = min(STRIP, p.n_columns - first), p.readings + 3 * first
        at, readings = first * across, tile + (p.readings_at + first * STRIDE)
        if call.doubles:
            x, doubles = recast(call.x, np.float64) + at, recast(raw, np.float64)
            tiles.gather(x, down, across, picks, ahead, count, doubles, ROWS, STRIDE)
            stages.read(doubles, count, formats, readings)
        else:
            singles = recast(raw, np.float32)
            tiles.gather(call.x + at, down, across, picks, ahead, count, singles, ROWS, STRIDE)
            stages.read(singles, count, formats, readings)


@inline
def _encode(call: IntegerCall, start: int, live: int, tile: Address) -> None:
    p = call.program
    results, out = tile + p.results_at, recast(call.out, np.int16) + start * p.n_units
    for first in range(0, p.n_units, STRIP):
        count = min(STRIP, p.n_units - first)
        stages.expand(tile + p.readings_at, p.units + 5 * first, count, p.bits, results)
        if call.mode == codes.FEATURES:
            tiles.scatter(results, count, live, STRIDE, out + first, p.n_units)
        else:
            words = tile + (p.words_at + first // p.per_word * STRIDE)
            stages.pack(results, count, p.per_word, words)


@inline
def _load_sums(call: IntegerCall, column: int, stage: Stage, tile: Address) -> None:
    """In place of a layer's neurons. Those that fill its last block must lie within its table."""
    picks, raw = recast(tile, np.int64), recast(tile + 4 * ROWS, np.float64)
    results, shifts = tile + call.program.results_at, call.program.shifts + stage.biases_at
    for first in range(0, stage.n_given, STRIP):
        count = min(STRIP, stage.n_given - first)
        x = recast(call.x, np.float64) + (column + first) * call.column_step
        tiles.gather(x, call.row_step, call.column_step, picks, 0, count, raw, ROWS, STRIDE)
        stages.narrow_sums(
            raw, count, shifts + first, stage.low, stage.high, results + first * STRIDE
        )
    padding = stage.n_neurons - stage.n_given
    tiles.fill(results + stage.n_given * STRIDE, padding, ROWS, STRIDE, stage.low)


@inline
def _forward(call: IntegerCall, tile: Address) -> None:
    p, column = call.program, 0
    results, words = tile + p.results_at, tile + p.words_at
    for number in range(p.n_stages):
        stage = p.stages[number]
        in_at, n_words, out_at, count, weights_at, at, low, high, is_wide, table, n_given = stage
        x, w, b, shifts = (
            words + in_at * STRIDE,
            p.weights + weights_at,
            p.biases + at,
            p.shifts + at,
        )
        if n_given:
            _load_sums(call, column, stage, tile)
            column += n_given
        elif is_wide:
            stages.wide_neurons(x, n_words, w, b, shifts, count, low, high, results)
        elif p.per_word == 4:
            stages.byte_neurons(x, n_words, w, b, shifts, count, low, high, results)
        else:
            stages.narrow_neurons(x, n_words, w, b, shifts, count, low, high, results)
        if table == COMPUTED:
            stages.computed_tanh(results, count, p.steps[number], (1 << (p.bits - 1)) - 1)
        elif table != NO_TABLE:
            stages.look_up(results, count, p.tables + table)
        if number < p.n_stages - 1:
            stages.pack(results, count, p.per_word, words + out_at * STRIDE)


@inline
def _store(call: IntegerCall, start: int, live: int, results: Address) -> None:
    count, affine = call.program.n_outputs, call.program.affine
    if call.mode == codes.LARGEST:
        stages.largest(results, count, call.threshold)
        for i in range(live):
            recast(call.out, np.int64)[start + i] = call.labels[results[i]]
    elif call.mode == codes.OUTPUTS:
        out = recast(call.out, np.int32) + start * count
        tiles.scatter(results, count, live, STRIDE, out, count)
    else:
        for line in range(count):
            own, at = results + line * STRIDE, start * count + line
            for i in range(live):
                call.out[at + i * count] = (own[i] + affine[2 * line]) * affine[2 * line + 1]


@inline
def _run_task(call: IntegerCall, phase: int, task: int, thread: int) -> tuple[float, int]:
    tile, first = (
        aligned(call.scratch) + thread * call.program.scratch_size,
        task * call.split.task_rows,
    )
    stop = min(first + call.split.task_rows, call.n_rows)
    for start in range(first, stop, ROWS):
        live = min(ROWS, stop - start)
        for i in range(2 * ROWS):  # These rows, and the next to prefetch.
            recast(tile, np.int64)[i] = min(start + i, call.n_rows - 1)
        if not call.program.from_sums:
            _load(call, tile)
            _encode(call, start, live, tile)
        if call.mode != codes.FEATURES:
            _forward(call, tile)
            _store(call, start, live, tile + call.program.results_at)
    return 0.0, 0


def carry(call: IntegerCall, desk: Address, thread: int) -> tuple[bool, float, int]:
    """As `tasks.share`."""
    return tasks.share(call, tasks.one_phase, _run_task, desk, thread)


@cache
def kernel() -> Callable[..., Any]:
    call = numba_type(IntegerCall, numba.float32)
    return compile_kernel(carry, call, Pointer(numba.int64), numba.int64)


@on_first_use(Pointer(numba.int32), numba.int64, numba.float64, numba.int64)
def _tabulate(lines: Address, count: int, step: float, highest: int) -> None:
    stages.computed_tanh(lines, count, step, highest)


def tanh_table(low: int, high: int, step: float, highest: int) -> np.ndarray:
    """What this processor computes in place of a table."""
    count = high - low + 1
    lines = np.zeros((-(-count // ROWS), STRIDE), np.int32)
    lines[:, :ROWS] = np.arange(low, low + len(lines) * ROWS).reshape(-1, ROWS)
    _tabulate()(lines, len(lines), step, highest)
    return lines[:, :ROWS].ravel()[:count].astype(np.int16)
