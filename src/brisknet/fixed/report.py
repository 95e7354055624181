"""A fixed-point model in words: its formats, and the accuracy that it lost."""

from collections.abc import Iterator

import numpy as np

from brisknet.fixed.model import FixedModel
from brisknet.kernels.codes import RAMP
from brisknet.model.dates import CYCLES
from brisknet.text import counted

_MOST_LISTED = 30


def meaning(model: FixedModel, output: int) -> str:
    """What one of the network's integers stands for."""
    offset, scale = model.integers.offsets[output], model.integers.scales[output]
    return f"(output{f' + {offset:.0f}' * bool(offset)}) x {scale:.6g}".replace("+ -", "- ")


def slot_meanings(model: FixedModel) -> list[str]:
    return [
        f"the phase of a {cycle}, frac(seconds / {CYCLES[cycle]:.0f})" if cycle else column.meaning
        for column in model.encoding.columns
        for cycle in ("", *column.cycles)
    ]


def _input_lines(model: FixedModel) -> Iterator[str]:
    inputs, columns = model.integers.inputs, model.encoding.slot_columns
    (kind, slot, left, right, _), meanings = inputs.units.T, slot_meanings(model)
    for number, column in enumerate(columns[:_MOST_LISTED]):
        count, ramps = np.count_nonzero(slot == number), (slot == number) & (kind == RAMP)
        what = f", {meanings[number]}" * (column.kind == "date")
        text = f"  {column.name!r}{what}: {counted(int(count), 'code')}"
        if ramps.any():
            offset, gain, bend = inputs.readings[number]
            ends = np.array([left[ramps].min(), right[ramps].max()], float)
            far = np.sign(ends) * bend**2 / np.maximum(2 * bend - np.abs(ends), 1)
            low, high = offset + np.where(np.abs(ends) > bend, far, ends) / gain
            step = np.ptp(ends) / gain / (2**inputs.bits - 1)
            text += f"; steps of {step:.3g} or finer; saturates outside {low:.6g} to {high:.6g}"
        yield text
    if len(columns) > _MOST_LISTED:
        yield f"  and {len(columns) - _MOST_LISTED:,} more"


def lines(model: FixedModel) -> Iterator[str]:
    network, loss = model.integers, model.loss
    yield f"Fixed point: {network.bits} bits, {network.n_multiplies:,} multiplies a row"
    yield f"Inputs: {network.n_inputs} codes"
    yield from _input_lines(model)
    for number, layer in enumerate(network.layers, 1):
        size, count = layer.weights.shape
        table = "" if layer.table is None else f", then a table of {len(layer.table):,}"
        yield (
            f"Layer {number}: {count} to {size}; sums of at most {layer.sum_bits(network.bits)} "
            f"bits, shifted by {layer.shifts.min()} to {layer.shifts.max()}{table}"
        )
    lost = f"Against the float model, on {loss['rows']:,} calibration rows:"
    if model.decoding.task == "regression":
        for number, name in enumerate(model.decoding.target_names):
            yield f"{name!r} = {meaning(model, number)}"
        yield f"{lost} RMS error {loss['rms']:.3%} of its deviation, at worst {loss['worst']:.2%}"
    else:
        yield f"Score = {meaning(model, 0)}"
        yield (
            f"{lost} {1 - loss['labels']:.2%} of labels agree; probabilities move by up to "
            f"{loss['worst']:.2g}"
        )
