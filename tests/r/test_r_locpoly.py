"""R's binned local polynomials and their plug-in bandwidth."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import SAMPLES, assert_close, floats, sample
from test_r_density import setting, thin

import nonparam
from nonparam import NonparamError, NonparamWarning, r
from nonparam.local.plug_in import plug_in_bandwidth

X = np.linspace(0, 1, 41)


@pytest.mark.parametrize("name", SAMPLES)
def test_locpoly_matches_r(name):
    x, y, _, h, inner, expected = setting(name)
    curves = {
        "linear": r.locpoly(x, y, bandwidth=h),
        "constant": r.locpoly(x, y, degree=0, bandwidth=h, gridsize=77),
        "slope": r.locpoly(x, y, drv=1, bandwidth=2 * h),
        "bend": r.locpoly(x, y, drv=2, bandwidth=2 * h),
        "moved": r.locpoly(x, y, bandwidth=h, range_x=inner, truncate=False),
        "varying": r.locpoly(x, y, bandwidth=np.linspace(h, 3 * h, 401)),
        "density": r.locpoly(x, bandwidth=h),
    }
    for key, curve in curves.items():
        wanted = floats(expected["locpoly"][key]["y"])
        solved = np.isfinite(wanted)  # R has NaN where a window holds too few nodes for the degree
        assert np.isfinite(curve.y).all()
        assert_close(curve.x[[0, -1]], expected["locpoly"][key]["x"], 1e-12)
        assert_close(thin(curve.y, 12)[solved], wanted[solved], 1e-9)


@pytest.mark.parametrize("name", SAMPLES)
def test_dpill_matches_r_and_answers_where_r_fails(name):
    x, y, *_, expected = setting(name)
    widths = {"dpill": r.dpill(x, y), "dpill_options": r.dpill(x, y, 3, 30, 0.03, 0.1, 200)}
    for key, h in widths.items():
        if expected[key] is None:
            assert 0.01 < h / np.ptp(x) < 0.3
        else:
            assert h == pytest.approx(expected[key], rel=1e-9)


@given(st.integers(0, 1000), st.integers(0, 3))
def test_on_the_nodes_it_is_weighted_least_squares(seed, degree):
    y = np.random.default_rng(seed).normal(size=41)
    root_weights = np.exp(-0.25 * ((X - X[:, None]) / 0.3) ** 2)
    direct = [np.polyfit(X - t, y, degree, w=w)[-1] for t, w in zip(X, root_weights, strict=True)]
    assert_close(r.locpoly(X, y, degree=degree, bandwidth=0.3, gridsize=41).y, direct, 1e-9)
    binned = r.locpoly(np.ones(41), y, degree=degree, bandwidth=0.3, range_x=(0, 1), binned=True)
    assert_close(binned.y, direct, 1e-9)


def test_a_kernel_narrower_than_the_grid_is_not_an_error():
    x = np.linspace(0, 1, 20_001)
    fit = r.locpoly(x, np.sin(40 * x), bandwidth=0.001, gridsize=21)
    assert_close(fit.y, np.sin(40 * fit.x), 2e-3)


def test_empty_windows_are_nan_and_lone_nodes_give_their_mean():
    with pytest.warns(NonparamWarning, match="too few data"):
        fit = r.locpoly([0, 0, 8], [1, 3, 7], bandwidth=0.3, gridsize=9)
    assert_close(fit.y, [2, 2, *[np.nan] * 5, 7, 7], 1e-12)


@pytest.mark.parametrize("sigma", [1, 1.5])
def test_dpill_survives_the_gaps_of_lognormal_x(sigma):
    ratios = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = rng.lognormal(sigma=sigma, size=500)
        y = np.sin(x) + rng.normal(scale=0.3, size=500)
        kept = np.sort(x)[5:-5]
        theta = np.mean(np.sin(kept) ** 2)
        ideal = (0.09 * np.ptp(kept) / (2 * np.sqrt(np.pi) * theta * len(kept))) ** 0.2
        ratios.append(r.dpill(x, y) / ideal)
    assert 0.75 < np.median(ratios) < 1.5
    assert 0.25 < min(ratios) < max(ratios) < 4


@pytest.mark.parametrize("y", [np.full(41, 0.1), 2 * X + 1, X**2, np.sin(6 * X)])
def test_dpill_without_noise_is_a_usable_width(y):
    assert 1 / 400 <= r.dpill(X, y) <= 1000


@pytest.mark.parametrize(
    "shifts", [[0, 20], [0, 1000], [0, 20, 40, 60], [0] * 32 + [100]], ids=lambda s: str(s[-1])
)
def test_the_plug_in_width_of_far_clusters_is_near_that_of_one(shifts):
    rng = np.random.default_rng(0)
    x = rng.random(800) + np.resize(shifts, 800)
    y = np.sin(6 * x) + x + rng.normal(0, 0.3, 800)
    assert r.dpill(x, y) == pytest.approx(r.dpill(x[x < 1], y[x < 1]), rel=0.35)
    fit = nonparam.fit("y ~ locpoly(x)", {"x": x, "y": y}, criterion="plugin")
    assert np.std(fit.fitted - np.sin(6 * x) - x) < 0.08


def test_the_plug_in_width_spans_the_gaps_between_clusters_that_hold_no_curve():
    rng = np.random.default_rng(0)
    x = rng.normal(np.arange(400) % 8, 0.005)
    assert 0.2 < r.dpill(x, np.sin(x) + rng.normal(0, 0.3, 400)) < 1


def test_dpill_does_not_take_rows_outside_the_range_for_noise():
    x, y, _ = sample("weighted")
    h = r.dpill(x, y, range_x=(-2, 2))
    assert r.dpill(x, y + 100, range_x=(-2, 2)) == pytest.approx(h)
    assert h == pytest.approx(r.dpill(x, y), rel=0.25)


def test_the_plug_in_follows_units_and_weights():
    x, y, w = sample("weighted")
    h = plug_in_bandwidth(x, y, w)
    assert plug_in_bandwidth(1e9 + 1e3 * x, 1e6 + y, 7 * w) == pytest.approx(1e3 * h, rel=1e-6)
    assert plug_in_bandwidth(x, y, np.full(200, 3.0)) == pytest.approx(r.dpill(x, y))
    wild = np.arange(200) % 10 == 0
    discounted = plug_in_bandwidth(x, y + 50 * wild, np.where(wild, 1e-9, 1))
    assert discounted == pytest.approx(r.dpill(x, y), rel=0.2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: r.locpoly(X, X), "needs a bandwidth"),
        (lambda: r.locpoly(X, X, bandwidth=-1), "positive"),
        (lambda: r.locpoly(X, X, bandwidth=[1, 2]), "one number or 401"),
        (lambda: r.locpoly(X, X, bandwidth=1e-12), "so narrow a bandwidth"),
        (lambda: r.locpoly(X, X, drv=2, degree=1, bandwidth=1), "degree"),
        (lambda: r.locpoly(X, X, kernel="box", bandwidth=1), "'normal'"),
        (lambda: r.locpoly(X, X[1:], bandwidth=1), "same length"),
        (lambda: r.locpoly([1, 2], [1, 2], degree=2, bandwidth=1), "at least 3 values, but has 2"),
        (lambda: r.dpill(X[:5], X[:5]), "6 rows"),
        (lambda: r.dpill(np.ones(41), X), "constant"),
        (lambda: r.dpill(X, X, trim=0.5), "trim"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(NonparamError, match=message):
        call()
