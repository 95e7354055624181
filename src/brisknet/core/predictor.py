"""Runs networks over rows that are read in place, tile by tile."""

from collections.abc import Sequence

import numpy as np

from brisknet.core import threads
from brisknet.core.engine import Engine, plan_for
from brisknet.core.network import Network
from brisknet.core.windows import Windows
from brisknet.kernels import codes, layout
from brisknet.kernels.records import Job, Layer


class Predictor:
    """The mean output of some networks, computed in `dtype`.

    `scaling` is (columns, 3): each column's centre, 1 / scale and clip. With no networks, the
    scaled columns are the outputs. During `training` the helper threads are awake, so less work
    repays them.
    """

    def __init__(
        self,
        networks: Sequence[Network],
        dtype: np.dtype,
        scaling: np.ndarray | None = None,
        training: bool = False,
    ) -> None:
        self._n_columns = networks[0].n_columns if scaling is None else len(scaling)
        shapes = {(network.n_columns, network.n_outputs) for network in networks}
        if len(shapes) > 1 or any(n_columns != self._n_columns for n_columns, _ in shapes):
            raise ValueError("The networks and the scaling disagree on their columns or outputs.")
        self._scaling = None
        if scaling is not None:
            self._scaling = np.array(scaling, np.float64, order="C").reshape(self._n_columns, 3)
        self._engine = Engine(plan_for(self._n_columns, networks, dtype), dtype)
        self._n_outputs = self._engine.plan.n_outputs or self._n_columns
        self._weights = layout.padded([net.checked(net.weights) for net in networks], dtype)
        self.dtype, self._training = dtype, training
        self._lone_row = self._engine.split(1, 1)

    def set_weights(self, weights: np.ndarray) -> None:
        """Replace the networks' weights, one network's after another's."""
        self._weights[: self._engine.plan.n_weights] = weights

    def scaled(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """The columns as the networks' first stage sees them."""
        return self._run(X, n_jobs, codes.SCALED, np.empty(X.shape, self.dtype))

    def outputs(self, X: np.ndarray, n_jobs: int | None, loss: str = "squared_error") -> np.ndarray:
        """The outputs after the link of `loss`: as they are, or as probabilities."""
        out = np.empty((len(X), self._n_outputs), self.dtype)
        return self._run(X, n_jobs, codes.OUTPUTS, out, codes.LOSSES[loss])

    def class_probabilities(self, X: np.ndarray | Windows, n_jobs: int | None) -> np.ndarray:
        """Softmax of the outputs. One output is the logit of the second of two classes."""
        pair = self._n_outputs == 1
        out = np.empty((len(X), self._n_outputs + pair), self.dtype)
        return self._run(X, n_jobs, codes.OUTPUTS, out, codes.SOFTMAX, choice=pair)

    def classes(
        self, X: np.ndarray | Windows, n_jobs: int | None, labels: np.ndarray, logit: float
    ) -> np.ndarray:
        """The label of the largest output; with one output, the second if it exceeds `logit`."""
        pair = self._n_outputs == 1
        if labels.shape != (self._n_outputs + pair,):
            raise ValueError(f"{len(labels)} labels do not match {self._n_outputs} outputs.")
        if labels.itemsize != 8 or labels.dtype.hasobject:  # The kernel copies 8 plain bytes.
            return labels.take(
                self.classes(X, n_jobs, np.arange(len(labels), dtype=np.int64), logit)
            )
        out, settings = np.empty(len(X), labels.dtype), np.array(logit, np.float64)
        return self._run(
            X, n_jobs, codes.LARGEST, out, settings=settings, choice=pair, labels=labels.copy()
        )

    def in_units(self, X: np.ndarray, n_jobs: int | None, units: np.ndarray) -> np.ndarray:
        """Centre + scale x output, in float64. `units` is (outputs, 2)."""
        units = np.ascontiguousarray(units, np.float64).reshape(self._n_outputs, 2)
        return self._run(
            X, n_jobs, codes.UNITS, np.empty((len(X), self._n_outputs)), settings=units
        )

    def nearest(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """(rows, 2): the least of a last layer's distances, and their harmonic mean."""
        return self._run(X, n_jobs, codes.NEAREST, np.empty((len(X), 2), self.dtype))

    def features(self, X: np.ndarray, n_jobs: int | None, layer: int) -> np.ndarray:
        """The inputs of one layer of a lone network."""
        layers = self._engine.plan.layers
        choice = range(len(layers))[layer]
        out = np.empty((len(X), Layer(*layers[choice]).n_in), self.dtype)
        return self._run(X, n_jobs, codes.FEATURES, out, choice=choice)

    def slopes(self, X: np.ndarray, n_jobs: int | None, output: int) -> np.ndarray:
        """The derivative of one raw output by each column."""
        out, choice = np.empty(X.shape, self.dtype), range(self._n_outputs)[output]
        return self._run(X, n_jobs, codes.SLOPES, out, choice=choice)

    def _run(
        self,
        X: np.ndarray | Windows,
        n_jobs: int | None,
        mode: int,
        out: np.ndarray,
        loss: int = codes.SQUARED_ERROR,
        settings: np.ndarray | None = None,
        choice: int = 0,
        labels: np.ndarray | None = None,
    ) -> np.ndarray:
        rows = self._engine.rows(X, self._scaling)
        split, most = (
            self._lone_row
            if len(X) == 1
            else self._engine.split(len(X), 1, training=self._training)
        )
        job = Job(mode, loss, self._weights, out, None, settings, choice, labels)
        _, faults = self._engine.run(rows, split, job, threads.limited(most, n_jobs))
        if faults & codes.INFINITE_INPUT:
            raise ValueError("X holds an infinite value.")
        if faults:
            raise ValueError(
                "The network's output is not finite: an input is missing or too large for "
                f"{self.dtype}."
            )
        return out
