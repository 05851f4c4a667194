"""R's smoothing functions, under R's names and with R's arguments, defaults and numbers."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "anova",
    "bkde",
    "bkde2D",
    "bs",
    "bw_SJ",
    "bw_bcv",
    "bw_nrd",
    "bw_nrd0",
    "bw_ucv",
    "density",
    "dpih",
    "dpik",
    "dpill",
    "ecdf",
    "isoreg",
    "kde2d",
    "ksmooth",
    "locpoly",
    "loess",
    "loess_control",
    "loess_smooth",
    "lowess",
    "ns",
    "poly",
    "read_csv",
    "read_table",
    "runmed",
    "scatter_smooth",
    "smooth_spline",
    "supsmu",
]

# Editors and type checkers read the imports. A running program loads each name on first use, so
# that it pays only for what it calls.
if TYPE_CHECKING:
    from nonparam.r._anova import anova
    from nonparam.r._bandwidth import bw_bcv, bw_nrd, bw_nrd0, bw_SJ, bw_ucv, dpih, dpik
    from nonparam.r._bkde import bkde
    from nonparam.r._bkde2d import bkde2D
    from nonparam.r._density import density
    from nonparam.r._dpill import dpill
    from nonparam.r._ecdf import ecdf
    from nonparam.r._isoreg import isoreg
    from nonparam.r._kde2d import kde2d
    from nonparam.r._ksmooth import ksmooth
    from nonparam.r._locpoly import locpoly
    from nonparam.r._loess import loess, loess_control
    from nonparam.r._lowess import lowess
    from nonparam.r._poly import poly
    from nonparam.r._read import read_csv, read_table
    from nonparam.r._runmed import runmed
    from nonparam.r._scatter_smooth import loess_smooth, scatter_smooth
    from nonparam.r._smooth_spline import smooth_spline
    from nonparam.r._splines import bs, ns
    from nonparam.r._supsmu import supsmu
else:
    # The other names each have a module of their own.
    _SHARED_MODULES = {
        **dict.fromkeys(["bw_bcv", "bw_nrd", "bw_nrd0", "bw_SJ", "bw_ucv"], "_bandwidth"),
        **dict.fromkeys(["dpih", "dpik"], "_bandwidth"),
        **dict.fromkeys(["bs", "ns"], "_splines"),
        "loess_control": "_loess",
        "loess_smooth": "_scatter_smooth",
        **dict.fromkeys(["read_csv", "read_table"], "_read"),
    }

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = _SHARED_MODULES.get(name, f"_{name.lower()}")
        globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
        return globals()[name]

    def __dir__():
        return __all__
