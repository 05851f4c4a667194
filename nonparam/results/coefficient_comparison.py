"""Gather from the summaries of several fits what a table of their coefficients shows."""

from collections.abc import Sequence
from typing import Any

from nonparam.tables import Summary, Table
from nonparam.tables.limits import USUAL_LEVEL, with_limits
from nonparam.tables.side_by_side import ESTIMATE, FACT, LOWER, SE, UPPER, Column, P, SideBySide

_FACTS = ("Rows used", "Events", "Effective df", "R-squared", "Deviance explained", "AIC")
_STATISTICS = {"Std.": SE, "Lowe": LOWER, "Uppe": UPPER, "Pr(>": P}  # by how a heading starts


def coefficient_table(
    summaries: Sequence[Summary], names: Sequence[str], level: float | None, exponentiate: bool
) -> Table:
    """Set out the estimates, then each smooth's EDF, then the variances and the statistics."""
    estimates = [_estimates(summary, level, exponentiate) for summary in summaries]
    tables = [{table.key: table for table in summary.parts} for summary in summaries]
    facts = [_facts(own) for own in tables]
    described = [
        [{(name, FACT): own[name]} if name in own else {} for own in facts]
        for name in ("Response", "Family", *_FACTS)
        if name in _FACTS or len({own[name] for own in facts}) > 1
    ]
    notes = ["Standard errors are in parentheses."]
    if level or exponentiate:
        notes = [f"{100 * (level or USUAL_LEVEL):g}% confidence limits are in brackets."]
    if exponentiate:
        kinds = {t.ratio.lower() + "s": 0 for own in summaries for t in own.parts if t.ratio}
        notes.insert(0, f"Estimates are {' or '.join(kinds)}.")
    sections = [estimates, list(map(_smooths, tables)), list(map(_spreads, tables)), *described]
    return SideBySide.of(names, sections, notes)


def _estimates(summary: Summary, level: float | None, exponentiate: bool) -> Column:
    keys = {table.key for table in summary.parts if table.df is not None}
    column: Column = {}
    for table in with_limits(summary, level, exponentiate).parts:
        if table.key not in keys:
            continue
        prefix = "" if table.key == "coefficients" else f"{table.title.partition(':')[0]}: "
        _, *headings = table.columns
        statistics = [ESTIMATE, *(_STATISTICS.get(heading[:4]) for heading in headings)]
        for term, *values in zip(table.index or (), *table.columns.values(), strict=True):
            for statistic, value in zip(statistics, values, strict=True):
                if statistic:
                    column[f"{prefix}{term}", statistic] = float(value)
    return column


def _smooths(tables: dict[str, Table]) -> Column:
    column: Column = {}
    if "smooth_terms" in tables:
        for label, row in tables["smooth_terms"].frame().iterrows():
            column[f"EDF of {label}", ESTIMATE] = float(row["edf"])
            column[f"EDF of {label}", P] = float(row["p-value"])
    elif "tuning" in tables:  # a lone smoother, whose constant is not counted beside other terms
        term = f"EDF of {next(iter(tables['tuning'].index or ()))}"
        column[term, ESTIMATE] = _facts(tables)["Effective df"] - 1
        column[term, P] = float(next(iter(tables["tests"].columns["p-value"])))
    return column


def _spreads(tables: dict[str, Table]) -> Column:
    if "variances" not in tables:
        return {}
    spreads = tables["variances"].frame()["Std.Dev."].items()
    return {(f"SD of {name}", FACT): float(value) for name, value in spreads}


def _facts(tables: dict[str, Table]) -> dict[str, Any]:
    facts = {"Family": "gaussian"}
    for table in (tables["model"], tables["statistics"]):
        facts |= dict(zip(table.index or (), table.columns["value"], strict=True))
    return facts | {"Response": facts["Formula"].partition("~")[0].strip()}
