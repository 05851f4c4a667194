"""The arguments that R's binned functions share."""

import math
from typing import Any

import numpy as np

from nonparam import checks
from nonparam._numerics.binning import Grid
from nonparam.densities.binned import MAX_GRID_NODES
from nonparam.errors import NonparamError
from nonparam.r._common import vector
from nonparam.rows import FloatArray

KERNSMOOTH_KERNELS = ("normal", "box", "epanech", "biweight", "triweight")


def matched(name: str, value: Any, options: tuple[str, ...]) -> str:
    """Require one of a few words or, as R allows, the start of just one."""
    starts = [word for word in options if isinstance(value, str) and word.startswith(value)]
    return checks.one_of(name, starts[0] if len(starts) == 1 else value, options)


def data_range(name: str, x: FloatArray, fewest: int = 1) -> tuple[float, float]:
    """Give the range of at least `fewest` values, and refuse any that is missing or infinite."""
    if len(x) < fewest:
        needed = f"needs at least {fewest} values, but has {len(x)}"
        raise NonparamError(f"{name} {needed}." if len(x) else f"{name} has no usable rows.")
    low, high = float(x.min()), float(x.max())
    if not math.isfinite(high - low):
        vector(name, x)
        raise NonparamError(f"The range of {name} overflows. Rescale it.")
    return low, high


def read_grid(size: Any, span: Any, default: tuple[float, float], name: str = "gridsize") -> Grid:
    """Make the grid of `size` nodes over `span`, which is the argument range_x, or `default`."""
    size = checks.whole(name, size, 2)
    checks.within_limit("grid nodes", size, MAX_GRID_NODES, f"Use a smaller {name}.")
    ends = default if span is None else vector("range_x", span).tolist()
    if len(ends) != 2 or not 0 < ends[1] - ends[0] < np.inf:
        raise NonparamError(f"The grid's range must be two rising numbers, not {list(ends)}.")
    return Grid(ends[0], ends[1], size)
