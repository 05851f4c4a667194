"""Brent's root finder, zeroin.

R stops it early, so its answers depend on the very steps, which scipy's variant does not take.
"""

import math
import sys
from collections.abc import Callable


def zeroin(f: Callable[[float], float], a: float, b: float, tolerance: float) -> float:
    """Find a root between `a` and `b`, where `f` has opposite signs."""
    fa, fb = f(a), f(b)
    c, fc = a, fa  # b is the best guess, a the one before, and the root lies between b and c
    while True:
        previous = b - a
        if abs(fc) < abs(fb):
            a, b, c, fa, fb, fc = b, c, b, fb, fc, fb
        least = 2 * sys.float_info.epsilon * abs(b) + tolerance / 2
        step = (c - b) / 2
        if abs(step) <= least or fb == 0:
            return b
        if abs(previous) >= least and abs(fa) > abs(fb):
            s = fb / fa
            if a == c:  # secant
                p, q = (c - b) * s, 1 - s
            else:  # inverse quadratic
                q, r = fa / fc, fb / fc
                p = s * ((c - b) * q * (q - r) - (b - a) * (r - 1))
                q = (q - 1) * (r - 1) * (s - 1)
            p, q = abs(p), -q if p > 0 else q
            if p < 0.75 * (c - b) * q - abs(least * q) / 2 and p < abs(previous * q / 2):
                step = p / q
        a, fa = b, fb
        b += math.copysign(max(abs(step), least), step)
        fb = f(b)
        if (fb > 0) == (fc > 0):
            c, fc = a, fa
