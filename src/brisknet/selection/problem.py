"""All that a worker needs for any job of a search. It travels once."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from brisknet.selection.folds import Fold
from brisknet.selection.metrics import Metric
from brisknet.training.learner import Learner
from brisknet.training.stored import plain, plain_settings
from brisknet.version import __version__

_NO_EFFECT = ("n_jobs", "verbose", "random_state", "device")


@dataclass(frozen=True)
class Problem:
    learners: list[Learner]  # A blank one for each candidate. Most share a session and its rows.
    params: list[dict[str, Any]]
    folds: list[Fold]
    seed: int
    metric: Metric | None = None  # None chooses by the loss.
    scoring: str | None = None  # The metric's name.

    @property
    def n_rows(self) -> int:
        return len(self.learners[0].session.data)

    @property
    def is_on_card(self) -> bool:
        return self.learners[0].recipe.device == "cuda"

    def fold_weights(self, candidate: int, number: int) -> np.ndarray:
        """What a fold counts for in the means of the training loss, held-out loss and score."""
        session, fold = self.learners[candidate].session, self.folds[number]
        in_loss, weights = session.data.weight_of(fold.judges), session.truth(fold.test)[1]
        in_score = len(fold.test) if weights is None else weights.sum()
        return np.array([in_score, in_loss, in_loss if self.metric is None else in_score], float)

    def fingerprint(self, options: list[Any]) -> str:
        """Differs if any job's result would, or the search's `options` do."""
        recipes = [plain_settings(each.recipe, _NO_EFFECT) for each in self.learners]
        digest = hashlib.sha256(
            json.dumps([__version__, recipes, self.seed, self.scoring, plain(options)]).encode()
        )
        arrays = [part for fold in self.folds for part in fold]
        for session in dict.fromkeys(learner.session for learner in self.learners):
            data = session.data
            arrays += [
                data.X,
                data.Y,
                data.weights,
                session.encoding.scaling,
                session.decoding.units,
            ]
        if self.metric is not None:  # A function's name does not tell what it computes.
            session = self.learners[0].session
            truth = session.truth(self.folds[0].test)
            shape = len(truth[0]), session.decoding.n_outputs
            outputs = np.random.default_rng(0).uniform(
                0 if session.decoding.squash else -1, 1, shape
            )
            digest.update(f"{self.metric(session.decoding, outputs, *truth):.8g}".encode())
        for array in arrays:
            digest.update(repr(None if array is None else (array.shape, array.dtype)).encode())
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()
