"""What R users write out of habit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from reference import assert_close, recorded

import nonparam
from nonparam import NonparamError
from nonparam.formula.frame import model_frame

i = np.arange(60)
x = i * 0.6180339887 % 1
z = 10 * (i * 0.7548776662 % 1) ** 2
u = np.cos(i)
y = np.sin(6 * x) + np.sqrt(z) + 0.3 * np.cos(2.4 * i * i)
tied = np.round(15 * x**2)
X = np.column_stack([x, z])
N = pd.DataFrame({"p": x, "q": z})
DATA = pd.DataFrame({"x": x, "z": z, "u": u, "y": y})


@pytest.mark.parametrize(
    "right",
    recorded("habits")["linear"],
)
def test_coefficients_and_their_names_are_rs(right):
    fit, in_r = nonparam.fit(f"y ~ {right}"), recorded("habits")["linear"][right]
    assert list(fit.params.index) == in_r["names"]
    assert_close(fit.params, in_r["coef"], 1e-10)
    new = {"x": x[:3], "z": z[:3], "u": u[:3], "X": X[:3], "N": N[:3]}
    assert_close(pickle.loads(pickle.dumps(fit)).predict(new), fit.fitted[:3], 1e-12)


def test_raw_products_keep_their_digits_far_from_zero():
    year, income = 2000 + 10 * x, 1e6 + z
    raw = nonparam.fit("y ~ poly(year, income, degree=3, raw=TRUE)")
    assert_close(raw.fitted, nonparam.fit("y ~ poly(x, z, degree=3)").fitted, 1e-8)


@pytest.mark.parametrize("right", recorded("habits")["merged"])
def test_lo_is_a_loess_of_the_distinct_points_in_their_own_units(right):
    fit = nonparam.fit(f"y ~ {right}")
    assert_close(fit.fitted, recorded("habits")["merged"][right], 1e-8)
    assert "nearest distinct points" in str(fit.summary())


@pytest.mark.parametrize("right", recorded("habits")["local"])
def test_lo_is_within_gams_error_of_interpolation(right):
    difference = nonparam.fit(f"y ~ {right}").fitted - recorded("habits")["local"][right]
    assert np.sqrt(np.mean(difference**2)) < 0.06 * y.std()


def test_loose_vectors_serve_as_a_frame_does():
    knots, w, g = [0.3, 0.6], 1 + z, list("abc") * 20
    formula, options = "y ~ bs(x, knots=knots) + g", {"weights": "1/w", "subset": "u > -0.9"}
    expected = nonparam.fit(formula, DATA.assign(w=w, g=g), **options)
    assert_close(nonparam.fit(formula, **options).fitted, expected.fitted, 1e-14)
    assert_close(nonparam.density("~ x").pdf(x), nonparam.density("~ x", DATA).pdf(x), 1e-14)
    assert (
        nonparam.classify("g ~ x")
        .predict(x)
        .equals(nonparam.classify("g ~ x", {"g": g, "x": x}).predict(x))
    )


def test_loose_series_keep_their_index_and_columns_go_by_dollar():
    d = DATA.set_index(i + 100)
    expected = nonparam.fit("y ~ s(x, df=4)", d)
    for formula in ("d$y ~ s(d$x, df=4)", "d.y ~ s(d.x, df=4)"):
        fit = nonparam.fit(formula)
        pd.testing.assert_series_equal(fit.fitted, expected.fitted)
        assert_close(fit.predict([0.5]), expected.predict([0.5]), 1e-14)


def test_a_prediction_never_falls_back_on_the_loose_vectors():
    with pytest.raises(NonparamError, match="no column 'z'"):
        nonparam.fit("y ~ x + z").predict({"x": x})


@pytest.mark.parametrize(
    ("formula", "data", "message"),
    [
        ("y ~ short", None, "'short' has 5 values, and 'y' has 60"),
        ("y ~ s(log(short))", None, "'short' has 5 values"),
        ("y ~ shortt", None, "no variable 'shortt'. Did you mean 'short'"),
        ("wage ~ age", None, "no variable 'wage'.*give its frame as data"),
        ("y ~ one", None, "'one' is of type int"),
        ("y ~ X", DATA, "no column 'X'"),
        ("y ~ log(X)", None, r"X is a matrix, with the columns 'X\[, 1\]'"),
        ("y ~ X[, 0]", None, r"columns 'X\[, 1\]', 'X\[, 2\]'"),
        ("X ~ y", None, "X is a matrix"),
        ("y ~ s(X)", None, r"name its columns: s\(X\[, 1\], X\[, 2\]\)"),
        ("y ~ x[x > 0]", None, "use subset="),
        ("y ~ DATA$x", DATA, "name alone"),
        ("y ~ gam::s(x, df=4)", DATA, r"s\(x, df=5\)"),
        ("y ~ Hmisc::rcs(x)", DATA, "no term or function called 'rcs'"),
    ],
)
def test_what_is_not_supported_says_what_to_write(formula, data, message):
    short, one = x[:5], 1
    with pytest.raises(NonparamError, match=message):
        nonparam.fit(formula, data)


def test_a_matrix_is_one_term_and_loses_incomplete_rows():
    holed = np.where(i[:, None] == [3, -1], np.nan, X)
    fit = nonparam.fit("y ~ .", {"y": y, "X": holed, "u": u})
    assert fit.dropped == 1
    assert_close(fit.params, nonparam.fit("y ~ x + z + u", DATA.drop(3)).params, 1e-12)
    assert list(fit.predict(type="terms")) == ["X", "u"]


def test_a_new_matrix_is_matched_by_name_or_else_by_position():
    fit = nonparam.fit("y ~ N")
    for new in (X, N, N[["q", "p"]], {"N": X.tolist()}, {"N": N.assign(r=0)[["r", "q", "p"]]}):
        assert_close(fit.predict(new), fit.fitted, 1e-12)
    for new in (np.column_stack([X, u]), {"N": N.rename(columns={"q": "r"})}, {"N": x[:, None]}):
        with pytest.raises(NonparamError, match="N had the 2 columns 'p', 'q'"):
            fit.predict(new)


def test_a_smoother_takes_the_columns_of_a_matrix():
    fit = nonparam.fit("y ~ loess(X)")
    assert_close(fit.predict(X), nonparam.fit("y ~ loess(x, z)").fitted, 1e-12)
    assert_close(nonparam.density("~ X").pdf(X), nonparam.density("~ x + z").pdf(X), 1e-14)


def test_variables_are_those_where_the_formula_is_written():
    def consume(values, n=100):
        return list(values)

    def inner():
        return model_frame("y ~ I(x - n)", DATA)

    n = 3
    frames = consume(model_frame("y ~ I(x - n)", DATA) for _ in "a")
    frames += consume(map(lambda _: model_frame("y ~ I(x - n)", DATA), "a"))  # noqa: C417
    for frame in [*frames, inner()]:
        assert_close(*frame.rows.subsample.x.values(), x - 3, 1e-15)


@pytest.mark.parametrize("digits", range(-1, 3))
def test_halves_round_as_in_r(digits):
    in_r = recorded("habits")
    frame = model_frame(f"~ round(v, {digits})", {"v": in_r["halves"]})
    assert frame.rows.subsample.x.popitem()[1].tolist() == in_r["rounded"][digits + 1]


@pytest.mark.parametrize("g", [["t", "a", None], [7, 1, np.nan]])
def test_membership_is_never_missing_but_equality_is(g):
    data, level = {"g": g * 20, "y": y}, g[0]
    for subset, rows in [("!(g %in% c(level))", 40), ("g %in% level", 20), ("g != level", 20)]:
        assert model_frame("~ y", data, subset=subset).rows.count == rows


TIMED = DATA.assign(t=pd.date_range("2024-03-01", periods=60, tz="Asia/Tokyo"))


@pytest.mark.parametrize(
    ("subset", "rows"),
    [
        ("t - min(t) > '30D'", 29),
        ("t - min(t) > 0", 59),
        ("t > max(t) - '30D'", 30),
        ("t + '36h' < '2024-03-05'", 3),
        ("abs(t - '2024-03-11') <= '2 days'", 5),
        ("pmin(t - min(t), '3D') == '3D'", 57),
        ("as.numeric(t - min(t), units='weeks') >= 8", 4),
        ("(t - min(t)) / '1D' > 30", 29),
        ("(t - min(t)) / 86400 > 30", 29),
    ],
)
def test_times_keep_their_unit_in_expressions(subset, rows):
    assert model_frame("~ y", TIMED, subset=subset).rows.count == rows


@pytest.mark.parametrize(
    "subset",
    [
        "t - min(t) > 30",
        "t - min(t) > '30'",
        "t - min(t) > z",
        "t > max(t) - 30",
        "t + 30 > '2024-03-11'",
        "abs(t - median(t)) < 7",
        "pmin(t - min(t), 30) > '1D'",
        "as.numeric(t - min(t)) > 30",
    ],
)
def test_a_bare_number_beside_times_asks_for_its_unit(subset):
    with pytest.raises(NonparamError, match="a unit"):
        model_frame("~ y", TIMED, subset=subset)


@pytest.mark.parametrize("width", ["7", " 7.5", 7, np.int64(7), np.array(7), np.timedelta64(7)])
def test_a_bare_width_along_dates_asks_for_its_unit(width):
    with pytest.raises(NonparamError, match='duration such as "30D"'):
        nonparam.fit("y ~ ksmooth(t, h=width)", TIMED)
    with pytest.raises(NonparamError, match='duration such as "30D"'):
        nonparam.density("~ t", TIMED, bw=width)


@pytest.mark.parametrize("width", ["7D", pd.Timedelta(7, "D"), np.timedelta64(7, "D")])
def test_a_width_with_its_unit_serves_along_elapsed_time(width):
    fit = nonparam.fit("y ~ ksmooth(t - min(t), h=width)", TIMED)
    assert_close(fit.predict(TIMED[50:]), nonparam.fit("y ~ ksmooth(i, h=7)").fitted[50:], 1e-9)


def test_factor_can_take_the_order_away():
    g = pd.Categorical(list("abcabc"), ordered=True)
    data = {"g": g, "y": [1.0, 2, 4, 1, 2, 4]}
    assert nonparam.fit("y ~ factor(g)", data).params.index[1].endswith(".L")
    plain = nonparam.fit("y ~ factor(g, ordered=FALSE)", data)
    assert plain.params.tolist() == pytest.approx([1, 1, 3])
