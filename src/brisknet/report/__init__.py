"""Plots of a fitted model or search, and one page that holds them all.

Each function but `write` and `permutation_importances` returns a Matplotlib figure. `X` and `y`
should be rows that the model was not trained on.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from brisknet.model.atomic import FilePath

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from brisknet.report.evidence import Evidence

__all__ = [
    "confusion_matrix",
    "consensus_curves",
    "error_surface",
    "importances",
    "learning_curves",
    "permutation_importances",
    "residuals",
    "write",
]


def _plots() -> Any:
    from brisknet.report import plots  # Matplotlib takes a third of a second.

    return plots


def _parts(model: Any) -> Any:
    if not hasattr(model, "_parts"):
        raise TypeError(f"Expected a fitted estimator or search, not a {type(model).__name__}.")
    return model._parts()


def _evidence(model: Any, X: Any, y: Any, train: tuple[Any, Any] | None = None) -> Evidence:
    from brisknet.report.evidence import baseline_outputs, gather
    from brisknet.training.data import examples_for

    recipe, fit, *_ = _parts(model)
    test, baselines = examples_for(fit.model, X, y), {}
    if train:
        regression = fit.model.decoding.task == "regression"
        baselines = baseline_outputs(recipe, examples_for(fit.model, *train), test, regression)
    return gather(fit.model, test, baselines, recipe.n_jobs)


def error_surface(search: Any) -> Figure:
    """The folds' mean held-out loss, by candidate and epoch."""
    _, _, *record = _parts(search)
    if not record:
        raise TypeError(f"Only a CrossStoppingSearch has an error surface, not {search!r}.")
    return _plots().error_surface(*record)


def consensus_curves(results: Mapping[str, Any]) -> Figure:
    """The objective and the disagreement by round, for labelled results of `consensus.fit`."""
    return _plots().consensus_curves(results)


def learning_curves(model: Any) -> Figure:
    return _plots().learning_curves(_parts(model)[1].history)


def confusion_matrix(model: Any, X: Any, y: Any) -> Figure:
    return _plots().confusion_matrices(_evidence(model, X, y))


def residuals(model: Any, X: Any, y: Any) -> Figure:
    return _plots().residuals(_evidence(model, X, y))


def permutation_importances(model: Any, X: Any, y: Any) -> dict[str | int, float]:
    """For each input, how much the loss rises when it is shuffled among the rows."""
    from brisknet.report import evidence
    from brisknet.training.data import examples_for

    trained = _parts(model)[1].model
    return evidence.importances(trained, examples_for(trained, X, y))


def importances(model: Any, X: Any, y: Any) -> Figure:
    return _plots().importances(permutation_importances(model, X, y))


def write(path: FilePath, model: Any, X: Any, y: Any, train: tuple[Any, Any] | None = None) -> None:
    """Write one self-contained HTML page. Give `train=(X, y)` to add baselines fitted on those."""
    from brisknet.report.page import write_page

    _, fit, *record = _parts(model)
    write_page(
        path, type(model).__name__, fit, next(iter(record), None), _evidence(model, X, y, train)
    )
