"""A tree of bounding boxes over weighted points that each have a kernel width of their own."""

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.compiler import jit

# A column of the table is a point's coordinates, then these. A box spans the coordinates and WIDTH.
WIDTH, WEIGHT, ROW = -3, -2, -1
# A node's links: its columns of the table, and its first child (0 in a leaf).
START, STOP, CHILD = range(3)

# Points are parted by width until those in a box are this close. The widest is then spread over
# twice as many nodes of a lattice as the narrowest.
WIDTH_RATIO = 1.58


@jit
def grow(
    table: FloatArray,
    leaf: int,
    links: IntArray,
    low: FloatArray,
    high: FloatArray,
    mass: FloatArray,
) -> int:
    """Sort the table into boxes, halving the longest side. Count the nodes, or 0 if out of room."""
    axes = len(table) + WIDTH
    links[0, START], links[0, STOP] = 0, table.shape[1]
    node, count = 0, 1
    while node < count:
        start, stop = links[node, START], links[node, STOP]
        links[node, CHILD] = 0
        for axis in range(axes + 1):
            least = most = table[axis, start]
            for i in range(start, stop):
                least, most = min(least, table[axis, i]), max(most, table[axis, i])
            low[node, axis], high[node, axis] = least, most
        total = 0.0
        for i in range(start, stop):
            total += table[axes + 1, i]
        mass[node] = total

        side = 0
        for axis in range(axes + 1):
            if high[node, axis] - low[node, axis] > high[node, side] - low[node, side]:
                side = axis
        middle = 0.5 * low[node, side] + 0.5 * high[node, side]
        if high[node, axes] > WIDTH_RATIO * low[node, axes]:
            side, middle = axes, np.sqrt(low[node, axes] * high[node, axes])
        if stop - start > leaf and low[node, side] < high[node, side]:
            if count + 2 > len(links):
                return 0
            if middle >= high[node, side]:  # the ends are neighbouring floats
                middle = low[node, side]
            split = start
            for i in range(start, stop):  # swapping every point spares an unpredictable branch
                below = table[side, i] <= middle
                for entry in range(len(table)):
                    table[entry, i], table[entry, split] = table[entry, split], table[entry, i]
                split += below
            links[node, CHILD] = count
            links[count, START], links[count, STOP] = start, split
            links[count + 1, START], links[count + 1, STOP] = split, stop
            count += 2
        node += 1
    return count
