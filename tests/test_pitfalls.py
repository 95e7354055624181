"""Faults of other tools, which the default settings must prevent."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score

import brisknet as bn

CLASSIFIERS = {
    "mlp": partial(bn.MLPClassifier, random_state=0),
    "gaussians": partial(bn.RBFClassifier, random_state=0),
    "class centres": partial(bn.RBFClassifier, hidden_layer_sizes=(64, 32), random_state=0),
}
REGRESSORS = {
    "mlp": partial(bn.MLPRegressor, random_state=0),
    "gaussians": partial(bn.RBFRegressor, random_state=0),
}
EVERY = [*CLASSIFIERS.values(), *REGRESSORS.values()]


@pytest.fixture(params=CLASSIFIERS)
def classifier(request):
    return CLASSIFIERS[request.param]


@pytest.fixture(params=REGRESSORS)
def regressor(request):
    return REGRESSORS[request.param]


def surface(n_rows=1500):
    X = np.random.default_rng(0).uniform(-1, 1, (n_rows, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]


@pytest.mark.parametrize(
    ("x_factor", "x_shift", "y_factor", "y_shift"),
    [
        (1, 0, 1e9, 0),
        (1, 0, 1e-9, 0),
        (1e6, 0, 1, 0),
        (1e-12, 0, 1, 0),
        (30, 1.7e9, 1, 0),
        (1, 0, 1, 1.7e9),
    ],
)
def test_units_do_not_matter(regressor, x_factor, x_shift, y_factor, y_shift):
    X, y = surface()
    plain = regressor().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
    X[:, 0], y = X[:, 0] * x_factor + x_shift, y * y_factor + y_shift
    assert plain > 0.995
    assert regressor().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) == pytest.approx(
        plain, abs=2e-3
    )


def test_an_outlier_at_prediction_has_a_bounded_effect_and_is_flagged(regressor, concrete):
    X, y = concrete
    model = regressor().fit(X, y)
    assert not model.out_of_range(X).any()
    for name in X:
        wild, wilder = X[:50].assign(**{name: 9999.0}), X[:50].assign(**{name: 1e30})
        assert model.out_of_range(wild).all()
        assert np.abs([model.predict(wild), model.predict(wilder)]).max() < 3 * y.max()


def test_an_outlier_in_training_does_not_flatten_its_column(regressor):
    X, y = surface()
    X[0, 0] = 1e12
    assert regressor().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.99


@pytest.mark.parametrize(("solver", "within"), [("auto", 0.01), ("lm", 0.01), ("adam", 0.2)])
def test_finite_differences_over_predict_move(solver, within):
    X = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    model = REGRESSORS["mlp"](solver=solver).fit(X, ((X - [0.3, -0.2]) ** 2).sum(axis=1))
    for start in X[:10]:
        result = minimize(lambda x: model.predict(x[None])[0], start, method="L-BFGS-B")
        assert_allclose(result.x, [0.3, -0.2], atol=within)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("early_stopping", [True, False])
def test_lm_fits_a_smooth_function_closely(seed, early_stopping):
    X = np.random.default_rng(seed).uniform(-1, 1, (2500, 2))
    y = np.sin(3 * X[:, 0]) * np.cos(2 * X[:, 1])
    model = bn.MLPRegressor(
        20, "tanh", solver="lm", early_stopping=early_stopping, random_state=seed
    )
    model.fit(X[:500], y[:500])
    assert np.sqrt(np.mean((model.predict(X[500:]) - y[500:]) ** 2)) < 2e-3


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("early_stopping", [True, False])
def test_bayes_finds_the_curve_in_a_few_noisy_rows(seed, early_stopping):
    x, grid = np.linspace(-3, 3, 40)[:, None], np.linspace(-3, 3, 500)[:, None]
    y = np.sin(x[:, 0]) + np.random.default_rng(seed).normal(0, 0.1, 40)
    model = bn.MLPRegressor(30, solver="bayes", early_stopping=early_stopping, random_state=seed)
    assert np.sqrt(np.mean((model.fit(x, y).predict(grid) - np.sin(grid[:, 0])) ** 2)) < 0.1
    assert 3 < model.effective_parameters_ < 15  # Of 91 weights.


@pytest.mark.parametrize(("load", "least"), [(load_iris, 0.94), (load_wine, 0.96)])
@pytest.mark.parametrize("seed", range(4))
def test_small_tables(classifier, load, least, seed):
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    model = classifier(random_state=seed)
    assert cross_val_score(model, *load(return_X_y=True), cv=folds).mean() >= least - 1e-9


@pytest.fixture(scope="module")
def rare():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 5))
    truth = expit(1.5 * X[:, 0] - X[:, 1] - 5.3)
    y = (rng.random(len(X)) < truth).astype(int)
    return X[:8000], y[:8000], X[8000:], y[8000:], truth[8000:]


def test_a_rare_class_gets_calibrated_probabilities(classifier, rare):
    X, y, X_test, y_test, truth = rare
    p = classifier().fit(X, y).predict_proba(X_test)[:, 1]
    assert 0.015 < y.mean() < 0.025
    assert p.mean() == pytest.approx(y.mean(), rel=0.2)
    within = 0.25 if classifier is CLASSIFIERS["mlp"] else 0.35  # As docs/rbf.md says.
    assert y_test[p > 0.1].mean() == pytest.approx(p[p > 0.1].mean(), rel=within)
    assert log_loss(y_test, p) < 1.07 * log_loss(y_test, truth)


def test_a_threshold_raises_recall_and_leaves_probabilities_alone(classifier, rare):
    X, y, X_test, y_test, _ = rare
    plain, eager = classifier().fit(X, y), classifier(threshold=0.03).fit(X, y)
    assert_array_equal(plain.predict_proba(X_test), eager.predict_proba(X_test))
    assert_array_equal(eager.predict(X_test), eager.predict_proba(X_test)[:, 1] > 0.03)
    assert (
        recall_score(y_test, eager.predict(X_test))
        > recall_score(y_test, plain.predict(X_test)) + 0.4
    )
    assert_array_equal(plain.set_params(threshold=0.03).predict(X_test), eager.predict(X_test))


def test_class_weight_reaches_the_stopping_loss(classifier, rare):
    X, y, X_test, y_test, _ = rare
    model = classifier(class_weight={1: 40}).fit(X, y, X_val=X_test, y_val=y_test)
    weighted = log_loss(y_test, model.predict_proba(X_test), sample_weight=np.where(y_test, 40, 1))
    assert min(model.validation_loss_curve_) == pytest.approx(weighted, rel=1e-4)
    assert (
        recall_score(y_test, classifier(class_weight="balanced").fit(X, y).predict(X_test)) > 0.65
    )


def test_a_class_of_one_row_fits_and_is_named(classifier):
    X, y = np.random.default_rng(0).normal(size=(61, 3)), ["common"] * 60 + ["lone"]
    with pytest.warns(UserWarning, match="'lone'"):
        model = classifier().fit(X, y)
    assert model.predict_proba(X).shape == (61, 2)


def test_a_class_of_two_rows_keeps_its_column_in_five_folds(classifier):
    y = np.repeat(["a", "b", "c"], [30, 30, 2])
    X = np.random.default_rng(0).normal(size=(62, 3)) + 4 * (y == "b")[:, None]
    with pytest.warns(UserWarning) as caught:
        p = cross_val_predict(classifier(), X, y, cv=5, method="predict_proba")
    assert any("Class 2 has fewer" in str(warning.message) for warning in caught)
    assert p.shape == (62, 3)
    assert (p[:, 2] > 0).all()


def test_groups_keep_near_copies_out_of_the_reported_score(classifier):
    scores = []
    for seed in range(8):
        rng, groups = np.random.default_rng(seed), np.arange(1200) // 20
        X = rng.normal(size=(60, 10))[groups] + 0.01 * rng.normal(size=(1200, 10))
        y = rng.integers(2, size=60)[groups]
        scores.append(
            [classifier().fit(X, y, groups=g).best_validation_score_ for g in (groups, None)]
        )
    honest, leaky = np.mean(scores, axis=0)
    assert 0.35 < honest < 0.65
    assert leaky > 0.95


def test_a_tail_hold_out_sees_no_future_yet_the_model_learns_from_it(regressor):
    X = np.column_stack([np.linspace(0, 1, 2000), np.random.default_rng(0).normal(size=2000)])
    y = X[:, 1] + 3 * (X[:, 0] > 0.9)
    model = regressor(holdout="tail").fit(X, y)
    assert model.best_validation_score_ < 0.2
    assert model.score(X[-150:], y[-150:]) > 0.8
    assert regressor(holdout="tail", refit=False).fit(X, y).score(X[-150:], y[-150:]) < 0


def test_none_empty_text_and_nan_are_one_gap(regressor):
    rng = np.random.default_rng(0)
    colour, size = rng.choice(["red", "blue", "gap"], 300), rng.normal(size=300)
    y = size + 5 * (colour == "gap")

    def frame(gap):
        columns = {
            "colour": [gap if c == "gap" else c for c in colour],
            "size": [gap if i % 9 == 0 else s for i, s in enumerate(size)],
            "empty": [gap] * 300,
            "constant": [7] * 300,
        }
        return pd.DataFrame(columns, dtype=object)

    model = regressor().fit(frame(None), y)
    expected = model.predict(frame(None))
    assert model.score(frame(None), y) > 0.95
    for gap in ("", " ", np.nan, pd.NA):
        assert_array_equal(model.predict(frame(gap)), expected)
        assert_array_equal(regressor().fit(frame(gap), y).predict(frame(None)), expected)
    changed = frame(None).assign(empty="text", constant=-1000)
    assert_array_equal(model.predict(changed), expected)
    assert model.out_of_range(changed).all()


def test_a_new_category_or_a_first_gap_is_predicted_and_flagged(classifier, penguins):
    X, y = penguins
    model = classifier().fit(X, y)
    for new in (X.assign(island="Atlantis"), X.assign(island=None), X.assign(year=np.nan)):
        assert_allclose(model.predict_proba(new).sum(axis=1), 1)
        assert model.score(new, y) > 0.9
        assert model.out_of_range(new).all()


def test_columns_are_matched_by_name(classifier, penguins):
    X, y = penguins
    model = classifier().fit(X, y)
    shuffled = X[X.columns[::-1]].assign(extra=[[]] * len(X))
    assert_array_equal(model.predict_proba(shuffled), model.predict_proba(X))
    with pytest.raises(ValueError, match="Missing column: 'body_mass_g'"):
        model.predict(X.drop(columns="body_mass_g"))


@pytest.mark.filterwarnings("ignore:A column-vector", "ignore:Class")
@pytest.mark.parametrize("make", EVERY)
def test_a_column_target_gives_the_same_model(make):
    X, y = surface(200)
    y = y.round()
    assert_array_equal(make().fit(X, y[:, None]).predict(X), make().fit(X, y).predict(X))


@pytest.mark.parametrize(
    ("make", "y", "message"),
    [
        (bn.MLPRegressor, [1, 2, np.nan, 4, np.inf], "rows 2, 4"),
        (bn.MLPClassifier, ["a", None, "b", "", "a"], "rows 1, 3"),
        (bn.MLPClassifier, pd.Series(["a", "b", "a", None, "b"], name="kind"), "'kind' in row 3"),
        (bn.MLPClassifier, ["a"] * 5, "only one class, 'a'"),
        (bn.MLPClassifier, [0.5, 1, 2, 3, 4], "need a regressor"),
        (bn.MLPRegressor, list("abcde"), "'a', which is not a number"),
    ],
)
def test_a_bad_target_gets_its_cause_named(make, y, message):
    with pytest.raises(ValueError, match=message):
        make().fit(np.eye(5), y)


def test_a_declared_missing_code_is_a_gap_and_is_stored(regressor, tmp_path):
    X, y = surface(300)
    gappy, coded = X.copy(), X.copy()
    gappy[::5, 0], coded[::5, 0] = np.nan, -999
    bn.save(regressor(missing_values=-999).fit(coded, y), tmp_path / "m.brisk")
    assert_array_equal(
        bn.load(tmp_path / "m.brisk").predict(coded), regressor().fit(gappy, y).predict(gappy)
    )


@pytest.mark.parametrize(
    "make",
    [*EVERY, *(partial(kind["mlp"], activation="tanh") for kind in (CLASSIFIERS, REGRESSORS))],
)
@pytest.mark.parametrize(("n_rows", "max_iter"), [(500, 100), (50, 100), (50, 1)])
def test_divergence_is_reported_as_such(make, n_rows, max_iter):
    X, y = surface(n_rows)
    model = make(learning_rate_init=1e6, max_iter=max_iter)
    with pytest.raises(bn.DivergenceError, match=r"diverged.*learning rate"):
        model.fit(X, y > 0)
    assert not hasattr(model, "model_")


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_twenty_times_ten_epochs_equal_two_hundred(regressor, solver):
    X, y = surface(300)
    model = regressor(solver=solver, early_stopping=False, tol=0)
    whole = clone(model).set_params(max_iter=200).fit(X, y)
    warm, stepped = clone(model).set_params(max_iter=10, warm_start=True), clone(model)
    for _ in range(20):
        warm.fit(X, y)
    for _ in range(200):
        stepped.partial_fit(X, y)
    assert whole.n_iter_ == 200
    for continued in (warm, stepped):
        assert continued.loss_curve_ == whole.loss_curve_
        assert_array_equal(continued.predict(X), whole.predict(X))


def test_partial_fit_after_fit_keeps_the_scalers_and_what_was_learned(regressor):
    X, y = surface()
    model = regressor().fit(X[:1000], y[:1000])
    scaling, units = model.model_.encoding.scaling, model.model_.decoding.units
    new = X[1000:1100] * 1.2
    assert model.out_of_range(new).any()
    model.partial_fit(new, np.sin(2 * new[:, 0]) + new[:, 1] * new[:, 2])
    assert_array_equal(model.model_.encoding.scaling, scaling)
    assert_array_equal(model.model_.decoding.units, units)
    assert model.score(X[1100:], y[1100:]) > 0.995
    assert not model.out_of_range(new).any()


@pytest.mark.parametrize("spread", [1.5, 2])
def test_a_long_tail_is_fitted_and_what_lies_beyond_it_is_bounded(regressor, spread):
    x = np.random.default_rng(1).lognormal(0, spread, (3000, 1))
    model = regressor().fit(x, x[:, 0])
    assert model.score(x, x[:, 0]) > 0.95
    assert model.predict([[1e30]]) < 3 * x.max()


def test_a_warm_start_follows_a_target_that_has_moved(regressor):
    X, y = surface(400)
    assert regressor(warm_start=True).fit(X, y).fit(X, y + 10).score(X, y + 10) > 0.95


def test_several_targets_are_matched_by_name(regressor):
    X, y = surface(400)
    Y = pd.DataFrame({"p": y, "q": -5 * X[:, 1]})
    straight, swapped = (
        regressor().fit(X, Y).partial_fit(X, Y[o]) for o in (["p", "q"], ["q", "p"])
    )
    assert_array_equal(swapped.predict(X), straight.predict(X))


def test_interleaved_groups_cannot_have_a_tail(regressor):
    X, y = surface(100)
    with pytest.raises(ValueError, match="overlap in time"):
        regressor(holdout="tail").fit(X, y, groups=np.arange(100) % 5)
    assert regressor(holdout="tail").fit(X, y, groups=np.arange(100) // 10).validation_loss_curve_


def test_row_by_row_training_warns_of_its_scaling_and_does_not_blame_the_rate(regressor):
    X, model = np.random.default_rng(0).normal(size=(400, 3)), regressor()
    with pytest.warns(UserWarning, match="fixes the scaling"):
        for row in X:
            model.partial_fit([row], [2 * row[0] + row[1]])
    assert model.n_iter_ == 400
