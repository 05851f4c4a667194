"""Least squares with four neighbouring entries a row, by rotations.

A factor has a row (d, r₁, r₂, r₃, θ) for each column j, which stands for the observation
cⱼ + r₁cⱼ₊₁ + r₂cⱼ₊₂ + r₃cⱼ₊₃ = θ with weight d. Rotations never form the normal equations, whose
squared condition number loses every digit under a heavy penalty or uneven knots.
"""

import math

import numpy as np

from nonparam._numerics.compiler import jit
from nonparam.rows import FloatArray, IntArray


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
            row = factor[np.uintp(first[i] + step)]
            pull = weight * lead
            d = row[0] + pull * lead
            if d > 1e-290:
                rate = 1 / d
                keep, take = row[0] * rate, pull * rate
                r1, r2, r3, theta = row[1], row[2], row[3], row[4]
                row[0], row[4] = d, keep * theta + take * rest
                row[1] = keep * r1 + take * x1
                row[2] = keep * r2 + take * x2
                row[3] = keep * r3 + take * x3
                x1, x2, x3 = x1 - lead * r1, x2 - lead * r2, x3 - lead * r3
                rest -= lead * theta
                weight *= keep
            lead, x1, x2, x3 = x1, x2, x3, 0.0
        rss += weight * rest * rest
    return rss


@jit
def substitute(
    factor: FloatArray, data: FloatArray, coefficients: FloatArray, roots: FloatArray
) -> tuple[float, float, float]:
    """Solve a penalised factor, and return its RSS and EDF on the factor `data`, and log det.

    `roots[j]` gets an upper triangular square root of the inverse's block at columns j to j + 3.
    `coefficients` has three spare zeros at its end.
    """
    rss = edf = log_det = 0.0
    p00 = p01 = p02 = p11 = p12 = p22 = 0.0  # the root for the three columns after j
    for j in range(len(roots) - 1, -1, -1):
        d, r1, r2, r3, theta = factor[j, 0], factor[j, 1], factor[j, 2], factor[j, 3], factor[j, 4]
        c1, c2, c3 = coefficients[j + 1], coefficients[j + 2], coefficients[j + 3]
        c0 = coefficients[j] = theta - r1 * c1 - r2 * c2 - r3 * c3
        t0, t1 = 1 / math.sqrt(d), -r1 * p00
        t2, t3 = -r1 * p01 - r2 * p11, -r1 * p02 - r2 * p12 - r3 * p22
        root = roots[j]
        root[0, 0], root[0, 1], root[0, 2], root[0, 3] = t0, t1, t2, t3
        root[1, 1], root[1, 2], root[1, 3] = p00, p01, p02
        root[2, 2], root[2, 3], root[3, 3] = p11, p12, p22
        log_det += math.log(d)

        weight, g1, g2, g3 = data[j, 0], data[j, 1], data[j, 2], data[j, 3]
        rss += weight * (data[j, 4] - c0 - g1 * c1 - g2 * c2 - g3 * c3) ** 2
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
    return rss, edf, log_det
