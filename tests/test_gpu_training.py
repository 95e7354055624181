"""Fits, searches and predictions with device="cuda": on a GPU, or else in Triton's interpreter."""

import gc
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest
import reference
from conftest import EXAMPLES
from numpy.testing import assert_allclose, assert_array_equal
from reference import shuffled
from sklearn.base import clone
from test_pitfalls import surface

import brisknet as bn
from brisknet.core.backend import Dataset
from brisknet.kernels.records import AdamSettings

torch = pytest.importorskip("torch")
pytest.importorskip("triton")

from brisknet.gpu import CardMemoryError, population  # noqa: E402
from brisknet.gpu import card as driver  # noqa: E402
from brisknet.gpu.backend import Store  # noqa: E402
from brisknet.selection import courses, together  # noqa: E402

X, Y = surface(90)
CLASSES = np.digitize(Y, [-0.4, 0.4])


@pytest.fixture(autouse=True)
def quick_shuffles(monkeypatch):
    """They are slow in the interpreter. A test of the kernels shows that they equal these."""

    def shuffle(order, rows, seeds):
        for line, own, seed in zip(order.numpy(), rows.numpy(), seeds.tolist(), strict=True):
            line[own >= 0] = shuffled(own[own >= 0], seed)

    if not torch.cuda.is_available():
        monkeypatch.setattr(population.ordering, "shuffle", shuffle)


def on_both(model, *data, name="device", **options):
    return [clone(model).set_params(**{name: d}).fit(*data, **options) for d in ("cuda", "cpu")]


@pytest.mark.parametrize(
    "solver", ["lbfgs", "scg", "rprop", "bp", "momentum", "abp", "nmbpvs", "nmbbp"]
)
def test_each_batch_solver_follows_the_cpu(card, solver):
    model = bn.MLPRegressor((6,), "tanh", solver=solver, max_iter=3, alpha=0.1, random_state=0)
    ours, host = on_both(model.set_params(numeric_bins=0, refit=False), X, Y)
    assert_allclose(ours.loss_curve_, host.loss_curve_, rtol=2e-3)
    assert_allclose(ours.validation_loss_curve_, host.validation_loss_curve_, rtol=2e-3)


@pytest.mark.parametrize(
    "model",
    [
        bn.MLPClassifier((130,), class_weight="balanced"),
        bn.MLPClassifier((5,), loss="squared_error", dtype="float64"),
        bn.RBFClassifier(5),
        bn.RBFClassifier(hidden_layer_sizes=(5,)),
    ],
)
def test_a_raw_table_with_a_validation_set(card, penguins, model):
    table, y = (part[::4] for part in penguins)
    model = clone(model).set_params(solver="lbfgs", max_iter=2, random_state=0)
    ours, host = on_both(model, table, y, X_val=penguins[0][1::9], y_val=penguins[1][1::9])
    assert_allclose(ours.validation_loss_curve_, host.validation_loss_curve_, rtol=1e-3)
    assert_allclose(ours.predict_proba(table), host.predict_proba(table), atol=1e-3)


