"""A fitted linear, generalised linear or additive model."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.threads import one_blas_thread
from nonparam.bases.penalised import TensorProduct
from nonparam.core.protocols import Component, Search
from nonparam.data import checks
from nonparam.data.rows import Columns, Sample
from nonparam.errors import NonparamError, warn
from nonparam.penalised.coordinates import named_spans
from nonparam.penalised.criteria import CRITERIA, profile
from nonparam.penalised.estimate import Estimate, Sampling, SumOfTerms
from nonparam.penalised.growth import enlarged
from nonparam.penalised.matrix import DesignMatrix
from nonparam.penalised.model import Linear, Model, Smooth
from nonparam.penalised.scoring import Scored, fit_scoring

# BLAS leaves tiny designs to one thread by itself, and only wide ones gain from more.
TINY, WIDE = 10_000, 600


def fit_additive(model: Model, criterion: str | None = None) -> "AdditiveSolution":
    """Fit a model, enlarging its bases until the fit no longer presses against them."""
    criterion = choose_criterion(model, criterion)
    step: tuple[Model, FloatArray | None] | None = model, None
    while step:
        model, guess = step
        columns = sum(term.block.size for term in model.terms)
        is_middling = columns * model.rows.count > TINY and columns < WIDE
        with one_blas_thread() if is_middling else nullcontext():
            fit = fit_scoring(model, criterion, guess)
            step = enlarged(fit)
    for name, advice in fit.trouble.items():
        warn(f"{name}. {advice}")
    return AdditiveSolution(fit, criterion)


def choose_criterion(model: Model, criterion: str | None) -> str:
    """Check the caller's criterion, or give the default: GCV for a lone s(), otherwise REML."""
    if criterion is not None:
        if not model.is_untuned:
            raise NonparamError("No term leaves its smoothness to be chosen: drop criterion.")
        return checks.one_of("For this model, criterion", criterion, CRITERIA)
    lone = model.is_lone_smooth
    return "gcv" if lone and not isinstance(model.smooths[0].basis, TensorProduct) else "reml"


@dataclass(frozen=True)
class TermComponent(Component):
    """A component that knows the term it came from."""

    term: Linear | Smooth


