"""Likelihoods for a scale σ, given the sizes of the residuals about a mean.

A row's size y is its absolute residual, or for the gamma family the root of its deviance, times
the root of its prior weight. With r = y/σ, its log likelihood is, up to a constant,

    Gaussian   −log σ − r²/2
    gamma      −log σ − r²/2 − R(w/σ²)              R is the error of Stirling's formula
    t          −log σ − (1 + a) log(1 + ar²) / 2a + c(a)                        a = 1/ν

Each is a family whose "mean" is σ, with a log link, so a scale is fitted as any mean is (Smyth
1989). The gamma family's σ is its coefficient of variation.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.stirling import stirling_error, stirling_slopes
from nonparam.data.rows import Sample
from nonparam.errors import NonparamError
from nonparam.families.distributions import Distribution
from nonparam.families.exponential import Gamma, Gaussian
from nonparam.families.family import Curvature, Family, NamedParams, Scores
from nonparam.families.parameters import ParameterFamily
from nonparam.families.student import LEAST_DF, ScaledT

PRIOR = "prior weight"  # the rows' tag


@dataclass(frozen=True)
class Spread(Family):
    """The scale of a Gaussian response, whose mean has the family `centre`."""

    centre: Family = field(compare=False)

    name, links = "scale", ("log",)
    fixed_dispersion = True

    @property
    def fits_spread(self) -> bool:
        return True

    @property
    def mean_family(self) -> Family:
        """The family of the mean, at weights of w/σ² and a dispersion of 1."""
        return self.centre

    def sizes(self, y: FloatArray, mu: FloatArray, w: FloatArray) -> FloatArray:
        """Give the size of each response's residual."""
        return np.abs(y - mu) * np.sqrt(w)

    def log_density(self, sample: Sample, mu: FloatArray) -> FloatArray:
        """Give the log density of each response, at weights of w/σ²."""
        return self.mean_family.log_likelihood(sample.y, mu, sample.weights, 1.0)

    def start(self, y: FloatArray, w: FloatArray, average: float) -> FloatArray:
        return 1.4 * y + average / 10  # whose log has about the mean log σ, for normal noise

    def variance(self, mu: FloatArray) -> FloatArray:
        return mu**2 / 2

    def scores(self, y: FloatArray, eta: FloatArray, w: FloatArray) -> Scores:
        sigma = self.mean(eta)
        return Scores(sigma, w * ((y / sigma) ** 2 - 1), 2 * w)

    def curvature(self, y: FloatArray, eta: FloatArray, scores: Scores) -> Curvature:
        observed = scores.information * (y / scores.mean) ** 2
        return Curvature(observed, -2 * observed)

    def deviance(self, y: FloatArray, mu: FloatArray, w: FloatArray) -> FloatArray:
        squares = (y / mu) ** 2
        return w * (squares - 1 - np.log(squares))

    def log_likelihood(
        self, y: FloatArray, mu: FloatArray, w: FloatArray, dispersion: float
    ) -> FloatArray:
        return -self.deviance(y, mu, w) / 2 - w * np.log(y)

    def pearson_squares(self, y: FloatArray, mu: FloatArray, w: FloatArray) -> FloatArray:
        _, score, information = self.scores(y, np.log(mu), w)
        return score**2 / information


@dataclass(frozen=True)
class GammaSpread(Spread):
    """The coefficient of variation of a gamma response, whose rows have `prior` weights."""

    prior: FloatArray | float = field(default=1.0, compare=False)

    def given(self, sample: Sample) -> Self:
        return replace(self, prior=sample.tags[PRIOR]) if PRIOR in sample.tags else self

    def sizes(self, y: FloatArray, mu: FloatArray, w: FloatArray) -> FloatArray:
        return np.sqrt(np.maximum(self.centre.deviance(y, mu, w), 0))

    def log_density(self, sample: Sample, mu: FloatArray) -> FloatArray:
        y, shape = sample.y, sample.weights
        peak = np.log(shape / (2 * np.pi)) / 2 - stirling_error(shape) - np.log(y)
        return np.asarray(peak - self.centre.deviance(y, mu, shape) / 2)

    def scores(self, y: FloatArray, eta: FloatArray, w: FloatArray) -> Scores:
        sigma, score, information = super().scores(y, eta, w)
        first, second, _ = stirling_slopes(self.prior / sigma**2)
        return Scores(sigma, score + 2 * w * first, information + 4 * w * (second - first))

    def curvature(self, y: FloatArray, eta: FloatArray, scores: Scores) -> Curvature:
        first, second, third = stirling_slopes(self.prior / scores.mean**2)
        w, squares = scores.information / (2 + 4 * (second - first)), (y / scores.mean) ** 2
        return Curvature(w * (2 * squares + 4 * second), -w * (4 * squares + 8 * third))

    def deviance(self, y: FloatArray, mu: FloatArray, w: FloatArray) -> FloatArray:
        return super().deviance(y, mu, w) + 2 * w * stirling_error(self.prior / mu**2)


