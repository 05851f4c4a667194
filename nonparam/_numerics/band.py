"""Least squares with four neighbouring entries a row, by rotations.

A factor has a row (d, r₁, r₂, r₃, θ) for each column j, which stands for the observation
cⱼ + r₁cⱼ₊₁ + r₂cⱼ₊₂ + r₃cⱼ₊₃ = θ with weight d. Rotations never form the normal equations, whose
squared condition number loses every digit under a heavy penalty or uneven knots.
"""

import math

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.compiler import jit

# The columns of what `solve` fills, after the five of the factor.
COEFFICIENT, ROOT, COLUMNS = 5, 6, 22


@jit
def absorb(
    factor: FloatArray, first: IntArray, values: FloatArray, y: FloatArray, w: FloatArray
) -> float:
    """Rotate rows into `factor` (Gentleman's method), and return what they add to the RSS.

    Row i has `values[i]` from column `first[i]`, and must end no earlier than the factor's rows
    that it meets. The factor needs three spare rows at its end.
    """
    rss = 0.0
    for i in range(len(first)):
        lead, x1, x2, x3 = values[i, 0], values[i, 1], values[i, 2], values[i, 3]
        rest, weight = y[i], w[i]
        for step in range(4):
            j = np.uintp(first[i] + step)  # a view of the row would cost a reference count
            pull = weight * lead
            d = factor[j, 0] + pull * lead
            if d > 1e-290:
                rate = 1 / d
                keep, take = factor[j, 0] * rate, pull * rate
                r1, r2, r3, theta = factor[j, 1], factor[j, 2], factor[j, 3], factor[j, 4]
                factor[j, 0], factor[j, 4] = d, keep * theta + take * rest
                factor[j, 1] = keep * r1 + take * x1
                factor[j, 2] = keep * r2 + take * x2
                factor[j, 3] = keep * r3 + take * x3
                x1, x2, x3 = x1 - lead * r1, x2 - lead * r2, x3 - lead * r3
                rest -= lead * theta
                weight *= keep
            lead, x1, x2, x3 = x1, x2, x3, 0.0
        rss += weight * rest * rest
    return rss


@jit
def solve(
    first: IntArray, values: FloatArray, y: FloatArray, w: FloatArray, out: FloatArray
) -> tuple[float, float, float, float]:
    """Fit rows that alternate between a factor of the data and a penalty, under the weights `w`.

    Returns the RSS, the EDF, the penalised RSS and the log determinant. Row j of the zeroed `out`
    gets the factor, the `COEFFICIENT`, and the 4 × 4 upper triangular `ROOT` of the inverse's
    block at columns j to j + 3. It has three spare rows.
    """
    penalised = absorb(out, first, values, y, w)
    rss = edf = log_det = 0.0
    product = 1.0  # of the pivots whose logarithm is not yet taken
    p00 = p01 = p02 = p11 = p12 = p22 = 0.0  # the root for the three columns after j
    c1 = c2 = c3 = 0.0
    for j in range(len(out) - 4, -1, -1):
        d, r1, r2, r3, theta = out[j, 0], out[j, 1], out[j, 2], out[j, 3], out[j, 4]
        c0 = out[j, COEFFICIENT] = theta - r1 * c1 - r2 * c2 - r3 * c3
        t0, t1 = 1 / math.sqrt(d), -r1 * p00
        t2, t3 = -r1 * p01 - r2 * p11, -r1 * p02 - r2 * p12 - r3 * p22
        out[j, ROOT], out[j, ROOT + 1], out[j, ROOT + 2], out[j, ROOT + 3] = t0, t1, t2, t3
        out[j, ROOT + 5], out[j, ROOT + 6], out[j, ROOT + 7] = p00, p01, p02
        out[j, ROOT + 10], out[j, ROOT + 11], out[j, ROOT + 15] = p11, p12, p22
        if 1e-100 < product * d < 1e100:
            product *= d
        else:
            log_det += math.log(product) + math.log(d)
            product = 1.0

        weight, g1, g2, g3 = w[2 * j], values[2 * j, 1], values[2 * j, 2], values[2 * j, 3]
        rss += weight * (y[2 * j] - c0 - g1 * c1 - g2 * c2 - g3 * c3) ** 2
        c1, c2, c3 = c0, c1, c2
        e1, e2 = t1 + g1 * p00, t2 + g1 * p01 + g2 * p11
        e3 = t3 + g1 * p02 + g2 * p12 + g3 * p22
        edf += weight * (t0 * t0 + e1 * e1 + e2 * e2 + e3 * e3)

        # Drop the last row of the root, and rotate its last column into the other three.
        p22 = math.sqrt(p11 * p11 + p12 * p12)
        cos, sin = (p11 / p22, p12 / p22) if p22 > 0 else (1.0, 0.0)
        p12, spare = cos * p01 + sin * p02, cos * p02 - sin * p01
        p02, t3 = cos * t2 + sin * t3, cos * t3 - sin * t2
        p11 = math.sqrt(p00 * p00 + spare * spare)
        cos, sin = (p00 / p11, spare / p11) if p11 > 0 else (1.0, 0.0)
        p01, t3 = cos * t1 + sin * t3, cos * t3 - sin * t1
        p00 = math.sqrt(t0 * t0 + t3 * t3)
    return rss, edf, penalised, log_det + math.log(product)


@jit
def add_moments(
    piece: IntArray, u: FloatArray, y: FloatArray, centre: float, w: FloatArray, moments: FloatArray
) -> None:
    """Add w uᵏ for k to 6, then w y uᵏ for k to 3, then w y², to each row's piece.

    Here y is taken less `centre`. Empty weights stand for ones.
    """
    for i in range(len(u)):
        at, place, response, term = np.uintp(piece[i]), u[i], y[i] - centre, w[i] if len(w) else 1.0
        moments[at, 11] += term * response * response
        for k in range(7):
            moments[at, k] += term
            if k < 4:
                moments[at, 7 + k] += term * response
            term *= place
