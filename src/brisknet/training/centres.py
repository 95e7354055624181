"""An RBF network's start, from its training rows: a metric, centres, widths and a linear solve."""

import numpy as np

from brisknet.core.backend import Dataset, ThreadBackend
from brisknet.core.network import Network
from brisknet.kernels.codes import RAMP
from brisknet.model.decoding import Decoding
from brisknet.model.units import is_bin
from brisknet.training.kmeans import Clusters, distance_layer, kmeans, kmeans_by_class, mean, means
from brisknet.training.ridge import ridge
from brisknet.training.sample import Sample, sample

# Logits differ by no more than their centres lie apart, and at first the class means are close.
_CLASS_SPREAD = 2.5


def placed(
    network: Network,
    decoding: Decoding,
    data: Dataset,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Network:
    """A network with random weights, with those of its RBF layer, and around it, set from rows."""
    network = network.with_weights(network.weights)
    if network.layers[-1].activation == "distance":
        rows = sample(data, decoding, 2000, max(network.widths), rng, n_jobs)
        centres, _ = list(network.unpack(network.weights))[-1]
        centres[:] = _CLASS_SPREAD * means(
            rows.features(network, -1), rows.weights, rows.classes, len(centres)
        )
        return network
    count = network.widths[-2]
    rows = sample(data, decoding, max(8 * count, 3000), max(network.widths), rng, n_jobs)
    *metric, (centres, log_widths), _ = network.unpack(network.weights)
    if metric:
        metric[0][0][:], metric[0][1][:] = _metric(network, rows, rng), 0
    points = rows.features(network, -2)
    clusters = kmeans_by_class(points, rows.weights, rows.classes, count, rng, n_jobs)
    centres[:], log_widths[:] = clusters.centres, np.log(widths(clusters, points, rows))
    return with_solved_outputs(network, decoding, rows)


def unit_scales(units: np.ndarray, inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Factors that give numbers equal variance, within bounds, and constant inputs none."""
    deviations = np.sqrt(mean(np.square(inputs - mean(inputs, weights)), weights))
    is_value = (units[:, 0] == RAMP) & ~is_bin(units)
    return np.where(is_value, 1 / np.maximum(deviations, 0.2), 1) * (np.ptp(inputs, axis=0) > 0)


def _metric(network: Network, rows: Sample, rng: np.random.Generator) -> np.ndarray:
    """Scales the inputs, and leaves their bins for training to bring in.

    Of more inputs than it has outputs, it keeps the directions in which clusters differ.
    """
    assert network.units is not None
    used, size = ~is_bin(network.units), network.widths[1]
    inputs = rows.inputs(network.units[used])
    scales = unit_scales(network.units[used], inputs, rows.weights)
    matrix = np.zeros((len(used), size))
    if size == len(scales):
        matrix[used] = np.diag(scales)
        return matrix
    some = slice(None, None, len(inputs) // 1000 + 1)
    inputs = inputs[some] * scales.astype(inputs.dtype)
    centres = kmeans(inputs, rows.weights[some], size + 1, rng, rows.n_jobs).centres
    basis = centres[1:] - centres[0] + rng.normal(0, 1e-3, (size, len(scales)))
    for number, direction in enumerate(basis):  # Gram-Schmidt.
        direction /= np.sqrt(np.square(direction).sum())
        rest = basis[number + 1 :]
        rest -= np.einsum("ij,j->i", rest, direction)[:, None] * direction
    matrix[used] = basis.T * scales[:, None]
    return matrix


def widths(clusters: Clusters, points: np.ndarray, rows: Sample) -> np.ndarray:
    """Wide enough to cover a cluster and reach its neighbours, and never 0."""
    spread = np.average(clusters.gaps(points), weights=rows.weights)
    apart = -distance_layer(clusters.centres).predict(clusters.centres, rows.n_jobs)
    apart[apart <= 1e-5 * np.abs(points).max()] = np.inf  # Copies, to rounding.
    neighbours = np.nan_to_num(apart.min(axis=1), posinf=0)
    own = np.sqrt(spread + np.square(neighbours, dtype=float))
    return np.sqrt(own * np.median(own)) if own.min() > 1e-6 else np.ones(len(own))


def with_solved_outputs(network: Network, decoding: Decoding, rows: Sample) -> Network:
    """For classes, least squares gives probabilities, which one factor turns into logits."""
    targets, regression = rows.Y, decoding.task == "regression"
    if decoding.loss == "softmax_cross_entropy":
        targets = (np.arange(decoding.n_outputs) == targets).astype(targets.dtype)
    features = rows.features(network, -1)
    centre = 0.0 if regression else 0.5
    matrix, biases = ridge(features.copy(), targets - centre, rows.weights, rows.n_jobs)
    last = Network(matrix.shape, weights=np.r_[matrix.ravel(), biases], dtype=network.dtype)
    factor = 1.0
    if not regression:
        data = Dataset(features, rows.Y, rows.weights)
        backend = ThreadBackend(last, data, decoding.loss, rows.n_jobs)
        factor = min((2, 3.5, 6, 11), key=lambda factor: backend.loss(factor * last.weights))
    return network.with_weights(np.r_[network.weights[: -last.n_weights], factor * last.weights])
