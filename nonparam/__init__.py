"""Nonparametric regression and density estimation with R-style formulas."""

from nonparam.errors import NonparamError, NonparamWarning

__version__ = "0.1.0"
__all__ = ["NonparamError", "NonparamWarning"]
