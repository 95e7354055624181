"""Checks the user's rows, targets and weights, and encodes them for the kernels."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from brisknet.core.backend import Dataset
from brisknet.core.objective import checked_weights
from brisknet.core.predictor import Predictor
from brisknet.model.decoding import Decoding
from brisknet.model.encoding import Encoding
from brisknet.model.intake import as_table, as_targets, pieces
from brisknet.model.model import Model
from brisknet.model.table import Table, is_sparse, positions
from brisknet.model.targets import checked_targets
from brisknet.ranks.peers import ALONE, Peers
from brisknet.text import listed
from brisknet.training.holdout import group_numbers

MAX_SPARSE_CELLS = 2_000_000_000


@dataclass(frozen=True)
class Examples:
    """Rows to learn from, still in the user's terms. Rows of weight 0 are already left out."""

    table: Table
    targets: list[np.ndarray]
    target_names: list[str] | None = None
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None  # If the rows are in their order.
    kept: np.ndarray | None = None  # Which of the user's rows these are, if weights left some out.
    peers: Peers = ALONE  # The holders of the table's other rows.

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: np.ndarray | slice) -> "Examples":
        weights, groups, times = (
            None if part is None else part[rows] for part in (self.weights, self.groups, self.times)
        )
        targets = [target[rows] for target in self.targets]
        table, names = self.table[rows], self.target_names
        return Examples(table, targets, names, weights, groups, times, None, self.peers)

    def in_order_of(self, names: Sequence[str] | None) -> "Examples":
        """With several named targets in this order."""
        if len(self.targets) == 1 or self.target_names is None or names is None:
            return self
        targets = [self.targets[n] for n in positions(names, self.target_names)]
        return replace(self, targets=targets, target_names=list(names))


def gather_examples(
    X: Any,
    y: Any,
    regression: bool,
    missing: tuple[str, ...],
    sample_weight: Any = None,
    groups: Any = None,
    names: Sequence[str] | None = None,
) -> Examples:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    table = as_table(X, names)
    n_rows, n_columns = table.shape
    if not (n_rows and n_columns):
        lacking = "sample" if n_columns else "feature"
        raise ValueError(
            f"Found array with 0 {lacking}(s) (shape={table.shape}) while a minimum of 1 is "
            "required."
        )
    if is_sparse(table.data) and n_rows * n_columns > MAX_SPARSE_CELLS:
        raise ValueError(
            f"Training makes a sparse X dense, and {n_rows:,} x {n_columns:,} is past the limit of "
            f"{MAX_SPARSE_CELLS:,} cells. Use fewer columns, or partial_fit on batches."
        )
    targets, target_names = as_targets(y)
    if not targets or len(targets[0]) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {len(targets[0]) if targets else 0}.")
    examples = Examples(
        table,
        checked_targets(targets, target_names, regression, missing),
        target_names,
        None if sample_weight is None else checked_weights(sample_weight, n_rows),
        None if groups is None else group_numbers(groups, n_rows),
    )
    if examples.weights is None or examples.weights.all():
        return examples
    return replace(examples[np.flatnonzero(examples.weights)], kept=examples.weights > 0)


def examples_for(model: Model, X: Any, y: Any) -> Examples:
    """Rows to judge a model on, with its columns and targets in its order."""
    encoding, decoding = model.encoding, model.decoding
    regression = decoding.task == "regression"
    rows = gather_examples(X, y, regression, encoding.missing, names=encoding.names)
    return rows.in_order_of(decoding.names)


def class_weights(
    setting: Mapping[Any, float] | str | None, decoding: Decoding, data: Dataset
) -> np.ndarray | None:
    """One weight for each class, or None if they count alike."""
    if setting is None:
        return None
    if decoding.task != "classification":
        raise ValueError("class_weight needs one target of classes. Use sample_weight instead.")
    labels = decoding.classes[0].tolist()
    if isinstance(setting, str):
        totals = data.class_totals(0, len(labels))
        return totals.sum() / len(labels) / np.where(totals > 0, totals, np.inf)
    unknown = [label for label in setting if label not in labels]
    if unknown and any(label not in setting for label in labels):
        raise ValueError(f"class_weight names {listed(unknown)}; the classes are {listed(labels)}.")
    return np.array([setting.get(label, 1.0) for label in labels], float)


def weighted_by_class(data: Dataset, weights: np.ndarray | None) -> Dataset:
    if weights is None:
        return data
    by_row = weights[data.Y[:, 0].astype(np.intp)]
    return replace(data, weights=by_row if data.weights is None else by_row * data.weights)


def warn_of_tiny_classes(decoding: Decoding, data: Dataset) -> None:
    if decoding.task == "classification":
        counts = data.class_totals(0, len(decoding.classes[0]), weighted=False)
        if tiny := decoding.classes[0][counts < 5].tolist():
            message = (
                f"Class {listed(tiny)} has fewer than 5 rows, too few to learn or validate well."
            )
            warnings.warn(message, UserWarning, stacklevel=4)


def warn_of_wild_targets(decoding: Decoding, data: Dataset) -> None:
    if decoding.task == "regression" and data.n_rows >= 50 and data.weights is None:
        for name, (centre, scale), column in zip(
            decoding.names or ["y"] * decoding.n_targets, decoding.units, data.Y.T, strict=True
        ):
            mean = float(data.peers.mean(column))
            wildest = max(data.peers.extremes(column), key=lambda y: abs(y - mean))
            variance = float(data.peers.mean(np.square(column - mean)))
            if (wildest - mean) ** 2 > 0.9 * data.n_rows * variance > 0:
                message = (
                    f"One value of {name!r}, {centre + scale * wildest:.6g}, lies so far from the "
                    "others that it rules the fit. If it is a mistake, leave its row out."
                )
                warnings.warn(message, UserWarning, stacklevel=4)


def encode(
    examples: Examples,
    encoding: Encoding,
    decoding: Decoding,
    dtype: np.dtype,
    n_jobs: int | None,
    in_place: bool = True,
) -> Dataset:
    """Rows are copied once, scaled, unless `in_place` is set and the kernels can read them."""
    table, Y = examples.table, decoding.encode(examples.in_order_of(decoding.names).targets, dtype)
    if in_place and len(table) and encoding.is_plain and isinstance(table.data, np.ndarray):
        X = encoding.slots(table)
        if X.dtype in (dtype, np.float64) and X.flags.c_contiguous:
            if np.isinf([np.fmin.reduce(X, axis=None), np.fmax.reduce(X, axis=None)]).any():
                encoding.refuse_infinity(X)
            return Dataset(X, Y, examples.weights, encoding.scaling, peers=examples.peers)
    X, at = np.empty((len(table), len(encoding.scaling)), dtype), 0
    for piece in pieces(table)[1]:
        X[at : at + len(piece)] = scaled(encoding, encoding.slots(piece), dtype, n_jobs)
        at += len(piece)
    return Dataset(X, Y, examples.weights, peers=examples.peers)


def scaled(
    encoding: Encoding, slots: np.ndarray, dtype: np.dtype, n_jobs: int | None
) -> np.ndarray:
    """Slots as the networks' first stage sees them."""
    try:
        return Predictor([], dtype, encoding.scaling).scaled(slots, n_jobs)
    except ValueError:
        encoding.refuse_infinity(slots)
        raise
