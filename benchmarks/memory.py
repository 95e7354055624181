"""Peak memory on top of the caller's, and time, for 16 columns. Linux only: it reads /proc."""

import ctypes
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from common import show, timed


def megabytes(field):
    return (
        int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6
    )


def extra(function):
    ctypes.CDLL(None).malloc_trim(0)  # Or freed memory would be reused unseen.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = megabytes("VmRSS")
    time, result = timed(function)
    return megabytes("VmHWM") - before - getattr(result, "nbytes", 0) / 1e6, time


def measure(n_rows, form):
    import pandas as pd

    import brisknet as bn

    X = np.random.default_rng(0).standard_normal(
        (n_rows, 16), np.float32 if form == "float32" else float
    )
    y = (X[:, 0] * X[:, 1] > 0).astype(int)
    X = pd.DataFrame(X).add_prefix("x") if form == "frame" else X
    model = bn.MLPClassifier((32,), max_iter=1, random_state=0)
    model.fit(X[:1000], y[:1000]).predict(X[:1000])
    fit, predict = extra(lambda: model.fit(X, y)), extra(lambda: model.predict(X))
    return [f"{n_rows:,} x 16, {form}", n_rows * 64 / 1e6, *fit, *predict]


def main(data):
    rows = []
    for case in [
        (5_000_000, "float32"),
        (5_000_000, "float64"),
        (5_000_000, "frame"),
        (50_000_000, "float32"),
    ]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            rows.append(process.submit(measure, *case).result())
    show(
        "Extra memory, MB, beyond the input and the result",
        ["X", "One encoded copy", "fit", "Seconds", "predict", "Seconds"],
        rows,
        "Targets: fit at most one encoded copy of X; predict constant.",
    )
