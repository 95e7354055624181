"""A network as plain data: layers, input units and one flat vector of weights."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from brisknet.core.initial import INITS
from brisknet.kernels.codes import (
    EVERY_ACTIVATION,
    GAP,
    LEVEL,
    MOST_LOG_WIDTH,
    RADIAL,
    RAMP,
    UNIT_FIELDS,
)

MAX_WEIGHTS = 100_000_000
MAX_UNITS = 1_000_000


class Layer(NamedTuple):
    kind: str  # "dense" or "rbf".
    size: int
    activation: str

    def n_weights(self, n_inputs: int) -> int:
        return (n_inputs + (self.activation != "distance")) * self.size


def float_type(dtype: DTypeLike) -> np.dtype:
    for known in map(np.dtype, (np.float32, np.float64)):
        if dtype is not None and known.name == getattr(dtype, "__name__", str(dtype)):
            return known
    raise ValueError(f"dtype must be 'float32' or 'float64', not {dtype!r}.")


class Network:
    """Dense and RBF layers, in any order.

    Parameters
    ----------
    sizes : sequence of int
        The number of input columns, then the size of each layer.
    activation, output_activation : {"relu", "tanh", "logistic", "identity", "distance", "gaussian"}
        The last two make an RBF layer, whose units give minus their distance d from a centre, or
        exp(-d^2 / (2 width^2)). `activation` may be a list, with one for each hidden layer.
    units : array of shape (n_units, 6), optional
        A first stage that expands the columns into bins, one-hot levels and gap flags, as
        docs/model-file.md describes. Without it the columns feed the first layer.
    weights : array, optional
        Drawn at random when not given.
    init : {"glorot", "nguyen_widrow", "zeros"}
        How to draw them. The second expects inputs from -1 to 1.
    random_state : None, int or numpy.random.Generator
    dtype : {"float32", "float64"}

    Attributes
    ----------
    weights : ndarray
        For each layer in turn, its (inputs, outputs) matrix row by row, then its biases. An RBF
        layer has its (centres, inputs) matrix, and a Gaussian one then its widths' logarithms.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        activation: str | Sequence[str] = "relu",
        output_activation: str = "identity",
        *,
        units: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        init: str = "glorot",
        random_state: Any = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        if len(sizes) < 2 or not all(isinstance(size, Integral) and size > 0 for size in sizes):
            raise ValueError(f"sizes must be two or more positive integers, not {sizes!r}.")
        hidden = [activation] * (len(sizes) - 2) if isinstance(activation, str) else activation
        activations = [*hidden, output_activation]
        for name in activations:
            if name not in EVERY_ACTIVATION:
                known = ", ".join(EVERY_ACTIVATION)
                raise ValueError(f"Unknown activation {name!r}. Use one of {known}.")
        self.n_columns = int(sizes[0])
        self.layers = tuple(
            Layer("rbf" if name in RADIAL else "dense", int(size), name)
            for size, name in zip(sizes[1:], activations, strict=True)
        )
        self.dtype = float_type(dtype)
        self.units = None if units is None else _checked_units(units, self.n_columns)
        self.n_weights = sum(map(Layer.n_weights, self.layers, self.widths))
        if self.n_weights > MAX_WEIGHTS or sum(self.widths) > MAX_UNITS:
            raise ValueError(
                f"This network has {self.n_weights:,} weights and {sum(self.widths):,} units; the "
                f"limits are {MAX_WEIGHTS:,} and {MAX_UNITS:,}. Use fewer columns or smaller "
                "layers."
            )
        if init not in INITS:
            raise ValueError(f"Unknown init {init!r}. Use one of {', '.join(INITS)}.")
        if weights is None:
            weights = INITS[init](self, np.random.default_rng(random_state))
        self.weights = self.checked(weights)

    @property
    def widths(self) -> list[int]:
        """The number of input units, then the size of each layer."""
        n_inputs = self.n_columns if self.units is None else len(self.units)
        return [n_inputs, *(layer.size for layer in self.layers)]

    @property
    def input_units(self) -> np.ndarray:
        """Its own, or ones that pass the columns on."""
        return plain_units(self.n_columns) if self.units is None else self.units

    @property
    def n_outputs(self) -> int:
        return self.layers[-1].size

    @property
    def has_centres(self) -> bool:
        return any(layer.kind == "rbf" for layer in self.layers)

    def checked(self, weights: ArrayLike) -> np.ndarray:
        """A weight vector as the kernels take it."""
        weights = np.ascontiguousarray(weights, self.dtype)
        if weights.shape != (self.n_weights,):
            raise ValueError(f"Expected {self.n_weights} weights in a vector, not {weights.shape}.")
        return weights

    def with_weights(self, weights: ArrayLike) -> Network:
        network = copy(self)
        network.weights = self.checked(weights).copy()
        return network

    def astype(self, dtype: np.dtype) -> Network:
        network = copy(self)
        network.dtype = float_type(dtype)
        return network.with_weights(self.weights)

    def unpack(self, weights: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Views of each layer's matrix and biases, or centres and log widths, in a flat vector."""
        at = 0
        for layer, n_in in zip(self.layers, self.widths, strict=False):
            block, size = weights[at : at + layer.n_weights(n_in)], n_in * layer.size
            shape = (n_in, layer.size) if layer.kind == "dense" else (layer.size, n_in)
            yield block[:size].reshape(shape), block[size:]
            at += block.size

    def penalised(self) -> np.ndarray:
        """1 for each weight that penalties shrink, and 0 for each bias, centre and width."""
        mask = np.zeros(self.n_weights, self.dtype)
        for layer, (matrix, _) in zip(self.layers, self.unpack(mask), strict=True):
            matrix[:] = layer.kind == "dense"
        return mask

    def predict(self, X: ArrayLike, n_jobs: int | None = None) -> np.ndarray:
        """The last layer's outputs, as (rows, outputs)."""
        from brisknet.core.predictor import Predictor

        return Predictor([self], self.dtype).outputs(np.asarray(X), n_jobs)

    def __repr__(self) -> str:
        return (
            f"<Network {'-'.join(map(str, self.widths))}, {self.n_weights:,} {self.dtype} weights>"
        )


def plain_units(n_columns: int) -> np.ndarray:
    """Units that only pass the columns on."""
    units = np.tile([RAMP, 0, 0, 1, -np.inf, np.inf], (n_columns, 1))
    units[:, 1] = np.arange(n_columns)
    return units


def by_column(units: np.ndarray, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The order that sorts units by their columns, and where each column's begin in it."""
    order = np.argsort(units[:, 1], kind="stable")
    return order, units[order, 1].searchsorted(np.arange(n_columns + 1))


def gaussian_rates(log_widths: np.ndarray) -> np.ndarray:
    """A Gaussian is exp(rate x squared distance)."""
    return -0.5 * np.exp(-2 * np.clip(log_widths.astype(float), -MOST_LOG_WIDTH, MOST_LOG_WIDTH))


def _checked_units(units: ArrayLike, n_columns: int) -> np.ndarray:
    table = np.array(units, np.float64)
    if table.ndim != 2 or table.shape[1] != len(UNIT_FIELDS) or not len(table):
        raise ValueError(f"Input units need the shape (n, {len(UNIT_FIELDS)}), not {table.shape}.")
    kind, column = table[:, 0], table[:, 1]
    known = (kind == RAMP) | (kind == LEVEL) | (kind == GAP)
    inside = (column >= 0) & (column < n_columns) & (column == np.floor(column))
    if not (known & inside).all() or np.isnan(table).any():
        raise ValueError("An input unit has an unknown kind, a column that is not there, or a NaN.")
    table.flags.writeable = False  # The kernels follow its column numbers.
    return table
