"""`brisknet train`: read, say how, search or fit once, score, save."""

import os
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from brisknet import gpu
from brisknet.cli import describe, targets
from brisknet.cli.console import counted, notice, say, show_table
from brisknet.cli.examples import read_examples
from brisknet.cli.paths import check_output, open_table
from brisknet.cli.roles import Roles
from brisknet.files.reading import ReadOptions
from brisknet.model.decoding import Decoding, fit_decoding
from brisknet.model.encoding import Encoding, fit_encoding
from brisknet.model.table import Table
from brisknet.report import evidence as evidences
from brisknet.report.evidence import Evidence
from brisknet.report.summaries import candidate_table, network_lines
from brisknet.selection import record
from brisknet.selection.search import Outcome, search
from brisknet.selection.settings import SearchSettings
from brisknet.training.data import Examples
from brisknet.training.fit import fit
from brisknet.training.holdout import held_out
from brisknet.training.recipe import Recipe


@dataclass(frozen=True)
class Source:
    path: str
    options: ReadOptions
    roles: Roles
    task: str | None
    trust_target: bool

    def read(self, recipe: Recipe) -> tuple[Examples, Decoding, dict[str, Any]]:
        """Say how the file reads. The dict holds what an encoding keeps of the file itself."""
        file = open_table(self.path, self.options, self.roles.targets)
        examples, regression, reason = read_examples(
            file, self.roles.resolved(file), self.task, self.trust_target, recipe
        )
        facts = {"file_decimal": file.decimal, "file_width": len(file.names)}
        del file
        decoding = fit_decoding(
            examples.targets, examples.target_names, regression, examples.weights
        )
        decoding = replace(decoding, threshold=recipe.threshold)
        encoding, _ = fit_encoding(
            examples.table, examples.weights, recipe.clip, recipe.missing, recipe.date_order
        )
        say(f"{self.path}: {counted(len(examples), 'row')}")
        describe.show_columns(encoding)
        _warn_of_codes(examples.table, encoding)
        describe.show_task(decoding, reason)
        return examples, decoding, facts


def train(
    source: Source,
    recipe: Recipe,
    settings: SearchSettings | None,
    test_fraction: float | None,
    output: Path | None,
    report: Path | None,
) -> None:
    """With no `settings`, make one quick fit."""
    if recipe.device == "cuda":  # Before a large file is read.
        gpu.require()
    name = os.path.basename(source.path)
    output = output or Path(
        f"{'model' if name == '-' else Path(name.removesuffix('.gz')).stem}.brisk"
    )
    check_output(output, source.path)
    scored = test_fraction != 0
    if test_fraction is None:
        test_fraction = 0.2 if settings is None or report else 0.0
    if report is not None:
        check_output(report, source.path)
        if not test_fraction or os.path.realpath(report) == os.path.realpath(output):
            raise ValueError("--report needs held-out rows, and a file other than the model's.")
    examples, decoding, facts = source.read(recipe)
    regression, evidence, searched = decoding.task == "regression", None, None
    if settings and settings.max_time:  # The scores' fits take their part of the time.
        settings = replace(settings, max_time=settings.max_time * (0.45 if test_fraction else 0.85))
    if test_fraction:
        with warnings.catch_warnings(action="ignore"):  # The final fit gives them, for all rows.
            evidence = _score_held_out(examples, decoding, recipe, settings, test_fraction)
    if report and evidence is None:
        raise ValueError("--report needs held-out rows, and there are none. Leave it out.")
    if settings is None:
        final = fit(recipe, examples, regression, title="Final fit")
    else:
        outcome = search(recipe, settings, examples, regression)
        final, searched = outcome.fit, outcome.record
    final = replace(
        final, model=replace(final.model, encoding=replace(final.model.encoding, **facts))
    )
    record.write(output, replace(recipe, verbose=0, n_jobs=None), final, searched)
    if settings is not None:
        show_table(*candidate_table(outcome.record), numbers=True)
        if scored and evidence is None:
            _score_out_of_fold(outcome, recipe, examples, settings)
    for line in network_lines(final, searched):
        say(line)
    say(f"Saved {output}, trained on all {counted(len(examples), 'row')}.")
    if report and evidence:
        from brisknet.report.page import write_page

        write_page(
            report, f"{', '.join(decoding.target_names)} from {name}", final, searched, evidence
        )
        say(f"Wrote {report}.")


def _warn_of_codes(table: Table, encoding: Encoding) -> None:
    for column, cells in zip(encoding.columns, table.data, strict=True):
        if column.kind == "number" and (
            code := targets.suspect_code(column.read(cells, encoding.missing)[0])
        ):
            notice(
                f"input {column.name!r} holds {code}. If that means no value, give --missing "
                f"{code.split()[0]}."
            )


def _score_out_of_fold(
    outcome: Outcome, recipe: Recipe, examples: Examples, settings: SearchSettings
) -> None:
    with warnings.catch_warnings(action="ignore"):
        seconds = settings.max_time and settings.max_time / 6
        evidence = evidences.out_of_fold(outcome, recipe, examples, seconds)
    how = "by whole groups" if examples.groups is not None else "at random"
    how = "forward in time" if recipe.holdout == "tail" else how
    folds = counted(len(outcome.folds), "fold")
    say(f"Scores on {folds} ({how}). They are optimistic, since the same folds")
    say("chose the network; --test-fraction 0.2 gives unbiased ones.")
    describe.show_scores(evidence.tables())


def _score_held_out(
    examples: Examples,
    decoding: Decoding,
    recipe: Recipe,
    settings: SearchSettings | None,
    fraction: float,
) -> Evidence | None:
    """Everything, the encoding and the search too, is done again without the rows to be scored."""
    regression, classes = decoding.task == "regression", None
    if decoding.task == "classification":
        classes = decoding.encode(examples.targets, np.dtype(np.intp))[:, 0]
    tail, times, groups = recipe.holdout == "tail", examples.times, examples.groups
    mask = held_out(
        len(examples), fraction, recipe.generator(), classes=classes, groups=groups, tail=tail
    )
    if times is not None and mask.any():  # Rows of one time stay together.
        mask &= times > times[~mask][-1]
    if mask.sum() < 2:
        notice("too few rows to hold any out, so there are no held-out scores.")
        return None
    rest, test = examples[np.flatnonzero(~mask)], examples[np.flatnonzero(mask)]
    try:
        baselines = evidences.baseline_outputs(recipe, rest, test, regression)
    except ValueError as error:  # All rows together passed the same checks.
        notice(f"no scores, since the rows that are not held out cannot be fitted alone: {error}")
        return None
    if settings is None:
        model = fit(recipe, rest, regression, title="Scoring fit").model
    else:
        folder = settings.checkpoint and Path(settings.checkpoint, ".scoring")
        model = search(
            recipe, replace(settings, checkpoint=folder), rest, regression, "Scoring search"
        ).fit.model
    evidence = evidences.gather(model, test, baselines, recipe.n_jobs)
    how = "whole groups" if groups is not None else "the last ones" if tail else "at random"
    say(f"Scores on {counted(len(test), 'held-out row')} ({how}):")
    describe.show_scores(evidence.tables())
    return evidence
