"""A solution beside its data: residuals, fit statistics and the noise."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.core import search as selection
from nonparam.core.protocols import Solution, is_penalised, is_solving
from nonparam.data.rows import Sample
from nonparam.families.exponential import Family
from nonparam.formula.frame import ModelFrame
from nonparam.inference.noise import ConstantNoise, LocalNoise, estimate_noise


class Totals(NamedTuple):
    """Weighted sums over the rows."""

    rss: float
    deviance: float
    pearson: float
    weight: float
    response: float


@dataclass(frozen=True, eq=False)
class FittedModel:
    """Everything behind a `Fit`. Methods that take a sample want a whole fitted partition."""

    frame: ModelFrame
    family: Family
    solution: Solution

    def mean_at(self, sample: Sample) -> FloatArray:
        """Predict the response at any rows."""
        if sample is self.frame.rows.pilot:
            return self._pilot_mean
        return self._to_mean(self.solution.predict(sample.x), sample)

    def mean(self, sample: Sample) -> FloatArray:
        """Give the fitted values."""
        if sample is self.frame.rows.pilot:
            return self._pilot_mean
        return self._to_mean(self.solution.fitted(sample), sample)

    def leverage(self, sample: Sample) -> FloatArray:
        """Give the diagonal of the smoother matrix."""
        pilot = self.frame.rows.pilot
        return self._pilot_leverage if sample is pilot else self.solution.leverage(sample)

    def residuals(self, sample: Sample) -> FloatArray:
        """Give y − fitted."""
        return sample.y - self.mean(sample)

    def deviances(self, sample: Sample) -> FloatArray:
        """Give each row's share of the deviance."""
        return np.maximum(self.family.deviance(sample.y, self.mean(sample), sample.weights), 0)

    def deviance_residuals(self, sample: Sample) -> FloatArray:
        """Give signed roots of the deviance: the weighted residuals, in least squares."""
        return np.copysign(np.sqrt(self.deviances(sample)), self.residuals(sample))

    def _to_mean(self, eta: FloatArray, sample: Sample) -> FloatArray:
        return self.family.mean(eta if sample.offset is None else eta + sample.offset)

    @cached_property
    def _pilot_mean(self) -> FloatArray:
        pilot = self.frame.rows.pilot
        return self._to_mean(self.solution.fitted(pilot), pilot)

    @cached_property
    def _pilot_leverage(self) -> FloatArray:
        return self.solution.leverage(self.frame.rows.pilot)

    def _pearson_squares(self, sample: Sample) -> FloatArray:
        if self.family.is_least_squares:
            return self.deviances(sample)
        variance = self.family.variance(self.mean(sample))
        return sample.weights * self.residuals(sample) ** 2 / variance

    def _sums(self, sample: Sample) -> FloatArray:
        w = sample.weights
        deviance = self.deviances(sample).sum()
        if self.family.is_least_squares:
            return np.array([deviance, deviance, deviance, w.sum(), w @ sample.y])
        rss, pearson = w @ self.residuals(sample) ** 2, self._pearson_squares(sample).sum()
        return np.array([rss, deviance, pearson, w.sum(), w @ sample.y])

    @cached_property
    def totals(self) -> Totals:
        """The sums that the first pass over the residuals gives."""
        return Totals(*self.frame.rows.total(self._sums).tolist())

    @cached_property
    def is_smoothed(self) -> bool:
        """Whether any term is a smoother, and so has a bias."""
        return any(is_solving(f) or is_penalised(f) for t in self.frame.terms for f in t)

    @property
    def df_residual(self) -> float:
        """n − 2 tr S + tr SSᵀ."""
        return max(self.frame.rows.count - 2 * self.solution.edf + self.solution.variance_df, 0.0)

    def per_residual_df(self, total: float) -> float:
        """Divide by the residual df, of which a fit that interpolates has next to none."""
        return total / self.df_residual if self.df_residual > 0.25 else np.nan

    @property
    def dispersion(self) -> float:
        """φ in var(y) = φ V(μ) / w."""
        return 1.0 if self.family.fixed_dispersion else self.per_residual_df(self.totals.pearson)

    @property
    def overdispersion(self) -> str | None:
        """A caution, if the family fixes φ at 1 and the residuals plainly deny it."""
        if not self.family.fixed_dispersion or self._is_binary:
            return None
        found = self.per_residual_df(self.totals.pearson)
        if not (found > 1.2 and found > 1 + 3 * np.sqrt(2 / self.df_residual)):
            return None
        return (
            f"The residuals vary {found:.3g} times as much as the {self.family.name} family "
            f'allows, so its tests are too hopeful. Use family="quasi{self.family.name}".'
        )

    @property
    def _is_binary(self) -> bool:
        return self.family.name == "binomial" and self.frame.rows.pilot.w is None

    @property
    def gcv(self) -> float:
        """Generalised cross-validation, on the deviance."""
        return selection.gcv(self.totals.deviance, self.solution.edf, self.frame.rows.count)

    def _press(self, sample: Sample) -> float:
        spare = 1 - self.leverage(sample)
        return float((self.deviances(sample) / spare**2).sum()) if spare.min() > 1e-10 else np.inf

    @cached_property
    def loocv(self) -> float:
        """The mean deviance of each row under the fit that leaves it out."""
        # Leverage tells what leaving a row out does, unless that also moves the other weights.
        if (exact := getattr(self.solution, "loocv", None)) is not None:
            return float(exact)
        return self.frame.rows.total(self._press) / self.frame.rows.count

    def _log_likelihood(self, sample: Sample) -> float:
        totals, family = self.totals, self.family
        dispersion = family.aic_dispersion(totals.deviance, self.frame.rows.count, totals.weight)
        return family.log_likelihood(sample.y, self.mean(sample), sample.weights, dispersion).sum()

    @cached_property
    def aic(self) -> float:
        """R's AIC, with the EDF for the number of coefficients."""
        _ = self.totals  # computed here once, not in each partition
        parameters = self.solution.edf + (not self.family.fixed_dispersion)
        return float(2 * parameters - 2 * self.frame.rows.total(self._log_likelihood))

    def _null_deviance(self, level: float, sample: Sample) -> FloatArray:
        """Give the deviance of a constant on the link scale, with its score and information."""
        family, w = self.family, sample.weights
        eta = np.full(1, level) if sample.offset is None else level + sample.offset
        mean, slope = family.mean(eta), family.slope(eta)
        pull = w * (slope / family.variance(mean))
        deviance = family.deviance(sample.y, mean, w).sum()
        return np.array([deviance, pull @ (sample.y - mean), (pull * slope).sum()])

    @cached_property
    def explained(self) -> float:
        """R², or in other families the share of the deviance that the model explains."""
        rows, intercept = self.frame.rows, self.frame.intercept
        with np.errstate(all="ignore"):  # a constant response leaves nothing to explain
            start = self.family.link(np.array([self.totals.response / self.totals.weight]))[0]
            offset = rows.pilot.offset
            level = (start - (0 if offset is None else offset.mean())) * intercept
            for _ in range(25):
                null, score, information = rows.total(partial(self._null_deviance, level))
                if offset is None or not intercept or not score**2 > 1e-14 * null * information:
                    break
                level += score / information
        varies = null > 1e-26 * self.totals.response**2 / self.totals.weight
        return float(1 - self.totals.deviance / null) if varies else np.nan

    @cached_property
    def constant_noise(self) -> ConstantNoise:
        """The classical noise model."""
        df = np.inf if self.family.fixed_dispersion else self.df_residual
        return ConstantNoise(self.dispersion, df)

    @cached_property
    def local_noise(self) -> ConstantNoise | LocalNoise:
        """The estimated variance function."""
        pilot = self.frame.rows.pilot
        if self._is_binary:
            return self.constant_noise  # the mean of a 0 or 1 settles its variance
        overall = ConstantNoise(self.per_residual_df(self.totals.pearson), self.df_residual)
        if not overall.dispersion > 0:
            return overall
        squares, worth = self._pearson_squares(pilot), np.clip(1 - self.leverage(pilot), 1e-9, 1)
        return estimate_noise(pilot, self.frame.variables, self.mean_at, squares, worth, overall)
