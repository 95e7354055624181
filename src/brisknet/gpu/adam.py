"""The two ends of an AdamW step for many networks: its batch before the pass, its update after.

All that changes from step to step is on the card, so one CUDA graph serves every step.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from brisknet.gpu import card
from brisknet.kernels.records import AdamSettings

_BLOCK = 512
# A member's plan is its settings, the steps before this epoch and in it, and those taken so far.
_N_FIELDS, _N_FACTORS = tl.constexpr(len(AdamSettings._fields) + 3), tl.constexpr(9)


class Epoch(NamedTuple):
    settings: AdamSettings
    steps_done: int
    seed: int  # Of its shuffle.


@triton.jit(do_not_specialize=["batch_rows", "length"])
def _begin(
    picks: tl.tensor, factors: tl.tensor, plans: tl.tensor, order: tl.tensor,
    batch_rows: tl.tensor, length: tl.tensor, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """Write a member's next rows and factors. The first factor says if it takes the step at all."""
    member = tl.program_id(0).to(tl.int64)
    plan, own = plans + member * _N_FIELDS, factors + member * _N_FACTORS
    taken = tl.load(plan + 11)
    for first in range(0, batch_rows, BLOCK):
        i = first + tl.arange(0, BLOCK)
        at, inside = taken.to(tl.int64) * batch_rows + i, i < batch_rows
        rows = tl.load(order + member * length + at, inside & (at < length), -1)
        tl.store(picks + member * batch_rows + i, rows, inside)
    rate, beta_1, beta_2 = tl.load(plan), tl.load(plan + 1), tl.load(plan + 2)
    averaging, step = tl.load(plan + 7), tl.load(plan + 9) + taken + 1
    root = tl.sqrt(1 - tl.exp(step * tl.log(beta_2)))
    values = (
        tl.where(taken < tl.load(plan + 10), 1.0, 0.0),
        tl.load(plan + 6),
        tl.load(plan + 5),
        1 - beta_1,
        1 - beta_2,
        rate * root / (1 - tl.exp(step * tl.log(beta_1))),
        tl.load(plan + 3) * root,
        rate * tl.load(plan + 4),
        tl.minimum(averaging / (averaging - tl.load(plan + 8) + step - 1), 1),
    )
    for n in tl.static_range(_N_FACTORS):
        tl.store(own + n, values[n])
    tl.debug_barrier()  # Every warp has read the count.
    tl.store(plan + 11, taken + 1)


@triton.jit(do_not_specialize=["n_members", "size"])
def _adamw(
    state: tl.tensor, totals: tl.tensor, losses: tl.tensor, gradients: tl.tensor,
    decayed: tl.tensor, factors: tl.tensor, n_members: tl.tensor, size: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """`decayed` is -1 for padding, which is left alone."""
    n_blocks = tl.cdiv(size, BLOCK)
    member, block = (tl.program_id(0) // n_blocks).to(tl.int64), tl.program_id(0) % n_blocks
    i, own = block * BLOCK + tl.arange(0, BLOCK), factors + member * _N_FACTORS
    at, pitch = member * size + i, tl.cast(n_members, tl.int64) * size
    mask = tl.load(decayed + at, i < size, -1)
    live = mask >= tl.where(tl.load(own) > 0, 0, float("inf"))
    w, average = tl.load(state + at, live, 0), tl.load(state + 3 * pitch + at, live, 0)
    m, v = tl.load(state + pitch + at, live, 0), tl.load(state + 2 * pitch + at, live, 0)
    loss = tl.load(totals + member, block == 0, 0) + tl.load(losses + member)
    slope = tl.load(gradients + at, live, 0) * tl.load(own + 1) + tl.load(own + 2) * w * mask
    m += (slope - m) * tl.load(own + 3)
    v += (slope * slope - v) * tl.load(own + 4)
    w -= tl.load(own + 5) * m / (tl.sqrt(v) + tl.load(own + 6)) + tl.load(own + 7) * w * mask
    tl.store(state + at, w, live)
    tl.store(state + pitch + at, m, live)
    tl.store(state + 2 * pitch + at, v, live)
    tl.store(state + 3 * pitch + at, average + (w - average) * tl.load(own + 8), live)
    tl.store(totals + member, loss, block == 0)


class Steps:
    """Until the first `plan`, no step changes a weight."""

    def __init__(self, state: Tensor, decayed: Tensor, order: Tensor, batch_rows: int) -> None:
        """`state` is (4, members, weights), and `order` (members, places)."""
        self._state, self._decayed, self._order, count = state, decayed, order, len(order)
        self._picks = order.new_empty(count, batch_rows)
        self._factors = state.new_empty(count, _N_FACTORS.value)
        self._plans = state.new_zeros(count, _N_FIELDS.value, dtype=torch.float64)
        self.losses = state.new_zeros(count, dtype=torch.float64)  # Summed since `plan`.

    def plan(self, epochs: Sequence[Epoch], n_steps: np.ndarray, unit: float) -> None:
        """`unit` is that of the rows' weights."""
        plans = np.zeros(self._plans.shape)
        plans[:, :-2] = [(*epoch.settings, epoch.steps_done) for epoch in epochs]
        plans[:, -2] = n_steps
        plans[:, AdamSettings._fields.index("share")] *= unit
        self._plans.copy_(torch.from_numpy(plans))
        self.losses.zero_()

    def next_batch(self) -> Tensor:
        (count, batch_rows), given = self._picks.shape, (self._factors, self._plans, self._order)
        card.launch(_begin, count, self._picks, *given, batch_rows, self._order.shape[1], _BLOCK)
        return self._picks

    def update(self, losses: Tensor, gradients: Tensor) -> None:
        count, size = gradients.shape
        given = self._state, self.losses, losses, gradients, self._decayed, self._factors
        n_programs = count * triton.cdiv(size, _BLOCK)
        card.launch(_adamw, n_programs, *given, count, size, _BLOCK)
