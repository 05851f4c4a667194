"""Linear binning: each point is shared between the nodes around it, by proximity.

An empty array of weights stands for ones.
"""

from dataclasses import dataclass

import numpy as np

from nonparam._numerics.compiler import jit_exact
from nonparam.rows import FloatArray

_NO_WEIGHTS = np.empty(0)
_FARTHEST = 2.0**52  # keeps a node's number within an integer


@dataclass(frozen=True)
class Grid:
    """`size` equally spaced nodes from `low` to `high`."""

    low: float
    high: float
    size: int

    @property
    def spacing(self) -> float:
        return (self.high - self.low) / (self.size - 1)

    @property
    def nodes(self) -> FloatArray:
        nodes = np.arange(self.size) * self.spacing + self.low
        nodes[-1] = self.high
        return nodes

    def refined(self, factor: int) -> "Grid":
        """Split each cell into `factor` cells."""
        return Grid(self.low, self.high, (self.size - 1) * factor + 1)


@dataclass(frozen=True)
class Ring:
    """A lattice through `origin` that wraps round after `size` nodes, a power of two.

    It stays fine however far the outliers lie.
    """

    origin: float
    spacing: float
    size: int


def bin_line(
    x: FloatArray,
    w: FloatArray | None,
    grid: Grid,
    *,
    truncate: bool = True,
    closed: bool = False,
) -> FloatArray:
    """Total the weights at each node.

    Points outside are dropped, or without `truncate` moved to the nearer end. As in KernSmooth,
    a point on the last node is outside unless the grid is `closed`.
    """
    totals = np.zeros(grid.size)
    _line(x, _or_ones(w), grid.low, grid.spacing, grid.high if closed else np.nan, truncate, totals)
    return totals


def bin_plane(x1: FloatArray, x2: FloatArray, first: Grid, second: Grid) -> FloatArray:
    """Count the points at each node of a plane, without those outside or on an upper edge."""
    counts = np.zeros((first.size, second.size))
    _plane(x1, x2, first.low, first.spacing, second.low, second.spacing, counts)
    return counts


def bin_rings(columns: list[FloatArray], w: FloatArray | None, rings: list[Ring]) -> FloatArray:
    """Total the weights at each node of one ring, or of the torus that two make."""
    totals = np.zeros([ring.size for ring in rings])
    axes = [(x, ring.origin, 1 / ring.spacing) for x, ring in zip(columns, rings, strict=True)]
    if len(axes) == 1:
        _ring(*axes[0], _or_ones(w), totals)
    else:
        _torus(*axes[0], *axes[1], _or_ones(w), totals)
    return totals


def bin_truncated(x: FloatArray, spacing: float, first: int, size: int) -> FloatArray:
    """Count the points by ``trunc(x / spacing) - first``, which must lie in ``range(size)``."""
    counts = np.zeros(size)
    _truncated(x, spacing, first, counts)
    return counts


def _or_ones(w: FloatArray | None) -> FloatArray:
    return _NO_WEIGHTS if w is None else w


@jit_exact
def _line(
    x: FloatArray,
    w: FloatArray,
    low: float,
    spacing: float,
    kept: float,
    truncate: bool,
    totals: FloatArray,
) -> None:
    size = len(totals)
    for i in range(len(x)):
        weight = w[i] if len(w) else 1.0
        place = (x[i] - low) / spacing + 1  # counted from 1, so that the edges round as in R
        if 1 <= place < size:
            node = np.uint32(place)
            share = (place - node) * weight
            totals[node - np.uint32(1)] += weight - share
            totals[node] += share
        elif x[i] == kept or not truncate:
            totals[0 if place < 1 else size - 1] += weight


@jit_exact
def _plane(
    x1: FloatArray,
    x2: FloatArray,
    low1: float,
    spacing1: float,
    low2: float,
    spacing2: float,
    counts: FloatArray,
) -> None:
    one = np.uint32(1)
    for i in range(len(x1)):
        place1 = (x1[i] - low1) / spacing1 + 1
        place2 = (x2[i] - low2) / spacing2 + 1
        if 1 <= place1 < counts.shape[0] and 1 <= place2 < counts.shape[1]:
            j, k = np.uint32(place1), np.uint32(place2)
            u, v = place1 - j, place2 - k
            counts[j - one, k - one] += (1 - u) * (1 - v)
            counts[j - one, k] += (1 - u) * v
            counts[j, k - one] += u * (1 - v)
            counts[j, k] += u * v


@jit_exact
def _wrap(place: float, size: int) -> tuple[int, int, float]:
    place = min(max(place, -_FARTHEST), _FARTHEST)
    node = np.floor(place)
    return int(node) & (size - 1), (int(node) + 1) & (size - 1), place - node


@jit_exact
def _ring(x: FloatArray, origin: float, scale: float, w: FloatArray, totals: FloatArray) -> None:
    for i in range(len(x)):
        weight = w[i] if len(w) else 1.0
        left, right, share = _wrap((x[i] - origin) * scale, len(totals))
        totals[left] += (1 - share) * weight
        totals[right] += share * weight


@jit_exact
def _torus(
    x1: FloatArray,
    origin1: float,
    scale1: float,
    x2: FloatArray,
    origin2: float,
    scale2: float,
    w: FloatArray,
    totals: FloatArray,
) -> None:
    for i in range(len(x1)):
        weight = w[i] if len(w) else 1.0
        left, right, u = _wrap((x1[i] - origin1) * scale1, totals.shape[0])
        below, above, v = _wrap((x2[i] - origin2) * scale2, totals.shape[1])
        totals[left, below] += (1 - u) * (1 - v) * weight
        totals[left, above] += (1 - u) * v * weight
        totals[right, below] += u * (1 - v) * weight
        totals[right, above] += u * v * weight


@jit_exact
def _truncated(x: FloatArray, spacing: float, first: int, counts: FloatArray) -> None:
    for i in range(len(x)):
        counts[int(x[i] / spacing) - first] += 1
