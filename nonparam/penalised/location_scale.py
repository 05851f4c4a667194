"""Fit a mean and a scale together, by turns.

Given σ, the mean is an ordinary model with weights w/σ². Given the mean, log σ is an ordinary model
of the residuals' sizes. The two have no expected information in common, so Newton steps by turns
soon reach the joint maximum (Smyth 1989), and each part has all that any additive model has.

A flexible mean draws near its rows, which would leave σ too small. So where smoothness is chosen,
a row of leverage h has its size divided by √(1 − h), and counts 1 − h times. That is REML for the
scale (Smyth and Verbyla 1999).
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.progress import track
from nonparam.data.rows import MemoryRows, Sample
from nonparam.errors import NonparamError, warn
from nonparam.families.spread import PRIOR, Spread, TSpread
from nonparam.penalised.fitting import has_grown, threads_for
from nonparam.penalised.joint_laplace import joint_reml
from nonparam.penalised.model import Model
from nonparam.penalised.newton import NEAR, Step, converge, first_step, follow, held
from nonparam.penalised.review import review
from nonparam.penalised.solution import AdditiveSolution
from nonparam.penalised.spline.default import REVIEWS

MOST_TURNS = 200
# Squared lengths of a turn, in standard errors.
SETTLED, EXACT = 1e-3, 1e-13  # with smoothness to choose, and without
LEAST_SIZE = 1e-7  # of the mean size: weights that differ by more than its square lose their digits
LEAST_LEFT = 1e-6  # of a row, for 1 − h


class Pair(NamedTuple):
    """The latest steps for the mean and for the scale."""

    mean: Step
    scale: Step


def fit_location_scale(mean: Model, scale: Model) -> Pair:
    """Fit both models, given with the prior weights, and review them as `fit_additive` does."""
    is_tuned = mean.is_untuned or scale.is_untuned
    is_laplace = "reml" in (mean.criterion, scale.criterion)
    turns = _Turns(mean.rows.pilot, scale.rows.pilot, adjusted=is_tuned and not is_laplace)
    with threads_for(mean), threads_for(scale):
        pair, reviews = turns.settle(turns.start(mean, scale), NEAR), 0
        while reviews < REVIEWS:
            (first, again), (second, too) = map(turns.reviewed, pair)
            has_more = len(first.theta) + len(second.theta) > sum(len(fit.theta) for fit in pair)
            pair, reviews = Pair(first, second), 0 if has_more else reviews + 1
            if not (again or too):
                break
            pair = turns.settle(pair, NEAR)
        pair = turns.settle(pair, SETTLED if is_tuned else EXACT)
        if is_laplace and _suits_laplace(pair):
            pair = turns.taken_apart(joint_reml(turns.mean, *pair), pair)
        else:
            pair = Pair(*(held(fit, fit.model, fit.theta, fit.trial.log_lam) for fit in pair))
    for name, advice in {**pair.mean.trouble, **pair.scale.trouble}.items():
        warn(f"{name}. {advice}")
    return pair


def _suits_laplace(pair: Pair) -> bool:
    """Tell whether the two parts' θ are all there is to fit, and are free to move."""
    has_shape = any(smooth.is_shaped for fit in pair for smooth in fit.model.smooths)
    return not (has_shape or pair.scale.model.family.params or pair.mean.trouble)


def spread_in(fit: Step) -> Spread:
    """Give the family of a scale's fit."""
    assert isinstance(fit.model.family, Spread)
    return fit.model.family


