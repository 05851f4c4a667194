"""The coefficients of several models in one table, a column each, as journals print them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any

import numpy as np
import pandas as pd

from nonparam.tables.model import Grid, Table
from nonparam.tables.numbers import STAR_LEGEND, format_number, stars

# A row's label is a term and a statistic. An estimate's statistics share two lines.
ESTIMATE, SE, LOWER, UPPER, P, FACT = "estimate", "se", "lower", "upper", "p-value", ""
Column = dict[tuple[str, str], Any]


@dataclass(frozen=True)
class SideBySide(Table):
    """A table whose rows are labelled by a term and a statistic."""

    @classmethod
    def of(
        cls, names: Sequence[str], sections: Sequence[Sequence[Column]], notes: Sequence[str]
    ) -> "SideBySide":
        """Stack some sections, each of which has a column for each model."""
        rows = list(dict.fromkeys(row for part in sections for column in part for row in column))
        merged = [
            {k: v for part in own for k, v in part.items()} for own in zip(*sections, strict=True)
        ]
        columns = {
            name: [values.get(row) for row in rows]
            for name, values in zip(names, merged, strict=True)
        }
        return cls("coefficients", "", columns, rows, notes=notes)

    def frame(self) -> pd.DataFrame:
        index = pd.MultiIndex.from_tuples(self.index or (), names=["term", "statistic"])
        return pd.DataFrame({name: list(values) for name, values in self.columns.items()}, index)

    def grid(self, digits: int) -> Grid:
        labels = self.index or ()
        columns = [dict(zip(labels, values, strict=True)) for values in self.columns.values()]
        rows = []
        for term, statistic in labels:
            if statistic == FACT:
                cells = [(_text(column[term, FACT], digits), "") for column in columns]
                rows.append([term, *chain(*cells)])
            elif statistic == ESTIMATE:
                rows.append([term, *chain(*(_starred(c, term, digits) for c in columns))])
                below = [_doubt(column, term, digits) for column in columns]
                rows += [["", *chain(*zip(below, repeat("")))]] * any(below)
        # Stars have columns of their own, so that the numbers line up.
        header = ["", *chain(*zip(self.columns, repeat("")))]
        numeric = [False] + [True, False] * len(columns)
        return Grid("", header, rows, numeric, [*self.notes, STAR_LEGEND])


def _starred(column: Column, term: str, digits: int) -> tuple[str, str]:
    p = column.get((term, P))
    return _text(column.get((term, ESTIMATE)), digits), "" if p is None else stars(p)


def _doubt(column: Column, term: str, digits: int) -> str:
    """Write an estimate's limits, or else its standard error."""
    value, se, lower, upper = (column.get((term, name)) for name in (ESTIMATE, SE, LOWER, UPPER))
    if value is None or np.isnan(value):
        return ""
    if lower is not None:
        return f"[{_text(lower, digits)}, {_text(upper, digits)}]"
    return "" if se is None else f"({_text(se, digits)})"


def _text(value: Any, digits: int) -> str:
    """Write a number with all its digits, trailing zeros included, or any other value as it is."""
    if not isinstance(value, float):
        return "" if value is None else str(value)
    is_middling = 1e-4 <= abs(value) < 10 ** (digits - 1) - 0.05
    return f"{value:#.{digits}g}" if is_middling else format_number(value, digits)
