"""Linear binning: each point is shared between the nodes around it, by proximity (Wand 1994).

The loops over grids first place a batch of points, which vectorises, and then add them to their
cells. A cell keeps one total for each of its corners, two to a complex number so that they are
added at once. Empty weights stand for ones.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nonparam._numerics.arrays import NO_WEIGHTS, FloatArray
from nonparam._numerics.compiler import jit_exact

_BATCH = 256  # points, whose cells and shares stay in the nearest cache
_LANES = 4  # copies of a small grid, so that sorted points don't queue for one cell
_MOST_WITH_LANES = 2**11  # nodes, past which the copies would outgrow the cache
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
        nodes = np.arange(self.size, dtype=float) * self.spacing + self.low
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
    lanes = _LANES if grid.size <= _MOST_WITH_LANES and len(x) > 32 * grid.size else 1
    cells = np.zeros((grid.size + 1) * lanes, complex)
    kept = grid.high if closed else np.nan
    _line(x, _or_ones(w), grid.low, grid.spacing, kept, lanes, cells)
    if lanes > 1:
        cells = cells.reshape(lanes, -1).sum(axis=0)
    below, above = cells[0].real, cells[-1].real
    cells[-1] = 0
    totals = cells.real[1:] + cells.imag[:-1]
    if not truncate:
        totals[0] += below
        totals[-1] += above
    return totals


def bin_plane(x1: FloatArray, x2: FloatArray, first: Grid, second: Grid) -> FloatArray:
    """Count the points at each node of a plane, without those outside or on an upper edge."""
    cells = np.zeros((first.size + 1, second.size + 1, 2), complex)
    _plane(x1, x2, first.low, first.spacing, second.low, second.spacing, cells)
    cells[0] = cells[-1] = cells[:, 0] = cells[:, -1] = 0
    rows = cells[1:, :, 0] + cells[:-1, :, 1]
    return rows.real[:, 1:] + rows.imag[:, :-1]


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
    return NO_WEIGHTS if w is None else w


@jit_exact
def _locate(
    x: FloatArray, low: float, spacing: float, kept: float, size: int, cells: Any, shares: Any
) -> None:
    """Number each point's cell from 1, so that edges round as in R; 0 and `size` are outside."""
    for i in range(len(x)):
        place = (x[i] - low) / spacing + 1
        place = 0.0 if place < 1 else place if place < size else float(size)
        cell = min(np.floor(place), size - 1.0 if x[i] == kept else float(size))
        cells[i], shares[i] = np.int32(cell), place - cell


@jit_exact
def _line(
    x: FloatArray, w: FloatArray, low: float, spacing: float, kept: float, lanes: int, totals: Any
) -> None:
    cells, shares = np.empty(_BATCH, np.uint32), np.empty(_BATCH)
    length = len(totals) // lanes
    for start in range(0, len(x), _BATCH):
        batch, weights = x[start : start + _BATCH], w[start : start + _BATCH]
        _locate(batch, low, spacing, kept, length - 1, cells, shares)
        for i in range(len(batch)):
            weight = weights[i] if len(w) else 1.0
            at = np.uintp(cells[i] + length * (i & (lanes - 1)))
            totals[at] += complex(weight - weight * shares[i], weight * shares[i])


@jit_exact
def _plane(
    x1: FloatArray,
    x2: FloatArray,
    low1: float,
    spacing1: float,
    low2: float,
    spacing2: float,
    totals: Any,
) -> None:
    rows, columns = np.empty(_BATCH, np.uint32), np.empty(_BATCH, np.uint32)
    u, v = np.empty(_BATCH), np.empty(_BATCH)
    for start in range(0, len(x1), _BATCH):
        batch = slice(start, start + _BATCH)
        _locate(x1[batch], low1, spacing1, np.nan, totals.shape[0] - 1, rows, u)
        _locate(x2[batch], low2, spacing2, np.nan, totals.shape[1] - 1, columns, v)
        for i in range(len(x1[batch])):
            row, column, far, up = rows[i], columns[i], u[i], v[i]
            totals[row, column, 0] += complex((1 - far) * (1 - up), (1 - far) * up)
            totals[row, column, 1] += complex(far * (1 - up), far * up)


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
