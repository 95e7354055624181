"""Reads a file's target columns: the task that they imply, their gaps, and suspect codes."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from brisknet.cli.console import counted, notice
from brisknet.files.reading import CsvFile
from brisknet.model.cells import gap_names, name_of, numbers_of, usual_spellings
from brisknet.model.columns import Column, refuse_strays
from brisknet.model.table import Cells, Words, listed

_MOST_NUMBERED_CLASSES = 10


def infer_task(name: str, cells: Cells, missing: Collection[str]) -> tuple[str, str]:
    """The task that a target column implies, and the reason."""
    if isinstance(cells, Words):
        numbers = numbers_of(cells.values, missing)
        words = [value for value, x in zip(cells.values, numbers, strict=True) if x is None]
        refuse_strays(name, "numbers", len(numbers) - len(words), words)
        if words:
            return "classification", "the target is text"
    values = as_values(name, cells, missing)
    distinct = np.unique(values[np.isfinite(values)])
    few = len(distinct) <= max(min(_MOST_NUMBERED_CLASSES, len(values) // 3), 2)
    if few and (distinct % 1 == 0).all():
        return "classification", f"the target is {counted(len(distinct), 'whole value')}"
    return "regression", f"the target is {counted(len(distinct), 'different number')}"


def as_values(name: str, cells: Cells, missing: Collection[str]) -> np.ndarray:
    return Column(name).read(cells, missing)[0]


def as_labels(text: Words, missing: Collection[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's label, and whether it has one. Plain whole numbers become integers."""
    usual = usual_spellings(text.counts())
    names = [usual[name_of(value)] for value in text.values]
    no_label = {*gap_names(names), *missing}
    gaps = np.array([name in no_label for name in names])
    filled = [name for name, gap in zip(names, gaps, strict=True) if not gap]
    labels = np.array(names, object)
    if all(re.fullmatch(r"-?(0|[1-9][0-9]{0,17})(\.0*)?", name) for name in filled):
        labels = np.array(
            [
                0 if gap else int(name.partition(".")[0])
                for name, gap in zip(names, gaps, strict=True)
            ]
        )
        gaps |= np.isin(labels.astype(str), list(missing))
    return labels[text.codes], ~gaps[text.codes]


def read_targets(
    file: CsvFile, names: Sequence[str], regression: bool, missing: Collection[str]
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each target's values or labels, and which rows have one."""
    if not regression:
        pairs = [as_labels(text, missing) for text in file.table(names, as_text=names).data]
        return [labels for labels, _ in pairs], [present for _, present in pairs]
    values = [as_values(*pair, missing) for pair in zip(names, file.table(names).data, strict=True)]
    return values, [~np.isnan(column) for column in values]


def rows_with_targets(names: Sequence[str], present: Sequence[np.ndarray]) -> np.ndarray:
    rows = np.flatnonzero(np.all(present, axis=0))
    if not len(rows):
        raise ValueError(f"No row has a value for the target {listed(names)}.")
    if lacking := len(present[0]) - len(rows):
        notice(f"left out {counted(lacking, 'row')} with no target.")
    return rows


def suspect_code(values: np.ndarray) -> str | None:
    """Describe an extreme, such as -200 or 9999, that repeats far from all other values."""
    values = values[np.isfinite(values)]
    for code in (values.min(), values.max()) if len(values) else ():
        others = values[values != code]
        repeats = len(values) - len(others)
        if abs(code) < 9 or repeats < 2 or len(np.unique(others[:1000])) < 5:
            continue
        low, high = others.min(), others.max()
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
