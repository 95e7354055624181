"""From a recipe, a search's settings and rows to the problem that the workers get."""

from numbers import Integral

import numpy as np

from brisknet.selection import folds as folding
from brisknet.selection.candidates import LOSS_SETTINGS, candidates
from brisknet.selection.metrics import named_metrics, usual_score
from brisknet.selection.problem import Problem
from brisknet.selection.settings import SearchSettings
from brisknet.text import listed
from brisknet.training.data import Examples
from brisknet.training.holdout import copy_groups
from brisknet.training.recipe import Recipe
from brisknet.training.session import Session


def make_problem(
    recipe: Recipe,
    settings: SearchSettings,
    examples: Examples,
    regression: bool,
    drawn_seed: int | None = None,
) -> Problem:
    """`drawn_seed` is that of an earlier run, for a recipe whose own would differ each time."""
    if len(examples) < 2:
        raise ValueError("A search needs at least 2 rows, but X has 1 sample.")
    seed = int(recipe.generator().integers(2**63))
    if drawn_seed is not None and not isinstance(recipe.random_state, Integral):
        seed = drawn_seed
    learners, params = candidates(recipe, settings, examples, regression)
    session = learners[0].session
    folds = _folds(recipe, settings, examples, session, seed)
    classes = (
        session.data.Y[:, 0].astype(np.intp) if session.decoding.task == "classification" else None
    )
    if classes is not None:
        weighted = any(each.recipe.class_weight is not None for each in learners)
        folds = folding.without_unlearnable(folds, classes, weighted)

    tested = session.truth(np.concatenate([fold.test for fold in folds]))
    scoring, known = settings.scoring, named_metrics(session.decoding, *tested)
    metric = known.get(scoring or "", settings.metric)
    if scoring is not None and metric is None:
        raise ValueError(
            f"For this target, scoring must be one of {listed([*known])}, not {scoring!r}."
        )
    by_row = scoring in (None, "accuracy", "balanced_accuracy")
    if classes is not None and not by_row and any(np.ptp(classes[f.test]) == 0 for f in folds):
        raise ValueError(
            f"scoring={scoring!r} has no value on some fold, which holds only one class. Use "
            "fewer folds, or another scoring."
        )
    losses = {repr([getattr(each.recipe, name) for name in LOSS_SETTINGS]) for each in learners}
    if metric is None and len(losses) > 1:  # Unlike losses cannot be compared.
        metric, scoring = usual_score, "R2" if regression else "accuracy"
    return Problem(learners, params, folds, seed, metric, scoring)


def _folds(
    recipe: Recipe, settings: SearchSettings, examples: Examples, session: Session, seed: int
) -> list[folding.Fold]:
    data, groups = session.data, examples.groups
    if not isinstance(settings.cv, Integral):
        kept = np.ones(len(data), bool) if examples.kept is None else examples.kept
        folds = folding.given_folds(settings.cv, kept, groups)
    elif recipe.holdout == "tail":
        folds = folding.forward_folds(len(data), int(settings.cv), examples.times, groups)
    else:
        classes = data.Y[:, 0] if session.decoding.task == "classification" else None
        groups = copy_groups(data.X, data.Y) if groups is None else groups
        rng = np.random.default_rng(seed)
        folds = folding.random_folds(len(data), int(settings.cv), rng, classes, groups)
    folding.check_count(len(folds))
    return folds
