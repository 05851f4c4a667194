"""The tests of fits with random effects: likelihood ratios for those, and Wald's for the rest."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from nonparam.errors import NonparamError
from nonparam.inference import tests
from nonparam.inference.model import FittedModel
from nonparam.inference.random import Ratio, parameter_count, random_effects, variance_tests
from nonparam.results.model_tables import numbered_formulas
from nonparam.tables import Summary, Table

_MIXTURE = "A variance cannot be negative, so p is from a mixture of two chi-squared distributions."


def mixed_anova(models: Sequence[FittedModel], variance: str) -> Summary:
    """Test the terms of one fit, or each of several against the one before."""
    if len(models) > 1:
        return _in_sequence(models, variance)
    (model,), tables = models, []
    if labels := model.solution.droppable:
        found = [tests.term_test(model, label, variance) for label in labels]
        tables.append(_wald_table(found, labels))
    terms = [effect.term for effect in random_effects(model)]
    ratios = variance_tests(model, [[t for t in terms if t is not term] for term in terms])
    tables.append(_ratio_table(ratios, [term.label for term in terms], bool(tables)))
    return Summary("Tests of single terms", tables, [f"Model: {model.frame.formula}"])


def _in_sequence(models: Sequence[FittedModel], variance: str) -> Summary:
    walds, ratios = {}, {}
    for number, pair in enumerate(pairwise(models), 1):
        random = [[effect.term for effect in random_effects(model)] for model in pair]
        labels = [{term.label for term in terms} for terms in random]
        fixed = [set(m.frame.term_labels) - own for m, own in zip(pair, labels, strict=True)]
        name = f"{number} against {number + 1}"
        if labels[0] == labels[1]:
            walds[name] = _nested_test(*tests.smaller_first(*pair), variance)
        elif fixed[0] == fixed[1]:
            large = int(parameter_count(random[1]) > parameter_count(random[0]))
            (ratios[name],) = variance_tests(pair[large], [random[1 - large]])
        else:
            raise NonparamError(
                f"Fits {number} and {number + 1} differ in their random effects and in other terms "
                "too. Put a fit between them, so that each step changes one kind."
            )
    tables = [_wald_table(list(walds.values()), list(walds))] if walds else []
    if ratios:
        tables.append(_ratio_table(list(ratios.values()), list(ratios), bool(tables)))
    notes = numbered_formulas(models)
    return Summary("Tests of nested models", tables, notes)


def _nested_test(small: FittedModel, large: FittedModel, variance: str) -> tests.Test:
    if not random_effects(large):
        return tests.nested_test(small, large, variance)
    added = tests.added_terms(small, large)
    errors = tests.under_null(large, variance, added)
    if not (found := added and large.solution.wald(added, errors, small.solution)):
        raise NonparamError(
            "With random effects, the larger fit must add terms to the smaller, or put smooths for "
            "its linear terms. Use compare() for others."
        )
    return tests.Test(*found, min(errors.df, large.solution.denominator_df(added)))


def _wald_table(found: Sequence[tests.Test], labels: Sequence[str]) -> Table:
    chi_square, df, denominator = np.array(found).T
    columns = {
        "Df": df,
        "Den.Df": denominator,
        "F value": chi_square / df,
        "Pr(>F)": [test.p for test in found],
    }
    formats: Any = {"Df": "integer", "Den.Df": "statistic", "F value": "statistic", "Pr(>F)": "p"}
    return Table("anova", "Wald tests", columns, labels, formats)


def _ratio_table(ratios: Sequence[Ratio], labels: Sequence[str], is_second: bool) -> Table:
    columns: dict[str, list[float]] = {
        "Df": [ratio.df for ratio in ratios],
        "LRT": [ratio.statistic for ratio in ratios],
        "Pr(>Chi)": [ratio.p for ratio in ratios],
    }
    key, title = "random" if is_second else "anova", "Random effects, by restricted likelihood"
    return Table(key, title, columns, labels, {"LRT": "statistic", "Pr(>Chi)": "p"}, [_MIXTURE])
