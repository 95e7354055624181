"""Loss and gradient of a tanh network, beside NumPy, PyTorch and JAX."""

from statistics import geometric_mean

import jax
import jax.numpy as jnp
import numpy as np
import torch
from common import seconds, shape_name, show
from threadpoolctl import threadpool_limits

import brisknet as bn

SMALL = [
    ((13, 10, 1), 506),
    ((16, 30, 2), 1200),
    ((16, 30, 2), 200_000),
    ((54, 100, 7), 20_000),
    ((16, 64, 32, 32, 5), 20_000),
]
WIDE = [((784, 128, 10), 5000), ((256, 1024, 1024, 10), 2048), ((300, 500, 200, 3), 10_000)]


def with_numpy(layers, X, Y):
    def run():
        values = [X]
        for matrix, biases in layers:
            z = values[-1] @ matrix
            z += biases
            values.append(np.tanh(z, out=z))
        delta = values[-1] - Y
        loss, gradient = 0.5 * np.vdot(delta, delta) / len(X), []
        delta /= len(X)
        for i in reversed(range(len(layers))):
            y = values[i + 1]
            delta *= np.subtract(1, np.square(y, out=y), out=y)
            gradient = [values[i].T @ delta, ones @ delta, *gradient]
            if i:
                delta = delta @ layers[i][0].T
        return loss, gradient

    ones = np.ones(len(X), np.float32)
    return run


def with_torch(layers, X, Y, compiled):
    weights = [torch.tensor(part, requires_grad=True) for layer in layers for part in layer]
    X, Y = torch.from_numpy(X), torch.from_numpy(Y)

    def loss(x, y, *weights):
        for matrix, biases in zip(weights[::2], weights[1::2], strict=True):
            x = torch.tanh(torch.addmm(biases, x, matrix))
        return 0.5 * ((x - y) ** 2).sum() / len(x)

    if compiled:
        torch.compiler.reset()
        loss = torch.compile(loss, dynamic=False)

    def run():
        value = loss(X, Y, *weights)
        return value.detach(), torch.autograd.grad(value, weights)

    return run


def with_jax(layers, X, Y):
    def loss(layers, x, y):
        for matrix, biases in layers:
            x = jnp.tanh(x @ matrix + biases)
        return 0.5 * jnp.sum((x - y) ** 2) / len(x)

    step, args = jax.jit(jax.value_and_grad(loss)), jax.device_put((layers, X, Y))
    return lambda: jax.block_until_ready(step(*args))


def best_over_threads(run):
    """Small problems can be faster on one thread, so peers get the better of the two."""
    times, before = [seconds(run)], torch.get_num_threads()
    with threadpool_limits(1):
        torch.set_num_threads(1)
        times.append(seconds(run, budget=0.2, least=2))
    torch.set_num_threads(before)
    return min(times)


def measure(sizes, n_rows):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, sizes[0]), np.float32)
    Y = rng.uniform(-1, 1, (n_rows, sizes[-1])).astype(np.float32)
    network = bn.Network(sizes, "tanh", "tanh", random_state=0)
    objective = bn.Objective(network, X, Y)
    layers = list(network.unpack(network.weights))
    peers = [
        with_numpy(layers, X, Y),
        with_torch(layers, X, Y, compiled=False),
        with_torch(layers, X, Y, compiled=True),
        with_jax(layers, X, Y),
    ]
    loss, gradient = objective(network.weights)
    for peer in peers:
        value, parts = peer()
        flat = np.concatenate([np.ravel(part) for part in jax.tree.leaves(parts)])
        assert abs(float(value) - loss) < 1e-3 * loss
        assert np.abs(flat - gradient).max() < 1e-3 * np.abs(gradient).max()
    times = [*map(best_over_threads, peers[:3]), seconds(peers[3])]
    return seconds(lambda: objective(network.weights)), times


def blas_rate():
    a, out = np.ones((2048, 2048), np.float32), np.empty((2048, 2048), np.float32)
    b = a.copy()
    return 2 * 2048**3 / seconds(lambda: np.matmul(a, b, out=out), budget=1.5)


def main(data):
    rows, ratios, blas = [], [], blas_rate()
    for sizes, n_rows in SMALL + WIDE:
        ours, times = measure(sizes, n_rows)
        products = np.multiply(sizes[:-1], sizes[1:])
        rate = 2 * n_rows * (3 * products.sum() - products[0]) / ours
        ratios.append(min(times) / ours)
        micros = [1e6 * time for time in (ours, *times)]
        rows.append([shape_name(sizes, n_rows), *micros, ratios[-1], f"{rate / blas:.0%}"])
    small = ratios[: len(SMALL)]
    show(
        "Loss and gradient, float32, microseconds",
        ["Layers x rows", "brisknet", "NumPy", "PyTorch", "compiled", "JAX", "Ratio", "Of BLAS"],
        rows,
        f"Under 10,000 weights: geometric mean {geometric_mean(small):.2f}x (target 4), "
        f"least {min(small):.2f}x (target 2).",
        f"Wider: targets 1x, and 85% of BLAS, which does {blas / 1e9:.0f} GFLOP/s here.",
    )
