"""Adds classes to a trained RBF classifier, or splits one, and fine-tunes it briefly."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from brisknet.model.decoding import Decoding
from brisknet.model.encoding import Encoding
from brisknet.model.model import Model
from brisknet.model.targets import fit_decoding
from brisknet.solvers.adam import Adam
from brisknet.text import listed
from brisknet.training import data as datasets
from brisknet.training.data import Examples
from brisknet.training.learner import Learner
from brisknet.training.radial import enlarging, landmarks
from brisknet.training.radial.fine_tuning import Exam, fine_tune
from brisknet.training.radial.rehearsal import with_rehearsal
from brisknet.training.recipe import Recipe
from brisknet.training.record import Fit
from brisknet.training.session import Session
from brisknet.training.start import continued_network

_RATE_SHARE = 0.7  # Of the usual rate, which would shake the old classes more.


def _grown_decoding(old: Decoding, examples: Examples, split: Any) -> tuple[Decoding, np.ndarray]:
    """Also each old class's new number, or -1 for the one that is split."""
    if old.task != "classification" or len(examples.targets) != 1:
        raise ValueError("add_classes needs one target of classes.")
    known, labels = old.classes[0], examples.targets[0]
    if split is not None and split not in known.tolist():
        raise ValueError(f"split={split!r} is not one of the classes, {listed(known.tolist())}.")
    kept = known[[label != split for label in known.tolist()]]
    if isinstance(known[0], str) != isinstance(labels[0], str):
        raise ValueError(
            f"The new labels, such as {labels.tolist()[0]!r}, cannot be sorted with the model's "
            f"classes, {listed(known.tolist())}. Use all numbers or all text."
        )
    if old.threshold is not None:
        raise ValueError("A threshold is for two classes. Call set_params(threshold=None) first.")
    merged = np.concatenate([kept, labels])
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


def _unbent(encoding: Encoding, examples: Examples) -> tuple[Encoding, float]:
    """With clips beyond the bulk of these rows, which may lie far from the old; and their reach."""
    slots = encoding.slots(examples.table[np.arange(0, len(examples), len(examples) // 200 + 1)])
    centre, factor, clip = encoding.scaling.T
    sizes = np.sort(np.nan_to_num(np.abs((slots - centre) * factor), posinf=0), axis=0)
    # A class of a tenth of the rows counts, but a few wild values do not.
    bulk = np.where(np.isfinite(clip), sizes[len(sizes) * 9 // 10 - (len(sizes) > 1)], 0)
    clip = np.where(bulk > 2 * clip, 2 * bulk, clip)
    return replace(encoding, scaling=np.column_stack([centre, factor, clip])), float(bulk.max())


def add_classes(
    recipe: Recipe, examples: Examples, previous: Fit, split: Any, epochs: int | None
) -> Fit:
    model, marks = previous.model, previous.model.landmarks
    assert marks is not None
    old = continued_network(recipe, model)
    decoding, places = _grown_decoding(model.decoding, examples, split)
    is_new = ~np.isin(np.arange(decoding.n_outputs), places)
    marks = landmarks.taken(marks, places[marks.classes] >= 0)
    marks = replace(marks, classes=places[marks.classes])
    encoding, reach = _unbent(model.encoding, examples)

    plain = replace(
        recipe, class_weight=None, weight_decay=0.0, loss_goal=None, error_goal=None, device="cpu"
    )
    start = Fit(Model(encoding, (old,), decoding), previous.history)
    session = Session(plain, examples, False, start)
    data, classes = with_rehearsal(session, old, marks, places, is_new)
    setting = recipe.class_weight
    if isinstance(setting, Mapping):  # Sub-classes take their parent's weight.
        heirs = dict.fromkeys(decoding.classes[0][is_new].tolist(), setting.get(split, 1.0))
        setting = heirs | {label: weight for label, weight in setting.items() if label != split}
    by_class = datasets.class_weights(setting, decoding, classes)
    data = replace(data, weights=datasets.weighted_by_class(classes, by_class).weights)

    grow = enlarging.with_class_centres if decoding.centred else enlarging.with_gaussians
    network = grow(old, places, is_new, classes, session)
    session.previous = replace(start, model=replace(start.model, networks=(network,)))
    learner = Learner(session, "adam")
    assert isinstance(learner.solver, Adam)
    # A step moves a unit in proportion to its inputs.
    rate = learner.solver.rate * _RATE_SHARE * min(1, 8 / max(reach, 1))
    learner.solver = replace(learner.solver, rate=rate)
    exam = Exam(learner, old, places, is_new, classes, data.Y)
    fit = learner.finish(fine_tune(learner, data, epochs, exam))
    exam.warn_of_unlearned(learner.weights)

    given, rng = session.data, session.rng
    fresh = given.take(np.flatnonzero(is_new[given.Y[:, 0].astype(np.intp)]))
    width = marks.points.shape[1]
    rows = landmarks.counted_sample(fresh, decoding, width, len(fresh), rng, recipe.n_jobs)
    return replace(fit, model=replace(fit.model, landmarks=landmarks.extended(marks, rows, rng)))
