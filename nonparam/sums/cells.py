"""Condense unsorted rows, in one pass, to a few proxies in each of many narrow cells.

The cells' moments add across partitions. A Gaussian sum over the proxies has ten digits if no
cell is wider than `CELL_WIDTHS` of the kernel's standard deviation.
"""

import numpy as np

from nonparam._numerics.proxies import CELL_NODES, CELL_ORDER, add_moments, locate
from nonparam._numerics.threads import map_blocks
from nonparam.rows import FloatArray, IntArray, add
from nonparam.sums.windows import Window

CELL_WIDTHS = 1 / 8
ROWS_A_CELL = 16
_TO_PROXIES = np.linalg.inv(np.vander(CELL_NODES, increasing=True))
_UNWEIGHTED = np.empty(0)


class Cells:
    """Cell i runs from break i - 1 up to, but not including, break i. The outer two are open."""

    def __init__(self, breaks: FloatArray) -> None:
        self._breaks = np.append(breaks, np.inf)
        buckets = min(8 * len(breaks), 2**16)
        bucket = ((breaks - breaks[0]) * (buckets / (breaks[-1] - breaks[0]))).astype(np.intp)
        self._guide = np.append(0, np.bincount(bucket, minlength=buckets + 1).cumsum())
        self._half = np.concatenate(([np.inf], (breaks[1:] - breaks[:-1]) / 2, [np.inf]))
        self._frames = np.zeros((len(breaks) + 1, 2))
        self._frames[1:-1, 0] = breaks[:-1] + self._half[1:-1]
        self._frames[:, 1] = 1 / np.maximum(self._half, 1e-300)

    def locate(self, x: FloatArray) -> IntArray:
        """Give each value's cell."""
        cells = np.empty(len(x), dtype=np.intp)
        locate(x, self._breaks, self._guide, cells)
        return cells

    def moments(
        self, cells: IntArray, x: FloatArray, w: FloatArray | None, y: FloatArray
    ) -> FloatArray:
        """Sum the moments of w and of w y in each cell."""
        moments = np.zeros((len(self._frames), 2, CELL_ORDER))
        add_moments(x, _UNWEIGHTED if w is None else w, y, cells, self._frames, moments)
        return moments

    def proxies(self, moments: FloatArray, cells: IntArray) -> tuple[FloatArray, FloatArray]:
        """Give the places of the proxies of some inner cells, and their w and w y as two rows."""
        points = self._frames[cells, :1] + self._half[cells, None] * CELL_NODES
        last = np.nextafter(self._breaks[cells, None], -np.inf)
        points = points.clip(self._breaks[cells - 1, None], last)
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

    def moments_of(rows: slice) -> FloatArray:
        return cells.moments(cells.locate(x[rows]), x[rows], None, y[rows])

    moments = add(map_blocks(moments_of, len(x)))
    return cells.proxies(moments, 1 + np.flatnonzero(moments[1:-1, 0, 0]))
