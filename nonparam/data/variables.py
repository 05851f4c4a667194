"""What a column of floats stands for: numbers, levels, dates or durations."""

import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from nonparam._numerics.arrays import FloatArray
from nonparam.data import checks
from nonparam.errors import NonparamError

POPULATION = -1  # the level number of a group that is not given, or that the fit has not seen
GROUP_MARK = "| "  # starts the label of a random effect's group, which may also be a predictor


@dataclass(frozen=True)
class Variable:
    """What a column of floats stands for.

    A factor is held as its level numbers, a date as seconds since 1970 and a duration as seconds.
    """

    label: str
    kind: Literal["number", "factor", "date", "duration"] = "number"
    levels: tuple[Any, ...] = ()
    ordered: bool = False
    zone: Any = None

    @property
    def is_group(self) -> bool:
        """Whether its levels have random effects."""
        return self.kind == "factor" and self.label.startswith(GROUP_MARK)

    @property
    def name(self) -> str:
        """The label as the formula has it."""
        return self.label.removeprefix(GROUP_MARK) if self.is_group else self.label

    @property
    def is_time(self) -> bool:
        """Whether it holds dates or durations."""
        return self.kind in ("date", "duration")

    def width(self, name: str, value: Any) -> float:
        """Read a positive distance along this variable, such as ``0.5`` or ``"30D"``."""
        if not self.is_time:
            return checks.positive(name, value)
        try:
            return checks.positive(name, seconds(durations(value)))
        except (TypeError, ValueError):
            raise NonparamError(
                f"{self.label} is a {self.kind}, so {name} must be a positive duration "
                f'such as "30D" or "6h", not {value!r}.'
            ) from None

    def places(self, values: Any) -> FloatArray:
        """Turn values given as options, such as knots or bounds, into floats."""
        values = np.atleast_1d(values)
        if self.is_time and values.dtype.kind in "fiub" and values.size:
            raise NonparamError(
                f"{self.label} is a {self.kind}, so {values[0]} is not a value of it."
            )
        if self.kind == "date":
            dates = pd.to_datetime(values, format="ISO8601")  # 01/02/2024 could be either month
            return seconds(dates.tz_localize(self.zone) if dates.tz is None else dates)
        if self.kind == "duration":
            return seconds(durations(values))
        return values.astype(float)

    def restore(self, values: FloatArray) -> Any:
        """Turn floats back into the caller's kind of value, for axes and results."""
        if self.kind == "date":
            dates = pd.to_datetime(np.round(values * 1e6), unit="us")
            return dates.tz_localize("UTC").tz_convert(self.zone) if self.zone else dates
        if self.kind == "duration":
            return pd.to_timedelta(values, unit="s")
        if self.kind == "factor":
            codes = np.nan_to_num(values, nan=-1).astype(int)
            return pd.Categorical.from_codes(codes, list(self.levels), ordered=self.ordered)
        return values


def level_name(level: Any) -> str:
    """Spell a factor's level as R does."""
    if isinstance(level, bool):
        return str(level).upper()
    return f"{level:.15g}" if isinstance(level, float) else str(level)


def duration_text(length: float) -> str:
    """Write a number of seconds as a duration, to about six digits."""
    if abs(length) > 9e9:  # past what pandas can hold
        return f"{length:.6g} s"
    return str(pd.Timedelta(seconds=length).round("s" if abs(length) > 1000 else "us"))


def durations(values: Any) -> pd.TimedeltaIndex:
    """Read durations, each with its unit: pandas would take a bare number for nanoseconds."""
    values = np.atleast_1d(values)
    if values.dtype.kind != "m" or np.datetime_data(values.dtype)[0] == "generic":
        for value in values:
            if re.fullmatch(r"[-+\d.,e ]+(generic time units)?", str(value)):
                raise NonparamError(f'{value} needs a unit, as in "30D" or "6h".')
    return pd.to_timedelta(values)


def seconds(times: Any) -> FloatArray:
    """Count the seconds in pandas durations, or since 1970 in dates; NaT becomes NaN."""
    times = pd.Index(times)
    per_second = np.timedelta64(1, "s") // np.timedelta64(1, times.unit)
    whole, part = np.divmod(times.asi8, per_second)
    return np.where(times.isna(), np.nan, whole + part / per_second)
