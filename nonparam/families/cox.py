"""Cox's (1972) proportional hazards, as a family: a row's "mean" is its relative hazard exp(η).

With the baseline hazard at its estimate, a row's status is like a Poisson count whose mean is its
expected number of events (Whitehead 1980). That gives the scores, weights and residuals here, which
need all the fitted rows at once. `nonparam.penalised.cox` has the exact information.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from nonparam._numerics.arrays import FloatArray
from nonparam.data.rows import Sample
from nonparam.families.family import Curvature, Family, Scores
from nonparam.families.risk_sets import Hazards, RiskSets

_NEVER_AT_RISK = 1e-100  # the information of a row that left before the first event


@dataclass(frozen=True)
class Cox(Family):
    """The partial likelihood of the rows that make the risk `sets`. The response is the status.

    As in R, whole weights repeat their rows, and any others mean that they were `sampled` unevenly.
    """

    sets: RiskSets
    sampled: bool = False

    name, links = "cox", ("log",)
    ratio_name = "Hazard ratio"
    is_discrete = fixed_dispersion = True

    @property
    def is_canonical(self) -> bool:
        return True

    @property
    def is_binary(self) -> bool:
        return True

    def repeats(self, sample: Sample) -> FloatArray:
        return sample.frequencies if self.sampled else sample.weights

    def chance_dispersion(self, sample: Sample) -> FloatArray:
        return sample.weights if self.sampled else np.ones(len(sample))

    def start(self, y: FloatArray, w: FloatArray, average: float) -> FloatArray:
        return np.ones(len(y))

    def variance(self, mu: FloatArray) -> FloatArray:
        return mu

    def scores(self, y: FloatArray, eta: FloatArray, w: FloatArray) -> Scores:
        expected = Hazards(self.sets, eta, w).expected
        return Scores(self.mean(eta), w * y - expected, np.maximum(expected, _NEVER_AT_RISK))

    def curvature(self, y: FloatArray, eta: FloatArray, scores: Scores) -> Curvature:
        return Curvature(scores.information, scores.information)

    def deviance(self, y: FloatArray, mu: FloatArray, w: FloatArray) -> FloatArray:
        expected = Hazards(self.sets, np.log(mu), w).expected / w
        return np.asarray(2 * w * (expected - y - special.xlogy(y, expected)))

    def log_likelihood(
        self, y: FloatArray, mu: FloatArray, w: FloatArray, dispersion: float
    ) -> FloatArray:
        hazards, shares = Hazards(self.sets, np.log(mu), w), np.zeros(len(y))
        shares[self.sets.failed] = -self.sets.weight * np.log(hazards.faced)
        return np.asarray(shares + w * y * hazards.relative)
