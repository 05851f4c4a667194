"""The caller's variables: a formula's constants and functions, and without data its columns."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from nonparam.data.columns import Data
from nonparam.errors import calling_frame, suggestion

ABSENT = object()
_R_VALUES = {"pi": np.pi, "T": True, "F": False}
_GO_BETWEENS = ("sklearn.", "joblib.", "nonparam.estimators")  # that fit on the caller's behalf


def callers_variables() -> Mapping[str, Any]:
    """Give the variables in sight where the call to this package is written."""
    frame, _ = calling_frame()
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith(_GO_BETWEENS):
        frame = frame.f_back
    scopes: list[Any] = [frame.f_locals]
    # A generator or an inner function lacks the outer variables that it names only inside strings.
    # They are in the frame whose code holds its own, which need not be the frame that runs it.
    code, outer = frame.f_code, frame.f_back
    while outer:
        if any(constant is code for constant in outer.f_code.co_consts):
            code = outer.f_code
            scopes.append(outer.f_locals)
        outer = outer.f_back
    return ChainMap(*scopes, frame.f_globals)


def look_up(name: str) -> Any:
    """Give the value of a name such as ``h``, ``np.log`` or ``fish$length``, or else `ABSENT`."""
    dotted, *members = name.split("$")
    first, *attributes = dotted.split(".")
    if any(part.startswith("_") for part in attributes + members):
        return ABSENT
    value = callers_variables().get(first, _R_VALUES.get(first, ABSENT))
    value = reduce(lambda owner, part: getattr(owner, part, ABSENT), attributes, value)
    return reduce(_member, members, value)


def _member(owner: Any, name: str) -> Any:
    """Do as R's ``$`` does: take a column of a frame, an entry of a dict or a component."""
    if isinstance(owner, Mapping):
        return owner.get(name, ABSENT)
    if hasattr(owner, "columns"):
        return owner[name] if name in owner.columns else ABSENT
    return getattr(owner, name, ABSENT)


class LooseVectors(Data):
    """The caller's vectors and matrices among `names`, in place of a frame.

    The first says how many rows there are. Those of another length, such as knots, are constants.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._found = {name: look_up(name) for name in (n.partition("[")[0] for n in names)}
        self._rows = {name: n for name, v in self._found.items() if (n := _rows(v)) is not None}
        length = next(iter(self._rows.values()), 0)
        super().__init__({name: self._found[name] for name, n in self._rows.items() if n == length})

    def describe_absence(self, name: str) -> str:
        whole = name.partition("[")[0]
        if whole in self.keys or whole in self.matrices:
            return super().describe_absence(name)
        if whole in self._rows:
            first, length = next(iter(self._rows.items()))
            return (
                f"The variables differ in length: {whole!r} has {self._rows[whole]} values, and "
                f"{first!r} has {length}."
            )
        if (value := self._found.get(whole, ABSENT)) is not ABSENT:
            return f"{whole!r} is of type {type(value).__name__}, where a vector is needed."
        hint = suggestion(whole, callers_variables())
        return f"There is no variable {whole!r}.{hint} If it is a column, give its frame as data."


def _rows(value: Any) -> int | None:
    """Count the rows of a vector or a matrix; anything else has none."""
    if isinstance(value, str | bytes | Mapping | type) or not hasattr(value, "__getitem__"):
        return None
    try:
        return len(value)
    except TypeError:
        return None
