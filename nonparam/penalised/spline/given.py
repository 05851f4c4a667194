"""Tune a spline as its options or a named criterion say, on R's knots or the caller's."""

from nonparam._numerics.arrays import FloatArray
from nonparam.data import checks
from nonparam.data.rows import MemoryRows, Rows
from nonparam.data.variables import Variable
from nonparam.penalised.spline import tuning
from nonparam.penalised.spline.banded import BandedSystem
from nonparam.penalised.spline.spar import SparScale
from nonparam.penalised.spline.state_space import StateSpaceSystem
from nonparam.penalised.spline.system import System
from nonparam.terms.spline_options import MAX_KNOTS, SplineOptions

PRESSING = 0.5  # the EDF, as a share of the knots, at which the default knots are too few


def tune(
    variable: Variable, rows: Rows, distinct: FloatArray, options: SplineOptions, criterion: str
) -> tuple[SparScale, tuning.Choice]:
    """Find λ, with more of the default knots if the fit presses against them."""
    base = options.requested_knots(variable, distinct)
    knots = options.enrich(base, distinct, (options.df or 0) / PRESSING)
    while True:
        system = system_on(knots, distinct, variable.label, rows)
        scale = SparScale(system, None if knots is base else (base, variable.label))
        if options.df is not None:
            remedy = "" if knots is distinct else " Give it more knots."
            choice = tuning.Choice(tuning.lam_for_df(system, options.df, remedy))
        elif options.lam is not None:
            choice = tuning.Choice(system.clip(options.lam))
        elif options.spar is not None:
            choice = tuning.Choice(system.clip(scale.lam(options.spar)))
        else:
            score = tuning.scorer(system, criterion, variable.label)
            choice = tuning.Choice(tuning.search_lam(system, score, criterion).best, criterion)
        if system.trial(choice.lam).edf <= PRESSING * len(knots) + 1e-6:
            return scale, choice
        more = options.enrich(knots, distinct, 3 * len(knots))
        if more is knots:
            return scale, choice
        knots = more


def system_on(knots: FloatArray, distinct: FloatArray, label: str, rows: Rows) -> System:
    """Factorise the problem in the way that suits its knots."""
    if knots is distinct and isinstance(rows, MemoryRows):
        return StateSpaceSystem(distinct, label, rows.subsample)
    checks.within_limit("knots", len(knots), MAX_KNOTS, "Set k.")
    return BandedSystem(knots, label, rows)
