"""KernSmooth's ``dpill``."""

from typing import Any

from nonparam.data import checks
from nonparam.densities.spread import require_varying
from nonparam.errors import NonparamError
from nonparam.local.plug_in import plug_in_bandwidth
from nonparam.r._arguments import data_range, read_grid, xy


def dpill(
    x: Any,
    y: Any,
    blockmax: int = 5,
    divisor: float = 20,
    trim: float = 0.01,
    proptrun: float = 0.05,
    gridsize: int = 401,
    range_x: Any = None,
    truncate: bool = True,
) -> float:
    """Choose a bandwidth for local linear regression by direct plug-in, as KernSmooth's ``dpill``.

    Parameters
    ----------
    x, y : array_like
        At least six pairs of finite values.
    blockmax, divisor : number
        The first estimates come from quartics on at most `blockmax`, and n / `divisor`, blocks.
    trim : float
        The share of the rows to drop at each end of x.
    proptrun : float
        The share of the range to leave out at each end when averaging the curvature.
    gridsize, range_x, truncate
        As for `locpoly`, but the range is by default that of the trimmed x.

    Returns
    -------
    float
        The standard deviation of a normal kernel.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.linspace(0, 1, 200)
    >>> y = np.sin(6 * x) + np.random.default_rng(1).normal(scale=0.3, size=200)
    >>> round(dpill(x, y), 2)
    0.05
    """
    x, y = xy(x, y)
    low, high = data_range("x", x)
    require_varying("x", low, high)
    grid = read_grid(gridsize, range_x, (low, high))
    return plug_in_bandwidth(
        x,
        y,
        blockmax=checks.whole("blockmax", blockmax, 1, 1000),
        divisor=checks.positive("divisor", divisor),
        trim=_share("trim", trim),
        proptrun=_share("proptrun", proptrun),
        gridsize=grid.size,
        span=None if range_x is None else (grid.low, grid.high),
        truncate=checks.flag("truncate", truncate),
    )


def _share(name: str, value: Any) -> float:
    share = checks.number(name, value)
    if not 0 <= share < 0.5:
        raise NonparamError(f"{name} must be at least 0 and below 0.5, not {share:g}.")
    return share
