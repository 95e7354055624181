"""What an RBF model remembers of its training rows: the middles of their clusters."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from brisknet.core.network import Network

if TYPE_CHECKING:
    from brisknet.core.predictor import Predictor

USUAL_SHARE = 0.95  # Of new rows like the training ones, which are no more remote than the radius.
CONTRAST = 0.8


def remoteness(predictor: Predictor, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """The distance from the nearest landmark, over a power of the harmonic mean of all.

    A usual row is much nearer to one landmark than to the rest, wherever the rows are sparse or
    dense. With a power below 1, the score still grows far away from them all.
    """
    least, mean = predictor.nearest(X, n_jobs).T
    return least / mean**CONTRAST


@dataclass(frozen=True)
class Landmarks:
    network: Network  # Input units with no bins, then minus the distance to each landmark.
    classes: np.ndarray  # (landmarks,) the class of each; 0 unless there is one target of classes.
    rows: np.ndarray  # (landmarks,) the number of rows that each stands for.
    spreads: np.ndarray  # (landmarks, units) the deviation of those rows from it.
    radius: float

    @property
    def points(self) -> np.ndarray:
        return next(self.network.unpack(self.network.weights))[0]
