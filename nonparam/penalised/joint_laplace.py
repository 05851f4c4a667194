"""Choose the smoothness of a mean and a scale by one Laplace approximation, as mgcv does.

That takes the observed information of both together (Wood, Pya and Säfken 2016). Let s, o and o′
be a row's score in the mean's η, its observed information and the slope of that, each of which is
proportional to 1/σ². With u = log σ, the mixed derivatives of −ℓ are

    ∂η∂u: 2s        ∂η²∂u: −2o        ∂η∂u²: −4s
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import block_diag

from nonparam._numerics.arrays import FloatArray
from nonparam.data.rows import Sample
from nonparam.families.spread import Spread
from nonparam.penalised.coordinates import Coordinates
from nonparam.penalised.expansion import Expansion, Request
from nonparam.penalised.matrix import DesignMatrix
from nonparam.penalised.model import Likelihood, Model
from nonparam.penalised.newton import Step, converge, first_step
from nonparam.penalised.smoothness import Tuner
from nonparam.penalised.working import WorkingModel

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class JointLikelihood(Likelihood):
    """The likelihood of a `sample`, under its prior weights, near the fits `mean` and `scale`.

    Its θ is the mean's and then the scale's. `rows` has the design of each.
    """

    sample: Sample
    spread: Spread
    mean: Step
    scale: Step
    rows: "tuple[csr_array, csr_array]"

    def first_step(self, model: Model, guess: FloatArray | None) -> Step:
        """Start from the two fits, with their coordinates side by side."""
        one, other = self.mean.coordinates, self.scale.coordinates
        size, count = len(self.mean.theta), len(one.penalties)
        at = replace(
            one,
            design=DesignMatrix([smooth.block for smooth in model.smooths]),
            transform=block_diag(one.transform, other.transform),
            spans=one.spans + _shifted(other.spans, size),
            modes=one.modes + other.modes,
            penalties=block_diag(one.penalties, other.penalties),
            penalty_spans=one.penalty_spans + _shifted(other.penalty_spans, count),
            total_weight=len(self.sample),
        )
        theta = np.append(self.mean.theta, self.scale.theta)
        expansion = self.expand(at, theta, Request())
        working = WorkingModel(expansion.products, theta, at.penalties)
        tuner = Tuner(model, at, working, expansion.rows, guess)
        trial = tuner.at(tuner.start)
        return Step(
            model, at, working.gram.copy(), expansion, tuner, trial, trial.theta, trial.root
        )

    def expand(self, at: Coordinates, theta: FloatArray, request: Request) -> Expansion:
        (first, second), y, spread = self.rows, self.sample.y, self.spread
        family, cut, count = spread.centre, first.shape[1], len(y)
        coefficients, offset = at.transform @ theta, self.sample.offset
        eta = first @ coefficients[:cut] + (0 if offset is None else offset)
        u = second @ coefficients[cut:]
        with np.errstate(all="ignore"):  # a step too far shows as a deviance that isn't finite
            w = self.sample.weights * np.exp(-2 * u)
            mean = family.scores(y, eta, w)
            sizes = spread.sizes(y, mean.mean, self.sample.weights)
            scale = spread.scores(sizes, u, np.ones(count))
            densities = spread.log_density(replace(self.sample, w=w), mean.mean)
        # About the first fit, so that the deviance is of the size of n in any units.
        deviance = count - 2 * float(densities.sum()) - self._level
        products = np.zeros((len(theta) + 1,) * 2)
        if not np.isfinite(deviance):
            return Expansion(products, np.inf, count)

        own, other = family.curvature(y, eta, mean), spread.curvature(sizes, u, scale)
        weights = mean.information, 0 * u, scale.information
        if request.observed:
            weights = own.observed, 2 * mean.score, other.observed
        top, corner, bottom = (
            (left.T @ right.multiply(values[:, None]).tocsr()).toarray()
            for left, right, values in zip(
                (first, first, second), (first, second, second), weights, strict=True
            )
        )
        information = np.block([[top, corner], [corner.T, bottom]])
        score = np.append(mean.score @ first, scale.score @ second) @ at.transform
        products[:-1, :-1] = at.transform.T @ information @ at.transform
        products[-1, :-1] = products[:-1, -1] = score
        products[-1, -1] = abs(deviance) + count  # which need only exceed all that a step can gain
        if request.root is None:
            return Expansion(products, deviance, count)

        aa, ab, bb = np.zeros((3, count))  # each row's covariance of η and u
        for direction in request.root.T:
            a, b = first @ direction[:cut], second @ direction[cut:]
            aa, ab, bb = aa + a * a, ab + a * b, bb + b * b
        along_eta = own.slope * aa - 4 * own.observed * ab - 4 * mean.score * bb
        along_u = other.slope * bb - 2 * own.observed * aa - 8 * mean.score * ab
        tilt = np.append(along_eta @ first, along_u @ second) @ at.transform
        return Expansion(products, deviance, count, tilt)

    @cached_property
    def _level(self) -> float:
        sample = self.mean.model.rows.pilot
        mu = self.spread.centre.mean(self.mean.predictor)
        return -2 * float(self.spread.log_density(sample, mu).sum())


def _shifted(spans: tuple[slice, ...], by: int) -> tuple[slice, ...]:
    return tuple(slice(span.start + by, span.stop + by) for span in spans)


def joint_reml(sample: Sample, mean: Step, scale: Step) -> Step:
    """Converge from two fits that are near the maximum."""
    fits, spread = (mean, scale), scale.model.family.given(scale.model.rows.pilot)
    assert isinstance(spread, Spread)
    first, second = (
        fit.coordinates.design.sparse(fit.model.rows.pilot.x, len(sample)) for fit in fits
    )
    smooths = tuple(
        replace(smooth, lam=smooth.lam and tuple(np.exp(fit.trial.log_lam[span])))
        for fit in fits
        for smooth, span in zip(fit.model.smooths, fit.coordinates.penalty_spans, strict=True)
    )
    likelihood = JointLikelihood(sample, spread, mean, scale, (first, second))
    model = replace(
        scale.model, linear=(), smooths=smooths, criterion="reml", likelihood=likelihood
    )
    return converge(first_step(model, np.append(mean.trial.log_lam, scale.trial.log_lam)))
