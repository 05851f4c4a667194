"""The terms that a formula can call.

Each is a function, in a module of its own, that takes a `TermCall` and the term's options.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

# Modules load on first use, so that a formula pays only for the solvers that it calls.
TERMS = {
    "s": "spline",
    "te": "tensor",
    "ti": "tensor",
    "ksmooth": "ksmooth",
    "locpoly": "locpoly",
    "loess": "loess",
    "lo": "lo",
    "knn": "knn",
    "poly": "poly",
    "polym": "poly",
    "fourier": "fourier",
    "step": "intervals",
    "cut": "intervals",
    "hinge": "truncated",
    "tpower": "truncated",
    "bs": "bs",
    "ns": "ns",
}


@cache
def constructor(name: str) -> Callable[..., Any]:
    """Find the function that binds the term `name` to data."""
    return getattr(import_module(f"{__name__}.{TERMS[name]}"), name)
