"""Newton's method for many small generalised linear models at once, one a window.

Coefficients and their matrices have the windows along their last axis.

A window's maximum can lie at infinity, as when its responses are all zero, or against the edge of
the link's domain because of a row with next to no weight. So beyond means that no data could
tell from their limits, each row's log likelihood goes on as a parabola. Then there is always one
finite maximum, and it is the usual one whenever that keeps its means within those limits.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nonparam._numerics.arrays import BoolArray, FloatArray, IntArray
from nonparam._numerics.sweeps import invert, times
from nonparam.families.exponential import Binomial
from nonparam.families.family import Family

# Of a window's null deviance. A step that would gain less changes η by about 1e-6, and taking it
# leaves an error of the square of that.
TOLERANCE = 1e-12
MOST_STEPS = 100  # a separated window gains about one unit of η a step
_NEAR_LIMIT = 1e-13  # a mean that is as good as 0, beside the average
_NEAR_EDGE = 1e-8  # the same where the link ends there, and the curvature grows without bound
_BEYOND_DATA = 100  # times the most extreme response, past which a gamma mean is no fit at all
_LEAST_CURVATURE = 1e-3  # of the expected information, where the observed is less


class Batch(NamedTuple):
    """Weighted responses in some windows, a row a window.

    The `basis` has the axes window, column and point, or the last two if all windows share it.
    Then the points are nodes of a quadrature, whose weights may be negative.
    """

    basis: FloatArray
    mass: FloatArray
    y: FloatArray
    offset: FloatArray | None = None

    @property
    def is_shared(self) -> bool:
        return self.basis.ndim == 2

    @property
    def totals(self) -> FloatArray:
        """Each window's weight."""
        return self.mass @ np.ones(self.mass.shape[1])  # far quicker than a sum of short rows

    def link(self, theta: FloatArray) -> FloatArray:
        """Give η at each point."""
        if self.is_shared:
            return theta.T @ self.basis
        eta = (np.ascontiguousarray(theta.T)[:, None] @ self.basis)[:, 0]
        return eta if self.offset is None else eta + self.offset

    def project(self, values: FloatArray) -> FloatArray:
        """Give Σ v b."""
        return self.basis @ values.T if self.is_shared else (self.basis @ values[..., None]).T[0]

    def gram(self, values: FloatArray) -> FloatArray:
        """Give Σ v bbᵀ."""
        basis = self.basis
        if self.is_shared:
            pairs = (basis[:, None] * basis).reshape(-1, basis.shape[1])
            return np.asarray(pairs @ values.T).reshape(len(basis), len(basis), -1)
        return np.ascontiguousarray(((basis * values[:, None]) @ basis.transpose(0, 2, 1)).T)

    def take(self, windows: IntArray | BoolArray) -> "Batch":
        """Select some windows."""
        basis = self.basis if self.is_shared else self.basis[windows]
        offset = None if self.offset is None else self.offset[windows]
        return Batch(basis, self.mass[windows], self.y[windows], offset)


class Slopes(NamedTuple):
    """Each point's ∂ℓ/∂η and −∂²ℓ/∂η², and each window's deviance."""

    score: FloatArray
    curvature: FloatArray
    deviance: FloatArray


