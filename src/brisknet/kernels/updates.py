"""What follows a batch's blocks: adding up their gradients, and the AdamW step."""

from collections.abc import Callable

from brisknet.kernels.bridge import routine
from brisknet.kernels.emitter import Emitter, Value, Variable


def _summed(
    g: Emitter, parts: Value, count: Value, pitch: Value, convert: Callable[[Value], Value]
) -> Value:
    """Add the blocks' gradients in their fixed order, whichever threads computed them."""
    total = Variable(convert(g.load(parts)))
    for block in g.range(count, start=1):
        total.value += convert(g.load(parts + block * pitch))
    return total.value


@routine()
def add_up(g: Emitter, parts: Value, count: Value, pitch: Value, size: Value, out: Value) -> None:
    """Write the float64 sum of the blocks' gradients."""
    for at, mask in g.spans(size):
        g.store(out + at, _summed(g, parts + at, count, pitch, g.widen), mask)


@routine()
def adamw(
    g: Emitter,
    parts: Value,
    count: Value,
    pitch: Value,
    start: Value,
    stop: Value,
    state: Value,
    size: Value,
    penalised: Value,
    settings: Value,
    step: Value,
) -> None:
    """Take step number `step`, counted from 1, on weights start..stop.

    `state` is (4, size): the weights, two moments, and the running average of the weights.
    `settings` holds the fields of `records.AdamSettings`.
    """
    rate, beta_1, beta_2, epsilon, decay, penalty, share, averaging, unaveraged = (
        settings[i] for i in range(9)
    )
    root = g.math("sqrt", 1 - g.math("pow", beta_2, step))
    corrected = g.splat(rate * root / (1 - g.math("pow", beta_1, step)))
    # Late steps weigh most: the average looks back over about 1 / averaging of the run.
    blend = g.splat(g.at_most(averaging / (averaging - unaveraged + (step - 1)), 1))
    floor, shrink = g.splat(epsilon * root), g.splat(rate * decay)
    gain_1, gain_2, penalty, share = (g.splat(x) for x in (1 - beta_1, 1 - beta_2, penalty, share))
    for at, mask in g.spans(stop, start):
        lines = [state + (line * size + at) for line in range(4)]
        w, m, v, average = (g.load(line, mask) for line in lines)
        pulled = w * g.load(penalised + at, mask)
        gradient = g.fma(_summed(g, parts + at, count, pitch, g.splat), share, penalty * pulled)
        m = g.fma(gradient - m, gain_1, m)
        v = g.fma(g.fma(gradient, gradient, -v), gain_2, v)
        w = w - g.fma(corrected, m / (g.math("sqrt", v) + floor), shrink * pulled)
        for line, x in zip(lines, (w, m, v, g.fma(w - average, blend, average)), strict=True):
            g.store(line, x, mask)
