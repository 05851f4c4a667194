"""What the two ways of solving a spline have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.caching import cached_property
from nonparam.bases.pieces import Pieces
from nonparam.data.ordering import Distinct
from nonparam.data.rows import Rows, Sample, sum_of_squares
from nonparam.errors import NonparamError


class Trial(NamedTuple):
    """What the criteria need to know of the fit at one λ."""

    rss: float
    edf: float
    penalised_rss: float
    log_det: float


class System(ABC):
    """A spline problem, reduced so that each λ is cheap.

    As in R, λ is for x scaled to [0, 1] and weights scaled to a mean of 1.
    """

    knots: FloatArray
    rows: Rows
    mean_weight: float
    sum_of_squares: float

    @abstractmethod
    def _solve(self, lam: float) -> tuple[Trial, FloatArray]:
        """Score one λ, and give the working array too."""

    @property
    def count(self) -> int:
        """The number of rows."""
        return self.rows.count

    @cached_property
    def _trials(self) -> dict[float, Trial]:
        return {}

    def trial(self, lam: float) -> Trial:
        """Score one λ, once."""
        if lam not in self._trials:
            self._trials[lam] = self._solve(lam)[0]
        return self._trials[lam]

    @abstractmethod
    def curves(self, lam: float) -> tuple[Trial, Pieces, Pieces]:
        """Also give the fit, and functions whose squares add to a unit weight's leverage."""

    @abstractmethod
    def coefficients(self, lam: float) -> FloatArray:
        """Give the coefficients of the B-splines on the knots."""

    @abstractmethod
    def influence(self, lam: float, targets: FloatArray, x: FloatArray) -> FloatArray:
        """Give the effect on the fit at each target of a unit w·y at each of the fitted `x`."""

    @property
    @abstractmethod
    def ratio(self) -> float:
        """R's ratio of the data's size to the penalty's, which sets the scale of `spar`."""

    @cached_property
    def _resolving(self) -> tuple[float, float]:
        """The λ that smooths over just one interval: the narrowest, and a narrow one."""
        gaps = np.sort(self.knots[1:] - self.knots[:-1]) / (self.knots[-1] - self.knots[0])
        weight = self.count / len(self.knots)
        return float(weight * gaps[0] ** 3 / 48), float(weight * gaps[len(gaps) // 5] ** 3 / 48)

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The λ beyond which the fit is unpenalised, or a line, to rounding."""
        return 1e-14 * self._resolving[0], 1e12 * self.count

    def clip(self, lam: float) -> float:
        """Keep λ within `limits`."""
        if lam < 0:
            raise NonparamError(f"The penalty λ must not be negative, not {lam:g}.")
        return min(max(lam, self.limits[0]), self.limits[1])

    @property
    def searched(self) -> tuple[float, float]:
        """The λ at which the fit is nearly unpenalised, and within 0.03 df of a line."""
        return 1e-2 * self._resolving[1], 0.1 * self.count


@dataclass(frozen=True)
class Merged:
    """Rows with each tie made one point: its smallest x, total weight and mean response."""

    sample: Sample
    within: float  # the weighted sum of squares about those means
    group: IntArray  # the number of each row's point

    @classmethod
    def of(cls, x: FloatArray, y: FloatArray, w: FloatArray, tolerance: float = 0) -> "Merged":
        """Merge the x that are equal, or round to the same multiple of `tolerance`."""
        distinct = Distinct(x, tolerance)
        total = distinct.merge(w)
        if len(total) == len(x):
            mean, within = distinct.merge(y), 0.0
        else:
            mean = distinct.merge(w * y) / np.where(total > 0, total, 1)
            within = sum_of_squares(y - mean[distinct.group], w)
        return cls(Sample({"x": distinct.points}, mean, total), within, distinct.group)
