"""A trained model as plain data, and prediction from it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from brisknet.core.network import Network
from brisknet.model import readout
from brisknet.model.columns import Column
from brisknet.model.decoding import Decoding
from brisknet.model.encoding import Encoding
from brisknet.model.intake import pieces
from brisknet.model.landmarks import Landmarks, remoteness
from brisknet.model.table import Table, is_sparse

if TYPE_CHECKING:
    from brisknet.core.predictor import Predictor
    from brisknet.core.sparse import SparseStart

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_PLAIN_ROWS = 1 << 20  # Rows that are read in place go in larger pieces than those that are copied.

Step = Callable[["Predictor", np.ndarray, int | None], np.ndarray]


@dataclass(frozen=True, eq=False)
class Model:
    """One encoding, networks whose raw outputs are averaged, and one decoding."""

    encoding: Encoding
    networks: tuple[Network, ...]
    decoding: Decoding
    landmarks: Landmarks | None = None

    def predict(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        """Labels, or values in the target's units: (rows,), or (rows, targets) if several."""
        step = {"regression": self._values, "classification": self._classes}
        found = self._apply(step.get(self.decoding.task, self._labels), X, n_jobs)
        return found[:, 0] if found.shape[1:] == (1,) else found

    def predict_proba(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        """(rows, classes); for multi-label, each target's probability of its second class."""
        if self.decoding.task == "regression":
            raise ValueError("A regression has no probabilities.")
        return self._apply(self._shares, X, n_jobs)

    def jacobian(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        """(rows, targets, columns): a regression's derivatives, in the user's units."""
        return self._apply(self._slopes, X, n_jobs)

    def novelty(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        """(rows,) how remote from the landmarks each is. Usual rows score up to 1."""
        if self.landmarks is None:
            raise ValueError("Only an RBF model has a novelty score.")
        return self._of_landmarks._apply(remoteness, X, n_jobs) / self.landmarks.radius

    def predict_or(self, X: Any, unknown: Any, n_jobs: int | None = None) -> np.ndarray:
        """Labels, with `unknown` for rows whose novelty is above 1."""
        labels, word = self.predict(X, n_jobs), np.asarray(unknown)
        if word.ndim:
            raise ValueError(f"unknown must be one label, not {unknown!r}.")
        kinds = {labels.dtype.kind, word.dtype.kind}
        alike = len(kinds) == 1 or kinds <= set("iuf")  # NumPy would turn numbers into text.
        labels = labels.astype(np.result_type(labels, word) if alike else object)
        labels[self.novelty(X, n_jobs) > 1] = unknown
        return labels

    def uncovered(self, X: Any) -> np.ndarray:
        """(rows,) the number of a row's first slot that training never covered, or -1."""
        return self._by_pieces(self.encoding.uncovered, X)

    def out_of_range(self, X: Any) -> np.ndarray:
        if (rows := self._filled_cells(X)) is not None:
            return self.encoding.filled_out_of_range(rows)
        return self._by_pieces(lambda slots: self.encoding.uncovered(slots) >= 0, X)

    def on_slots(self) -> Model:
        """The same model for rows that `encoding.slots` has read already."""
        if self.encoding.is_plain:
            return self
        columns = tuple(Column(column.name) for column in self.encoding.slot_columns)
        return replace(self, encoding=replace(self.encoding, columns=columns, missing=()))

    def with_threshold(self, threshold: float | None) -> Model:
        return replace(self, decoding=replace(self.decoding, threshold=threshold))

    def _values(self, predictor: Predictor, slots: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return predictor.in_units(slots, n_jobs, self.decoding.units)

    def _classes(self, predictor: Predictor, slots: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return readout.classes(self.decoding, predictor, slots, n_jobs, self.decoding.classes[0])

    def _shares(self, predictor: Predictor, slots: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return readout.probabilities(self.decoding, predictor, slots, n_jobs)

    def _second(self, predictor: Predictor, slots: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return readout.second_labels(self.decoding, predictor, slots, n_jobs)

    def _labels(self, predictor: Predictor, slots: np.ndarray, n_jobs: int | None) -> np.ndarray:
        second = self._second(predictor, slots, n_jobs)
        labels = [pair.take(second[:, i]) for i, pair in enumerate(self.decoding.classes)]
        mixed = len({pair.dtype.kind for pair in self.decoding.classes}) > 1
        return np.stack(labels, axis=1, dtype=object if mixed else None)

    def _slopes(self, predictor: Predictor, slots: np.ndarray, n_jobs: int | None) -> np.ndarray:
        parts = [
            self.encoding.by_column(predictor.slopes(slots, n_jobs, target), scale)
            for target, (_, scale) in enumerate(self.decoding.units)
        ]
        return np.stack(parts, axis=1) if len(parts) > 1 else parts[0][:, None]

    def _are_slots(self, X: Any) -> bool:
        plain = type(X) is np.ndarray and X.shape[1:] == self._plain_shape
        return plain and (X.dtype is _FLOAT32 or X.dtype is _FLOAT64)

    def _apply(self, step: Step, X: Any, n_jobs: int | None) -> np.ndarray:
        if (plain := self._are_slots(X)) and len(X) <= _PLAIN_ROWS:
            return self._run(step, X, n_jobs)
        rows = None if plain or step == self._slopes else self._filled_cells(X)
        if rows is not None and (start := self._sparse) is not None:
            rest = start.predictors[rows.dtype != _FLOAT32]
            return np.concatenate([step(rest, own, n_jobs) for own in start.outputs(rows, n_jobs)])
        size = max(_PLAIN_ROWS // self.decoding.n_outputs, 256) if plain else None
        return self._by_pieces(lambda slots: self._run(step, slots, n_jobs), X, size)

    def _filled_cells(self, X: Any) -> Any:
        """X as CSR with each cell once, if it is sparse and need not be made dense."""
        X = X.data if isinstance(X, Table) and X.names is None else X
        if not (is_sparse(X) and self.encoding.is_plain and X.ndim == 2):
            return None
        from brisknet.core import sparse

        if not sparse.suits(X := X.tocsr(), len(self.encoding.columns)):
            return None
        if not X.has_canonical_format:
            (X := X.copy()).sum_duplicates()
        return X

    def _by_pieces(
        self, function: Callable[[np.ndarray], np.ndarray], X: Any, size: int | None = None
    ) -> np.ndarray:
        if self._are_slots(X) and len(X) <= (size or _PLAIN_ROWS):
            return function(X)
        n_rows, tables = pieces(X, self.encoding.names, size)
        first = function(self.encoding.slots(next(tables)))
        if len(first) == n_rows:
            return first
        out, at = np.empty((n_rows, *first.shape[1:]), first.dtype), len(first)
        out[:at] = first
        for table in tables:
            out[at : at + len(table)] = function(self.encoding.slots(table))
            at += len(table)
        return out

    def _run(self, step: Step, slots: np.ndarray, n_jobs: int | None) -> np.ndarray:
        try:
            return step(self._narrow if slots.dtype == _FLOAT32 else self._wide, slots, n_jobs)
        except ValueError:
            self.encoding.refuse_infinity(slots)
            raise

    def _predictor(self, dtype: np.dtype) -> Predictor:
        from brisknet.core.predictor import Predictor  # Loads Numba, which reading a file need not.

        return Predictor(self.networks, dtype, self.encoding.scaling)

    @cached_property
    def _narrow(self) -> Predictor:
        return self._predictor(self.networks[0].dtype)

    @cached_property
    def _wide(self) -> Predictor:
        """float64 rows are predicted in float64, so that finite differences see a slope."""
        return self._predictor(_FLOAT64)

    @cached_property
    def _sparse(self) -> SparseStart | None:
        """A subclass has its own way to predict."""
        from brisknet.core.sparse import float_start

        return float_start(self.networks, self.encoding.scaling) if type(self) is Model else None

    @cached_property
    def _of_landmarks(self) -> Model:
        assert self.landmarks is not None
        return Model(self.encoding, (self.landmarks.network,), self.decoding)

    @cached_property
    def _plain_shape(self) -> tuple[int] | None:
        return (len(self.encoding.columns),) if self.encoding.is_plain else None

    def __getstate__(self) -> dict[str, Any]:
        """The plain data, without the cached predictors and their compiled code."""
        return {field.name: getattr(self, field.name) for field in fields(self)}
