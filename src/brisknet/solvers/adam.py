"""AdamW on shuffled mini-batches, with a running average of the weights in place of a schedule."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from brisknet.core.objective import Objective
from brisknet.kernels.records import AdamSettings
from brisknet.solvers.base import Solver


def next_seed(seed: int) -> int:
    return (seed * 6364136223846793005 + 1442695040888963407) % 2**63


class AdamState(NamedTuple):
    vectors: np.ndarray  # (4, weights): the iterate, two moments, and the iterates' average.
    loss: float
    steps: int
    seed: int  # Of the next epoch's shuffle.
    unaveraged: int = 0  # Early steps that the average has left behind.
    stalled: bool = False

    @property
    def weights(self) -> np.ndarray:
        return self.vectors[3]


@dataclass(frozen=True)
class Adam(Solver):
    needs: ClassVar[str] = "adam_epoch"
    ranks_states: ClassVar[bool] = False  # Its loss is that of the moving weights.
    rate: float
    batch_size: int
    weight_decay: float | None = 0.0  # None chooses it from the number of steps in an epoch.
    beta_1: float = 0.9
    beta_2: float = 0.99
    epsilon: float = 1e-8
    close_fit: float = 0.0  # Below this loss, the chosen decay fades in proportion.
    averaging: float = 5.0  # The average looks back over about a fifth of the steps so far.
    decayed: np.ndarray | None = None  # In place of the mask of an objective with no penalty.

    def start(self, objective: Objective, weights: np.ndarray, seed: int = 0) -> AdamState:
        vectors = np.zeros((4, len(weights)), objective.network.dtype)
        vectors[0] = vectors[3] = weights
        return AdamState(vectors, np.nan, 0, seed)

    def resume(self, objective: Objective, state: AdamState) -> AdamState:
        return state

    def step(self, objective: Objective, state: AdamState) -> AdamState:
        backend: Any = objective.backend
        objective.evaluations["gradient"] += 1
        mask = objective.penalised if self.decayed is None else self.decayed
        settings, batch_rows = self.settings(objective, state), min(self.batch_size, backend.n_rows)
        loss_sum, vectors = backend.adam_epoch(
            state.vectors, mask, settings, batch_rows, state.seed, state.steps
        )
        return self.advanced(objective, state, vectors, objective.mean(loss_sum, vectors[0]))

    def settings(self, objective: Objective, state: AdamState) -> AdamSettings:
        """For the next epoch."""
        backend = objective.backend
        batch_rows = min(self.batch_size, backend.n_rows)
        return AdamSettings(
            self.rate,
            self.beta_1,
            self.beta_2,
            self.epsilon,
            self._decay(backend.n_rows / batch_rows, state),
            penalty=objective.alpha / backend.row_weight,
            # One divisor for all batches, so a row counts the same in a short or a heavy one.
            share=backend.n_rows / (batch_rows * backend.row_weight),
            averaging=self.averaging,
            unaveraged=state.unaveraged,
        )

    def advanced(
        self, objective: Objective, state: AdamState, vectors: np.ndarray, loss: float
    ) -> AdamState:
        """The state after an epoch that gave these vectors and this loss."""
        backend = objective.backend
        epoch_steps = -(-backend.n_rows // self.batch_size)
        steps, seed = state.steps + epoch_steps, next_seed(state.seed)
        # The average must follow data that drifts, and start again if the loss shows a jump.
        unaveraged = max(state.unaveraged, steps - max(200 * epoch_steps, 2000))
        jumped = loss > 4 * state.loss and backend.n_rows >= 32
        return AdamState(vectors, loss, steps, seed, steps if jumped else unaveraged)

    def _decay(self, epoch_steps: float, state: AdamState) -> float:
        """By default weights fade over 12 epochs, so small tables get the most decay.

        It weakens as a long run, or a stream of batches, goes on, and on targets with little
        noise, where it would be the largest error.
        """
        if self.weight_decay is not None:
            return self.weight_decay
        decay = 1 / (self.rate * max(12 * epoch_steps, state.steps / 5, 100, 1 / self.rate))
        return decay * state.loss / self.close_fit if state.loss < self.close_fit else decay
