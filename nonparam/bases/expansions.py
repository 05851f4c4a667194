"""Unpenalised bases of one variable: splines, polynomials, truncated powers and waves."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from math import factorial, perm

import numpy as np
from scipy.linalg import solve_triangular

from nonparam._numerics.arrays import FloatArray
from nonparam.bases.bspline import BSplines
from nonparam.core.estimate import VALUE, Derivative
from nonparam.core.protocols import Basis
from nonparam.data.rows import Columns
from nonparam.data.variables import Variable


@dataclass(frozen=True, eq=False)
class Expansion(Basis):
    """A `Basis` of one variable, with numbered columns."""

    label: str
    variables: tuple[Variable, ...]

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of columns."""

    @abstractmethod
    def at(self, x: FloatArray, deriv: int = 0) -> FloatArray:
        """Evaluate the columns."""

    @property
    def suffixes(self) -> tuple[str, ...]:
        return tuple(map(str, range(1, self.size + 1))) if self.size > 1 else ("",)

    def matrix(self, x: Columns, deriv: Derivative = VALUE) -> FloatArray:
        label = self.variables[0].label
        order = deriv.along(label)
        return np.zeros((len(x[label]), self.size)) if order is None else self.at(x[label], order)


@dataclass(frozen=True, eq=False)
class Splines(Expansion):
    """The columns ``splines × coding``, which a solver may keep apart to keep the rows sparse."""

    splines: BSplines
    coding: FloatArray

    @property
    def size(self) -> int:
        return self.coding.shape[1]

    def breaks(self) -> FloatArray:
        return self.splines.knots

    def at(self, x: FloatArray, deriv: int = 0) -> FloatArray:
        first, values = self.splines.rows(x, deriv)
        local = np.lib.stride_tricks.sliding_window_view(self.coding, values.shape[1], axis=0)
        return np.asarray(np.einsum("rcj,rj->rc", local[first], values))


@dataclass(frozen=True, eq=False)
class OrthogonalPolynomials(Expansion):
    """Polynomials from a three-term recurrence, mixed by a triangular matrix."""

    centres: FloatArray
    scales: FloatArray
    mixing: FloatArray

    @classmethod
    def on(
        cls, label: str, variables: tuple[Variable, ...], x: FloatArray, degree: int
    ) -> "OrthogonalPolynomials":
        """Run Stieltjes' procedure, which makes them orthogonal over `x`."""
        centres, scales = np.zeros(degree), np.zeros(degree + 1)
        previous, current, origin = np.zeros(len(x)), np.ones(len(x)), x[0]
        for k in range(degree):
            centres[k] = origin + np.mean((x - origin) * current**2)
            raised = (x - centres[k]) * current - scales[k] * previous
            scales[k + 1] = np.sqrt(np.mean(raised**2))
            previous, current = current, raised / scales[k + 1]
        return cls(label, variables, centres, scales, np.eye(degree + 1))

    @property
    def size(self) -> int:
        return len(self.centres)

    def with_constant(self, x: FloatArray, deriv: int = 0) -> FloatArray:
        """Evaluate the recurrence, unmixed: a row a degree, from 0."""
        lower = values = np.zeros((self.size + 1, len(x)))
        for order in range(deriv + 1):
            lower, values = values, np.zeros_like(lower)
            values[0] = order == 0
            for k, centre in enumerate(self.centres):
                raised = (x - centre) * values[k] - self.scales[k] * values[k - 1]
                values[k + 1] = (raised + order * lower[k] if order else raised) / self.scales[
                    k + 1
                ]
        return values

    def orthonormal(self, gram: FloatArray) -> "OrthogonalPolynomials":
        """Give each a unit sum of squares over rows where the recurrence has this Gram matrix."""
        return replace(self, mixing=solve_triangular(np.linalg.cholesky(gram).T, self.mixing))

    def at(self, x: FloatArray, deriv: int = 0) -> FloatArray:
        return self.with_constant(x, deriv).T @ self.mixing[:, 1:]


@dataclass(frozen=True, eq=False)
class PlainPowers(Expansion):
    """x, x², … and (x − ξ)₊ to the top power for each knot ξ."""

    degree: int
    knots: FloatArray

    @property
    def size(self) -> int:
        return self.degree + len(self.knots)

    def at(self, x: FloatArray, deriv: int = 0) -> FloatArray:
        columns = [perm(k, deriv) * x ** max(k - deriv, 0) for k in range(1, self.degree + 1)]
        factor, power = perm(self.degree, deriv), max(self.degree - deriv, 0)
        columns += [factor * (x >= knot) * (x - knot) ** power for knot in self.knots]
        return np.column_stack(columns)


@dataclass(frozen=True, eq=False)
class Powers(PlainPowers):
    """Powers are nearly collinear on years or incomes, so fits use `stable`, of the same span."""

    stable: Expansion
    start: float  # a point left of every knot

    def breaks(self) -> FloatArray | None:
        return self.stable.breaks()

    def conditioned(self) -> tuple[Basis, FloatArray]:
        start, orders = np.array([self.start]), range(self.degree + 1)
        derivatives = [self.stable.at(start, order)[0] for order in orders]
        taylor_at_zero = [
            sum(derivatives[j] * (-self.start) ** (j - k) / factorial(j - k) for j in orders[k:])
            / factorial(k)
            for k in orders
        ]
        # Each truncated power carries the jump in the top derivative at its knot.
        top = self.stable.at(np.append(start, self.knots), self.degree) / factorial(self.degree)
        coefficients = np.vstack([*taylor_at_zero, np.diff(top, axis=0)])
        return self.stable, np.column_stack([np.eye(self.size + 1)[0], coefficients])


@dataclass(frozen=True, eq=False)
class Waves(Expansion):
    """sin(2πjx / period) and cos(2πjx / period) for j from 1 to `harmonics`."""

    harmonics: int
    period: float

    @property
    def size(self) -> int:
        return 2 * self.harmonics

    @property
    def suffixes(self) -> tuple[str, ...]:
        return tuple(f"{f}{j}" for j in range(1, self.harmonics + 1) for f in ("sin", "cos"))

    def at(self, x: FloatArray, deriv: int = 0) -> FloatArray:
        rates = 2 * np.pi / self.period * np.arange(1, self.harmonics + 1)
        angles = np.outer(x % self.period, rates) + deriv * np.pi / 2
        waves = np.stack((np.sin(angles), np.cos(angles)), axis=2)
        waves[np.abs(waves) < 1e-12] = 0  # so that sin(πx) on whole x is aliased, not noise
        return (waves * rates[:, None] ** deriv).reshape(len(x), -1)
