"""A `Model` as settings and arrays, and back with every part checked. See docs/model-file.md."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from brisknet.core.network import Network
from brisknet.kernels.codes import RAMP
from brisknet.model import dates
from brisknet.model.columns import KINDS, Column
from brisknet.model.decoding import SQUASHED_RANGES, TASKS, Decoding
from brisknet.model.encoding import Encoding
from brisknet.model.landmarks import Landmarks
from brisknet.model.model import Model

_COLUMN_KEYS = [field.name for field in fields(Column)]
_MARKS = ("points", "units", "classes", "rows", "spreads")


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _pack_labels(labels: np.ndarray) -> dict[str, Any]:
    kind = labels.dtype.kind
    values = (
        labels.astype(np.int64)
        if kind in "Mm"
        else np.char.decode(labels, "latin-1")
        if kind == "S"
        else labels
    ).tolist()
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    if odd := [value for value in values if not isinstance(value, str | int | float)]:
        raise ValueError(
            f"Labels of type {type(odd[0]).__name__} cannot be saved. Use text or numbers."
        )
    name = {"U": "str", "T": "str", "S": "bytes"}.get(kind, labels.dtype.name)
    return {"dtype": name, "values": values}


def _unpack_labels(packed: dict[str, Any]) -> np.ndarray:
    dtype, values = np.dtype(packed["dtype"]), list(packed["values"])
    _require(dtype.kind in "biufOUSMm" and dtype.itemsize <= 16, "the labels have an unknown type")
    _require(all(isinstance(value, str | int | float) for value in values), "a label is not plain")
    _require(len(set(values)) == len(values) >= 2, "a target needs two or more distinct labels")
    return np.char.encode(values, "latin-1") if dtype.kind == "S" else np.array(values, dtype)


def _pack_column(column: Column) -> dict[str, Any]:
    own = vars(column)  # Its fields, and then any cached property.
    return own.copy() if len(own) == len(_COLUMN_KEYS) else {key: own[key] for key in _COLUMN_KEYS}


def pack(model: Model) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    encoding, decoding = model.encoding, model.decoding
    units = {"units": dict(encoding.file_units)} if encoding.file_units else {}
    settings: dict[str, Any] = {
        "columns": [*map(_pack_column, encoding.columns)],
        "missing": encoding.missing,
        "file": {"decimal": encoding.file_decimal, "width": encoding.file_width} | units,
        "networks": [[layer._asdict() for layer in network.layers] for network in model.networks],
        "task": decoding.task,
        "targets": decoding.names,
        "classes": [_pack_labels(labels) for labels in decoding.classes],
        "threshold": None if decoding.threshold is None else float(decoding.threshold),
    }
    arrays: dict[str, Any] = {
        "scaling": encoding.scaling,
        "ranges": encoding.ranges,
        "gaps": encoding.gaps,
    }
    if decoding.task == "regression":
        arrays["target_units"] = decoding.units
    for number, network in enumerate(model.networks):
        arrays[f"weights.{number}"] = network.weights
        if network.units is not None:
            arrays[f"units.{number}"] = network.units
    if (marks := model.landmarks) is not None:
        settings["radius"] = marks.radius
        parts = marks.points, marks.network.units, marks.classes, marks.rows, marks.spreads
        arrays |= {f"landmarks.{name}": part for name, part in zip(_MARKS, parts, strict=True)}
    return settings, arrays


def _texts(items: Any, what: str) -> tuple[str, ...]:
    _require(
        isinstance(items, list) and all(isinstance(x, str) for x in items), f"{what} must be text"
    )
    _require(len(set(items)) == len(items), f"{what} must differ")
    return tuple(items)


def _array(arrays: dict[str, np.ndarray], name: str, dtype: type, *shape: int) -> np.ndarray:
    array = arrays[name]
    _require(array.dtype == dtype and array.shape == shape, f"{name} has the wrong type or shape")
    return array


def _column(entry: dict[str, Any]) -> Column:
    if entry["kind"] == "number" and entry["levels"] == entry["cycles"] == []:
        return Column(entry["name"])  # Most are, and there may be thousands.
    levels, cycles = _texts(entry["levels"], "levels"), _texts(entry["cycles"], "cycles")
    column = Column(
        entry["name"], entry["kind"], levels, bool(entry["pooled"]), entry["date_order"], cycles
    )
    _require(column.kind in KINDS, f"a column has the unknown kind {column.kind!r}")
    _require(column.date_order in (None, *dates.ORDERS), "a column has an unknown date order")
    _require(
        set(cycles) <= set(dates.CYCLES if column.kind == "date" else ()), "a cycle is unknown"
    )
    return column


def _encoding(settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Encoding:
    columns = tuple(map(_column, settings["columns"]))
    names: list[Any] = [column.name for column in columns]
    _require(
        names and (names == list(range(len(names))) or _texts(names, "column names")),
        "it has no columns",
    )
    n_slots = sum(column.n_slots for column in columns)
    scaling = _array(arrays, "scaling", np.float64, n_slots, 3)
    _require(
        np.isfinite(scaling[:, :2]).all() and (scaling[:, 1:] > 0).all(), "a scale is not valid"
    )
    ranges, gaps = (
        _array(arrays, "ranges", np.float64, n_slots, 2),
        _array(arrays, "gaps", np.bool_, n_slots),
    )
    decimal, width = settings["file"]["decimal"], settings["file"]["width"]
    _require(decimal in (None, ".", ","), "the decimal mark is unknown")
    missing = _texts(settings["missing"], "missing codes")
    units = tuple((name, str(unit)) for name, unit in settings["file"].get("units", {}).items())
    return Encoding(columns, missing, scaling, ranges, gaps, decimal, width, units)


def _decoding(settings: dict[str, Any], arrays: dict[str, np.ndarray], last: str) -> Decoding:
    task, classes = settings["task"], tuple(map(_unpack_labels, settings["classes"]))
    _require(task in TASKS, f"it has the unknown task {task!r}")
    units = np.empty((0, 2))
    if task == "regression":
        units = _array(arrays, "target_units", np.float64, len(arrays["target_units"]), 2)
        _require(
            len(units) and np.isfinite(units).all() and not classes, "the targets are not valid"
        )
    elif task == "classification":
        _require(len(classes) == 1, "a classifier needs one list of classes")
    else:
        _require(
            len(classes) > 1 and all(len(pair) == 2 for pair in classes), "labels must be pairs"
        )
    names = None if settings["targets"] is None else _texts(settings["targets"], "target names")
    _require(last in ("identity", "distance", *SQUASHED_RANGES), "the output is of an unknown kind")
    squash, centred = last if last in SQUASHED_RANGES else None, last == "distance"
    decoding = Decoding(task, names, classes, units, settings["threshold"], squash, centred)
    _require(names is None or len(names) == decoding.n_targets, "targets and their names differ")
    return decoding


def _network(
    layers: list[Any], n_slots: int, weights: np.ndarray, units: np.ndarray | None
) -> Network:
    _require(np.isfinite(weights).all(), "a weight is not finite")
    *hidden, last = (layer["activation"] for layer in layers)
    sizes = [n_slots, *(layer["size"] for layer in layers)]
    network = Network(sizes, hidden, last, units=units, weights=weights, dtype=weights.dtype)
    kinds = [layer.kind for layer in network.layers]
    _require(kinds == [layer["kind"] for layer in layers], "a layer has an unknown kind")
    return network


def _landmarks(radius: float, arrays: dict[str, np.ndarray], model: Model) -> Landmarks:
    points, units = arrays["landmarks.points"], arrays["landmarks.units"]
    n_slots, count, decoding = len(model.encoding.scaling), len(points), model.decoding
    layers = [{"kind": "rbf", "size": count, "activation": "distance"}]
    network = _network(layers, n_slots, points.ravel(), units)
    classes = _array(arrays, "landmarks.classes", np.int64, count)
    rows = _array(arrays, "landmarks.rows", np.float64, count)
    spreads = _array(arrays, "landmarks.spreads", model.networks[0].dtype.type, count, len(units))
    n_classes = len(decoding.classes[0]) if decoding.task == "classification" else 1
    sizes = np.r_[radius, rows, units[units[:, 0] == RAMP, 3]]
    _require(
        (points.dtype, points.shape) == (spreads.dtype, spreads.shape)
        and 0 <= classes.min() <= classes.max() < n_classes
        and len(np.unique(units[:, 1])) == n_slots
        and ((sizes > 0) & (sizes < np.inf)).all()
        and np.isfinite(spreads).all(),
        "the landmarks are not valid",
    )
    return Landmarks(network, classes, rows, spreads, float(radius))


def unpack_coding(
    settings: dict[str, Any], arrays: dict[str, np.ndarray], last: str
) -> tuple[Encoding, Decoding]:
    """`last` is a classifier's last activation."""
    return _encoding(settings, arrays), _decoding(settings, arrays, last)


def unpack(settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    lasts = {layers[-1]["activation"] for layers in settings["networks"]}
    (last,) = {"identity"} if settings["task"] == "regression" else lasts
    encoding, decoding = unpack_coding(settings, arrays, last)
    networks = tuple(
        _network(layers, len(encoding.scaling), arrays[f"weights.{n}"], arrays.get(f"units.{n}"))
        for n, layers in enumerate(settings["networks"])
    )
    outputs = {network.n_outputs for network in networks}
    _require(outputs == {decoding.n_outputs}, "the networks' outputs do not match the targets")
    model = Model(encoding, networks, decoding)
    if "radius" not in settings:
        return model
    return replace(model, landmarks=_landmarks(settings["radius"], arrays, model))
