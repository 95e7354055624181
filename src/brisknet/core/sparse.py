"""Networks cut after their first layer, which is computed from sparse rows' filled cells alone."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from brisknet.core import threads
from brisknet.core.integer_predictor import IntegerPredictor
from brisknet.core.integers import IntegerNetwork
from brisknet.core.network import Network, by_column, gaussian_rates, plain_units
from brisknet.core.predictor import Predictor
from brisknet.kernels import codes, sparse
from brisknet.kernels.layout import round_up

_MOST_FILLED = 0.05  # Beyond this share, the dense product is faster.
_MOST_CELLS = 1 << 22  # Of first layers' outputs at a time.
_MOST_CANCELLED = 1e6  # A squared distance is what remains of that of a row of zeros.
_LARGEST = 1e28  # So that cells which repeat cannot add up to infinity.
_FLOAT64 = np.dtype(np.float64)


def suits(X: Any, n_columns: int) -> bool:
    """X is CSR. The kernel follows its indices, and the dense way deals with all that is odd."""
    starts, columns = X.indptr, X.indices
    return bool(
        X.shape[1] == n_columns
        and X.dtype.kind in "biuf"
        and 0 < len(columns) == len(X.data) == starts[-1] < _MOST_FILLED * X.shape[0] * X.shape[1]
        and (len(starts), starts[0]) == (X.shape[0] + 1, 0)
        and (starts[1:] >= starts[:-1]).all()
        and 0 <= columns.min() <= columns.max() < X.shape[1]
        and np.abs([X.data.min(), X.data.max()], dtype=float).max() < _LARGEST
    )


class _Sums(NamedTuple):
    """Some neurons' sums, by how the input units differ from those of a row of zeros."""

    weights: np.ndarray  # (units + 1, neurons). The last line is for the squared differences.
    for_zeros: np.ndarray


def _dense_sums(matrix: np.ndarray, biases: np.ndarray, at_zero: np.ndarray) -> _Sums:
    """The matrix may be for only the first units."""
    for_zeros = biases + np.einsum("i,ij->j", at_zero[: len(matrix)], matrix)
    return _Sums(np.pad(matrix, [(0, len(at_zero) + 1 - len(matrix)), (0, 0)]), for_zeros)


def _first_sums(network: Network, at_zero: np.ndarray) -> _Sums:
    first, (matrix, extra) = network.layers[0], next(network.unpack(network.weights.astype(float)))
    if first.kind == "dense":
        return _dense_sums(matrix, extra, at_zero)
    gaps, rates = at_zero - matrix, gaussian_rates(extra) if first.activation == "gaussian" else 1
    weights = np.vstack([2 * gaps.T, np.ones(first.size)])
    return _Sums(weights * rates, np.einsum("ij,ij->i", gaps, gaps) * rates)


def _packed(
    scaling: np.ndarray,
    units: np.ndarray,
    at_zero: np.ndarray,
    parts: Sequence[_Sums],
    activation: int = codes.IDENTITY,
    is_whole: bool = False,
) -> sparse.Start:
    """Layers that read the same units, side by side."""
    order, first_units = by_column(units, len(scaling))
    weights, for_zeros = map(np.hstack, zip(*parts, strict=True))
    padding = 0, -len(for_zeros) % sparse.STEP
    weights = np.pad(weights[np.append(order, len(units))], [(0, 0), padding])
    return sparse.Start(
        np.ascontiguousarray(first_units, np.int64),
        np.ascontiguousarray(scaling, float),
        np.ascontiguousarray(units[order], float),
        np.ascontiguousarray(at_zero[order], float),
        np.ascontiguousarray(weights, float),
        np.pad(for_zeros, padding).astype(float),
        len(units),
        weights.shape[1],
        activation,
        int(is_whole),
    )


