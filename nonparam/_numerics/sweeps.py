"""Many small symmetric systems at once, with the systems along the last axis."""

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.windows import RESOLUTION

_COLLINEAR = 1e-11  # of a diagonal entry: a smaller pivot has under five digits


def invert(gram: FloatArray) -> FloatArray:
    """Invert by Goodnight's (1979) sweeps. A column that earlier ones explain gets zeros."""
    floors = np.maximum(_COLLINEAR * np.einsum("ppt->pt", gram), RESOLUTION**2 * gram[0, 0])
    swept, kept = gram.copy(), np.empty(floors.shape, bool)
    for j in range(len(gram)):
        kept[j] = swept[j, j] > np.abs(floors[j])
        reciprocal = 1 / np.where(kept[j], swept[j, j], np.inf)
        row = swept[j] * reciprocal
        swept -= swept[:, j, None] * row
        swept[j], swept[:, j], swept[j, j] = row, row, -reciprocal
    return np.negative(swept, out=swept)


def times(matrices: FloatArray, vectors: FloatArray) -> FloatArray:
    """Multiply each matrix by its vector, or by each of several."""
    return np.asarray(np.einsum("jkt,...kt->...jt", matrices, vectors))
