"""REML, GCV and AICc for a working model. Each is a loss for misfit plus a price for complexity."""

from typing import Any

import numpy as np

from nonparam._numerics.arrays import BoolArray, FloatArray
from nonparam.penalised.working import Derivatives, Trial

CRITERIA = ("reml", "gcv", "aicc")
Range = tuple[float, float]


def score(
    criterion: str, fit: Any, complexity: Any, count: int, free_count: int, dispersions: Range
) -> Any:
    """Give a criterion on the scale of a deviance, at the best dispersion within `dispersions`.

    For REML `fit` is the penalised sum of squares and `complexity` the log ratio of determinants;
    otherwise they are the residual sum of squares and the EDF.
    """
    loss = _loss(criterion, fit, count, free_count, dispersions)[0]
    return loss + _price(criterion, complexity, count, dispersions)[0]


def _loss(criterion: str, fit: Any, count: int, free_count: int, dispersions: Range) -> Any:
    """Give the loss, its slope, and its curvature over its slope."""
    rows = max(count - free_count, 1) if criterion == "reml" else count
    low, high = dispersions
    dispersion = np.minimum(np.maximum(fit / rows, low), high)
    is_inside = (low < dispersion) & (dispersion < high)
    return fit / dispersion + rows * (np.log(dispersion) - 1), 1 / dispersion, is_inside / -fit


def _price(criterion: str, complexity: Any, count: int, dispersions: Range) -> Any:
    """Give the price, its slope, and its curvature over its slope."""
    if criterion == "reml":
        return complexity, 1.0, 0.0
    if dispersions[1] == 1:  # with a known dispersion both become the unbiased risk estimate
        return 2 * complexity, 2.0, 0.0
    left = np.maximum(count - complexity - 2 * (criterion == "aicc"), 1e-9)
    if criterion == "gcv":
        return -2 * count * np.log(left / count), 2 * count / left, 1 / left
    return 2 * count * (complexity + 1) / left, 2 * count * (count - 1) / left**2, 2 / left


def _measures(trial: Trial, criterion: str) -> tuple[float, float]:
    if criterion == "reml":
        return trial.rss + trial.roughness, trial.log_determinant_ratio
    return trial.rss, trial.edf


def value_at(trial: Trial, criterion: str) -> float:
    """Give the `score` of a solution."""
    model = trial.model
    measures = _measures(trial, criterion)
    return float(score(criterion, *measures, model.count, model.free_count, model.dispersions))


def derivatives_at(trial: Trial, criterion: str) -> Derivatives:
    """Give the gradient and Hessian of the `score` in log λ."""
    model = trial.model
    fit, complexity = _measures(trial, criterion)
    if criterion == "reml":
        inner = trial.objective_derivatives(), trial.log_determinant_derivatives()
    else:
        inner = trial.rss_derivatives(), trial.edf_derivatives()
    outer = (
        _loss(criterion, fit, model.count, model.free_count, model.dispersions),
        _price(criterion, complexity, model.count, model.dispersions),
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
    return edf, score(criterion, fit, complexity, model.count, model.free_count, model.dispersions)
