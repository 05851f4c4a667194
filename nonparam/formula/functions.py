"""R's functions and operators, on columns and on constants."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from nonparam._numerics.arrays import FloatArray
from nonparam.data import checks
from nonparam.data.columns import LOGICAL, Column, read_column
from nonparam.data.variables import Variable, level_name, seconds
from nonparam.errors import NonparamError, listing
from nonparam.formula import times

MAX_SEQUENCE = 1_000_000
_WHOLE = 2**52  # from here on, every float is a whole number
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
            "A vector from outside the data, or of another length, is used as a column. Give "
            "it in the data, with one value a row."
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
        matches = np.where(np.isnan(column.values), np.nan, _among(column, other).values)
        return elementwise(function, Column(matches, _LOGICAL), 1, logical=True)
    times.require_units([left, right])
    if len({time.kind for time in map(times.time_variable, (left, right)) if time}) > 1:
        raise NonparamError("A date cannot be compared to a duration. Subtract a date from it.")
    return elementwise(function, left, right, logical=True)


def _among(x: Any, values: Any) -> Column:
    """R's %in%, which is never missing: a missing value is among missing values alone."""
    if not isinstance(x, Column) or isinstance(values, Column):
        raise NonparamError('%in% takes a column and then constants, as in g %in% c("a", "b").')
    wanted = np.atleast_1d(list(values) if isinstance(values, set | frozenset) else values)
    if x.variable.kind == "factor":
        places = np.array(_codes_of(x.variable, wanted.tolist()), float)
    else:
        places = x.variable.places(wanted)
    found = np.where(np.isnan(x.values), pd.isna(wanted).any(), np.isin(x.values, places))
    return Column(found.astype(float), _LOGICAL)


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


def _factor(x: Column, levels: Any = None, *, ordered: bool | None = None) -> Column:
    if x.variable.kind == "number":
        x.require_distinct()
        codes, found = pd.factorize(x.values, sort=True)
        whole = tuple(int(v) if v.is_integer() else v for v in found.tolist())  # 2, not 2.0
        x = Column(np.where(codes < 0, np.nan, codes), Variable(x.variable.label, "factor", whole))
    elif x.variable.kind != "factor":
        x = read_column(x.variable.label, pd.Categorical(x.variable.restore(x.values)))
    if levels is not None:
        levels = tuple(dict.fromkeys(np.atleast_1d(levels).tolist()))
        x = recode(x, replace(x.variable, levels=levels))
    ordered = x.variable.ordered if ordered is None else bool(ordered)
    return Column(x.values, replace(x.variable, ordered=ordered))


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
    """Number a factor by the levels of `variable`; any other level becomes missing.

    As in R, the number 7 and the text "7" are one level.
    """
    if column.variable.levels == variable.levels:
        return Column(column.values, variable)
    number = {level: code for code, level in enumerate(variable.levels)}
    table = [number.get(level, np.nan) for level in column.variable.levels]
    if len(unmatched := np.flatnonzero(np.isnan(table))):
        spelled = {level_name(level): code for level, code in number.items()}
        for place in unmatched.tolist():
            table[place] = spelled.get(level_name(column.variable.levels[place]), np.nan)
    return Column(column.by_level(table), variable)


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    if isinstance(yes, str) or isinstance(no, str):
        raise NonparamError("ifelse() gives numbers here. For two groups, use the test as a term.")
    return elementwise(
        lambda t, a, b: np.where(np.isnan(t), np.nan, np.where(t, a, b))[()], test, yes, no
    )


def _as_numeric(x: Any, units: Any = None) -> Any:
    if isinstance(x, Column) and x.variable.kind == "factor" and not is_logical(x.variable):
        # R would give the level numbers of a factor, which change from one frame to the next.
        return Column(x.by_level(x.variable.levels), _NUMBER)
    time = times.time_variable(x)
    if (units is not None) != bool(time and time.kind == "duration"):
        raise NonparamError(
            'A duration, and nothing else, takes a unit: as.numeric(t - min(t), units="days").'
        )
    unit = checks.one_of("units", units or "secs", times.SECONDS_IN)
    return elementwise(np.divide, x, times.SECONDS_IN[unit])


def _in_one_unit(function: Callable[..., Any], *args: Any) -> Any:
    """Apply a function whose arguments and value share their unit, which for times matters."""
    times.require_units(args)
    result = elementwise(function, *args)
    kinds = list(filter(None, map(times.time_variable, args)))
    dates = [variable for variable in kinds if variable.kind == "date"]
    if not kinds or (len(dates) == 2 and function is _plus):
        return result
    time = times.DURATION if len(dates) == 2 and function is _minus else (dates or kinds)[0]
    if isinstance(result, Column):
        return Column(result.values, replace(time, label=""))
    return time.restore(np.atleast_1d(result))


