"""Choose the penalties of a working model: by a criterion, or to reach given degrees of freedom."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nonparam import selection
from nonparam.errors import NonparamError
from nonparam.rows import BoolArray, FloatArray
from nonparam.solvers.additive.working import Trial, WorkingModel

CRITERIA = ("reml", "gcv", "aicc")
LONGEST_STEP = 4.0  # in log λ


@dataclass(frozen=True)
class Target:
    """A smooth whose coefficients, in `span`, must have `edf`. Its `penalties` move together."""

    label: str
    span: slice
    penalties: slice
    edf: float
    df: float


def score(
    criterion: str, fit: Any, complexity: Any, count: int, free_count: int, known_scale: bool
) -> Any:
    """Give a criterion on the scale of a deviance.

    For REML `fit` is the penalised sum of squares and `complexity` the log ratio of determinants;
    otherwise they are the residual sum of squares and the EDF.
    """
    loss = _loss(criterion, fit, count, free_count, known_scale)[0]
    return loss + _price(criterion, complexity, count, known_scale)[0]


def _loss(criterion: str, fit: Any, count: int, free_count: int, known_scale: bool) -> Any:
    """Give the part of a criterion that measures misfit, with two derivatives."""
    if known_scale:
        return fit, 1.0, 0.0
    rows = count - free_count if criterion == "reml" else count
    return rows * np.log(fit), rows / fit, -1 / fit


def _price(criterion: str, complexity: Any, count: int, known_scale: bool) -> Any:
    """Give the part that measures complexity, its slope, and its curvature over its slope."""
    if criterion == "reml":
        return complexity, 1.0, 0.0
    if known_scale:  # both become the unbiased risk estimate
        return 2 * complexity, 2.0, 0.0
    left = np.maximum(count - complexity - 2 * (criterion == "aicc"), 1e-9)
    if criterion == "gcv":
        return -2 * count * np.log(left / count), 2 * count / left, 1 / left
    return 2 * count * (complexity + 1) / left, 2 * count * (count - 1) / left**2, 2 / left


def _measures(trial: Trial, criterion: str) -> tuple[float, float]:
    if criterion == "reml":
        return trial.rss + trial.roughness, trial.log_determinant_ratio
    return trial.rss, trial.edf


def _value(trial: Trial, criterion: str) -> float:
    model = trial.model
    measures = _measures(trial, criterion)
    return float(score(criterion, *measures, model.count, model.free_count, model.known_scale))


def _derivatives(trial: Trial, criterion: str) -> tuple[FloatArray, FloatArray]:
    model = trial.model
    fit, complexity = _measures(trial, criterion)
    if criterion == "reml":
        inner = trial.objective_derivatives(), trial.log_determinant_derivatives()
    else:
        inner = trial.rss_derivatives(), trial.edf_derivatives()
    outer = (
        _loss(criterion, fit, model.count, model.free_count, model.known_scale),
        _price(criterion, complexity, model.count, model.known_scale),
    )
    gradient = hessian = np.zeros(())
    for (first, second), (_, slope, bend) in zip(inner, outer, strict=True):
        gradient = gradient + slope * first
        hessian = hessian + slope * (second + np.outer(bend * first, first))
    return gradient, hessian


def profile(
    trial: Trial, criterion: str, moving: BoolArray, shifts: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Give the EDF and the criterion as each of `shifts` is added to the `moving` log λ."""
    model, scaled = trial.model, trial.weights[moving].sum(axis=0)
    shares, rotation = np.linalg.eigh(trial.root.T * scaled @ trial.root)
    shares = np.clip(shares, 0, 1)
    shares[: (scaled == 0).sum()] = 0
    axes = trial.root @ rotation  # XᵀWX + S is the identity on these, and the moving part diagonal
    growth = np.expm1(shifts)[:, None]
    diagonal = 1 + growth * shares
    theta = trial.theta - (growth * ((scaled * trial.theta) @ axes) / diagonal) @ axes.T
    penalty = trial.penalty + growth * scaled
    step = theta - model.base
    rss = model.products[-1, -1] - np.sum(
        step * (2 * model.products[-1, :-1] - step @ model.gram), 1
    )
    rss = np.maximum(rss, 0) + model.rounding
    edf = (1 / diagonal) @ np.sum(axes * (model.gram @ axes), axis=0)
    fit, complexity = rss, edf
    if criterion == "reml":
        fit = rss + np.sum(penalty * theta**2, axis=1)
        complexity = trial.log_determinant + np.log(diagonal).sum(axis=1)
        complexity -= np.log(penalty[:, trial.penalty > 0]).sum(axis=1)
    return edf, score(criterion, fit, complexity, model.count, model.free_count, model.known_scale)


