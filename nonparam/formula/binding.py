"""Match a term's call in a formula to its function in `nonparam.terms`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from nonparam import terms
from nonparam.core.protocols import TermCall
from nonparam.data.columns import Column
from nonparam.data.rows import Rows
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError, listing, suggestion
from nonparam.formula.evaluate import Evaluator, python_name
from nonparam.formula.syntax import Node, deparse, point_at
from nonparam.terms.matrix import Matrix

# R's names for options that go by another name here.
_RENAMED = {"bandwidth": "h", "nknots": "k"}


@dataclass(frozen=True)
class TermSpec:
    """A term before it meets the rows: the labels of its columns, and its options' values."""

    label: str
    node: Node
    predictors: tuple[str, ...]
    options: dict[str, Any]
    column_options: dict[str, str]

    def bind(self, text: str, variables: dict[str, Variable], rows: Rows) -> Any:
        """Call the term's function, which freezes its knots and scales."""
        call = TermCall(self.label, tuple(variables[name] for name in self.predictors), rows)
        columns = {option: variables[name] for option, name in self.column_options.items()}
        try:
            return terms.constructor(self.node.value)(call, **self.options, **columns)
        except NonparamError as error:
            raise point_at(text, self.node.start, str(error)) from None


@dataclass(frozen=True)
class MatrixSpec:
    """A matrix that stands as a term: the labels of its columns, and their names in tables."""

    label: str
    predictors: tuple[str, ...]
    suffixes: tuple[str, ...]

    def bind(self, text: str, variables: dict[str, Variable], rows: Rows) -> Matrix:
        """Check that the columns are numbers."""
        call = TermCall(self.label, tuple(variables[name] for name in self.predictors), rows)
        return Matrix(self.label, call.numeric(most=len(self.predictors)), self.suffixes)


@cache
def _option_names(term: str) -> tuple[list[str], list[str]]:
    """List the options that may go by position, and all of them."""
    options = list(inspect.signature(terms.constructor(term)).parameters.values())[1:]
    by_position = [option.name for option in options if option.kind != option.KEYWORD_ONLY]
    return by_position, [option.name for option in options]


def read_term(
    label: str, node: Node, evaluator: Evaluator, add_column: Callable[[Node], str]
) -> TermSpec:
    """Sort a call's arguments into predictors and options. `add_column` labels each column."""
    by_position, known = _option_names(node.value)
    predictors: list[str] = []
    options: dict[str, Any] = {}
    column_options: dict[str, str] = {}
    shown = list(node.args)
    if node.value == "s" and node.prefix.startswith("gam:"):
        message = "Here df counts the constant: write gam::s(x, df=4) as s(x, df=5)."
        raise evaluator.error(node, message)
    for place, (keyword, arg) in enumerate(zip(node.keywords, node.args, strict=True)):
        name = python_name(keyword)
        if not keyword and (columns := evaluator.matrix(arg)):
            if node.value in ("s", "te", "ti"):  # mgcv would add up one curve over the columns
                names = ", ".join(deparse(column, top=False) for _, column in columns[:3])
                message = f"{node.value}() takes no matrix. For a surface, name its columns: "
                raise evaluator.error(arg, f"{message}{node.value}({names}).")
            predictors += [add_column(column) for _, column in columns]
            continue
        if not keyword and (not predictors or isinstance(evaluator.evaluate(arg)[0], Column)):
            predictors.append(add_column(arg))
            continue
        if not keyword:
            name = next((option for option in by_position if option not in options), "")
            if not name:
                raise evaluator.error(arg, _needs_a_name(node, arg, evaluator, known))
        if name not in known:
            hint = suggestion(_RENAMED.get(name, name), known)
            message = (
                f"{node.value}() has no argument {keyword!r}.{hint} It takes {listing(known)}."
            )
            raise evaluator.error(
                arg._replace(start=_keyword_start(evaluator, keyword, arg)), message
            )
        if name in options or name in column_options:
            raise evaluator.error(arg, f"{name} is given twice.")
        if name == "by":
            column_options[name] = add_column(arg)
        elif isinstance(value := evaluator.option(arg)[0], Column):
            raise evaluator.error(arg, f"{name} must be a constant, not a column of the data.")
        else:
            options[name] = value
            if arg.kind == "name" and isinstance(value, int | float | str):
                # Fits made in a loop over h=h should not all bear one label.
                rounded = float(f"{value:.6g}") if isinstance(value, float) else value
                shown[place] = Node("constant", rounded, arg.start)
    if len(set(predictors)) < len(predictors) or not predictors:
        raise evaluator.error(node, f"{node.value}() needs a predictor, and each only once.")
    if tuple(shown) != node.args:
        label = deparse(node._replace(args=tuple(shown)))
    return TermSpec(label, node, tuple(predictors), options, column_options)


def _keyword_start(evaluator: Evaluator, keyword: str, arg: Node) -> int:
    return max(evaluator.text.rfind(keyword, 0, arg.start), 0)


def _needs_a_name(node: Node, arg: Node, evaluator: Evaluator, known: list[str]) -> str:
    value = evaluator.evaluate(arg)[0]
    if arg.kind == "name" and not isinstance(value, int | float):
        return evaluator.data.describe_absence(arg.value)
    if node.value == "s" and isinstance(value, int | float):
        x = deparse(node.args[0], top=False)
        return (
            f"Name this argument. df counts the constant, and R's gam package does not: "
            f"its s({x}, {value:g}) is s({x}, df={value + 1:g})."
        )
    return f"Name this argument: {node.value}() takes {listing(known)}."