@dataclass(frozen=True)
class TSpread(Spread, ParameterFamily):
    """The scale of a t response. Its one parameter is a."""

    @property
    def bounds(self) -> tuple[FloatArray, FloatArray]:
        return np.zeros(1), np.array([1 / LEAST_DF])

    @property
    def mean_family(self) -> "WeightedT":
        assert isinstance(self.centre, ScaledT)
        return WeightedT(self.centre.link_name, replace(self.centre, params=(0.0, *self.params)))

    def named_params(self, dispersion: float) -> NamedParams:
        return self.mean_family.named_params(dispersion)

    def scores(self, y: FloatArray, eta: FloatArray, w: FloatArray) -> Scores:
        (a,), sigma = self.params, self.mean(eta)
        squares = (y / sigma) ** 2
        return Scores(sigma, w * (squares - 1) / (1 + a * squares), 2 * w / (1 + 3 * a))

    def curvature(self, y: FloatArray, eta: FloatArray, scores: Scores) -> Curvature:
        (a,), squares = self.params, (y / scores.mean) ** 2
        share = 1 / (1 + a * squares)
        observed = scores.information * (1 + 3 * a) * (1 + a) * squares * share**2
        return Curvature(observed, 2 * observed * (1 - 2 * share))

    def deviance(self, y: FloatArray, mu: FloatArray, w: FloatArray) -> FloatArray:
        return 2 * (self.log_likelihood(y, y, w, 1.0) - self.log_likelihood(y, mu, w, 1.0))

    def log_likelihood(
        self, y: FloatArray, mu: FloatArray, w: FloatArray, dispersion: float
    ) -> FloatArray:
        return w * self.mean_family.log_likelihood(y, np.zeros(1), mu**-2.0, 1.0)


@dataclass(frozen=True)
class WeightedT(Family):
    """A `plain` t family with its ν held, in which each row's scale is 1/√w."""

    plain: ScaledT = field(compare=False)

    name, links = ScaledT.name, ScaledT.links
    fixed_dispersion = True

    @property
    def fits_spread(self) -> bool:
        return True

    @property
    def remarks(self) -> list[str]:
        return self.plain.remarks

    def named_params(self, dispersion: float) -> NamedParams:
        return {"df": self.plain.named_params(dispersion)["df"]}

    def _at(self, w: FloatArray) -> ScaledT:
        return replace(self.plain, typical=w**-0.5)  # type: ignore[arg-type]  # it broadcasts

    def start(self, y: FloatArray, w: FloatArray, average: float) -> FloatArray:
        return self.plain.start(y, w, average)

    def variance(self, mu: FloatArray) -> FloatArray:
        return np.full(len(mu), 1 / (1 - 2 * self.plain.tail))

    def scores(self, y: FloatArray, eta: FloatArray, w: FloatArray) -> Scores:
        return self._at(w).scores(y, eta, _ONE)

    def curvature(self, y: FloatArray, eta: FloatArray, scores: Scores) -> Curvature:
        w = scores.information / self.scores(y, eta, _ONE).information
        return self._at(w).curvature(y, eta, scores)

    def deviance(self, y: FloatArray, mu: FloatArray, w: FloatArray) -> FloatArray:
        return self._at(w).deviance(y, mu, _ONE)

    def log_likelihood(
        self, y: FloatArray, mu: FloatArray, w: FloatArray, dispersion: float
    ) -> FloatArray:
        return self._at(w).log_likelihood(y, mu, _ONE, dispersion)

    def pearson_squares(self, y: FloatArray, mu: FloatArray, w: FloatArray) -> FloatArray:
        return self._at(w).pearson_squares(y, mu, _ONE)

    def distribution(self, mu: FloatArray, w: FloatArray, dispersion: FloatArray) -> Distribution:
        return self._at(w).distribution(mu, w, dispersion)


_ONE = np.ones(1)


def spread_of(family: Family) -> Spread:
    """Give the likelihood for a family's scale."""
    if isinstance(family, Gaussian):
        return Spread("log", family)
    if isinstance(family, Gamma):
        return GammaSpread("log", family)
    if isinstance(family, ScaledT):
        return TSpread("log", family, params=family.params[1:])
    raise NonparamError(
        f'scale= needs family="gaussian", "t" or "gamma", not the {family.name} family.'
    )
