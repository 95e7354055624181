"""What each "auto" setting of the network becomes. docs/estimators.md lists these rules."""

import math
from dataclasses import replace

import numpy as np

from brisknet.model.units import is_bin
from brisknet.training.recipe import SECOND_ORDER, Recipe

FEW_ROWS = 400
GAUSSIAN_BINS = 6
METRIC_SIZE = 64  # The most directions in which a learned metric measures.
_BIN_UNITS = 512  # Shared among the number columns.


def for_solver(recipe: Recipe, solver: str) -> Recipe:
    """The recipe with a solver, and with the activation that suits it."""
    usual = "tanh" if solver in SECOND_ORDER else "relu"
    activation = usual if recipe.activation == "auto" else recipe.activation
    return replace(recipe, solver=solver, activation=activation)


def given_sizes(recipe: Recipe) -> list[int] | None:
    sizes = recipe.hidden_layer_sizes
    return None if isinstance(sizes, str) else np.ravel(sizes).tolist()


def _few_weights(n_rows: int, n_outputs: int) -> float:
    """For a second-order solver."""
    return min(max(n_rows * n_outputs / 2, 100), 600)


def hidden_sizes(recipe: Recipe, n_rows: int, n_inputs: int, n_outputs: int) -> list[int]:
    if (sizes := given_sizes(recipe)) is not None:
        return sizes
    if recipe.solver not in SECOND_ORDER:
        return [128, 64] if n_rows < 10_000 else [128, 128]
    n_weights = _few_weights(n_rows, n_outputs)
    per_unit = n_inputs + n_outputs + 1
    if n_rows < FEW_ROWS:
        return [min(max(int(n_weights / per_unit), 8), 20)]
    size = (math.sqrt((per_unit + 1) ** 2 + 4 * n_weights) - per_unit - 1) / 2
    return [max(round(size), 6, min(n_outputs, 20))] * 2


def centre_count(n_rows: int, n_outputs: int) -> int:
    count = int(min(3 * math.sqrt(n_rows) * max(n_outputs / 2, 1) ** 0.3, n_rows / 3, 1000))
    return max(count, min(n_outputs, 2000), min(n_rows, 4))


def layers(recipe: Recipe, n_rows: int, units: np.ndarray, n_outputs: int) -> list[tuple[int, str]]:
    """The size and activation of each layer but the last."""
    if not recipe.has_gaussians:
        sizes = hidden_sizes(recipe, n_rows, len(units), n_outputs)
        return [(size, recipe.activation) for size in sizes]
    size, count = min(int(np.count_nonzero(~is_bin(units))), METRIC_SIZE), recipe.n_centers
    if isinstance(count, str):
        count = centre_count(n_rows, n_outputs)
        if recipe.solver in SECOND_ORDER:
            each = (size if recipe.learn_metric else len(units)) + 1 + n_outputs
            count = min(count, max(int(_few_weights(n_rows, n_outputs) / each), 6, n_outputs))
    return [(size, "identity")] * recipe.learn_metric + [(int(count), "gaussian")]


def bin_count(recipe: Recipe, n_rows: int, n_numbers: int) -> int:
    if not isinstance(recipe.numeric_bins, str):
        return int(recipe.numeric_bins)
    if recipe.solver in SECOND_ORDER:
        return 0
    if recipe.model == "mlp":
        return usual_bins(n_rows, n_numbers)
    # Bins spoil a small, smooth fit, and without a learned metric they distort the distances.
    helps = recipe.has_gaussians and recipe.learn_metric and n_rows >= FEW_ROWS
    return min(usual_bins(n_rows, n_numbers), GAUSSIAN_BINS) if helps else 0


def usual_bins(n_rows: int, n_numbers: int) -> int:
    count = min(math.isqrt(n_rows) * 3 // 4, 20, _BIN_UNITS // max(n_numbers, 1))
    return count if count >= 4 else 0
