"""Checks and times the CUDA paths beside their peers on the same card, all in true float32.

It needs PyTorch, Triton and brisknet's core dependencies, and uses JAX if that is there.
"""

import argparse
import os
import sys
import traceback
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from common import seconds, shape_name, show, timed
from gpu_peers import gradient_peers, population_peers, synchronised
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification

import brisknet as bn
from brisknet.core.backend import Dataset
from brisknet.gpu import card, distances
from brisknet.torch import RBF


class Sizes(NamedTuple):
    distances: list
    gradient_rows: int
    search_rows: int
    widths: range
    epochs: int


# Rows, columns and centres; and how far the rows lie from their centres, if they are clustered.
_LAYERS = [
    (1000, 1000, 1000, 0),
    (100_000, 64, 1024, 0),
    (100_000, 64, 1024, 0.01),
    (100_000, 16, 128, 0),
]
FULL = Sizes(_LAYERS, 4_000_000, 20_000, range(4, 129, 4), 30)
TINY = Sizes([(20, 5, 7, 0.01)], 70, 260, range(20, 25, 4), 1)  # For Triton's interpreter.
BATCH_ROWS = 256


def check(what, actual, expected, limit):
    error = np.abs(np.asarray(actual) - expected).max() / np.abs(expected).max()
    print(f"{what}: error {error:.1e}, limit {limit:.0e}", flush=True)
    assert error <= limit, what


def distance_rows(sizes, _):
    rng, device = np.random.default_rng(0), card.device()
    x, centres = (rng.normal(1000, 1, (n, 20)).astype("f") for n in (70, 40))
    x[:20], x[20:40] = centres[:20], centres[20:] + 0.01
    out = card.download(distances.minus_distances(card.upload(x), card.upload(centres)))
    check("Near pairs far from 0", (out - 1e-30) / (-cdist(x, centres) - 1e-30), 1, 1e-5)
    for n, d, k, spread in sizes.distances:
        x, layer = torch.randn(n, d, device=device), RBF(d, k, device=device)
        if spread:
            x = layer.centers.detach()[torch.randint(k, (n,), device=device)] + spread * x
        x, slopes = x.requires_grad_(), torch.randn(n, k, device=device)

        def both(forward, x=x, centers=layer.centers, slopes=slopes):
            out = forward(x, centers)
            return out, *torch.autograd.grad(out, (x, centers), slopes)

        def exact(x, centers):  # In pieces, since its backward pass holds rows x centres x columns.
            mode = "donot_use_mm_for_euclid_dist"
            return torch.cat([torch.cdist(p, centers, compute_mode=mode) for p in x.split(10_000)])

        def ours(x, _, layer=layer):
            return layer(x)

        wide = both(lambda x, centers: -torch.cdist(x.double(), centers.double()).float())
        for name, *pair in zip(("Distances", "By x", "By centres"), both(ours), wide, strict=True):
            check(name, *(card.download(each.detach()) for each in pair), 1e-5)
        own, *peers = (seconds(synchronised(both, f)) for f in (ours, exact, torch.cdist))
        for name, peer, target in zip(("exact cdist", "cdist"), peers, (5, 1), strict=True):
            work = f"RBF {n:,} x {d:,} x {k:,}" + ", clustered" * bool(spread)
            yield work, own, name, peer, target if d > 16 and not spread else "-"


def gradient_rows(sizes, _):
    rng = np.random.default_rng(0)
    for layers, share in (((16, 30, 2), 1), ((16, 64, 32, 32, 5), 1), ((256, 1024, 1024, 10), 40)):
        n_rows, network = sizes.gradient_rows // share, bn.Network(layers, "tanh", random_state=0)
        X, Y = (rng.standard_normal((n_rows, n), "f") for n in (layers[0], layers[-1]))
        objective, name = bn.gpu.Objective(network, X, Y), shape_name(layers, n_rows)
        loss, gradient = bn.Objective(network.astype(np.float64), X, Y)(network.weights)
        found = objective(network.weights)
        check(f"{name}, loss", found[0], loss, 1e-5)
        check(f"{name}, gradient", found[1], gradient, 1e-4)
        own = seconds(lambda objective=objective, network=network: objective(network.weights))
        for peer, function in gradient_peers(network, Dataset(X, Y), card.device()):
            check(f"{name}, {peer}", function()[1], gradient, 1e-3)
            yield f"Gradient {name}", own, peer, seconds(function), 3 if share == 1 else "-"


