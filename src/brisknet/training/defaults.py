"""What each "auto" setting becomes, given the data. docs/estimators.md lists these rules."""

import math

import numpy as np

from brisknet.core.network import Network
from brisknet.solvers.adam import Adam
from brisknet.solvers.base import Solver
from brisknet.solvers.lbfgs import Lbfgs
from brisknet.training.loop import Limits
from brisknet.training.recipe import Recipe

_BIN_UNITS = 512  # Shared among the number columns.


def hidden_sizes(recipe: Recipe, n_rows: int) -> list[int]:
    if not isinstance(recipe.hidden_layer_sizes, str):
        return np.ravel(recipe.hidden_layer_sizes).tolist()
    return [128, 64] if n_rows < 10_000 else [128, 128]


def bin_count(recipe: Recipe, n_rows: int, n_numbers: int) -> int:
    if not isinstance(recipe.numeric_bins, str):
        return int(recipe.numeric_bins)
    count = min(math.isqrt(n_rows) * 3 // 4, 20, _BIN_UNITS // max(n_numbers, 1))
    return count if count >= 4 else 0


def solver_name(recipe: Recipe) -> str:
    return "adam" if recipe.solver == "auto" else recipe.solver


def make_solver(recipe: Recipe, network: Network, n_rows: int, regression: bool) -> Solver:
    if solver_name(recipe) == "lbfgs":
        return Lbfgs()
    batch_size = recipe.batch_size
    if isinstance(batch_size, str):
        batch_size = 64 if n_rows < 10_000 else 256 if n_rows < 500_000 else 1024
    # A step moves a unit by the rate times its number of inputs, so wide layers need a lower one.
    rate = (
        recipe.learning_rate_init
        or 0.01 * min(1, 128 / max(network.widths[1:-1], default=1)) ** 0.5
    )
    decay = None if isinstance(recipe.weight_decay, str) else recipe.weight_decay
    return Adam(
        rate,
        int(batch_size),
        decay,
        recipe.beta_1,
        recipe.beta_2,
        recipe.epsilon,
        close_fit=0.005 * regression,
    )


def limits(recipe: Recipe, solver: Solver, n_rows: int, validated: bool) -> Limits:
    tol = recipe.tol
    if tol is None:
        tol = 3e-3 if validated or isinstance(solver, Adam) else 1e-5
    if not (tol or validated):
        return Limits(recipe.max_iter)
    if not isinstance(recipe.n_iter_no_change, str):
        patience, slack = recipe.n_iter_no_change, 0.0
    elif isinstance(solver, Adam):
        # About 10 epochs, but enough steps on a tiny table and not too many on a huge one.
        steps = math.ceil(n_rows / solver.batch_size)
        patience, slack = max(min(10, 5000 // steps), 3, 60 // steps), 0.3
    else:
        patience, slack = 20, 0.3 * validated
    return Limits(recipe.max_iter, tol, patience, slack, validated)


def refit_epochs(best_epoch: int) -> int:
    return math.ceil(0.75 * best_epoch)
