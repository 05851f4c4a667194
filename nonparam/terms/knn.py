"""``knn()``: the mean of the nearest neighbours."""

from typing import Any

from nonparam import checks
from nonparam.kernels import BOX
from nonparam.protocols import TermCall
from nonparam.solvers.local.options import MAX_PREDICTORS, LocalOptions
from nonparam.solvers.local.term import LocalTerm


def knn(call: TermCall, *, k: Any = None) -> LocalTerm:
    """Bind a nearest-neighbour mean. All rows tied at the k-th distance count."""
    variables, method = call.numeric(MAX_PREDICTORS), "Nearest-neighbour regression"
    value = None if k is None else (checks.whole("k", k, 1),)
    return LocalTerm(LocalOptions(call.label, variables, method, BOX, 0, "k", value))
