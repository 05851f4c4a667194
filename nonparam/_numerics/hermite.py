"""Loops that interpolate values and slopes given at the vertices of a k-d tree.

The scheme is that of Cleveland and Grosse (1991), "Computational methods for local regression": a
product of cubic Hermite polynomials without cross derivatives, which in two dimensions is blended
with the cubics along the cell's four edges, to stay continuous where a neighbour is cut finer.
"""

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.compiler import jit

# For each node: the axis that it cuts, or -1 for a cell; the cut; its lower child, which the upper
# follows; and its corners, whose numbers have a bit for their side on each axis.
# Last come the vertices.
Tree = tuple[IntArray, FloatArray, IntArray, IntArray, FloatArray]

EDGE_VERTICES = 8  # used in two dimensions, besides the corners


@jit
def _cell(tree: Tree, x: FloatArray, i: int, across: int, edge: float, side: int) -> int:
    """Find the cell of point i or, if `across` is an axis, the cell on that side of an edge."""
    axes, cuts, children, _, _ = tree
    node = np.uintp(0)
    while axes[node] >= 0:
        axis = axes[node]
        if axis == across:
            upper = edge >= cuts[node] if side else edge > cuts[node]
        else:
            upper = x[np.uintp(axis), i] > cuts[node]
        node = np.uintp(children[node] + upper)
    return int(node)


@jit
def cubics(x: float, low: float, high: float, side: int) -> tuple[float, float]:
    """Give the shares of the value and the slope at one end of an interval."""
    u = (x - low) / (high - low)
    blend, bump = u * u * (3 - 2 * u), (x - low) * (1 - u)
    return (blend, -bump * u) if side else (1 - blend, bump * (1 - u))


@jit
def _shares(tree: Tree, x: FloatArray, i: int, places: IntArray, shares: FloatArray) -> None:
    """List the vertices that point i draws on, and the shares of their values and slopes."""
    corners, vertices, count = tree[3], tree[4], len(x)
    cell = _cell(tree, x, i, -1, 0.0, 0)
    lowest, highest = corners[cell, 0], corners[cell, corners.shape[1] - 1]
    for corner in range(corners.shape[1]):
        places[corner] = corners[cell, corner]
        product = -1.0 if count == 2 else 1.0
        for axis in range(count):
            low, high = vertices[lowest, axis], vertices[highest, axis]
            value, slope = cubics(x[axis, i], low, high, (corner >> axis) & 1)
            for earlier in range(axis):
                shares[corner, 1 + earlier] *= value
            shares[corner, 1 + axis] = product * slope
            product *= value
        shares[corner, 0] = product
    for number in range(4 if count == 2 else 0):
        across, side = number >> 1, number & 1
        along, own, facing = 1 - across, side << across, (1 - side) << across
        first, last = corners[cell, own], corners[cell, own | 1 << along]
        edge = vertices[first, across]
        neighbour = _cell(tree, x, i, across, edge, side)
        if neighbour != cell:
            start, end = corners[neighbour, facing], corners[neighbour, facing | 1 << along]
            first = start if vertices[start, along] > vertices[first, along] else first
            last = end if vertices[end, along] < vertices[last, along] else last
        low, high = vertices[lowest, across], vertices[highest, across]
        level, tilt = cubics(x[across, i], low, high, side)
        for end in range(2):
            value, slope = cubics(x[along, i], vertices[first, along], vertices[last, along], end)
            row = 4 + 2 * number + end
            places[row], shares[row, 0] = last if end else first, level * value
            shares[row, 1 + along], shares[row, 1 + across] = level * slope, tilt * value


@jit
def list_shares(tree: Tree, x: FloatArray, places: IntArray, shares: FloatArray) -> None:
    """Write the vertices and the shares of each point; `x` has a row an axis."""
    for i in range(x.shape[1]):
        _shares(tree, x, i, places[i], shares[i])


@jit
def interpolate(tree: Tree, known: FloatArray, x: FloatArray, out: FloatArray) -> None:
    """Evaluate the surface whose value and slopes at vertex v are ``known[v]``."""
    used = tree[3].shape[1] + (EDGE_VERTICES if len(x) == 2 else 0)
    places, shares = np.empty(used, np.intp), np.empty((used, 1 + len(x)))
    for i in range(len(out)):
        _shares(tree, x, i, places, shares)
        total = 0.0
        for row in range(used):
            for k in range(1 + len(x)):
                total += shares[row, k] * known[np.uintp(places[row]), k]
        out[i] = total
