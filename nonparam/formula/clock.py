"""Dates as times on a clock, for a variable that has a period."""

import re
from dataclasses import dataclass, replace

from nonparam._numerics.arrays import FloatArray
from nonparam.data.variables import seconds
from nonparam.formula.evaluate import Evaluator
from nonparam.formula.schema import Source

_DATE_TEXT = re.compile(r"\d{4}-")
_DAY = 86_400.0
_FIRST_MONDAY = 4 * _DAY  # since the start of 1970


@dataclass(frozen=True, eq=False)
class Clock(Source):
    """A duration that may also be given as `dates`, which are read off the local clock."""

    dates: Source
    period: float

    def read(self, evaluator: Evaluator, strict: bool) -> FloatArray:
        found = evaluator.column(self.node)[0].variable
        if found.kind != "date" and not any(map(_DATE_TEXT.match, map(str, found.levels))):
            return super().read(evaluator, strict)
        return self.time(replace(self.dates, node=self.node).read(evaluator, strict))

    def time(self, dates: FloatArray) -> FloatArray:
        """Give the time since the period began. Weeks begin on Monday."""
        if self.dates.variable.zone:
            dates = seconds(self.dates.variable.restore(dates).tz_localize(None))
        return (dates - (0 if self.period % (7 * _DAY) else _FIRST_MONDAY)) % self.period
