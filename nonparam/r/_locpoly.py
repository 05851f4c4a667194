"""KernSmooth's ``locpoly``."""

import math
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.binning import Grid, bin_line
from nonparam.data import checks
from nonparam.densities.binned import MAX_GRID_NODES
from nonparam.errors import NonparamError, warn
from nonparam.local.binned_polynomial import REACH, Bins
from nonparam.r._arguments import data_range, name_of, read_grid, vector, xy
from nonparam.r._lists import XY

MAX_DEGREE = 10
_DENSITY_PADDING = 0.05
_NODES_PER_WIDTH = 4  # on a grid that has to be refined


def locpoly(
    x: Any,
    y: Any = None,
    drv: int = 0,
    degree: int | None = None,
    kernel: str = "normal",
    bandwidth: Any = None,
    gridsize: int = 401,
    bwdisc: int = 25,
    range_x: Any = None,
    binned: bool = False,
    truncate: bool = True,
) -> XY:
    """Fit local polynomials on a grid, as KernSmooth's ``locpoly``.

    Parameters
    ----------
    x, y : array_like
        Finite values. Without `y`, the density of `x` is estimated.
    drv, degree : int
        The derivative to estimate, and the polynomials' degree: by default ``drv + 1``.
    kernel : "normal"
        The only kernel. The formula term ``locpoly()`` has others.
    bandwidth : float or array_like
        The kernel's standard deviation, or one for each node. It is required: see `dpill`.
    gridsize : int
        The number of nodes.
    bwdisc : int
        The number of levels to which a bandwidth for each node is rounded.
    range_x : (low, high), optional
        The ends of the grid: by default the range of `x`, with 5% more at each end for a density.
    binned : bool
        Whether `x` and `y` are already the counts and the sums at the nodes of `range_x`.
    truncate : bool
        Whether to drop the points outside the grid, rather than move them to its ends.

    Returns
    -------
    XY
        With `x`, `y` and ``plot()``. A node with no data within four bandwidths has NaN.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.linspace(0, 1, 101)
    >>> slope = locpoly(x, x**2, drv=1, bandwidth=0.1, gridsize=101)
    >>> round(float(slope.y[50]), 6)
    1.0
    """
    labels = name_of(x, "x"), "Density" if y is None else name_of(y, "y")
    drv = checks.whole("drv", drv, 0, MAX_DEGREE - 1)
    degree = drv + 1 if degree is None else checks.whole("degree", degree, drv, MAX_DEGREE)
    checks.one_of("kernel", kernel, ["normal"])
    checks.flag("truncate", truncate)
    if checks.flag("binned", binned) and (y is None or range_x is None):
        raise NonparamError("binned=True needs the counts x, the sums y and their range_x.")
    x, y = (vector("x", x, finite=False), None) if y is None else _pairs(x, y)
    low, high = data_range("x", x, degree + 1 if y is not None else 1)
    margin = _DENSITY_PADDING * (high - low) if y is None else 0
    grid = read_grid(len(x) if binned else gridsize, range_x, (low - margin, high + margin))
    levels, level_of = _levels(bandwidth, grid.size, checks.whole("bwdisc", bwdisc, 1))
    factor = 1 if binned else _refinement(grid, levels[0])
    fine = grid.refined(factor)
    if y is None:
        density = bin_line(x, None, fine, truncate=truncate) / (len(x) * fine.spacing)
        bins = Bins(fine.spacing, np.ones(fine.size), density)
    else:
        bins = Bins(grid.spacing, x, y) if binned else Bins.of(x, y, None, fine, truncate)
    values = np.empty(grid.size)
    for level, h in enumerate(levels):
        np.copyto(values, bins.estimate(h, degree, drv)[::factor], where=level_of == level)
    if empty := np.count_nonzero(np.isnan(values)):
        warn(
            f"{empty} of the {grid.size} nodes have too few data within {REACH} bandwidths, and "
            "are NaN. Use a wider bandwidth, or the formula term locpoly()."
        )
    return XY(grid.nodes, values, (labels[0], labels[1] + "′" * drv))


def _pairs(x: Any, y: Any) -> tuple[FloatArray, FloatArray]:
    x, y = xy(x, y, finite=False)
    return x, vector("y", y)


def _levels(bandwidth: Any, size: int, most: int) -> tuple[FloatArray, Any]:
    """Give the distinct bandwidths, in rising order, and the number of the one at each node."""
    if bandwidth is None:
        raise NonparamError("locpoly needs a bandwidth: give a number, such as r.dpill(x, y).")
    widths = vector("bandwidth", bandwidth)
    if len(widths) not in (1, size):
        raise NonparamError(f"bandwidth must be one number or {size}, not {len(widths)}.")
    low, high = checks.positive("bandwidth", float(widths.min())), widths.max()
    if low == high or most == 1:
        return np.array([low]), 0
    step = math.log(high / low) / (most - 1)
    used, level_of = np.unique(np.rint(np.log(widths / low) / step), return_inverse=True)
    return low * np.exp(used * step), level_of


def _refinement(grid: Grid, h: float) -> int:
    """Split the cells where the kernel would not reach from one node to the next."""
    if REACH * h >= grid.spacing:
        return 1
    factor = _NODES_PER_WIDTH * grid.spacing / h
    remedy = "Use a wider bandwidth, a narrower range_x, or the formula term locpoly()."
    checks.within_limit(
        "nodes for so narrow a bandwidth", factor * grid.size, MAX_GRID_NODES, remedy
    )
    return math.ceil(factor)
