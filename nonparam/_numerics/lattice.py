"""The weights that tie each point to a `window` of nodes around it, along one axis of a lattice.

Places and variances are in steps between nodes. ``out[point, order, node]`` comes zeroed.
"""

import math

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.compiler import jit


@jit
def _first_node(place: float, window: int, nodes: int) -> int:
    return int(max(min(place - (window // 2 - 1), float(nodes - window)), 0.0))


@jit
def fill_bells(places: FloatArray, variances: FloatArray, window: int, out: FloatArray) -> None:
    """Write the normal density, and for order k that times Heₖ(√2 z), where z is standardised."""
    variance = height = decay = slope = 0.0
    for i in range(len(places)):
        if variances[i] != variance:
            variance = variances[i]
            height, decay = 1 / math.sqrt(2 * math.pi * variance), math.exp(-1 / variance)
            slope = math.sqrt(2 / variance)
        first = _first_node(places[i], window, out.shape[2])
        gap, at = places[i] - first, np.uintp(first)
        # The ratio of neighbouring values falls by a constant factor, which spares an exp a node.
        value = height * math.exp(-0.5 * gap * gap / variance)
        ratio = math.exp((gap - 0.5) / variance)
        for j in range(window):
            out[i, 0, at + np.uintp(j)] = value
            value, ratio = value * ratio, ratio * decay
        for k in range(1, out.shape[1]):  # Heₖ(v) = v Heₖ₋₁(v) − (k − 1) Heₖ₋₂(v)
            last, before = np.uintp(k - 1), np.uintp(max(k - 2, 0))
            for j in range(window):
                node = at + np.uintp(j)
                raised = slope * (j - gap) * out[i, last, node]
                out[i, np.uintp(k), node] = raised - (k - 1) * out[i, before, node]


@jit
def fill_steps(places: FloatArray, variances: FloatArray, window: int, out: FloatArray) -> None:
    """Write the fall of Φ((place − node) / sd) from each node to the next.

    Summed by parts against a lattice's running sums, these give its sum against Φ itself.
    """
    for i in range(len(places)):
        first, scale = _first_node(places[i], window, out.shape[2]), math.sqrt(0.5 / variances[i])
        beyond = 0.0
        for node in range(first + window - 1, first - 1, -1):
            passed = 0.5 * math.erfc((node - places[i]) * scale)
            out[i, 0, node], beyond = passed - beyond, passed
