"""Choose the width or the number of neighbours of a local regression."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from nonparam import selection
from nonparam.errors import warn
from nonparam.protocols import Search
from nonparam.rows import FloatArray, IntArray
from nonparam.solvers.local.design import Design
from nonparam.solvers.local.options import DEGREES, LocalOptions
from nonparam.solvers.local.smoother import LocalSmoother
from nonparam.sums.windows import spread_of

# With more distinct points than this a criterion is smooth, so the scan takes longer steps, and it
# tries windows narrower than these many points allow only if the score still falls towards them.
MANY_POINTS = 4000
REMOTE_SPREADS, REMOTE_SPACINGS = 1.0, 20


def search(options: LocalOptions, design: Design, criterion: str, least: float = 0.0) -> Search:
    """Minimise the criterion over the parameter's whole range, from a width of `least`."""
    many = len(design.sums.points) > MANY_POINTS
    remote = _remote_rows(design, options) if criterion == "loocv" else np.empty(0, np.intp)

    @cache
    def score_value(value: float) -> float:
        window = options.window(value, design.count)
        return _score(LocalSmoother(design, window, options.degree), criterion, remote)

    values, rough = _trials(options, design, many)
    values = values[options.unit * values >= least]
    for first in (min(values.searchsorted(rough), len(values) - 1), 0):
        found = selection.minimise(
            lambda log: score_value(_nearest_value(options, design, math.exp(log))),
            np.log(values[first:]),
            criterion,
            options.parameter,
            tolerance=0.02 if many else 1e-4 if options.parameter == "h" else 2e-3,
            pick=partial(_pick, criterion=criterion, floor=_rounding(design, criterion)),
        )
        if found.best > found.trials[0]:
            break
    best = _nearest_value(options, design, math.exp(found.best))
    return replace(found, trials=values[first:], best=best)


def warn_on_bound(options: LocalOptions, found: Search) -> None:
    """Say so if the choice is an end of the range that was searched."""
    scored = found.trials[np.isfinite(found.scores)]
    name = f"{found.criterion.upper()} for {options.label} is best on the"
    if len(scored) < 2:
        return
    if found.best >= scored[-1] * (1 - 1e-9):
        shape = DEGREES[options.degree]
        warn(
            f"{name} upper bound of {options.parameter}, where the fit is nearly {shape}. "
            f"A {shape} model may do; to see more detail, give {options.parameter}."
        )
    elif found.best <= scored[0] * (1 + 1e-9):
        warn(
            f"{name} lower bound of {options.parameter}, where the fit follows each point. The data "
            f"may be coarse, repeated or free of noise; to smooth more, give {options.parameter}."
        )


def _score(smoother: LocalSmoother, criterion: str, remote: IntArray) -> float:
    """Give the criterion of one fit."""
    design = smoother.design
    if criterion == "loocv":
        residuals = smoother.left_out(design.sample)
        residuals[remote] = 0.0
        return design.squares(residuals) / (design.count - len(remote))
    rule: Callable[[float, float, float], float] = getattr(selection, criterion)
    if design.count - smoother.edf < 1e-3:
        return math.inf
    return rule(design.rss(smoother.at_points[0]), smoother.edf, design.count)


def _remote_rows(design: Design, options: LocalOptions) -> IntArray:
    """Find the rows so far from the rest that extrapolating to them would decide the choice."""
    sums, neighbour = design.sums, options.degree + 2
    if not options.degree or design.count < 4 * neighbour:
        return np.empty(0, np.intp)
    distances = sums.distances(sums.points, neighbour)
    remote = distances > max(REMOTE_SPREADS * sums.spread, REMOTE_SPACINGS * np.median(distances))
    return np.flatnonzero(remote[design.index.group])


def _rounding(design: Design, criterion: str) -> float:
    """Give the score below which a fit is exact but for rounding."""
    floor = 1e-20 * design.rss(np.zeros(len(design.sums.points))) / design.count
    return math.log(max(floor, 1e-300)) + 2 if criterion == "aicc" else floor


def _pick(scores: FloatArray, criterion: str, floor: float) -> int:
    """Take the lowest score, the smoothest of equals; but distrust GCV where it interpolates."""
    scores = np.maximum(scores, floor)
    lowest = int(np.flatnonzero(scores <= scores.min() + 1e-12 * abs(scores.min()))[-1])
    dip = selection.best_dip(scores)
    return dip if criterion == "gcv" and scores[lowest] > scores[dip] / 2 else lowest


def _nearest_value(options: LocalOptions, design: Design, value: float) -> float:
    if options.parameter == "h":
        return value
    return round(value) if options.parameter == "k" else round(value * design.count) / design.count


def _trials(options: LocalOptions, design: Design, many: bool) -> tuple[FloatArray, float]:
    """Give the values to scan, and the one to start from."""
    n, step = design.count, 2.0 if many else 1.2
    if options.parameter != "h":
        fewest = min(options.coefficients + (options.degree > 0 or options.kernel.power > 0), n)
        counts = np.unique(np.round(_ladder(fewest, n, step if many else 1.06)))
        unit = 1 if options.parameter == "k" else n
        return counts / unit, n / MANY_POINTS / unit if many else 0.0
    points = design.sums.points.reshape(len(design.sums.points), -1)
    axes = [np.unique(axis) for axis in points.T]
    spread = max(map(spread_of, axes))
    extent = max(float(np.ptp(points, axis=0).max()), spread)
    spacing = 2 * spread / len(points) ** (1 / len(axes))
    if len(axes) == 1 and len(points) > 1:
        spacing = max(min(spacing, float(np.median(np.diff(axes[0])))), 1e-4 * spacing)
    if options.kernel.compact and not many:
        step = 1.05  # a window with edges makes the criterion ragged
    body = min(4 * spread, extent)
    sds = np.append(_ladder(spacing / 4, body, step), _ladder(body, 4 * extent, 2.5)[1:])
    unit = options.unit * options.kernel.sd
    return sds / unit, spread / MANY_POINTS / unit if many else 0.0


def _ladder(low: float, high: float, step: float) -> FloatArray:
    return np.geomspace(low, high, math.ceil(math.log(high / low) / math.log(step) - 1e-6) + 1)
