"""Conditional densities, against weighted sums of kernels."""

import numpy as np
import pandas as pd
import pytest
from reference import assert_close
from scipy import stats
from scipy.special import softmax

from nonparam import NonparamError, NonparamWarning, density, fit

rng = np.random.default_rng(0)
X = rng.uniform(0, 5, 600)
DATA = pd.DataFrame(
    {"x": X, "y": rng.gamma(1 + X), "z": rng.normal(size=600), "w": rng.uniform(0.1, 3, 600)}
)
AT = pd.DataFrame({"x": [-30, 0, 1, 2.5, 5, 40], "y": [1, 0.2, 2, 9, 4, 5], "z": 0.5})


@pytest.mark.parametrize("predictors", [["x"], ["x", "z"]])
def test_the_textbook_formulas_hold_also_far_from_the_data(predictors):
    bw = [0.3] * len(predictors) + [0.6]
    estimate = density("y ~ " + " + ".join(predictors), DATA, bw=bw, weights="w")
    offsets = AT[predictors].to_numpy()[:, None] - DATA[predictors].to_numpy()
    shares = softmax(np.log(DATA.w.to_numpy()) - (offsets**2).sum(2) / 0.18, axis=1)
    each = stats.norm(DATA.y, 0.6)
    assert_close(estimate.pdf(AT), (shares * each.pdf(AT[["y"]])).sum(1), 1e-9)
    assert_close(estimate.cdf(AT), (shares * each.cdf(AT[["y"]])).sum(1), 1e-9)
    assert_close(estimate.mean(AT), shares @ DATA.y, 1e-9)
    for p, curve in estimate.quantile([0.05, 0.5], AT).items():
        assert_close((shares * each.cdf(curve.to_frame())).sum(1), np.full(6, p), 1e-8)


def test_the_mean_is_the_nadaraya_watson_fit():
    raised = DATA.assign(y=DATA.y + 1e9)
    curve = fit("y ~ locpoly(x, h=0.3, degree=0)", DATA).predict(AT)
    assert_close(density("y ~ x", raised, bw=(0.3, 1)).mean(AT) - 1e9, curve, 1e-7)


@pytest.mark.parametrize(
    "options",
    [
        {"adaptive": True},
        {"bounds": (0, None)},
        {"bounds": (0, 20), "bw": (0.4, 15)},
        {"bounds": (0, None), "kernel": "epanechnikov", "adaptive": True},
    ],
    ids=str,
)
def test_each_conditional_integrates_to_one_and_has_its_mean(options):
    estimate = density("y ~ x", DATA, **options)
    low, high = options.get("bounds", (-30, None))
    y = np.linspace(low, high or 50, 8001)
    pdf = estimate.pdf({"x": 0.3, "y": y})
    assert np.trapezoid(pdf, y) == pytest.approx(1, abs=1e-5)
    assert np.trapezoid(pdf * y, y) == pytest.approx(estimate.mean(0.3)[0], abs=1e-4)
    below = estimate.cdf({"x": 0.3, "y": y[3199]})[0]
    assert np.trapezoid(pdf[:3200], y[:3200]) == pytest.approx(below, abs=1e-5)


def test_draws_follow_the_conditional_distribution():
    estimate = density("y ~ x", DATA)
    draws = DATA.assign(y=estimate.sample(DATA, rng=1))
    assert stats.kstest(estimate.cdf(draws), "uniform").pvalue > 0.01


@pytest.mark.parametrize("method", ["pdf", "cdf", "mean", "sample"])
def test_an_empty_window_gives_nan_there_alone(method):
    estimate = density("y ~ x", DATA, kernel="epanechnikov")
    with pytest.warns(NonparamWarning, match="reach at 2 of 6"):
        values = getattr(estimate, method)(AT)
    assert values.isna().tolist() == [True, False, False, False, False, True]


def test_no_digits_are_made_up_absurdly_far_from_the_data():
    with pytest.warns(NonparamWarning, match="reach at 1 of 2"):
        assert density("y ~ x", DATA).pdf({"x": [1e12, 1], "y": 2}).isna().tolist() == [True, False]


def test_the_grid_and_pictures_show_the_estimate():
    estimate = density("y ~ x", DATA)
    grid = estimate.grid()
    assert_close(grid.density, estimate.pdf(grid), 1e-8)
    median = estimate.plot(points=False).lines[0]
    assert_close(median.get_ydata(), estimate.quantile(0.5, median.get_xdata()), 1e-9)
    for kind in ("contour", "image", "persp"):
        assert estimate.plot(kind).get_ylabel() == "y"
    with pytest.raises(NonparamError, match="one predictor"):
        density("y ~ x + z", DATA).plot()
