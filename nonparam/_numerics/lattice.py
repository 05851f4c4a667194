"""Gaussian-weighted moments of points in the plane, about any target, by way of a lattice.

As in `mixture`, points are spread with half of the Gaussian's variance, and targets gather with the
other half. To gather with the Hermite polynomial Heₖ(2v) as a factor gives the k-th moment.
Places are in steps from the first node, and at least half a window from every edge.
"""

import math

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.compiler import jit, jit_vector

STEP = 1 / 3  # in standard deviations
WINDOW = 48


@jit
def _bell(place: float, out: FloatArray) -> int:
    """Write exp(−v²) for the nodes around a place, and Heₖ(2v) times it below; give the first."""
    first = int(place) - WINDOW // 2 + 1
    v = (first - place) * STEP
    value, ratio = math.exp(-v * v), math.exp(-STEP * (2 * v + STEP))
    for j in range(WINDOW):
        out[0, j] = value
        value, ratio = value * ratio, ratio * math.exp(-2 * STEP**2)
    for k in range(1, len(out)):
        for j in range(WINDOW):
            out[k, j] = 2 * (v + j * STEP) * out[k - 1, j] - (k - 1) * out[max(k - 2, 0), j]
    return first


@jit_vector
def spread(places: FloatArray, values: FloatArray, bells: FloatArray, lattice: FloatArray) -> None:
    """Add each point's value to the nodes around it. `bells` is scratch, 2 × 1 × `WINDOW`."""
    for i in range(len(places)):
        top, left = _bell(places[i, 0], bells[0]), np.uintp(_bell(places[i, 1], bells[1]))
        for row in range(WINDOW):
            share, at = values[i] * bells[0, 0, row] * (2 * STEP**2 / math.pi), np.uintp(top + row)
            for j in range(bells.shape[2]):  # a constant count is not vectorised
                lattice[at, left + np.uintp(j)] += share * bells[1, 0, j]


@jit_vector
def gather(lattice: FloatArray, places: FloatArray, bells: FloatArray, out: FloatArray) -> None:
    """Set ``out[a, b, target]`` to the moment of orders a and b, where a + b < len(out).

    `bells` is scratch, 3 × len(out) × `WINDOW`.
    """
    orders, count = bells.shape[1:]
    for i in range(len(places)):
        top, left = _bell(places[i, 0], bells[0]), np.uintp(_bell(places[i, 1], bells[1]))
        for a in range(orders):
            bells[2, a] = 0.0
            for row in range(0, WINDOW, 4):
                p, q, r, s = (
                    bells[0, a, row],
                    bells[0, a, row + 1],
                    bells[0, a, row + 2],
                    bells[0, a, row + 3],
                )
                at, one = np.uintp(top + row), np.uintp(1)
                for j in range(count):
                    column = left + np.uintp(j)
                    upper = p * lattice[at, column] + q * lattice[at + one, column]
                    lower = (
                        r * lattice[at + one + one, column]
                        + s * lattice[at + one + one + one, column]
                    )
                    bells[2, a, j] += upper + lower
            for b in range(orders - a):
                total = 0.0
                for j in range(count):
                    total += bells[2, a, j] * bells[1, b, j]
                out[a, b, i] = total
