"""``knn()``: the mean of the nearest neighbours."""

from typing import Any

from nonparam.core.protocols import TermCall
from nonparam.data import checks
from nonparam.kernel_sums.kernels import BOX
from nonparam.terms.kernel import MAX_PREDICTORS, KernelTerm


def knn(call: TermCall, *, k: Any = None) -> KernelTerm:
    """Bind a nearest-neighbour mean. All rows tied at the k-th distance count."""
    variables, method = call.numeric(MAX_PREDICTORS), "Nearest-neighbour regression"
    value = None if k is None else (checks.whole("k", k, 1),)
    return KernelTerm(call.label, variables, method, BOX, 0, "k", value)
