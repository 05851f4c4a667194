"""Criteria for choosing smoothness, and the global search over one tuning value."""

from collections.abc import Callable

import numpy as np

from nonparam.progress import track
from nonparam.protocols import Search
from nonparam.rows import FloatArray

CRITERIA = ("gcv", "loocv", "aicc", "reml", "plugin")


def gcv(rss: float, edf: float, n: float) -> float:
    """Generalised cross-validation."""
    return rss / n / (1 - edf / n) ** 2 if edf < n else np.inf


def aicc(rss: float, edf: float, n: float) -> float:
    """Hurvich, Simonoff and Tsai's corrected AIC for linear smoothers."""
    if edf + 2 >= n:
        return np.inf
    return float(np.log(max(rss / n, np.finfo(float).tiny))) + 1 + 2 * (edf + 1) / (n - edf - 2)


def minimise(
    score: Callable[[float], float],
    grid: FloatArray,
    criterion: str,
    parameter: str,
    *,
    tolerance: float = 1e-4,
) -> Search:
    """Scan `grid`, which runs from rough to smooth, then refine the best dip.

    The rough end, where a fit interpolates, wins only if there is no other dip. The search is on
    the scale of `grid`, as is `tolerance`. A trial that cannot be scored returns infinity.
    """
    from scipy.optimize import fminbound  # slow to import, and fixed tuning doesn't need it

    scores = np.array([score(value) for value in track(grid, f"Choosing {parameter}")])
    scores[np.isnan(scores)] = np.inf
    at = best_dip(scores)
    best = float(grid[at])
    if 0 < at < len(grid) - 1 and np.isfinite(scores[at - 1 : at + 2]).all():
        low, high = sorted((grid[at - 1], grid[at + 1]))
        refined, value, _, _ = fminbound(score, low, high, xtol=tolerance, full_output=True)
        if value <= scores[at]:
            best = float(refined)
    return Search(criterion, parameter, grid, scores, best)


def best_dip(scores: FloatArray) -> int:
    """Find the lowest score after the initial climb from the rough end; ties go to the smoother."""
    first = int(np.argmax(np.isfinite(scores)))
    falls = np.flatnonzero(scores[first + 1 :] <= scores[first:-1])
    if not len(falls):
        return first
    start = first + int(falls[0]) + 1
    return len(scores) - 1 - int(np.argmin(scores[start:][::-1]))