@dataclass(frozen=True)
class Likelihood:
    """A family that is followed for η between `limits`.

    `average` is the mean response, `level` its link, and `unit` its deviance for a unit of weight.
    """

    family: Family
    limits: tuple[float, float]
    average: float
    level: float
    unit: float

    @classmethod
    def of(cls, family: Family, y: FloatArray, w: FloatArray) -> "Likelihood":
        """Set the limits by the responses."""
        if isinstance(family, Binomial):  # merged rows hold proportions
            family = replace(family, whole=False)
        total = w.sum(keepdims=True)
        average = float(w @ y / total[0])
        centre = family.start(np.array([average]), total, average)
        unit = float(family.deviance(y, centre, w).sum() / total[0])
        size, link, level = float(centre[0]), family.link, float(family.link(centre)[0])
        if family.is_least_squares:
            return cls(family, (-np.inf, np.inf), average, level, unit)
        if isinstance(family, Binomial):
            means = _NEAR_LIMIT, 1 - (_NEAR_EDGE if link.name == "log" else _NEAR_LIMIT)
        elif link.name == "log":
            means = size * _NEAR_LIMIT, size / _NEAR_LIMIT
        elif link.rises:
            means = size * _NEAR_EDGE if family.is_discrete else y.min() / _BEYOND_DATA, np.inf
        else:
            means = size * _NEAR_LIMIT, np.abs(y).max() * _BEYOND_DATA
        low, high = np.sort(link(np.array(means))).tolist()
        return cls(family, (low, high), average, level, unit or 1.0)

    def inside(self, eta: FloatArray) -> FloatArray:
        """Bring η within the limits; if it is there already, give the same array."""
        low, high = self.limits
        return eta if low <= eta.min() and eta.max() <= high else np.clip(eta, low, high)

    def information(self, eta: FloatArray) -> FloatArray:
        """Give the expected information of a unit weight."""
        family, eta = self.family, self.inside(eta)
        variance = family.variance(family.mean(eta))
        return variance if family.is_canonical else family.slope(eta) ** 2 / variance

    def deviance(self, y: FloatArray, eta: FloatArray, w: FloatArray) -> FloatArray:
        """Give each row's deviance, with η brought within the limits."""
        return self.family.deviance(y, self.family.mean(self.inside(eta)), w)

    def slopes(self, batch: Batch, theta: FloatArray) -> Slopes:
        """Differentiate. A quadrature has no deviance, since its responses may be impossible."""
        family, eta = self.family, batch.link(theta)
        inside = self.inside(eta)
        mean, score, curvature = scores = family.scores(batch.y, inside, batch.mass)
        if not family.is_canonical:
            observed = family.curvature(batch.y, inside, scores).observed
            least = -np.inf if batch.is_shared else _LEAST_CURVATURE * curvature
            curvature = np.where(eta == inside, np.maximum(observed, least), curvature)
        if batch.is_shared or family.is_least_squares:
            deviance = np.zeros(len(eta))
        else:
            deviance = family.deviance(batch.y, mean, batch.mass).sum(axis=1)
        if inside is not eta:
            beyond = eta - inside
            deviance += np.sum(beyond * (curvature * beyond - 2 * score), axis=1)
            score = score - curvature * beyond
        return Slopes(score, curvature, deviance)

    def start(self, batch: Batch) -> FloatArray:
        """Give a constant near each window's mean response."""
        total = batch.totals
        theta = np.zeros((batch.basis.shape[-2], len(total)))
        mean = np.einsum("tm,tm->t", batch.mass, batch.y) / total
        theta[0] = self.family.link(self.family.start(mean, total, self.average))
        if batch.offset is not None:
            theta[0] -= np.einsum("tm,tm->t", batch.mass, batch.offset) / total
        return theta

    def maximise(
        self, batch: Batch, theta: FloatArray, most_steps: int = MOST_STEPS
    ) -> tuple[FloatArray, BoolArray]:
        """Climb from θ, cutting back any step that loses. Tells also which windows converged."""
        found, active = theta.copy(), np.arange(theta.shape[1])
        converged = np.zeros(len(active), bool)
        enough = TOLERANCE * self.unit * batch.totals
        step, lowest = np.zeros_like(theta), np.full(len(active), np.inf)
        for _ in range(most_steps):
            trial = theta + step
            score, curvature, deviance = self.slopes(batch, trial)
            gradient = batch.project(score)
            newton = times(invert(batch.gram(curvature)), gradient)
            gains = (deviance <= lowest + 1e-12 * lowest + enough) | batch.is_shared
            theta, step = np.where(gains, trial, theta), np.where(gains, newton, step / 4)
            lowest = np.where(gains, deviance, lowest)
            done = gains & (np.einsum("pt,pt->t", gradient, newton) <= enough)
            done |= self.family.is_least_squares
            found[:, active], converged[active] = theta + step * done, done
            if done.all():
                break
            if 4 * done.sum() >= len(done):  # fewer would not repay the copying
                left = np.flatnonzero(~done)
                batch, theta, step = batch.take(left), theta[:, left], step[:, left]
                active, enough, lowest = active[left], enough[left], lowest[left]
        return found, converged
