"""Products of matrices whose row r has ``values[r]`` in the columns ``first[r] + offsets``.

Unsigned indices spare numba a test for wrap-around. Runs of four columns, the rows of cubic
B-splines, have unrolled loops.
"""

import numpy as np

from nonparam._numerics.compiler import jit, jit_vector
from nonparam.rows import FloatArray, IntArray


@jit
def add_cross(
    first: IntArray,
    offsets: IntArray,
    values: FloatArray,
    first2: IntArray,
    offsets2: IntArray,
    values2: FloatArray,
    w: FloatArray,
    out: FloatArray,
) -> None:
    """Add AᵀWB to `out`."""
    in_fours = len(offsets2) % 4 == 0
    for last in range(3, len(offsets2), 4):
        in_fours = in_fours and offsets2[last] == offsets2[last - 3] + 3
    if in_fours:
        one, two, three = np.uintp(1), np.uintp(2), np.uintp(3)
        for run in range(len(offsets2) // 4):
            j = np.uintp(4 * run)
            for r in range(len(w)):
                b0, b1 = w[r] * values2[r, j], w[r] * values2[r, j + one]
                b2, b3 = w[r] * values2[r, j + two], w[r] * values2[r, j + three]
                start, column = first[r], np.uintp(first2[r] + offsets2[j])
                for i in range(len(offsets)):
                    a, row = values[r, i], np.uintp(start + offsets[i])
                    out[row, column] += a * b0
                    out[row, column + one] += a * b1
                    out[row, column + two] += a * b2
                    out[row, column + three] += a * b3
        return
    for r in range(len(w)):
        for i in range(len(offsets)):
            a, row = w[r] * values[r, i], np.uintp(first[r] + offsets[i])
            for k in range(len(offsets2)):
                out[row, np.uintp(first2[r] + offsets2[k])] += a * values2[r, k]


@jit
def scatter(first: IntArray, offsets: IntArray, values: FloatArray, out: FloatArray) -> None:
    """Write A into `out`."""
    for r in range(len(first)):
        for i in range(len(offsets)):
            out[r, np.uintp(first[r] + offsets[i])] = values[r, i]


@jit
def add_product(
    first: IntArray, offsets: IntArray, values: FloatArray, matrix: FloatArray, out: FloatArray
) -> None:
    """Add AM to `out`."""
    if matrix.shape[1] == 1:
        for r in range(len(first)):
            total = 0.0
            for i in range(len(offsets)):
                total += values[r, i] * matrix[np.uintp(first[r] + offsets[i]), 0]
            out[r, 0] += total
        return
    for r in range(len(first)):
        for i in range(len(offsets)):
            a, row = values[r, i], np.uintp(first[r] + offsets[i])
            for j in range(matrix.shape[1]):
                out[r, j] += a * matrix[row, j]


@jit_vector
def add_quadratic(
    first: IntArray,
    offsets: IntArray,
    values: FloatArray,
    first2: IntArray,
    offsets2: IntArray,
    values2: FloatArray,
    matrix: FloatArray,
    out: FloatArray,
) -> None:
    """Add the diagonal of AMBᵀ to `out`."""
    for r in range(len(out)):
        total = 0.0
        for i in range(len(offsets)):
            a, row = values[r, i], np.uintp(first[r] + offsets[i])
            for j in range(len(offsets2)):
                total += a * matrix[row, np.uintp(first2[r] + offsets2[j])] * values2[r, j]
        out[r] += total
