"""Dates and durations in expressions, where a bare number has no unit."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nonparam.data.columns import Column
from nonparam.data.variables import Variable, durations
from nonparam.errors import NonparamError

SECONDS_IN = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
DURATION = Variable("", "duration")


def time_variable(value: Any) -> Variable | None:
    """Say what a column or a constant stands for, if that is dates or durations."""
    if isinstance(value, Column):
        return value.variable if value.variable.is_time else None
    if isinstance(value, pd.DatetimeIndex):
        return Variable("", "date", zone=value.tz)
    return DURATION if isinstance(value, pd.TimedeltaIndex) else None


def beside_times(variable: Variable, value: Any) -> Any:
    """Read a constant that meets dates or durations, fixing its time zone."""
    values = np.atleast_1d(list(value) if isinstance(value, set | frozenset) else value)
    if values.dtype.kind in "fiub":
        return value
    is_duration = pd.api.types.infer_dtype(values).startswith("timedelta")
    if is_duration or (isinstance(value, str) and re.match(r"-?[\d.]+ ?[A-Za-z]+$", value)):
        return durations(values)
    return variable.restore(variable.places(values))


def require_units(values: Sequence[Any]) -> None:
    """Refuse plain numbers beside times. Zero is the same in any unit."""
    if not any(map(time_variable, values)):
        return
    for value in values:
        if not time_variable(value) and (isinstance(value, Column) or np.any(value)):
            shown = value.variable.label or "a column" if isinstance(value, Column) else value
            raise NonparamError(
                f'Beside dates or durations, {shown} needs a unit. Write a duration such as "30D" '
                'or "6h", a date such as "2024-01-31", or as.numeric(duration, units="days").'
            )
