"""The error of Stirling's formula, with which ratios of huge gamma functions keep their digits."""

import numpy as np
from scipy import special

from nonparam._numerics.arrays import FloatArray

_SERIES_FROM = 15.0  # where five terms reach the rounding error


def stirling_error(x: FloatArray | float) -> FloatArray:
    """Give log Γ(x) − (x − ½) log x + x − ½ log 2π (Abramowitz and Stegun 1964, 6.1.41)."""
    small, u = np.minimum(x, _SERIES_FROM), 1 / np.maximum(x, _SERIES_FROM)
    v = u * u
    series = u * (1 / 12 - v * (1 / 360 - v * (1 / 1260 - v * (1 / 1680 - v / 1188))))
    exact = special.gammaln(small) - (small - 0.5) * np.log(small) + small - np.log(2 * np.pi) / 2
    return np.where(small < _SERIES_FROM, exact, series)
