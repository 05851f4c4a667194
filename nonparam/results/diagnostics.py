"""The four residual plots that R draws for a regression, and one against each predictor."""

import numpy as np
from scipy import special

from nonparam._numerics.arrays import FloatArray
from nonparam.data import checks
from nonparam.data.rows import MemoryRows, Sample
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError
from nonparam.families.risk_sets import STOP
from nonparam.inference.hazards import HazardModel
from nonparam.inference.model import FittedModel
from nonparam.inference.predictive import quantile_residuals
from nonparam.penalised.spline.fitting import fit_spline
from nonparam.plotting import Curve, Guide, Layer, Panel, Points
from nonparam.quantiles.model import QuantileModel
from nonparam.results.grids import grid_along
from nonparam.results.quantile_checks import share_panels
from nonparam.results.serial_checks import serial_panels, series_of
from nonparam.terms.spline_options import SplineOptions

_SPREAD_DF = 6  # enough to follow noise that rises and falls again


def diagnostic_panels(
    model: FittedModel, predictors: bool = True, order: bool | None = None
) -> list[Panel]:
    """Draw residuals against the fit, scale-location, normal Q-Q, leverage and each predictor.

    A time series also gets the residuals in `order`, and their autocorrelation.
    """
    if isinstance(model, QuantileModel):
        return share_panels(model, predictors)
    if isinstance(model, HazardModel):
        return _hazard_panels(model, checks.flag("predictors", predictors))
    subsample = model.frame.rows.subsample
    fitted, leverage = model.mean(subsample), model.leverage(subsample)
    residuals, dispersion = model.deviance_residuals(subsample), model.dispersion
    name = "Residual" if model.family.is_least_squares else "Deviance residual"
    is_ranked = not model.family.is_least_squares and dispersion > 0
    if is_ranked and (ranked := quantile_residuals(model, subsample)) is not None:
        residuals, dispersion, name = ranked, 1.0, "Quantile residual"
    spread = dispersion * (1 - leverage)
    standardised = residuals / np.sqrt(np.where(spread > 0, spread, np.inf))
    roots, ordered = np.sqrt(np.abs(standardised)), np.sort(standardised)
    normal = special.ndtri((np.arange(len(subsample)) + 0.5) / len(subsample))
    low, high = ordered[len(subsample) // 4], ordered[-1 - len(subsample) // 4]
    quartile_line = Guide(x=0, y=(low + high) / 2, slope=(high - low) / (2 * special.ndtri(0.75)))

    scaled = "Standardised residual"
    panels = [
        Panel("Fitted value", name, [*_with_trend(fitted, residuals), Guide(y=0)], "Residuals"),
        Panel("Fitted value", f"√|{scaled}|", _with_trend(fitted, roots), "Scale-location"),
        Panel("Normal quantile", scaled, [Points(normal, ordered), quartile_line], "Normal Q-Q"),
        Panel("Leverage", scaled, [Points(leverage, standardised), Guide(y=0)], "Leverage"),
    ]
    for variable in model.frame.covariates if checks.flag("predictors", predictors) else ():
        layers = _with_spread(variable, subsample.x[variable.label], standardised)
        panels.append(Panel(variable, scaled, [*layers, Guide(y=0)], "Mean ± 2 SD"))
    if series_of(model) if order is None else checks.flag("order", order):
        panels += serial_panels(model, standardised, scaled)
    return panels


def _hazard_panels(model: HazardModel, predictors: bool) -> list[Panel]:
    """Draw what shows a wrong curve, and for each term what shows an effect that drifts."""
    subsample, hazards, zero = model.frame.rows.subsample, model.solution.hazards, Guide(y=0)
    residuals, name = model.residuals(subsample), "Martingale residual"
    panels = [Panel("Log relative hazard", name, [*_with_trend(hazards.eta, residuals), zero])]
    times = subsample.tags[STOP][hazards.sets.failed]
    for label in model.solution.droppable:
        term = model.solution.estimate([label]).predict(subsample.x)
        layers = [*_with_trend(times, hazards.schoenfeld_residuals(term)), zero]
        panels.append(Panel(model.follow_up.time, "Schoenfeld residual", layers, label))
    for variable in model.frame.variables if predictors else ():
        x = subsample.x[variable.label]
        seen = _with_trend(x, residuals) if variable.kind != "factor" else [Points(x, residuals)]
        panels.append(Panel(variable, name, [*seen, zero]))
    return panels


def _with_trend(x: FloatArray, y: FloatArray) -> list[Layer]:
    grid = np.linspace(x.min(), x.max(), 100)
    trend = _smooth(x, y, grid, df=4)
    return [Points(x, y)] if trend is None else [Points(x, y), Curve(grid, trend)]


def _with_spread(variable: Variable, x: FloatArray, y: FloatArray) -> list[Layer]:
    """Draw the points with their mean and two standard deviations to each side."""
    values, cell, counts = np.unique(x, return_inverse=True, return_counts=True)
    if variable.kind == "factor" or len(values) <= _SPREAD_DF:
        mean = np.bincount(cell, y) / counts
        margin = 2 * np.sqrt(np.bincount(cell, (y - mean[cell]) ** 2) / np.maximum(counts - 1, 1))
        return [Points(x, y), Curve(values, mean, mean - margin, mean + margin, discrete=True)]
    grid = grid_along(variable, x)
    trend = _smooth(x, y, grid, _SPREAD_DF)
    size = (
        None
        if trend is None
        else _smooth(x, np.abs(y - np.interp(x, grid, trend)), grid, _SPREAD_DF)
    )
    if trend is None or size is None:
        return [Points(x, y)]
    # E|e| = σ √(2 / π) for normal noise, and an outlier pulls on |e| less than on e².
    margin = 2 * np.sqrt(np.pi / 2) * np.maximum(size, 0)
    edges = np.r_[grid, np.nan, grid], np.r_[trend - margin, np.nan, trend + margin]
    return [Points(x, y), Curve(grid, trend), Curve(*edges)]


def _smooth(x: FloatArray, y: FloatArray, grid: FloatArray, df: int) -> FloatArray | None:
    rows = MemoryRows(Sample({"x": x}, y))
    try:
        trend = fit_spline("", Variable("x"), rows, SplineOptions(df=df), None)
    except NonparamError:  # too few distinct values for a curve
        return None
    return trend.estimate().predict({"x": grid})
