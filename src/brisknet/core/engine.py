"""Runs jobs on the kernel: its memory, its threads, and returning to Python for Ctrl-C."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from brisknet.core import threads
from brisknet.kernels import codes, layout, schedule
from brisknet.kernels.records import Job, Rows, Split

if TYPE_CHECKING:
    from brisknet.core.network import Network

_THREAD_WORK = 8_000_000  # Multiply-adds that repay waking a thread.


class _Memory(threading.local):
    """Buffers that each thread keeps between jobs, so that no two threads share one."""

    tile = parts = np.empty(0, np.uint8)

    def reserve(self, name: str, size: int) -> np.ndarray:
        buffer = getattr(self, name)
        if len(buffer) < size:
            buffer = np.zeros(size, np.uint8)
            setattr(self, name, buffer)
        return buffer


_memory = _Memory()


def rows_of(X: np.ndarray, scaling: np.ndarray | None = None) -> Rows:
    """Describe an aligned matrix in any order, to be read in place."""
    row_step, column_step = X.strides
    return Rows(X, row_step // X.itemsize, column_step // X.itemsize, len(X), scaling)


class Engine:
    """Networks over the same columns, ready to run in one float type. Callers check the rows."""

    def __init__(self, n_columns: int, networks: Sequence[Network], dtype: np.dtype) -> None:
        shapes = [
            (net.units, [(layer.size, codes.ACTIVATIONS[layer.activation]) for layer in net.layers])
            for net in networks
        ]
        self.dtype = dtype
        self.plan = layout.make_plan(n_columns, shapes, dtype)
        self._kernel = schedule.kernel(dtype)
        self._scratch_bytes = layout.scratch_size(self.plan) * dtype.itemsize

    def split(self, n_rows: int, passes: int, batch_rows: int | None = None) -> tuple[Split, int]:
        """Cut rows into tasks. Also return the most threads that are worth waking for them."""
        plan, work = self.plan, layout.row_work(self.plan, passes)
        split = layout.split_rows(n_rows, batch_rows or n_rows, work, plan.n_weights, plan.tile_rows)
        return split, min(split.n_blocks, n_rows * work // _THREAD_WORK + 1)

    def parts(self, split: Split) -> np.ndarray:
        """The blocks' gradient buffers, for a job that this thread is about to run."""
        return _memory.reserve("parts", layout.parts_size(self.plan, split) * self.dtype.itemsize)

    def run(self, rows: Rows, split: Split, job: Job, n_threads: int) -> tuple[float, int]:
        """Return the job's summed loss and its faults."""
        board = np.zeros((split.n_blocks + 1) * schedule.LINE, np.int64)
        stopped: list[bool] = []

        def take_part(thread: int) -> tuple[float, int]:
            tile = _memory.reserve("tile", self._scratch_bytes)
            first, ended, loss, faults = thread * split.n_blocks // n_threads, False, 0.0, 0
            while not (ended or stopped):
                ended, loss, faults = self._kernel(self.plan, rows, split, job, board, tile, first)
            return loss, faults

        def help_out(thread: int) -> None:
            with suppress(MemoryError):  # The other threads do its share.
                take_part(thread)

        try:
            threads.pool.invite(help_out, n_threads - 1)
            return take_part(0)
        except BaseException:
            stopped.append(True)
            _memory.parts = _Memory.parts  # A helper may still be writing to the old buffers.
            raise
