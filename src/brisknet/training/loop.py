"""The one training loop: it owns stopping, history, divergence and the best point."""

import math
from dataclasses import dataclass, field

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
    for epoch in range(1, limits.max_epochs + 1):
        state = solver.step(objective, state)
        run.losses.append(watched := state.loss)
        if not watched <= _RUNAWAY * max(run.losses[0], objective.network.n_outputs):
            raise divergence(epoch, watched)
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
    return run


def check_outcome(run: Run, objective: Objective, start: np.ndarray) -> None:
    """Judge the weights that the run ends with, which no epoch's own loss has seen."""
    loss = objective.loss(run.state.weights)
    sane = _RUNAWAY * objective.network.n_outputs
    if (
        not (loss <= sane or loss <= objective.loss(start))
        or not np.isfinite(run.state.weights).all()
    ):
        raise divergence(run.best_epoch, loss)


def divergence(epoch: int, loss: float) -> DivergenceError:
    return DivergenceError(
        f"Training diverged: the loss reached {loss:.3g} in epoch {epoch}. Use a lower "
        "learning rate."
    )