@dataclass(frozen=True)
class _Turns:
    """The rows of each part under the prior weights, and whether sizes are `adjusted` by h."""

    mean: Sample
    scale: Sample
    adjusted: bool

    def start(self, mean: Model, scale: Model) -> Pair:
        """Fit the mean as if the scale were constant, and then each part to the other."""
        first = converge(first_step(mean), roughly=True)
        spread = scale.family
        assert isinstance(spread, Spread)
        if isinstance(spread, TSpread):
            spread = replace(spread, params=first.model.family.params[1:])
        rows = self.sizes(first, spread)
        second = converge(self._opened(replace(scale, rows=rows, family=spread)), roughly=True)
        return Pair(follow(first, self.weighted(first.model, second), afresh=True), second)

    def weighted(self, mean: Model, scale: Step) -> Model:
        """Give the mean's model its weights w/σ²."""
        sigma = np.exp(scale.predictor)
        if not sigma.min() > 3 * LEAST_SIZE * scale.model.rows.pilot.y.mean():
            raise _vanishing()
        sample = replace(self.mean, w=self.mean.weights / sigma**2)
        return replace(mean, rows=MemoryRows(sample), family=spread_in(scale).mean_family)

    def sizes(self, mean: Step, spread: Spread) -> MemoryRows:
        """Give the scale's rows, whose response is the size of the mean's residuals."""
        y, prior, left = self.mean.y, self.mean.weights, None
        sizes = spread.sizes(y, mean.model.family.mean(mean.predictor), prior)
        if not sizes.max() > 1e-13 * spread.sizes(y, 2 * y, prior).max():
            raise _vanishing()
        if self.adjusted:
            leverage = AdditiveSolution(mean).leverage(mean.model.rows.pilot)
            left = np.maximum(1 - leverage, LEAST_LEFT)
            sizes /= np.sqrt(left)
        sizes = np.maximum(sizes, LEAST_SIZE * sizes.mean())
        tags = {**self.scale.tags, PRIOR: prior}
        return MemoryRows(replace(self.scale, y=sizes, w=left, tags=tags))

    def settle(self, pair: Pair, tolerance: float) -> Pair:
        """Take turns until neither part moves by more than the `tolerance`."""
        mean, scale = pair
        for _ in track(range(MOST_TURNS), "Fitting"):
            if mean.trouble or scale.trouble:
                return Pair(mean, scale)
            scale = follow(scale, replace(scale.model, rows=self.sizes(mean, spread_in(scale))))
            moved = scale.length
            scale = converge(scale, roughly=True) if moved > NEAR else scale
            mean = follow(mean, self.weighted(mean.model, scale))
            if max(moved, mean.length) <= tolerance:
                return Pair(mean, scale)
            mean = converge(mean, roughly=True) if mean.length > NEAR else mean
        advice = "The mean and the scale did not settle. Try fewer terms, or a fixed df for one."
        return Pair(replace(mean, trouble={"Not converged": advice}), scale)

    def reviewed(self, fit: Step) -> tuple[Step, bool]:
        """Review one part, and tell whether it is worth reviewing again."""
        model, again = review(fit)
        if has_grown(model, fit.model):
            return converge(self._opened(model, fit.trial.log_lam), roughly=True), True
        return fit if model is fit.model else fit.retuned(model), again

    def taken_apart(self, joint: Step, pair: Pair) -> Pair:
        """Put each part at its share of a joint fit."""
        thetas = np.split(joint.theta, [len(pair.mean.theta)])
        log_lams = np.split(joint.trial.log_lam, [len(pair.mean.trial.log_lam)])
        mean, scale = (replace(fit, theta=theta) for fit, theta in zip(pair, thetas, strict=True))
        sized = replace(scale.model, rows=self.sizes(mean, spread_in(scale)))
        mean = held(mean, self.weighted(mean.model, scale), mean.theta, log_lams[0])
        return Pair(
            replace(mean, trouble=joint.trouble), held(scale, sized, scale.theta, log_lams[1])
        )

    def _opened(self, model: Model, guess: FloatArray | None = None) -> Step:
        """Start a part. Its terms are centred by the prior weights, as in any other model."""
        sample = model.rows.pilot
        prior = np.ones(len(sample)) if isinstance(model.family, Spread) else self.mean.weights
        even = replace(sample, w=prior * (sample.weights.sum() / prior.sum()))
        fit = first_step(replace(model, rows=MemoryRows(even)), guess)
        return follow(fit, replace(fit.model, rows=model.rows), afresh=True)


def _vanishing() -> NonparamError:
    return NonparamError(
        "The scale falls to zero, because the mean passes through all the rows of some level or "
        "region. Merge such levels, leave those rows out, or give the scale fewer terms."
    )
