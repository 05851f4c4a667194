"""How much rows that are copies of others inflate every variance.

A bootstrap sample, or a table joined twice, has rows that share their noise. The variance of the
sum of such a group's residuals, over what independent rows would give, is a design effect (Kish
1965). Rows that share their predictors also share any lack of fit, and rows that are wholly equal
arise by chance from a coarse response. Only copies show in both groupings, so we take the smaller
of the two effects.
"""

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.core.search import DOUBT
from nonparam.data.ordering import Distinct, tie_tolerance
from nonparam.data.rows import Sample


def may_have_copies(sample: Sample) -> bool:
    """Tell quickly whether each predictor's values repeat, from a slab that keeps copies whole."""
    if sample.w is not None:
        return True
    for column in sample.x.values():
        some = np.sort(column[:: len(column) // 256 + 1])
        low, high = some[[len(some) // 2, min(len(some) // 2 + 8, len(some) - 1)]]
        ordered = np.sort(
            column if len(column) < 10_000 else column[(low <= column) & (column <= high)]
        )
        if np.count_nonzero(np.diff(ordered) <= 1e-7 * (some[-1] - some[0])) <= len(ordered) / 100:
            return False
    return True


def copy_effect(
    sample: Sample, repeats: FloatArray, residuals: FloatArray, leverage: FloatArray
) -> float:
    """Give the design effect, from one standardised residual for each row's `repeats`.

    `leverage` is that of all its repeats together.
    """
    # With irrational factors, a sum of columns is equal in two rows only if each column is.
    key, effect = np.zeros(len(sample)), np.inf
    for columns in (sample.x.values(), [sample.y]):
        for number, column in enumerate(columns, 2 + 99 * (effect < np.inf)):
            low, high = column.min(), column.max()
            key += (column - low) / (high - low or 1) * np.log(number) ** 0.5
        ordered = np.sort(key)
        tolerance = tie_tolerance(ordered) * min(1, 1e3 / len(key))  # far below the usual gap
        shared = np.count_nonzero(np.diff(ordered) < tolerance) + repeats.sum() - len(key)
        if shared <= len(key) / 100:
            return 1.0
        effect = min(effect, _design_effect(Distinct(key, tolerance), repeats, residuals, leverage))
        if effect == 1:
            break
    return effect


def _design_effect(
    groups: Distinct, repeats: FloatArray, residuals: FloatArray, leverage: FloatArray
) -> float:
    sizes, sums = groups.merge(repeats), groups.merge(repeats * residuals)
    left = np.maximum(1 - groups.merge(leverage), 0)
    by_row = repeats @ residuals**2 / np.sum(repeats - leverage)
    if not (by_row > 0 and sizes @ left > 0):
        return 1.0
    excess = sums @ sums / (sizes @ left) / by_row - 1
    error = np.sqrt(2 * (sizes**2 - sizes) @ left**2) / (sizes @ left)
    return float(1 + excess - (DOUBT * error) ** 2 / excess) if excess > DOUBT * error else 1.0
