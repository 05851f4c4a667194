"""A fit's coefficients, their matrices and its tuning, as labelled pandas objects."""

from typing import Any

import numpy as np
import pandas as pd

from nonparam._numerics.arrays import FloatArray
from nonparam.core.estimate import Coefficients
from nonparam.core.protocols import Basis, FactorTerm
from nonparam.data.rows import Sample
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError
from nonparam.inference.functional import Reference
from nonparam.inference.model import FittedModel
from nonparam.storage.model import SavedModel


def params(model: FittedModel) -> pd.Series:
    """Give the coefficients, of which a kernel smoother has none."""
    found = model.solution.coefficients
    return pd.Series(found.values, found.names, copy=True) if found else pd.Series(dtype=float)


def design(model: FittedModel, sample: Sample) -> dict[str, FloatArray]:
    """Give the column of each coefficient."""
    found = _required(model)
    columns = (
        found.design(sample.x, len(sample)).T if len(sample) else np.empty((len(found.names), 0))
    )
    return dict(zip(found.names, columns, strict=True))


def penalty(model: FittedModel, scaled: bool) -> pd.DataFrame:
    """Add up the penalties, each perhaps times its λ."""
    found = _required(model)
    penalties = found.penalties()
    total = np.zeros((len(found.names),) * 2)
    for lam, span, matrix in penalties:
        total[span, span] += lam * matrix if scaled else matrix
    return pd.DataFrame(total, found.names, found.names)


def covariance(model: FittedModel, variance: str | None) -> pd.DataFrame:
    """Give the coefficients' covariance."""
    found = _required(model)
    root = found.root(model.errors(variance))
    return pd.DataFrame(root @ root.T, found.names, found.names)


def limits(model: FittedModel, level: float, variance: str | None) -> pd.DataFrame:
    """Give the coefficients' Wald limits."""
    found, errors = _required(model), model.errors(variance)
    student = Reference(errors)
    margin = student.widened(student.quantile(level), found.degrees()) * found.standard_errors(
        errors
    )
    return pd.DataFrame(
        {"lower": found.values - margin, "upper": found.values + margin}, found.names
    )


def tuning(model: FittedModel) -> dict[str, dict[str, Any]]:
    """Give each term's tuning values and knots, in the form that its options take."""
    if isinstance(model, SavedModel):
        return {label: dict(values) for label, values in model.reports.tuning.items()}
    solution = model.solution
    found: dict[str, dict[str, Any]] = {k: dict(values) for k, values in solution.tuning.items()}
    for part in solution.components:
        if axes := solution.knots.get(part.label):
            knots = tuple(map(_places, part.variables, axes))
            found[part.label]["knots"] = knots[0] if len(knots) == 1 else knots
    for factor in (factor for term in model.frame.terms for factor in term):
        if isinstance(factor, FactorTerm):
            found[factor.label] = {"knots": _places(factor.variables[0], factor.breaks())}
        elif isinstance(factor, Basis) and (breaks := factor.breaks()) is not None:
            first, *inner, last = _places(factor.variables[0], breaks)
            found[factor.label] = {"knots": tuple(inner), "boundary_knots": (first, last)}
    return found


def _places(variable: Variable, values: FloatArray) -> tuple[Any, ...]:
    return tuple(variable.restore(values).tolist())


def _required(model: FittedModel) -> Coefficients:
    if (found := model.solution.coefficients) is None:
        raise NonparamError(
            "A kernel smoother has no coefficients. Use smoother_matrix() or interval(), or s()."
        )
    return found
