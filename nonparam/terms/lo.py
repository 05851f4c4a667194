"""``lo()``: local regression as R's gam package means it."""

from dataclasses import replace
from typing import Any

from nonparam.core.protocols import TermCall
from nonparam.data import checks
from nonparam.data.variables import Variable
from nonparam.terms.kernel import KernelTerm
from nonparam.terms.loess import loess


def lo(
    call: TermCall, *, span: Any = 0.5, degree: Any = 1, by: Variable | None = None, lam: Any = None
) -> KernelTerm:
    """Bind a loess whose span is a share of the distinct points, in the predictors' own units."""
    span, degree = checks.positive("span", span), checks.whole("degree", degree, 1, 2)
    return replace(loess(call, span=span, degree=degree, by=by, lam=lam), as_gam=True)
