"""A fitted Cox model, whose coefficients may have the sandwich covariance of Lin and Wei (1989)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.core.estimate import Noise, Wald
from nonparam.data.rows import Columns, Sample
from nonparam.errors import NonparamError
from nonparam.families.risk_sets import Hazards, RiskSets
from nonparam.penalised.coefficients import NamedCoefficients
from nonparam.penalised.covariance import Covariance
from nonparam.penalised.cox import UNSEEN, PartialLikelihood
from nonparam.penalised.expansion import Expansion, Request
from nonparam.penalised.fitting import fit_additive
from nonparam.penalised.model import Model
from nonparam.penalised.newton import Step
from nonparam.penalised.solution import AdditiveSolution


@dataclass(frozen=True)
class ObservedNoise:
    """Asks for the variance of the score as its residuals show it, summed by the `tag`, if any."""

    tag: str | None = None

    def __call__(self, sample: Sample) -> FloatArray:
        return np.ones(len(sample))


class CoxSolution(AdditiveSolution):
    """An additive log hazard ratio, which averages zero over the fitted rows."""

    @property
    def method(self) -> str:
        return "Additive Cox model" if self.model.smooths else "Cox proportional hazards model"

    @property
    def has_constant(self) -> bool:
        return True

    @cached_property
    def hazards(self) -> Hazards:
        """The fitted risks."""
        return _likelihood(self.fit).hazards(self.fit.coordinates, self.fit.theta)

    @cached_property
    def null(self) -> Expansion:
        """The partial likelihood, expanded about no effects."""
        return _likelihood(self.fit).expand(self.fit.coordinates, 0 * self.fit.theta, Request())

    @cached_property
    def covariance(self) -> Covariance:
        return _Sandwich(self.fit)

    @cached_property
    def coefficients(self) -> NamedCoefficients:
        return _Centred(self.covariance)

    def drift_tests(self, clock: FloatArray) -> list[Wald]:
        """Test that no term's effect changes along a `clock`, which has a time for each event.

        They are Grambsch and Therneau's (1994) score tests of adding columns × clock: one for each
        of `components`, and then one for all. A smooth is tested for a change in its size.
        """
        fit, at = self.fit, self.fit.coordinates
        plain, once, twice = (
            _likelihood(fit).products(at, replace(self.hazards, emphasis=clock**power))[:, :-1]
            for power in range(3)
        )
        middle = clock.mean()
        cross, own = once - middle * plain, twice - 2 * middle * once + middle**2 * plain
        score, variance = cross[-1], own[:-1] - cross[:-1] @ fit.trial.inverse @ cross[:-1]

        def test(directions: FloatArray) -> Wald:
            lengths = np.sqrt(np.sum(directions * (plain[:-1] @ directions), axis=0)) + 1e-300
            unit = directions / lengths
            values, vectors = np.linalg.eigh(unit.T @ variance @ unit)
            if not (seen := values > UNSEEN**2).any():  # as when all the events are at one time
                return Wald(np.nan, np.nan)
            along = score @ unit @ vectors[:, seen]
            return Wald(float(along @ (along / values[seen])), int(seen.sum()))

        axes = np.eye(len(fit.theta))
        axes[: len(at.naming), : len(at.naming)] = np.linalg.inv(at.naming)
        terms = [
            axes[:, span] @ fit.theta[span, None] if label in self.tuning else axes[:, span]
            for label, span in self._spans.items()
        ]
        return [test(directions) for directions in (*terms, np.hstack(terms))]

    def risk_set_means(self, directions: FloatArray) -> Iterator[FloatArray]:
        """For each direction of θ, give the mean of its column over each event's risk set."""
        likelihood, at = _likelihood(self.fit), self.fit.coordinates
        return (self.hazards.mean(likelihood.column(at, along)) for along in directions.T)

    def kernel(self, x: Columns) -> FloatArray:
        raise NonparamError("A Cox model is not a weighted sum of responses, so it has no kernel.")

    def without(self, label: str) -> "CoxSolution":
        return CoxSolution(super().without(label).fit)


def fit_cox(model: Model, sets: RiskSets) -> CoxSolution:
    """Maximise the penalised partial likelihood. The baseline hazard stands for the intercept."""
    likelihood = PartialLikelihood(model.rows.pilot, sets)
    return CoxSolution(fit_additive(replace(model, intercept=False, likelihood=likelihood)))


class _Sandwich(Covariance):
    def middle(self, noise: Noise) -> FloatArray:
        assert isinstance(noise, ObservedNoise)
        likelihood, at, theta = _likelihood(self.fit), self.fit.coordinates, self.fit.theta
        hazards, sample = likelihood.hazards(at, theta), likelihood.sample
        groups = np.arange(len(sample))
        if noise.tag:
            groups = np.unique(sample.tags[noise.tag], return_inverse=True)[1]
        scores = np.empty((len(theta), groups.max() + 1))
        for row, direction in zip(scores, np.eye(len(theta)), strict=True):
            row[:] = np.bincount(groups, hazards.score_residuals(likelihood.column(at, direction)))
        return scores @ scores.T


class _Centred(NamedCoefficients):
    def design(self, x: Columns, count: int) -> FloatArray:
        return np.asarray(super().design(x, count) - self._means)

    @cached_property
    def _means(self) -> FloatArray:
        sample = self._fit.model.rows.pilot
        columns = super().design(sample.x, len(sample))
        return np.asarray(np.average(columns, axis=0, weights=sample.w))


def _likelihood(fit: Step) -> PartialLikelihood:
    assert isinstance(fit.model.likelihood, PartialLikelihood)
    return fit.model.likelihood
