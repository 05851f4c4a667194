"""Condense unsorted rows, in one pass, to a few proxies in each of many narrow cells.

The cells' moments add across partitions. A Gaussian sum over the proxies has ten digits if no
cell is wider than `CELL_WIDTHS` of the kernel's standard deviation.
"""

import numpy as np

from nonparam._numerics.arrays import NO_WEIGHTS, FloatArray, IntArray
from nonparam._numerics.proxies import CELL_NODES, CELL_ORDER, add_cell_moments
from nonparam._numerics.threads import map_blocks
from nonparam.bases.pieces import Breaks
from nonparam.data.rows import add
from nonparam.kernel_sums.windows import Window

CELL_WIDTHS = 1 / 8  # eight Chebyshev nodes then give those digits out to five widths
ROWS_A_CELL = 16  # twice its proxies; with fewer, condensing saves nothing
_TO_PROXIES = np.linalg.inv(np.vander(CELL_NODES, increasing=True))


class Cells:
    """Cell i runs from break i - 1 up to, but not including, break i. The outer two are open."""

    def __init__(self, breaks: FloatArray) -> None:
        # The last piece of `Breaks` holds its right end, so it is one that no row needs.
        self._breaks = Breaks(np.append(breaks, np.nextafter(breaks[-1], np.inf)))

    def locate(self, x: FloatArray) -> IntArray:
        """Give each value's cell."""
        return self._breaks.locate(x)[0]

    def moments(
        self, x: FloatArray, w: FloatArray | None, y: FloatArray, centre: float = 0.0
    ) -> FloatArray:
        """Sum the moments of w and of w (y − centre) in each cell; an outer one has only totals."""
        moments = np.zeros((len(self._breaks.points) + 1, 2, CELL_ORDER))
        weights = NO_WEIGHTS if w is None else w
        for rows, cells, places in self._breaks.batches(x):
            add_cell_moments(cells, places, weights[rows], y[rows], centre, moments)
        moments[[0, -2, -1], :, 1:] = 0
        return moments

    def proxies(self, moments: FloatArray, cells: IntArray) -> tuple[FloatArray, FloatArray]:
        """Give the places of the proxies of some inner cells, and their w and w y as two rows."""
        low, high = self._breaks.points[cells - 1, None], self._breaks.points[cells, None]
        points = np.minimum(low + (high - low) * (1 + CELL_NODES) / 2, np.nextafter(high, -np.inf))
        return points.ravel(), (moments[cells].transpose(1, 0, 2) @ _TO_PROXIES).reshape(2, -1)


def condense_for_windows(
    x: FloatArray, y: FloatArray, targets: FloatArray, window: Window
) -> tuple[FloatArray, FloatArray] | None:
    """Give sorted proxies, with their counts and sums of y, for cut windows at sorted targets.

    Cells end where windows do, so each window keeps exactly its rows. Returns None if sorting the
    rows is as quick, or if they lie so far from zero that the proxies' places would be rounded.
    """
    if not 0 < ROWS_A_CELL * 2 * len(targets) < len(x):
        return None
    reach, step = window.cut * window.width, CELL_WIDTHS * window.width
    edges = [targets - reach, np.nextafter(targets + reach, np.inf)]
    low, high = edges[0][0], edges[1][-1]
    if max(-low, high) > 1e4 * window.width or ROWS_A_CELL * (high - low) > step * len(x):
        return None
    cells = Cells(np.unique(np.concatenate([*edges, np.arange(low, high, step)])))
    moments = add(map_blocks(lambda rows: cells.moments(x[rows], None, y[rows]), len(x)))
    return cells.proxies(moments, 1 + np.flatnonzero(moments[1:-2, 0, 0]))
