"""A local polynomial at a settled window: its estimates, their weights and their variances."""

from dataclasses import dataclass, replace

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.caching import cached_property
from nonparam._numerics.local import ESTIMATE, INFLUENCE, VARIANCE
from nonparam.core.estimate import Noise
from nonparam.data.rows import Columns, Sample, sum_of_squares
from nonparam.kernel_sums.kernels import GAUSSIAN
from nonparam.kernel_sums.windows import Polynomial, Window
from nonparam.local.design import LocalDesign, Sums

# A row whose leverage is this close to 1 is refitted without itself: the shortcut would be 0/0.
INTERPOLATED = 1e-6


@dataclass(frozen=True, eq=False)
class LocalSmoother:
    """The weighted least-squares polynomial of `degree` in a window around each target."""

    design: LocalDesign
    window: Window
    degree: int

    def predict(self, x: Columns, deriv: int = 0) -> FloatArray:
        """Evaluate the estimate or a derivative; an empty window gives NaN."""
        if not deriv and self.design.holds(x):
            return self.at_points[0][self.design.index.group] + self.design.centre
        estimate = self._evaluate(self.design.sums, x, deriv, [ESTIMATE])[0]
        return estimate if deriv else estimate + self.design.centre

    def variance(self, x: Columns, noise: Noise | None, deriv: int = 0) -> FloatArray:
        """Give Σ lᵢ(x)² var(yᵢ) at each target."""
        return self._evaluate(self.design.noisy_sums(noise), x, deriv, [VARIANCE])[0]

    def kernel(self, x: Columns, deriv: int = 0) -> FloatArray:
        """Give the weights lᵢ(x): a row a target, a column a fitted row."""
        design = self.design
        mass = design.sample.weights if design.w is None else design.w
        return self._weights(x, deriv)[:, design.index.group] * mass

    def thinned(self, x: Columns, most: int) -> "LocalSmoother":
        """Give the same smoother on about `most` of the rows, to see how estimates correlate."""
        thin, neighbours = self.design.thinned(x, most), self.window.neighbours
        if neighbours and thin is not self.design:
            fewer = neighbours * thin.candidates // self.design.candidates
            neighbours = max(fewer, min(neighbours, 8))
        return LocalSmoother(thin, replace(self.window, neighbours=neighbours), self.degree)

    def root(self, x: Columns, noise: Noise | None, deriv: int = 0) -> FloatArray:
        """Give R, a row a target and a column a point, with the covariance in RRᵀ."""
        variances = self.design.index.merge(self.design.row_variances(noise))
        return np.asarray(self._weights(x, deriv) * np.sqrt(variances))

    def fitted(self, sample: Sample) -> FloatArray:
        """Give the estimate at one whole partition of the rows that were fitted."""
        return self.predict(sample.x)

    def leverage(self, sample: Sample) -> FloatArray:
        """Give the diagonal of S at one whole partition of the rows that were fitted."""
        return self.fitted_and_leverage(sample)[1]

    def fitted_and_leverage(self, sample: Sample) -> tuple[FloatArray, FloatArray]:
        """Give both at some of the rows that were fitted; for a robust fit, at all of them."""
        design, w = self.design, sample.w
        back: IntArray | slice = design.index.group
        if design.holds(sample.x):
            estimate, influence = self.at_points
        else:
            targets, back = design.locate(sample.x)
            estimate, influence = self._estimate_and_influence(targets)
        if design.robustness is not None:
            w = design.w
        leverage = influence[back] if w is None else influence[back] * w
        return estimate[back] + design.centre, np.minimum(leverage, 1.0)

    def left_out(self, sample: Sample) -> FloatArray:
        """Give each row's residual from the fit without that row, at the same h, k or span.

        A row alone in its window is predicted by a Gaussian mean of the others.
        """
        design, window, smoother = self.design, self.window, self
        if window.refills:
            window = replace(window, neighbours=window.neighbours + 1)
            smoother = LocalSmoother(design, window, self.degree)
        fitted, leverage = smoother.fitted_and_leverage(sample)
        one_less_leverage = 1 - leverage
        residuals = (sample.y - fitted) / np.maximum(one_less_leverage, INTERPOLATED)
        lone = np.flatnonzero(one_less_leverage < INTERPOLATED)
        for kernel, power in ((window.kernel, self.degree), (GAUSSIAN, 0)):
            if len(lone) and len(design.sums.points) > 1:
                refit = LocalSmoother(design, replace(window, kernel=kernel, leave_out=True), power)
                residuals[lone] = sample.y[lone] - refit.predict(sample.take(lone).x)
                lone = lone[np.isnan(residuals[lone])]
        return residuals

    @cached_property
    def loocv(self) -> float | None:
        """The weighted mean of the squared `left_out` residuals, if the rows are at hand."""
        design = self.design
        if design.partitioned:
            return None
        return sum_of_squares(self.left_out(design.sample), design.sample.w) / design.count

    @cached_property
    def at_points(self) -> FloatArray:
        """The centred estimate, and the leverage of a unit weight, at each distinct point."""
        return self._estimate_and_influence(self.design.sums.points)

    @cached_property
    def edf(self) -> float:
        """tr S."""
        return float(np.einsum("i,i", self.design.sums.values[0], self.at_points[1]))

    @cached_property
    def variance_df(self) -> float:
        """tr SSᵀ, on the scale of the weighted rows."""
        design, sums = self.design, self.design.noisy_sums(None)
        variances = sums.fit(sums.points, self.window, Polynomial(self.degree), [VARIANCE])[0]
        plain = design.robustness is None
        mass = sums.values[0] if plain else design.index.merge(design.sample.w)
        return float(np.einsum("i,i", mass, variances))

    def _estimate_and_influence(self, targets: FloatArray) -> FloatArray:
        polynomial = Polynomial(self.degree)
        return self.design.sums.fit(targets, self.window, polynomial, [ESTIMATE, INFLUENCE])

    def _polynomial(self, deriv: int) -> Polynomial:
        return Polynomial(max(self.degree, deriv), deriv)

    def _evaluate(self, sums: Sums, x: Columns, deriv: int, outputs: list[int]) -> FloatArray:
        targets, back = self.design.locate(x)
        return sums.fit(targets, self.window, self._polynomial(deriv), outputs)[:, back]

    def _weights(self, x: Columns, deriv: int) -> FloatArray:
        targets, back = self.design.locate(x)
        return self.design.sums.weights(targets, self.window, self._polynomial(deriv))[back]
