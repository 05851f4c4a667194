"""Where a curve is evaluated for drawing."""

import numpy as np

from nonparam.bases.knots import sorted_quantiles
from nonparam.rows import FloatArray, Variable


def grid_along(variable: Variable, values: FloatArray, edf: float = 0) -> FloatArray:
    """Give points that are close enough for a curve, both where the data are dense and thin."""
    if variable.kind == "factor":
        return np.arange(float(len(variable.levels)))
    shares, ordered = np.linspace(0, 1, int(min(max(200, 4 * edf), 2000))), np.sort(values)
    even = ordered[0] + shares * (ordered[-1] - ordered[0])
    return np.union1d(np.minimum(even, ordered[-1]), sorted_quantiles(ordered, shares))
