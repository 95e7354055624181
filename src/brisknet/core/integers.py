"""A network in fixed point, as plain integers. This is the specification of every target.

1. A slot becomes a reading: floor((x - offset) x gain + 1/2), within 2^30 of 0. The gain is a power
   of two, so whole counts need no float. Beyond its bend b, a reading r becomes 2b - b^2 // |r|.
2. An input unit makes a code of `bits` bits from one reading.
3. A neuron adds its bias to the products of weights and codes, exactly. It shifts that sum right,
   and saturates it. ReLU is that saturation. A table may follow.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from brisknet.kernels.codes import GAP, GAP_READING, LEVEL, MOST_READING, RAMP

BITS = range(4, 17)
MOST_BEND = 2**26  # Its square is exact in float64.


class IntegerLayer(NamedTuple):
    sources: tuple[int, ...]  # The layers that it reads, one after another. None: the first inputs.
    weights: np.ndarray  # (outputs, inputs), int16.
    biases: np.ndarray  # int64.
    shifts: np.ndarray  # int32.
    low: int
    high: int
    table: np.ndarray | None = None  # int16, from `low` to `high`.
    step: float = 0.0  # The table is tanh of this times its index.

    def sum_bits(self, bits: int) -> int:
        """The width, with its sign, that no sum of any codes can pass."""
        sizes = np.abs(self.weights.astype(np.int64)).sum(axis=1)
        return int((np.abs(self.biases) + (sizes << (bits - 1))).max()).bit_length() + 1

    def outputs(self, codes: np.ndarray) -> np.ndarray:
        sums = np.asarray(codes, float) @ self.weights.T.astype(float)  # Exact: below 2^53.
        results = np.clip((sums.astype(np.int64) + self.biases) >> self.shifts, self.low, self.high)
        return results if self.table is None else self.table[results - self.low]


@dataclass(frozen=True)
class Inputs:
    bits: int
    readings: np.ndarray  # (slots, 3), float64: offset, gain, bend.
    # (units, 5), int32: kind, slot, left, right, factor. A ramp rises from left to right. A level
    # is at its highest where the reading equals left.
    units: np.ndarray

    @property
    def highest(self) -> int:
        return 2 ** (self.bits - 1) - 1

    @property
    def shift(self) -> int:
        return 30 - self.bits

    def read(self, slots: np.ndarray) -> np.ndarray:
        offset, gain, bend = self.readings.T
        with np.errstate(over="ignore"):
            scaled = np.clip(np.floor((slots - offset) * gain + 0.5), -MOST_READING, MOST_READING)
        readings = np.where(np.isnan(scaled), GAP_READING, scaled).astype(np.int32)
        rows, columns = np.nonzero(np.abs(scaled) > bend)
        far, bend = readings[rows, columns].astype(np.int64), bend[columns].astype(np.int64)
        readings[rows, columns] = np.sign(far) * (2 * bend - bend * bend // np.abs(far))
        return readings

    def codes(self, slots: np.ndarray) -> np.ndarray:
        """(rows, units), int16."""
        kind, slot, left, right, factor = self.units.T
        parts = []
        for rows in np.array_split(slots, len(slots) * len(kind) // 50_000 + 1):  # In the cache.
            own = self.read(rows)[:, slot]
            within = np.clip(np.where(own == GAP_READING, 0, own), left, right) - left
            ramps = (within * factor + (1 << (self.shift - 1))) >> self.shift
            rises = np.where(kind == RAMP, ramps, (own == left) * np.int32(2**self.bits - 1))
            parts.append((rises - (self.highest + 1)).astype(np.int16))
        return np.concatenate(parts)


@dataclass(frozen=True)
class IntegerNetwork:
    """An output stands for (itself + its offset) x its scale: a logit, or the target's value."""

    inputs: Inputs
    layers: tuple[IntegerLayer, ...]
    offsets: np.ndarray  # Whole numbers, as float64.
    scales: np.ndarray

    def __post_init__(self) -> None:
        _check_inputs(self.inputs)
        read = sorted(source for layer in self.layers for source in layer.sources)
        _require(self.layers and read == [*range(len(self.layers) - 1)], "the order of its layers")
        for number, layer in enumerate(self.layers):
            _check_layer(self, number, layer)
        for part in (self.offsets, self.scales):
            valid = part.shape == (self.n_outputs,) and part.dtype == float
            _require(valid and np.isfinite(part).all(), "its outputs' scales")
        _require((self.scales > 0).all() and (np.abs(self.offsets) < 2**62).all(), "a scale")

    @property
    def bits(self) -> int:
        return self.inputs.bits

    @property
    def n_inputs(self) -> int:
        return len(self.inputs.units)

    @property
    def n_outputs(self) -> int:
        return len(self.layers[-1].weights)

    @cached_property
    def n_multiplies(self) -> int:
        return sum(layer.weights.size for layer in self.layers)

    def run(self, codes: np.ndarray) -> np.ndarray:
        """(rows, outputs) in int32, from input codes, in plain NumPy."""
        codes, highest = np.asarray(codes), self.inputs.highest
        if codes.ndim != 2 or codes.shape[1] != self.n_inputs or codes.dtype.kind not in "iu":
            raise ValueError(f"Expected whole codes of shape (rows, {self.n_inputs}).")
        if codes.size and not -highest - 1 <= codes.min() <= codes.max() <= highest:
            raise ValueError(f"Codes of {self.bits} bits lie from {-highest - 1} to {highest}.")
        results: list[np.ndarray] = []
        for layer in self.layers:
            own = np.hstack([results[n] for n in layer.sources] or [codes])
            results.append(layer.outputs(own[:, : layer.weights.shape[1]]))
        return results[-1].astype(np.int32)


