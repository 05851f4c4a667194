"""How R's functions read their vectors, words and grids."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.binning import Grid
from nonparam.data import checks
from nonparam.data.columns import as_vector, read_column
from nonparam.densities.binned import MAX_GRID_NODES
from nonparam.errors import NonparamError, listing
from nonparam.formula.functions import is_logical
from nonparam.r._lists import RList

KERNSMOOTH_KERNELS = ("normal", "box", "epanech", "biweight", "triweight")


def vector(name: str, values: Any, *, finite: bool = True) -> FloatArray:
    """Read numbers as contiguous, writable floats; with `finite`, refuse NA and infinity.

    The result may share memory with `values`: never write to it, and copy what a result keeps.
    """
    array = values.values if isinstance(values, pd.Series) else values
    if isinstance(array, float):
        array = np.array([array])
    if type(array) is not np.ndarray or array.ndim != 1 or array.dtype.kind not in "fiub":
        array = _numbers(name, values)
    array = np.ascontiguousarray(array, dtype=np.float64)
    if not array.flags.writeable:
        array = array.copy()  # read-only arrays would compile every loop again
    if finite and np.count_nonzero(np.isfinite(array)) < len(array):
        first = np.flatnonzero(~np.isfinite(array))[0]
        what = "a missing" if np.isnan(array[first]) else "an infinite"
        raise NonparamError(f"{name} has {what} value at position {first}. Drop such rows first.")
    return array


def _numbers(name: str, values: Any) -> FloatArray:
    column = read_column(name, as_vector(name, values))
    variable = column.variable
    if variable.is_time:
        raise NonparamError(f"{name} holds dates or times. Use nonparam.fit, which takes them.")
    if variable.kind == "factor" and not is_logical(variable):
        raise NonparamError(
            column.doubt
            or f"{name} must hold numbers, not text or categories: {listing(variable.levels, 3)}."
        )
    return column.values


def named_columns(name: str, table: Any) -> list[tuple[Any, Any]]:
    """Split a frame, dict or matrix into the label and the values of each column."""
    if isinstance(table, Mapping | pd.DataFrame):
        return list(table.items())
    if hasattr(table, "columns"):
        return [(key, table[key]) for key in getattr(table, "column_names", table.columns)]
    matrix = np.asarray(table)
    if matrix.ndim != 2:
        raise NonparamError(f"{name} must have two columns, not the shape {matrix.shape}.")
    return [(f"{name}{j}", column) for j, column in enumerate(matrix.T, 1)]


def columns(name: str, table: Any, *, finite: bool = True) -> list[tuple[str, FloatArray]]:
    """Read a frame, dict or matrix of two columns, as the label and the values of each."""
    named = named_columns(name, table)
    if len(named) != 2:
        raise NonparamError(f"{name} must have two columns, not {len(named)}. Select two of them.")
    read = [(str(key), vector(str(key), values, finite=finite)) for key, values in named]
    same_length(*read[0], *read[1])
    return read


def xy(x: Any, y: Any = None, *, finite: bool = True) -> tuple[FloatArray, FloatArray]:
    """Read x and y as R does: two vectors, a table of two columns, or values against 1, 2, …"""
    if y is not None:
        x, y = vector("x", x, finite=finite), vector("y", y, finite=finite)
        same_length("x", x, "y", y)
        return x, y
    if isinstance(x, Mapping | RList) and {"x", "y"} <= set(x):
        return xy(x["x"], x["y"], finite=finite)
    if isinstance(x, Mapping) or np.shape(x)[1:] > (1,):
        (_, first), (_, second) = columns("x", x, finite=finite)
        return first, second
    values = vector("x", x, finite=finite)
    return np.arange(1.0, len(values) + 1), values


def same_length(name: str, values: FloatArray, other_name: str, other: FloatArray) -> None:
    """Refuse two vectors of different lengths."""
    if len(values) != len(other):
        raise NonparamError(
            f"{name} and {other_name} must have the same length, "
            f"not {len(values)} and {len(other)}."
        )


def name_of(values: Any, default: str) -> str:
    """Give the name of a Series, for an axis."""
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name else default


def xy_labels(x: Any, y: Any) -> tuple[str, str]:
    """Name the axes for what `xy` reads."""
    if y is None and isinstance(x, pd.DataFrame) and x.shape[1] == 2:
        return str(x.columns[0]), str(x.columns[1])
    if y is None and isinstance(x, pd.Series):
        return "Index", name_of(x, "y")
    return name_of(x, "x"), name_of(y, "y")


def pair(name: str, value: Any) -> tuple[float, float]:
    """Read a number for each of two axes, or one for both."""
    values = vector(name, np.ravel(value)).tolist()
    if len(values) not in (1, 2):
        raise NonparamError(f"{name} must be one number or two, not {len(values)}.")
    return values[0], values[-1]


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
