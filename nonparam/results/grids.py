"""Where a curve or a surface is evaluated for drawing."""

from collections.abc import Sequence

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.data.ordering import sorted_quantiles
from nonparam.data.rows import Sample
from nonparam.data.variables import Variable


def grid_along(variable: Variable, values: FloatArray, edf: float = 0) -> FloatArray:
    """Give points that are close enough for a curve, both where the data are dense and thin."""
    if variable.kind == "factor":
        return np.arange(float(len(variable.levels)))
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
