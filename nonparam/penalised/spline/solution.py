"""A fitted smoothing spline."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.caching import cached_property
from nonparam.core.criteria import ROBUST_REML
from nonparam.core.estimate import Component, Solution, Tuning
from nonparam.core.search import Search
from nonparam.data.rows import Columns, Sample
from nonparam.data.variables import Variable
from nonparam.penalised.spline.estimate import SplineCoefficients, SplineEstimate
from nonparam.penalised.spline.spar import SparScale
from nonparam.penalised.spline.tuning import Choice, scorer


class SplineSolution(Solution):
    """The spline of `scale.system` at the λ of a `choice`."""

    is_lone_smoother = True

    def __init__(self, label: str, variable: Variable, scale: SparScale, choice: Choice) -> None:
        self._label, self._variable, self._scale, self._choice = label, variable, scale, choice
        self._system, self._lam = scale.system, choice.lam
        self._trial, curve, self._leverage_root = self._system.curves(choice.lam)
        self._estimate = SplineEstimate(variable.label, self._system, choice.lam, curve)

    @property
    def method(self) -> str:
        return "Cubic smoothing spline"

    @property
    def edf(self) -> float:
        return self._trial.edf

    @cached_property
    def variance_df(self) -> float:
        # λ dS/dλ = S² − S, so tr S² follows from the slope of tr S: a five-point difference.
        edf = [self._system.trial(self._lam * math.exp(step / 100)).edf for step in (-2, -1, 1, 2)]
        return self.edf + (8 * (edf[2] - edf[1]) - (edf[3] - edf[0])) / 0.12

    @property
    def tuning(self) -> Tuning:
        spar, size = self._scale.spar(self._lam), len(self._system.knots)
        return {self._label: {"df": self.edf, "spar": spar, "lam": self._lam, "k": size}}

    @property
    def knots(self) -> Mapping[str, tuple[FloatArray, ...]]:
        return {self._label: (self._system.knots,)}

    @property
    def chosen_by(self) -> str | None:
        return self._choice.criterion

    @property
    def details(self) -> Mapping[str, str]:
        return {"By GCV, which predicts better": self._label} if self._choice.is_rough else {}

    @property
    def components(self) -> tuple[Component, ...]:
        return (Component(self._label, (self._variable,), self.edf),)

    @property
    def coefficients(self) -> SplineCoefficients:
        return SplineCoefficients(self._label, self._estimate)

    def estimate(
        self, terms: Collection[str] | None = None, with_constant: bool = False
    ) -> SplineEstimate:
        return self._estimate

    def criterion_curve(self) -> Search:
        name = "gcv" if self._choice.is_rough else self.chosen_by or "gcv"
        formula = "reml" if name == ROBUST_REML else name
        score = scorer(self._system, formula, self._variable.label, self._choice.dispersion)
        low, high = self._system.searched
        trials = np.geomspace(min(low, self._lam), max(100 * high, self._lam), 80)
        return Search(name, "lam", trials, np.array([score(t) for t in trials]), self._lam)

    def fitted(self, sample: Sample) -> FloatArray:
        return self._estimate.predict(sample.x)

    def leverage(self, sample: Sample) -> FloatArray:
        unit = self._leverage_root.sum_of_squares(sample.x[self._variable.label])
        return unit if sample.w is None else unit * (sample.w / self._system.mean_weight)

    def kernel(self, x: Columns) -> FloatArray:
        sample, label = self._system.rows.whole("The equivalent kernel"), self._variable.label
        influence = self._system.influence(self._lam, x[label], sample.x[label])
        influence *= sample.weights / self._system.mean_weight
        return influence
