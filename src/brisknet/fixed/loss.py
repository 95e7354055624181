"""Measures how far a fixed-point model is from its float one."""

import numpy as np

from brisknet.fixed.model import FixedModel
from brisknet.model.model import Model

_MOST_PROBABILITIES = 1_000_000


def _value_loss(fixed: FixedModel, plain: Model, slots: np.ndarray) -> dict[str, float]:
    found, floats = (model.predict(slots).reshape(len(slots), -1) for model in (fixed, plain))
    units = np.where(np.ptp(floats, axis=0), floats.std(axis=0), fixed.integers.scales)
    errors = np.abs(found - floats) / units
    return {"rms": np.sqrt(np.square(errors).mean(axis=0)).max(), "worst": errors.max()}


def _label_loss(fixed: FixedModel, plain: Model, slots: np.ndarray) -> dict[str, float]:
    decoding = plain.decoding
    step = len(slots) * decoding.n_outputs // _MOST_PROBABILITIES + 1
    found, floats = (model.predict_proba(slots[::step]) for model in (fixed, plain))
    is_largest = decoding.task == "classification" and not (decoding.threshold or decoding.squash)
    if step == 1 and is_largest:  # The probabilities show the labels, which saves a pass.
        differ = found.argmax(axis=1) != floats.argmax(axis=1)
    else:
        differ = fixed.predict(slots) != plain.predict(slots)
    return {"labels": differ.mean(), "worst": np.abs(found - floats).max()}


def measured_loss(fixed: FixedModel, plain: Model, slots: np.ndarray) -> dict[str, float]:
    """Both models read slots."""
    measure = _value_loss if plain.decoding.task == "regression" else _label_loss
    loss = measure(fixed, plain, slots)
    return {"rows": len(slots)} | {name: float(value) for name, value in loss.items()}
