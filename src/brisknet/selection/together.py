"""Runs a round's jobs on a GPU. Those under Adam train together, as a few populations."""

import time
import warnings
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from brisknet.cluster.runner import worker_name
from brisknet.core.network import Network
from brisknet.gpu import CardMemoryError, card
from brisknet.selection import courses
from brisknet.selection.jobs import Job, Result, run_jobs
from brisknet.selection.problem import Problem
from brisknet.solvers.adam import Adam

_MOST_WEIGHTS = 50_000_000  # In one population, padding included. More would gain no speed.
_FREE_WEIGHTS = 100_000  # Up to this size, a padded member costs less than another population.
_LANES = 4  # Populations at a time. A small one leaves most of the card idle.


def run_together(problem: Problem, jobs: Sequence[Job]) -> Iterator[list[Result]]:
    """Jobs are plain data, so those that run out of memory start again: fewer, or on the CPU."""
    failed: deque[list[Job]] = deque()
    joining = [job for job in jobs if _joins_a_population(problem, job)]
    yield from _in_turns(problem, _groups(problem, joining), failed)
    for job in jobs:
        if not _joins_a_population(problem, job):
            yield _alone(problem, job)
    while failed:
        group, still = failed.popleft(), deque[list[Job]]()
        yield from _in_turns(problem, [group], still)
        for jobs in still:
            if len(jobs) == 1:
                yield _on_host(problem, jobs[0])
            else:
                failed += [jobs[: len(jobs) // 2], jobs[len(jobs) // 2 :]]


def _joins_a_population(problem: Problem, job: Job) -> bool:
    return isinstance(problem.learners[job.candidate].solver, Adam) and job.stop > job.start


def _groups(problem: Problem, jobs: Sequence[Job]) -> Iterator[list[Job]]:
    alike = defaultdict(list)
    for job in sorted(jobs, key=lambda job: -problem.learners[job.candidate].network.n_weights):
        learner = problem.learners[job.candidate]
        assert isinstance(learner.solver, Adam)
        activations = tuple(layer.activation for layer in learner.network.layers)
        alike[job.kind, learner.session, activations, learner.solver.batch_size].append(job)
    for group in alike.values():
        while group:
            count = _population_size([problem.learners[job.candidate].network for job in group])
            yield group[:count]
            group = group[count:]


def _population_size(networks: list[Network]) -> int:
    """How many of the first go together, before padding grows too large or too wasteful."""
    widths = np.maximum.accumulate([network.widths for network in networks])
    padded = ((widths[:, :-1] + 1) * widths[:, 1:]).sum(axis=1)
    fit = padded * np.arange(1, len(padded) + 1) <= _MOST_WEIGHTS
    return max(int(np.sum(fit & (padded <= max(2 * padded[0], _FREE_WEIGHTS)))), 1)


def _alone(problem: Problem, job: Job) -> list[Result]:
    with suppress(CardMemoryError):
        return run_jobs(problem, [job], 1)
    return _on_host(problem, job)


def _on_host(problem: Problem, job: Job) -> list[Result]:
    warnings.warn("The GPU is out of memory, so some fits run on the CPU.", stacklevel=2)
    on_host = replace(problem, learners=[each.on_host() for each in problem.learners])
    return run_jobs(on_host, [job], problem.learners[0].n_jobs)


class _Training:
    """A population under way, on one of the card's streams."""

    def __init__(self, problem: Problem, jobs: list[Job], lane: int) -> None:
        self.jobs, self.lane, self._epochs = jobs, lane, courses.train(problem, jobs)
        self._work = np.array(
            [problem.learners[j.candidate].network.n_weights * (j.stop - j.start) for j in jobs]
        )
        self._turns: list[float] = []

    def advance(self) -> list[Result | None] | None:
        """Wait for one epoch and start the next. After the last, return the results."""
        began, results = time.perf_counter(), None
        with card.working(self.lane):
            try:
                next(self._epochs)
            except StopIteration as end:
                results = end.value
        self._turns.append(time.perf_counter() - began)
        if results is None:
            return None
        # The first turn may compile. The time model counts operations, so jobs share by those.
        shares = (self._work * (sum(self._turns[1:]) / self._work.sum())).tolist()
        pairs, worker = zip(results, shares, strict=True), worker_name()
        return [result and result._replace(seconds=own, worker=worker) for result, own in pairs]


def _in_turns(
    problem: Problem, groups: Iterable[list[Job]], failed: deque[list[Job]]
) -> Iterator[list[Result]]:
    """Those that run out of memory are added to `failed`."""
    waiting, running, lanes = deque(groups), deque[_Training](), list(range(_LANES))
    while waiting or running:
        if waiting and lanes:
            training = _Training(problem, waiting.popleft(), lanes.pop())
        else:
            training = running.popleft()
        try:
            results = training.advance()
        except CardMemoryError:
            failed.append(training.jobs)
        else:
            if results is None:
                running.append(training)
                continue
            dead = (job for job, result in zip(training.jobs, results, strict=True) if not result)
            if again := [job._replace(attempt=job.attempt + 1) for job in dead]:
                waiting.append(again)
            yield [result for result in results if result]
        lanes.append(training.lane)
