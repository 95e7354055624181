"""The arguments of `train`, which are also those of `plan`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from brisknet.cli.options import (
    USUAL,
    Bins,
    Data,
    Device,
    Drop,
    Jobs,
    Missing,
    Mpi,
    Quiet,
    Seed,
    Target,
    TaskChoice,
    Threshold,
    columns,
    option,
    reads_table,
)
from brisknet.files.options import ReadOptions


@reads_table
def train(
    context: typer.Context,
    data: Data,
    target: Target = None,
    output: Annotated[
        Path | None,
        option("The model file; by default DATA's name with .brisk.", "--output", "-o"),
    ] = None,
    task: TaskChoice = None,
    seed: Seed = 0,
    drop: Drop = None,
    keep: Annotated[
        list[str] | None, columns("Use a column that looks like an identifier.")
    ] = None,
    categorical: Annotated[list[str] | None, columns("Read a column as categories.")] = None,
    missing: Missing = None,
    trust_target: Annotated[
        bool, option("Accept a target value that looks like a missing code.", "--trust-target")
    ] = False,
    date_order: Annotated[str | None, option("dmy or mdy, if the dates do not show it.")] = None,
    reading: ReadOptions = USUAL,
    weight: Annotated[str | None, option("A column of row weights.", metavar="COLUMN")] = None,
    group: Annotated[
        str | None,
        option("Rows with the same value here are held out together.", metavar="COLUMN"),
    ] = None,
    time: Annotated[
        str | None,
        option("Validate forward in this column's order. It is no input.", metavar="COLUMN"),
    ] = None,
    holdout: Annotated[str | None, option("random, or tail for rows in time order.")] = None,
    test_fraction: Annotated[
        float | None,
        option(
            "Hold out this share for unbiased scores. Default 0.2 with --quick or --report.",
            min=0,
            max=0.9,
        ),
    ] = None,
    report: Annotated[Path | None, option("Also write an HTML page with plots.")] = None,
    quick: Annotated[bool, option("Make one fit in place of a search.", "--quick")] = False,
    folds: Annotated[
        int | None, option("Default 5. As many as rows is leave-one-out.", min=2)
    ] = None,
    grid: Annotated[
        str | None, option('Settings to try, such as {"alpha": [0, 1]}.', metavar="JSON")
    ] = None,
    scoring: Annotated[
        str | None, option("Choose by this, such as accuracy, not by the loss.")
    ] = None,
    ensemble: Annotated[bool | None, option("Blend the best networks. On by default.")] = None,
    exhaustive: Annotated[
        bool | None, option("Run all epochs of every candidate.", "--exhaustive")
    ] = None,
    max_weights: Annotated[
        int | None, option("The most weights in the whole model.", min=1)
    ] = None,
    max_time: Annotated[float | None, option("A budget for training.", metavar="SECONDS")] = None,
    checkpoint: Annotated[
        Path | None, option("Keep the progress here, and resume from it.", metavar="FOLDER")
    ] = None,
    scheduler: Annotated[
        str | None, option("Run the fits on a Dask cluster.", metavar="ADDRESS")
    ] = None,
    tls_ca_file: Annotated[
        Path | None, option("The cluster's authority's certificate.", exists=True)
    ] = None,
    tls_cert: Annotated[
        Path | None, option("Our certificate for the cluster.", exists=True)
    ] = None,
    tls_key: Annotated[
        Path | None, option("Its key, if not in the same file.", exists=True)
    ] = None,
    worker_timeout: Annotated[
        float | None,
        option("How long to wait for a worker or rank. Default 30.", metavar="SECONDS"),
    ] = None,
    mpi: Mpi = False,
    gather: Annotated[
        str | None, option("With --mpi, how sums are added: allreduce, ordered or first_come.")
    ] = None,
    workers: Annotated[str | None, option("For plan: numbers of workers, such as 8,100.")] = None,
    speeds: Annotated[
        str | None, option("For plan: one set of workers' speeds, such as 2,1,1.")
    ] = None,
    model: Annotated[str, option("mlp, or rbf for a network of centres.")] = "mlp",
    centers: Annotated[int | None, option("For rbf: the number of Gaussians.", min=1)] = None,
    learn_metric: Annotated[
        bool, option("For rbf: learn how much each input counts in a distance.")
    ] = True,
    hidden: Annotated[
        list[str] | None,
        option(
            "Layer sizes, such as 64,32; 0 for none. Repeat it to try several.", metavar="SIZES"
        ),
    ] = None,
    activation: Annotated[str | None, option("relu, tanh, logistic or identity.")] = None,
    solver: Annotated[
        str | None,
        option("auto, adam, lbfgs, lm, bayes, scg, rprop, bp, momentum, abp, nmbpvs or nmbbp."),
    ] = None,
    loss: Annotated[str | None, option("For classes: log_loss or squared_error.")] = None,
    output_activation: Annotated[
        str | None, option("logistic or tanh, to bound the outputs.")
    ] = None,
    init: Annotated[str | None, option("The starting weights: glorot or nguyen_widrow.")] = None,
    alpha: Annotated[float | None, option("The L2 penalty.")] = None,
    weight_decay: Annotated[float | None, option("AdamW's weight decay.")] = None,
    learning_rate: Annotated[
        float | None, option("The step size, for solvers that have one.")
    ] = None,
    momentum: Annotated[float | None, option("For the solvers momentum and abp.")] = None,
    batch_size: Annotated[int | None, option("Rows in one Adam step.")] = None,
    max_iter: Annotated[int | None, option("The most epochs.")] = None,
    tol: Annotated[float | None, option("The least relative gain that counts as progress.")] = None,
    loss_goal: Annotated[float | None, option("Stop at this training loss.")] = None,
    error_goal: Annotated[
        float | None, option("Stop at this RMSE, or share of wrong labels, on the training rows.")
    ] = None,
    early_stopping: Annotated[
        bool, option("Stop by the loss on held-out rows. Off means --quick.")
    ] = True,
    bins: Bins = None,
    balanced: Annotated[bool, option("Weigh each class equally.", "--balanced")] = False,
    threshold: Threshold = None,
    dtype: Annotated[str | None, option("float32 or float64.")] = None,
    device: Device = "cpu",
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Find the best network for a table, score it, and save it."""
    from brisknet.cli import searching
    from brisknet.cli import train as work
    from brisknet.cli.plan import show_plan
    from brisknet.cli.ranks import on_ranks
    from brisknet.cli.roles import Roles
    from brisknet.cli.source import Source
    from brisknet.selection.forecast import forecast
    from brisknet.selection.settings import SearchSettings
    from brisknet.training.recipe import Recipe

    layers = [searching.layer_sizes(text) for text in hidden or ()]
    if time is not None and holdout not in (None, "tail"):
        raise ValueError("--time holds out the last rows. Leave --holdout out.")
    if model == "mlp" and (centers is not None or not learn_metric):
        raise ValueError("--centers and --no-learn-metric need --model rbf.")
    if model == "rbf" and activation is not None and not any(layers):
        raise ValueError("With --model rbf, --activation is for the layers of --hidden.")
    if centers is not None and any(layers):
        raise ValueError("With --hidden, each class has one centre. Leave --centers out.")
    settings: dict[str, Any] = {
        "hidden_layer_sizes": layers[0] if len(layers) == 1 else () if model == "rbf" else None,
        "model": model,
        "n_centers": centers,
        "learn_metric": learn_metric,
        "activation": activation,
        "output_activation": output_activation,
        "init": init,
        "solver": solver,
        "loss": loss,
        "momentum": momentum,
        "loss_goal": loss_goal,
        "error_goal": error_goal,
        "alpha": alpha,
        "weight_decay": weight_decay,
        "learning_rate_init": learning_rate,
        "batch_size": batch_size,
        "max_iter": max_iter,
        "tol": tol,
        "early_stopping": early_stopping,
        "holdout": holdout if time is None else "tail",
        "numeric_bins": bins,
        "missing_values": missing,
        "date_order": date_order,
        "class_weight": "balanced" if balanced else None,
        "threshold": threshold,
        "dtype": dtype,
        "device": device,
        "n_jobs": jobs,
        "random_state": seed,
        "verbose": int(not quiet),
    }
    recipe = Recipe(**{name: value for name, value in settings.items() if value is not None})
    roles = Roles(target or [], drop or [], keep or [], categorical or [], weight, group, time)
    source = Source(data, reading, roles, task, trust_target)
    settings = {
        "grid": searching.parse_grid(grid, layers),
        "cv": folds,
        "scoring": scoring,
        "ensemble": ensemble,
        "exhaustive": exhaustive,
        "max_weights": max_weights,
        "max_time": max_time,
        "checkpoint": None if mpi else checkpoint,
        "worker_timeout": None if mpi else worker_timeout,
    }
    settings = {name: value for name, value in settings.items() if value is not None}
    planning, quick = context.info_name == "plan", quick or mpi or not early_stopping
    if quick and (settings or scheduler or planning):
        raise ValueError(
            "--quick, --mpi and --no-early-stopping make one fit. Leave the search's options out."
        )
    if mpi and report:
        raise ValueError("--report needs the rows in one place. Leave it, or --mpi, out.")
    if (workers or speeds) and not planning:
        raise ValueError("--workers and --speeds are for brisknet plan. For threads, use --jobs.")
    what_if = (
        searching.numbers("--workers", workers, int),
        searching.numbers("--speeds", speeds, float),
    )
    local = None if quick else SearchSettings(**settings)
    with (
        on_ranks(mpi, worker_timeout, gather, checkpoint) as peers,
        searching.on_cluster(local, scheduler, (tls_ca_file, tls_cert, tls_key)) as search,
    ):
        source = replace(source, peers=peers)
        if planning and search:
            examples, decoding, *_ = source.read(recipe)
            show_plan(forecast(recipe, search, examples, decoding.task == "regression"), *what_if)
        else:
            work.train(source, recipe, search, test_fraction, output, report)
