"""Stirling's series, with which ratios of huge gamma functions keep their digits."""

import numpy as np
from scipy import special

from nonparam._numerics.arrays import FloatArray

_SERIES_FROM = 15.0  # where five terms reach the rounding error
_SHIFTS = 8  # after which the series for a polygamma function has nine digits


def stirling_error(x: FloatArray | float) -> FloatArray:
    """Give log Γ(x) − (x − ½) log x + x − ½ log 2π (Abramowitz and Stegun 1964, 6.1.41)."""
    small, u = np.minimum(x, _SERIES_FROM), 1 / np.maximum(x, _SERIES_FROM)
    v = u * u
    series = u * (1 / 12 - v * (1 / 360 - v * (1 / 1260 - v * (1 / 1680 - v / 1188))))
    exact = special.gammaln(small) - (small - 0.5) * np.log(small) + small - np.log(2 * np.pi) / 2
    return np.where(small < _SERIES_FROM, exact, series)


def polygamma(order: int, x: FloatArray) -> FloatArray:
    """Give ψ′(x) or ψ″(x), many times faster than scipy (Abramowitz and Stegun 1964, 6.4)."""
    near = np.zeros(np.shape(x))
    for shift in range(_SHIFTS):
        u = 1 / (x + shift)
        near += u * u if order == 1 else u * u * u
    u = 1 / (x + _SHIFTS)
    v = u * u
    if order == 1:
        return near + u + v / 2 + u * v * (1 / 6 - v * (1 / 30 - v * (1 / 42 - v / 30)))
    return -2 * near - v * (1 + u + v * (1 / 2 - v * (1 / 6 - v * (1 / 6 - v * 3 / 10))))


def stirling_slopes(x: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Give the first three derivatives of `stirling_error` along log x."""
    # R(x) − R(x + k) is elementary, so step up to where the series holds.
    count, is_small = (
        np.ceil(max(_SERIES_FROM - np.fmin.reduce(x, initial=_SERIES_FROM), 0)),
        x < _SERIES_FROM,
    )
    sums, steps = np.zeros((3, len(x))), count * is_small
    for step in np.arange(count):
        u = is_small / (x + step)
        sums += u, u * u, u * u * u
    u = 1 / (x + steps)
    v = u * u
    # The derivatives in x of log Γ(x) − (x − ½) log x + x.
    gap, inverse = np.log1p(steps / x), 1 / x
    first = (
        gap + (inverse - u) / 2 - sums[0] - v * (1 / 12 - v * (1 / 120 - v * (1 / 252 - v / 240)))
    )
    second = (u - inverse) + (v - inverse**2) / 2 + sums[1]
    second += u * v * (1 / 6 - v * (1 / 30 - v * (1 / 42 - v / 30)))
    third = (inverse**2 - v) + (inverse * inverse**2 - u * v) - 2 * sums[2]
    third -= v * v * (1 / 2 - v * (1 / 6 - v * (1 / 6 - v * 3 / 10)))
    first, second, third = x * first, x**2 * second, x * x**2 * third
    return first, first + second, first + 3 * second + third
