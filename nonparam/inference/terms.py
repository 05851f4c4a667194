"""Tests of a model's smooth terms."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from nonparam._numerics.arrays import FloatArray
from nonparam.inference.model import FittedModel
from nonparam.penalised.algebra import square_root
from nonparam.penalised.solution import AdditiveSolution


class SmoothTest(NamedTuple):
    """A test that a smooth is zero: `chi_square` on `rank` degrees of freedom."""

    label: str
    edf: float
    rank: float
    chi_square: float


def smooth_tests(model: FittedModel, solution: AdditiveSolution) -> list[SmoothTest]:
    """Test each smooth in the directions that its penalty leaves most free.

    Their number is the EDF of the twiced fit, rounded up. The covariance is a sandwich under
    the estimated noise, plus the Bayesian allowance for bias.
    """
    trial, influence = solution.fit.trial, solution.influence
    sampling = solution.whole.sampling.root(model.local_noise)
    root = np.hstack((sampling, trial.inverse * np.sqrt(model.dispersion * trial.penalty)))
    twiced = 2 * influence.diagonal() - np.sum(influence * influence.T, axis=1)
    tests = []
    for smooth, span in zip(solution.model.smooths, solution.fit.coordinates.spans, strict=True):
        values = square_root(trial.model.gram[span, span])  # θ ↦ a vector as long as the curve
        rank = _round_up(twiced[span].sum())
        directions = np.linalg.eigh(values @ trial.inverse[span, span] @ values.T)[1][:, -rank:]
        project = directions.T @ values
        scores = np.linalg.lstsq(project @ root[span], project @ solution.fit.theta[span])[0]
        edf = float(influence.diagonal()[span].sum())
        tests.append(SmoothTest(smooth.label, edf, rank, float(scores @ scores)))
    return tests


class Misfit(NamedTuple):
    """What a test of nested fits needs to know of each."""

    deviance: float
    df_residual: float
    is_tuned: bool = False

    @classmethod
    def of(cls, model: FittedModel) -> "Misfit":
        """Measure a fit."""
        return cls(model.totals.deviance, model.df_residual, bool(model.solution.tuning))


def deviance_test(first: Misfit, second: Misfit, dispersion: float) -> tuple[float, float]:
    """Give χ² and its degrees of freedom for two nested fits, in either order."""
    df = first.df_residual - second.df_residual
    if abs(df) < 1e-7 or not dispersion > 0:
        return np.nan, np.nan
    gain = (first.deviance - second.deviance) * np.sign(df)
    if gain < -1e-9 * first.deviance and not (first.is_tuned or second.is_tuned):
        return np.nan, np.nan  # the larger model fits worse, so they are not nested
    return max(gain, 0) / dispersion, _round_up(abs(df))


def _round_up(df: float) -> int:
    """Count fractional degrees of freedom in full, which offsets the choice of smoothness.

    Besides, a smooth that shrinks to a line adds a sliver, on which any gain would look rare.
    """
    return max(math.ceil(df - 0.05), 1)


def p_values(chi_square: FloatArray, df: FloatArray, df_residual: float | None) -> FloatArray:
    """Refer statistics to χ², or to F if the dispersion was estimated on `df_residual`."""
    if df_residual is None:
        return np.asarray(special.chdtrc(df, chi_square))
    return np.asarray(special.fdtrc(df, df_residual, chi_square / df))
