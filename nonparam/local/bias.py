"""The allowance for a local fit's bias, which is found at a few anchors and interpolated.

The distance b̂ to the fit of two more degrees, in the same window, estimates the bias (Fan and
Gijbels 1996, section 4.3). Squared, it is noisy, and zero wherever it changes sign. So its own
variance is taken off, and what is left is averaged over about one kernel width: with the squared
correlation between estimates for weights, each times the precision of its b̂².
"""

from collections.abc import Sequence

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.core.bias import EXCESS_WEIGHT
from nonparam.data.ordering import lexical_order

EVEN_BIAS = 0.25  # the squared bias over the variance, at the width that is best for large n
ANCHORS_A_DF, FEWEST_ANCHORS, MOST_ANCHORS = 4, 48, 400


def anchor_rows(columns: list[FloatArray], edf: float, ties: Sequence[FloatArray] = ()) -> IntArray:
    """Pick some rows, a few to a kernel width, and along a line also where rows are sparse.

    Rows with equal `columns` are ordered by `ties`, so that their order in the data has no say.
    """
    wanted = int(np.clip(ANCHORS_A_DF * edf, FEWEST_ANCHORS, MOST_ANCHORS))
    rows = lexical_order([*columns, *ties])
    ranks = np.linspace(0, len(rows) - 1, wanted).round().astype(np.intp)
    if len(columns) > 1:
        return rows[np.unique(ranks)]
    ordered = columns[0][rows]
    even = ordered.searchsorted(np.linspace(ordered[0], ordered[-1], wanted // 2))
    chosen = rows.take(np.append(ranks, even), mode="clip")
    return chosen[np.unique(columns[0][chosen], return_index=True)[1]]


def squared_bias(
    bias: FloatArray, variance: FloatArray, root: FloatArray, higher: FloatArray
) -> FloatArray:
    """Give the allowance at the anchors, from b̂ and the roots of both fits' covariances."""
    with np.errstate(all="ignore"):  # an anchor with an empty window, or no noise, has no say
        noise = variance * np.sum((root - higher) ** 2, axis=1) / np.sum(root**2, axis=1)
        precision = np.nan_to_num((variance.mean() / (variance + noise)) ** 2, posinf=0)
        excess = np.nan_to_num(bias**2 - noise)
        unit = np.nan_to_num(unit_rows(root))
        nearness = (unit @ unit.T) ** 2
        # Where the higher fit is wild at every anchor nearby, the average shrinks toward zero.
        tame = np.nan_to_num((variance.mean() / variance) ** 2, posinf=0)
        total = nearness @ np.maximum(precision, tame / (1 + EXCESS_WEIGHT) ** 2)
    return EXCESS_WEIGHT * np.maximum(nearness @ (precision * excess) / (total + 1e-300), 0)


def between(anchors: FloatArray, values: FloatArray, targets: FloatArray) -> FloatArray:
    """Interpolate. Anchors and targets have a row each; along a line the anchors are sorted."""
    if anchors.shape[1] == 1:
        return np.interp(targets[:, 0], anchors[:, 0], values)
    from scipy.spatial import KDTree  # slow to import

    distances, found = KDTree(anchors).query(targets, [*range(1, min(len(values), 6) + 1)])
    shares = distances[:, -1:] - distances + 1e-9  # which fade out, so that there are no steps
    return np.asarray(np.sum(shares * values[found], axis=1) / shares.sum(axis=1))


def unit_rows(matrix: FloatArray) -> FloatArray:
    """Scale each row to length 1."""
    return np.asarray(matrix / (np.linalg.norm(matrix, axis=1, keepdims=True) + 1e-300))
