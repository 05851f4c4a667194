"""Brent's (1973) root finder and minimiser.

R stops the root finder early, so its answers depend on the very steps, which scipy's variant does
not take. scipy's minimiser takes the same steps as this one, but spends longer on each than a trial
fit of 200 rows does.
"""

import math
import sys
from collections.abc import Callable, Sequence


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


def fmin(
    f: Callable[[float], float],
    low: float,
    high: float,
    tolerance: float,
    most: int = 500,
    known: Sequence[tuple[float, float]] = (),
) -> tuple[float, float]:
    """Find a local minimum between `low` and `high` in at most `most` trials, and its value.

    Three `known` pairs of a value and its place, the lowest inside, spare the opening steps.
    """
    golden = (3 - math.sqrt(5)) / 2
    step = earlier = high - low if known else 0.0
    if not known:
        first = low + golden * (high - low)
        known = [(float(f(first)), first)] * 3
    (f_best, best), (f_second, second), (f_third, third) = known
    for _ in range(most - 1):
        middle, least = (low + high) / 2, math.sqrt(2.2e-16) * abs(best) + tolerance / 3
        if abs(best - middle) <= 2 * least - (high - low) / 2:
            break
        # The vertex of the parabola through the three points lies p / q from the best.
        r, q = (best - second) * (f_best - f_third), (best - third) * (f_best - f_second)
        p, q = (best - third) * q - (best - second) * r, 2 * (q - r)
        p, q = -p if q > 0 else p, abs(q)
        shrinking = abs(earlier) > least and abs(p) < abs(q * earlier / 2)
        if shrinking and q * (low - best) < p < q * (high - best):
            earlier, step = step, p / q
            if min(best + step - low, high - best - step) < 2 * least:
                step = math.copysign(least, middle - best)
        else:
            earlier = (low if best >= middle else high) - best
            step = golden * earlier
        trial = best + (1 if step >= 0 else -1) * max(abs(step), least)
        value = float(f(trial))
        if value <= f_best:
            low, high = (best, high) if trial >= best else (low, best)
            third, second, best = second, best, trial
            f_third, f_second, f_best = f_second, f_best, value
            continue
        low, high = (trial, high) if trial < best else (low, trial)
        if value <= f_second or second == best:
            third, second, f_third, f_second = second, trial, f_second, value
        elif value <= f_third or third in (best, second):
            third, f_third = trial, value
    return best, f_best
