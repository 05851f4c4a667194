"""The coefficients of several models in one table, a column each, as journals print them."""

from collections.abc import Sequence
from dataclasses import dataclass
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
                rows.append([term, *(_text(column[term, FACT], digits) for column in columns)])
            elif statistic == ESTIMATE:
                above, below = zip(*(_estimate(c, term, digits) for c in columns), strict=True)
                rows += [[term, *above]] + [["", *below]] * any(below)
        numeric = [False] + [True] * len(columns)
        return Grid("", ["", *self.columns], rows, numeric, [*self.notes, STAR_LEGEND])


def _estimate(column: Column, term: str, digits: int) -> tuple[str, str]:
    """Write an estimate with its stars, and below it its standard error or limits."""
    value, se, lower, upper, p = (column.get((term, k)) for k in (ESTIMATE, SE, LOWER, UPPER, P))
    text = f"{_text(value, digits)} {'' if p is None else stars(p)}".strip()
    if value is None or np.isnan(value):
        return text, ""
    if lower is not None:
        return text, f"[{_text(lower, digits)}, {_text(upper, digits)}]"
    return text, "" if se is None else f"({_text(se, digits)})"


def _text(value: Any, digits: int) -> str:
    if isinstance(value, float):
        return format_number(value, digits)
    return "" if value is None else str(value)
