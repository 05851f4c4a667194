"""``knn()``: the mean of the nearest neighbours."""

from typing import Any

from nonparam.core.protocols import TermCall
from nonparam.data import checks
from nonparam.data.variables import Variable
from nonparam.kernel_sums.kernels import BOX
from nonparam.terms.kernel import KernelTerm, numeric_predictors


def knn(
    call: TermCall, *, k: Any = None, by: Variable | None = None, lam: Any = None
) -> KernelTerm:
    """Bind a nearest-neighbour mean. All rows tied at the k-th distance count."""
    variables, method = numeric_predictors(call), "Nearest-neighbour regression"
    value = None if k is None else (checks.whole("k", k, 1),)
    term = KernelTerm(call.label, variables, method, BOX, 0, "k", value)
    return term.beside(call, by, lam)
