"""`add_classes`: new classes and sub-classes, with and without the old rows."""

import copy
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import NotFittedError
from test_rbf import digits, each_form  # noqa: F401

import brisknet as bn
from brisknet.training.data import scaled
from brisknet.training.radial.rehearsal import rehearsed


@each_form
@pytest.mark.parametrize("with_old_rows", [True, False])
def test_two_more_digits_from_a_saved_model(tmp_path, digits, form, with_old_rows):  # noqa: F811
    X, y, X_test, y_test = digits
    new, is_new = np.isin(y, (3, 7)), np.isin(y_test, (3, 7))
    first = bn.RBFClassifier(random_state=0, **form).fit(X[~new], y[~new])
    bn.save(first, tmp_path / "m")
    rows = new | with_old_rows
    model = bn.load(tmp_path / "m").add_classes(X[rows], y[rows])
    assert_array_equal(model.classes_, np.arange(10))
    retrained = clone(first).fit(X, y).score(X_test, y_test)
    assert model.score(X_test, y_test) > retrained - (0.015 if with_old_rows else 0.025)
    old = X_test[~is_new], y_test[~is_new]
    assert model.score(*old) > first.score(*old) - 0.03
    before, after = (np.mean(m.novelty(X_test[is_new]) > 1) for m in (first, model))
    assert after < 0.15 < 0.5 < before
    bn.save(model, tmp_path / "m")
    assert_array_equal(bn.load(tmp_path / "m").predict_proba(X_test), model.predict_proba(X_test))


@each_form
def test_one_class_at_a_time_from_two(digits, form):  # noqa: F811
    X, y, X_test, y_test = digits
    model = bn.RBFClassifier(random_state=0, **form).fit(X[y < 2], y[y < 2])
    for digit in range(2, 10):
        model.add_classes(X[y == digit], y[y == digit])
    assert model.score(X_test, y_test) > 0.93


@each_form
@pytest.mark.parametrize("with_old_rows", [True, False])
def test_a_class_splits_into_sub_classes(penguins, form, with_old_rows):
    X, y = penguins
    model = bn.RBFClassifier(random_state=0, **form).fit(X, y.where(y == "Gentoo", "small"))
    rows = (y != "Gentoo") | with_old_rows
    model.add_classes(X[rows], y[rows], split="small")
    assert model.classes_.tolist() == ["Adelie", "Chinstrap", "Gentoo"]
    assert model.score(X, y) > 0.97


@each_form
def test_a_sub_class_may_keep_its_parents_label(form):
    X, y = make_blobs(600, centers=[[0, 0], [6, 0], [6, 6]], random_state=0)
    model = bn.RBFClassifier(random_state=0, **form).fit(X, np.minimum(y, 1))
    assert model.add_classes(X[y > 0], y[y > 0], split=1).score(X, y) > 0.98


@pytest.mark.filterwarnings("ignore:Most rows of the new class")
@each_form
def test_probabilities_follow_the_counts_of_all_rows(form):
    rng = np.random.default_rng(0)
    X, y = make_blobs(2000, centers=[[0, 0], [9, 0]], random_state=0)
    model, twins = bn.RBFClassifier(random_state=0, **form).fit(X, y), rng.normal(size=(250, 2))
    plain = clone(model).fit(X, y).add_classes(np.r_[X, twins], np.r_[y, [2] * 250], max_iter=20)
    assert_allclose(plain.predict_proba(twins).mean(axis=0), [0.8, 0, 0.2], atol=0.05)
    model.set_params(class_weight="balanced")
    model.add_classes(np.r_[X, twins], np.r_[y, [2] * 250], max_iter=20)
    assert_allclose(model.predict_proba(twins).mean(axis=0), [0.5, 0, 0.5], atol=0.1)


@each_form
@pytest.mark.parametrize("far", [10, 30, 300])
def test_new_classes_far_beyond_the_old_range(form, far):
    X, y = make_blobs(1200, centers=[[0, 0], [5, 0], [far, far], [far + 5, far]], random_state=0)
    model = bn.RBFClassifier(random_state=0, **form).fit(X[y < 2], y[y < 2])
    assert model.add_classes(X[y >= 2], y[y >= 2]).score(X, y) > 0.93


@each_form
def test_a_class_that_only_a_once_constant_column_marks(form):
    X, y = np.random.default_rng(0).normal(size=(1200, 3)), np.arange(1200) % 3
    X[:, 0], X[:, 2] = X[:, 0] + 5 * (y == 1), y == 2
    model = bn.RBFClassifier(random_state=0, **form).fit(X[y < 2], y[y < 2])
    assert model.add_classes(X, y).score(X, y) > 0.93


