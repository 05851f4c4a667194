"""The k-d tree over which R's loess interpolates. Points are arrays with a row an axis."""

from collections import deque
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from nonparam._numerics import hermite
from nonparam._numerics.arrays import BoolArray, FloatArray
from nonparam.data import checks
from nonparam.data.ordering import sort_with_order

MAX_VERTICES = 2000
FEWER_VERTICES = "Raise span or cell, or use surface='direct'."
_MARGIN = 0.005  # the share of the data's range by which the outer vertices lie beyond it

Box = list[tuple[float, float]]
Split = tuple[int, float, list[tuple[FloatArray, Box]]]
_LEAF: Split = (-1, 0.0, [])


@dataclass(frozen=True, eq=False)
class Cells:
    """Boxes that tile the range of the data, and the interpolation from their corners."""

    tree: hermite.Tree

    @classmethod
    def around(cls, points: FloatArray, most: int, local: BoolArray) -> "Cells":
        """Halve the points along their widest `local` axis until no cell has more than `most`.

        Points of one axis must come sorted.
        """
        low, high = points.min(axis=1), points.max(axis=1)
        margin = _MARGIN * np.maximum(high - low, 1e-10 * np.maximum(-low, high) + 1e-30)
        outer = list(zip((low - margin).tolist(), (high + margin).tolist(), strict=True))
        waiting = deque([(points, outer)])
        nodes: list[tuple[int, float, int, list[int]]] = []
        vertices: dict[tuple[float, ...], int] = {}
        while waiting:
            part, box = waiting.popleft()
            ends = (corner[::-1] for corner in product(*box[::-1]))
            corners = [vertices.setdefault(corner, len(vertices)) for corner in ends]
            checks.within_limit("loess vertices", len(vertices), MAX_VERTICES, FEWER_VERTICES)
            child = len(nodes) + 1 + len(waiting)
            axis, cut, halves = _halve(part, box, local) if part.shape[1] > most else _LEAF
            nodes.append((axis, cut, child, corners))
            waiting.extend(halves)
        axes, cuts, children, all_corners = map(np.array, zip(*nodes, strict=True))
        return cls((axes, cuts, children, all_corners, np.array(list(vertices))))

    @property
    def vertices(self) -> FloatArray:
        """The corners of the cells, a row each."""
        return self.tree[4]

    def interpolate(self, known: FloatArray, points: FloatArray) -> FloatArray:
        """Evaluate the surface whose value and slopes at each vertex are a row of `known`."""
        out = np.empty(points.shape[1])
        hermite.interpolate(self.tree, np.ascontiguousarray(known), points, out)
        return out

    def matrix(self, points: FloatArray) -> Any:
        """Give the sparse matrix H for which `interpolate` is ``H @ known.ravel()``."""
        from scipy import sparse  # slow to import

        (axes, count), points = points.shape, np.ascontiguousarray(points)
        used = 2**axes + hermite.EDGE_VERTICES * (axes == 2)
        places, shares = np.empty((count, used), np.intp), np.empty((count, used, axes + 1))
        hermite.list_shares(self.tree, points, places, shares)
        columns = places[:, :, None] * (axes + 1) + np.arange(axes + 1)
        starts = np.arange(count + 1) * used * (axes + 1)
        shape = count, len(self.vertices) * (axes + 1)
        return sparse.csr_array((shares.ravel(), columns.ravel(), starts), shape)


def _halve(points: FloatArray, box: Box, local: BoolArray) -> Split:
    """Give the axis, the cut and the two halves; a cut on the box's own edge makes none."""
    axis = 0
    if len(points) > 1:
        axis = int(np.where(local, np.ptp(points, axis=1), -1).argmax())
        points = points.take(sort_with_order(points[axis])[1], axis=1)
    middle = _middle(points[axis])
    if (cut := points.item(axis, middle)) in box[axis]:
        return _LEAF
    lower, upper = list(box), list(box)
    lower[axis], upper[axis] = (box[axis][0], cut), (cut, box[axis][1])
    return axis, cut, [(points[:, : middle + 1], lower), (points[:, middle + 1 :], upper)]


def _middle(x: FloatArray) -> int:
    """Find the median of sorted values, or the change of value that is nearest to it.

    The search looks up before down, and ends when either way leaves the cell.
    """
    last = len(x) - 1
    middle = last // 2
    up = int(x.searchsorted(x[middle], "right")) - 1 - middle
    down = middle + 1 - int(x.searchsorted(x[middle]))
    found = min(2 * up - 1, 2 * down)
    if found < min(2 * (last - middle) - 1, 2 * (middle + 1)):
        middle += up if found % 2 else -down
    return middle
