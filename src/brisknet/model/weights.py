"""A model as plain matrices on raw numbers, and a model from such matrices."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from brisknet.core.network import Network
from brisknet.kernels.codes import ACTIVATIONS
from brisknet.model.decoding import Decoding
from brisknet.model.encoding import Encoding, unscaled
from brisknet.model.model import Model
from brisknet.model.targets import fit_decoding
from brisknet.model.units import without_idle_units
from brisknet.text import listed


def _obstacle(network: Network, encoding: Encoding) -> str | None:
    if network.has_centres:
        return "has an RBF layer"
    if odd := [column.name for column in encoding.columns if column.kind in ("category", "date")]:
        return f"reads {listed(odd)} as categories or dates"
    if encoding.gaps.any() or encoding.missing:
        return "reads gaps"
    if without_idle_units(network).units is not None or np.isfinite(encoding.scaling[:, 2]).any():
        return "bins or clips its inputs. Fit it with numeric_bins=0 and clip=None"
    return None


def folded(network: Network, encoding: Encoding) -> Network:
    """In float64, with the scaling in its first layer, so that it reads raw numbers."""
    if obstacle := _obstacle(network, encoding):
        raise ValueError(f"Plain weights would not be exact, since this model {obstacle}.")
    network = without_idle_units(network).astype(np.dtype(float))
    (centre, factor, _), (matrix, biases) = (
        encoding.scaling.T,
        next(network.unpack(network.weights)),
    )
    matrix *= factor[:, None]
    biases -= np.einsum("i,ij->j", centre, matrix)
    return network


def plain_layers(model: Model) -> tuple[list[np.ndarray], list[np.ndarray]]:
    if not model.networks:
        raise ValueError("Plain weights are those of the float model. This one has its `integers`.")
    if len(model.networks) != 1:
        raise ValueError(
            "Plain weights are those of one float network. Search with ensemble=False."
        )
    network = folded(model.networks[0], model.encoding)
    if network.layers[-1].activation != "identity":
        raise ValueError("Plain weights would not be exact, since this model squashes its outputs.")
    matrices, biases = map(list, zip(*network.unpack(network.weights), strict=True))
    if model.decoding.task == "regression":
        matrices[-1] = matrices[-1] * model.decoding.units[:, 1]
        biases[-1] = model.decoding.in_units(biases[-1])
    return matrices, biases


def model_from(
    coefs: Sequence[Any],
    intercepts: Sequence[Any],
    activation: str,
    classes: Any,
    names: Sequence[str] | None,
    multilabel: bool,
) -> Model:
    matrices, biases = [*map(np.array, coefs)], [*map(np.array, intercepts)]
    if not len(matrices) == len(biases) > 0:
        raise ValueError(f"There are {len(matrices)} matrices, but {len(biases)} rows of biases.")
    if activation not in ACTIVATIONS:
        raise ValueError(f"activation must be one of {listed([*ACTIVATIONS])}, not {activation!r}.")
    sizes = [*matrices[0].shape[:1], *(part.size for part in biases)]
    for number, (matrix, part) in enumerate(zip(matrices, biases, strict=True)):
        if matrix.shape != (wanted := (*sizes[number : number + 2],)) or part.ndim != 1:
            raise ValueError(
                f"Layer {number} has weights of shape {matrix.shape}, where {wanted} would fit. "
                "Give (inputs, outputs): PyTorch's need transposing."
            )
    dtype = "float32" if all(matrix.dtype == np.float32 for matrix in matrices) else "float64"
    decoding = Decoding("regression", units=np.tile([0.0, 1.0], (sizes[-1], 1)))
    if multilabel:
        decoding = fit_decoding([np.arange(2)] * sizes[-1], None, False)
    elif classes is not None:
        decoding, matrices[-1], biases[-1] = _for_classes(classes, matrices[-1], biases[-1])
    flat = np.concatenate([a.ravel() for pair in zip(matrices, biases, strict=True) for a in pair])
    if not np.isfinite(flat).all():
        raise ValueError("A weight is NaN or infinite.")
    network = Network([*sizes[:-1], len(biases[-1])], activation, weights=flat, dtype=dtype)
    if names is not None and not len({*names}) == len(names) == sizes[0]:
        raise ValueError(f"feature_names must be {sizes[0]} different names.")
    return Model(unscaled(sizes[0], names), (network,), decoding)


def _for_classes(
    classes: Any, matrix: np.ndarray, biases: np.ndarray
) -> tuple[Decoding, np.ndarray, np.ndarray]:
    """With the outputs in the order of the sorted classes, and only one for two."""
    labels = np.asarray(classes)
    decoding = fit_decoding([labels.ravel()], None, False)
    if (len(labels), len(biases)) == (2, 1):
        matrix, biases = np.c_[0 * matrix, matrix], np.r_[0 * biases, biases]
    if not labels.shape == decoding.classes[0].shape == biases.shape:
        raise ValueError(f"classes must be {max(len(biases), 2)} different labels.")
    matrix, biases = matrix[:, order := np.argsort(labels)], biases[order]
    if len(labels) == 2:
        matrix, biases = np.diff(matrix), np.diff(biases)
    return decoding, matrix, biases
