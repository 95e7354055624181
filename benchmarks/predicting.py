"""`predict` on float32 rows: a million beside ONNX Runtime, and one beside scikit-learn."""

import numpy as np
import onnxruntime
from common import seconds, show
from scripts import onnx_model
from sklearn import neural_network

import brisknet as bn
from brisknet.core.threads import thread_count

# Layers and activation. One output is a regression.
CASES = [
    ((20, 20, 3), "tanh"),
    ((16, 30, 2), "tanh"),
    ((8, 100, 1), "relu"),
    ((54, 100, 7), "relu"),
    ((16, 64, 32, 32, 5), "relu"),
    ((16, 128, 128, 26), "relu"),
]


def session_of(content):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count(None)
    return onnxruntime.InferenceSession(content, options)


def in_batches(session, X, size):
    """Batches that fit the cache often beat one call."""
    return [session.run(None, {"X": X[at : at + size]}) for at in range(0, len(X), size)]


def twins(sizes, activation, X):
    """Our model, scikit-learn's with its weights, and those. Their scaling is folded in."""
    rng = np.random.default_rng(0)
    y = X[:2000, 0] ** 2 if sizes[-1] == 1 else rng.integers(sizes[-1], size=2000)
    kind = "MLPRegressor" if sizes[-1] == 1 else "MLPClassifier"
    same = {"hidden_layer_sizes": sizes[1:-1], "activation": activation, "max_iter": 3}
    ours = getattr(bn, kind)(**same, numeric_bins=0, clip=None, random_state=0).fit(X[:2000], y)
    theirs = getattr(neural_network, kind)(**same).fit(X[:2000], y)
    layers = [
        [part.astype("f") for part in pair] for pair in zip(*bn.to_weights(ours), strict=True)
    ]
    theirs.coefs_, theirs.intercepts_ = map(list, zip(*layers, strict=True))
    return ours, theirs, layers


def measure(sizes, activation):
    X = np.random.default_rng(0).standard_normal((1_000_000, sizes[0]), np.float32)
    ours, theirs, layers = twins(sizes, activation, X)
    session = session_of(onnx_model(layers, activation, sizes[-1]).SerializeToString())
    head, row = X[:10_000], X[:1]
    for peer in (theirs.predict(head), session.run(None, {"X": head})[0].ravel()):
        assert np.isclose(ours.predict(head), peer, atol=1e-4).mean() > 0.999

    whole, *batched = (
        seconds(lambda size=size: in_batches(session, X, size), least=3)
        for size in (len(X), 16_384, 2048)
    )
    many = seconds(lambda: ours.predict(X))
    one, sklearn = seconds(lambda: ours.predict(row)), seconds(lambda: theirs.predict(row))
    best = min(whole, *batched)
    return [
        1e3 * many,
        1e3 * whole,
        1e3 * best,
        whole / many,
        best / many,
        1e6 * one,
        1e6 * sklearn,
        sklearn / one,
    ]


def main(data):
    show(
        "predict, float32",
        [
            "Layers",
            "1M rows, ms",
            "ONNX Runtime",
            "best batches",
            "Ratio",
            "To batches",
            "One row, µs",
            "scikit-learn",
            "Ratio",
        ],
        [
            [f"{'-'.join(map(str, sizes))} {activation}", *measure(sizes, activation)]
            for sizes, activation in CASES
        ],
        "Targets: 2x ONNX Runtime; 5x scikit-learn.",
    )
