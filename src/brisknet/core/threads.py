"""The helper threads, and how many of them a call may use."""

import os
import threading
from collections.abc import Callable
from functools import cache
from numbers import Integral
from queue import SimpleQueue


@cache
def _granted_cores(affinity: frozenset[int] | None) -> int:
    """Cores within the affinity mask and the container's quota, which is slow to read."""
    import joblib

    return joblib.cpu_count()


def check_n_jobs(n_jobs: object) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}.")


def thread_count(n_jobs: int | None) -> int:
    """None is every core within OMP_NUM_THREADS; -1 every core, -2 all but one, and so on."""
    check_n_jobs(n_jobs)
    mask = frozenset(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    cores = _granted_cores(mask)
    if n_jobs is None:
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        n_jobs = (int(limit) if limit.isdecimal() else 0) or cores
    return min(n_jobs, cores) if n_jobs > 0 else max(cores + 1 + n_jobs, 1)


class _Pool:
    """Threads that wait on one queue. An executor's futures would cost a small job 30 µs more."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._queue: SimpleQueue[tuple[Callable[[int], object], int]] = SimpleQueue()
        self._size = 0

    def _serve(self) -> None:
        while True:
            function, number = self._queue.get()
            function(number)
            del function  # It holds the caller's arrays.

    def invite(self, function: Callable[[int], object], helpers: int) -> None:
        """Have `function(1)` to `function(helpers)` called soon. Nothing waits for them."""
        while self._size < helpers:
            self._size += 1
            threading.Thread(target=self._serve, name="brisknet", daemon=True).start()
        for number in range(1, helpers + 1):
            self._queue.put((function, number))


pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.reset)  # Threads do not survive a fork.
