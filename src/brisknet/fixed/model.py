"""`FixedModel`: a model whose network computes in integers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from brisknet.core.integers import IntegerNetwork
from brisknet.model import readout
from brisknet.model.decoding import SQUASHED_RANGES
from brisknet.model.model import Model
from brisknet.training.data import examples_for
from brisknet.training.scores import r_squared

if TYPE_CHECKING:
    from brisknet.core.integer_predictor import IntegerPredictor
    from brisknet.core.sparse import SparseStart


@dataclass(frozen=True, eq=False, kw_only=True)
class FixedModel(Model):
    """What `quantize` returns. It predicts from raw rows, with the bits of the C and the circuit.

    Attributes
    ----------
    integers : the network, as plain data. Its `run` goes from input codes to outputs.
    loss : how it differs from the float model on the calibration rows
    """

    integers: IntegerNetwork
    loss: dict[str, float]

    def __post_init__(self) -> None:
        decoding, network = self.decoding, self.integers
        if decoding.squash and decoding.threshold and decoding.task == "classification":
            raise ValueError("In fixed point, a threshold needs a classifier with loss='log_loss'.")
        shape = len(network.inputs.readings), network.n_outputs
        if shape != (len(self.encoding.scaling), decoding.n_outputs):
            raise ValueError("The network does not match the columns and the targets.")

    @property
    def classes_(self) -> np.ndarray:
        return self.decoding.column_labels

    @cached_property
    def threshold(self) -> int:
        """An output above this gives the second of two labels."""
        level = self.decoding.logit
        if self.decoding.squash:
            low, high = SQUASHED_RANGES[self.decoding.squash]
            level = low + (high - low) * (self.decoding.threshold or 0.5)
        return min(max(math.floor(level / self.integers.scales[0]), 1 - 2**31), 2**31 - 1)

    def encode(self, X: Any) -> np.ndarray:
        """(rows, inputs): the codes that go into the C function or the circuit."""
        return self._by_pieces(lambda slots: self._own.codes(slots, None), X)

    def outputs(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        """(rows, outputs): the integers that come out of them."""
        return self._apply(lambda own, slots, jobs: own.outputs(slots, jobs), X, n_jobs)

    def score(self, X: Any, y: Any) -> float:
        """Accuracy or mean R², as the float model's."""
        rows = examples_for(self, X, y)
        found = self.predict(rows.table).reshape(len(rows), -1).T
        pairs = [*zip(rows.targets, found, strict=True)]
        if self.decoding.task == "regression":
            return float(np.mean([r_squared(*pair) for pair in pairs]))
        return float(np.all([np.equal(*pair, dtype=object) for pair in pairs], axis=0).mean())

    def jacobian(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        raise ValueError("A fixed-point model moves in steps. Ask the float model for slopes.")

    def report(self) -> str:
        """The formats, and the accuracy that was lost."""
        from brisknet.fixed.report import lines

        return "\n".join(lines(self))

    def __repr__(self) -> str:
        network = self.integers
        return f"<FixedModel of {network.bits} bits, {network.n_multiplies:,} weights>"

    @cached_property
    def _own(self) -> IntegerPredictor:
        from brisknet.core.integer_predictor import IntegerPredictor

        return IntegerPredictor(self.integers)

    @cached_property
    def _sparse(self) -> SparseStart:
        from brisknet.core.sparse import integer_start

        return integer_start(self.integers)

    def _run(self, step: Any, slots: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return step(self._own, slots, n_jobs)

    def _values(self, own: Any, slots: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return own.values(slots, n_jobs)

    def _classes(self, own: Any, slots: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return own.classes(slots, n_jobs, self.decoding.classes[0], self.threshold)

    def _shares(self, own: Any, slots: np.ndarray, n_jobs: int | None) -> np.ndarray:
        values = own.values(slots, n_jobs)
        if self.decoding.squash:
            values = np.clip(values, *SQUASHED_RANGES[self.decoding.squash])
        return readout.probabilities_of(self.decoding, values)

    def _second(self, own: Any, slots: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return own.outputs(slots, n_jobs) > self.threshold
