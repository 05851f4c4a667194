"""Local polynomial regression on binned data, with a normal kernel cut off at four widths.

With cₗ and dₗ the weight and the weighted sum of y at node l, and u the distance from a node to it,
the coefficients at that node solve Σₖ βₖ Σₗ cₗ K uʲ⁺ᵏ = Σₗ dₗ K uʲ (Fan and Marron 1994).
"""

import math
from dataclasses import dataclass

import numpy as np

from nonparam._numerics.arrays import BoolArray, FloatArray, IntArray
from nonparam._numerics.binning import Grid, bin_line
from nonparam._numerics.moments import solve_moments, window_moments
from nonparam.data import checks

REACH = 4  # widths, as in KernSmooth
MAX_NODE_PAIRS = 10**10  # about a minute of work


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
        powers = np.arange(degree + 1)
        squares = _moments(self.counts, t, kernel**2, 2 * degree)[powers[:, None] + powers]
        return row[0], np.einsum("im,ijm,jm->m", row, squares, row)

    def empty(self, h: float) -> BoolArray:
        """Mark the nodes that have no data in their window."""
        t, kernel, _ = self._window(h)
        return np.equal(_moments(self.counts, t, kernel, 0)[0], 0)

    def _window(self, h: float) -> tuple[FloatArray, FloatArray, float]:
        """Give the lags on a scale from 1 to -1, their kernel weights, and that scale's unit."""
        size = len(self.counts)
        lags = int(min(REACH * h / self.spacing, size - 1))
        remedy = "Use a smaller gridsize, or the formula term locpoly()."
        checks.within_limit("pairs of nodes", size * lags, MAX_NODE_PAIRS, remedy)
        distance = np.arange(lags, -lags - 1, -1) * self.spacing
        unit = max(lags, 1) * self.spacing
        return distance / unit, np.exp(-0.5 * (distance / h) ** 2), unit


def solve_hankel(moments: FloatArray, right: FloatArray) -> tuple[FloatArray, IntArray]:
    """Solve the normal equations of many polynomials at once, one in each column.

    Give the coefficients, and how many of them the data support; the others are zero.
    """
    coefficients, supported = right.copy(), np.empty(right.shape[1], np.intp)
    solve_moments(np.ascontiguousarray(moments), coefficients, supported)
    return coefficients, supported


def _moments(totals: FloatArray, t: FloatArray, kernel: FloatArray, highest: int) -> FloatArray:
    moments = np.zeros((highest + 1, len(totals)))
    window_moments(totals, t, kernel, moments)
    return moments
