"""Trains many dense networks at once under Adam, as batched products in a CUDA graph.

Members share their depth and activations. Each layer is padded to the widest with weights that
stay 0. A member's rows come in the order that the CPU would take, so only rounding differs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import triton
from torch import Tensor

from brisknet.core.network import Network
from brisknet.gpu import card, ordering, stages
from brisknet.gpu.adam import Epoch, Steps
from brisknet.gpu.layered import LayeredPass

_MOST_STEPS = 8  # In one graph.


class Member(NamedTuple):
    network: Network
    vectors: np.ndarray  # Adam's (4, weights).
    decayed: np.ndarray
    rows: np.ndarray  # To train on.


def padded_rows(rows: Sequence[np.ndarray]) -> Tensor:
    """(members, places) on the card: row numbers, and then -1. An array travels only once."""
    distinct = {id(own): own for own in rows}
    lines = np.full((len(distinct), max(map(len, rows))), -1, np.int32)
    for line, own in zip(lines, distinct.values(), strict=True):
        line[: len(own)] = own
    numbers = {key: number for number, key in enumerate(distinct)}
    return card.upload(lines)[card.upload(np.array([numbers[id(own)] for own in rows]))]


def _padded_masks(members: Sequence[Member], shape: Network) -> np.ndarray:
    """(members, weights of `shape`): how much each weight decays, or -1 for padding."""
    masks = np.full((len(members), shape.n_weights), -1, shape.dtype)
    for mask, member in zip(masks, members, strict=True):
        layers = zip(shape.unpack(mask), member.network.unpack(member.decayed), strict=True)
        for (matrix, biases), (own, own_biases) in layers:
            matrix[: len(own), : len(own_biases)], biases[: len(own_biases)] = own, own_biases
    return masks


class Population:
    """Use it inside `card.working`, always on the same lane."""

    def __init__(
        self, members: Sequence[Member], rows: stages.Rows, loss: int, batch_rows: int
    ) -> None:
        first, widths = members[0].network, np.max([m.network.widths for m in members], axis=0)
        *hidden, last = (layer.activation for layer in first.layers)
        shape = Network(widths.tolist(), hidden, last, init="zeros", dtype=first.dtype)
        tables = np.stack([stages.unit_table(m.network, widths[0]) for m in members])
        self._pass = LayeredPass(shape.layers, card.upload(tables))
        self._rows, self._loss = rows, loss
        self._pieces = card.Pieces(self._pass.cells_a_row)
        self._sizes = [member.network.n_weights for member in members]
        self._decayed = card.upload(_padded_masks(members, shape))
        self._state = self._decayed.new_zeros(4, *self._decayed.shape)
        # Padding keeps the order of a member's weights.
        self._state[:, self._decayed >= 0] = card.upload(np.hstack([m.vectors for m in members]))

        self._gradient = torch.empty_like(self._decayed)
        self._own_rows = padded_rows([member.rows for member in members])
        self._order = self._own_rows.clone()
        batch_rows = min(batch_rows, self._order.shape[1])
        self._n_steps = np.array([-(-len(member.rows) // batch_rows) for member in members])
        self._steps = Steps(self._state, self._decayed, self._order, batch_rows)
        most = int(self._n_steps.max())
        self._stride = triton.cdiv(most, triton.cdiv(most, _MOST_STEPS))
        self._replay = card.captured(self._step, self._stride)

    def _step(self) -> None:
        given = self._state[0], self._rows, self._steps.next_batch(), self._loss
        self._steps.update(self._pass.losses(*given, self._gradient), self._gradient)

    def train(self, epochs: Sequence[Epoch], active: Sequence[bool], judged: Tensor) -> Tensor:
        """Start one epoch of the active members, and do not wait for it.

        Each member gets three sums: its loss, the squares of its penalised weights, and the loss of
        its averaged weights on its `judged` rows. Losses are in the unit of the rows' weights.
        """
        n_steps, seeds = self._n_steps * active, [epoch.seed for epoch in epochs]
        self._steps.plan(epochs, n_steps, self._rows.unit)
        ordering.shuffle(self._order, self._own_rows, card.upload(np.array(seeds, np.int64)))
        for _ in range(0, n_steps.max(), self._stride):
            self._replay()
        sums = torch.nn.functional.pad(self._steps.losses[:, None], (0, 2))
        if any(epoch.settings.penalty for epoch in epochs):
            sums[:, 1] = (self._state[0] * self._decayed).square().sum(dim=1, dtype=torch.float64)

        def losses(some: slice) -> Tensor:
            return self._pass.sums(self._state[3], self._rows, judged[:, some], self._loss, False)

        for part in self._pieces.map(losses, judged.shape[1]):
            sums[:, 2:].add_(part)
        return sums

    def outputs(self, picks: Tensor) -> np.ndarray:
        def outputs(some: slice) -> np.ndarray:
            return card.download(self._pass.outputs(self._state[3], self._rows.X, picks[:, some]))

        return np.concatenate([*self._pieces.map(outputs, picks.shape[1])], axis=1)

    def vectors(self) -> list[np.ndarray]:
        joined = card.download(self._state[:, self._decayed >= 0])
        return [part.copy() for part in np.split(joined, np.cumsum(self._sizes)[:-1], axis=1)]
