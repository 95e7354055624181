"""The network that training starts from."""

import numpy as np

from brisknet.core.backend import Dataset
from brisknet.core.network import Network
from brisknet.model.decoding import Decoding
from brisknet.model.encoding import Encoding
from brisknet.model.model import Model
from brisknet.model.summary import Summary
from brisknet.model.units import input_units
from brisknet.training import defaults
from brisknet.training.data import scaled
from brisknet.training.recipe import Recipe


def starting_network(
    recipe: Recipe,
    encoding: Encoding,
    summary: Summary,
    decoding: Decoding,
    data: Dataset,
    rng: np.random.Generator,
) -> Network:
    n_numbers = sum(column.kind != "category" for column in encoding.slot_columns)
    n_bins = defaults.bin_count(recipe, len(data), n_numbers)
    quantiles = scaled(encoding, summary.quantiles.T, data.Y.dtype, 1).T
    units = input_units(encoding, summary, quantiles, n_bins)
    sizes = [len(encoding.scaling), *defaults.hidden_sizes(recipe, len(data)), decoding.n_outputs]
    network = Network(sizes, recipe.activation, units=units, random_state=rng, dtype=recipe.dtype)
    layers = list(network.unpack(network.weights))
    # No gradient reaches the weights of a constant column. At 0, its other values have no effect.
    constant = ~(encoding.ranges[:, 0] < encoding.ranges[:, 1])
    layers[0][0][constant[units[:, 1].astype(np.intp)]] = 0
    layers[-1][1][:] = _prior(decoding, data)
    if decoding.task == "regression":
        layers[-1][0][:, ~data.Y.any(axis=0)] = 0  # A constant target is then predicted exactly.
    return network


def continued_network(recipe: Recipe, model: Model) -> Network:
    (network,) = model.networks
    hidden = network.layers[:-1]
    sizes = [layer.size for layer in hidden]
    resized = not isinstance(recipe.hidden_layer_sizes, str) and sizes != defaults.hidden_sizes(
        recipe, 0
    )
    if resized or any(layer.activation != recipe.activation for layer in hidden):
        raise ValueError(
            "A fit cannot continue with other layers or another activation. Start anew."
        )
    return network


def _prior(decoding: Decoding, data: Dataset) -> np.ndarray:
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
