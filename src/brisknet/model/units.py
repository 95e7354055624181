"""A network's first stage: which input units each slot expands into."""

from copy import copy
from itertools import pairwise

import numpy as np

from brisknet.core.network import Network, plain_units
from brisknet.kernels.codes import GAP, LEVEL, RAMP
from brisknet.model.encoding import Encoding
from brisknet.model.summary import Summary


def _edges(quantiles: np.ndarray, n_bins: int) -> np.ndarray:
    """Bin edges spread over the distinct quantiles, so that one common value takes only one."""
    distinct = np.unique(quantiles[1:-1])
    if len(distinct) < 3:
        return distinct[:0]
    n_bins = min(n_bins, len(distinct) - 1)
    return distinct[(np.arange(n_bins + 1) * (len(distinct) - 1) + n_bins // 2) // n_bins]


def input_units(
    encoding: Encoding, summary: Summary, scaled: np.ndarray, n_bins: int
) -> np.ndarray:
    """A table of units, in `UNIT_FIELDS` order. `scaled` is the summary's quantiles, scaled.

    A number gives its value and a ramp for each bin, a category one unit a level, and a slot that
    had gaps one unit that flags them. A ramp is 0 at the column's centre.
    """
    units: list[tuple[float, ...]] = []
    for slot, column in enumerate(encoding.slot_columns):
        if column.kind == "category":
            codes = range(max(len(column.levels) + column.pooled, 1))
            varies = len(codes) > 1 or summary.gaps[slot]  # If not, its unit stays at 0.
            units += [(LEVEL, slot, code, 0, 0, varies) for code in codes]
        else:
            units.append((RAMP, slot, 0, 1, -np.inf, np.inf))
            edges = (
                _edges(scaled[slot], n_bins).tolist() if n_bins > 1 and summary.filled[slot] else []
            )
            # Low ramps keep a column's bins from outweighing its value, however many they are.
            height = 1.15 / max(len(edges) - 1, 1) ** 0.5
            for left, right in pairwise(edges):
                if right - left > 1e-6:
                    origin, slope = min(max(left, 0), right), height / (right - left)
                    units.append(
                        (
                            RAMP,
                            slot,
                            origin,
                            slope,
                            (left - origin) * slope,
                            (right - origin) * slope,
                        )
                    )
        if summary.gaps[slot] and summary.filled[slot]:
            units.append((GAP, slot, 0, 0, 0, 1))
    return np.array(units, np.float64)


def is_bin(units: np.ndarray) -> np.ndarray:
    return (units[:, 0] == RAMP) & np.isfinite(units[:, 5])


def unit_ranges(units: np.ndarray, extremes: np.ndarray) -> np.ndarray:
    """(units, 2): the least and the greatest value of each, given those of the scaled slots."""
    kind, slot, origin, slope, low, high = units.T[..., None]
    ramps = (np.nan_to_num(extremes[slot[:, 0].astype(np.intp)]) - origin) * slope
    return np.where(kind == RAMP, np.clip(ramps, low, high), units[:, 4:])


def without_idle_units(network: Network) -> Network:
    """For rows with no gaps: a first stage that only passes the columns on can be left out."""
    units, count = network.units, network.n_columns
    if units is not None and len(units) == count and np.array_equal(units, plain_units(count)):
        network = copy(network)
        network.units = None
    return network


def united_units(networks: tuple[Network, ...]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Every unit once, with bins last; and each network's units' places among those."""
    tables = [network.input_units for network in networks]
    units = np.array([*dict.fromkeys(map(tuple, np.concatenate(tables).tolist()))])
    units = units[np.argsort(is_bin(units), kind="stable")]
    places = {unit: place for place, unit in enumerate(map(tuple, units.tolist()))}
    return units, [np.array([places[*unit] for unit in table.tolist()]) for table in tables]
