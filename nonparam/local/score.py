"""The criterion by which the trial windows of a local regression are compared.

The default leaves out together the rows that share their predictors, since copies of a row, and
rows of one subject, share their noise as well. Its score weighs each such group as a random
effect would, so that no pile of rows or heavy weight decides it.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.core.criteria import GROUPED_CV, Criterion
from nonparam.core.search import best_dip, dips, paired_gain
from nonparam.data.ordering import lexical_order, tie_tolerance
from nonparam.data.rows import Columns, Sample, sum_of_squares
from nonparam.local.design import LocalDesign
from nonparam.local.smoother import LocalSmoother
from nonparam.terms.kernel import KernelTerm

# With several predictors a fit can cost n a target, so only so many rows are scored.
MAX_SCORED_ROWS = 4000
# A row is remote if its neighbours are beyond the data's spread and this many usual distances.
REMOTE_SPACINGS = 20
CONVINCING_GAIN = 1.5  # standard errors, which chance gives about one time in fifteen
OTHER_DIP = 3.0  # dips whose windows differ by less than this factor are one ragged dip


class Score:
    """A criterion, as a function of the tuning value."""

    def __init__(self, options: KernelTerm, design: LocalDesign, criterion: str) -> None:
        self.options, self.criterion = options, criterion
        self.design = design = _snapped(design) if criterion == GROUPED_CV else design
        self.scored: Sample | None = None
        if not design.partitioned:
            rows = _merged(design) if criterion == GROUPED_CV else design.sample
            self.scored, self._shares = rows, rows.weights / len(rows)
            if criterion == GROUPED_CV:
                self._shares *= group_shares(rows.weights)
            leaves_out = criterion in ("loocv", GROUPED_CV)
            remote = remote_rows(design, rows.x, options.degree if leaves_out else 0)
            self._shares[remote] = 0
            self._shares *= len(rows) / (len(rows) - len(remote))
            if len(design.variables) > 1 and len(rows) > MAX_SCORED_ROWS:
                by_place = lexical_order([*rows.x.values()])  # whatever the caller's order
                kept = np.setdiff1d(by_place[:: len(rows) // MAX_SCORED_ROWS + 1], remote)
                self.scored, self._shares = (
                    rows.take(kept),
                    self._shares[kept] * len(rows) / len(kept),
                )
        # A lower score means a fit that is exact but for rounding.
        self.floor = 1e-20 * design.rss(np.zeros(len(design.sums.points))) / design.count
        if criterion == "aicc":
            self.floor = math.log(max(self.floor, 1e-300)) + 2

    def __call__(self, value: float, rescaled: LocalDesign | None = None) -> float:
        """Score a value, optionally with the same rows on other scales."""
        design, rows, n = rescaled or self.design, self.scored, self.design.count
        if self.criterion in ("loocv", GROUPED_CV):
            return float(self._losses(value, design).sum())
        smoother = self._smoother(value, design)
        if rows is None or rows is design.sample:
            rss, edf = design.rss(smoother.at_points[0]), smoother.edf
        else:
            (fitted, leverage), factor = smoother.fitted_and_leverage(rows), n / len(rows)
            rss, edf = factor * sum_of_squares(rows.y - fitted, rows.w), factor * leverage.sum()
        return math.inf if n - edf < 1e-3 else Criterion(self.criterion, n).usual(rss, edf)

    def pick(self, scores: FloatArray) -> int:
        """Take the lowest score, the smoothest of equals; distrust GCV where it interpolates."""
        return lowest_score(np.maximum(scores, self.floor), self.criterion)

    def pick_steady(self, values: FloatArray, scores: FloatArray) -> int:
        """By default, prefer a much smoother dip unless the lowest beats it convincingly."""
        best = self.pick(scores)
        if self.criterion != GROUPED_CV:
            return best
        return steady_dip(values, scores, best, lambda value: self._losses(value, self.design))

    def _smoother(self, value: float, design: LocalDesign) -> LocalSmoother:
        window = self.options.window(value, design.candidates)
        return LocalSmoother(design, window, self.options.degree)

    def _losses(self, value: float, design: LocalDesign) -> FloatArray:
        assert self.scored
        residuals = self._smoother(value, design).left_out(self.scored)
        return np.asarray(self._shares * np.where(self._shares > 0, residuals, 0) ** 2)


Scorer = Callable[[KernelTerm, LocalDesign, str], Score]


def lowest_score(scores: FloatArray, criterion: str) -> int:
    """Find the smoothest of the lowest scores, or for GCV a dip that is nearly as low."""
    lowest = int(np.flatnonzero(scores <= scores.min() + 1e-12 * abs(scores.min()))[-1])
    dip = best_dip(scores)
    return dip if criterion == "gcv" and scores[lowest] > scores[dip] / 2 else lowest


def steady_dip(
    values: FloatArray, scores: FloatArray, best: int, losses: Callable[[float], FloatArray]
) -> int:
    """Prefer a much smoother dip, unless the left-out `losses` of the `best` are convincing."""
    smoother = [at for at in dips(scores) if values[at] > OTHER_DIP * values[best]]
    if not smoother:
        return best
    other = int(min(smoother, key=scores.__getitem__))
    plain, rival = (losses(values[at]) for at in (other, best))
    return best if paired_gain(plain, rival) > CONVINCING_GAIN else other


def group_shares(weights: FloatArray) -> FloatArray:
    """Give the factor on the loss of each group of tied rows, from the groups' total weights."""
    return 2 / (1 + weights / weights.mean())


def remote_rows(design: LocalDesign, x: Columns, degree: int) -> IntArray:
    """Find the rows so far from the rest that extrapolating to them would decide the choice."""
    sums, neighbour = design.sums, degree + 2
    if not degree or design.count < 4 * neighbour:
        return np.empty(0, np.intp)
    targets, back = design.locate(x)
    distances = sums.distances(targets, neighbour)
    remote = distances > max(sums.spread, REMOTE_SPACINGS * np.median(distances))
    return np.flatnonzero(remote[back])


def _snapped(design: LocalDesign) -> LocalDesign:
    """Make ties of the values that differ by rounding alone, if more than chance gives do."""
    sample, x = design.sample, {}
    for label in (variable.label for variable in design.variables):
        ordered = np.sort(sample.x[label])
        gaps, tolerance = np.diff(ordered), tie_tolerance(ordered)
        tolerance = tolerance * min(1, 1e4 / len(ordered))  # a hundredth of the usual gap at most
        if np.count_nonzero((gaps > 0) & (gaps < tolerance)) > len(ordered) / 20:
            starts = ordered[np.append(True, gaps >= tolerance)]
            x[label] = starts[starts.searchsorted(sample.x[label], "right") - 1]
    if not x:
        return design
    sample = replace(sample, x={**sample.x, **x})
    return LocalDesign(design.variables, sample, design.scale, design.distinct)


def _merged(design: LocalDesign) -> Sample:
    """Give a row for each distinct point, with the total weight and the mean response."""
    sample, group = design.sample, design.index.group
    if len(design.sums.points) == len(sample):
        return sample
    one_of_each = np.empty(len(design.sums.points), np.intp)
    one_of_each[group] = np.arange(len(sample))
    mass, response = design.sums.values
    return replace(sample.take(one_of_each), y=design.centre + response / mass, w=mass)
