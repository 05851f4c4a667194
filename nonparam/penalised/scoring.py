"""Fisher scoring: one pass over the rows a step, with the penalties tuned on each step's sums."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from nonparam._numerics.arrays import BoolArray, FloatArray
from nonparam._numerics.progress import track
from nonparam.data.rows import Sample
from nonparam.errors import NonparamError, listing
from nonparam.families.exponential import Binomial, Family
from nonparam.penalised.chunk import Chunk
from nonparam.penalised.coordinates import (
    Coordinates,
    find_coordinates,
    without_aliased_stand_ins,
)
from nonparam.penalised.matrix import DesignMatrix, Part, Weigh
from nonparam.penalised.model import Model
from nonparam.penalised.monotone import constrain
from nonparam.penalised.smoothness import Target, Tuner
from nonparam.penalised.working import Trial, WorkingModel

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


def fit_scoring(model: Model, criterion: str, guess: FloatArray | None = None) -> Scored:
    """Fit a model with the bases that it has, perhaps from a `guess` at each log λ."""
    # The first step is least squares on the linked response, about a level that keeps its digits.
    level = _level(model)
    coordinates, products = find_coordinates(model, partial(_first_weights, model.family, level))
    if (plainer := without_aliased_stand_ins(model, coordinates.estimable)) is not model:
        return fit_scoring(plainer, criterion, guess)
    base = np.zeros(coordinates.transform.shape[1])
    base[0] = level and level / coordinates.transform[0, 0]
    fixed, targets = _given_smoothness(model, coordinates)
    dispersions = _dispersions(model)

    def tuner_of(products: FloatArray, base: FloatArray) -> Tuner:
        working = WorkingModel(products, base, coordinates.penalties, model.originals, dispersions)
        return Tuner(working, criterion, fixed, targets, guess)

    tuner = tuner_of(products, base)
    trial = tuner.tune() if model.family.is_least_squares else tuner.at(tuner.start)
    fit = Scored(model, coordinates, trial, *constrain(model, coordinates, trial), tuner.free)
    return fit if model.family.is_least_squares else _iterate(fit, tuner_of)


def _iterate(fit: Scored, tuner_of: Callable[[FloatArray, FloatArray], Tuner]) -> Scored:
    """Reweigh and refit, halving any step that raises the penalised deviance."""
    model, coordinates, opening = fit.model, fit.coordinates, fit.trial.model
    base, theta, deviance = opening.base, fit.theta, np.inf
    for count in track(range(MOST_STEPS), "Fitting"):
        weigher = partial(_weights, model.family, coordinates.transform @ theta)
        products, new_deviance = coordinates.sums(model.rows, weigher)
        rise = new_deviance - deviance + fit.trial.penalty @ (theta**2 - base**2)
        if not rise < 1e-9 * abs(deviance) + 1e-14 * theta @ products[:-1, :-1] @ theta + 1e-300:
            if theta is base:
                raise NonparamError(
                    f"With the {model.family.link_name} link some means leave the range of the "
                    f"{model.family.name} family. Try another link, such as log."
                )
            theta = base if deviance == np.inf else (theta + base) / 2
            continue
        tuner, previous = tuner_of(products, theta), fit.trial.log_lam
        if count < TUNED_STEPS or tuner.targets:
            trial = tuner.tune(None if deviance == np.inf else previous)
        else:
            trial = tuner.at(previous)
        base, deviance = theta, new_deviance
        theta, root = constrain(model, coordinates, trial)
        fit = replace(fit, trial=trial, theta=theta, root=root)
        verdict = _verdict(fit, opening.gram)
        if verdict != "moving":
            return replace(fit, trouble=_separation(fit, runaway=verdict == "separated"))
    advice = (
        "The iterations did not settle, so the estimates are not reliable. "
        "Try fewer terms, a fixed df, or another link."
    )
    return replace(fit, theta=base, trouble={"Not converged": advice})


def _level(model: Model) -> float:
    """Give an intercept near that of the model with no terms."""
    family, pilot = model.family, model.rows.pilot
    if not model.intercept:
        return 0.0
    if family.is_least_squares:
        return float(_linked(family, pilot).mean())
    level = family.link(family.start(pilot.y, pilot.weights).mean(keepdims=True))[0]
    return float(level - (0 if pilot.offset is None else pilot.offset.mean()))


def _is_binary(model: Model) -> bool:
    y = model.rows.pilot.y
    return isinstance(model.family, Binomial) and bool(((y == 0) | (y == 1)).all())


def _dispersions(model: Model) -> tuple[float, float]:
    """Let counts be overdispersed, or the smooths would chase the extra noise."""
    return float(model.family.fixed_dispersion), 1.0 if _is_binary(model) else np.inf


def _working_weights(
    family: Family, design: DesignMatrix, coefficients: FloatArray, sample: Sample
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
    def weigh(chunk: Chunk, rows: Part) -> tuple[FloatArray, FloatArray, float]:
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


def _separation(fit: Scored, runaway: bool) -> dict[str, str]:
    """Name the terms whose estimates run away, or that only their penalties hold back."""
    model, design, pilot = fit.model, fit.coordinates.design, fit.model.rows.pilot
    coefficients = fit.coordinates.transform @ (fit.theta - runaway * fit.trial.model.base)
    if not runaway:
        pearson = fit.trial.model.products[-1, -1]
        if not (model.smooths and _is_binary(model) and pearson < fit.coordinates.total_weight / 2):
            return {}
        mu = working_values(model.family, pilot, design.dot(coefficients, pilot))[2]
        if np.abs(pilot.y - mu).max() >= 0.5:
            return {}
    labels = []
    for term, span in zip(model.terms, design.spans, strict=True):
        own = np.zeros(len(coefficients))
        own[span] = coefficients[span]
        if np.ptp(design.dot(own, pilot)) > 0.01:
            labels.append(term.label)
    advice = (
        f"Responses are predicted exactly by {listing(labels) or 'the intercept'}, so nothing "
        "bounds the estimates, and their tests mean nothing. Drop the term or merge its levels."
    )
    return {"Perfect separation": advice}
