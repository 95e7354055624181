"""The one training loop: it owns stopping, history, divergence and the best point."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from brisknet.core.objective import Objective
from brisknet.solvers.base import Solver, State
from brisknet.training.progress import ProgressBar

# Inputs and targets are scaled, so a sane loss is a few times the number of outputs at most.
_RUNAWAY = 1000


class DivergenceError(ValueError):
    """Training ran away. No model was made."""


@dataclass(frozen=True)
class Limits:
    """Stop at `max_epochs`, or once the watched loss has not fallen by the share `tol` for
    `patience` epochs plus `slack` times the number of the epoch in which it last did.
    """

    max_epochs: int
    tol: float = 0.0
    patience: float = math.inf
    slack: float = 0.0
    by_validation: bool = False  # Watch the validation loss and keep its best epoch.


@dataclass
class Run:
    state: State  # That of the best epoch by validation, or else of the last.
    best_epoch: int = 0
    stop_reason: str = "max_iter"
    losses: list[float] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)


def run_epochs(
    solver: Solver,
    objective: Objective,
    state: State,
    limits: Limits,
    validation: Objective | None,
    bar: ProgressBar,
) -> Run:
    run, best, mark, marked_at = Run(state), math.inf, math.inf, 0
    watchdog = _Watchdog(objective, state.weights)
    for epoch in range(1, limits.max_epochs + 1):
        state = solver.step(objective, state)
        run.losses.append(watched := state.loss)
        watchdog.check(state.loss, epoch)
        held_out = None if validation is None else validation.loss(state.weights)
        if held_out is not None:
            run.validation_losses.append(held_out)
            watched = held_out if limits.by_validation else watched
        if not limits.by_validation or watched < best or epoch == 1:
            run.state, run.best_epoch, best = state, epoch, watched
        if watched < mark * (1 - limits.tol):
            mark, marked_at = watched, epoch
        bar.update(epoch, state.loss, held_out)
        waited = epoch - marked_at >= limits.patience + limits.slack * marked_at
        if waited or (state.stalled and limits.patience < math.inf):
            run.stop_reason = "validation" if limits.by_validation and waited else "converged"
            break
    weights = run.state.weights  # No epoch's own loss has seen these.
    watchdog.check(objective.loss(weights) if np.isfinite(weights).all() else math.nan, epoch)
    return run


class _Watchdog:
    """Raises once a loss is far above both a sane one and that of the starting weights."""

    def __init__(self, objective: Objective, start: np.ndarray) -> None:
        self._objective, self._start = objective, start

    @cached_property
    def _start_loss(self) -> float:
        return self._objective.loss(self._start)

    def check(self, loss: float, epoch: int) -> None:
        sane = loss <= _RUNAWAY * self._objective.network.n_outputs
        if not (sane or loss <= _RUNAWAY * self._start_loss):
            raise DivergenceError(
                f"Training diverged: the loss reached {loss:.3g} in epoch {epoch}. "
                "Use a lower learning rate."
            )
