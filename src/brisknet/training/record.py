"""What a fit leaves behind."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from brisknet.model.model import Model

if TYPE_CHECKING:
    from brisknet.solvers.base import State

_REASONS = {
    "max_iter": "reached the epoch limit",
    "converged": "the training loss stopped falling",
    "validation": "the validation loss stopped falling",
}


@dataclass(frozen=True)
class History:
    solver: str
    losses: list[float]
    validation_losses: list[float]
    best_epoch: int
    stop_reason: str
    validation_score: float | None = None
    refit_epochs: int = 0  # On all rows, after the best epoch.

    def __post_init__(self) -> None:
        if self.stop_reason not in _REASONS or not self.losses:
            raise ValueError("A history needs an epoch, and a known reason for stopping.")

    def followed_by(self, later: History) -> History:
        return replace(
            later,
            losses=self.losses + later.losses,
            validation_losses=self.validation_losses + later.validation_losses,
            best_epoch=len(self.losses) + later.best_epoch,
        )

    def summary(self) -> str:
        text = f"{len(self.losses)} epochs of {self.solver}; {_REASONS[self.stop_reason]}"
        if self.validation_losses:
            text += f"; kept epoch {self.best_epoch}"
        return text + (f", then {self.refit_epochs} more on all rows" if self.refit_epochs else "")


@dataclass(frozen=True)
class Fit:
    model: Model
    history: History
    state: State | None = None  # The solver's, for going on. Model files leave it out.
