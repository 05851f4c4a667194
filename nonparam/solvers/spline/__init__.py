"""The cubic smoothing spline of one predictor."""

from nonparam.solvers.spline.fitting import fit_spline
from nonparam.solvers.spline.options import SplineOptions

__all__ = ["SplineOptions", "fit_spline"]
