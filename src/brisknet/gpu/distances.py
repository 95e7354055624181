"""Distances and their gradients on the card, by direct differences: no product, and so no TF32."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from brisknet.gpu import card

_TALL, _WIDE = 64, 64
_PROGRAMS = 1024  # Enough to fill a large card several times over.
_LEAST_PART, _MOST_PART = 128, 4096  # Points in one part of a gradient's sum.


@triton.jit
def _tile(
    program: tl.tensor, n_rows: tl.tensor, n_columns: tl.tensor, TALL: tl.constexpr,
    WIDE: tl.constexpr,
) -> tuple[tl.tensor, ...]:  # fmt: skip
    """A tile's rows and columns, and which cells exist. Those past an edge repeat the last.

    Threads spread over its last two axes, so each holds a block of the first two in registers, and
    uses each number that it loads several times.
    """
    n_across = tl.cdiv(n_columns, WIDE)
    down = tl.arange(0, TALL // 8)[:, None, None, None] * 8 + tl.arange(0, 8)[None, None, :, None]
    across = (
        tl.arange(0, WIDE // 16)[None, :, None, None] * 16 + tl.arange(0, 16)[None, None, None, :]
    )
    i = (program // n_across).to(tl.int64) * TALL + down
    j = (program % n_across).to(tl.int64) * WIDE + across
    return tl.minimum(i, n_rows - 1), tl.minimum(j, n_columns - 1), (i < n_rows) & (j < n_columns)


@triton.jit
def _block(
    left: tl.tensor, left_step: tl.tensor, right: tl.tensor, right_step: tl.tensor,
    count: tl.tensor, total: tl.tensor, anchors: tl.tensor, PULL: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """Add `count` terms, each from a column of `left` and a row of `right`, in `total`'s type."""
    for step in tl.range(count, loop_unroll_factor=4):
        k = tl.cast(step, tl.int64)
        x = tl.load(left + k * left_step).to(total.dtype)
        y = tl.load(right + k * right_step).to(total.dtype)
        if PULL:
            total += x * (anchors - y)
        else:
            total += (x - y) * (x - y)
    return total


