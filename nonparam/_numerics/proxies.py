"""Loops that stand a few weighted proxy points in for many rows.

For a smooth f, Σ vᵢ f(xᵢ) over an interval equals Σ Vₖ f(cₖ) over its Chebyshev nodes cₖ, where
Vₖ sums the rows' values times the k-th Lagrange polynomial. This is exact for polynomials.
"""

import numpy as np

from nonparam._numerics.compiler import jit, jit_vector
from nonparam.rows import FloatArray, IntArray

ORDER = 24
_ANGLES = np.pi * (np.arange(ORDER)[::-1] + 0.5) / ORDER
NODES = np.cos(_ANGLES)
# Takes values at the nodes to Chebyshev coefficients; transposed, moments to proxy values.
TO_SERIES = np.cos(np.outer(np.arange(ORDER), _ANGLES)) * 2 / ORDER
TO_SERIES[0] /= 2

CELL_ORDER = 8
CELL_NODES = np.cos(np.pi * (np.arange(CELL_ORDER)[::-1] + 0.5) / CELL_ORDER)


@jit_vector
def build_tree(
    x: FloatArray,
    values: FloatArray,
    leaf: int,
    proxies: FloatArray,
    radius: FloatArray,
    work: FloatArray,
) -> None:
    """Give proxies to each aligned run of ``leaf * 2**level`` sorted points, numbered in order.

    A run's radius is infinite if one half of it is a mere speck, whose shape proxies would blur.
    """
    channels = len(values)
    u, previous, current = work[0], work[1], work[2]
    span = 1
    while span * leaf <= len(x):
        size = span * leaf
        for run in range(len(x) // size):
            node, first = (2 * run + 1) * span - 1, run * size
            half = (x[first + size - 1] - x[first]) / 2
            scale = 1 / half if half > 0 else 0.0
            radius[node] = half
            count = leaf if span == 1 else 2 * ORDER
            if span == 1:
                at = np.uintp(first)
                for i in range(leaf):
                    u[i] = (x[at + np.uintp(i)] - x[first]) * scale - 1
                for c in range(channels):
                    for i in range(leaf):
                        work[3 + c, i] = values[c, at + np.uintp(i)]
            else:
                for side in range(2):
                    child, start = node + (2 * side - 1) * (span // 2), first + side * (size // 2)
                    part = (x[start + size // 2 - 1] - x[start]) / 2
                    if part < half / 32:
                        radius[node] = np.inf
                    for k in range(ORDER):
                        offset = x[start] - x[first] + part * (1 + NODES[k])
                        u[side * ORDER + k] = offset * scale - 1
                        for c in range(channels):
                            work[3 + c, side * ORDER + k] = proxies[child, c, k]
            for i in range(count):
                previous[i], current[i] = u[i], 1.0
            for degree in range(ORDER):
                for c in range(channels):
                    moment = 0.0
                    for i in range(count):
                        moment += work[3 + c, i] * current[i]
                    for k in range(ORDER):
                        proxies[node, c, k] += moment * TO_SERIES[degree, k]
                for i in range(count):
                    previous[i], current[i] = current[i], 2 * u[i] * current[i] - previous[i]
        span *= 2


@jit
def evaluate_series(
    series: FloatArray, x: FloatArray, starts: IntArray, stops: IntArray, out: FloatArray
) -> None:
    """Evaluate each piece's Chebyshev series, which spans its sorted points, by Clenshaw's rule."""
    for piece in range(len(starts)):
        points, result = x[starts[piece] : stops[piece]], out[starts[piece] : stops[piece]]
        low, scale = points[0], 4 / (points[-1] - points[0])
        for i in range(len(points)):
            twice = (points[i] - low) * scale - 2
            last = before = 0.0
            for k in range(ORDER - 1):
                last, before = twice * last + (series[piece, ORDER - 1 - k] - before), last
            result[i] = 0.5 * twice * last + (series[piece, 0] - before)


@jit
def locate(x: FloatArray, breaks: FloatArray, guide: IntArray, cells: IntArray) -> None:
    """Count the breaks at or below each x, given that count at the starts of equal buckets."""
    last = len(guide) - 2
    scale = last / (breaks[-2] - breaks[0])
    for i in range(len(x)):
        value = x[i]
        bucket = np.uintp(min(max((value - breaks[0]) * scale, 0.0), last))
        cell = guide[bucket]
        cell += breaks[np.uintp(cell)] <= value
        while breaks[np.uintp(cell)] <= value:  # the last break is infinite
            cell += 1
        cells[i] = cell


@jit
def add_moments(
    x: FloatArray,
    w: FloatArray,
    y: FloatArray,
    cells: IntArray,
    frames: FloatArray,
    moments: FloatArray,
) -> None:
    """Add w uᵏ and w y uᵏ to each row's cell, where u = (x - centre) * scale. Empty w means 1."""
    for i in range(len(x)):
        cell = np.uintp(cells[i])
        u = (x[i] - frames[cell, 0]) * frames[cell, 1]
        term, response = w[i] if len(w) else 1.0, y[i]
        for k in range(CELL_ORDER):
            moments[cell, 0, k] += term
            moments[cell, 1, k] += term * response
            term *= u
