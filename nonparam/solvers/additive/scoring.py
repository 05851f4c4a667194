"""Fisher scoring: one pass over the rows a step, with the penalties tuned on each step's sums."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from nonparam.errors import NonparamError, listing
from nonparam.families import Family
from nonparam.progress import track
from nonparam.rows import BoolArray, FloatArray, Sample
from nonparam.solvers.additive.coordinates import (
    Coordinates,
    find_coordinates,
    without_aliased_stand_ins,
)
from nonparam.solvers.additive.matrix import Chunk, Design, Weigh
from nonparam.solvers.additive.model import Model
from nonparam.solvers.additive.monotone import constrain
from nonparam.solvers.additive.smoothness import Target, Tuner
from nonparam.solvers.additive.working import Trial, WorkingModel

MOST_STEPS = 200
TUNED_STEPS = 30  # after these the penalties stay as they are, which ends any cycle


@dataclass(frozen=True)
class Scored:
    """The last working model's `trial`, and θ and the root of K once shapes are imposed.

    `tuned` marks the penalties that a criterion chose. `trouble` names what went wrong.
    """

    model: Model
    coordinates: Coordinates
    trial: Trial
    theta: FloatArray
    root: FloatArray
    tuned: BoolArray
    trouble: Mapping[str, str] = field(default_factory=dict)

    @property
    def weights(self) -> Callable[[Sample], FloatArray]:
        """The working weights as a function of rows, small enough to send to each partition."""
        coefficients = self.coordinates.transform @ self.trial.model.base
        return partial(_working_weights, self.model.family, self.coordinates.design, coefficients)


def working_values(family: Family, sample: Sample, eta: FloatArray) -> tuple[FloatArray, ...]:
    """Give the working weights, working residuals and means, from η without its offset."""
    mu = family.mean(eta := eta if sample.offset is None else eta + sample.offset)
    slope = family.slope(eta)
    return sample.weights * slope**2 / family.variance(mu), (sample.y - mu) / slope, mu


def fit_scoring(model: Model, criterion: str) -> Scored:
    """Fit a model with the bases that it has."""
    family, pilot = model.family, model.rows.pilot
    # The first step is least squares on the linked response, about a level that keeps its digits.
    level = float(_linked(family, pilot).mean()) if model.intercept else 0.0
    first = partial(_first_weights, family, level)
    coordinates, products = find_coordinates(model, first)
    if (plainer := without_aliased_stand_ins(model, coordinates.estimable)) is not model:
        return fit_scoring(plainer, criterion)
    transform = coordinates.transform
    base = np.zeros(transform.shape[1])
    base[0] = level and level / transform[0, 0]
    fixed, targets = _given_smoothness(model, coordinates)

    def tuner(products: FloatArray, base: FloatArray) -> Tuner:
        count, known_scale = model.rows.count, family.fixed_dispersion
        working = WorkingModel(products, base, coordinates.penalties, count, known_scale)
        return Tuner(working, criterion, fixed, targets)

    def scored(trial: Trial, tuned: BoolArray) -> Scored:
        return Scored(model, coordinates, trial, *constrain(model, coordinates, trial), tuned)

    opening = tuner(products, base)
    fit = scored(opening.tune(), opening.free)
    if family.is_least_squares:
        return fit

    prior_gram, theta, deviance = products[:-1, :-1], fit.theta, np.inf
    for count in track(range(MOST_STEPS), "Fitting"):
        weigher = partial(_weights, family, transform @ theta)
        products, new_deviance = coordinates.sums(model.rows, weigher)
        rise = new_deviance - deviance + fit.trial.penalty @ (theta**2 - base**2)
        if not (np.isfinite(products).all() and rise < 1e-9 * (abs(deviance) + 1)):
            theta = (theta + base) / 2
            continue
        base, deviance = theta, new_deviance
        step = tuner(products, base)
        held = count >= TUNED_STEPS and not targets
        trial = step.model.solve(fit.trial.log_lam)
        if trial is None:
            break
        fit = scored(trial if held else step.tune(trial), fit.tuned)
        theta = fit.theta
        verdict = _verdict(fit, prior_gram)
        if verdict == "converged":
            return fit
        if verdict == "separated":
            return replace(fit, trouble={"Perfect separation": _describe_separation(fit)})
    if deviance == np.inf:
        raise NonparamError(
            f"No valid fit was found with the {family.link_name} link, as some means leave the "
            f"range of the {family.name} family. Try another link, such as log."
        )
    advice = (
        "The iterations did not settle, so the estimates are not reliable. "
        "Try fewer terms, a fixed df, or another link."
    )
    return replace(fit, theta=base, trouble={"Not converged": advice})


def _working_weights(
    family: Family, design: Design, coefficients: FloatArray, sample: Sample
) -> FloatArray:
    if family.is_least_squares:
        return sample.weights
    return working_values(family, sample, design.dot(coefficients, sample))[0]


def _linked(family: Family, sample: Sample) -> FloatArray:
    eta = sample.y
    if not family.is_least_squares:
        eta = family.link(family.start(sample.y, sample.weights))
    return eta if sample.offset is None else eta - sample.offset


def _first_weights(family: Family, level: float, sample: Sample) -> Weigh:
    z, w = _linked(family, sample), sample.weights
    return lambda chunk, rows: (w[rows], z[rows] - level, 0.0)


def _weights(family: Family, coefficients: FloatArray, sample: Sample) -> Weigh:
    def weigh(chunk: Chunk, rows: slice) -> tuple[FloatArray, FloatArray, float]:
        part = sample.take(rows)
        with np.errstate(all="ignore"):  # a step too far shows as a deviance that isn't finite
            w, z, mu = working_values(family, part, chunk.dot(coefficients))
            deviance = float(family.deviance(part.y, mu, part.weights).sum())
            if np.isfinite(deviance + w @ z**2):
                return w, z, deviance
        return np.zeros(len(w)), np.zeros(len(w)), np.nan

    return weigh


def _given_smoothness(model: Model, coordinates: Coordinates) -> tuple[FloatArray, list[Target]]:
    """Give the log λ that are fixed, with NaN for the others, and the EDF that are."""
    fixed, targets = np.full(len(coordinates.penalties), np.nan), []
    mean_weight = coordinates.total_weight / model.rows.count
    for smooth, span, modes, penalties in zip(
        model.smooths, coordinates.spans, coordinates.modes, coordinates.penalty_spans, strict=True
    ):
        if smooth.lam is not None:
            fixed[penalties] = np.log(smooth.lam) + np.log(mean_weight)
        if smooth.df is not None:
            given_up = smooth.basis.modes.vectors.shape[1] - len(modes)
            targets.append(Target(smooth.label, span, penalties, smooth.df - given_up, smooth.df))
    return fixed, targets


def _verdict(fit: Scored, prior_gram: FloatArray) -> str:
    """Judge the step just taken."""
    working, family = fit.trial.model, fit.model.family
    step = fit.theta - working.base
    gain = step @ working.gram @ step
    pearson = working.products[-1, -1]
    motion = step @ prior_gram @ step * working.count / fit.coordinates.total_weight  # Σ Δη²
    if family.fixed_dispersion and motion > 1e-3:
        # With separation η keeps moving in rows whose weights have all but vanished.
        vanished = gain < 1e-9 * (step @ prior_gram @ step) and gain < 1e-7 * (1 + pearson)
        return "separated" if vanished else "moving"
    rounding = 1e-22 * (fit.theta @ working.gram @ fit.theta + pearson)
    # Smoothness is known to a few digits at best, so a thousandth of a standard error is enough.
    allowance = 1e-6 * pearson / working.count if fit.tuned.any() else 0.0
    return "converged" if gain <= rounding + allowance else "moving"


def _describe_separation(fit: Scored) -> str:
    coordinates = fit.coordinates
    step = coordinates.transform @ (fit.theta - fit.trial.model.base)
    spreads = []
    for span in coordinates.design.spans:
        own = np.zeros(len(step))
        own[span] = step[span]
        spreads.append(np.ptp(coordinates.design.dot(own, fit.model.rows.pilot)))
    labels = [t.label for t, spread in zip(fit.model.terms, spreads, strict=True) if spread > 0.01]
    return (
        f"Some responses are predicted exactly by {listing(labels) or 'the intercept'}, so the "
        "estimates there are infinite and their tests mean nothing. Drop the term, merge its "
        "levels, or smooth it more."
    )