class Tuner:
    """Sets the log λ of one working model. `fixed` is NaN where none is given."""

    def __init__(
        self, model: WorkingModel, criterion: str, fixed: FloatArray, targets: list[Target]
    ) -> None:
        self.model, self.criterion, self.targets = model, criterion, targets
        self.free = np.isnan(fixed)
        for target in targets:
            self.free[target.penalties] = False
        halves = model.halving
        self.lowest = np.log([1e-8 * half[0] for half in halves])
        self.highest = np.log([1e7 * half.sum() for half in halves])
        middle = np.log([half[len(half) // 2] for half in halves])
        self.start = np.where(np.isnan(fixed), middle, np.maximum(fixed, self.lowest - 10))

    def tune(self, start: Trial | None = None) -> Trial:
        """Solve at the best penalties, searching from `start` if there is one."""
        trial = start or self._first_trial()
        for _ in range(20):
            trial = self._meet_targets(trial)
            before, trial = trial, self._descend(trial, self.criterion)
            if trial is before or not self.targets:
                return trial
        return self._meet_targets(trial)

    def _first_trial(self) -> Trial:
        trial = self.model.solve(self.start)
        if trial is None:
            raise NonparamError(
                "The data do not determine the model's coefficients. Use fewer terms or smaller "
                "bases, a larger lam, or weights that differ less."
            )
        # Criteria can have several dips: scan a lone penalty, and start the others from REML's.
        if self.free.sum() == 1:
            (low,), (high,) = self.lowest[self.free], self.highest[self.free]
            (start,) = self.start[self.free]
            shifts = np.arange(max(low - start + 10, -20), min(high - start, 25), 0.5)
            scores = profile(trial, self.criterion, self.free, shifts)[1]
            return self._moved(trial, self.free * shifts[selection.best_dip(scores)]) or trial
        return trial if self.criterion == "reml" else self._descend(trial, "reml")

    def _moved(self, trial: Trial, step: FloatArray) -> Trial | None:
        inside = np.clip(trial.log_lam + step, self.lowest, self.highest)
        return self.model.solve(np.where(step == 0, trial.log_lam, inside))

    def _descend(self, trial: Trial, criterion: str) -> Trial:
        """Run Newton's method on the free log λ, within their bounds."""
        if not self.free.any():
            return trial
        value = _value(trial, criterion)
        for _ in range(100):
            step = self._newton_step(trial, criterion)
            while np.abs(step).max() > 1e-4:
                moved = self._moved(trial, step)
                if moved and (new := _value(moved, criterion)) < value + 1e-12 * self.model.count:
                    break
                step /= 3
            else:
                break
            trial, value = moved, new
        return trial

    def _newton_step(self, trial: Trial, criterion: str) -> FloatArray:
        gradient, hessian = _derivatives(trial, criterion)
        wiggle = trial.shares @ trial.mode_edf
        stuck = np.where(gradient < 0, wiggle < 1e-5, trial.log_lam <= self.lowest)
        stuck |= (gradient < 0) & (trial.log_lam >= self.highest)
        moving = self.free & ~stuck & (np.abs(gradient) > 1e-9)
        step = np.zeros(len(gradient))
        if moving.any():
            gradient, hessian = gradient[moving], hessian[moving][:, moving]
            scale = (np.abs(hessian.diagonal()) + np.abs(gradient)) ** -0.5
            values, vectors = np.linalg.eigh(hessian * scale * scale[:, None])
            along = (gradient * scale) @ vectors / np.maximum(np.abs(values), 0.02)
            step[moving] = -scale * (vectors @ along)
            step /= max(np.abs(step).max() / LONGEST_STEP, 1)
            # Near λ = ∞ a criterion is like exp(−log λ), along which Newton's steps stay at 1.
            step[(wiggle < 0.05) & (np.abs(step) > 0.9)] *= 5
        return step

    def _meet_targets(self, trial: Trial) -> Trial:
        if not self.targets:
            return trial
        moves = np.zeros((len(self.targets), len(trial.log_lam)))
        sums = np.zeros((len(self.targets), len(trial.theta)))
        for row, target in enumerate(self.targets):
            moves[row, target.penalties], sums[row, target.span] = 1, 1
        wanted = np.array([target.edf for target in self.targets])
        for _ in range(100):
            misses = sums @ trial.mode_edf - wanted
            if np.abs(misses).max() < 1e-9:
                break
            slopes = sums @ (moves @ trial.mode_edf_slopes()).T
            step = np.clip(np.linalg.lstsq(slopes, -misses)[0], -2, 2)
            moved = self._moved(trial, step @ moves)
            if moved is None or np.abs(moved.log_lam - trial.log_lam).max() < 1e-10:
                break
            trial = moved
        for target, miss in zip(self.targets, misses, strict=True):
            if abs(miss) > 1e-4:
                raise NonparamError(
                    f"{target.label} cannot reach df = {target.df:g} in this model: the nearest "
                    f"is {target.df + miss:.4g}. Give a df between its straight line's and that "
                    "of its basis."
                )
        return trial
