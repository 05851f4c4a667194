"""Kernel sums and local polynomials along one axis, in O(log n) a target.

Runs of sorted points are summarised once by proxies, in a binary tree. Any window is then a few
runs and a few loose points, whatever the kernel and the width.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.polynomial.polynomial import polyint

from nonparam._numerics import local
from nonparam._numerics.proxies import ORDER, build_tree
from nonparam._numerics.threads import map_blocks
from nonparam.rows import FloatArray, IntArray
from nonparam.sums.piecewise import evaluate_piecewise
from nonparam.sums.windows import Polynomial, Window, gaussian_depth, spread_of

LEAF = 64
BLOCK_TARGETS = 2**12
PIECE_WIDTHS = 4.0
Bounds = tuple[FloatArray, IntArray, IntArray, IntArray]


class Line:
    """The rows of one variable, sorted, with ties merged into distinct points.

    Attributes
    ----------
    points
        The distinct values in increasing order.
    group
        The number of each row's point.
    """

    def __init__(self, x: FloatArray) -> None:
        order = x.argsort()
        self.ordered = x[order]
        fresh = self.ordered[1:] != self.ordered[:-1]
        self.group = np.empty(len(x), dtype=np.intp)
        if fresh.all():
            self.points = self.ordered
            self.group[order] = np.arange(len(x))
        else:
            self.points = self.ordered[np.append(True, fresh)]
            self.group[order] = np.append(0, fresh.cumsum())

    def merge(self, values: FloatArray | None) -> FloatArray:
        """Add up the rows' values, or ones, at each point."""
        if values is None and self.points is self.ordered:
            return np.ones(len(self.points))
        return np.bincount(self.group, values).astype(float, copy=False)

    def sums(self, *values: FloatArray) -> "LineSums":
        """Prepare to sum the points' w, and optionally w y and w² var(y)."""
        return LineSums(self.points, np.array(values), self.ordered)


