"""A whole search: race the candidates, blend the best, and make the model's networks."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from brisknet.core.network import Network
from brisknet.selection import blend, metrics
from brisknet.selection.budget import Budget
from brisknet.selection.checkpoint import Checkpoint
from brisknet.selection.farm import Farm, make_runner
from brisknet.selection.folds import Fold, cover_evenly, go_forward
from brisknet.selection.intervals import residual_table, warn_of_drift
from brisknet.selection.jobs import OUTPUTS, REFIT, Job, Result
from brisknet.selection.problem import Problem
from brisknet.selection.race import Race
from brisknet.selection.record import SAVED_OPTIONS, Candidate, SearchRecord
from brisknet.selection.settings import SearchSettings
from brisknet.selection.setup import make_problem
from brisknet.training import solving
from brisknet.training.data import Examples
from brisknet.training.loop import DivergenceError
from brisknet.training.progress import ProgressBar
from brisknet.training.recipe import Recipe
from brisknet.training.record import Fit, History

_POOL = 4  # The best candidates that may be blended.
_MEMBERS = 3  # About how many networks form a blend.
_MOST_BLENDED = 1_000_000  # Outputs that judge a blend.


@dataclass(frozen=True)
class Outcome:
    fit: Fit
    record: SearchRecord
    folds: list[Fold]
    outputs: np.ndarray  # The blend's raw outputs on each fold's held-out rows, in turn.


def search(
    recipe: Recipe,
    settings: SearchSettings,
    examples: Examples,
    regression: bool,
    title: str = "Search",
) -> Outcome:
    budget = None if settings.max_time is None else Budget(settings.max_time)
    checkpoint = None if settings.checkpoint is None else Checkpoint(settings.checkpoint)
    problem = make_problem(
        recipe, settings, examples, regression, checkpoint.seed if checkpoint else None
    )
    if checkpoint:
        options = [settings.ensemble, settings.exhaustive, settings.max_weights]
        checkpoint.open(problem.seed, problem.fingerprint(options))
    bar = ProgressBar(title, 1, bool(recipe.verbose))
    with make_runner(problem, settings, recipe.n_jobs) as runner:
        outcome = Search(problem, settings).run(Farm(problem, runner, checkpoint, bar), budget)
    bar.close(outcome.record.summary())
    best = outcome.record.candidates[outcome.record.best]
    if best.status == "max_time" and best.best_epoch == best.epochs < 10:
        message = f"max_time allowed only {best.epochs} epochs. Give more time, or fewer folds."
        warnings.warn(message, UserWarning, stacklevel=3)
    return outcome


class Search:
    def __init__(self, problem: Problem, settings: SearchSettings) -> None:
        self._problem, self._settings = problem, settings
        self.race = Race(problem, settings.exhaustive, settings.ensemble)
        self._rows = np.concatenate([fold.test for fold in problem.folds])
        self._keeps_folds = (
            settings.ensemble
            and settings.max_weights is None
            and cover_evenly(problem.folds, problem.n_rows)
        )

    def run(self, farm: Farm, budget: Budget | None) -> Outcome:
        race, exhaustive = self.race, self._settings.exhaustive and budget is None
        while stops := budget.stops(race, farm, self.final_jobs) if budget else race.horizons():
            stage = (
                f"{len(stops)} of {len(race.entrants)} candidates, to epoch {max(stops.values())}"
            )
            rounds = race.remaining_rounds()[1:] if exhaustive else []
            later = [job for jobs in (*rounds, self.final_jobs()) for job in jobs]
            race.record(stops, farm.run(race.jobs(stops), stage, later, exhaustive))
        self._report_divergence()
        pool = self._pool()
        replays = _by_candidate(farm.run(self._replays(pool), "held-out predictions"))
        outputs = {n: np.concatenate([result.array for result in replays[n]]) for n in pool}
        shares = self._shares(outputs)
        refits = [
            job._replace(state=replays[job.candidate][job.fold].state) if self._keeps_folds else job
            for number, share in shares.items()
            for job in self._refits(number, share, race.entrants[number].best_epoch)
        ]
        members = {
            number: [self._problem.learners[number].network.with_weights(r.array) for r in results]
            for number, results in _by_candidate(farm.run(refits, "training on all rows")).items()
        }
        return self._outcome(blend.weighted(members, shares), outputs, shares)

    def final_jobs(self) -> list[Job]:
        """About those that would follow if the race ended now."""
        pool, entrants = self._pool(), self.race.entrants
        refits = (self._refits(n, 1 / len(pool), entrants[n].best_epoch) for n in pool)
        return self._replays(pool) + [job for jobs in refits for job in jobs]

    def planned_rounds(self) -> list[list[Job]]:
        """Of an exhaustive search that has not begun.

        The best candidates are taken to be of all sizes, and best after two thirds of their epochs.
        """
        rounds, learners = self.race.remaining_rounds(), self._problem.learners
        by_size = sorted(range(len(learners)), key=lambda n: learners[n].network.n_weights)
        count = min(_POOL if self._settings.ensemble else 1, len(learners))
        pool = [by_size[(2 * n + 1) * len(learners) // (2 * count)] for n in range(count)]
        replays = [
            j._replace(kind=OUTPUTS, stop=j.stop * 2 // 3) for j in rounds[0] if j.candidate in pool
        ]
        refits = (self._refits(n, 1 / count, learners[n].recipe.max_iter * 2 // 3) for n in pool)
        return [*rounds, replays, [job for jobs in refits for job in jobs]]

    def _pool(self) -> list[int]:
        """The best candidate, and those after it that read rows and give outputs as it does."""
        ranking, learners = self.race.ranking(), self._problem.learners
        alike = [n for n in ranking if learners[n].session is learners[ranking[0]].session]
        return alike[: _POOL if self._settings.ensemble else 1]

    def _replays(self, pool: list[int]) -> list[Job]:
        return [job for number in pool for job in self.race.replays(number, self._keeps_folds)]

    def _refits(self, number: int, share: float, best_epoch: int) -> list[Job]:
        """Folds' networks that train on with all rows; or else new ones."""
        problem, settings, epochs = self._problem, self._settings, best_epoch
        count = (
            max(round(share * _MEMBERS), 1) if settings.ensemble and not settings.max_weights else 1
        )
        if not self._keeps_folds:
            return [Job(REFIT, number, copy, 0, epochs) for copy in range(count)]
        epochs = solving.refit_epochs(problem.learners[number].solver, epochs, problem.n_rows, 0.5)
        folds = np.roll(range(len(problem.folds)), -number)[:count].tolist()
        return [Job(REFIT, number, fold, 0, epochs) for fold in folds]

    def _shares(self, outputs: dict[int, np.ndarray]) -> dict[int, float]:
        learners, metric = self._problem.learners, self._problem.metric
        best, first = next(iter(outputs.items()))
        session, some = learners[best].session, slice(None, None, first.size // _MOST_BLENDED + 1)
        data, rows, most = session.data, self._rows[some], self._settings.max_weights
        fair = np.isin(rows, np.concatenate([fold.judges for fold in self._problem.folds]))
        truth = session.truth(rows)
        weights = (1.0 if data.weights is None else data.weights[rows]) * (fair + 1e-12)

        def merit(blended: np.ndarray) -> tuple[float, float]:
            score = 0.0 if metric is None else metric(session.decoding, blended, *truth)
            return score, metrics.neg_loss(session.decoding, blended, truth[0], weights)

        def fits(numbers: set[int]) -> bool:
            return most is None or sum(learners[n].network.n_weights for n in numbers) <= most

        squashed = learners[best].network.layers[-1].activation != "identity"
        return blend.shares({n: out[some] for n, out in outputs.items()}, merit, fits, squashed)

    def _report_divergence(self) -> None:
        entrants = self.race.entrants
        failed = [n for n, entrant in enumerate(entrants) if entrant.status == "diverged"]
        if not self.race.ranking():
            raise DivergenceError(entrants[failed[0]].error if failed else "No score was finite.")
        if failed:
            params = self._problem.params[failed[0]]
            message = f"{len(failed)} of {len(entrants)} candidates diverged, such as {params}."
            warnings.warn(message, UserWarning, stacklevel=5)

    def _outcome(
        self, networks: list[Network], outputs: dict[int, np.ndarray], shares: dict[int, float]
    ) -> Outcome:
        problem, entrants, best = self._problem, self.race.entrants, next(iter(outputs))
        session, winner = problem.learners[best].session, entrants[best]
        decoding, (Y, weights) = session.decoding, session.truth(self._rows)
        blended = np.sum([share * outputs[n] for n, share in shares.items()], axis=0)
        regression, residuals = decoding.task == "regression", np.empty((0, 2, 1))
        if regression:
            residuals = residual_table((blended - Y) * decoding.units[:, 1], weights)
            if go_forward(problem.folds, problem.n_rows):
                warn_of_drift(blended - Y)
        candidates = [
            Candidate(
                params,
                learner.network.widths,
                learner.network.n_weights,
                entrant.status,
                entrant.best_epoch,
                shares.get(number, 0.0),
                entrant.curves,
            )
            for number, (params, learner, entrant) in enumerate(
                zip(problem.params, problem.learners, entrants, strict=True)
            )
        ]
        score, blend_score = self._score(best, outputs[best]), self._score(best, blended)
        name = problem.scoring or ("R2" if regression else "accuracy")
        options = {name: getattr(self._settings, name) for name in SAVED_OPTIONS}
        if (problem.scoring or "").endswith(")"):  # A function, which no file can hold.
            options["scoring"] = None
        record = SearchRecord(
            candidates, best, len(problem.folds), name, score, blend_score, options, residuals
        )
        solver, (losses, held_out, _) = problem.learners[best].recipe.solver, winner.curves.tolist()
        usual = metrics.usual_score(decoding, blended, Y, weights)
        history = History(solver, losses, held_out, winner.best_epoch, winner.status, usual)
        return Outcome(session.fit_of(networks, history), record, problem.folds, blended)

    def _score(self, number: int, outputs: np.ndarray) -> float:
        """The usual score of all held-out rows together, or the folds' mean of a chosen one."""
        session, metric = self._problem.learners[number].session, self._problem.metric
        if metric is None:
            return metrics.usual_score(session.decoding, outputs, *session.truth(self._rows))
        folds = self._problem.folds
        parts = np.split(outputs, np.cumsum([len(fold.test) for fold in folds])[:-1])
        scores = [
            metric(session.decoding, part, *session.truth(fold.test))
            for part, fold in zip(parts, folds, strict=True)
        ]
        weights = [self._problem.fold_weights(number, n)[2] for n in range(len(folds))]
        return float(np.average(scores, weights=weights))


def _by_candidate(results: list[Result]) -> dict[int, list[Any]]:
    grouped: dict[int, list[Result]] = {}
    for result in results:
        if result.diverged:
            raise DivergenceError(result.diverged)
        grouped.setdefault(result.key[1], []).append(result)
    return grouped
