"""The matrix that R's basis functions return."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray


class BasisMatrix(np.ndarray[Any, np.dtype[np.float64]]):
    """A numpy matrix with a column for each basis function, R's attributes, and `predict`.

    R's ``attr(basis, "Boundary.knots")`` is ``basis.Boundary_knots``. As in R, what is computed or
    selected from it is a plain matrix.

    Attributes
    ----------
    degree
        The degree of a spline, or of each column of a polynomial.
    knots, Boundary_knots, intercept
        For `bs` and `ns`: the inner knots, the outer ones, and whether the columns span a constant.
    coefs
        For `poly`: "alpha" and "norm2" of the recurrence; a list of them for several variables.
    colnames
        R's names for the columns.

    Examples
    --------
    >>> from nonparam import r
    >>> basis = r.bs([1, 2, 3, 5, 8, 9], df=4)
    >>> basis.knots, basis.predict([4, 6]).shape
    (array([4.]), (2, 4))
    """

    degree: Any
    knots: FloatArray
    Boundary_knots: FloatArray
    intercept: bool
    coefs: Any
    colnames: list[str]
    _evaluate: Callable[[Any], FloatArray]

    def predict(self, newx: Any) -> "BasisMatrix":
        """Evaluate the same functions at new points."""
        return basis_matrix(self._evaluate(newx), **vars(self))

    def __array_finalize__(self, source: Any) -> None:
        vars(self).update(getattr(source, "__dict__", {}))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(basis_matrix, **vars(self)), (np.asarray(self),)

    def __repr__(self) -> str:
        hidden = ("_evaluate", "colnames")
        shown = [f"{key}: {value}" for key, value in vars(self).items() if key not in hidden]
        return "\n".join([repr(np.asarray(self)), *shown])


def basis_matrix(values: FloatArray, **attributes: Any) -> BasisMatrix:
    """Give values their attributes, among them the function `_evaluate` that `predict` calls."""
    matrix = values.view(BasisMatrix)
    vars(matrix).update(attributes)
    return matrix
