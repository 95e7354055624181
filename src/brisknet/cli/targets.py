"""Reads a file's target columns: the task that they imply, their gaps, and suspect codes."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from brisknet.cli.console import notice
from brisknet.files.reading import TableFile
from brisknet.model.cells import is_gap_word, name_of
from brisknet.model.columns import Column, as_words
from brisknet.model.decoding import MAX_CLASSES
from brisknet.model.inference import has_words, level_names
from brisknet.model.table import Cells, Words
from brisknet.model.tallies import n_distinct
from brisknet.ranks.peers import ALONE, Peers
from brisknet.text import counted, listed

_MOST_NUMBERED_CLASSES = 10


def infer_task(name: str, cells: Cells, missing: Collection[str], peers: Peers) -> tuple[str, str]:
    """The task that a target column implies, and the reason."""
    if peers.any(isinstance(cells, Words) and cells.categorical):
        return "classification", "the target is declared as categories"
    if peers.any(isinstance(cells, np.ndarray) and cells.dtype.kind == "M"):
        raise ValueError(f"The target {name!r} holds dates. Choose a column with --target.")
    if peers.any(isinstance(cells, Words)) and has_words(name, as_words(cells), missing, peers):
        return "classification", "the target is text"
    values = as_values(name, cells, missing)
    distinct = np.unique(values[np.isfinite(values)])
    count, n_rows = n_distinct(distinct, peers), peers.sum(len(values))
    few = count <= max(min(_MOST_NUMBERED_CLASSES, n_rows // 3), 2)
    if few and not peers.any((distinct % 1).any()):
        return "classification", f"the target is {counted(count, 'whole value')}"
    return "regression", f"the target is {counted(count, 'different number')}"


def as_values(name: str, cells: Cells, missing: Collection[str]) -> np.ndarray:
    return Column(name).read(cells, missing)[0]


def _whole(name: str) -> int | None:
    """A label's value. Leading zeros make it a code, and a plus sign stays if nothing lacks it."""
    if match := re.fullmatch(r"([-+]?(?:0|[1-9][0-9]{0,17}))(\.0*|,00?)?", name):
        return int(match[1])
    is_scientific = re.fullmatch(r"[-+]?[0-9]\.[0-9]+e[-+]0[0-9]", name)
    return int(float(name)) if is_scientific and float(name).is_integer() else None


def as_labels(
    text: Words, missing: Collection[str], peers: Peers, known: Collection[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's label, and whether it has one. Whole numbers become integers."""
    names = level_names(text, missing, peers, known)
    every = {*known, *(name for own in peers.gather(names[:MAX_CLASSES]) for name in own)}
    values = {name: _whole(name) for name in every if not is_gap_word(name)}
    distinct = {*values.values()}
    has_signs = any(name[0] == "+" for name in values) and len(distinct) == len(values)
    if None not in distinct and len(distinct) > 1:
        names = ["" if is_gap_word(name) and name not in known else name for name in names]
    gaps, labels = np.array([not name for name in names], bool), np.array(names, object)
    if not has_signs and all(_whole(name) is not None for name in [*filter(None, names), *values]):
        labels = np.array([_whole(name) or 0 for name in names], np.int64)
        gaps |= np.isin(labels.astype(str), list(missing))
    return labels[text.codes], ~gaps[text.codes]


def read_targets(
    file: TableFile,
    names: Sequence[str],
    regression: bool,
    missing: Collection[str],
    peers: Peers = ALONE,
    known: Collection[str] = (),
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each target's values or labels, and which rows have one. A model's classes are `known`."""
    if not regression:
        pairs = [
            as_labels(text, missing, peers, known) for text in file.table(names, as_text=names).data
        ]
        return [labels for labels, _ in pairs], [present for _, present in pairs]
    values = [as_values(*pair, missing) for pair in zip(names, file.table(names).data, strict=True)]
    return values, [~np.isnan(column) for column in values]


def rows_with_targets(
    names: Sequence[str], present: Sequence[np.ndarray], peers: Peers = ALONE
) -> np.ndarray:
    rows = np.flatnonzero(np.all(present, axis=0))
    if not peers.any(len(rows)):
        raise ValueError(f"No row has a value for the target {listed(names)}.")
    if lacking := peers.sum(len(present[0]) - len(rows)):
        notice(f"left out {counted(lacking, 'row')} with no target.")
    return rows


def suspect_code(values: np.ndarray, peers: Peers) -> str | None:
    """Describe an extreme, such as -200 or 9999, that repeats far from all other values."""
    values = values[np.isfinite(values)]
    for code in peers.extremes(values):
        others = values[values != code]
        repeats = peers.sum(len(values) - len(others))
        if abs(code) < 9 or repeats < 2 or peers.max(len(np.unique(others[:1000]))) < 5:
            continue
        low, high = peers.extremes(others)
        gap = max(low - code, code - high)
        nines = re.fullmatch(r"-?9+(\.9+)?", name_of(code))
        alone_below_zero = code <= -99 and code % 1 == 0 and low >= 0
        if (
            alone_below_zero
            or (code % 1 == 0 and gap > 5 * (high - low))
            or (nines and gap > high - low)
        ):
            return f"{name_of(code)} in {counted(repeats, 'row')}, far from its other values"
    return None


def is_copy(values: np.ndarray, target: np.ndarray) -> bool:
    """Whether a sample of the rows lies on one line, as a target in other units would."""
    x, y = (each[:: len(each) // 500 + 1].astype(float) for each in (values, target))
    x, y = x[is_there := ~np.isnan(x)], y[is_there]
    if len(x) < 20:
        return False
    with np.errstate(all="ignore"):
        x, y = x - x.mean(), y - y.mean()
        return bool((x @ y) ** 2 > 0.9999 * (x @ x) * (y @ y))
