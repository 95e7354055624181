"""Distances and their gradients against SciPy and float64 NumPy."""

import tracemalloc

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from test_kernels import before_a_guard_page, both_types, close

import brisknet as bn
from brisknet.core import crew, threads
from brisknet.core.distances import gradients, measure

RELATIVE = {"float32": 2e-6, "float64": 1e-14}


def problem(n_rows, n_centres, n_columns, dtype, offset=0.0, seed=0):
    rng = np.random.default_rng(seed)
    x, centres = (rng.normal(offset, 1, (n, n_columns)).astype(dtype) for n in (n_rows, n_centres))
    return x, centres, rng.normal(size=(n_rows, n_centres)).astype(dtype)


def check(x, centres, slopes):
    out, expected = measure(x, centres, -1)[0], -cdist(x, centres)
    assert_allclose(out, expected, rtol=RELATIVE[x.dtype.name], atol=0)
    rates = np.divide(slopes, expected, out=np.zeros_like(expected), where=expected != 0)
    wanted = reference.distance_gradients(x, centres, rates)
    for actual, exact in zip(gradients(x, centres, out, slopes), wanted, strict=True):
        assert actual.dtype == x.dtype
        close(actual, exact, x.dtype.name)


@both_types
def test_every_small_shape_on_each_side(dtype):
    for size in range(1, 72):
        check(*problem(size, 72 - size, size % 9 + 1, dtype, seed=size))
        check(*problem(size % 11 + 1, size % 7 + 2, size, dtype, seed=size))


@both_types
@pytest.mark.parametrize(
    "shape",
    [(1, 1, 1), (129, 257, 257), (400, 65, 600), (5000, 3, 2), (3, 5000, 17), (2, 2, 70_000)],
)
def test_shapes_that_need_several_panels_and_tasks(dtype, shape):
    check(*problem(*shape, dtype))


@pytest.mark.parametrize("seed", range(20))
def test_random_shapes_and_layouts(seed):
    rng = np.random.default_rng(seed)
    arrays = problem(*np.exp(rng.uniform(0, 5.5, 3)).astype(int), "float32", seed=seed)
    layouts = [
        np.asfortranarray,
        lambda a: a[::-1, ::-1],
        lambda a: a.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
        lambda a: np.broadcast_to(a[:, :1], a.shape),
        lambda a: np.frombuffer(b"?" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
        np.array,
    ]
    check(*(layouts[rng.integers(len(layouts))](array) for array in arrays))


@pytest.mark.parametrize("offset", [0, 10, 1000, 1e4])
def test_uncentred_data_and_near_pairs_in_float32(offset):
    x, centres, slopes = problem(300, 200, 64, "float32", offset)
    x[:200] = centres + np.random.default_rng(1).normal(0, 0.01, centres.shape)
    check(x, centres, slopes)


def test_tight_clusters_far_apart_in_float32():
    rng = np.random.default_rng(0)
    middles = rng.normal(0, 1000, (5, 20))
    x, centres = (rng.normal(middles.repeat(n, axis=0), 0.01).astype("f") for n in (40, 20))
    near = np.arange(200)[:, None] // 40 == np.arange(100) // 20
    check(x, centres, (rng.normal(size=near.shape) * near).astype("f"))


@pytest.mark.parametrize("n_rows", [1, 25, 26, 1000])
def test_two_large_numbers_are_109_apart_at_any_batch_size(n_rows):
    found = bn.rbf.distances(np.full((n_rows, 1), 512695, "f"), np.full((1, 1), 512804, "f"))
    assert_array_equal(found, np.full((n_rows, 1), 109, "f"), strict=True)


@both_types
def test_a_point_on_a_centre_gives_exactly_zero_and_no_pull(dtype):
    x, _, slopes = problem(50, 50, 33, dtype, offset=100)
    out, _ = measure(x, x, -1)
    assert out.diagonal().tobytes() == bytes(50 * x.itemsize)
    check(x, x, slopes)
    assert not np.any(gradients(x, x, out, np.eye(50, dtype=dtype)))


@pytest.mark.parametrize("scale", [1e-30, 1e-20, 1e20, 1e30])
def test_squares_past_the_range_of_float32(scale):
    x, centres, slopes = problem(20, 30, 5, "float32")
    check(x * np.float32(scale), centres * np.float32(scale), slopes)


def test_one_wild_row_leaves_the_others_exact():
    x, centres, slopes = problem(20, 30, 5, "float32")
    x[3] *= 1e30
    check(x, centres, slopes)


@both_types
@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 5, 3), (33, 17, 49)])
def test_nothing_past_an_array_or_left_in_scratch_is_used(dtype, shape):
    arrays = [before_a_guard_page(array) for array in problem(*shape, dtype)]
    check(*arrays)
    crew.memory.scratch[:] = 0xFF
    check(*arrays)
    out = before_a_guard_page(measure(*arrays[:2])[0])
    assert all(np.isfinite(each).all() for each in gradients(*arrays[:2], out, arrays[2]))


