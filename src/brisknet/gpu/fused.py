"""Carries a tile of rows forward and back through a narrow network without leaving the chip."""

from itertools import accumulate, pairwise

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from brisknet.core.network import Network
from brisknet.gpu import card
from brisknet.gpu.layered import LayeredPass
from brisknet.gpu.products import pieces_of, product, turned
from brisknet.gpu.stages import Rows, inputs_of, losses_of
from brisknet.kernels import codes

_RELU, _TANH, _LOGISTIC = map(tl.constexpr, (codes.RELU, codes.TANH, codes.LOGISTIC))
_OUTPUTS, _GRADIENT = tl.constexpr(codes.OUTPUTS), tl.constexpr(codes.GRADIENT)
_TALL = 32  # Taller tiles spill registers.
_OPTIONS = {"num_warps": 4, "num_stages": 1}
_WIDEST, _MOST_WEIGHTS, _MOST_LAYERS = 128, 6144, 5  # The gradient must fit in registers.
_PROGRAMS, _MOST_TILES = 1024, 64  # A program sums its tiles in float32.


@triton.jit
def _activate(z: tl.tensor, ACTIVATION: tl.constexpr) -> tl.tensor:
    if ACTIVATION == _RELU:
        z = tl.where(z < 0, 0, z)
    elif (ACTIVATION == _TANH) | (ACTIVATION == _LOGISTIC):
        # `exp` and a division would each guard a range that cannot occur here.
        e = tl.exp2((-2 if ACTIVATION == _TANH else -1) * 1.4426950408889634 * tl.abs(z))
        top = tl.where(z < 0, e - 1, 1 - e) if ACTIVATION == _TANH else tl.where(z > 0, 1, e)
        root = tl.rsqrt(1 + e)
        z = top * root * root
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
def _places(sizes: tl.tensor, LAYERS: tl.constexpr, N: tl.constexpr) -> tuple[tl.tensor, ...]:
    """Of a layer's matrix and of its biases in the weights, each with the mask of its padding."""
    i, j = tl.arange(0, LAYERS[N][0])[:, None], tl.arange(0, LAYERS[N][1])[None, :]
    n_in, n_out = tl.load(sizes + 3 * N), tl.load(sizes + 3 * N + 1)
    at = j + tl.load(sizes + 3 * N + 2)
    return at + i * n_out, (i < n_in) & (j < n_out), at + n_in * n_out, j < n_out


# Networks whose layers pad alike share one compilation.
@triton.jit(do_not_specialize=["n_columns", "n_picks", "n_targets", "n_tiles", "n_weights"])
def _pass(
    out: tl.tensor, weights: tl.tensor, X: tl.tensor, n_columns: tl.tensor, picks: tl.tensor,
    n_picks: tl.tensor, table: tl.tensor, Y: tl.tensor, n_targets: tl.tensor,
    row_weights: tl.tensor, n_tiles: tl.tensor, n_weights: tl.tensor, sizes: tl.tensor,
    LAYERS: tl.constexpr, COUNT: tl.constexpr, LOSS: tl.constexpr, MODE: tl.constexpr,
    TALL: tl.constexpr,
) -> None:  # fmt: skip
    """`out` gets the outputs, or a row for each program: its loss, and then its gradient.

    For each layer, `sizes` has its inputs, outputs and first weight, and `LAYERS` the first two
    padded, and its activation.
    """
    program = tl.program_id(0).to(tl.int64)
    units = tl.arange(0, LAYERS[0][0])[None, :]
    outputs = tl.arange(0, LAYERS[COUNT - 1][1])[None, :]
    n_units, n_outputs = tl.load(sizes), tl.load(sizes + 3 * COUNT - 2)
    losses, matrices, biases, by_matrix, by_bias = tl.zeros((TALL,), tl.float32), (), (), (), ()
    for n in tl.static_range(COUNT):
        matrix, in_matrix, bias, in_bias = _places(sizes, LAYERS, n)
        matrices += (pieces_of(tl.load(weights + matrix, in_matrix, 0)),)
        biases += (tl.load(weights + bias, in_bias, 0),)
        by_matrix += (tl.zeros(matrix.shape, tl.float32),)
        by_bias += (tl.zeros((TALL, LAYERS[n][1]), tl.float32),)  # Summed only at the end.
    for tile in range(n_tiles):
        i = (program * n_tiles + tile) * TALL + tl.arange(0, TALL)[:, None]
        picked = tl.load(picks + i, i < n_picks, -1)
        values, pieces = (inputs_of(X, n_columns, picked, table, n_units, units),), ()
        for n in tl.static_range(COUNT):
            pieces += (pieces_of(values[n]),)
            values += (_activate(product(pieces[n], matrices[n]) + biases[n], LAYERS[n][2]),)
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
                delta = _times_slope(delta, values[n + 1], LAYERS[n][2])
                slopes = pieces_of(delta)
                summed = by_matrix[n] + product(turned(pieces[n]), slopes)
                new_matrices = (summed,) + new_matrices  # noqa: RUF005
                new_biases = (by_bias[n] + delta,) + new_biases  # noqa: RUF005
                if n > 0:
                    delta = product(slopes, turned(matrices[n]))
            by_matrix, by_bias = new_matrices, new_biases
    line = out + program * (1 + n_weights)
    if MODE != _OUTPUTS:
        tl.store(line, tl.sum(losses))
    if MODE == _GRADIENT:
        for n in tl.static_range(COUNT):
            matrix, in_matrix, bias, in_bias = _places(sizes, LAYERS, n)
            tl.store(line + 1 + matrix, by_matrix[n], in_matrix)
            tl.store(line + 1 + bias, tl.sum(by_bias[n], 0, keep_dims=True), in_bias)


