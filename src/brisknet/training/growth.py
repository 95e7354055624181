"""Adds classes to a trained RBF classifier, or splits one, and fine-tunes it briefly."""

from dataclasses import replace
from typing import Any

import numpy as np

from brisknet.model.decoding import Decoding, fit_decoding
from brisknet.model.model import Model
from brisknet.model.table import listed
from brisknet.solvers.adam import Adam
from brisknet.training import data as datasets
from brisknet.training import enlarging, landmarks
from brisknet.training.data import Examples
from brisknet.training.learner import Learner
from brisknet.training.loop import Limits
from brisknet.training.progress import ProgressBar
from brisknet.training.recipe import Recipe
from brisknet.training.record import Fit
from brisknet.training.rehearsal import with_rehearsal
from brisknet.training.session import Session
from brisknet.training.start import continued_network

_FIT_SHARE, _LEAST_EPOCHS = 1 / 12, 3
_RATE_SHARE = 0.7  # Of the usual rate, which would shake the old classes more.


def _grown_decoding(old: Decoding, examples: Examples, split: Any) -> tuple[Decoding, np.ndarray]:
    """Also each old class's new number, or -1 for the one that is split."""
    if old.task != "classification" or len(examples.targets) != 1:
        raise ValueError("add_classes needs one target of classes.")
    known, labels = old.classes[0], examples.targets[0]
    if split is not None and split not in known.tolist():
        raise ValueError(f"split={split!r} is not one of the classes, {listed(known.tolist())}.")
    kept = known[[label != split for label in known.tolist()]]
    alike = (kept.dtype.kind in "biuf") == (labels.dtype.kind in "biuf")  # Or numbers become text.
    merged = np.concatenate([kept, labels], dtype=None if alike else object)
    classes = fit_decoding([merged], None, False).classes
    if len(classes[0]) <= len(known):
        raise ValueError(
            "y holds no new class. To train on, use partial_fit."
            if split is None
            else f"To split {split!r}, y needs two or more labels in its place."
        )
    numbers = {label: number for number, label in enumerate(classes[0].tolist())}
    places = [-1 if label == split else numbers[label] for label in known.tolist()]
    return replace(old, classes=classes), np.array(places, np.int64)


def add_classes(
    recipe: Recipe, examples: Examples, previous: Fit, split: Any, epochs: int | None
) -> Fit:
    model, marks, history = previous.model, previous.model.landmarks, previous.history
    assert marks is not None
    old = continued_network(recipe, model)
    decoding, places = _grown_decoding(model.decoding, examples, split)
    is_new = ~np.isin(np.arange(decoding.n_outputs), places)
    marks = landmarks.taken(marks, places[marks.classes] >= 0)
    marks = replace(marks, classes=places[marks.classes])

    plain = replace(
        recipe, class_weight=None, weight_decay=0.0, loss_goal=None, error_goal=None, device="cpu"
    )
    start = Fit(Model(model.encoding, (old,), decoding), history)
    session = Session(plain, examples, False, start)
    given, rng, n_jobs = session.data, session.rng, recipe.n_jobs
    data, classes = with_rehearsal(session, old, marks, places, is_new)
    by_class = datasets.class_weights(recipe.class_weight, decoding, classes)
    data = replace(data, weights=datasets.weighted_by_class(classes, by_class).weights)

    grow = enlarging.with_class_centres if decoding.centred else enlarging.with_gaussians
    network = grow(old, places, is_new, classes, session)
    session.previous = replace(start, model=replace(start.model, networks=(network,)))
    learner = Learner(session, "adam")
    assert isinstance(learner.solver, Adam)
    learner.solver = replace(learner.solver, rate=learner.solver.rate * _RATE_SHARE)
    epochs = epochs or max(
        round((len(history.losses) + history.refit_epochs) * _FIT_SHARE), _LEAST_EPOCHS
    )
    bar = ProgressBar("Adding classes", epochs, bool(recipe.verbose))
    fit = learner.finish(learner.run(data, Limits(epochs), bar))
    bar.close(fit.history.summary())
    fresh = given.take(np.flatnonzero(is_new[given.Y[:, 0].astype(np.intp)]))
    marks = landmarks.extended(marks, decoding, fresh, rng, n_jobs)
    return replace(fit, model=replace(fit.model, landmarks=marks))
