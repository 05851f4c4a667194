import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq, fminbound

from nonparam._numerics.brent import fmin, zeroin


@given(st.floats(-3, 3), st.floats(0.1, 9), st.sampled_from([1e-2, 1e-4, 1e-8]))
def test_fmin_takes_scipys_steps(centre, rate, tolerance):
    def traced(steps):
        return lambda x: steps.append(x) or (x - centre) ** 2 + math.sin(rate * x)

    ours, theirs = [], []
    best, _ = fmin(traced(ours), -2, 2.5, tolerance)
    assert best == pytest.approx(fminbound(traced(theirs), -2, 2.5, xtol=tolerance), abs=1e-12)
    assert ours == pytest.approx(theirs, abs=1e-12)


@given(st.floats(-5, 5))
def test_zeroin_finds_the_root(level):
    def f(x):
        return x**3 + x - level

    assert zeroin(f, -3, 3, 1e-12) == pytest.approx(brentq(f, -3, 3), abs=1e-10)
