"""Weigh AR(1) errors against a trend that is rough in some stretches and smooth in others.

A spline with one λ fits a chirp or a few peaks badly, and AR(1) errors then win by default. But
errors are correlated everywhere, and a trend need not be rough everywhere. So the series is cut
into stretches, each with a spline of its own smoothness. In the cosine transform of a stretch the
coefficient at frequency ω is nearly independent of the others (Whittle 1953), with the variance

    σ² ((1 + ρ) / (1 − 2ρ cos ω + ρ²) + (κ / ω)⁴),

where the spline passes the frequencies up to κ. Averaging the likelihood over each stretch's κ,
and over ρ > 0, gives a Bayes factor against ρ = 0.
"""

import math

import numpy as np
from scipy.special import logsumexp

from nonparam._numerics.arrays import FloatArray

RHOS = np.append(np.arange(10) / 10, 0.97)
CUTOFFS = 12  # values of κ, even in its log, from the stretch's slowest wave to the fastest
STRAIGHT = 0.3  # the prior chance that a stretch has no bend
SCALE_STEPS = 10  # of the EM algorithm for σ², each of which gains about a digit


def log_bayes_factor(errors: FloatArray) -> float:
    """Give twice the log of the evidence for correlation, from residuals in order of time."""
    from scipy.fft import dct  # slow to import

    # As the series grows, so do both the number of stretches and their length. They overlap by
    # half, so that no feature falls between two, and each counts for about half.
    count = max(round(math.sqrt(len(errors)) / 2), 2)
    length = len(errors) // count
    starts = np.linspace(0, len(errors) - length, 2 * count - 1).astype(np.intp)
    stretches = errors[starts[:, None] + np.arange(length)] / np.abs(errors).max()
    power = dct(stretches, norm="ortho")[:, 1:] ** 2

    omega, rho = np.pi * np.arange(1, length) / length, RHOS[:, None]
    cutoffs = np.append(0, np.geomspace(omega[0], 2.5, CUTOFFS))[:, None]
    noise = (1 + rho) / (1 - 2 * rho * np.cos(omega) + rho**2)
    spectra = noise[:, None] + (cutoffs / omega) ** 4  # by ρ, κ and ω
    squares = (1 / spectra) @ power.T  # by ρ, κ and stretch
    prior = np.log(np.append(STRAIGHT, np.full(CUTOFFS, (1 - STRAIGHT) / CUTOFFS)))
    base = (prior - np.log(spectra).sum(axis=2) / 2)[..., None]

    scale = np.full((len(RHOS), 1, 1), np.mean(power[:, length // 2 :]) + 1e-300)
    for _ in range(SCALE_STEPS):
        logs = base - (squares / scale + len(omega) * np.log(scale)) / 2
        totals = logsumexp(logs, axis=1, keepdims=True)
        scale = np.sum(np.exp(logs - totals) * squares, axis=(1, 2), keepdims=True) / power.size
    plain, *correlated = totals.sum(axis=(1, 2)) * count / len(starts)
    return 2 * float(logsumexp(correlated) - math.log(len(correlated)) - plain)