def test_auto_is_lbfgs_and_the_rows_travel_once(card):
    with patch.object(driver, "upload", wraps=driver.upload) as upload:
        model = bn.MLPRegressor((4,), device="cuda", max_iter=3, numeric_bins=0).fit(X, Y)
    assert model.solver_ == "lbfgs"
    assert [call.args[0].shape for call in upload.call_args_list].count(X.shape) == 1
    assert model.partial_fit(X, Y).n_iter_ == 4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"solver": "lm"}, "'lm' cannot run on device='cuda'"),
        ({"solver": "bayes"}, "'bayes' cannot run on device='cuda'"),
        ({"solver": "adam"}, "'adam' and its settings serve only a search"),
        ({"batch_size": 8}, "'adam' and its settings serve only a search"),
    ],
)
def test_solvers_that_need_more_are_refused_by_name(card, settings, message):
    with pytest.raises(ValueError, match=message):
        bn.MLPRegressor(device="cuda", **settings).fit(X, Y)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (bn.MLPRegressor((8,), numeric_bins=0), 1e9 * Y),
        (bn.MLPRegressor((130,)), np.column_stack([Y, -Y])),
        (bn.MLPClassifier((8,), threshold=0.3), np.where(Y > 0, "high", "low")),
        (bn.MLPClassifier((8,)), X > 0),
        (bn.RBFClassifier(4), CLASSES),
        (
            bn.CrossStoppingSearch(bn.MLPClassifier(), {"hidden_layer_sizes": [(4,), (130,)]}),
            CLASSES,
        ),
    ],
)
def test_predictions_equal_the_cpus(card, model, y, dtype):
    host = clone(model).set_params(random_state=0).fit(X, y)
    host = getattr(host, "best_estimator_", host)
    ours, rows = pickle.loads(pickle.dumps(host)).set_params(device="cuda"), X[:40].astype(dtype)
    rows[3, 1] = np.nan
    for some in (rows, rows[:0]):
        if hasattr(host, "predict_proba"):
            assert_array_equal(ours.predict(some), host.predict(some), strict=True)
        actual, wanted = (getattr(m, "predict_proba", m.predict)(some) for m in (ours, host))
        size = np.abs(wanted).max(initial=0) * (1e-5 if dtype == "float32" else 1e-12)
        assert_allclose(actual, wanted, atol=size, strict=True)
    rows[5, 2] = np.inf
    with pytest.raises(ValueError, match="Column 2 holds infinity"):
        ours.predict(rows)


