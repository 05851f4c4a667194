"""Put any model frame as an additive model, whose coefficients show how dependent rows act.

A kernel term has no coefficients, so penalised smooths of its predictors stand in for it.
"""

from dataclasses import replace

from nonparam._numerics.arrays import FloatArray
from nonparam.api.engines import additive_model, kernel_terms, lone_smoother
from nonparam.bases.penalised import MOST_KNOTS, CubicSpline
from nonparam.core.protocols import Factor, TermCall
from nonparam.data.ordering import distinct_values
from nonparam.data.rows import without_offset
from nonparam.dependent.dependence import DependentAdditive
from nonparam.families.family import Family
from nonparam.formula.frame import ModelFrame
from nonparam.penalised.model import Model
from nonparam.penalised.spline.fitting import fit_spline
from nonparam.penalised.spline.solution import SplineSolution
from nonparam.terms.kernel import KernelTerm
from nonparam.terms.penalised import check_columns
from nonparam.terms.spline import Spline, s
from nonparam.terms.spline_options import SplineOptions
from nonparam.terms.tensor import te


def lone_curve(frame: ModelFrame, family: Family) -> KernelTerm | Spline | None:
    """Give the lone smoother, unless it is a thin plate, which reads as an additive model."""
    lone = lone_smoother(frame, family)
    return None if isinstance(lone, Spline) and len(lone.variables) > 1 else lone


def as_bases(frame: ModelFrame, family: Family, criterion: str | None) -> Model:
    """Give the additive model, with penalised stand-ins for any kernel terms."""
    lone = lone_curve(frame, family)
    if kernels := kernel_terms(frame):
        others = [term for term in frame.terms if len(term) > 1 or term[0] not in kernels]
        stand_ins = [(factor,) for term in kernels for factor in _stand_ins(frame, term)]
        terms = (*others, *(term for term in stand_ins if term not in others))
        return additive_model(replace(frame, terms=terms), family, None)
    if not isinstance(lone, Spline):
        return additive_model(frame, family, criterion)
    if lone.options.is_untuned and not criterion:
        # A chosen smoothness hardly depends on the knots, so very many give way to the usual ones.
        if (
            len(frame.rows.subsample) if lone.options.all_knots else lone.options.k or 0
        ) > MOST_KNOTS:
            frame = replace(frame, terms=((replace(lone, options=SplineOptions()),),))
        return additive_model(frame, family, None)
    # A lone spline whose tuning is given has knots of its own.
    alone, model = spline_alone(frame, lone, criterion), additive_model(frame, family, None)
    (knots,), (smooth,) = alone.knots[lone.label], model.smooths
    check_columns(len(knots))
    smooth = replace(smooth, basis=CubicSpline(lone.variables[0].label, knots), grows=False)
    return replace(model, smooths=(smooth,), criterion=criterion or model.criterion)


def spline_alone(frame: ModelFrame, term: Spline, criterion: str | None) -> SplineSolution:
    """Fit a lone spline as if the rows were independent."""
    rows = without_offset(frame.rows)
    return fit_spline(term.label, term.variables[0], rows, term.options, criterion)


def _stand_ins(frame: ModelFrame, term: KernelTerm) -> list[Factor]:
    """Give a surface for two predictors, and otherwise a curve or a line for each."""
    x = frame.rows.subsample.x
    curved = tuple(v for v in term.variables if len(distinct_values(x[v.label])) > 3)
    lines: list[Factor] = [v for v in term.variables if v not in curved]
    if len(curved) == 2:
        call = TermCall(f"te for {term.label}", curved, frame.rows)
        return [*lines, te(call)]
    calls = [TermCall(f"s({v.label}) for {term.label}", (v,), frame.rows) for v in curved]
    return [*lines, *(s(call) for call in calls)]


def stand_in_share(frame: ModelFrame, bases: DependentAdditive, term: KernelTerm) -> FloatArray:
    """Give the sum of a kernel term's stand-ins at the rows."""
    labels = [factor.label for factor in _stand_ins(frame, term)]
    return bases.estimate(labels).predict(frame.rows.subsample.x)
