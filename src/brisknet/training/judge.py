"""Measures weights on encoded rows in the user's terms: scores, and the goals that end a fit."""

from collections.abc import Callable

import numpy as np

from brisknet.core.backend import Dataset
from brisknet.core.network import Network
from brisknet.core.objective import Objective
from brisknet.core.predictor import Predictor
from brisknet.model import readout
from brisknet.model.decoding import Decoding
from brisknet.model.summary import summarise_one
from brisknet.solvers.base import State
from brisknet.training.recipe import Recipe
from brisknet.training.scores import r_squared


class Judge:
    def __init__(
        self, network: Network, decoding: Decoding, data: Dataset, n_jobs: int | None
    ) -> None:
        self._predictor = Predictor([network], network.dtype, data.scaling, training=True)
        self._decoding, self._data, self._n_jobs = decoding, data, n_jobs
        self._weights = data.weights
        if data.index is not None:  # Predicting the other rows too is cheaper than a copy.
            self._weights = np.zeros(len(data.X))
            self._weights[data.index] = 1 if data.weights is None else data.weights[data.index]
        self._numbers = np.arange(max(decoding.n_outputs, 2), dtype=np.float64)
        self._peers, work = data.peers, data.peers.max(len(data.X)) * network.n_weights
        self._error_sums = data.peers.summed(self._own_error_sums, work)

    @classmethod
    def of_sample(
        cls, network: Network, decoding: Decoding, data: Dataset, n_jobs: int | None, most: int
    ) -> "Judge":
        rows = data.row_numbers[:: data.n_rows // most + 1]
        weights = None if data.weights is None else data.weights[rows]
        sample = Dataset(data.X[rows], data.Y[rows], weights, data.scaling, peers=data.peers)
        return cls(network, decoding, sample, n_jobs)

    def error(self, weights: np.ndarray) -> float:
        """The share of rows with a wrong label, or the greatest of the targets' RMSEs."""
        sums = self._error_sums(weights)
        if self._decoding.task == "regression":
            return float((np.sqrt(sums[1:] / sums[0]) * self._decoding.units[:, 1]).max())
        return sums.item(1) / sums.item(0)

    def _own_error_sums(self, weights: np.ndarray) -> np.ndarray:
        """The rows' weight; then that of those with a wrong label, or each target's squares."""
        predicted, Y, by_row = self._predicted(weights), self._data.Y, self._weights
        total = len(Y) if by_row is None else by_row.sum()
        if self._decoding.task == "regression":
            squares = np.square(predicted - Y, dtype=float)
            return np.append(
                total, (squares if by_row is None else squares * by_row[:, None]).sum(0)
            )
        wrong = predicted != Y if Y.shape[1] == 1 else (predicted != Y).any(axis=1)
        missed = np.count_nonzero(wrong) if by_row is None else by_row[wrong.ravel()].sum()
        return np.array([total, missed], float)

    def score(self, weights: np.ndarray) -> float:
        """Accuracy or mean R², as the estimators' `score` gives."""
        if self._decoding.task != "regression":
            return 1 - self.error(weights)
        pairs = zip(self._data.Y.T, self._predicted(weights).T, strict=True)
        return float(np.mean([r_squared(*pair, self._weights, self._peers) for pair in pairs]))

    def is_flat(self, weights: np.ndarray) -> bool:
        """Whether most rows get exactly the same output."""
        self._predictor.set_weights(weights)
        outputs = self._predictor.outputs(self._data.X, self._n_jobs)[:, 0]
        median = summarise_one(outputs, None, 0.5, self._peers)
        return bool(self._peers.mean(outputs == median) > 0.5)

    def _predicted(self, weights: np.ndarray) -> np.ndarray:
        """In the form of `Dataset.Y`."""
        self._predictor.set_weights(weights)
        given = self._predictor, self._data.X, self._n_jobs
        if self._decoding.task == "classification":
            return readout.classes(self._decoding, *given, self._numbers)[:, None]
        if self._decoding.task == "multilabel":
            return readout.second_labels(self._decoding, *given)
        return self._predictor.outputs(self._data.X, self._n_jobs)


def goal_test(
    recipe: Recipe, objective: Objective, decoding: Decoding, data: Dataset, n_jobs: int | None
) -> Callable[[State], bool] | None:
    """Whether a state meets either of the recipe's goals, if it has any."""
    most_loss, most_error = recipe.loss_goal, recipe.error_goal
    if most_loss is None and most_error is None:
        return None
    if decoding.task != "regression" and (most_error or 0) >= 1:
        raise ValueError(f"error_goal is a share of the rows, such as 0.03, not {most_error!r}.")
    judge = Judge(objective.network, decoding, data, n_jobs)

    def reached(state: State) -> bool:
        # Adam's own loss is not that of the weights that it gives, so it is only a hint.
        if (
            most_loss is not None
            and state.loss <= most_loss
            and objective.loss(state.weights) <= most_loss
        ):
            return True
        return most_error is not None and judge.error(state.weights) <= most_error

    return reached
