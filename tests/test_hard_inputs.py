"""Inputs that smoothing libraries commonly get wrong, with values that were derived elsewhere."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from reference import assert_close

import nonparam
from nonparam import NonparamError, NonparamWarning, r

i = np.arange(40)
x, e = i / 39, 0.3 * np.cos(2.4 * i * i)
y = np.sin(6 * x) + e
DATA = pd.DataFrame({"x": x, "y": y, "g": np.tile(["a", "b"], 20)})


def fit(term, x, y, **options):
    return nonparam.fit(f"y ~ {term}", {"x": x, "y": y}, **options)


def test_ties():
    tied = np.repeat([0.0, 1, 2, 3], 6)
    response = tied + np.tile([-3, -1, 0, 0, 1, 3], 4)
    assert_close(r.lowess(tied, response, f=0.2, iter=0).y, tied, 1e-12)
    assert_close(fit("loess(x, span=0.2, degree=1)", tied, response).fitted, tied, 1e-12)
    spline = fit("s(x, df=3)", np.repeat(range(5), 2), [0, 2, 2, 4, 1, 3, 5, 7, 3, 5])
    expected = np.repeat([1.188, 2.364, 3.362, 4.433, 4.653], 2)
    np.testing.assert_allclose(spline.fitted, expected, atol=1e-3)


@pytest.mark.parametrize("c", [1e-6, 1, 1e6])
def test_units(c):
    chosen = nonparam.fit("y ~ s(x)", {"x": c * x, "y": y}, criterion="gcv")
    at = [0.25 * c, 0.5 * c]
    np.testing.assert_allclose([chosen.edf, *chosen.predict(at)], [6.316, 0.9962, 0.1975], 1e-3)
    assert chosen.gcv <= fit("s(x, df=6.316)", c * x, y).gcv
    np.testing.assert_allclose(fit("s(x, df=6)", c * x, y).predict(at), [0.9849, 0.1965], atol=1e-3)


def test_nanosecond_timestamps():
    t = 1_700_000_000 * 10**9 + i * 10**9
    assert_close(fit("locpoly(x, h=3e9)", t, y).fitted, fit("locpoly(x, h=3)", i, y).fitted, 1e-6)
    for term in ("loess(x)", "s(x)", "bs(x, 6)"):
        assert_close(fit(term, t, y).fitted, fit(term, i, y).fitted, 1e-6)


@pytest.mark.parametrize("term", ["bs(x, 5)", "ns(x, 3)", "loess(x)", "locpoly(x, h=0.1)", "s(x)"])
def test_a_line_is_extrapolated_and_predictions_keep_their_order(term):
    assert_close(fit(term, x, 2 * x + 1).predict([1.2, 0.5, 1.2]), [3.4, 2, 3.4], 1e-9)


def test_a_smoothing_spline_goes_on_straight():
    beyond = fit("s(x, df=6)", x, y).predict([1, 2, 3])
    np.testing.assert_allclose(beyond, [-0.25, 3.79, 7.84], atol=5e-3)
    assert np.diff(beyond, 2) == pytest.approx(0, abs=1e-12)


def test_empty_windows_and_far_tails():
    compact = fit("locpoly(x, h=1, degree=0, kernel='epanechnikov')", [0, 1, 2, 2], [1, 3, 7, 8])
    for call in (compact.predict, lambda at: compact.interval(at).fit):
        with pytest.warns(NonparamWarning, match="window") as caught:
            assert_close(call([0.5, 9]), [2, np.nan], 1e-12)
        assert len(caught) == 1
    assert_close(fit("locpoly(x, h=0.1, degree=0)", [0, 1, 2], [1, 3, 7]).predict(50), [7], 1e-12)


def test_robust_fits_with_zero_residuals():
    spike = np.where(np.arange(21) == 10, 9.0, 0)
    assert r.lowess(np.arange(21.0), spike, f=0.3).y[10] == pytest.approx(2.5840882)
    line = 3 * np.arange(15.0) - 2
    assert_close(r.lowess(np.arange(15.0), line, f=0.4).y, line, 1e-12)
    assert_close(fit("loess(x, span=0.4, robust=TRUE)", np.arange(15), line).fitted, line, 1e-12)


def test_bandwidth_searches_are_global():
    slow = fit("locpoly(x)", x, np.sin(18 * x) + e)
    assert [slow.tuning["locpoly(x)"]["h"], slow.loocv] == pytest.approx([0.0243, 0.1218], abs=5e-5)
    with pytest.warns(NonparamWarning):
        assert fit("locpoly(x)", x, np.sin(30 * x) + e).loocv < 0.1695


def test_tiny_samples():
    with pytest.raises(NonparamError, match="No usable rows remain"):
        fit("s(x)", np.empty(0), np.empty(0))
    with pytest.raises(NonparamError, match=r"\b3\b.*\b2\b"):
        fit("locpoly(x, h=1, degree=2)", [0, 1], [0, 1])


def test_boundary_bias():
    assert_close(fit("locpoly(x, h=0.1)", x, 2 * x + 1).predict([0, 1]), [1, 3], 1e-12)
    constant = fit("locpoly(x, h=0.1, degree=0)", x, 2 * x + 1)
    assert_close(constant.predict([0, 1]), [1.1439724, 2.8560276], 1e-7)


@pytest.mark.usefixtures("compiled")
def test_a_pickle_loads_in_a_new_process_and_holds_nothing_unrelated():
    secret = "unrelated " * 10**5
    result = nonparam.fit("y ~ bs(x, df=5) + g", DATA.assign(note=secret))
    stored = pickle.dumps(result)
    assert b"unrelated" not in stored
    script = (
        "import pickle, sys; fit = pickle.load(sys.stdin.buffer); "
        "print(*fit.predict({'x': [0.2, 0.7], 'g': 'b'}))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], input=stored)
    assert list(map(float, printed.split())) == list(result.predict({"x": [0.2, 0.7], "g": "b"}))


@pytest.mark.parametrize(
    "term",
    ["s(x)", "s(x, all_knots=TRUE)", "ksmooth(x, h=0.1)", "locpoly(x)", "loess(x)", "knn(x, k=99)"],
)
@pytest.mark.filterwarnings("ignore::nonparam.NonparamWarning")
def test_memory_is_linear(term):
    def peak(n):
        u = np.linspace(0, 1, n)
        tracemalloc.start()
        result = fit(
            term, u, np.sin(6 * u) + np.cos(999 * u) + 0.1 * np.cos(2.4 * np.arange(n) ** 2)
        )
        result.summary(), result.interval()
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(100)  # imports and compiles
    assert peak(30_000) < min(2.5 * peak(15_000), 150e6)
