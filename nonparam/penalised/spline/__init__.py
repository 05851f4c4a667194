"""The cubic smoothing spline of one predictor."""

from nonparam.penalised.spline.fitting import fit_spline
from nonparam.penalised.spline.options import SplineOptions

__all__ = ["SplineOptions", "fit_spline"]
