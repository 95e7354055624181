"""A job trains one candidate on one fold for some epochs. Any worker gives the same result."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from brisknet.cluster.runner import worker_name
from brisknet.core.backend import Dataset
from brisknet.core.objective import Objective
from brisknet.core.predictor import Predictor
from brisknet.selection.folds import Fold
from brisknet.selection.problem import Problem
from brisknet.solvers.base import State
from brisknet.training import health
from brisknet.training.learner import Learner
from brisknet.training.loop import DivergenceError, Limits
from brisknet.training.progress import ProgressBar

# What a job is for: a stretch of the fold's curves, with or without the state at its end; the
# outputs on the fold's held-out rows, with or without that state; or training on all rows.
CURVES, CURVES_ONLY, OUTPUTS, OUTPUTS_ONLY, REFIT = range(5)


class Job(NamedTuple):
    kind: int
    candidate: int
    fold: int  # For REFIT, it only picks the random stream.
    start: int  # The epochs that `state` has behind it.
    stop: int
    attempt: int = 0  # Which random start. A fresh job takes the next if the units die.
    state: State | None = None

    @property
    def key(self) -> tuple[int, ...]:
        return self[:5]


class Result(NamedTuple):
    key: tuple[int, ...]
    attempt: int
    curves: np.ndarray  # (3, epochs): training loss, held-out loss, the metric.
    state: State | None = None
    array: np.ndarray | None = None  # The held-out outputs; for REFIT, the best weights.
    ended: bool = False  # By a goal.
    diverged: str = ""
    seconds: float = 0.0
    worker: str = ""


def diverged(job: Job, message: str) -> Result:
    return Result(job.key, job.attempt, np.empty((3, 0)), diverged=message)


def run_jobs(problem: Problem, jobs: Sequence[Job], n_threads: int | None) -> list[Result]:
    results = []
    for job in jobs:
        began, result = time.perf_counter(), None
        try:
            while (result := Trial(problem, job, n_threads).run()) is None:
                job = job._replace(attempt=job.attempt + 1)
        except DivergenceError as error:
            result = diverged(job, str(error))
        results.append(result._replace(seconds=time.perf_counter() - began, worker=worker_name()))
    return results


class Trial:
    """A job's learner and rows. Its result is None if the units died and it should start again."""

    def __init__(
        self, problem: Problem, job: Job, n_threads: int | None, on_host: bool = False
    ) -> None:
        learner = problem.learners[job.candidate]
        if job.state is None:
            stream = problem.seed, job.candidate, job.fold, job.kind == REFIT, job.attempt
            learner = learner.started(np.random.default_rng(stream))
        else:
            learner = learner.resumed(job.state)
        learner = learner.on_host() if on_host else learner
        learner.n_jobs, self.learner, self._job = n_threads, learner, job
        self._fold = fold = problem.folds[job.fold % len(problem.folds)]
        self._held_out = None if job.kind == REFIT else HeldOut(problem, learner, fold)
        self.watched = self._held_out if job.kind <= CURVES_ONLY else None

    def training_data(self) -> Dataset:
        data = self.learner.session.data
        return data if self._job.kind == REFIT else data.take(self._fold.training_rows(len(data)))

    def run(self) -> Result | None:
        epochs, watched = self._job.stop - self._job.start, self.watched
        if epochs <= 0:
            return self.result(np.empty((3, 0)), False)
        watch, bar = watched.watch if watched else None, ProgressBar("", 1, False)
        run = self.learner.run(self.training_data(), Limits(epochs), bar, watch)
        curves = np.full((3, len(run.losses)), np.nan)
        curves[0] = run.losses
        if watched:
            curves[1:] = run.validation_losses, watched.scores
        return self.result(curves, run.stop_reason == "goal")

    def result(self, curves: np.ndarray, ended: bool) -> Result | None:
        job, learner = self._job, self.learner
        may_retry = job.state is None and job.kind not in (OUTPUTS, OUTPUTS_ONLY)
        if may_retry and job.attempt + 1 < health.TRIES and health.has_died(learner):
            return None
        assert learner.state is not None
        array = None
        if self._held_out is None:
            array = learner.network.checked(learner.weights)
        elif job.kind >= OUTPUTS:
            array = self._held_out.outputs(learner.state.weights)
        state = learner.state if job.kind in (CURVES, OUTPUTS) else None
        return Result(job.key, job.attempt, curves, state, array, ended)


class HeldOut:
    def __init__(self, problem: Problem, learner: Learner, fold: Fold) -> None:
        self._metric, self._learner, self.rows = problem.metric, learner, fold.test
        self.judged_rows = fold.judges if len(fold.judges) else fold.test  # Then of weight 0.
        self.scores: list[float] = []

    @cached_property
    def _objective(self) -> Objective:
        return self._learner.objective(self._learner.session.data.take(self.judged_rows))

    @cached_property
    def _rows(self) -> tuple[Predictor, np.ndarray]:
        network, data = self._learner.network, self._learner.session.data
        return Predictor([network], network.dtype, data.scaling), data.X[self.rows]

    def outputs(self, weights: np.ndarray) -> np.ndarray:
        predictor, X = self._rows
        predictor.set_weights(weights)
        return predictor.outputs(X, self._learner.n_jobs)

    def watch(self, weights: np.ndarray) -> float:
        """Return the loss, and note the metric."""
        loss = self._objective.loss(weights)
        wanted = self._metric is not None and np.isfinite(loss)
        self.scores.append(self.score(loss, self.outputs(weights) if wanted else None))
        return loss

    def score(self, loss: float, outputs: np.ndarray | None) -> float:
        if self._metric is None or outputs is None or not np.isfinite(loss):
            return -loss
        session = self._learner.session
        return self._metric(session.decoding, outputs, *session.truth(self.rows))
