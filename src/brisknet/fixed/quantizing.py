"""Turns a float model into a fixed-point one, layer by layer, on calibration rows."""

import math
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from brisknet.checks import is_count
from brisknet.core.integer_predictor import input_codes
from brisknet.core.integers import BITS, IntegerLayer, IntegerNetwork
from brisknet.core.network import Network
from brisknet.core.predictor import Predictor
from brisknet.fixed.calibration import Calibration, calibration
from brisknet.fixed.inputs import input_formats
from brisknet.fixed.loss import measured_loss
from brisknet.fixed.model import FixedModel
from brisknet.kernels.integer_pass import tanh_table
from brisknet.model.decoding import Decoding
from brisknet.model.model import Model
from brisknet.model.units import united_units

_TOGETHER = 600  # Inputs that make up for each other's rounding.
_HEAVY_LOSS = 0.05
_LEAST_SHARE = 0.1  # Of its layer's usual range, for a neuron that the calibration hardly moved.


class _Signal(NamedTuple):
    """Some units on the calibration rows."""

    sources: tuple[int, ...]
    values: np.ndarray
    codes: np.ndarray
    worth: np.ndarray  # Of one step of each unit's code.


class _Dense(NamedTuple):
    matrix: np.ndarray  # (inputs, outputs).
    biases: np.ndarray
    activation: str = "identity"


def _whole(exact: np.ndarray, codes: np.ndarray, highest: int) -> np.ndarray:
    """Rounds one input's weights at a time. Later inputs that move with it make up for the error.

    This is Frantar and others' GPTQ. A column's bins move together, so it matters most for them.
    """
    rest = exact.T.copy()
    together = _TOGETHER if len(rest) <= 3 * _TOGETHER else _TOGETHER // 6 + 1  # With no bins.
    for at in range(0, len(rest), together):
        own, some = rest[at : at + together], codes[:, at : at + together]
        moments = np.atleast_2d(np.cov(some.T))
        # The fewer the rows, the less they are trusted on how the inputs move.
        doubt = (0.001 + 0.1 * len(own) / len(some)) * moments.diagonal().mean() + 1
        shares = np.linalg.cholesky(np.linalg.inv(moments + doubt * np.eye(len(own))))
        shares, errors = shares / shares.diagonal(), np.empty_like(own)
        for i, line in enumerate(own):
            exactly = line - shares[i, :i] @ errors[:i]
            line[:] = np.maximum(np.minimum(np.rint(exactly), highest), -highest)
            errors[i] = exactly - line
    return np.ascontiguousarray(rest.T, np.int16)


def _rounded(
    given: _Signal, matrix: np.ndarray, wanted: np.ndarray, step: np.ndarray, highest: int
) -> IntegerLayer:
    """A layer whose shifted sums come nearest to `wanted`, which is in units of `step`."""
    exact = matrix.T * given.worth / step[:, None]
    room = highest / np.maximum(np.abs(exact).max(axis=1), 1e-300)
    most = np.minimum(30, 44 - np.log2(np.abs(wanted).max(axis=0) + 1))
    shifts = np.clip(np.floor(np.minimum(np.log2(room) + 1e-9, most)), 0, 30).astype(np.int32)
    # A neuron that hardly varies would otherwise need a far wider sum for its bias alone.
    sizes = np.abs(wanted.mean(axis=0)) + highest
    shifts = np.minimum(shifts, np.maximum(np.log2(64 * highest**2 / sizes), 0).astype(np.int32))
    weights = _whole(exact * 2.0 ** shifts[:, None], given.codes, highest)
    # The biases take up the codes' offsets, and the mean of the rounding errors.
    means = (wanted.mean(axis=0) + 0.5) * 2.0**shifts - weights @ given.codes.mean(axis=0)
    biases = np.floor(means).astype(np.int64)
    return IntegerLayer(given.sources, weights, biases, shifts, -highest - 1, highest)


def _least_steps(given: _Signal, matrix: np.ndarray, highest: int) -> np.ndarray:
    """With a finer output, a weight would not fit even with no shift."""
    return np.maximum(np.abs(matrix.T * given.worth).max(axis=1) / highest, 1e-290)


def _hidden(given: _Signal, dense: _Dense, bits: int, number: int) -> tuple[IntegerLayer, _Signal]:
    matrix, highest = dense.matrix, 2 ** (bits - 1) - 1
    sums = given.values @ matrix + dense.biases
    if dense.activation in ("tanh", "logistic"):  # The logistic is 1/2 + tanh(x / 2) / 2.
        rate, size = 1 if dense.activation == "tanh" else 0.5, 2 ** (min(max(bits, 8), 14) - 1)
        step = max(bits * math.log(2) / 2, 2.5) / size  # At its ends, tanh has levelled off.
        step = min(max(step, _least_steps(given, rate * matrix, highest).max()), 1)
        steps = np.full(len(dense.biases), step / rate)
        layer = _rounded(given, matrix, sums / steps, steps, highest)
        table = tanh_table(-size, size - 1, step, highest)
        layer = layer._replace(low=-size, high=size - 1, table=table, step=float(step))
        values, worth = 1 - rate + rate * np.tanh(rate * sums), np.full(len(steps), rate / highest)
    else:
        values = np.maximum(sums, 0) if dense.activation == "relu" else sums
        low, high = values.min(axis=0) * (dense.activation != "relu"), values.max(axis=0)
        # New rows reach further than these, the more so the fewer these are.
        headroom = 1.1 + (bits - 4) / 16 + 3 / math.sqrt(len(sums))
        reach = np.maximum(high - low, np.ptp(sums, axis=0) * _LEAST_SHARE)
        reach = np.maximum(reach, np.median(reach) * _LEAST_SHARE) * headroom
        worth = np.maximum(reach / (2**bits - 1), _least_steps(given, matrix, highest))
        middle = worth * (highest + 1) if dense.activation == "relu" else (low + high) / 2
        layer = _rounded(given, matrix, (sums - middle) / worth, worth, highest)
    return layer, _Signal((number,), values, layer.outputs(given.codes), worth)