@each_form
@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
@pytest.mark.parametrize("new", range(3))
def test_an_easy_first_task_does_not_cut_the_fine_tuning_short(form, solver, new):
    X, y = load_iris(return_X_y=True)
    model = bn.RBFClassifier(solver=solver, random_state=0, **form).fit(X[y != new], y[y != new])
    assert model.add_classes(X, y).score(X, y) > 0.94


def test_a_class_that_cannot_be_learned_is_named():
    X, y = make_blobs(20, centers=2, random_state=0)
    X, y = np.tile(X, (50, 1)), np.tile(y, 50)
    with pytest.warns(UserWarning, match="new class 7 still get another label"):
        bn.RBFClassifier(random_state=0).fit(X, y).add_classes(X[:20], [7] * 20)


def test_rows_that_come_again_are_not_counted_again(digits):  # noqa: F811
    X, y, X_test, y_test = digits
    model = bn.RBFClassifier(random_state=0)
    for _ in range(30):
        model.partial_fit(X[y < 8], y[y < 8])
    assert model.model_.landmarks.rows.sum() == pytest.approx(np.sum(y < 8))
    assert model.add_classes(X, y).score(X_test[y_test >= 8], y_test[y_test >= 8]) > 0.9


def test_made_up_rows_have_the_levels_and_gaps_of_the_real_ones():
    rng = np.random.default_rng(0)
    colour = rng.choice(["blue", "red", ""], 2000, p=[0.2, 0.7, 0.1])
    X = pd.DataFrame({"colour": colour, "size": np.where(rng.random(2000) < 0.3, np.nan, 50.0)})
    X["size"] += rng.normal(size=2000)
    model = bn.RBFClassifier(max_iter=1, random_state=0).fit(X, rng.integers(2, size=2000)).model_
    marks = model.landmarks
    made_up = rehearsed(marks, rng.choice(len(marks.rows), 9000, p=marks.rows / 2000), rng)
    real = scaled(model.encoding, X[["size", "size"]].to_numpy(), np.dtype(float), 1)[:, 1]
    assert_allclose([np.mean(made_up[:, 0] == code) for code in (0, 1)], [0.2, 0.7], atol=0.03)
    assert_allclose(np.isnan(made_up).mean(axis=0), [0.1, 0.3], atol=0.03)
    assert np.nanstd(made_up[:, 1]) == pytest.approx(np.nanstd(real), rel=0.15)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["Adelie"], {}, "no new class"),
        ([7], {}, "all numbers or all text"),
        (["x"], {"split": "Adelie"}, "two or more labels in its place"),
        (["x", "y"], {"split": "Emperor"}, "split='Emperor' is not one of the classes"),
        (["x", None], {}, "a gap"),
        (["x"], {"max_iter": 0}, "max_iter must be"),
    ],
)
def test_a_refused_call_changes_nothing(penguins, labels, options, message):
    X, y = penguins
    model = bn.RBFClassifier(max_iter=3).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        model.add_classes(X[:10], np.resize(np.array(labels), 10), **options)
    assert_array_equal(model.predict_proba(X), before)


def test_models_that_cannot_grow_say_so():
    X = np.random.default_rng(0).normal(size=(60, 2))
    with pytest.raises(NotFittedError):
        bn.RBFClassifier().add_classes(X, ["new"] * 60)
    with pytest.raises(ValueError, match="one target of classes"):
        bn.RBFClassifier().fit(X, X > 0).add_classes(X, ["new"] * 60)
    with pytest.raises(ValueError, match="threshold=None"):
        bn.RBFClassifier(threshold=0.2).fit(X, (X[:, 0] > 0) * 1).add_classes(X, [2] * 60)


def test_rehearsing_many_classes_takes_bounded_memory(monkeypatch):
    monkeypatch.setattr("brisknet.training.radial.rehearsal._MOST_CELLS", 200_000)
    X, y = make_blobs(40_000, 2, centers=100, center_box=(-99, 99), random_state=0)
    model = bn.RBFClassifier(100, max_iter=1, random_state=0).fit(X, y)
    before, new = model.score(X, y), np.random.default_rng(0).normal(130, 1, (400, 2))
    copy.deepcopy(model).add_classes(new, [100] * 400, max_iter=1)  # It may compile.
    tracemalloc.start()
    model.add_classes(new, [100] * 400)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * len(X) * 100  # Less than one table of every row's probabilities.
    assert model.score(X, y) > before - 0.03 and model.score(new, [100] * 400) > 0.95
