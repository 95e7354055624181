"""`save` and `load`, for every kind of model."""

from typing import Any

from brisknet.estimators.base import NetworkEstimator
from brisknet.estimators.mlp import MLPClassifier, MLPRegressor
from brisknet.estimators.rbf import RBFClassifier, RBFRegressor
from brisknet.estimators.search import CrossStoppingSearch
from brisknet.model.atomic import FilePath
from brisknet.selection import record

_KINDS: dict[str, type[NetworkEstimator]] = {
    kind.__name__: kind for kind in (MLPClassifier, MLPRegressor, RBFClassifier, RBFRegressor)
}


def save(model: Any, path: FilePath) -> None:
    """Write a fitted model to exactly `path`. A failure leaves any older file as it was."""
    if not isinstance(model, NetworkEstimator | CrossStoppingSearch):
        raise TypeError(
            f"Can save a fitted {', '.join(_KINDS)} or CrossStoppingSearch, not a "
            f"{type(model).__name__}."
        )
    record.write(path, *model._parts())


def load(path: FilePath) -> Any:
    """Read a model that `save` or the command wrote. No code in the file is run."""
    kind, recipe, fit, search = record.read(path)
    if search is None:
        return _KINDS[kind]._from_parts(recipe, fit)
    return CrossStoppingSearch._from_parts(_KINDS[kind], recipe, fit, search)
