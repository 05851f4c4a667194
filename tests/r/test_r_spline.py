import pickle

import numpy as np
import pytest
from reference import SAMPLES, assert_close, floats, recorded, sample, shared

from nonparam import NonparamError, NonparamWarning, r
from nonparam.bases.knots import r_knot_count

R = recorded("spline")
CALLS = {
    "spar": ({"spar": 0.7}, 1e-7),
    "lambda": ({"lambda_": 1e-3}, 1e-7),
    "nknots": ({"nknots": 8, "spar": 0.3}, 1e-7),
    "df": ({"df": 6}, 1e-5),
    "gcv": ({}, 1e-5),
    "penalty": ({"penalty": 1.4, "df_offset": 1}, 1e-5),
    "cv": ({"cv": True}, 1e-3),
}


def assert_matches(fit, expected, tolerance):
    for name in ("x", "y", "w", "yin", "lev"):
        assert_close(fit[name][expected["at"]], expected[name], tolerance)
    for name in ("df", "crit", "cv.crit", "pen.crit", "ratio"):
        if name != "ratio" or expected["spar"] is not None:
            assert fit[name] == pytest.approx(expected[name], rel=tolerance), name
    assert fit.fit["nk"] == expected["nk"]
    assert_close(fit.fit["coef"][:4], expected["coef"], 10 * tolerance)
    for deriv, values in enumerate(expected["predict"]):
        assert_close(fit.predict(expected["new"], deriv).y, values, tolerance * 10**deriv)


@pytest.mark.filterwarnings("ignore:With tied x")
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("name", SAMPLES)
def test_matches_r(name, call):
    options, tolerance = CALLS[call]
    fit, expected = r.smooth_spline(*sample(name), **options), R["fits"][name][call]
    if call == "penalty" and 1 + 1.4 * expected["df"] > fit.n:
        # R ran past the pole of GCV and interpolates. The minimum lies before the pole.
        nearby = [
            r.smooth_spline(*sample(name), spar=fit.spar + d, **options) for d in (-0.01, 0.01)
        ]
        assert 1 + 1.4 * fit.df < fit.n
        assert fit.cv_crit < min(other.cv_crit for other in nearby)
    else:
        assert_matches(fit, expected, tolerance)


def test_all_knots_matches_r():
    assert_matches(r.smooth_spline(*sample("even"), all_knots=True, spar=0.8), R["all_knots"], 1e-7)


@pytest.mark.parametrize("name", ["ties", "weighted"])
def test_prints_as_r_does(name):
    printed = str(r.smooth_spline(*sample(name), spar=0.7)).splitlines()
    assert printed[-4:] == [line.rstrip() for line in R["fits"][name]["spar"]["printed"][-4:]]


def test_knot_counts_match_r():
    counts = [*range(4, 301), 799, 800, 801, 3199, 3200, 3201, 3202, 5000, 10**6]
    assert [r_knot_count(m) for m in counts] == R["knot_counts"]


def test_finds_the_gcv_minimum_that_r_misses():
    assert R["missed"]["df"] > 28
    fit = r.smooth_spline(floats(R["missed"]["x"]), floats(R["missed"]["y"]))
    assert fit.df == pytest.approx(R["missed"]["narrowed"]["df"], rel=1e-3)
    assert fit.cv_crit == pytest.approx(R["missed"]["narrowed"]["cv.crit"], rel=1e-7)


def test_df_is_reached_or_refused():
    x, y, _ = sample("even")
    for df in (80, 1.5):
        with pytest.raises(NonparamError, match="cannot be reached"):
            r.smooth_spline(x, y, df=df)
    assert r.smooth_spline(x, y, df=80, all_knots=True).df == pytest.approx(80, abs=0.01)
    # R's range of spar stops far short of this.
    assert r.smooth_spline(*sample("large"), df=6, all_knots=True).df == pytest.approx(6)


def test_hatvalues_add_up_to_df_with_ties():
    fit = r.smooth_spline(*sample("weighted_ties"))
    assert fit.hatvalues().sum() == pytest.approx(fit.df)


def test_near_ties_get_the_merged_points_values():
    x = np.r_[1:11, 5 + 1e-9]
    fit = r.smooth_spline(x, np.sin(x), df=4)
    assert fit.fitted()[-1] == fit.fitted()[4] == fit.y[4]
    assert fit.hatvalues()[-1] == pytest.approx(fit.lev[4] / 2)
    assert_close(fit.residuals(), np.sin(x) - fit.fitted(), 0)


def test_zero_iqr_falls_back_to_the_range():
    x = np.r_[np.zeros(20), 1:5]
    assert_close(r.smooth_spline(x, 2 * x + 1, df=3).y, [1, 3, 5, 7, 9], 1e-10)


def test_zero_weights_are_absent_rows():
    x, y, _ = sample("small")
    w = np.where(np.arange(35) == 7, 0, 1.0)
    with_zero = r.smooth_spline(x, y, w, lambda_=1e-3)
    without = r.smooth_spline(x[w > 0], y[w > 0], lambda_=1e-3)
    assert_close(with_zero.predict(x).y, without.predict(x).y, 1e-4)  # 0.333 feels the extra knot


def test_cv_warns_of_ties_and_the_result_pickles_and_plots():
    with pytest.warns(NonparamWarning, match="tied x"):
        fit = r.smooth_spline(*sample("ties"), cv=True)
    assert_close(
        pickle.loads(pickle.dumps(fit)).predict([fit.x[3], np.nan]).y, [fit.y[3], np.nan], 1e-12
    )
    assert fit.plot().get_xlabel() == "x"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"w": -np.ones(10)}, "none negative"),
        ({"spar": 1, "lambda_": 1}, "conflict"),
        ({"nknots": 11}, "nknots"),
        ({"lambda_": -1}, "negative"),
        ({"control_spar": {"lo": 0}}, "'low'"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(NonparamError, match=message):
        r.smooth_spline(*sample("tiny")[:2], **options)


def test_fish_and_motorcycle_values():
    fish = r.read_table(shared("fish.txt"), header=True)
    fit = r.smooth_spline(fish.length, fish.luminous, df=5)
    found = [fit.spar, fit.lambda_, fit.df, fit.pen_crit, fit.cv_crit]
    assert found == pytest.approx([1.11488, 0.01108139, 4.999258, 421.0921, 1.913097], rel=1e-5)
    fit = r.smooth_spline(fish.length, fish.luminous)
    found = [fit.spar, fit.lambda_, fit.df, fit.pen_crit, fit.cv_crit]
    assert found == pytest.approx([0.8882932, 0.0002556028, 11.35475, 358.329, 1.72397], rel=1e-5)
    motor = r.read_table(shared("motor.txt"))
    fit = r.smooth_spline(motor.iloc[:, -2], motor.iloc[:, -1])
    assert [fit.df, fit.cv_crit] == pytest.approx([12.20876, 565.4513], rel=1e-5)
