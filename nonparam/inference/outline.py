"""The few values of a predictor that say where to draw a curve, and where its band must hold.

Pictures and bands ask for these and not for the rows, so a saved model can answer without them.
"""

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.core.estimate import Component
from nonparam.data.rows import Sample

# The rows where a variable has a value or, with None, any value but zero.
Within = tuple[str, float | None]
_STEPS = 20  # as even nodes fill in between them, more would not change a picture


def outline(sample: Sample, label: str, within: Within | None = None) -> FloatArray:
    """Give order statistics from the least to the greatest, with three values if there are any."""
    values = sample.x[label]
    if within:
        column, value = sample.x[within[0]], within[1]
        rows = column != 0 if value is None else column == value
        values = values[rows] if rows.any() else values
    ordered = np.sort(values)
    chosen = ordered.take(np.arange(_STEPS + 1) * len(ordered) // _STEPS, mode="clip")
    if np.isin(chosen, ordered[[0, -1]]).all():
        second = ordered.take([ordered.searchsorted(ordered[0], "right")], mode="clip")
        chosen = np.sort(np.append(chosen, second))
    return np.asarray(chosen)


def band_points(values: FloatArray) -> FloatArray:
    """Pick up to 300 of the values, evenly by rank and evenly along their range."""
    seen = np.sort(values)
    even = np.minimum(seen.searchsorted(np.linspace(seen[0], seen[-1], 100)), len(seen) - 1)
    ranks = np.union1d(np.linspace(0, len(seen) - 1, 200).astype(np.intp), even)
    return np.unique(seen[ranks])


def own_rows(part: Component) -> Within | None:
    """Say which rows a term acts on, if it is multiplied by a level or a number."""
    for label, value in part.held.items():
        return label, value if part.variables[-1].kind == "factor" else None
    return None
