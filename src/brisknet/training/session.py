"""What one call of a fit works with: the encoded rows, and those of them that are held out."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from brisknet import gpu
from brisknet.core.backend import Dataset
from brisknet.core.network import Network, float_type
from brisknet.model.encoding import Encoding
from brisknet.model.intake import pieces
from brisknet.model.model import Model
from brisknet.model.scaling import fit_encoding
from brisknet.model.targets import fit_decoding
from brisknet.solvers.base import State
from brisknet.text import listed
from brisknet.training import data as datasets
from brisknet.training.data import Examples
from brisknet.training.holdout import held_out
from brisknet.training.radial.memory import remembered
from brisknet.training.ranked.keys import checksum, held_out_on_ranks, row_keys
from brisknet.training.recipe import Recipe
from brisknet.training.record import Fit, History
from brisknet.training.start import blank_network, continued_network, first_stage, prior

if TYPE_CHECKING:
    from brisknet.gpu.backend import Store
    from brisknet.training.ranked.journal import Journal

_LEAST_HELD_OUT = 4  # Fewer rows say more about themselves than about the fit.


class Session:
    """Starts anew, or goes on from `previous` with its encoding."""

    journal: Journal | None = None

    def __init__(
        self,
        recipe: Recipe,
        examples: Examples,
        regression: bool,
        previous: Fit | None,
        classes: list[np.ndarray] | None = None,
        is_streaming: bool = False,
    ) -> None:
        self.is_streaming = is_streaming  # These rows may be one batch of many.
        self.peers = peers = examples.peers
        self._examples = None if peers.is_alone else examples
        if recipe.device == "cuda":
            gpu.require()
        self.recipe, self.previous, self.rng = recipe, previous, recipe.generator()
        if previous is None:
            self.dtype = float_type(recipe.dtype)
            self.decoding = fit_decoding(
                classes or examples.targets,
                examples.target_names,
                regression,
                examples.weights,
                recipe.squash(regression),
                peers,
            )
            self.encoding, self._summary = fit_encoding(
                examples.table,
                examples.weights,
                recipe.clip,
                recipe.missing,
                recipe.date_order,
                peers,
                recipe.n_jobs,
            )
        else:
            self.dtype, self.decoding = previous.model.networks[0].dtype, previous.model.decoding
            self.encoding = _widened(previous.model.encoding, examples)
        self.decoding = replace(
            self.decoding, threshold=recipe.threshold, centred=recipe.has_class_centres
        )
        self.is_complete = previous is None and not self.encoding.gaps.any()
        # A batch solver reads the rows so often that it pays to scale them once.
        in_place = recipe.solver in ("auto", "adam") and peers.is_alone
        data = datasets.encode(
            examples, self.encoding, self.decoding, self.dtype, recipe.n_jobs, in_place
        )
        self.unweighted_classes, self.groups = data, examples.groups
        self.by_class = datasets.class_weights(recipe.class_weight, self.decoding, data)
        self.data = datasets.weighted_by_class(data, self.by_class)
        if previous is None and classes is None:
            datasets.warn_of_tiny_classes(self.decoding, data)
            datasets.warn_of_wild_targets(self.decoding, data)

    @cached_property
    def store(self) -> Store:
        """The rows on a GPU."""
        from brisknet.gpu.backend import Store

        return Store()

    @cached_property
    def prior(self) -> np.ndarray:
        """The outputs that every new network starts from."""
        return prior(self.decoding, self.data)

    @cached_property
    def _keys(self) -> np.ndarray:
        assert self._examples is not None
        return row_keys(self._examples, self.encoding, self.decoding.task == "regression")

    def checksum(self, validation: Examples | None) -> list[int]:
        """Of all ranks' rows."""
        assert self._examples is not None
        sums = [checksum(self._examples, self._keys)]
        if validation is not None:
            keys = row_keys(validation, self.encoding, self.decoding.task == "regression")
            sums.append(checksum(validation, keys))
        return sums

    def network(self, recipe: Recipe) -> Network:
        """The previous fit's, or a blank one for a recipe that has its solver."""
        if self.previous is not None:
            return continued_network(self.recipe, self.previous.model)
        return blank_network(
            recipe, self.encoding, self._summary, self.decoding, self.data, self.is_streaming
        )

    def fit_of(
        self, networks: Sequence[Network], history: History, state: State | None = None
    ) -> Fit:
        marks, stream = remembered(self) if self.recipe.model == "rbf" else (None, None)
        model = Model(self.encoding, tuple(networks), self.decoding, marks)
        return Fit(model, history, state, stream)

    def unbinned_units(self) -> np.ndarray:
        """A new fit's input units, without bins."""
        return first_stage(self.encoding, self._summary, 0, self.data)

    def encode(self, examples: Examples) -> Dataset:
        data = datasets.encode(
            examples, self.encoding, self.decoding, self.dtype, self.recipe.n_jobs
        )
        return datasets.weighted_by_class(data, self.by_class)

    def for_loss(self, data: Dataset) -> Dataset:
        """With the targets as the loss reads them."""
        return replace(data, Y=self.decoding.wanted_outputs(data.Y))

    def truth(self, rows: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """Some rows' encoded targets, and their weights without those of their classes."""
        weights = self.unweighted_classes.weights
        return self.data.Y[rows], None if weights is None else weights[rows]

    def split(self) -> tuple[Dataset, Dataset | None]:
        """Rows to train on, and rows to stop by if there are enough for that."""
        data, recipe = self.data, self.recipe
        classes = data.Y[:, 0].astype(np.int16) if self.decoding.task == "classification" else None
        fraction, tail = recipe.validation_fraction, recipe.holdout == "tail"
        if self._examples is None:
            mask = held_out(
                len(data), fraction, self.rng, classes=classes, groups=self.groups, tail=tail
            )
        else:
            mask = held_out_on_ranks(self._examples, self._keys, fraction, self.rng, classes, tail)
        if self.peers.sum(np.count_nonzero(mask)) < _LEAST_HELD_OUT:
            return data, None
        rows = np.arange(len(data), dtype=np.int32)
        return data.take(rows[~mask]), data.take(rows[mask])


def _widened(encoding: Encoding, examples: Examples) -> Encoding:
    """The encoding with ranges that cover more rows. It cannot grow units for new levels."""
    peers, uncovered = examples.peers, np.zeros(len(encoding.gaps), bool)
    for piece in filter(len, pieces(examples.table)[1]):
        slots = encoding.slots(piece)
        encoding = encoding.widened(slots)
        for slot in np.flatnonzero(encoding.is_closed).tolist():
            uncovered[slot] |= encoding.uncovered(slots, slice(slot, slot + 1)).max() >= 0
    if peers.size > 1:
        gaps, ends = peers.max(encoding.gaps) > 0, np.hstack(peers.gather(encoding.ranges))
        encoding = replace(encoding.widened(ends.T), gaps=gaps)
    if unknown := {encoding.slot_columns[s].name for s in np.flatnonzero(peers.max(uncovered))}:
        names = listed(sorted(unknown))
        message = f"Column {names} has categories or values that the first fit left no input for."
        warnings.warn(message, UserWarning, stacklevel=5)
    return encoding
