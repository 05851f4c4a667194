"""What the Wald tests of every engine share."""

import math

import numpy as np

from nonparam._numerics.arrays import FloatArray


def whole_df(df: float) -> int:
    """Count fractional degrees of freedom in full, which offsets the choice of smoothness.

    Besides, a smooth that shrinks to a line adds a sliver, on which any gain would look rare.
    """
    return max(math.ceil(df - 0.05), 1)


def chi_square(values: FloatArray, root: FloatArray) -> float:
    """Give the squared length of some values in their standard errors."""
    sizes = np.abs(root).max(axis=1) + 1e-300
    scores = np.linalg.lstsq(root / sizes[:, None], values / sizes)[0]
    return float(scores @ scores)
