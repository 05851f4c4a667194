"""A fitted smoothing spline."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.bases import knots as placing
from nonparam.core.protocols import Component, Noise, Search, Smoother
from nonparam.data import checks
from nonparam.data.rows import Columns, Sample
from nonparam.data.variables import Variable
from nonparam.penalised.spline.banded import BandedSystem
from nonparam.penalised.spline.estimate import SplineEstimate
from nonparam.penalised.spline.options import MAX_KNOTS
from nonparam.penalised.spline.spar import SparScale
from nonparam.penalised.spline.system import System
from nonparam.penalised.spline.tuning import scorer


class SplineSolution:
    """A spline at one λ, as a `Solution`."""

    method = "Cubic smoothing spline"

    def __init__(
        self,
        label: str,
        variable: Variable,
        system: System,
        lam: float,
        scale: SparScale,
        chosen_by: str | None,
    ) -> None:
        self._label, self._variable, self._x = label, variable, variable.label
        self._system, self._lam, self._scale, self.chosen_by = system, lam, scale, chosen_by
        trial, self._curve, self._leverage_root = system.curves(lam)
        self.edf = trial.edf

    @cached_property
    def variance_df(self) -> float:
        # λ dS/dλ = S² − S, so tr S² follows from the slope of tr S: a five-point difference.
        edf = [self._system.trial(self._lam * math.exp(step / 100)).edf for step in (-2, -1, 1, 2)]
        return self.edf + (8 * (edf[2] - edf[1]) - (edf[3] - edf[0])) / 0.12

    @property
    def tuning(self) -> Mapping[str, Mapping[str, float]]:
        spar, size = self._scale.spar(self._lam), len(self._system.knots) + 2
        return {self._label: {"df": self.edf, "spar": spar, "lam": self._lam, "k": size}}

    @property
    def details(self) -> Mapping[str, str]:
        return {}

    @property
    def params(self) -> Mapping[str, float]:
        values = self._system.coefficients(self._lam)
        return {f"{self._label}{i}": value for i, value in enumerate(values.tolist(), 1)}

    @property
    def components(self) -> tuple[Component, ...]:
        return (Component(self._label, (self._variable,), self.edf, self),)

    def criterion_curve(self) -> Search:
        criterion = self.chosen_by or "gcv"
        score = scorer(self._system, criterion, self._x)
        low, high = self._system.searched
        trials = np.geomspace(low, max(100 * high, self._lam), 80)
        return Search(criterion, "lam", trials, np.array([score(t) for t in trials]), self._lam)

    def predict(self, x: Columns, deriv: int = 0) -> FloatArray:
        return self._curve.derivative(deriv)(x[self._x])

    def fitted(self, sample: Sample) -> FloatArray:
        return self._curve(sample.x[self._x])

    def leverage(self, sample: Sample) -> FloatArray:
        unit = self._leverage_root.sum_of_squares(sample.x[self._x])
        return unit if sample.w is None else unit * (sample.w / self._system.mean_weight)

    def kernel(self, x: Columns) -> FloatArray:
        sample = self._system.rows.whole("The equivalent kernel")
        influence = self._system.influence(self._lam, x[self._x], sample.x[self._x])
        influence *= sample.weights / self._system.mean_weight
        return influence

    @cached_property
    def _estimate(self) -> SplineEstimate:
        system = self._system
        if not isinstance(system, BandedSystem):
            # Variances need a basis. On this many knots they are right to about five digits.
            knots, count = system.knots, max(1000, int(10 * self.edf))
            if len(knots) > count:
                knots = placing.fill_gaps(placing.rank_knots(knots, count), knots)
            remedy = "Lower df, or plot with band=False."
            checks.within_limit("knots for standard errors", len(knots), MAX_KNOTS, remedy)
            system = BandedSystem(knots, self._x, system.rows)
        return SplineEstimate(system, self._lam, self._x)

    def variance(self, x: Columns, noise: Noise | None, deriv: int = 0) -> FloatArray:
        return self._estimate.variance(x, noise, deriv)

    def covariance_root(self, x: Columns, noise: Noise | None, deriv: int = 0) -> FloatArray:
        return self._estimate.covariance_root(x, noise, deriv)

    def debiased(self) -> Smoother:
        return self._estimate.debiased()
