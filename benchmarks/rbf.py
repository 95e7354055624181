"""The RBF estimators beside support vector machines."""

import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from statistics import geometric_mean

import numpy as np
import tables
from common import seconds, show, timed
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_friedman1
from sklearn.model_selection import GridSearchCV, ShuffleSplit, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import brisknet as bn


def letters(folder):
    frame, y = tables.read(folder, "letter_recognition.csv")
    X, X_test, y, y_test = *np.split(frame.to_numpy(float), [16_000]), *np.split(y, [16_000])
    grid = {"svc__C": [3, 10, 30, 100], "svc__gamma": [0.05, 0.1, 0.2, 0.4]}
    plain = make_pipeline(StandardScaler(), SVC(cache_size=2000))
    tuning = GridSearchCV(plain, grid, cv=ShuffleSplit(2, test_size=0.2, random_state=0), n_jobs=-1)
    tuned, _ = timed(tuning.fit, X, y)
    bn.RBFClassifier(max_iter=1).fit(X, y)
    models = {
        "SVC": tuning.best_estimator_,
        "RBFClassifier()": bn.RBFClassifier(random_state=0),
        "n_centers=100": bn.RBFClassifier(100, random_state=0),
        "learn_metric=False": bn.RBFClassifier(learn_metric=False, random_state=0),
        "hidden_layer_sizes=(128, 64)": bn.RBFClassifier(
            hidden_layer_sizes=(128, 64), random_state=0
        ),
    }
    rows = []
    for name, model in models.items():
        fit, _ = timed(model.fit, X, y)
        batch, one = (
            seconds(lambda m=model, n=n: m.predict(X_test[:n]), least=3) for n in (None, 1)
        )
        rows.append([name, f"{model.score(X_test, y_test):.2%}", fit, 1e3 * batch, 1e6 * one])
    show(
        "Letter recognition: 16,000 rows, then 4,000",
        ["Model", "Accuracy", "Fit, s", "Predict, ms", "One row, µs", "Predict ratio"],
        [[*row, rows[0][3] / row[3]] for row in rows],
        f"Tuning took {tuned:.0f} s and chose {tuning.best_params_}",
    )


def defaults(folder, name, regression):
    frame, y = tables.read(folder, name)
    svr = TransformedTargetRegressor(SVR(cache_size=2000), transformer=StandardScaler())
    results = []
    for seed in range(5 if len(y) < 10_000 else 1):
        X, X_test, y_train, y_test = train_test_split(frame, y, random_state=seed)
        ours = (bn.RBFRegressor if regression else bn.RBFClassifier)(random_state=seed)
        peer = make_pipeline(tables.preparation(X), svr if regression else SVC(cache_size=2000))
        for model in (ours, bn.CrossStoppingSearch(ours), peer):
            fit, _ = timed(model.fit, X, y_train)
            results.append((tables.error(model.predict(X_test), y_test, regression), fit))
    (error, fit), (searched, search), peer = np.reshape(results, (-1, 3, 2)).mean(axis=0)
    return (
        name.partition(".")[0],
        error / peer[0],
        fit / peer[1],
        searched / peer[0],
        search / peer[1],
    )


def at_size(n_rows, n_columns):
    X, y = make_friedman1(n_rows + 5000, n_columns, noise=1, random_state=0)
    X, model = X.astype("f"), bn.RBFRegressor(random_state=0)
    tracemalloc.start()
    fit, _ = timed(model.fit, X[5000:], y[5000:])
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    rates = (
        len(X) / seconds(partial(use, X), least=2) / 1e6 for use in (model.predict, model.novelty)
    )
    return f"{n_rows:,} x {n_columns}", model.score(X[:5000], y[:5000]), fit, peak, *rates


def by_command(folder):
    with tempfile.TemporaryDirectory() as scratch:
        table, model = folder / "tabular" / "letter_recognition.csv", f"{scratch}/m.brisk"
        train = ["train", table, "--model", "rbf", "-o", model]
        for name, words in {
            "train --quick": [*train, "--quick"],
            "train": train,
            "predict --novelty": ["predict", model, table, "--novelty"],
        }.items():
            command = [sys.executable, "-m", "brisknet", *words]
            yield name, timed(subprocess.run, command, check=True, capture_output=True)[0]


def main(folder):
    letters(folder)
    show("The command on all 20,000 letters", ["Command", "Seconds"], by_command(folder))
    show(
        "RBFRegressor on Friedman's first function",
        ["Rows x columns", "R²", "Fit, s", "Its peak, MB", "Predict, M rows/s", "Novelty"],
        [
            at_size(*size)
            for size in ((200, 10), (20_000, 10), (200_000, 10), (2_000_000, 10), (20_000, 1000))
        ],
    )
    rows = [defaults(folder, *table) for table in tables.TABLES.items()]
    show(
        "Defaults, as shares of those of a scaled SVC or SVR",
        ["Table", "Error", "Time", "The search's error", "Its time"],
        [*rows, ["geometric mean", *map(geometric_mean, list(zip(*rows, strict=True))[1:])]],
    )
