"""The kernels against float64 NumPy, on both sides of every block, vector and tile edge."""

import ctypes
import mmap
import sys

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import brisknet as bn
from brisknet.core import crew, threads
from brisknet.core.predictor import Predictor
from brisknet.kernels.codes import ACTIVATIONS, GAP, LEVEL, LOSSES, RAMP

TOLERANCE = {"float32": 2e-5, "float64": 1e-12}
both_types = pytest.mark.parametrize("dtype", TOLERANCE)


def close(actual, expected, dtype):
    assert_allclose(
        actual, expected, rtol=0, atol=TOLERANCE[dtype] * np.abs(expected).max() + 1e-30
    )


def problem(sizes, n_rows, dtype, activation="tanh", loss="squared_error", seed=0, **options):
    rng = np.random.default_rng(seed)
    last = activation if loss == "squared_error" else "identity"
    network = bn.Network(sizes, activation, last, random_state=rng, dtype=dtype, **options)
    X = rng.normal(size=(n_rows, sizes[0])).astype(dtype)
    Y = rng.dirichlet(np.ones(sizes[-1]), n_rows).astype(dtype)
    return network, X, Y


def check(network, X, Y, loss="squared_error", weights=None, alpha=0.0):
    dtype = network.dtype.name
    objective = bn.Objective(network, X, Y, loss, sample_weight=weights, alpha=alpha)
    value, gradient = objective(network.weights)
    expected, slopes = reference.loss_and_gradient(network, X, Y, loss, weights, alpha)
    close(value, expected, dtype)
    close(objective.loss(network.weights), expected, dtype)
    close(gradient, slopes, dtype)
    close(network.predict(X), reference.forward(network, X)[-1], dtype)


@both_types
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("loss", LOSSES)
def test_each_activation_and_loss(dtype, activation, loss):
    network, X, Y = problem((7, 19, 11, 3), 150, dtype, activation, loss)
    check(network, X, Y, loss, np.random.default_rng(1).uniform(0, 3, 150), alpha=0.3)


@both_types
def test_every_small_width(dtype):
    for width in range(1, 72):
        check(*problem((width, 72 - width, width), 70, dtype, seed=width))


@both_types
def test_every_count_of_rows_around_a_tile(dtype):
    for n_rows in [*range(1, 68), 127, 128, 129, 1025]:
        check(*problem((5, 17, 2), n_rows, dtype, seed=n_rows))


@both_types
@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("sizes", [(256, 7, 2), (257, 7, 2), (320, 7, 2), (384, 290, 2)])
def test_long_sums_on_both_sides_of_a_step(dtype, sizes, activation):
    check(*problem(sizes, 70, dtype, activation))


@both_types
@pytest.mark.parametrize("sizes", [(1, 1), (300, 257, 5), (9, 400, 300, 270), (3, *[9] * 12, 1)])
@pytest.mark.parametrize("n_rows", [1, 300])
def test_wide_and_deep_networks(dtype, sizes, n_rows):
    check(*problem(sizes, n_rows, dtype))


@pytest.mark.parametrize("seed", range(30))
def test_random_networks(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 90, rng.integers(2, 6)).tolist()
    activation, loss = rng.choice([*ACTIVATIONS]), rng.choice([*LOSSES])
    check(*problem(sizes, rng.integers(1, 3000), "float64", activation, loss, seed), loss)


UNITS = [
    (RAMP, 0, 0, 1, -np.inf, np.inf),
    (RAMP, 0, 0.25, 2, -1, 0.5),
    (GAP, 0, 0, 0, 0, 1),
    (LEVEL, 1, 0, 0, 0, 1),
    (LEVEL, 1, 2, 0, -0.5, 0.5),
    (RAMP, 2, 0, 1, -np.inf, np.inf),
]


@both_types
def test_bins_levels_and_gaps_expand_in_the_tile(dtype):
    network, X, Y = problem((3, 10, 2), 100, dtype, units=UNITS)
    X[:, 1] = np.arange(100) % 4
    X[::7, 0] = X[::9, 1] = np.nan
    check(network, X, Y)