def _plus(a: Any, b: Any = 0) -> Any:
    return a + b


def _minus(a: Any, b: Any = None) -> Any:
    return -a if b is None else a - b


def _pmin(x: Any, *others: Any, na_rm: Any = False) -> Any:
    return reduce(partial(_in_one_unit, np.fmin if na_rm else np.minimum), others, x)


def _pmax(x: Any, *others: Any, na_rm: Any = False) -> Any:
    return reduce(partial(_in_one_unit, np.fmax if na_rm else np.maximum), others, x)


def _round(x: Any, digits: int) -> Any:
    """Round as R's help says: to the nearer of the two candidates as floats, or the even one."""
    unit = np.float64(10) ** digits
    below, above = np.floor(x * unit), np.ceil(x * unit)
    lead = (above / unit - x) - (x - below / unit)
    rounded = np.where((lead > 0) | ((lead == 0) & (below % 2 == 0)), below, above) / unit
    return np.where(np.abs(x * unit) < _WHOLE, rounded, x)[()]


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


def _present(x: Any) -> FloatArray:
    values = np.atleast_1d(numbers(x))
    if np.isnan(values).all():
        raise NonparamError("No usable rows remain: every value is missing.")
    return values[~np.isnan(values)]


def _locate(function: Callable[[FloatArray], Any], *columns: Any) -> Any:
    """Summarise by a place, which for dates is a date."""
    times.require_units(columns)
    place = function(np.concatenate([_present(column) for column in columns]))
    time = times.time_variable(columns[0])
    return time.restore(np.atleast_1d(place)) if time else place


def _sd(x: Any, na_rm: Any = True) -> Any:
    values = _present(x)
    return np.std(values, ddof=1) if len(values) > 1 else np.nan


def scale_constants(x: Any, center: Any = True, scale: Any = True) -> tuple[float, float]:
    """Give what R's scale() subtracts, and what it divides by: the root mean square of the rest."""
    values = _present(x)
    center = center * values.mean() if isinstance(center, bool) else checks.number("center", center)
    if not isinstance(scale, bool):
        return center, checks.number("scale", scale)
    return center, np.sqrt(np.sum((values - center) ** 2) / (len(values) - 1)) if scale else 1.0


# Functions of a whole column. Their values are frozen at the fit, so new data reuse them.
SUMMARIES: dict[str, Callable[..., Any]] = {
    "min": lambda x, *more, na_rm=True: _locate(np.min, x, *more),
    "max": lambda x, *more, na_rm=True: _locate(np.max, x, *more),
    "range": lambda x, *more, na_rm=True: _locate(lambda v: np.r_[v.min(), v.max()], x, *more),
    "mean": lambda x, *, na_rm=True: _locate(np.mean, x),
    "median": lambda x, na_rm=True: _locate(np.median, x),
    "quantile": lambda x, probs, na_rm=True: _locate(partial(np.quantile, q=probs), x),
    "sd": _sd,
}
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "%%": operator.mod,
    "%/%": operator.floordiv,
    **{
        name: partial(lambda function, x: function(x), getattr(np, name))
        for name in (
            *("exp", "expm1", "log2", "log10", "log1p", "sqrt", "sign", "floor", "trunc"),
            *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
        )
    },
    "ceiling": lambda x: np.ceil(x),
}
_COMPARISONS = {"<": "lt", ">": "gt", "<=": "le", ">=": "ge", "==": "eq", "!=": "ne"}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(elementwise, function) for name, function in _ELEMENTWISE.items()},
    **{name: partial(_compare, getattr(operator, op)) for name, op in _COMPARISONS.items()},
    **dict.fromkeys(("(", "I", "offset"), lambda x: x),
    **dict.fromkeys(("factor", "as.factor", "C"), _factor),
    **dict.fromkeys(("seq", ":"), _seq),
    **SUMMARIES,
    "+": partial(_in_one_unit, _plus),
    "-": partial(_in_one_unit, _minus),
    "abs": lambda x: _in_one_unit(np.abs, x),
    "pmin": _pmin,
    "pmax": _pmax,
    "scale": lambda x, center, scale: elementwise(lambda v: (v - center) / scale, x),
    "log": lambda x, base=math.e: elementwise(lambda v, b: np.log(v) / np.log(b), x, base),
    "round": lambda x, digits=0: elementwise(partial(_round, digits=round(digits)), x),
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
