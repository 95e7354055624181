"""Tables of scores for predictions."""

from collections.abc import Sequence

import numpy as np

from brisknet.cli.console import notice, show_table
from brisknet.cli.describe import target_names
from brisknet.model.cells import name_of
from brisknet.model.columns import Column
from brisknet.model.decoding import Decoding
from brisknet.model.model import Model
from brisknet.model.table import Table, Words, listed
from brisknet.training import scores


def model_outputs(model: Model, table: Table, n_jobs: int | None) -> list[np.ndarray]:
    """For each target, its predicted values or its (rows, classes) probabilities."""
    if model.decoding.task == "regression":
        return list(model.predict(table, n_jobs).reshape(len(table), -1).T)
    probabilities = model.predict_proba(table, n_jobs)
    if model.decoding.task == "classification":
        return [probabilities]
    return [np.column_stack([1 - p, p]) for p in probabilities.T]


def trivial_outputs(
    decoding: Decoding, targets: Sequence[np.ndarray], weights: np.ndarray | None, n_rows: int
) -> list[np.ndarray]:
    """The training mean, or the classes' shares, for every row."""
    if decoding.task == "regression":
        return [np.full(n_rows, centre) for centre, _ in decoding.units]
    numbers = decoding.encode(targets, np.dtype(np.intp)).T
    counts = [
        np.bincount(n, weights, len(c)) for n, c in zip(numbers, decoding.classes, strict=True)
    ]
    return [np.tile(count / count.sum(), (n_rows, 1)) for count in counts]


def _class_numbers(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Labels that the model never saw get the next number, and so count as mistakes."""
    column = Column("", "category", tuple(map(name_of, classes.tolist())))
    numbers = np.nan_to_num(column.read(Words.of(labels.tolist()), ())[0], nan=len(classes)).astype(
        np.intp
    )
    unknown = numbers == len(classes)
    if unknown.any():
        found = listed(sorted(set(labels[unknown].tolist())))
        notice(f"the model never saw the class {found}; those rows count as mistakes.")
    return numbers


def _value_scores(
    truth: np.ndarray, values: np.ndarray, weights: np.ndarray | None
) -> dict[str, float]:
    return {
        "RMSE": np.sqrt(np.average((truth - values) ** 2, weights=weights)),
        "mean absolute error": np.average(np.abs(truth - values), weights=weights),
        "R2": scores.r_squared(truth, values, weights),
    }


def _class_scores(
    truth: np.ndarray,
    probabilities: np.ndarray,
    weights: np.ndarray | None,
    labels: list[object],
    threshold: float | None,
) -> dict[str, float]:
    two = len(labels) == 2
    chosen = probabilities[:, 1] > (threshold or 0.5) if two else probabilities.argmax(axis=1)
    found = {
        "accuracy": np.average(truth == chosen, weights=weights),
        "balanced accuracy": scores.balanced_accuracy(truth, chosen, weights),
        "log loss": scores.log_loss(truth, np.pad(probabilities, [(0, 0), (0, 1)]), weights),
    }
    if two:
        precision = scores.average_precision(truth == 1, probabilities[:, 1], weights)
        found[f"average precision for {labels[1]!r}"] = precision
    return found


def show_scores(
    decoding: Decoding,
    truths: Sequence[np.ndarray],
    outputs: dict[str, list[np.ndarray]],
    weights: np.ndarray | None = None,
) -> None:
    """One table for each target, with a column for each entry of `outputs`."""
    for number, (name, truth) in enumerate(zip(target_names(decoding), truths, strict=True)):
        if decoding.task == "regression":
            found = [_value_scores(truth, each[number], weights) for each in outputs.values()]
        else:
            classes = decoding.classes[number]
            numbers, labels = _class_numbers(truth, classes), classes.tolist()
            found = [
                _class_scores(numbers, each[number], weights, labels, decoding.threshold)
                for each in outputs.values()
            ]
        rows = [[score, *(_figure(each[score]) for each in found)] for score in found[0]]
        show_table([name, *outputs], rows, numbers=True)


def _figure(value: float) -> str:
    if np.isnan(value):
        return "-"
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 100 else f"{value:.6g}"
