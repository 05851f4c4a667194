"""``poly()``: orthogonal or raw polynomials."""

import math
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.bases.expansions import Expansion, OrthogonalPolynomials, Powers
from nonparam.core.estimate import VALUE, Derivative
from nonparam.core.protocols import Basis, TermCall
from nonparam.data import checks
from nonparam.data.ordering import distinct_values
from nonparam.data.rows import Columns, Sample
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError
from nonparam.terms.inner_knots import MAX_BASIS_SIZE

MAX_DEGREE = 30
MAX_PREDICTORS = 100


@dataclass(frozen=True, eq=False)
class Products(Basis):
    """A `Basis` of products of polynomials in several variables, up to a total degree.

    `degrees` has a row for the constant and for each column, with the degree in each variable.
    """

    label: str
    variables: tuple[Variable, ...]
    margins: tuple[Expansion, ...]
    degrees: IntArray

    @property
    def suffixes(self) -> tuple[str, ...]:
        return tuple(".".join(map(str, degrees)) for degrees in self.degrees[1:])

    def matrix(self, x: Columns, deriv: Derivative = VALUE) -> FloatArray:
        labels = [variable.label for variable in self.variables]
        product = np.array(float(not deriv.order or deriv.wrt in labels))
        for label, margin, degrees in zip(labels, self.margins, self.degrees[1:].T, strict=True):
            order = deriv.along(label) or 0
            product = product * np.insert(margin.at(x[label], order), 0, not order, 1)[:, degrees]
        return product

    def conditioned(self) -> tuple[Basis, FloatArray] | None:
        """Multiply out the margins' changes of basis, none of which raises a degree."""
        changes: list[Any] = [margin.conditioned() for margin in self.margins]
        if not all(changes):
            return None
        margins, matrices = zip(*changes, strict=True)
        factors = (m[np.ix_(d, d)] for m, d in zip(matrices, self.degrees.T, strict=True))
        return replace(self, margins=margins), reduce(np.multiply, factors)


def poly(call: TermCall, degree: Any = 1, *, raw: Any = False) -> Expansion | Products:
    """Bind polynomials that are orthonormal over the rows or, if `raw`, plain powers.

    Several predictors give the products of theirs, up to `degree` in all.
    """
    variables = call.numeric(MAX_PREDICTORS)
    degree, raw = checks.whole("degree", degree, 1), checks.flag("raw", raw)
    checks.within_limit("powers", degree, MAX_DEGREE, "Use ns() or s(), which are better behaved.")
    size = math.comb(degree + len(variables), degree) - 1
    checks.within_limit("columns in one basis", size, MAX_BASIS_SIZE, "Lower degree.")
    margins = tuple(_margin(replace(call, variables=(v,)), degree, raw) for v in variables)
    if len(margins) == 1:
        return margins[0]
    return Products(call.label, variables, margins, np.array(list_degrees(len(variables), degree)))


polym = poly


def list_degrees(count: int, degree: int) -> list[tuple[int, ...]]:
    """List the degrees in `count` variables, up to a total. As in R, the first varies fastest."""
    degrees: list[tuple[int, ...]] = [()]
    for _ in range(count):
        degrees = [(*d, k) for k in range(degree + 1) for d in degrees if sum(d) + k <= degree]
    return degrees


def _margin(call: TermCall, degree: int, raw: bool) -> Expansion:
    (variable,) = call.variables
    x = call.rows.subsample.x[variable.label]
    if (distinct := len(distinct_values(x))) <= degree:
        raise NonparamError(
            f"Degree {degree} needs {degree + 1} distinct values of {variable.label}, and there "
            f"are {distinct}. Lower the degree."
        )
    basis = OrthogonalPolynomials.on(call.label, call.variables, x, degree)
    if raw:
        return Powers(call.label, call.variables, degree, np.empty(0), basis, 0.0)
    try:
        return basis.orthonormal(call.rows.total(partial(_gram, basis)))
    except np.linalg.LinAlgError:
        raise NonparamError(
            f"{variable.label} is too unevenly spread for degree {degree}. Lower it, or use ns()."
        ) from None


def _gram(basis: OrthogonalPolynomials, sample: Sample) -> FloatArray:
    values = basis.with_constant(sample.x[basis.variables[0].label])
    return values * sample.frequencies @ values.T
