"""What an RBF model remembers of its training rows: the middles of their clusters."""

from dataclasses import dataclass

import numpy as np

from brisknet.core.network import Network

USUAL_SHARE = 0.95  # Of new rows like the training ones, which lie within the radius.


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
