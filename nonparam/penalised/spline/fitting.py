"""Fit ``s(x)``: place the knots, reduce the rows, find λ."""

from nonparam._numerics.arrays import FloatArray
from nonparam.data import checks
from nonparam.data.ordering import distinct_values
from nonparam.data.rows import MemoryRows, Rows
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError, warn
from nonparam.penalised.spline import tuning
from nonparam.penalised.spline.banded import BandedSystem
from nonparam.penalised.spline.options import MAX_KNOTS, SplineOptions
from nonparam.penalised.spline.solution import SplineSolution
from nonparam.penalised.spline.spar import SparScale
from nonparam.penalised.spline.state_space import StateSpaceSystem
from nonparam.penalised.spline.system import System

PRESSING = 0.5  # the EDF, as a share of the knots, at which the default knots are too few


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
    """Fit a smoothing spline, by GCV unless its smoothness or another criterion is given."""
    if criterion is not None:
        checks.one_of("A spline's criterion", criterion, tuning.CRITERIA)
        checks.at_most_one(criterion=criterion, df=options.df, spar=options.spar, lam=options.lam)
    criterion = criterion or "gcv"
    sample = rows.whole("all_knots=True") if options.all_knots else rows.pilot
    distinct = distinct_values(sample.x[variable.label])
    require_four(len(distinct), variable.label)

    base = options.requested_knots(variable, distinct)
    knots = options.enrich(base, distinct, (options.df or 0) / PRESSING)
    while True:
        system = _system(knots, distinct, variable.label, rows)
        scale = SparScale(system, None if knots is base else (base, variable.label))
        chosen_by = None
        if options.df is not None:
            remedy = "" if knots is distinct else " Give it more knots."
            lam = tuning.lam_for_df(system, options.df, remedy)
        elif options.lam is not None:
            lam = system.clip(options.lam)
        elif options.spar is not None:
            lam = system.clip(scale.lam(options.spar))
        else:
            score = tuning.scorer(system, criterion, variable.label)
            lam, chosen_by = tuning.search_lam(system, score, criterion).best, criterion
        solution = SplineSolution(label, variable, system, lam, scale, chosen_by)
        if chosen_by and solution.edf > 0.97 * system.originals:
            warn(
                f"{criterion.upper()} has {label} pass through every point. The data may be "
                "noiseless, or their errors correlated; to smooth more, give df."
            )
        if solution.edf <= PRESSING * len(knots) + 1e-6:
            return solution
        more = options.enrich(knots, distinct, 3 * len(knots))
        if more is knots:
            return solution
        knots = more


def _system(knots: FloatArray, distinct: FloatArray, label: str, rows: Rows) -> System:
    if knots is distinct and isinstance(rows, MemoryRows):
        return StateSpaceSystem(distinct, label, rows.pilot)
    checks.within_limit("knots", len(knots), MAX_KNOTS, "Set k.")
    return BandedSystem(knots, label, rows)
