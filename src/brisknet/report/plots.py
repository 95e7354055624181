"""The figures. Names from the user's data are drawn as they are, never as formulas."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from brisknet.report import scoring
from brisknet.report.evidence import Evidence
from brisknet.selection.record import SearchRecord
from brisknet.text import printable
from brisknet.training.record import History

MOST_PANELS, MOST_CLASSES, MOST_BARS = 6, 30, 25
_MOST_LABELS, _MOST_POINTS = 40, 3000
_LEFT, _BELOW, _ABOVE, _RIGHT = 1.05, 0.55, 0.45, 0.25  # Margins in inches.
_PLAIN = {"parse_math": False}
_BLUE, _ORANGE = "#2a6fb0", "#d9730d"


def _short(name: object, length: int = 32) -> str:
    text = printable(str(name))
    return text if len(text) <= length else text[: length - 1] + "…"


def _figure(width: float, height: float) -> tuple[Figure, Any]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots()


def _numbered_axes(width: float, height: float, down: int = 1, across: int = 1) -> np.ndarray:
    """(down, across), in a new figure. Numbers fit fixed margins, which save drawing it twice."""
    figure = Figure((width, height * down))
    for number in range(down * across):
        row, column = divmod(number, across)
        corner = column / across + _LEFT / width, (down - 1 - row + _BELOW / height) / down
        size = 1 / across - (_LEFT + _RIGHT) / width, (1 - (_BELOW + _ABOVE) / height) / down
        figure.add_axes((*corner, *size))
    return np.array(figure.axes).reshape(down, across)


def error_surface(record: SearchRecord) -> Figure:
    order = sorted(range(len(record.candidates)), key=lambda n: record.candidates[n].n_weights)
    shown = [record.candidates[number] for number in order]
    losses = np.full((len(shown), max(each.epochs for each in shown)), np.nan)
    for row, each in zip(losses, shown, strict=True):
        row[: each.epochs] = each.curves[1]
    finite = losses[np.isfinite(losses)]
    figure, axes = _figure(8, min(1.4 + 0.3 * len(shown), 10))
    # The first epochs' losses would take up all the colours.
    scale = Normalize(finite.min(), max(np.quantile(finite, 0.85), finite.min() * 1.01 + 1e-30))
    edges = np.arange(losses.shape[1] + 1) + 0.5, np.arange(len(shown) + 1) - 0.5
    mesh = axes.pcolormesh(*edges, losses, norm=scale, cmap="viridis_r", rasterized=True)
    figure.colorbar(mesh, label="Mean held-out loss", extend="max")
    ran = [row for row, each in enumerate(shown) if each.epochs]
    axes.plot([shown[row].best_epoch for row in ran], ran, "o", color="white", mec="black", ms=4)
    best = record.candidates[record.best].best_epoch, order.index(record.best)
    axes.plot(*best, "*", color="red", mec="black", ms=14, clip_on=False)
    rows = range(0, len(shown), len(shown) // _MOST_LABELS + 1)
    axes.set_yticks(rows, [_short(shown[row].label, 44) for row in rows], **_PLAIN)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Epoch", ylabel="Hidden layers, by size")
    return figure


def learning_curves(history: History) -> Figure:
    ((axes,),) = _numbered_axes(8, 3.2)
    curves = {"Training": history.losses, "Held out": history.validation_losses}
    for (label, losses), colour in zip(curves.items(), (_BLUE, _ORANGE), strict=True):
        if losses:
            marker = "o" if len(losses) < 10 else ""
            axes.plot(np.arange(len(losses)) + 1, losses, label=label, color=colour, marker=marker)
    axes.axvline(history.best_epoch, color="grey", linestyle=":", label="Chosen epoch")
    wide = max(history.losses) > 30 * min(history.losses) > 0
    axes.set(xlabel="Epoch", ylabel="Loss", yscale="log" if wide else "linear")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)
    return axes.figure


def _titles(evidence: Evidence) -> list[str]:
    return [_short(name, 60) for name in evidence.model.decoding.target_names[:MOST_PANELS]]


def residuals(evidence: Evidence) -> Figure:
    if evidence.model.decoding.task != "regression":
        raise ValueError("Only a regression has residuals. For classes, see the confusion matrix.")
    panels = _numbered_axes(8, 3.4, len(titles := _titles(evidence)), 2)
    some = slice(None, None, len(evidence.rows) // _MOST_POINTS + 1)
    for number, (left, right) in enumerate(panels):
        left.set_title(titles[number], loc="left", y=1.06, **_PLAIN)  # Above any power of ten.
        truth, predicted = evidence.rows.targets[number], evidence.outputs["network"][number]
        truth, predicted = truth[some], predicted[some]
        for axes, values in ((left, truth), (right, truth - predicted)):
            axes.scatter(predicted, values, 9, _BLUE, alpha=0.5, lw=0, rasterized=True)
            axes.locator_params(nbins=5)
            axes.ticklabel_format(scilimits=(-2, 5))
        left.axline((truth[0], truth[0]), slope=1, color="grey", linewidth=1)
        right.axhline(0, color="grey", linewidth=1)
        left.set(xlabel="Predicted", ylabel="Actual")
        right.set(xlabel="Predicted", ylabel="Actual minus predicted")
    return panels[0, 0].figure


def confusion_matrices(evidence: Evidence) -> Figure:
    decoding = evidence.model.decoding
    if decoding.task == "regression":
        raise ValueError("A regression has no confusion matrix. See its residuals.")
    side = 2.8 + 0.2 * min(len(decoding.classes[0]), MOST_CLASSES)
    figure = Figure((side + 1, side * len(titles := _titles(evidence))), layout="constrained")
    for number, (axes,) in enumerate(figure.subplots(len(titles), squeeze=False)):
        axes.set_title(titles[number], loc="left", **_PLAIN)
        labels = [*map(_short, decoding.classes[number].tolist()), "(others)"]
        truth = scoring.class_numbers(evidence.rows.targets[number], decoding.classes[number])
        chosen = scoring.chosen(evidence.outputs["network"][number], decoding.threshold)
        common = np.argsort(-np.bincount(truth, minlength=len(labels))[:-1], kind="stable")
        shown = np.sort(common[:MOST_CLASSES])
        place = np.full(len(labels), len(shown))
        place[shown] = range(len(shown))
        counts = np.zeros((len(shown) + 1,) * 2, int)
        np.add.at(counts, (place[truth], place[chosen]), 1)
        size = len(shown) + bool(counts[-1].any() or counts[:, -1].any())
        counts, names = counts[:size, :size], [labels[n] for n in (*shown, -1)][:size]
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in np.argwhere(counts):
            style = {"color": "white" if shares[row, column] > 0.6 else "black"}
            style["fontsize"] = "medium" if size <= 10 else "xx-small"
            axes.text(column, row, counts[row, column], ha="center", va="center", **style)
        slanted = {"rotation": 45, "ha": "right"} if max(map(len, names)) > 3 else {}
        axes.set_xticks(range(size), names, **slanted, **_PLAIN)
        axes.set_yticks(range(size), names, **_PLAIN)
        axes.set(xlabel="Predicted", ylabel="Actual")
    return figure


def importances(rises: dict[str | int, float]) -> Figure:
    names = list(rises)[:MOST_BARS][::-1]
    figure, axes = _figure(8, 1 + 0.25 * len(names))
    axes.barh(range(len(names)), [rises[name] for name in names], color=_BLUE)
    axes.set_yticks(range(len(names)), [_short(name) for name in names], **_PLAIN)
    axes.set_xlabel("Rise in the held-out loss when shuffled")
    return figure


def consensus_curves(results: Mapping[str, Any]) -> Figure:
    (panels,) = _numbered_axes(9, 3.6, across=2)
    for axes, name in zip(panels, ("objective", "disagreement"), strict=True):
        for label, result in results.items():
            axes.plot(result.rounds, getattr(result, name), label=_short(label).replace("$", r"\$"))
        axes.set_xscale("symlog", linthresh=10)
        axes.set_yscale("log", nonpositive="mask")
        axes.set(xlabel="Round", ylabel=name.capitalize(), xlim=(0, None))
    panels[0].legend(fontsize="small")
    return panels[0].figure
