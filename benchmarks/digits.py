"""On handwritten digits: adding classes, novelty, and the claim that RBF layers are robust."""

import copy

import numpy as np
from common import show, timed
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

import brisknet as bn
from brisknet.core.predictor import Predictor

MODELS = {
    "MLP 64-32": bn.MLPClassifier((64, 32)),
    "RBF, 64-32 and class centres": bn.RBFClassifier(hidden_layer_sizes=(64, 32)),
    "RBF, Gaussians": bn.RBFClassifier(),
    "RBF, Gaussians, no metric": bn.RBFClassifier(learn_metric=False),
}
STEPS = (0.05, 0.1, 0.2)


def data_sets(folder):
    mnist = np.load(folder / "mnist" / "mnist_5k.npz")
    yield "MNIST 5,000", (mnist["X"].reshape(5000, -1) / 255).astype("f"), mnist["y"]
    X, y = load_digits(return_X_y=True)
    yield "8 x 8", (X / 16).astype("f"), y


def trials(y):
    """Each digit is new in two trials."""
    for seed in range(10):
        rng = np.random.default_rng(seed)
        yield seed, rng.random(len(y)) < 0.25, np.isin(y, [seed, (seed + 3) % 10])


def growth(model, X, y):
    for seed, test, new in trials(y):
        first = clone(model).set_params(random_state=seed).fit(X[~test & ~new], y[~test & ~new])
        retraining, retrained = timed(clone(first).fit, X[~test], y[~test])
        row = [100 * retrained.score(X[test], y[test]), 1e3 * retraining]
        for rows in (~test, ~test & new):
            adding, grown = timed(copy.deepcopy(first).add_classes, X[rows], y[rows])
            row += [100 * grown.score(X[test], y[test]), 1e3 * adding]
        yield [*row, *(100 * m.score(X[test & ~new], y[test & ~new]) for m in (first, grown))]


def loss_signs(model, X, y):
    """The sign of the log loss's slope by each pixel."""
    plain, X = model.model_, X.astype(float)
    predictor = Predictor(plain.networks, X.dtype, plain.encoding.scaling)
    shares, truth = model.predict_proba(X), y[:, None] == model.classes_
    shares[truth] = 0
    shares[truth] = -shares.sum(axis=1)  # Not p - 1, which rounds to 0.
    return np.sign(sum(p[:, None] * predictor.slopes(X, None, c) for c, p in enumerate(shares.T)))


def robustness(X, y, seed, test, new):
    rng, known, truth = np.random.default_rng(seed), X[test & ~new], y[test & ~new]
    strangers = X[test & new], rng.random((500, X.shape[1]), "f")
    borrowed = None
    for model in MODELS.values():
        model = clone(model).set_params(random_state=seed).fit(X[~test & ~new], y[~test & ~new])
        signs = loss_signs(model, known, truth)
        borrowed = signs if borrowed is None else borrowed
        attacked = [np.clip(known + step * signs, 0, 1) for step in STEPS]
        attacked.append(np.clip(known + STEPS[1] * borrowed, 0, 1))
        sure = [model.predict_proba(rows.astype(float)).max(axis=1) for rows in (known, *strangers)]
        row = [model.score(rows, truth) for rows in (known, *attacked)] + [s.mean() for s in sure]
        row.append(roc_auc_score(new[test], -model.predict_proba(X[test].astype(float)).max(1)))
        if hasattr(model, "novelty"):
            row.append(roc_auc_score(new[test], model.novelty(X[test])))
            row += [np.mean(model.novelty(rows) > 1) for rows in (known, *strangers, attacked[1])]
        yield row + [np.nan] * (14 - len(row))


def main(folder):
    for name, X, y in data_sets(folder):
        rows = []
        for label, model in list(MODELS.items())[1:3]:
            list(zip(range(1), growth(model, X, y), strict=False))  # A warm-up.
            whole, time, both, with_old, alone, without, *old = np.mean([*growth(model, X, y)], 0)
            scores = (f"{x:.1f}" for x in (whole, both, alone, *old))
            rows.append([label, time, time / with_old, time / without, *scores])
        show(
            f"Adding two digits to eight: {name}",
            [
                "Model",
                "Retraining, ms",
                "Faster, all rows",
                "New rows only",
                "% retrained",
                "All rows",
                "New rows only",
                "Old digits before",
                "After new rows only",
            ],
            rows,
        )
        means = 100 * np.mean([[*robustness(X, y, *trial)] for trial in trials(y)], axis=0)
        for title, header, part in (
            ("accuracy", ["Clean", *map(str, STEPS), f"{STEPS[1]}, by the MLP's"], means[:, :5]),
            ("confidence", ["Known", "Unseen", "Noise", "AUC, unseen"], means[:, 5:9]),
            ("novelty", ["AUC", "Flags known", "Unseen", "Noise", "Attacked"], means[:, 9:]),
        ):
            rows = [[label, *row] for label, row in zip(MODELS, part.tolist(), strict=True)]
            show(f"{name}: {title}, %", ["Model", *header], rows)
