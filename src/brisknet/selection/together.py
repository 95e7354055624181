"""Runs a round's jobs on a GPU. Those under Adam train together, as a few populations."""

import time
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from brisknet.cluster.runner import worker_name
from brisknet.core.network import Network
from brisknet.gpu import CardMemoryError, card
from brisknet.gpu.population import Epoch, Member, Population, padded_rows
from brisknet.kernels.codes import LOSSES
from brisknet.selection.jobs import Job, Result, Trial, diverged, run_jobs
from brisknet.selection.problem import Problem
from brisknet.solvers.adam import Adam, AdamState, next_seed
from brisknet.training.loop import DivergenceError, Watchdog

_MOST_WEIGHTS = 50_000_000  # In one population, padding included. More would gain no speed.
_FREE_WEIGHTS = 100_000  # Up to this size, a padded member costs less than another population.


def run_together(problem: Problem, jobs: Sequence[Job]) -> Iterator[list[Result]]:
    for group in _groups(problem, jobs):
        yield from _run_group(problem, group)


def _joins_a_population(problem: Problem, job: Job) -> bool:
    return isinstance(problem.learners[job.candidate].solver, Adam) and job.stop > job.start


def _groups(problem: Problem, jobs: Sequence[Job]) -> Iterator[list[Job]]:
    alike = defaultdict(list)
    for job in sorted(jobs, key=lambda job: -problem.learners[job.candidate].network.n_weights):
        learner = problem.learners[job.candidate]
        if _joins_a_population(problem, job):
            assert isinstance(learner.solver, Adam)
            activations = tuple(layer.activation for layer in learner.network.layers)
            alike[learner.session, activations, learner.solver.batch_size].append(job)
        else:
            yield [job]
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


def _run_group(problem: Problem, jobs: list[Job]) -> Iterator[list[Result]]:
    """Jobs are plain data, so those that run out of memory start again: fewer, or on the CPU."""
    try:
        trains = _joins_a_population(problem, jobs[0])
        results = _train(problem, jobs) if trains else run_jobs(problem, jobs, 1)
    except CardMemoryError:
        results = None  # Leaving this block frees the tensors that the error holds.
    if results is not None:
        yield results
    elif len(jobs) > 1:
        yield from _run_group(problem, jobs[: len(jobs) // 2])
        yield from _run_group(problem, jobs[len(jobs) // 2 :])
    else:
        warnings.warn("The GPU is out of memory, so some fits run on the CPU.", stacklevel=2)
        on_host = replace(problem, learners=[each.on_host() for each in problem.learners])
        yield run_jobs(on_host, jobs, problem.learners[0].n_jobs)


def _seeds(seed: int) -> Iterator[int]:
    while True:
        yield seed
        seed = next_seed(seed)


class _Course:
    """A trial's side of a population: Adam's decisions between epochs, and its curves."""

    def __init__(self, problem: Problem, job: Job) -> None:
        self.job, self.trial = job, Trial(problem, job, 1, on_host=True)
        learner = self.trial.learner
        assert isinstance(learner.solver, Adam)
        self.solver, self.objective = learner.solver, learner.training_objective(self.trial.train)
        self.state: AdamState = learner.first_state(self.objective, self.trial.train)
        self._watchdog = Watchdog(self.objective, self.state.weights)
        self.curves: list[list[float]] = []
        self.error: DivergenceError | None = None

    @property
    def is_active(self) -> bool:
        return self.error is None and len(self.curves) < self.job.stop - self.job.start

    def member(self) -> Member:
        given = self.state.vectors, self.objective.penalised, self.trial.train.row_numbers
        return Member(self.trial.learner.network, *given, _seeds(self.state.seed))

    def epoch(self) -> Epoch:
        settings = self.solver.settings(self.objective, self.state)
        return Epoch(settings, self.state.steps)

    def record(self, sums: list[float], held_out: list[float]) -> None:
        loss_sum, squares = sums
        loss = (loss_sum + self.objective.alpha / 2 * squares) / self.objective.backend.row_weight
        self.state = self.solver.advanced(self.objective, self.state, self.state.vectors, loss)
        self.curves.append([loss, *held_out])
        try:
            self._watchdog.check(loss, len(self.curves))
        except DivergenceError as error:
            self.error = error

    def result(self, vectors: np.ndarray) -> Result | None:
        learner, curves = self.trial.learner, np.array(self.curves).T
        learner.state, learner.weights = self.state._replace(vectors=vectors), vectors[3]
        try:
            if self.error is None:
                self._watchdog.check_unseen(learner.weights, curves[1, -1], len(self.curves))
        except DivergenceError as error:
            self.error = error
        return diverged(self.job, self.error) if self.error else self.trial.result(curves, False)


def _train(problem: Problem, jobs: list[Job]) -> list[Result]:
    courses = [_Course(problem, job) for job in jobs]
    with card.working():
        vectors, seconds = _run_epochs(problem, courses)
    results = [course.result(own) for course, own in zip(courses, vectors, strict=True)]
    # The time model counts operations, so each job gets its share of the time by those.
    work = np.array(
        [len(own[0]) * (job.stop - job.start) for own, job in zip(vectors, jobs, strict=True)]
    )
    shares = work * (seconds / work.sum())
    pairs = list(zip(jobs, results, shares.tolist(), strict=True))
    again = [job._replace(attempt=job.attempt + 1) for job, result, _ in pairs if result is None]
    done = [r._replace(seconds=share, worker=worker_name()) for _, r, share in pairs if r]
    return done + (_train(problem, again) if again else [])


def _run_epochs(problem: Problem, courses: list[_Course]) -> tuple[list[np.ndarray], float]:
    """Each member's vectors, and the time of the epochs alone, without any compiling."""
    session, judges = courses[0].trial.learner.session, [c.trial.watched for c in courses]
    data = session.for_loss(session.data)
    rows, loss = session.store.rows(data, session.dtype), LOSSES[session.decoding.loss]
    members = [course.member() for course in courses]
    population = Population(members, rows, loss, courses[0].solver.batch_size)
    none = np.empty(0, np.int32)
    judged = card.upload(padded_rows([judge.judged_rows if judge else none for judge in judges]))
    weights = [data.weight_of(judge.judged_rows) if judge else 1 for judge in judges]
    scored = card.upload(padded_rows([j.rows if j and problem.metric else none for j in judges]))
    population.losses(judged)
    began = time.perf_counter()
    while (active := np.array([course.is_active for course in courses])).any():
        sums = population.train([course.epoch() for course in courses], active).tolist()
        losses = population.losses(judged) / weights
        outputs = population.outputs(scored) if scored.numel() else None
        for n in np.flatnonzero(active).tolist():
            held_out, judge = [np.nan, np.nan], judges[n]
            if judge:
                own = None if outputs is None else outputs[n, : len(judge.rows)]
                held_out = [losses[n], judge.score(losses[n], own)]
            courses[n].record(sums[n], held_out)
    return population.vectors(), time.perf_counter() - began
