"""The variances, the levels' effects and the tests of a fit with random effects."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from nonparam.errors import NonparamError
from nonparam.inference import tests
from nonparam.inference.dependent import SerialModel
from nonparam.inference.model import FittedModel
from nonparam.inference.random import Ratio, parameter_count, random_effects, variance_tests
from nonparam.penalised.mixed.solution import MixedSolution
from nonparam.storage.model import SavedModel
from nonparam.tables import Summary, Table
from nonparam.terms.grouped import RandomEffect

_MIXTURE = "A variance cannot be negative, so p is from a mixture of two chi-squared distributions."


def variances(model: FittedModel) -> pd.DataFrame:
    """Give a row for each variance, with its correlations with the rows above it in its term."""
    if isinstance(model, SavedModel):
        return model.reports.variances.copy()
    rows: list[dict[str, Any]] = []
    for effect in random_effects(model):
        names, covariance = _components(effect)
        sd, group = np.sqrt(covariance.diagonal()), effect.term.grouping.name
        for i, name in enumerate(names):
            rows.append({"": f"{group}: {name}", "variance": sd[i] ** 2, "sd": sd[i]})
            for j in range(i * (effect.term.structure == "correlated")):
                both = sd[i] * sd[j]
                value = np.clip(covariance[i, j] / both, -1, 1) if both else np.nan
                rows[-1][f"corr {j + 1}" if j else "corr"] = value
    if isinstance(model.solution, MixedSolution) and rows and not model.family.fixed_dispersion:
        noise = model.solution.residual_variance
        rows.append({"": "Residual", "variance": noise, "sd": noise**0.5})
    if isinstance(model, SerialModel):
        noise = model.dispersion
        rows.append({"": "Residual", "variance": noise, "sd": noise**0.5, "rho": model.rho})
    table = pd.DataFrame(rows, columns=None if rows else ["", "variance", "sd"])
    return table.set_index("").rename_axis(None)


def _components(effect: RandomEffect) -> tuple[Sequence[str], Any]:
    """Name a term's variances. A curve's bends have one between them."""
    if effect.term.structure != "curves":
        return effect.term.names, effect.covariance
    return (*effect.term.names[:2], "bends"), effect.covariance[:3, :3]


def effects_by_group(model: FittedModel) -> dict[str, pd.DataFrame]:
    """Give each grouping's effects, a row a level."""
    frames: dict[str, list[pd.DataFrame]] = {}
    for effect in random_effects(model):
        grouping = effect.term.grouping
        frame = pd.DataFrame(effect.values, grouping.index(), effect.term.names, copy=True)
        frames.setdefault(grouping.name, []).append(frame)
    return {name: pd.concat(parts, axis=1) for name, parts in frames.items()}


def variance_tables(model: FittedModel) -> list[Table]:
    """Give the summary's table of variances, if there are any."""
    if not (effects := random_effects(model)):
        return []
    table = variances(model)
    levels = [e.term.grouping.count for e in effects for _ in _components(e)[0]]
    columns: dict[str, Any] = {
        "Levels": levels + [None] * (len(table) - len(levels)),
        "Variance": table["variance"],
        "Std.Dev.": table["sd"],
    }
    for name in table.columns[2:]:
        columns[name.capitalize()] = [None if np.isnan(value) else value for value in table[name]]
    notes = []
    if any(np.linalg.matrix_rank(effect.root) < len(effect.root) for effect in effects):
        notes.append(
            "A variance of 0, or a correlation of ±1, says that the groups differ in that way no "
            "more than the noise explains. It is an ordinary estimate."
        )
    return [Table("variances", "Random effects", columns, list(table.index), notes=notes)]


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
    notes = [f"Model {number}: {model.frame.formula}" for number, model in enumerate(models, 1)]
    return Summary("Tests of nested models", tables, notes)


def _nested_test(small: FittedModel, large: FittedModel, variance: str) -> tests.Test:
    if not random_effects(large):
        return tests.nested_test(small, large, variance)
    kept = {part.label for part in small.solution.components}
    added = [part.label for part in large.solution.components if part.label not in kept]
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
