"""The last stage of the tile pass: losses when training, links and decisions when predicting."""

import math
from collections.abc import Iterator

from numba import types

from brisknet.kernels.bridge import routine
from brisknet.kernels.codes import BINARY, LOGISTIC, RELU, SOFTMAX, SQUARED_ERROR, TANH
from brisknet.kernels.elementary import exp, log, logistic, times_slope
from brisknet.kernels.emitter import Emitter, Value, Variable
from brisknet.kernels.shuffles import total
from brisknet.kernels.tiles import places


def _down(g: Emitter, at: Value, lines: Value, stride: Value) -> Iterator[Value]:
    """The offsets of one vector of rows in each line."""
    return g.range(lines * stride, stride, at)


def _softmax(
    g: Emitter, tile: Value, at: Value, lines: Value, stride: Value, targets: Value | None = None
) -> tuple[Value, Value]:
    """Write exp(z - max z) over z. Return 1 / its sum, and the cross-entropy with `targets`."""
    peak, mass, loss = Variable(g.load(tile + at)), Variable(g.splat(0)), Variable(g.splat(0))
    for place in _down(g, at, lines, stride):
        peak.value = g.at_least(g.load(tile + place), peak.value)
    for place in _down(g, at, lines, stride):
        gap = g.load(tile + place) - peak.value
        if targets is not None:
            loss.value -= g.load(targets + place) * gap
        e = exp(g, gap)
        mass.value += e
        g.store(tile + place, e)
    return 1 / mass.value, loss.value + log(g, mass.value)


@routine(types.float64)
def loss_and_deltas(
    g: Emitter,
    tile: Value,
    targets: Value,
    weights: Value,
    lines: Value,
    width: Value,
    stride: Value,
    loss: Value,
) -> Value:
    """Return the weighted sum of the rows' losses, and write its slopes over the targets."""
    summed = Variable(g.splat(0))
    for case in g.cases(loss, (SQUARED_ERROR, SOFTMAX, BINARY)):
        for at in g.range(width, g.lanes):
            weight, row_loss = g.load(weights + at), Variable(g.splat(0))
            if case == SOFTMAX:
                share, row_loss.value = _softmax(g, tile, at, lines, stride, targets)
            for place in _down(g, at, lines, stride):
                y, t = g.load(tile + place), g.load(targets + place)
                if case == SOFTMAX:
                    y = y * share
                elif case == BINARY:
                    p, mass = logistic(g, y)
                    row_loss.value += g.at_least(y, 0) - t * y + log(g, mass)
                    y = p
                else:
                    row_loss.value += 0.5 * (y - t) * (y - t)
                g.store(targets + place, (y - t) * weight)
            summed.value = g.fma(row_loss.value, weight, summed.value)
    return total(g, g.widen(summed.value))


@routine()
def start_backward(
    g: Emitter,
    tile: Value,
    deltas: Value,
    lines: Value,
    width: Value,
    stride: Value,
    activation: Value,
) -> None:
    """Replace the last layer's outputs by `deltas` times its activation's slope."""
    for at in places(g, lines, width, stride):
        delta = Variable(g.load(deltas + at))
        for case in g.cases(activation, (RELU, TANH, LOGISTIC)):
            delta.value = times_slope(g, delta.value, g.load(tile + at), case)
        g.store(tile + at, delta.value)


@routine()
def one_hot(g: Emitter, tile: Value, lines: Value, width: Value, stride: Value) -> None:
    """Expand the class numbers in a tile's first line into a line for each class."""
    for at in g.range(width, g.lanes):
        classes = g.load(tile + at)
        for line in g.range(lines):
            g.store(tile + (line * stride + at), g.select(classes.equals(line), g.splat(1), 0))


@routine(types.boolean)
def overflowed(g: Emitter, tile: Value, lines: Value, width: Value, stride: Value) -> Value:
    found = Variable(g.splat(0) > 0)
    for at in places(g, lines, width, stride):
        found.value |= ~(abs(g.load(tile + at)) < math.inf)
    return g.any(found.value)


@routine()
def link(g: Emitter, tile: Value, lines: Value, width: Value, stride: Value, loss: Value) -> None:
    """Turn raw outputs into the probabilities that `loss` trains them to give."""
    for case in g.cases(loss, (SOFTMAX, BINARY)):
        for at in g.range(width, g.lanes):
            if case == SOFTMAX:
                share, _ = _softmax(g, tile, at, lines, stride)
            for place in _down(g, at, lines, stride):
                y = g.load(tile + place)
                g.store(tile + place, y * share if case == SOFTMAX else logistic(g, y)[0])


@routine()
def pair_up(g: Emitter, tile: Value, width: Value, stride: Value, base: Value) -> None:
    """Turn one logit z into the pair (base, z), so that two classes are decided like many."""
    for at in g.range(width, g.lanes):
        g.store(tile + (stride + at), g.load(tile + at))
        g.store(tile + at, base)


@routine()
def largest(g: Emitter, tile: Value, lines: Value, width: Value, stride: Value) -> None:
    """Write the number of each row's first largest line over the first line."""
    for at in g.range(width, g.lanes):
        peak, best = Variable(g.load(tile + at)), Variable(g.splat(0))
        for line in g.range(lines, start=1):
            y = g.load(tile + (line * stride + at))
            best.value = g.select(y > peak.value, line, best.value)
            peak.value = g.at_least(peak.value, y)
        g.store(tile + at, best.value)
