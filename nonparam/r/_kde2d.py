"""MASS's ``kde2d``."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.threads import one_blas_thread
from nonparam.data import checks
from nonparam.densities.binned import MAX_PLANE_SIDE
from nonparam.densities.spread import require_varying
from nonparam.errors import NonparamError
from nonparam.plotting import Panel, Surface, draw
from nonparam.r._arguments import data_range, pair, vector, xy, xy_labels
from nonparam.r._bandwidth import bw_nrd
from nonparam.r._lists import RList

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLOCK_ROWS = 1024
_LEAST_EXPONENT = -350.0  # two such factors still multiply to a normal float; subnormals are slow


@dataclass(frozen=True, repr=False, eq=False)
class XYZ(RList):
    """A density on a grid: ``z[i, j]`` is its value at ``(x[i], y[j])``.

    Examples
    --------
    >>> kde2d([1, 2, 4], [3, 1, 2]).plot("persp", theta=20).name
    '3d'
    """

    x: FloatArray
    y: FloatArray
    z: FloatArray
    _labels: tuple[str, str]

    def plot(self, kind: str = "contour", ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the density as "contour", "persp" or "image", and return the axes."""
        surface = Surface(self.x, self.y, self.z, "Density", kind)
        return draw(Panel(*self._labels, [surface]), ax, **style)


def kde2d(x: Any, y: Any = None, h: Any = None, n: Any = 25, lims: Any = None) -> XYZ:
    """Estimate a density of two variables on a grid, without binning, as MASS's ``kde2d``.

    Parameters
    ----------
    x, y : array_like
        Finite values; or `x` alone, with two columns.
    h : float or pair of floats, optional
        Four times the normal kernel's standard deviations: by default 4 × `bw_nrd` of each.
    n : int or pair of ints
        The number of nodes along each axis.
    lims : (x_low, x_high, y_low, y_high), optional
        The ends of the grid, by default those of the data.

    Returns
    -------
    XYZ
        With `x`, `y`, `z` and ``plot(kind="contour" | "persp" | "image")``.

    Examples
    --------
    >>> kde2d([0], [0], h=4, n=3, lims=(-1, 1, -1, 1)).z[1].round(4)
    array([0.0965, 0.1592, 0.0965])
    """
    labels, (x, y) = xy_labels(x, y), xy(x, y, finite=False)
    ends = [*data_range("x", x), *data_range("y", y)]
    if h is None:
        require_varying(labels[0], *ends[:2])
        require_varying(labels[1], *ends[2:])
        h = 4 * bw_nrd(x), 4 * bw_nrd(y)
    sd_x, sd_y = (checks.positive("h", width) / 4 for width in pair("h", h))
    if lims is not None and len(ends := vector("lims", np.ravel(lims)).tolist()) != 4:
        raise NonparamError(f"lims must be (x_low, x_high, y_low, y_high), not {lims!r}.")
    sizes = [checks.whole("n", size, 1) for size in pair("n", n)]
    checks.within_limit("nodes on an axis", max(sizes), MAX_PLANE_SIDE, "Use a smaller n.")
    along_x = np.linspace(ends[0], ends[1], sizes[0])
    along_y = np.linspace(ends[2], ends[3], sizes[1])

    z = np.zeros(sizes)
    with one_blas_thread():
        for start in range(0, len(x), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            z += _kernels(along_x, x[rows], sd_x) @ _kernels(along_y, y[rows], sd_y).T
    # What the floor on the exponents can have added is no density.
    z[z <= 2 * len(x) * math.exp(_LEAST_EXPONENT)] = 0
    return XYZ(along_x, along_y, z / (2 * math.pi * len(x) * sd_x * sd_y), labels)


def _kernels(nodes: FloatArray, values: FloatArray, sd: float) -> FloatArray:
    exponents = np.subtract.outer(nodes, values)
    exponents *= 1 / sd
    exponents *= exponents
    exponents *= -0.5
    return np.exp(np.maximum(exponents, _LEAST_EXPONENT, out=exponents), out=exponents)
