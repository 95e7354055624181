"""RBF layers inside a `Network`, against float64 NumPy and finite differences."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from test_kernels import UNITS, before_a_guard_page, both_types, check, close

import brisknet as bn
from brisknet.core import crew, threads
from brisknet.core.predictor import Predictor
from brisknet.kernels import cholesky
from brisknet.kernels.codes import ACTIVATIONS, LOSSES, RADIAL
from brisknet.kernels.groups import group_sums

STACKS = [
    ("gaussian", "identity"),
    ("distance", "identity"),
    ("relu", "tanh", "distance"),
    ("identity", "gaussian", "identity"),
    ("logistic", "gaussian"),
    ("gaussian", "distance"),
    ("distance",),
]


def problem(sizes, names, n_rows, dtype, seed=0, **options):
    rng = np.random.default_rng(seed)
    network = bn.Network(sizes, names[:-1], names[-1], random_state=rng, dtype=dtype, **options)
    network.weights += rng.normal(0, 0.05, network.n_weights)
    X = rng.normal(size=(n_rows, sizes[0])).astype(dtype)
    return network, X, rng.dirichlet(np.ones(sizes[-1]), n_rows).astype(dtype)


@both_types
@pytest.mark.parametrize("names", STACKS, ids="-".join)
@pytest.mark.parametrize("loss", LOSSES)
def test_each_place_and_loss(dtype, names, loss):
    network, X, Y = problem((7, *(19, 11, 3)[-len(names) :]), names, 150, dtype)
    if names[-1] == "gaussian" and loss != "squared_error":
        with pytest.raises(ValueError, match="takes logits"):
            bn.Objective(network, X, Y, loss)
    else:
        check(network, X, Y, loss, np.random.default_rng(1).uniform(0, 3, 150), alpha=0.3)


@pytest.mark.parametrize("names", STACKS, ids="-".join)
def test_the_gradient_matches_finite_differences(names):
    network, X, Y = problem((3, *(5, 4, 2)[-len(names) :]), names, 30, "float64")
    objective, w = bn.Objective(network, X, Y, alpha=0.5), network.weights
    steps = [objective.loss(w + h) - objective.loss(w - h) for h in 1e-6 * np.eye(len(w))]
    assert_allclose(objective(w)[1], np.array(steps) / 2e-6, atol=1e-7)


@both_types
@pytest.mark.parametrize("names", STACKS, ids="-".join)
@pytest.mark.parametrize("loss", LOSSES)
def test_the_gauss_newton_matrix(dtype, names, loss):
    network, X, Y = problem((4, *(9, 18, 3)[-len(names) :]), names, 70, dtype)
    loss, weights = "squared_error" if names[-1] == "gaussian" else loss, 1 + np.arange(70) % 3
    objective = bn.Objective(network, X, Y, loss, sample_weight=weights)
    _, gradient, matrix = objective.curvature(network.weights)
    close(gradient, objective(network.weights)[1], dtype)
    close(matrix, reference.gauss_newton(network, X, loss, weights), dtype)


@both_types
@pytest.mark.parametrize("kind", RADIAL)
def test_every_small_width_and_count_of_rows(dtype, kind):
    for size in range(1, 72):
        sizes = 4, size, 72 - size, 2
        check(*problem(sizes, ("tanh", kind, "identity"), 2 * size - 1, dtype, seed=size))


@both_types
@pytest.mark.parametrize("sizes", [(1100, 40, 3), (5, 700, 300), (300, 300, 2)])
@pytest.mark.parametrize("n_rows", [1, 140])
def test_wide_layers(dtype, sizes, n_rows):
    check(*problem(sizes, ("gaussian", "identity"), n_rows, dtype))


@pytest.mark.parametrize("seed", range(20))
def test_random_networks(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 70, rng.integers(2, 6)).tolist()
    names = rng.choice([*ACTIVATIONS, *RADIAL, *RADIAL], len(sizes) - 1).tolist()
    check(*problem(sizes, names, rng.integers(1, 1000), "float64", seed))


@pytest.mark.parametrize("kind", RADIAL)
def test_uncentred_rows_on_and_near_the_centres_in_float32(kind):
    network, X, Y = problem((20, 30), (kind,), 90, "float32")
    centres, _ = next(network.unpack(network.weights))
    centres += 1000
    X = np.concatenate([centres, centres + 0.01 * X[:30], 1000 + X[60:]])
    check(network, X, Y)
    assert_allclose(network.predict(X), reference.forward(network, X)[-1], rtol=1e-5, atol=0)


@pytest.mark.parametrize("units", [None, UNITS])
@pytest.mark.parametrize("names", STACKS, ids="-".join)
def test_slopes_by_the_inputs_match_finite_differences(names, units):
    network, X, _ = problem((3, *(9, 6, 2)[-len(names) :]), names, 70, "float64", units=units)
    predictor = Predictor([network], network.dtype)
    steps = [predictor.outputs(X + h, 1) - predictor.outputs(X - h, 1) for h in 1e-6 * np.eye(3)]
    assert_allclose(predictor.slopes(X, 1, 1), np.array(steps)[:, :, 1].T / 2e-6, atol=1e-7)


@both_types
@pytest.mark.parametrize("n_rows", [1, 100])
def test_features_and_nearest_distances(dtype, n_rows):
    network, X, _ = problem((3, 9, 20, 4), STACKS[2], n_rows, dtype, units=UNITS)
    predictor, values = Predictor([network], network.dtype), reference.forward(network, X)
    for layer in range(3):
        close(predictor.features(X, 1, layer), values[layer], dtype)
    nearest = -values[-1].max(axis=1), 1 / np.mean(1 / (0.01 - values[-1]), axis=1)
    close(predictor.nearest(X, 1), np.column_stack(nearest), dtype)


@pytest.mark.parametrize("kind", RADIAL)
@pytest.mark.parametrize("n_rows", [1, 17])
def test_nothing_past_the_weights_or_left_in_scratch_is_used(kind, n_rows):
    network, X, Y = problem((5, 7, 3), ("tanh", kind), n_rows, "float32")
    network.weights = before_a_guard_page(network.weights)
    check(network, X, Y)
    crew.memory.scratch[:] = crew.memory.parts[:] = 0xFF
    check(network, X, Y)


@pytest.mark.parametrize("log_width", [-1e4, 1e4])
def test_an_extreme_width_stays_finite(log_width):
    network = bn.Network((1, 1), output_activation="gaussian", weights=[0, log_width])
    X = np.array([[0.0], [1.0]])
    assert_allclose(network.predict(X)[:, 0], [1, log_width > 0])
    assert np.isfinite(bn.Objective(network, X, X)(network.weights)[1]).all()


def test_any_number_of_threads_gives_the_same_bits(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda n_jobs: n_jobs)
    network, X, Y = problem((10, 10, 50, 2), STACKS[3], 20_000, "float32")
    first, *others = (bn.Objective(network, X, Y, n_jobs=n)(network.weights) for n in (1, 2, 5))
    for loss, gradient in others:
        assert loss == first[0]
        assert_array_equal(gradient, first[1])


@pytest.mark.parametrize(("size", "count"), [(1, 1), (7, 3), (100, 1), (130, 50), (5, 200)])
def test_cholesky_solves_for_many_vectors(size, count):
    rng = np.random.default_rng(size)
    root, right = rng.normal(size=(size, size)), rng.normal(size=(size, count))
    expected = np.linalg.solve(root @ root.T + np.eye(size), right)
    assert_allclose(cholesky.solve(root @ root.T, 1.0, right), expected, atol=1e-10, strict=True)


@both_types
def test_group_sums(dtype):
    rng = np.random.default_rng(0)
    rows, factors, groups = rng.normal(size=(90, 21)), rng.random(90), rng.integers(6, size=90)
    expected = (np.eye(7)[groups].T * factors) @ rows
    close(group_sums(rows.astype(dtype), factors, groups, 7), expected, dtype)
    with pytest.raises(ValueError, match="from 0 to 4"):
        group_sums(rows, factors, groups, 5)
