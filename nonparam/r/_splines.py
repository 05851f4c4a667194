"""R's ``bs`` and ``ns``."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.bases.expansions import Splines
from nonparam.bases.pieces import Pieces
from nonparam.core.protocols import TermCall
from nonparam.data import checks
from nonparam.data.rows import MemoryRows, Sample
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError, warn
from nonparam.r._arguments import name_of, vector
from nonparam.r._basis_matrix import BasisMatrix, basis_matrix
from nonparam.terms.bs import bs as bs_term
from nonparam.terms.ns import ns as ns_term


def bs(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    intercept: bool = False,
    Boundary_knots: Any = None,
    warn_outside: bool = True,
) -> BasisMatrix:
    """Give the B-splines at `x`, as R's ``splines::bs``.

    Parameters
    ----------
    x : array_like
        The points. A missing one gets a row of NaN.
    df, knots : optional
        The number of columns, which puts the inner knots at quantiles of `x`; or those knots.
    degree : int
        The degree of the pieces.
    intercept : bool
        Whether to keep the first B-spline, so that each row sums to 1.
    Boundary_knots : (low, high), optional
        By default the range of `x`. The end polynomials go on beyond them.
    warn_outside : bool
        Whether to warn of points beyond the boundaries, here and in `predict`.

    Returns
    -------
    BasisMatrix

    Examples
    --------
    >>> bs([0, 1, 2, 4], knots=[2], degree=1)
    array([[0. , 0. ],
           [0.5, 0. ],
           [1. , 0. ],
           [0. , 1. ]])
    degree: 1
    knots: [2.]
    Boundary_knots: [0. 4.]
    intercept: False
    """
    bind = partial(bs_term, df=df, knots=knots, degree=degree, intercept=intercept)
    wary = checks.flag("warn_outside", warn_outside)
    return _spline_matrix("bs", bind, x, knots, Boundary_knots, intercept, wary)


def ns(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    intercept: bool = False,
    Boundary_knots: Any = None,
) -> BasisMatrix:
    """Give the natural cubic splines at `x`, as R's ``splines::ns``.

    Parameters
    ----------
    x, df, knots, intercept, Boundary_knots
        As for `bs`, but beyond the boundaries the splines are straight.

    Returns
    -------
    BasisMatrix

    Examples
    --------
    >>> ns(np.arange(1, 11), df=3).knots
    array([4., 7.])
    """
    bind = partial(ns_term, df=df, knots=knots, intercept=intercept)
    return _spline_matrix("ns", bind, x, knots, Boundary_knots, intercept, False)


def _spline_matrix(
    name: str,
    bind: Callable[..., Splines],
    x: Any,
    knots: Any,
    boundary: Any,
    intercept: bool,
    wary: bool,
) -> BasisMatrix:
    label, x = name_of(x, "x"), vector("x", x, finite=False)
    known = vector(label, x[~np.isnan(x)])
    if boundary is not None and knots is not None:
        known = vector("Boundary_knots", boundary)  # then the basis owes nothing to x
    if not len(known):
        raise NonparamError(f"{label} has no usable rows.")
    rows = MemoryRows(Sample({label: known}, known[:0]))
    basis = bind(TermCall(f"{name}({label})", (Variable(label),), rows), boundary_knots=boundary)
    splines = basis.splines
    coding = basis.coding[splines.first[:, None] + np.arange(splines.degree + 1)]
    columns = Pieces(splines.breaks, coding.transpose(0, 2, 1) @ splines.pieces.table)
    evaluate = partial(_splines_at, columns, wary)
    return basis_matrix(
        evaluate(x),
        degree=splines.degree,
        knots=splines.knots[1:-1].copy(),
        Boundary_knots=splines.knots[[0, -1]],
        intercept=bool(intercept),
        colnames=[str(j + 1) for j in range(basis.size)],
        _evaluate=evaluate,
    )


def _splines_at(columns: Pieces, wary: bool, newx: Any) -> FloatArray:
    x, (low, high) = vector("x", newx, finite=False), columns.breaks.points[[0, -1]]
    if wary and (outside := np.count_nonzero((x < low) | (x > high))):
        warn(
            f"{outside} of {len(x)} points lie beyond the boundary knots, {low:g} and {high:g}, "
            "where B-splines grow as polynomials. ns() goes on straight."
        )
    return columns.at(*columns.breaks.locate(x))
