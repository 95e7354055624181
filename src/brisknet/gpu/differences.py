"""A tile of distances or pulls by direct differences, which are accurate for any points."""

import triton
import triton.language as tl


@triton.jit
def rate_of(slope: tl.tensor, distance: tl.tensor) -> tl.tensor:
    """0 where a point meets a centre."""
    return tl.where(distance == 0, 0, slope / tl.where(distance == 0, 1, distance))


@triton.jit
def _tile(
    top: tl.tensor, left: tl.tensor, n_rows: tl.tensor, n_columns: tl.tensor, TALL: tl.constexpr,
    WIDE: tl.constexpr,
) -> tuple[tl.tensor, ...]:  # fmt: skip
    """Its rows and columns, and which cells exist. Those past an edge repeat the last.

    Threads spread over its last two axes, so each holds a block of the first two in registers, and
    uses each number that it loads several times.
    """
    down = tl.arange(0, TALL // 8)[:, None, None, None] * 8 + tl.arange(0, 8)[None, None, :, None]
    across = (
        tl.arange(0, WIDE // 16)[None, :, None, None] * 16 + tl.arange(0, 16)[None, None, None, :]
    )
    i, j = top + down, left + across
    return tl.minimum(i, n_rows - 1), tl.minimum(j, n_columns - 1), (i < n_rows) & (j < n_columns)


@triton.jit
def _squares(
    rows: tl.tensor, centres: tl.tensor, n_centres: tl.tensor, count: tl.tensor, total: tl.tensor
) -> tl.tensor:
    """Add the squared gaps in `count` columns, in `total`'s type."""
    for k in tl.range(tl.cast(count, tl.int64), loop_unroll_factor=4):
        gap = tl.load(rows + k).to(total.dtype) - tl.load(centres + k * n_centres).to(total.dtype)
        total += gap * gap
    return total


@triton.jit
def measure(
    out: tl.tensor, x: tl.tensor, centres: tl.tensor, top: tl.tensor, left: tl.tensor,
    n_rows: tl.tensor, n_centres: tl.tensor, n_columns: tl.tensor, TALL: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:  # fmt: skip
    i, j, inside = _tile(top, left, n_rows, n_centres, TALL, WIDE)
    zeros = tl.zeros(inside.shape, out.dtype.element_ty)
    rows, points, squares = x + i * n_columns, centres + j, zeros
    for first in range(0, n_columns, 1024):  # Summing in parts bounds the rounding error.
        at, count = tl.cast(first, tl.int64), tl.minimum(n_columns - first, 1024)
        squares += _squares(rows + at, points + at * n_centres, n_centres, count, zeros)
    if squares.dtype == tl.float64:
        roots = tl.sqrt(squares)
    else:
        roots, peak = tl.sqrt_rn(squares), tl.max(squares)
        if (peak < 1e-18) | (peak > 3e38):  # The squares left float32's range.
            wide = _squares(rows, points, n_centres, n_columns, zeros.to(tl.float64))
            roots = tl.sqrt(wide).to(tl.float32)
    tl.store(out + i * n_centres + j, 0 - roots, inside)


@triton.jit
def pull(
    out: tl.tensor, rates: tl.tensor, distances: tl.tensor, own_step: tl.tensor,
    other_step: tl.tensor, own: tl.tensor, other: tl.tensor, top: tl.tensor, left: tl.tensor,
    n_own: tl.tensor, n_other: tl.tensor, n_columns: tl.tensor, TALL: tl.constexpr,
    WIDE: tl.constexpr, DIVIDE: tl.constexpr,
) -> None:  # fmt: skip
    """With `DIVIDE`, `rates` are still slopes."""
    i, j, inside = _tile(top, left, n_own, n_columns, TALL, WIDE)
    anchors = tl.load(own + i * n_columns + j)
    total = tl.zeros_like(anchors)
    for k in tl.range(tl.cast(n_other, tl.int64), loop_unroll_factor=4):
        at = i * own_step + k * other_step
        rate = tl.load(rates + at)
        if DIVIDE:
            rate = rate_of(rate, tl.load(distances + at))
        total += rate * (anchors - tl.load(other + j + k * n_columns))
    tl.store(out + i * n_columns + j, total, inside)