def test_a_model_from_the_card_needs_no_pytorch(card, tmp_path):
    model = bn.MLPRegressor((4,), device="cuda", max_iter=2).fit(X, Y)
    expected = model.predict(X[:1])
    bn.save(model, tmp_path / "m")
    (tmp_path / "p").write_bytes(pickle.dumps(model))
    code = (
        "import pickle, sys; import brisknet as bn\n"
        f"row, thawed = {X[:1].tolist()}, pickle.load(open('p', 'rb'))\n"
        "print(*bn.load('m').predict(row), *thawed.set_params(device='cpu').predict(row))\n"
        "assert 'torch' not in sys.modules; sys.modules['torch'] = None\n"
        "thawed.set_params(device='cuda').predict(row)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert_allclose([*map(float, done.stdout.split())], [*expected] * 2)
    assert done.stderr.endswith("device='cuda' needs an extra: pip install 'brisknet[torch]'\n")


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_no_gpu_is_a_clear_error(run):
    message, table = "device='cuda' needs an NVIDIA GPU", EXAMPLES / "concrete.csv"
    fitted = bn.MLPRegressor(max_iter=1).fit(X, Y).set_params(device="cuda")
    for call in (fitted.fit, fitted.score, bn.CrossStoppingSearch(fitted).fit):
        with pytest.raises(ValueError, match=message):
            call(X, Y)
    run("train", table, "--quick", "--max-iter", 1)
    for command in (["train"], ["predict", "concrete.brisk"], ["evaluate", "concrete.brisk"]):
        assert message in run(*command, table, "--device", "cuda", status=1).err


def test_the_command(card, run, penguins):
    penguins[0].assign(species=penguins[1])[::4].to_csv("t.csv", index=False)
    options = "--device", "cuda", "--max-iter", 2, "--bins", 0, "--hidden", 4, "--hidden", 6
    assert "2 candidates" in run("train", "t.csv", *options, "--folds", 2).out
    ours, host = (run("predict", "t.brisk", "t.csv", "--device", d).out for d in ("cuda", "cpu"))
    assert ours == host
    assert "on CPUs" in run("plan", "t.csv", "--device", "cuda", status=1).err


# Populations


def test_unlike_members_take_pytorchs_adamw_steps(card):
    settings = AdamSettings(0.05, 0.9, 0.99, 1e-8, 0.3, 0, 1 / 8, 5, 0)
    networks = [bn.Network((3, *s, 1), "logistic", dtype="float64") for s in ((5, 2), (2, 7))]
    rows = [np.arange(20), np.arange(40, 49)]
    members = [
        population.Member(n, np.outer([1, 0, 0, 1], n.weights), n.penalised(), own)
        for n, own in zip(networks, rows, strict=True)
    ]
    with driver.working(0):
        group = population.Population(members, Store().rows(Dataset(X, Y[:, None]), X.dtype), 0, 8)
        group.train(
            [population.Epoch(settings, 0, 0)] * 2, [True] * 2, population.padded_rows(rows)
        )
        trained = group.vectors()
    for network, own, vectors in zip(networks, rows, trained, strict=True):
        weights, mask = torch.tensor(network.weights), torch.tensor(network.penalised())
        optimiser, order = torch.optim.Adam([weights], 0.05, (0.9, 0.99)), shuffled(own, 0)
        for batch in (order[at : at + 8] for at in range(0, len(order), 8)):
            given = X[batch], Y[batch, None], "squared_error"
            gradient = reference.loss_and_gradient(network, *given, weights=weights.numpy())[1]
            weights.grad = torch.tensor(gradient * len(batch) / 8)
            weights *= 1 - 0.05 * 0.3 * mask
            optimiser.step()
        assert_allclose(vectors[0], weights, atol=1e-10)


GRID = {"hidden_layer_sizes": [(3,), (20,), (4, 3)], "numeric_bins": [0, 4]}


def search(estimator, grid=GRID, **options):
    estimator = clone(estimator).set_params(batch_size=32, max_iter=3, random_state=0)
    return bn.CrossStoppingSearch(estimator, grid, **{"cv": 3, "exhaustive": True} | options)


def check_search(model, y, **options):
    ours, host = on_both(model, X, y, name="estimator__device", **options)
    for actual, wanted in zip(ours.record_.candidates, host.record_.candidates, strict=True):
        assert_allclose(actual.curves, wanted.curves, rtol=1e-4, atol=1e-6)
    method = "predict_proba" if hasattr(host, "predict_proba") else "predict"
    assert_allclose(getattr(ours, method)(X), getattr(host, method)(X), atol=1e-4)
    return ours


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (
            search(
                bn.MLPRegressor(alpha=2.0, activation="tanh"), scoring="neg_mean_absolute_error"
            ),
            Y,
        ),
        (search(bn.MLPClassifier(class_weight={0: 3}), ensemble=False), CLASSES),
        (search(bn.MLPClassifier(holdout="tail", dtype="float64"), {"max_iter": [1, 4]}), Y > 0),
        (
            search(bn.MLPClassifier((4,), loss="squared_error"), {"solver": ["adam", "rprop"]}),
            CLASSES,
        ),
    ],
)
def test_a_search_follows_the_cpu(card, model, y):
    check_search(model, y, sample_weight=1e6 * (1 + np.arange(90) % 3))


def test_all_folds_and_widths_form_one_population(card):
    model = search(bn.MLPRegressor(device="cuda"), {"hidden_layer_sizes": [(17,), (18,), (30,)]})
    with patch.object(courses, "Population", wraps=population.Population) as made:
        model.set_params(ensemble=False).fit(X, Y)
    assert len(made.call_args_list[0].args[0]) == 9


def test_a_diverging_member_leaves_the_others_alone(card):
    model = search(bn.MLPRegressor((20,)), {"learning_rate_init": [0.01, 1e30]})
    with pytest.warns(UserWarning, match="1 of 2 candidates diverged"):
        check_search(model, Y)


def test_a_member_whose_units_die_starts_again(card):
    model = search(bn.MLPRegressor((20,)), {}, ensemble=False)
    deaths = iter([True, False, False])
    with (
        patch("brisknet.training.health.has_died", lambda _: next(deaths, False)),
        patch.object(courses, "Population", wraps=population.Population) as made,
    ):
        model.set_params(estimator__device="cuda").fit(X, Y)
    assert [len(call.args[0]) for call in made.call_args_list[:2]] == [3, 1]


