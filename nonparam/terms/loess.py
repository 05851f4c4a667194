"""``loess()``: Cleveland's local regression, fitted directly at every point."""

from dataclasses import replace
from typing import Any

from nonparam.core.protocols import TermCall
from nonparam.data import checks
from nonparam.data.variables import Variable
from nonparam.kernel_sums.kernels import TRICUBE
from nonparam.terms.kernel import DEGREES, KernelTerm, numeric_predictors

DEFAULT_SPAN = 0.75
ROBUST_PASSES = 4


def loess(
    call: TermCall,
    *,
    span: Any = None,
    degree: Any = 2,
    robust: Any = False,
    by: Variable | None = None,
    lam: Any = None,
) -> KernelTerm:
    """Bind a loess. Without a span it takes 0.75, unless the fit names a criterion."""
    variables, degree = numeric_predictors(call), checks.whole("degree", degree, 0, 2)
    value = None if span is None else (checks.positive("span", span),)
    passes = ROBUST_PASSES if checks.flag("robust", robust) else 1
    method = f"Loess, locally {DEGREES[degree]}"
    options = KernelTerm(call.label, variables, method, TRICUBE, degree, "span", value, 1, passes)
    return replace(options, default=DEFAULT_SPAN).beside(call, by, lam)
