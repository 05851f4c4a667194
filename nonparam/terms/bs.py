"""``bs()``: R's B-spline basis."""

from typing import Any

import numpy as np

from nonparam.bases.bspline import BSplines
from nonparam.bases.expansions import Splines
from nonparam.core.protocols import TermCall
from nonparam.data import checks
from nonparam.terms.inner_knots import read_knots


def bs(
    call: TermCall,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3,
    intercept: Any = False,
    boundary_knots: Any = None,
) -> Splines:
    """Bind B-splines, which go on as polynomials beyond the boundaries."""
    degree, dropped = checks.whole("degree", degree, 1, 10), 1 - checks.flag("intercept", intercept)
    places = read_knots(call, df, knots, degree + 1 - dropped, boundary_knots)
    splines = BSplines(places, degree, linear=False)
    return Splines(call.label, call.variables, splines, np.eye(splines.size)[:, dropped:])
