"""A saved model on a new file: which columns it reads, and which rows are out of its range."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from brisknet import gpu
from brisknet.cli.console import notice
from brisknet.cli.paths import open_table, read_whole
from brisknet.core.threads import check_n_jobs
from brisknet.files.options import ReadOptions
from brisknet.files.reading import Piece, TableFile
from brisknet.model.model import Model
from brisknet.model.table import Table, fold, positions
from brisknet.text import counted, listed


@dataclass(frozen=True)
class Application:
    path: str
    options: ReadOptions
    missing: Sequence[str] = ()  # Beside the model's own codes.
    threshold: float | None = None
    device: str = "cpu"
    n_jobs: int | None = None

    def open(self, model: Model) -> tuple[Model, TableFile]:
        check_n_jobs(self.n_jobs)
        if self.threshold is not None:
            model = model.with_threshold(self.threshold)
        encoding = replace(model.encoding, missing=(*model.encoding.missing, *self.missing))
        model = gpu.placed(replace(model, encoding=encoding), self.device)
        levels = frozenset(fold(level) for column in encoding.columns for level in column.levels)
        options = replace(self.options, usual_decimal=encoding.file_decimal, levels=levels)
        file = open_table(self.path, options, encoding.names or ())
        units = {fold(name): unit for name, unit in encoding.file_units}
        file.units = {name: units[fold(name)] for name in file.names if fold(name) in units}
        return model, file

    @staticmethod
    def reader(
        model: Model,
        file: TableFile,
        truths: Collection[str] = (),
        kept: Collection[str] | None = None,
    ) -> Callable[[Piece | None], Table]:
        """Of the model's columns: by name, or by position where the model or the file has none.

        A caller that reads by pieces names the columns whose spelling must be `kept`.
        """
        columns, wanted = model.encoding.columns, model.encoding.names
        names = [name for name in file.names if name not in truths]
        if wanted is not None and (file.has_header or len(names) != len(columns)):
            if not file.has_header and len(file.names) != model.encoding.file_width:
                raise ValueError(
                    f"{file.path} has no header, so it needs the model's {len(columns)} inputs in "
                    f"order, or the training file's columns, and not {len(file.names)}."
                )
            try:
                names = [file.names[number] for number in positions(wanted, file.names)]
            except ValueError as error:
                raise ValueError(
                    f"{error} {file.path} has {listed(file.names)}; see --no-header."
                ) from None
        elif len(names) != len(columns):
            count = counted(len(columns), "column")
            raise ValueError(f"The model takes {count}, but {file.path} has {len(names)}.")
        as_text = {name for name, c in zip(names, columns, strict=True) if c.kind == "category"}
        if kept is None:
            read_whole(file, {*names} - {*as_text, *truths})
        else:
            file.expect_numbers({*names} - {*as_text, *kept})
        return lambda piece: file.table(names, as_text, piece).renamed(wanted)


class OutOfRange:
    def __init__(self, model: Model) -> None:
        self._model, self._counts, self._n_rows = model.on_slots(), Counter[int](), 0

    def count(self, slots: np.ndarray) -> np.ndarray:
        """Which of these rows are."""
        first = self._model.uncovered(slots)
        self._counts.update(first[first >= 0].tolist())
        self._n_rows += len(slots)
        return first >= 0

    def tell(self) -> None:
        if counts := self._counts:
            names = [self._model.encoding.columns[slot].name for slot, _ in counts.most_common()]
            notice(
                f"{counts.total():,} of {counted(self._n_rows, 'row')} out of range: a value, "
                f"category or gap that training never covered, in {listed(names, 3)}."
            )
