"""Standard errors and bands for any linear smoother."""

from typing import NamedTuple

import numpy as np
from scipy import special

from nonparam._numerics.arrays import FloatArray
from nonparam.core.protocols import Smoother
from nonparam.data.rows import Columns
from nonparam.inference.noise import ConstantNoise, LocalNoise

_DRAWS = 10_000
# A companion sees about 70% of the bias at a sharp bend, and none where its estimate happens to
# cross zero. These two weights make up for that; they were set by simulation.
_SEEN_BIAS, _UNSEEN_BIAS = 2.0, 0.1


class Band(NamedTuple):
    """An estimate, its standard error, and the half-width of its band."""

    fit: FloatArray
    se: FloatArray
    margin: FloatArray


def band(
    smoother: Smoother,
    x: Columns,
    noise: ConstantNoise | LocalNoise,
    *,
    level: float = 0.95,
    deriv: int = 0,
    allow_for_bias: bool = True,
    across: Columns | None = None,
    new_variance: FloatArray | None = None,
) -> Band:
    """Give a pointwise band, or one that holds at all the points of `across` at once.

    `allow_for_bias` adds to the variance a multiple of the squared bias, as estimated by the
    distance to the smoother's debiased companion. `new_variance` is that of a new observation.
    """
    fit = smoother.predict(x, deriv)
    known = np.isfinite(fit)  # an empty window has been reported once, by the prediction
    variance = np.full(len(fit), np.nan)
    if known.any():
        at = x if known.all() else {label: values[known] for label, values in x.items()}
        variance[known] = smoother.variance(at, noise, deriv)
        if allow_for_bias:
            bias = fit[known] - smoother.debiased().predict(at, deriv)
            variance[known] += _SEEN_BIAS * bias**2 + _UNSEEN_BIAS * variance[known]
    if new_variance is not None:
        variance = variance + new_variance
    quantile = _student(noise.df, (1 + level) / 2)
    if across is not None:
        largest = _largest_normal(smoother.covariance_root(across, noise, deriv), level)
        quantile = max(quantile, _student(noise.df, special.ndtr(largest)))
    se = np.sqrt(variance)
    return Band(fit, se, quantile * se)


def _student(df: float, probability: float) -> float:
    return float(special.stdtrit(min(df, 1e15), probability))


def _largest_normal(root: FloatArray, level: float) -> float:
    """Simulate the `level` quantile of max |Z|, where Z has the correlations of root × rootᵀ."""
    lengths = np.linalg.norm(root, axis=1)
    usable = lengths > 0
    if not usable.any():
        return 0.0
    unit = root[usable] / lengths[usable, None]
    values, vectors = np.linalg.eigh(unit @ unit.T)
    # The symmetric root, unlike the eigenvectors, moves smoothly with the data.
    symmetric = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    draws = np.random.default_rng(0).standard_normal((len(unit), _DRAWS), np.float32)
    return float(np.quantile(np.abs(symmetric.astype(np.float32) @ draws).max(axis=0), level))
