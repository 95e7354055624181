"""Consensus: the published rules, their exact forms, and whole fits against pooled solutions."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import reference
from conftest import EXAMPLES
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_digits
from sklearn.linear_model import Lasso, Ridge

import brisknet as bn
from brisknet.consensus import mixing_matrix, named_graph
from brisknet.core import threads
from brisknet.core.backend import Dataset
from brisknet.core.shards import ShardBackend

EDGES = "01 02 03 04 05 12 16 23 36 45 57 67 78 89"
GRAPH = [(int(a), int(b)) for a, b in EDGES.split()]
# With the second largest size of an eigenvalue on GRAPH.
RULES = {
    ("degree_proportional", False): 0.799,
    ("degree_proportional", True): 0.755,
    ("simple", False): 0.887,
    ("simple", True): 0.880,
    ("metropolis", True): 0.916,
    ("degree_inverse", False): 0.887,
    ("degree_inverse", True): 0.880,
}
each_rule = pytest.mark.parametrize(("rule", "include_self"), RULES)


@each_rule
def test_the_published_matrices(rule, include_self):
    graph, s = nx.Graph(GRAPH), int(include_self)
    degree, expected = graph.degree, np.zeros((10, 10))
    for i in graph:
        total = sum(degree[j] for j in graph[i])
        for j in graph[i]:
            expected[i, j] = {
                "simple": 1 / (degree[i] + s),
                "metropolis": 1 / (max(degree[i], degree[j]) + 1),
                "degree_inverse": 1 / (degree[j] + s),
                "degree_proportional": degree[j] / (total + s),
            }[rule]
        own = s / ((total if rule == "degree_proportional" else degree[i]) + s)
        expected[i, i] = 1 - expected[i].sum() if rule == "metropolis" else own
    for given in (graph, GRAPH, np.array(GRAPH), [*GRAPH, (1, 0), (3, 3)]):
        assert_allclose(mixing_matrix(given, rule, include_self), expected)
    second = np.sort(np.abs(np.linalg.eigvals(expected)))[-2]
    assert second == pytest.approx(RULES[rule, include_self], abs=1e-3)


@pytest.mark.parametrize(
    ("family", "count", "peer"),
    [
        ("ring", 7, nx.cycle_graph(7)),
        ("ring", 2, nx.path_graph(2)),
        ("path", 5, nx.path_graph(5)),
        ("star", 6, nx.star_graph(5)),
        ("complete", 5, nx.complete_graph(5)),
        ("grid", 12, nx.grid_2d_graph(3, 4)),
        ("torus", 12, nx.grid_2d_graph(3, 4, periodic=True)),
        ("torus", 4, nx.cycle_graph(4)),
    ],
)
def test_named_families(family, count, peer):
    edges = named_graph(family, count)
    assert nx.is_isomorphic(nx.Graph(edges), peer)
    matrix = mixing_matrix(edges)
    assert matrix.min() >= 0
    assert_allclose([matrix.sum(axis=0), matrix.sum(axis=1)], 1)


@pytest.mark.parametrize("seed", range(40))
def test_split_and_bipartite_graphs_are_told_as_networkx_tells_them(seed):
    graph = nx.gnp_random_graph(7, 0.3, seed)
    if nx.is_connected(graph) and not nx.is_bipartite(graph):
        assert_allclose(mixing_matrix(graph, "simple", False).sum(axis=1), 1)
    else:
        with pytest.raises(ValueError, match="bipartite" if nx.is_connected(graph) else "split"):
            mixing_matrix(graph, "simple", False)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_shard_has_the_gradient_at_its_own_weights(monkeypatch, dtype):
    monkeypatch.setattr(threads, "thread_count", lambda n_jobs: n_jobs)
    rng, sizes = np.random.default_rng(0), [70, 0, 1, 3000, 64]
    network = bn.Network((5, 20, 2), "tanh", dtype=dtype)
    X, Y = (rng.normal(size=(sum(sizes), n)).astype(dtype) for n in (5, 2))
    shards = ShardBackend(network, Dataset(X, Y), "squared_error", 3, sizes)
    shards.weights[:] = rng.normal(size=shards.weights.shape) / 3
    total, pieces = shards.evaluate(), np.split(np.arange(len(X)), np.cumsum(sizes)[:-1])
    for rows, weights, actual in zip(pieces, shards.weights, shards.gradients(), strict=True):
        loss, gradient = 0, 0
        if len(rows):
            given = network, X[rows], Y[rows], "squared_error"
            loss, gradient = reference.loss_and_gradient(*given, weights=weights)
        assert_allclose(actual, gradient * len(rows), atol=2e-5 * len(rows))
        total -= loss * len(rows)
    assert abs(total) < 0.01


X, Y = load_diabetes(return_X_y=True)
ROWS = np.split(np.argsort(Y), [15, 35, 60, 90, 130, 180, 230, 290, 360])  # Sorted and unequal.
SHARDS = [(X[rows], Y[rows]) for rows in ROWS]
LINEAR = bn.MLPRegressor((), alpha=10.0, numeric_bins=0, clip=None, dtype="float64", random_state=0)


def scaled(model):
    (centre, factor, _), ((mean, scale),) = (
        model.model_.encoding.scaling.T,
        model.model_.decoding.units,
    )
    return (X - centre) * factor, (Y - mean) / scale


def errors(result, peer, weights=None):
    peer.fit(*scaled(result.estimators[0]), sample_weight=weights)
    exact = np.r_[peer.coef_, peer.intercept_]
    found = np.array([each.model_.networks[0].weights for each in result.estimators])
    return np.linalg.norm(found - exact, axis=1) / np.linalg.norm(exact)


@each_rule
def test_every_exact_rule_finds_the_ridge_and_lasso_solutions(rule, include_self):
    result = bn.consensus.fit(LINEAR, SHARDS, GRAPH, rule, include_self)
    assert result.converged
    assert errors(result, Ridge(10.0)).max() < 1e-5
    result = bn.consensus.fit(LINEAR, SHARDS, GRAPH, rule, include_self, penalty="l1")
    lasso = Lasso(10.0 / len(X), tol=1e-14, max_iter=10**6)
    assert errors(result, lasso).max() < 1e-5
    assert (lasso.coef_ == 0).any()
    assert_array_equal(result.estimators[4].model_.networks[0].weights[:-1] == 0, lasso.coef_ == 0)


@pytest.mark.parametrize("graph", ["ring", "path", "star", "grid", "complete"])
@pytest.mark.parametrize("rule", ["metropolis", "degree_proportional", "degree_inverse", "simple"])
def test_named_graphs_in_float32(graph, rule):
    result = bn.consensus.fit(clone(LINEAR).set_params(dtype="float32"), SHARDS, graph, rule)
    assert result.converged
    assert errors(result, Ridge(10.0)).max() < 5e-3


@pytest.mark.parametrize("rule", ["simple", "degree_proportional"])
def test_as_published_two_rules_weigh_shards_by_the_graph(rule):
    result = bn.consensus.fit(LINEAR, SHARDS, GRAPH, rule, exact=False)
    sizes, vectors = np.linalg.eig(mixing_matrix(GRAPH, rule).T)
    shares, weights = np.abs(vectors[:, sizes.real.argmax()]), np.empty(len(X))
    for rows, share in zip(ROWS, 10 * shares / shares.sum(), strict=True):
        weights[rows] = share
    assert errors(result, Ridge(10.0), weights).max() < 1e-4
    assert errors(result, Ridge(10.0)).min() > 0.03


def test_as_published_the_inverse_degree_rule_never_agrees():
    result = bn.consensus.fit(LINEAR, SHARDS, GRAPH, "degree_inverse", exact=False, max_rounds=3000)
    assert result.disagreement[-1] > 0.05
    assert not result.converged


@each_rule
@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_the_papers_iteration_by_hand(rule, include_self, penalty):
    model = clone(LINEAR).set_params(hidden_layer_sizes=(3,), activation="tanh", alpha=2.0)
    options = {"tau": 30, "step_decay": 0.5, "shared_start": False, "penalty": penalty}

    def weights(**more):
        given = model, SHARDS, GRAPH, rule, include_self, False
        result = bn.consensus.fit(*given, **options, **more)
        return result, np.array([each.model_.networks[0].weights for each in result.estimators])

    matrix, (result, actual) = (
        mixing_matrix(GRAPH, rule, include_self),
        weights(step=0.01, max_rounds=7),
    )
    network, (Z, T) = result.estimators[0].model_.networks[0], scaled(result.estimators[0])
    rng, rate, mask = np.random.default_rng(0), 0.01, 2 * network.penalised()
    w = np.array([bn.Network((10, 3, 1), dtype="float64", random_state=rng).weights for _ in ROWS])
    w[:, -1] = 0

    def gradients(w):
        return np.array(
            [
                len(r)
                * reference.loss_and_gradient(
                    network, Z[r], T[r, None], "squared_error", weights=own
                )[1]
                for r, own in zip(ROWS, w, strict=True)
            ]
        )

    y = gradients(w)
    for _ in range(7):
        free = w - 10 * y / 30
        best = np.sign(free) * np.maximum(abs(free) - mask / 30, 0)
        best = best if penalty == "l1" else 30 * free / (30 + mask)
        new = matrix @ (w + rate * (best - w))
        w, y, rate = new, matrix @ y + gradients(new) - gradients(w), rate * (1 - 0.5 * rate)
    assert_allclose(actual, w, atol=1e-11)
    apart = np.linalg.norm(w - w.mean(axis=0), axis=1).mean()
    assert (result.rounds.tolist(), result.converged) == ([0, 5, 7], False)
    assert result.disagreement[-1] == pytest.approx(apart)


def test_six_nodes_with_two_digits_each_learn_all_ten():
    images, y = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    test, node = (
        rng.random(len(y)) < 0.25,
        np.where((y < 2) & (rng.random(len(y)) < 0.5), 5, y // 2),
    )
    shards = [(images[~test & (node == n)], y[~test & (node == n)]) for n in range(6)]
    model = bn.MLPClassifier(random_state=0)
    result = bn.consensus.fit(model, shards, "ring")
    pooled = clone(model).fit(images[~test], y[~test]).score(images[test], y[test])
    assert result.converged
    assert min(each.score(images[test], y[test]) for each in result.estimators) > pooled - 0.02
    assert result.disagreement[-1] < 1e-4 * result.disagreement.max()
    assert not hasattr(model, "model_")


def test_raw_shards_agree_on_one_encoding(tmp_path, penguins):
    table, y = penguins
    shards = [(table[y == kind], y[y == kind]) for kind in y.unique()]
    shards[1] = shards[1][0][table.columns[::-1]], shards[1][1]
    shards[2] = shards[2][0].assign(sex=np.nan), shards[2][1]
    model = bn.MLPClassifier((8,), alpha=0.1, random_state=0)
    result = bn.consensus.fit(model, [*shards, (table[:0], y[:0])], "path")
    pooled = model.fit(pd.concat([shard for shard, _ in shards]), pd.concat([y for _, y in shards]))
    for each in result.estimators:
        assert each.model_.encoding.columns == pooled.model_.encoding.columns
        assert_array_equal(each.model_.encoding.scaling, pooled.model_.encoding.scaling)
        assert (
            each.score(pd.concat([s for s, _ in shards]), pd.concat([y for _, y in shards])) > 0.99
        )
    bn.save(each, tmp_path / "m")
    assert_array_equal(bn.load(tmp_path / "m").predict_proba(table), each.predict_proba(table))
    assert each.partial_fit(table, y).score(table, y) > 0.95


def test_row_weights_and_the_recorded_objective():
    weights = np.random.default_rng(0).uniform(0, 5, len(X))
    result = bn.consensus.fit(LINEAR, [(X[r], Y[r], weights[r]) for r in ROWS], GRAPH)
    assert errors(result, Ridge(10.0), weights).max() < 1e-5
    network = result.estimators[0].model_.networks[0]
    pooled = bn.Objective(network, *scaled(result.estimators[0]), sample_weight=weights, alpha=10)
    assert result.objective[-1] == pytest.approx(pooled.loss(network.weights))


def test_a_stand_in_penalty_keeps_a_large_network_from_the_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 4))
    y = X[:, 0] + rng.normal(size=1200)
    model, shards = (
        bn.MLPRegressor((64,), random_state=0),
        [(X[n:200:2], y[n:200:2]) for n in (0, 1)],
    )
    usual, free = (
        bn.consensus.fit(model.set_params(weight_decay=decay), shards, "path", max_rounds=1500)
        for decay in ("auto", 0)
    )
    assert (
        usual.estimators[0].score(X[200:], y[200:])
        > 0.4
        > free.estimators[0].score(X[200:], y[200:])
    )


@pytest.mark.parametrize(("graph", "count"), [("path", 30), ("star", 60), ("ring", 50)])
def test_a_slow_graph_does_not_freeze_the_fit(graph, count):
    X = np.random.default_rng(0).normal(size=(600, 4))
    y, model = X @ [1, 2, -1, 0.5], bn.MLPRegressor((8,), numeric_bins=0, random_state=0)
    result, pair = (
        bn.consensus.fit(model, [(X[r], y[r]) for r in np.array_split(np.argsort(y), n)], graph)
        for n in (count, 2)
    )
    assert result.converged
    assert result.objective[-1] < 1.25 * pair.objective[-1]


def test_a_tiny_table_is_not_penalised_to_a_constant():
    X = np.random.default_rng(0).normal(size=(600, 4))
    y = X @ [1, 2, -1, 0.5] > 0
    shards = [(X[n:20:4], y[n:20:4]) for n in range(4)]
    result = bn.consensus.fit(bn.MLPClassifier(random_state=0), shards, "ring")
    assert result.estimators[0].score(X, y) > 0.75


def test_columns_follow_the_first_shard_that_names_them():
    frame, shards = pd.DataFrame(X).add_prefix("x"), [(X[:9], Y[:9])]
    shards += [(frame[9:200], Y[9:200]), (frame[200:].iloc[:, ::-1], Y[200:])]
    assert errors(bn.consensus.fit(LINEAR, shards, "path"), Ridge(10.0)).max() < 1e-5


def test_recording_does_not_change_the_fit():
    often, seldom = (bn.consensus.fit(LINEAR, SHARDS, GRAPH, record_every=n) for n in (3, 1000))
    assert often.objective[-1] == seldom.objective[-1]
    assert often.rounds[:3].tolist() == [0, 3, 6]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"graph": [(0, 1), (1, 2), (2, 0), (3, 4), (4, 5), (5, 3)]}, "split: no path .* 3, 4, 5"),
        ({"graph": "ring", "rule": "simple", "include_self": False}, "bipartite"),
        ({"graph": GRAPH[:5]}, "6 nodes, but there are 10 shards"),
        ({"graph": nx.DiGraph(GRAPH)}, "both ways"),
        ({"graph": "tree"}, "Unknown graph 'tree'"),
        ({"graph": [0, 1]}, "list of pairs"),
        ({"rule": "mh"}, "Unknown rule 'mh'"),
        ({"include_self": False}, "always has a self-weight"),
        ({"step": 0.1}, "give tau too"),
        ({"penalty": "l0"}, "penalty must be"),
        ({"tau": 1e-3}, "diverged by round"),
        ({"shards": [*SHARDS[:9], (X[:, :3], Y)]}, "Shard 9: it has"),
        ({"shards": [*SHARDS[:9], (X, Y[:5])]}, "Shard 9: X has 442 rows"),
        ({"shards": [X] * 10}, r"Shard 0 must be \(X, y\)"),
        ({"estimator": bn.RBFRegressor()}, "trains an MLP"),
        ({"estimator": bn.MLPRegressor(weight_decay=5)}, "penalty by alpha"),
        ({"estimator": Ridge()}, "estimator must be"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        bn.consensus.fit(**{"estimator": LINEAR, "shards": SHARDS, "graph": GRAPH} | changes)


@pytest.mark.parametrize(
    ("options", "nodes"),
    [(["--by", "island"], 3), (["--deal", "sorted", "--nodes", 4], 4), (["--graph", "0-1,1-2"], 3)],
)
def test_the_command(run, tmp_path, options, nodes):
    table = EXAMPLES / "penguins.csv"
    done = run(
        "consensus", table, "--hidden", 8, "--alpha", 1, "-o", "m", "--plot", "c.png", *options
    )
    assert f"{nodes} nodes converged" in done.out
    assert run("evaluate", "m", table).scores("accuracy")[0] > 0.98
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--graph", "0-1,2"], "edges such as"),
        (["--graph", "0-1,2-3"], "split"),
        (["--by", "island", "--nodes", 3], "Leave --nodes out"),
        (["--by", "island", "--graph", "0-1"], "2 nodes, but there are 3 shards"),
        (["--plot", "c.txt"], "--plot takes"),
    ],
)
def test_the_commands_errors(run, options, message):
    assert message in run("consensus", EXAMPLES / "penguins.csv", *options, status=1).err
