"""Evaluate a costly function of a target and its window's width at many targets, from a few.

The distance to a target's k-th neighbour is ragged, but a fit is smooth in the target and the
width taken apart: with a tri-cube kernel twice differentiable, and over a two-hundredth of a large
window a polynomial to ten digits. So each run of targets gets a Chebyshev series in the target,
and in how far the width departs from a line. Where that has not converged, the run is
evaluated directly.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.proxies import chebyshev
from nonparam._numerics.threads import map_blocks

TOLERANCE = 1e-10  # ten times the rounding in a variance at the end of the data
ALONG, ACROSS = 6, 4  # nodes in the target, and in the width
RUN_WIDTHS = 0.005
SHORTEST_RUN, LONGEST_RUN = 3 * ALONG * ACROSS, 2048  # targets
BLOCK_TARGETS = 2**13  # whose polynomials stay in the cache


def run_length(targets: FloatArray, widths: FloatArray, share: float = RUN_WIDTHS) -> int:
    """Count the sorted targets in that `share` of a width; give 0 if too few to repay a series."""
    steps = np.diff(targets[::SHORTEST_RUN]) / widths[::SHORTEST_RUN][1:]
    if len(steps) < 2 or not 0 < (usual := float(np.median(steps))) <= share:
        return 0
    return int(min(SHORTEST_RUN * share / usual, LONGEST_RUN, len(targets)))


def evaluate_patches(
    function: Callable[[FloatArray, FloatArray], FloatArray],
    targets: FloatArray,
    widths: FloatArray,
    run: int,
    floors: FloatArray,
    tolerance: float = TOLERANCE,
) -> FloatArray:
    """Give ``function(targets, widths)``, a row an output; `floors` are as for the pieces."""
    whole = len(targets) // run * run
    t, h = targets[:whole].reshape(-1, run), widths[:whole].reshape(-1, run)
    (along, to_along), (across, to_across) = chebyshev(ALONG), chebyshev(ACROSS)

    def chord(values: FloatArray, places: FloatArray) -> FloatArray:
        return np.asarray(values[:, :1] + (values[:, -1:] - values[:, :1]) * (1 + places) / 2)

    with np.errstate(all="ignore"):  # a run of ties, or with an empty window, is not settled
        u = np.nan_to_num((t - t[:, :1]) * (2 / (t[:, -1:] - t[:, :1])) - 1, copy=False)
        v = h - chord(h, u)
        swing = np.maximum(v.max(axis=1), -v.min(axis=1))[:, None] + 1e-9 * h[:, :1]
        v /= swing
        node_widths = chord(h, along)[..., None] + swing[..., None] * across
        node_widths = np.maximum(node_widths, h.min(axis=1)[:, None, None] / 2)
        values = function(np.repeat(chord(t, along), ACROSS), node_widths.ravel())
        values = values.reshape(len(floors), -1, ALONG, ACROSS)
        series = to_along @ values @ to_across.T
        tails = np.maximum(np.abs(series[..., -1, :]).max(2), np.abs(series[..., -1]).max(2))
        allowed = tolerance * (np.abs(values).min(axis=(2, 3)) + floors[:, None])
    settled = (tails <= allowed).all(axis=0) & (4 * swing[:, 0] < h.min(axis=1))
    out = np.empty((len(floors), len(targets)))

    def fill(block: slice) -> None:
        inner = series[:, block].mT @ chebvander(u[block], ALONG - 1).mT
        sums = np.einsum("orkm,rmk->orm", inner, chebvander(v[block], ACROSS - 1))
        out[:, block.start * run : block.stop * run] = sums.reshape(len(floors), -1)

    with np.errstate(all="ignore"):
        map_blocks(fill, len(t), max(BLOCK_TARGETS // run, 1))
    rest = np.append(np.flatnonzero(np.repeat(~settled, run)), np.arange(whole, len(targets)))
    if len(rest):
        out[:, rest] = function(targets[rest], widths[rest])
    return out
