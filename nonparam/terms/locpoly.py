"""``locpoly()``: local polynomial regression."""

from typing import Any

from nonparam.core.protocols import TermCall
from nonparam.data import checks
from nonparam.data.variables import Variable
from nonparam.kernel_sums import kernels
from nonparam.terms.kernel import DEGREES, KernelTerm, numeric_predictors, read_width


def locpoly(
    call: TermCall,
    *,
    h: Any = None,
    k: Any = None,
    degree: Any = 1,
    kernel: Any = "gaussian",
    by: Variable | None = None,
    lam: Any = None,
) -> KernelTerm:
    """Bind a local polynomial. h is σ for the Gaussian kernel, and otherwise the half-width."""
    variables, shape = numeric_predictors(call), kernels.named(kernel)
    degree = checks.whole("degree", degree, 0, len(DEGREES) - 1)
    parameter, value = read_width(variables, h, k)
    method = f"Local {DEGREES[degree]} regression"
    term = KernelTerm(call.label, variables, method, shape, degree, parameter, value)
    return term.beside(call, by, lam)
