"""The sampling variance of a spline, and its twiced companion."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.progress import track
from nonparam.bases.pieces import Pieces
from nonparam.core.protocols import Noise
from nonparam.data.rows import Columns
from nonparam.penalised.spline.banded import BandedSystem

_BLOCK_CELLS = 2**21


@dataclass(frozen=True)
class SplineEstimate:
    """The smoother S at one λ or, if `twiced`, 2S − S², whose bias is of a higher order."""

    system: BandedSystem
    lam: float
    label: str
    twiced: bool = False

    def _finish(self, coefficients: FloatArray) -> FloatArray:
        return self.system.twice(self.lam, coefficients) if self.twiced else coefficients

    @cached_property
    def _curve(self) -> Pieces:
        coefficients = self.system.coefficients(self.lam)
        level = coefficients[0]
        return self.system.basis.curve(self._finish(coefficients[:, None] - level)[:, 0] + level)

    def predict(self, x: Columns, deriv: int = 0) -> FloatArray:
        return self._curve.derivative(deriv)(x[self.label])

    def _root_blocks(self, noise: Noise | None) -> Iterator[FloatArray]:
        """Yield a root of the coefficients' covariance, some columns at a time."""
        system, size = self.system, self.system.basis.size
        root, step = system.noise_root(noise), _BLOCK_CELLS // size
        for start in track(range(0, size, step), "Standard errors"):
            columns = system.columns(root, slice(start, start + step))
            yield self._finish(system.solve(self.lam, columns))

    def variance(self, x: Columns, noise: Noise | None, deriv: int = 0) -> FloatArray:
        basis = self.system.basis
        covariance = np.zeros((basis.size - 3, 4, 4))
        for block in self._root_blocks(noise):
            windows = np.lib.stride_tricks.sliding_window_view(np.ascontiguousarray(block), 4, 0)
            covariance += windows.transpose(0, 2, 1) @ windows
        # Beside a wide gap the variances differ by many orders, so take roots of correlations.
        sd = np.sqrt(np.einsum("ijj->ij", covariance))[:, :, None] + 1e-150
        values, vectors = np.linalg.eigh(covariance / (sd * sd.transpose(0, 2, 1)))
        roots = sd * vectors * np.sqrt(np.maximum(values, 0))[:, None, :]
        functions = self.system.combine(roots[basis.first])
        return functions.derivative(deriv).sum_of_squares(x[self.label])

    def covariance_root(self, x: Columns, noise: Noise | None, deriv: int = 0) -> FloatArray:
        design = self.system.basis.matrix(x[self.label], deriv)
        return np.hstack([design @ block for block in self._root_blocks(noise)])

    def debiased(self) -> "SplineEstimate":
        return replace(self, twiced=True)
