"""Each function and method on odd shapes, beside its nearest peer doing the same work."""

import contextlib
import io
import logging
import tempfile
import warnings
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import scripts
import torch
from predicting import session_of
from scipy.spatial.distance import cdist
from shapes import survey
from shipping import converted
from sklearn import cluster, kernel_approximation, linear_model, metrics, neural_network
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import preparation

import brisknet as bn

PLAIN = {"early_stopping": False, "numeric_bins": 0, "clip": None, "solver": "adam"}


def same(X):
    epochs = 1 if X.shape[0] > 1e6 else 5
    sizes = {"hidden_layer_sizes": (64,), "batch_size": min(200, X.shape[0]), "max_iter": epochs}
    return {**sizes, "tol": 0.0, "random_state": 0}


def prepared(X, *steps):
    """With scaling, and one-hot columns for text."""
    is_frame, is_dense = isinstance(X, pd.DataFrame), isinstance(X, np.ndarray)
    return make_pipeline(preparation(X) if is_frame else StandardScaler(with_mean=is_dense), *steps)


def method(name, models, *args):
    return name, *(partial(getattr(model, name.split(",")[0]), *args) for model in models)


def by_parts(function, X):
    """As a user would keep a peer's intermediate arrays small."""
    return [function(X[at : at + 8192]) for at in range(0, X.shape[0], 8192)]


def ranges_of(X):
    if isinstance(X, pd.DataFrame):
        return X.x.min(), X.x.max(), {name: X[name].unique() for name in X.columns[1:]}
    ends = X.min(axis=0), X.max(axis=0)
    return ends if isinstance(X, np.ndarray) else [end.toarray()[0] for end in ends]


def outside(X, ranges):
    low, high, *levels = ranges
    if levels:
        return ~(X.x.between(low, high) & X[[*levels[0]]].isin(levels[0]).all(axis=1))
    if isinstance(X, np.ndarray):
        return by_parts(lambda X: ((low > X) | (high < X)).any(axis=1), X)
    cells = np.flatnonzero((low[X.indices] > X.data) | (high[X.indices] < X.data))
    return np.bincount(X.indptr.searchsorted(cells, "right") - 1, minlength=X.shape[0]) > 0


def classifier_cases(X, y, folder):
    ours = bn.MLPClassifier(**same(X), **PLAIN)
    theirs = prepared(X, neural_network.MLPClassifier(**same(X)))
    yield method("fit", (ours, theirs), X, y)
    for model in (ours, theirs):
        model.fit(X[:100_000], y[:100_000])
    for name in ("predict", "predict_proba", "predict_log_proba"):
        yield *method(name, (ours, theirs), X), partial(by_parts, getattr(theirs, name), X)
    yield method("predict, one row", (ours, theirs), X[:1])
    yield method("score", (ours, theirs), X, y)
    some = X[:200], y[:200]
    yield (
        "partial_fit, 200 rows",
        partial(ours.partial_fit, *some),
        lambda: theirs[1].partial_fit(theirs[0].transform(some[0]), some[1]),
    )
    yield "out_of_range", partial(ours.out_of_range, X), partial(outside, X, ranges_of(X))
    paths = folder / "ours", folder / "theirs"
    calls = partial(bn.save, ours, paths[0]), partial(joblib.dump, theirs, paths[1])
    for call in calls:
        call()
    yield "save", *calls
    yield "load", partial(bn.load, paths[0]), partial(joblib.load, paths[1])
    yield from shipping_cases(ours, theirs, X, y, folder)


def imported(coefs, intercepts):
    """PyTorch's way to take in weights."""
    layers = [torch.nn.Linear(*matrix.shape, device="meta") for matrix in coefs]
    for layer, matrix, biases in zip(layers, coefs, intercepts, strict=True):
        state = {"weight": torch.tensor(matrix.T).float(), "bias": torch.tensor(biases).float()}
        layer.load_state_dict(state, assign=True)
    return torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1])


def folded(scaler, network):
    first = network.coefs_[0] / scaler.scale_[:, None]
    biases = network.intercepts_[0] - scaler.mean_ @ first
    return [first, *map(np.copy, network.coefs_[1:])], [biases, *network.intercepts_[1:]]


def shipping_cases(ours, theirs, X, y, folder):
    inner, parts = theirs[1], partial(scripts.prepared_parts, theirs, X)
    weights = inner.coefs_, inner.intercepts_
    paths = folder / "f.onnx", folder / "q.onnx"
    scripts.write_onnx(inner, paths[0])
    yield "quantize", partial(bn.quantize, ours, X), lambda: scripts.quantize_onnx(*paths, parts())
    fixed = bn.quantize(ours, X[:50_000])
    yield method("predict, fixed point", (fixed, theirs), X)
    yield method("predict_proba, fixed point", (fixed, theirs), X)
    yield "FixedModel.score", *(partial(model.score, X, y) for model in (fixed, theirs))
    peer = partial(outside, X, ranges_of(X[:100_000]))
    yield "FixedModel.out_of_range", partial(fixed.out_of_range, X), peer
    yield "FixedModel.report", fixed.report
    yield (
        "FixedModel.encode",
        partial(fixed.encode, X),
        lambda: [np.clip(np.rint(part * 512), -2048, 2047).astype(np.int16) for part in parts()],
    )
    scripts.quantize_onnx(*paths, [next(parts())])
    session = session_of(paths[1].read_bytes())
    yield (
        "FixedModel.outputs",
        partial(fixed.outputs, X),
        lambda: [session.run(None, {"X": part}) for part in parts()],
    )
    peer = partial(scripts.write_onnx, inner, paths[0])
    yield "export, ONNX", partial(bn.export, ours, folder / "m.onnx"), peer
    peer = partial(converted(inner, folder).save, file=str(folder / "e.h"))
    yield "export, C", partial(bn.export, fixed, folder / "m.c"), peer
    peer = partial(hls_project, imported(*weights), folder / "hls")
    yield "export, Verilog", partial(bn.export, fixed, folder / "m.v", multipliers=28), peer
    yield "from_weights", partial(bn.from_weights, *weights), partial(imported, *weights)
    if isinstance(X, np.ndarray):
        yield "to_weights", partial(bn.to_weights, ours), partial(folded, *theirs)


