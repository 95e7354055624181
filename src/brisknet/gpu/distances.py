"""Distances and their gradients on the card, a tile at a time: by products, or by differences."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from brisknet.gpu import card, differences, expansions

_TALL, _WIDE = 64, 64
_OPTIONS = {"num_warps": 4, "num_stages": 1}
_PROGRAMS = 256  # Enough to fill a large card.
_LEAST_PART, _MOST_PART = 128, 4096  # Points in one part of a gradient's sum.
_LEAST_EXPANDED = 32  # With fewer columns, near pairs are common and differences are cheap.


@triton.jit
def _corner(
    tile: tl.tensor, n_columns: tl.tensor, TALL: tl.constexpr, WIDE: tl.constexpr
) -> tuple[tl.tensor, ...]:
    n_across = tl.cdiv(n_columns, WIDE)
    return (tile // n_across).to(tl.int64) * TALL, (tile % n_across).to(tl.int64) * WIDE


@triton.jit
def _measure(
    out: tl.tensor, x: tl.tensor, centres: tl.tensor, n_rows: tl.tensor, n_centres: tl.tensor,
    n_columns: tl.tensor, TALL: tl.constexpr, WIDE: tl.constexpr, EXPAND: tl.constexpr,
) -> None:  # fmt: skip
    """`centres` is transposed, so that a warp reads neighbouring numbers."""
    top, left = _corner(tl.program_id(0), n_centres, TALL, WIDE)
    done = False
    if EXPAND:
        done = expansions.measured(
            out, x, centres, top, left, n_rows, n_centres, n_columns, TALL, WIDE
        )
    if not done:
        differences.measure(out, x, centres, top, left, n_rows, n_centres, n_columns, TALL, WIDE)


@triton.jit
def _divide(
    rates: tl.tensor, slopes: tl.tensor, distances: tl.tensor, size: tl.tensor, BLOCK: tl.constexpr
) -> None:
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    slope, distance = tl.load(slopes + i, i < size), tl.load(distances + i, i < size)
    tl.store(rates + i, differences.rate_of(slope, distance), i < size)


@triton.jit
def _pull(
    out: tl.tensor, rates: tl.tensor, distances: tl.tensor, own_step: tl.tensor,
    other_step: tl.tensor, own: tl.tensor, other: tl.tensor, n_own: tl.tensor, n_other: tl.tensor,
    n_columns: tl.tensor, part_size: tl.tensor, n_parts: tl.tensor, TALL: tl.constexpr,
    WIDE: tl.constexpr, EXPAND: tl.constexpr,
) -> None:  # fmt: skip
    """out[part, i, j] = sum over a part's k of rates[i, k] (own[i, j] - other[k, j]).

    With `EXPAND`, `rates` are still slopes, to be divided by `distances`.
    """
    part = (tl.program_id(0) % n_parts).to(tl.int64)
    top, left = _corner(tl.program_id(0) // n_parts, n_columns, TALL, WIDE)
    first = part * part_size
    out, other = out + part * n_own * n_columns, other + first * n_columns
    rates, distances = rates + first * other_step, distances + first * other_step
    count, done = tl.minimum(part_size, n_other - first).to(tl.int32), False
    if EXPAND:
        done = expansions.pulled(
            out, rates, distances, own_step, other_step, own, other, top, left, n_own, count,
            n_columns, TALL, WIDE,
        )  # fmt: skip
    if not done:
        differences.pull(
            out, rates, distances, own_step, other_step, own, other, top, left, n_own, count,
            n_columns, TALL, WIDE, EXPAND,
        )  # fmt: skip


def _expands(centres: Tensor) -> bool:
    """Places within a tile of products have 32 bits."""
    n_centres, n_columns = centres.shape
    fits = max(n_centres, n_columns) < 1 << 24 and card.has_tensor_cores(centres.device)
    return centres.dtype == torch.float32 and n_columns >= _LEAST_EXPANDED and fits


def _tiles(n_rows: int, n_columns: int) -> tuple[int, int]:
    """Their number and width."""
    wide = min(max(1 << (n_columns - 1).bit_length(), 16), _WIDE)
    return -(-n_rows // _TALL) * -(-n_columns // wide), wide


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
    (n_rows, n_columns), n_centres = x.shape, centres.shape[0]
    if not n_rows * n_columns * n_centres:
        return x.new_zeros(n_rows, n_centres)
    out, (count, wide) = x.new_empty(n_rows, n_centres), _tiles(n_rows, n_centres)
    given = out, x.contiguous(), centres.T.contiguous(), n_rows, n_centres, n_columns
    card.launch(_measure, count, *given, _TALL, wide, _expands(centres), **_OPTIONS)
    return out


def pulls(rates: Tensor, own: Tensor, other: Tensor, distances: Tensor | None = None) -> Tensor:
    """For each row of `own`, the sum of rate x (own - other) over the rows of `other`.

    With `distances`, laid out alike in memory, the rates are still to be divided by those.
    """
    (n_own, n_columns), n_other = own.shape, other.shape[0]
    if not n_own * n_columns * n_other:
        return own.new_zeros(own.shape)
    count, wide = _tiles(n_own, n_columns)
    # Short parts fill the card and round less, but each has a copy of the result.
    size = min(max(n_other * count // _PROGRAMS, _LEAST_PART), max(_MOST_PART, n_columns))
    size = -(-size // 32) * 32
    n_parts, expands = -(-n_other // size), distances is not None
    out = own.new_empty(n_parts, n_own, n_columns)
    given = out, rates, distances if expands else rates, *rates.stride()
    more = own.contiguous(), other.contiguous(), n_own, n_other, n_columns, size, n_parts
    card.launch(_pull, count * n_parts, *given, *more, _TALL, wide, expands, **_OPTIONS)
    return out[0] if n_parts == 1 else out.sum(dim=0)


def rates_of(slopes: Tensor, distances: Tensor) -> Tensor:
    """Slopes over their signed distances."""
    rates, size = distances.new_empty(distances.shape), distances.numel()
    if size:
        given = rates, slopes.contiguous(), distances.contiguous(), size
        card.launch(_divide, -(-size // 1024), *given, 1024)
    return rates


def gradients(
    slopes: Tensor, x: Tensor, centres: Tensor, distances: Tensor, by_x: bool, by_centres: bool
) -> tuple[Tensor, Tensor]:
    """One that is not asked for has no rows."""
    _check(x, centres, slopes, distances)
    if _expands(centres):
        rates, divisors = slopes.contiguous(), distances.contiguous()
    else:
        rates, divisors = rates_of(slopes, distances), None
    first = pulls(rates, x if by_x else x[:0], centres, divisors)
    return first, pulls(rates.T, centres if by_centres else centres[:0], x, divisors)
