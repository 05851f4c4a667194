"""``ksmooth()``: the Nadaraya-Watson estimate, with R's bandwidth."""

from typing import Any

from nonparam.core.protocols import TermCall
from nonparam.data.variables import Variable
from nonparam.kernel_sums import kernels
from nonparam.terms.kernel import KernelTerm, numeric_predictors, read_width


def ksmooth(
    call: TermCall,
    *,
    h: Any = None,
    k: Any = None,
    kernel: Any = "normal",
    by: Variable | None = None,
    lam: Any = None,
) -> KernelTerm:
    """Bind a kernel-weighted mean. The kernel's quartiles lie at ±h/4."""
    variables, shape = numeric_predictors(call), kernels.named(kernel)
    parameter, value = read_width(variables, h, k)
    method, unit = "Nadaraya-Watson kernel regression", shape.bandwidth_unit
    term = KernelTerm(call.label, variables, method, shape, 0, parameter, value, unit)
    return term.beside(call, by, lam)
