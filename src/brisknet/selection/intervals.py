"""Error bars from out-of-fold residuals, by conformal prediction."""

import warnings

import numpy as np

from brisknet.checks import is_between

_MOST_KEPT = 1000


def residual_table(residuals: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """(targets, 2, n): absolute residuals in order, and the share of new rows that each covers."""
    n_rows, table = len(residuals), []
    weights = np.ones(n_rows) if weights is None else weights / weights.mean()
    # Evenly spaced ranks, and more of the highest, where a small step in share is a long one.
    from_top = np.r_[np.linspace(1, n_rows, _MOST_KEPT), np.geomspace(1, n_rows, _MOST_KEPT // 10)]
    kept = np.unique(n_rows - from_top.round().astype(np.intp))
    for sizes in np.abs(residuals).T:
        order = np.argsort(sizes, kind="stable")
        table.append([sizes[order][kept], np.cumsum(weights[order])[kept] / (n_rows + 1)])
    return np.array(table, np.float64)


def half_widths(table: np.ndarray, coverage: float) -> np.ndarray:
    """For each target."""
    if not is_between(coverage, 0, 1):
        raise ValueError(f"coverage must be between 0 and 1, such as 0.9, not {coverage!r}.")
    if not len(table):
        raise ValueError("Only a regression has intervals. For classes, use the probabilities.")
    if coverage > (most := table[:, 1, -1].min()) + 1e-9:
        raise ValueError(f"So few rows support a coverage of {most:.4g} at most, not {coverage}.")
    return np.array([sizes[np.searchsorted(shares, coverage - 2e-9)] for sizes, shares in table])


def warn_of_drift(residuals: np.ndarray) -> None:
    """For folds that go forward in time: errors that lean one way will go on growing."""
    leaning = np.square(residuals.mean(axis=0)) > 0.5 * np.square(residuals).mean(axis=0) + 1e-4
    if len(residuals) >= 20 and leaning.any():
        message = (
            "The target drifts with time in a way that the inputs do not explain, so later "
            "predictions will lag, and their intervals be too narrow. Model its change instead."
        )
        warnings.warn(message, UserWarning, stacklevel=6)