def hls_project(module, folder):
    """It stops at C++, which a vendor's tool has yet to turn into Verilog."""
    import hls4ml

    with contextlib.redirect_stdout(io.StringIO()):
        config = hls4ml.utils.config_from_pytorch_model(module, (module[0].in_features,))
        options = {"output_dir": str(folder), "hls_config": config}
        hls4ml.converters.convert_from_pytorch_model(module, **options).write()


def ridge_by_parts(features, X, y):
    """Ten million rows of features would not fit in memory."""
    sums = 0
    for rows in (slice(at, at + 8192) for at in range(0, len(y), 8192)):
        part = features.transform(X[rows])
        sums += part.T @ np.c_[part, y[rows]]
    return np.linalg.solve(sums[:, :-1] + np.eye(len(sums)), sums[:, -1])


def regressor_cases(X, y):
    ours = bn.RBFRegressor(
        count := min(100, len(y) // 2),
        random_state=0,
        learn_metric=False,
        max_iter=1,
        early_stopping=False,
    )
    basis = kernel_approximation.Nystroem(n_components=count, random_state=0)
    theirs = prepared(X, basis, linear_model.Ridge())
    centres = prepared(X, cluster.KMeans(count, max_iter=10, random_state=0))
    yield (
        "RBF fit",
        partial(ours.fit, X, y),
        lambda: (centres.fit(X), ridge_by_parts(theirs[:-1].fit(X), X, y)),
    )
    for model in (ours, theirs, centres):
        model.fit(X[:20_000], y[:20_000])
    yield "RBF predict", partial(ours.predict, X), partial(by_parts, theirs.predict, X)
    yield (
        "novelty",
        partial(ours.novelty, X),
        partial(by_parts, lambda X: centres.transform(X).min(axis=1), X),
    )
    labelled = X[:20_000], y[:20_000] % 2
    rejecting = bn.RBFClassifier(**ours.get_params(deep=False)).fit(*labelled)

    def or_unknown(X):
        is_far = centres.transform(X).min(axis=1) > 1
        return np.where(is_far, -1, theirs.predict(X) > 0.5)

    yield "predict, or unknown", partial(rejecting.predict, X, -1), partial(by_parts, or_unknown, X)
    grid, settings = {"hidden_layer_sizes": [(16,), (32,)]}, same(X)
    search = bn.CrossStoppingSearch(
        bn.MLPRegressor(**settings, **PLAIN), grid, cv=3, exhaustive=True
    )
    peer = prepared(X, GridSearchCV(neural_network.MLPRegressor(**settings), grid, cv=3, n_jobs=-1))
    yield "search", *(partial(each.fit, X, y) for each in (search, peer))
    for model in (search, peer):
        model.fit(X[:2000], y[:2000])
    yield (
        "predict_interval",
        partial(search.predict_interval, X),
        partial(by_parts, peer.predict, X),
    )
    if isinstance(X, np.ndarray):
        yield from array_cases(X, y)
    shards = [(X[n::4], y[n::4]) for n in range(4)]
    study = partial(
        bn.consensus.fit, bn.MLPRegressor((16,), "tanh", numeric_bins=0), shards, "ring"
    )

    def rounds():
        rows = np.concatenate([*scripts.prepared_parts(centres[:1].fit(X), X)])
        return scripts.ring_of_four(rows, y, 16, 20)

    yield "consensus.fit, 20 rounds", partial(study, max_rounds=20), rounds


def array_cases(X, y):
    ours = bn.MLPRegressor(**same(X), **PLAIN).fit(X[:2000], y[:2000])
    (first, last), (biases, _) = ([*map(torch.tensor, part)] for part in bn.to_weights(ours))

    def slopes(X):
        rows = torch.from_numpy(X).requires_grad_()
        return torch.autograd.grad((torch.relu(rows @ first + biases) @ last).sum(), rows)

    yield "jacobian", partial(ours.jacobian, X), partial(by_parts, slopes, X)
    peers = (partial(f, X, X[:16].copy()) for f in (cdist, metrics.euclidean_distances))
    yield "rbf.distances", partial(bn.rbf.distances, X, X[:16].copy()), *peers


def main(data):
    logging.disable(logging.WARNING)
    np.seterr(all="ignore")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):

        def cases(X, y):
            yield from classifier_cases(X, y, Path(folder))
            yield from regressor_cases(X, y)

        survey("Python", cases)
