"""R's smoothing functions, under R's names and with R's arguments, defaults and numbers."""

from importlib import import_module
from typing import Any

_MODULES = {
    "ksmooth": "_ksmooth",
    "smooth_spline": "_smooth_spline",
    "lowess": "_lowess",
    "loess": "_loess",
    "locpoly": "_locpoly",
    "dpill": "_dpill",
    "bkde": "_bkde",
    "bkde2D": "_bkde2d",
    "density": "_density",
    **dict.fromkeys(["dpik", "bw_nrd0", "bw_nrd", "bw_ucv", "bw_bcv", "bw_SJ"], "_bandwidth"),
    **dict.fromkeys(["read_table", "read_csv"], "_read"),
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
