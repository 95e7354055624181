"""Each solver by name: how a recipe sets it up, and when it has stopped making progress."""

import math
from dataclasses import replace

import numpy as np

from brisknet.core.network import Network
from brisknet.model.decoding import Decoding
from brisknet.model.units import is_bin
from brisknet.solvers.adam import Adam
from brisknet.solvers.backprop import AdaptiveBackprop, Backprop
from brisknet.solvers.base import Solver
from brisknet.solvers.lbfgs import Lbfgs
from brisknet.solvers.levenberg import Bayes, Levenberg
from brisknet.solvers.nonmonotone import Nonmonotone
from brisknet.solvers.rprop import Rprop
from brisknet.solvers.scg import Scg
from brisknet.training.defaults import FEW_ROWS
from brisknet.training.loop import Limits
from brisknet.training.recipe import Recipe


def make_solver(
    recipe: Recipe, network: Network, decoding: Decoding, n_rows: int, is_streaming: bool
) -> Solver:
    if recipe.solver == "adam":
        return _adam(recipe, network, n_rows, decoding.task == "regression", is_streaming)
    rate = recipe.learning_rate_init
    return {
        "lbfgs": Lbfgs(),
        "bp": Backprop(rate),
        "momentum": Backprop(rate, recipe.momentum),
        "abp": AdaptiveBackprop(rate or AdaptiveBackprop.rate, recipe.momentum),
        "nmbpvs": Nonmonotone(barzilai_borwein=False),
        "nmbbp": Nonmonotone(barzilai_borwein=True),
        "rprop": Rprop(rate or Rprop.first_step),
        "scg": Scg(),
        "lm": Levenberg(),
        "bayes": Bayes(recipe.alpha, cross_entropy=decoding.loss != "squared_error"),
    }[recipe.solver]


def _for_gaussians(network: Network, n_rows: int, may_overfit: bool) -> tuple[float, np.ndarray]:
    """Adam's rate, and how much each weight decays."""
    # Few Gaussians respond to a row, however many they are, so the inputs set the rate.
    n_inputs = int(np.count_nonzero(~is_bin(np.asarray(network.units))))
    rate = (0.01 if n_rows < 10_000 else 0.02) * min(1, 32 / n_inputs) ** 0.75
    # A Gaussian is at most 1, so the last layer needs large weights.
    decayed = network.penalised()
    list(network.unpack(decayed))[-1][0][:] = may_overfit * min(1, FEW_ROWS / n_rows)
    return rate, decayed


def _adam(
    recipe: Recipe, network: Network, n_rows: int, regression: bool, is_streaming: bool
) -> Adam:
    batch_size = recipe.batch_size
    if isinstance(batch_size, str):
        batch_size = 64 if n_rows < 10_000 else 256 if n_rows < 500_000 else 1024
    # A step moves a unit by the rate times its number of inputs, so wide layers need a lower one.
    rate, decayed = 0.01 * min(1, 128 / max(network.widths[1:-1], default=1)) ** 0.5, None
    decay = None if isinstance(recipe.weight_decay, str) else recipe.weight_decay
    if recipe.has_gaussians:
        rate, decayed = _for_gaussians(network, n_rows, not (regression or is_streaming))
        if decay is not None or recipe.alpha:  # The user's choice holds for all dense weights.
            decay, decayed = decay or 0.0, None
    return Adam(
        recipe.learning_rate_init or rate,
        int(batch_size),
        decay,
        recipe.beta_1,
        recipe.beta_2,
        recipe.epsilon,
        close_fit=0.005 * regression,
        decayed=decayed,
    )


def limits(recipe: Recipe, solver: Solver, n_rows: int, validated: bool) -> Limits:
    tol = recipe.tol
    if tol is None:
        tol = 3e-3 if validated or isinstance(solver, Adam | Bayes) else 1e-5
    if not (tol or validated):
        return Limits(recipe.max_iter)
    if not isinstance(recipe.n_iter_no_change, str):
        patience, slack = recipe.n_iter_no_change, 0.0
    elif isinstance(solver, Adam):
        # About 10 epochs, but enough steps on a tiny table and not too many on a huge one.
        steps = math.ceil(n_rows / solver.batch_size)
        patience, slack = max(min(10, 5000 // steps), 3, 60 // steps), 0.3
    else:
        # Steps along the gradient gain little each, and their loss may rise for dozens of epochs.
        patience = 100 if isinstance(solver, Backprop | Nonmonotone) else 20
        slack = 0.3 * validated
    # Where classes do not overlap, a long run only drives rows far out beyond their centres.
    least_gain = 1e-4 if recipe.has_class_centres and recipe.tol is None else 0.0
    either_way = isinstance(solver, Bayes) and not validated
    return Limits(recipe.max_iter, tol, patience, slack, validated, either_way, least_gain)


def limits_on_folds(recipe: Recipe, solver: Solver, n_rows: int) -> Limits:
    """The mean of several folds' curves is smoother, and shows sooner that it has levelled off."""
    alone = limits(recipe, solver, n_rows, True)
    if not isinstance(recipe.n_iter_no_change, str):
        return alone
    tol = 0.01 if recipe.tol is None else recipe.tol
    return replace(alone, tol=tol, patience=max(alone.patience // 2, 3), slack=alone.slack * 2 / 3)


def refit_epochs(solver: Solver, best_epoch: int, n_rows: int, share: float = 0.75) -> int:
    # So few held-out rows are a worse judge than the evidence, which takes a while to settle.
    least = 40 if isinstance(solver, Bayes) and n_rows < FEW_ROWS else 0
    share = 0.3 if isinstance(solver, Levenberg | Bayes) else share
    return max(math.ceil(share * best_epoch), least)
