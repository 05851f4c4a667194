"""How the basis terms read ``knots=``, ``df=`` and ``Boundary.knots=``."""

from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.bases import knots as placing
from nonparam.core.protocols import TermCall
from nonparam.data import checks
from nonparam.data.ordering import quantiles
from nonparam.errors import NonparamError, warn

MAX_BASIS_SIZE = 1_000


def basis_size(name: str, value: Any, low: int) -> int:
    """Read the number of columns of a basis."""
    size = checks.whole(name, value, low)
    checks.within_limit("columns in one basis", size, MAX_BASIS_SIZE, f"Lower {name}, or use s().")
    return size


def read_knots(call: TermCall, df: Any, knots: Any, fixed: int, boundary: Any = None) -> FloatArray:
    """Give the knots, between two boundaries, of a basis with `fixed` columns and one a knot."""
    (variable,) = call.numeric()
    checks.at_most_one(df=df, knots=knots)
    x, counts = call.rows.subsample.x[variable.label], call.rows.subsample.counts
    ends = np.array([x.min(), x.max()])
    if boundary is not None:
        ends = placing.read_points("Boundary.knots", boundary, variable)
        inside = (x >= ends[0]) & (x <= ends[-1]) & (len(ends) == 2)
        x, counts = x[inside], None if counts is None else counts[inside]
        if not len(x):
            raise NonparamError("Boundary.knots must be two values with some data between them.")
    if ends[0] == ends[1]:
        raise NonparamError(f"{variable.label} is constant, so {call.label} explains nothing.")
    if knots is not None:
        inner = placing.read_points("knots", knots, variable)
        placing.require_inside(inner, ends[0], ends[1], variable)
        basis_size("knots", len(inner), 0)
    else:
        count = 0 if df is None else basis_size("df", df, max(fixed, 1)) - fixed
        inner = quantiles(x, np.arange(1, count + 1) / (count + 1), counts)
        _move_inside(inner, ends, variable.label)
    return np.concatenate((ends[:1], inner, ends[1:]))


def _move_inside(inner: FloatArray, ends: FloatArray, label: str) -> None:
    """As R does, move a quantile on a boundary an eighth of the way to the next knot."""
    for end, others in ((ends[0], np.append(inner, ends[1])), (ends[1], np.append(inner, ends[0]))):
        if (inner == end).any():
            others = others[others != end]
            inner[inner == end] += (others[np.abs(others - end).argmin()] - end) / 8
            warn(f"Ties in {label} put a knot on the boundary, so it was moved inside.")
