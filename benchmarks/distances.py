"""The distance layer: through PyTorch and Keras, as a function, and on more threads."""

from functools import partial
from statistics import geometric_mean, median

import numpy as np
import torch
from common import seconds, show
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import euclidean_distances

import brisknet as bn
from brisknet.core.distances import gradients, measure
from brisknet.core.threads import thread_count
from brisknet.torch import RBF

# Rows, columns, centres.
TARGETS = [(100, 100, 100), (1000, 1000, 1000), (20_000, 16, 128)]
OTHERS = [(256, 64, 10), (1, 512, 10_000), (100_000, 3, 7), (200_000, 16, 128), (3000, 3000, 3000)]
PAPER = {(100, 0): "85.3%", (100, 1): "40.5%", (1000, 0): "94.8%", (1000, 1): "40.2%"}


def name_of(shape):
    return " x ".join(f"{size:,}" for size in shape)


def in_turns(*functions):
    """Microseconds for each. Taking turns evens out changes in the machine's speed."""
    turns = [[seconds(function, 0.2, 3) for function in functions] for _ in range(3)]
    return [1e6 * median(times) for times in zip(*turns, strict=True)]


def torch_steps(shape):
    """Ours, then the peers'."""
    n, d, k = shape
    x, layer, slopes = torch.randn(n, d, requires_grad=True), RBF(d, k), torch.randn(n, k)
    peer = partial(torch.cdist, x, layer.centers)
    ways = [partial(layer, x), peer, partial(peer, compute_mode="donot_use_mm_for_euclid_dist")]
    ways = ways[: 3 if n * d * k <= 1e9 else 2]

    def both(forward):
        return lambda: torch.autograd.grad(forward(), (x, layer.centers), slopes)

    return {"forward": ways, "with backward": [*map(both, ways)]}


def through_torch(shape):
    for work, functions in torch_steps(shape).items():
        ours, default, *exact = in_turns(*functions)
        yield name_of(shape), work, ours, default, default / ours, exact[0] / ours if exact else "-"


def training_step(last):
    """PyTorch's own threads run between ours."""
    model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU())
    x, y, layer = torch.randn(1024, 256), torch.randint(1000, (1024,)), RBF(256, 1000)
    return lambda: torch.nn.functional.cross_entropy(last(layer, model(x)), y).backward()


def keras_steps(shape):
    import tensorflow as tf

    from brisknet.keras import RBF

    n, d, k = shape
    x, layer, slopes = tf.random.normal((n, d)), RBF(k), tf.random.normal((n, k))
    layer.build(x.shape)

    def by_products(x):
        squares = tf.reduce_sum(x**2, 1)[:, None] + tf.reduce_sum(layer.centers**2, 1)
        return -tf.sqrt(tf.maximum(squares - 2 * tf.matmul(x, layer.centers, False, True), 1e-12))

    def step(forward, x, slopes):
        with tf.GradientTape() as tape:
            tape.watch(x)
            out = forward(x)
        return tape.gradient(out, [x, layer.centers], slopes)

    ways = [(layer, False), (by_products, False), (by_products, True)]
    return [partial(tf.function(partial(step, f), jit_compile=jit), x, slopes) for f, jit in ways]


def through_keras(shape):
    ours, *peers = in_turns(*keras_steps(shape))
    return name_of(shape), ours, min(peers), min(peers) / ours


def as_function(shape, dtype):
    n, d, k = shape
    X, centers = (np.random.default_rng(m).normal(size=(m, d)).astype(dtype) for m in (n, k + 1))
    ways = [bn.rbf.distances, euclidean_distances, cdist][: 3 if n * d * k <= 1e9 else 2]
    ours, *peers = in_turns(*(partial(way, X, centers[:k]) for way in ways))
    return name_of(shape), dtype, ours, *[*peers, "-"][:2], min(peers) / ours


def amdahl(size, cores):
    x, centres, slopes = np.random.default_rng(0).normal(size=(3, size, size)).astype("f")
    out, _ = measure(x, centres, -1)
    ways = partial(measure, x, centres, -1), partial(gradients, x, centres, out, slopes)
    for back, way in enumerate(ways):
        one, many = in_turns(*(partial(way, n_jobs=n) for n in (1, cores)))
        share = min(max((1 - many / one) / (1 - 1 / cores), 0), 1)
        predicted = [1 / (1 - share + share / n) for n in (4, 8, 16)]
        work, paper = ("forward", "backward")[back], PAPER.get((size, back), "-")
        yield size, work, one, one / many, f"{share:.1%}", paper, *predicted


def main(_):
    rows = [row for shape in [(10, 10, 10), *TARGETS, *OTHERS] for row in through_torch(shape)]
    means = [geometric_mean(row[4] for row in rows[2 + side : 8 : 2]) for side in range(2)]
    ours, peer = in_turns(
        training_step(lambda layer, x: layer(x)),
        training_step(lambda layer, x: -torch.cdist(x, layer.centers)),
    )
    show(
        "The PyTorch layer, µs",
        ["Rows x columns x centres", "Work", "Ours", "cdist", "Ratio", "Ratio to its exact mode"],
        rows,
        f"Geometric means of the second to fourth shapes: {means[0]:.2f} and {means[1]:.2f}",
        f"A training step of 256-256-1000 on 1,024 rows: {ours:,.0f} against {peer:,.0f}",
    )
    show(
        "rbf.distances, µs",
        ["Rows x columns x centres", "Type", "Ours", "scikit-learn", "SciPy", "Ratio"],
        [
            as_function(s, t)
            for s in [(10, 10, 10), *TARGETS, *OTHERS]
            for t in ("float32", "float64")
        ],
    )
    if (cores := thread_count(None)) > 1:
        show(
            f"{cores} threads against one",
            ["Size", "Work", "One, µs", "Speed-up", "Parallel", "Paper", "Predicted: 4", "8", "16"],
            [row for size in (10, 100, 1000) for row in amdahl(size, cores)],
        )
    show(
        "The Keras layer with its backward pass, µs",
        ["Rows x columns x centres", "Ours", "Inexact products, graph or XLA", "Ratio"],
        map(through_keras, TARGETS),
    )
