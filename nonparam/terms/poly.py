"""``poly()``: orthogonal or raw polynomials."""

from functools import partial
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.bases.expansions import Expansion, OrthogonalPolynomials, Powers
from nonparam.core.protocols import TermCall
from nonparam.data import checks
from nonparam.data.ordering import distinct_values
from nonparam.data.rows import Sample
from nonparam.errors import NonparamError

MAX_DEGREE = 30


def poly(call: TermCall, degree: Any = 1, *, raw: Any = False) -> Expansion:
    """Bind polynomials that are orthonormal over the rows or, if `raw`, plain powers."""
    (variable,) = call.numeric()
    degree, raw = checks.whole("degree", degree, 1), checks.flag("raw", raw)
    checks.within_limit("powers", degree, MAX_DEGREE, "Use ns() or s(), which are better behaved.")
    x = call.rows.pilot.x[variable.label]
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
    return values @ values.T