def letters(sizes, folder):
    if folder is not None:
        path = folder / "tabular" / "letter_recognition.csv"
        cells = np.loadtxt(path, str, delimiter=",", skiprows=1)
        X, y = cells[:, :-1].astype("f"), np.unique(cells[:, -1], return_inverse=True)[1]
    else:  # Of the same shape.
        X, y = make_classification(
            sizes.search_rows, 16, n_informative=12, n_classes=26, random_state=0
        )
    return ((X - X.mean(axis=0)) / X.std(axis=0)).astype("f"), y


def whole_seconds(function):
    """A median, unless one call takes too long to repeat."""
    first = timed(function)[0]
    return first if first > 2 else seconds(function)


def search_seconds(search, X, y, epochs):
    search.set_params(estimator__max_iter=1).fit(X, y)  # It compiles.
    search.set_params(estimator__max_iter=epochs)
    return whole_seconds(partial(search.fit, X, y))


def default_rows(sizes, folder):
    (X, y), times = letters(sizes, folder), []
    for device in ("cuda", "cpu"):
        search = bn.CrossStoppingSearch(bn.MLPClassifier(device=device, n_jobs=2), random_state=0)
        times.append(search_seconds(search, X, y, search.estimator.max_iter))
        print(f"The default search's accuracy on {device}: {search.best_score_:.4f}")
    yield "The default search", times[0], "our 2 cores", times[1], "-"


def search_rows(sizes, folder):
    (X, y), times, searches = letters(sizes, folder), {}, {}
    grid = {"hidden_layer_sizes": [(width,) for width in sizes.widths]}
    for device in ("cuda", "cpu"):
        model = bn.MLPClassifier(numeric_bins=0, batch_size=BATCH_ROWS, device=device, n_jobs=2)
        search = bn.CrossStoppingSearch(
            model, grid, exhaustive=True, ensemble=False, random_state=0
        )
        times[device], searches[device] = search_seconds(search, X, y, sizes.epochs), search
    ours, host = (np.array(searches[device].validation_curves_) for device in ("cuda", "cpu"))
    check("The search's first epoch", ours[:, 0], host[:, 0], 1e-2)
    check("Its last", ours[:, -1], host[:, -1], 5e-2)
    fitted = searches["cuda"].best_estimator_
    check("Prediction", fitted.predict_proba(X), fitted.model_.predict_proba(X), 1e-4)
    name = f"5 folds x {len(sizes.widths)} widths"
    yield name, times["cuda"], "our 2 cores", times["cpu"], 10
    for peer, train in population_peers(X, y, sizes.widths, BATCH_ROWS, card.device()):
        train(2)  # The second epoch starts from arrays on the card, which JAX compiles for anew.
        losses, time = train(sizes.epochs), whole_seconds(partial(train, sizes.epochs))
        print(f"Least held-out loss: ours {ours[:, -1].min():.3f}, {peer} {losses.min():.3f}")
        yield name, times["cuda"], peer, time, 2


def run(sizes, folder, parts=(distance_rows, gradient_rows, search_rows)):
    """Return whether every check passed. One part's failure does not stop the others."""
    passed = True
    for part in parts:
        rows = []
        try:
            for work, own, peer, other, target in part(sizes, folder):
                rows.append([work, 1e3 * own, peer, 1e3 * other, other / own, target])
        except Exception:
            traceback.print_exc()
            passed = False
        show("", ["Work", "Ours, ms", "Peer", "Its ms", "Ratio", "Target"], rows)
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with tabular/letter_recognition.csv")
    folder = parser.parse_args().data
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # JAX would take most of the card.
    try:
        bn.gpu.require()
    except (ValueError, ImportError) as error:
        sys.exit(str(error))
    print(torch.cuda.get_device_name(), "PyTorch", torch.__version__)
    sys.exit(not run(FULL, folder, (distance_rows, gradient_rows, search_rows, default_rows)))
