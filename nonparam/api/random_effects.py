"""Turn a model frame's random terms into columns, and the patterns of their covariance."""

from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.api.design import linear_terms
from nonparam.bases.blocks import Block
from nonparam.bases.knots import quantile_knots
from nonparam.bases.penalised import CubicSpline
from nonparam.core.protocols import SmoothTerm
from nonparam.data import checks
from nonparam.data.ordering import distinct_values
from nonparam.data.rows import Rows, Sample
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError
from nonparam.families.family import Family
from nonparam.formula.frame import ModelFrame
from nonparam.terms.grouped import Effects, Grouping, RandomTerm
from nonparam.terms.penalised import require_distinct

CURVE_SIZE = 10  # mgcv's default
MAX_WIDTH = 100  # coefficients of one level
MAX_CORRELATED = 20  # which have 210 variances and correlations


def split_random(frame: ModelFrame) -> tuple[ModelFrame, list[Effects]]:
    """Give a frame without its random terms, and their effects, for a model that fits its own."""
    random = [t[0] for t in frame.terms if len(t) == 1 and isinstance(t[0], RandomTerm)]
    others = tuple(t for t in frame.terms if len(t) > 1 or not isinstance(t[0], RandomTerm))
    return replace(frame, terms=others), _random_effects(random, frame.rows)


def require_repeats(effects: list[Effects], rows: Rows, family: Family) -> None:
    """Refuse a group for every row, unless the family fixes the noise that it would mimic."""
    if family.can_overdisperse:
        return
    for term in (term for term in effects if term.grouping.count >= rows.count):
        raise NonparamError(
            f"{term.grouping.name} has a group for every row, so {term.label} cannot be told from "
            "the noise. Leave it out, or name the column that rows share."
        )


def _random_effects(terms: list[RandomTerm], rows: Rows) -> list[Effects]:
    groupings: dict[frozenset[str], Grouping] = {}
    effects = []
    for term in terms:
        labels = frozenset(group.label for group in term.groups)
        if labels not in groupings:
            groupings[labels] = _grouping(term, rows)
        code = _curves if term.structure == "curves" else _coefficients
        effects.append(code(term, groupings[labels], rows.subsample))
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


def _values(blocks: tuple[Block, ...], coding: FloatArray, subsample: Sample) -> FloatArray:
    """Give a root of the weighted mean products of the columns ``[1, blocks] × coding``."""
    if not blocks:
        return coding * np.sqrt(subsample.each(subsample.weights).mean())
    columns = np.hstack(
        [np.ones((len(subsample), 1)), *(block.matrix(subsample.x) for block in blocks)]
    )
    weighted = columns @ coding * np.sqrt(subsample.weights / subsample.count)[:, None]
    return np.asarray(np.linalg.qr(weighted, mode="r"))


def _coefficients(term: RandomTerm, grouping: Grouping, subsample: Sample) -> Effects:
    """Code intercepts and slopes, as orthonormal columns if their structure allows."""
    from scipy.linalg import block_diag

    if any(isinstance(factor, SmoothTerm) for product in term.products for factor in product):
        raise NonparamError(
            f'{term.label} has a smooth before |. For a curve a level write s(x, g, bs="fs"), or '
            "use a basis such as ns(x, 3)."
        )
    linear = [t.plain or t for t in linear_terms(list(term.products), term.intercept, subsample)]
    blocks = tuple(part.block for part in linear)
    coding = block_diag(np.eye(1)[:, : term.intercept], *(part.coding for part in linear))
    names = ("(Intercept)",) * term.intercept + tuple(n for part in linear for n in part.names)
    count, is_correlated = len(names), term.structure == "correlated"
    most, remedy = MAX_CORRELATED if is_correlated else MAX_WIDTH, "Use || or fewer terms."
    checks.within_limit(f"coefficients a level in {term.label}", count, most, remedy)
    root = _values(blocks, coding, subsample)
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


def _curves(term: RandomTerm, grouping: Grouping, subsample: Sample) -> Effects:
    """Code a cubic spline with one variance each for its height, its slope and its bends.

    The three parts are orthogonal over the rows, and each has a mean square of 1.
    """
    ((variable,),) = term.products
    if not isinstance(variable, Variable):
        raise NonparamError(f'{term.label} needs a column of numbers, as in s(x, g, bs="fs").')
    size = term.k or CURVE_SIZE
    checks.within_limit(f"coefficients a level in {term.label}", size, MAX_WIDTH, "Lower k.")
    knots = quantile_knots(distinct_values(subsample.x[variable.label]), size)
    require_distinct(term.label, variable, knots, term.k)
    spline = CubicSpline(variable.label, knots)
    vectors, (penalty,), _ = spline.modes
    coding = np.pad(vectors / np.sqrt(np.where(penalty > 0, penalty, 1)), ((1, 0), (0, 0)))
    root = _values((spline,), coding, subsample)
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
