"""R's ``ksmooth``."""

from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.local import ESTIMATE
from nonparam.data import checks
from nonparam.data.ordering import sort_with_order
from nonparam.errors import NonparamError
from nonparam.kernel_sums import kernels
from nonparam.kernel_sums.cells import condense_for_windows
from nonparam.kernel_sums.line import LineSums
from nonparam.kernel_sums.windows import Polynomial, Window
from nonparam.r._arguments import matched, name_of, vector, xy
from nonparam.r._lists import XY

MAX_POINTS = 100_000_000
MOST_DRAWN = 30_000
NORMAL_CUT = 4.0


def ksmooth(
    x: Any,
    y: Any = None,
    kernel: str = "box",
    bandwidth: float = 0.5,
    range_x: Any = None,
    n_points: int | None = None,
    x_points: Any = None,
) -> XY:
    """Give the Nadaraya-Watson estimate, as R's ``ksmooth``.

    Parameters
    ----------
    x, y : array_like
        The data.
    kernel : {"box", "normal"}
        The normal kernel is cut off at four standard deviations.
    bandwidth : float
        The kernel's quartiles lie at ± `bandwidth` / 4.
    range_x : pair of float, optional
        The ends of the grid, by default those of `x`.
    n_points : int, optional
        The size of the grid, by default the larger of 100 and the number of rows.
    x_points : array_like, optional
        Points to use in place of the grid. They come back sorted.

    Returns
    -------
    XY
        The points `x` and the estimates `y`, NaN where the window is empty; and `plot()`.

    Examples
    --------
    >>> from nonparam import r
    >>> r.ksmooth([1, 2, 3], [2, 4, 9], bandwidth=2, x_points=[1, 2.5, 7]).y
    array([3. , 6.5, nan])
    """
    if y is None:
        raise NonparamError("ksmooth needs a response y. For a density, use r.density(x).")
    labels, (x, y) = (name_of(x, "x"), name_of(y, "y")), xy(x, y)
    if not len(x):
        raise NonparamError("No usable rows remain: x is empty.")
    shape = kernels.named(matched("kernel", kernel, ("box", "normal")))
    width = shape.bandwidth_unit * checks.positive("bandwidth", bandwidth)
    window = Window(shape, width, cut=1.0 if shape.compact else NORMAL_CUT)
    targets = (
        _grid(x, range_x, n_points) if x_points is None else np.sort(vector("x_points", x_points))
    )

    condensed = condense_for_windows(x, y, targets, window)
    if condensed is None:
        (points, order), values = sort_with_order(x), np.empty((2, len(x)))
        values[0] = 1
        y.take(order, out=values[1], mode="clip")
        data = points, values[1]
    else:
        drawn = slice(None, None, len(x) // MOST_DRAWN + 1)
        (points, values), data = condensed, (x[drawn].copy(), y[drawn].copy())
    if not len(points):
        return XY(targets, np.full(len(targets), np.nan), labels, data)
    sums = LineSums(points, values, points)
    return XY(targets, sums.fit(targets, window, Polynomial(), [ESTIMATE])[0], labels, data)


def _grid(x: FloatArray, ends: Any, count: Any) -> FloatArray:
    count = max(100, len(x)) if count is None else checks.whole("n_points", count, 1)
    checks.within_limit("points", count, MAX_POINTS, "Lower n_points.")
    ends = [x.item(x.argmin()), x.item(x.argmax())] if ends is None else vector("range_x", ends)
    if len(ends) != 2 or ends[0] > ends[1]:
        raise NonparamError(f"range_x must be a lower and an upper end, not {ends}.")
    grid = ends[0] + np.arange(count, dtype=float) * ((ends[1] - ends[0]) / max(count - 1, 1))
    grid[-1] = ends[1 if count > 1 else 0]
    return np.asarray(grid)
