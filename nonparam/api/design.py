"""Turn a model frame's terms into a model, coded and named as in R, and send it to its solver."""

from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.backfit.solution import backfit
from nonparam.bases.blocks import Banded, Block, Dense, Levels, Number, Product
from nonparam.bases.expansions import Splines
from nonparam.core.protocols import Basis, Solution, is_penalised, is_solving
from nonparam.data.rows import Sample, without_offset
from nonparam.data.variables import Variable, level_name
from nonparam.errors import NonparamError
from nonparam.families.exponential import Family
from nonparam.formula.frame import ModelFrame
from nonparam.penalised.coordinates import check_columns
from nonparam.penalised.model import Linear, Model, Smooth
from nonparam.penalised.solution import fit_additive


class Coded(NamedTuple):
    """The columns ``block × coding`` that one factor of a term gives, with their names."""

    block: Block
    coding: FloatArray
    names: list[str]


def solve_model(frame: ModelFrame, family: Family, criterion: str | None) -> Solution:
    """Fit a model frame: a lone smoother by itself, and anything else as an additive model."""
    factors = [factor for term in frame.terms for factor in term]
    is_plain = family.is_least_squares and frame.intercept
    if is_plain and len(factors) == 1 and is_solving(lone := factors[0]):
        return lone.solve(without_offset(frame.rows), criterion)
    kernel_terms = [factor for factor in factors if _is_kernel(factor)]
    if kernel_terms and not is_plain:
        raise NonparamError(
            f"{kernel_terms[0].label} needs the gaussian family and an intercept. "
            "Use s(), which works with any family."
        )
    model = build_model(frame, family)
    return (
        backfit(model, kernel_terms, criterion) if kernel_terms else fit_additive(model, criterion)
    )


def build_model(frame: ModelFrame, family: Family) -> Model:
    """Collect every term but the kernel smoothers."""
    products: list[tuple[Any, ...]] = []
    smooths: list[Smooth] = []
    for term in frame.terms:
        smoothers: list[Any] = [f for f in term if is_penalised(f) or is_solving(f)]
        if not smoothers:
            products.append(term)
        elif len(term) > 1:
            raise NonparamError(
                f"{smoothers[0].label} cannot be part of an interaction. Use s(x, by=g) for a "
                "curve for each level, te(x1, x2) for a surface, or a basis such as ns(x, 4)."
            )
        elif is_penalised(term[0]):
            smooths += term[0].smooths()
    # Each level's curve is centred, so the factor itself must carry their heights.
    for smooth in smooths:
        by = smooth.variables[-1]
        if by.kind == "factor" and (by,) not in products:
            products.insert(sum(len(term) == 1 for term in products), (by,))

    linear = _linear_terms(products, frame.intercept, frame.rows.pilot)
    if not frame.intercept and not any(all(map(_levels_of, term)) for term in products):
        first = next((i for i, smooth in enumerate(smooths) if smooth.centred), None)
        if first is not None:
            smooths[first] = replace(smooths[first], centred=False)
    return Model(frame.rows, family, frame.intercept, linear, tuple(smooths))


def _is_kernel(factor: Any) -> bool:
    return is_solving(factor) and not is_penalised(factor)


def _levels_of(factor: Any) -> Variable | None:
    """Give the levels of a factor in R's sense, and None for anything numeric."""
    variable = getattr(factor, "factor", factor)
    return variable if isinstance(variable, Variable) and variable.kind == "factor" else None


def _label(factor: Any) -> str:
    return str((_levels_of(factor) or factor).label)


def _linear_terms(
    products: list[tuple[Any, ...]], intercept: bool, pilot: Sample
) -> tuple[Linear, ...]:
    """Apply R's rule: a factor takes contrasts if the rest of its term is within an earlier one."""
    terms: list[Linear] = []
    has_constant = intercept
    for product in products:
        labels = frozenset(map(_label, product))
        coded = []
        for factor in product:
            rest = labels - {_label(factor)}
            contrasts = not rest or any(rest <= term.factors for term in terms)
            if _levels_of(factor) and not has_constant:
                contrasts, has_constant = False, True
            coded.append(_code(factor, contrasts))
        block, coding, names = reduce(_multiply, coded)
        variables = dict.fromkeys(v for f in product for v in getattr(f, "variables", (f,)))
        label = ":".join(map(_label, product))
        term = Linear(label, tuple(variables), labels, block, coding, tuple(names))
        terms.append(
            _conditioned(term, product[0], pilot) if intercept and len(product) == 1 else term
        )
    return tuple(terms)


def _code(factor: Any, contrasts: bool) -> Coded:
    label, variable = _label(factor), _levels_of(factor)
    if variable is None:
        if isinstance(factor, Variable):
            return Coded(Number(label), np.eye(1), [label])
        names = [label + suffix for suffix in factor.suffixes]
        return Coded(*_expand(factor), names)
    count = len(variable.levels)
    check_columns(count)
    if count < 2:
        raise NonparamError(
            f"{label} has only the level {variable.levels[0]!r} in the rows used, so it explains "
            "nothing. Leave it out."
        )
    block = Levels(label if factor is variable else factor, count)
    names = [label + name for name in map(level_name, variable.levels)]
    if not contrasts:
        return Coded(block, np.eye(count), names)
    if not variable.ordered:
        return Coded(block, np.eye(count)[:, 1:], names[1:])
    from patsy import Poly

    suffixes = [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count))][: count - 1]
    coding = Poly().code_without_intercept(list(range(count))).matrix
    return Coded(block, coding, [label + suffix for suffix in suffixes])


def _expand(basis: Basis) -> tuple[Block, FloatArray]:
    if isinstance(basis, Splines):
        return Banded(basis.variables[0].label, basis.splines), basis.coding
    return Dense(basis), np.eye(len(basis.suffixes))


def _multiply(fast: Coded, slow: Coded) -> Coded:
    block = Product(fast.block, slow.block)
    check_columns(block.size)
    names = [f"{first}:{second}" for second in slow.names for first in fast.names]
    coding = slow.coding[:, None, :, None] * fast.coding[:, None]  # their Kronecker product
    return Coded(block, coding.reshape(block.size, -1), names)


def _conditioned(term: Linear, factor: Any, pilot: Sample) -> Linear:
    """Put better-conditioned columns for a main effect's, with the way back to its coefficients."""
    if isinstance(term.block, Number):
        centre = float(pilot.x[term.label].sum()) / len(pilot)
        restore = np.array([[1, -centre], [0, 1]])
        return replace(term, block=Number(term.label, centre), restore=restore)
    if hasattr(factor, "conditioned") and (better := factor.conditioned()):
        block, coding = _expand(better[0])
        return replace(term, block=block, coding=coding, restore=better[1], plain=term)
    return term
