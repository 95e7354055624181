"""A first layer on sparse rows, which costs only as much as their filled cells. In float64.

It starts from the layer's sums for a row of zeros, and adds what each filled cell changes.
"""

from typing import NamedTuple

from numba import types

from brisknet.kernels import inputs, tiles
from brisknet.kernels.bridge import Address, Pointer, routine
from brisknet.kernels.codes import DISTANCE, GAP, GAUSSIAN, LEVEL, RAMP, RELU, UNIT_FIELDS
from brisknet.kernels.compiler import on_first_use
from brisknet.kernels.elementary import exp
from brisknet.kernels.emitter import Emitter, Value, Variable
from brisknet.kernels.integer_stages import reading
from brisknet.kernels.records import Doubles, Words, numba_type

_FIELDS = len(UNIT_FIELDS)
STEP = 32  # Widths are multiples of this.


class Start(NamedTuple):
    """Units are in their columns' order."""

    first_units: Words  # (columns + 1,): where each column's begin.
    scaling: Doubles  # (columns, 3). If `is_whole`, those of a fixed-point reading.
    units: Doubles
    at_zero: Doubles  # Each unit's value in a row of zeros.
    weights: Doubles  # (units + 1, width). The last line is for the sum of squared changes.
    for_zeros: Doubles
    n_units: int
    width: int
    activation: int
    is_whole: int  # 1 rounds units to whole numbers.


class Cells(NamedTuple):
    """Rows in CSR form."""

    starts: Words
    columns: Words
    values: Doubles
    n_rows: int


@routine(types.float64)
def _scaled(g: Emitter, x: Value, scaling: Value, is_whole: Value) -> Value:
    centre, factor, clip = (scaling[field] for field in range(3))
    z = Variable((x - centre) * factor)
    for case in g.cases(is_whole, (0, 1)):
        if case:
            z.value = reading(g, x, centre, factor, clip)
        else:
            z.value = g.select(abs(z.value) > clip, inputs.bent(g, z.value, clip), z.value)
    return z.value


@routine(types.float64)
def _unit_value(g: Emitter, z: Value, unit: Value, is_whole: Value) -> Value:
    value = Variable(z)
    for case in g.cases(g.integer(unit[0]), (RAMP, LEVEL, GAP)):
        value.value = inputs.unit_value(g, case, z, *(unit[field] for field in range(2, _FIELDS)))
    with g.when(is_whole > 0):
        value.value = g.math("floor", value.value + 0.5)
    return value.value


@routine()
def _add_up(
    g: Emitter,
    changes: Value,
    units: Value,
    count: Value,
    weights: Value,
    for_zeros: Value,
    width: Value,
    activation: Value,
    out: Value,
) -> None:
    g = Emitter(g.builder, g.real, registers=4)
    for at in g.range(width, g.lanes):
        sums = Variable(g.load(for_zeros + at))
        for n in g.range(count):
            sums.value = g.fma(changes[n], g.load(weights + (units[n] * width + at)), sums.value)
        for case in g.cases(activation, (RELU, DISTANCE, GAUSSIAN)):
            if case == GAUSSIAN:
                sums.value = exp(g, g.at_most(sums.value, 0))
            else:
                positive = g.at_least(sums.value, 0)
                sums.value = positive if case == RELU else 0 - g.math("sqrt", positive)
        g.store(out + at, sums.value)


@on_first_use(
    *(numba_type(record, types.float64) for record in (Start, Cells)),
    Pointer(types.int64),
    *[Pointer(types.float64)] * 2,
    types.int64,
)
def first_layer(
    layer: Start, rows: Cells, changed: Address, changes: Address, out: Address, out_row: int
) -> None:
    """`changed` and `changes` are scratch memory, of one more than the units."""
    for row in range(rows.n_rows):
        count, squares = 0, 0.0
        for cell in range(rows.starts[row], rows.starts[row + 1]):
            column = rows.columns[cell]
            z = _scaled(rows.values[cell], layer.scaling + 3 * column, layer.is_whole)
            for unit in range(layer.first_units[column], layer.first_units[column + 1]):
                value = _unit_value(z, layer.units + unit * _FIELDS, layer.is_whole)
                change = value - layer.at_zero[unit]
                changed[count], changes[count] = unit, change
                count = min(count + (change != 0), layer.n_units)  # Even if a column repeats.
                squares += change * change
        changed[count], changes[count] = layer.n_units, squares
        count += layer.activation >= DISTANCE
        sums, width, activation = out + row * out_row, layer.width, layer.activation
        _add_up(changes, changed, count, layer.weights, layer.for_zeros, width, activation, sums)
        tiles.squash(sums, 1, width, width, activation)
