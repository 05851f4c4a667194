"""The contracts between terms, solvers and results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeGuard, runtime_checkable

from nonparam._numerics.arrays import FloatArray
from nonparam.data.rows import Columns, Rows, Sample
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError

# Gives each row's dispersion φ, where var(y) = φ V(μ) / w. It pickles, and is hashed by identity.
Noise = Callable[[Sample], FloatArray]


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


@runtime_checkable
class Basis(Protocol):
    """An unpenalised term: columns that replay exactly on new data. It can be pickled."""

    @property
    def label(self) -> str:
        """The term as R prints it."""

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The predictors."""

    @property
    def suffixes(self) -> tuple[str, ...]:
        """What follows the label in the name of each column."""

    def matrix(self, x: Columns, deriv: int = 0) -> FloatArray:
        """Evaluate the columns, a row a target."""

    def conditioned(self) -> "tuple[Basis, FloatArray] | None":
        """Give, for columns that are nearly collinear, better ones B and a matrix M.

        [1, B] spans what [1, these] do, and M turns its coefficients into theirs.
        """


@runtime_checkable
class FactorTerm(Protocol):
    """A term that turns a number into a factor, coded in the design as any factor is."""

    @property
    def label(self) -> str:
        """The term as R prints it."""

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The predictor."""

    @property
    def factor(self) -> Variable:
        """The label and the levels."""

    def codes(self, x: Columns) -> FloatArray:
        """Give each target's level number, or NaN if it has none."""


@dataclass(frozen=True)
class Search:
    """How a tuning value was chosen: the criterion at each trial, and the choice."""

    criterion: str
    parameter: str
    trials: FloatArray
    scores: FloatArray
    best: float


class Smoother(Protocol):
    """An estimate that is linear in the response: f(x) = Σ lᵢ(x) yᵢ, on the link scale.

    Targets are finite and there is at least one; offsets are not included.
    """

    def predict(self, x: Columns, deriv: int = 0) -> FloatArray:
        """Evaluate the estimate or a derivative."""

    def variance(self, x: Columns, noise: Noise | None, deriv: int = 0) -> FloatArray:
        """Give Σ lᵢ(x)² var(yᵢ) at each target, with φ = 1 if `noise` is None."""

    def covariance_root(self, x: Columns, noise: Noise | None, deriv: int = 0) -> FloatArray:
        """Give R, a row a target, with the correlations of the estimates in RRᵀ.

        It serves a few hundred targets, and may rest on a thinned set of rows.
        """

    def debiased(self) -> "Smoother":
        """Give a companion estimate with a lower order of bias, which bands lean on."""


@dataclass(frozen=True)
class Component:
    """One term's share of a solution. In a lone smoother it is the whole curve."""

    label: str
    variables: tuple[Variable, ...]
    edf: float
    smoother: Smoother


class Solution(Smoother, Protocol):
    """A fitted model. It can be pickled, and computes the costlier members only when asked."""

    @property
    def edf(self) -> float:
        """tr S, with S the smoother matrix."""

    @property
    def variance_df(self) -> float:
        """tr SSᵀ, with S on the scale of the weighted rows √w y."""

    @property
    def method(self) -> str:
        """What this is, for a title: ``"Cubic smoothing spline"``."""

    @property
    def tuning(self) -> Mapping[str, Mapping[str, float | tuple[float, ...]]]:
        """The tuning values of each smooth term, by its label."""

    @property
    def details(self) -> Mapping[str, str]:
        """Further lines for the summary, such as the kernel's scale or a failure to converge."""

    @property
    def chosen_by(self) -> str | None:
        """The criterion that chose the tuning, if one did."""

    @property
    def params(self) -> Mapping[str, float]:
        """The coefficients by name, if there are any."""

    @property
    def components(self) -> tuple[Component, ...]:
        """The terms."""

    def criterion_curve(self) -> Search:
        """Give the search, or for fixed tuning the default criterion around the value given."""

    def fitted(self, sample: Sample) -> FloatArray:
        """Give the estimate at one whole partition of the rows that were fitted."""

    def leverage(self, sample: Sample) -> FloatArray:
        """Give the diagonal of S at one whole partition of the rows that were fitted."""

    def kernel(self, x: Columns) -> FloatArray:
        """Give the weights lᵢ(x): a row a target, a column a fitted row."""


class SolvingTerm(Protocol):
    """A term that fits a Gaussian response by itself, constant included."""

    def solve(self, rows: Rows, criterion: str | None) -> Solution:
        """Fit `rows`, whose offset is already taken from the response."""


class PenalisedTerm(Protocol):
    """A term of penalised columns, which the additive solver fits beside any others."""

    def smooths(self) -> tuple[Any, ...]:
        """Give its `Smooth`, or one for each level of a factor."""


# These stand in for isinstance, which is slow on a protocol.
def is_factor_term(term: object) -> TypeGuard[FactorTerm]:
    """Tell whether a term turns a number into levels."""
    return hasattr(term, "codes")


def is_solving(term: object) -> TypeGuard[SolvingTerm]:
    """Tell whether a term can fit a response by itself."""
    return hasattr(term, "solve")


def is_penalised(term: object) -> TypeGuard[PenalisedTerm]:
    """Tell whether a term has penalised columns."""
    return hasattr(term, "smooths")
