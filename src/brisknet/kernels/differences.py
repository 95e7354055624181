"""Distances and their slopes by direct differences, on the product's register block.

The usual |x|^2 - 2 x.c + |c|^2 cancels on near pairs and on data far from 0. Subtracting first
costs one more instruction a step, and is right to rounding for every pair.
"""

from collections.abc import Callable

from brisknet.kernels.bridge import routine
from brisknet.kernels.emitter import Emitter, Value
from brisknet.kernels.product import ADD, STORE, Cell, block, blocks, finish, matrix_routine
from brisknet.kernels.target import BLOCK_VECTORS

# A pull keeps an anchor in a register beside each sum, so its blocks are half the size.
PULL_VECTORS = min(BLOCK_VECTORS, 3)
_PULL_ROWS = 6 * BLOCK_VECTORS // 2 // PULL_VECTORS


def _gap_twice(_: Cell, x: Value, y: Value) -> tuple[Value, Value]:
    gap = y - x
    return gap, gap


# c[i, j] = sum over k of (a[i, k] - b[k, j])^2, with the arguments of `product`.
squared_distances = matrix_routine(_gap_twice, (STORE, ADD), "squared_distances")


def _pulls(
    g: Emitter,
    anchors: dict[Cell, Value],
    depth: Value,
    left: Callable[[int, Value], Value],
    right: Callable[[int, Value], Value],
    rates_left: bool,
) -> dict[Cell, Value]:
    """Sum rate x (anchor - point) over the points. One operand gives rates, the other points."""

    def pull(cell: Cell, x: Value, y: Value) -> tuple[Value, Value]:
        rate, point = (x, y) if rates_left else (y, x)
        return rate, anchors[cell] - point

    height, width = max(anchors)
    return block(g, (height + 1, width + 1), g.range(depth), left, right, pull)


@routine()
def add_pulls(
    g: Emitter,
    rates: Value,
    rates_row: Value,
    rates_column: Value,
    points: Value,
    points_row: Value,
    anchors: Value,
    anchors_row: Value,
    c: Value,
    c_row: Value,
    rows: Value,
    columns: Value,
    depth: Value,
) -> None:
    """c[i, j] += sum over k of rates[i, k] (anchors[i, j] - points[k, j]).

    Only `points` is read in whole vectors.
    """

    def write(row: Value, column: Value, shape: Cell) -> None:
        height, width = shape
        masks = [None] * (width - 1) + [g.first_lanes(columns - column - (width - 1) * g.lanes)]
        left, right = rates + row * rates_row, points + column
        fixed, out = anchors + (row * anchors_row + column), c + (row * c_row + column)
        sums = _pulls(
            g,
            {
                (i, j): g.load(fixed + (i * anchors_row + j * g.lanes), masks[j])
                for i in range(height)
                for j in range(width)
            },
            depth,
            lambda i, k: g.splat(left[i * rates_row + k * rates_column]),
            lambda j, k: g.load(right + (k * points_row + j * g.lanes)),
            rates_left=True,
        )
        places = {(i, j): out + (i * c_row + j * g.lanes) for i, j in sums}
        # A load would wait for a masked store that it overlaps, so all loads come first.
        totals = {cell: sums[cell] + g.load(places[cell], masks[cell[1]]) for cell in sums}
        for cell, total in totals.items():
            g.store(places[cell], total, masks[cell[1]])

    blocks(g, rows, columns, write, (_PULL_ROWS, PULL_VECTORS), 2 * _PULL_ROWS)


@routine()
def pull_lines(
    g: Emitter,
    rates: Value,
    centres: Value,
    x: Value,
    c: Value,
    lines: Value,
    n_centres: Value,
    width: Value,
    stride: Value,
    how: Value,
) -> None:
    """For lines of a tile, c[j] = sum over k of rates[k] (x[j] - centres[k, j]). c may be x."""

    def write(line: Value, column: Value, shape: Cell) -> None:
        at = line * stride + column
        sums = _pulls(
            g,
            {
                (i, j): g.load(x + (at + i * stride + j * g.lanes))
                for i in range(shape[0])
                for j in range(shape[1])
            },
            n_centres,
            lambda i, k: g.splat(centres[k * lines + line + i]),
            lambda j, k: g.load(rates + (k * stride + column + j * g.lanes)),
            rates_left=False,
        )
        finish(g, sums, c + at, stride, how)

    blocks(g, lines, width, write, (3 * BLOCK_VECTORS // 2, 2), 3 * BLOCK_VECTORS // 2)
