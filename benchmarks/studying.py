"""Reports, building blocks and the other calls for studying a model, on odd shapes."""

import copy
import io
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import torch
from interfaces import PLAIN, by_parts, prepared, same
from matplotlib.figure import Figure
from shapes import survey
from sklearn import inspection, metrics, neural_network

import brisknet as bn
from brisknet.report.evidence import MAX_SHUFFLED_COLUMNS


def drawn(plot, *args):
    return lambda: plot(*args).savefig(io.BytesIO(), format="png")


def displayed(kind, *args, **options):
    return kind.from_estimator(*args, ax=Figure().subplots(), **options).figure_


def report_cases(X, y, folder):
    X, y, report = X[:100_000], y[:100_000], bn.report
    ours, regressor = (
        kind(**same(X), **PLAIN).fit(X, y) for kind in (bn.MLPClassifier, bn.MLPRegressor)
    )
    theirs, their_regressor = (
        prepared(X, kind(**same(X))).fit(X, y)
        for kind in (neural_network.MLPClassifier, neural_network.MLPRegressor)
    )
    peer = partial(displayed, metrics.ConfusionMatrixDisplay, include_values=y.max() < 30)
    yield "confusion_matrix", drawn(report.confusion_matrix, ours, X, y), drawn(peer, theirs, X, y)
    peer = drawn(displayed, metrics.PredictionErrorDisplay, their_regressor, X, y)
    yield "residuals", drawn(report.residuals, regressor, X, y), peer
    if X.shape[1] < MAX_SHUFFLED_COLUMNS:
        some = X[:5000], y[:5000]
        yield (
            "permutation_importances",
            partial(report.permutation_importances, regressor, *some),
            partial(inspection.permutation_importance, their_regressor, *some, n_repeats=1),
        )
        yield "importances", drawn(report.importances, ours, X, y)
    yield "learning_curves", drawn(report.learning_curves, ours)
    search = bn.CrossStoppingSearch(regressor, {"hidden_layer_sizes": [(16,), (32,)]}, cv=3)
    yield "error_surface", drawn(report.error_surface, search.fit(X[:2000], y[:2000]))
    yield "report.write", partial(report.write, folder / "r.html", ours, X, y)
    yield "plan", partial(search.plan, X, y)
    fixed = bn.quantize(ours, X[:2000])
    yield "FixedModel.encode", partial(fixed.encode, X)
    yield "FixedModel.outputs", partial(fixed.outputs, X)
    yield "FixedModel.predict_proba", *(partial(m.predict_proba, X) for m in (fixed, theirs))
    yield "export, Verilog", partial(bn.export, fixed, folder / "m.v", multipliers=28)
    centres = bn.RBFClassifier(random_state=0, max_iter=1).fit(X[:20_000], y[:20_000])
    new = X[:200], np.full(len(y[:200]), -1)
    yield "add_classes", lambda: copy.deepcopy(centres).add_classes(*new, max_iter=5)


def outputs(parts, rows):
    return torch.relu(rows @ parts[0] + parts[1]) @ parts[2] + parts[3]


def curvature_case(X, y):
    """Of a regression. The peer multiplies out the rows' gradients."""
    network = bn.Network([X.shape[1], 64, 1], random_state=0)
    parts = [torch.tensor(part) for pair in network.unpack(network.weights) for part in pair]
    slopes = torch.vmap(torch.func.grad(lambda parts, row: outputs(parts, row)[0]), (None, 0))

    def peer():
        rows = torch.from_numpy(X)
        jacobian = torch.cat([part.flatten(1) for part in slopes(parts, rows)], 1)
        return jacobian.T @ (
            outputs(parts, rows)[:, 0] - torch.from_numpy(y)
        ), jacobian.T @ jacobian

    ours = partial(bn.Objective(network, X, y).curvature, network.weights)
    return "Objective.curvature", ours, peer


def block_cases(X, y):
    X, count = X[:1_000_000].astype("f"), int(y.max()) + 1
    network, y = bn.Network([X.shape[1], 64, count], random_state=0), y[: len(X)]
    (first, inner), (last, outer) = network.unpack(network.weights)
    parts = [torch.tensor(part, requires_grad=True) for part in (first, inner, last, outer)]

    def losses():
        for at in range(0, len(X), 8192):
            rows, labels = (torch.from_numpy(each[at : at + 8192]) for each in (X, y))
            yield torch.nn.functional.cross_entropy(outputs(parts, rows), labels, reduction="sum")

    def gradient():
        for loss in losses():
            loss.backward()

    peer = partial(by_parts, lambda X: np.maximum(X @ first + inner, 0) @ last + outer, X)
    yield "Network.predict", partial(network.predict, X), peer
    objective = bn.Objective(network, X, y, "softmax_cross_entropy")
    yield "Objective", partial(objective, network.weights), gradient
    peer = torch.no_grad()(lambda: sum(losses()))
    yield "Objective.loss", partial(objective.loss, network.weights), peer
    if X.shape[1] <= 64:
        machine = bn.Splash2([first, last], [inner, outer])
        yield "Splash2.predict", partial(machine.predict, X[:10_000])
        yield curvature_case(X[:10_000], y[:10_000].astype("f"))
    shards = [(X[n:2000:4], y[n:2000:4]) for n in range(4)]
    ring, model = bn.consensus.named_graph("ring", 4), bn.MLPRegressor((16,), numeric_bins=0)
    results = {"ring": bn.consensus.fit(model, shards, ring, max_rounds=20)}
    yield "consensus_curves", drawn(bn.report.consensus_curves, results)


def main(data):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):

        def cases(X, y):
            yield from report_cases(X, y, Path(folder))
            if isinstance(X, np.ndarray):
                yield from block_cases(X, y)

        survey("Studying a model", cases)
