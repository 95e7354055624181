"""A whole `fit` with the same network, Adam, batch size and epochs, beside scikit-learn and JAX."""

from functools import partial
from statistics import geometric_mean

import jax
import jax.numpy as jnp
import numpy as np
from common import seconds, shape_name, show
from sklearn import neural_network
from threadpoolctl import threadpool_limits

import brisknet as bn

# Layers, rows, batch size, epochs. One output is a regression.
CASES = [
    ((13, 10, 1), 512, 32, 100),
    ((16, 30, 2), 1200, 200, 100),
    ((8, 100, 1), 20_000, 200, 10),
    ((16, 64, 64, 26), 16_000, 64, 10),
    ((54, 100, 7), 20_000, 200, 10),
    ((16, 64, 32, 32, 5), 20_480, 256, 10),
    ((100, 128, 128, 2), 40_960, 256, 5),
]


@partial(jax.jit, static_argnames=("sizes", "batch", "epochs"))
def jax_fit(key, X, y, sizes, batch, epochs):
    """Everything, shuffles included, in one compiled call."""

    def loss(layers, x, y):
        for matrix, biases in layers[:-1]:
            x = jax.nn.relu(x @ matrix + biases)
        out = x @ layers[-1][0] + layers[-1][1]
        if sizes[-1] == 1:
            return 0.5 * jnp.mean((out[:, 0] - y) ** 2)
        return -jnp.mean(jnp.sum(jax.nn.log_softmax(out) * jax.nn.one_hot(y, sizes[-1]), axis=1))

    def step(state, rows):
        layers, m, v, t = state
        value, g = jax.value_and_grad(loss)(layers, X[rows], y[rows])
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, g)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)
        rate = 1e-3 * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        layers = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-8), layers, m, v)
        return (layers, m, v, t + 1), value

    def epoch(state, order):
        state, values = jax.lax.scan(step, state, order.reshape(-1, batch))
        return state, values.mean()

    key, orders = key
    draw = jax.nn.initializers.glorot_uniform()
    shapes = zip(jax.random.split(key, len(sizes) - 1), sizes[:-1], sizes[1:], strict=True)
    layers = [(draw(k, (n_in, n_out)), jnp.zeros(n_out)) for k, n_in, n_out in shapes]
    zeros = jax.tree.map(jnp.zeros_like, layers)
    (layers, *_), curve = jax.lax.scan(epoch, (layers, zeros, zeros, 1.0), orders, length=epochs)
    return layers, curve


def measure(sizes, n_rows, batch, epochs):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, sizes[0]), np.float32)
    scores = np.tanh(X[:, :8] @ rng.standard_normal((8, sizes[-1]), np.float32) / 2)
    y = scores[:, 0] / scores.std() if sizes[-1] == 1 else scores.argmax(axis=1)
    kind = "MLPRegressor" if sizes[-1] == 1 else "MLPClassifier"
    same = {"solver": "adam", "batch_size": batch, "max_iter": epochs, "learning_rate_init": 1e-3}
    same |= {"alpha": 0.0, "tol": 0.0, "early_stopping": False, "beta_2": 0.999, "random_state": 0}
    ours = getattr(bn, kind)(sizes[1:-1], **same, weight_decay=0.0, numeric_bins=0, clip=None)
    theirs = getattr(neural_network, kind)(
        hidden_layer_sizes=sizes[1:-1], **same, n_iter_no_change=epochs
    )

    def with_jax():
        # NumPy shuffles many times faster than jax.random.permutation does on a CPU.
        orders = np.stack([rng.permutation(n_rows).astype(np.int32) for _ in range(epochs)])
        return jax.block_until_ready(
            jax_fit((jax.random.key(0), orders), X, y, sizes, batch, epochs)
        )

    times = [seconds(lambda: ours.fit(X, y)), np.inf, seconds(with_jax)]
    for threads in (None, 1):
        with threadpool_limits(threads):
            times[1] = min(times[1], seconds(lambda: theirs.fit(X, y), least=3))
    assert ours.n_iter_ == theirs.n_iter_ == epochs
    return times, [ours.loss_, theirs.loss_, float(with_jax()[1][-1])]


def main(data):
    rows = []
    for sizes, n_rows, batch, epochs in CASES:
        (ours, sklearn, scan), losses = measure(sizes, n_rows, batch, epochs)
        times = [1e3 * ours, 1e3 * sklearn, 1e3 * scan, sklearn / ours, scan / ours]
        final = " ".join(f"{loss:.3f}" for loss in losses)
        rows.append([shape_name(sizes, n_rows), batch, epochs, *times, final])
    over_sklearn, over_jax = (geometric_mean(row[column] for row in rows) for column in (6, 7))
    show(
        "Whole fit, float32, milliseconds",
        [
            "Layers x rows",
            "Batch",
            "Epochs",
            "brisknet",
            "scikit-learn",
            "JAX",
            "Ratio",
            "To JAX",
            "Last losses",
        ],
        rows,
        f"Geometric means: {over_sklearn:.1f}x scikit-learn (target 8), {over_jax:.1f}x JAX "
        "(target 2).",
    )
