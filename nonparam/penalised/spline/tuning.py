"""Find a spline's λ: from its degrees of freedom, or by a criterion."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.brent import zeroin
from nonparam.core.criteria import UNKNOWN, Criterion
from nonparam.core.search import Search, dips, minimise
from nonparam.errors import NonparamError
from nonparam.penalised.spline.system import System

CRITERIA = ("gcv", "loocv", "aicc", "reml")
TOLERANCE = 1e-3  # in log λ
NEARLY_INTERPOLATES = 0.75  # EDF as a share of the rows


class Choice(NamedTuple):
    """A λ and the criterion that chose it, if one did, perhaps under a known `dispersion`.

    It `is_rough` if the default criterion gave way to GCV.
    """

    lam: float
    criterion: str | None = None
    dispersion: float | None = None
    is_rough: bool = False


def lam_for_df(system: System, df: float, remedy: str) -> float:
    """Solve tr S = df."""

    def excess(log_lam: float) -> float:
        # On this scale the EDF is close to a line, so a few steps do.
        return math.log(max(system.trial(math.exp(log_lam)).edf - 2, 1e-13) / (df - 2))

    roughest, smoothest = system.limits
    if abs(df - 2) < 1e-9:
        return smoothest
    if df > 2:
        low, high = (math.log(lam) for lam in system.searched)
        # For evenly spread x, tr S is close to 1 + (n/λ)^(1/4) / √8.
        guess = min(max(math.log(system.count / 64) - 4 * math.log(min(df, 1e9) - 1), low), high)
        limit = math.log(smoothest if excess(guess) > 0 else roughest)
        for end in (guess + 5 * excess(guess), high + 8 if limit > guess else low, limit):
            if excess(end) * excess(guess) <= 0:
                return math.exp(zeroin(excess, guess, end, 1e-11))
    most = system.trial(roughest).edf
    if abs(df - most) < 1e-6:
        return roughest
    raise NonparamError(
        f"df={df:g} cannot be reached: this spline has from 2 (a line) to {most:.6g} degrees of "
        f"freedom.{remedy if df > 2 else ''}"
    )


def _rounding(system: System) -> float:
    """The RSS below which fits differ by rounding alone, so that the smoothest should win."""
    return max(1e-22 * system.sum_of_squares, 1e-300)


def sums_scorer(
    system: System, criterion: Criterion, within: float = 0.0
) -> Callable[[float], float]:
    """Give a criterion as a function of λ, with `within` added to the sum of squares."""
    floor, is_reml = _rounding(system), criterion.name == "reml"

    def score(lam: float) -> float:
        trial = system.trial(lam)
        misfit = within + system.mean_weight * max(
            trial.penalised_rss if is_reml else trial.rss, floor
        )
        return criterion.usual(misfit, trial.log_det if is_reml else trial.edf)

    return score


def scorer(
    system: System, criterion: str, label: str = "", dispersion: float | None = None
) -> Callable[[float], float]:
    """Give a criterion, by its name, as a function of λ."""
    if criterion != "loocv":
        dispersions = UNKNOWN if dispersion is None else (dispersion, dispersion)
        return sums_scorer(system, Criterion(criterion, system.count, 2, dispersions))

    sample = system.rows.whole('criterion="loocv"')
    x, w = sample.x[label], sample.weights / system.mean_weight

    def leave_one_out(lam: float) -> float:
        _, curve, root = system.curves(lam)
        leverage = w * root.sum_of_squares(x)
        if leverage.max() >= 1:
            return math.inf
        press = float(w @ ((sample.y - curve(x)) / (1 - leverage)) ** 2)
        return max(press, _rounding(system)) * system.mean_weight / len(sample)

    return leave_one_out


def search_lam(
    system: System, score: Callable[[float], float], criterion: str, tolerance: float = TOLERANCE
) -> Search:
    """Scan every λ from interpolation to a line, and refine the best dip."""
    # A component shrinks from 90% to 10% while λ grows 81-fold, so dips are wide.
    factor = 4 if system.count < 100 else 8 if len(system.knots) < 2000 else 30
    scan = partial(_scan, system, score, criterion, tolerance)
    search = scan(factor)
    if system.count < 2000 and _nearly_interpolates(system, search.best):
        return scan(1.2)  # even a shallow dip is better than that
    return search


def _nearly_interpolates(system: System, lam: float) -> bool:
    return system.trial(lam).edf > NEARLY_INTERPOLATES * system.count


def log_grid(system: System, factor: float) -> FloatArray:
    """Give log λ from interpolation to a line, in steps of about `factor`."""
    low, high = map(math.log, system.searched)
    steps = int((high - low) / math.log(factor)) + 1
    grid = low + (high - low) / steps * np.arange(steps + 2)
    grid[-1] = high + 8  # a line, to five digits
    return grid


def _scan(
    system: System, score: Callable[[float], float], criterion: str, tolerance: float, factor: float
) -> Search:
    grid = log_grid(system, factor)

    def pick(scores: FloatArray) -> int:
        best = len(scores) - 1 - int(np.argmin(scores[::-1]))
        if not _nearly_interpolates(system, math.exp(grid[best])):
            return best
        # So near interpolation a few residuals decide the criterion: let REML judge the dips.
        found = dips(scores)
        if any(0 < at < len(grid) - 1 for at in found):
            found = found[found > 0]
        reml = scorer(system, "reml")
        return min(found, key=lambda at: reml(math.exp(grid[at])))

    search = minimise(
        lambda v: score(math.exp(v)), grid, criterion, "lam", tolerance=tolerance, pick=pick
    )
    return Search(criterion, "lam", np.exp(grid), search.scores, math.exp(search.best))
