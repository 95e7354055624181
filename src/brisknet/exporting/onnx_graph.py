"""A model as an ONNX graph, with its encoding and its decoding inside."""

import json
from typing import Any

import numpy as np

from brisknet.core.network import Network, gaussian_rates
from brisknet.extras import needs_extra
from brisknet.kernels.codes import GAP, NEAR, RAMP
from brisknet.model import dates
from brisknet.model.cells import GAP_WORDS, numeric_codes
from brisknet.model.columns import Column
from brisknet.model.decoding import SQUASHED_RANGES, Decoding
from brisknet.model.encoding import Encoding
from brisknet.model.landmarks import CONTRAST
from brisknet.model.model import Model
from brisknet.model.table import Words
from brisknet.model.units import is_bin, without_idle_units
from brisknet.text import listed
from brisknet.version import __version__

with needs_extra("onnx", "onnx", user="ONNX export"):
    from onnx import ModelProto, helper, numpy_helper

_OPERATORS = {"relu": "Relu", "tanh": "Tanh", "logistic": "Sigmoid"}
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


class _Graph:
    """`graph.Add(x, y)` adds a node, and gives its result's name. Arrays become constants."""

    def __init__(self, taken: list[str]) -> None:
        self.nodes, self.constants, self.inputs, self.outputs = [], [], [], []  # type: ignore[var-annotated]
        self._taken = set(taken)

    def __getattr__(self, operator: str) -> Any:
        def add(*operands: Any, name: str = "", **attributes: Any) -> str:
            names = [
                self._constant(x) if isinstance(x, np.ndarray | np.generic) else x for x in operands
            ]
            result = self._fresh(name or f"{operator}_{len(self.nodes)}")
            self.nodes.append(helper.make_node(operator, names, [result], **attributes))
            return result

        return add

    def cast(self, x: str, dtype: Any) -> str:
        return self.Cast(x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def input(self, name: str, dtype: Any, width: int, meaning: str) -> str:
        self.inputs.append(_described(name, dtype, [width], meaning))
        return name

    def output(self, x: str, name: str, dtype: Any, *width: int) -> None:
        self.outputs.append(_described(self.Identity(x, name=name), dtype, [*width]))

    def _constant(self, array: Any) -> str:
        name = self._fresh(f"constant_{len(self.constants)}")
        self.constants.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def _fresh(self, name: str) -> str:
        while name in self._taken:  # A column may have any name.
            name += "_"
        return name


def _described(name: str, dtype: Any, widths: list[int], meaning: str = "") -> Any:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, ["rows", *widths], meaning)


def matrix_type(model: Model) -> np.dtype | None:
    """That of the one input of a model that was fitted on numbers with no names."""
    encoding = model.encoding
    if encoding.names is not None or any(c.kind in ("category", "date") for c in encoding.columns):
        return None
    centre, factor, _ = encoding.scaling.T
    fine = (np.abs(centre) * factor < 1000).all() and (np.abs(np.log10(factor)) < 25).all()
    return model.networks[0].dtype if fine else _FLOAT64


def input_names(encoding: Encoding) -> list[str]:
    names = encoding.names or [f"x{number}" for number in range(len(encoding.columns))]
    if "" in names:
        raise ValueError(f"Column {names.index('') + 1} has no name, and an ONNX input needs one.")
    return names


def _without_codes(g: _Graph, x: str, encoding: Encoding, dtype: np.dtype) -> str:
    for code in numeric_codes(encoding.missing):
        x = g.Where(g.Equal(x, dtype.type(code)), dtype.type(np.nan), x)
    return x


def _levels(g: _Graph, x: str, column: Column, encoding: Encoding) -> str:
    """ONNX cannot fold a text's case, so the usual spellings are listed."""
    words = ["", *column.levels, *GAP_WORDS, "NaN", "NaT", *encoding.missing]
    forms = (str, str.lower, str.upper, str.title, str.capitalize, "{}.0".format)
    keys = [*dict.fromkeys(form(word) for form in forms for word in words)]
    (codes,) = column.read(Words(np.arange(len(keys)), keys), encoding.missing)
    found = {
        "keys_strings": keys,
        "values_floats": codes,
        "default_float": float(len(column.levels)),
    }
    return g.cast(g.LabelEncoder(x, domain="ai.onnx.ml", **found), _FLOAT64)


