"""Links: η as a function of the mean, and the mean and its derivatives as functions of η."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from scipy import special

from nonparam._numerics.arrays import FloatArray


def _exp(eta: FloatArray) -> FloatArray:
    return np.exp(np.minimum(np.maximum(eta, -300), 300))  # np.clip is slow on a few rows


class Link(ABC):
    """A link function. One that is `positive` is defined for η > 0 alone."""

    name: ClassVar[str]
    rises: ClassVar[bool] = True
    positive: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, mu: FloatArray) -> FloatArray:
        """Give η from the mean."""

    @abstractmethod
    def mean(self, eta: FloatArray) -> FloatArray:
        """Give μ(η)."""

    @abstractmethod
    def slope(self, eta: FloatArray) -> FloatArray:
        """Give μ′(η)."""

    @abstractmethod
    def higher(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Give μ″/μ′ and μ‴/μ′, which stay finite where μ′ vanishes."""


class Identity(Link):
    name = "identity"

    def __call__(self, mu: FloatArray) -> FloatArray:
        return mu

    def mean(self, eta: FloatArray) -> FloatArray:
        return eta

    def slope(self, eta: FloatArray) -> FloatArray:
        return np.ones_like(eta)

    def higher(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        return np.zeros_like(eta), np.zeros_like(eta)


class Log(Link):
    name = "log"

    def __call__(self, mu: FloatArray) -> FloatArray:
        return np.log(mu)

    def mean(self, eta: FloatArray) -> FloatArray:
        return _exp(eta)

    def slope(self, eta: FloatArray) -> FloatArray:
        return _exp(eta)

    def higher(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        return np.ones_like(eta), np.ones_like(eta)


class Logit(Link):
    name = "logit"

    def __call__(self, mu: FloatArray) -> FloatArray:
        return np.asarray(special.logit(mu))

    def mean(self, eta: FloatArray) -> FloatArray:
        return 1 / (1 + np.exp(np.minimum(-eta, 300)))

    def slope(self, eta: FloatArray) -> FloatArray:
        odds = np.exp(-np.abs(eta))
        return odds / (1 + odds) ** 2

    def higher(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        return 1 - 2 * self.mean(eta), 1 - 6 * self.slope(eta)


class Probit(Link):
    name = "probit"

    def __call__(self, mu: FloatArray) -> FloatArray:
        return np.asarray(special.ndtri(mu))

    def mean(self, eta: FloatArray) -> FloatArray:
        return np.asarray(special.ndtr(eta))

    def slope(self, eta: FloatArray) -> FloatArray:
        return _exp(-(eta**2) / 2) / math.sqrt(2 * math.pi)

    def higher(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        return -eta, eta**2 - 1


class ComplementaryLogLog(Link):
    name = "cloglog"

    def __call__(self, mu: FloatArray) -> FloatArray:
        return np.log(-np.log1p(-mu))

    def mean(self, eta: FloatArray) -> FloatArray:
        return -np.expm1(-_exp(eta))

    def slope(self, eta: FloatArray) -> FloatArray:
        return _exp(eta - _exp(eta))

    def higher(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        hazard = _exp(np.minimum(eta, 100))
        return 1 - hazard, (1 - hazard) ** 2 - hazard


class Inverse(Link):
    name = "inverse"
    rises, positive = False, True

    def __call__(self, mu: FloatArray) -> FloatArray:
        return 1 / mu

    def mean(self, eta: FloatArray) -> FloatArray:
        return 1 / eta

    def slope(self, eta: FloatArray) -> FloatArray:
        return -1 / eta**2

    def higher(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        return -2 / eta, 6 / eta**2


class InverseSquare(Link):
    name = "1/mu^2"
    rises, positive = False, True

    def __call__(self, mu: FloatArray) -> FloatArray:
        return 1 / mu**2

    def mean(self, eta: FloatArray) -> FloatArray:
        return 1 / np.sqrt(eta)

    def slope(self, eta: FloatArray) -> FloatArray:
        return -0.5 * self.mean(eta) / eta

    def higher(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        return -1.5 / eta, 3.75 / eta**2


class SquareRoot(Link):
    name = "sqrt"
    positive = True

    def __call__(self, mu: FloatArray) -> FloatArray:
        return np.sqrt(mu)

    def mean(self, eta: FloatArray) -> FloatArray:
        return eta**2

    def slope(self, eta: FloatArray) -> FloatArray:
        return 2 * eta

    def higher(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        return 1 / eta, np.zeros_like(eta)


LINKS: dict[str, Link] = {
    link.name: link
    for link in (
        Identity(),
        Log(),
        Logit(),
        Probit(),
        ComplementaryLogLog(),
        Inverse(),
        InverseSquare(),
        SquareRoot(),
    )
}