@triton.jit
def _measure(
    out: tl.tensor, x: tl.tensor, x_row: tl.tensor, x_column: tl.tensor, centres: tl.tensor,
    n_rows: tl.tensor, n_centres: tl.tensor, n_columns: tl.tensor, TALL: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:  # fmt: skip
    """`centres` is transposed, so that a warp reads neighbouring numbers."""
    i, j, inside = _tile(tl.program_id(0), n_rows, n_centres, TALL, WIDE)
    zeros = tl.zeros(inside.shape, out.dtype.element_ty)
    left, right, squares = x + i * x_row, centres + j, zeros
    for first in range(0, n_columns, 1024):  # Summing in parts bounds the rounding error.
        at, count = tl.cast(first, tl.int64), tl.minimum(n_columns - first, 1024)
        a, b = left + at * x_column, right + at * n_centres
        squares += _block(a, x_column, b, n_centres, count, zeros, zeros, False)
    if squares.dtype == tl.float64:
        roots = tl.sqrt(squares)
    else:
        roots, peak = tl.sqrt_rn(squares), tl.max(squares)
        if (peak < 1e-18) | (peak > 3e38):  # The squares left float32's range.
            wide = zeros.to(tl.float64)
            wide = _block(left, x_column, right, n_centres, n_columns, wide, wide, False)
            roots = tl.sqrt(wide).to(tl.float32)
    tl.store(out + i * n_centres + j, 0 - roots, inside)


@triton.jit
def _divide(
    rates: tl.tensor, slopes: tl.tensor, slopes_row: tl.tensor, slopes_column: tl.tensor,
    distances: tl.tensor, n_rows: tl.tensor, n_centres: tl.tensor, TALL: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:  # fmt: skip
    i, j, inside = _tile(tl.program_id(0), n_rows, n_centres, TALL, WIDE)
    y = tl.load(distances + i * n_centres + j)
    slope = tl.load(slopes + i * slopes_row + j * slopes_column)
    tl.store(rates + i * n_centres + j, tl.where(y == 0, 0, slope / tl.where(y == 0, 1, y)), inside)


@triton.jit
def _pull(
    out: tl.tensor, rates: tl.tensor, rates_row: tl.tensor, rates_column: tl.tensor, own: tl.tensor,
    other: tl.tensor, n_own: tl.tensor, n_other: tl.tensor, n_columns: tl.tensor,
    part_size: tl.tensor, n_parts: tl.tensor, TALL: tl.constexpr, WIDE: tl.constexpr,
) -> None:  # fmt: skip
    """out[part, i, j] = sum over a part's k of rates[i, k] (own[i, j] - other[k, j])."""
    part = (tl.program_id(0) % n_parts).to(tl.int64)
    i, j, inside = _tile(tl.program_id(0) // n_parts, n_own, n_columns, TALL, WIDE)
    anchors, first = tl.load(own + i * n_columns + j), part * part_size
    left, right = rates + i * rates_row + first * rates_column, other + first * n_columns + j
    count = tl.minimum(part_size, n_other - first).to(tl.int32)
    total = _block(
        left, rates_column, right, n_columns, count, tl.zeros_like(anchors), anchors, True
    )
    tl.store(out + (part * n_own + i) * n_columns + j, total, inside)


def _tiles(n_rows: int, n_columns: int) -> tuple[int, dict[str, int]]:
    wide = min(max(triton.next_power_of_2(n_columns), 16), _WIDE)
    return triton.cdiv(n_rows, _TALL) * triton.cdiv(n_columns, wide), {"TALL": _TALL, "WIDE": wide}


def _check(x: Tensor, centres: Tensor, *matrices: Tensor) -> None:
    if x.ndim != 2 or centres.ndim != 2 or x.shape[1] != centres.shape[1]:
        raise ValueError(
            "Expected (rows, columns) and (centres, columns), not the shapes "
            f"{tuple(x.shape)} and {tuple(centres.shape)}."
        )
    kinds = {(each.dtype, each.device) for each in (x, centres, *matrices)}
    if len(kinds) > 1 or x.dtype not in (torch.float32, torch.float64):
        found = ", ".join(sorted(f"{dtype} on {place}" for dtype, place in kinds))
        raise TypeError(f"Rows and centres must be float32 or float64, on one device: {found}.")
    if any(each.shape != (len(x), len(centres)) for each in matrices):
        raise ValueError(f"Expected slopes and distances of shape {len(x), len(centres)}.")


def minus_distances(x: Tensor, centres: Tensor) -> Tensor:
    _check(x, centres)
    if not (x.numel() and centres.numel()):
        return x.new_zeros(len(x), len(centres))
    out, (count, tile) = x.new_empty(len(x), len(centres)), _tiles(len(x), len(centres))
    given = x, *x.stride(), centres.T.contiguous()
    card.launch(_measure, count, out, *given, *out.shape, x.shape[1], **tile)
    return out


def pulls(rates: Tensor, own: Tensor, other: Tensor) -> Tensor:
    """For each row of `own`, the sum of rate x (own - other) over the rows of `other`."""
    if not (rates.numel() and own.numel()):
        return own.new_zeros(own.shape)
    (count, tile), n_other = _tiles(*own.shape), len(other)
    # Short parts fill the card and round less, but each has a copy of the result.
    size = min(max(n_other * count // _PROGRAMS, _LEAST_PART), max(_MOST_PART, own.shape[1]))
    n_parts = triton.cdiv(n_other, size)
    out = own.new_empty(n_parts, *own.shape)
    given = rates, *rates.stride(), own.contiguous(), other.contiguous()
    sizes = len(own), n_other, own.shape[1], size, n_parts
    card.launch(_pull, count * n_parts, out, *given, *sizes, **tile)
    return out[0] if n_parts == 1 else out.sum(dim=0)


def rates_of(slopes: Tensor, distances: Tensor) -> Tensor:
    """Slopes over their signed distances, and 0 where a point meets a centre."""
    rates = distances.new_empty(distances.shape)
    if rates.numel():
        count, tile = _tiles(*rates.shape)
        given = slopes, *slopes.stride(), distances.contiguous()
        card.launch(_divide, count, rates, *given, *rates.shape, **tile)
    return rates


def gradients(
    slopes: Tensor, x: Tensor, centres: Tensor, distances: Tensor, by_x: bool, by_centres: bool
) -> tuple[Tensor, Tensor]:
    """One that is not asked for has no rows."""
    _check(x, centres, slopes, distances)
    rates, n_rows, n_centres = rates_of(slopes, distances), len(x) * by_x, len(centres) * by_centres
    return pulls(rates[:n_rows], x[:n_rows], centres), pulls(
        rates.T[:n_centres], centres[:n_centres], x
    )
