"""Trains a grown network briefly, and for longer while it has not learned its new classes."""

import math
import warnings
from dataclasses import replace

import numpy as np

from brisknet.core.backend import Dataset
from brisknet.core.network import Network
from brisknet.core.predictor import Predictor
from brisknet.solvers.adam import Adam, AdamState
from brisknet.solvers.base import State
from brisknet.text import listed
from brisknet.training.learner import Learner
from brisknet.training.loop import Limits, Run
from brisknet.training.progress import ProgressBar
from brisknet.training.radial.sample import sample

_LEAST_EPOCHS = 3
_SLACK = 0.05  # The share of rows that may be wrong, beyond the old network's own mistakes.


class Exam:
    """Whether weights have learned the new classes and kept the old, on some training rows."""

    def __init__(
        self,
        learner: Learner,
        old: Network,
        places: np.ndarray,
        is_new: np.ndarray,
        classes: Dataset,
        targets: np.ndarray,
    ) -> None:
        session, network = learner.session, learner.network
        if targets is not classes.Y:  # A made-up row is of the class that the old network gave it.
            classes = replace(classes, Y=targets.argmax(axis=1)[:, None].astype(targets.dtype))
        size = 500 + 10 * len(is_new)
        rows = sample(classes, session.decoding, size, old.n_columns, session.rng, learner.n_jobs)
        self._rows, self._is_new, self._labels = rows, is_new, session.decoding.classes[0]
        self._predictor = Predictor([network], network.dtype, rows.scaling)
        before = Predictor([old], old.dtype, rows.scaling).classes(rows.X, rows.n_jobs, places, 0)
        self._excused = (before != rows.classes) & ~is_new[rows.classes]

    def _errors(self, weights: np.ndarray) -> np.ndarray:
        """For each class, the share of its rows that are wrong, and were not so before."""
        rows, numbers = self._rows, np.arange(len(self._is_new))
        self._predictor.set_weights(weights)
        wrong = self._predictor.classes(rows.X, rows.n_jobs, numbers, 0) != rows.classes
        counts = np.maximum(np.bincount(rows.classes, minlength=len(numbers)), 1)
        return np.bincount(rows.classes, wrong & ~self._excused, len(numbers)) / counts

    def is_passed(self, state: State) -> bool:
        errors = self._errors(state.weights)
        return max(errors[self._is_new].mean(), errors[~self._is_new].mean()) <= _SLACK

    def warn_of_unlearned(self, weights: np.ndarray) -> None:
        if lost := self._labels[self._is_new & (self._errors(weights) > 0.5)].tolist():
            message = (
                f"Most rows of the new class {listed(lost)} still get another label. Give more "
                "rows or class_weight='balanced', or fit anew."
            )
            warnings.warn(message, UserWarning, stacklevel=4)


def fine_tune(learner: Learner, data: Dataset, epochs: int | None, exam: Exam) -> Run:
    recipe = learner.recipe
    assert isinstance(learner.solver, Adam)
    steps = math.ceil(len(data) / learner.solver.batch_size)
    # Gaussians start close to their end, but dense layers must make room for a new centre.
    least = epochs or max(math.ceil((60 if recipe.has_gaussians else 200) / steps), _LEAST_EPOCHS)
    limits = Limits(epochs or max(recipe.max_iter, least), 0.01, max(least, 300 // steps, 8))
    bar = ProgressBar("Adding classes", least, bool(recipe.verbose))

    def goal(state: State) -> bool:
        assert isinstance(state, AdamState)
        return not epochs and state.steps >= least * steps and exam.is_passed(state)

    run = learner.run(data, limits, bar, goal=goal)
    bar.close(f"{len(run.losses)} epochs")
    return run
