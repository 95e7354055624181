"""Carries a tile of rows forward and back through a narrow network without leaving the chip."""

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from brisknet.core.network import Network
from brisknet.gpu import card
from brisknet.gpu.stages import Rows, inputs_of, losses_of
from brisknet.kernels import codes

_RELU, _TANH, _LOGISTIC = map(tl.constexpr, (codes.RELU, codes.TANH, codes.LOGISTIC))
_OUTPUTS, _GRADIENT = tl.constexpr(codes.OUTPUTS), tl.constexpr(codes.GRADIENT)
# Three TF32 products of high and low halves: float32's accuracy, on the tensor cores.
_PRECISION = tl.constexpr("tf32x3")
_TALL, _WARPS = 32, 4  # Taller tiles spill registers.
_WIDEST, _MOST_WEIGHTS, _MOST_LAYERS = 64, 6144, 5  # The gradient must fit in registers.
_PROGRAMS, _MOST_TILES = 1024, 64  # A program sums its tiles in float32.


@triton.jit
def _activate(z: tl.tensor, ACTIVATION: tl.constexpr) -> tl.tensor:
    if ACTIVATION == _RELU:
        z = tl.where(z < 0, 0, z)
    elif ACTIVATION == _TANH:
        e = tl.exp(-2 * tl.abs(z))
        z = tl.where(z < 0, e - 1, 1 - e) / (1 + e)
    elif ACTIVATION == _LOGISTIC:
        e = tl.exp(-tl.abs(z))
        z = tl.where(z > 0, 1, e) / (1 + e)
    return z


@triton.jit
def _times_slope(delta: tl.tensor, y: tl.tensor, ACTIVATION: tl.constexpr) -> tl.tensor:
    if ACTIVATION == _RELU:
        delta = tl.where(y > 0, delta, 0)
    elif ACTIVATION == _TANH:
        delta *= 1 - y * y
    elif ACTIVATION == _LOGISTIC:
        delta *= y - y * y
    return delta


@triton.jit
def _places(LAYERS: tl.constexpr, N: tl.constexpr) -> tuple[tl.tensor, ...]:
    """Of a layer's matrix and of its biases in the weights, each with the mask of its padding."""
    i, j = tl.arange(0, LAYERS[N][2])[:, None], tl.arange(0, LAYERS[N][3])[None, :]
    n_in, n_out, at = LAYERS[N][0], LAYERS[N][1], j + LAYERS[N][4]
    return at + i * n_out, (i < n_in) & (j < n_out), at + n_in * n_out, j < n_out


@triton.jit
def _pass(
    out: tl.tensor, weights: tl.tensor, X: tl.tensor, n_columns: tl.tensor, picks: tl.tensor,
    n_picks: tl.tensor, table: tl.tensor, Y: tl.tensor, n_targets: tl.tensor,
    row_weights: tl.tensor, n_tiles: tl.tensor, n_weights: tl.tensor, LAYERS: tl.constexpr,
    COUNT: tl.constexpr, LOSS: tl.constexpr, MODE: tl.constexpr, TALL: tl.constexpr,
) -> None:  # fmt: skip
    """A layer is its inputs and outputs, both padded, its first weight and its activation.

    `out` gets the outputs, or a row for each program: its loss, and then its gradient.
    """
    outputs, n_outputs = tl.arange(0, LAYERS[COUNT - 1][3])[None, :], LAYERS[COUNT - 1][1]
    losses, matrices, biases = tl.zeros((TALL,), tl.float32), (), ()
    for n in tl.static_range(COUNT):
        matrices += (tl.zeros_like(_places(LAYERS, n)[0]).to(tl.float32),)
        biases += (tl.zeros_like(_places(LAYERS, n)[2]).to(tl.float32),)
    for tile in range(n_tiles):
        i = (tl.program_id(0).to(tl.int64) * n_tiles + tile) * TALL + tl.arange(0, TALL)[:, None]
        picked, units = tl.load(picks + i, i < n_picks, -1), tl.arange(0, LAYERS[0][2])[None, :]
        values = (inputs_of(X, n_columns, picked, table, LAYERS[0][0], units),)
        for n in tl.static_range(COUNT):
            matrix, in_matrix, bias, in_bias = _places(LAYERS, n)
            z = tl.dot(
                values[n], tl.load(weights + matrix, in_matrix, 0), input_precision=_PRECISION
            )
            values += (_activate(z + tl.load(weights + bias, in_bias, 0), LAYERS[n][5]),)
        if MODE == _OUTPUTS:
            inside = (i < n_picks) & (outputs < n_outputs)
            tl.store(out + i * n_outputs + outputs, values[COUNT], inside)
        else:
            loss, delta = losses_of(
                values[COUNT], Y, n_targets, row_weights, picked, n_outputs, outputs, LOSS
            )
            losses += loss
        if MODE == _GRADIENT:
            new_matrices, new_biases = (), ()
            for n in tl.static_range(COUNT - 1, -1, -1):
                delta = _times_slope(delta, values[n + 1], LAYERS[n][5])
                summed = tl.dot(tl.trans(values[n]), delta, matrices[n], input_precision=_PRECISION)
                new_matrices = (summed,) + new_matrices  # noqa: RUF005
                new_biases = (biases[n] + tl.sum(delta, 0, keep_dims=True),) + new_biases  # noqa: RUF005
                if n > 0:
                    matrix, in_matrix, bias, in_bias = _places(LAYERS, n)
                    w = tl.trans(tl.load(weights + matrix, in_matrix, 0))
                    delta = tl.dot(delta, w, input_precision=_PRECISION)
            matrices, biases = new_matrices, new_biases
    if MODE != _OUTPUTS:
        line = out + tl.program_id(0).to(tl.int64) * (1 + n_weights)
        tl.store(line, tl.sum(losses))
        if MODE == _GRADIENT:
            for n in tl.static_range(COUNT):
                matrix, in_matrix, bias, in_bias = _places(LAYERS, n)
                tl.store(line + 1 + matrix, matrices[n], in_matrix)
                tl.store(line + 1 + bias, biases[n], in_bias)


