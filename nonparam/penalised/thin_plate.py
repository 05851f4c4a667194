"""The exact thin-plate spline as a model's only term.

Choosing λ needs only a tridiagonal form of the radial matrix, at a third of the cost of its
eigenvectors. Those wait until leverages or variances are asked for.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
from scipy.linalg import lapack, solve_triangular

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.brent import zeroin
from nonparam.bases.thin_plate import ThinPlate, plane
from nonparam.core import search as selection
from nonparam.core.protocols import Search
from nonparam.data.ordering import distinct_rows
from nonparam.data.rows import Columns, Sample, points_of
from nonparam.errors import NonparamError
from nonparam.penalised.criteria import score
from nonparam.penalised.model import Model
from nonparam.penalised.scoring import Scored, fit_scoring
from nonparam.penalised.solution import AdditiveSolution, choose_criterion


class Reduction:
    """The equations (E + λW⁻¹)α + plane = ȳ on the distinct points, in tridiagonal form."""

    def __init__(self, basis: ThinPlate, sample: Sample, count: int) -> None:
        self.count, self.level = count, float(sample.y.mean())
        self.point = distinct_rows(points_of(sample.x, basis.labels))[1]
        w, y = sample.weights / sample.weights.mean(), sample.y - self.level
        totals = np.bincount(self.point, w)
        self.root_weights, self.means = np.sqrt(totals), np.bincount(self.point, w * y) / totals
        self.within = w @ (y - self.means[self.point]) ** 2 + 1e-13 * (w @ y**2) + 1e-290
        self.radial = basis.radial(basis.knots)

        self.flat = lapack.dgeqrf(plane(basis.knots) * self.root_weights[:, None])[:2]
        matrix = (self.radial * self.root_weights).T
        matrix *= self.root_weights
        matrix = _rotate(self.flat, _rotate(self.flat, matrix, "T"), "N", side="R")[3:, 3:]
        packed, self.diagonal, above, scales, _ = lapack.dsytrd(matrix, 1, 64 * len(matrix))
        self.above = above if len(above) else np.zeros(1)
        self.bent = packed[1:, :-1], scales
        self.softness = np.maximum(lapack.dsterf(self.diagonal, self.above)[0], 0)
        self.z = _rotate(self.flat, self.root_weights * self.means, "T")[3:]
        self.z[1:] = _rotate(self.bent, self.z[1:], "T")

    def edf(self, lam: float) -> float:
        return 3 + float(np.sum(self.softness / (self.softness + lam)))

    def _solve(self, lam: float) -> FloatArray:
        return np.asarray(lapack.dptsv(self.diagonal + lam, self.above, self.z)[2])

    def score(self, criterion: str, lam: float) -> float:
        residuals = lam * self._solve(lam)
        fit, complexity = residuals @ residuals, self.edf(lam)
        if criterion == "reml":
            fit, complexity = residuals @ self.z, np.log1p(self.softness / lam).sum()
        return float(score(criterion, fit + self.within, complexity, self.count, 3, (0, np.inf)))

    def coefficients(self, lam: float) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Give the weights of the radial functions and of the plane, and the fit at the knots."""
        solved = self._solve(lam)
        solved[1:] = _rotate(self.bent, solved[1:], "N")
        radial = self.root_weights * _rotate(self.flat, np.append(np.zeros(3), solved), "N")
        bends = np.einsum("ij,j", self.radial, radial)  # not BLAS: see additive.algebra
        rest = _rotate(self.flat, self.root_weights * (self.means - bends), "T")
        flat = solve_triangular(self.flat[0][:3], rest[:3]) + np.array([self.level, 0, 0])
        return radial, flat, self.level + self.means - lam * radial / self.root_weights**2


def _rotate(
    reflectors: tuple[FloatArray, FloatArray], array: FloatArray, transpose: str, side: str = "L"
) -> FloatArray:
    """Multiply by an orthogonal matrix that LAPACK holds as reflectors."""
    if not len(array):
        return array
    return np.asarray(lapack.dormqr(side, transpose, *reflectors, array, len(array) + 1)[0])


class ExactThinPlate(AdditiveSolution):
    """The fit and its EDF come from a `Reduction`, and the rest from the general solver."""

    def __init__(self, model: Model, criterion: str | None) -> None:
        (smooth,) = model.smooths
        self.criterion = choose_criterion(model, criterion)
        self.basis = basis = cast(ThinPlate, smooth.basis)
        reduction = Reduction(basis, model.rows.pilot, model.originals)
        self._softness = reduction.softness
        top = np.log(self._softness[-1])
        grid = np.arange(max(np.log(self._softness[0] + 1e-300) - 8, top - 30), top + 14, 0.5)
        search = selection.minimise(
            lambda at: reduction.score(self.criterion, np.exp(at)), grid, self.criterion, "lam"
        )
        self._lam = float(np.exp(search.best))
        if smooth.lam is not None:
            self._lam = max(smooth.lam[0] / basis.scale**2, np.exp(max(grid[0] - 15, top - 32)))
        if smooth.df is not None:
            self._lam = _reach(reduction, smooth.df, grid, smooth.label)
        lam = (self._lam * basis.scale**2,)
        self.model = replace(model, smooths=(replace(smooth, df=None, lam=lam),))
        self.edf = reduction.edf(self._lam)
        edfs = np.array([reduction.edf(lam) for lam in np.exp(grid)])
        self._trace = self._curve(edfs, search.scores, self.edf)
        self._is_tuned = model.is_untuned
        self._radial, self._plane, at_knots = reduction.coefficients(self._lam)
        self._fitted = at_knots[reduction.point]

    @cached_property
    def fit(self) -> Scored:  # type: ignore[override]
        return fit_scoring(self.model, self.criterion)

    def predict(self, x: Columns, deriv: int = 0) -> FloatArray:
        if deriv:
            return super().predict(x, deriv)
        points = self.basis.standardise(x)
        parts = np.array_split(points, len(points) // 200 + 1)
        bends = np.concatenate([self.basis.radial(part) @ self._radial for part in parts])
        return np.asarray(bends + plane(points) @ self._plane)

    def fitted(self, sample: Sample) -> FloatArray:
        return self._fitted.copy()

    @cached_property
    def variance_df(self) -> float:
        return 3 + float(np.sum((self._softness / (self._softness + self._lam)) ** 2))

    @property
    def tuning(self) -> Mapping[str, Mapping[str, float | tuple[float, ...]]]:
        lam, k = self._lam * self.basis.scale**2, len(self.basis.knots)
        return {self.model.smooths[0].label: {"lam": lam, "df": self.edf, "k": k}}

    @property
    def details(self) -> Mapping[str, str]:
        return {}

    @property
    def chosen_by(self) -> str | None:
        return self.criterion if self._is_tuned else None

    def criterion_curve(self) -> Search:
        return self._trace


def _reach(reduction: Reduction, df: float, grid: FloatArray, label: str) -> float:
    most = reduction.edf(np.exp(grid[0]))
    if not 3 < df < most:
        raise NonparamError(
            f"{label} cannot reach df = {df:g}. Give a df above 3, a plane's, and below {most:.4g}."
        )
    log_lam = zeroin(lambda at: reduction.edf(np.exp(at)) - df, grid[0], grid[-1] + 40, 1e-12)
    return float(np.exp(log_lam))
