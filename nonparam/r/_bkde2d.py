"""KernSmooth's ``bkde2D``."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.binning import Grid, bin_plane
from nonparam.data import checks
from nonparam.densities.binned import MAX_PLANE_SIDE, KernelSum, convolution_matrix, sample_kernel
from nonparam.densities.spread import require_varying
from nonparam.errors import NonparamError
from nonparam.kernel_sums.kernels import GAUSSIAN
from nonparam.plotting import Panel, Surface, draw
from nonparam.r._arguments import columns, data_range, pair, read_grid
from nonparam.r._bandwidth import dpik
from nonparam.r._lists import RList

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRIDSIZE = (51, 51)
_PADDING = 1.5
_REACH = 3.4


@dataclass(frozen=True, repr=False, eq=False)
class Density2D(RList):
    """A density on a grid: ``fhat[i, j]`` is its value at ``(x1[i], x2[j])``."""

    x1: FloatArray
    x2: FloatArray
    fhat: FloatArray
    _bandwidth: tuple[float, ...]
    _labels: tuple[str, str]

    @property
    def bandwidth(self) -> tuple[float, ...]:
        """The kernel's standard deviation along each axis."""
        return self._bandwidth

    def plot(self, kind: str = "contour", ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the density as "contour", "persp" or "image", and return the axes."""
        surface = Surface(self.x1, self.x2, self.fhat, "Density", kind)
        return draw(Panel(*self._labels, [surface]), ax, **style)


def bkde2D(
    x: Any,
    bandwidth: Any = None,
    gridsize: Any = _GRIDSIZE,
    range_x: Any = None,
    truncate: bool = True,
) -> Density2D:
    """Estimate a density of two variables on a grid, as KernSmooth's ``bkde2D``.

    Parameters
    ----------
    x : array_like or data frame
        Two columns of finite values.
    bandwidth : float or pair of floats, optional
        The normal kernel's standard deviations. R has no default; here it is `dpik` of each column.
    gridsize : int or pair of ints
        The number of nodes along each axis. The default grid is refined if it misses the density.
    range_x : pair of (low, high), optional
        The ends of each axis: by default 1.5 bandwidths beyond the data.
    truncate : bool
        As in R, points outside the grid are dropped either way.

    Returns
    -------
    Density2D
        With `x1`, `x2`, `fhat`, `bandwidth` and ``plot(kind="contour" | "persp" | "image")``.

    Examples
    --------
    >>> import numpy as np
    >>> points = np.random.default_rng(1).normal(size=(300, 2))
    >>> bkde2D(points, bandwidth=(0.4, 0.5)).fhat.shape
    (51, 51)
    """
    checks.flag("truncate", truncate)
    (label1, x1), (label2, x2) = columns("x", x, finite=False)
    ranges = data_range(label1, x1), data_range(label2, x2)
    if bandwidth is None:
        require_varying(label1, *ranges[0])
        require_varying(label2, *ranges[1])
        bandwidth = dpik(x1), dpik(x2)
    widths = tuple(checks.positive("bandwidth", h) for h in pair("bandwidth", bandwidth))
    sizes = pair("gridsize", gridsize)
    checks.within_limit("nodes on an axis", max(sizes), MAX_PLANE_SIDE, "Use a smaller gridsize.")
    if range_x is not None and not (hasattr(range_x, "__len__") and len(range_x) == 2):
        raise NonparamError(f"range_x must be [(low1, high1), (low2, high2)], not {range_x!r}.")
    spans = (None, None) if range_x is None else range_x
    grids: Any = [
        read_grid(size, span, (low - _PADDING * h, high + _PADDING * h))
        for size, span, (low, high), h in zip(sizes, spans, ranges, widths, strict=True)
    ]

    def binned(first: Grid, second: Grid) -> FloatArray:
        counts = bin_plane(x1, x2, first, second)
        return _smoother(first, widths[0]) @ counts @ _smoother(second, widths[1]) / len(x1)

    fhat = binned(*grids)
    exact = KernelSum([x1, x2], 1 / len(x1), GAUSSIAN, widths)
    if exact.is_missed(fhat, grids):
        grids, fhat = exact.repair(binned, grids, sizes == _GRIDSIZE and range_x is None)
    return Density2D(grids[0].nodes, grids[1].nodes, fhat, widths, (label1, label2))


def _smoother(grid: Grid, h: float) -> FloatArray:
    taps = sample_kernel(GAUSSIAN, grid.spacing / h, grid.size - 1, _REACH)
    return convolution_matrix(taps / (taps.sum() * grid.spacing), grid.size)
