"""Formats for a network's inputs: each unit's codes span the values that it is known to take."""

import numpy as np

from brisknet.core.integers import MOST_BEND, Inputs
from brisknet.kernels.codes import GAP, GAP_READING, MOST_READING, RAMP
from brisknet.model.encoding import Encoding
from brisknet.model.units import is_bin
from brisknet.training.data import scaled

_READING_BITS = 21  # For a slot's largest known value.


def input_formats(
    encoding: Encoding, units: np.ndarray, extremes: np.ndarray, bits: int
) -> tuple[Inputs, np.ndarray]:
    """Also what one step of each unit's code is worth. Training and calibration ranges both fit."""
    known = np.vstack([encoding.ranges.T, extremes])
    known[~np.isfinite(known)] = np.nan
    ends = np.array([np.fmin.reduce(known), np.fmax.reduce(known)])
    ends = np.nan_to_num(scaled(encoding, ends, np.dtype(float), 1))
    ends = (
        np.array([np.minimum(ends[0], 0), np.maximum(ends[1], 0)]) if encoding.gaps.any() else ends
    )
    ends += np.ptp(ends, axis=0) * [[-1], [1]] * max(bits - 8, 0) / 16  # Room for new extremes.
    centre, factor, clip = encoding.scaling.T
    ends = np.clip(ends, -2 * clip, 2 * clip)
    size = np.abs(ends).max(axis=0)
    size, narrowest = np.where(size > 0, size, 1), np.full(len(size), np.inf)
    _, slot, _, slope, low, high = units[is_bin(units)].T
    np.minimum.at(narrowest, slot.astype(np.intp), (high - low) / slope)
    # A long tail leaves its first bins few readings.
    most = np.where(size < 1.6 * clip, 7, 5)  # Past 5 there is no bend, which then hardly acts.
    more = np.clip(np.log2(size / narrowest + 1) + bits - _READING_BITS, 0, most)
    exponents = np.floor(_READING_BITS + more + np.log2(factor / size))
    is_category = np.array([column.kind == "category" for column in encoding.slot_columns])
    gain = 2.0 ** np.where(is_category, 0, np.clip(exponents, -900, 900))
    per_unit = gain / factor  # Readings for each 1 of the scaled slot.
    bend = np.where(
        clip * per_unit < MOST_BEND, np.maximum(np.rint(clip * per_unit), 1), MOST_READING
    )
    readings = np.column_stack([np.rint(centre * gain) / gain, gain, bend])

    kind, slot, origin, slope, low, high = units.T
    slot, is_ramp = slot.astype(np.intp), kind == RAMP
    with np.errstate(divide="ignore", invalid="ignore"):
        corners = np.sort([origin + low / slope, origin + high / slope], axis=0)
    corners = np.where(is_ramp & np.isfinite(corners), corners, ends[:, slot])
    left, right = np.clip(np.rint(corners * per_unit[slot]), -(2**29), 2**29)
    top, shift = 2**bits - 1, 30 - bits
    factors = np.where(is_ramp & (right > left), (top << shift) // np.maximum(right - left, 1), 0)
    rise = np.maximum(((right - left) * factors + 2 ** (shift - 1)) // 2**shift, 1)
    worth = np.where(is_ramp, slope * (right - left) / per_unit[slot] / rise, (high - low) / top)
    left = np.where(is_ramp, left, np.where(kind == GAP, GAP_READING, origin))
    table = np.column_stack([kind, slot, left, np.where(is_ramp, right, left), factors])
    return Inputs(bits, readings, table.astype(np.int32)), worth
