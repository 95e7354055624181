"""Notices a fit that failed with its loss still bounded, which the loop cannot see."""

import numpy as np

from brisknet.training.learner import Learner
from brisknet.training.loop import DivergenceError
from brisknet.training.start import constant_weights

TRIES = 4  # Random starts, for a network whose units all die.
_NARROW = 16  # At our own rates, the units of a wider layer do not all die.
_FLAT_ROWS = 2000  # Enough to tell whether most rows get one output.


def _has_wild_rate(learner: Learner) -> bool:
    """At a lower rate, a useless model means a target that cannot be learned."""
    recipe = learner.recipe
    return (recipe.learning_rate_init or 0) >= (0.2 if recipe.solver == "adam" else 1)


def has_died(learner: Learner) -> bool:
    """Whether ReLU units are off for so many rows that the network has learned nothing."""
    sizes = [layer.size for layer in learner.network.layers if layer.activation == "relu"]
    if not sizes or (min(sizes) > _NARROW and not _has_wild_rate(learner)):
        return False
    judge = learner.judge(learner.session.data, _FLAT_ROWS)
    return judge.is_flat(learner.weights) and _is_useless(learner)


def check_rate(learner: Learner, losses: list[float]) -> None:
    """Raise if the user's rate threw the weights far off, killed the units or made no step."""
    if not _has_wild_rate(learner):
        return
    start, alpha = learner.network.weights, learner.recipe.alpha
    thrown = np.abs(learner.weights).mean() > 5 * np.abs(start).mean()
    rose = max(losses) > 1.5 * learner.objective(learner.session.data, alpha).loss(start)
    fresh = learner.session.previous is None
    unmoved = fresh and len(losses) >= 10 and np.array_equal(learner.weights, start)
    killed = fresh and not alpha and has_died(learner)
    if unmoved or killed or ((thrown or (fresh and rose)) and _is_useless(learner)):
        raise DivergenceError(
            "Training diverged: it ended no better than a constant prediction. "
            "Use a lower learning rate."
        )


def _is_useless(learner: Learner) -> bool:
    """Whether a constant does as well, by both the loss and the score."""
    objective, judge = learner.objective(learner.session.data), learner.judge(learner.session.data)
    constant = constant_weights(learner.network, learner.session.decoding, learner.session.data)
    return (
        objective.loss(learner.weights) > 0.98 * objective.loss(constant) > 1e-3
        and judge.score(learner.weights) < judge.score(constant) + 0.02
    )