class SparseStart:
    """`predictors` go on from the rows that `outputs` gives: one for float32, one for the rest."""

    def __init__(
        self, layers: Sequence[sparse.Start], size: int, predictors: Sequence[Any]
    ) -> None:
        self._layers, self._size, self.predictors = layers, size, predictors
        *self._places, self._width = accumulate((layer.width for layer in layers), initial=0)

    def outputs(self, X: Any, n_jobs: int | None) -> Iterator[np.ndarray]:
        """A piece of the rows at a time. X has each cell once."""
        size = max(_MOST_CELLS // self._width, 256)
        for at in range(0, X.shape[0], size):
            starts = X.indptr[at : at + size + 1].astype(np.int64)
            own = slice(starts[0], starts[-1])
            columns, values = X.indices[own].astype(np.int64), np.array(X.data[own], float)
            rows = sparse.Cells(starts - starts[0], columns, values, len(starts) - 1)
            yield self._of_piece(rows, n_jobs)[:, : self._size]

    def _of_piece(self, rows: sparse.Cells, n_jobs: int | None) -> np.ndarray:
        out = np.empty((rows.n_rows, self._width))
        step = int(len(out) * 3e6 / (len(rows.values) * self._width + 1)) + 1

        def fill(at: int) -> None:
            some = rows._replace(starts=rows.starts[at:], n_rows=min(step, len(out) - at))
            for layer, place in zip(self._layers, self._places, strict=True):
                scratch = np.empty(layer.n_units + 1, np.int64), np.empty(layer.n_units + 1)
                sparse.first_layer()(layer, some, *scratch, out[at, place:], self._width)

        threads.each(fill, range(0, len(out), step), n_jobs)
        return out


def _rest(network: Network, start: int, n_columns: int) -> Network:
    """Its later layers, which read the first one's outputs from the column `start` on."""
    first, *later = network.layers
    *hidden, last = (layer.activation for layer in later)
    return Network(
        [n_columns, *(layer.size for layer in later)],
        hidden,
        last,
        units=None if first.size == n_columns else plain_units(start + first.size)[start:],
        weights=network.weights[first.n_weights(network.widths[0]) :],
        dtype=network.dtype,
    )


def float_start(networks: Sequence[Network], scaling: np.ndarray) -> SparseStart | None:
    """None if these networks must have dense rows."""
    if len(networks) > 1 and any(len(network.layers) == 1 for network in networks):
        return None
    alike: dict[tuple[bytes, str], list[int]] = {}
    for number, network in enumerate(networks):
        key = network.input_units.tobytes(), network.layers[0].activation
        alike.setdefault(key, []).append(number)
    layers, starts, size = [], {}, 0
    for (_, activation), numbers in alike.items():
        one, size = networks[numbers[0]], round_up(size, sparse.STEP)
        zeros = np.zeros((1, one.n_columns))
        at_zero = Predictor([one], _FLOAT64, scaling).features(zeros, 1, 0)[0]
        parts = [_first_sums(networks[number], at_zero) for number in numbers]
        code = codes.EVERY_ACTIVATION[activation]
        layers.append(_packed(scaling, one.input_units, at_zero, parts, code))
        if code >= codes.DISTANCE and not np.abs(layers[-1].for_zeros).max() < _MOST_CANCELLED:
            return None
        for number in numbers:
            starts[number], size = size, size + networks[number].layers[0].size
    rest = [_rest(net, starts[n], size) for n, net in enumerate(networks) if len(net.layers) > 1]
    plain = None if rest else np.tile([0, 1, np.inf], (size, 1))
    predictors = [Predictor(rest, dtype, plain) for dtype in (networks[0].dtype, _FLOAT64)]
    return SparseStart(layers, size, predictors)


def integer_start(network: IntegerNetwork) -> SparseStart:
    """Float64 holds every code and sum exactly, so the bits are those of the definition."""
    inputs = network.inputs
    kind, slot, left, right, factor = inputs.units.T.astype(float)
    is_ramp, slope = kind == codes.RAMP, factor / 2**inputs.shift
    tops = np.where(is_ramp, (right - left) * slope, 2**inputs.bits - 1)
    units = np.c_[np.where(is_ramp, kind, codes.LEVEL), slot, left, slope, 0 * tops, tops]
    at_zero = inputs.codes(np.zeros((1, len(inputs.readings))))[0].astype(float)
    firsts = [layer for layer in network.layers if not layer.sources]
    parts = [_dense_sums(layer.weights.T, layer.biases, at_zero) for layer in firsts]
    rises = at_zero + inputs.highest + 1  # These units count from the lowest code.
    layer = _packed(inputs.readings, units, rises, parts, is_whole=True)
    predictor = IntegerPredictor(network, from_sums=True)
    return SparseStart([layer], predictor.n_columns, [predictor] * 2)
