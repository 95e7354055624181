"""Lists the pairs of lines that `curvature.py` multiplies, and where each of its sums belongs."""

from functools import lru_cache
from itertools import combinations_with_replacement, product

import numpy as np

from brisknet.kernels import codes
from brisknet.kernels.layout import round_up
from brisknet.kernels.records import Layer, Pairing, Patch, Plan
from brisknet.kernels.target import VECTOR_BYTES
from brisknet.kernels.tiles import squares_after

_RUN = 256  # Pairs on one side of a patch.
_MOST_REMEMBERED = 1000  # Weights. The tables of more are too large to keep between fits.


def _pairs(
    first: np.ndarray, second: np.ndarray, copies: np.ndarray | int, symmetric: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 3) pairs that need computing, and each cell's number among them or -1."""
    cells = np.stack(np.broadcast_arrays(first, second, copies), axis=-1)
    needed = np.triu(cells[..., 2] > 0) if symmetric else cells[..., 2] > 0
    numbers = np.where(needed, needed.cumsum().reshape(needed.shape) - 1, -1)
    return cells[needed], np.maximum(numbers, numbers.T) if symmetric else numbers


def _cost(n_left: int, n_right: int, lanes: int) -> float:
    """Vector operations for a row. The right side lies across the lanes, unless it is narrow."""
    if 2 * n_right <= lanes:
        return 2 * n_left * n_right / lanes
    return n_left * -(-n_right // lanes) + 6 * n_right / lanes


def _as_dense(plan: Plan) -> tuple[Layer, ...]:
    """An RBF layer becomes a dense one on its rates, and its widths the biases of a second."""
    layers, at = [], 0
    for layer in map(Layer._make, plan.layers.tolist()):
        layers.append(layer._replace(weights_at=at))
        at += (layer.n_in + 1) * layer.n_out
        if layer.activation == codes.GAUSSIAN:
            ones = layer.in_at + layer.n_in * plan.stride
            slopes = layer.out_at + squares_after(layer.n_out, plan.stride)
            layers.append(layer._replace(n_in=0, weights_at=at, in_at=ones, out_at=slopes))
            at += layer.n_out
    return tuple(layers)


def for_centres(plan: Plan, weights: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """From the matrix of `_as_dense`'s layers to that of the real ones.

    The slope by a centre's coordinate c is rate x (c - x): c times a bias's, less a weight's.
    """
    own, biases, factors, at = [], [], [], 0
    for n_in, n_out, activation, weights_at, *_ in plan.layers.tolist():
        block: np.ndarray = at + np.arange((n_in + 1) * n_out).reshape(n_in + 1, n_out)
        at += block.size
        if activation >= codes.DISTANCE:
            own.append(block[:-1].T.ravel())
            biases.append(block[-1].repeat(n_in))
            factors.append(weights[weights_at : weights_at + n_in * n_out])
            block = at + np.arange(n_out * (activation == codes.GAUSSIAN))
            at += block.size
        own.append(block.ravel())  # Twice itself, less itself.
        biases.append(block.ravel())
        factors.append(np.full(block.size, 2.0))
    first, second, factor = map(np.concatenate, (own, biases, factors))
    for _ in range(2):
        matrix = np.ascontiguousarray((matrix[second] * factor[:, None] - matrix[first]).T)
    return matrix


def pair_up(plan: Plan, loss: int, dtype: np.dtype) -> tuple[Plan, np.ndarray, np.ndarray]:
    """The plan with room for curvature, the kernel's table, and each matrix entry's sum."""
    layers = _as_dense(plan)
    make = _tables if plan.n_weights <= _MOST_REMEMBERED else _tables.__wrapped__
    lanes, n_weights = VECTOR_BYTES // dtype.itemsize, plan.n_weights
    n_sums, end, table, places = make(
        layers, n_weights, plan.stride, plan.scratch_size, loss, lanes
    )
    return plan._replace(n_sums=n_sums, scratch_size=round_up(end, 1024)), table, places


@lru_cache(maxsize=4)
def _tables(
    layers: tuple[Layer, ...], n_weights: int, stride: int, copies_at: int, loss: int, lanes: int
) -> tuple[int, int, np.ndarray, np.ndarray]:
    top = layers[-1]
    squares = squares_after(top.n_out, stride) * (top.activation == codes.DISTANCE)
    copy_size = top.out_at + squares + top.n_out * stride - layers[0].out_at
    left_at = copies_at + top.n_out * copy_size
    right_at = left_at + (_RUN + lanes) * stride
    # An overhang never reaches the place after the gradient's, which stands for every zero.
    zero_at = n_weights + lanes
    n_sums, n_pairs = zero_at + 1, 0
    places = np.empty([top.weights_at + (top.n_in + 1) * top.n_out] * 2, np.intp)
    tables, patches = [], []
    for low, high in combinations_with_replacement(layers, 2):
        x, x_high = (a.in_at + stride * np.arange(a.n_in + 1) for a in (low, high))
        d, d_high = (
            copies_at + a.out_at - layers[0].out_at + stride * np.arange(a.n_out)
            for a in (low, high)
        )
        copies: np.ndarray | int = top.n_out
        shift: np.ndarray | int = 0
        if high is top and loss != codes.SOFTMAX:  # An output's delta is 0 in the others' copies.
            shift = copy_size * np.arange(top.n_out)
            copies = np.eye(top.n_out, dtype=int) if low is top else 1
        inputs, by_input = _pairs(x[:, None], x_high, 1, low is high)
        deltas, by_delta = _pairs(d[:, None] + shift, d_high + shift, copies, low is high)
        flipped = _cost(len(deltas), len(inputs), lanes) < _cost(len(inputs), len(deltas), lanes)
        left, right = (deltas, inputs) if flipped else (inputs, deltas)
        sums = np.empty((len(left), len(right)), np.intp)
        for j, i in product(range(0, len(right), _RUN), range(0, len(left), _RUN)):
            part = sums[i : i + _RUN, j : j + _RUN]
            part[:] = np.arange(n_sums, n_sums + part.size).reshape(part.shape)
            n_left, n_right = part.shape
            patches.append(Patch(n_pairs + i, n_left, n_pairs + len(left) + j, n_right, n_sums))
            n_sums += part.size
        tables += [left.ravel(), right.ravel()]
        n_pairs += len(left) + len(right)
        sums = np.pad(sums.T if flipped else sums, ((0, 0), (0, 1)), constant_values=zero_at)
        block = sums[by_input[:, None, :, None], by_delta[:, None, :]]
        block = block.reshape(len(x) * len(d), -1)
        rows, columns = (
            slice(a.weights_at, a.weights_at + size)
            for a, size in zip((low, high), block.shape, strict=True)
        )
        places[rows, columns], places[columns, rows] = block, block.T
    header = Pairing(len(patches), copy_size, copies_at, left_at, right_at)
    table = np.concatenate([header, np.ravel(patches), *tables], dtype=np.int64)
    end = right_at + (max(_RUN, top.n_out) + lanes) * stride
    return n_sums, end, table, places
