"""Evaluate expressions on data, and freeze whatever does not come from the row itself."""

import re
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nonparam.data.columns import Column, Data, read_column
from nonparam.errors import NonparamError, suggestion
from nonparam.formula.caller import ABSENT, look_up
from nonparam.formula.functions import (
    FUNCTIONS,
    SUMMARIES,
    numbers,
    reference_level,
    scale_constants,
)
from nonparam.formula.syntax import Node, deparse, point_at
from nonparam.formula.times import beside_times, time_variable
from nonparam.terms import TERMS

_ARGUMENT_NAMES = {"lambda": "lam", "from": "start"}
_INSTEAD = {
    "smooth.spline": " Write s(x).",
    "cbind": ' It is a term, or with family="binomial" the response cbind(k, n - k).',
}
_WHOLE_COLUMN = "needs a whole column, which Dask holds in parts. Compute it, and use the number."


def python_name(keyword: str) -> str:
    """Spell one of R's argument names as Python does."""
    return _ARGUMENT_NAMES.get(keyword.rstrip("_")) or keyword.replace(".", "_").lower()


@dataclass
class Evaluator:
    """Evaluates the trees of one piece of text on one frame.

    Each evaluation also returns a frozen tree, in which the caller's variables and functions and
    summaries such as ``mean(x)`` are constants. That tree replays on any other frame.
    """

    data: Data
    text: str = ""
    fitting: bool = False  # only then are the caller's variables in sight
    in_part: bool = False  # the frame is only a part of the data

    def column(self, node: Node) -> tuple[Column, Node]:
        """Evaluate what must be a column, and label it."""
        if node.kind == "name":
            if node.value not in self.data.keys:
                raise self.error(node, self.data.describe_absence(node.value))
            return self.data.column(node.value), node
        value, frozen = self.evaluate(node)
        if not isinstance(value, Column):
            for arg in node.args:
                if arg.kind == "name":
                    self.column(arg)  # names the missing column
            raise self.error(node, f"{deparse(node)} must use a column of the data.")
        label = deparse(node) if self.fitting else ""
        return replace(value, variable=replace(value.variable, label=label)), frozen

    def matrix(self, node: Node) -> list[tuple[str, Node]]:
        """Give the columns of a matrix or of ``cbind()`` with R's names, and of all else none."""
        if node.kind == "name":
            parts = self.data.matrices.get(node.value, {})
            return [(suffix, node._replace(value=name)) for suffix, name in parts.items()]
        if node.kind != "call" or node.value != "cbind":
            return []
        columns: list[tuple[str, Node]] = []
        for keyword, arg in zip(node.keywords, node.args, strict=True):
            suffix = keyword or (arg.value if arg.kind == "name" else "")
            columns += self.matrix(arg) or [(suffix, arg)]
        return [(suffix or str(j), arg) for j, (suffix, arg) in enumerate(columns, 1)]

    def option(self, node: Node) -> tuple[Any, Node]:
        """Evaluate a named option, where ``h=h`` means the caller's h even if a column is h too."""
        if node.kind == "name" and (value := self._lookup(node.value)) is not ABSENT:
            return self._constant(value, node)
        return self.evaluate(node)

    def evaluate(self, node: Node) -> tuple[Any, Node]:
        """Give a `Column` or a constant, and the frozen tree."""
        if node.kind == "constant":
            return node.value, node
        if node.kind == "name":
            in_data = node.value in self.data.keys or node.value in self.data.matrices
            found = ABSENT if in_data else self._lookup(node.value)
            return self.column(node) if found is ABSENT else self._constant(found, node)
        if node.value == "scale" and self.fitting:
            node = self._scaling(node)
        function = FUNCTIONS.get(node.value) if isinstance(node.value, str) else node.value
        own = function is None or function is node.value
        function = function or self._callers_function(node)
        pairs = self._settled(node, [self.evaluate(arg) for arg in node.args])
        if (
            self.in_part
            and node.value in SUMMARIES
            and any(isinstance(v, Column) for v, _ in pairs)
        ):
            raise self.error(node, f"{node.value}() {_WHOLE_COLUMN}")
        value = self._call(node, function, [value for value, _ in pairs], own)
        if isinstance(value, Column):
            if own and isinstance(node.value, str):
                node = node._replace(value=function, written=node.value)
            return value, node._replace(args=tuple(frozen for _, frozen in pairs))
        if self.in_part and any(isinstance(arg, Column) for arg, _ in pairs):
            raise self.error(node, f"{node.value}() {_WHOLE_COLUMN}")
        return self._constant(value, node)

    def error(self, node: Node, message: str) -> NonparamError:
        """Make an error that points at the node, if the formula is at hand."""
        return point_at(self.text, node.start, message) if self.text else NonparamError(message)

    def _settled(self, node: Node, pairs: list[tuple[Any, Node]]) -> list[tuple[Any, Node]]:
        """Fix, at the fit, the constants whose meaning depends on the values beside them."""
        if not self.fitting or len(pairs) < 2:
            return pairs
        first = pairs[0][0]
        time = next(filter(None, (time_variable(value) for value, _ in pairs)), None)
        if node.value == "relevel" and isinstance(first, Column) and len(first.values):
            settle = partial(reference_level, first)
        elif time and (node.kind == "operator" or node.value in ("pmin", "pmax")):
            settle = partial(beside_times, time)
        else:
            return pairs
        try:
            return [
                pair if isinstance(pair[0], Column) else self._constant(settle(pair[0]), pair[1])
                for pair in pairs
            ]
        except (TypeError, ValueError) as error:
            hint = "" if isinstance(error, NonparamError) else ' Write dates as "2024-01-31".'
            raise self.error(node, str(error).split(". You")[0] + hint) from None

    def _scaling(self, node: Node) -> Node:
        """Rewrite a call of ``scale`` with the two numbers that it comes to on these rows."""
        values = [self.evaluate(arg)[0] for arg in node.args]
        if self.in_part:
            raise self.error(node, f"scale() {_WHOLE_COLUMN}")
        numbers = self._call(node, scale_constants, values, own=False)
        constants = [Node("constant", number, node.start) for number in numbers]
        return node._replace(args=(node.args[0], *constants), keywords=())

    def _constant(self, value: Any, node: Node) -> tuple[Any, Node]:
        value = (
            value.item() if isinstance(value, np.generic) and value.dtype.kind in "fiub" else value
        )
        if isinstance(value, np.ndarray | list | set):
            value = copy(value)
        return value, Node("constant", value, node.start)

    def _lookup(self, name: str) -> Any:
        return look_up(name) if self.fitting else ABSENT

    def _callers_function(self, node: Node) -> Any:
        if node.value in TERMS:
            message = f"{node.value}() is a term: it cannot stand inside another expression."
            raise self.error(node, message)
        function = self._lookup(node.value)
        if not callable(function):
            hint = _INSTEAD.get(node.value) or suggestion(node.value, [*TERMS, *FUNCTIONS])
            raise self.error(node, f"There is no term or function called {node.value!r}.{hint}")
        return function

    def _call(self, node: Node, function: Any, values: list[Any], own: bool) -> Any:
        keywords = node.keywords or [""] * len(values)
        keywords = [key if own else python_name(key) for key in keywords]

        def call(args: list[Any]) -> Any:
            pairs = list(zip(keywords, args, strict=True))
            return function(*(v for key, v in pairs if not key), **{k: v for k, v in pairs if k})

        try:
            with np.errstate(all="ignore"):  # the model frame names what is not finite
                return self._by_row(call, values) if own else call(values)
        except NonparamError as error:
            raise self.error(node, str(error)) from None
        except (TypeError, ValueError, AttributeError, ArithmeticError) as error:
            what = deparse(node) if self.fitting else "a function in the formula"
            reason = error if own else re.sub(r"^\S+\(\) ", f"here {node.value}() ", str(error))
            raise self.error(node, f"Cannot compute {what}: {reason}") from error

    def _by_row(self, call: Any, values: list[Any]) -> Any:
        """Call the caller's own function, which must treat each row by itself."""

        def on(rows: slice) -> Any:
            return call([numbers(v)[rows].copy() if isinstance(v, Column) else v for v in values])

        result = on(slice(None))
        if not any(isinstance(v, Column) for v in values) or np.shape(result) != (
            self.data.length,
        ):
            return result
        column = read_column("", np.asarray(result))
        if self.fitting and self.data.length > 2 and column.variable.kind == "number":
            half = slice(self.data.length // 2, None)
            if not np.allclose(on(half), column.values[half], 1e-9, 0, equal_nan=True):
                raise NonparamError(
                    "This function's value in a row depends on the other rows, so it could not be "
                    "replayed on new data. Compute it as a column first."
                )
        return column
