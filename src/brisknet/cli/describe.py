"""Puts a model into words: its columns, targets, network and training."""

from dataclasses import fields
from pathlib import Path

import numpy as np

from brisknet.cli.console import say, say_lines, show_table
from brisknet.model import container
from brisknet.model.columns import Column
from brisknet.model.decoding import Decoding
from brisknet.model.encoding import Encoding
from brisknet.report.scoring import ScoreTable
from brisknet.report.summaries import candidate_table, network_lines
from brisknet.selection import record
from brisknet.text import counted, listed
from brisknet.training.stored import FIXED_KIND, IMAGE_KINDS

_ORDER_WORDS = {"dmy": "day first", "mdy": "month first"}


def _details(column: Column, low: float, high: float) -> list[str]:
    if column.kind == "category":
        levels = f"{counted(len(column.levels), 'level')}: {listed(column.levels, 3)}"
        return [levels] * bool(column.levels) + ["rare levels pooled"] * column.pooled
    if np.isnan(low + high):
        return ["no values"]
    if column.kind != "date" or max(abs(low), abs(high)) > 1e15:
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


def show_task(decoding: Decoding, reason: str = "") -> None:
    say(f"Task: {decoding.task}{f' ({reason})' if reason else ''}")
    for number, name in enumerate(decoding.target_names):
        if decoding.task == "regression":
            say(f"Target {name!r}: centred on {decoding.units[number, 0]:.6g}")
        else:
            labels = decoding.classes[number].tolist()
            say(f"Target {name!r}: {len(labels)} classes, {listed(labels, 10)}")
    if decoding.threshold is not None:
        say(f"Threshold: {decoding.threshold}")
    say()


def show_scores(tables: list[ScoreTable]) -> None:
    for table in tables:
        show_table(*table, numbers=True)


def show_file(path: Path) -> None:
    if (contents := container.read(path)).kind in IMAGE_KINDS:
        from brisknet.vision.stored import unpack

        say(f"{path}: {contents.kind}, {path.stat().st_size:,} bytes")
        say_lines(unpack(path, contents).summary())
        return
    if contents.kind == FIXED_KIND:
        from brisknet.fixed import stored

        say(f"{path}: {contents.kind}, {path.stat().st_size:,} bytes")
        show_task((fixed := stored.unpack(path, contents)).decoding)
        say_lines(fixed.report())
        return
    kind, recipe, fit, search = record.unpack(path, contents)
    say(f"{path}: {f'{record.KIND} over ' * bool(search)}{kind}, {path.stat().st_size:,} bytes")
    show_task(fit.model.decoding)
    show_columns(fit.model.encoding)
    if search is not None:
        show_table(*candidate_table(search), numbers=True)
    for line in network_lines(fit, search):
        say(line)
    chosen = [(field.name, getattr(recipe, field.name), field.default) for field in fields(recipe)]
    changed = [f"{name}={value!r}" for name, value, default in chosen if value != default]
    say(f"Settings: {', '.join(changed) or 'defaults'}")
