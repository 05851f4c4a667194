"""The sums behind a least-squares quartic."""

from nonparam._numerics.compiler import jit_vector
from nonparam.rows import FloatArray


@jit_vector
def quartic_sums(
    x: FloatArray, y: FloatArray, w: FloatArray, centre: float, scale: float, level: float
) -> tuple[float, ...]:
    """Give Σ w tᵏ for k ≤ 8, Σ w tᵏ e for k ≤ 4, and Σ w e².

    Here t = (x − centre) scale and e = y − level. Empty weights stand for ones.
    """
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = s8 = e0 = e1 = e2 = e3 = e4 = ee = 0.0
    for i in range(len(x)):
        t, e = (x[i] - centre) * scale, y[i] - level
        w0 = w[i] if len(w) else 1.0
        t2 = t * t
        w1, w2 = w0 * t, w0 * t2
        w3, w4 = w1 * t2, w2 * t2
        s0, s1, s2, s3, s4 = s0 + w0, s1 + w1, s2 + w2, s3 + w3, s4 + w4
        s5, s6, s7, s8 = s5 + w4 * t, s6 + w4 * t2, s7 + w4 * t * t2, s8 + w4 * t2 * t2
        e0, e1, e2, e3, e4 = e0 + w0 * e, e1 + w1 * e, e2 + w2 * e, e3 + w3 * e, e4 + w4 * e
        ee += w0 * e * e
    return s0, s1, s2, s3, s4, s5, s6, s7, s8, e0, e1, e2, e3, e4, ee
