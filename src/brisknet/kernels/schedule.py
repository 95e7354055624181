"""The kernel's entry point: threads share a job's tasks through a board of atomic counters.

A job is a series of phases of `n_blocks` tasks each: shuffle, if it is an Adam epoch; then for
each batch, its rounds of rows and the update. A phase starts when the one before is done. Any
thread may take any task, and may join or leave between tasks, so none waits for one that is not
running, and the result does not depend on who did what.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np

from brisknet.kernels import codes, processor, tiles, updates
from brisknet.kernels.bridge import Address, Pointer, aligned, inline, present, recast
from brisknet.kernels.compiler import compile_kernel
from brisknet.kernels.records import Job, Plan, Rows, Split, numba_type
from brisknet.kernels.tile_pass import run_tile

# The board's first cache line counts finished tasks. Each block then has a line of its own: the
# number of phases in which it was claimed, its loss and its faults.
LINE = 16
BLOCK_LOSS, BLOCK_FAULTS = 1, 2

# Gradient buffers start on a cache line, and leave room for a vector's overhang.
PART_STEP = 32


@inline
def shuffle(rows: Rows, job: Job) -> None:
    """Write a random order of the rows that depends on the seed alone (SplitMix64)."""
    state = np.uint64(job.seed)
    for i in range(rows.n_rows):
        state += np.uint64(0x9E3779B97F4A7C15)
        bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        j = ((bits >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
        job.order[i] = job.order[j]
        job.order[j] = rows.index[i] if present(rows.index) else i


@inline
def run_task(
    plan: Plan, rows: Rows, split: Split, job: Job, phase: int, block: int, line: Address, tile: Address
) -> None:
    size, count, parts = plan.n_weights, split.n_blocks, aligned(job.parts)
    pitch = (size // PART_STEP + 2) * PART_STEP
    if job.mode == codes.ADAM:
        phase -= 1
    batch, turn = phase // (split.n_rounds + 1), phase % (split.n_rounds + 1)
    if phase < 0:
        if block == 0:
            shuffle(rows, job)
    elif turn < split.n_rounds:
        gradient = parts + block * pitch
        if turn == 0 and present(job.parts):
            tiles.fill(gradient, 1, pitch, 0, 0.0)
        start = batch * split.batch_rows + (block * split.n_rounds + turn) * split.task_rows
        stop = min(start + split.task_rows, (batch + 1) * split.batch_rows, rows.n_rows)
        for at in range(start, stop, plan.tile_rows):
            loss, faults = run_tile(plan, rows, job, at, min(plan.tile_rows, stop - at), tile, gradient)
            recast(line, np.float64)[BLOCK_LOSS] += loss
            line[BLOCK_FAULTS] |= faults
    else:
        share = (size // (count * PART_STEP) + 1) * PART_STEP
        start, stop = min(block * share, size), min((block + 1) * share, size)
        if job.mode == codes.GRADIENT:
            updates.add_up(parts, count, pitch, start, stop, recast(job.out, np.float64))
        else:
            step = job.steps_done + batch + 1
            updates.adamw(
                parts, count, pitch, start, stop, job.weights, size, job.penalised, job.settings, step
            )


def work(
    plan: Plan, rows: Rows, split: Split, job: Job, board: Address, scratch: Address, first: int
) -> tuple[bool, float, int]:
    """Take tasks, from block `first` on, until the job ends or it is time to check for Ctrl-C.

    Return whether the job has ended, and then its summed loss and its faults.
    """
    count, budget = split.n_blocks, split.tasks_per_call
    phases = split.n_batches * (split.n_rounds + present(job.parts)) + (job.mode == codes.ADAM)
    mode = processor.flush_denormals()
    phase = processor.atomic_read(board) // count
    while phase < phases and budget > 0:
        for offset in range(count):
            block = (first + offset) % count
            line = board + (block + 1) * LINE
            free = budget > 0 and processor.atomic_read(line) <= phase
            if free and processor.atomic_raise(line, phase + 1) <= phase:
                run_task(plan, rows, split, job, phase, block, line, aligned(scratch))
                processor.atomic_add(board, 1)
                budget -= 1
        spins = 0
        while budget > 0 and processor.atomic_read(board) < (phase + 1) * count:
            processor.pause(spins)
            spins += 1
        phase = processor.atomic_read(board) // count
    processor.restore_denormals(mode)
    loss, faults = 0.0, 0
    for block in range(count):
        line = board + (block + 1) * LINE
        loss += recast(line, np.float64)[BLOCK_LOSS]
        faults |= line[BLOCK_FAULTS]
    return phase >= phases, loss, faults


@cache
def kernel(dtype: np.dtype) -> Callable[..., Any]:
    """`work`, compiled for one float type."""
    real = numba.from_dtype(dtype)
    records = [numba_type(record, real) for record in (Plan, Rows, Split, Job)]
    return compile_kernel(work, *records, Pointer(numba.int64), Pointer(real), numba.int64)
