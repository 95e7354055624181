"""Turns a training file into examples: inputs, targets, weights and groups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from brisknet.cli import targets
from brisknet.cli.roles import Roles
from brisknet.files.reading import TableFile
from brisknet.model.cells import name_of
from brisknet.model.inference import infer_column
from brisknet.model.table import Cells, Table
from brisknet.ranks.peers import Peers
from brisknet.training.data import Examples
from brisknet.training.ranked.intake import own_examples
from brisknet.training.recipe import Recipe


def read_examples(
    file: TableFile,
    names: Sequence[str],
    roles: Roles,
    task: str | None,
    trust_target: bool,
    recipe: Recipe,
    peers: Peers,
) -> tuple[Examples, bool, str]:
    """The rows that have a target, whether the task is a regression, and why."""
    missing, needed = recipe.missing, (roles.weight, roles.group, roles.time)
    names = [n for n in names if n not in roles.drop or n in needed]
    table = file.table(names, roles.as_text)
    if "," in peers.gather(file.decimal) and file.decimal is None:  # Another rank's file shows it.
        file.usual = ","
        table = file.table(names, roles.as_text)
    cells = dict(zip(names, table.data, strict=True))
    cells |= {n: replace(cells[n], categorical=True) for n in roles.categorical if n in cells}
    table, reason = Table([*cells.values()], names), "as --task says"
    if task is None:
        inferred = [targets.infer_task(name, cells[name], missing, peers) for name in roles.targets]
        if len({task for task, _ in inferred}) > 1:
            raise ValueError("Some targets look like classes, some like quantities. Give --task.")
        task, reason = inferred[0][0], f"{inferred[0][1]}; --task overrides"
    regression = task == "regression"
    values, present = targets.read_targets(file, roles.targets, regression, missing, peers)
    inputs = roles.inputs(table, peers)
    rows = targets.rows_with_targets(roles.targets, present, peers)
    times = None
    if roles.time is not None:
        times = _times(roles.time, cells[roles.time], rows, recipe, peers)
        order = np.argsort(times, kind="stable")
        rows, times = rows[order], times[order]
    y = Table([column[rows] for column in values], roles.targets)
    if not trust_target:
        for name, column in zip(roles.targets, y.data, strict=True):
            _refuse_code(name, column, peers)
    weights = groups = None
    if roles.weight is not None:
        weights = targets.as_values(roles.weight, cells[roles.weight], missing)[rows]
        if len(bad := rows[~(weights >= 0)]):
            raise ValueError(f"Weight {roles.weight!r} is missing or negative in row {bad[0] + 1}.")
    if roles.group is not None:
        words = cells[roles.group]
        groups = np.array([*map(name_of, words.values)], object)[words.codes[rows]]
    examples = own_examples(peers, inputs[rows], y, regression, missing, weights, groups)
    if times is not None:
        examples = replace(examples, times=times if weights is None else times[weights > 0])
    return examples, regression, reason


def _times(name: str, cells: Cells, rows: np.ndarray, recipe: Recipe, peers: Peers) -> np.ndarray:
    column = infer_column(name, cells, recipe.missing, recipe.date_order, peers)
    if column.kind not in ("number", "date"):
        raise ValueError(f"--time needs numbers or dates, and {name!r} holds neither.")
    times = column.read(cells, recipe.missing)[0][rows]
    if len(bad := rows[~np.isfinite(times)]):
        raise ValueError(f"Time {name!r} is missing in row {bad[0] + 1}.")
    return times


def _refuse_code(name: str, target: np.ndarray, peers: Peers) -> None:
    if target.dtype != object and (code := targets.suspect_code(target, peers)):
        raise ValueError(
            f"Target {name!r} holds {code}. If that means no value, give --missing "
            f"{code.split()[0]}; if it is real, give --trust-target."
        )
