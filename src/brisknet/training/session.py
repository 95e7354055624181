"""What one call of a fit works with: the encoded rows, the network and the solver."""

from __future__ import annotations

import warnings
from dataclasses import replace

import numpy as np

from brisknet.core.backend import Dataset, ThreadBackend
from brisknet.core.network import float_type
from brisknet.core.objective import Objective
from brisknet.core.predictor import Predictor
from brisknet.model.decoding import fit_decoding
from brisknet.model.encoding import Encoding, fit_encoding
from brisknet.model.intake import pieces
from brisknet.model.model import Model
from brisknet.model.table import listed
from brisknet.solvers.base import State
from brisknet.training import data as datasets
from brisknet.training import defaults
from brisknet.training.data import Examples
from brisknet.training.holdout import held_out
from brisknet.training.loop import Limits, Run, run_epochs
from brisknet.training.progress import ProgressBar
from brisknet.training.recipe import Recipe
from brisknet.training.record import Fit, History
from brisknet.training.scores import r_squared
from brisknet.training.start import continued_network, starting_network

_LEAST_HELD_OUT = 4  # Fewer rows say more about themselves than about the fit.
_MOST_SCORED = 100_000


class Session:
    """Starts anew, or goes on from `previous` with its encoding and its solver's state."""

    def __init__(
        self,
        recipe: Recipe,
        examples: Examples,
        regression: bool,
        previous: Fit | None,
        classes: list[np.ndarray] | None = None,
    ) -> None:
        self.recipe, self.previous, self.rng = recipe, previous, recipe.generator()
        if previous is None:
            self.dtype = float_type(recipe.dtype)
            self.decoding = fit_decoding(
                classes or examples.targets, examples.target_names, regression, examples.weights
            )
            self.encoding, summary = fit_encoding(
                examples.table, examples.weights, recipe.clip, recipe.missing, recipe.date_order
            )
        else:
            self.network = continued_network(recipe, previous.model)
            self.dtype, self.decoding = self.network.dtype, previous.model.decoding
            self.encoding = _widened(previous.model.encoding, examples)
        self.decoding = replace(self.decoding, threshold=recipe.threshold)
        data = datasets.encode(examples, self.encoding, self.decoding, self.dtype, recipe.n_jobs)
        self.by_class = datasets.class_weights(recipe.class_weight, self.decoding, data)
        self.data = datasets.weighted_by_class(data, self.by_class)
        if previous is None:
            if classes is None:
                datasets.warn_of_tiny_classes(self.decoding, data)
            self.network = starting_network(
                recipe, self.encoding, summary, self.decoding, self.data, self.rng
            )
        self.solver_name = defaults.solver_name(recipe)
        self.solver = defaults.make_solver(recipe, self.network, len(data), regression)
        same_solver = previous is not None and previous.history.solver == self.solver_name
        self.state = previous.state if previous and same_solver else None

    def encode(self, examples: Examples) -> Dataset:
        data = datasets.encode(
            examples, self.encoding, self.decoding, self.dtype, self.recipe.n_jobs
        )
        return datasets.weighted_by_class(data, self.by_class)

    def split(self, groups: np.ndarray | None) -> tuple[Dataset, Dataset | None]:
        """Rows to train on, and rows to stop by if there are enough for that."""
        data, recipe = self.data, self.recipe
        classes = data.Y[:, 0].astype(np.int16) if self.decoding.task == "classification" else None
        mask = held_out(
            len(data),
            recipe.validation_fraction,
            self.rng,
            classes=classes,
            groups=groups,
            tail=recipe.holdout == "tail",
        )
        if np.count_nonzero(mask) < _LEAST_HELD_OUT:
            return data, None
        rows = np.arange(len(data), dtype=np.int32)
        return data.take(rows[~mask]), data.take(rows[mask])

    def objective(self, data: Dataset, alpha: float = 0.0) -> Objective:
        backend = ThreadBackend(self.network, data, self.decoding.loss, self.recipe.n_jobs)
        return Objective.over(self.network, backend, alpha)

    def run(
        self,
        data: Dataset,
        state: State | None,
        limits: Limits,
        bar: ProgressBar,
        judge: Dataset | None = None,
    ) -> Run:
        objective = self.objective(data, self.recipe.alpha)
        if state is None:
            state = self.solver.start(
                objective, self.network.weights, int(self.rng.integers(2**63))
            )
        else:
            state = self.solver.resume(objective, state)
        validation = None if judge is None else self.objective(judge)
        return run_epochs(self.solver, objective, state, limits, validation, bar)

    def score(self, weights: np.ndarray, data: Dataset) -> float:
        """Accuracy or mean R², as the estimators' `score` gives."""
        rows = np.arange(len(data)) if data.index is None else data.index
        rows = rows[:: len(rows) // _MOST_SCORED + 1]
        predictor = Predictor([self.network.with_weights(weights)], self.dtype, data.scaling)
        out, Y = predictor.outputs(data.X[rows], self.recipe.n_jobs), data.Y[rows]
        row_weights = None if data.weights is None else data.weights[rows]
        if self.decoding.task == "regression":
            return float(
                np.mean([r_squared(*pair, row_weights) for pair in zip(Y.T, out.T, strict=True)])
            )
        softmax = self.decoding.loss == "softmax_cross_entropy"
        right = (
            out.argmax(axis=1) == Y[:, 0]
            if softmax
            else ((out > self.decoding.logit) == Y).all(axis=1)
        )
        return float(np.average(right, weights=row_weights))

    def finish(self, state: State, history: History) -> Fit:
        model = Model(self.encoding, (self.network.with_weights(state.weights),), self.decoding)
        return Fit(
            model, self.previous.history.followed_by(history) if self.previous else history, state
        )


def _widened(encoding: Encoding, examples: Examples) -> Encoding:
    """The encoding with ranges that cover more rows. It cannot grow units for new levels."""
    unknown: set[str | int] = set()
    for piece in pieces(examples.table)[1]:
        slots = encoding.slots(piece)
        encoding = encoding.widened(slots)
        unknown.update(
            encoding.slot_columns[s].name
            for s in np.flatnonzero(encoding.uncovered(slots).any(axis=0))
        )
    if unknown:
        names = listed(sorted(unknown))
        message = f"Column {names} has categories or values that the first fit left no input for."
        warnings.warn(message, UserWarning, stacklevel=5)
    return encoding
