"""What the training loop asks of a solver."""

from typing import Any, Protocol

import numpy as np

from brisknet.core.objective import Objective


class State(Protocol):
    """Arrays and numbers only. A step returns a new state and leaves the old one as it was."""

    @property
    def weights(self) -> np.ndarray:
        """The weights to use if training ends here."""

    @property
    def loss(self) -> float:
        """The objective during, or after, the last epoch."""

    @property
    def stalled(self) -> bool:
        """Whether more steps on the same objective would change nothing."""


class Solver(Protocol):
    def start(self, objective: Objective, weights: np.ndarray, seed: int) -> State: ...

    def step(self, objective: Objective, state: Any) -> State: ...

    def resume(self, objective: Objective, state: Any) -> State:
        """Carry a state over to an objective on other rows."""
