"""The smoothing spline with a knot at every x, as an integrated Wiener process.

Two information filters, one from each end, meet at every point. A filter's state is the
precision [[a, −b], [−b, c]] of (f, f′), its determinant, the information vector (h1, h2), and
the determinant times the mean (g1, g2). All zeros is the exact diffuse start, and the precisions
are updated without a subtraction, so they keep their digits at any λ and any spacing.
"""

import math

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.compiler import jit

State = tuple[float, float, float, float, float, float, float, float]


@jit
def _step(state: State, w: float, wy: float, gap: float, softness: float) -> tuple[State, float]:
    """Take in one point, then cross a gap. Also returns the factor by which det falls."""
    a, b, c, det, h1, h2, g1, g2 = state
    det += w * c
    g1, g2 = g1 + wy * c, g2 + wy * b + w * h2
    a, h1 = a + w, h1 + wy

    q0 = gap * softness
    q1, q2 = q0 * gap / 2, q0 * gap * gap * (1 / 3)
    fall = 1 + q0 * c + 2 * q1 * b + q2 * a + det * (q0 * q2 / 4)
    rate = 1 / fall
    g1 += gap * g2
    return (
        (a + det * q0) * rate,
        (b + gap * a + det * q1) * rate,
        (c + gap * (2 * b + gap * a) + det * q2) * rate,
        det * rate,
        (h1 + q0 * g1 - q1 * g2) * rate,
        (h2 - gap * h1 - q1 * g1 + q2 * g2) * rate,
        g1 * rate,
        g2 * rate,
    ), fall


@jit
def smooth(
    gaps: FloatArray, w: FloatArray, wy: FloatArray, lam: float, out: FloatArray
) -> tuple[float, float, float, float]:
    """Return the RSS, the EDF, the penalised RSS and the log determinant that REML needs.

    `gaps[i]` precedes point i, and both ends are zero. `out` has six columns, of which the first
    four get f, f′, f″ and the leverage for a unit weight.
    """
    softness, product, log_det = 1 / lam, 1.0, 0.0
    state = start = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    for i in range(len(w)):
        out[i, 0], out[i, 1], out[i, 2], out[i, 3], out[i, 4], out[i, 5] = state[:6]
        state, fall = _step(state, w[i], wy[i], gaps[i + 1], softness)
        product *= fall
        if product > 1e100:
            log_det, product = log_det + math.log(product), 1.0
    log_det += math.log(product * state[3])

    rss = edf = penalised = 0.0
    state = start
    for i in range(len(w) - 1, -1, -1):
        a, b, c, det, h1, h2 = out[i, 0], out[i, 1], out[i, 2], out[i, 3], out[i, 4], out[i, 5]
        # The filter from the right works in a mirror, where slopes change sign.
        both_b, both_c, both_h2 = b - state[1], c + state[2], h2 - state[5]
        others = det + state[3] + a * state[2] + state[0] * c + 2 * b * state[1]
        rate = 1 / (others + w[i] * both_c)
        value = (both_c * (h1 + state[4] + wy[i]) + both_b * both_h2) * rate
        slope = (both_h2 + both_b * value) / both_c
        out[i, 0], out[i, 1] = value, slope
        out[i, 2], out[i, 3] = (c * slope - b * value - h2) * softness, both_c * rate
        edf += w[i] * both_c * rate
        if w[i] > 0:
            residual = wy[i] / w[i] - value
            rss += w[i] * residual * residual
            penalised += wy[i] * residual
        state, _ = _step(state, w[i], wy[i], gaps[i], softness)
    return rss, edf, penalised, log_det
