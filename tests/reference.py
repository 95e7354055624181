"""The network's mathematics in plain float64 NumPy: the oracle for the kernels."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit, log_softmax, softmax

from brisknet.kernels.codes import LEVEL, RAMP

ACTIVATIONS = {
    "identity": (lambda z: z, np.ones_like),
    "relu": (lambda z: np.maximum(z, 0), lambda y: y > 0),
    "tanh": (np.tanh, lambda y: 1 - y**2),
    "logistic": (expit, lambda y: y * (1 - y)),
}


def expand(X, units):
    columns = []
    for kind, column, origin, slope, low, high in units:
        x = X[:, int(column)]
        if kind == RAMP:
            columns.append(np.clip((np.nan_to_num(x) - origin) * slope, low, high))
        else:
            columns.append(np.where(x == origin if kind == LEVEL else np.isnan(x), high, low))
    return np.column_stack(columns)


def forward(network, X, weights=None):
    weights = np.asarray(network.weights if weights is None else weights, float)
    X = np.asarray(X, float)
    values = [X if network.units is None else expand(X, network.units)]
    for layer, (matrix, biases) in zip(network.layers, network.unpack(weights), strict=True):
        if layer.kind == "rbf":
            apart = cdist(values[-1], matrix)
            is_plain = layer.activation == "distance"
            values.append(-apart if is_plain else np.exp(-0.5 * (apart / np.exp(biases)) ** 2))
        else:
            values.append(ACTIVATIONS[layer.activation][0](values[-1] @ matrix + biases))
    return values


def distance_gradients(x, centres, rates):
    """Both gradients of the sum of rate x squared distance / 2."""
    pulls = (np.asarray(x, float)[:, None] - centres) * rates[..., None]
    return pulls.sum(axis=1), -pulls.sum(axis=0)


def loss_and_gradient(network, X, Y, loss, row_weights=None, alpha=0.0, weights=None):
    weights = np.asarray(network.weights if weights is None else weights, float)
    row_weights = np.ones(len(X)) if row_weights is None else row_weights
    values = forward(network, X, weights)
    out = values[-1]
    if loss == "squared_error":
        losses, delta = 0.5 * (out - Y) ** 2, out - Y
    elif loss == "softmax_cross_entropy":
        losses, delta = -Y * log_softmax(out, axis=1), softmax(out, axis=1) - Y
    else:
        losses, delta = np.logaddexp(0, out) - Y * out, expit(out) - Y
    total, delta, parts = row_weights @ losses.sum(axis=1), delta * row_weights[:, None], []
    for i, (matrix, biases) in reversed(list(enumerate(network.unpack(weights)))):
        if network.layers[i].kind == "rbf":
            y, by_width = values[i + 1], []
            if network.layers[i].activation == "distance":
                rates = np.divide(delta, y, out=np.zeros_like(y), where=y != 0)
            else:
                rates = -delta * y / np.exp(2 * biases)
                by_width = -(rates * cdist(values[i], matrix, "sqeuclidean")).sum(axis=0)
            delta, by_centres = distance_gradients(values[i], matrix, rates)
            parts = [by_centres.ravel(), by_width, *parts]
            continue
        delta = delta * ACTIVATIONS[network.layers[i].activation][1](values[i + 1])
        parts = [(values[i].T @ delta + alpha * matrix).ravel(), delta.sum(axis=0), *parts]
        total += 0.5 * alpha * np.sum(matrix**2)
        delta = delta @ matrix.T
    return total / row_weights.sum(), np.concatenate(parts) / row_weights.sum()


def gauss_newton(network, X, loss, row_weights):
    """The mean of J'HJ, with J by complex-step derivatives of the outputs."""
    weights, columns = network.weights.astype(float), []
    inputs = np.asarray(X, float) if network.units is None else expand(X, network.units)
    functions = {
        "identity": lambda z: z,
        "relu": lambda z: np.where(z.real > 0, z, 0),
        "tanh": np.tanh,
        "logistic": lambda z: 1 / (1 + np.exp(-z)),
    }
    for nudge in np.eye(len(weights)) * 1e-30j:
        y = inputs
        for layer, (w, b) in zip(network.layers, network.unpack(weights + nudge), strict=True):
            if layer.kind == "dense":
                y = functions[layer.activation](y @ w + b)
            else:
                squares = np.square(y[:, None] - w).sum(axis=-1)
                y = np.exp(-0.5 * squares / np.exp(2 * b)) if len(b) else -np.sqrt(squares)
        columns.append(y.imag * 1e30)
    J, out = np.stack(columns, axis=-1), y.real
    if loss == "softmax_cross_entropy":
        p = softmax(out, axis=1)[..., None]
        HJ = p * (J - (p * J).sum(axis=1, keepdims=True))
    else:
        HJ = J if loss == "squared_error" else J * (expit(out) * expit(-out))[..., None]
    shares = (row_weights / row_weights.sum())[:, None, None]
    return np.tensordot(J * shares, HJ, [(0, 1), (0, 1)])


def shuffled(rows, seed):
    """The inside-out Fisher-Yates shuffle on the top bits of SplitMix64."""
    order = []
    for i in range(len(rows)):
        bits = seed = (seed + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        j = (bits >> 32) * (i + 1) >> 32
        order.append(i)
        order[i], order[j] = order[j], i
    return np.asarray(rows)[order]
