"""Decides once what each column is, from the values that all its holders have."""

import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from brisknet.model import dates
from brisknet.model.cells import gap_names, name_of, usual_spellings
from brisknet.model.columns import Column, as_words, numbers_of, times_of
from brisknet.model.decoding import MAX_CLASSES
from brisknet.model.table import Cells, Table, Words
from brisknet.model.tallies import first_of, merged, n_distinct
from brisknet.ranks.peers import ALONE, Peers

MAX_LEVELS = 1000
_NUMBERS, _TIMES, _WORDS, _CATEGORIES = range(4)


def _form(cells: Cells) -> int:
    if not len(cells):
        return _NUMBERS
    if isinstance(cells, Words):
        return _CATEGORIES if cells.categorical else _WORDS
    return _TIMES if cells.dtype.kind == "M" else _NUMBERS


def infer_columns(
    table: Table, missing: Collection[str], date_order: str | None, peers: Peers
) -> list[Column]:
    count = table.shape[1]
    names: Sequence[str | int] = range(count) if table.names is None else table.names
    own = [_NUMBERS] * count if table.is_matrix else [*map(_form, table.data)]
    return [
        Column(name)
        if form == _NUMBERS
        else infer_column(name, table.column(number), missing, date_order, peers)
        for number, (name, form) in enumerate(zip(names, peers.max(np.array(own)), strict=True))
    ]


def infer_column(
    name: str | int,
    cells: Cells,
    missing: Collection[str],
    date_order: str | None,
    peers: Peers = ALONE,
) -> Column:
    if column := typed_column(name, cells, missing, date_order, peers):
        return _with_cycles(column, cells, missing, peers) if column.kind == "date" else column
    return _as_category(name, as_words(cells), missing, peers)


def typed_column(
    name: str | int, cells: Cells, missing: Collection[str], date_order: str | None, peers: Peers
) -> Column | None:
    """Go by the values: text that is all numbers or all dates is those. None is for categories."""
    form = peers.max(_form(cells))
    if form != _WORDS:
        kinds = {_NUMBERS: Column(name), _TIMES: Column(name, "date", date_order=date_order)}
        return kinds.get(form)
    words = as_words(cells)
    if has_words(name, words, missing, peers) or _are_dotted_dates(words, missing, peers):
        return _as_dates(name, words, missing, date_order, peers)
    return Column(name)


def _chosen(cells: Words, mask: np.ndarray, most: int | None = None) -> list[Any]:
    return [cells.values[n] for n in np.flatnonzero(mask)[:most].tolist()]


def _are_dotted_dates(cells: Words, missing: Collection[str], peers: Peers) -> bool:
    """10.03.04 is also a time of day, but a column of those has minutes that are no month."""
    values = _chosen(cells, ~np.isnan(numbers_of(cells, missing)[0]), 1000)
    are_dates = all(map(dates.readings, values))
    return peers.any(bool(values)) and not peers.any(not are_dates)


def level_names(
    cells: Words, missing: Collection[str], peers: Peers, known: Collection[str] = ()
) -> list[str]:
    """Each distinct value in its usual spelling, or "" for a gap. `known` are more levels."""
    usual = usual_spellings(merged(cells.counts(), 2 * MAX_CLASSES, peers))
    gaps = {*gap_names({*usual.values(), *known}), *missing}
    names = (usual.get(name, name) for name in map(name_of, cells.values))
    return ["" if name in gaps else name for name in names]


def has_words(name: str | int, cells: Words, missing: Collection[str], peers: Peers) -> bool:
    """Whether some cells are no numbers."""
    found, are_words = numbers_of(cells, missing)
    if not peers.any(are_words.any()):
        return False
    if _are_dotted_dates(cells, missing, peers):
        return True
    are_numbers = ~(are_words | np.isnan(found))
    words, numbers = _chosen(cells, are_words), _chosen(cells, are_numbers)
    _refuse_strays(name, "numbers", numbers, words, peers)
    if n_distinct(numbers, peers) > 1:
        n_words, n_numbers = (
            peers.sum(int(np.nansum(cells.spread(kind)))) for kind in (are_words, are_numbers)
        )
        if n_words == 1 or n_numbers >= 19 * n_words:
            warnings.warn(
                f"Column {name!r} holds numbers and also {first_of(words, peers)!r:.60}, so it is "
                "read as categories. If that means no value, declare it as a missing value.",
                UserWarning,
                stacklevel=2,
            )
    return True


