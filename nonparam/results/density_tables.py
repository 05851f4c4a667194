"""What the summaries and frames of densities and classifiers have in common."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nonparam._numerics.arrays import FloatArray
from nonparam.data.rows import Sample
from nonparam.data.variables import Variable, duration_text
from nonparam.densities.bounds import Circle, Interval
from nonparam.densities.exact import KernelEstimate
from nonparam.densities.window import DensityWindow
from nonparam.formula.frame import ModelFrame
from nonparam.tables import Table


def distance(variable: Variable, value: float) -> Any:
    """Give a width along a variable as a number, or along times as a duration."""
    if variable.kind == "number":
        return float(value)
    return Variable("", "duration").restore(np.array([value]))[0]


def cell(variable: Variable, value: float, width: bool = False) -> Any:
    """Give a place or a width along a variable, for a table."""
    if variable.kind == "number":
        return float(value)
    if width or variable.kind == "duration":
        return duration_text(value)
    time = variable.restore(np.array([value]))[0]
    return str(time if time.tz else time.round("s"))


def bandwidth_of(window: DensityWindow, variables: Sequence[Variable]) -> Any:
    """Give a bandwidth in the form that ``bw=`` takes."""
    if window.correlation is not None:
        return window.correlation * np.outer(window.sd, window.sd)
    widths = [distance(variable, sd) for variable, sd in zip(variables, window.sd, strict=True)]
    return widths[0] if len(widths) == 1 else np.array(widths)


def restored(variables: Sequence[Variable], points: FloatArray) -> dict[str, Any]:
    """Turn points into columns of the caller's kinds of value."""
    return {v.label: v.restore(x) for v, x in zip(variables, points.T, strict=True)}


def grid_frame(variables: Sequence[Variable], nodes: FloatArray, values: Any) -> pd.DataFrame:
    """Put a density beside its nodes, under a name that no variable has."""
    columns, name = restored(variables, nodes), "density"
    while name in columns:
        name += "_"
    return pd.DataFrame({**columns, name: values})


def is_weighted(sample: Sample) -> bool:
    """Tell whether the rows have weights, apart from their counts."""
    return sample.w is not None and (
        sample.counts is None or bool((sample.w != sample.counts).any())
    )


def model_facts(frame: ModelFrame, window: DensityWindow | None) -> dict[str, Any]:
    """Give the lines that open a summary."""
    facts: dict[str, Any] = {"Formula": frame.formula, "Rows used": frame.rows.count}
    if frame.dropped:
        facts["Rows dropped (missing)"] = frame.dropped
    if is_weighted(frame.rows.subsample):
        facts["Weights"] = "given"
    if window:
        facts |= {"Kernel": window.kernel.name, "Bandwidth rule": window.rule or "given"}
    return facts


def estimate_tables(
    frame: ModelFrame, estimate: KernelEstimate, variables: Sequence[Variable]
) -> list[Table]:
    """Describe an estimate: the model, a row a variable, and any bandwidth matrix."""
    window, labels = estimate.window, estimate.labels
    facts = model_facts(frame, window)
    if estimate.factors is not None:
        facts["Adaptive factors (least, most)"] = (estimate.factors.min(), estimate.factors.max())
    values = [estimate.rows.subsample.x[label] for label in labels]
    widths: dict[str, Any] = {"Bandwidth": window.sd}
    if window.kernel.compact:
        widths["Half-width"] = window.widths
    widths["Period"] = [s.period if isinstance(s, Circle) else np.inf for s in estimate.bounds]
    ends = [Interval() if isinstance(s, Circle) else s for s in estimate.bounds]
    places = {
        "Min": [x.min() for x in values],
        "Max": [x.max() for x in values],
        "Lower bound": [interval.low for interval in ends],
        "Upper bound": [interval.high for interval in ends],
    }
    columns = {
        name: [
            cell(variable, value, name in widths) if np.isfinite(value) else None
            for variable, value in zip(variables, column, strict=True)
        ]
        for name, column in {**widths, **places}.items()
        if np.isfinite(column).any()
    }
    notes = ["The bandwidth is the kernel's standard deviation."]
    tables = [
        Table.facts("model", "", facts),
        Table("variables", "Variables", columns, labels, notes=notes),
    ]
    if window.correlation is not None:
        matrix = dict(zip(labels, bandwidth_of(window, variables), strict=True))
        tables.append(Table("bandwidth", "Bandwidth matrix (covariance)", matrix, labels))
    return tables
