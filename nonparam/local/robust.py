"""Cleveland's robustness passes: refit with less weight on large residuals."""

from collections.abc import Callable
from typing import Protocol, Self, TypeVar

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.data.rows import Sample

# Rejected rows keep this much weight, so that a window of nothing else still has a fit.
LEAST_ROBUSTNESS = 1e-30


class Reloadable(Protocol):
    """Rows that can be given another response, and factors on their weights."""

    @property
    def sample(self) -> Sample: ...

    def reloaded(self, y: FloatArray, robustness: FloatArray | None) -> Self: ...


Design = TypeVar("Design", bound=Reloadable)


def reweighted(design: Design, passes: int, fitted: Callable[[Design], FloatArray]) -> Design:
    """Give the design for the last of so many fits."""
    for _ in range(passes - 1):
        y = design.sample.y
        robustness = bisquare_weights(y - fitted(design), rounding=1e-13 * float(np.ptp(y)))
        if robustness is None:
            break
        design = design.reloaded(y, np.maximum(robustness, LEAST_ROBUSTNESS))
    return design


def bisquare_weights(residuals: FloatArray, rounding: float = 0.0) -> FloatArray | None:
    """Give the robustness weights, or None if most residuals are zero but for rounding."""
    sizes = np.abs(residuals)
    cutoff = 6 * _median(sizes)
    if cutoff <= max(1e-7 * sizes.sum() / len(sizes), rounding):
        return None
    weights = np.square(sizes / cutoff)
    np.subtract(1, weights, out=weights)
    weights *= weights
    weights[sizes > 0.999 * cutoff] = 0.0
    weights[sizes <= 0.001 * cutoff] = 1.0
    return weights


def _median(values: FloatArray) -> float:
    """Several times faster than numpy's, which partitions twice and looks for NaN."""
    half = len(values) // 2
    parted = np.partition(values, half)
    return float(parted[half] if len(values) % 2 else (parted[half] + parted[:half].max()) / 2)
