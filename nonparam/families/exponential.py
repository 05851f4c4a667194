"""Response distributions and their links."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import special

from nonparam._numerics.arrays import BoolArray, FloatArray
from nonparam.data import checks
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError, listing

Map = Callable[[FloatArray], FloatArray]
EPS = float(np.finfo(float).eps)


def _exp(eta: FloatArray) -> FloatArray:
    return np.exp(np.minimum(np.maximum(eta, -300), 300))  # np.clip is slow on a few rows


def _logistic(eta: FloatArray) -> FloatArray:
    return 1 / (1 + np.exp(np.minimum(-eta, 300)))


def _logistic_slope(eta: FloatArray) -> FloatArray:
    odds = np.exp(-np.abs(eta))
    return odds / (1 + odds) ** 2


# For each link: η(μ), μ(η) and dμ/dη.
_LINKS: dict[str, tuple[Map, Map, Map]] = {
    "identity": (np.asarray, np.asarray, np.ones_like),
    "log": (np.log, _exp, _exp),
    "logit": (special.logit, _logistic, _logistic_slope),
    "probit": (special.ndtri, special.ndtr, lambda eta: _exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)),
    "cloglog": (
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: -np.expm1(-_exp(eta)),
        lambda eta: _exp(eta - _exp(eta)),
    ),
    "inverse": (np.reciprocal, np.reciprocal, lambda eta: -1 / eta**2),
    "sqrt": (np.sqrt, np.square, lambda eta: 2 * eta),
}


@dataclass(frozen=True)
class Family:
    """A distribution for the response, with var(y) = φ V(μ) / w, and a link η(μ)."""

    link_name: str

    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]]  # the default comes first
    needs: ClassVar[str] = "numbers"
    fixed_dispersion: ClassVar[bool] = False

    @property
    def is_least_squares(self) -> bool:
        """Whether this is the Gaussian family with the identity link."""
        return self.name == "gaussian" and self.link_name == "identity"

    def link(self, mu: FloatArray) -> FloatArray:
        """Give η from the mean."""
        return _LINKS[self.link_name][0](mu)

    def mean(self, eta: FloatArray) -> FloatArray:
        """Give the mean from η."""
        return _LINKS[self.link_name][1](eta)

    def slope(self, eta: FloatArray) -> FloatArray:
        """Give dμ/dη."""
        return _LINKS[self.link_name][2](eta)

    def check_response(self, variable: Variable, y: FloatArray) -> None:
        """Refuse a response that does not suit. A factor's level numbers are already 0 and 1."""
        if variable.kind == "factor" and (
            not isinstance(self, Binomial) or len(variable.levels) > 2
        ):
            remedy = 'family="binomial"' if len(variable.levels) <= 2 else "nonparam.classify"
            raise NonparamError(
                f"The response {variable.label} holds the labels {listing(variable.levels, 5)}, "
                f"but the {self.name} family needs {self.needs}. Use {remedy}."
            )
        unsuited = ~self.allows(y)
        if unsuited.any():
            raise NonparamError(
                f"The {self.name} family needs {self.needs}, but the response {variable.label} "
                f"holds {y[unsuited][0]:g}. Recode it, or choose another family."
            )

    def allows(self, y: FloatArray) -> BoolArray:
        """Tell which responses are possible."""
        return np.isfinite(y)

    def start(self, y: FloatArray, w: FloatArray) -> FloatArray:
        """Give a first guess at each mean, inside the domain of the link."""
        return y

    def variance(self, mu: FloatArray) -> FloatArray:
        """Give V(μ)."""
        raise NotImplementedError

    def deviance(self, y: FloatArray, mu: FloatArray, w: FloatArray) -> FloatArray:
        """Give each row's share of the deviance."""
        raise NotImplementedError

    def log_likelihood(
        self, y: FloatArray, mu: FloatArray, w: FloatArray, dispersion: float
    ) -> FloatArray:
        """Give each row's log likelihood.

        R's AIC is −2 Σ this + 2 (edf + 1 if the dispersion is estimated), at `aic_dispersion`.
        """
        raise NotImplementedError

    def aic_dispersion(self, deviance: float, count: int, total_weight: float) -> float:
        """Give the estimate of φ that R's AIC uses."""
        return 1.0


class Gaussian(Family):
    name = "gaussian"
    links = ("identity", "log", "inverse")

    def start(self, y: FloatArray, w: FloatArray) -> FloatArray:
        return y if self.is_least_squares else np.maximum(y, np.abs(y).mean() / 100 or 1.0)

    def variance(self, mu: FloatArray) -> FloatArray:
        return np.ones_like(mu)

    def deviance(self, y: FloatArray, mu: FloatArray, w: FloatArray) -> FloatArray:
        return w * (y - mu) ** 2

    def log_likelihood(
        self, y: FloatArray, mu: FloatArray, w: FloatArray, dispersion: float
    ) -> FloatArray:
        return -(np.log(2 * np.pi * dispersion / w) + self.deviance(y, mu, w) / dispersion) / 2

    def aic_dispersion(self, deviance: float, count: int, total_weight: float) -> float:
        return max(deviance / count, float(np.finfo(float).tiny))


