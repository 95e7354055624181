"""The first and last stages of a pass on the card: input units, and losses with their slopes.

Rows are picked by number, and -1 picks a row of no weight. Alone, each stage serves several
networks at once; the fused pass calls their parts.
"""

from typing import NamedTuple

import numpy as np
import triton
import triton.language as tl
from torch import Tensor

from brisknet.core.network import Network
from brisknet.gpu import card
from brisknet.kernels import codes

_RAMP, _LEVEL = tl.constexpr(codes.RAMP), tl.constexpr(codes.LEVEL)
_SOFTMAX, _BINARY = tl.constexpr(codes.SOFTMAX), tl.constexpr(codes.BINARY)
_TILE_CELLS = 2048


class Rows(NamedTuple):
    """A dataset on the card, scaled and contiguous."""

    X: Tensor
    Y: Tensor  # (rows, outputs), or (rows, 1) class numbers.
    weights: Tensor
    unit: float  # Of the weights, which are near 1.


def unit_table(network: Network, count: int) -> np.ndarray:
    """(fields, count): its input units, or ones that pass the columns on, and then idle ones."""
    units = network.input_units
    table = np.zeros((units.shape[1], count), network.dtype)
    table[:, : len(units)] = units.T
    return table


@triton.jit
def inputs_of(
    X: tl.tensor, n_columns: tl.tensor, picks: tl.tensor, table: tl.tensor, n_units: tl.tensor,
    units: tl.tensor,
) -> tl.tensor:  # fmt: skip
    """(picks, units), for a column of row numbers and a row of units' numbers."""
    at = table + tl.minimum(units, n_units - 1)
    kind, column, origin = tl.load(at), tl.load(at + n_units), tl.load(at + 2 * n_units)
    slope, low, high = (
        tl.load(at + 3 * n_units),
        tl.load(at + 4 * n_units),
        tl.load(at + 5 * n_units),
    )
    x = tl.load(X + tl.maximum(picks, 0).to(tl.int64) * n_columns + column.to(tl.int32))
    ramp = tl.minimum(tl.maximum((tl.where(x != x, 0, x) - origin) * slope, low), high)
    flag = tl.where(tl.where(kind == _LEVEL, x == origin, x != x), high, low)
    return tl.where(units < n_units, tl.where(kind == _RAMP, ramp, flag), 0)


@triton.jit
def losses_of(
    y: tl.tensor, Y: tl.tensor, n_targets: tl.tensor, row_weights: tl.tensor, picks: tl.tensor,
    n_outputs: tl.tensor, outputs: tl.tensor, LOSS: tl.constexpr,
) -> tuple[tl.tensor, ...]:  # fmt: skip
    """Each row's weighted loss, and its slopes by the raw outputs y."""
    rows, real = tl.maximum(picks, 0).to(tl.int64), outputs < n_outputs
    weight = tl.where(picks >= 0, tl.load(row_weights + rows), 0)
    target = tl.load(Y + rows * n_targets + tl.minimum(outputs, n_targets - 1))
    if LOSS == _SOFTMAX:
        target = tl.where(n_targets < n_outputs, (target == outputs).to(y.dtype), target)
        gap = y - tl.max(tl.where(real, y, -float("inf")), 1, keep_dims=True)
        shares = tl.exp(tl.where(real, gap, -float("inf")))
        mass = tl.sum(shares, 1, keep_dims=True)
        loss, y = target * (tl.log(mass) - gap), shares / mass
    elif LOSS == _BINARY:
        e = tl.exp(-tl.abs(y))
        loss = tl.where(y < 0, 0, y) - target * y + tl.log(1 + e)
        y = tl.where(y > 0, 1, e) / (1 + e)
    else:
        loss = 0.5 * (y - target) * (y - target)
    live = real & (picks >= 0)
    return tl.sum(tl.where(live, loss * weight, 0), 1), tl.where(live, (y - target) * weight, 0)


@triton.jit
def _expand(
    out: tl.tensor, X: tl.tensor, n_columns: tl.tensor, picks: tl.tensor, n_picks: tl.tensor,
    tables: tl.tensor, n_units: tl.tensor, TALL: tl.constexpr, WIDE: tl.constexpr,
) -> None:  # fmt: skip
    n_down, n_across = tl.cdiv(n_picks, TALL), tl.cdiv(n_units, WIDE)
    tile, member = tl.program_id(0) // n_across, tl.program_id(0) // n_across // n_down
    i = (tile % n_down * TALL + tl.arange(0, TALL))[:, None]
    units = (tl.program_id(0) % n_across * WIDE + tl.arange(0, WIDE))[None, :]
    at = member.to(tl.int64) * n_picks + i
    table = tables + member.to(tl.int64) * 6 * n_units
    x = inputs_of(X, n_columns, tl.load(picks + at, i < n_picks, -1), table, n_units, units)
    tl.store(out + at * n_units + units, x, (i < n_picks) & (units < n_units))


@triton.jit
def _judge(
    losses: tl.tensor, slopes: tl.tensor, y: tl.tensor, Y: tl.tensor, n_targets: tl.tensor,
    row_weights: tl.tensor, picks: tl.tensor, n_picks: tl.tensor, n_outputs: tl.tensor,
    LOSS: tl.constexpr, TALL: tl.constexpr, WIDE: tl.constexpr,
) -> None:  # fmt: skip
    i = tl.program_id(0).to(tl.int64) * TALL + tl.arange(0, TALL)
    rows, outputs = i[:, None], tl.arange(0, WIDE)[None, :]
    at, inside = rows * n_outputs + outputs, (rows < n_picks) & (outputs < n_outputs)
    picked = tl.load(picks + rows, rows < n_picks, -1)
    loss, delta = losses_of(
        tl.load(y + at, inside, 0), Y, n_targets, row_weights, picked, n_outputs, outputs, LOSS
    )
    tl.store(losses + i, loss, i < n_picks)
    tl.store(slopes + at, delta, inside)


def expand(X: Tensor, picks: Tensor, tables: Tensor) -> Tensor:
    """(networks, rows, units), from (networks, rows) and each network's `unit_table`."""
    (count, n_picks), n_units = picks.shape, tables.shape[2]
    out, wide = X.new_empty(count, n_picks, n_units), min(triton.next_power_of_2(n_units), 64)
    tall = _TILE_CELLS // wide
    count *= triton.cdiv(n_picks, tall) * triton.cdiv(n_units, wide)
    given = X, X.shape[1], picks.contiguous(), n_picks, tables, n_units
    card.launch(_expand, count, out, *given, TALL=tall, WIDE=wide)
    return out


def judge(y: Tensor, rows: Rows, picks: Tensor, loss: int) -> tuple[Tensor, Tensor]:
    """For raw outputs (networks, rows, outputs): the rows' weighted losses, and their slopes."""
    losses, slopes = y.new_empty(picks.shape), y.new_empty(y.shape)
    wide = triton.next_power_of_2(y.shape[2])
    tall = max(_TILE_CELLS // 2 // wide, 1)
    given = y.contiguous(), rows.Y, rows.Y.shape[1], rows.weights, picks.contiguous()
    count, sizes = triton.cdiv(picks.numel(), tall), (picks.numel(), y.shape[2])
    card.launch(_judge, count, losses, slopes, *given, *sizes, LOSS=loss, TALL=tall, WIDE=wide)
    return losses, slopes
