"""The target's side of a model: labels and units to training targets, and back."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from brisknet.model.table import distinct
from brisknet.text import listed

TASKS = ("regression", "classification", "multilabel")
MAX_CLASSES = 10_000
SQUASHED_RANGES = {"logistic": (0.0, 1.0), "tanh": (-1.0, 1.0)}
_ROWS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Decoding:
    task: str
    names: tuple[str, ...] | None = None
    classes: tuple[np.ndarray, ...] = ()  # Sorted labels, for each target.
    units: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))  # Centre and scale of each.
    threshold: float | None = None  # For the second of two classes; None is 0.5.
    squash: str | None = None  # A classifier's output activation, if it learns by squared error.
    centred: bool = False  # Each class has a centre, and so an output, even if there are only two.

    def __post_init__(self) -> None:
        if self.centred and self.task != "classification":
            raise ValueError(
                "Dense layers under class centres need one target of classes. Leave the hidden "
                "layers out."
            )
        if self.threshold is None:
            return
        if not (isinstance(self.threshold, float | np.floating) and 0 < self.threshold < 1):
            raise ValueError(f"threshold must be between 0 and 1, not {self.threshold!r}.")
        if self.task == "regression" or len(self.classes[0]) > 2:
            raise ValueError("threshold needs a target with two classes, or multi-label targets.")

    @property
    def logit(self) -> float:
        """The raw output above which the second of two classes is chosen."""
        return 0.0 if self.threshold is None else math.log(self.threshold / (1 - self.threshold))

    @property
    def n_targets(self) -> int:
        return len(self.classes) or len(self.units)

    @property
    def target_names(self) -> list[str]:
        if self.names is not None:
            return list(self.names)
        return [f"prediction{n + 1 if self.n_targets > 1 else ''}" for n in range(self.n_targets)]

    @property
    def column_labels(self) -> np.ndarray:
        """Of the probabilities: the classes, or for multi-label the targets' numbers."""
        return self.classes[0] if len(self.classes) == 1 else np.arange(len(self.classes))

    @property
    def plain_labels(self) -> list[Any]:
        """Every target's, for an export. Times and bytes become text."""
        parts = (own.astype(str) if own.dtype.kind in "Mm" else own for own in self.classes)
        labels = (label for own in parts for label in own.tolist())
        return [x.decode(errors="backslashreplace") if isinstance(x, bytes) else x for x in labels]

    @property
    def loss(self) -> str:
        if self.task == "regression" or self.squash:
            return "squared_error"
        softmax = self.centred or len(self.classes[0]) > 2
        return "softmax_cross_entropy" if softmax else "binary_cross_entropy"

    @property
    def n_outputs(self) -> int:
        per_class = self.task == "classification" and self.loss != "binary_cross_entropy"
        return len(self.classes[0]) if per_class else self.n_targets

    def in_units(self, scaled: np.ndarray) -> np.ndarray:
        """A regression's (rows, targets) values, from raw outputs or the result of `encode`."""
        return self.units[:, 0] + self.units[:, 1] * scaled

    def wanted_outputs(self, Y: np.ndarray) -> np.ndarray:
        """The result of `encode` as the loss reads it."""
        if self.squash is None:
            return Y
        chosen = np.arange(self.n_outputs) == Y if self.task == "classification" else Y == 1
        return np.array(SQUASHED_RANGES[self.squash], Y.dtype).take(chosen)

    def encode(self, targets: Sequence[np.ndarray], dtype: np.dtype) -> np.ndarray:
        """(rows, targets): scaled values, or class numbers, from `checked_targets`."""
        if len(targets) != self.n_targets:
            raise ValueError(f"y has {len(targets)} targets, but the model has {self.n_targets}.")
        Y = np.empty((len(targets[0]), len(targets)), dtype)
        for at in range(0, len(Y), _ROWS_AT_ONCE):
            rows = slice(at, at + _ROWS_AT_ONCE)
            for number, target in enumerate(targets):
                if self.task == "regression":
                    centre, scale = self.units[number]
                    Y[rows, number] = (target[rows].astype(np.float64) - centre) / scale
                else:
                    Y[rows, number] = _class_numbers(target[rows], self.classes[number])
        return Y


def distinct_labels(labels: np.ndarray) -> list[Any]:
    return (
        [*dict.fromkeys(labels.tolist())] if labels.dtype == object else distinct(labels).tolist()
    )


def _class_numbers(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    known = {label: number for number, label in enumerate(classes.tolist())}
    if labels.dtype == classes.dtype != object:
        numbers = np.searchsorted(classes, labels)
        numbers[classes.take(numbers, mode="clip") != labels] = -1
    else:
        numbers = np.array([known.get(label, -1) for label in labels.tolist()])
    if unknown := distinct_labels(labels[numbers < 0]):
        raise ValueError(f"y holds {listed(unknown)}; the model's classes are {listed([*known])}.")
    return numbers
