"""Tests that a series is white noise.

An autoregression can mimic a season, a chirp or a few sharp peaks, and its likelihood does not
tell. Its innovations do: a season leaves them correlated (Ljung and Box 1978) or with a peak in
their periodogram (Fisher 1929), and a local feature leaves their squares correlated (McLeod and Li
1983).
"""

import numpy as np
from scipy import special

from nonparam._numerics.arrays import FloatArray

LAGS = 10  # the usual number without a season, and at most a fifth of n
LEVEL = 0.01  # of each of the three tests, so that a true autoregression passes 97 times in 100


def autocorrelations(values: FloatArray, lags: int) -> FloatArray:
    """Give the correlation with the values from 1 to `lags` places on. A NaN is a gap."""
    centred = np.nan_to_num(values - np.nanmean(values))
    centred /= np.abs(centred).max() or 1.0
    sums = [np.einsum("i,i", centred[k:], centred[: len(centred) - k]) for k in range(lags + 1)]
    return np.array(sums[1:]) / (sums[0] or 1.0)


def ljung_box(values: FloatArray, fitted: int = 0) -> float:
    """Give the p-value of the first autocorrelations, after so many were `fitted`."""
    n = int(np.count_nonzero(~np.isnan(values)))
    lags = max(min(LAGS, n // 5), fitted + 1)
    statistic = (
        n * (n + 2) * np.sum(autocorrelations(values, lags) ** 2 / (n - 1 - np.arange(lags)))
    )
    return float(special.chdtrc(lags - fitted, statistic))


def fisher_g(values: FloatArray) -> float:
    """Give the p-value of the periodogram's highest peak, by the first term of its series."""
    power = np.abs(np.fft.rfft(values)[1 : (len(values) + 1) // 2]) ** 2
    count = len(power)
    return min(float(count * (1 - power.max() / (power.sum() + 1e-300)) ** (count - 1)), 1.0)


def is_white(innovations: FloatArray) -> bool:
    """Tell whether the innovations of an AR(1) fit pass all three tests."""
    unit = innovations / (np.abs(innovations).max() or 1.0)
    return min(ljung_box(unit, 1), fisher_g(unit), ljung_box(unit**2)) > LEVEL


def is_cyclic(errors: FloatArray) -> bool:
    """Tell whether one sine wave explains some errors better than an AR(1) does.

    In a short series an AR(1) absorbs too much of a wave for its innovations to show it. The wave
    pays for its frequency as the best of n / 2, and for its other two parameters as in AIC.
    """
    n, unit = len(errors), errors / np.abs(errors).max()
    share = np.abs(np.fft.rfft(unit, 4 * n)).max() ** 2 * 2 / (n * unit @ unit)
    left = max(1 - share, 1e-9) * np.exp((2 * np.log(n / 2) + 4) / n)
    return bool(left < 1 - autocorrelations(unit, 1)[0] ** 2)
