"""Limited-memory BFGS, with a line search for the weak Wolfe conditions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from brisknet.core.objective import Objective
from brisknet.kernels import vectors

_DECREASE, _CURVATURE = 1e-4, 0.9


class LbfgsState(NamedTuple):
    weights: np.ndarray
    loss: float
    gradient: np.ndarray
    pairs: tuple[np.ndarray, ...] = ()  # Each (2, weights): a step, and the gradient's change.
    stalled: bool = False


@dataclass(frozen=True)
class Lbfgs:
    memory: int = 10
    max_trials: int = 25

    def start(self, objective: Objective, weights: np.ndarray, seed: int = 0) -> LbfgsState:
        weights = weights.astype(np.float64)
        return LbfgsState(weights, *objective(weights))

    def resume(self, objective: Objective, state: LbfgsState) -> LbfgsState:
        return self.start(objective, state.weights)._replace(pairs=state.pairs)

    def step(self, objective: Objective, state: LbfgsState) -> LbfgsState:
        if state.stalled:
            return state
        found = self._search(objective, state, vectors.descent(state.gradient, state.pairs))
        if found is None and state.pairs:  # The remembered curvature misleads: forget it.
            return self.step(objective, state._replace(pairs=()))
        if found is None:
            return state._replace(stalled=True)
        pair = np.empty((2, len(state.weights)))
        np.subtract(found.weights, state.weights, out=pair[0])
        np.subtract(found.gradient, state.gradient, out=pair[1])
        curved = vectors.dot(pair[0], pair[1]) > 1e-10 * vectors.dot(pair[1], pair[1])
        pairs = (*state.pairs, pair)[-self.memory :] if curved else state.pairs
        return LbfgsState(found.weights, found.loss, found.gradient, pairs)

    def _search(
        self, objective: Objective, state: LbfgsState, direction: np.ndarray
    ) -> LbfgsState | None:
        """A lower point along `direction`, or None if rounding leaves none to find."""
        slope = vectors.dot(state.gradient, direction)
        if not slope < 0:
            return None
        step = 1.0 if state.pairs else min(1.0, (-slope) ** -0.5)
        shortened, best = False, None
        for _ in range(self.max_trials):
            weights = state.weights + (direction if step == 1 else step * direction)
            loss, gradient = objective(weights)
            slope_there = vectors.dot(gradient, direction)
            lower = loss < state.loss and loss <= state.loss + _DECREASE * step * slope
            if lower and np.isfinite(slope_there):
                best = LbfgsState(weights, loss, gradient)
                if slope_there >= _CURVATURE * slope or shortened:
                    break
                step *= 4
            elif best is not None:
                break
            else:  # Go to the minimum of the parabola through what is known, within bounds.
                shortened, excess = True, loss - state.loss - slope * step
                step *= min(max(-slope * step / (2 * excess), 0.1), 0.5) if excess > 0 else 0.1
        return best
