"""``te()``: the penalised tensor product of cubic splines."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nonparam.bases.knots import knots_by_need, quantile_knots
from nonparam.bases.penalised import CubicSpline, TensorProduct, fine_nodes, usual_size
from nonparam.core.protocols import TermCall
from nonparam.data import checks
from nonparam.data.ordering import distinct_values
from nonparam.data.rows import Sample
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError
from nonparam.terms.bound import PenalisedTerm, Smooth
from nonparam.terms.penalised import check_columns, make_smooths, require_distinct


@dataclass(frozen=True)
class Tensor(PenalisedTerm):
    """A ``te()`` term, with the size of each margin if they were given."""

    label: str
    variables: tuple[Variable, ...]
    call: TermCall
    sizes: tuple[int, ...] | None
    df: float | None
    by: Variable | None

    def smooths(self) -> tuple[Smooth, ...]:
        return make_smooths(self.call, self.by, self._smooth)

    def _smooth(self, sample: Sample, count: int) -> Smooth:
        variables = self.variables
        columns = max(usual_size(count, len(variables)), 3 * (self.df or 0))
        usual = max(math.ceil(columns ** (1 / len(variables))), 5)
        sizes = self.sizes or (usual,) * len(variables)
        check_columns(math.prod(sizes))
        margins, nodes = [], []
        for variable, size in zip(variables, sizes, strict=True):
            distinct = distinct_values(sample.x[variable.label])
            knots = (quantile_knots if self.sizes else knots_by_need)(distinct, size)
            nodes.append(fine_nodes(distinct, len(variables)))
            require_distinct(self.label, variable, knots, size if self.sizes else None)
            margins.append(CubicSpline(variable.label, knots))
        grows = self.sizes is None and self.df is None
        basis = TensorProduct(tuple(margins))
        return Smooth(self.label, variables, basis, tuple(nodes), grows, self.df)


def te(
    call: TermCall, *, k: Any = None, df: Any = None, by: Variable | None = None, bs: Any = "cr"
) -> Tensor:
    """Bind a tensor-product surface, for predictors in different units.

    Parameters
    ----------
    k
        The number of functions along each predictor: one number, or one for each.
    df
        The degrees of freedom, the constant included.
    by
        A factor, for a surface for each level, or a number that multiplies the surface.
    bs
        mgcv's name for the margins' basis, which is ``"cr"``.
    """
    for name in np.ravel(bs).tolist():
        checks.one_of("bs in te()", name, ("cr",))
    count = len(call.numeric(most=3))
    if count < 2:
        raise NonparamError(f"{call.label} needs two or three predictors. For one, use s().")
    sizes = None
    if k is not None:
        sizes = tuple(checks.whole("k", size, 3) for size in np.ravel(k).tolist())
        if len(sizes) not in (1, count):
            raise NonparamError(f"k must be one number, or one for each of the {count} predictors.")
        sizes *= count // len(sizes)
    return Tensor(
        call.label,
        call.variables,
        call,
        sizes,
        None if df is None else checks.positive("df", df),
        by,
    )
