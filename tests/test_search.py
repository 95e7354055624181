"""Cross-stopping on one machine."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics, model_selection
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks

import brisknet as bn
from brisknet.core import threads
from brisknet.selection import budget, farm, folds, jobs, race
from brisknet.selection.intervals import half_widths, residual_table
from brisknet.selection.setup import make_problem
from brisknet.training.recipe import SOLVERS

WIDTHS = {"hidden_layer_sizes": [(2,), (6,), (12,)]}


def wave(n_rows, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 2))
    return X, np.sin(3 * X[:, 0]) * np.cos(2 * X[:, 1]) + rng.normal(0, noise, n_rows)


def search(grid=WIDTHS, kind=bn.MLPRegressor, settings=None, **options):
    estimator = kind(activation="tanh", max_iter=30, random_state=0).set_params(**settings or {})
    return bn.CrossStoppingSearch(estimator, grid, **options)


def same(a, b, X):
    np.testing.assert_equal(a.validation_curves_, b.validation_curves_)
    assert_array_equal(a.predict(X), b.predict(X))


@pytest.fixture
def jobs_run(monkeypatch):
    """Every job that reaches a worker, with the problem."""
    seen, original = [], jobs.Trial
    monkeypatch.setattr(jobs, "Trial", lambda *args: seen.append(args[:2]) or original(*args))
    return seen


@pytest.mark.parametrize("weighted", [False, True])
def test_the_exhaustive_search_equals_a_naive_one(weighted):
    (X, y), epochs, rate = wave(31, 0.4), 150, 0.3
    weights = np.random.default_rng(1).uniform(0.5, 2, 31) if weighted else np.ones(31)
    plain = {"numeric_bins": 0, "clip": None, "dtype": "float64", "max_iter": epochs}
    settings = {"solver": "momentum", "momentum": 0.8, "learning_rate_init": rate, **plain}
    cv = model_selection.KFold(4)
    model = search(settings=settings, cv=cv, exhaustive=True, ensemble=False).fit(X, y, weights)

    problem = make_problem(*model._arguments(X, y, weights, None))  # For the starting weights.
    centre, factor, _ = model.model_.encoding.scaling.T
    mean = np.average(y, weights=weights)
    deviation = np.average((y - mean) ** 2, weights=weights) ** 0.5
    Z, T = (X - centre) * factor, ((y - mean) / deviation)[:, None]

    def path(candidate, fold, refit, rows):
        rng = np.random.default_rng((problem.seed, candidate, fold, refit, 0))
        network, velocity = problem.learners[candidate].started(rng).network, 0
        while True:
            velocity = 0.8 * velocity - rate * loss(network, rows)[1]
            yield (network := network.with_weights(network.weights + velocity))

    def loss(network, rows):
        return reference.loss_and_gradient(
            network, Z[rows], T[rows], "squared_error", weights[rows]
        )

    surface = np.zeros((3, epochs))
    for candidate in range(3):
        for fold, (train, test) in enumerate(cv.split(X)):
            for epoch, network in zip(range(epochs), path(candidate, fold, 0, train), strict=False):
                surface[candidate, epoch] += loss(network, test)[0] * weights[test].sum()
    surface /= weights.sum()
    best, epoch = np.unravel_index(surface.argmin(), surface.shape)
    assert 0 < epoch < epochs - 1
    assert_allclose(model.validation_curves_, surface, rtol=1e-6)
    assert (model.best_index_, model.best_epoch_) == (best, epoch + 1)
    assert_allclose(model.best_score_, 1 - 2 * surface.min(), rtol=1e-6)
    every = slice(None)
    refits = [net for _, net in zip(range(epoch + 1), path(best, 0, 1, every), strict=False)]
    final = min(refits, key=lambda network: loss(network, every)[0])
    assert_allclose(
        model.predict(X), mean + deviation * reference.forward(final, Z)[-1][:, 0], atol=1e-6
    )


@pytest.mark.parametrize("solver", SOLVERS[1:])
def test_rounds_leave_every_solver_s_curves_as_they_are(solver, monkeypatch):
    X, y = wave(90)
    model = search(settings={"solver": solver}, cv=3, exhaustive=True)
    whole, in_rounds = clone(model).set_params(ensemble=False).fit(X, y), clone(model).fit(X, y)
    np.testing.assert_equal(whole.validation_curves_, in_rounds.validation_curves_)
    assert whole.best_score_ == in_rounds.best_score_
    monkeypatch.setattr(race, "_STATE_BYTES", 0)  # Too many folds to keep their states.
    same(model.fit(X, y), in_rounds, X)


def test_hopeless_candidates_are_dropped_and_the_best_is_not(concrete):
    grid = {"hidden_layer_sizes": [(), (1,), (32,)]}
    quick, full = (
        search(grid, settings={"max_iter": 150}, exhaustive=each).fit(*concrete)
        for each in (False, True)
    )
    assert quick.best_params_ == full.best_params_ == {"hidden_layer_sizes": (32,)}
    assert quick.cv_results_["status"].tolist()[:2] == ["dropped"] * 2
    assert quick.cv_results_["epochs"][:2].max() < 50
    for short, long in zip(quick.validation_curves_, full.validation_curves_, strict=True):
        assert_array_equal(short, long[: len(short)])


@pytest.mark.parametrize("seed", range(3))
def test_the_default_search_beats_one_fit_where_the_usual_network_overfits(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2500, 12))
    y = X @ rng.normal(size=12) + X[:, 0] * X[:, 1] + rng.normal(size=2500)
    one = bn.MLPRegressor(random_state=seed).fit(X[:500], y[:500])
    found = bn.CrossStoppingSearch(one).fit(X[:500], y[:500])
    errors = [1 - each.score(X[500:], y[500:]) for each in (found, one)]
    assert errors[0] < 0.95 * errors[1]
    assert len(found.cv_results_["params"]) >= 6
    assert found.cv_results_["share"].sum() == pytest.approx(1)
    assert "optimistic" in found.record_.summary()


@pytest.mark.parametrize("solver", ["auto", "lbfgs", "lm"])
@pytest.mark.parametrize("columns", [["island", "sex"], ["body_mass_g"]])
def test_the_default_grid_has_six_unlike_candidates(solver, columns, penguins):
    X, y = penguins
    model = search(None, bn.MLPClassifier, {"solver": solver, "max_iter": 2}).fit(X[columns], y)
    assert len({tuple(each.widths) for each in model.record_.candidates}) >= 6


def test_the_default_grid_keeps_what_the_user_set(concrete):
    settings = {"hidden_layer_sizes": (7,), "numeric_bins": 3, "solver": "adam"}
    assert search(None, settings=settings).fit(*concrete).cv_results_["params"] == [
        {"hidden_layer_sizes": (7,)}
    ]


def test_a_smooth_target_is_fitted_closely():
    model = bn.CrossStoppingSearch(bn.MLPRegressor(random_state=0)).fit(*wave(400, 0))
    assert model.best_params_["solver"] == "bayes"
    assert model.score(*wave(500, 0, 1)) > 0.9999


def test_any_number_of_threads_gives_the_same_bits(monkeypatch, penguins):
    monkeypatch.setattr(threads, "_granted_cores", lambda _: 8)
    one, *others = (search(None, bn.MLPClassifier, n_jobs=n).fit(*penguins) for n in (1, 2, 7))
    for other in others:
        same(one, other, penguins[0])


def test_a_blend_is_the_weighted_mean_of_its_candidates():
    from brisknet.selection import blend

    rng = np.random.default_rng(0)
    truth, noise = rng.normal(size=(500, 1)), rng.normal(size=(3, 500, 1))
    outputs = {0: truth + noise[0], 1: truth + 3**0.5 * noise[1], 2: truth + 20 * noise[2]}
    shares = blend.shares(outputs, lambda b: -np.mean((b - truth) ** 2), lambda _: True, False)
    assert shares == {0: 0.75, 1: 0.25}  # In inverse proportion to their variances.
    a, b, c = (bn.Network((2, n, 1), random_state=n) for n in (3, 4, 5))
    X = wave(9)[0]
    mean = np.mean([n.predict(X) for n in blend.weighted({0: [a], 1: [b, c]}, shares)], axis=0)
    assert_allclose(mean, 0.75 * a.predict(X) + (b.predict(X) + c.predict(X)) / 8, atol=1e-6)


@pytest.mark.parametrize("cv", [5, model_selection.GroupKFold(4)])
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_groups_keep_near_copies_out_of_the_score(cv):
    rng = np.random.default_rng(0)
    groups = np.arange(60).repeat(20)
    X = rng.normal(size=(60, 8))[groups] + 0.01 * rng.normal(size=(1200, 8))
    y = rng.permutation(60)[groups] % 2
    model = bn.CrossStoppingSearch(bn.MLPClassifier(random_state=0), cv=cv)
    assert 0.3 < model.fit(X, y, groups=groups).best_score_ < 0.7
    with pytest.raises(ValueError, match="same row or group"):
        model.set_params(cv=model_selection.StratifiedShuffleSplit(2)).fit(X, y, groups=groups)


@pytest.mark.parametrize("cv", [model_selection.TimeSeriesSplit(4), 4])
def test_time_ordered_folds_see_no_future_yet_the_model_learns_from_it(cv, jobs_run):
    X, y = wave(600, 0.02)
    flag = (np.arange(600) >= 560) * 1.0  # Only the newest rows show what this column does.
    X, y = np.column_stack([X, flag]), y + 3 * flag
    settings = {"holdout": "tail", "max_iter": 200, "activation": "relu"}
    model = search({"hidden_layer_sizes": [(32,), (64,)]}, settings=settings, cv=cv).fit(X, y)
    assert all(fold.training_rows(600).max() < fold.test.min() for fold in jobs_run[0][0].folds)
    assert all(job.state is None for _, job in jobs_run if job.kind == jobs.REFIT)
    assert np.mean(model.predict(X[560:]) - y[560:]) == pytest.approx(0, abs=0.5)


@pytest.mark.parametrize("seed", range(20))
def test_our_folds_cover_the_rows_and_keep_groups_and_times_whole(seed):
    rng = np.random.default_rng(seed)
    n_rows, count = rng.integers(20, 200), rng.integers(2, 9)
    classes, groups = rng.integers(3, size=n_rows), rng.integers(12, size=n_rows)
    for labels in (None, groups):
        made = folds.random_folds(n_rows, count, rng, classes, labels)
        assert sorted(np.concatenate([fold.test for fold in made])) == [*range(n_rows)]
        if labels is None:
            assert (
                np.ptp([np.bincount(classes[f.test], minlength=3) for f in made], axis=0).max() <= 1
            )
        else:
            assert sum(len(set(groups[fold.test])) for fold in made) == len(set(groups))
    times = np.sort(groups)
    made = folds.forward_folds(n_rows, count, times, None)
    assert made[-1].test[-1] == n_rows - 1
    assert all(times[fold.train].max() < times[fold.test].min() for fold in made)


def test_leave_one_out_ends_with_a_few_refits():
    X, y = (part[::4] for part in load_iris(return_X_y=True))
    model = search(WIDTHS, bn.MLPClassifier, {"max_iter": 80}, cv=model_selection.LeaveOneOut())
    assert model.fit(X, y).n_splits_ == len(X)
    assert len(model.model_.networks) <= 7
    assert model.best_score_ > 0.8
    with pytest.raises(ValueError, match="no value on some fold"):
        model.set_params(scoring="roc_auc").fit(X, y == 1)


def test_a_class_of_two_rows_keeps_its_column():
    X, y = np.random.default_rng(0).normal(size=(62, 2)), np.repeat(["a", "b", "c"], [30, 30, 2])
    with pytest.warns(UserWarning, match="'c' has fewer than 5 rows"):
        model = search(None, bn.MLPClassifier).fit(X, y)
    assert model.predict_proba(X).shape == (62, 3)


def test_rows_of_weight_zero_leave_no_trace():
    X, y = wave(120)
    kept, numbers = np.arange(120) % 4 > 0, np.arange(120) % 3
    padded = search(cv=model_selection.PredefinedSplit(numbers)).fit(
        X, np.where(kept, y, 1e6), kept * 1.0
    )
    clean = search(cv=model_selection.PredefinedSplit(numbers[kept]))
    same(padded, clean.fit(X[kept], y[kept], np.ones(90)), X)


@pytest.mark.parametrize(
    "scoring",
    [
        *("accuracy", "average_precision", "roc_auc", "neg_log_loss"),
        *("neg_mean_absolute_error", "neg_mean_squared_error", "r2"),
        metrics.make_scorer(metrics.f1_score, pos_label="up"),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_scores_equal_scikit_learn_s_on_each_fold_s_network(scoring, weighted):
    from brisknet.model.model import Model
    from brisknet.training.record import Fit

    X, y = wave(90, 0.3)
    regression = scoring == "r2" or "error" in str(scoring)
    y = 100 * y + 7 if regression else np.where(y > 0.2, "up", "down")
    weights = np.random.default_rng(0).uniform(0.2, 2, 90) if weighted else None
    kind = bn.MLPRegressor if regression else bn.MLPClassifier
    model = search(WIDTHS, kind, cv=3, scoring=scoring).fit(X, y, weights)
    problem, scores, sizes = make_problem(*model._arguments(X, y, weights, None)), [], []
    for number, (rows, *_) in enumerate(problem.folds):
        job = jobs.Job(jobs.OUTPUTS, model.best_index_, number, 0, model.best_epoch_)
        (result,) = jobs.run_jobs(problem, [job], 1)
        network = problem.learners[job.candidate].network.with_weights(result.state.weights)
        own = Model(model.model_.encoding, (network,), model.model_.decoding)
        fitted = kind()._adopt(Fit(own, model.best_estimator_._fit.history))
        extra = {"sample_weight": weights[rows]} if weighted else {}
        truth = y[rows] == "up" if scoring == "average_precision" else y[rows]
        if scoring == "average_precision":
            scores.append(
                metrics.average_precision_score(truth, fitted.predict_proba(X[rows])[:, 1], **extra)
            )
        else:
            scores.append(metrics.get_scorer(scoring)(fitted, X[rows], truth, **extra))
        sizes.append(weights[rows].sum() if weighted else len(rows))
    assert_allclose(model.best_score_, np.average(scores, weights=sizes), rtol=1e-4)
    assert_allclose(model.cv_results_["mean_test_score"].max(), model.best_score_, rtol=1e-4)


def test_a_grid_may_change_the_encoding_the_loss_and_the_solver(penguins):
    grid = [
        {"clip": [None, 2.0], "class_weight": [None, "balanced"]},
        {"loss": ["squared_error"], "solver": ["lm", "rprop"]},
    ]
    model = search(grid, bn.MLPClassifier, {"hidden_layer_sizes": 4}).fit(*penguins)
    assert model.cv_results_["params"] == list(model_selection.ParameterGrid(grid))
    assert model.record_.score_name == "accuracy"
    assert model.score(*penguins) > 0.97


def test_several_targets_and_multi_label():
    X, y = wave(300, 0.05)
    Y = pd.DataFrame({"big": 1e6 * y, "small": 1e-3 * X[:, 0]})
    model = search(settings={"max_iter": 200}).fit(X, Y)
    low, high = model.predict_interval(X, 0.8)
    assert model.score(X, Y) > 0.9
    assert ((low < Y) & (high > Y)).mean().between(0.75, 0.995).all()
    assert search(WIDTHS, bn.MLPClassifier, {"max_iter": 99}).fit(X, Y > 0).score(X, Y > 0) > 0.8


def test_a_candidate_that_diverges_is_named_and_left_out():
    with pytest.warns(UserWarning, match="1 of 2 candidates diverged.*1000000"):
        model = search({"learning_rate_init": [1e6, 0.01]}).fit(*wave(99))
    assert model.best_index_ == 1
    with pytest.raises(bn.DivergenceError):
        search({"learning_rate_init": [1e6]}).fit(*wave(99))


def test_a_fold_that_meets_a_goal_keeps_its_last_value():
    settings = {"solver": "lm", "error_goal": 0.2, "max_iter": 40}
    model = search({"hidden_layer_sizes": [(1,), (12,)]}, settings=settings, exhaustive=True).fit(
        *wave(200)
    )
    assert model.cv_results_["status"].tolist() == ["max_iter", "goal"]
    assert model.validation_curves_[1][-1] == model.validation_curves_[1][-2]
    assert model.best_index_ == 1


@pytest.mark.parametrize("limit", [9, 40, 300, 5000])
def test_max_weights_bounds_the_whole_model(limit, concrete):
    model = bn.CrossStoppingSearch(bn.MLPRegressor(max_iter=60, random_state=0), max_weights=limit)
    assert sum(len(network.weights) for network in model.fit(*concrete).model_.networks) <= limit
    assert model.score(*concrete) > (0.55 if limit == 9 else 0.75)
    assert len(model.cv_results_["params"]) >= (1 if limit < 300 else 6)
    with pytest.raises(ValueError, match="No candidate fits in max_weights=8"):
        model.set_params(max_weights=8).fit(*concrete)


@pytest.mark.filterwarnings("ignore:max_time allowed only")
@pytest.mark.parametrize("seconds", [0.001, 2, 20])
def test_a_time_budget_is_kept(seconds, monkeypatch):
    """On a clock that jobs advance by ten milliseconds an epoch."""
    now, original = [0.0], jobs.run_jobs

    def slow(problem, batch, n_threads):
        results = original(problem, batch, n_threads)
        results = [r._replace(seconds=0.01 * r.curves.shape[1] + 1e-4) for r in results]
        now[0] += sum(result.seconds for result in results)
        return results

    monkeypatch.setattr(farm, "run_jobs", slow)
    monkeypatch.setattr(budget, "monotonic", lambda: now[0])
    model = search(settings={"max_iter": 5000}, exhaustive=True, max_time=seconds, n_jobs=1)
    assert "max_time" in model.fit(*wave(200)).cv_results_["status"]
    assert 0.6 * seconds < now[0] < max(1.05 * seconds, 0.2)


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.98])
def test_intervals_cover_new_rows(coverage):
    X, y = wave(5000, 0.2, 1)
    low, high = (
        search(settings={"max_iter": 100}).fit(*wave(2000, 0.2)).predict_interval(X, coverage)
    )
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(coverage, abs=0.03)


@pytest.mark.parametrize("n_rows", [9, 99, 50_000])
def test_half_widths_are_conformal_quantiles(n_rows):
    residuals = np.random.default_rng(0).standard_t(3, (n_rows, 1))
    table, exact = residual_table(residuals, None), np.sort(np.abs(residuals[:, 0]))
    rank = int(np.ceil(round(0.9 * (n_rows + 1), 6)))
    assert exact[rank - 1] <= half_widths(table, 0.9)[0] <= exact[rank - 1 + n_rows // 999]
    for coverage, message in [(0.999999, "at most"), (90, "between 0 and 1")]:
        with pytest.raises(ValueError, match=message):
            half_widths(table, coverage)


def interrupted(model, X, y, monkeypatch, after):
    calls, original = [], jobs.Trial

    def run(*args):
        calls.append(args[1].key)
        if len(calls) > after:
            raise KeyboardInterrupt
        return original(*args)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(jobs, "Trial", run)
        model.fit(X, y)


@pytest.mark.parametrize("solver", SOLVERS[1:])
def test_an_interrupted_search_resumes_from_its_finished_fits(
    solver, tmp_path, monkeypatch, jobs_run
):
    X, y = wave(100)
    whole = search(settings={"solver": solver}, cv=3, exhaustive=True, n_jobs=1).fit(X, y)
    count, model = len(jobs_run), clone(whole).set_params(checkpoint=tmp_path / "c")
    interrupted(model, X, y, monkeypatch, 20)
    assert not hasattr(model, "best_params_")
    finished = sorted((tmp_path / "c").glob("*.job"))
    finished[0].write_bytes(b"damaged")
    jobs_run.clear()
    same(model.set_params(n_jobs=2).fit(X, y), whole, X)
    assert len(finished) >= 18
    assert len(jobs_run) == count - len(finished) + 1


def test_a_search_with_no_seed_resumes_too(tmp_path, jobs_run):
    model = search(settings={"random_state": None}, checkpoint=tmp_path).fit(*wave(100))
    jobs_run.clear()
    same(clone(model).fit(*wave(100)), model, wave(9)[0])
    assert not jobs_run


@pytest.mark.parametrize(
    "change",
    [
        {"cv": 4},
        {"estimator__alpha": 0.1},
        {"random_state": 1},
        {"param_grid": {"hidden_layer_sizes": [(2,), (6,), (13,)]}},
        {"scoring": "r2"},
        *("X", "y", "weights"),
    ],
)
def test_a_checkpoint_of_other_data_or_settings_is_refused(change, tmp_path):
    data = dict(zip(("X", "y", "weights"), (*wave(100), np.ones(100)), strict=True))
    model = search(checkpoint=tmp_path).fit(*data.values())
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    if isinstance(change, str):
        data[change][50] *= 1.01
    with pytest.raises(ValueError, match="made from other data"):
        model.set_params(**change if isinstance(change, dict) else {}).fit(*data.values())
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_a_folder_of_other_files_is_no_checkpoint(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(ValueError, match="not a search's checkpoint"):
        search(checkpoint=tmp_path).fit(*wave(50))


def test_a_saved_search_is_whole(tmp_path, concrete):
    X, y = concrete
    grid = {
        "hidden_layer_sizes": [(3,), (9, 4)],
        "dtype": [np.float32],
        "alpha": np.array([0.1, 1]),
    }
    model = search(grid, scoring="r2").fit(X, y)
    bn.save(model, tmp_path / "m.brisk")
    for twin in (bn.load(tmp_path / "m.brisk"), pickle.loads(pickle.dumps(model))):
        same(twin, model, X)
        assert_array_equal(twin.predict_interval(X), model.predict_interval(X))
        assert_array_equal(twin.jacobian(X), model.jacobian(X))
        assert (twin.best_score_, twin.best_epoch_) == (model.best_score_, model.best_epoch_)
        assert twin.best_params_["hidden_layer_sizes"] == model.best_params_["hidden_layer_sizes"]
        assert twin.score(X, y) == model.score(X, y)
        same(clone(twin).fit(X, y), model, X)


def test_a_search_scored_by_a_function_is_saved_without_it(tmp_path):
    model = search(scoring=lambda fitted, X, y: -np.abs(fitted.predict(X) - y).max()).fit(*wave(60))
    bn.save(model, tmp_path / "m.brisk")
    loaded = bn.load(tmp_path / "m.brisk")
    assert loaded.best_score_ == model.best_score_
    assert loaded.scoring is None


def test_a_search_scored_by_an_object_resumes_and_is_saved_without_it(tmp_path):
    class Worst:
        def __call__(self, fitted, X, y):
            return -np.abs(fitted.predict(X) - y).max()

    first, second = (search(scoring=Worst(), checkpoint=tmp_path / "jobs") for _ in range(2))
    assert first.fit(*wave(60)).best_score_ == second.fit(*wave(60)).best_score_
    bn.save(second, tmp_path / "m.brisk")
    assert bn.load(tmp_path / "m.brisk").scoring is None


def test_an_executor_survives_clone_and_is_never_saved(tmp_path):
    with ThreadPoolExecutor(2) as pool:
        model = search(executor=pool)
        assert clone(model).executor is pool
        assert model_selection.cross_val_score(model, *wave(200), cv=2).shape == (2,)
        bn.save(model.fit(*wave(99)), tmp_path / "m.brisk")
    assert model.executor is pool
    assert (
        pickle.loads(pickle.dumps(model)).executor is bn.load(tmp_path / "m.brisk").executor is None
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"param_grid": {"layers": [1]}}, "'layers', which is not a setting"),
        ({"param_grid": {"alpha": 1}}, "needs a list"),
        ({"param_grid": {"alpha": [-1]}}, "alpha must be"),
        ({"param_grid": {"alpha": range(50), "tol": range(50)}}, "limit is 2,000"),
        ({"param_grid": {"solver": ["lm"], "hidden_layer_sizes": [(99, 99)]}}, "5,000 weights"),
        ({"param_grid": "all"}, "dict of lists"),
        ({"cv": 1}, "cv must be"),
        ({"cv": [([0, 1], [500])]}, "row numbers"),
        ({"cv": []}, "1 to 10,000 folds"),
        ({"scoring": "nice"}, "nice"),
        ({"max_time": 0}, "max_time"),
        ({"executor": "tcp://here"}, "Dask client"),
        ({"estimator": None}, "estimator must be"),
    ],
)
def test_a_bad_setting_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        search().set_params(**options).fit(*wave(50))


def test_a_search_is_of_its_estimator_s_kind():
    classifier = search(kind=bn.MLPClassifier)
    assert is_classifier(classifier) and is_regressor(search())
    assert not hasattr(classifier, "predict_interval") and not hasattr(search(), "predict_proba")


@pytest.mark.filterwarnings("ignore:Class .* fewer than 5 rows")
@parametrize_with_checks(
    [
        search({"alpha": [0, 1]}, kind, {"hidden_layer_sizes": 20}, cv=3)
        for kind in (bn.MLPClassifier, bn.MLPRegressor)
    ],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "Mini-batches and folds differ."
        for kind in ("dense", "sparse")
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:Class .* fewer than 5 rows")
@pytest.mark.parametrize("strays", [1, 2])
def test_a_stray_label_does_not_stop_a_balanced_search_at_once(strays):
    X = np.random.default_rng(0).normal(size=(1600, 4))
    y = (X[:, 0] * X[:, 1] > 0) * 1
    y[:strays] = 2
    model = bn.CrossStoppingSearch(bn.MLPClassifier(class_weight="balanced", random_state=0))
    assert model.fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.94


def test_folds_of_sorted_classes_are_refused():
    with pytest.raises(ValueError, match="Are the rows sorted"):
        search(kind=bn.MLPClassifier, cv=model_selection.KFold(3)).fit(*load_iris(return_X_y=True))


@pytest.mark.parametrize("cv", [5, 60])
def test_balanced_accuracy_is_that_of_all_folds_together(cv):
    from brisknet.selection.search import search as run

    X, y = wave(60, 0.4)
    y, weights = y > np.sort(y)[-6], np.linspace(1, 2, 60)
    outcome = run(
        *search(kind=bn.MLPClassifier, cv=cv, scoring="balanced_accuracy")._arguments(
            X, y, weights, None
        )
    )
    rows = np.concatenate([fold.test for fold in outcome.folds])
    expected = metrics.balanced_accuracy_score(
        y[rows], outcome.outputs[:, 0] > 0, sample_weight=weights[rows]
    )
    assert outcome.record.blend_score == pytest.approx(expected)


def test_a_grid_of_thresholds_is_judged_by_accuracy():
    X, y = wave(300)
    model = search({"threshold": [0.01, 0.5, 0.99]}, bn.MLPClassifier).fit(X, y > 0)
    assert model.best_params_ == {"threshold": 0.5}


def test_copies_of_a_row_share_a_fold_unless_they_are_chance():
    (X, y), (new, truth) = wave(100, 0.3), wave(2000, 0.3, 1)
    model = bn.CrossStoppingSearch(bn.MLPRegressor(random_state=0))
    low, high = model.fit(np.tile(X, (3, 1)), np.tile(y, 3)).predict_interval(new)
    assert np.mean((low <= truth) & (truth <= high)) > 0.82
    bits = np.random.default_rng(0).integers(2, size=(2000, 6))
    assert (
        bn.CrossStoppingSearch(bn.MLPClassifier(random_state=0))
        .fit(bits, bits.sum(axis=1) % 2)
        .best_score_
        == 1
    )


def test_a_drifting_target_and_a_wild_one_are_pointed_out():
    X, y = wave(400)
    with pytest.warns(UserWarning, match="drifts with time"):
        search(settings={"holdout": "tail"}).fit(X, y + np.linspace(0, 3, 400))
    with pytest.warns(UserWarning, match="One value of 'y', 9999,"):
        search().fit(X, np.r_[y[1:], 9999])


def test_a_checkpoint_tells_scoring_functions_of_one_name_apart(tmp_path):
    model = search(checkpoint=tmp_path, scoring=lambda m, X, y: -np.abs(m.predict(X) - y).max())
    model.fit(*wave(60)).set_params(scoring=lambda m, X, y: -np.abs(m.predict(X) - y).min())
    with pytest.raises(ValueError, match="made from other"):
        model.fit(*wave(60))


def test_a_loaded_search_still_goes_forward_in_time(tmp_path):
    grid = {"hidden_layer_sizes": np.array([[2, 3], [4, 5]])}
    bn.save(search(grid, cv=model_selection.TimeSeriesSplit()).fit(*wave(99)), tmp_path / "m")
    assert bn.load(tmp_path / "m").estimator.holdout == "tail"
