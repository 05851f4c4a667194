"""A fitted model with kernel terms beside others."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.caching import cached_property
from nonparam.backfit.equations import Equations
from nonparam.backfit.estimate import BackfitCoefficients, BackfitEstimate
from nonparam.core.criteria import FROM_SUMS, ROBUST_REML
from nonparam.core.estimate import Component, Solution, Tuning
from nonparam.core.search import Search
from nonparam.data import checks
from nonparam.data.rows import Columns, MemoryRows, Sample, without_offset
from nonparam.errors import NonparamError
from nonparam.local.fitting import fit_local
from nonparam.penalised.fitting import fit_additive
from nonparam.penalised.model import Model
from nonparam.penalised.solution import AdditiveSolution
from nonparam.terms.kernel import KernelTerm

MAX_BACKFIT_MATRIX_ROWS = 6000
TUNING_ROUNDS = 4


def backfit(model: Model, terms: Sequence[KernelTerm], criterion: str | None) -> "Backfit":
    """Solve the backfitting equations, and tune each term on its partial residuals, in turn."""
    sample = without_offset(model.rows).whole("A kernel term beside other terms")
    # A criterion goes to the terms that know it, and the others keep their default.
    for_bases = criterion if model.is_untuned and criterion in FROM_SUMS else None
    for_kernels = None if for_bases == "reml" else criterion

    def fit_bases(y: FloatArray) -> AdditiveSolution:
        rows = MemoryRows(replace(sample, y=y))
        terms = replace(model, rows=rows, criterion=for_bases or ROBUST_REML)
        return AdditiveSolution(fit_additive(terms))

    curves = np.zeros((len(terms), len(sample)))
    rest = fit_bases(sample.y).fitted(sample)
    tuning = None
    for _ in range(TUNING_ROUNDS):
        smoothers = []
        for j, term in enumerate(terms):
            partial = sample.y - rest - curves.sum(axis=0) + curves[j]
            rows = MemoryRows(replace(sample, y=partial))
            smoothers.append(fit_local(term, rows, None if term.value else for_kernels))
            curves[j] = smoothers[j].fitted(sample)
        solution = Backfit(Equations(sample, smoothers, fit_bases(sample.y - curves.sum(axis=0))))
        if solution.tuning == tuning:
            break
        tuning, curves = solution.tuning, np.array([c.values for c in solution.equations.curves])
        rest = solution.fitted(sample) - curves.sum(axis=0)
    if criterion and not for_bases and not any(smoother.chosen_by for smoother in smoothers):
        raise NonparamError(f"No term's smoothness can be chosen by {criterion}: drop criterion.")
    return solution


class Backfit(Solution):
    """The solution of the backfitting equations."""

    def __init__(self, equations: Equations) -> None:
        self.equations, self.bases, self.smoothers = equations, equations.bases, equations.smoothers

    @property
    def method(self) -> str:
        return "Additive model by backfitting"

    def estimate(
        self, terms: Collection[str] | None = None, with_constant: bool = False
    ) -> BackfitEstimate:
        labels = [smoother.options.label for smoother in self.smoothers]
        places = tuple(j for j, label in enumerate(labels) if terms is None or label in terms)
        return BackfitEstimate(
            self.equations, self.bases.basis_estimate(terms), places, terms is None
        )

    def fitted(self, sample: Sample) -> FloatArray:
        return np.array(self.equations.fitted)

    def leverage(self, sample: Sample) -> FloatArray:
        equations, w = self.equations, sample.weights
        kernels = sum(s.leverage(equations.sample) - w / w.sum() for s in self.smoothers)
        return np.asarray(kernels + w * np.sum(equations.left * equations.pulls, axis=1))

    def kernel(self, x: Columns) -> FloatArray:
        """Solve the equations exactly, for every unit response at once."""
        sample, count = self.equations.sample, len(self.smoothers)
        what, remedy = (
            "rows × kernel terms for a backfit's weights",
            "Use s() for the kernel terms.",
        )
        checks.within_limit(what, len(sample) * count, MAX_BACKFIT_MATRIX_ROWS, remedy)
        shares, identity = sample.weights / sample.weights.sum(), np.eye(len(sample))
        at_rows = np.array([smoother.kernel(sample.x) for smoother in self.smoothers])
        means = (shares @ at_rows)[:, None]
        at_rows -= means
        unfitted = identity - self.bases.kernel(sample.x)
        passed = at_rows @ unfitted
        system = np.block(
            [
                [passed[j] + (j == k) * (identity - at_rows[j]) for k in range(count)]
                for j in range(count)
            ]
        )
        curves = np.linalg.solve(system, np.vstack(list(passed))).reshape(passed.shape)
        rest = identity - curves.sum(axis=0)
        at_targets = np.array([smoother.kernel(x) for smoother in self.smoothers]) - means
        return np.asarray(
            self.bases.kernel(x) @ rest + sum(at_targets @ (unfitted @ rest + curves))
        )

    @cached_property
    def _influence(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        left, pulls, w = self.equations.left, self.equations.pulls, self.equations.sample.weights
        return w @ (left * pulls), left.T * w @ left, pulls.T * w @ pulls

    @property
    def edf(self) -> float:
        return float(self._influence[0].sum() + sum(s.edf - 1 for s in self.smoothers))

    @property
    def variance_df(self) -> float:
        _, left, pulls = self._influence
        return float(np.sum(left * pulls) + sum(s.variance_df - 1 for s in self.smoothers))

    @property
    def tuning(self) -> Tuning:
        return {k: v for part in (self.bases, *self.smoothers) for k, v in part.tuning.items()}

    @property
    def details(self) -> Mapping[str, str]:
        return {
            f"{name} in {smoother.components[0].label}": text
            for smoother in self.smoothers
            for name, text in smoother.details.items()
        }

    @property
    def _first_tuned(self) -> Solution:
        parts: list[Solution] = [*self.smoothers, self.bases]
        return next((part for part in parts if part.chosen_by), parts[0])

    @property
    def chosen_by(self) -> str | None:
        return self._first_tuned.chosen_by

    def criterion_curve(self) -> Search:
        """Give the curve of the first term that was tuned, on its partial residuals."""
        return self._first_tuned.criterion_curve()

    @property
    def knots(self) -> Mapping[str, tuple[FloatArray, ...]]:
        return self.bases.knots

    @property
    def coefficients(self) -> BackfitCoefficients:
        return BackfitCoefficients(self.equations)

    @cached_property
    def components(self) -> tuple[Component, ...]:
        curves = (replace(s.components[0], edf=s.edf - 1) for s in self.smoothers)
        return (*self.bases.components, *curves)

    @property
    def droppable(self) -> list[str]:
        return self.bases.droppable + [s.components[0].label for s in self.smoothers]

    def without(self, label: str) -> "Backfit":
        kept = [s for s in self.smoothers if s.components[0].label != label]
        bases = self.bases.without(label) if len(kept) == len(self.smoothers) else self.bases
        return Backfit(Equations(self.equations.sample, kept, bases))
