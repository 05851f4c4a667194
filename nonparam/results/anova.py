"""Analysis of variance and of deviance."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from nonparam._numerics.progress import showing, track
from nonparam.backfit.solution import Backfit
from nonparam.data import checks
from nonparam.errors import NonparamError
from nonparam.inference.model import FittedModel
from nonparam.inference.terms import Misfit, deviance_test, p_values
from nonparam.penalised.model import Model
from nonparam.penalised.solution import AdditiveSolution, fit_additive
from nonparam.results.comparison import comparable_models
from nonparam.results.fit import Fit
from nonparam.tables import Summary, Table
from nonparam.tables.model import Format

_FORMATS: dict[str, Format] = {
    **dict.fromkeys(("F", "F value", "LRT"), "statistic"),
    **dict.fromkeys(("Pr(>F)", "Pr(>Chi)"), "p"),
}


def anova(*fits: Fit, test: str | None = None) -> Summary:
    """Test the terms of one fit, or compare nested fits.

    One fit is refitted without each term in turn, as by R's ``drop1``: terms inside an interaction
    stay, and the other smooths keep their smoothness. Several fits are each compared with the one
    before, as by R's ``anova``. The test is F where the dispersion is estimated, and otherwise the
    likelihood ratio. With smooth terms it is approximate.

    Parameters
    ----------
    *fits
        Results of `nonparam.fit`, on the same response and rows.
    test
        ``"F"`` or ``"Chisq"``, in place of the family's own test.

    Returns
    -------
    Summary
        One table, under the key ``"anova"``.

    Examples
    --------
    >>> import nonparam
    >>> fish = nonparam.datasets.fish()
    >>> line = nonparam.fit("luminous ~ length", fish)
    >>> curve = nonparam.fit("luminous ~ ns(length, 4)", fish)
    >>> list(nonparam.anova(line, curve).tables["anova"])
    ['Res.Df', 'RSS', 'Df', 'Sum of Sq', 'F', 'Pr(>F)']
    """
    models = comparable_models("anova", fits)
    if len({model.family for model in models}) > 1:
        raise NonparamError("anova() needs fits of one family and link. Use compare() for others.")
    default = "Chisq" if models[0].family.fixed_dispersion else "F"
    by_f = checks.one_of("test", test or default, ("F", "Chisq", "LRT")) == "F"
    if by_f and default != "F":
        raise NonparamError(
            'test="F" needs an estimated dispersion: use a quasi family, or no test.'
        )
    return _drop_each(models[0], by_f) if len(models) == 1 else _in_sequence(models, by_f)


def _drop_each(full: FittedModel, by_f: bool) -> Summary:
    solution, frame = full.solution, full.frame
    if len(frame.terms) == 1 and not frame.intercept:
        raise NonparamError("Without its one term this model is empty. Keep the intercept.")
    if isinstance(solution, AdditiveSolution | Backfit):
        labels = solution.droppable
        with showing(True):
            rows = [_without(full, solution, label) for label in track(labels, "Refitting")]
    else:
        labels = [solution.components[0].label]
        constant = fit_additive(Model(frame.rows, full.family, True, (), ()))
        rows = [_measures(replace(full, solution=constant))]
    misfits, aics = zip(_measures(full), *rows, strict=True)
    df, gain, statistic, p = _tests([(less, misfits[0]) for less in misfits[1:]], full, by_f)
    deviances = [misfit.deviance for misfit in misfits]
    columns = {"Df": df}
    columns |= {"Sum of Sq": gain, "RSS": deviances} if _is_lm(full) else {"Deviance": deviances}
    columns["AIC"] = list(aics)
    columns |= {"F value": statistic, "Pr(>F)": p} if by_f else {"LRT": statistic, "Pr(>Chi)": p}
    notes = [f"Model: {frame.formula}"]
    return _summary("Single term deletions", columns, ["<none>", *labels], notes, full)


def _measures(model: FittedModel) -> tuple[Misfit, float]:
    return Misfit.of(model), model.aic


def _without(
    full: FittedModel, solution: AdditiveSolution | Backfit, label: str
) -> tuple[Misfit, float]:
    """Give the misfit and the AIC without one term."""
    rss = full.totals.deviance
    if isinstance(solution, AdditiveSolution) and (cost := solution.cost_of_dropping(label)):
        df, rise = cost
        if rss > solution.fit.trial.model.rounding:
            aic = full.aic + full.frame.rows.count * np.log1p(rise / rss) - 2 * df
            return Misfit(rss + rise, full.df_residual + df), aic
    return _measures(replace(full, solution=solution.without(label)))


def _in_sequence(models: Sequence[FittedModel], by_f: bool) -> Summary:
    largest = min(models, key=lambda model: model.df_residual)
    df, gain, statistic, p = _tests(list(pairwise(map(Misfit.of, models))), largest, by_f)
    left, deviances = _degrees([m.df_residual for m in models]), [m.totals.deviance for m in models]
    if _is_lm(largest):
        columns = {"Res.Df": left, "RSS": deviances, "Df": df, "Sum of Sq": gain}
    else:
        columns = {"Resid. Df": left, "Resid. Dev": deviances, "Df": df, "Deviance": gain}
    columns |= {"F": statistic, "Pr(>F)": p} if by_f else {"Pr(>Chi)": p}
    title = f"Analysis of {'variance' if _is_lm(largest) else 'deviance'}"
    notes = [f"Model {number}: {model.frame.formula}" for number, model in enumerate(models, 1)]
    return _summary(title, columns, range(1, len(models) + 1), notes, largest)


def _is_lm(model: FittedModel) -> bool:
    return model.family.is_least_squares


def _tests(pairs: list[tuple[Misfit, Misfit]], largest: FittedModel, by_f: bool) -> list[list[Any]]:
    """Give Df, the fall in deviance, F or χ², and p for each pair, under a blank first row."""
    df = np.array([a.df_residual - b.df_residual for a, b in pairs])
    gain = np.array([a.deviance - b.deviance for a, b in pairs])
    tests = [deviance_test(a, b, largest.dispersion) for a, b in pairs]
    chi_square, counted = np.reshape(tests, (-1, 2)).T
    p = p_values(chi_square, counted, largest.df_residual if by_f else None)
    return [
        [None, *column]
        for column in (_degrees(df), gain, chi_square / counted if by_f else chi_square, p)
    ]


def _degrees(values: Any) -> list[Any]:
    """Show degrees of freedom as whole numbers if they all are."""
    whole = np.round(values)
    return list(whole.astype(int) if np.allclose(values, whole, 0, 1e-7) else values)


def _summary(
    title: str,
    columns: dict[str, Any],
    index: Sequence[Any],
    notes: list[str],
    largest: FittedModel,
) -> Summary:
    if any(isinstance(df, float) for df in columns["Df"]):
        notes = [*notes, "The tests round Df up, to allow for the choice of smoothness."]
    notes = [*notes, *filter(None, [largest.overdispersion])]
    return Summary(title, [Table("anova", "", columns, index, _FORMATS)], notes)
