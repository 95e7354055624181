"""Targets, weights, validation and settings of the two estimators."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score

import brisknet as bn
from brisknet.training import scores
from brisknet.training.holdout import held_out

X = np.random.default_rng(0).normal(size=(600, 4))


@pytest.mark.parametrize("solver", ["auto", "adam", "lbfgs"])
def test_real_tables_are_learned(penguins, concrete, solver):
    folds = KFold(4, shuffle=True, random_state=0)
    assert (
        cross_val_score(bn.MLPClassifier(solver=solver, random_state=0), *penguins, cv=folds).mean()
        > 0.97
    )
    assert (
        cross_val_score(bn.MLPRegressor(solver=solver, random_state=0), *concrete, cv=folds).mean()
        > 0.9
    )


def test_with_no_hidden_layer_they_equal_ridge_and_logistic_regression():
    settings = {
        "solver": "lbfgs",
        "alpha": 3.0,
        "numeric_bins": 0,
        "clip": None,
        "dtype": "float64",
    }
    settings |= {"early_stopping": False, "tol": 0, "max_iter": 200}
    y = X @ [1, -2, 0, 0.5] + np.random.default_rng(1).normal(size=600)
    model = bn.MLPRegressor((), **settings).fit(X, y)
    Z = X * model.model_.encoding.scaling[:, 1]
    assert_allclose(model.predict(X), Ridge(3.0).fit(Z, y).predict(Z), atol=1e-6)
    for labels in (y > 0, np.digitize(y, [-1, 1])):
        expected = LogisticRegression(alpha=3, tol=1e-10).fit(Z, labels).predict_proba(Z)
        assert_allclose(
            bn.MLPClassifier((), **settings).fit(X, labels).predict_proba(X), expected, atol=1e-5
        )


@pytest.mark.parametrize(
    "labels",
    [
        [-1, 1],
        [False, True],
        [3.0, 7.0, 9.0],
        ["no", "ok"],
        ["no", "perhaps", "yes"],
        [2**60, 2**60 + 1],
    ],
)
@pytest.mark.parametrize(
    "wrap", [np.array, list, pd.Series, pl.Series, lambda y: pd.Series(y, dtype="category")]
)
def test_predictions_are_the_target_s_own_labels(labels, wrap):
    y = [labels[i] for i in np.digitize(X[:, 0], [-0.5, 0.5][: len(labels) - 1])]
    model = bn.MLPClassifier((16,), random_state=0).fit(X, wrap(y))
    predicted = model.predict(X).tolist()
    assert model.classes_.tolist() == labels
    assert {type(label) for label in predicted} == {type(labels[0])}
    assert np.mean([a == b for a, b in zip(predicted, y, strict=True)]) > 0.97


def test_several_targets_each_keep_their_units():
    Y = np.column_stack([1e6 * X[:, 0], 1e-4 * X[:, 1] * X[:, 2], np.full(600, 42.0)])
    predicted = bn.MLPRegressor(random_state=0).fit(X, pd.DataFrame(Y)).predict(X)
    assert metrics.r2_score(Y[:, :2], predicted[:, :2], multioutput="raw_values").min() > 0.97
    assert_array_equal(predicted[:, 2], 42)


@pytest.mark.parametrize("wrap", [np.array, scipy.sparse.csr_array])
def test_multi_label(wrap):
    Y = np.column_stack([X[:, 0] > 0, X[:, 1] > X[:, 2], np.zeros(600)]).astype(int)
    model = bn.MLPClassifier(random_state=0, threshold=0.3).fit(X, wrap(Y))
    assert model.score(X, Y) > 0.95
    assert_array_equal(model.predict(X), model.predict_proba(X) > 0.3)


def test_multi_label_keeps_each_column_s_labels():
    Y = pd.DataFrame(
        {"wet": np.where(X[:, 0] > 0, "yes", "no"), "code": np.where(X[:, 1] > 0, 5, 2)}
    )
    assert (bn.MLPClassifier(random_state=0).fit(X, Y).predict(X) == Y.to_numpy()).mean() > 0.97
    with pytest.raises(ValueError, match="'code' has 3"):
        bn.MLPClassifier().fit(X, Y.assign(code=np.arange(600) % 3))


def test_rows_of_weight_zero_leave_no_trace():
    y, spoiled = X[:, 0], np.vstack([X, 1e6 * X[:50]])
    weighted = bn.MLPRegressor(random_state=0).fit(
        spoiled, np.r_[y, -1e6 * y[:50]], np.r_[np.ones(600), np.zeros(50)]
    )
    assert_allclose(
        weighted.predict(X), bn.MLPRegressor(random_state=0).fit(X, y).predict(X), atol=1e-5
    )


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
@pytest.mark.parametrize("size", [1e-40, 1, 1e40])
def test_weights_move_the_fit_to_the_weighted_mean(solver, size):
    model = bn.MLPRegressor(solver=solver, random_state=0)
    model.fit(np.vstack([X, X]), np.r_[X[:, 0], X[:, 0] + 1], size * np.repeat([1.0, 3.0], 600))
    assert np.mean(model.predict(X) - X[:, 0]) == pytest.approx(0.75, abs=0.05)


def test_a_validation_set_picks_the_epoch_and_is_not_trained_on():
    y = X[:, 0] + np.random.default_rng(1).normal(size=600)
    model = bn.MLPRegressor(random_state=0).fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:])
    assert model.stop_reason_ == "validation"
    assert model.best_epoch_ == np.argmin(model.validation_loss_curve_) + 1 < model.n_iter_
    assert model.best_validation_score_ == pytest.approx(model.score(X[300:], y[300:]), abs=1e-5)
    alone = bn.MLPRegressor(random_state=0, early_stopping=False, tol=0, max_iter=model.best_epoch_)
    assert_array_equal(alone.fit(X[:300], y[:300]).predict(X), model.predict(X))


def test_without_early_stopping_a_validation_set_is_only_watched():
    y = X[:, 0] + np.random.default_rng(1).normal(size=600)
    model = bn.MLPRegressor(random_state=0, early_stopping=False, tol=0, max_iter=60)
    unwatched = model.fit(X[:300], y[:300]).predict(X)
    assert_array_equal(
        model.fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:]).predict(X), unwatched
    )
    assert len(model.validation_loss_curve_) == 60


def test_a_stream_of_small_batches_is_learned_though_the_first_lacks_a_class():
    rng, model = np.random.default_rng(0), bn.MLPClassifier(random_state=0)
    model.partial_fit(np.abs(X[:30]), ["in"] * 30, classes=["in", "out"])
    for _ in range(600):
        batch = rng.normal(size=(20, 4))
        model.partial_fit(batch, np.where(batch[:, 0] * batch[:, 1] > 0, "in", "out"))
    assert model.score(X, np.where(X[:, 0] * X[:, 1] > 0, "in", "out")) > 0.93
    with pytest.raises(ValueError, match="y holds 'new'"):
        model.partial_fit(X[:1], ["new"])


def test_partial_fit_warns_of_categories_that_it_cannot_learn(penguins):
    frame, y = penguins
    model = bn.MLPClassifier(random_state=0).fit(frame, y)
    with pytest.warns(UserWarning, match="'island' has categories"):
        model.partial_fit(frame.assign(island="Atlantis"), y)


def test_a_fit_cannot_continue_with_other_layers():
    model = bn.MLPRegressor((8,), warm_start=True, max_iter=2).fit(X, X[:, 0])
    with pytest.raises(ValueError, match="other layers"):
        model.set_params(hidden_layer_sizes=(9,)).fit(X, X[:, 0])


def test_four_rows_of_xor_are_learned():
    rows, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    with pytest.warns(UserWarning, match="fewer than 5 rows"):
        assert bn.MLPClassifier(random_state=0).fit(rows, y).predict(rows).tolist() == y


def test_a_row_scores_the_same_alone_as_in_a_batch(penguins):
    frame, y = penguins
    model = bn.MLPClassifier(random_state=0).fit(frame, y)
    alone = np.vstack([model.predict_proba(frame[i : i + 1]) for i in range(20)])
    assert_allclose(alone, model.predict_proba(frame)[:20], atol=1e-12)
    assert model.predict_proba(frame[:0]).shape == (0, 3)


def test_the_jacobian_is_in_the_user_s_units(concrete):
    frame, y = concrete
    model = bn.MLPRegressor(activation="tanh", random_state=0).fit(
        frame, np.column_stack([y, y**2])
    )
    rows = frame.to_numpy()[:40] + 0.0123
    steps = [model.predict(rows + h) - model.predict(rows - h) for h in 1e-5 * np.eye(8)]
    assert_allclose(model.jacobian(rows), np.stack(steps, axis=2) / 2e-5, rtol=1e-4, atol=1e-6)


def test_the_progress_bar_draws_on_a_terminal_and_is_off_by_default(capsys, monkeypatch):
    bn.MLPRegressor(max_iter=3).fit(X, X[:, 0])
    assert "Training" not in capsys.readouterr().err
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("brisknet.training.progress.time.monotonic", iter(range(10**6)).__next__)
    bn.MLPRegressor(solver="adam", max_iter=4, verbose=1).fit(X, X[:, 0])
    shown = capsys.readouterr().err
    assert "\rTraining: [##########----------] epoch 2/4" in shown
    assert "4 epochs of adam" in shown


@pytest.mark.parametrize(
    "setting",
    [
        {"hidden_layer_sizes": (0,)}, {"hidden_layer_sizes": "big"}, {"activation": "gelu"},
        {"solver": "sgd"}, {"alpha": -1}, {"alpha": np.nan}, {"batch_size": 0}, {"max_iter": 1.5},
        {"learning_rate_init": 0}, {"validation_fraction": 1}, {"threshold": 1.5}, {"clip": 0},
        {"numeric_bins": -1}, {"class_weight": "equal"}, {"dtype": "float16"}, {"device": "tpu"},
        {"n_jobs": 0}, {"random_state": "x"}, {"holdout": "head"}, {"beta_2": 1},
    ],
)  # fmt: skip
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=f"^{next(iter(setting))} must be"):
        bn.MLPClassifier(**setting).fit(X, X[:, 0] > 0)


def test_a_threshold_needs_two_classes():
    with pytest.raises(ValueError, match="threshold needs"):
        bn.MLPClassifier(threshold=0.2).fit(X, np.arange(600) % 3)


@pytest.mark.parametrize("seed", range(20))
def test_a_hold_out_keeps_groups_whole_and_every_class_in_training(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(rng.integers(2, 40), size=300)
    classes = rng.integers(4, size=40)[groups]
    by_group = held_out(300, 0.2, rng, classes=classes, groups=groups)
    assert not set(groups[by_group]) & set(groups[~by_group])
    assert set(classes[~by_group]) == set(classes)
    by_row = held_out(300, 0.2, rng, classes=classes)
    assert np.abs(np.bincount(classes, by_row) - 0.2 * np.bincount(classes)).max() <= 0.5


@pytest.mark.parametrize("weighted", [False, True])
def test_scores_equal_scikit_learn_s(weighted):
    rng = np.random.default_rng(0)
    truth, p = rng.integers(3, size=200), rng.dirichlet(np.ones(3), 200)
    w = rng.random(200) if weighted else None
    for ours, theirs, args in [
        (scores.log_loss, metrics.log_loss, (truth, p)),
        (scores.balanced_accuracy, metrics.balanced_accuracy_score, (truth, p.argmax(axis=1))),
        (scores.average_precision, metrics.average_precision_score, (truth == 1, p[:, 1].round(1))),
        (scores.r_squared, metrics.r2_score, (truth, p[:, 0])),
    ]:
        assert ours(*args, w) == pytest.approx(theirs(*args, sample_weight=w))
