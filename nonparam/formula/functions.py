"""R's functions and operators, on columns and on constants."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nonparam.data import checks
from nonparam.data.columns import LOGICAL, Column, read_column
from nonparam.data.variables import Variable, level_name, seconds
from nonparam.errors import NonparamError, listing

MAX_SEQUENCE = 1_000_000
_NUMBER, _LOGICAL = Variable(""), Variable("", "factor", LOGICAL)


def numbers(value: Any) -> Any:
    """Give the numbers in a column or a constant; logicals count as 0 and 1."""
    if isinstance(value, pd.DatetimeIndex | pd.TimedeltaIndex):
        return seconds(value)
    if not isinstance(value, Column):
        return np.asarray(value, dtype=float)[()]
    variable = value.variable
    if variable.kind == "factor" and not is_logical(variable):
        raise NonparamError(
            value.doubt
            or f"{variable.label} holds text or categories, such as "
            f"{listing(variable.levels, 2)}, where numbers are needed."
        )
    return value.values


def beside_times(variable: Variable, value: Any) -> Any:
    """Read a constant that meets a column of dates or durations, fixing its time zone."""
    values = np.atleast_1d(_listed(value))
    if values.dtype.kind in "fiub":
        return value
    if pd.api.types.infer_dtype(values).startswith("timedelta"):
        return pd.to_timedelta(values)
    return variable.restore(variable.places(values))


def _listed(values: Any) -> Any:
    return list(values) if isinstance(values, set | frozenset) else values


def is_logical(variable: Variable) -> bool:
    """Tell TRUE and FALSE from the levels 1 and 0."""
    return variable.levels == LOGICAL and variable.levels[0] is False


def elementwise(function: Callable[..., Any], *args: Any, logical: bool = False) -> Any:
    """Apply a numpy function: to give a column if any argument is one, otherwise a constant."""
    values = [numbers(arg) for arg in args]
    result = function(*values)
    if not any(isinstance(arg, Column) for arg in args):
        return result
    if any(np.size(arg) != 1 for arg in args if not isinstance(arg, Column)):
        raise NonparamError(
            "A vector from outside the data is used as a column. Add it to the data."
        )
    if not logical:
        return Column(np.asarray(result, dtype=float), _NUMBER)
    return Column(np.where(np.isnan(sum(map(np.abs, values))), np.nan, result), _LOGICAL)


def _compare(function: Callable[..., Any], left: Any, right: Any) -> Any:
    column, other = (left, right) if isinstance(left, Column) else (right, left)
    variable = column.variable if isinstance(column, Column) else _NUMBER
    if variable.kind == "factor" and (isinstance(other, str) or not is_logical(variable)):
        if (
            isinstance(other, Column)
            or np.size(other) > 1
            or function not in (operator.eq, operator.ne)
        ):
            raise NonparamError(
                f"Compare {variable.label} to a level with == or !=, or to several with %in%."
            )
        return elementwise(function, _among(column, other), 1, logical=True)
    if variable.is_time and not isinstance(other, Column):
        variable.places(other)  # refuses a plain number
    return elementwise(function, left, right, logical=True)


def _among(x: Column, values: Any) -> Column:
    wanted = np.atleast_1d(_listed(values))
    if x.variable.kind == "factor":
        wanted = np.array(_codes_of(x.variable, wanted.tolist()), int)
    else:
        wanted = x.variable.places(wanted)
    return Column(np.where(np.isnan(x.values), np.nan, np.isin(x.values, wanted)), _LOGICAL)


def _codes_of(variable: Variable, wanted: list[Any]) -> list[int]:
    spelled = set(map(level_name, wanted))
    return [code for code, level in enumerate(variable.levels) if level_name(level) in spelled]


def _either(left: Any, right: Any, decisive: int) -> Any:
    """R's | (one true side decides) and & (one false side does), missing values and all."""
    sides = [elementwise(np.not_equal, side, 0, logical=True) for side in (left, right)]
    result = elementwise(np.maximum if decisive else np.minimum, *sides)
    if not isinstance(result, Column):
        return bool(result)
    decided = (numbers(sides[0]) == decisive) | (numbers(sides[1]) == decisive)
    return Column(np.where(decided, decisive, result.values), _LOGICAL)


def _factor(x: Column, levels: Any = None, *, ordered: bool = False) -> Column:
    if x.variable.kind != "factor":
        values = pd.Categorical(x.variable.restore(x.values))
        if x.variable.kind == "number":  # the level 2, not 2.0
            whole = [int(level) if level.is_integer() else level for level in values.categories]
            values = values.rename_categories(pd.Index(whole, dtype=object))
        x = read_column(x.variable.label, values)
    if levels is not None:
        levels = tuple(dict.fromkeys(np.atleast_1d(levels).tolist()))
        x = recode(x, replace(x.variable, levels=levels))
    return Column(x.values, replace(x.variable, ordered=ordered or x.variable.ordered))


def _relevel(x: Column, ref: Any) -> Column:
    levels = _factor(x).variable.levels
    return _factor(x, np.array([ref, *levels], dtype=object))


