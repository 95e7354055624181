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
from sklearn import inspection, kernel_approximation, linear_model, metrics, neural_network

import brisknet as bn
from brisknet.report.evidence import MAX_SHUFFLED_COLUMNS


def drawn(plot, *args):
    return lambda: plot(*args).savefig(io.BytesIO(), format="png")


def displayed(kind, *args, **options):
    return kind.from_estimator(*args, ax=Figure().subplots(), **options).figure_


def both_errors(model, X, y):
    figure, predicted = Figure((8, 3.4)), np.concatenate(by_parts(model.predict, X))
    for axes, kind in zip(figure.subplots(1, 2), ("actual", "residual"), strict=True):
        metrics.PredictionErrorDisplay.from_predictions(
            y, predicted, kind=f"{kind}_vs_predicted", subsample=3000, ax=axes
        )
    return figure


def lines(*curves, scale="linear"):
    figure = Figure((8, 3.4))
    for axes, curve in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves, strict=True):
        axes.plot(curve, label="Loss")
        axes.set(xlabel="Step", ylabel="Loss", xscale=scale, yscale=scale)
    figure.legend()
    return figure


def bars(model, X, y):
    rises = inspection.permutation_importance(model, X[:5000], y[:5000], n_repeats=1)
    figure = Figure((8, 1 + 0.25 * X.shape[1]), layout="tight")
    figure.subplots().barh([*map(str, range(X.shape[1]))], rises.importances_mean)
    return figure


def surface(curves):
    axes = Figure((8, 2), layout="tight").subplots()
    axes.figure.colorbar(axes.pcolormesh(curves), label="Loss")
    axes.set(xlabel="Epoch", ylabel="Hidden layers")
    return axes.figure


def report_cases(X, y, folder):
    some, report = (X[:100_000], y[:100_000]), bn.report
    ours, regressor = (
        kind(**same(X), **PLAIN).fit(*some) for kind in (bn.MLPClassifier, bn.MLPRegressor)
    )
    theirs, their_regressor = (
        prepared(X, kind(**same(X))).fit(*some)
        for kind in (neural_network.MLPClassifier, neural_network.MLPRegressor)
    )
    peer = partial(displayed, metrics.ConfusionMatrixDisplay, include_values=y.max() < 30)
    page = [drawn(peer, theirs, X, y), drawn(lines, theirs[1].loss_curve_)]
    yield "confusion_matrix", drawn(report.confusion_matrix, ours, X, y), page[0]
    yield "learning_curves", drawn(report.learning_curves, ours), page[1]
    peer = drawn(both_errors, their_regressor, X, y)
    yield "residuals", drawn(report.residuals, regressor, X, y), peer
    if X.shape[1] < MAX_SHUFFLED_COLUMNS:
        few = X[:5000], y[:5000]  # Ours samples as many.
        yield (
            "permutation_importances",
            partial(report.permutation_importances, regressor, X, y),
            partial(inspection.permutation_importance, their_regressor, *few, n_repeats=1),
        )
        page.append(drawn(bars, theirs, X, y))
        yield "importances", drawn(report.importances, ours, X, y), page[2]
    page.append(lambda: metrics.log_loss(y, theirs.predict_proba(X)))
    yield (
        "report.write",
        partial(report.write, folder / "r.html", ours, X, y),
        lambda: [part() for part in page],
    )
    search = bn.CrossStoppingSearch(regressor, {"hidden_layer_sizes": [(16,), (32,)]}, cv=3)
    peer = drawn(surface, [theirs[1].loss_curve_] * 2)
    yield "error_surface", drawn(report.error_surface, search.fit(X[:2000], y[:2000])), peer
    yield "plan", partial(search.plan, X, y)
    old, new = (X[:20_000], y[:20_000]), (X[:200], np.full(len(y[:200]), -1))
    centres = bn.RBFClassifier(random_state=0, max_iter=1).fit(*old)
    rows = np.r_[: len(old[1]), : len(new[1])]
    every = X.iloc[rows] if hasattr(X, "iloc") else X[rows], np.r_[old[1], new[1]]
    basis = kernel_approximation.Nystroem(n_components=centres.model_.networks[0].layers[-2].size)
    yield (
        "add_classes",
        lambda: copy.deepcopy(centres).add_classes(*new, max_iter=5),
        partial(prepared(X, basis, linear_model.RidgeClassifier()).fit, *every),
    )


def outputs(parts, rows):
    return torch.relu(rows @ parts[0] + parts[1]) @ parts[2] + parts[3]


def curvature_case(X, y):
    """Of a regression. The peer multiplies out the rows' gradients."""
    network = bn.Network([X.shape[1], 64, 1], random_state=0)
    parts = [torch.tensor(part) for pair in network.unpack(network.weights) for part in pair]
    slopes = torch.vmap(torch.func.grad(lambda parts, row: outputs(parts, row)[0]), (None, 0))

    def peer():
        gradient = products = 0
        for rows, wanted in zip(*(torch.from_numpy(a).split(4096) for a in (X, y)), strict=True):
            jacobian = torch.cat([part.flatten(1) for part in slopes(parts, rows)], 1)
            gradient += jacobian.T @ (outputs(parts, rows)[:, 0] - wanted)
            products += jacobian.T @ jacobian

    ours = partial(bn.Objective(network, X, y).curvature, network.weights)
    return "Objective.curvature", ours, peer


def block_cases(X, y):
    X, count = X.astype("f"), int(y.max()) + 1
    network = bn.Network([X.shape[1], 64, count], random_state=0)
    (first, inner), (last, outer) = network.unpack(network.weights)
    parts = [torch.tensor(part, requires_grad=True) for part in (first, inner, last, outer)]

    def losses():
        for at in range(0, len(X), 8192):
            rows, labels = (torch.from_numpy(each[at : at + 8192]) for each in (X, y))
            yield torch.nn.functional.cross_entropy(outputs(parts, rows), labels, reduction="sum")

    def gradient():
        for loss in losses():
            loss.backward()

    by_numpy = partial(by_parts, lambda X: np.maximum(X @ first + inner, 0) @ last + outer, X)
    yield "Network.predict", partial(network.predict, X), by_numpy
    objective = bn.Objective(network, X, y, "softmax_cross_entropy")
    yield "Objective", partial(objective, network.weights), gradient
    peer = torch.no_grad()(lambda: sum(losses()))
    yield "Objective.loss", partial(objective.loss, network.weights), peer
    if X.shape[1] <= 64:
        machine = bn.Splash2([first, last], [inner, outer])
        yield "Splash2.predict", partial(machine.predict, X), by_numpy
        yield "Splash2.outputs", partial(machine.outputs, X), by_numpy
        yield curvature_case(X, y.astype("f"))
    shards = [(X[n:2000:4], y[n:2000:4]) for n in range(4)]
    ring, model = bn.consensus.named_graph("ring", 4), bn.MLPRegressor((16,), numeric_bins=0)
    result = bn.consensus.fit(model, shards, ring, max_rounds=20)
    peer = drawn(partial(lines, scale="log"), result.objective, result.disagreement)
    yield "consensus_curves", drawn(bn.report.consensus_curves, {"ring": result}), peer


def main(data):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):

        def cases(X, y):
            yield from report_cases(X, y, Path(folder))
            if isinstance(X, np.ndarray):
                yield from block_cases(X, y)

        survey("Studying a model", cases)
