"""What a search leaves behind, and how a model file holds it."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from brisknet.model import container
from brisknet.model.atomic import FilePath
from brisknet.model.container import Contents
from brisknet.text import counted
from brisknet.training.recipe import Recipe
from brisknet.training.record import Fit
from brisknet.training.stored import pack_fit, plain, setting_of, unpack_fit

KIND = "CrossStoppingSearch"
SAVED_OPTIONS = ("grid", "scoring", "ensemble", "exhaustive", "max_weights", "max_time")


@dataclass(frozen=True)
class Candidate:
    params: dict[str, Any]
    widths: list[int]
    n_weights: int
    status: str
    best_epoch: int
    share: float  # Of the model's outputs.
    curves: np.ndarray  # (3, epochs), the folds' means: training loss, held-out loss, the score.

    @property
    def epochs(self) -> int:
        return self.curves.shape[1]

    @property
    def at_best(self) -> np.ndarray:
        return self.curves[:, self.best_epoch - 1] if self.best_epoch else np.full(3, np.nan)

    @property
    def label(self) -> str:
        named = [f"{k}={v}" for k, v in self.params.items() if k != "hidden_layer_sizes"]
        layers = "-".join(map(str, self.widths[1:-1])) or "linear"
        return ", ".join([layers] * ("n_centers" not in self.params) + named)


@dataclass(frozen=True)
class SearchRecord:
    candidates: list[Candidate]
    best: int
    n_folds: int
    score_name: str
    best_score: float  # Out of fold, and optimistic: the same folds chose the candidate.
    blend_score: float
    options: dict[str, Any]  # The search's own settings, those that are plain data.
    residuals: np.ndarray  # A regression's, from `intervals.residual_table`.

    def summary(self) -> str:
        best, used = self.candidates[self.best], sum(c.share > 0 for c in self.candidates)
        return (
            f"{counted(len(self.candidates), 'candidate')} on "
            f"{counted(self.n_folds, 'fold')}; "
            f"the best is {best.label} at epoch {best.best_epoch}"
            + (f"; blended {used}" if used > 1 else "")
            + f"; {self.score_name} {self.blend_score:.4g}, which is optimistic"
        )


def write(path: FilePath, recipe: Recipe, fit: Fit, record: SearchRecord | None = None) -> None:
    contents = pack_fit(recipe, fit)
    if record is not None:
        search = asdict(replace(record, options={}, residuals=np.empty(0), candidates=[]))
        del search["residuals"]
        search["options"] = plain(record.options)
        search["best_score"], search["blend_score"] = map(
            plain, (record.best_score, record.blend_score)
        )
        arrays = contents.arrays | {"residuals": record.residuals}
        for number, candidate in enumerate(record.candidates):
            entry = vars(candidate) | {"params": plain(candidate.params)}
            arrays[f"curves.{number}"] = entry.pop("curves")
            search["candidates"].append(entry)
        settings = contents.settings | {"estimator": contents.kind, "search": search}
        contents = Contents(KIND, settings, arrays)
    container.write(path, contents)


def unpack(path: FilePath, contents: Contents) -> tuple[str, Recipe, Fit, SearchRecord | None]:
    """The kind of estimator, its settings, the fit, and the search that made it if one did."""
    if contents.kind != KIND:
        return contents.kind, *unpack_fit(path, contents), None
    with container.interpreting(path):
        kind, search = str(contents.settings["estimator"]), dict(contents.settings["search"])
        recipe, fit = unpack_fit(path, replace(contents, kind=kind))
        candidates = [
            Candidate(
                **entry | {"params": setting_of(entry["params"])},
                curves=contents.arrays[f"curves.{n}"],
            )
            for n, entry in enumerate(search.pop("candidates"))
        ]
        search["options"] = setting_of(search["options"])
        for name in ("best_score", "blend_score"):
            search[name] = np.nan if search[name] is None else float(search[name])
        record = SearchRecord(candidates, **search, residuals=contents.arrays["residuals"])
        _check(record, recipe, fit)
        return kind, recipe, fit, record


def _check(record: SearchRecord, recipe: Recipe, fit: Fit) -> None:
    for each in record.candidates:
        shaped = each.curves.ndim == 2 and len(each.curves) == 3 and isinstance(each.status, str)
        counts = all(isinstance(n, int) for n in (each.best_epoch, each.n_weights, *each.widths))
        if not (shaped and counts and 0 <= each.best_epoch <= each.epochs and each.label):
            raise ValueError("a candidate is not valid")
    table, n_targets = record.residuals, len(fit.model.decoding.units)
    if table.ndim != 3 or table.shape[:2] != (n_targets, 2) or not table.shape[2]:
        raise ValueError("the residuals do not match the targets")
    if not set(record.options) <= set(SAVED_OPTIONS):
        raise ValueError("the search has an unknown option")
    replace(recipe, **record.candidates[record.best].params)
    record.summary()
