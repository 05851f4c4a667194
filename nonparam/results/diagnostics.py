"""The four residual plots that R draws for a regression."""

import numpy as np
from scipy import special

from nonparam._numerics.arrays import FloatArray
from nonparam.data.rows import MemoryRows, Sample
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError
from nonparam.inference.model import FittedModel
from nonparam.penalised.spline import SplineOptions, fit_spline
from nonparam.plotting import Curve, Guide, Panel, Points


def diagnostic_panels(model: FittedModel) -> list[Panel]:
    """Draw the residuals against the fit, scale-location, normal Q-Q and leverage."""
    pilot = model.frame.rows.pilot
    fitted, leverage = model.mean(pilot), model.leverage(pilot)
    residuals = model.deviance_residuals(pilot)
    spread = model.dispersion * (1 - leverage)
    standardised = residuals / np.sqrt(np.where(spread > 0, spread, np.inf))
    roots, ordered = np.sqrt(np.abs(standardised)), np.sort(standardised)
    normal = special.ndtri((np.arange(len(pilot)) + 0.5) / len(pilot))
    low, high = ordered[len(pilot) // 4], ordered[-1 - len(pilot) // 4]
    quartile_line = Guide(x=0, y=(low + high) / 2, slope=(high - low) / (2 * special.ndtri(0.75)))

    name = "Residual" if model.family.is_least_squares else "Deviance residual"
    scaled = "Standardised residual"
    return [
        Panel("Fitted value", name, [*_with_trend(fitted, residuals), Guide(y=0)], "Residuals"),
        Panel("Fitted value", f"√|{scaled}|", _with_trend(fitted, roots), "Scale-location"),
        Panel("Normal quantile", scaled, [Points(normal, ordered), quartile_line], "Normal Q-Q"),
        Panel("Leverage", scaled, [Points(leverage, standardised), Guide(y=0)], "Leverage"),
    ]


def _with_trend(x: FloatArray, y: FloatArray) -> list[Points | Curve]:
    rows, grid = MemoryRows(Sample({"x": x}, y)), np.linspace(x.min(), x.max(), 100)
    try:
        trend = fit_spline("", Variable("x"), rows, SplineOptions(df=4), None)
    except NonparamError:  # too few distinct fitted values for a curve
        return [Points(x, y)]
    return [Points(x, y), Curve(grid, trend.predict({"x": grid}))]
