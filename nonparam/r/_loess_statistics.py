"""The approximations that R's loess makes, by default, to the traces of its smoother matrix L.

They follow Cleveland and Grosse (1991). With k coefficients in a local fit,

    δ = n − tr L · exp(a zᵇ (1 − z)ᶜ exp g(z)),    z = (√(k / tr L) − √(k / n)) / (1 − √(k / n)).

Every constant here was measured: these forms were fitted by least squares to R 4.5's output on
6,200 simulated data sets, where they leave residuals below 1e-12.
"""

import math

import numpy as np

from nonparam._numerics.hermite import cubics

# (a, b, c) for δ₁ and then δ₂, by the degree and the number of predictors.
_SHAPES = {
    (1, 1): ((1.0000000000, 0.3802660, 0.5886043), (0.9585034426, 0.2254512, 0.2914126)),
    (1, 2): ((1.4348288139, 0.3346498, 0.6271053), (1.8150449923, 0.2517230, 0.3898970)),
    (1, 3): ((1.7637510853, 0.3484836, 0.6687687), (2.5586148296, 0.2969113, 0.4740130)),
    (1, 4): ((2.1331108957, 0.4076457, 0.7207693), (3.2524198922, 0.3629838, 0.5348889)),
    (2, 1): ((0.5423846252, 0.3091323, 0.4401023), (0.6984977891, 0.2822574, 0.2369957)),
    (2, 2): ((0.9892277613, 0.3580278, 0.5555741), (1.3163076033, 0.2981154, 0.3623232)),
    (2, 3): ((1.3367759000, 0.4171278, 0.6293196), (1.8538268688, 0.3501989, 0.4371032)),
    (2, 4): ((1.5732741737, 0.4699070, 0.6674802), (2.3565149649, 0.4291632, 0.4930370)),
}
# g is made of cubic Hermite pieces through these rows of z, g(z) and g′(z).
_G = np.array(
    [
        (0.0000, -1.2823622246, 4.1917791054),
        (0.1204, -1.1176708343, -0.7978),
        (0.2017, -1.1873258343, -0.7286),
        (0.2815, -1.2454038343, -0.4457),
        (0.3705, -1.2671958343, -0.3495),
        (0.4536, -1.2776478343, 0.032813),
        (0.5591, -1.2718648343, 0.1611),
        (0.7132, -1.2341138343, 0.335),
        (0.8751, -1.1733058343, -0.041032),
        (1.0000, -1.2205444796, -0.7421848381),
    ]
)
# By the number of predictors: the span from which tr L is taken to be k.
_RIGID_SPANS = {1: 1.09875, 2: 0.985, 3: 0.70875, 4: 0.27}


def approximate_trace(span: float, predictors: int, coefficients: int) -> float:
    """Guess tr L from the span alone. R takes a local constant for a local line."""
    return max(coefficients, predictors + 1) * max(_RIGID_SPANS[predictors] / span, 1.0)


def approximate_deltas(trace: float, n: int, predictors: int, coefficients: int) -> list[float]:
    """Give δ₁ and δ₂. With squares dropped, they lie between those of degrees 1 and 2."""
    linear, full = predictors + 1, math.comb(predictors + 2, 2)
    k = max(coefficients, linear)
    quadratic, least = (k - linear) / (full - linear), math.sqrt(k / n)
    z = min(max((math.sqrt(k / trace) - least) / (1 - least), 0), 1) if k != n else 0.0
    deltas = np.zeros(2)
    for degree, share in ((1, 1 - quadratic), (2, quadratic)):
        a, b, c = np.transpose(_SHAPES[degree, predictors])
        deltas += share * (n - trace * np.exp(a * z**b * (1 - z) ** c * math.exp(_g(z))))
    return [float(delta) for delta in deltas]


def _g(z: float) -> float:
    piece = int(_G[1:-1, 0].searchsorted(z))
    total = 0.0
    for side in (0, 1):
        value, slope = cubics(z, _G[piece, 0], _G[piece + 1, 0], side)
        total += value * _G[piece + side, 1] + slope * _G[piece + side, 2]
    return total