@pytest.mark.parametrize("units", [None, UNITS])
def test_input_gradient_matches_finite_differences(units):
    networks = [problem((3, n, 2), 1, "float64", seed=n, units=units)[0] for n in (10, 21)]
    scaling = np.array([[1.0, 2.0, 1.5], [0.0, 1.0, np.inf], [-2.0, 0.5, 1.0]])
    predictor = Predictor(networks, np.dtype(float), scaling)
    X = np.random.default_rng(0).normal(size=(70, 3))
    for output in range(2):
        steps = [
            predictor.outputs(X + h, 1) - predictor.outputs(X - h, 1) for h in 1e-6 * np.eye(3)
        ]
        expected = np.array(steps)[:, :, output].T / 2e-6
        assert_allclose(predictor.slopes(X, 1, output), expected, atol=1e-8)


@both_types
def test_members_are_averaged_before_the_link(dtype):
    networks = [problem((4, n, 3), 1, dtype, "relu", "logits", seed=n)[0] for n in (5, 40)]
    X = np.random.default_rng(0).normal(size=(90, 4)).astype(dtype)
    logits = np.mean([reference.forward(network, X)[-1] for network in networks], axis=0)
    predictor, labels = Predictor(networks, np.dtype(dtype)), np.array(["ant", "bee", "cat"])
    close(predictor.class_probabilities(X, 1), softmax(logits, axis=1), dtype)
    close(predictor.outputs(X, 1, "binary_cross_entropy"), expit(logits), dtype)
    assert_array_equal(predictor.classes(X, 1, labels, 0), labels[logits.argmax(axis=1)])


@both_types
@pytest.mark.parametrize(("name", "exact"), [("tanh", np.tanh), ("logistic", expit)])
def test_activations_are_accurate_to_a_few_bits(dtype, name, exact):
    x = np.r_[np.geomspace(1e-20, 30, 4000), -np.geomspace(1e-20, 30, 4000)].astype(dtype)
    network = bn.Network((1, 1), output_activation=name, weights=[1, 0], dtype=dtype)
    assert_allclose(
        network.predict(x[:, None])[:, 0], exact(x.astype(float)), rtol=16 * np.finfo(dtype).eps
    )


@both_types
@pytest.mark.parametrize("activation", ["tanh", "logistic"])
def test_a_huge_input_saturates_and_leaves_the_gradient_sound(dtype, activation):
    network, X, Y = problem((4, 9, 2), 50, dtype, activation)
    X[3, 1] = 1e9
    check(network, X, Y)


@pytest.mark.parametrize("loss", ["softmax_cross_entropy", "binary_cross_entropy"])
def test_huge_logits_give_a_finite_loss(loss):
    network, X, Y = problem((4, 3), 50, "float32", loss=loss)
    check(network, X * 1e4, Y, loss)


def test_class_numbers_equal_one_hot_rows():
    network, X, _ = problem((4, 9, 5), 80, "float32", loss="logits")
    labels = np.arange(80) % 5
    numbered, spread = (
        bn.Objective(network, X, Y, "softmax_cross_entropy") for Y in (labels, np.eye(5)[labels])
    )
    assert_array_equal(numbered(network.weights)[1], spread(network.weights)[1])


@pytest.mark.parametrize("n_rows", [1, 17, 65])
def test_nan_past_the_last_row_or_left_in_scratch_stays_out(n_rows):
    network, X, Y = problem((18, 21, 3), 100, "float32")
    X[n_rows:] = Y[n_rows:] = np.nan
    check(network, X[:n_rows], Y[:n_rows])
    crew.memory.scratch[:] = crew.memory.parts[:] = 0xFF
    check(network, X[:n_rows], Y[:n_rows])


def before_a_guard_page(array):
    """A copy, past whose end any read crashes."""
    if sys.platform != "linux":
        pytest.skip("uses mprotect")
    memory = np.frombuffer(mmap.mmap(-1, 17 * mmap.PAGESIZE), np.uint8)
    guard = ctypes.c_void_p(memory[-mmap.PAGESIZE :].ctypes.data)
    assert ctypes.CDLL(None).mprotect(guard, mmap.PAGESIZE, 0) == 0
    copy = memory[: -mmap.PAGESIZE][-array.nbytes :].view(array.dtype).reshape(array.shape)
    copy[:] = array
    return copy


