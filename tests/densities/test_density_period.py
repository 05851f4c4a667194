"""Densities on a circle, against copies of the rows laid end to end."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from nonparam import NonparamError, density
from nonparam.kernel_sums.kernels import KERNELS

RNG = np.random.default_rng(0)
WIND = pd.DataFrame({"a": np.degrees(RNG.vonmises(0, 1.5, 400)) % 360, "w": RNG.random(400)})
WIND["speed"] = 5 + np.cos(np.radians(WIND.a)) + RNG.normal(size=400)
AT = np.array([0.0, 3, 170, 355, 360])
LAPS = 360.0 * np.arange(-9, 10)[:, None, None]


def wrapped(function, width, at=AT):
    return function((at[:, None] - WIND.a.to_numpy() + LAPS) / width).sum(axis=0)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("bw", [8, 200])
def test_the_kernel_is_wrapped(kernel, bw):
    estimate = density("~ a", WIND, bw=bw, kernel=kernel, weights="w", period=360)
    shape, w = KERNELS[kernel], WIND.w / WIND.w.sum()
    width = bw / shape.sd
    for turns in (0, -2, 5):
        expected = wrapped(shape.pdf, width) @ w / width
        np.testing.assert_allclose(estimate.pdf(AT + 360 * turns), expected, 1e-8)
    below = wrapped(shape.cdf, width) @ w
    np.testing.assert_allclose(estimate.cdf(AT), below - below[0], atol=1e-9)
    np.testing.assert_allclose(estimate.quantile(below - below[0] - 1e-12 * AT), AT, atol=1e-4)
    assert stats.kstest(estimate.sample(2000, rng=0), estimate.cdf).pvalue > 0.01


@pytest.mark.parametrize("options", [{}, {"adaptive": True}, {"bw": 0.3}])
def test_the_grid_holds_all_the_mass_that_comes_round(options):
    near_the_start = {"a": RNG.uniform(0, 5, 100)}
    grid = density("~ a", near_the_start, period=360, **options).grid()
    assert grid.a.iloc[[0, -1]].tolist() == [0, 360]
    assert np.trapezoid(grid.density, grid.a) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("rule", ["sj", "dpi", "scott", "ucv"])
@pytest.mark.parametrize("formula", ["~ a", "~ a + speed"])
def test_bandwidths_do_not_depend_on_where_angles_start(rule, formula):
    one, other = (
        density(formula, WIND.assign(a=WIND.a + turn), bw=rule, period={"a": 360}).bandwidth
        for turn in (0, 143)
    )
    np.testing.assert_allclose(one, other, rtol=1e-5)


def test_bandwidths_from_a_flat_circle_to_a_narrow_arc():
    assert density("~ a", {"a": np.arange(360.0)}, period=360).pdf(AT) == pytest.approx(1 / 360)
    arc = RNG.normal(0, 10, 500)
    on_a_line = density("~ a", {"a": arc}).bandwidth
    assert density("~ a", {"a": arc % 360}, period=360).bandwidth == pytest.approx(on_a_line, 1e-3)
    signed = density("~ a", {"a": arc}, period=360)
    assert signed.cdf(np.array([-np.inf, np.inf])) == pytest.approx([0, 1])
    assert signed.quantile([0, 0.5, 1]) == pytest.approx([-180, 0, 180], abs=2)


def test_a_periodic_predictor():
    estimate = density("speed ~ a", WIND, bw=(20, 0.5), period={"a": 360})
    weights = wrapped(stats.norm.pdf, 20)
    weights /= weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(estimate.mean(AT - 720), weights @ WIND.speed, 1e-8)
    below = weights @ stats.norm.cdf(5, WIND.speed, 0.5)
    np.testing.assert_allclose(estimate.cdf({"a": AT, "speed": 5.0}), below, 1e-8)


def test_a_periodic_response_has_a_mean_direction():
    estimate = density("a ~ speed", WIND, bw=(0.5, 20), period=(None, 360))
    resultant = stats.norm.pdf(6, WIND.speed, 0.5) @ np.exp(1j * np.radians(WIND.a))
    assert estimate.mean(6.0)[0] == pytest.approx(np.degrees(np.angle(resultant)) % 360)
    assert estimate.cdf({"speed": 6.0, "a": [0, 360]}).tolist() == pytest.approx([0, 1])


def test_dates_are_read_off_the_local_clock():
    hours = RNG.uniform(4, 23, 300)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(300), "D")  # from a Monday
    when = (days + pd.to_timedelta(hours, "h")).tz_localize("Europe/London")
    estimate = pickle.loads(pickle.dumps(density("~ when", {"when": when}, period="24h")))
    plain = density("~ hours", {"hours": hours}, period=24)
    assert estimate.bandwidth / pd.Timedelta("1h") == pytest.approx(plain.bandwidth, 1e-6)
    for newdata in (when, when.tz_convert("Asia/Tokyo"), pd.to_timedelta(hours, "h")):
        np.testing.assert_allclose(estimate.pdf({"when": newdata}) * 3600, plain.pdf(hours), 1e-6)
    assert estimate.pdf("2024-07-01 08:30") == estimate.pdf("08:30:00")
    weekly = density("~ when", {"when": when[::7]}, period="7D", bw="1min")
    assert weekly.cdf("1D") == pytest.approx(1)
    assert "Period" in str(weekly.summary())


def test_partitioned_angles():
    dd = pytest.importorskip("dask.dataframe")
    parted = density("~ a", dd.from_pandas(WIND.assign(a=WIND.a + 720), 3), period=360)
    np.testing.assert_allclose(parted.pdf(AT), density("~ a", WIND, period=360).pdf(AT), 1e-7)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("~ a", {"period": 0}, "period must be"),
        ("~ a", {"period": (0, 360)}, "period must be"),
        ("~ a", {"period": {"b": 360}}, "it can name"),
        ("~ a", {"period": 360, "bounds": (0, 360)}, "no ends"),
        ("~ a", {"period": 360, "bw": "mlcv"}, "no period"),
        ("~ a", {"period": 360, "bw": 1e9}, "below the period"),
        ("speed ~ a", {"period": 360}, "which variable"),
    ],
)
def test_bad_periods(formula, options, message):
    with pytest.raises(NonparamError, match=message):
        density(formula, WIND, **options)
