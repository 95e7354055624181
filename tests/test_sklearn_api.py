"""scikit-learn's conventions and tools."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

import brisknet as bn

pytestmark = pytest.mark.filterwarnings("ignore:Class .* fewer than 5 rows")

SHUFFLED = (
    "A random hold-out and mini-batches treat one row of weight 2 unlike two rows. "
    "test_integer_weights_equal_repeated_rows shows the equality without them."
)


@parametrize_with_checks(
    [
        bn.MLPClassifier(max_iter=60),
        bn.MLPRegressor(max_iter=60),
        bn.MLPRegressor(solver="lbfgs"),
        bn.MLPRegressor(solver="bayes", max_iter=30),
        bn.MLPClassifier(solver="scg", loss="squared_error", max_iter=40),
        bn.RBFClassifier(max_iter=40),
        bn.RBFClassifier(hidden_layer_sizes=(32, 16), max_iter=40),
        bn.RBFRegressor(max_iter=40),
        bn.RBFRegressor(20, learn_metric=False, solver="lbfgs", max_iter=40),
    ],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": SHUFFLED,
        "check_sample_weight_equivalence_on_sparse_data": SHUFFLED,
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [bn.MLPClassifier, bn.MLPRegressor])
def test_integer_weights_equal_repeated_rows(kind):
    rng = np.random.default_rng(0)
    X, y, counts = rng.normal(size=(60, 3)), rng.integers(3, size=60), rng.integers(4, size=60)
    model = kind((8,), "tanh", solver="lbfgs", alpha=1.0, early_stopping=False, max_iter=20)
    model.set_params(numeric_bins=4, dtype="float64", random_state=0)
    weighted = clone(model).fit(X, y, sample_weight=counts)
    repeated = clone(model).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.loss_curve_, repeated.loss_curve_, rtol=1e-8)
    assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-6)


def test_grid_search_over_a_pipeline_finds_the_layer_that_is_needed():
    X = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    y = np.abs(X[:, 0] - X[:, 1]) > 0.6
    pipeline = make_pipeline(PolynomialFeatures(1), bn.MLPClassifier(random_state=0))
    grid = {"mlpclassifier__hidden_layer_sizes": [(), (32,)]}
    search = GridSearchCV(pipeline, grid, cv=3).fit(X, y)
    assert search.best_params_ == {"mlpclassifier__hidden_layer_sizes": (32,)}
    assert search.best_score_ > 0.93


def test_pickle_keeps_predictions_and_the_solver_state(penguins):
    X, y = penguins
    model = bn.MLPClassifier(random_state=0).fit(X, y)
    before = model.predict_proba(X)
    twin = pickle.loads(pickle.dumps(model))
    assert_array_equal(twin.predict_proba(X), before)
    assert_array_equal(
        twin.partial_fit(X, y).predict_proba(X), model.partial_fit(X, y).predict_proba(X)
    )


def test_cross_validation_in_processes_equals_the_serial_result(penguins):
    model = bn.MLPClassifier(random_state=0)
    serial, parallel = (
        cross_val_score(model, *penguins, scoring="neg_log_loss", n_jobs=n) for n in (1, -1)
    )
    assert_array_equal(serial, parallel)
