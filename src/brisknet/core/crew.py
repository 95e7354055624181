"""Runs calls on a threaded kernel: its memory, its helpers, and returning to Python for Ctrl-C."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

import numpy as np

from brisknet.core import threads
from brisknet.kernels import tasks, team
from brisknet.kernels.records import blank

# Multiply-adds that repay one more thread: one that must be woken for a single pass, and one that
# stays awake through the calls of a training loop.
WAKING_WORK, SHARING_WORK = 8_000_000, 600_000
_INT64 = np.dtype(np.int64)

# Another library's threads. It calls a function once on each, and lists the results.
Pool = Callable[[Callable[..., Any], list[Any]], list[Any]]


class _Memory(threading.local):
    """Buffers that each calling thread keeps between calls, so that no two calls share one."""

    scratch = parts = np.empty(0, np.uint8)


memory = _Memory()


class Crew:
    """A kernel whose `record` ends with a board, scratch memory and a number of threads."""

    def __init__(self, kernel: Callable[..., Any], record: type) -> None:
        self._kernel = kernel
        self._team = threads.Team(partial(kernel, blank(record)), team.DESK_SIZE)

    def run(
        self,
        fields: tuple[Any, ...],
        n_blocks: int,
        scratch_bytes: int,
        n_threads: int,
        pool: Pool | None = None,
    ) -> tuple[float, int]:
        """Return the tasks' total and their faults."""
        board, scratch = np.zeros((n_blocks + 1) * tasks.LINE, _INT64), memory.scratch
        if len(scratch) < n_threads * scratch_bytes + 64:
            scratch = memory.scratch = np.zeros(n_threads * scratch_bytes + 64, np.uint8)
        call, desk = fields + (board, scratch, n_threads), self._team.desk  # noqa: RUF005
        while True:
            if threads.control.cancelled:
                raise CancelledError
            if n_threads > 1 and pool:  # Each leads a call of its own, and they share the board.
                starts = range(0, n_threads * scratch_bytes, scratch_bytes)
                calls = [((*fields, board, scratch[at:], 1), desk, 0) for at in starts]
                ended, total, faults = max(pool(self._kernel, calls))
            else:
                if n_threads > 1:
                    self._team.wake(n_threads)
                ended, total, faults = self._kernel(call, desk, 0)
            if ended:
                return total, faults
