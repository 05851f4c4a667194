"""Nonparametric regression and density estimation with R-style formulas.

Examples
--------
>>> import nonparam
>>> fit = nonparam.fit("luminous ~ s(length, df=5)", nonparam.datasets.fish())
>>> round(fit.edf, 6)
5.0
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nonparam.errors import NonparamError, NonparamWarning

if TYPE_CHECKING:
    from nonparam import datasets, r
    from nonparam import estimators as estimators
    from nonparam._numerics.progress import quiet
    from nonparam.api.classify import classify
    from nonparam.api.density import density
    from nonparam.api.regression import fit
    from nonparam.results.anova import anova
    from nonparam.results.classifier import Classifier
    from nonparam.results.comparison import compare
    from nonparam.results.conditional import ConditionalDensity
    from nonparam.results.density import Density
    from nonparam.results.fit import Fit
    from nonparam.results.location_scale import LocationScaleFit
    from nonparam.results.quantile_curves import QuantileCurves
    from nonparam.storage.files import load
    from nonparam.tables import Summary
    from nonparam.tables.frames import table

__version__ = "0.1.0"
__all__ = [
    "Classifier",
    "ConditionalDensity",
    "Density",
    "Fit",
    "LocationScaleFit",
    "NonparamError",
    "NonparamWarning",
    "QuantileCurves",
    "Summary",
    "anova",
    "classify",
    "compare",
    "datasets",
    "density",
    "fit",
    "load",
    "quiet",
    "r",
    "table",
]

# Each name loads on first use, so that a script pays only for what it calls.
_HOMES = {
    "fit": "api.regression",
    "density": "api.density",
    "classify": "api.classify",
    "load": "storage.files",
    "quiet": "_numerics.progress",
    "compare": "results.comparison",
    "anova": "results.anova",
    "Fit": "results.fit",
    "LocationScaleFit": "results.location_scale",
    "Density": "results.density",
    "ConditionalDensity": "results.conditional",
    "Classifier": "results.classifier",
    "QuantileCurves": "results.quantile_curves",
    "Summary": "tables",
    "table": "tables.frames",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]
    if name in ("r", "datasets", "estimators"):  # the last is not listed, as it needs an extra
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
