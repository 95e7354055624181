"""The network that training starts from."""

import numpy as np

from brisknet.core.backend import Dataset
from brisknet.core.initial import glorot, nguyen_widrow
from brisknet.core.network import Network
from brisknet.model.decoding import SQUASHED_RANGES, Decoding
from brisknet.model.encoding import Encoding
from brisknet.model.model import Model
from brisknet.model.summary import Summary
from brisknet.model.units import input_units, unit_ranges
from brisknet.training import defaults
from brisknet.training.data import scaled
from brisknet.training.recipe import SECOND_ORDER, Recipe


def first_stage(encoding: Encoding, summary: Summary, n_bins: int, data: Dataset) -> np.ndarray:
    quantiles = scaled(encoding, summary.quantiles.T, data.Y.dtype, 1).T
    units = input_units(encoding, summary, quantiles, n_bins)
    return units if data.peers.are_alike else data.peers.share(units)


def blank_network(
    recipe: Recipe,
    encoding: Encoding,
    summary: Summary,
    decoding: Decoding,
    data: Dataset,
    is_streaming: bool,
) -> Network:
    """The layers and input units that a recipe means for these rows, with weights of 0."""
    n_rows = data.n_rows
    n_bins = defaults.bin_count(recipe, n_rows, encoding.n_numbers)
    units = first_stage(encoding, summary, n_bins, data)
    if recipe.has_gaussians and is_streaming and n_rows < 256:
        n_rows = 3000  # Later batches cannot add centres.
    elif recipe.has_gaussians and decoding.task == "classification":
        # A rare class has few rows to place centres by. The labels' entropy measures that.
        shares = data.class_totals(0, len(decoding.classes[0]), weighted=False) / n_rows
        entropy = -(shares * np.log(shares + 1e-30)).sum() / np.log(len(shares))
        n_rows = round(n_rows * max(entropy, 0.05))
    hidden = defaults.layers(recipe, n_rows, units, decoding.n_outputs)
    return Network(
        [len(encoding.scaling), *(size for size, _ in hidden), decoding.n_outputs],
        [activation for _, activation in hidden],
        _last_activation(recipe, decoding),
        units=units,
        init="zeros",
        dtype=recipe.dtype,
    )


def _last_activation(recipe: Recipe, decoding: Decoding) -> str:
    if recipe.has_class_centres:
        return "distance"
    return recipe.squash(decoding.task == "regression") or "identity"


def starting_weights(
    recipe: Recipe,
    network: Network,
    encoding: Encoding,
    decoding: Decoding,
    data: Dataset,
    constant_output: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Random ones. An RBF layer's are set later, from the rows that it is to train on."""
    units = network.units
    assert units is not None
    smooth = recipe.solver in SECOND_ORDER and recipe.activation in SQUASHED_RANGES
    gentle = recipe.init == "auto" and smooth and not network.has_centres
    if gentle or recipe.init == "nguyen_widrow":
        extremes = scaled(encoding, encoding.ranges.T, data.Y.dtype, 1).T
        weights = nguyen_widrow(network, rng, unit_ranges(units, extremes))
        # At full strength, long second-order steps drive some units into saturation for good.
        weights /= 2 if gentle else 1
    else:
        weights = glorot(network, rng)
    layers = list(network.unpack(weights))
    if gentle:
        layers[-1][0][:] *= 0.6
    # No gradient reaches the weights of a constant column. At 0, its other values have no effect.
    constant = ~(encoding.ranges[:, 0] < encoding.ranges[:, 1])
    if network.layers[0].kind == "dense":
        layers[0][0][constant[units[:, 1].astype(np.intp)]] = 0
    if network.layers[-1].activation == "identity":
        layers[-1][1][:] = constant_output
    if decoding.task == "regression":  # A constant target is then predicted exactly.
        fixed = np.equal(*data.peers.extremes(data.Y))
        layers[-1][0][:, fixed] = layers[-1][1][fixed] = 0
    return network.checked(weights)


def continued_network(recipe: Recipe, model: Model) -> Network:
    network, *others = model.networks
    if others:
        raise ValueError("A blend of networks cannot train on. Search with ensemble=False.")
    *hidden, last = network.layers
    sizes = [layer.size for layer in hidden]
    if hidden and hidden[-1].activation == "gaussian":
        count = recipe.n_centers  # New classes may have brought more.
        same = (isinstance(count, str) or count <= sizes[-1]) and recipe.learn_metric == (
            len(sizes) > 1
        )
    else:
        same = defaults.given_sizes(recipe) in (None, sizes) and all(
            recipe.activation in ("auto", layer.activation) for layer in hidden
        )
    if not same or last.activation != _last_activation(recipe, model.decoding):
        raise ValueError(
            "A fit cannot continue with other layers, activations or loss. Start anew."
        )
    return network


def constant_weights(network: Network, decoding: Decoding, data: Dataset) -> np.ndarray:
    """The best that a network can do without its inputs."""
    weights, last = np.zeros(network.n_weights), network.layers[-1].activation
    if last == "distance":  # Each centre lies as far from 0 as its class is rare.
        logs = prior(decoding, data)
        list(network.unpack(weights))[-1][0][:, 0] = logs.max() - logs
        return weights
    if last == "identity":
        biases = prior(decoding, data)
    else:
        low, high = SQUASHED_RANGES[last]
        means = data.peers.mean(decoding.wanted_outputs(data.Y), data.weights)
        biases = np.log((means - low + 1e-4) / (high - means + 1e-4)) / (high - low)
    weights[-len(biases) :] = biases
    return weights


def prior(decoding: Decoding, data: Dataset) -> np.ndarray:
    """The best constant output, so that a rare class does not start at even odds."""
    if decoding.task == "regression":
        return np.zeros(decoding.n_outputs)
    counts = [data.class_totals(i, len(labels)) for i, labels in enumerate(decoding.classes)]
    logs = np.log([count / count.sum() + 1e-4 for count in counts])
    return (
        logs[0] - logs.mean()
        if decoding.loss == "softmax_cross_entropy"
        else logs[:, 1] - logs[:, 0]
    )
