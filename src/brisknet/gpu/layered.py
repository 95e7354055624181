"""Passes through networks of one shape, a layer at a time, on cuBLAS's batched products."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from brisknet.core.network import Layer
from brisknet.gpu import distances, stages
from brisknet.gpu.stages import Rows
from brisknet.kernels.codes import MOST_LOG_WIDTH

_ACTIVATE = {"relu": torch.relu_, "tanh": torch.tanh_, "logistic": torch.sigmoid_}
_TIMES_SLOPE = {
    "relu": lambda delta, y: torch.ops.aten.threshold_backward(delta, y, 0),
    "tanh": torch.ops.aten.tanh_backward,
    "logistic": torch.ops.aten.sigmoid_backward,
}


def _precisions(log_widths: Tensor) -> Tensor:
    return torch.exp(-2 * log_widths.clamp(-MOST_LOG_WIDTH, MOST_LOG_WIDTH))


class LayeredPass:
    """Weights are (networks, weights), and picks (networks, rows). RBF layers take one network."""

    def __init__(self, layers: Sequence[Layer], tables: Tensor) -> None:
        self._layers, self._tables = layers, tables
        self._widths = [tables.shape[2], *(layer.size for layer in layers)]
        self.cells_a_row = 3 * sum(self._widths) * len(tables)

    def outputs(self, weights: Tensor, X: Tensor, picks: Tensor) -> Tensor:
        return self._forward(weights, X, picks)[0][-1]

    def sums(self, weights: Tensor, rows: Rows, picks: Tensor, loss: int, back: bool) -> Tensor:
        """In float64, a row for each network: its summed loss and, if `back`, its gradient."""
        gradient = weights.new_empty(len(weights), weights.shape[1] * back)
        losses = self.losses(weights, rows, picks, loss, gradient if back else None)
        return torch.cat([losses[:, None], gradient], dim=1)

    def losses(
        self, weights: Tensor, rows: Rows, picks: Tensor, loss: int, gradient: Tensor | None
    ) -> Tensor:
        values, apart = self._forward(weights, rows.X, picks)
        losses, delta = stages.judge(values[-1], rows, picks, loss)
        if gradient is not None:
            self._backward(weights, values, apart, delta, gradient)
        return losses.sum(dim=1, dtype=torch.float64)

    def _unpack(self, weights: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """As `Network.unpack`, with networks down the first axis and biases as rows."""
        blocks = weights.split([*map(Layer.n_weights, self._layers, self._widths)], dim=1)
        for layer, n_in, block in zip(self._layers, self._widths, blocks, strict=False):
            shape, size = (n_in, -1) if layer.kind == "dense" else (-1, n_in), n_in * layer.size
            yield block[:, :size].unflatten(1, shape), block[:, None, size:]

    def _forward(
        self, weights: Tensor, X: Tensor, picks: Tensor
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The inputs and each layer's outputs; and minus the distances of each Gaussian layer."""
        values, apart = [stages.expand(X, picks, self._tables)], []
        for layer, (matrix, biases) in zip(self._layers, self._unpack(weights), strict=True):
            if layer.kind == "dense":
                y = torch.baddbmm(biases, values[-1], matrix)
            else:
                y = distances.minus_distances(values[-1][0], matrix[0])[None]
            if layer.activation == "gaussian":
                apart.append(y)
                y = y.square().mul_(-0.5 * _precisions(biases)).exp_()
            values.append(_ACTIVATE.get(layer.activation, lambda y: y)(y))
        return values, apart

    def _backward(
        self,
        weights: Tensor,
        values: list[Tensor],
        apart: list[Tensor],
        delta: Tensor,
        gradient: Tensor,
    ) -> None:
        steps = zip(self._layers, self._unpack(weights), self._unpack(gradient), strict=True)
        for layer, (matrix, biases), (by_matrix, by_biases) in reversed(list(steps)):
            y, x, is_first = values.pop(), values[-1], len(values) == 1
            if layer.kind == "dense":
                delta = _TIMES_SLOPE.get(layer.activation, lambda delta, _: delta)(delta, y)
                torch.bmm(x.mT, delta, out=by_matrix)
                torch.sum(delta, dim=1, keepdim=True, out=by_biases)
                delta = delta if is_first else torch.bmm(delta, matrix.mT)
                continue
            if layer.activation == "distance":
                rates = distances.rates_of(delta[0], y[0])
            else:
                rates = delta.mul_(y).mul_(-_precisions(biases))[0]
                by_biases[0] = -(rates * apart.pop()[0].square()).sum(dim=0)
            by_matrix[0] = distances.pulls(rates.T, matrix[0], x[0])
            delta = delta if is_first else distances.pulls(rates, x[0], matrix[0])[None]
