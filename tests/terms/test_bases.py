import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import assert_close, recorded, sample
from scipy.interpolate import BSpline

import nonparam
from nonparam import NonparamError
from nonparam._numerics.radial import fill_radial
from nonparam.bases.bspline import BSplines

R = recorded("bases")
x, y, _ = sample("ties")
DATA = pd.DataFrame({"x": x, "y": y})


def least_squares(*columns):
    design = np.column_stack([np.ones(len(x)), *columns])
    coefficients = np.linalg.lstsq(design, y)[0]
    return coefficients, design @ coefficients


@pytest.mark.filterwarnings("ignore:Ties in", "ignore:.*no fitted interval")
@pytest.mark.parametrize("term", R)
def test_matches_lm(term):
    fit, expected = nonparam.fit(f"y ~ {term}", DATA), R[term]
    assert list(fit.params.index) == expected["names"]
    np.testing.assert_allclose(fit.params, expected["coef"], rtol=1e-9)
    assert (fit.nobs, fit.dropped) == (expected["nobs"], len(x) - expected["nobs"])
    assert fit.aic == pytest.approx(expected["aic"], rel=1e-9)
    assert_close(fit.predict([2, 11.5, 30, 60]), expected["predict"], 1e-9)


@given(st.lists(st.integers(1, 99), max_size=8), st.integers(1, 5), st.integers(0, 2))
def test_bsplines_match_scipy(inner, degree, deriv):
    knots = np.array([0, *sorted(inner), 100.0])
    padded, at = np.pad(knots, degree, mode="edge"), np.linspace(0.01, 99.99, 57)
    splines = BSplines(knots, degree)
    expected = BSpline(padded, np.eye(splines.size), degree)(at, deriv)
    assert_close(splines.matrix(at, deriv), expected, 1e-11)


def test_step_gives_the_means_of_intervals_closed_on_the_left():
    fit = nonparam.fit("y ~ step(x, knots=c(20, 40))", DATA)
    assert_close(fit.fitted, DATA.y.groupby(np.digitize(x, [20, 40])).transform("mean"), 1e-12)
    assert fit.params.index[1] == "step(x, knots = c(20, 40))[20,40)"
    assert nonparam.fit("y ~ step(x, df=3)", DATA).edf == pytest.approx(4)


def test_an_interval_without_data_gives_nan_and_a_gap_in_the_plot():
    fit = nonparam.fit("y ~ step(x, knots=c(20.1, 20.9))", DATA)
    with pytest.warns(nonparam.NonparamWarning, match="no fitted interval for 1 rows"):
        assert list(fit.predict([20, 20.5]).isna()) == [False, True]
    assert np.isnan(fit.plot().lines[-1].get_ydata()).any()


def test_hinge_and_tpower_have_the_textbook_coefficients():
    beyond = [np.maximum(x - knot, 0) for knot in (20, 40)]
    hinge = nonparam.fit("y ~ hinge(x, knots=c(20, 40))", DATA)
    np.testing.assert_allclose(hinge.params, least_squares(x, *beyond)[0], rtol=1e-9)
    cubic = nonparam.fit("y ~ tpower(x, knots=c(20, 40))", DATA)
    expected = least_squares(x, x**2, x**3, *(part**3 for part in beyond))[0]
    np.testing.assert_allclose(cubic.params, expected, rtol=1e-7)


@pytest.mark.parametrize(("shift", "scale"), [(1990, 1), (3e4, 1e4)])
def test_raw_powers_are_stable_on_years_and_incomes(shift, scale):
    moved = DATA.assign(x=shift + scale * x)
    for raw, stable in [("tpower(x, df=7)", "bs(x, df=7)"), ("poly(x, 6, raw=TRUE)", "poly(x, 6)")]:
        fitted = nonparam.fit(f"y ~ {raw}", moved).fitted
        assert_close(fitted, nonparam.fit(f"y ~ {stable}", DATA).fitted, 1e-9)


def test_fourier_is_least_squares_on_waves():
    fit = nonparam.fit("y ~ fourier(x, 2, period=50)", DATA)
    waves = [f(2 * np.pi * j * x / 50) for j in (1, 2) for f in (np.sin, np.cos)]
    assert_close(fit.params, least_squares(*waves)[0], 1e-10)
    assert fit.params.index[-1].endswith("cos2")


@pytest.mark.parametrize(
    "term", ["bs(x, 6)", "ns(x, 4)", "poly(x, 4)", "tpower(x, 5)", "fourier(x, 2, 50)"]
)
def test_derivatives_match_differences_and_the_basis_is_drawn(term):
    fit, at = nonparam.fit(f"y ~ {term}", DATA), np.array([-3, 10.3, 33.3, 70])
    for deriv in (1, 2):
        above, below = (fit.predict(at + step, deriv=deriv - 1) for step in (1e-4, -1e-4))
        assert_close(fit.predict(at, deriv=deriv), (above - below) / 2e-4, 1e-6)
    assert len(fit.plot(kind="basis").lines) == len(fit.params) - 1


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("bs(x, knots=c(10, 99))", "knot 99.0 lies outside"),
        ("hinge(x, knots=0)", "lies outside"),
        ("ns(x, df=3, knots=20)", "conflict"),
        ("bs(x, df=2)", "at least 3"),
        ("hinge(x)", "needs knots="),
        ("fourier(x, 2)", "needs period="),
        ("poly(round(x / 30), 3)", "needs 4 distinct"),
        ("cut(x, c(1, 1, 5))", "distinct values"),
        ("ns(x, 1e6)", "limit is 1,000"),
    ],
)
def test_bad_options(term, message):
    with pytest.raises(NonparamError, match=message):
        nonparam.fit(f"y ~ {term}", DATA)


def test_radial_function_has_full_precision_at_every_distance():
    distances = np.concatenate((np.geomspace(1e-100, 1e100, 2001), np.linspace(0.5, 2, 2001)))
    values = np.empty((1, len(distances) + 1))
    fill_radial(np.zeros((1, 2)), np.append(distances, 0), np.zeros(values.size), values)
    expected = distances**2 * np.log(distances**2) / (16 * np.pi)
    np.testing.assert_allclose(values[0], np.append(expected, 0), rtol=2e-15)
