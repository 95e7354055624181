"""Checks that all ranks were asked for the same fit, and gives them one seed."""

import zlib
from dataclasses import replace
from numbers import Integral
from typing import Any

from brisknet.core.network import float_type
from brisknet.core.sharing import own_threads
from brisknet.ranks.peers import Peers
from brisknet.text import listed
from brisknet.training.recipe import Recipe
from brisknet.training.record import Fit
from brisknet.training.stored import plain_settings

_OWN = ("n_jobs", "verbose", "random_state")


def shared_settings(recipe: Recipe, previous: Fit | None) -> dict[str, Any]:
    """All but the seed that shapes the model."""
    settings = plain_settings(recipe, _OWN)
    settings["missing_values"] = recipe.missing  # A set has another order in each process.
    settings["warm_start"] = previous and zlib.crc32(previous.model.networks[0].weights.tobytes())
    return settings


def check_same(peers: Peers, settings: dict[str, Any]) -> None:
    first, *others = peers.gather(settings)
    for rank, other in enumerate(others, 1):
        if unlike := [name for name in first if first[name] != other.get(name)]:
            raise ValueError(f"Ranks 0 and {rank} differ in {listed(unlike)}. All need the same.")


def agreed(
    recipe: Recipe, peers: Peers, previous: Fit | None = None, drawn_seed: int | None = None
) -> Recipe:
    """With rank 0's seed and this rank's threads. `drawn_seed` is that of an earlier run."""
    if peers.is_alone:
        return recipe
    if recipe.device != "cpu":
        raise ValueError("Ranks train on their processors. Use device='cpu', or leave comm out.")
    check_same(peers, shared_settings(recipe, previous))
    seed = recipe.random_state
    if not isinstance(seed, Integral):
        seed = recipe.generator().integers(2**63) if drawn_seed is None else drawn_seed
    n_jobs = own_threads(peers, recipe.n_jobs, float_type(recipe.dtype))
    verbose = 0 if peers.rank else recipe.verbose
    return replace(recipe, random_state=peers.share(seed), n_jobs=n_jobs, verbose=verbose)
