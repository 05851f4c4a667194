"""What the summary of a regression says."""

from typing import Any

import numpy as np

from nonparam.data.copies import count_originals
from nonparam.data.ordering import sorted_quantiles
from nonparam.data.variables import duration_text
from nonparam.inference.model import FittedModel
from nonparam.inference.trend import trend_tests
from nonparam.results.model_tables import model_tables
from nonparam.tables import Summary, Table

CRITERION_NAMES = {
    "gcv": "GCV",
    "loocv": "leave-one-out CV",
    "aicc": "AICc",
    "reml": "REML",
    "plugin": "the plug-in rule",
}


def summarise(model: FittedModel) -> Summary:
    """Gather the tables that apply to a model."""
    terms = model_tables(model)
    tables = [
        _description(model),
        _residuals(model),
        *(terms or [_tuning(model)]),
        _statistics(model),
        *([] if terms else [_tests(model)]),
    ]
    return Summary(model.solution.method, tables, list(filter(None, [model.overdispersion])))


def _description(model: FittedModel) -> Table:
    frame, family = model.frame, model.family
    facts: dict[str, Any] = {"Formula": " ".join(frame.formula.split())}
    if not family.is_least_squares:
        facts["Family"] = f"{family.name}, {family.link_name} link"
    if frame.response and frame.response.kind == "factor":
        facts["Probability of"] = f"{frame.response.label} = {frame.response.levels[-1]}"
    if frame.schema.weights:
        facts["Weights"] = frame.schema.weights.variable.label
    facts |= {"Rows used": frame.rows.count, "Rows dropped (missing)": frame.dropped}
    if unused := frame.length - frame.rows.count - frame.dropped:
        facts["Rows left out (subset or weight 0)"] = unused
    if criterion := model.solution.chosen_by:
        facts["Smoothing chosen by"] = CRITERION_NAMES[criterion]
        if copies := frame.rows.count - count_originals(frame.rows):
            facts["Copied rows, not counted in that"] = copies
    return Table.facts("model", "", facts | dict(model.solution.details))


def _residuals(model: FittedModel) -> Table:
    rows = model.frame.rows
    values = sorted_quantiles(np.sort(model.deviance_residuals(rows.pilot)), np.arange(5) / 4)
    title = "Residuals" if rows.pilot.w is None else "Weighted residuals"
    return Table(
        "residuals",
        title if model.family.is_least_squares else "Deviance residuals",
        {name: [v] for name, v in zip(("Min", "1Q", "Median", "3Q", "Max"), values, strict=True)},
        notes=[f"From {len(rows.pilot):,} of the rows."] * (len(rows.pilot) < rows.count),
    )


def _tuning_values(model: FittedModel) -> dict[str, Any]:
    """Give the tuning of a model with one smooth, with a width along time as a duration."""
    values: dict[str, Any] = dict(*model.solution.tuning.values())
    if isinstance(values.get("h"), float) and model.frame.variables[0].is_time:
        values["h"] = duration_text(values["h"])
    return values


def _tuning(model: FittedModel) -> Table:
    columns = {name: [value] for name, value in _tuning_values(model).items()}
    return Table("tuning", "Smoothing", columns, index=list(model.solution.tuning))


def _statistics(model: FittedModel) -> Table:
    facts = {"Effective df": model.solution.edf, "Residual df": model.df_residual}
    if model.family.is_least_squares:
        facts |= {"Residual standard error": model.dispersion**0.5, "R-squared": model.explained}
    else:
        facts |= {
            "Deviance": model.totals.deviance,
            "Deviance explained": model.explained,
            "Dispersion": model.dispersion,
        }
    facts |= {"GCV": model.gcv, "LOOCV": model.loocv, "AIC": model.aic}
    return Table.facts("statistics", "Fit", facts)


def _tests(model: FittedModel) -> Table:
    labels = [variable.label for variable in model.frame.variables]
    statistics, dfs, p_values = zip(*trend_tests(model.frame.rows, labels), strict=True)
    return Table(
        "tests",
        "Tests (valid with uneven noise)",
        {"Chi.sq": statistics, "df": dfs, "p-value": p_values},
        index=["against a constant", "against a line" if len(labels) == 1 else "against a plane"],
        formats={"p-value": "p"},
    )
