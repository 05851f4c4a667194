"""An additive fit, or one of its terms, as a linear function of the response."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.core.protocols import Noise, Smoother
from nonparam.data.rows import Columns, Sample
from nonparam.errors import NonparamError
from nonparam.penalised.algebra import square_root, unit_diagonal
from nonparam.penalised.chunk import Chunk
from nonparam.penalised.matrix import DesignMatrix, Weigh
from nonparam.penalised.model import Linear, Smooth
from nonparam.penalised.scoring import Scored


class Sampling:
    """The bias and the variance of θ, which all the estimates of one fit share."""

    def __init__(self, fit: Scored) -> None:
        self.fit = fit
        self._roots: dict[Noise | None, FloatArray] = {}

    @cached_property
    def rougher_theta(self) -> FloatArray:
        """θ at a fifth of each λ, which has far less bias.

        A term shrunk to a line would stay one and show no bias, so each gets its first bends back.
        """
        trial = self.fit.trial
        most = np.log([half[-1] / 10 for half in trial.model.halving])
        return (trial.model.solve(np.minimum(trial.log_lam, most) - np.log(5)) or trial).theta

    def root(self, noise: Noise | None) -> FloatArray:
        """Give a root of θ's covariance. It takes a pass over the rows, so it is kept.

        Monotone terms take the free fit's: their ties would claim that flat parts are certain.
        """
        if noise not in self._roots:
            covariance = self.fit.trial.model.gram
            if noise is not None:
                weigher = partial(_noisy_weights, self.fit.weights, noise)
                covariance = self.fit.coordinates.sums(self.fit.model.rows, weigher)[0][:-1, :-1]
            unit, lengths = unit_diagonal(covariance)
            self._roots[noise] = self.fit.trial.inverse @ (square_root(unit) * lengths).T
        return self._roots[noise]


def _noisy_weights(weights: Callable[[Sample], FloatArray], noise: Noise, sample: Sample) -> Weigh:
    w = weights(sample) * noise(sample)
    return lambda chunk, rows: (w[rows], np.zeros(len(w[rows])), 0.0)


@dataclass(frozen=True)
class Estimate:
    """f(x) = design(x) · transform · θ, for the whole model or some of its terms."""

    sampling: Sampling
    terms: tuple[Linear | Smooth, ...]
    design: DesignMatrix
    transform: FloatArray
    is_rougher: bool = False

    def predict(self, x: Columns, deriv: int = 0) -> FloatArray:
        theta = self.sampling.rougher_theta if self.is_rougher else self.sampling.fit.theta
        coefficients = self.transform @ theta
        if x and not deriv:
            return self.design.dot(coefficients, Sample(x, np.empty(0)))
        return self._map(lambda chunk: chunk.dot(coefficients), x, deriv)

    def variance(self, x: Columns, noise: Noise | None, deriv: int = 0) -> FloatArray:
        return self.squared_lengths(x, self.sampling.root(noise), deriv)

    def covariance_root(self, x: Columns, noise: Noise | None, deriv: int = 0) -> FloatArray:
        return self.times(x, self.sampling.root(noise), deriv)

    def debiased(self) -> "Estimate":
        return replace(self, is_rougher=True)

    def times(self, x: Columns, matrix: FloatArray, deriv: int = 0) -> FloatArray:
        """Multiply the targets' rows, in the coordinates of θ, by a matrix."""
        product = self.transform @ matrix
        return self._map(lambda chunk: chunk.times(product), x, deriv)

    def squared_lengths(self, x: Columns, matrix: FloatArray, deriv: int = 0) -> FloatArray:
        """Give the squared length of each row of `times`, without holding them all."""
        root = self.transform @ matrix
        if self.sampling.fit.coordinates.collinear:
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


class SumOfTerms(ABC):
    """A solution that is a `Smoother` by way of the estimate of its whole model."""

    @property
    @abstractmethod
    def whole(self) -> Smoother:
        """The sum of all the terms."""

    def predict(self, x: Columns, deriv: int = 0) -> FloatArray:
        return self.whole.predict(x, deriv)

    def variance(self, x: Columns, noise: Noise | None, deriv: int = 0) -> FloatArray:
        return self.whole.variance(x, noise, deriv)

    def covariance_root(self, x: Columns, noise: Noise | None, deriv: int = 0) -> FloatArray:
        return self.whole.covariance_root(x, noise, deriv)

    def debiased(self) -> Smoother:
        return self.whole.debiased()
