"""Criteria for a kernel's width on dependent rows.

Leaving out one row fails there, since its neighbours share its error, and the narrowest window
wins (Opsomer, Wang and Yang 2001). So clusters are left out whole. A series has none to leave out,
and its width is the one that comes closest to a spline that was fitted with AR(1) errors.
"""

from dataclasses import replace

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.core.criteria import CLUSTER_CV, SERIAL_MATCH
from nonparam.dependent.clusters import Clusters
from nonparam.kernel_sums.kernels import GAUSSIAN
from nonparam.kernel_sums.windows import Window
from nonparam.local.design import LocalDesign
from nonparam.local.score import Score
from nonparam.local.smoother import LocalSmoother
from nonparam.terms.kernel import KernelTerm

FOLDS = 10  # beyond so many clusters, several are left out at a time
Folds = list[tuple[IntArray, LocalDesign]]


def split(design: LocalDesign, clusters: Clusters) -> Folds:
    """Give the rows of each fold, with the design of all the others."""
    sample, folds = design.sample, []
    for rows in clusters.folds(sample, FOLDS):
        rest = np.delete(np.arange(len(sample)), rows)
        others = LocalDesign(design.variables, sample.take(rest), design.scale, design.distinct)
        if design.robustness is not None:
            others = others.reloaded(others.sample.y, design.robustness[rest])
        folds.append((rows, others))
    return folds


def left_out(smoother: LocalSmoother, folds: Folds) -> FloatArray:
    """Give each row's residual from the fit without its fold.

    Where that leaves a window empty, the nearest rows stand in.
    """
    design, window = smoother.design, smoother.window
    residuals = design.sample.y.copy()
    for rows, others in folds:
        share = window.neighbours * others.candidates / design.candidates
        fewer = replace(window, neighbours=int(np.ceil(share)))
        held = design.sample.take(rows)
        fitted = LocalSmoother(others, fewer, smoother.degree).predict(held.x)
        if (empty := np.isnan(fitted)).any():
            nearest = Window(GAUSSIAN, neighbours=min(3, others.candidates))
            fitted[empty] = LocalSmoother(others, nearest, 0).predict(held.take(empty).x)
        residuals[rows] -= fitted
    return residuals


class LeaveClusters(Score):
    """The mean squared error in the clusters that are left out."""

    def __init__(
        self, clusters: Clusters, options: KernelTerm, design: LocalDesign, criterion: str
    ) -> None:
        super().__init__(options, design, "gcv")
        self.criterion, self._clusters = CLUSTER_CV, clusters
        self._folds = split(design, clusters)

    def __call__(self, value: float, rescaled: LocalDesign | None = None) -> float:
        folds = split(rescaled, self._clusters) if rescaled else self._folds
        residuals = left_out(self._smoother(value, rescaled or self.design), folds)
        return float(np.mean(self.design.sample.weights * residuals**2))


class Match(Score):
    """The mean squared distance from the fit to a `target` at the rows, up to a constant."""

    def __init__(
        self, target: FloatArray, options: KernelTerm, design: LocalDesign, criterion: str
    ) -> None:
        super().__init__(options, design, "gcv")
        self.criterion, self._target = SERIAL_MATCH, target

    def __call__(self, value: float, rescaled: LocalDesign | None = None) -> float:
        design = rescaled or self.design
        gaps = self._smoother(value, design).fitted(design.sample) - self._target
        return float(np.cov(gaps, aweights=design.sample.w, ddof=0))
