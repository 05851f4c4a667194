"""A backfitted model, or one of its terms, as a linear function of the response."""

from dataclasses import dataclass, replace

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.backfit.equations import Equations
from nonparam.core.protocols import Noise, Smoother
from nonparam.data.rows import Columns
from nonparam.errors import NonparamError
from nonparam.penalised.estimate import Estimate


@dataclass(frozen=True)
class BackfitEstimate:
    """The sum of some basis terms and of the kernel terms in `smoothers`, by their place."""

    equations: Equations
    basis: Estimate | None
    smoothers: dict[int, Smoother]
    is_debiased: bool = False

    def predict(self, x: Columns, deriv: int = 0) -> FloatArray:
        if deriv and self.basis and self.smoothers:
            raise NonparamError(
                'In a backfitted model each term has its own slope: use type="terms".'
            )
        equations = self.equations
        total = self._basis_rows(x, equations.coefficients[:, None], deriv)[:, 0]
        for j, smoother in self.smoothers.items():
            total += smoother.predict(x, deriv) - (0 if deriv else equations.curves[j].mean)
        if self.basis and self.is_debiased:
            total += self.basis.debiased().predict(x, deriv) - self.basis.predict(x, deriv)
        return total

    def variance(self, x: Columns, noise: Noise | None, deriv: int = 0) -> FloatArray:
        equations, sample = self.equations, self.equations.sample
        total = np.sum((self._rows(x, deriv) @ equations.root(noise)) ** 2, axis=1)
        shares = (np.ones(len(sample)) if noise is None else noise(sample)) / sample.weights.sum()
        of_mean = np.average(shares, weights=sample.w)
        for j, smoother in self.smoothers.items():
            total += smoother.variance(x, noise, deriv)
            # Centring takes the mean of y out of each curve, and the intercept puts it back once.
            if self.basis:
                total -= of_mean
            elif not deriv:
                total += of_mean - 2 * equations.smoothers[j].with_response(shares).predict(x)
        if len(equations.smoothers) > 1 and self.smoothers and not deriv:
            added = of_mean * sample.weights.sum() * equations.overlap(x, list(self.smoothers))
            total += np.maximum(added, -total / 2)
        return np.asarray(np.maximum(total, 0))

    def covariance_root(self, x: Columns, noise: Noise | None, deriv: int = 0) -> FloatArray:
        roots = [smoother.covariance_root(x, noise, deriv) for smoother in self.smoothers.values()]
        centred = roots if deriv else [root - root.mean(axis=0) for root in roots]
        return np.hstack((self._rows(x, deriv) @ self.equations.root(noise), *centred))

    def debiased(self) -> "BackfitEstimate":
        smoothers = {j: smoother.debiased() for j, smoother in self.smoothers.items()}
        return replace(self, smoothers=smoothers, is_debiased=True)

    def _basis_rows(self, x: Columns, matrix: FloatArray, deriv: int) -> FloatArray:
        if self.basis is None:
            return np.zeros((len(next(iter(x.values()))), matrix.shape[1]))
        return self.basis.times(x, self.equations.lift @ matrix, deriv)

    def _rows(self, x: Columns, deriv: int) -> FloatArray:
        """Give the effect of each coefficient, part of which the kernel terms take back."""
        rows = self._basis_rows(x, np.eye(len(self.equations.lift)), deriv)
        for column, curves in zip(rows.T[1:], self.equations.column_curves, strict=True):
            for j in self.smoothers:
                column -= curves[j].smoother.predict(x, deriv) - (0 if deriv else curves[j].mean)
        return rows