def test_any_number_of_threads_gives_the_same_bits(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda n_jobs: n_jobs)
    x, centres, slopes = problem(5000, 150, 40, "float32")
    results = []
    for n_jobs in (1, 2, 5):
        out, _ = measure(x, centres, 1, n_jobs)
        parts = out, *gradients(x, centres, out, slopes, n_jobs=n_jobs)
        results.append([part.tobytes() for part in parts])
    assert results[0] == results[1] == results[2]


def test_one_gradient_alone_equals_that_of_both():
    x, centres, slopes = problem(40, 30, 5, "float64")
    given = x, centres, measure(x, centres)[0], slopes
    for side in range(2):
        alone = gradients(*given, by_x=side == 0, by_centres=side == 1)
        assert_array_equal(alone[side], gradients(*given)[side])
        assert alone[1 - side].shape == (0, 5)


def test_memory_is_that_of_the_results():
    x, centres, slopes = problem(1000, 500, 200, "float32")
    measure(x, centres)
    tracemalloc.start()
    out, _ = measure(x, centres)
    found = gradients(x, centres, out, slopes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.1 * (out.nbytes + sum(each.nbytes for each in found))


def test_the_public_function_takes_any_numbers():
    assert_array_equal(bn.rbf.distances([[0, 0], [3, 4]], [[True, False]]), [[1], [20**0.5]])
    big = np.array([[2**40]]), np.array([[2**40 + 1]], ">i8")
    assert_array_equal(bn.rbf.distances(*big), [[1.0]], strict=True)
    assert bn.rbf.distances(np.ones((2, 3), "f"), np.ones((1, 3))).dtype == np.float64
    assert bn.rbf.distances(np.ones((0, 3)), np.ones((4, 3))).shape == (0, 4)
    assert_array_equal(bn.rbf.distances(np.ones((2, 0)), np.ones((1, 0))), [[0], [0]])


@pytest.mark.parametrize(
    ("x", "centres", "message"),
    [
        ([1.0, 2.0], [[1.0, 2.0]], r"not the shapes \(2,\) and \(1, 2\)"),
        ([[1.0]], [[1.0, 2.0]], "not the shapes"),
        ([[np.nan]], [[1.0]], "X holds NaN"),
        ([[1.0]], [[np.inf]], "centers holds NaN or infinity"),
        ([[1e200]], [[0.0]], "too large"),
        (np.float32([[3e38]]), np.float32([[-3e38]]), "too large"),
        ([["1"]], [[1.0]], "real numbers"),
        ([[1j]], [[1.0]], "real numbers"),
        (np.ma.masked_equal([[1.0]], 1), [[1.0]], "masked"),
        (sparse.eye(2), np.eye(2), "sparse"),
    ],
)
def test_bad_input_is_named(x, centres, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bn.rbf.distances(x, centres)