@pytest.mark.parametrize("n_columns", [1, 5, 17])
def test_nothing_is_read_past_the_end_of_an_array(n_columns):
    network, X, Y = problem((n_columns, 21, 5), 33, "float32")
    network.weights = before_a_guard_page(network.weights)
    check(network, before_a_guard_page(X), before_a_guard_page(Y))


def test_dtype_and_memory_order_do_not_change_the_result():
    network, X, Y = problem((6, 9, 2), 70, "float32")
    loss, gradient = bn.Objective(network, X, Y)(network.weights)
    frozen, unaligned = (
        X.copy(),
        np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape),
    )
    frozen.flags.writeable = False
    spaced, reversed_ = X.repeat(2, axis=1)[:, ::2], X[::-1].copy()[::-1]
    for twin in (
        X.astype(float),
        np.asfortranarray(X),
        X.astype(">f4"),
        spaced,
        reversed_,
        frozen,
        unaligned,
    ):
        value, slopes = bn.Objective(network, twin, np.asfortranarray(Y))(
            network.weights.astype(float)
        )
        assert value == loss
        assert_array_equal(slopes.astype(np.float32), gradient)
        assert_array_equal(network.predict(twin), network.predict(X))


@pytest.mark.parametrize(("sizes", "n_rows"), [((16, 30, 2), 20_001), ((40, 300, 3), 2500)])
def test_any_number_of_threads_gives_the_same_bits(monkeypatch, sizes, n_rows):
    monkeypatch.setattr(threads, "_granted_cores", lambda _: 8)
    network, X, Y = problem(sizes, n_rows, "float32")
    loss, gradient = bn.Objective(network, X, Y, n_jobs=1)(network.weights)
    close(gradient, reference.loss_and_gradient(network, X, Y, "squared_error")[1], "float32")
    for n_jobs in (2, 3, 7):
        value, slopes = bn.Objective(network, X, Y, n_jobs=n_jobs)(network.weights)
        assert value == loss
        assert_array_equal(slopes, gradient)
        assert_array_equal(network.predict(X, n_jobs), network.predict(X, 1))


def test_a_sum_over_a_million_rows_keeps_its_precision():
    network, X, Y = problem((2, 3, 1), 1_000_000, "float32")
    check(network, np.abs(X), Y)


def test_the_denormal_mode_is_restored():
    check(*problem((2, 3, 1), 10, "float32"))
    assert np.float32(1e-30) * np.float32(1e-10) > 0


def test_each_call_returns_a_fresh_gradient():
    network, X, Y = problem((2, 3, 1), 10, "float64")
    objective = bn.Objective(network, X, Y)
    assert not np.shares_memory(objective(network.weights)[1], objective(network.weights)[1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.ones((10, 3))}, "2 columns"),
        ({"X": np.full((10, 2), np.inf)}, "X holds NaN, or a value too large"),
        ({"X": np.full((10, 2), 1e300)}, "too large for float32"),
        ({"Y": np.full((10, 3), np.nan)}, "Y holds NaN"),
        ({"Y": np.ones((9, 3))}, r"shape \(10, 3\)"),
        ({"Y": np.full(10, 3), "loss": "softmax_cross_entropy"}, "integers from 0 to 2"),
        ({"loss": "softmax_cross_entropy"}, "sum of 1"),
        ({"loss": "hinge"}, "Unknown loss"),
        ({"sample_weight": -np.ones(10)}, "not negative"),
    ],
)
def test_bad_arguments_never_reach_a_kernel(change, message):
    with pytest.raises(ValueError, match=message):
        bn.Objective(bn.Network((2, 3)), **{"X": np.ones((10, 2)), "Y": np.ones((10, 3))} | change)


def test_bad_weights_and_units_never_reach_a_kernel():
    with pytest.raises(ValueError, match="Expected 9 weights"):
        bn.Objective(bn.Network((2, 3)), np.ones((4, 2)), np.ones((4, 3)))(np.ones(8))
    with pytest.raises(ValueError, match="column that is not there"):
        bn.Network((2, 3), units=[(RAMP, 2, 0, 1, 0, 1)])
    with pytest.raises(ValueError, match="limits are"):
        bn.Network((100_000, 100_000, 1))