def _last(
    given: _Signal, dense: _Dense, decoding: Decoding, bits: int
) -> tuple[IntegerLayer, np.ndarray, np.ndarray]:
    """Also the outputs' offsets and scales. A target's scale is a power of ten."""
    matrix, highest = dense.matrix, 2 ** (bits - 1) - 1
    values = given.values @ matrix + dense.biases
    if decoding.task == "regression":
        values, matrix = decoding.in_units(values), matrix * decoding.units[:, 1]
        sizes = np.maximum(np.ptp(values, axis=0), np.abs(values).max(axis=0) * 1e-9)
        finest = np.maximum(sizes / 2 ** (bits + 4), _least_steps(given, matrix, highest))
        scales = 10.0 ** np.ceil(np.log10(np.where(sizes > 0, finest, 1)))
        offsets = np.rint(values.mean(axis=0) / scales)
    else:
        finest = max(np.abs(values).max() / 2**22, _least_steps(given, matrix, highest).max())
        scales, offsets = np.full(values.shape[1], finest), np.zeros(values.shape[1])
    layer = _rounded(given, matrix, values / scales - offsets, scales, highest)
    return layer._replace(low=-(2**31), high=2**31 - 1), offsets, scales


def _chain(network: Network, places: np.ndarray, is_alone: bool) -> list[_Dense]:
    """On the united units, and ending in a linear layer that can be added to the others'."""
    parts = network.unpack(network.weights.astype(float))
    chain = [_Dense(*part, own.activation) for part, own in zip(parts, network.layers, strict=True)]
    first = np.zeros((places.max() + 1, len(chain[0].biases)))
    np.add.at(first, places, chain[0].matrix)
    chain[0] = chain[0]._replace(matrix=first)
    if chain[-1].activation != "identity" or (len(chain) == 1 and not is_alone):
        chain.append(_Dense(np.eye(network.n_outputs), np.zeros(network.n_outputs)))
    return chain


def _network(model: Model, rows: Calibration, bits: int) -> IntegerNetwork:
    units, places = united_units(model.networks)
    inputs, worth = input_formats(model.encoding, units, rows.ends, bits)
    slots = rows.telling
    stage = Network((slots.shape[1], 1), units=units, init="zeros", dtype="float64")
    values = Predictor([stage], stage.dtype, model.encoding.scaling).features(slots, None, 0)
    codes, count = input_codes(inputs, slots).astype(float), len(model.networks)
    chains = [_chain(*pair, count == 1) for pair in zip(model.networks, places, strict=True)]
    widths = [len(chain[0].matrix) for chain in chains]
    signals = [_Signal((), values[:, :n], codes[:, :n], worth[:n]) for n in widths]
    layers: list[IntegerLayer] = []
    for depth in range(-max(map(len, chains)), -1):  # So the last hidden layers lie side by side.
        for member, chain in enumerate(chains):
            if -depth <= len(chain):
                layer, signals[member] = _hidden(signals[member], chain[depth], bits, len(layers))
                layers.append(layer)
    sources = tuple(source for signal in signals for source in signal.sources)
    given = _Signal(sources, *(np.hstack([signal[n] for signal in signals]) for n in (1, 2, 3)))
    matrix = np.vstack([chain[-1].matrix for chain in chains]) / count
    mean = _Dense(matrix, np.mean([chain[-1].biases for chain in chains], axis=0))
    last, offsets, scales = _last(given, mean, model.decoding, bits)
    return IntegerNetwork(inputs, (*layers, last), offsets, scales)


def quantized(model: Model, X: Any, bits: int) -> FixedModel:
    if not (is_count(bits, 0) and bits in BITS):
        raise ValueError(f"bits must be {BITS[0]} to {BITS[-1]}, not {bits!r}.")
    if isinstance(model, FixedModel):
        raise ValueError("This model is in fixed point already. Quantise the float one.")
    if any(network.has_centres for network in model.networks):
        raise ValueError("Fixed point is for MLPs. An RBF model exports as ONNX or as float C.")
    rows, plain = calibration(model, X), model.on_slots()
    network = _network(model, rows, int(bits))
    fixed = FixedModel(plain.encoding, (), model.decoding, integers=network, loss={})
    loss = measured_loss(fixed, plain, rows.judged)
    if (lost := loss.get("rms", loss.get("labels", 0))) > _HEAVY_LOSS:
        message = f"At {bits} bits the model is {lost:.0%} off. Use more bits, or remove outliers."
        warnings.warn(message, UserWarning, stacklevel=3)
    # A network from elsewhere has no training ranges, but saturates beyond these.
    ranges = np.where(np.isinf(model.encoding.ranges), rows.ends.T, model.encoding.ranges)
    return replace(fixed, encoding=replace(model.encoding, ranges=ranges), loss=loss)
