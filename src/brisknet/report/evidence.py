"""A model's outputs on held-out rows, beside those of two baselines."""

from dataclasses import dataclass

import numpy as np

from brisknet.core.predictor import Predictor
from brisknet.model.decoding import Decoding
from brisknet.model.model import Model
from brisknet.report import scoring
from brisknet.selection.metrics import neg_loss
from brisknet.selection.search import Outcome, search
from brisknet.selection.settings import SearchSettings
from brisknet.training.data import Examples
from brisknet.training.fit import fit
from brisknet.training.recipe import Recipe

MAX_SHUFFLED_COLUMNS = 2000
_MOST_ROWS, _SHUFFLED_CELLS = 5000, 200_000


@dataclass(frozen=True)
class Evidence:
    model: Model
    rows: Examples
    outputs: dict[str, list[np.ndarray]]  # By model, in the form of `scoring.model_outputs`.

    def tables(self) -> list[scoring.ScoreTable]:
        return scoring.score_tables(
            self.model.decoding, self.rows.targets, self.outputs, self.rows.weights, self.rows.peers
        )


def _encoded_targets(decoding: Decoding, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Also the rows whose classes the model knows."""
    if decoding.task == "regression":
        return decoding.encode(examples.targets, np.dtype(float)), np.arange(len(examples))
    pairs = zip(examples.targets, decoding.classes, strict=True)
    Y = np.column_stack([scoring.class_numbers(*pair) for pair in pairs]).astype(float)
    return Y, np.flatnonzero((len(decoding.classes[0]) > Y).all(axis=1))


def importances(model: Model, examples: Examples) -> dict[str | int, float]:
    """The rise in the mean loss when each column is shuffled, greatest first."""
    decoding, columns, rng = model.decoding, model.encoding.columns, np.random.default_rng(0)
    if len(columns) > MAX_SHUFFLED_COLUMNS:
        raise ValueError(
            f"Importances take up to {MAX_SHUFFLED_COLUMNS:,} columns, not {len(columns):,}."
        )
    some = examples
    if len(examples) > 4 * _MOST_ROWS:
        some = examples[rng.choice(len(examples), 4 * _MOST_ROWS, replace=False)]
    Y, known = _encoded_targets(decoding, some)
    if len(known) < _MOST_ROWS and some is not examples:
        Y, known = _encoded_targets(decoding, some := examples)
    if not len(known):
        raise ValueError("No row is of a class that the model knows.")
    # Few rows are repeated, each time with another shuffle.
    picks = np.resize(
        rng.permutation(known),
        min(_SHUFFLED_CELLS // len(columns), _MOST_ROWS, 10 * len(known)),
    )
    rows = some[picks]
    slots = np.array(model.encoding.slots(rows.table), float)
    predictor = Predictor(model.networks, np.dtype(float), model.encoding.scaling)

    def loss() -> float:
        return -neg_loss(decoding, predictor.outputs(slots, None), Y[picks], rows.weights)

    base, found, at = loss(), {}, 0
    for column in columns:
        own = slots[:, at : at + column.n_slots]
        kept = own.copy()
        own[:] = kept[rng.permutation(len(kept))]
        found[column.name], own[:], at = loss() - base, kept, at + column.n_slots
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def _linear(recipe: Recipe) -> Recipe:
    shared = "clip missing_values date_order class_weight threshold dtype n_jobs random_state"
    settings = {name: getattr(recipe, name) for name in shared.split()}
    return Recipe(
        (),
        solver="lbfgs",
        alpha=1.0,
        numeric_bins=0,
        early_stopping=False,
        max_iter=200,
        **settings,
    )


def baseline_outputs(
    recipe: Recipe, train: Examples, test: Examples, regression: bool
) -> dict[str, list[np.ndarray]]:
    """Of a linear model and a constant."""
    linear = fit(_linear(recipe), train, regression).model
    Y = linear.decoding.encode(train.targets, np.dtype(float))
    return {
        "linear": scoring.model_outputs(linear, test.table, recipe.n_jobs),
        "trivial": scoring.constant_outputs(
            linear.decoding, Y, train.weights, len(test), train.peers
        ),
    }


def gather(
    model: Model, test: Examples, baselines: dict[str, list[np.ndarray]], n_jobs: int | None
) -> Evidence:
    own = scoring.model_outputs(model, test.table, n_jobs)
    return Evidence(model, test, {"network": own, **baselines})


def out_of_fold(
    outcome: Outcome, recipe: Recipe, examples: Examples, max_time: float | None
) -> Evidence:
    """A search's own outputs, and those of the baselines on the same folds."""
    model = outcome.fit.model
    decoding, n_rows = model.decoding, len(examples)
    settings = SearchSettings({}, outcome.folds, ensemble=False, max_time=max_time)
    linear = search(_linear(recipe), settings, examples, decoding.task == "regression")
    Y, trivial = decoding.encode(examples.targets, np.dtype(float)), []
    for fold in outcome.folds:
        rows = fold.training_rows(n_rows)
        weights = None if examples.weights is None else examples.weights[rows]
        trivial.append(scoring.constant_outputs(decoding, Y[rows], weights, len(fold.test)))
    outputs = {
        "network": scoring.from_raw(decoding, outcome.outputs),
        "linear": scoring.from_raw(linear.fit.model.decoding, linear.outputs),
        "trivial": [np.concatenate(parts) for parts in zip(*trivial, strict=True)],
    }
    return Evidence(model, examples[np.concatenate([fold.test for fold in outcome.folds])], outputs)
