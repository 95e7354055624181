"""`brisknet consensus`: deal a file's rows to nodes, and train them with no master."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from brisknet.cli.console import say, show_table
from brisknet.cli.source import Source
from brisknet.consensus.graphs import links_of, named_graph
from brisknet.consensus.run import Outcome, Study, run
from brisknet.consensus.settings import ConsensusSettings
from brisknet.model.atomic import replacing
from brisknet.report import consensus_curves
from brisknet.selection import record
from brisknet.text import counted
from brisknet.training.data import Examples
from brisknet.training.recipe import Recipe


class Layout(NamedTuple):
    graph: str  # A family's name, or edges.
    n_nodes: int | None
    by_target: bool  # Rows are dealt in its order, and not at random.


def _edges(text: str) -> list[tuple[int, int]]:
    pairs = [edge.split("-") for edge in text.replace(",", " ").split()]
    if not all(len(pair) == 2 and all(map(str.isdecimal, pair)) for pair in pairs):
        raise ValueError(f"--graph takes a family's name, or edges such as 0-1,1-2, not {text!r}.")
    return [(int(a), int(b)) for a, b in pairs]


def _dealt(examples: Examples, count: int, by_target: bool, seed: int) -> list[np.ndarray]:
    if examples.groups is not None:
        groups = np.unique(examples.groups)
        if count not in (0, len(groups)):
            raise ValueError(f"The graph has {count} nodes, but there are {len(groups)} shards.")
        return [np.flatnonzero(examples.groups == group) for group in groups]
    order = np.random.default_rng(seed).permutation(len(examples))
    if by_target:
        order = order[np.argsort(examples.targets[0][order], kind="stable")]
    return np.array_split(order, count)


def train(
    source: Source,
    recipe: Recipe,
    settings: ConsensusSettings,
    layout: Layout,
    output: Path | None,
    plot: Path | None,
) -> None:
    peers, (graph, n_nodes, by_target) = source.peers, layout
    is_grouped = source.roles.group is not None
    for path in filter(None, (output, plot)):
        source.check_output(path)
    if not source.is_one_file() and (is_grouped or by_target):
        raise ValueError("Each rank has a file of its own. Leave --by and --deal out.")
    edges = None if graph.isalpha() else _edges(graph)
    count = len(links_of(edges)) if edges else 0 if is_grouped else n_nodes or 10
    count = count if peers.is_alone else peers.size
    dealing = partial(_dealt, count=count, by_target=by_target, seed=recipe.random_state)
    examples, decoding, *_ = reading = source.read(recipe, dealing)
    sizes = [len(examples)]
    if peers.is_alone:
        shards = dealing(examples)
        examples, sizes = examples[np.concatenate(shards)], [*map(len, shards)]
    links = links_of(edges or named_graph(graph, peers.sum(len(sizes))))
    study = Study(recipe, settings, examples, sizes, links, decoding.task == "regression")
    outcome = run(study, settings)
    if peers.rank:
        return
    _show(outcome)
    if output is not None:
        record.write(
            output, replace(recipe, verbose=0, n_jobs=None), reading.stamped(outcome.fits[0])
        )
        say(f"Saved {output}.")
    if plot is not None:
        with replacing(plot) as temporary:
            figure = consensus_curves({settings.rule: outcome.curves})
            figure.savefig(temporary, format=plot.suffix[1:].lower())
        say(f"Wrote {plot}.")


def _show(outcome: Outcome) -> None:
    curves = outcome.curves
    shown = np.unique(np.linspace(0, len(curves.rounds) - 1, 6).round().astype(int))
    rows = [
        [f"{curves.rounds[n]:,}", f"{curves.objective[n]:.5g}", f"{curves.disagreement[n]:.3g}"]
        for n in shown
    ]
    show_table(["Round", "Objective", "Disagreement"], rows, numbers=True)
    nodes = counted(len(outcome.fits), "node")
    ending = "converged" if outcome.converged else "stopped before converging"
    say(f"{nodes} {ending}. No rows were held out: check with evaluate.")
