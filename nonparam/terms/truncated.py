"""``tpower()`` and ``hinge()``: the truncated power basis, and its linear case."""

from typing import Any

import numpy as np

from nonparam.bases.bspline import BSplines
from nonparam.bases.expansions import Powers, Splines
from nonparam.core.protocols import TermCall
from nonparam.data import checks
from nonparam.errors import NonparamError
from nonparam.terms.inner_knots import read_knots


def tpower(call: TermCall, df: Any = None, knots: Any = None, degree: Any = 3) -> Powers:
    """Bind x, x², x³ and (x − ξ)₊³ for each knot ξ."""
    degree = checks.whole("degree", degree, 1, 10)
    if df is None and knots is None:
        raise NonparamError(f"{call.label} needs knots=, or df= to put them at quantiles.")
    places = read_knots(call, df, knots, degree)
    if places[0] == places[1] or places[-2] == places[-1]:
        raise NonparamError(f"A knot of {call.label} is at the edge of the data. Move it inside.")
    splines = BSplines(np.unique(places), degree, linear=False)
    stable = Splines(call.label, call.variables, splines, np.eye(splines.size)[:, 1:])
    return Powers(call.label, call.variables, degree, splines.knots[1:-1], stable, places[0])


def hinge(call: TermCall, df: Any = None, knots: Any = None) -> Powers:
    """Bind x and (x − ξ)₊ for each knot ξ: a broken line."""
    return tpower(call, df, knots, degree=1)
