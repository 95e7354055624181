"""Sums over rows on the card: the CUDA back end behind an `Objective`."""

from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from brisknet.core import objective
from brisknet.core.backend import Dataset, ThreadBackend
from brisknet.core.network import Network
from brisknet.core.predictor import Predictor
from brisknet.gpu import card, fused, stages
from brisknet.gpu.layered import LayeredPass
from brisknet.kernels import codes


def pass_for(network: Network) -> LayeredPass:
    table = card.upload(stages.unit_table(network, network.widths[0])[None])
    if fused.suits(network) and card.has_tensor_cores(table.device):
        return fused.FusedPass(network, table)
    return LayeredPass(network.layers, table)


class Store:
    """Keeps each matrix of inputs on the card, for all the subsets of it that a fit takes."""

    def __init__(self) -> None:
        self._kept: dict[int, tuple[np.ndarray, Tensor]] = {}

    def rows(self, data: Dataset, dtype: np.dtype) -> stages.Rows:
        if id(data.X) not in self._kept:
            X = (
                data.X
                if data.scaling is None
                else Predictor([], dtype, data.scaling).scaled(data.X, None)
            )
            self._kept[id(data.X)] = data.X, card.upload(X, dtype)
        X, Y = self._kept[id(data.X)][1], card.upload(data.Y, dtype)
        if data.weights is None:
            return stages.Rows(X, Y, X.new_ones(len(X)), 1.0)
        return stages.Rows(
            X, Y, card.upload(data.weights / data.weight_unit, dtype), data.weight_unit
        )


class CardBackend:
    def __init__(
        self, network: Network, data: Dataset, loss: str, store: Store | None = None
    ) -> None:
        checked = ThreadBackend(network, data, loss, 1)  # It checks every shape and row number.
        self.n_rows, self.row_weight = checked.n_rows, checked.row_weight
        self._network, self._loss = network, codes.LOSSES[loss]
        with card.working():
            self._rows = (store or Store()).rows(data, network.dtype)
            self._picks = card.upload(data.row_numbers[None], np.int32)
            self._pass = pass_for(network)
        self._pieces = card.Pieces(self._pass.cells_a_row)

    def loss(self, weights: np.ndarray) -> float:
        return float(self._sums(weights, back=False)[0])

    def loss_and_gradient(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        sums = self._sums(weights, back=True)
        return float(sums[0]), sums[1:]

    def _sums(self, weights: np.ndarray, back: bool) -> np.ndarray:
        with card.working():
            sent = card.upload(self._network.checked(weights)[None])

            def sums(some: slice) -> Tensor:
                return self._pass.sums(sent, self._rows, self._picks[:, some], self._loss, back)

            total = reduce(torch.add, self._pieces.map(sums, self.n_rows))
            return card.download(total)[0] * self._rows.unit

    def __str__(self) -> str:
        return "device='cuda'"


class Objective(objective.Objective):
    """`brisknet.Objective` with its rows on the card. It has no `curvature`."""

    @staticmethod
    def _backend(network: Network, data: Dataset, loss: str, n_jobs: int | None) -> Any:
        if not data.peers.is_alone:
            raise ValueError("Ranks compute on their processors. Use brisknet.Objective.")
        return CardBackend(network, data, loss)
