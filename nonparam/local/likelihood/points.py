"""The rows of a local likelihood as distinct points, and the windows that are gathered of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.caching import cached_property
from nonparam._numerics.windows import size_windows
from nonparam.data.ordering import distinct_rows
from nonparam.data.rows import Columns, Sample, points_of
from nonparam.data.variables import Variable
from nonparam.kernel_sums.windows import Window, gaussian_depth
from nonparam.local.design import LocalDesign

BATCH_PAIRS = 2**15  # of a target and a point, whose arrays then stay in the cache


@dataclass(frozen=True)
class Multiplier:
    """A variable whose coefficient varies. The fit holds it less `centre` and over `unit`."""

    label: str
    centre: float
    unit: float

    def __call__(self, x: Columns) -> FloatArray:
        return (x[self.label] - self.centre) / self.unit


class Places(NamedTuple):
    """Targets, a row each: their scaled numeric predictors, and their factors' level numbers.

    For leaving out, `own` is each target's point, and `kept` the weight and mean response that
    stay there. `sizes` replace the distances to the neighbours that set the widths.
    """

    x: FloatArray
    levels: FloatArray
    own: IntArray | None = None
    kept: FloatArray | None = None
    sizes: FloatArray | None = None

    def take(self, rows: IntArray | slice) -> "Places":
        """Select some targets."""
        return Places._make(None if values is None else values[rows] for values in self)


class Gathered(NamedTuple):
    """The windows of some `targets`, a row each: their `points`, and those points' `kernel`.

    `offsets` from the target have the axis first. `widths` are the windows' own. A Gaussian
    kernel is 1 at the nearest point, which lies `gaps` widths from the target.
    """

    targets: IntArray
    points: IntArray
    kernel: FloatArray
    offsets: FloatArray
    widths: FloatArray
    gaps: FloatArray


class Points:
    """Rows that share windows. Those that differ only in the response and weight are merged.

    The points are sorted along the first axis, and `group` is the number of each row's.
    """

    def __init__(
        self, design: LocalDesign, factors: tuple[Variable, ...], by: tuple[Multiplier, ...]
    ) -> None:
        self.design, self.factors, self.by = design, factors, by
        sample, self.axes = design.sample, len(design.variables)
        others = [*(sample.x[factor.label] for factor in factors), *(z(sample.x) for z in by)]
        others += [] if sample.offset is None else [sample.offset]
        if others or self.axes > 1:
            table, self.group = distinct_rows(np.column_stack([self._scaled(sample.x), *others]))
        else:
            table, self.group = design.sums.points[:, None], design.index.group
        ends = np.cumsum([self.axes, len(factors), len(by)])
        self.x, self.levels, self.z, offset = np.split(np.ascontiguousarray(table.T), ends)
        self.offset: FloatArray | None = offset[0] if len(offset) else None
        self.mass = self.merge(sample.weights)
        self.y = self._possible(self.merge(sample.weights * sample.y) / self.mass)

    def __len__(self) -> int:
        return len(self.mass)

    def merge(self, values: FloatArray) -> FloatArray:
        """Add up the rows' values at each point."""
        return np.bincount(self.group, values).astype(float, copy=False)

    def locate(self, x: Columns) -> tuple[Places, IntArray]:
        """Give the distinct targets in order, and the number of each row's."""
        own = self.design.sample.x
        is_own = self.design.holds(x) and all(x[f.label] is own[f.label] for f in self.factors)
        if is_own and not self.by and self.offset is None:
            return Places(self.x.T, self.levels.T), self.group
        levels = [x[factor.label] for factor in self.factors]
        table, group = distinct_rows(np.column_stack([self._scaled(x), *levels]))
        return Places(table[:, : self.axes], table[:, self.axes :]), group

    def without(self, own: IntArray, mass: FloatArray, y: FloatArray) -> Places:
        """Give some points as targets, each with so much `mass` of that response left out."""
        rest = self.mass[own] - mass
        rest[rest < 1e-12 * mass] = 0
        mean = self.y[own] + (self.y[own] - y) * mass / np.where(rest > 0, rest, np.inf)
        kept = np.column_stack([rest, self._possible(mean)])
        return Places(self.x.T[own], self.levels.T[own], own, kept)

    def sizes(self, places: Places, window: Window, degree: int) -> tuple[FloatArray, FloatArray]:
        """Give each window's width, and the distance within which points count."""
        sums, leaves_out = self.design.sums, places.own is not None
        at = np.ascontiguousarray(places.x[:, 0] if self.axes == 1 else places.x)
        widths, reaches = np.ones((2, len(at)))
        if places.sizes is not None:
            widths[:] = places.sizes
        elif window.neighbours:
            widths[:] = sums.distances(at, window.neighbours)
        if window.kernel.power:  # a Gaussian reaches past as many places as the polynomial needs
            needed = 1 if window.kernel.compact else degree + 1 + leaves_out
            reaches[:] = self._distinct.sums.distances(at, min(needed, len(sums.points)))
        rule = window.rule(sums.spread, gaussian_depth(self.mass))
        size_windows(rule, np.abs(places.x).sum(axis=1), widths, reaches)
        return widths, reaches

    def extents(self, places: Places, reaches: FloatArray) -> tuple[IntArray, IntArray]:
        """Give the first point within reach along the first axis, and how many are."""
        starts = self.x[0].searchsorted(places.x[:, 0] - reaches)
        return starts, self.x[0].searchsorted(places.x[:, 0] + reaches, "right") - starts

    def likeness(self, levels: FloatArray, points: IntArray, lams: tuple[float, ...]) -> FloatArray:
        """Give the factors' weight on `points` for targets with these `levels`, a row each."""
        weights = np.ones((len(levels), 1))
        for factor, own, others, lam in zip(self.factors, levels.T, self.levels, lams, strict=True):
            steps = np.abs(others[points] - own[:, None])
            weights = weights * (lam**steps if factor.ordered else np.where(steps > 0, lam, 1.0))
        return weights

    def batches(self, counts: IntArray) -> Iterator[IntArray]:
        """Group windows that hold about as many points, leaving out the empty ones."""
        order = np.flatnonzero(counts)
        order = order[np.argsort(-counts[order], kind="stable")]
        while len(order):
            size = max(BATCH_PAIRS // counts[order[0]], 1)
            yield order[:size]
            order = order[size:]

    def gather(
        self,
        places: Places,
        targets: IntArray,
        sizes: tuple[FloatArray, FloatArray],
        window: Window,
        lams: tuple[float, ...],
    ) -> Gathered:
        """Weigh the points around some targets. Shorter windows are filled with weightless ones."""
        places, (widths, reaches) = places.take(targets), (size[targets] for size in sizes)
        starts, counts = self.extents(places, reaches)
        steps, shape = np.arange(counts.max()), window.kernel
        points = starts[:, None] + np.minimum(steps, counts[:, None] - 1)
        offsets = self.x[:, points] - places.x.T[..., None]
        is_product = shape.compact and not window.neighbours
        if self.axes == 1 or is_product:
            distances = np.abs(offsets).max(axis=0)
        else:
            distances = np.sqrt(np.einsum("atm,atm->tm", offsets, offsets))
        within = steps < counts[:, None]
        if self.axes > 1:
            within &= distances <= reaches[:, None]
        if places.own is not None and places.kept is not None:
            within &= points != np.where(places.kept[:, 0] > 0, -1, places.own)[:, None]
        u, nearest = distances / widths[:, None], np.zeros((len(widths), 1))
        if not shape.compact:  # scaled to 1 at the nearest point, so that it cannot all underflow
            nearest = np.where(within, u, u.max()).min(axis=1, keepdims=True)
            kernel = np.exp(np.minimum((nearest - u) * (nearest + u) / 2, 0))
        elif is_product:
            kernel = shape.shape(np.minimum(np.abs(offsets) / widths[:, None], 1)).prod(axis=0)
        else:
            kernel = shape.shape(np.minimum(u, 1))
        kernel *= within
        if self.factors:
            kernel *= self.likeness(places.levels, points, lams)
        filled = np.count_nonzero(kernel, axis=1)
        if 4 * filled.max() < 3 * len(steps):  # pack the points that count to the front
            order = np.argsort(kernel == 0, axis=1, kind="stable")[:, : filled.max()]
            rows = np.arange(len(order))[:, None]
            points, kernel = points[rows, order], kernel[rows, order]
            offsets = offsets[:, rows, order]
        kept = slice(None) if filled.all() else filled > 0
        sized = offsets[:, kept], widths[kept], nearest[kept, 0]
        return Gathered(targets[kept], points[kept], kernel[kept], *sized)

    def _scaled(self, x: Columns) -> FloatArray:
        design = self.design
        return (points_of(x, [v.label for v in design.variables]) - design.origin) / design.scale

    def _possible(self, means: FloatArray) -> FloatArray:
        """Undo any rounding that takes a mean past every response."""
        y = self.design.sample.y
        return np.clip(means, y.min(), y.max())

    @cached_property
    def _distinct(self) -> LocalDesign:
        design = self.design
        if design.distinct or len(design.sums.points) == design.count:
            return design
        return LocalDesign(design.variables, design.sample, design.scale, distinct=True)


def in_cells(sample: Sample, label: str, count: int) -> Sample:
    """Move each row to the mean of its cell along a predictor, if that merges many.

    The cells are cut both at `count` quantiles and at as many even steps.
    """
    x = sample.x[label]
    distinct = np.unique(x)
    if len(distinct) <= 3 * count:
        return sample
    even = np.linspace(distinct[0], distinct[-1], count)
    edges = np.union1d(distinct[:: len(distinct) // count], even)
    cell = edges.searchsorted(x, "right") - 1
    w, starts = sample.weights, edges[cell]
    shifts = np.bincount(cell, w * (x - starts))[cell] / np.bincount(cell, w)[cell]
    return replace(sample, x={**sample.x, label: starts + shifts})
