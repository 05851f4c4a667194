"""What a term of a formula is given, and the kinds of term that it can return."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from nonparam._numerics.arrays import FloatArray
from nonparam.core.estimate import VALUE, Derivative
from nonparam.data.rows import Columns, Rows
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError


@dataclass(frozen=True)
class TermCall:
    """A term where it meets the data: the first argument of each function in `nonparam.terms`."""

    label: str
    variables: tuple[Variable, ...]
    rows: Rows

    def numeric(self, most: int = 1) -> tuple[Variable, ...]:
        """Return the predictors, after checking that they are from one to `most` numbers."""
        if not 1 <= len(self.variables) <= most:
            allowed = "one predictor" if most == 1 else f"from 1 to {most} predictors"
            raise NonparamError(f"{self.label} takes {allowed}, not {len(self.variables)}.")
        for variable in self.variables:
            if variable.kind == "factor":
                raise NonparamError(
                    f"{self.label} needs numbers, but {variable.label} holds text or categories, "
                    f"such as {variable.levels[0]!r}. Convert it, or add it as a plain term."
                )
        return self.variables


class Term:
    """A term that is bound to its data, with its knots and scales frozen. It can be pickled."""

    label: str  # as R prints it
    variables: tuple[Variable, ...]


class Basis(Term, ABC):
    """Unpenalised columns, which replay exactly on new data."""

    @property
    @abstractmethod
    def suffixes(self) -> tuple[str, ...]:
        """What follows the label in the name of each column."""

    @abstractmethod
    def matrix(self, x: Columns, deriv: Derivative = VALUE) -> FloatArray:
        """Evaluate the columns, a row a target."""

    def conditioned(self) -> "tuple[Basis, FloatArray] | None":
        """Give, for columns that are nearly collinear, better ones B and a matrix M.

        [1, B] spans what [1, these] do, and M turns its coefficients into theirs.
        """
        return None

    def breaks(self) -> FloatArray | None:
        """Give the knots, boundaries included, if there are any."""
        return None


class FactorTerm(Term, ABC):
    """A term that turns a number into a factor, coded in the design as any factor is."""

    @property
    @abstractmethod
    def factor(self) -> Variable:
        """The label and the levels."""

    @abstractmethod
    def codes(self, x: Columns) -> FloatArray:
        """Give each target's level number, or NaN if it has none."""

    @abstractmethod
    def breaks(self) -> FloatArray:
        """Give the places where the level changes."""


class SmoothTerm(Term):
    """A term whose smoothness is tuned: penalised columns, or a kernel smoother."""


Factor = Variable | Term  # one of the things that a formula's term multiplies


def variables_of(factor: Factor) -> tuple[Variable, ...]:
    """Give the variables that a factor of a term is made from."""
    return (factor,) if isinstance(factor, Variable) else factor.variables
