"""The Splash 2 machine of Ratha and Jain: a network with tables in place of multipliers.

Its published description gives the widths and the tables, but no binary point, rounding or bias.
Those are ours, so these bits need not be those of the hardware.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from brisknet.core import threads
from brisknet.kernels.splash import wrapped_sums

MOST_INPUTS, CLOCK, NEURONS_PER_BOARD = 64, 22e6, 8
_CELLS_AT_ONCE = 1 << 17  # Of a layer, so that they stay in the cache.


def _rounded(values: Any) -> np.ndarray:
    return np.floor(np.add(values, 0.5)).astype(np.int64)


def _saturated(values: np.ndarray) -> np.ndarray:
    return np.clip(values, -2048, 2047)


@cache
def _activation_table(exponent: int) -> np.ndarray:
    """For a reduced accumulator in steps of this power of two, from its lowest value up."""
    values = np.arange(-2048, 2048) * 2.0**exponent
    return _saturated(_rounded(2048 * np.tanh(values / 4))).astype(np.int16)


class Splash2:
    """12-bit values, 16-bit accumulators, and tanh(x / 4) after every layer.

    Parameters
    ----------
    coefs, intercepts : as `to_weights` gives them
        Of a tanh network whose inputs lie from -1 to 1. The machine's weights are 4 times these.
    calibrated : bool
        Give each layer the most fraction bits with which no sum can overflow. False always takes
        11, as the paper's widths suggest, and sums beyond 16 then wrap.

    Attributes
    ----------
    fractions : the fraction bits of each layer's accumulators
    """

    def __init__(
        self, coefs: Sequence[Any], intercepts: Sequence[Any], calibrated: bool = True
    ) -> None:
        self.weights = [4 * np.asarray(matrix, float) for matrix in coefs]
        self.biases = [4 * np.asarray(part, float) for part in intercepts]
        self.fractions = []
        sizes = [*self.weights[0].shape[:1], *(part.size for part in self.biases)]
        if [matrix.shape for matrix in self.weights] != [*pairwise(sizes)]:
            raise ValueError("Each layer needs an (inputs, outputs) matrix, and a bias an output.")
        for matrix, biases in zip(self.weights, self.biases, strict=True):
            if len(matrix) > MOST_INPUTS:
                raise ValueError(
                    f"Its 6-bit counter takes {MOST_INPUTS} inputs, not {len(matrix)}."
                )
            most = max((np.abs(matrix).sum(axis=0) + np.abs(biases)).max(), 1e-9)
            safe = math.floor(math.log2((32767 - (len(matrix) + 1) / 2) / most))
            self.fractions.append(min(11, safe) if calibrated else 11)

    @staticmethod
    def encode(X: Any) -> np.ndarray:
        if np.isnan(X := np.asarray(X, float)).any():
            raise ValueError("Splash 2 has no code for a gap.")
        return _saturated(_rounded(2048 * np.clip(X, -2, 2)))

    @staticmethod
    def address(counter: Any, code: Any) -> Any:
        """Of 18 bits: the input's number, then its code."""
        return np.left_shift(counter, 12) | np.bitwise_and(code, 0xFFF)

    def product_table(self, layer: int, neuron: int) -> np.ndarray:
        """The 2^18 words of 16 bits that one neuron holds."""
        table, codes = np.zeros(2**18, np.int16), np.arange(-2048, 2048)[:, None]
        weights = self.weights[layer][None, :, neuron]
        places = self.address(np.arange(weights.size), codes)
        table[places] = self._summed_entries(layer, codes, weights, np.zeros(weights.size))
        return table

    def activation_table(self, layer: int) -> np.ndarray:
        """By the low 12 bits of the reduced accumulator."""
        return np.roll(self._by_value(layer), 2048).astype(np.int64)

    def accumulators(self, layer: int, codes: np.ndarray) -> np.ndarray:
        """Entries are computed as they are needed, which gives the tables' bits."""
        return self._sums(layer, codes).astype(np.int64)

    def activations(self, layer: int, sums: np.ndarray) -> np.ndarray:
        return self._codes(layer, sums).astype(np.int64)

    def outputs(self, X: Any, squashed: bool = True) -> np.ndarray:
        """The last layer's codes, or else its accumulators."""
        last = len(self.weights) - 1
        found = self._run(X, lambda sums: self._codes(last, sums) if squashed else sums)
        return found.astype(np.int64)

    def predict(self, X: Any) -> np.ndarray:
        """The number of the largest accumulator, where the codes would tie more often."""
        if len(self.biases[-1]) == 1:
            return self._run(X, lambda sums: (sums[:, 0] > 0).astype(int))
        return self._run(X, lambda sums: sums.argmax(axis=1))

    @property
    def boards(self) -> int:
        """Enough for the widest layer, at two processing elements a neuron."""
        return -(-max(map(len, self.biases)) // NEURONS_PER_BOARD)

    def cycles(self, n_patterns: int, boards: int | None = None) -> int:
        """Layers run in turn, and share the boards if those are too few."""
        at_once = NEURONS_PER_BOARD * (boards or self.boards)
        return n_patterns * sum(len(m) * -(-m.shape[1] // at_once) for m in self.weights)

    def seconds(self, n_patterns: int, boards: int | None = None) -> float:
        return self.cycles(n_patterns, boards) / CLOCK

    def _shift(self, layer: int) -> int:
        return max(self.fractions[layer] - 7, 0)

    def _by_value(self, layer: int) -> np.ndarray:
        return _activation_table(self._shift(layer) - self.fractions[layer])

    def _sums(self, layer: int, codes: np.ndarray) -> np.ndarray:
        biases = _rounded(self.biases[layer] * 2.0 ** self.fractions[layer])
        return self._summed_entries(layer, codes, self.weights[layer], biases)

    def _codes(self, layer: int, sums: np.ndarray) -> np.ndarray:
        places = _saturated(sums >> self._shift(layer)) + 2048
        return self._by_value(layer).take(places.T).T  # It keeps the kernel's order in memory.

    def _summed_entries(
        self, layer: int, codes: np.ndarray, weights: np.ndarray, starts: np.ndarray
    ) -> np.ndarray:
        """Wrapping their sum gives the same bits as wrapping each."""
        return wrapped_sums(codes, weights * 2.0 ** (self.fractions[layer] - 11), starts)

    def _run(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`finish` gets the last accumulators of some rows at a time."""
        if (X := np.asarray(X)).shape[1:] != self.weights[0].shape[:1]:
            raise ValueError(f"Expected rows of {len(self.weights[0])} inputs, not {X.shape}.")
        step = _CELLS_AT_ONCE // max(X.shape[1], *map(len, self.biases)) + 1

        def piece(at: int) -> np.ndarray:
            sums = self._sums(0, self.encode(X[at : at + step]))
            for layer in range(1, len(self.weights)):
                sums = self._sums(layer, self._codes(layer - 1, sums))
            return finish(sums)

        return np.concatenate(threads.each(piece, range(0, max(len(X), 1), step), None))
