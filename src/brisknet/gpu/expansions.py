"""A float32 tile of distances or pulls by matrix products, if its points are far enough apart.

Products cancel where two points lie much closer to each other than to the origin. So the origin
moves to one of the tile's points, and a tile that still has such a pair stores nothing and says so.
"""

import triton
import triton.language as tl

from brisknet.gpu.products import pieces_of, product

_DEEP = tl.constexpr(32)  # Terms in one product.
_PART = tl.constexpr(512)  # Columns in one sum, whose rounding error then cannot grow.
_NEAREST = tl.constexpr(1 / 16)  # So at most four bits cancel.


@triton.jit
def _cells(
    top: tl.tensor, left: tl.tensor, n_rows: tl.tensor, n_columns: tl.tensor, TALL: tl.constexpr,
    WIDE: tl.constexpr,
) -> tuple[tl.tensor, ...]:  # fmt: skip
    """A tile's rows and columns, counted from its corner, and which of each exist."""
    i, j = tl.arange(0, TALL)[:, None], tl.arange(0, WIDE)[None, :]
    return i, j, top + i < n_rows, left + j < n_columns


@triton.jit
def measured(
    out: tl.tensor, x: tl.tensor, centres: tl.tensor, top: tl.tensor, left: tl.tensor,
    n_rows: tl.tensor, n_centres: tl.tensor, n_columns: tl.tensor, TALL: tl.constexpr,
    WIDE: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    i, j, is_row, is_centre = _cells(top, left, n_rows, n_centres, TALL, WIDE)
    k, x, centres = tl.arange(0, _DEEP), x + top * n_columns, centres + left
    rows = tl.where(is_row, i, 0) * n_columns + k[None, :]
    squares = tl.zeros((TALL, WIDE), tl.float32)
    by_row, by_centre = tl.zeros((TALL, 1), tl.float32), tl.zeros((1, WIDE), tl.float32)
    for start in range(0, n_columns, _PART):
        inner = tl.zeros((TALL, WIDE), tl.float32)
        own, others = tl.zeros((TALL, _DEEP), tl.float32), tl.zeros((_DEEP, WIDE), tl.float32)
        for first in range(start, tl.minimum(start + _PART, n_columns), _DEEP):
            real = first + k < n_columns
            a = tl.load(x + rows, real[None, :], 0) - tl.load(x + k[None, :], real[None, :], 0)
            b = tl.load(centres + (k[:, None] * n_centres + j), real[:, None] & is_centre, 0)
            b -= tl.load(x + k[:, None], real[:, None], 0)
            inner += product(pieces_of(a), pieces_of(b))
            own, others = own + a * a, others + b * b
            x, centres = x + _DEEP, centres + _DEEP * n_centres
        down, across = tl.sum(own, 1, keep_dims=True), tl.sum(others, 0, keep_dims=True)
        squares += down + across - 2 * inner
        by_row, by_centre = by_row + down, by_centre + across
    norms, inside = by_row + by_centre, is_row & is_centre
    sound = (squares > norms * _NEAREST + 1e-18) & (squares < 3e38)
    done = tl.max(inside & ~sound) == 0
    if done:
        corner = out + top * n_centres + left
        tl.store(corner + (i * n_centres + j), -tl.sqrt(squares), inside)
    return done


@triton.jit
def pulled(
    out: tl.tensor, slopes: tl.tensor, distances: tl.tensor, own_step: tl.tensor,
    other_step: tl.tensor, own: tl.tensor, other: tl.tensor, top: tl.tensor, left: tl.tensor,
    n_own: tl.tensor, n_other: tl.tensor, n_columns: tl.tensor, TALL: tl.constexpr,
    WIDE: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """`distances` are negative, or 0."""
    i, j, is_own, is_column = _cells(top, left, n_own, n_columns, TALL, WIDE)
    k, corner, other = tl.arange(0, _DEEP), top * n_columns + left, other + left
    slopes, distances = slopes + top * own_step, distances + top * own_step
    origin, pairs = tl.load(own + corner + j, is_column, 0), i * own_step + k[None, :] * other_step
    inner, weights = tl.zeros((TALL, WIDE), tl.float32), tl.zeros((TALL, _DEEP), tl.float32)
    steepest = tl.zeros((TALL, _DEEP), tl.float32)
    for first in range(0, n_other, _DEEP):
        real = first + k < n_other
        y = tl.load(distances + pairs, is_own & real[None, :], 0)
        root = tl.where(y == 0, 0, tl.rsqrt(-y))  # Far cheaper than a division.
        rates = -tl.load(slopes + pairs, is_own & real[None, :], 0) * root * root
        b = tl.load(other + (k[:, None] * n_columns + j), real[:, None] & is_column, 0) - origin
        inner += product(pieces_of(rates), pieces_of(b))
        weights, steepest = weights + rates, tl.maximum(steepest, root)
        slopes, distances = slopes + _DEEP * other_step, distances + _DEEP * other_step
        other += _DEEP * n_columns
    cells, inside = i * n_columns + j, is_own & is_column
    anchors = tl.where(inside, tl.load(own + corner + cells, inside, 0) - origin, 0)
    # As far from the origin as a point would be if all its columns were like these.
    share = n_columns / tl.minimum(n_columns - left, WIDE).to(tl.float32)
    reach, root = tl.sqrt(tl.sum(anchors * anchors, 1) * share), tl.max(steepest, 1)
    done = tl.min((reach * _NEAREST + 1e-9) * root * root < 1) > 0
    if done:
        tl.store(out + corner + cells, tl.sum(weights, 1)[:, None] * anchors - inner, inside)
    return done
