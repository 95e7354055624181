"""The register-blocked product under the forward pass, the backward pass and the gradient."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from brisknet.kernels import tiles
from brisknet.kernels.bridge import Address, inline, routine
from brisknet.kernels.codes import IDENTITY, LOGISTIC, RELU, TANH
from brisknet.kernels.elementary import times_slope
from brisknet.kernels.emitter import Emitter, Operand, Value, Variable
from brisknet.kernels.shuffles import lane_sums
from brisknet.kernels.target import BLOCK_ROWS, BLOCK_VECTORS

# How a block leaves its registers. An activation's own code multiplies by its slope at the old
# content of c; for IDENTITY that is a plain store.
STORE, RECTIFY, ADD = IDENTITY, -1, -2
_WAYS = (STORE, RELU, TANH, LOGISTIC, RECTIFY, ADD)

_THIN_BLOCK_ROWS = 8  # One vector wide, it takes this many sums to keep the multipliers busy.

Cell = tuple[int, int]
Factors = Callable[[Cell, Value, Value], tuple[Value, Value]]


def _as_they_are(_: Cell, x: Value, y: Value) -> tuple[Value, Value]:
    return x, y


def block(
    g: Emitter,
    shape: Cell,
    steps: Iterator[Value],
    left: Callable[[int, Value], Value],
    right: Callable[[int, Value], Value],
    factors: Factors = _as_they_are,
) -> dict[Cell, Value]:
    """Sum left(i, k) * right(j, k) over the steps k, with one register for each (i, j).

    `factors` may turn each such pair into another before it is multiplied.
    """
    n_left, n_right = shape
    sums = {(i, j): Variable(g.splat(0)) for i in range(n_left) for j in range(n_right)}
    for k in steps:
        rights = [right(j, k) for j in range(n_right)]
        for i in range(n_left):
            x = left(i, k)
            for j, y in enumerate(rights):
                sums[i, j].value = g.fma(*factors((i, j), x, y), sums[i, j].value)
    return {cell: total.value for cell, total in sums.items()}


def _pieces(g: Emitter, count: Value, most: Operand) -> Iterator[tuple[Value, Value]]:
    """Cut `count` into (start, size) pieces. The last two share evenly, so that none is thin."""
    position = Variable(g.integer(0))
    for start in g.advance(position, count):
        left = count - start
        size = g.select(left <= most, left, g.at_most((left + 1) >> 1, most))
        yield start, size
        position.value = start + size


def blocks(
    g: Emitter,
    rows: Value,
    columns: Value,
    write: Callable[[Value, Value, Cell], None],
    largest: Cell = (BLOCK_ROWS, BLOCK_VECTORS),
    thin_rows: int = _THIN_BLOCK_ROWS,
) -> None:
    """Cover a result with blocks. `write` gets a first row and column, and rows by vectors."""
    most_rows, most_vectors = largest
    shapes = [
        16 * height + width
        for width in range(1, most_vectors + 1)
        for height in range(1, (thin_rows if width == 1 else most_rows) + 1)
    ]
    for vector, width in _pieces(g, (columns + (g.lanes - 1)) // g.lanes, most_vectors):
        tallest = g.select(width.equals(1), g.integer(thin_rows), most_rows)
        for row, height in _pieces(g, rows, tallest):
            for case in g.cases(height * 16 + width, shapes):
                write(row, vector * g.lanes, divmod(case, 16))


def finish(
    g: Emitter,
    cells: dict[Cell, Value],
    c: Value,
    c_row: Value,
    how: Value,
    ways: Sequence[int] = _WAYS,
) -> None:
    sums, places = cells.values(), [c + (i * c_row + j * g.lanes) for i, j in cells]
    for case in g.cases(how, ways):
        if case == ADD:  # Rows of c may overlap by zeros, so read them all before writing any.
            results = [x + g.load(place) for x, place in zip(sums, places, strict=True)]
        for i, (x, place) in enumerate(zip(sums, places, strict=True)):
            if case == ADD:
                g.store(place, results[i])
            elif case == RECTIFY:
                g.store(place, g.at_least(x, 0))
            else:
                g.store(place, times_slope(g, x, g.load(place), case))


def matrix_routine(factors: Factors, ways: Sequence[int], name: str) -> Any:
    """A routine that sums `factors` of a (rows, depth) and b (depth, columns) into c.

    Columns come in whole vectors. `a` is read a number at a time with any strides, so weights need
    no packing.
    """

    def write_all(
        g: Emitter,
        a: Value,
        a_row: Value,
        a_column: Value,
        b: Value,
        b_row: Value,
        c: Value,
        c_row: Value,
        rows: Value,
        columns: Value,
        depth: Value,
        how: Value,
    ) -> None:
        def write(row: Value, column: Value, shape: Cell) -> None:
            left, right, corner = a + row * a_row, b + column, c + (row * c_row + column)
            sums = block(
                g,
                shape,
                g.range(depth),
                lambda i, k: g.splat(left[i * a_row + k * a_column]),
                lambda j, k: g.load(right + (k * b_row + j * g.lanes)),
                factors,
            )
            finish(g, sums, corner, c_row, how, ways)

        blocks(g, rows, columns, write)

    write_all.__name__ = name  # A kernel holds one function of each name.
    return routine()(write_all)


product = matrix_routine(_as_they_are, _WAYS, "product")


@routine()
def _add_narrow_product(
    g: Emitter,
    a: Value,
    b: Value,
    stride: Value,
    c: Value,
    rows: Value,
    columns: Value,
    depth: Value,
) -> None:
    """c (rows, columns) += a (rows, depth) @ b (columns, depth).T, for up to lanes / 2 columns.

    So few columns would leave most of a vector idle, so the lanes run along the depth instead.
    """

    def write(height: int, width: int, row: Value) -> None:
        sums = block(
            g,
            (height, width),
            g.range(depth, g.lanes),
            lambda i, k: g.load(a + ((row + i) * stride + k)),
            lambda j, k: g.load(b + (j * stride + k)),
        )
        live = g.first_lanes((rows - row) * width)
        place = c + row * width
        g.store(place, g.load(place) + g.select(live, lane_sums(g, list(sums.values())), 0))

    for width in g.cases(columns, range(1, g.lanes // 2 + 1)):
        for row in g.range(rows, g.lanes // width):
            write(g.lanes // width, width, row)


@inline
def add_line_products(
    x: Address,
    n_x: int,
    y: Address,
    n_y: int,
    live: int,
    width: int,
    stride: int,
    panel: Address,
    out: Address,
) -> None:
    """out (n_x, n_y) += x @ y.T, for lines of a tile. Whole vectors overhang its rows, by zeros."""
    lanes = tiles.lanes_of(x)
    if 2 * n_y <= lanes:
        _add_narrow_product(x, y, stride, out, n_x, n_y, width)
        return
    tiles.fill(y + n_y * stride, -n_y % lanes, width, stride, 0.0)
    span = BLOCK_VECTORS * lanes
    for first in range(0, n_y, span):
        count = min(span, n_y - first)
        tiles.flip(y + first * stride, count, width, stride, panel, span)
        product(x, stride, 1, panel, span, out + first, n_y, n_x, count, live, ADD)
