"""A local likelihood on clustered rows.

To first order its error is a weighted sum of the rows' scores, so the jackknife of a linear
smoother applies, with each row's residual from the fit without its fold.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.caching import cached_property
from nonparam.core.estimate import VALUE, Derivative, Errors, Part, Solution, Wald
from nonparam.data.rows import Columns, Sample
from nonparam.dependent.clusters import ClusterErrors, Clusters
from nonparam.dependent.kernels import DependentEstimate
from nonparam.dependent.widths import FOLDS
from nonparam.local.likelihood.estimate import LikelihoodEstimate
from nonparam.local.likelihood.smoother import FOLD
from nonparam.local.likelihood.solution import LikelihoodSolution

if TYPE_CHECKING:
    from scipy.sparse import csc_array


def with_folds(sample: Sample, clusters: Clusters) -> Sample:
    """Tag each row with its cluster's fold."""
    numbers = np.empty(len(sample))
    for number, rows in enumerate(clusters.folds(sample, FOLDS)):
        numbers[rows] = number
    return replace(sample, tags={**sample.tags, FOLD: numbers})


@dataclass(frozen=True, eq=False, kw_only=True)
class ClusterLikelihood(LikelihoodSolution):
    """A local likelihood whose rows are tagged `with_folds`."""

    clusters: Clusters

    @cached_property
    def dependence(self) -> ClusterErrors:
        """The errors, whose residuals are scores."""
        smoother, sample = self.smoother, self.smoother.layout.sample
        family = smoother.likelihood.family
        residuals = sample.y - family.mean(smoother.without_folds())
        # They are taken at the whole fit's link, so that a wild refit cannot blow one up.
        scores = family.scores(family.mean(smoother.eta) + residuals, smoother.eta, sample.weights)
        return ClusterErrors(self.clusters, scores.score)

    def estimate(
        self, terms: Collection[str] | None = None, with_constant: bool = False
    ) -> LikelihoodEstimate:
        plain = super().estimate(terms, with_constant)
        robust = DependentEstimate(plain, plain.pulls, self.smoother.layout.sample, self.dependence)
        return _Estimate(plain.smoother, plain.base, plain.by, plain.constant, robust=robust)

    def wald(
        self, terms: Collection[str], errors: Errors, beyond: Solution | None = None
    ) -> Wald | None:
        found = super().wald(terms, errors, beyond)
        return self.dependence.joint(found, errors) if found and errors.dependent else found


@dataclass(frozen=True, eq=False, kw_only=True)
class _Estimate(LikelihoodEstimate):
    robust: DependentEstimate

    def variance(self, x: Columns, errors: Errors, deriv: Derivative = VALUE) -> FloatArray:
        return self.robust.variance(x, errors, deriv)

    def degrees(self, parts: Sequence[Part], errors: Errors) -> FloatArray | None:
        return self.robust.degrees(parts, errors)

    def root(
        self,
        x: Columns,
        errors: Errors,
        deriv: Derivative = VALUE,
        weights: "csc_array | None" = None,
    ) -> FloatArray:
        return self.robust.root(x, errors, deriv, weights)