def reference_level(x: Column, ref: Any) -> Any:
    """Find the level that ``relevel`` means: by its spelling or, among text, by its position."""
    variable = _factor(x).variable
    found = [variable.levels[code] for code in _codes_of(variable, [ref])]
    if not found and type(ref) is int and ref > 0 and isinstance(variable.levels[0], str):
        found = list(variable.levels[ref - 1 : ref])
    if not found:
        raise NonparamError(
            f"{ref!r} is not a level of {variable.label}: {listing(variable.levels)}."
        )
    return found[0]


def recode(column: Column, variable: Variable) -> Column:
    """Number a factor by the levels of `variable`; any other level becomes missing."""
    if column.variable.levels == variable.levels:
        return Column(column.values, variable)
    number = {level: code for code, level in enumerate(variable.levels)}
    table = [number.get(level, np.nan) for level in column.variable.levels]
    return Column(column.by_level(table), variable)


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    if isinstance(yes, str) or isinstance(no, str):
        raise NonparamError("ifelse() gives numbers here. For two groups, use the test as a term.")
    return elementwise(
        lambda t, a, b: np.where(np.isnan(t), np.nan, np.where(t, a, b))[()], test, yes, no
    )


def _as_numeric(x: Any) -> Any:
    if isinstance(x, Column) and x.variable.kind == "factor" and not is_logical(x.variable):
        # R would give the level numbers of a factor, which change from one frame to the next.
        return Column(x.by_level(x.variable.levels), _NUMBER)
    return elementwise(np.positive, x)


def _seq(start: Any, to: Any, by: Any = None, length_out: Any = None) -> Any:
    checks.at_most_one(by=by, length_out=length_out)
    start, to = checks.number("from", start), checks.number("to", to)
    if length_out is not None:
        return np.linspace(start, to, checks.whole("length.out", length_out, 1, MAX_SEQUENCE))
    step = checks.number("by", by) if by is not None else 1 if to >= start else -1
    count = (to - start) / step + 1 + 1e-10
    checks.within_limit("values in a sequence", count, MAX_SEQUENCE, "Take larger steps.")
    return start + step * np.arange(int(count))


def _combine(*values: Any) -> Any:
    if any(isinstance(value, Column) for value in values):
        raise NonparamError("c() joins constants, not columns. Separate predictors with commas.")
    return np.concatenate([np.atleast_1d(value) for value in values] or [np.empty(0)])


def _summarise(function: Callable[..., Any], x: Any, *args: Any, na_rm: bool = True) -> Any:
    values = np.atleast_1d(numbers(x))
    if np.isnan(values).all():
        raise NonparamError("No usable rows remain: every value is missing.")
    return function(values[~np.isnan(values)], *args)


def _locate(function: Callable[..., Any], x: Any, *args: Any, na_rm: bool = True) -> Any:
    """Summarise by a place, which for dates is a date."""
    place = _summarise(function, x, *args)
    timed = isinstance(x, Column) and x.variable.is_time
    return x.variable.restore(np.atleast_1d(place)) if timed else place


# Functions of a whole column. Their values are frozen at the fit, so new data reuse them.
SUMMARIES: dict[str, Callable[..., Any]] = {
    "min": partial(_locate, np.min),
    "max": partial(_locate, np.max),
    "mean": partial(_locate, np.mean),
    "median": partial(_locate, np.median),
    "sd": partial(_summarise, lambda x: np.std(x, ddof=1) if len(x) > 1 else np.nan),
    "range": partial(_locate, lambda x: np.array([x.min(), x.max()])),
    "quantile": lambda x, probs: _locate(np.quantile, x, probs),
}
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "+": lambda a, b=0: a + b,
    "-": lambda a, b=None: -a if b is None else a - b,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "%%": operator.mod,
    "%/%": operator.floordiv,
    **{
        name: partial(lambda function, x: function(x), getattr(np, name))
        for name in (
            *("exp", "expm1", "log2", "log10", "log1p", "sqrt", "abs", "sign", "floor"),
            *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
        )
    },
    "ceiling": lambda x: np.ceil(x),
    "pmin": lambda a, b: np.minimum(a, b),
    "pmax": lambda a, b: np.maximum(a, b),
}
_COMPARISONS = {"<": "lt", ">": "gt", "<=": "le", ">=": "ge", "==": "eq", "!=": "ne"}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(elementwise, function) for name, function in _ELEMENTWISE.items()},
    **{name: partial(_compare, getattr(operator, op)) for name, op in _COMPARISONS.items()},
    **dict.fromkeys(("(", "I", "offset"), lambda x: x),
    **dict.fromkeys(("factor", "as.factor", "C"), _factor),
    **dict.fromkeys(("seq", ":"), _seq),
    **SUMMARIES,
    "log": lambda x, base=math.e: elementwise(lambda v, b: np.log(v) / np.log(b), x, base),
    "round": lambda x, digits=0: elementwise(partial(np.round, decimals=int(digits)), x),
    "!": partial(elementwise, np.logical_not, logical=True),
    "&": partial(_either, decisive=0),
    "|": partial(_either, decisive=1),
    "%in%": _among,
    "is.na": lambda x: Column(np.isnan(x.values).astype(float), _LOGICAL),
    "ordered": partial(_factor, ordered=True),
    "relevel": _relevel,
    "ifelse": _ifelse,
    "as.numeric": _as_numeric,
    "c": _combine,
}
