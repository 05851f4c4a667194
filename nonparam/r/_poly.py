"""R's ``poly``.

Its `coefs` are those of the monic recurrence pₖ₊₁ = (x − alphaₖ) pₖ − (norm2ₖ₊₁ / norm2ₖ) pₖ₋₁,
where norm2 is 1 followed by Σ pₖ² for each k from 0.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.bases.expansions import OrthogonalPolynomials
from nonparam.data import checks
from nonparam.data.columns import is_frame
from nonparam.data.ordering import distinct_values
from nonparam.errors import NonparamError
from nonparam.r._arguments import named_columns, same_length, vector
from nonparam.r._basis_matrix import BasisMatrix, basis_matrix
from nonparam.terms.inner_knots import MAX_BASIS_SIZE
from nonparam.terms.poly import MAX_DEGREE, list_degrees

Coefs = Mapping[str, FloatArray]


def poly(
    x: Any,
    *others: Any,
    degree: int = 1,
    coefs: Any = None,
    raw: bool = False,
    simple: bool = False,
) -> BasisMatrix:
    """Give orthonormal polynomials at `x`, without the constant, as R's ``poly`` and ``polym``.

    Parameters
    ----------
    x, *others : array_like
        One variable or several, as vectors or as the columns of a table. One number after `x` is
        the degree, as in ``poly(x, 3)``.
    degree : int
        The highest total degree. It must be below the number of distinct values.
    coefs : optional
        The `coefs` of an earlier result, whose polynomials are then used.
    raw : bool
        Whether to give plain powers.
    simple : bool
        It has no effect: the attributes cost nothing here.

    Returns
    -------
    BasisMatrix

    Examples
    --------
    >>> basis = poly([1, 2, 3], 2)
    >>> basis.round(4)[:, 0], basis.coefs["alpha"]
    (array([-0.7071,  0.    ,  0.7071]), array([2., 2.]))
    """
    if len(others) == 1 and np.size(others[0]) == 1:
        degree, others = np.ravel(others[0])[0], ()
    degree = checks.whole("degree", degree, 1, MAX_DEGREE)
    checks.flag("simple", simple)
    variables = [column for table in (x, *others) for column in _columns(table)]
    size = math.comb(degree + len(variables), degree) - 1
    checks.within_limit("columns in one basis", size, MAX_BASIS_SIZE, "Lower the degree.")

    if checks.flag("raw", raw):
        recurrences = None
    elif coefs is None:
        recurrences = [_recurrence(column, degree) for column in variables]
    else:
        recurrences = _read_coefs(coefs, len(variables), degree)
    powers = list_degrees(len(variables), degree)[1:]
    return basis_matrix(
        _products(recurrences, powers, variables),
        degree=np.sum(powers, axis=1),
        coefs=recurrences[0] if recurrences and len(variables) == 1 else recurrences,
        colnames=[".".join(map(str, power)) for power in powers],
        _evaluate=partial(_predict, recurrences, powers),
    )


def _columns(table: Any) -> list[FloatArray]:
    if is_frame(table) or np.ndim(table) == 2:
        return [vector(name, column, finite=False) for name, column in named_columns("x", table)]
    return [vector("x", table, finite=False)]


def _recurrence(x: FloatArray, degree: int) -> Coefs:
    x = vector("x", x)
    # The first few values nearly always settle it, and spare a sort.
    if not len(x) or all(len(distinct_values(part)) <= degree for part in (x[:256], x)):
        raise NonparamError(
            f"Degree {degree} needs {degree + 1} distinct values of x. Lower the degree."
        )
    basis = OrthogonalPolynomials.on("poly", (), x, degree)
    with np.errstate(over="ignore"):
        norms = np.array([1.0, len(x), *basis.scales[1:] ** 2]).cumprod()
    if not 1e-300 < norms[-1] < np.inf:
        raise NonparamError(f"x to the power {2 * degree} is beyond a float's range. Rescale x.")
    return {"alpha": basis.centres, "norm2": norms}


def _read_coefs(coefs: Any, count: int, degree: int) -> list[Coefs]:
    given = coefs if isinstance(coefs, list | tuple) else [coefs]
    if len(given) == count and all(isinstance(each, Mapping) for each in given):
        read = [[vector(key, each.get(key, [])) for key in ("alpha", "norm2")] for each in given]
        if all(degree <= len(alpha) == (norms > 0).sum() - 2 for alpha, norms in read):
            return [{"alpha": a[:degree].copy(), "norm2": n[: degree + 2].copy()} for a, n in read]
    raise NonparamError(
        f"coefs must be those of an earlier poly() of {count} variable(s) and degree {degree}."
    )


def _predict(
    recurrences: Sequence[Coefs] | None, powers: Sequence[tuple[int, ...]], newx: Any
) -> FloatArray:
    variables = _columns(newx)
    if len(variables) != len(powers[0]):
        raise NonparamError(f"newx must have {len(powers[0])} column(s), not {len(variables)}.")
    return _products(recurrences, powers, variables)


def _products(
    recurrences: Sequence[Coefs] | None,
    powers: Sequence[tuple[int, ...]],
    variables: Sequence[FloatArray],
) -> FloatArray:
    """Multiply the variables' own polynomials, or powers, in each combination."""
    degree, columns = max(powers)[0], np.ones((len(powers), len(variables[0])))
    for axis, x in enumerate(variables):
        same_length("x", variables[0], "the other variables", x)
        own = _orthonormal(recurrences[axis], x) if recurrences else _raw(x, degree)
        for column, power in zip(columns, powers, strict=True):
            if power[axis]:
                column *= own[power[axis] - 1]
    return columns.T


def _orthonormal(coefs: Coefs, x: FloatArray) -> FloatArray:
    norms = coefs["norm2"]
    scales = np.r_[0.0, np.sqrt(norms[2:] / norms[1:-1])]
    basis = OrthogonalPolynomials("poly", (), coefs["alpha"], scales, np.eye(len(scales)))
    values = basis.with_constant(x)[1:]
    values /= math.sqrt(norms[1])
    return values


def _raw(x: FloatArray, degree: int) -> FloatArray:
    return np.broadcast_to(x, (degree, len(x))).cumprod(axis=0)
