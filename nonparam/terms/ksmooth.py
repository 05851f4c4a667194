"""``ksmooth()``: the Nadaraya-Watson estimate, with R's bandwidth."""

from typing import Any

from nonparam.core.protocols import TermCall
from nonparam.kernel_sums import kernels
from nonparam.terms.kernel import MAX_PREDICTORS, KernelTerm, read_width


def ksmooth(call: TermCall, *, h: Any = None, k: Any = None, kernel: Any = "normal") -> KernelTerm:
    """Bind a kernel-weighted mean. The kernel's quartiles lie at ±h/4."""
    variables, shape = call.numeric(MAX_PREDICTORS), kernels.named(kernel)
    parameter, value = read_width(variables, h, k)
    method, unit = "Nadaraya-Watson kernel regression", shape.bandwidth_unit
    return KernelTerm(call.label, variables, method, shape, 0, parameter, value, unit)