class LineSums:
    """Sorted points with their values, ready for any window. Targets come sorted."""

    def __init__(
        self, points: FloatArray, values: FloatArray, rows: FloatArray, leaf: int = LEAF
    ) -> None:
        self.points, self.values, self.rows = points, values, rows
        self.spread = spread_of(points)
        nodes = 2 * (len(points) // leaf)
        proxies, radius = np.zeros((nodes, len(values), ORDER)), np.empty(nodes)
        work = np.empty((3 + len(values), max(leaf, 2 * ORDER) + 8))
        build_tree(points, values, leaf, proxies, radius, work)
        self._tree = (values, proxies, radius, leaf)

    def fit(
        self, targets: FloatArray, window: Window, polynomial: Polynomial, outputs: Sequence[int]
    ) -> FloatArray:
        """Fit at each target, and give a row for each of the `outputs` named in `local`."""
        if window.kernel.compact or window.neighbours or window.cut or window.hollow:
            return self.fit_within(targets, window, polynomial).T[list(outputs)]
        # With a fixed Gaussian window every output is a smooth function of the target.
        shift, mass, response = self._shift, *self.values[[0, min(len(self.values) - 1, 1)]]
        level = np.abs(response).sum() / mass.sum()
        floors = {
            local.ESTIMATE: level / min(window.width, self.spread) ** polynomial.deriv,
            local.LOG_TOTAL: 1.0,
        }
        return evaluate_piecewise(
            lambda at: self.fit_within(at, window, polynomial, shift=shift).T[list(outputs)],
            targets - shift if shift else targets,
            PIECE_WIDTHS * window.width,
            np.array([floors.get(output, 0.0) for output in outputs]),
        )

    def weights(self, targets: FloatArray, window: Window, polynomial: Polynomial) -> FloatArray:
        """Give each point's weight in each estimate, over its w: a row a target."""
        weights = np.zeros((len(targets), len(self.points)))
        out = self.fit_within(targets, window, polynomial, weights=weights)
        weights[np.isinf(out[:, local.LOG_TOTAL])] = np.nan
        return weights

    def fit_within(
        self,
        targets: FloatArray,
        window: Window,
        polynomial: Polynomial,
        *,
        shift: float = 0.0,
        weights: FloatArray | None = None,
    ) -> FloatArray:
        """Fit at each target, measured from `shift`, from its own window: a row a target."""
        points = self.points - shift if shift else self.points
        out = np.empty((len(targets), 4))
        rows = np.empty((0, 0)) if weights is None else weights
        kernel, floor = window.kernel, polynomial.floor(window, self.spread)

        def fit_block(block: slice) -> None:
            at = targets[block]
            widths, starts, nearest, stops = self._bounds(points, at, window, polynomial.degree)
            terms, series, work = polynomial.workspace(1, (stops - starts).max(initial=0))
            local.fit_line(
                points, *self._tree, at, widths, starts, nearest, stops, window.hollow,
                kernel.base, kernel.power, terms, floor, series, work, out[block], rows[block],
            )  # fmt: skip
            if polynomial.deriv:
                unit = math.factorial(polynomial.deriv) / widths**polynomial.deriv
                out[block, local.ESTIMATE] *= unit
                out[block, local.VARIANCE] *= unit**2
                if weights is not None:
                    weights[block] *= unit[:, None]

        map_blocks(fit_block, len(targets), BLOCK_TARGETS)
        return out

    def integrate(self, targets: FloatArray, window: Window) -> FloatArray:
        """Give Σ w cdf((target - x) / width) for a fixed window."""
        kernel, shift = window.kernel, self._shift
        points, below = self.points - shift, np.append(0.0, self.values[0].cumsum())
        integral = (
            polyint(kernel.coefficients)[::-1] / kernel.area if kernel.compact else np.empty(0)
        )

        def directly(at: FloatArray) -> FloatArray:
            _, starts, nearest, stops = self._bounds(points, at, window, 0)
            work, out = Polynomial().workspace(1, (stops - starts).max(initial=0))[2], below[starts]
            local.integrate_line(
                points, *self._tree, at, window.width, starts, nearest, stops, integral, work, out
            )
            return out

        def in_blocks(at: FloatArray) -> FloatArray:
            parts = map_blocks(lambda block: directly(at[block]), len(at), BLOCK_TARGETS)
            return np.concatenate(parts)[None]

        if kernel.compact:
            return in_blocks(targets - shift)[0]
        length = PIECE_WIDTHS * window.width
        return evaluate_piecewise(in_blocks, targets - shift, length, np.zeros(1))[0]

    def distances(self, targets: FloatArray, neighbour: int) -> FloatArray:
        """Give the distance from each target to that neighbour among the rows."""
        return _neighbour_distances(self.rows, targets, neighbour)

    def _bounds(
        self, points: FloatArray, targets: FloatArray, window: Window, degree: int
    ) -> Bounds:
        """Give each target's width, and its first, nearest and one-past-last points."""
        after = points.searchsorted(targets)
        below, above = after - 1, after + window.hollow
        below, above = (
            np.where(below < 0, above, below),
            np.where(above < len(points), above, below),
        )
        nearest = np.where(targets - points[below] < points[above] - targets, below, above)
        closest = np.abs(targets - points[nearest])
        distances = np.ones(len(targets))
        if window.neighbours:
            distances = self.distances(targets, window.neighbours)
        depth = 0.0 if window.kernel.compact or window.cut else self._depth
        if depth and degree:
            # A polynomial leans on further points however light, until they are lost in rounding.
            needed = _neighbour_distances(
                points, targets, min(degree + 1 + window.hollow, len(points))
            )
            closest = np.minimum(needed, np.hypot(closest, 10 * window.width * distances))
        widths, reaches = window.extents(distances, closest, np.abs(targets), self.spread, depth)
        starts = points.searchsorted(targets - reaches)
        return widths, starts, nearest, points.searchsorted(targets + reaches, "right")

    @cached_property
    def _depth(self) -> float:
        return gaussian_depth(self.values[0])

    @property
    def _shift(self) -> float:
        return exact_shift(self.points[0], self.points[-1])


def leaf_for(points: int, targets: int) -> int:
    """Give the shortest run worth its proxies: with few targets, loose points cost little."""
    return LEAF * max(round(math.sqrt(points / targets / 16)), 1)


def exact_shift(low: float, high: float) -> float:
    """Give an origin near data far from zero, such that subtracting it rounds nothing."""
    return float(low) if high - low < min(abs(low), abs(high)) else 0.0


def _neighbour_distances(ordered: FloatArray, targets: FloatArray, k: int) -> FloatArray:
    """The k nearest are a run, which moves on when a target passes the middle of k + 1 values."""
    if not len(targets):
        return targets
    low = max(int(ordered.searchsorted(targets.min())) - k, 0)
    high = min(int(ordered.searchsorted(targets.max())), len(ordered) - k)
    if high - low > 32 * len(targets):
        first, last = np.full(len(targets), low), np.full(len(targets), high)
        for _ in range((high - low).bit_length()):  # bisect without forming all the middles
            trial = np.minimum((first + last) // 2, high - 1)
            passed = ordered[trial] + ordered[trial + k] < 2 * targets
            first, last = np.where(passed, trial + 1, first), np.where(passed, last, trial)
    else:
        first = low + (ordered[low:high] + ordered[low + k : high + k]).searchsorted(2 * targets)
    return np.maximum(targets - ordered[first], ordered[first + k - 1] - targets)
