"""The criterion by which the trial windows of a local regression are compared."""

import math

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.core import search as selection
from nonparam.data.copies import merge_copies
from nonparam.data.ordering import lexical_order
from nonparam.data.rows import Sample, sum_of_squares
from nonparam.local.design import LocalDesign
from nonparam.local.smoother import LocalSmoother
from nonparam.terms.kernel import LocalOptions

# With several predictors a fit can cost n a target, so only so many rows are scored.
MAX_SCORED_ROWS = 4000
# A row is remote if its neighbours are beyond the data's spread and this many usual distances.
REMOTE_SPACINGS = 20


class Score:
    """Leave-one-out CV, GCV or AICc, as a function of the tuning value."""

    def __init__(self, options: LocalOptions, design: LocalDesign, criterion: str) -> None:
        self.options, self.design, self.criterion = options, design, criterion
        self.count, self.scored, self.remote = design.count, None, np.empty(0, np.intp)
        if not design.partitioned:
            self.scored = merge_copies(design.sample)
            self.count, self.remote = len(self.scored), self._remote_rows(self.scored)
        if self.scored and len(design.variables) > 1 and self.count > MAX_SCORED_ROWS:
            by_place = lexical_order([*self.scored.x.values()])  # whatever the caller's order
            spread_out = by_place[:: self.count // MAX_SCORED_ROWS + 1]
            self.scored = self.scored.take(np.setdiff1d(spread_out, self.remote))
            self.remote = self.remote[:0]
        # A lower score means a fit that is exact but for rounding.
        self.floor = 1e-20 * design.rss(np.zeros(len(design.sums.points))) / design.count
        if criterion == "aicc":
            self.floor = math.log(max(self.floor, 1e-300)) + 2

    def __call__(self, value: float, rescaled: LocalDesign | None = None) -> float:
        """Score a value, optionally with the same rows on other scales."""
        design, rows, n = rescaled or self.design, self.scored, self.count
        smoother = LocalSmoother(
            design, self.options.window(value, design.candidates), self.options.degree
        )
        if rows is not None and self.criterion == "loocv":
            residuals = smoother.left_out(rows)
            residuals[self.remote] = 0.0
            return sum_of_squares(residuals, rows.w) / (len(rows) - len(self.remote))
        if rows is None or rows is design.sample:
            rss, edf = design.rss(smoother.at_points[0]), smoother.edf
        else:
            (fitted, leverage), factor = smoother.fitted_and_leverage(rows), n / len(rows)
            rss, edf = factor * sum_of_squares(rows.y - fitted, rows.w), factor * leverage.sum()
        if n - edf < 1e-3:
            return math.inf
        return (selection.gcv if self.criterion == "gcv" else selection.aicc)(rss, edf, n)

    def pick(self, scores: FloatArray) -> int:
        """Take the lowest score, the smoothest of equals; distrust GCV where it interpolates."""
        scores = np.maximum(scores, self.floor)
        lowest = int(np.flatnonzero(scores <= scores.min() + 1e-12 * abs(scores.min()))[-1])
        dip = selection.best_dip(scores)
        return dip if self.criterion == "gcv" and scores[lowest] > scores[dip] / 2 else lowest

    def _remote_rows(self, rows: Sample) -> IntArray:
        """Find the rows so far from the rest that extrapolating to them would decide the choice."""
        design, sums, neighbour = self.design, self.design.sums, self.options.degree + 2
        if self.criterion != "loocv" or not self.options.degree or design.count < 4 * neighbour:
            return np.empty(0, np.intp)
        targets, back = design.locate(rows.x)
        distances = sums.distances(targets, neighbour)
        remote = distances > max(sums.spread, REMOTE_SPACINGS * np.median(distances))
        return np.flatnonzero(remote[back])
