"""``te()``: the penalised tensor product of cubic splines."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nonparam.bases.knots import knots_by_need
from nonparam.bases.penalised import CubicSpline, TensorProduct, usual_size
from nonparam.core.protocols import TermCall
from nonparam.data import checks
from nonparam.data.rows import Sample
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError
from nonparam.penalised.coordinates import check_columns
from nonparam.penalised.model import Smooth
from nonparam.terms.penalised import make_smooths, require_distinct


@dataclass(frozen=True)
class Tensor:
    """A ``te()`` term, with the size of each margin if they were given."""

    call: TermCall
    sizes: tuple[int, ...] | None
    df: float | None
    by: Variable | None

    @property
    def label(self) -> str:
        return self.call.label

    def smooths(self) -> tuple[Smooth, ...]:
        return make_smooths(self.call, self.by, self._smooth)

    def _smooth(self, sample: Sample, count: int) -> Smooth:
        variables = self.call.variables
        columns = max(usual_size(count, len(variables)), 3 * (self.df or 0))
        usual = max(math.ceil(columns ** (1 / len(variables))), 5)
        sizes = self.sizes or (usual,) * len(variables)
        check_columns(math.prod(sizes))
        margins = []
        for variable, size in zip(variables, sizes, strict=True):
            knots = knots_by_need(sample.x[variable.label], size, at_quantiles=bool(self.sizes))
            require_distinct(self.label, variable, knots, size if self.sizes else None)
            margins.append(CubicSpline(variable.label, knots))
        grows = self.sizes is None and self.df is None
        return Smooth(self.label, variables, TensorProduct(tuple(margins)), grows, self.df)


def te(call: TermCall, *, k: Any = None, df: Any = None, by: Variable | None = None) -> Tensor:
    """Bind a tensor-product surface, for predictors in different units.

    Parameters
    ----------
    k
        The number of functions along each predictor: one number, or one for each.
    df
        The degrees of freedom, the constant included.
    by
        A factor, for a surface for each level, or a number that multiplies the surface.
    """
    count = len(call.numeric(most=3))
    if count < 2:
        raise NonparamError(f"{call.label} needs two or three predictors. For one, use s().")
    sizes = None
    if k is not None:
        sizes = tuple(checks.whole("k", size, 3) for size in np.ravel(k).tolist())
        if len(sizes) not in (1, count):
            raise NonparamError(f"k must be one number, or one for each of the {count} predictors.")
        sizes *= count // len(sizes)
    return Tensor(call, sizes, None if df is None else checks.positive("df", df), by)
