"""The same work as `gpu.py` times, in PyTorch and JAX."""

from importlib.util import find_spec

import numpy as np
import torch

from brisknet.gpu import card

RATE, DECAY, FOLDS = 0.01, 0.01, 5


def synchronised(function, *args):
    def call():
        function(*args)
        if torch.cuda.is_available():
            torch.cuda.synchronize()

    return call


def _has_jax_on(device):
    return find_spec("jax") and (_jax()[0].default_backend() == "cpu") == (device.type == "cpu")


def _jax():
    import jax

    jax.config.update("jax_default_matmul_precision", "highest")
    return jax, jax.numpy


def gradient_peers(network, data, device):
    """Like ours, each takes weights from the host and returns the loss and gradient to it."""

    def loss(weights, x, y, tanh):
        at = 0
        for n_in, n_out in shapes:
            x = tanh(x) if at else x
            block = weights[at : at + (n_in + 1) * n_out].reshape(n_in + 1, n_out)
            x, at = x @ block[:-1] + block[-1], at + (n_in + 1) * n_out
        return ((x - y) ** 2).sum() / (2 * len(x))

    shapes = [matrix.shape for matrix, _ in network.unpack(network.weights)]
    X, Y = (torch.tensor(array, device=device) for array in (data.X, data.Y))
    torch.compiler.reset()
    compiled = torch.compile(loss, dynamic=False, backend="inductor" if X.is_cuda else "eager")

    def by_torch():
        weights = torch.tensor(network.weights, device=device, requires_grad=True)
        value = compiled(weights, X, Y, torch.tanh)
        value.backward()
        return value.item(), weights.grad.cpu().numpy()

    yield "torch.compile", by_torch
    if _has_jax_on(device):
        jax, jnp = _jax()
        both = jax.jit(jax.value_and_grad(lambda w, x, y: loss(w, x, y, jnp.tanh)))
        x, y = jnp.asarray(data.X), jnp.asarray(data.Y)
        yield "JAX", lambda: jax.device_get(both(network.weights, x, y))


def population_peers(X, y, widths, batch_rows, device):
    """Each trains all folds and widths under AdamW, with the held-out loss after every epoch.

    Unlike our search, they keep no average of the weights, and train no final model.
    """
    rng, widest, n_classes = np.random.default_rng(0), max(widths), y.max() + 1
    folds = rng.permutation(len(y))[: len(y) // FOLDS * FOLDS].reshape(FOLDS, -1)
    test = np.tile(folds, (len(widths), 1))
    train = np.tile([np.delete(folds, n, 0).ravel() for n in range(FOLDS)], (len(widths), 1))
    masks = (np.arange(widest) < np.repeat(widths, FOLDS)[:, None]).astype("f")
    shapes = (X.shape[1], widest), (widest,), (widest, n_classes), (n_classes,)
    start = [rng.uniform(-0.2, 0.2, (len(masks), *shape)).astype("f") for shape in shapes]
    batch_rows = min(batch_rows, train.shape[1])
    given = X, y, train, test, masks, start, batch_rows, train.shape[1] // batch_rows
    yield "torch.func.vmap, CUDA graph", _torch_population(*given, device)
    if _has_jax_on(device):
        yield "JAX vmap", _jax_population(*given)


def _graphed(step):
    torch.cuda.synchronize()
    with card.on_lane(0):
        replay = card.captured(step, 1)
    torch.cuda.synchronize()
    return replay


def _torch_population(X, y, train, test, masks, start, batch_rows, n_steps, device):
    X, y, train, test, masks = (torch.tensor(a, device=device) for a in (X, y, train, test, masks))
    weights = [torch.tensor(part, device=device) for part in start]
    optimiser = torch.optim.AdamW(
        weights, RATE, weight_decay=DECAY, fused=True, capturable=X.is_cuda
    )
    picks = train[:, :batch_rows].clone()

    def loss(w, mask, x, labels):
        logits = (torch.relu(x @ w[0] + w[1]) * mask) @ w[2] + w[3]
        return torch.nn.functional.cross_entropy(logits, labels)

    def step():
        slopes = torch.vmap(torch.func.grad(loss))(weights, masks, X[picks], y[picks])
        for part, slope in zip(weights, slopes, strict=True):
            part.grad = slope.contiguous()
        optimiser.step()

    replay = _graphed(step) if X.is_cuda else step

    def run(epochs):
        for _ in range(epochs):
            order = train.gather(1, torch.rand(train.shape, device=device).argsort(dim=1))
            for batch in order.split(batch_rows, dim=1)[:n_steps]:
                picks.copy_(batch)
                replay()
            losses = torch.vmap(loss)(weights, masks, X[test], y[test]).cpu().numpy()
        return losses.reshape(-1, FOLDS).mean(axis=1)

    return run


def _jax_population(X, y, train, test, masks, start, batch_rows, n_steps):
    jax, jnp = _jax()
    X, y, train, test, masks = map(jnp.asarray, (X, y, train, test, masks))

    def loss(w, mask, rows):
        logits = (jax.nn.relu(X[rows] @ w[0] + w[1]) * mask) @ w[2] + w[3]
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), y[rows, None], 1).mean()

    @jax.jit
    @jax.vmap
    def epoch(state, key, mask, rows, held_out):
        def step(state, batch):
            w, m, v, t = state
            g, t = jax.grad(loss)(w, mask, batch), t + 1
            m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, g)
            v = jax.tree.map(lambda v, g: 0.99 * v + 0.01 * g * g, v, g)
            rate = RATE * jnp.sqrt(1 - 0.99**t) / (1 - 0.9**t)
            w = jax.tree.map(
                lambda w, m, v: w * (1 - RATE * DECAY) - rate * m / (jnp.sqrt(v) + 1e-8), w, m, v
            )
            return (w, m, v, t), None

        order = jax.random.permutation(key, rows)[: n_steps * batch_rows].reshape(n_steps, -1)
        state, _ = jax.lax.scan(step, state, order)
        return state, loss(state[0], mask, held_out)

    def run(epochs):
        zeros = [np.zeros_like(part) for part in start]
        state = start, zeros, zeros, np.zeros(len(masks), "f")
        for number in range(epochs):
            keys = jax.random.split(jax.random.key(number), len(masks))
            state, losses = epoch(state, keys, masks, train, test)
        return np.asarray(losses).reshape(-1, FOLDS).mean(axis=1)

    return run
