"""Trains many dense networks at once under Adam, as batched products in one CUDA graph.

Members share their depth and activations. Each layer is padded to the widest with weights that
stay 0. A member's rows come in the order that the CPU would take, so only rounding differs.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from brisknet.core.network import Network
from brisknet.gpu import card, stages
from brisknet.gpu.layered import LayeredPass
from brisknet.kernels.ordering import shuffled
from brisknet.kernels.records import AdamSettings

_BLOCK = 1024
_N_FACTORS = tl.constexpr(9)


class Member(NamedTuple):
    network: Network
    vectors: np.ndarray  # Adam's (4, weights).
    decayed: np.ndarray
    rows: np.ndarray  # To train on.
    seeds: Iterator[int]  # Of each epoch's shuffle.


class Epoch(NamedTuple):
    settings: AdamSettings
    steps_done: int


@triton.jit
def _adamw(
    state: tl.tensor, gradient: tl.tensor, decayed: tl.tensor, factors: tl.tensor, step: tl.tensor,
    n_members: tl.tensor, size: tl.tensor, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """`factors` is (steps, members, factors). `decayed` is -1 for padding, which is left alone."""
    n_blocks = tl.cdiv(size, BLOCK)
    member = (tl.program_id(0) // n_blocks).to(tl.int64)
    i = tl.program_id(0) % n_blocks * BLOCK + tl.arange(0, BLOCK)
    own = factors + (tl.load(step) * n_members + member) * _N_FACTORS
    at, pitch = member * size + i, tl.cast(n_members, tl.int64) * size
    mask = tl.load(decayed + at, i < tl.where(tl.load(own) > 0, size, 0), -1)
    live = mask >= 0
    w, average = tl.load(state + at, live, 0), tl.load(state + 3 * pitch + at, live, 0)
    m, v = tl.load(state + pitch + at, live, 0), tl.load(state + 2 * pitch + at, live, 0)
    slope = tl.load(gradient + at, live, 0) * tl.load(own + 1) + tl.load(own + 2) * w * mask
    m += (slope - m) * tl.load(own + 3)
    v += (slope * slope - v) * tl.load(own + 4)
    w -= tl.load(own + 5) * m / (tl.sqrt(v) + tl.load(own + 6)) + tl.load(own + 7) * w * mask
    tl.store(state + at, w, live)
    tl.store(state + pitch + at, m, live)
    tl.store(state + 2 * pitch + at, v, live)
    tl.store(state + 3 * pitch + at, average + (w - average) * tl.load(own + 8), live)


def _factors(epochs: Sequence[Epoch], n_steps: np.ndarray, most: int, unit: float) -> np.ndarray:
    """For `_adamw`. The first says whether the member takes that step at all."""
    s = AdamSettings(*np.array([epoch.settings for epoch in epochs], float).T)
    number = np.arange(most)[:, None]
    step = number + 1 + np.array([epoch.steps_done for epoch in epochs])
    root = np.sqrt(1 - s.beta_2**step)
    factors = np.broadcast_arrays(
        number < n_steps,
        s.share * unit,
        s.penalty,
        1 - s.beta_1,
        1 - s.beta_2,
        s.rate * root / (1 - s.beta_1**step),
        s.epsilon * root,
        s.rate * s.decay,
        np.minimum(s.averaging / (s.averaging - s.unaveraged + step - 1), 1),
    )
    return np.stack(factors, axis=-1)


def padded_rows(rows: Sequence[np.ndarray], step: int = 1) -> np.ndarray:
    """(members, a multiple of `step`): row numbers, and then -1."""
    out = np.full((len(rows), -(-max(map(len, rows)) // step) * step), -1, np.int32)
    for line, own in zip(out, rows, strict=True):
        line[: len(own)] = own
    return out


def _padded_masks(members: Sequence[Member], shape: Network) -> np.ndarray:
    """(members, weights of `shape`): how much each weight decays, or -1 for padding."""
    masks = np.full((len(members), shape.n_weights), -1, shape.dtype)
    for mask, member in zip(masks, members, strict=True):
        layers = zip(shape.unpack(mask), member.network.unpack(member.decayed), strict=True)
        for (matrix, biases), (own, own_biases) in layers:
            matrix[: len(own), : len(own_biases)], biases[: len(own_biases)] = own, own_biases
    return masks


class Population:
    """Use it inside `card.working`."""

    def __init__(
        self, members: Sequence[Member], rows: stages.Rows, loss: int, batch_rows: int
    ) -> None:
        first, widths = members[0].network, np.max([m.network.widths for m in members], axis=0)
        *hidden, last = (layer.activation for layer in first.layers)
        shape = Network(widths.tolist(), hidden, last, init="zeros", dtype=first.dtype)
        tables = np.stack([stages.unit_table(m.network, widths[0]) for m in members])
        self._pass = LayeredPass(shape.layers, card.upload(tables))
        self._rows, self._loss, self._dtype = rows, loss, first.dtype
        self._pieces = card.Pieces(self._pass.cells_a_row)
        self._sizes = [member.network.n_weights for member in members]
        self._decayed = card.upload(_padded_masks(members, shape))
        self._state = self._decayed.new_zeros(4, *self._decayed.shape)
        # Padding keeps the order of a member's weights.
        self._state[:, self._decayed >= 0] = card.upload(np.hstack([m.vectors for m in members]))
        self._gradient = torch.empty_like(self._decayed)

        batch_rows = min(batch_rows, max(len(member.rows) for member in members))
        self._members, self._batch_rows = members, batch_rows
        self._order = self._shuffled()
        self._n_steps = np.array([-(-len(member.rows) // batch_rows) for member in members])
        # A graph reads and writes fixed places. With factors of 0, the capture changes no weight.
        count, most = len(members), int(self._n_steps.max())
        self._batches = self._state.new_full((most, count, batch_rows), -1, dtype=torch.int32)
        self._factors = self._state.new_zeros(most, count, _N_FACTORS.value)
        self._number = self._state.new_zeros(1, dtype=torch.int64)
        self._losses = self._state.new_zeros(count, dtype=torch.float64)
        self._replay = card.captured(self._step)

    def _shuffled(self) -> np.ndarray:
        orders = [shuffled(member.rows, next(member.seeds)) for member in self._members]
        return padded_rows(orders, self._batch_rows)

    def _step(self) -> None:
        picks, weights = self._batches.index_select(0, self._number)[0], self._state[0]
        self._losses += self._pass.losses(weights, self._rows, picks, self._loss, self._gradient)
        count, size = weights.shape
        given = self._state, self._gradient, self._decayed, self._factors, self._number
        card.launch(_adamw, count * triton.cdiv(size, _BLOCK), *given, count, size, BLOCK=_BLOCK)
        self._number += 1

    def train(self, epochs: Sequence[Epoch], active: np.ndarray) -> np.ndarray:
        """One epoch of the active members. (members, 2): summed losses and penalised squares."""
        most, count, _ = self._batches.shape
        self._batches.copy_(card.upload(self._order).view(count, most, -1).transpose(0, 1))
        n_steps = self._n_steps * active
        self._factors.copy_(
            card.upload(_factors(epochs, n_steps, most, self._rows.unit), self._dtype)
        )
        self._number.zero_()
        self._losses.zero_()
        for _ in range(n_steps.max()):
            self._replay()
        self._order = self._shuffled()  # The next epoch's, while the card works.
        squares = torch.zeros_like(self._losses)
        if any(epoch.settings.penalty for epoch in epochs):
            squares = (self._state[0] * self._decayed).square().sum(dim=1, dtype=torch.float64)
        return card.download(torch.stack([self._losses * self._rows.unit, squares], dim=1))

    def losses(self, picks: Tensor) -> np.ndarray:
        """Each member's summed loss on its `padded_rows`, with its averaged weights."""

        def losses(some: slice) -> np.ndarray:
            given = self._state[3], self._rows, picks[:, some], self._loss
            return card.download(self._pass.losses(*given, None))

        return np.sum([*self._pieces.map(losses, picks.shape[1])], axis=0) * self._rows.unit

    def outputs(self, picks: Tensor) -> np.ndarray:
        def outputs(some: slice) -> np.ndarray:
            return card.download(self._pass.outputs(self._state[3], self._rows.X, picks[:, some]))

        return np.concatenate([*self._pieces.map(outputs, picks.shape[1])], axis=1)

    def vectors(self) -> list[np.ndarray]:
        joined = card.download(self._state[:, self._decayed >= 0])
        return [part.copy() for part in np.split(joined, np.cumsum(self._sizes)[:-1], axis=1)]