class Binomial(Family):
    name = "binomial"
    links = ("logit", "probit", "cloglog", "log")
    needs = "0 or 1, two labels, or proportions with the numbers of trials as weights"
    fixed_dispersion = True

    def mean(self, eta: FloatArray) -> FloatArray:
        mu = super().mean(eta)
        return mu if self.link_name == "log" else np.minimum(np.maximum(mu, EPS), 1 - EPS)

    def slope(self, eta: FloatArray) -> FloatArray:
        return np.maximum(super().slope(eta), EPS)

    def allows(self, y: FloatArray) -> BoolArray:
        return (y >= 0) & (y <= 1)

    def start(self, y: FloatArray, w: FloatArray) -> FloatArray:
        return (w * y + 0.5) / (w + 1)

    def variance(self, mu: FloatArray) -> FloatArray:
        return mu * (1 - mu)

    def deviance(self, y: FloatArray, mu: FloatArray, w: FloatArray) -> FloatArray:
        return 2 * w * (_y_log_ratio(y, mu) + _y_log_ratio(1 - y, 1 - mu))

    def log_likelihood(
        self, y: FloatArray, mu: FloatArray, w: FloatArray, dispersion: float
    ) -> FloatArray:
        wins, losses = w * y, w * (1 - y)
        ways = special.gammaln(w + 1) - special.gammaln(wins + 1) - special.gammaln(losses + 1)
        return np.asarray(ways + wins * np.log(mu) + losses * np.log1p(-mu))


class Poisson(Family):
    name = "poisson"
    links = ("log", "identity", "sqrt")
    needs = "counts, which are not negative"
    fixed_dispersion = True

    def allows(self, y: FloatArray) -> BoolArray:
        return y >= 0

    def start(self, y: FloatArray, w: FloatArray) -> FloatArray:
        return y + 0.1

    def variance(self, mu: FloatArray) -> FloatArray:
        return mu

    def deviance(self, y: FloatArray, mu: FloatArray, w: FloatArray) -> FloatArray:
        return 2 * w * (_y_log_ratio(y, mu) - (y - mu))

    def log_likelihood(
        self, y: FloatArray, mu: FloatArray, w: FloatArray, dispersion: float
    ) -> FloatArray:
        return np.asarray(w * (y * np.log(mu) - mu - special.gammaln(y + 1)))


class Gamma(Family):
    name = "gamma"
    links = ("inverse", "log", "identity")
    needs = "positive numbers"

    def allows(self, y: FloatArray) -> BoolArray:
        return y > 0

    def variance(self, mu: FloatArray) -> FloatArray:
        return mu**2

    def deviance(self, y: FloatArray, mu: FloatArray, w: FloatArray) -> FloatArray:
        return 2 * w * ((y - mu) / mu - np.log(y / mu))

    def log_likelihood(
        self, y: FloatArray, mu: FloatArray, w: FloatArray, dispersion: float
    ) -> FloatArray:
        shape = 1 / dispersion
        scaled = shape * y / mu
        return np.asarray(
            w * (shape * np.log(scaled) - scaled - np.log(y) - special.gammaln(shape))
        )

    def aic_dispersion(self, deviance: float, count: int, total_weight: float) -> float:
        return max(deviance / total_weight, EPS)


class _Quasi(Family):
    """A family's mean and variance, with the dispersion estimated. There is no likelihood."""

    fixed_dispersion = False

    def log_likelihood(
        self, y: FloatArray, mu: FloatArray, w: FloatArray, dispersion: float
    ) -> FloatArray:
        return np.full(len(y), np.nan)


class QuasiBinomial(_Quasi, Binomial):
    name = "quasibinomial"


class QuasiPoisson(_Quasi, Poisson):
    name = "quasipoisson"


def _y_log_ratio(y: FloatArray, mu: FloatArray) -> FloatArray:
    """Give y log(y/μ), which is 0 at y = 0, and NaN at a negative mean."""
    return y * np.log((y + 1e-300) / mu)


FAMILIES = {
    kind.name: kind(kind.links[0])
    for kind in (Gaussian, Binomial, Poisson, Gamma, QuasiBinomial, QuasiPoisson)
}
GAUSSIAN = FAMILIES["gaussian"]


def resolve_family(family: Any) -> Family:
    """Take a family's name, or a statsmodels family with its link."""
    if isinstance(family, Family):
        return family
    if isinstance(family, type) and family.__module__.startswith("statsmodels."):
        family = family.__name__
    if not type(family).__module__.startswith("statsmodels."):
        name = family.lower() if isinstance(family, str) else family
        return FAMILIES[checks.one_of("family", name, FAMILIES)]
    default = resolve_family(type(family).__name__)
    link = type(family.link).__name__.lower().replace("_", "").replace("inversepower", "inverse")
    name = f"The link of the {default.name} family"
    return replace(default, link_name=checks.one_of(name, link, default.links))
