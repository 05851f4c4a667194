"""A matrix as a predictor: one term, with a slope for each column."""

from dataclasses import dataclass

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.core.estimate import VALUE, Derivative
from nonparam.core.protocols import Basis
from nonparam.data.rows import Columns, points_of
from nonparam.data.variables import Variable


@dataclass(frozen=True)
class Matrix(Basis):
    """A basis whose columns are its variables."""

    label: str
    variables: tuple[Variable, ...]
    names: tuple[str, ...]

    @property
    def suffixes(self) -> tuple[str, ...]:
        return self.names

    def matrix(self, x: Columns, deriv: Derivative = VALUE) -> FloatArray:
        labels = [variable.label for variable in self.variables]
        columns = points_of(x, labels)
        if not deriv.order:
            return columns
        return np.zeros_like(columns) + [deriv.along(label) == 1 for label in labels]
