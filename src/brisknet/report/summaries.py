"""A fit and a search in words, for the terminal and the page alike."""

from collections import Counter

from brisknet.core.network import Network
from brisknet.report.scoring import ScoreTable, figure
from brisknet.selection.record import SearchRecord
from brisknet.training.record import Fit

_MOST_LISTED = 15
_ENDINGS = {
    "validation": "levelled off",
    "max_iter": "epoch limit",
    "max_time": "out of time",
}


def _activations(network: Network) -> str:
    names = dict.fromkeys(layer.activation for layer in network.layers)
    return " and ".join(name for name in names if name != "identity") or "identity"


def network_lines(fit: Fit, record: SearchRecord | None) -> list[str]:
    kinds = Counter(
        f"{'-'.join(map(str, net.widths))}, {_activations(net)}, "
        f"{net.n_weights:,} {net.dtype} weights"
        for net in fit.model.networks
    )
    lines = [
        f"Network: {kind}" + f" ({count} of these)" * (count > 1) for kind, count in kinds.items()
    ]
    if record is None:
        return [*lines, f"Training: {fit.history.summary()}"]
    return [*lines, f"Search: {record.summary()}"]


def candidate_table(record: SearchRecord) -> ScoreTable:
    """The best candidates first."""
    ranked = sorted(record.candidates, key=lambda each: (not each.epochs, -each.at_best[2]))
    rows = [
        [
            each.label,
            f"{each.n_weights:,}",
            f"{each.best_epoch} of {each.epochs}",
            figure(each.at_best[1]),
            _ENDINGS.get(each.status, each.status),
            f"{each.share:.0%}" if each.share else "",
        ]
        for each in ranked[:_MOST_LISTED]
    ]
    if len(ranked) > len(rows):
        rows.append([f"and {len(ranked) - len(rows):,} more", *[""] * 5])
    return ["Candidate", "Weights", "Best epoch", "Held-out loss", "End", "Share"], rows
