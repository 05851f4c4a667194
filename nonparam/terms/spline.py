"""``s()``: the smoothing spline of one predictor, and the thin plate of two."""

from dataclasses import dataclass
from typing import Any

from nonparam import checks
from nonparam.protocols import Solution, TermCall
from nonparam.rows import Rows, Variable
from nonparam.solvers.spline import SplineOptions, fit_spline


@dataclass(frozen=True)
class PlainSpline:
    label: str
    variables: tuple[Variable, ...]
    options: SplineOptions

    def solve(self, rows: Rows, criterion: str | None) -> Solution:
        return fit_spline(self.label, self.variables[0], rows, self.options, criterion)


def s(
    call: TermCall,
    *,
    df: Any = None,
    spar: Any = None,
    lam: Any = None,
    k: Any = None,
    knots: Any = None,
    all_knots: Any = False,
) -> PlainSpline:
    """Bind a smoothing spline."""
    import numpy as np

    checks.at_most_one(df=df, spar=spar, lam=lam)
    checks.at_most_one(k=k, knots=knots, all_knots=all_knots)
    options = SplineOptions(
        None if df is None else checks.positive("df", df),
        None if spar is None else checks.number("spar", spar),
        None if lam is None else checks.positive("lam", lam),
        None if k is None else checks.whole("k", k, 3),
        None if knots is None else np.array(knots, float, ndmin=1),
        checks.flag("all_knots", all_knots),
    )
    return PlainSpline(call.label, call.numeric(), options)
