"""The spline with a knot at every x: O(n) for each λ, and stable at any n."""

import numpy as np

from nonparam._numerics import kalman
from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.caching import cached_property
from nonparam.bases.bspline import roughness_rows
from nonparam.bases.pieces import Breaks, Pieces
from nonparam.data.rows import MemoryRows, Sample
from nonparam.penalised.spline.banded import spar_ratio
from nonparam.penalised.spline.system import Merged, System, Trial


class StateSpaceSystem(System):
    """Every x is a knot. `distinct` leaves out near-ties, and sets only the scales of λ."""

    def __init__(self, distinct: FloatArray, label: str, sample: Sample) -> None:
        self.knots, self.rows = distinct, MemoryRows(sample)
        weights = sample.weights
        self.mean_weight = float(weights.sum()) / sample.count
        self._centre = float(sample.y[0])
        merged = Merged.of(sample.x[label], sample.y - self._centre, weights / self.mean_weight)
        self._x, self._w = merged.sample.x["x"], merged.sample.weights
        self._wy, self._within = self._w * merged.sample.y, merged.within
        self.sum_of_squares = self._within + float(self._wy @ merged.sample.y)
        self._gaps = _scaled_gaps(self._x, self._x[-1] - self._x[0])

    def _solve(self, lam: float) -> tuple[Trial, FloatArray]:
        out = np.empty((len(self._x), 6))
        rss, edf, penalised, log_det = kalman.smooth(self._gaps, self._w, self._wy, lam, out)
        return Trial(self._within + rss, edf, self._within + penalised, log_det), out

    def curves(self, lam: float) -> tuple[Trial, Pieces, Pieces]:
        trial, out = self._solve(lam)
        value, slope, bend, gaps = out[:, 0], out[:, 1], out[:, 2], self._gaps[1:-1]
        bend[-1] = 0
        curve, root = np.zeros((len(value) + 1, 4)), np.zeros((len(value) + 1, 2))
        curve[0, :2], curve[-1, 1] = (value[0], slope[0]), slope[-1]
        curve[1:, 0], curve[1:-1, 1] = value, slope[:-1] * gaps
        curve[1:-1, 2] = bend[:-1] * gaps**2 / 2
        curve[1:-1, 3] = (bend[1:] - bend[:-1]) * gaps**2 / 6
        # Across a wide gap f″ is too small to know well, but values and slopes settle the cubic.
        wide = np.flatnonzero(gaps > 1e-3)
        rise = value[wide + 1] - value[wide]
        start, end = slope[wide] * gaps[wide], slope[wide + 1] * gaps[wide]
        curve[wide + 1, 2], curve[wide + 1, 3] = 3 * rise - 2 * start - end, start + end - 2 * rise
        curve[:, 0] += self._centre
        # Leverage is asked for at the knots alone, so lines between them will do.
        root[1:, 0] = np.sqrt(out[:, 3])
        root[1:-1, 1] = root[2:, 0] - root[1:-1, 0]
        breaks = Breaks(self._x)
        return trial, Pieces(breaks, curve[:, None]), Pieces(breaks, root[:, None])

    def coefficients(self, lam: float) -> FloatArray:
        # Each is the blossom of the Taylor series at its B-spline's middle knot.
        curve, knots = self.curves(lam)[1], np.pad(self.knots, 2, mode="edge")
        before, after = -np.diff(knots)[:-1], np.diff(knots)[1:]
        value, slope, bend = (curve.derivative(order)(knots[1:-1]) for order in range(3))
        return value + slope * (before + after) / 3 + bend * before * after / 6

    def influence(self, lam: float, targets: FloatArray, x: FloatArray) -> FloatArray:
        # Influence is symmetric, so it is the fit to a unit w·y at the target, with no weight.
        points = np.union1d(self._x, targets)
        w, out = np.zeros(len(points)), np.empty((len(points), 6))
        w[points.searchsorted(self._x)] = self._w
        gaps, rows = _scaled_gaps(points, self._x[-1] - self._x[0]), points.searchsorted(x)
        influence = np.empty((len(targets), len(x)))
        for row, target in zip(influence, targets, strict=True):
            kalman.smooth(gaps, w, (points == target).astype(float), lam, out)
            row[:] = out[rows, 0]
        return influence

    @cached_property
    def ratio(self) -> float:
        weight = np.bincount(self.knots.searchsorted(self._x, "right") - 1, self._w)
        gaps = np.pad(np.diff(self.knots), 2)
        far, before, after, beyond = gaps[:-3], gaps[1:-2], gaps[2:-1], gaps[3:]
        # The three B-splines that are not zero at each knot.
        values = np.zeros((len(self.knots) + 2, 3))
        values[:-2, 0] = after**2 / ((before + after) * (far + before + after))
        values[:-2, 2] = before**2 / ((before + after) * (before + after + beyond))
        values[:-2, 1] = 1 - values[:-2, 0] - values[:-2, 2]
        values[:-2] *= np.sqrt(weight)[:, None]
        return spar_ratio(values, roughness_rows(self.knots))


def _scaled_gaps(x: FloatArray, span: float) -> FloatArray:
    gaps = np.zeros(len(x) + 1)
    gaps[1:-1] = (x[1:] - x[:-1]) / span
    return gaps
