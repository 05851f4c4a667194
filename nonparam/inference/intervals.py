"""Predictions and intervals of a fitted model, on the scale of the response."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.core.protocols import Noise, Smoother
from nonparam.data import checks
from nonparam.data.rows import Columns, Sample
from nonparam.errors import NonparamError
from nonparam.families.exponential import GAUSSIAN, Family
from nonparam.inference.bands import band
from nonparam.inference.model import FittedModel

KINDS = ("confidence", "simultaneous", "prediction")
_SIMULTANEOUS_POINTS = 300


def check_derivative(model: FittedModel, deriv: int, on_link_scale: bool) -> int:
    """Refuse a derivative that has no one meaning."""
    deriv = checks.whole("deriv", deriv, 0, 3)
    numeric = [v.label for v in model.frame.variables if v.kind != "factor"]
    if deriv and len(numeric) != 1:
        raise NonparamError(
            f"deriv needs one numeric predictor, and this model has {len(numeric)}. Use "
            'predict(type="terms", deriv=...) for each term\'s own, and poly(x, 2) for x + I(x^2).'
        )
    if deriv > 1 and not on_link_scale and model.family.link_name != "identity":
        raise NonparamError(f'deriv={deriv} with this link needs predict(type="link").')
    return deriv


def predict_link(model: FittedModel, sample: Sample, deriv: int) -> FloatArray:
    """Predict on the link scale, offset included."""
    eta = model.solution.predict(sample.x, deriv)
    if not sample.x:  # y ~ 1 gives its one value
        eta = np.resize(eta, len(sample))
    return eta if deriv or sample.offset is None else eta + sample.offset


def predict_response(model: FittedModel, sample: Sample, deriv: int) -> FloatArray:
    """Predict the mean, or its derivative by the chain rule."""
    eta = predict_link(model, sample, deriv)
    if model.family.link_name == "identity":
        return eta
    return (
        eta * model.family.slope(predict_link(model, sample, 0))
        if deriv
        else model.family.mean(eta)
    )


def band_settings(model: FittedModel, level: float, variance: str) -> dict[str, Any]:
    """Check the options that every band has, and give them as `band` takes them."""
    if not 0 < checks.number("level", level) < 1:
        raise NonparamError(f"level must lie between 0 and 1, such as 0.95, not {level}.")
    local = checks.one_of("variance", variance, ("local", "constant")) == "local"
    noise = model.local_noise if local else model.constant_noise
    return {"noise": noise, "level": level, "allow_for_bias": local and model.is_smoothed}


def interval(
    model: FittedModel,
    sample: Sample,
    kind: str = "confidence",
    level: float = 0.95,
    deriv: int = 0,
    variance: str = "local",
    type: str = "response",
    across: Columns | None = None,
) -> dict[str, FloatArray]:
    """Give `fit`, `se`, `lower` and `upper`. A band is made on the link scale and carried over.

    A simultaneous band holds `across` some rows, by default those of the sample.
    """
    family = model.family
    checks.one_of("kind", kind, KINDS)
    on_link_scale = checks.one_of("type", type, ("response", "link")) == "link"
    deriv = check_derivative(model, deriv, on_link_scale)
    settings = band_settings(model, level, variance)
    if kind == "prediction" and (deriv or not family.is_least_squares):
        raise NonparamError(
            "A prediction band is for a new Gaussian response, not a derivative or another "
            'family or link. Use kind="confidence".'
        )
    if np.isnan(model.dispersion):
        raise NonparamError(
            "The fit passes through every point, which leaves nothing to estimate the noise from. "
            "Smooth more, or plot with band=False."
        )
    if not len(sample):
        return dict.fromkeys(("fit", "se", "lower", "upper"), np.empty(0))

    weights = model.totals.weight / model.frame.rows.count if sample.w is None else sample.w
    across = across or sample.x
    chained = bool(deriv) and not on_link_scale and family.link_name != "identity"
    eta, se, margin = band(
        _MeanSlope(model.solution, family, sample) if chained else model.solution,
        sample.x,
        **settings,
        deriv=deriv,
        across=_whole_curve(model, across) if kind == "simultaneous" and across else None,
        new_variance=settings["noise"](sample) / weights if kind == "prediction" else None,
    )
    eta, se, margin = (np.resize(values, len(sample)) for values in (eta, se, margin))
    if on_link_scale or deriv:
        family = GAUSSIAN
    if sample.offset is not None and not deriv:
        eta = eta + sample.offset
    fit, se = family.mean(eta), se * np.abs(family.slope(eta))
    ends = [family.mean(end) for end in _within_link(family.link_name, eta, margin)]
    return {"fit": fit, "se": se, "lower": np.minimum(*ends), "upper": np.maximum(*ends)}


@dataclass(frozen=True)
class _MeanSlope:
    """The slope μ′(η) η′ as a `Smoother`, by the delta method: η and η′ are both uncertain."""

    link: Smoother
    family: Family
    targets: Sample

    def _parts(self, x: Columns) -> tuple[FloatArray, FloatArray]:
        eta, offset = self.link.predict(x), self.targets.offset
        return (
            eta + offset if x is self.targets.x and offset is not None else eta,
            self.link.predict(x, 1),
        )

    def predict(self, x: Columns, deriv: int = 1) -> FloatArray:
        eta, rise = self._parts(x)
        return self.family.slope(eta) * rise

    def covariance_root(self, x: Columns, noise: Noise | None, deriv: int = 1) -> FloatArray:
        (eta, rise), slope = self._parts(x), self.family.slope
        step = 1e-5 * (np.abs(eta) if self.family.link_name == "inverse" else 1)
        bend = (slope(eta + step) - slope(eta - step)) / (2 * step)
        level, tilt = (self.link.covariance_root(x, noise, order) for order in (0, 1))
        return np.asarray(slope(eta)[:, None] * tilt + (bend * rise)[:, None] * level)

    def variance(self, x: Columns, noise: Noise | None, deriv: int = 1) -> FloatArray:
        sample = self.targets if x is self.targets.x else Sample(x, np.empty(0))
        parts = (sample.take(slice(at, at + 4096)) for at in range(0, len(sample), 4096))
        roots = (replace(self, targets=part).covariance_root(part.x, noise) for part in parts)
        return np.concatenate([(root**2).sum(axis=1) for root in roots])

    def debiased(self) -> "_MeanSlope":
        return replace(self, link=self.link.debiased())


def _within_link(link: str, eta: FloatArray, margin: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Stop a band at zero under the links that fold over there."""
    low = eta - margin
    if link in ("inverse", "sqrt"):
        low = np.where(eta > 0, np.maximum(low, 1e-300), low)
    return low, eta + margin


def _whole_curve(model: FittedModel, x: Columns) -> Columns:
    """Pick the points at which a simultaneous band must hold.

    With one predictor they stand for its whole range, and otherwise for the targets.
    """
    if len(x) == 1 and model.frame.variables[0].kind != "factor":
        ((label, targets),) = x.items()
        seen = np.sort(model.frame.rows.pilot.x[label])
        ends = [min(seen[0], targets.min()), max(seen[-1], targets.max())]
        even = np.minimum(seen.searchsorted(np.linspace(seen[0], seen[-1], 100)), len(seen) - 1)
        ranks = np.union1d(np.linspace(0, len(seen) - 1, 200).astype(np.intp), even)
        return {label: np.union1d(seen[ranks], ends)}
    step = -(-len(next(iter(x.values()))) // _SIMULTANEOUS_POINTS)
    return {label: values[::step].copy() for label, values in x.items()}
