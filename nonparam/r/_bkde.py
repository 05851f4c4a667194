"""KernSmooth's ``bkde``."""

from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.binning import Grid, bin_line
from nonparam.data import checks
from nonparam.densities.binned import KernelSum, convolve, sample_kernel
from nonparam.densities.spread import require_varying, standard_deviation
from nonparam.kernel_sums import kernels
from nonparam.r._arguments import (
    KERNSMOOTH_KERNELS,
    data_range,
    matched,
    name_of,
    read_grid,
    vector,
)
from nonparam.r._lists import XY

_GRIDSIZE = 401
_NORMAL_REACH = 4.0


def bkde(
    x: Any,
    kernel: str = "normal",
    canonical: bool = False,
    bandwidth: float | None = None,
    gridsize: int = _GRIDSIZE,
    range_x: Any = None,
    truncate: bool = True,
) -> XY:
    """Estimate a density on a grid, as KernSmooth's ``bkde``.

    Parameters
    ----------
    x : array_like
        Finite values.
    kernel : {"normal", "box", "epanech", "biweight", "triweight"}
        The kernel.
    canonical : bool
        Whether to scale `bandwidth` so that every kernel smooths alike.
    bandwidth : float, optional
        The normal kernel's standard deviation, or another's half-width. The default is the
        oversmoothed bandwidth; `dpik` gives a better one.
    gridsize : int
        The number of nodes. The default grid is refined if it misses the density.
    range_x : (low, high), optional
        The ends of the grid: by default the data's range, plus the kernel's reach.
    truncate : bool
        Whether to drop the points outside the grid, rather than move them to its ends.

    Returns
    -------
    XY
        With `x`, `y` and ``plot()``.

    Examples
    --------
    >>> estimate = bkde([1, 2, 2.5, 4], bandwidth=0.5)
    >>> round(float(estimate.y.max()), 3)
    0.362
    """
    label, x = name_of(x, "x"), vector("x", x, finite=False)
    shape = kernels.named(matched("kernel", kernel, KERNSMOOTH_KERNELS))
    canonical, truncate = checks.flag("canonical", canonical), checks.flag("truncate", truncate)
    low, high = data_range("x", x)
    if bandwidth is None:
        require_varying("x", low, high)
        h = shape.canonical * (243 / (35 * len(x))) ** 0.2 * standard_deviation(x)
    else:
        h = checks.positive("bandwidth", bandwidth) * (shape.canonical if canonical else 1)
    reach = min(shape.support, _NORMAL_REACH)
    grid = read_grid(gridsize, range_x, (low - reach * h, high + reach * h))

    def binned(grid: Grid) -> FloatArray:
        taps = sample_kernel(
            shape, (grid.high - grid.low) / (h * (grid.size - 1)), grid.size, reach
        )
        counts = bin_line(x, None, grid, truncate=truncate)
        return convolve(counts, taps / (taps.sum() * grid.spacing * len(x)))

    y = binned(grid)
    exact = KernelSum([x if truncate else np.clip(x, grid.low, grid.high)], 1 / len(x), shape, [h])
    if exact.is_missed(y, [grid]):
        (grid,), y = exact.repair(binned, [grid], grid.size == _GRIDSIZE and range_x is None)
    return XY(grid.nodes, y, (label, "Density"))
