"""The tables of coefficients and of smooth terms in a model's summary."""

from dataclasses import replace

import numpy as np

from nonparam.backfit.solution import Backfit
from nonparam.inference.model import FittedModel
from nonparam.inference.terms import Misfit, SmoothTest, deviance_test, p_values, smooth_tests
from nonparam.penalised.solution import AdditiveSolution
from nonparam.tables import Table


def model_tables(model: FittedModel) -> list[Table]:
    """Give the tables that apply, which for a lone smoother is none."""
    solution = model.solution
    if not isinstance(solution, AdditiveSolution | Backfit):
        return []
    df = None if model.family.fixed_dispersion else model.df_residual
    tables = [_coefficients(solution, model.dispersion, df)] if solution.params else []
    return [*tables, _smooth_terms(_tests(model, solution), df)] if solution.tuning else tables


def _coefficients(
    solution: AdditiveSolution | Backfit, dispersion: float, df: float | None
) -> Table:
    params = solution.params
    estimates, errors = np.array(list(params.values())), solution.unit_errors * np.sqrt(dispersion)
    with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
        ratios = estimates / errors
    letter = "z" if df is None else "t"
    columns = {
        "Estimate": estimates,
        "Std. Error": errors,
        f"{letter} value": ratios,
        f"Pr(>|{letter}|)": p_values(ratios**2, np.ones(len(ratios)), df),
    }
    aliased = np.isnan(estimates).sum()
    return Table(
        "coefficients",
        "Parametric coefficients" if solution.tuning else "Coefficients",
        columns,
        list(params),
        {f"{letter} value": "statistic", f"Pr(>|{letter}|)": "p"},
        [f"{aliased} not defined because of singularities."] if aliased else [],
    )


def _tests(model: FittedModel, solution: AdditiveSolution | Backfit) -> list[SmoothTest]:
    parts = [part for part in solution.components if part.label in solution.tuning]
    if not model.dispersion > 0:  # an exact fit leaves no noise to test against
        return [SmoothTest(part.label, part.edf, 1, np.nan) for part in parts]
    if isinstance(solution, AdditiveSolution):
        return smooth_tests(model, solution)
    tests = []
    for part in parts:
        smaller = replace(model, solution=solution.without(part.label))
        chi_square, df = deviance_test(Misfit.of(smaller), Misfit.of(model), model.dispersion)
        tests.append(SmoothTest(part.label, part.edf, df, chi_square))
    return tests


def _smooth_terms(tests: list[SmoothTest], df: float | None) -> Table:
    labels, *numbers = zip(*tests, strict=True)
    edf, rank, chi_square = map(np.array, numbers)
    statistic = {"Chi.sq": chi_square} if df is None else {"F": chi_square / rank}
    return Table(
        "smooth_terms",
        "Approximate significance of smooth terms",
        {"edf": edf, "Ref.df": rank, **statistic, "p-value": p_values(chi_square, rank, df)},
        labels,
        {"F": "statistic", "Chi.sq": "statistic", "p-value": "p"},
    )
