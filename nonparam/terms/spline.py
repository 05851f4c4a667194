"""``s()``: the smoothing spline of one predictor, and the thin plate of two."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.bases import thin_plate
from nonparam.bases.knots import knots_by_need, quantile_knots, read_points
from nonparam.bases.penalised import CubicSpline, PenalisedBasis, fine_nodes, usual_size
from nonparam.core.protocols import TermCall
from nonparam.data import checks
from nonparam.data.ordering import distinct_values
from nonparam.data.rows import Sample
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError, warn
from nonparam.terms.bound import PenalisedTerm, Smooth
from nonparam.terms.penalised import check_columns, make_smooths, require_distinct
from nonparam.terms.spline_options import SplineOptions

MAX_THIN_PLATE_KNOTS = 4000
DIRECTIONS = {"increasing": 1, "decreasing": -1}
FUNCTIONS_A_DF = 5  # a basis this much larger than its df is as good as a knot at every point


@dataclass(frozen=True)
class Spline(PenalisedTerm):
    """An ``s()`` term."""

    label: str
    variables: tuple[Variable, ...]
    call: TermCall
    options: SplineOptions
    by: Variable | None = None
    period: float | None = None
    direction: int = 0

    @property
    def is_plain(self) -> bool:
        """Whether it is one free curve or surface, for which there are faster factorisations."""
        return self.by is None and self.period is None and not self.direction

    def smooths(self) -> tuple[Smooth, ...]:
        if self.options.all_knots:
            self.call.rows.whole("all_knots=True")
        return make_smooths(self.call, self.by, self._smooth)

    def _smooth(self, sample: Sample, count: int) -> Smooth:
        options, variables = self.options, self.variables
        usual = max(usual_size(count, len(variables)), FUNCTIONS_A_DF * (options.df or 0))
        size = None if options.has_own_knots else math.ceil(usual)
        distinct = [distinct_values(self._in_one_period(sample.x[v.label])) for v in variables]
        basis: PenalisedBasis = (
            self._curve(distinct[0], size) if len(variables) == 1 else self._plate(sample, size)
        )
        nodes = tuple(fine_nodes(values, len(variables)) for values in distinct)
        lam = None if options.lam is None else (max(options.lam, 1e-300),)
        grows = size is not None and options.df is None
        return Smooth(self.label, variables, basis, nodes, grows, options.df, lam, self.direction)

    def _in_one_period(self, x: FloatArray) -> FloatArray:
        if self.period is None or not len(x):
            return x
        start = x.min() if self.options.knots is None else self._given_knots()[0]
        return np.append(start + (x - start) % self.period, [start, start + self.period])

    def _given_knots(self) -> FloatArray:
        return read_points("knots", self.options.knots, self.variables[0])

    def _curve(self, distinct: FloatArray, size: int | None) -> CubicSpline:
        (variable,), options, periodic = self.variables, self.options, self.period is not None
        if options.knots is None:
            # With a given smoothness the knots should not matter, so the tails get their share.
            place = quantile_knots if size is None or options.is_untuned else knots_by_need
            knots = place(distinct, (size or options.k or len(distinct)) + periodic)
        elif periodic:
            knots = distinct_values(self._in_one_period(self._given_knots()))
        else:  # a level of a factor need not reach every knot
            everywhere = distinct_values(self.call.rows.pilot.x[variable.label])
            knots = options.requested_knots(variable, everywhere)
        require_distinct(self.label, variable, knots[periodic:], options.k)
        check_columns(len(knots))
        return CubicSpline(variable.label, knots, periodic=periodic)

    def _plate(self, sample: Sample, size: int | None) -> thin_plate.ThinPlate:
        labels = tuple(variable.label for variable in self.variables)
        points = thin_plate.distinct_points(sample.x, labels)
        if (self.options.k or 0) > len(points):
            raise NonparamError(f"k must be at most {len(points)}, the number of distinct points.")
        count = min(size or self.options.k or len(points), len(points))
        remedy = f"Use the low-rank form, s({', '.join(labels)}), which takes any number of rows."
        checks.within_limit("knots in a thin plate", count, MAX_THIN_PLATE_KNOTS, remedy)
        return thin_plate.ThinPlate(labels, thin_plate.spread_knots(points, count))


def s(
    call: TermCall,
    *,
    df: Any = None,
    spar: Any = None,
    lam: Any = None,
    k: Any = None,
    knots: Any = None,
    all_knots: Any = False,
    by: Variable | None = None,
    period: Any = None,
    shape: Any = None,
    bs: Any = None,
) -> Spline:
    """Bind a cubic smoothing spline, or with two predictors a thin-plate spline.

    Parameters
    ----------
    df, spar, lam
        The smoothness: degrees of freedom, the constant included, or R's `spar` or λ.
    k, knots, all_knots
        The basis: its size, its knots, or a knot at every distinct point.
    by
        A factor, for a curve for each level, or a number that multiplies the curve.
    period
        The distance after which the curve repeats.
    shape
        ``"increasing"`` or ``"decreasing"``.
    bs
        mgcv's name for the basis: ``"cr"`` or ``"tp"``, or ``"cc"`` for a curve whose period is
        the range of its knots or else of the data.
    """
    options = SplineOptions(df, spar, lam, k, knots, all_knots)
    variables = call.numeric(most=2)
    if bs is not None:
        checks.one_of("bs", bs, ("cr", "cc", "tp") if len(variables) == 1 else ("tp",))
    if len(variables) == 2:
        for name, value in {"spar": spar, "knots": knots, "period": period, "shape": shape}.items():
            if value is not None:
                raise NonparamError(f"{name} is for a spline of one predictor, not a thin plate.")
        spans = [np.ptp(call.rows.pilot.x[variable.label]) for variable in variables]
        if 0 < 1000 * min(spans) < max(spans):
            warn(
                f"The predictors of {call.label} share one scale, but their ranges are "
                f"{spans[0]:.3g} and {spans[1]:.3g}, so it can hardly bend along the shorter. "
                "Use te(), or rescale them."
            )
    if period is not None:
        period = variables[0].width("period", period)
    elif bs == "cc":
        x = call.rows.pilot.x[variables[0].label]
        ends = x if knots is None else read_points("knots", knots, variables[0])
        period = checks.positive(f"The range of {variables[0].label}", np.ptp(ends))
        if options.k:  # mgcv counts both ends
            options = replace(options, k=max(options.k - 1, 3))
    checks.at_most_one(period=period, shape=shape)
    if spar is not None and not (by is None and period is None):
        raise NonparamError("spar has no meaning with by or period. Give df or lam instead.")
    direction = 0 if shape is None else DIRECTIONS[checks.one_of("shape", shape, DIRECTIONS)]
    return Spline(call.label, variables, call, options, by, period, direction)
