"""Adam against a NumPy version, and L-BFGS against closed forms and SciPy."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import shuffled
from scipy.optimize import minimize

import brisknet as bn
from brisknet.core import threads
from brisknet.solvers.adam import Adam
from brisknet.solvers.lbfgs import Lbfgs


def descend(solver, objective, epochs):
    state = solver.start(objective, objective.network.weights, 7)
    for _ in range(epochs):
        state = solver.step(objective, state)
    return state


@pytest.mark.parametrize(("sizes", "batch"), [((5, 9, 2), 32), ((30, 70, 50, 2), 400)])
def test_adam_epochs_match_numpy(sizes, batch):
    rng = np.random.default_rng(0)
    n_rows = 2 * batch + 11
    X, Y, weights = (
        rng.normal(size=(n_rows, sizes[0])),
        rng.normal(size=(n_rows, 2)),
        rng.random(n_rows),
    )
    network = bn.Network(sizes, "tanh", random_state=0, dtype="float64")
    objective = bn.Objective(network, X, Y, sample_weight=weights, alpha=0.5)
    solver = Adam(0.01, batch, weight_decay=0.2)
    state = solver.start(objective, network.weights, 7)
    w, m, v, average, t, mask = network.weights, 0, 0, 0, 0, network.penalised()
    for _ in range(3):
        for rows in np.split(shuffled(np.arange(n_rows), state.seed), [batch, 2 * batch]):
            _, mean = reference.loss_and_gradient(
                network, X[rows], Y[rows], "squared_error", weights[rows], weights=w
            )
            g = (
                mean * weights[rows].sum() / (batch * weights.mean())
                + 0.5 * mask * w / weights.sum()
            )
            m, v, t = 0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g**2, t + 1
            w = w - 0.01 * (m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.99**t)) + 1e-8) + 0.2 * mask * w)
            average = average + (w - average) * 5 / (t + 4)
        state = solver.step(objective, state)
        assert_allclose(state.vectors, [w, m, v, average], atol=1e-10)


@pytest.mark.parametrize("solver", [Adam(0.01, 512), Lbfgs()])
def test_any_number_of_threads_gives_the_same_bits(monkeypatch, solver):
    monkeypatch.setattr(threads, "_granted_cores", lambda _: 8)
    rng = np.random.default_rng(0)
    network, X, Y = (
        bn.Network((20, 90, 60, 3), random_state=0),
        rng.normal(size=(3000, 20)),
        rng.normal(size=(3000, 3)),
    )
    one, *others = (descend(solver, bn.Objective(network, X, Y, n_jobs=n), 4) for n in (1, 2, 3, 6))
    for state in others:
        assert state.loss == one.loss
        assert_array_equal(state.weights, one.weights)


def test_adam_leaves_no_denormal_moments_on_dead_units():
    network = bn.Network((1, 1, 1), weights=[1, 0, 1, 0])
    objective = bn.Objective(network, np.ones((4000, 1)), -np.ones(4000))
    solver = Adam(0.1, 1)
    state = descend(solver, objective, 3)
    moments = np.abs(state.vectors[1:3])
    assert (moments < 1e-30).any()
    from brisknet.kernels.target import X86

    assert not X86 or not ((moments > 0) & (moments < np.finfo(np.float32).tiny)).any()


def test_lbfgs_finds_the_ridge_solution_and_then_stalls():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 12)) * np.geomspace(0.1, 3, 12), rng.normal(size=200)
    objective = bn.Objective(bn.Network((12, 1), random_state=0, dtype="float64"), X, y, alpha=2.0)
    design = np.column_stack([X, np.ones(200)])
    exact = np.linalg.solve(design.T @ design + np.diag([2.0] * 12 + [0]), design.T @ y)
    state = descend(Lbfgs(), objective, 400)
    assert state.stalled
    assert_allclose(state.weights, exact, atol=1e-6)


def test_lbfgs_descends_as_fast_as_scipy():
    ratios = []
    for seed in range(6):
        X = np.random.default_rng(seed).uniform(-1, 1, (300, 2))
        network = bn.Network((2, 12, 1), "tanh", random_state=seed, dtype="float64")
        objective = bn.Objective(network, X, np.sin(3 * X[:, 0]) * np.cos(2 * X[:, 1]))
        options = {"maxiter": 200, "ftol": 0, "gtol": 0}
        theirs = minimize(objective, network.weights, jac=True, method="L-BFGS-B", options=options)
        ratios.append(descend(Lbfgs(), objective, 200).loss / theirs.fun)
    assert np.median(ratios) < 1.5
