"""The one way in which loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    # Inlining by LLVM saves a quarter of a local fit, without the compile time of inline="always".
    options |= {"nogil": True, "error_model": "numpy", "forceinline": True}
    try:
        return cast(Function, numba.njit(function, cache=True, **options))
    except RuntimeError:  # numba found no writable folder for its cache
        return cast(Function, numba.njit(function, **options))


def jit(function: Function) -> Function:
    """Compile on first call, with fused multiply-adds but otherwise strict arithmetic.

    The cache notices changes to the function's own file only, so a compiled function calls
    compiled functions of its own file alone.
    """
    return _compile(function, fastmath={"contract"})


def jit_exact(function: Function) -> Function:
    """Compile with each operation rounded as written, where a rounding decides a bin or a tie."""
    return _compile(function)


def jit_vector(function: Function) -> Function:
    """Compile a loop whose sums may be reordered, so that it can use vector instructions."""
    return _compile(function, fastmath={"contract", "reassoc", "nsz", "arcp"})
