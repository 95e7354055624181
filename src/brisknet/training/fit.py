"""A whole fit: encode, hold rows out, train until they say stop, then learn from them too."""

from __future__ import annotations

import warnings
from dataclasses import replace

import numpy as np

from brisknet.training import defaults
from brisknet.training.data import Examples
from brisknet.training.loop import Limits
from brisknet.training.progress import ProgressBar
from brisknet.training.recipe import Recipe
from brisknet.training.record import Fit, History
from brisknet.training.session import Session


def fit(
    recipe: Recipe,
    examples: Examples,
    regression: bool,
    validation: Examples | None = None,
    previous: Fit | None = None,
    title: str = "Training",
) -> Fit:
    """Train a new model, or go on from `previous` with its encoding and its solver's state."""
    session = Session(recipe, examples, regression, previous)
    data, judge = session.data, None
    if validation is not None:
        judge = session.encode(validation)
    elif recipe.early_stopping and previous is None:  # A continued fit may have seen every row.
        data, judge = session.split(examples.groups)
    validated = recipe.early_stopping and judge is not None
    limits = defaults.limits(recipe, session.solver, len(data), validated)
    bar = ProgressBar(title, recipe.max_iter, bool(recipe.verbose))
    run = session.run(data, session.state, limits, bar, judge)
    history = History(
        session.solver_name, run.losses, run.validation_losses, run.best_epoch, run.stop_reason
    )
    if judge is not None:
        history = replace(history, validation_score=session.score(run.state.weights, judge))
    if judge is not None and validation is None and recipe.refit:
        epochs = defaults.refit_epochs(run.best_epoch)
        bar.restart(epochs)
        run = session.run(session.data, run.state, Limits(epochs), bar)
        history = replace(history, refit_epochs=epochs)
    bar.close(history.summary())
    return session.finish(run.state, history)


def fit_one_epoch(
    recipe: Recipe,
    examples: Examples,
    regression: bool,
    previous: Fit | None,
    classes: list[np.ndarray] | None = None,
) -> Fit:
    """One more epoch on these rows. `classes` lists each target's labels for a first call."""
    if previous is None and len(examples) < 10:
        message = "The first call fixes the scaling of all later ones, and it has under 10 rows."
        warnings.warn(message, UserWarning, stacklevel=4)
    session = Session(recipe, examples, regression, previous, classes)
    run = session.run(session.data, session.state, Limits(1), ProgressBar("", 1, False))
    history = History(session.solver_name, run.losses, [], 1, run.stop_reason)
    return session.finish(run.state, history)
