"""Fit a model frame that has random effects, or a fixed factor of many levels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.api.design import linear_terms
from nonparam.bases.blocks import Block, Number
from nonparam.bases.knots import quantile_knots
from nonparam.bases.penalised import CubicSpline
from nonparam.core.criteria import FROM_SUMS, ROBUST_REML, nothing_to_choose
from nonparam.core.estimate import Solution
from nonparam.core.protocols import Factor, FactorTerm, SmoothTerm
from nonparam.data import checks
from nonparam.data.ordering import distinct_values
from nonparam.data.rows import Rows, Sample
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError, warn
from nonparam.families.family import Family
from nonparam.formula.frame import ModelFrame
from nonparam.penalised.fitting import fit_additive
from nonparam.penalised.mixed.marginal import Confounded
from nonparam.penalised.mixed.solution import MixedSolution, with_effects
from nonparam.penalised.mixed.tuning import Unsteady
from nonparam.penalised.model import Model
from nonparam.terms.grouped import Effects, Grouping, RandomTerm
from nonparam.terms.kernel import KernelTerm
from nonparam.terms.penalised import MAX_COLUMNS, check_columns, require_distinct
from nonparam.terms.spline import Spline

MANY_LEVELS = 200  # from which eliminating a fixed factor is quicker than dense algebra
CURVE_SIZE = 10  # mgcv's default
MAX_WIDTH = 100  # coefficients of one level
MAX_CORRELATED = 20  # which have 210 variances and correlations
MAX_CROSS_PRODUCTS = 250_000_000  # 2 GB
_AT_JOINT_MODE = (
    "The groups differ greatly and each says little, so Laplace's approximation is poor. The "
    'coefficients are those of criterion="reml", which with the variances are biased toward zero.'
)
Product = tuple[Factor, ...]
Builder = Callable[[ModelFrame, Family, None], Model]  # of the model without these effects


def solve_mixed(
    frame: ModelFrame, family: Family, criterion: str | None, build: Builder
) -> Solution | None:
    """Fit a model that has random effects or gains from eliminating a factor, and no other."""
    random = [factor for term in frame.terms for factor in term if isinstance(factor, RandomTerm)]
    factor = _largest_factor(frame)
    if not (random or factor):
        return None
    if any(map(_needs_own_engine, (factor for term in frame.terms for factor in term))):
        if not random:
            return None
        raise NonparamError(
            f"{random[0].label} cannot stand beside a kernel term or an exact thin plate. "
            "Use s() with its usual basis."
        )

    def fit(terms: list[Product], effects: list[Effects]) -> Solution:
        model = build(replace(frame, terms=tuple(terms)), family, None)
        return _fit(model, effects, criterion, frame.term_labels)

    effects = _random_effects(random, frame.rows)
    require_repeats(effects, frame.rows, family)
    others = [t for t in frame.terms if len(t) > 1 or not isinstance(t[0], RandomTerm)]
    if factor and len(factor.levels) > max((term.size for term in effects), default=0):
        fixed = _fixed_effects(factor, others, frame.intercept)
        rest = [term for term in others if factor not in term]
        try:
            return fit(rest, fixed + effects)
        except Confounded:  # dense algebra finds the aliased columns, as R does
            if sum(term.size for term in fixed) > MAX_COLUMNS:
                raise
    return fit(others, effects) if effects else None


def split_random(frame: ModelFrame) -> tuple[ModelFrame, list[Effects]]:
    """Give a frame without its random terms, and their effects, for a model that fits its own."""
    random = [t[0] for t in frame.terms if len(t) == 1 and isinstance(t[0], RandomTerm)]
    others = tuple(t for t in frame.terms if len(t) > 1 or not isinstance(t[0], RandomTerm))
    return replace(frame, terms=others), _random_effects(random, frame.rows)


def _needs_own_engine(factor: Factor) -> bool:
    if isinstance(factor, Spline):
        return bool(factor.options.all_knots) and len(factor.variables) > 1
    return isinstance(factor, KernelTerm)


def _fit(
    model: Model, effects: list[Effects], criterion: str | None, written: list[str]
) -> Solution:
    model = with_effects(model, effects, at_joint_mode=criterion is not None)
    assert model.marginal
    if criterion is not None and not model.is_untuned:
        raise nothing_to_choose()
    if model.is_random and criterion is not None:
        criterion = checks.one_of("With random effects, criterion", criterion, ("reml",))
    elif criterion is not None:
        criterion = checks.one_of("For this model, criterion", criterion, FROM_SUMS)
    elif model.is_random and not any(smooth.is_untuned for smooth in model.smooths):
        criterion = "reml"
    layout = model.marginal.layout
    dense = layout.minor_size + sum(term.block.size for term in model.terms)
    check_columns(dense)
    what = f"coefficients of {layout.grouping.name} × other columns"
    checks.within_limit(what, layout.size * dense, MAX_CROSS_PRODUCTS, "Use smaller bases.")
    model = replace(model, criterion=criterion or ROBUST_REML)
    try:
        fit = fit_additive(model)
    except Unsteady:
        fit = fit_additive(with_effects(model, effects, at_joint_mode=True))
        if not fit.trouble:
            warn(f"Large effects. {_AT_JOINT_MODE}")
            fit = replace(fit, trouble={"Large effects": _AT_JOINT_MODE})
    return MixedSolution(fit, written)


def _is_factor(factor: Factor) -> bool:
    return isinstance(factor, FactorTerm) or (isinstance(factor, Variable) and bool(factor.levels))


def _largest_factor(frame: ModelFrame) -> Variable | None:
    """Find a factor of many levels that enters by itself, and perhaps times plain numbers."""
    alone = [term[0] for term in frame.terms if len(term) == 1 and isinstance(term[0], Variable)]
    factor = max(alone, key=lambda variable: len(variable.levels), default=None)
    if factor is None or len(factor.levels) < MANY_LEVELS or factor.ordered:
        return None
    others = [other for term in frame.terms for other in term if other is not factor]
    beside = [[f for f in term if f is not factor] for term in frame.terms if factor in term]
    if any(len(rest) > 1 for rest in beside) or not all(
        isinstance(rest[0], Variable) and not rest[0].levels for rest in beside if rest
    ):
        return None
    if any(isinstance(other, SmoothTerm) and factor in other.variables for other in others):
        return None
    if frame.intercept:
        return factor
    # Without an intercept, the coding of other factors and smooths depends on this one.
    is_plain = not any(_is_factor(other) or isinstance(other, SmoothTerm) for other in others)
    has_more = any(factor not in t and not isinstance(t[0], RandomTerm) for t in frame.terms)
    return factor if is_plain and has_more else None


def _fixed_effects(factor: Variable, terms: list[Product], intercept: bool) -> list[Effects]:
    """Code the factor's terms by R's treatment contrasts."""
    grouping, effects = Grouping((factor,)), []
    for term in (term for term in terms if factor in term):
        variables = tuple(variable for variable in term if isinstance(variable, Variable))
        rest = tuple(variable for variable in variables if variable is not factor)
        label = ":".join(variable.label for variable in variables)
        blocks = tuple(Number(variable.label) for variable in rest)
        coding, fixed = np.eye(1 + len(rest))[:, -1:].copy(), np.empty((0, 1, 1))
        first = int(rest in terms if rest else intercept)
        effects.append(
            Effects(
                label, variables, grouping, blocks, coding, (label,), np.eye(1), fixed, None, first
            )
        )
    return effects


def _random_effects(terms: list[RandomTerm], rows: Rows) -> list[Effects]:
    groupings: dict[frozenset[str], Grouping] = {}
    effects = []
    for term in terms:
        labels = frozenset(group.label for group in term.groups)
        if labels not in groupings:
            groupings[labels] = _grouping(term, rows)
        code = _curves if term.structure == "curves" else _coefficients
        effects.append(code(term, groupings[labels], rows.pilot))
    return effects


def _keys(grouping: Grouping, sample: Sample) -> list[FloatArray]:
    return [np.unique(grouping.key(sample.x))]


def _grouping(term: RandomTerm, rows: Rows) -> Grouping:
    grouping = Grouping(term.groups)
    if len(term.groups) > 1:
        combinations = prod(len(group.levels) for group in term.groups)
        checks.within_limit("possible groups", combinations, 2**53, "Number them in one column.")
        keys = np.unique(np.concatenate(rows.total(partial(_keys, grouping))))
        grouping = replace(grouping, keys=keys)
    if grouping.count < 2:
        raise NonparamError(
            f"{grouping.name} has a single group in the rows used, so {term.label} has no variance "
            "to estimate. Leave it out."
        )
    return grouping


def require_repeats(effects: list[Effects], rows: Rows, family: Family) -> None:
    """Refuse a group for every row, unless the family fixes the noise that it would mimic."""
    if family.can_overdisperse:
        return
    for term in (term for term in effects if term.grouping.count >= rows.count):
        raise NonparamError(
            f"{term.grouping.name} has a group for every row, so {term.label} cannot be told from "
            "the noise. Leave it out, or name the column that rows share."
        )


def _values(blocks: tuple[Block, ...], coding: FloatArray, pilot: Sample) -> FloatArray:
    """Give a root of the weighted mean products of the columns ``[1, blocks] × coding``."""
    if not blocks:
        return coding * np.sqrt(pilot.each(pilot.weights).mean())
    columns = np.hstack([np.ones((len(pilot), 1)), *(block.matrix(pilot.x) for block in blocks)])
    weighted = columns @ coding * np.sqrt(pilot.weights / pilot.count)[:, None]
    return np.asarray(np.linalg.qr(weighted, mode="r"))


def _coefficients(term: RandomTerm, grouping: Grouping, pilot: Sample) -> Effects:
    """Code intercepts and slopes, as orthonormal columns if their structure allows."""
    from scipy.linalg import block_diag

    if any(isinstance(factor, SmoothTerm) for product in term.products for factor in product):
        raise NonparamError(
            f'{term.label} has a smooth before |. For a curve a level write s(x, g, bs="fs"), or '
            "use a basis such as ns(x, 3)."
        )
    linear = [t.plain or t for t in linear_terms(list(term.products), term.intercept, pilot)]
    blocks = tuple(part.block for part in linear)
    coding = block_diag(np.eye(1)[:, : term.intercept], *(part.coding for part in linear))
    names = ("(Intercept)",) * term.intercept + tuple(n for part in linear for n in part.names)
    count, is_correlated = len(names), term.structure == "correlated"
    most, remedy = MAX_CORRELATED if is_correlated else MAX_WIDTH, "Use || or fewer terms."
    checks.within_limit(f"coefficients a level in {term.label}", count, most, remedy)
    root = _values(blocks, coding, pilot)
    lengths = np.linalg.norm(root, axis=0)
    if len(root) < count or not (np.abs(root.diagonal()) > 1e-9 * lengths).all():
        raise NonparamError(
            f"The columns before | in {term.label} are constant or repeat each other. Drop one."
        )
    restore = np.asarray(np.linalg.inv(root if is_correlated else np.diag(lengths)), float)
    places = np.tril_indices(count) if is_correlated else np.diag_indices(count)
    patterns = np.zeros((len(places[0]), count, count))
    patterns[np.arange(len(patterns)), places[0], places[1]] = 1
    columns = blocks, coding @ restore, names, restore
    return Effects(term.label, term.variables, grouping, *columns, patterns, term.structure)


def _curves(term: RandomTerm, grouping: Grouping, pilot: Sample) -> Effects:
    """Code a cubic spline with one variance each for its height, its slope and its bends.

    The three parts are orthogonal over the rows, and each has a mean square of 1.
    """
    ((variable,),) = term.products
    if not isinstance(variable, Variable):
        raise NonparamError(f'{term.label} needs a column of numbers, as in s(x, g, bs="fs").')
    size = term.k or CURVE_SIZE
    checks.within_limit(f"coefficients a level in {term.label}", size, MAX_WIDTH, "Lower k.")
    knots = quantile_knots(distinct_values(pilot.x[variable.label]), size)
    require_distinct(term.label, variable, knots, term.k)
    spline = CubicSpline(variable.label, knots)
    vectors, (penalty,), _ = spline.modes
    coding = np.pad(vectors / np.sqrt(np.where(penalty > 0, penalty, 1)), ((1, 0), (0, 0)))
    root = _values((spline,), coding, pilot)
    lines = coding[:, :2] @ np.linalg.inv(root[:2, :2])
    bends = (coding[:, 2:] - lines @ root[:2, 2:]) / np.linalg.norm(root[2:, 2:])
    part = np.minimum(np.arange(len(knots)), 2)
    patterns = np.array([np.diag(part == j) for j in range(3)], float)
    # Reported: the height at the mean of x, the slope, and the bends in units of the response.
    height = 1 / root[0, 0]
    slope = np.diff(spline.matrix({variable.label: knots[[0, -1]]}) @ lines[1:, 1]) / np.ptp(knots)
    restore = np.diag([height, slope.item(), *[abs(height)] * len(bends.T)])
    names = ("(Intercept)", variable.label, *(f"bend {j + 1}" for j in range(len(bends.T))))
    columns = (spline,), np.hstack((lines, bends)), names, restore
    return Effects(term.label, term.variables, grouping, *columns, patterns, term.structure)
