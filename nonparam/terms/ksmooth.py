"""``ksmooth()``: the Nadaraya-Watson estimate, with R's bandwidth."""

from typing import Any

from nonparam import kernels
from nonparam.protocols import TermCall
from nonparam.solvers.local.options import MAX_PREDICTORS, LocalOptions, read_width
from nonparam.solvers.local.term import LocalTerm


def ksmooth(call: TermCall, *, h: Any = None, k: Any = None, kernel: Any = "normal") -> LocalTerm:
    """Bind a kernel-weighted mean. The kernel's quartiles lie at ±h/4."""
    variables, shape = call.numeric(MAX_PREDICTORS), kernels.named(kernel)
    parameter, value = read_width(variables, h, k)
    method, unit = "Nadaraya-Watson kernel regression", shape.bandwidth_unit
    return LocalTerm(LocalOptions(call.label, variables, method, shape, 0, parameter, value, unit))
