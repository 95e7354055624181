"""Tables of scores for predictions."""

import warnings
from collections.abc import Sequence

import numpy as np

from brisknet.model import readout
from brisknet.model.cells import name_of
from brisknet.model.columns import Column
from brisknet.model.decoding import Decoding
from brisknet.model.model import Model
from brisknet.model.table import Table, Words
from brisknet.ranks.peers import ALONE, Peers
from brisknet.text import listed
from brisknet.training import scores

ScoreTable = tuple[list[str], list[list[str]]]  # A header and rows.


def model_outputs(model: Model, table: Table, n_jobs: int | None) -> list[np.ndarray]:
    """For each target, its predicted values or its (rows, classes) probabilities."""
    if model.decoding.task == "regression":
        return list(model.predict(table, n_jobs).reshape(len(table), model.decoding.n_targets).T)
    return _by_target(model.decoding, model.predict_proba(table, n_jobs))


def from_raw(decoding: Decoding, outputs: np.ndarray) -> list[np.ndarray]:
    """The same from networks' raw outputs."""
    if decoding.task == "regression":
        return list(decoding.in_units(outputs).T)
    return _by_target(decoding, readout.probabilities_of(decoding, outputs.astype(float)))


def _by_target(decoding: Decoding, probabilities: np.ndarray) -> list[np.ndarray]:
    if decoding.task == "classification":
        return [probabilities]
    return [np.column_stack([1 - p, p]) for p in probabilities.T]


def constant_outputs(
    decoding: Decoding, Y: np.ndarray, weights: np.ndarray | None, n_rows: int, peers: Peers = ALONE
) -> list[np.ndarray]:
    """The mean of some encoded targets, or their classes' shares, for every row."""
    if decoding.task == "regression":
        return from_raw(decoding, np.tile(peers.mean(Y, weights), (n_rows, 1)))
    pairs = zip(Y.T.astype(np.intp), decoding.classes, strict=True)
    counts = [peers.tally(numbers, weights, len(classes)) for numbers, classes in pairs]
    return [np.tile(count / count.sum(), (n_rows, 1)) for count in counts]


def class_numbers(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Labels that the model never saw get the next number, and so count as mistakes."""
    column = Column("", "category", tuple(map(name_of, classes.tolist())))
    numbers = column.read(labels if labels.dtype.kind in "iu" else Words.of(labels.tolist()), ())[0]
    return np.nan_to_num(numbers, nan=len(classes)).astype(np.intp)


def chosen(probabilities: np.ndarray, threshold: float | None) -> np.ndarray:
    if probabilities.shape[1] == 2:
        return (probabilities[:, 1] > (threshold or 0.5)).astype(np.intp)
    return probabilities.argmax(axis=1)


def _value_scores(
    truth: np.ndarray, values: np.ndarray, weights: np.ndarray | None, peers: Peers
) -> dict[str, float]:
    return {
        "RMSE": np.sqrt(peers.mean((truth - values) ** 2, weights)),
        "mean absolute error": peers.mean(np.abs(truth - values), weights),
        "R2": scores.r_squared(truth, values, weights, peers),
    }


def _class_scores(
    truth: np.ndarray,
    probabilities: np.ndarray,
    weights: np.ndarray | None,
    labels: list[object],
    threshold: float | None,
    peers: Peers,
) -> dict[str, float]:
    predicted = chosen(probabilities, threshold)
    found = {
        "accuracy": peers.mean(truth == predicted, weights),
        "balanced accuracy": scores.balanced_accuracy(truth, predicted, weights, peers),
        "log loss": scores.log_loss(truth, np.pad(probabilities, [(0, 0), (0, 1)]), weights, peers),
    }
    if len(labels) == 2 and peers.size == 1:  # It ranks all the rows.
        precision = scores.average_precision(truth == 1, probabilities[:, 1], weights)
        found[f"average precision for {labels[1]!r}"] = precision
    return found


def score_tables(
    decoding: Decoding,
    truths: Sequence[np.ndarray],
    outputs: dict[str, list[np.ndarray]],
    weights: np.ndarray | None = None,
    peers: Peers = ALONE,
) -> list[ScoreTable]:
    """One table for each target, with a column for each entry of `outputs`."""
    tables = []
    for number, (name, truth) in enumerate(zip(decoding.target_names, truths, strict=True)):
        if decoding.task == "regression":
            found = [
                _value_scores(truth, each[number], weights, peers) for each in outputs.values()
            ]
        else:
            classes = decoding.classes[number]
            numbers, labels = class_numbers(truth, classes), classes.tolist()
            if unknown := sorted(set(truth[numbers == len(classes)].tolist())):
                message = f"the model never saw the class {listed(unknown)}"
                warnings.warn(
                    f"{message}; those rows count as mistakes.", UserWarning, stacklevel=2
                )
            found = [
                _class_scores(numbers, each[number], weights, labels, decoding.threshold, peers)
                for each in outputs.values()
            ]
        rows = [[score, *(figure(each[score]) for each in found)] for score in found[0]]
        tables.append(([name, *outputs], rows))
    return tables


def figure(value: float) -> str:
    if np.isnan(value):
        return "-"
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 100 else f"{value:.6g}"
