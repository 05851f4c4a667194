"""The distribution of a response: its quantiles, prediction bands and quantile residuals.

A prediction band must also allow for the error in η. With s the noise's standard deviation on the
link scale, each end is the quantile at an η that is moved outward by z(√(s² + se²) − s). That is
exact for a normal response, and never leaves the values that the family can take.
"""

from typing import Any

import numpy as np
from scipy import special

from nonparam._numerics.arrays import FloatArray
from nonparam.core.estimate import Errors
from nonparam.data import checks
from nonparam.data.rows import Sample
from nonparam.errors import NonparamError
from nonparam.families.distributions import Distribution
from nonparam.inference.functional import Band, Reference
from nonparam.inference.model import VARIANCES, FittedModel
from nonparam.inference.question import Question

_LEAST_TAIL = 1e-15  # below which a probability beside 1 has no digits
_LATTICE = 987, 610  # points and stride, which place a probability to about 0.002
_LATTICE_ROWS = 256  # targets at a time
_SEED = 0  # so that a plot of residuals is the same each time


def check_probabilities(p: Any) -> list[float]:
    """Require one probability or several."""
    values = [checks.number("p", value) for value in np.ravel(np.asarray(p, object))]
    if not values or not all(0 < value < 1 for value in values):
        raise NonparamError(f"p must lie between 0 and 1, such as 0.9 or [0.1, 0.9], not {p}.")
    return values


def quantiles(
    model: FittedModel, p: list[float], variance: str, sample: Sample
) -> dict[float, FloatArray]:
    """Estimate the quantiles of a response at each row."""
    errors = model.errors(checks.one_of("variance", variance, VARIANCES))
    if not len(sample):
        return dict.fromkeys(p, np.empty(0))
    eta = Question(model, on_link_scale=True).predict(sample)
    w, noise = model.new_noise(sample, errors)
    between = model.solution.spread(sample.x)
    if model.family.is_least_squares:
        shape = _noise_quantiles(model, np.array(p)) if variance == "local" else special.ndtri(p)
        total = noise / w + between
        shapes = np.outer(special.ndtri(p) - shape, between / (total + 1e-300)) + shape[:, None]
        return {level: eta + z * np.sqrt(total) for level, z in zip(p, shapes, strict=True)}
    eta = np.where(np.isnan(Question(model).mean(eta)), np.nan, eta)
    law = _distribution(model, sample, eta, w, noise)
    found = np.array([law.quantile(np.full(len(eta), level)) for level in p])
    if len(new := np.flatnonzero(between)):
        parts = (values[new] for values in (eta, np.asarray(between), w, noise))
        found[:, new] = _mixture_quantiles(model, sample.take(new), p, *parts)
    return dict(zip(p, found, strict=True))


def _mixture_quantiles(
    model: FittedModel,
    sample: Sample,
    p: list[float],
    eta: FloatArray,
    variance: FloatArray,
    w: FloatArray,
    noise: FloatArray,
) -> FloatArray:
    """Give quantiles of the response where η is normal with some `variance`, as in a new group.

    They are those of the responses at a Fibonacci lattice of ranks, of η and of the noise.
    """
    (count, stride), found = _LATTICE, np.empty((len(p), len(eta)))
    normals = special.ndtri((np.arange(count) + 0.5) / count)
    ranks = (np.arange(count) * stride % count + 0.5) / count
    for rows in np.array_split(np.arange(len(eta)), -(-len(eta) // _LATTICE_ROWS)):
        each = rows.repeat(count)
        moved = eta[each] + np.outer(np.sqrt(variance[rows]), normals).ravel()
        if model.family.link.positive:
            moved = np.maximum(moved, 1e-12 * eta[each])
        law = _distribution(model, sample.take(each), moved, w[each], noise[each])
        values = law.quantile(np.tile(ranks, len(rows))).reshape(-1, count)
        found[:, rows] = np.quantile(values, p, axis=1, method="inverted_cdf")
    return found


def chances(model: FittedModel, sample: Sample) -> dict[Any, FloatArray]:
    """Give the chance of each of an ordinal response's levels."""
    return model.family.probabilities(Question(model, on_link_scale=True).predict(sample))


def _noise_quantiles(model: FittedModel, p: FloatArray) -> FloatArray:
    """Give the standardised residuals' order statistics at (n + 1)p, with normal tails beyond."""
    shape = model.noise_shape
    ranks = np.clip((shape.count + 1) * p, 1, shape.count)
    return np.asarray(shape.at(ranks) + special.ndtri(p) - special.ndtri(ranks / (shape.count + 1)))


def band(
    question: Question, sample: Sample, found: Band, errors: Errors, level: float
) -> dict[str, FloatArray]:
    """Turn a band for η into one for a new response."""
    model, family = question.model, question.model.family.given(sample)
    fit = question.mean(found.fit)
    eta = np.where(np.isnan(fit), np.nan, found.fit)
    w, noise = model.new_noise(sample, errors, level)
    z = Reference(errors).quantile(level)
    spread = _distribution(model, sample, eta, w, noise).deviation()
    slope = np.abs(family.slope(eta))
    s = spread / np.maximum(slope, 1e-150)
    shift = (
        z * found.se**2 / (np.hypot(s, found.se) + s + 1e-300) * (1 if family.link.rises else -1)
    )
    ends = []
    for side in (-1, 1):
        moved = eta + side * shift
        if family.link.positive:  # such a link folds over at zero, so the band stops there
            moved = np.maximum(moved, 1e-12 * eta)
        law = _distribution(model, sample, moved, w, noise)
        ends.append(
            law.quantile(np.full(len(eta), special.ndtr(side * z)).clip(0, 1 - _LEAST_TAIL))
        )
    variance = found.se**2 + (between := model.solution.spread(sample.x))
    if len(new := np.flatnonzero(between)):
        tail = float(special.ndtr(-z))
        parts = (values[new] for values in (eta, variance, w, noise))
        tails = _mixture_quantiles(model, sample.take(new), [tail, 1 - tail], *parts)
        ends[0][new], ends[1][new] = tails
    return {
        "fit": fit,
        "se": np.hypot(spread, slope * np.sqrt(variance)),
        "lower": ends[0],
        "upper": ends[1],
    }


def _distribution(
    model: FittedModel, sample: Sample, eta: FloatArray, w: FloatArray, noise: FloatArray
) -> Distribution:
    family = model.family.given(sample)
    law = family.distribution(family.location(eta), w, noise)
    if law is None:
        raise NonparamError(f"The {family.name} family gives no distribution for a new response.")
    return law


def quantile_residuals(model: FittedModel, sample: Sample) -> FloatArray | None:
    """Give Dunn and Smyth's (1996) residuals, which are standard normal if the model is right.

    Each is the normal quantile at its response's rank, drawn at random within a discrete step.
    """
    family, w = model.family.given(sample), sample.each(sample.weights)
    dispersion = np.full(len(sample), model.dispersion)
    law = family.distribution(model.location(sample), w, dispersion)
    if law is None:
        return None
    below, up_to = law.ranks(sample.y)
    ranks = below + np.random.default_rng(_SEED).uniform(size=len(sample)) * (up_to - below)
    return np.asarray(special.ndtri(ranks.clip(_LEAST_TAIL, 1 - _LEAST_TAIL)))
