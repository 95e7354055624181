"""Calibrates the workers, and predicts how long an exhaustive search would take on them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from brisknet.selection.farm import make_runner, round_time
from brisknet.selection.folds import Fold
from brisknet.selection.jobs import CURVES_ONLY, Job, Result, run_jobs
from brisknet.selection.problem import Problem
from brisknet.selection.search import Search
from brisknet.selection.settings import SearchSettings
from brisknet.selection.setup import make_problem
from brisknet.selection.timing import TimeModel
from brisknet.training.data import Examples
from brisknet.training.recipe import Recipe

MAX_WORKERS = 100_000
_CALIBRATION_SECONDS = 1.5
_MOST_PROBES = 8  # For each solver.


@dataclass(frozen=True)
class Estimate:
    n_workers: int
    seconds: float
    efficiency: float  # The share of the workers' capacity that goes into fits.


@dataclass(frozen=True)
class Forecast:
    """An exhaustive search: every candidate runs all its epochs on every fold."""

    rounds: list[list[Job]]  # Each waits for the one before.
    model: TimeModel
    speeds: list[float]  # Of the calibrated workers, relative to their mean.
    start_up: float  # Seconds to encode the rows and send them.
    dispatch: float

    @property
    def n_fits(self) -> int:
        return len(self.rounds[0])

    @property
    def _jobs(self) -> list[Job]:
        return [job for jobs in self.rounds for job in jobs]

    @property
    def operations(self) -> float:
        return sum(self.model.operations(job) * (job.stop - job.start) for job in self._jobs)

    @property
    def rates(self) -> list[float]:
        """Each calibrated worker's operations a second on this search."""
        mean = self.operations / sum(map(self.model.seconds, self._jobs))
        return [mean * speed for speed in self.speeds]

    def estimate(self, workers: int | Sequence[float] | None = None) -> Estimate:
        """On the calibrated workers; on so many like them; or on some of these relative speeds."""
        if isinstance(workers, int | Integral):
            if not 0 < int(workers) <= MAX_WORKERS:
                raise ValueError(f"A plan takes 1 to {MAX_WORKERS:,} workers, not {workers:,}.")
            speeds = np.resize(self.speeds, int(workers)).tolist()
        else:
            speeds = self.speeds if workers is None else list(workers)
        if not speeds or not all(0 < speed < np.inf for speed in speeds):
            raise ValueError("Each worker's speed must be above 0.")
        seconds = self.start_up
        seconds += sum(
            round_time(self.model, jobs, speeds, self.dispatch, n > 0)
            for n, jobs in enumerate(self.rounds)
        )
        work = sum(map(self.model.seconds, self._jobs))
        return Estimate(len(speeds), seconds, work / (seconds * sum(speeds)))


def forecast(
    recipe: Recipe, settings: SearchSettings, examples: Examples, regression: bool
) -> Forecast:
    if recipe.device == "cuda":
        raise ValueError("A plan predicts a search on CPUs. Leave the device out.")
    settings = replace(settings, exhaustive=True)
    began = time.monotonic()
    problem = make_problem(recipe, settings, examples, regression)
    model = TimeModel(problem)
    with make_runner(problem, settings, recipe.n_jobs) as runner:
        start_up = time.monotonic() - began
        probes = _probes(problem)
        runner.on_each_worker(_warm_up, probes)
        for results in runner.on_each_worker(_calibrate, probes):
            for result in results:
                model.observe(result)
        speeds, rounds = model.speeds(), Search(problem, settings).planned_rounds()
        return Forecast(rounds, model, speeds, start_up, runner.dispatch)


def _probes(problem: Problem) -> list[int]:
    """For each solver, candidates from the smallest to the largest."""
    by_solver: dict[str, list[int]] = {}
    learners = problem.learners
    for number in sorted(range(len(learners)), key=lambda n: learners[n].network.n_weights):
        by_solver.setdefault(learners[number].recipe.solver, []).append(number)
    return [
        own[place]
        for own in by_solver.values()
        for place in np.unique(np.linspace(0, len(own) - 1, _MOST_PROBES).round().astype(int))
    ]


def _warm_up(problem: Problem, probes: list[int], _: int) -> None:
    """Load each solver's kernels, on a few rows."""
    rows = np.arange(min(problem.n_rows, 64), dtype=np.int32)
    small = replace(problem, folds=[Fold(rows, rows)], metric=None)
    run_jobs(small, [Job(CURVES_ONLY, number, 0, 0, 1) for number in probes], 1)


def _calibrate(problem: Problem, probes: list[int], _: int) -> list[Result]:
    """Time real jobs. All workers stay busy for as long, since they slow each other."""
    results: list[Result] = []
    end, epochs = time.monotonic() + _CALIBRATION_SECONDS, dict.fromkeys(probes, 1)
    while len(results) < len(probes) or time.monotonic() < end:
        number = probes[len(results) % len(probes)]
        job = Job(CURVES_ONLY, number, len(problem.folds) // 2, 0, epochs[number])
        results += run_jobs(problem, [job], 1)
        wanted = _CALIBRATION_SECONDS / (2 * len(probes)) / results[-1].seconds * job.stop
        epochs[number] = min(max(int(wanted), 1), problem.learners[number].recipe.max_iter)
    return results
