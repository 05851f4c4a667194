"""Tests of a model's smooth terms."""

from typing import NamedTuple

import numpy as np
from scipy import special

from nonparam.protocols import Component, Noise
from nonparam.rows import FloatArray, Sample
from nonparam.solvers.additive.coordinates import square_root
from nonparam.solvers.additive.solution import AdditiveSolution


class SmoothTest(NamedTuple):
    """A Wald test that a smooth is zero: `chi_square` on `rank` degrees of freedom."""

    label: str
    edf: float
    rank: int
    chi_square: float


def smooth_tests(solution: AdditiveSolution, dispersion: float, noise: Noise) -> list[SmoothTest]:
    """Test each smooth in the directions that its penalty leaves most free.

    Their number is the EDF of the twiced fit, rounded up. The covariance is a sandwich under
    `noise`, plus the Bayesian allowance for bias, which also offsets the choice of smoothness.
    """
    trial, influence = solution.fit.trial, solution.influence
    sampling = trial.inverse @ solution.whole.scores.root(noise)
    root = np.hstack((sampling, trial.inverse * np.sqrt(dispersion * trial.penalty)))
    twiced = 2 * influence.diagonal() - np.sum(influence * influence.T, axis=1)
    tests = []
    for smooth, span in zip(solution.model.smooths, solution.fit.coordinates.spans, strict=True):
        values = square_root(trial.model.gram[span, span])  # θ ↦ a vector as long as the curve
        rank = int(np.clip(np.ceil(twiced[span].sum() - 0.05), 1, len(values)))
        directions = np.linalg.eigh(values @ trial.inverse[span, span] @ values.T)[1][:, -rank:]
        project = directions.T @ values
        scores = np.linalg.lstsq(project @ root[span], project @ solution.fit.theta[span])[0]
        edf = float(influence.diagonal()[span].sum())
        tests.append(SmoothTest(smooth.label, edf, rank, float(scores @ scores)))
    return tests


def component_test(part: Component, sample: Sample, noise: Noise) -> SmoothTest:
    """Test any smoother's values at a few hundred rows, in their directions of largest variance."""
    order = np.lexsort([sample.x[variable.label] for variable in part.variables])
    x = sample.take(order[:: -(-len(order) // 300)]).x
    root, values = part.smoother.covariance_root(x, noise), part.smoother.predict(x)
    variances, directions = np.linalg.eigh(root @ root.T)
    rank = min(max(round(part.edf), 1), int(np.sum(variances > 1e-10 * variances[-1])))
    squares = ((values - values.mean()) @ directions[:, ::-1][:, :rank]) ** 2
    return SmoothTest(part.label, part.edf, rank, float(np.sum(squares / variances[::-1][:rank])))


def p_values(chi_square: FloatArray, df: FloatArray, df_residual: float | None) -> FloatArray:
    """Refer statistics to χ², or to F if the dispersion was estimated on `df_residual`."""
    if df_residual is None:
        return np.asarray(special.chdtrc(df, chi_square))
    return np.asarray(special.fdtrc(df, df_residual, chi_square / df))
