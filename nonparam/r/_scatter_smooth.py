"""R's ``loess.smooth`` and ``scatter.smooth``."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from nonparam.data import checks
from nonparam.densities.binned import MAX_GRID_NODES
from nonparam.plotting.colors import r_color
from nonparam.r._arguments import xy, xy_labels
from nonparam.r._lists import XY
from nonparam.r._loess import loess

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def loess_smooth(
    x: Any,
    y: Any = None,
    span: float = 2 / 3,
    degree: int = 1,
    family: str = "symmetric",
    evaluation: int = 50,
    **control: Any,
) -> XY:
    """Evaluate a loess curve on an even grid, as R's ``loess.smooth``.

    Parameters
    ----------
    x, y : array_like
        The data, or a table of two columns. Rows with a missing value are left out.
    span, degree, family, **control
        As for `loess`, but by default the curve is of robust local lines.
    evaluation : int
        The number of points, which span the range of `x`.

    Returns
    -------
    XY
        With `x`, `y` and ``plot()``.

    Examples
    --------
    >>> x = np.arange(21.0)
    >>> loess_smooth(x, 3 * x + 1, evaluation=3).y.round(6)
    array([ 1., 31., 61.])
    """
    labels, (x, y) = xy_labels(x, y), xy(x, y, finite=False)
    size = checks.whole("evaluation", evaluation, 1, MAX_GRID_NODES)
    model = loess(
        "y ~ x", {"x": x, "y": y}, span=span, degree=degree, family=family, control=control
    )
    complete = ~(np.isnan(x) | np.isnan(y))
    x, y = x[complete], y[complete]
    grid = np.linspace(x.min(), x.max(), size)
    return XY(grid, model.predict({"x": grid}).to_numpy(), labels, (x, y))


def scatter_smooth(
    x: Any,
    y: Any = None,
    span: float = 2 / 3,
    degree: int = 1,
    family: str = "symmetric",
    *,
    evaluation: int = 50,
    lpars: Mapping[str, Any] | None = None,
    ax: "Axes | None" = None,
    **style: Any,
) -> "Axes":
    """Draw a scatter plot with the curve of `loess_smooth`, as R's ``scatter.smooth``.

    Parameters
    ----------
    x, y, span, degree, family, evaluation
        As for `loess_smooth`.
    lpars : dict, optional
        The style of the curve, such as ``{"col": "red", "lwd": 3}``.
    ax : matplotlib axes, optional
        Where to draw.
    **style
        The style of the rest. As in R, `col` is the colour of the points.

    Returns
    -------
    matplotlib axes

    Examples
    --------
    >>> from nonparam import datasets, r
    >>> fish = datasets.fish()
    >>> r.scatter_smooth(fish.length, fish.luminous, lpars={"col": "red"}).get_xlabel()
    'length'
    """
    if "col" in style:
        style["point_color"] = r_color(style.pop("col"))
    curve = loess_smooth(x, y, span, degree, family, evaluation)
    return curve.plot(ax, **{"points": True, **style, **(lpars or {})})