class AdditiveSolution(SumOfTerms):
    """The `Solution` of every model that is made of basis functions."""

    def __init__(self, fit: Scored, criterion: str) -> None:
        self.fit, self.criterion, self.model = fit, criterion, fit.model

    @cached_property
    def whole(self) -> Estimate:
        at = self.fit.coordinates
        return Estimate(Sampling(self.fit), self.model.terms, at.design, at.transform)

    def fitted(self, sample: Sample) -> FloatArray:
        return self.whole.design.dot(self.whole.transform @ self.fit.theta, sample)

    def leverage(self, sample: Sample) -> FloatArray:
        variances = self.whole.squared_lengths(sample.x, self.fit.root)
        return np.minimum(self.fit.weights(sample) * variances, 1)

    def kernel(self, x: Columns) -> FloatArray:
        sample = self.model.rows.whole("The weights of each row")
        targets, rows = (self.whole.times(at, self.fit.root) for at in (x, sample.x))
        return np.asarray(targets @ (rows.T * self.fit.weights(sample)))

    @cached_property
    def influence(self) -> FloatArray:
        """The matrix F = K XᵀWX, which shrinks the unpenalised θ."""
        if not self.model.smooths:
            return np.eye(len(self.fit.theta))
        return np.asarray(self.fit.root @ (self.fit.root.T @ self.fit.trial.model.gram))

    @cached_property
    def edf(self) -> float:
        return float(self.influence.trace())

    @cached_property
    def variance_df(self) -> float:
        return float(np.sum(self.influence * self.influence.T))

    @property
    def method(self) -> str:
        model = self.model
        if model.is_lone_smooth:
            return model.smooths[0].basis.name
        kind = "additive model" if model.smooths else "linear model"
        return kind.capitalize() if model.family.is_least_squares else f"Generalised {kind}"

    @property
    def _lambdas(self) -> list[tuple[float, ...]]:
        """Each smooth's λ, with the weights scaled to a mean of 1."""
        coordinates = self.fit.coordinates
        lam = np.exp(self.fit.trial.log_lam) * self.model.rows.count / coordinates.total_weight
        return [tuple(lam[span].tolist()) for span in coordinates.penalty_spans]

    @property
    def tuning(self) -> Mapping[str, Mapping[str, float | tuple[float, ...]]]:
        tuning = {}
        for smooth, lam, span in zip(
            self.model.smooths, self._lambdas, self.fit.coordinates.spans, strict=True
        ):
            k = smooth.basis.modes.vectors.shape[1]
            df = float(self.influence.diagonal()[span].sum()) + k - (span.stop - span.start)
            tuning[smooth.label] = {"lam": lam if len(lam) > 1 else lam[0], "df": df, "k": k}
        return tuning

    @property
    def details(self) -> Mapping[str, str]:
        return self.fit.trouble

    @property
    def chosen_by(self) -> str | None:
        return self.criterion if self.fit.tuned.any() else None

    def criterion_curve(self) -> Search:
        """Trace the criterion against the EDF, as the penalties are all scaled together."""
        if not self.model.smooths:
            raise NonparamError("This model has no smooth term, so no smoothness was chosen.")
        moving = self.fit.tuned if self.fit.tuned.any() else ~self.fit.tuned
        edf, scores = profile(self.fit.trial, self.criterion, moving, np.linspace(-8, 8, 65))
        return self._curve(edf, scores, self.fit.trial.edf)

    def _curve(self, edf: FloatArray, scores: FloatArray, best: float) -> Search:
        """Put scores, which are on the scale of a deviance, on their usual one."""
        if self.criterion == "gcv":
            scores = np.exp(scores / self.model.originals)
        return Search(self.criterion, "df", edf, scores, best)

    @property
    def names(self) -> list[str]:
        """R's names of the unpenalised coefficients."""
        names = [name for term in self.model.linear for name in term.names]
        return ["(Intercept)"] * self.model.intercept + names

    def named(self, matrix: FloatArray) -> FloatArray:
        """Turn rows for θ into rows for `names`, with NaN in those that are aliased."""
        coordinates = self.fit.coordinates
        result = np.full((len(coordinates.estimable), *matrix.shape[1:]), np.nan)
        result[coordinates.estimable] = coordinates.naming @ matrix[: len(coordinates.naming)]
        return result

    @property
    def params(self) -> Mapping[str, float]:
        return dict(zip(self.names, self.named(self.fit.theta).tolist(), strict=True))

    @property
    def unit_errors(self) -> FloatArray:
        """The standard errors of `params` where φ = 1. Beside smooths they are Bayesian."""
        return np.asarray(np.linalg.norm(self.named(self.fit.trial.root), axis=1))

    @cached_property
    def components(self) -> tuple[Component, ...]:
        model, coordinates = self.model, self.fit.coordinates
        edfs = [float(coordinates.estimable[span].sum()) for span in named_spans(model)]
        edfs += [float(self.influence.diagonal()[span].sum()) for span in coordinates.spans]
        components = []
        for place, (term, span) in enumerate(
            zip(model.terms, coordinates.design.spans, strict=True)
        ):
            own = coordinates.transform[span]
            centre = coordinates.means[span] @ own * (model.intercept and place < len(model.linear))
            estimate = Estimate(
                self.whole.sampling, (term,), DesignMatrix([term.block]), np.vstack((-centre, own))
            )
            components.append(
                TermComponent(term.label, term.variables, edfs[place], estimate, term)
            )
        return tuple(components)

    @property
    def droppable(self) -> list[str]:
        """The labels of the terms that no interaction contains."""
        linear = self.model.linear
        outer = [term for term in linear if not any(term.factors < t.factors for t in linear)]
        return [term.label for term in outer] + [smooth.label for smooth in self.model.smooths]

    def cost_of_dropping(self, label: str) -> tuple[int, float] | None:
        """Give a term's df and the rise in RSS without it, where that needs no new fit."""
        model, at = self.model, self.fit.coordinates
        if model.smooths or not model.family.is_least_squares:
            return None
        if at.collinear or not at.estimable.all():
            return None
        span = named_spans(model)[[term.label for term in model.linear].index(label)]
        theta = self.fit.theta[span]
        covariance = self.fit.trial.inverse[span, span]
        return len(theta), float(theta @ np.linalg.solve(covariance, theta))

    def without(self, label: str) -> "AdditiveSolution":
        """Refit with one term left out, and the others' bases and penalties held."""
        linear = tuple(term for term in self.model.linear if term.label != label)
        smooths = tuple(
            replace(smooth, df=None, lam=lam)
            for smooth, lam in zip(self.model.smooths, self._lambdas, strict=True)
            if smooth.label != label
        )
        model = replace(self.model, linear=linear, smooths=smooths)
        return AdditiveSolution(fit_scoring(model, self.criterion), self.criterion)
