"""The tables in the summary of a Cox model."""

from typing import Any

import numpy as np

from nonparam.inference.hazards import CLUSTER, HazardModel
from nonparam.inference.tests import Test
from nonparam.results.model_tables import model_tables
from nonparam.results.random_tables import variance_tables
from nonparam.tables import Table
from nonparam.tables.limits import hazard_ratios
from nonparam.tables.model import Format


def hazard_tables(model: HazardModel, variance: str | None) -> list[Table]:
    """Give the tables of R's ``summary.coxph``, and that of the smooth terms."""
    tables = model_tables(model, variance)
    if model.solution.coefficients.parametric:
        tables.insert(1, hazard_ratios(tables[0]))
    tables += [*variance_tables(model), _statistics(model)]
    if model.solution.edf and not model.is_smoothed:
        tables.append(_tests(model, variance))
    return [*tables, _drift(model)] if model.solution.edf and model.drift_tests else tables


def _statistics(model: HazardModel) -> Table:
    facts: dict[str, Any] = {"Events": len(model.family.sets.failed)}
    if model.is_clustered:
        facts["Clusters"] = len(np.unique(model.frame.rows.subsample.tags[CLUSTER]))
    if model.follow_up.strata:
        facts["Strata"] = len(model.follow_up.codes)
    facts |= {
        "Effective df": model.solution.edf,
        "Log partial likelihood": -model.totals.deviance / 2,
        "Concordance": model.concordance,
        "AIC": model.aic,
    }
    return Table.facts("statistics", "Fit", facts)


def _tests(model: HazardModel, variance: str | None) -> Table:
    solution, errors = model.solution, model.errors(variance)
    theta, null = solution.fit.theta, solution.null.products
    statistics = {
        "Likelihood ratio": model.null_deviance - model.totals.deviance,
        "Wald": np.sum(np.linalg.lstsq(solution.covariance.root(errors), theta)[0] ** 2),
        "Score (log-rank)": null[-1, :-1] @ np.linalg.solve(null[:-1, :-1], null[-1, :-1]),
    }
    notes = ["Only the Wald test allows for clusters or sampling weights."] * model.needs_sandwich
    tests = {name: Test(float(value), len(theta)) for name, value in statistics.items()}
    return _test_table("tests", "Tests of no effect", tests, notes)


def _drift(model: HazardModel) -> Table:
    tests = {label: Test(*test) for label, test in model.drift_tests.items()}
    notes = ["A small p-value means that the effect changes with time."]
    notes += ["These tests do not allow for clusters or sampling weights."] * model.needs_sandwich
    return _test_table("proportional_hazards", "Tests of proportional hazards", tests, notes)


def _test_table(key: str, title: str, tests: dict[str, Test], notes: list[str]) -> Table:
    columns = {
        "Chi.sq": [test.chi_square for test in tests.values()],
        "df": [test.df for test in tests.values()],
        "p-value": [test.p for test in tests.values()],
    }
    formats: dict[str, Format] = {"Chi.sq": "statistic", "df": "integer", "p-value": "p"}
    return Table(key, title, columns, list(tests), formats, notes)
