"""Confidence limits and ratios, added to the tables of estimates in a summary."""

from dataclasses import replace

import numpy as np
from scipy import special

from nonparam.data import checks
from nonparam.errors import NonparamError
from nonparam.tables.model import Table
from nonparam.tables.summary import Summary

USUAL_LEVEL = 0.95


def with_limits(summary: Summary, level: float | None, exponentiate: bool) -> Summary:
    """Add limits at a `level`, perhaps of ratios. With neither, the summary is as R prints it."""
    if not checks.flag("exponentiate", exponentiate) and level is None:
        return summary
    level = USUAL_LEVEL if level is None else checks.level(level)
    found = [table for table in summary.parts if table.df is not None]
    if exponentiate and not any(table.ratio for table in found):
        raise NonparamError(
            "exponentiate=True needs coefficients under a log or logit link, or of a response such "
            'as log(y). For ratios along a smooth, use contrast(type="ratio").'
        )
    parts = []
    for table in summary.parts:
        if table.key != "hazard_ratios":
            parts.append(
                table if table.df is None else table_with_limits(table, level, exponentiate)
            )
        elif not exponentiate:  # or else the coefficients' own table has them
            parts.append(hazard_ratios(found[0], level))
    return replace(summary, parts=parts)


def table_with_limits(table: Table, level: float, exponentiate: bool) -> Table:
    """Put Wald's limits after the standard errors or, for ratios, in their place."""
    assert table.df is not None
    columns = dict(table.columns)
    estimates, se = (np.array(columns.pop(name), float) for name in ("Estimate", "Std. Error"))
    margin = special.stdtrit(np.minimum(table.df, 1e15), (1 + level) / 2) * se
    first = {"Estimate": estimates, "Std. Error": se}
    ends = estimates - margin, estimates + margin
    if exponentiate and table.ratio:
        with np.errstate(over="ignore"):
            first, ends = {table.ratio: np.exp(estimates)}, (np.exp(ends[0]), np.exp(ends[1]))
    limits = {f"Lower {100 * level:g}%": ends[0], f"Upper {100 * level:g}%": ends[1]}
    return replace(table, columns=first | limits | columns, df=None)


def hazard_ratios(coefficients: Table, level: float = USUAL_LEVEL) -> Table:
    """Give the second table of R's ``summary.coxph``."""
    columns = list(table_with_limits(coefficients, level, True).columns.items())
    return Table("hazard_ratios", "Hazard ratios", dict(columns[:3]), coefficients.index)
