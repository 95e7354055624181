"""Puts a model into words: its columns, targets, network and training."""

from dataclasses import fields
from pathlib import Path

import numpy as np

from brisknet.cli.console import counted, say, show_table
from brisknet.model.columns import Column
from brisknet.model.decoding import Decoding
from brisknet.model.encoding import Encoding
from brisknet.model.table import listed
from brisknet.training.record import Fit
from brisknet.training.stored import read_fit

_ORDER_WORDS = {"dmy": "day first", "mdy": "month first"}


def _details(column: Column, low: float, high: float) -> list[str]:
    if column.kind == "category":
        levels = f"{counted(len(column.levels), 'level')}: {listed(column.levels, 3)}"
        return [levels] * bool(column.levels) + ["rare levels pooled"] * column.pooled
    if np.isnan(low):
        return ["no values"]
    if column.kind == "number":
        return [f"{low:.10g} to {high:.10g}" if low < high else f"always {low:.10g}"]
    first, last = (np.datetime_as_string(np.datetime64(int(t), "s"), "auto") for t in (low, high))
    order = [_ORDER_WORDS[column.date_order]] if column.date_order else []
    return [f"{first} to {last}", *order, *(f"cycle of a {cycle}" for cycle in column.cycles)]


def show_columns(encoding: Encoding) -> None:
    rows, slot = [], 0
    for column in encoding.columns:
        details = _details(column, *encoding.ranges[slot]) + ["has gaps"] * bool(
            encoding.gaps[slot]
        )
        rows.append([str(column.name), column.kind, "; ".join(details)])
        slot += column.n_slots
    show_table(["Input", "Read as", "Values"], rows)


def target_names(decoding: Decoding) -> list[str]:
    if decoding.names is not None:
        return list(decoding.names)
    return (
        ["prediction"]
        if decoding.n_targets == 1
        else [f"prediction{n + 1}" for n in range(decoding.n_targets)]
    )


def show_task(decoding: Decoding, reason: str = "") -> None:
    say(f"Task: {decoding.task}{f' ({reason})' if reason else ''}")
    for number, name in enumerate(target_names(decoding)):
        if decoding.task == "regression":
            say(f"Target {name!r}: mean {decoding.units[number, 0]:.6g}")
        else:
            labels = decoding.classes[number].tolist()
            say(f"Target {name!r}: {len(labels)} classes, {listed(labels, 10)}")
    if decoding.threshold is not None:
        say(f"Threshold: {decoding.threshold}")
    say()


def show_training(fit: Fit) -> None:
    for network in fit.model.networks:
        widths, activation = "-".join(map(str, network.widths)), network.layers[0].activation
        say(f"Network: {widths}, {activation}, {network.n_weights:,} {network.dtype} weights")
    say(f"Training: {fit.history.summary()}")


def show_file(path: Path) -> None:
    kind, recipe, fit = read_fit(path)
    say(f"{path}: {kind}, {path.stat().st_size:,} bytes")
    show_task(fit.model.decoding)
    show_columns(fit.model.encoding)
    show_training(fit)
    chosen = [(field.name, getattr(recipe, field.name), field.default) for field in fields(recipe)]
    changed = [f"{name}={value!r}" for name, value, default in chosen if value != default]
    say(f"Settings: {', '.join(changed) or 'defaults'}")