def _require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} cannot be right for a fixed-point network")


def _check_inputs(inputs: Inputs) -> None:
    readings, units = inputs.readings, inputs.units
    _require(type(inputs.bits) is int and inputs.bits in BITS, "the number of bits")
    _require(readings.dtype == float and readings.shape[1:] == (3,), "the readings")
    _require(units.dtype == np.int32 and units.shape[1:] == (5,) and len(units), "the units")
    (_, gain, bend), (kind, slot, left, right, factor) = readings.T, units.T.astype(np.int64)
    valid = np.isfinite(readings).all() and (np.frexp(gain)[0] == 0.5).all()
    bends = (bend % 1 == 0) & (bend > 0) & ((bend <= MOST_BEND) | (bend == MOST_READING))
    _require(valid and bends.all() and 0 <= slot.min() <= slot.max() < len(gain), "a reading")
    ramps = (np.abs(left) <= MOST_READING) & (left <= right) & (right <= MOST_READING)
    ramps &= (factor >= 0) & ((right - left) * factor <= (2**inputs.bits - 1) << inputs.shift)
    _require(np.where(kind == RAMP, ramps, (kind == LEVEL) | (kind == GAP)).all(), "a unit")


def _check_layer(network: IntegerNetwork, number: int, layer: IntegerLayer) -> None:
    sources, weights, biases, shifts, low, high, table, step = layer
    highest, is_last = network.inputs.highest, number == len(network.layers) - 1
    _require(weights.dtype == np.int16 and weights.ndim == 2 and weights.size, "the weights")
    shapes = biases.shape == shifts.shape == (len(weights),)
    _require(shapes and (biases.dtype, shifts.dtype) == (np.int64, np.int32), "the biases")
    _require(-highest <= weights.min() <= weights.max() <= highest, "a weight")
    _require(-(2**52) < biases.min() <= biases.max() < 2**52, "a bias")
    _require(0 <= shifts.min() <= shifts.max() < 32, "a shift")
    in_order = not sources or [*sources] == [*range(sources[0], min(sources[-1] + 1, number))]
    _require(in_order, "a layer's sources")
    given = sum(len(network.layers[n].weights) for n in sources)
    _require(
        given == weights.shape[1] or (not given and weights.shape[1] <= network.n_inputs), "a width"
    )
    _require(all(type(n) is int for n in sources) and type(step) in (int, float), "a layer")
    most = 2**31 - 1 if is_last else highest if table is None else 2**15 - 1
    _require(type(low) is type(high) is int and -most - 1 <= low < high <= most, "a range")
    if table is not None:
        fits = table.dtype == np.int16 and table.shape == (high - low + 1,) and 0 <= step <= 1
        _require(
            fits and not is_last and -highest <= table.min() <= table.max() <= highest, "a table"
        )
