"""A matrix as a predictor: one term, with a slope for each column."""

from dataclasses import dataclass

from nonparam._numerics.arrays import FloatArray
from nonparam.data.rows import Columns, points_of
from nonparam.data.variables import Variable


@dataclass(frozen=True)
class Matrix:
    """A `Basis` whose columns are its variables."""

    label: str
    variables: tuple[Variable, ...]
    suffixes: tuple[str, ...]

    def matrix(self, x: Columns, deriv: int = 0) -> FloatArray:
        assert not deriv, "no one predictor is there to differentiate along"
        return points_of(x, [variable.label for variable in self.variables])

    def conditioned(self) -> None:
        return None