def _padded(network: Network) -> list[tuple[int, int]]:
    return [*pairwise(max(triton.next_power_of_2(size), 16) for size in network.widths)]


def suits(network: Network) -> bool:
    return (
        network.dtype == np.float32
        and not network.has_centres
        and max(network.widths) <= _WIDEST
        and len(network.layers) <= _MOST_LAYERS
        and sum(n_in * n_out for n_in, n_out in _padded(network)) <= _MOST_WEIGHTS
    )


class FusedPass(LayeredPass):
    """For one network that it `suits`. With too little shared memory, it goes by layers."""

    def __init__(self, network: Network, table: Tensor) -> None:
        super().__init__(network.layers, table)
        self.cells_a_row, self._fits = 8, True
        shapes = list(pairwise(network.widths))
        starts = accumulate(((n_in + 1) * n_out for n_in, n_out in shapes), initial=0)
        self._sizes = card.upload(np.column_stack([shapes, list(starts)[:-1]]), np.int32)
        # Triton 3.6 does not make constants of the numbers inside a tuple by itself.
        self._constants = tuple(
            tuple(map(tl.constexpr, (*shape, codes.ACTIVATIONS[layer.activation])))
            for shape, layer in zip(_padded(network), network.layers, strict=True)
        )

    def outputs(self, weights: Tensor, X: Tensor, picks: Tensor) -> Tensor:
        out = self._run(weights, Rows(X, X, X, 1.0), picks, codes.SQUARED_ERROR, codes.OUTPUTS)
        return super().outputs(weights, X, picks) if out is None else out

    def sums(self, weights: Tensor, rows: Rows, picks: Tensor, loss: int, back: bool) -> Tensor:
        parts = self._run(weights, rows, picks, loss, codes.GRADIENT if back else codes.LOSS)
        if parts is None:
            return super().sums(weights, rows, picks, loss, back)
        return parts.sum(dim=0, keepdim=True, dtype=torch.float64)

    def _run(
        self, weights: Tensor, rows: Rows, picks: Tensor, loss: int, mode: int
    ) -> Tensor | None:
        if not self._fits:
            return None
        n_picks, n_weights = picks.shape[1], weights.shape[1] * (mode == codes.GRADIENT)
        n_tiles = min(triton.cdiv(n_picks, _TALL * _PROGRAMS), _MOST_TILES)
        count = triton.cdiv(n_picks, _TALL * n_tiles)
        shape = (1, n_picks, self._widths[-1]) if mode == codes.OUTPUTS else (count, 1 + n_weights)
        out, (X, Y, row_weights, _) = weights.new_empty(shape), rows
        given = out, weights, X, X.shape[1], picks, n_picks, self._tables, Y, Y.shape[1]
        more = row_weights, n_tiles, n_weights, self._sizes, self._constants, len(self._constants)
        try:
            card.launch(_pass, count, *given, *more, loss, mode, _TALL, **_OPTIONS)
        except triton.OutOfResources:
            self._fits = False
        return out if self._fits else None
