"""Moves numbers into, within and out of a tile.

A tile holds one line for each column or unit, `stride` apart, with the data's rows across the
lanes. `width` is the number of live rows, rounded up to whole vectors.
"""

from collections.abc import Iterator

from numba import types
from numba.extending import register_jitable

from brisknet.kernels.bridge import routine
from brisknet.kernels.codes import LOGISTIC, TANH
from brisknet.kernels.elementary import logistic, tanh
from brisknet.kernels.emitter import Emitter, Value
from brisknet.kernels.shuffles import transpose


def places(g: Emitter, lines: Value, width: Value, stride: Value) -> Iterator[Value]:
    """The offset of every vector in some lines of a tile."""
    for line in g.range(lines):
        for at in g.range(width, g.lanes):
            yield line * stride + at


@register_jitable
def squares_after(lines: int, stride: int) -> int:
    """From an RBF layer's outputs to its squared distances, past a transpose's padding."""
    return (lines + 16) * stride


@routine(types.int64)
def lanes_of(g: Emitter, tile: Value) -> int:
    return g.lanes


@routine()
def fill(g: Emitter, tile: Value, lines: Value, width: Value, stride: Value, value: Value) -> None:
    for at in places(g, lines, width, stride):
        g.store(tile + at, value)


@routine()
def add_scaled(
    g: Emitter, tile: Value, other: Value, lines: Value, width: Value, stride: Value, factor: Value
) -> None:
    for at in places(g, lines, width, stride):
        g.store(tile + at, g.fma(g.load(other + at), factor, g.load(tile + at)))


@routine()
def rectify(g: Emitter, tile: Value, lines: Value, width: Value, stride: Value) -> None:
    for at in places(g, lines, width, stride):
        g.store(tile + at, g.at_least(g.load(tile + at), 0))


@routine()
def squash(
    g: Emitter, tile: Value, lines: Value, width: Value, stride: Value, activation: Value
) -> None:
    """Apply tanh or the logistic function. ReLU is cheap enough to ride in the product."""
    # Four registers at a time hide the latency of the series. A tile's length is a multiple of it.
    g = Emitter(g.builder, g.real, registers=4)
    for case in g.cases(activation, (TANH, LOGISTIC)):
        for at in places(g, lines, width, stride):
            x = g.load(tile + at)
            g.store(tile + at, tanh(g, x) if case == TANH else logistic(g, x)[0])


@routine()
def gather(
    g: Emitter,
    source: Value,
    row_step: Value,
    column_step: Value,
    picks: Value,
    ahead: Value,
    columns: Value,
    tile: Value,
    width: Value,
    stride: Value,
) -> None:
    """Copy rows `picks` of a matrix into a tile, whose lines are padded to whole vectors.

    Unless `ahead` is 0, as many rows again start there in `picks`, and are only prefetched.
    """
    by_squares = column_step.equals(1) & (columns * 4 > g.lanes)
    with g.when(by_squares):
        for at in g.range(width, g.lanes):
            rows = [source + picks[at + lane] * row_step for lane in range(g.lanes)]
            for column, mask in g.spans(columns):
                with g.when(ahead > 0):
                    for coming in g.range(g.lanes):
                        g.prefetch(source + (picks[ahead + at + coming] * row_step + column))
                lines = transpose(g, [g.load(row + column, mask) for row in rows])
                for i, line in enumerate(lines):
                    g.store(tile + ((column + i) * stride + at), line)
    with g.when(~by_squares):
        for column in g.range(columns):
            line, numbers = tile + column * stride, source + column * column_step
            for at in g.range(width, g.lanes):
                for lane in range(g.lanes):
                    line[at + lane] = numbers[picks[at + lane] * row_step]


@routine()
def gather_windows(
    g: Emitter,
    pixels: Value,
    offsets: Value,
    lines: Value,
    tile: Value,
    width: Value,
    stride: Value,
) -> None:
    """Each line of the tile is a run of neighbouring pixels, so nothing is transposed."""
    for line in g.range(lines):
        run, place = pixels + offsets[line], tile + line * stride
        for at in g.range(width, g.lanes):
            g.store(place + at, g.load(run + at))


@routine()
def pack(
    g: Emitter,
    source: Value,
    rows: Value,
    columns: Value,
    row_step: Value,
    column_step: Value,
    out: Value,
    out_row: Value,
) -> None:
    """Copy part of a matrix into rows that are `out_row` apart. A last vector may overhang."""
    for row in g.range(rows):
        numbers, line = source + row * row_step, out + row * out_row
        with g.when(column_step.equals(1)):
            for column, mask in g.spans(columns):
                g.store(line + column, g.load(numbers + column, mask))
        with g.when(column_step.equals(0)):  # As the slopes of a sum are.
            for column in g.range(columns, g.lanes):
                g.store(line + column, numbers[0])
        with g.when((column_step > 1) | (column_step < 0)):
            for column in g.range(columns):
                line[column] = numbers[column * column_step]


def _flip(
    g: Emitter, tile: Value, lines: Value, width: Value, stride: Value, out: Value, out_row: Value
) -> None:
    """Transpose lines of a tile, in whole squares, so that each row of data is contiguous."""
    for at in g.range(width, g.lanes):
        for line in g.range(lines, g.lanes):
            square = [g.load(tile + ((line + i) * stride + at)) for i in range(g.lanes)]
            for i, row in enumerate(transpose(g, square)):
                g.store(out + ((at + i) * out_row + line), row)


flip = routine()(_flip)


@routine()
def scatter(
    g: Emitter, tile: Value, lines: Value, live: Value, stride: Value, out: Value, out_row: Value
) -> None:
    """Write the live rows to `out`, in its own number type: whole squares, then their margins."""
    whole_lines, whole_rows = (count // g.lanes * g.lanes for count in (lines, live))
    _flip(g, tile, whole_lines, whole_rows, stride, out, out_row)
    for line in g.range(lines):
        for row in g.range(live, start=g.select(line < whole_lines, whole_rows, 0)):
            out[row * out_row + line] = tile[line * stride + row]


@routine()
def scatter_in_units(
    g: Emitter, tile: Value, lines: Value, live: Value, stride: Value, out: Value, units: Value
) -> None:
    """Write centre + scale * tile in float64. `units` is (lines, 2): centre and scale."""
    for line in g.range(lines):
        centre, scale = units[2 * line], units[2 * line + 1]
        for row in g.range(live):
            out[row * lines + line] = g.fma(scale, tile[line * stride + row], centre)
