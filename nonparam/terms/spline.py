"""``s()``: the smoothing spline of one predictor, and the thin plate of two."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nonparam.bases import thin_plate
from nonparam.bases.knots import knots_by_need, read_points
from nonparam.bases.penalised import CubicSpline, usual_size
from nonparam.core.protocols import Solution, TermCall
from nonparam.data import checks
from nonparam.data.ordering import distinct_values
from nonparam.data.rows import Rows, Sample
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError, warn
from nonparam.families.exponential import GAUSSIAN
from nonparam.penalised.coordinates import check_columns
from nonparam.penalised.model import Model, Smooth
from nonparam.penalised.spline import SplineOptions, fit_spline
from nonparam.penalised.thin_plate import ExactThinPlate
from nonparam.terms.penalised import make_smooths, require_distinct

MAX_THIN_PLATE_KNOTS = 4000
DIRECTIONS = {"increasing": 1, "decreasing": -1}


@dataclass(frozen=True)
class Spline:
    """An ``s()`` term, as a part of an additive model."""

    call: TermCall
    options: SplineOptions
    by: Variable | None = None
    period: float | None = None
    direction: int = 0

    @property
    def label(self) -> str:
        return self.call.label

    def smooths(self) -> tuple[Smooth, ...]:
        if self.options.all_knots:
            self.call.rows.whole("all_knots=True")
        return make_smooths(self.call, self.by, self._smooth)

    def _smooth(self, sample: Sample, count: int) -> Smooth:
        options, variables = self.options, self.call.variables
        lam = options.lam
        if options.spar is not None:  # it means the λ that it would on its own
            alone = fit_spline(self.label, variables[0], self.call.rows, options, None)
            lam = alone.tuning[self.label]["lam"]
        automatic = options.k is None and options.knots is None and not options.all_knots
        usual = usual_size(count, len(variables))
        size = math.ceil(max(usual, 5 * (options.df or 0))) if automatic else None
        basis = self._curve(sample, size) if len(variables) == 1 else self._plate(sample, size)
        given = None if lam is None else (max(lam, 1e-300),)
        grows = automatic and options.df is None
        return Smooth(self.label, variables, basis, grows, options.df, given, self.direction)

    def _curve(self, sample: Sample, size: int | None) -> CubicSpline:
        (variable,), options, period = self.call.variables, self.options, self.period
        x, periodic = sample.x[variable.label], period is not None
        if options.knots is not None and periodic:
            x = read_points("knots", options.knots, variable)
        elif options.knots is not None:  # a level of a factor need not reach every knot
            everywhere = distinct_values(self.call.rows.pilot.x[variable.label])
            x = options.requested_knots(variable, everywhere)
        if period is not None and len(x):
            x = np.append(x.min() + (x - x.min()) % period, x.min() + period)
        count = (size or options.k or len(x)) + periodic
        knots = knots_by_need(x, count, at_quantiles=size is None) if len(x) else x
        require_distinct(self.label, variable, knots[periodic:], options.k)
        check_columns(len(knots))
        return CubicSpline(variable.label, knots, periodic=periodic)

    def _plate(self, sample: Sample, size: int | None) -> thin_plate.ThinPlate:
        labels = tuple(variable.label for variable in self.call.variables)
        points = thin_plate.distinct_points(sample.x, labels)
        if (self.options.k or 0) > len(points):
            raise NonparamError(f"k must be at most {len(points)}, the number of distinct points.")
        count = min(size or self.options.k or len(points), len(points))
        remedy = f"Use the low-rank form, s({', '.join(labels)}), which takes any number of rows."
        checks.within_limit("knots in a thin plate", count, MAX_THIN_PLATE_KNOTS, remedy)
        return thin_plate.ThinPlate(labels, thin_plate.spread_knots(points, count))


class PlainSpline(Spline):
    """A spline that has a faster solver of its own when it is the only term."""

    def solve(self, rows: Rows, criterion: str | None) -> Solution:
        if len(self.call.variables) == 1:
            return fit_spline(self.label, self.call.variables[0], rows, self.options, criterion)
        return ExactThinPlate(Model(rows, GAUSSIAN, True, (), self.smooths()), criterion)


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
    """
    options = SplineOptions(df, spar, lam, k, knots, all_knots)
    variables = call.numeric(most=2)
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
    checks.at_most_one(period=period, shape=shape)
    if spar is not None and not (by is None and period is None):
        raise NonparamError("spar has no meaning with by or period. Give df or lam instead.")
    if by is None and period is None and shape is None and (len(variables) == 1 or all_knots):
        return PlainSpline(call, options)
    period = None if period is None else variables[0].width("period", period)
    direction = 0 if shape is None else DIRECTIONS[checks.one_of("shape", shape, DIRECTIONS)]
    return Spline(call, options, by, period, direction)
