"""Chooses the rows that set a fixed-point network's scales, from any number of the user's."""

from typing import Any, NamedTuple

import numpy as np

from brisknet.core.predictor import Predictor
from brisknet.model.intake import pieces
from brisknet.model.model import Model
from brisknet.model.probes import probe_rows

_MOST_JUDGED, _MOST_CELLS, _SAMPLE, _FEW = 50_000, 20_000_000, 4000, 200
_UNBOUNDED = ("relu", "identity")


class Calibration(NamedTuple):
    """All as slots."""

    ends: np.ndarray  # (2, slots): the least and greatest of all the rows.
    telling: np.ndarray  # A sample, and the rows that take each neuron furthest.
    judged: np.ndarray  # A larger sample, to measure the loss on.


def _furthest(values: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Each column's first row at its end, unless that is 0. `argmax` would copy them all."""
    rows, columns = np.divmod(np.flatnonzero(values == np.where(ends, ends, np.nan)), len(ends))
    return rows[np.unique(columns, return_index=True)[1]]


def _extreme_rows(model: Model, slots: np.ndarray) -> np.ndarray:
    chosen = [np.empty(0, np.intp)]
    for network in model.networks:
        predictor = Predictor([network], network.dtype, model.encoding.scaling)
        for number, layer in enumerate(network.layers[:-1], 1):
            if layer.activation in _UNBOUNDED:
                values = predictor.features(slots, None, number)
                chosen.append(_furthest(values, values.max(axis=0)))
                if layer.activation != "relu":
                    chosen.append(_furthest(values, values.min(axis=0)))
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
    for table in tables:
        slots = np.ascontiguousarray(encoding.slots(table), float)
        ends = np.array(
            [np.fmin(ends[0], np.fmin.reduce(slots)), np.fmax(ends[1], np.fmax.reduce(slots))]
        )
        encoding.refuse_infinity(ends)
        if n_rows > min(most, _SAMPLE):
            extremes = _extreme_rows(model, np.vstack([extremes, _extreme_rows(model, slots)]))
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
        extremes = np.vstack([extremes, _extreme_rows(model, _made_up(model, rng))])
    return Calibration(ends, np.vstack([telling, extremes]) if len(extremes) else telling, judged)
