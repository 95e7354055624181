"""The other ways in: frames, sparse matrices, `partial_fit`, odd shapes and the command."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse
from common import seconds, show
from sklearn import neural_network
from sklearn.pipeline import make_pipeline
from tables import preparation

import brisknet as bn

SAME = {
    "hidden_layer_sizes": (64,),
    "batch_size": 200,
    "max_iter": 5,
    "tol": 0.0,
    "random_state": 0,
}

PREDICT_SCRIPT = """
import pickle, sys, pandas as pd
model = pickle.load(open(sys.argv[1], "rb"))
pd.DataFrame({"y": model.predict(pd.read_csv(sys.argv[2]))}).to_csv(sys.stdout, index=False)
"""


def pair(frame=None):
    ours = bn.MLPClassifier(**SAME, early_stopping=False, numeric_bins=0)
    theirs = neural_network.MLPClassifier(**SAME)
    return ours, theirs if frame is None else make_pipeline(preparation(frame), theirs)


def mixed_frame(rng, n_rows):
    columns = {f"x{i}": rng.standard_normal(n_rows).round(3) for i in range(8)}
    words = np.array([f"level {n}" for n in range(12)])
    return pd.DataFrame(columns | {f"t{i}": words[rng.integers(12, size=n_rows)] for i in range(4)})


def cases(rng, folder):
    """Pairs of calls that do the same work: ours, then scikit-learn's."""
    for name, X, n_classes in [
        ("200 x 4", rng.standard_normal((200, 4)), 3),
        ("100,000 x 1", rng.standard_normal((100_000, 1)), 2),
        ("2,000 x 5,000", rng.standard_normal((2000, 5000)), 2),
        ("20,000 x 20, 1,000 classes", rng.standard_normal((20_000, 20)), 1000),
        (
            "sparse 20,000 x 2,000, 1% filled",
            scipy.sparse.random(20_000, 2000, 0.01, "csr", rng=rng),
            2,
        ),
    ]:
        models, y = pair(), np.arange(X.shape[0]) % n_classes
        yield f"fit, {name}", [lambda m=m, X=X, y=y: m.fit(X, y) for m in models]
        yield f"predict_proba, {name}", [lambda m=m, X=X: m.predict_proba(X) for m in models]
    X, y = rng.standard_normal((200, 16)), np.arange(200) % 2
    yield "partial_fit, 200 x 16", [lambda m=m: m.partial_fit(X, y, classes=[0, 1]) for m in pair()]

    frame = mixed_frame(rng, 1_000_000)
    head, y, row, polars = frame[:50_000], np.arange(50_000) % 2, frame[:1], pl.from_pandas(frame)
    ours, theirs = models = pair(frame)
    yield "fit, mixed frame of 50,000", [lambda m=m: m.fit(head, y) for m in models]
    yield "predict, one row of it", [lambda m=m: m.predict(row) for m in models]
    yield "predict, 1M rows of it", [lambda m=m: m.predict(frame) for m in models]
    yield "the same from Polars", [lambda m=m: m.predict(polars) for m in models]

    frame.to_csv(folder / "x.csv", index=False)
    bn.save(ours, folder / "ours")
    pd.to_pickle(theirs, folder / "theirs")
    commands = [("-m", "brisknet", "predict", "ours"), ("-c", PREDICT_SCRIPT, "theirs")]
    options = {"cwd": folder, "check": True, "capture_output": True}
    calls = [lambda c=c: subprocess.run([sys.executable, *c, "x.csv"], **options) for c in commands]
    yield "the same from CSV to CSV, by command", calls


def main(data):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, calls in cases(np.random.default_rng(0), Path(folder)):
            ours, theirs = (seconds(call, least=2) for call in calls)
            rows.append([name, 1e3 * ours, 1e3 * theirs, theirs / ours])
    title = "64 hidden units, 5 epochs, float64 rows, milliseconds"
    show(title, ["Work", "brisknet", "scikit-learn", "Ratio"], rows)
