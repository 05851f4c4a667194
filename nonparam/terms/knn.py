"""``knn()``: the mean of the nearest neighbours."""

from typing import Any

from nonparam.core.protocols import TermCall
from nonparam.data import checks
from nonparam.kernel_sums.kernels import BOX
from nonparam.local.term import LocalTerm
from nonparam.terms.kernel import MAX_PREDICTORS, LocalOptions


def knn(call: TermCall, *, k: Any = None) -> LocalTerm:
    """Bind a nearest-neighbour mean. All rows tied at the k-th distance count."""
    variables, method = call.numeric(MAX_PREDICTORS), "Nearest-neighbour regression"
    value = None if k is None else (checks.whole("k", k, 1),)
    return LocalTerm(LocalOptions(call.label, variables, method, BOX, 0, "k", value))
