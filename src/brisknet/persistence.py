"""`save` and `load`, for every kind of model."""

from typing import Any

from brisknet.estimators import mlp
from brisknet.estimators.base import NetworkEstimator
from brisknet.model.atomic import FilePath
from brisknet.training.stored import KINDS, read_fit, write_fit


def save(model: Any, path: FilePath) -> None:
    """Write a fitted model to exactly `path`. A failure leaves any older file as it was."""
    if not isinstance(model, NetworkEstimator):
        raise TypeError(f"Can save a fitted {' or '.join(KINDS)}, not a {type(model).__name__}.")
    write_fit(path, *model._parts())


def load(path: FilePath) -> Any:
    """Read a model that `save` or the command wrote. No code in the file is run."""
    kind, recipe, fit = read_fit(path)
    return getattr(mlp, kind)._from_parts(recipe, fit)
