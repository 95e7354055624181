"""Consensus: the paper's curves, rounds to the pooled objective, a round's time, and the digits."""

from pathlib import Path

import numpy as np
import tables
from common import seconds, shape_name, show, timed
from digits import data_sets
from matplotlib.figure import Figure
from scripts import next_rounds
from sklearn.base import clone

import brisknet as bn
from brisknet.consensus.api import pooled_shards
from brisknet.consensus.graphs import links_of
from brisknet.consensus.run import Study
from brisknet.consensus.settings import ConsensusSettings

EDGES = "01 02 03 04 05 12 16 23 36 45 57 67 78 89"
GRAPH = [(int(a), int(b)) for a, b in EDGES.split()]
RULES = [("metropolis", True)] + [
    (rule, own)
    for rule in ("simple", "degree_inverse", "degree_proportional")
    for own in (True, False)
]
# The paper's tau, lambda and first alpha. Our squared loss has a half, and so do Boston's two.
PAPER = {
    "boston_housing.csv": (10**1.5 / 2, 0.05, 1e-3),
    "breast_cancer_wisconsin.csv": (10, 10**-0.5, 1e-4),
}
MOST_PLAIN = 150_000


def problem(folder, name, alpha, seed=0):
    X, y = tables.read(folder, name)
    kind = bn.MLPRegressor if tables.TABLES[name] else bn.MLPClassifier
    return kind((10,), "tanh", alpha=alpha, numeric_bins=0, random_state=seed), X, y


def draw(folder, path):
    figure = Figure((9, 6.2), layout="constrained")
    for row, (name, (tau, alpha, step)) in zip(figure.subplots(2, 2), PAPER.items(), strict=True):
        model, X, y = problem(folder, name, alpha)
        model.set_params(output_activation="logistic" if tables.TABLES[name] else None)
        order = np.random.default_rng(0).permutation(len(y))
        shards = [(X.iloc[rows], y[rows]) for rows in np.array_split(order, 10)]
        options = {"tau": tau, "step": step, "step_decay": 0.01, "shared_start": False}
        for rule, own in RULES:
            result = bn.consensus.fit(model, shards, GRAPH, rule, own, False, 1000, **options)
            look = {"ls": "-" if own else "--", "label": rule + ", no self-weight" * (not own)}
            look["color"] = f"C{bn.consensus.mixing.RULES.index(rule)}"
            row[0].semilogx(result.rounds + 1, result.objective, **look)
            row[1].loglog(result.rounds + 1, result.disagreement, **look)
        for axes, curve in zip(row, ("Objective", "Disagreement"), strict=True):
            title = "Boston" if tables.TABLES[name] else "Wisconsin"
            axes.set(title=title, xlabel="Round + 1", ylabel=curve)
    figure.axes[2].legend(fontsize="small", loc="lower left")
    figure.savefig(path, dpi=80)


def rounds_to_pooled(folder, name, seed):
    """On sorted shards of unequal size. Plain NEXT gets the best of six fixed steps."""
    model, X, y = problem(folder, name, 1.0, seed)
    pooled = clone(model).set_params(solver="lbfgs", early_stopping=False, max_iter=5000, tol=1e-7)
    goal, ends = 1.01 * pooled.fit(X, y).loss_, np.linspace(1, 3, 10).cumsum()
    pieces = np.split(np.argsort(y, kind="stable"), (ends[:-1] / ends[-1] * len(y)).astype(int))
    shards = [(X.iloc[rows], y[rows]) for rows in pieces]

    def rounds(**options):
        try:
            result = bn.consensus.fit(model.set_params(tol=0), shards, GRAPH, **options)
        except bn.DivergenceError:
            return np.inf, np.inf
        reached = result.rounds[result.objective <= goal]
        return reached[0] if len(reached) else np.inf, result.objective.min() / goal * 1.01

    own = rounds(max_rounds=20_000)
    plain = min(rounds(tau=tau, max_rounds=MOST_PLAIN) for tau in 200 * 2.0 ** np.arange(6))
    return name.partition("_")[0], seed, *map(float, (*own, *plain)), plain[0] / own[0]


def a_round(sizes, n_nodes, n_rows):
    """NumPy takes all nodes in each batched product, in float32 too."""
    rng, (d, h, m) = np.random.default_rng(0), sizes
    X, Y = (rng.standard_normal((n_nodes, n_rows, n), "f") for n in (d, m))
    recipe = bn.MLPRegressor((h,), "tanh", alpha=1.0, numeric_bins=0, random_state=0)._recipe()
    graph = GRAPH if n_nodes == 10 else bn.consensus.named_graph("torus", n_nodes)
    given = *pooled_shards(list(zip(X, Y, strict=True)), recipe, True), links_of(graph), True
    study = Study(recipe, ConsensusSettings(tau=1e7), *given)
    mixing = bn.consensus.mixing_matrix(graph).astype("f")
    rounds = next_rounds(X, Y, study.nodes.weights.astype("f"), mixing)
    ours = seconds(lambda: study.advance(10)) * 1e5
    peer = seconds(lambda: [next(rounds) for _ in range(10)]) * 1e5
    return f"{n_nodes} x {shape_name(sizes, n_rows)}", ours, peer, peer / ours


def ring_of_digits(name, X, y, seed):
    rng, model = np.random.default_rng(seed), bn.MLPClassifier(random_state=seed)
    test, node = (
        rng.random(len(y)) < 0.25,
        np.where((y < 2) & (rng.random(len(y)) < 0.5), 5, y // 2),
    )
    shards = [(X[~test & (node == n)], y[~test & (node == n)]) for n in range(6)]
    time, result = timed(bn.consensus.fit, model, shards, "ring")
    worst = min(each.score(X[test], y[test]) for each in result.estimators)
    pooled = model.fit(X[~test], y[~test]).score(X[test], y[test])
    return name, seed, f"{worst:.1%}", f"{pooled:.1%}", int(result.rounds[-1]), time


def main(folder):
    draw(folder, Path(__file__).parents[1] / "docs" / "consensus.png")
    shapes = (
        ((13, 10, 1), 10, 50),
        ((9, 10, 1), 10, 70),
        ((16, 30, 2), 100, 200),
        ((64, 64, 10), 10, 500),
    )
    show(
        "A round, µs",
        ["Nodes x layers x rows", "Ours", "NumPy", "Ratio"],
        [a_round(*s) for s in shapes],
    )
    show(
        "Rounds to within 1% of the pooled objective, and the least ratio to that",
        ["Table", "Seed", "Ours", "Least", "Plain NEXT", "Least", "Ratio"],
        [rounds_to_pooled(folder, name, seed) for name in PAPER for seed in range(3)],
    )
    show(
        "A ring of 6 nodes with two digits each",
        ["Data", "Seed", "Worst node", "Pooled", "Rounds", "Seconds"],
        [ring_of_digits(*data, seed) for data in data_sets(folder) for seed in range(3)],
    )
