"""Limited-memory BFGS, with a line search for the weak Wolfe conditions."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from brisknet.core.objective import Objective
from brisknet.kernels import vectors
from brisknet.solvers.base import Solver, evaluated

_DECREASE, _CURVATURE, _MOST_TRIALS = 1e-4, 0.9, 25


class LbfgsState(NamedTuple):
    weights: np.ndarray
    loss: float
    gradient: np.ndarray
    pairs: tuple[np.ndarray, ...] = ()  # From `vectors.secant`.
    stalled: bool = False


@dataclass(frozen=True)
class Lbfgs(Solver):
    def start(self, objective: Objective, weights: np.ndarray, seed: int = 0) -> LbfgsState:
        return LbfgsState(*evaluated(objective, weights))

    def step(self, objective: Objective, state: LbfgsState) -> LbfgsState:
        weights, _, gradient, pairs, stalled = state
        if stalled:
            return state
        found = self._search(objective, state, *vectors.descent(gradient, pairs))
        if found is None and pairs:  # The remembered curvature misleads: forget it.
            return self.step(objective, state._replace(pairs=()))
        if found is None:
            return state._replace(stalled=True)
        pair = vectors.secant(found[0], weights, found[2], gradient)
        return LbfgsState(*found, pairs if pair is None else (*pairs, pair)[-vectors.MOST_PAIRS :])

    def _search(
        self, objective: Objective, state: LbfgsState, direction: np.ndarray, slope: float
    ) -> tuple[np.ndarray, float, np.ndarray] | None:
        """A lower point along `direction`, or None if rounding leaves none to find."""
        if not slope < 0:
            return None
        step = 1.0 if state.pairs else min(1.0, (-slope) ** -0.5)
        shortened, best = False, None
        for _ in range(_MOST_TRIALS):
            weights = state.weights + (direction if step == 1 else step * direction)
            loss, gradient = objective(weights)
            slope_there = vectors.dot(gradient, direction)
            lower = loss < state.loss and loss <= state.loss + _DECREASE * step * slope
            if lower and math.isfinite(slope_there):
                best = weights, loss, gradient
                if slope_there >= _CURVATURE * slope or shortened:
                    break
                step *= 4
            elif best is not None:
                break
            else:  # Go to the minimum of the parabola through what is known, within bounds.
                shortened, excess = True, loss - state.loss - slope * step
                step *= min(max(-slope * step / (2 * excess), 0.1), 0.5) if excess > 0 else 0.1
        return best
