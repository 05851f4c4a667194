"""Where a curve or a surface is evaluated for drawing."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nonparam._numerics.arrays import BoolArray, FloatArray
from nonparam.data import checks
from nonparam.data.ordering import sorted_quantiles
from nonparam.data.rows import Sample
from nonparam.data.variables import Variable
from nonparam.inference.model import FittedModel
from nonparam.inference.outline import Within

SURFACE_NODES = 101
_TOO_FAR = 0.1  # the default of too.far in mgcv's plot.gam


def few_values(variable: Variable, values: FloatArray) -> FloatArray | None:
    """Give the values of a factor or of a number with only two, between which nothing is drawn."""
    if variable.kind == "factor":
        return np.arange(float(len(variable.levels)))
    ends = np.unique([values.min(), values.max()])
    return ends if variable.kind == "number" and np.isin(values, ends).all() else None


def grid_along(variable: Variable, values: FloatArray, edf: float = 0) -> FloatArray:
    """Give points that are close enough for a curve, both where the data are dense and thin."""
    if (few := few_values(variable, values)) is not None:
        return few
    shares, ordered = np.linspace(0, 1, int(min(max(200, 4 * edf), 2000))), np.sort(values)
    even = ordered[0] + shares * (ordered[-1] - ordered[0])
    return np.union1d(np.minimum(even, ordered[-1]), sorted_quantiles(ordered, shares))


def grid_across(
    variables: Sequence[Variable], sample: Sample, count: int
) -> tuple[list[FloatArray], dict[str, FloatArray]]:
    """Give `count` even nodes over each variable's range, and every combination as columns."""
    columns = [sample.x[variable.label] for variable in variables]
    axes = [np.linspace(values.min(), values.max(), count) for values in columns]
    nodes = np.meshgrid(*axes, indexing="ij")
    return axes, {v.label: node.ravel() for v, node in zip(variables, nodes, strict=True)}


def near_data(
    axes: Sequence[FloatArray], columns: Sequence[FloatArray], too_far: float | None = None
) -> BoolArray:
    """Mark the nodes of a grid that are within `too_far` of a row, with each column's range as 1.

    This is the rule of mgcv's ``exclude.too.far``, and as there 0 keeps every node. The default
    grows to the spacing of the rows when they are few, or the picture would be full of holes.
    """
    from scipy.spatial import KDTree

    shape = [len(axis) for axis in axes]
    if too_far is None:
        too_far = max(_TOO_FAR, len(columns[0]) ** (-1 / len(axes)))
    if checks.number("too_far", too_far) == 0:
        return np.ones(shape, bool)
    reach, rows = checks.positive("too_far", too_far), np.column_stack(columns)
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    low, span = rows.min(axis=0), np.ptp(rows, axis=0)
    span = np.where(span > 0, span, np.inf)
    rows = (rows - low) / span
    if len(rows) > nodes.size:  # one row will do for each cell of a grid too fine to see
        cells = np.round(1000 * rows) @ 1001.0 ** np.arange(len(axes))
        rows = rows[np.unique(cells, return_index=True)[1]]
    distance = KDTree(rows).query((nodes - low) / span, distance_upper_bound=reach)[0]
    return np.asarray(np.isfinite(distance))


def surface_near_data(
    variables: Sequence[Variable],
    sample: Sample,
    heights: Callable[[dict[str, FloatArray]], FloatArray],
    too_far: float | None = None,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Give a grid's two axes and the `heights` on it, which are NaN far from the data."""
    axes, nodes = grid_across(variables, sample, SURFACE_NODES)
    near = near_data(axes, [sample.x[variable.label] for variable in variables], too_far)
    z = np.full(near.shape, np.nan)
    if near.any():
        z[near] = heights({label: column[near.ravel()] for label, column in nodes.items()})
    return axes[0], axes[1], z


def model_surface(
    model: FittedModel,
    variables: Sequence[Variable],
    sample: Sample,
    heights: Callable[[dict[str, FloatArray]], FloatArray],
    too_far: float | None,
    within: Within | None = None,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Give `surface_near_data` or, if the model has no rows to show, the whole rectangle."""
    if not len(sample):
        if too_far:
            model.frame.rows.whole("too_far")
        ends = {v.label: model.outline(v.label, within)[[0, -1]] for v in variables}
        sample, too_far = Sample(ends, np.empty(0)), 0
    return surface_near_data(variables, sample, heights, too_far)


def is_discrete(model: FittedModel, variable: Variable) -> bool:
    """Tell whether a predictor has `few_values`."""
    if variable.kind != "number":
        return variable.kind == "factor"
    return few_values(variable, model.outline(variable.label)) is not None


def groups(
    model: FittedModel, variable: Variable | None, sample: Sample
) -> list[tuple[float, str, Any]]:
    """Give the value, the name and the rows of each curve that a variable of few values makes."""
    if variable is None:
        return [(np.nan, "", slice(None))]
    column = sample.x[variable.label]
    values = few_values(variable, model.outline(variable.label))
    assert values is not None
    names = variable.levels or [f"{value:g}" for value in values]
    return [(v, str(name), column == v) for v, name in zip(values, names, strict=True)]
