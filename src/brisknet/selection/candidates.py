"""The candidates of a search: the user's grid, or ours for this data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from brisknet.core.backend import check_curvature_size
from brisknet.selection.grids import default_grid
from brisknet.selection.settings import SearchSettings
from brisknet.text import listed
from brisknet.training import auto
from brisknet.training.data import Examples
from brisknet.training.learner import Learner
from brisknet.training.recipe import SECOND_ORDER, Recipe, setting_names
from brisknet.training.session import Session

MAX_CANDIDATES = 2000
# The loss cannot compare values of these; those after them change how rows are encoded.
LOSS_SETTINGS = ("loss", "output_activation", "class_weight", "threshold")
_SESSION_SETTINGS = (
    *LOSS_SETTINGS,
    "clip",
    "missing_values",
    "date_order",
    "dtype",
    "has_class_centres",
)
_REPLACED = (
    "early_stopping",
    "validation_fraction",
    "holdout",
    "refit",
    "warm_start",
    "n_jobs",
    "device",
)


def _items(values: Any) -> Any:
    return values.tolist() if isinstance(values, np.ndarray) else values


def expanded(grid: Any, known: set[str]) -> list[dict[str, Any]]:
    """Every combination, in the order of scikit-learn's `ParameterGrid`."""
    parts = [grid] if isinstance(grid, Mapping) else grid
    if not (isinstance(parts, Sequence) and parts and all(isinstance(p, Mapping) for p in parts)):
        raise ValueError(f"param_grid must be a dict of lists, or a list of those, not {grid!r}.")
    for name, values in (item for part in parts for item in part.items()):
        if name not in known:
            raise ValueError(f"param_grid names {name!r}, which is not a setting of the estimator.")
        if name in _REPLACED:
            raise ValueError(f"param_grid names {name!r}, which has no effect in a search.")
        if (
            isinstance(values, str)
            or not isinstance(values, Sequence | np.ndarray)
            or not len(values)
        ):
            raise ValueError(f"param_grid needs a list of values for {name!r}, not {values!r}.")
    count = sum(math.prod(map(len, part.values())) for part in parts)
    if count > MAX_CANDIDATES:
        raise ValueError(f"param_grid has {count:,} candidates; the limit is {MAX_CANDIDATES:,}.")
    return [
        dict(zip(sorted(part), values, strict=True))
        for part in parts
        for values in product(*(_items(part[name]) for name in sorted(part)))
    ]


def candidates(
    recipe: Recipe, settings: SearchSettings, examples: Examples, regression: bool
) -> tuple[list[Learner], list[dict[str, Any]]]:
    """A blank learner for each candidate within `max_weights`, and the settings that make it."""
    sessions: dict[str, Session] = {}

    def learner(params: dict[str, Any]) -> Learner:
        own = replace(recipe, **params)
        key = repr([getattr(own, name) for name in _SESSION_SETTINGS])
        if key not in sessions:
            sessions[key] = Session(own, examples, regression, None)
        return Learner(sessions[key], auto.first_solver(own, searching=True), own)

    if settings.grid is None:
        grid, learners = zip(*default_grid(recipe, learner, settings.max_weights), strict=True)
    else:
        grid = tuple(expanded(settings.grid, setting_names(recipe.model, regression)))
        learners = tuple(map(learner, grid))
    sizes = [each.network.n_weights for each in learners]
    kept = [n for n, size in enumerate(sizes) if size <= (settings.max_weights or size)]
    if not kept and recipe.has_gaussians and recipe.learn_metric:
        raise ValueError(
            f"No candidate fits in max_weights={settings.max_weights:,}. A learned metric takes a "
            "weight for each pair of inputs: use learn_metric=False, or fewer columns or centres."
        )
    if not kept:
        raise ValueError(
            f"No candidate fits in max_weights={settings.max_weights:,}; they have "
            f"{listed(sorted(set(sizes)))} weights. Use fewer columns or smaller layers."
        )
    for number in kept:
        if learners[number].recipe.solver in SECOND_ORDER:
            check_curvature_size(learners[number].network)
    return [learners[n] for n in kept], [grid[n] for n in kept]
