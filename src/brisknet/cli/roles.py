"""Gives each column of a training file its role: input, target, weight, group, time or none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from brisknet.cli.console import notice
from brisknet.files.reading import TableFile
from brisknet.model import dates
from brisknet.model.cells import name_of, number_of
from brisknet.model.table import Cells, Table, Words, positions
from brisknet.model.tallies import n_distinct
from brisknet.ranks.peers import Peers
from brisknet.text import listed

# Such as "id", "Sample ID", "SampleID" and "case_no". These may repeat.
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|(row|record|sample|specimen|case|patient|subject|serial|order|"
    r"invoice|ticket|customer|account)[\W_]?(id|number|num|nr|no\.?|#|names?))|.*[a-z](ID|Id)"
)
# These also name quantities, such as nitric oxide or a heat index.
_COUNTER_NAME = re.compile(r"(?i)(.*[\W_])?(no\.?|nr\.?|index)|#|unnamed: 0|__index_level_0__")


def find_column(names: Sequence[str], wanted: str) -> str:
    """A column by its name, or by its position from 1."""
    if wanted not in names and wanted.isdecimal() and 0 < int(wanted) <= len(names):
        return names[int(wanted) - 1]
    try:
        return names[positions([wanted], names)[0]]
    except ValueError:
        raise ValueError(
            f"There is no column {wanted!r}. The file has {listed(names, 20)}."
        ) from None


@dataclass(frozen=True)
class Roles:
    targets: list[str]
    drop: list[str]
    keep: list[str]
    categorical: list[str]
    weight: str | None
    group: str | None
    time: str | None

    @property
    def as_text(self) -> set[str]:
        """The columns that keep their spelling even if they are numbers."""
        return {*self.categorical, self.group or ""}

    def resolved(self, file: TableFile) -> "Roles":
        """With each column as the file names it."""

        def find(wanted: Sequence[str]) -> list[str]:
            return list(dict.fromkeys(find_column(file.names, name) for name in wanted))

        weight, group, time = (
            None if name is None else find([name])[0]
            for name in (self.weight, self.group, self.time)
        )
        named = [name for n, name in enumerate(file.names, 1) if name != f"column{n}"]
        targets = find(self.targets) or (named or file.names)[-1:]
        roles = Roles(
            targets, find(self.drop), find(self.keep), find(self.categorical), weight, group, time
        )
        if both := [name for name in targets if name in (*roles.drop, weight, group, time)]:
            raise ValueError(f"Column {both[0]!r} is the target, and cannot have another role.")
        return roles

    def inputs(self, table: Table, peers: Peers) -> Table:
        """The columns to learn from. It says which it leaves out."""
        assert table.names is not None
        taken = {*self.targets, *self.drop, self.weight, self.group, self.time}
        columns = {
            n: cells for n, cells in zip(table.names, table.data, strict=True) if n not in taken
        }
        has_names = not table.names[-1].removeprefix("column").isdecimal()
        for name, cells in list(columns.items()):
            if (
                name not in (*self.keep, *self.categorical)
                and len(columns) > 1
                and (reason := _useless(name, cells, peers, has_names))
            ):
                notice(f"left out {name!r}, which {reason}. To use it: --keep {name!r}.")
                del columns[name]
        if not columns:
            raise ValueError(
                "The file has no input column. If its cells run together, give --separator."
            )
        return Table(list(columns.values()), list(columns))


def _useless(name: str, cells: Cells, peers: Peers, has_names: bool) -> str | None:
    """In a file that is sorted by its target, a row number would give the answer away."""
    values, numbers = (cells.values, np.empty(0)) if isinstance(cells, Words) else ((), cells)
    if not peers.any(any(map(name_of, values)) or not np.isnan(numbers).all()):
        return "is empty"
    if (total := peers.sum(len(cells))) < 20 or peers.any(numbers.dtype.kind == "M"):
        return None
    if peers.any(bool(values)):
        return _useless_text(name, values, len(cells), peers)
    if peers.any(any((own != own.round()).any() for own in (numbers[:100], numbers))):
        return None
    first = peers.extremes(numbers[:1])[0]
    in_order = first + peers.before(len(numbers)) + np.arange(len(numbers))
    if first in (0, 1) and not peers.any((numbers != in_order).any()):
        return "numbers the rows"
    # Each of several files may have a count of its own.
    if name == "column1" and not peers.any((np.diff(numbers) <= 0).any()):
        return "numbers the rows"
    if _ID_NAME.fullmatch(name):
        is_identifier = n_distinct(np.unique(numbers), peers) > total / 3
    elif _COUNTER_NAME.fullmatch(name) or (has_names and name == "column1"):
        is_identifier = not peers.any(len(np.unique(numbers)) < len(numbers))
    else:
        is_identifier = name.removeprefix("column").isdecimal() and not peers.any(
            not _in_series(numbers)
        )
    return "is an identifier" if is_identifier else None


def _useless_text(name: str, values: Sequence[Any], n_rows: int, peers: Peers) -> str | None:
    if peers.any(any(number_of(v) is not None or dates.readings(v) for v in values[:20] if v)):
        return None
    if _ID_NAME.fullmatch(name):
        return "is an identifier" if 3 * n_distinct(values, peers) > peers.sum(n_rows) else None
    if peers.any(len(values) < 0.98 * n_rows):
        return None
    is_new = n_distinct(values, peers) > 0.9 * peers.sum(n_rows)
    return "has another text in nearly every row" if is_new else None


def _in_series(numbers: np.ndarray) -> bool:
    """Case numbers are long, and lie close together in series that are far apart."""
    distinct = np.unique(numbers)
    if len(distinct) < max(0.9 * len(numbers), 20) or not 1e5 <= distinct[0] < distinct[-1] / 2:
        return not len(numbers)
    return bool(np.median(np.diff(distinct) / distinct[1:]) * len(distinct) < 0.05)
