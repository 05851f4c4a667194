"""R's ``lowess``."""

import math
from bisect import bisect_right
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.local import ESTIMATE
from nonparam.data import checks
from nonparam.data.ordering import sort_with_order
from nonparam.errors import NonparamError
from nonparam.kernel_sums.kernels import TRICUBE
from nonparam.kernel_sums.line import LineSums
from nonparam.kernel_sums.windows import Polynomial, Window
from nonparam.local.robust import bisquare_weights
from nonparam.r._arguments import xy, xy_labels
from nonparam.r._lists import XY

MAX_PASSES = 1000


def lowess(
    x: Any, y: Any = None, f: float = 2 / 3, iter: int = 3, delta: float | None = None
) -> XY:
    """Smooth a scatter plot by robust local lines, as R's ``lowess``.

    Parameters
    ----------
    x, y : array_like
        The data, or a table of two columns.
    f : float
        The share of the points in each window.
    iter : int
        The number of robustness passes.
    delta : float, optional
        Points this close to a fitted one are interpolated; by default 1% of the range of `x`.

    Returns
    -------
    XY
        All the points in order of `x`, with the smooth as `y`; and `plot()`.

    Examples
    --------
    >>> from nonparam import r
    >>> r.lowess([4, 1, 3, 2, 5], [8, 2, 6, 4, 10]).y.round(6)
    array([ 2.,  4.,  6.,  8., 10.])
    """
    labels, (x, y) = xy_labels(x, y), xy(x, y)
    if not (n := len(x)):
        raise NonparamError("No usable rows remain: x is empty.")
    neighbours = min(max(math.floor(checks.positive("f", f) * n + 1e-7), 2), n)
    passes = checks.whole("iter", iter, 0, MAX_PASSES)
    x, order = sort_with_order(x)
    y = y[order]
    delta = 0.01 * (x[-1] - x[0]) if delta is None else checks.number("delta", delta)
    if delta < 0:
        raise NonparamError(f"delta must not be negative, not {delta:g}.")

    anchors = _anchors(x, float(delta))
    targets, own = x[anchors], y[anchors]
    window = Window(TRICUBE, neighbours=neighbours, cut=0.999)
    line = Polynomial(1, resolution=0.001 * (x[-1] - x[0]))
    values = np.array([np.ones(n), y])
    for remaining in range(passes, -1, -1):
        fits = LineSums(x, values, x).fit(targets, window, line, [ESTIMATE])[0]
        np.copyto(fits, own, where=np.isnan(fits))  # a window without weight leaves y as it is
        smooth = np.interp(x, targets, fits)
        if not remaining or (robustness := bisquare_weights(y - smooth)) is None:
            break
        values[0] = robustness
        np.multiply(robustness, y, out=values[1])
    return XY(x, smooth, labels, (x, y))


def _anchors(x: FloatArray, delta: float) -> IntArray:
    """Step to the last point within delta, or failing that to the next distinct one."""
    values, anchors, at, end = x.data, [0], 0, float(x[-1])
    while (here := values[at]) < end:
        at = bisect_right(values, here + delta, at)
        at -= values[at - 1] > here
        anchors.append(at)
    return np.array(anchors)
