"""`brisknet evaluate`: a saved model's scores on a file that holds the target too."""

from dataclasses import replace
from pathlib import Path

from brisknet.cli import targets
from brisknet.cli.applying import Application, OutOfRange
from brisknet.cli.console import say
from brisknet.cli.describe import show_scores
from brisknet.cli.models import read_model
from brisknet.cli.roles import find_column
from brisknet.model.cells import name_of
from brisknet.model.table import Table, fold
from brisknet.report import scoring
from brisknet.text import counted


def evaluate(model_path: Path, use: Application, wanted: list[str] | None) -> None:
    model, file = use.open(read_model(model_path)[0])
    decoding, missing = model.decoding, model.encoding.missing
    names = [find_column(file.names, name) for name in wanted or decoding.names or ()]
    if not names:
        names = file.names[-decoding.n_targets :]
        if set(map(fold, names)) & set(map(fold, model.encoding.names or ())):
            raise ValueError("The model does not know its target's name. Give --target.")
    if len(names) != decoding.n_targets:
        raise ValueError(
            f"The model has {counted(decoding.n_targets, 'target')}, not {len(names)}."
        )
    slots = model.encoding.slots(use.reader(model, file, names)(None))
    known = [name_of(label) for own in decoding.classes for label in own.tolist()]
    truths, present = targets.read_targets(file, names, not known, missing, known=known)
    rows = targets.rows_with_targets(names, present)
    slots = slots[rows] if len(rows) < len(slots) else slots
    outputs = scoring.model_outputs(model.on_slots(), Table(slots), use.n_jobs)
    (outside := OutOfRange(model)).count(slots)
    outside.tell()
    say(f"Scores on {counted(len(rows), 'row')} of {file.path}:")
    named = replace(decoding, names=tuple(names))
    show_scores(scoring.score_tables(named, [t[rows] for t in truths], {"network": outputs}))