def _refuse_strays(
    name: str | int, kind: str, regular: Sequence[Any], strays: Sequence[Any], peers: Peers
) -> None:
    """A few words among many numbers are a mistake or a code, and not a reason for categories."""
    if (count := n_distinct(regular, peers)) and count >= 8 * n_distinct(strays, peers):
        raise ValueError(
            f"Column {name!r} holds {kind} and also {first_of(strays, peers)!r:.60}. Correct that "
            "cell, declare it as a missing value, or declare the column categorical."
        )


def _as_dates(
    name: str | int, cells: Words, missing: Collection[str], date_order: str | None, peers: Peers
) -> Column | None:
    filled = ~np.isnan(numbers_of(cells, missing)[0])
    if not peers.any(any(map(dates.readings, values := _chosen(cells, filled, 20)))):
        return None
    times, _ = times_of(cells, missing)
    lacks = np.isnan(times) & filled[:, None]
    if peers.any((strays := lacks.all(axis=1)).any()):
        _refuse_strays(
            name, "dates", _chosen(cells, filled & ~strays), _chosen(cells, strays), peers
        )
        return None
    doubt = dates.doubt_of_years(_chosen(cells, filled, 50_000), date_order is not None)
    if doubt := first_of([doubt] if doubt else [], peers):
        raise ValueError(
            f"Column {name!r} holds dates such as {first_of(values, peers)!r}, and does not show "
            f"{doubt}. Write the years in full{', or set the date order' * ('first' in doubt)}. "
            "If they are codes, make the column categorical."
        )
    if date_order is None:
        orders = [
            o for o, own in zip(dates.ORDERS, lacks.T, strict=True) if not peers.any(own.any())
        ]
        unclear = first_of(_chosen(cells, np.ptp(times, axis=1) > 0, 1), peers)
        if len(orders) != 1 and (unclear or not orders):
            raise ValueError(
                f"Column {name!r} holds dates such as {unclear or first_of(values, peers)!r}, and "
                "does not show whether the day or the month comes first. Set the date order to "
                "'dmy' or 'mdy'."
            )
        date_order = orders[0] if len(orders) == 1 else None
    return Column(name, "date", date_order=date_order)


def _with_cycles(column: Column, cells: Cells, missing: Collection[str], peers: Peers) -> Column:
    """Add the cycles that the dates go round at least twice, and whose phase varies."""

    def span(values: np.ndarray) -> float:
        low, high = peers.extremes(values)
        return high - low

    (seconds,) = column.read(cells, missing)
    seconds = seconds[~np.isnan(seconds)]
    cycles = [
        cycle
        for cycle, length in dates.CYCLES.items()
        if span(seconds) >= 2 * length and span(seconds % length) > 0
    ]
    return replace(column, cycles=tuple(cycles))


def _as_category(name: str | int, cells: Words, missing: Collection[str], peers: Peers) -> Column:
    own = cells.counts()
    found = merged(own, 5 * MAX_LEVELS, peers)
    gaps, counts = {*gap_names(found), *missing}, Counter[str]()
    for spelling, level in usual_spellings(
        {k: n for k, n in found.items() if k not in gaps}
    ).items():
        counts[level] += found[spelling]
    levels, total = sorted(counts), peers.sum(own.total() - sum(own[gap] for gap in gaps))
    # Names and identifiers teach nothing, and would copy training rows into the model.
    pooled = (
        len(levels) > MAX_LEVELS or len(levels) > max(32, total // 2) or len(levels) == total > 8
    )
    if pooled:
        common = sorted(levels, key=lambda level: -counts[level])[:MAX_LEVELS]
        levels = sorted(level for level in common if counts[level] >= 3)
        if 2 * sum(counts[level] for level in levels) < total:
            warnings.warn(
                f"Column {name!r} has too many different values, such as {common[-1]!r:.40}, "
                "to learn from as categories. If they are numbers or dates, convert them.",
                UserWarning,
                stacklevel=2,
            )
    return Column(name, "category", tuple(levels), pooled)
