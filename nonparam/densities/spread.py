"""The centre and spread of a column, from sums over partitions."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.data.rows import Rows, Sample, sum_of_squares
from nonparam.errors import NonparamError

NORMAL_IQR = 1.349  # 2Φ⁻¹(¾), rounded as in R's bw.SJ
MAX_EXTENT = 1e140  # so that a sum of squares stays within the floats
QUARTILES = (0.25, 0.75)
_ROUNDING = 4 * math.ulp(1.0)
_BRACKET_ROWS = 2**15  # these place a quantile to about 1%, so that few rows need be sorted


@dataclass(frozen=True)
class Spread:
    """What bandwidth rules ask of a column. `n` is Kish's effective size, (Σw)² / Σw²."""

    n: float
    sd: float
    quartiles: tuple[float, float]

    @property
    def centre(self) -> float:
        """A point in the body of the data, wherever the outliers are."""
        return sum(self.quartiles) / 2

    def scale(self, normal_iqr: float = NORMAL_IQR) -> float:
        """Give the smaller of the sd and the rescaled IQR, or the sd if the quartiles are tied."""
        low, high = self.quartiles
        return self.sd if is_point(low, high) else min(self.sd, (high - low) / normal_iqr)


def is_point(low: float, high: float) -> bool:
    """Tell whether two values differ by rounding at most."""
    return high - low <= _ROUNDING * max(abs(low), abs(high))


def require_varying(label: str, low: float, high: float) -> None:
    """Refuse to choose a bandwidth unless the data's range, `low` to `high`, has a usable size."""
    if is_point(low, high):
        raise NonparamError(
            f"{label} is constant (every value is {low:g}), so no bandwidth can be chosen from "
            "the data. Give the bandwidth as a number."
        )
    if not 1 / MAX_EXTENT < high - low < MAX_EXTENT:
        raise NonparamError(
            f"{label} runs from {low:g} to {high:g}, too extreme a range to square. Rescale it."
        )


def standard_deviation(x: FloatArray) -> float:
    """Give the sample standard deviation of two or more values."""
    return math.sqrt(sum_of_squares(x, None, float(x.sum()) / len(x)) / (len(x) - 1))


def spread_of(x: FloatArray) -> Spread:
    """Describe two or more unweighted values in memory. The quartiles are R's type 7."""
    rest, start, quartiles = x.copy(), 0, []
    for p in QUARTILES:
        rank, share = divmod(p * (len(x) - 1), 1)
        at = int(rank) - start
        rest.partition(at)  # one rank at a time is the case that numpy vectorises
        low, high = float(rest[at]), float(rest[at + 1 :].min())
        quartiles.append(low if low == high else (1 - share) * low + share * high)
        rest, start = rest[at:], int(rank)
    return Spread(len(x), standard_deviation(x), (quartiles[0], quartiles[1]))


def describe(rows: Rows, label: str) -> Spread:
    """Describe a column that is not constant. Partitioning does not change the result."""
    subsample = rows.subsample.x[label]
    require_varying(label, float(subsample.min()), float(subsample.max()))
    if len(subsample) == rows.count and rows.subsample.w is None:
        return spread_of(subsample)
    origin, unit = float(subsample[0]), float(rows.subsample.weights.max())
    total, square, moment = rows.total(partial(_first_sums, label, origin, unit))
    n = max((total / unit) ** 2 / square, 2.0)
    variance = rows.total(partial(_second_sum, label, origin + moment / total)) / total
    low, high = (_quantile(rows, label, p, n, total) for p in QUARTILES)
    return Spread(n, math.sqrt(variance * n / (n - 1)), (low, high))


def _first_sums(
    label: str, origin: float, unit: float, sample: Sample
) -> tuple[float, float, float]:
    w = sample.weights
    relative = w / unit  # whose squares are in range
    return (
        float(w.sum()),
        float(relative @ sample.each(relative)),
        float(w @ (sample.x[label] - origin)),
    )


def _second_sum(label: str, mean: float, sample: Sample) -> float:
    return sum_of_squares(sample.x[label], sample.w, mean)


def _quantile(rows: Rows, label: str, p: float, n: float, total: float) -> float:
    """Average the quantile function over a window of mass 1/n: type 7 under equal weights.

    The subsample suggests a bracket, and only the values inside it are gathered.
    """
    window = np.array([p * (n - 1), p * (n - 1) + 1]) / n
    subsample = rows.subsample.take(slice(None, None, len(rows.subsample) // _BRACKET_ROWS + 1))
    order = np.argsort(subsample.x[label])
    ends = np.r_[-np.inf, subsample.x[label][order], np.inf]
    shares = np.r_[0, np.cumsum(subsample.weights[order]) / subsample.weights.sum()]
    margin = 2 / math.sqrt(len(order))  # four standard errors of a share, or more
    while True:
        low, high = ends[np.searchsorted(shares, window + np.array([-margin, margin]))]
        below, parts = rows.total(partial(_bracket, label, low, high))
        values, weights = np.concatenate(parts, axis=1)
        order = np.argsort(values)
        mass = (below + np.r_[0, np.cumsum(weights[order])]) / total
        if mass[0] <= window[0] and mass[-1] >= window[1]:
            inside = np.diff(np.clip(mass, *window))
            values = values[order]
            base = values[np.argmax(inside)]
            return float(base + (values - base) @ inside / inside.sum())
        margin *= 4


def _bracket(label: str, low: float, high: float, sample: Sample) -> tuple[float, list[FloatArray]]:
    x, w = sample.x[label], sample.weights
    below = x < low
    inside = np.flatnonzero(~below & (x <= high))
    values, which = np.unique(x[inside], return_inverse=True)
    return float(w @ below), [np.array([values, np.bincount(which, w[inside])])]
