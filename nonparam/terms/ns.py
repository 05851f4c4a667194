"""``ns()``: R's natural cubic spline basis."""

from typing import Any

import numpy as np
from scipy.linalg.lapack import dgeqrf, dormqr

from nonparam.bases.bspline import BSplines
from nonparam.bases.expansions import Splines
from nonparam.core.protocols import TermCall
from nonparam.data import checks
from nonparam.terms.inner_knots import read_knots


def ns(
    call: TermCall,
    df: Any = None,
    knots: Any = None,
    intercept: Any = False,
    boundary_knots: Any = None,
) -> Splines:
    """Bind the cubic splines that are straight at and beyond the boundaries."""
    dropped = 1 - checks.flag("intercept", intercept)
    splines = BSplines(read_knots(call, df, knots, 2 - dropped, boundary_knots))
    bends = splines.matrix(splines.knots[[0, -1]], 2)[:, dropped:]
    # Rounding must not tip the sign of a zero, which steers the rotation.
    bends[np.abs(bends) < 1e-11 * np.abs(bends).max(axis=1, keepdims=True)] = 0
    reflectors, scales = dgeqrf(bends.T)[:2]
    unbent = dormqr("L", "N", reflectors, scales, np.eye(len(reflectors))[:, 2:], splines.size)[0]
    return Splines(call.label, call.variables, splines, np.eye(splines.size)[:, dropped:] @ unbent)
