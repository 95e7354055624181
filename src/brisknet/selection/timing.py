"""The time model of Anguita, Boni and Parodi (1999), for jobs on unequal workers.

A job takes a set-up time, then for each epoch an overhead and its operations at a rate. What the
jobs so far took corrects that for each candidate, and gives each worker's speed.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from brisknet.selection.jobs import CURVES_ONLY, REFIT, Job, Result
from brisknet.selection.problem import Problem
from brisknet.solvers.adam import Adam
from brisknet.training.recipe import SECOND_ORDER

# A typical core, until there are measurements.
_RATE, _EPOCH_OVERHEAD, _SET_UP = 1.5e11, 3e-5, 3e-4
_ACTIVATION, _SLOPE = 10, 2  # Operations for one unit: the paper's k1 and k2.


def training_operations(widths: Sequence[int], n_rows: int) -> int:
    """For one epoch. With one hidden layer, this is the paper's formula."""
    products = [n_in * n_out for n_in, n_out in pairwise(widths)]
    units = sum(widths[1:])
    by_row = 4 * sum(products) + 2 * sum(products[1:]) + (3 + _ACTIVATION + _SLOPE) * units - 1
    return n_rows * by_row + 4 * (sum(products) + units)


def validation_operations(widths: Sequence[int], n_rows: int) -> int:
    products = sum(n_in * n_out for n_in, n_out in pairwise(widths))
    return n_rows * (2 * products + _ACTIVATION * sum(widths[1:]) + 3 * widths[-1])


def finishing_time(seconds: Sequence[float], speeds: Sequence[float], dispatch: float) -> float:
    """Of tasks that go, in order, each to the next worker that is free."""
    free = [(0.0, -speed) for speed in speeds]
    heapq.heapify(free)
    for task in seconds:
        at, minus_speed = free[0]
        heapq.heapreplace(free, (at + dispatch - task / minus_speed, minus_speed))
    return max(at for at, _ in free)


def is_uneven(speeds: Sequence[float]) -> bool:
    return max(speeds) > 1.3 * min(speeds)


def placement(
    seconds: Sequence[float], speeds: Sequence[float], dispatch: float
) -> tuple[list[int], float]:
    """Give each task in turn to the worker that would end it soonest. Also say when all end."""
    busy, slowness, places = np.zeros(len(speeds)), 1 / np.array(speeds), []
    for task in seconds:
        ends = busy + dispatch + task * slowness
        places.append(place := int(ends.argmin()))
        busy[place] = ends[place]
    return places, float(busy.max())


class TimeModel:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._guessed: dict[tuple[int, str], float] = defaultdict(float)  # By candidate and worker.
        self._taken: dict[tuple[int, str], float] = defaultdict(float)
        self._fitted: tuple[np.ndarray, dict[str, float]] | None = None
        self._sizes = [(f.n_training(problem.n_rows), len(f.test)) for f in problem.folds]
        self._first = [self.operations(Job(0, n, 0, 0, 1)) for n in range(len(problem.learners))]

    def operations(self, job: Job) -> float:
        """Of one epoch."""
        learner = self._problem.learners[job.candidate]
        widths, size = learner.network.widths, learner.network.n_weights
        n_rows, n_held = (self._problem.n_rows, 0) if job.kind == REFIT else self._sizes[job.fold]
        count: float = training_operations(widths, n_rows)
        if isinstance(learner.solver, Adam):
            count += 80 * size * -(-n_rows // learner.solver.batch_size)
        elif learner.recipe.solver in SECOND_ORDER:
            count += n_rows * size**2 * 0.7 + size**3 * (
                3 if learner.recipe.solver == "bayes" else 1
            )
        return count + validation_operations(widths, n_held * (job.kind <= CURVES_ONLY))

    def guess(self, job: Job) -> float:
        """Seconds on a typical core. It depends on shapes alone."""
        return _SET_UP + (job.stop - job.start) * (_EPOCH_OVERHEAD + self.operations(job) / _RATE)

    def observe(self, result: Result) -> None:
        if result.worker and not result.diverged:
            kind, candidate, fold, start, _ = result.key
            done = Job(kind, candidate, fold, start, start + result.curves.shape[1])
            self._guessed[candidate, result.worker] += self.guess(done)
            self._taken[candidate, result.worker] += result.seconds
            self._fitted = None

    def seconds(self, job: Job) -> float:
        """On a worker of speed 1."""
        return self.guess(job) * float(self._fit()[0][job.candidate])

    def speeds(self, n_workers: int = 0) -> list[float]:
        """Of the workers seen so far, whose mean is 1; or of so many, the others being average."""
        known = sorted(self._fit()[1].values(), reverse=True)
        return (known + [1.0] * n_workers)[: n_workers or None]

    def speeds_in(self, processes: set[str]) -> list[tuple[str, float]]:
        """For each worker seen in those processes, its process and its speed."""
        pairs = ((name.rpartition("/")[0], speed) for name, speed in self._fit()[1].items())
        return [pair for pair in pairs if pair[0] in processes]

    def _fit(self) -> tuple[np.ndarray, dict[str, float]]:
        """Each candidate's factor and each worker's speed, by fitting them in turn."""
        if self._fitted is None:
            self._fitted = self._alternate() if self._taken else (np.ones(len(self._first)), {})
        return self._fitted

    def _alternate(self) -> tuple[np.ndarray, dict[str, float]]:
        (seen, rows), (names, columns) = (
            np.unique(side, return_inverse=True) for side in zip(*self._taken, strict=True)
        )
        guessed, taken = (np.array([*sums.values()]) for sums in (self._guessed, self._taken))
        speeds = np.ones(len(names))
        for _ in range(8):
            factors = np.bincount(rows, taken * speeds[columns]) / np.bincount(rows, guessed)
            speeds = np.bincount(columns, guessed * factors[rows]) / np.bincount(columns, taken)
            factors, speeds = factors / speeds.mean(), speeds / speeds.mean()
        # A candidate that has not run is like those of its solver that are nearest in size.
        logs, solvers = (
            np.log(self._first),
            np.array([x.recipe.solver for x in self._problem.learners]),
        )
        every = np.full(len(logs), np.median(factors))
        for solver in np.unique(solvers[seen]):
            own = np.flatnonzero(solvers[seen] == solver)
            own = own[np.argsort(logs[seen[own]])]
            alike = solvers == solver
            every[alike] = np.interp(logs[alike], logs[seen[own]], factors[own])
        every[seen] = factors
        return every, dict(zip(names.tolist(), speeds.tolist(), strict=True))
