"""Chooses the rows that set a fixed-point network's scales, from any number of the user's."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from brisknet.core.network import Network
from brisknet.core.predictor import Predictor
from brisknet.model.intake import pieces
from brisknet.model.model import Model
from brisknet.model.probes import probe_rows

_MOST_JUDGED, _MOST_CELLS, _SAMPLE, _FEW = 50_000, 20_000_000, 4000, 200
_UNBOUNDED = ("relu", "identity")
_FOLD = 32  # Rows that are laid side by side, since NumPy is slow down the columns of short ones.


class Calibration(NamedTuple):
    """All as slots."""

    ends: np.ndarray  # (2, slots): the least and greatest of all the rows.
    telling: np.ndarray  # A sample, and the rows that take each neuron furthest.
    judged: np.ndarray  # A larger sample, to measure the loss on.


def _ends(slots: np.ndarray) -> np.ndarray:
    """Each column's least and greatest value, or NaN."""
    count = len(slots) // _FOLD * _FOLD
    folded = slots[:count].reshape(-1, _FOLD * slots.shape[1])
    found = (end.reduce(folded, initial=np.nan).reshape(_FOLD, -1) for end in (np.fmin, np.fmax))
    few = np.vstack([*found, slots[count:]])
    return np.array([np.fmin.reduce(few), np.fmax.reduce(few)])


def _furthest(values: np.ndarray) -> np.ndarray:
    """A row at each column's greatest value, unless that is 0. `argmax` would copy them all."""
    count, columns = len(values) // _FOLD * _FOLD, np.arange(values.shape[1])
    rows = np.arange(count, len(values))
    if count:
        folded = values[:count].reshape(-1, _FOLD, len(columns))
        within = folded.max(axis=0).argmax(axis=0)
        rows = np.union1d(rows, folded[:, within, columns].argmax(axis=0) * _FOLD + within)
    rows = rows[values[rows].argmax(axis=0)]
    return rows[values[rows, columns] != 0]


def _extreme_rows(predictors: Mapping[Network, Predictor], slots: np.ndarray) -> np.ndarray:
    chosen = [np.empty(0, np.intp)]
    for network, predictor in predictors.items():
        for number, layer in enumerate(network.layers[:-1], 1):
            if layer.activation in _UNBOUNDED:
                chosen.append(_furthest(values := predictor.features(slots, None, number)))
                chosen += [] if layer.activation == "relu" else [_furthest(-values)]
    return slots[np.unique(np.concatenate(chosen))]


def _made_up(model: Model, rng: np.random.Generator) -> np.ndarray:
    """Rows from all over the training ranges, for calibration rows that cover only a part."""
    encoding = model.encoding
    slots = np.array(encoding.slots(probe_rows(model, 2000)[:1500]), float)
    for ends in encoding.ranges.T:
        slots = np.where(rng.random(slots.shape) < min(0.3 / len(ends), 0.05), ends, slots)
    return slots


def calibration(model: Model, X: Any) -> Calibration:
    encoding, rng = model.encoding, np.random.default_rng(0)
    n_units = sum(sum(network.widths) for network in model.networks)
    most = min(_MOST_JUDGED, max(_MOST_CELLS // n_units, 1000))
    n_rows, tables = pieces(X, encoding.names, most)
    if n_rows < 2:
        raise ValueError(f"Calibration needs rows like those to come, and got {n_rows}.")
    ends, parts = np.full((2, len(encoding.scaling)), np.nan), []
    extremes = ends[:0]
    predictors = {net: Predictor([net], net.dtype, encoding.scaling) for net in model.networks}
    extreme_rows = partial(_extreme_rows, predictors)
    for table in tables:
        slots = np.ascontiguousarray(encoding.slots(table), float)
        ends = _ends(np.vstack([ends, _ends(slots)]))
        encoding.refuse_infinity(ends)
        if n_rows > min(most, _SAMPLE):
            extremes = extreme_rows(np.vstack([extremes, extreme_rows(slots)]))
        parts.append(slots if n_rows <= most else slots[rng.random(len(slots)) < most / n_rows])
    telling = judged = np.concatenate(parts) if len(parts) > 1 else parts[0]
    if len(judged) > _SAMPLE:
        telling = judged[rng.choice(len(judged), _SAMPLE, replace=False)]

    spans = np.ptp(encoding.ranges, axis=1)
    is_part = n_rows < _FEW or (np.nan_to_num(np.ptp(ends, axis=0)) < 0.9 * spans).any()
    can_saturate = any(
        own.activation in _UNBOUNDED for n in model.networks for own in n.layers[:-1]
    )
    if is_part and can_saturate and not np.isinf(spans).any():
        extremes = np.vstack([extremes, extreme_rows(_made_up(model, rng))])
    return Calibration(ends, np.vstack([telling, extremes]) if len(extremes) else telling, judged)
