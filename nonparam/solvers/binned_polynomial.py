"""Local polynomial regression on binned data, with a normal kernel cut off at four widths."""

import math
from dataclasses import dataclass

import numpy as np

from nonparam import checks
from nonparam._numerics.binning import Grid, bin_line
from nonparam.rows import BoolArray, FloatArray, IntArray

REACH = 4
MAX_NODE_PAIRS = 10**10
_SINGULAR = 1e-13  # the share of a power's sum of squares that the lower powers must leave


@dataclass(frozen=True)
class Bins:
    """The weight and the weighted sum of y at each node."""

    spacing: float
    counts: FloatArray
    sums: FloatArray

    @classmethod
    def of(
        cls, x: FloatArray, y: FloatArray, w: FloatArray | None, grid: Grid, truncate: bool
    ) -> "Bins":
        """Bin the rows."""
        counts, sums = (
            bin_line(x, weights, grid, truncate=truncate, closed=True)
            for weights in (w, y if w is None else w * y)
        )
        return cls(grid.spacing, counts, sums)

    def estimate(self, h: float, degree: int, deriv: int = 0) -> FloatArray:
        """Estimate a derivative at each node; NaN where the window has too few nodes for it."""
        t, kernel, unit = self._window(h)
        gram = _moments(self.counts, t, kernel, 2 * degree)
        coefficients, supported = solve_hankel(gram, _moments(self.sums, t, kernel, degree))
        values = coefficients[deriv] * (math.factorial(deriv) / unit**deriv)
        return np.where(supported > deriv, values, np.nan)

    def influence(self, h: float, degree: int, deriv: int = 0) -> tuple[FloatArray, FloatArray]:
        """Give each node's weight on a point at the node, and its variance under unit noise."""
        t, kernel, unit = self._window(h)
        wanted = np.zeros((degree + 1, len(self.counts)))
        wanted[deriv] = math.factorial(deriv) / unit**deriv
        row, _ = solve_hankel(_moments(self.counts, t, kernel, 2 * degree), wanted)
        squares = _hankel(_moments(self.counts, t, kernel**2, 2 * degree))
        return row[0], np.einsum("im,ijm,jm->m", row, squares, row)

    def empty(self, h: float) -> BoolArray:
        """Mark the nodes that have no data in their window."""
        t, kernel, _ = self._window(h)
        return np.equal(_moments(self.counts, t, kernel, 0)[0], 0)

    def _window(self, h: float) -> tuple[FloatArray, FloatArray, float]:
        """Give the lags on a scale from -1 to 1, their kernel weights, and that scale's unit."""
        size = len(self.counts)
        lags = int(min(REACH * h / self.spacing, size - 1))
        remedy = "Use a smaller gridsize, or the formula term locpoly()."
        checks.within_limit("pairs of nodes", size * lags, MAX_NODE_PAIRS, remedy)
        distance = np.arange(-lags, lags + 1) * self.spacing
        unit = max(lags, 1) * self.spacing
        return distance / unit, np.exp(-0.5 * (distance / h) ** 2), unit


def solve_hankel(moments: FloatArray, right: FloatArray) -> tuple[FloatArray, IntArray]:
    """Solve the normal equations of many polynomials at once, one in each column.

    Give the coefficients, and how many of them the data support; the others are zero.
    """
    size = len(right)
    gram, right = _hankel(moments), right.copy()
    inverse_pivots = np.zeros_like(right)
    regular = np.ones(right.shape[1], bool)
    for j in range(size):
        regular &= gram[j, j] > _SINGULAR * moments[2 * j]
        np.divide(1, gram[j, j], out=inverse_pivots[j], where=regular)
        for k in range(j + 1, size):
            factor = gram[j, k] * inverse_pivots[j]
            gram[k, k:] -= factor * gram[j, k:]
            right[k] -= factor * right[j]
    for j in reversed(range(size)):
        right[j] *= inverse_pivots[j]
        right[:j] -= gram[:j, j] * right[j]
    return right, np.count_nonzero(inverse_pivots, axis=0)


def _hankel(moments: FloatArray) -> FloatArray:
    powers = np.arange(len(moments) // 2 + 1)
    return moments[powers[:, None] + powers]


def _moments(totals: FloatArray, t: FloatArray, kernel: FloatArray, highest: int) -> FloatArray:
    """Sum totals · kernel · tᵏ over each node's window. An FFT would lose the tiny sums."""
    moments, start = np.empty((highest + 1, len(totals))), len(t) // 2
    for row in moments:
        row[:] = np.correlate(totals, kernel, "full")[start : start + len(totals)]
        kernel = kernel * t
    return moments
