"""`brisknet train`: read, say how, search or fit once, score, save."""

import os
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from brisknet import gpu
from brisknet.cli import describe
from brisknet.cli.console import notice, say, show_table
from brisknet.cli.paths import check_output
from brisknet.cli.source import RANK, Reading, Source
from brisknet.model.atomic import FilePath
from brisknet.report import evidence as evidences
from brisknet.report.evidence import Evidence
from brisknet.report.summaries import candidate_table, network_lines
from brisknet.selection import record
from brisknet.selection.search import Outcome, search
from brisknet.selection.settings import SearchSettings
from brisknet.text import counted
from brisknet.training.data import Examples
from brisknet.training.fit import fit
from brisknet.training.holdout import held_out
from brisknet.training.ranked.keys import held_out_on_ranks, row_keys
from brisknet.training.recipe import Recipe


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
    name, peers = os.path.basename(source.path), source.peers
    name = name if peers.is_alone else name.replace(RANK, "all")
    output = output or Path(
        f"{'model' if name == '-' else Path(name.removesuffix('.gz')).stem}.brisk"
    )
    source.check_output(output)
    scored = test_fraction != 0
    if test_fraction is None:
        test_fraction = 0.2 if settings is None or report else 0.0
    if report is not None:
        check_output(report, source.path)
        if not test_fraction or os.path.realpath(report) == os.path.realpath(output):
            raise ValueError("--report needs held-out rows, and a file other than the model's.")
    examples, decoding, *_ = reading = source.read(recipe)
    regression, evidence, searched = decoding.task == "regression", None, None
    if settings and settings.max_time:  # The scores' fits take their part of the time.
        settings = replace(settings, max_time=settings.max_time * (0.45 if test_fraction else 0.85))
    if test_fraction:
        with warnings.catch_warnings(action="ignore"):  # The final fit gives them, for all rows.
            evidence = _score_held_out(reading, recipe, settings, test_fraction)
    if report and evidence is None:
        raise ValueError("--report needs held-out rows, and there are none. Leave it out.")
    if settings is None:
        final = fit(recipe, examples, regression, title="Final fit", checkpoint=peers.checkpoint)
    else:
        outcome = search(recipe, settings, examples, regression)
        final, searched = outcome.fit, outcome.record
    final = reading.stamped(final)
    if not peers.rank:
        record.write(output, replace(recipe, verbose=0, n_jobs=None), final, searched)
    if settings is not None:
        show_table(*candidate_table(outcome.record), numbers=True)
        if scored and evidence is None:
            _score_out_of_fold(outcome, recipe, examples, settings)
    for line in network_lines(final, searched):
        say(line)
    say(f"Saved {output}, trained on all {counted(peers.sum(len(examples)), 'row')}.")
    if report and evidence:
        from brisknet.report.page import write_page

        write_page(
            report, f"{', '.join(decoding.target_names)} from {name}", final, searched, evidence
        )
        say(f"Wrote {report}.")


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


def _for_scoring(checkpoint: FilePath | None) -> Path | None:
    return None if checkpoint is None else Path(checkpoint, ".scoring")


def _test_rows(reading: Reading, recipe: Recipe, fraction: float) -> np.ndarray:
    examples, decoding, encoding, _ = reading
    classes, rng, tail = None, recipe.generator(), recipe.holdout == "tail"
    if decoding.task == "classification":
        classes = decoding.encode(examples.targets, np.dtype(np.intp))[:, 0]
    if not examples.peers.is_alone:
        keys = row_keys(examples, encoding, decoding.task == "regression")
        return held_out_on_ranks(examples, keys, fraction, rng.spawn(1)[0], classes, tail)
    mask = held_out(
        len(examples), fraction, rng, classes=classes, groups=examples.groups, tail=tail
    )
    if examples.times is not None and mask.any():  # Rows of one time stay together.
        mask &= examples.times > examples.times[~mask][-1]
    return mask


def _score_held_out(
    reading: Reading, recipe: Recipe, settings: SearchSettings | None, fraction: float
) -> Evidence | None:
    """Everything, the encoding and the search too, is done again without the rows to be scored."""
    examples, regression = reading.examples, reading.decoding.task == "regression"
    mask, peers = _test_rows(reading, recipe, fraction), examples.peers
    if (count := peers.sum(int(mask.sum()))) < 2:
        notice("too few rows to hold any out, so there are no held-out scores.")
        return None
    rest, test = examples[np.flatnonzero(~mask)], examples[np.flatnonzero(mask)]
    try:
        baselines = evidences.baseline_outputs(recipe, rest, test, regression)
    except ValueError as error:  # All rows together passed the same checks.
        notice(f"no scores, since the rows that are not held out cannot be fitted alone: {error}")
        return None
    if settings is None:
        model = fit(
            recipe, rest, regression, title="Scoring fit", checkpoint=_for_scoring(peers.checkpoint)
        ).model
    else:
        folder = _for_scoring(settings.checkpoint)
        model = search(
            recipe, replace(settings, checkpoint=folder), rest, regression, "Scoring search"
        ).fit.model
    evidence = evidences.gather(model, test, baselines, recipe.n_jobs)
    how = "whole groups" if examples.groups is not None else "at random"
    how = "the last ones" if recipe.holdout == "tail" and examples.groups is None else how
    say(f"Scores on {counted(count, 'held-out row')} ({how}):")
    describe.show_scores(evidence.tables())
    return evidence
