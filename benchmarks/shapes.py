"""Inputs of shapes that no other benchmark uses, and a table of calls on each beside a peer."""

import os
import sys
from collections import defaultdict

import numpy as np
import pandas as pd
import scipy.sparse
from common import show, timed

SIZES = {
    "20 rows": (20, 3, 2),
    "1 feature": (300_000, 1, 2),
    "5,000 features": (1500, 5000, 2),
    "1,000 classes": (30_000, 12, 1000),
    "10M rows": (10_000_000, 4, 3),
    "Text": (100_000, 12, 4),
    "Sparse": (20_000, 2000, 2),
}


def make(name):
    """Rows, and labels that follow from the first column."""
    (n_rows, width, n_classes), rng = SIZES[name], np.random.default_rng(0)
    y = rng.permutation(n_rows) % n_classes
    if name == "Sparse":
        return scipy.sparse.random(n_rows, width, 0.01, "csr", rng=rng), y
    X = rng.standard_normal((n_rows, 1 if name == "Text" else width))
    X[:, 0] += y
    if name != "Text":
        return X.round(4), y
    words = np.array([f"level {n}" for n in range(200)])
    levels = {f"t{n}": words[rng.integers(n * n + n + 2, size=n_rows)] for n in range(1, width)}
    return pd.DataFrame({"x": X[:, 0].round(4), **levels}), y


def least_seconds(calls, budget=0.5, slow=None):
    """They take turns. A slow call runs twice, or once if no warm-up could show in it.

    `slow` keeps the times of those, for a peer that stands beside several of our calls.
    """
    slow = {} if slow is None else slow
    times = [[slow.get(call) or timed(call)[0]] for call in calls]
    slow |= {call: own[0] for call, own in zip(calls[1:], times[1:], strict=True) if own[0] >= 3}
    for turn in range(1000):
        waiting = [
            n
            for n, own in enumerate(times)
            if min(own) < (1 if turn else 3) and (turn < 2 or sum(own) < budget)
        ]
        for n in waiting:
            times[n].append(timed(calls[n])[0])
    return [*map(min, times)]


def is_wanted(call):
    return any(word in call for word in os.environ.get("CALLS", "").split(","))


def survey(title, cases, sizes=SIZES, make=make):
    """`cases` yields a name, our call and any peers' calls. SHAPES and CALLS pick some by name."""
    shapes = [name for name in sizes if name in os.environ.get("SHAPES", name)]
    cells = defaultdict(dict)
    for _, *calls in cases(*make(next(iter(sizes)))):  # Imports and compiles.
        [call() for call in calls]
    for shape in shapes:
        slow = {}
        for name, *calls in cases(*make(shape)):
            if is_wanted(name):
                ours, *peers = least_seconds(calls, slow=slow)
                digits = max(2 - int(np.log10(ours * 1e3) + 10) + 9, 0)
                ratio = f" ({min(peers) / ours:,.{int(min(peers) < 10 * ours)}f})" if peers else ""
                cells[name][shape] = f"{ours * 1e3:,.{digits}f}{ratio}"
                print(name, shape, cells[name][shape], sep=" | ", file=sys.stderr)
    rows = [[name, *(own.get(shape, "") for shape in shapes)] for name, own in cells.items()]
    show(f"{title}: milliseconds, and the fastest peer's time over ours", ["Call", *shapes], rows)
