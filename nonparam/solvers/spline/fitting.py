"""Fit ``s(x)``: place the knots, reduce the rows, find λ."""

from nonparam import checks
from nonparam.bases.knots import distinct_values
from nonparam.errors import NonparamError
from nonparam.rows import FloatArray, MemoryRows, Rows, Variable
from nonparam.solvers.spline import tuning
from nonparam.solvers.spline.banded import BandedSystem
from nonparam.solvers.spline.options import MAX_KNOTS, SplineOptions
from nonparam.solvers.spline.solution import SplineSolution
from nonparam.solvers.spline.state_space import StateSpaceSystem
from nonparam.solvers.spline.system import System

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

    knots = options.place_knots(variable, distinct)
    while True:
        system = _system(knots, distinct, variable.label, rows)
        search = None
        if options.df is not None:
            remedy = "" if knots is distinct else " Give it more knots."
            lam = tuning.lam_for_df(system, options.df, remedy)
        elif options.is_tuned:
            lam = system.clip(system.lam_at(options.spar) if options.lam is None else options.lam)
        else:
            score = tuning.scorer(system, criterion, rows, variable.label)
            search = tuning.search_lam(system, score, criterion)
            lam = search.best
        solution = SplineSolution(label, variable, rows, system, lam, search)
        # `spar` is relative to the knots, so with more of them it would mean something else.
        if options.spar is not None or solution.edf <= PRESSING * len(knots):
            return solution
        more = options.place_knots(variable, distinct, at_least=3 * len(knots))
        if len(more) <= len(knots):
            return solution
        knots = more


def _system(knots: FloatArray, distinct: FloatArray, label: str, rows: Rows) -> System:
    if knots is distinct and isinstance(rows, MemoryRows):
        return StateSpaceSystem(distinct, label, rows.pilot)
    checks.within_limit("knots", len(knots), MAX_KNOTS, "Set k.")
    return BandedSystem(knots, label, rows)
