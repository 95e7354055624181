"""The entry point of the networks' kernel, and what each of a job's tasks does.

A job has a phase for each round of rows or, in an Adam epoch, for the shuffle and then for each
batch's rounds and update.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from brisknet.kernels import codes, tasks, team, tiles, updates
from brisknet.kernels.bridge import Address, Pointer, aligned, inline, present, recast
from brisknet.kernels.compiler import compile_kernel
from brisknet.kernels.ordering import shuffle
from brisknet.kernels.records import Call, Job, numba_type
from brisknet.kernels.tile_pass import run_tile


@register_jitable
def part_size(n_sums: int) -> int:
    """A block's gradient buffer: whole cache lines, with room for a vector's overhang."""
    return (n_sums // 32 + 2) * 32


@register_jitable
def with_weights(job: Job, weights: Address) -> Job:
    return Job(job.mode, job.loss, weights, *job[3:])


@inline
def run_task(call: Call, phase: int, block: int, thread: int) -> tuple[float, int]:
    plan, rows, split, job, _, scratch, _ = call
    tile, loss, faults = aligned(scratch) + thread * plan.scratch_size, 0.0, 0
    adam, pitch = job.mode == codes.ADAM, part_size(plan.n_sums)
    batch, turn = divmod(phase - adam, split.n_rounds + 1)
    if batch < 0:
        if block == 0:
            shuffle(job.order, rows.index, rows.n_rows, job.seed)
    elif turn < split.n_rounds:
        gradient = aligned(job.parts) + block * pitch
        if turn == 0 and present(job.parts):
            tiles.fill(gradient, 1, pitch, 0, 0.0)
        start = batch * split.batch_rows + (block * split.n_rounds + turn) * split.task_rows
        stop = min(start + split.task_rows, (batch + 1) * split.batch_rows, rows.n_rows)
        if present(job.bounds):
            start = job.bounds[block] + turn * split.task_rows
            stop = min(start + split.task_rows, job.bounds[block + 1])
        own = with_weights(job, job.weights + present(job.bounds) * block * plan.n_weights)
        for at in range(start, stop, plan.tile_rows):
            tile_loss, tile_faults = run_tile(
                plan, rows, own, at, min(plan.tile_rows, stop - at), tile, gradient
            )
            loss, faults = loss + tile_loss, faults | tile_faults
    else:
        size, count, parts = plan.n_weights, split.n_blocks, aligned(job.parts)
        share = (size // (count * 16) + 1) * 16
        start, stop = min(block * share, size), min((block + 1) * share, size)
        step = job.steps_done + batch + 1
        updates.adamw(
            parts, count, pitch, start, stop, job.weights, size, job.penalised, job.settings, step
        )
    return loss, faults


@inline
def count_phases(call: Call) -> int:
    split = call.split
    epoch = split.n_batches * (split.n_rounds + 1) + 1
    return epoch if call.job.mode == codes.ADAM else split.n_rounds


def work(call: Call, desk: Address, thread: int) -> tuple[bool, float, int]:
    """As `tasks.share`. The total is the job's summed loss."""
    if thread == 0:
        team.drop_baton(desk)
    ended, loss, faults = tasks.share(call, count_phases, run_task, desk, thread)
    job, size, count = call.job, call.plan.n_sums, call.split.n_blocks
    if ended and codes.GRADIENT <= job.mode <= codes.CURVATURE and not present(job.bounds):
        updates.add_up(
            aligned(job.parts), count, part_size(size), size, recast(job.out, np.float64)
        )
    if thread == 0:
        team.take_baton(desk)
    return ended, loss, faults


@cache
def kernel(dtype: np.dtype) -> Callable[..., Any]:
    """`work`, compiled for one float type."""
    call = numba_type(Call, numba.from_dtype(dtype))
    return compile_kernel(work, call, Pointer(numba.int64), numba.int64)
