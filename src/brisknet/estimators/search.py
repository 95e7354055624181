"""The cross-stopping search, with scikit-learn's conventions."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.metrics import get_scorer
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from brisknet.estimators.base import NetworkEstimator
from brisknet.estimators.scorers import ScorerMetric
from brisknet.model.atomic import FilePath
from brisknet.selection.folds import go_forward
from brisknet.selection.forecast import Forecast, forecast
from brisknet.selection.intervals import half_widths
from brisknet.selection.record import SearchRecord
from brisknet.selection.search import search
from brisknet.selection.settings import SearchSettings
from brisknet.training.data import Examples
from brisknet.training.recipe import Recipe
from brisknet.training.record import Fit


def _estimator_has(name: str) -> Any:
    return available_if(lambda self: hasattr(self.estimator, name))


class CrossStoppingSearch(MetaEstimatorMixin, BaseEstimator):
    """Chooses a network and its number of epochs from the mean of the folds' curves.

    Parameters
    ----------
    estimator : an MLP or RBF classifier or regressor
        Its `max_iter` bounds the epochs. The folds replace its hold-out.
    param_grid : dict of lists, or a list of those, optional
        By default, six or more candidates for this data, which vary what the estimator leaves
        at "auto".
    cv : int, splitter, or iterable of (training rows, validation rows)
        A number gives shuffled folds that keep each class's share and each group whole; or, if the
        estimator has `holdout="tail"`, folds that go forward in time.
    scoring : str or scorer, optional
        Any of scikit-learn's. By default the held-out loss chooses.
    ensemble : bool
        Blend the best candidates' networks. Otherwise refit one network on all rows.
    exhaustive : bool
        Run all `max_iter` epochs of every candidate, and drop none.
    max_weights : int, optional
        The most weights in the whole model.
    max_time : float, optional
        Seconds. The result then depends on the machine's speed.
    executor : distributed.Client or concurrent.futures.Executor, optional
        Where the fits run; by default on threads. It survives `clone`, and is never saved.
    worker_timeout : float
        Seconds to wait while a Dask cluster has no workers.
    checkpoint : path, optional
        A folder for finished fits, from which an interrupted search resumes.
    n_jobs, random_state, verbose : optional
        In place of the estimator's own.

    Attributes
    ----------
    best_params_, best_index_, best_epoch_ : the best candidate, and its best epoch
    best_score_ : its out-of-fold `scoring`, or else accuracy or R²
        This is optimistic, because the same folds chose it.
    ensemble_score_ : the same for the blend
    best_estimator_ : a fitted estimator that holds the final model, blended or not
    cv_results_ : dict of columns, with a row for each candidate
    validation_curves_ : for each candidate, the folds' mean held-out loss after each epoch
    n_splits_, n_weights_, model_, classes_, n_features_in_, feature_names_in_
    """

    def __init__(
        self,
        estimator: NetworkEstimator,
        param_grid: Any = None,
        *,
        cv: Any = 5,
        scoring: Any = None,
        ensemble: bool = True,
        exhaustive: bool = False,
        max_weights: int | None = None,
        max_time: float | None = None,
        executor: Any = None,
        worker_timeout: float = 30.0,
        checkpoint: FilePath | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.cv = cv
        self.scoring = scoring
        self.ensemble = ensemble
        self.exhaustive = exhaustive
        self.max_weights = max_weights
        self.max_time = max_time
        self.executor = executor
        self.worker_timeout = worker_timeout
        self.checkpoint = checkpoint
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search on a table as it comes. Rows with the same label in `groups` share a fold."""
        arguments = self._arguments(X, y, sample_weight, groups)
        outcome = search(*arguments)
        recipe, n_rows = arguments[0], len(arguments[2])
        if go_forward(outcome.folds, n_rows):  # A file keeps no splitter, but it keeps this.
            recipe = replace(recipe, holdout="tail")
        return self._adopt(recipe, outcome.fit, outcome.record)

    def plan(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Forecast:
        """Time each worker on short fits. The result's `estimate` predicts an exhaustive search."""
        return forecast(*self._arguments(X, y, sample_weight, groups))

    def predict(self, X: Any, **options: Any) -> np.ndarray:
        return self._fitted().predict(X, **options)

    @_estimator_has("jacobian")
    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Low and high ends that hold about this share of new rows like those of `fit`."""
        predicted = self.predict(X)
        half = half_widths(self.record_.residuals, coverage)
        return predicted - half, predicted + half

    @_estimator_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._fitted().predict_proba(X)

    @_estimator_has("predict_proba")
    def predict_log_proba(self, X: Any) -> np.ndarray:
        return self._fitted().predict_log_proba(X)

    @_estimator_has("jacobian")
    def jacobian(self, X: Any) -> np.ndarray:
        return self._fitted().jacobian(X)

    @_estimator_has("novelty")
    def novelty(self, X: Any) -> np.ndarray:
        return self._fitted().novelty(X)

    def out_of_range(self, X: Any) -> np.ndarray:
        return self._fitted().out_of_range(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """By `scoring`, or else accuracy or R²."""
        extra = {} if sample_weight is None else {"sample_weight": sample_weight}
        if self.scoring is None:
            return self._fitted().score(X, y, **extra)
        return get_scorer(self.scoring)(self._fitted(), X, y, **extra)

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    def _arguments(
        self, X: Any, y: Any, weights: Any, groups: Any
    ) -> tuple[Recipe, SearchSettings, Examples, bool]:
        estimator, scoring, cv = self.estimator, self.scoring, self.cv
        if not isinstance(estimator, NetworkEstimator):
            raise ValueError(
                f"estimator must be one of brisknet's MLP or RBF estimators, not {estimator!r}."
            )
        own = {name: getattr(self, name) for name in ("n_jobs", "random_state", "verbose")}
        recipe = replace(estimator._recipe(), **{k: v for k, v in own.items() if v is not None})
        if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
            raise ValueError(f"scoring must be one name or scorer, not {scoring!r}.")
        examples = estimator._examples(recipe, None, X, y, weights, groups)
        if hasattr(cv, "split") and not isinstance(cv, str):
            cv = cv.split(X, y) if groups is None else cv.split(X, y, groups)
        settings = SearchSettings(
            self.param_grid,
            cv,
            _name_of(scoring),
            None if scoring is None else ScorerMetric(get_scorer(scoring)),
            self.ensemble,
            self.exhaustive,
            self.max_weights,
            self.max_time,
            self.executor,
            self.worker_timeout,
            self.checkpoint,
        )
        return recipe, settings, examples, estimator._regression

    def _adopt(self, recipe: Recipe, fit: Fit, record: SearchRecord) -> Self:
        candidates, best = record.candidates, record.candidates[record.best]
        self._recipe, self.record_ = recipe, record
        final = replace(recipe, **best.params)
        self.best_estimator_ = type(self.estimator)._from_parts(final, fit)
        self.best_params_, self.best_index_ = best.params, record.best
        self.best_epoch_, self.n_splits_ = best.best_epoch, record.n_folds
        self.best_score_, self.ensemble_score_ = record.best_score, record.blend_score
        self.n_weights_ = sum(network.n_weights for network in fit.model.networks)
        self.validation_curves_ = [each.curves[1] for each in candidates]
        kept = np.array([each.at_best for each in candidates])
        self.cv_results_ = {
            "params": [each.params for each in candidates],
            **{
                name: np.array([getattr(each, name) for each in candidates])
                for name in ("n_weights", "status", "epochs", "best_epoch", "share")
            },
            "validation_loss": kept[:, 1],
            "mean_test_score": kept[:, 2],
        }
        for name in ("model_", "classes_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
            if hasattr(self.best_estimator_, name):
                setattr(self, name, getattr(self.best_estimator_, name))
        return self

    def _parts(self) -> tuple[Recipe, Fit, SearchRecord]:
        final, fit = self._fitted()._parts()
        return replace(self._recipe, threshold=final.threshold), fit, self.record_

    @classmethod
    def _from_parts(
        cls, kind: type[NetworkEstimator], recipe: Recipe, fit: Fit, record: SearchRecord
    ) -> Self:
        options = dict(record.options)
        grid = options.pop("grid", None)
        return cls(kind._from_recipe(recipe), grid, cv=max(record.n_folds, 2), **options)._adopt(
            recipe, fit, record
        )

    def __sklearn_clone__(self) -> Self:
        """An executor is a live connection, to be shared and not copied."""
        params = self.get_params(deep=False)
        return type(self)(
            **{k: v if k == "executor" else clone(v, safe=False) for k, v in params.items()}
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "executor": None}

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)


def _name_of(scoring: Any) -> str | None:
    """The same in every run, so that a checkpoint can tell it. A callable's ends in ")"."""
    if scoring is None or isinstance(scoring, str):
        return scoring
    if hasattr(scoring, "__name__"):
        return f"{scoring.__name__}()"
    text = repr(scoring)
    return text if text.endswith(")") and " at 0x" not in text else f"{type(scoring).__name__}()"
