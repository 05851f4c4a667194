"""An additive fit, or one of its terms, as a linear function of the response."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nonparam.errors import NonparamError
from nonparam.protocols import Noise
from nonparam.rows import Columns, FloatArray, Sample
from nonparam.solvers.additive.coordinates import square_root
from nonparam.solvers.additive.matrix import Chunk, Design, Weigh
from nonparam.solvers.additive.model import Linear, Smooth
from nonparam.solvers.additive.scoring import Scored


class Scores:
    """The covariance of XᵀWz, from which that of every estimate follows."""

    def __init__(self, fit: Scored) -> None:
        self.fit = fit
        self._latest: tuple[Noise | None, FloatArray] | None = None

    def root(self, noise: Noise | None) -> FloatArray:
        """Give R with RRᵀ = Σ wᵢ φᵢ xᵢxᵢᵀ. The last one is kept, as each term asks for it."""
        latest = self._latest
        if latest is None or latest[0] is not noise:
            covariance = self.fit.trial.model.gram
            if noise is not None:
                weigher = partial(_noisy_weights, self.fit.weights, noise)
                covariance = self.fit.coordinates.sums(self.fit.model.rows, weigher)[0][:-1, :-1]
            lengths = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
            root = square_root(covariance / lengths / lengths[:, None]) * lengths
            latest = self._latest = noise, root.T
        return latest[1]


def _noisy_weights(weights: Callable[[Sample], FloatArray], noise: Noise, sample: Sample) -> Weigh:
    w = weights(sample) * noise(sample)
    return lambda chunk, rows: (w[rows], np.zeros(len(w[rows])), 0.0)


@dataclass(frozen=True)
class Estimate:
    """f(x) = design(x) · transform · θ, for the whole model or some of its terms."""

    scores: Scores
    terms: tuple[Linear | Smooth, ...]
    design: Design
    transform: FloatArray
    twiced: bool = False

    @property
    def _gain(self) -> FloatArray:
        """The matrix that turns XᵀWz into θ.

        Monotone terms take that of the free fit: their ties would claim no variance in a slope.
        """
        trial = self.scores.fit.trial
        if self.twiced:
            return np.asarray(trial.inverse + trial.inverse * trial.penalty @ trial.inverse)
        return trial.inverse

    def predict(self, x: Columns, deriv: int = 0) -> FloatArray:
        fit = self.scores.fit
        theta = fit.theta
        if self.twiced:
            theta = fit.trial.theta + fit.trial.inverse @ (fit.trial.penalty * fit.trial.theta)
        coefficients = self.transform @ theta
        return self._map(lambda chunk: chunk.dot(coefficients), x, deriv)

    def variance(self, x: Columns, noise: Noise | None, deriv: int = 0) -> FloatArray:
        return self.squared_lengths(x, self._gain @ self.scores.root(noise), deriv)

    def covariance_root(self, x: Columns, noise: Noise | None, deriv: int = 0) -> FloatArray:
        return self.times(x, self._gain @ self.scores.root(noise), deriv)

    def debiased(self) -> "Estimate":
        return replace(self, twiced=True)

    def times(self, x: Columns, matrix: FloatArray, deriv: int = 0) -> FloatArray:
        """Multiply the targets' rows, in the coordinates of θ, by a matrix."""
        product = self.transform @ matrix
        return self._map(lambda chunk: chunk.times(product), x, deriv)

    def squared_lengths(self, x: Columns, matrix: FloatArray, deriv: int = 0) -> FloatArray:
        """Give the squared length of each row of `times`, without holding them all."""
        root = self.transform @ matrix
        if self.scores.fit.coordinates.collinear:
            return self._map(lambda chunk: np.sum(chunk.times(root) ** 2, axis=1), x, deriv)
        square = root @ root.T
        return np.maximum(self._map(partial(Chunk.quadratic, matrix=square), x, deriv), 0)

    def _map(self, work: Callable[[Chunk], FloatArray], x: Columns, deriv: int) -> FloatArray:
        if deriv:
            numeric = {v.label for t in self.terms for v in t.variables if v.kind != "factor"}
            if len(numeric) > 1:
                raise NonparamError(
                    f"deriv needs one numeric predictor, but there are {len(numeric)}: "
                    f"{', '.join(sorted(numeric))}. Take differences of predictions instead."
                )
        return self.design.map(work, x, len(next(iter(x.values()), [0])), deriv)
