"""Partitioned rows, condensed in one pass to proxies that serve a Gaussian window anywhere."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from nonparam._numerics.arrays import BoolArray, FloatArray
from nonparam._numerics.threads import BLOCK_ROWS, map_blocks
from nonparam.core.estimate import Noise
from nonparam.data import checks
from nonparam.data.ordering import Distinct
from nonparam.data.rows import Columns, Rows, Sample, add, sum_of_squares
from nonparam.data.variables import Variable
from nonparam.kernel_sums.cells import CELL_WIDTHS, Cells
from nonparam.kernel_sums.line import Line, exact_shift
from nonparam.local.design import LocalDesign

MAX_CELLS = 2**17
MAX_LOOSE_ROWS = 2_000_000
GAP_WIDTHS = 8.0
FEWEST_IN_CLUSTER = 32
_REMEDY = "Give a larger h, or use s() on partitioned data."


@dataclass(frozen=True)
class Digest:
    """The moments in the cells, the rows outside them as x, w and w y, and Σ w y²."""

    moments: FloatArray
    loose: FloatArray
    squares: float

    def __add__(self, other: "Digest") -> "Digest":
        loose = _merged(*np.hstack([self.loose, other.loose]))
        return Digest(self.moments + other.moments, loose, self.squares + other.squares)


@dataclass(frozen=True)
class Condenser:
    """Cells over the clusters of the subsample. The few rows between clusters stay as they are."""

    label: str
    origin: float
    cells: Cells
    inside: BoolArray

    def digest(self, centre: float, noise: Noise | None, sample: Sample) -> Digest:
        """Condense one partition's response or else its noise, less `centre`."""

        def block(rows: slice) -> Digest:
            part = sample.take(rows)
            x = part.x[self.label] - self.origin if self.origin else part.x[self.label]
            y, w = noise(part) if noise else part.y, part.w
            moments, loose = self.cells.moments(x, w, y, centre), np.empty((3, 0))
            if moments[~self.inside, 0, 0].any():
                outside = np.flatnonzero(~self.inside[self.cells.locate(x)])
                mass = np.ones(len(outside)) if w is None else w[outside]
                loose = _merged(x[outside], mass, mass * (y[outside] - centre))
            return Digest(moments, loose, sum_of_squares(y, w, centre))

        # Each block has moments of its own, so blocks grow with the cells.
        return add(map_blocks(block, len(sample), max(2 * BLOCK_ROWS, 64 * len(self.inside))))

    def points(self, digest: Digest) -> FloatArray:
        """Give the proxies and the loose rows in order, as x, w and w y."""
        occupied = np.flatnonzero(self.inside & (digest.moments[:, 0, 0] > 0))
        proxies = np.vstack(self.cells.proxies(digest.moments, occupied))
        return _merged(*np.hstack([proxies, digest.loose]))


def _merged(x: FloatArray, *values: FloatArray) -> FloatArray:
    distinct = Distinct(x)
    return np.array([distinct.points, *map(distinct.merge, values)])


def _condenser(label: str, rows: Rows, width: float) -> Condenser:
    subsample = rows.subsample.x[label]
    origin = exact_shift(subsample.min(), subsample.max())
    x, counts = np.unique(subsample - origin, return_counts=True)
    gaps = np.flatnonzero(np.diff(x) > GAP_WIDTHS * width)
    firsts, lasts = np.append(0, gaps + 1), np.append(gaps, len(x) - 1)
    crowded = lasts - firsts + 1 >= FEWEST_IN_CLUSTER
    untied = counts[np.repeat(~crowded, lasts - firsts + 1)] == 1
    loose = untied.sum() * rows.count / len(subsample)
    checks.within_limit("rows with no others nearby", loose, MAX_LOOSE_ROWS, _REMEDY)

    # Cells shrink towards a cluster's edge, where the kernel of a distant target falls steeply.
    lows, highs = x[firsts[crowded]], np.nextafter(x[lasts[crowded]], np.inf)
    taper = np.append(0.0, (1 + CELL_WIDTHS) ** -np.arange(150.0))
    steps = np.ceil((highs - lows) / (CELL_WIDTHS * width))
    checks.within_limit(
        "cells, each an eighth of the kernel's σ",
        (steps + 2 * len(taper)).sum(),
        MAX_CELLS,
        _REMEDY,
    )
    breaks = [np.array([x[0] - width, x[-1] + width])]
    for low, high, count in zip(lows, highs, steps, strict=True):
        depths = min(width, (high - low) / 2) * taper
        breaks += [np.linspace(low, high, int(count) + 1), low + depths, high - depths]
    edges = np.unique(np.concatenate(breaks))
    inside = np.ravel([lows, highs], "F").searchsorted(edges, "right") % 2 == 1
    return Condenser(label, origin, Cells(edges), np.r_[False, inside, False])


class CondensedDesign(LocalDesign):
    """Partitioned rows of one predictor, as proxies for Gaussian windows of at least `width`."""

    criterion = "gcv"  # leaving rows out would take a pass for each trial
    partitioned = True

    def __init__(self, variable: Variable, rows: Rows, width: float) -> None:
        self.variables, self.count, self.rows = (variable,), rows.count, rows
        self.condenser, self.least_width = _condenser(variable.label, rows, width), width
        self.origin, self.scale = np.array([self.condenser.origin]), np.ones(1)
        self.centre, self.robustness = float(np.median(rows.subsample.y)), None
        digest = rows.total(partial(self.condenser.digest, self.centre, None))
        points, mass, response = self.condenser.points(digest)
        self.index, self.total_squares = Line(points), digest.squares
        self.sums, self._noisy = self.index.sums(mass, response), {}

    @property
    def sample(self) -> Sample:  # type: ignore[override]
        """Refuse what needs every row at once."""
        return self.rows.whole("A result that needs each row of a kernel regression")

    @property
    def subsample(self) -> Sample:
        return self.rows.subsample

    def holds(self, x: Columns) -> bool:
        return False

    def _point_variances(self, noise: Noise | None) -> FloatArray:
        if noise is None:
            return self.sums.values[0]
        return self.condenser.points(self.rows.total(partial(self.condenser.digest, 0.0, noise)))[2]

    def rss(self, estimates: FloatArray) -> float:
        mass, response = self.sums.values
        return max(self.total_squares - float(estimates @ (2 * response - mass * estimates)), 0.0)

    def thinned(self, x: Columns, most: int) -> LocalDesign:
        return LocalDesign(self.variables, self.rows.subsample).thinned(x, most)