@pytest.mark.parametrize("room", [2, 0])
def test_a_search_outlives_a_full_card(card, monkeypatch, recwarn, room):
    def limited(members, *rest):
        if len(members) > room:
            raise torch.OutOfMemoryError
        return population.Population(members, *rest)

    monkeypatch.setattr(courses, "Population", limited)
    check_search(
        search(bn.MLPRegressor(), {"hidden_layer_sizes": [(17,), (20,)]}, ensemble=False), Y
    )
    assert any("run on the CPU" in str(each.message) for each in recwarn) == (room == 0)


def test_rows_that_do_not_fit_are_a_clear_error_or_a_search_on_the_cpu(card):
    with patch.object(driver, "upload", side_effect=RuntimeError("CUDA error: out of memory")):
        with pytest.raises(CardMemoryError, match="out of memory"):
            bn.MLPRegressor(device="cuda").fit(X, Y)
        with pytest.warns(UserWarning, match="run on the CPU"):
            model = bn.CrossStoppingSearch(bn.RBFRegressor(device="cuda", random_state=0), {})
            assert model.fit(X, Y).best_score_ > 0.9


def test_a_checkpoint_resumes_and_an_executor_is_refused(card, tmp_path):
    model = search(bn.MLPRegressor((20,), device="cuda"), {}, checkpoint=tmp_path)
    first = clone(model).fit(X, Y)
    with patch.object(courses, "Population", side_effect=AssertionError):
        assert clone(model).fit(X, Y).best_score_ == first.best_score_
    with ThreadPoolExecutor(1) as pool, pytest.raises(ValueError, match="not on both"):
        model.set_params(executor=pool).fit(X, Y)


@pytest.mark.parametrize("switch", [torch.backends, torch.backends.cuda.matmul], ids=["all", "own"])
def test_pytorchs_precision_is_full_inside_and_restored(card, request, switch):
    matmul = torch.backends.cuda.matmul
    request.addfinalizer(lambda: setattr(switch, "fp32_precision", "none"))
    switch.fp32_precision = "tf32"
    with torch.autocast(card.type, torch.bfloat16), driver.working():
        assert matmul.fp32_precision == "ieee"
        assert not torch.is_autocast_enabled(card.type)
    assert matmul.fp32_precision == "tf32"
    switch.fp32_precision = "ieee"
    assert matmul.fp32_precision == "ieee"


def test_a_fit_lets_go_of_the_card_at_once(card, request):
    request.addfinalizer(gc.enable)
    gc.disable()
    before = sum(type(each) is Store for each in gc.get_objects())
    bn.MLPRegressor((130,), device="cuda", max_iter=1).fit(X, Y)
    assert sum(type(each) is Store for each in gc.get_objects()) == before


@pytest.mark.filterwarnings("ignore:max_time allowed")
def test_a_time_budget_tries_all_candidates_together(card):
    model = search(bn.MLPRegressor(device="cuda"), {"hidden_layer_sizes": [(17,), (30,)]})
    assert model.set_params(max_time=1e-3).fit(X, Y).cv_results_["epochs"].tolist() == [1, 1]


def test_members_that_would_pad_each_other_widely_go_apart():
    shapes = [(2000, 8), (2000, 6), (8, 2000)]
    assert together._population_size([bn.Network((3, *s, 1), init="zeros") for s in shapes]) == 2


def test_the_benchmark_command_passes_its_own_checks(card, monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES.parent / "benchmarks")
    import gpu

    monkeypatch.setattr(gpu, "seconds", lambda function: gpu.timed(function)[0])
    monkeypatch.setattr(gpu, "whole_seconds", gpu.seconds)
    assert gpu.run(gpu.TINY, None)
    assert "Ratio" in capsys.readouterr().out
