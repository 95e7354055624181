"""Takes jobs through their epochs as one population on a GPU, with the CPU's decisions."""

from collections.abc import Generator
from functools import cached_property

import numpy as np

from brisknet.core.backend import Backend, Dataset
from brisknet.core.objective import Objective
from brisknet.gpu import card
from brisknet.gpu.adam import Epoch
from brisknet.gpu.population import Member, Population, padded_rows
from brisknet.kernels.codes import LOSSES
from brisknet.selection.jobs import Job, Result, Trial, diverged
from brisknet.selection.problem import Problem
from brisknet.solvers.adam import Adam, AdamState
from brisknet.training.learner import Learner
from brisknet.training.loop import DivergenceError, Watchdog


class _Standby:
    """The CPU's back end, made only if a loss looks like divergence. Adam reads just its totals."""

    def __init__(self, learner: Learner, data: Dataset) -> None:
        self._learner, self._data = learner, data
        self.n_rows, self.row_weight = len(data), data.weight_of(data.row_numbers)

    @cached_property
    def _backend(self) -> Backend:
        return self._learner.objective(self._data).backend

    def loss(self, weights: np.ndarray) -> float:
        return self._backend.loss(weights)

    def loss_and_gradient(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        return self._backend.loss_and_gradient(weights)


class Course:
    """A trial's side of a population: Adam's decisions between epochs, and its curves."""

    def __init__(self, problem: Problem, job: Job, shared: dict[int, Dataset]) -> None:
        """`shared` keeps each fold's training rows, for jobs of one kind and session."""
        self.job, self.trial = job, Trial(problem, job, 1, on_host=True)
        if job.fold not in shared:
            shared[job.fold] = self.trial.training_data()
        learner, self._data = self.trial.learner, shared[job.fold]
        assert isinstance(learner.solver, Adam)
        self.solver, backend = learner.solver, _Standby(learner, self._data)
        self._objective = Objective.over(learner.network, backend, learner.recipe.alpha)
        self._state: AdamState = learner.first_state(self._objective, self._data)
        self._watchdog = Watchdog(self._objective, self._state.weights)
        self._curves: list[tuple[float, float, float]] = []
        self._error = ""  # Not the exception, whose frames would keep the population alive.
        self.is_active = True

    def member(self) -> Member:
        given = self._state.vectors, self._objective.penalised, self._data.row_numbers
        return Member(self.trial.learner.network, *given)

    def epoch(self) -> Epoch:
        state = self._state
        return Epoch(self.solver.settings(self._objective, state), state.steps, state.seed)

    def record(self, loss_sum: float, squares: float, held_out: float, score: float) -> None:
        objective = self._objective
        loss = (loss_sum + objective.alpha / 2 * squares) / objective.backend.row_weight
        self._state = self.solver.advanced(objective, self._state, self._state.vectors, loss)
        self._curves.append((loss, held_out, score))
        self.is_active = len(self._curves) < self.job.stop - self.job.start
        try:
            self._watchdog.check(loss, len(self._curves))
        except DivergenceError as error:
            self._error, self.is_active = str(error), False

    def result(self, vectors: np.ndarray) -> Result | None:
        learner, curves = self.trial.learner, np.array(self._curves).T
        learner.state, learner.weights = self._state._replace(vectors=vectors), vectors[3]
        try:
            if not self._error:
                self._watchdog.check_unseen(learner.weights, curves[1, -1], len(self._curves))
        except DivergenceError as error:
            self._error = str(error)
        return diverged(self.job, self._error) if self._error else self.trial.result(curves, False)


def train(problem: Problem, jobs: list[Job]) -> Generator[None, None, list[Result | None]]:
    """Pauses while the card works on each epoch. Advance it inside `card.working`.

    A job has no result if its units died, and it should start again.
    """
    shared: dict[int, Dataset] = {}
    courses = [Course(problem, job, shared) for job in jobs]
    session, judges = courses[0].trial.learner.session, [c.trial.watched for c in courses]
    data = session.for_loss(session.data)
    rows, loss = session.store.rows(data, session.dtype), LOSSES[session.decoding.loss]
    members = [course.member() for course in courses]
    population = Population(members, rows, loss, courses[0].solver.batch_size)
    none = np.empty(0, np.int32)
    judged = padded_rows([judge.judged_rows if judge else none for judge in judges])
    weights = [data.weight_of(judge.judged_rows) if judge else 1 for judge in judges]
    scored = padded_rows([judge.rows if judge and problem.metric else none for judge in judges])
    while any(active := [course.is_active for course in courses]):
        sums = population.train([course.epoch() for course in courses], active, judged)
        yield
        lines = (card.download(sums) * [rows.unit, 1, rows.unit]).tolist()
        outputs = population.outputs(scored) if scored.numel() else None
        for n in np.flatnonzero(active).tolist():
            (loss_sum, squares, judged_sum), judge = lines[n], judges[n]
            held_out = score = np.nan
            if judge:
                held_out = judged_sum / weights[n] if weights[n] else np.nan
                own = None if outputs is None else outputs[n, : len(judge.rows)]
                score = judge.score(held_out, own)
            courses[n].record(loss_sum, squares, held_out, score)
    return [course.result(own) for course, own in zip(courses, population.vectors(), strict=True)]