def _slots(g: _Graph, model: Model) -> tuple[str, np.dtype]:
    encoding, lines = model.encoding, []
    if (dtype := matrix_type(model)) is not None:
        x = g.input("X", dtype, len(encoding.columns), "Rows by columns. NaN is a gap.")
        return _without_codes(g, x, encoding, dtype), dtype
    for name, column in zip(input_names(encoding), encoding.columns, strict=True):
        if column.kind == "category":
            x = g.input(
                name, object, 1, f"One of {listed(column.levels, 20)}. Empty text is a gap."
            )
            lines.append(_levels(g, x, column, encoding))
        elif column.kind == "date":
            lines.append(x := g.input(name, _FLOAT64, 1, "Seconds since 1970, UTC. NaN is a gap."))
            for cycle in column.cycles:
                turns = g.Div(x, np.float64(dates.CYCLES[cycle]))
                lines.append(g.Sub(turns, g.Floor(turns)))
        else:
            x = g.input(name, _FLOAT64, 1, "A number. NaN is a gap.")
            lines.append(_without_codes(g, x, encoding, _FLOAT64))
    return g.Concat(*lines, axis=1), _FLOAT64


def _scaled(g: _Graph, slots: str, encoding: Encoding, dtype: np.dtype) -> str:
    centre, factor, clip = encoding.scaling.T.astype(dtype)
    z = g.Mul(g.Sub(slots, centre), factor)
    if np.isinf(clip).all():
        return z
    size, finite = g.Abs(z), np.where(np.isinf(clip), 0, clip)
    bent = g.Mul(g.Sign(z), g.Sub(2 * finite, g.Div(finite * finite, size)))
    return g.Where(g.Greater(size, clip), bent, z)


def _units(g: _Graph, z: str, network: Network) -> tuple[str, np.ndarray]:
    """The input units by kind, and the order that this gives them."""
    if network.units is None:
        return z, np.arange(network.n_columns)
    units, gaps, parts, order = network.units, g.IsNaN(z), [], []
    filled = g.Where(gaps, network.dtype.type(0), z)
    if without_idle_units(network).units is None:
        return filled, np.arange(network.n_columns)
    kinds = np.where(is_bin(units), -1, units[:, 0])
    for kind in np.unique(kinds):
        order.append(own := np.flatnonzero(kinds == kind))
        _, slot, origin, slope, low, high = units[own].T.astype(network.dtype)
        x = g.Gather(
            gaps if kind == GAP else filled if kind <= RAMP else z, slot.astype(int), axis=1
        )
        if kind <= RAMP:
            x = g.Mul(g.Sub(x, origin), slope)
            parts.append(g.Min(g.Max(x, low), high) if kind < RAMP else x)
        else:
            parts.append(g.Where(x if kind == GAP else g.Equal(x, origin), high, low))
    return g.Concat(*parts, axis=1), np.concatenate(order)


def _squared_distances(g: _Graph, x: str, centres: np.ndarray) -> str:
    """By products in float64 about the centres' mean, which loses nothing that float32 has."""
    middle = centres.mean(axis=0, dtype=float)
    x, centres = g.Sub(g.cast(x, _FLOAT64), middle), centres - middle
    sums = g.Add(g.MatMul(x, -2 * centres.T), np.square(centres).sum(axis=1))
    return g.Max(g.Add(sums, g.ReduceSumSquare(x, axes=[1])), np.float64(0))


def _network(g: _Graph, z: str, network: Network) -> str:
    x, order = _units(g, z, network)
    for layer, (matrix, rest) in zip(network.layers, network.unpack(network.weights), strict=True):
        if layer.kind == "dense":
            x = g.Gemm(x, matrix[order], rest)
            x = getattr(g, _OPERATORS.get(layer.activation, "Identity"))(x)
        else:
            x = _squared_distances(g, x, matrix[:, order])
            if layer.activation == "gaussian":
                x = g.Exp(g.cast(g.Mul(x, gaussian_rates(rest)), network.dtype))
            else:
                x = g.cast(g.Neg(g.Sqrt(x)), network.dtype)
        order = np.arange(layer.size)
    return x