def _layers(network: Network) -> tuple[tuple[int, ...], ...]:
    layers, at = [], 0
    for n_in, layer in zip(network.widths, network.layers, strict=False):
        padded = (max(triton.next_power_of_2(size), 16) for size in (n_in, layer.size))
        layers.append((n_in, layer.size, *padded, at, codes.ACTIVATIONS[layer.activation]))
        at += layer.n_weights(n_in)
    return tuple(layers)


def suits(network: Network) -> bool:
    return (
        network.dtype == np.float32
        and not network.has_centres
        and max(network.widths) <= _WIDEST
        and len(network.layers) <= _MOST_LAYERS
        and sum(layer[2] * layer[3] for layer in _layers(network)) <= _MOST_WEIGHTS
    )


class FusedPass:
    """As `LayeredPass`, for one network that it `suits`."""

    cells_a_row = 8

    def __init__(self, network: Network, table: Tensor) -> None:
        self._table, self._n_outputs = table, network.n_outputs
        # Triton 3.6 does not make constants of the numbers inside a tuple by itself.
        self._layers = tuple(tuple(map(tl.constexpr, layer)) for layer in _layers(network))

    def outputs(self, weights: Tensor, X: Tensor, picks: Tensor) -> Tensor:
        return self._run(weights, Rows(X, X, X, 1.0), picks, codes.SQUARED_ERROR, codes.OUTPUTS)

    def sums(self, weights: Tensor, rows: Rows, picks: Tensor, loss: int, back: bool) -> Tensor:
        parts = self._run(weights, rows, picks, loss, codes.GRADIENT if back else codes.LOSS)
        return parts.sum(dim=0, keepdim=True, dtype=torch.float64)

    def _run(self, weights: Tensor, rows: Rows, picks: Tensor, loss: int, mode: int) -> Tensor:
        n_picks, n_weights = picks.shape[1], weights.shape[1] * (mode == codes.GRADIENT)
        n_tiles = min(triton.cdiv(n_picks, _TALL * _PROGRAMS), _MOST_TILES)
        count = triton.cdiv(n_picks, _TALL * n_tiles)
        shape = (1, n_picks, self._n_outputs) if mode == codes.OUTPUTS else (count, 1 + n_weights)
        out, (X, Y, row_weights, _) = weights.new_empty(shape), rows
        given = X, X.shape[1], picks, n_picks, self._table, Y, Y.shape[1], row_weights
        constants = {"LAYERS": self._layers, "COUNT": len(self._layers), "LOSS": loss, "MODE": mode}
        options = {"TALL": _TALL, "num_warps": _WARPS, "num_stages": 1}
        card.launch(_pass, count, out, weights, *given, n_tiles, n_weights, **constants, **options)
        return out
