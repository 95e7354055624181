"""Runs a fixed-point network over rows that are read in place, with the bits of its definition."""

from functools import cache

import numpy as np

from brisknet.core.crew import WAKING_WORK, Crew
from brisknet.core.integers import Inputs, IntegerLayer, IntegerNetwork
from brisknet.core.threads import limited
from brisknet.kernels import codes, integer_pass
from brisknet.kernels.integer_pass import (
    COMPUTED,
    NO_TABLE,
    STRIP,
    Blocks,
    IntegerCall,
    Program,
    Stage,
)
from brisknet.kernels.integer_stages import BLOCK, BYTES, ROWS, STRIDE
from brisknet.kernels.layout import CALL_WORK, round_up


@cache
def _crew() -> Crew:
    return Crew(integer_pass.kernel(), IntegerCall)


def _in_blocks(part: np.ndarray) -> np.ndarray:
    return np.pad(part, [(0, -len(part) % BLOCK)] + [(0, 0)] * (part.ndim - 1))


def _packed(layer: IntegerLayer, widths: list[int], per_word: int) -> np.ndarray:
    """(blocks, words, BLOCK) in int32. Each source's outputs are padded, as in the tile."""
    parts = np.split(layer.weights.T, np.cumsum(widths)[:-1])
    weights = _in_blocks(np.concatenate([*map(_in_blocks, parts)]).T)
    if not layer.sources:
        weights = weights[:, : round_up(layer.weights.shape[1], per_word)]
    words = np.ascontiguousarray(weights, f"i{4 // per_word}").view(np.int32)
    return words.reshape(-1, BLOCK, words.shape[1]).transpose(0, 2, 1)


def _program(network: IntegerNetwork, from_sums: bool) -> Program:
    layers, inputs, n_columns = network.layers, network.inputs, len(network.inputs.readings)
    are_wide = [layer.sum_bits(network.bits) > 32 for layer in layers]
    per_word = 4 if BYTES and network.bits <= 8 and not any(are_wide) else 2
    biases = [own.biases - 128 * (per_word == 4) * own.weights.sum(axis=1) for own in layers]
    counts = [round_up(len(layer.weights), BLOCK) for layer in layers]
    starts = np.cumsum([round_up(network.n_inputs, per_word), *counts]) // per_word
    stages, weights, tables = [], list[np.ndarray](), [np.zeros(1, np.int16)]
    for number, layer in enumerate(layers):
        packed = _packed(layer, [len(layers[n].weights) for n in layer.sources], per_word)
        table_at = NO_TABLE
        if layer.table is not None:
            own = integer_pass.tanh_table(layer.low, layer.high, layer.step, inputs.highest)
            table_at = COMPUTED
            if not np.array_equal(own, layer.table):  # Another processor made it.
                tables.append(np.pad(layer.table, (max(layer.low, 0), 0)))
                table_at = sum(map(len, tables[:-1])) - min(layer.low, 0)
        stage = Stage(
            starts[layer.sources[0]] if layer.sources else 0,
            packed.shape[1],
            starts[number],
            counts[number],
            sum(map(len, weights)),
            sum(counts[:number]),
            layer.low,
            layer.high,
            are_wide[number],
            table_at,
            len(layer.weights) * (from_sums and not layer.sources),
        )
        stages.append(stage)
        weights.append(packed.ravel())
    sizes = [4 * ROWS + 2 * (STRIP + 16) * STRIDE, n_columns * STRIDE]
    sizes += [(max(min(network.n_inputs, STRIP), *counts) + 3) * STRIDE, int(starts[-1]) * STRIDE]
    readings_at, results_at, words_at, end = np.cumsum(sizes).tolist()
    return Program(
        np.ascontiguousarray(inputs.readings),
        np.ascontiguousarray(inputs.units),
        np.array(stages, np.int64),
        np.concatenate(weights),
        np.concatenate([*map(_in_blocks, biases)]),
        np.concatenate([_in_blocks(layer.shifts) for layer in layers]),
        np.concatenate(tables, dtype=np.int32),
        np.array([layer.step for layer in layers], float),
        np.column_stack([network.offsets, network.scales]),
        network.bits,
        per_word,
        n_columns,
        network.n_inputs,
        len(layers),
        network.n_outputs,
        int(from_sums),
        readings_at,
        results_at,
        words_at,
        round_up(end, 1024),
    )


class IntegerPredictor:
    """`from_sums` makes its rows the sums of the layers that read the inputs, side by side."""

    def __init__(self, network: IntegerNetwork, from_sums: bool = False) -> None:
        self._program, self._crew = _program(network, from_sums), _crew()
        given = [layer.weights for layer in network.layers if from_sums and not layer.sources]
        self.n_columns = sum(map(len, given)) or self._program.n_columns
        n_multiplies = network.n_multiplies - sum(weights.size for weights in given)
        self._work = n_multiplies // 2 + 50 * (self.n_columns if given else network.n_inputs) + 200

    def codes(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        out = np.empty((len(X), self._program.n_units), np.int16)
        return self._run(X, n_jobs, codes.FEATURES, out)

    def outputs(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        out = np.empty((len(X), self._program.n_outputs), np.int32)
        return self._run(X, n_jobs, codes.OUTPUTS, out)

    def values(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """What the outputs stand for."""
        return self._run(X, n_jobs, codes.UNITS, np.empty((len(X), self._program.n_outputs)))

    def classes(
        self, X: np.ndarray, n_jobs: int | None, labels: np.ndarray, threshold: int
    ) -> np.ndarray:
        """The label of the first largest output; with one output, the second above `threshold`."""
        if labels.shape != (max(self._program.n_outputs, 2),):
            raise ValueError(f"{len(labels)} labels do not match the network's outputs.")
        if labels.itemsize != 8 or labels.dtype.hasobject:  # The kernel copies 8 plain bytes.
            numbers = np.arange(len(labels), dtype=np.int64)
            return labels.take(self.classes(X, n_jobs, numbers, threshold))
        out = np.empty(len(X), labels.dtype)
        return self._run(X, n_jobs, codes.LARGEST, out, labels.copy(), threshold)

    def _run(
        self,
        X: np.ndarray,
        n_jobs: int | None,
        mode: int,
        out: np.ndarray,
        labels: np.ndarray | None = None,
        threshold: int = 0,
    ) -> np.ndarray:
        program, doubles = self._program, X.dtype != np.float32 or self._program.from_sums
        if X.ndim != 2 or X.shape[1] != self.n_columns:
            raise ValueError(f"Expected rows of {self.n_columns} columns, not {X.shape}.")
        X = np.require(X, np.float64 if doubles else np.float32, "A")
        task_rows = round_up(max(WAKING_WORK // self._work, len(X) // 4096, 1), ROWS)
        split = Blocks(
            len(X) // task_rows + 1, CALL_WORK // (task_rows * self._work) + 1, task_rows
        )
        steps = (step // X.itemsize for step in X.strides)
        call = split, program, X, *steps, len(X), doubles, mode, out, labels, threshold
        self._crew.run(
            call, split.n_blocks, 4 * program.scratch_size, limited(split.n_blocks, n_jobs)
        )
        return out


def input_codes(inputs: Inputs, slots: np.ndarray) -> np.ndarray:
    """As `inputs.codes`, before there is a network."""
    parts = np.zeros((1, 1), np.int16), np.zeros(1, np.int64), np.zeros(1, np.int32)
    network = IntegerNetwork(inputs, (IntegerLayer((), *parts, 0, 1),), np.zeros(1), np.ones(1))
    return IntegerPredictor(network).codes(slots, None)