def _probabilities(g: _Graph, raw: str, decoding: Decoding, dtype: np.dtype) -> str:
    if decoding.squash is not None:
        low, high = map(dtype.type, SQUASHED_RANGES[decoding.squash])
        shares = g.Div(g.Sub(raw, low), high - low)
        if decoding.task == "multilabel":
            return shares
        shares = g.Add(shares, dtype.type(1e-30))
        return g.Div(shares, g.ReduceSum(shares, np.array([1])))
    if decoding.task == "multilabel":
        return g.Sigmoid(raw)
    return g.Softmax(
        g.Mul(raw, np.array([0, 1], dtype)) if decoding.n_outputs == 1 else raw, axis=1
    )


def label_array(decoding: Decoding) -> np.ndarray:
    """Every target's labels, as one of ONNX's types. Any that are not numbers become text."""
    labels = np.array(decoding.plain_labels, object)
    are_numbers = all(isinstance(label, int | float) for label in labels)
    if are_numbers and (numbers := np.array(labels.tolist())).dtype.kind in "bif":
        return numbers
    return np.array([*map(str, labels)], object)


def _decode(g: _Graph, raw: str, decoding: Decoding, dtype: np.dtype) -> None:
    count, flat = decoding.n_targets, np.array([-1])
    width = [count] * (count > 1)
    if decoding.task == "regression":
        values = g.Add(g.Mul(g.cast(raw, _FLOAT64), decoding.units[:, 1]), decoding.units[:, 0])
        g.output(values if width else g.Reshape(values, flat), "prediction", _FLOAT64, *width)
        return
    shares, labels = _probabilities(g, raw, decoding, dtype), label_array(decoding)
    if decoding.squash is None and decoding.loss == "binary_cross_entropy":
        numbers = g.cast(g.Greater(raw, dtype.type(decoding.logit)), np.int64)
    elif width or decoding.threshold is not None:
        seconds = shares if width else g.Gather(shares, np.array([1]), axis=1)
        numbers = g.cast(g.Greater(seconds, dtype.type(decoding.threshold or 0.5)), np.int64)
    else:
        numbers = g.ArgMax(raw, axis=1)
    numbers = g.Add(numbers, 2 * np.arange(count)) if width else g.Reshape(numbers, flat)
    g.output(g.Gather(labels, numbers), "prediction", labels.dtype, *width)
    g.output(shares, "probabilities", dtype, count if width else len(labels))


def _flag_ranges(g: _Graph, slots: str, encoding: Encoding, dtype: np.dtype) -> None:
    with np.errstate(over="ignore"):
        low, high = encoding.ranges.T.astype(dtype)
    inside = g.And(g.GreaterOrEqual(slots, low), g.LessOrEqual(slots, high))
    covered = g.cast(g.Or(inside, g.And(g.IsNaN(slots), encoding.gaps)), _FLOAT32)
    g.output(
        g.Less(g.ReduceMin(covered, axes=[1], keepdims=0), np.float32(1)), "out_of_range", bool
    )


def graph_of(model: Model) -> ModelProto:
    encoding, dtype = model.encoding, model.networks[0].dtype
    g = _Graph([] if matrix_type(model) is not None else input_names(encoding))
    slots, slot_type = _slots(g, model)
    z = g.cast(_scaled(g, slots, encoding, slot_type), dtype)
    raw, *others = (_network(g, z, network) for network in model.networks)
    if others:
        raw = g.Div(g.Sum(raw, *others), dtype.type(len(model.networks)))
    _decode(g, raw, model.decoding, dtype)
    _flag_ranges(g, slots, encoding, slot_type)
    if (marks := model.landmarks) is not None:
        apart, real = g.Neg(_network(g, z, marks.network)), dtype.type
        closeness = g.ReduceMean(g.Reciprocal(g.Add(apart, real(NEAR))), axes=[1], keepdims=0)
        remoteness = g.Mul(
            g.ReduceMin(apart, axes=[1], keepdims=0), g.Pow(closeness, real(CONTRAST))
        )
        g.output(g.Div(remoteness, real(marks.radius)), "novelty", dtype)
    graph = helper.make_graph(g.nodes, "brisknet", g.inputs, g.outputs, g.constants)
    sets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 2)]
    proto = helper.make_model(
        graph,
        opset_imports=sets,
        ir_version=8,
        producer_name="brisknet",
        producer_version=__version__,
    )
    about = {"targets": model.decoding.target_names}
    about |= {"classes": label_array(model.decoding).tolist()} if model.decoding.classes else {}
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in about.items()})
    return proto
