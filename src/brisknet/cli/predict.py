"""`brisknet predict`: a file of any length, a piece at a time."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from brisknet.cli.applying import Application, OutOfRange
from brisknet.cli.models import read_model
from brisknet.cli.paths import check_output, note_empty_rows
from brisknet.cli.roles import find_column
from brisknet.core import threads
from brisknet.files import streams, writing
from brisknet.model import arrow
from brisknet.model.arrow import Arrow
from brisknet.model.atomic import replacing
from brisknet.model.model import Model

_CELLS_AT_ONCE = 1 << 21  # Of the result.


@dataclass(frozen=True)
class Extras:
    """What to write after the prediction."""

    probabilities: bool
    coverage: float | None
    novelty: bool
    flag: bool
    kept: Sequence[str]


def _header(model: Model, extras: Extras) -> list[str]:
    decoding = model.decoding
    targets = decoding.target_names
    header = [*targets]
    if extras.coverage is not None:
        header += [f"{name}_{end}" for name in targets for end in ("low", "high")]
    if extras.probabilities and decoding.task == "regression":
        raise ValueError("A regression has no probabilities. Leave --probabilities out.")
    if extras.probabilities and decoding.task == "classification":
        header += [f"p({label})" for label in decoding.classes[0].tolist()]
    elif extras.probabilities:
        header += [f"p({n}={pair[1]})" for n, pair in zip(targets, decoding.classes, strict=True)]
    return header + ["novelty"] * extras.novelty + ["out_of_range"] * extras.flag


def _results(
    model: Model,
    slots: np.ndarray,
    labels: list[Arrow],
    halves: np.ndarray | None,
    extras: Extras,
    n_jobs: int | None,
) -> Iterator[Arrow]:
    """`model` reads slots, and gives class numbers."""
    predicted = model.predict(slots, n_jobs).reshape(len(slots), -1).T
    for number, column in enumerate(predicted):
        yield labels[number].take(arrow.from_numpy(column)) if labels else writing.cells(column)
    if halves is not None:
        for column, half in zip(predicted, halves, strict=True):
            yield from map(writing.cells, (column - half, column + half))
    if extras.probabilities:
        yield from map(writing.cells, model.predict_proba(slots, n_jobs).round(10).T)
    if extras.novelty:
        yield writing.cells(model.novelty(slots, n_jobs).round(4))


def predict(model_path: Path, use: Application, output: Path | None, extras: Extras) -> None:
    if output is not None:
        check_output(output, use.path, model_path)
    (model, search), halves = read_model(model_path), None
    if extras.coverage is not None:
        from brisknet.selection.intervals import half_widths

        if search is None:
            raise ValueError("Intervals need a search's residuals. Train without --quick.")
        halves = half_widths(search.residuals, extras.coverage)
    header, (model, file) = _header(model, extras), use.open(model)
    kept = [*dict.fromkeys(find_column(file.names, name) for name in extras.kept)]
    header += [f"{name}_given" if name in header else name for name in kept]
    read, outside = use.reader(model, file, kept=kept), OutOfRange(model)
    labels = [*map(writing.cells, model.decoding.classes)]
    numbers = tuple(np.arange(len(own)) for own in labels)
    plain = replace(model.on_slots(), decoding=replace(model.decoding, classes=numbers))

    def blocks() -> Iterator[memoryview]:
        step = _CELLS_AT_ONCE // len(header) + 1000
        pieces = (
            (model.encoding.slots(read(piece)), file.columns(kept, piece).values())
            for piece in file.pieces()
        )
        # A thread that waits on a pipe could not be stopped.
        for slots, given in threads.ahead(pieces, 4) if streams.is_file(use.path) else pieces:
            for rows in (slice(at, at + step) for at in range(0, len(slots), step)):
                columns = [*_results(plain, slots[rows], labels, halves, extras, use.n_jobs)]
                flags = outside.count(slots[rows])
                columns += [writing.cells(flags.view(np.uint8))] if extras.flag else []
                yield writing.lines([*columns, *(writing.cells(own[rows]) for own in given)])

    if (first := next(rest := blocks(), None)) is None:
        raise ValueError(f"{file.path} has no rows.")
    with ExitStack() as stack:
        out = sys.stdout.buffer
        if output is not None:
            out = stack.enter_context(stack.enter_context(replacing(output)).open("wb"))
        out.writelines(chain([writing.header_line(header), first], rest))
    note_empty_rows(file)
    outside.tell()
