"""One network and one solver, on a session's rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from brisknet.core.backend import Backend, Dataset
from brisknet.core.network import Network
from brisknet.core.objective import Objective
from brisknet.core.ranked import backend_for
from brisknet.model.units import without_idle_units
from brisknet.solvers.base import State
from brisknet.training import defaults, solving
from brisknet.training.judge import Judge, goal_test
from brisknet.training.loop import Limits, Run, new_run, run_epochs
from brisknet.training.progress import ProgressBar
from brisknet.training.radial import centres
from brisknet.training.ranked.journal import pack_run, unpack_run
from brisknet.training.recipe import Recipe
from brisknet.training.record import Fit, History
from brisknet.training.session import Session
from brisknet.training.start import starting_weights

_MOST_SCORED = 100_000


class Learner:
    """Each call of `run` goes on from the last, or from the session's previous fit."""

    def __init__(self, session: Session, solver: str, recipe: Recipe | None = None) -> None:
        """A new network is blank until `started`. `recipe` must encode rows as the session's."""
        self.session, previous = session, session.previous
        self.recipe = recipe = defaults.for_solver(recipe or session.recipe, solver)
        self.network = session.network(recipe)
        self.solver = solving.make_solver(
            recipe, self.network, session.decoding, session.data.n_rows, session.is_streaming
        )
        same_solver = previous is not None and previous.history.solver == solver
        self.state: State | None = previous.state if previous and same_solver else None
        self.weights, self.n_jobs, self._rng = self.network.weights, recipe.n_jobs, session.rng
        self.evaluations: Counter[str] = Counter()
        self._on_card = recipe.device == "cuda"

    def started(self, rng: np.random.Generator) -> Learner:
        """A copy with new random weights."""
        session, learner = self.session, self.resumed(None)
        given = session.encoding, session.decoding, session.data, session.prior
        weights = starting_weights(self.recipe, self.network, *given, rng)
        learner.weights = session.peers.share(weights)
        learner.network, learner._rng = self.network.with_weights(learner.weights), rng
        return learner

    def resumed(self, state: State | None) -> Learner:
        """A copy that goes on from a solver's state."""
        learner = copy(self)
        learner.state, learner.evaluations = state, Counter()
        if state is not None:
            learner.weights = state.weights
        return learner

    def on_host(self) -> Learner:
        """A copy that works on the CPU."""
        learner = copy(self)
        learner._on_card = False
        return learner

    def lean_network(self, data: Dataset) -> Network:
        """One with the same weights that does no needless work on these rows."""
        complete = self.session.is_complete and data.X is self.session.data.X
        return without_idle_units(self.network) if complete else self.network

    def objective(self, data: Dataset, alpha: float = 0.0) -> Objective:
        session, decoding, network = self.session, self.session.decoding, self.lean_network(data)
        data = session.for_loss(data)
        backend: Backend
        if self._on_card:
            from brisknet.gpu.backend import CardBackend

            backend = CardBackend(network, data, decoding.loss, session.store)
        else:
            backend = backend_for(network, data, decoding.loss, self.n_jobs)
        return Objective.over(self.network, backend, alpha)

    def training_objective(self, data: Dataset) -> Objective:
        recipe, needs = self.recipe, self.solver.needs
        objective = self.objective(data, 0.0 if recipe.solver == "bayes" else recipe.alpha)
        if needs and not hasattr(objective.backend, needs):
            raise ValueError(
                f"Solver {recipe.solver!r} cannot run on {objective.backend}. Use 'lbfgs'."
            )
        return objective

    def first_state(self, objective: Objective, data: Dataset) -> Any:
        session, solver = self.session, self.solver
        if self.state is not None:
            return solver.resume(objective, self.state)
        if session.previous is None and self.network.has_centres:
            # Only now, since it must not see the labels of rows that are held out.
            placed = centres.placed(self.network, session.decoding, data, self._rng, self.n_jobs)
            self.network = placed.with_weights(session.peers.share(placed.weights))
            self.weights = self.network.weights
        begin = solver.take_over if session.previous else solver.start
        return begin(objective, self.weights, int(self._rng.integers(2**63)))

    def run(
        self,
        data: Dataset,
        limits: Limits,
        bar: ProgressBar,
        validation: Callable[[np.ndarray], float] | None = None,
        goal: Callable[[State], bool] | None = None,
    ) -> Run:
        session, recipe, solver = self.session, self.recipe, self.solver
        objective = self.training_objective(data)
        goal = goal or goal_test(recipe, objective, session.decoding, data, self.n_jobs)
        incumbent = self.weights if session.previous or self.state else None
        run = new_run(solver, objective, self.first_state(objective, data), limits, incumbent)
        if journal := session.journal:
            run = journal.resumed(run, recipe.solver, limits.max_epochs)
        given = solver, objective, run, limits, bar, validation, goal
        loop = partial(run_epochs, *given, journal.keep if journal else None)
        if session.peers.led(loop, self.network.n_weights):
            run = unpack_run(*session.peers.share(pack_run(run)))
        if journal:
            journal.close(run)
        self.state, self.weights = run.state, run.weights
        self.evaluations.update(run.evaluations)
        return run

    def judge(self, data: Dataset, most_rows: int = _MOST_SCORED) -> Judge:
        return Judge.of_sample(self.network, self.session.decoding, data, self.n_jobs, most_rows)

    def score(self, data: Dataset) -> float:
        return self.judge(data).score(self.weights)

    def finish(self, run: Run, score: float | None = None, refit_epochs: int = 0) -> Fit:
        """The fit as it stands, with the curves of `run`."""
        session = self.session
        history = History(
            self.recipe.solver,
            run.losses,
            run.validation_losses,
            run.best_epoch,
            run.stop_reason,
            score,
            refit_epochs,
            dict(self.evaluations),
            getattr(self.state, "effective_parameters", None),
        )
        if session.previous is not None:
            history = session.previous.history.followed_by(history)
        network = self.network.with_weights(self.weights)
        return session.fit_of([network], history, self.state)
