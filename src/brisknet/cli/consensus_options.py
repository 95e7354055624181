"""The arguments of `brisknet consensus`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from brisknet.cli.options import (
    USUAL,
    Bins,
    Data,
    Drop,
    Jobs,
    Missing,
    Mpi,
    Quiet,
    Seed,
    Target,
    TaskChoice,
    option,
    reads_table,
)
from brisknet.files.options import ReadOptions


class Deal(StrEnum):
    random = "random"
    sorted = "sorted"


@reads_table
def consensus(
    data: Data,
    target: Target = None,
    output: Annotated[
        Path | None, option("Save the first node's model here.", "--output", "-o")
    ] = None,
    task: TaskChoice = None,
    graph: Annotated[
        str, option("ring, path, star, complete, grid, torus, or edges such as 0-1,1-2.")
    ] = "ring",
    nodes: Annotated[int | None, option("For a named graph. Default 10.", min=2)] = None,
    by: Annotated[
        str | None, option("Give each value of this column a node.", metavar="COLUMN")
    ] = None,
    deal: Annotated[Deal, option("Otherwise, deal rows at random or by target.")] = Deal.random,
    rule: Annotated[
        str, option("metropolis, simple, degree_inverse or degree_proportional.")
    ] = "metropolis",
    self_weight: Annotated[bool, option("A node keeps some of its own weights.")] = True,
    exact: Annotated[bool, option("Off runs the rule as published.")] = True,
    accelerated: Annotated[bool, option("Add momentum to the automatic step.")] = True,
    shared_start: Annotated[bool, option("Start all nodes from the same weights.")] = True,
    tau: Annotated[float | None, option("The paper's tau, in place of the automatic step.")] = None,
    step: Annotated[float | None, option("With --tau: its first alpha.")] = None,
    step_decay: Annotated[float, option("With --tau: its epsilon.")] = 0.0,
    max_rounds: Annotated[int | None, option("By default, until converged.", min=1)] = None,
    hidden: Annotated[str | None, option("Layer sizes, such as 64,32.", metavar="SIZES")] = None,
    activation: Annotated[str, option("relu, tanh, logistic or identity.")] = "auto",
    alpha: Annotated[float, option("The penalty's weight.")] = 0.0,
    penalty: Annotated[str, option("l2 or l1.")] = "l2",
    bins: Bins = None,
    drop: Drop = None,
    missing: Missing = None,
    plot: Annotated[Path | None, option("Draw the two curves in a PNG, SVG or PDF file.")] = None,
    seed: Seed = 0,
    reading: ReadOptions = USUAL,
    mpi: Mpi = False,
    worker_timeout: Annotated[
        float | None, option("How long to wait for a rank. Default 30.", metavar="SECONDS")
    ] = None,
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Train one network on nodes that keep their rows: in this process, or a node a rank."""
    from dataclasses import replace

    from brisknet.cli import consensus as work
    from brisknet.cli.ranks import on_ranks
    from brisknet.cli.roles import Roles
    from brisknet.cli.searching import layer_sizes
    from brisknet.cli.source import Source
    from brisknet.consensus.settings import ConsensusSettings
    from brisknet.training.recipe import Recipe

    settings = ConsensusSettings(
        rule,
        self_weight,
        exact,
        max_rounds,
        penalty,
        accelerated,
        tau,
        step,
        step_decay,
        shared_start,
    )
    sizes: Any = "auto" if hidden is None else layer_sizes(hidden)
    recipe = Recipe(
        sizes,
        activation,
        alpha=alpha,
        numeric_bins="auto" if bins is None else bins,
        missing_values=missing,
        random_state=seed,
    )
    if nodes is not None and (by is not None or mpi or not graph.isalpha()):
        raise ValueError("--by, --mpi or a list of edges sets the number. Leave --nodes out.")
    if plot is not None and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ValueError(f"--plot takes a .png, .svg or .pdf file, not {plot.name!r}.")
    roles = Roles(target or [], drop or [], [], [], None, by, None)
    with on_ranks(mpi, worker_timeout) as peers:
        source = Source(data, reading, roles, task, False, peers)
        layout = work.Layout(graph, nodes, deal == Deal.sorted)
        work.train(
            source,
            replace(recipe, n_jobs=jobs, verbose=int(not quiet)),
            settings,
            layout,
            output,
            plot,
        )
