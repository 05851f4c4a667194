"""Survival curves of a Cox model, S(t | x) = exp(−Λ₀(t) exp η), and their bands.

Λ₀ adds up the jumps aⱼ = vⱼ / Rⱼ of the events until t, where Rⱼ is the risk that Efron's
likelihood has event j face. With x̄ⱼ the mean row of that risk set, Tsiatis (1981) gives

    var log Λ(t | x) = Σ (aⱼ / Rⱼ) / Λ₀² + var[(x − Σ aⱼx̄ⱼ / Λ₀)ᵀθ]

Bands are made for log Λ, so they stay between 0 and 1.
"""

from dataclasses import dataclass

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.caching import cached_property
from nonparam.data.rows import Sample
from nonparam.families.risk_sets import STRATUM
from nonparam.inference.functional import Reference
from nonparam.inference.hazards import HazardModel
from nonparam.inference.question import Question


@dataclass(frozen=True, eq=False)
class SurvivalCurves:
    """Values with a row for each of the `targets`, and a column for each of the `times`.

    They are NaN after the last follow-up of a target's stratum, or if it had no fitted rows.
    """

    model: HazardModel
    targets: Sample
    times: FloatArray

    @cached_property
    def strata(self) -> IntArray:
        """Each target's stratum, or −1 if no fitted row was in it."""
        targets = self.targets
        if STRATUM in targets.tags:
            return targets.tags[STRATUM].astype(np.intp)
        return self.model.follow_up.stratum(targets.x, len(targets))

    @cached_property
    def _ranges(self) -> tuple[IntArray, IntArray]:
        """The event times that each value sums over: from the first to before the second."""
        steps = self.model.baseline
        present, place = np.unique(self.strata, return_inverse=True)
        first, last = (
            steps.strata.searchsorted(present),
            steps.strata.searchsorted(present, "right"),
        )
        ends = np.empty((len(present), len(self.times)), np.intp)
        for row, start, stop in zip(ends, first, last, strict=True):
            row[:] = start + steps.times[start:stop].searchsorted(self.times, "right")
        return first[place, None], ends[place]

    def _until(self, values: FloatArray) -> FloatArray:
        """Add up a value for each event time, until each time in each target's stratum."""
        first, ends = self._ranges
        running = np.append(0, values.cumsum())
        return np.asarray(running[ends] - running[first])

    @cached_property
    def cumulative_hazard(self) -> FloatArray:
        """Λ(t | x)."""
        model, steps = self.model, self.model.baseline
        followed = np.append(steps.last, -np.inf)  # the last is for unknown strata
        eta = Question(model, on_link_scale=True).predict(self.targets)
        risk = model.family.mean(eta - steps.levels[self.strata])
        is_known = self.times <= followed[self.strata, None]
        return np.where(is_known, self._until(steps.increments) * risk[:, None], np.nan)

    @property
    def values(self) -> FloatArray:
        """S(t | x)."""
        return np.exp(-self.cumulative_hazard)

    def band(self, level: float) -> dict[str, FloatArray]:
        """Give `fit`, `se`, `lower` and `upper`."""
        solution, errors = self.model.solution, self.model.errors()
        steps, root = self.model.baseline, solution.covariance.root(errors)
        baseline = self._until(steps.increments)
        baseline[baseline == 0] = np.inf  # before the first event nothing is in doubt
        variance = self._until(steps.variances) / baseline**2
        if len(self.targets) and root.size:
            own = solution.basis_estimate().times(self.targets.x, root)
            for column, shifts in zip(own.T, self.model.baseline_shifts(root), strict=True):
                variance += (column[:, None] - self._until(shifts) / baseline) ** 2
        total, se = self.cumulative_hazard, np.sqrt(variance)
        with np.errstate(over="ignore"):
            factor = np.minimum(np.exp(Reference(errors).quantile(level) * se), 1e100)
        return {
            "fit": self.values,
            "se": self.values * total * se,
            "lower": np.exp(-total * factor),
            "upper": np.exp(-total / factor),
        }
