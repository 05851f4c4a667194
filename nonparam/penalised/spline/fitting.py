"""Fit ``s(x)`` alone: place the knots, reduce the rows, find λ."""

from nonparam.bases.knots import r_knot_count, rank_knots
from nonparam.core.criteria import NAMES, ROBUST_REML
from nonparam.data import checks
from nonparam.data.ordering import distinct_values
from nonparam.data.rows import Rows
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError, warn
from nonparam.penalised.spline import given, tuning
from nonparam.penalised.spline.default import default_spline
from nonparam.penalised.spline.solution import SplineSolution
from nonparam.penalised.spline.spar import SparScale
from nonparam.terms.spline_options import SplineOptions


def require_four(distinct: int, label: str) -> None:
    """Refuse too few distinct x."""
    if distinct < 4:
        raise NonparamError(
            f"A smoothing spline needs at least 4 distinct values of {label}, and there "
            f"{'is 1' if distinct == 1 else f'are {distinct}'}. Use a linear term or a factor."
        )


def fit_spline(
    label: str, variable: Variable, rows: Rows, options: SplineOptions, criterion: str | None
) -> SplineSolution:
    """Fit a smoothing spline, by the default rule unless its smoothness or a criterion is given."""
    if criterion is not None:
        checks.one_of("A spline's criterion", criterion, tuning.CRITERIA)
        checks.at_most_one(criterion=criterion, df=options.df, spar=options.spar, lam=options.lam)
    sample = rows.whole("all_knots=True") if options.all_knots else rows.subsample
    distinct = distinct_values(sample.x[variable.label])
    require_four(len(distinct), variable.label)
    if criterion or not options.is_untuned:
        scale, choice = given.tune(variable, rows, distinct, options, criterion or "")
    else:
        own = options.requested_knots(variable, distinct) if options.has_own_knots else None
        system, curve = default_spline(variable.label, rows, distinct, own)
        r_knots = rank_knots(distinct, r_knot_count(len(distinct)))
        scale = SparScale(system, (r_knots, variable.label) if own is None else None)
        lam = system.clip(curve.lam / system.mean_weight)
        choice = tuning.Choice(lam, ROBUST_REML, curve.dispersion, curve.dispersion is None)
    solution = SplineSolution(label, variable, scale, choice)
    if choice.criterion and solution.edf > 0.97 * rows.count:
        name = "GCV" if choice.is_rough else NAMES[choice.criterion]
        warn(
            f"{name} has {label} pass through every point. The data may be noiseless, or their "
            "errors correlated; to smooth more, give df."
        )
    return solution
