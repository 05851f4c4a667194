"""The sum of a Poisson number of gamma amounts, which is the Tweedie distribution for 1 < p < 2.

The Poisson mean is λ = μ^(2−p) / φ(2 − p), and each amount has the shape α = (2 − p)/(p − 1). The
density and the distribution function are series in the number j of amounts (Dunn and Smyth 2005).
At y = μ, and with e the error of Stirling's formula, y times the density has the terms

    √α/2π · exp{−(1 + α)[j log(j/λ) + λ − j] − e(j) − e(jα)}

They fall away like a normal curve of variance λ/(1 + α). Where that is wide, every k-th term gives
the same sum to rounding error (Trefethen and Weideman 2014), so the work is bounded whatever λ is.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.stirling import stirling_error

_REACH = 8.0  # standard deviations to each side, beyond which terms are under 1e-14
_MOST_RATE = 1e15  # where Y is μ to seven digits; far beyond, adding a stride leaves j as it is
_TAIL_TERMS = 6  # more, for the long tail of a Poisson count with a small mean
_TERMS_A_DEVIATION = 2.0  # skipping then errs by exp(−32) at most, for a Poisson mean of 16
_NODE_SPACING = 0.15  # in log λ, times 3 + α: a cubic is within 1e-6 even between spikes


def _stride(rate: FloatArray, shape: float) -> FloatArray:
    return np.maximum(np.floor(np.sqrt(rate / (1 + shape)) / _TERMS_A_DEVIATION), 1)


def log_peak(log_rate: FloatArray, shape: float) -> FloatArray:
    """Give log(y × density) at y = μ, by its series."""
    rate = np.exp(log_rate.clip(-600, 60))
    stride, reach = _stride(rate, shape), _REACH * np.sqrt(rate / (1 + shape))
    first = np.maximum(np.floor(rate - reach), 1)
    count = np.max(2 * reach / stride, initial=0) + _TAIL_TERMS + 2
    j = first[:, None] + stride[:, None] * np.arange(count)
    few = j.max(initial=0) < j.size
    each = np.arange(1, j.max(initial=0) + 1) if few else j
    errors = stirling_error(each) + stirling_error(each * shape)
    excess = j - rate[:, None]
    ratios = np.log1p(excess / rate[:, None])  # log(j/λ), with its digits where j is near a large λ
    logs = (1 + shape) * (excess - j * ratios) - (errors[j.astype(np.intp) - 1] if few else errors)
    top = logs.max(axis=1)
    total = stride * np.exp(logs - top[:, None]).sum(axis=1)
    return np.asarray(top + np.log(total * np.sqrt(shape) / (2 * np.pi)))


def tabulated_log_peak(log_rate: FloatArray, shape: float) -> FloatArray:
    """Give `log_peak` from a table with cubics between its nodes, if that is less work."""
    spacing = _NODE_SPACING / (3 + shape)
    place = log_rate / spacing
    node = np.floor(place)
    if not len(node) or (size := np.ptp(node) + 4) > len(node):
        return log_peak(log_rate, shape)
    first = node.min()
    table = log_peak((first - 1 + np.arange(size)) * spacing, shape)
    before, left, right, after = table[:-3], table[1:-2], table[2:-1], table[3:]
    square, cube = (before + right) / 2 - left, (after - before) / 6 + (left - right) / 2
    line = right - left - square - cube
    cell, u = (node - first).astype(np.intp), place - node
    return np.asarray(left[cell] + u * (line[cell] + u * (square[cell] + u * cube[cell])))


@dataclass(frozen=True)
class PoissonGamma:
    """A `mean` and a Poisson `rate` for each row, and the `shape` of an amount."""

    mean: FloatArray
    rate: FloatArray
    shape: float

    def deviation(self) -> FloatArray:
        return np.asarray(self.mean * np.sqrt((1 + 1 / self.shape) / self.rate))

    def ranks(self, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        up_to = self._below(y / self.mean, self.rate)
        return np.where(y > 0, up_to, 0), up_to

    def quantile(self, p: FloatArray) -> FloatArray:
        from scipy.optimize import elementwise  # slow to import

        found = np.where(np.isnan(self.mean), np.nan, 0.0)
        rows = p > np.exp(-self.rate)
        if not rows.any():
            return found
        rate, level = self.rate[rows], p[rows]

        def miss(log_ratio: FloatArray, rate: FloatArray, level: FloatArray) -> FloatArray:
            return self._below(np.exp(log_ratio), rate) - level

        # Start from the gamma distribution with the mean and variance of the positive part.
        some = -np.expm1(-rate)
        spread = np.maximum(some * (1 + (1 + 1 / self.shape) / rate) - 1, 1e-12)
        share = np.clip(1 - (1 - level) / some, 1e-300, 1 - 1e-16)
        guess = np.log(special.gammaincinv(1 / spread, share) * spread / some + 1e-300)
        width = np.sqrt(spread) / 10
        ends = elementwise.bracket_root(miss, guess - width, guess + width, args=(rate, level))
        tolerances = {"xatol": 1e-10, "xrtol": 0}
        root = elementwise.find_root(miss, ends.bracket, args=(rate, level), tolerances=tolerances)
        found[rows] = self.mean[rows] * np.exp(np.where(root.success, root.x, guess))
        return found

    def _below(self, ratio: FloatArray, rate: FloatArray) -> FloatArray:
        """Give P(Y ≤ `ratio` × μ)."""
        rate = np.minimum(rate, _MOST_RATE)
        stride, reach = _stride(rate, self.shape), _REACH * np.sqrt(rate)
        j, last = np.maximum(np.floor(rate - reach), 1), rate + reach + 2 * _TAIL_TERMS
        total, mass, scaled = np.exp(-rate), np.exp(-rate), ratio * rate * self.shape
        while (rows := np.flatnonzero(j <= last)).size:
            k, mean = j[rows], rate[rows]
            logs = k - mean - special.xlog1py(k, (k - mean) / mean) - stirling_error(k)
            chance = stride[rows] * np.exp(logs) / np.sqrt(2 * np.pi * k)
            total[rows] += chance * special.gammainc(k * self.shape, scaled[rows])
            mass[rows] += chance
            j += stride
        return np.asarray(total / mass)
