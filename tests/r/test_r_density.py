"""R's binned densities and bandwidth rules, against recorded output and direct sums."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import SAMPLES, assert_close, recorded, sample, shared
from scipy.special import ndtri

from nonparam import NonparamError, NonparamWarning, r

BODY = ndtri((np.arange(100) + 0.5) / 100)
OUTLIER = np.r_[BODY, 10_000]
TIED_QUARTILES = np.r_[np.zeros(20), 1, 2, 3, 4]
each_sample = pytest.mark.parametrize("name", SAMPLES)


def thin(values, most):
    return values[np.unique(np.round(np.linspace(1, len(values), most)).astype(int)) - 1]


def setting(name):
    x, y, w = sample(name)
    inner = np.array([x.min(), x.max()]) + np.array([0.13, -0.21]) * np.ptp(x)
    return x, y, w, x.std(ddof=1) / 2, inner, recorded("binned")[name]


def assert_curves(curves, expected, tolerance=1e-10):
    assert curves.keys() == expected.keys()
    for key, curve in curves.items():
        assert_close(curve.x[[0, -1]], expected[key]["x"], tolerance)
        assert_close(thin(curve.y, 12), expected[key]["y"], tolerance)


def bells(x, nodes, h):
    return np.exp(-0.5 * ((nodes[:, None] - x) / h) ** 2) / (h * np.sqrt(2 * np.pi))


@each_sample
def test_bandwidth_rules_match_r(name):
    x, _, _, h, inner, expected = setting(name)
    with warnings.catch_warnings(action="ignore", category=NonparamWarning):
        rules = {
            "nrd0": r.bw_nrd0(x),
            "nrd": r.bw_nrd(x),
            "ucv": r.bw_ucv(x),
            "ucv_shifted": r.bw_ucv(x - 3.5),  # R's bins depend on a shift
            "bcv": r.bw_bcv(x),
            "sj": r.bw_SJ(x),
            "sj_dpi": r.bw_SJ(x, method="dpi"),
            "ucv_options": r.bw_ucv(x, nb=300, lower=h / 5, upper=3 * h, tol=h / 1000),
            "dpik": r.dpik(x),
            "dpik_levels": [r.dpik(x, level=level) for level in range(6)],
            "dpik_options": r.dpik(x, "iqr", 2, "biweight", False, 250, inner, False),
            "dpik_canonical": r.dpik(x, "stdev", canonical=True),
        }
    for key, value in rules.items():
        assert_close(value, expected["rules"][key], 1e-9)


@each_sample
def test_bkde_matches_r(name):
    x, _, _, h, inner, expected = setting(name)
    curves = {k: r.bkde(x, k) for k in ("normal", "box", "epanech", "biweight", "triweight")}
    curves["canonical"] = r.bkde(x, "epanech", True, h, 150)
    curves["truncated"] = r.bkde(x, bandwidth=h, range_x=inner)
    curves["moved"] = r.bkde(x, bandwidth=h, range_x=inner, truncate=False)
    assert_curves(curves, expected["bkde"])


@each_sample
def test_density_matches_r(name):
    x, _, w, h, inner, expected = setting(name)
    w = np.arange(1.0, len(x) + 1) if w is None else w
    curves = {kernel: r.density(x, kernel=kernel) for kernel in list(expected["density"])[:7]}
    curves["weighted"] = r.density(x, h, weights=w / w.sum())
    curves["window"] = r.density(x, "SJ", 0.8, n=700, from_=inner[0], to=inner[1], ext=1)
    curves["width"] = r.density(x, kernel="epan", width=3 * h, cut=1, n=50)
    curves["old"] = r.density(x, old_coords=True)
    curves["missing"] = r.density(np.r_[x, np.nan, np.inf], na_rm=True)
    assert_curves(curves, expected["density"])
    assert str(r.density(x)).splitlines()[3:] == expected["printed"]


@each_sample
def test_bkde2d_matches_r(name):
    x, y, _, h, inner, expected = setting(name)
    surfaces = {
        "plain": r.bkde2D(np.c_[x, y]),
        "options": r.bkde2D({"a": x, "b": y}, (h, 0.4), (30, 45), [inner, (y.min(), y.max())]),
    }
    for key, surface in surfaces.items():
        assert_close(surface.x1[[0, -1]], expected["bkde2D"][key]["x1"], 1e-10)
        assert_close(surface.x2[[0, -1]], expected["bkde2D"][key]["x2"], 1e-10)
        assert_close(thin(surface.fhat.ravel(), 24), expected["bkde2D"][key]["fhat"], 1e-10)


def test_fish_bandwidths():
    fish = r.read_table(shared("fish.txt"), header=True)
    assert r.bkde2D(fish).bandwidth == pytest.approx((1.209566, 0.6272621), rel=1e-6)


@given(st.integers(0, 1000), st.floats(0.2, 2))
def test_binned_densities_are_near_the_direct_sum(seed, h):
    x = np.random.default_rng(seed).normal(size=60)
    for estimate in (r.density(x, h), r.bkde(x, bandwidth=h), r.bkde(x, "n", False, h, 20_001)):
        assert_close(estimate.y, bells(x, estimate.x, h).mean(axis=1), 2e-3)


def test_tied_quartiles_fall_back_on_the_sd():
    assert r.bw_nrd0(np.r_[np.zeros(17), 1, 2, 5]) == pytest.approx(0.5871203)
    assert r.bw_nrd(TIED_QUARTILES) == pytest.approx(1.06 * TIED_QUARTILES.std(ddof=1) / 24**0.2)
    for rule in (r.bw_SJ, r.dpik):
        assert 0.3 < rule(TIED_QUARTILES) < 1


def test_constant_data():
    constant = np.full(7, 0.1)
    assert r.bw_nrd0(constant) == pytest.approx(0.9 * 0.1 / 7**0.2)
    assert r.density(constant, 0.5).y.max() == pytest.approx(0.7978846, rel=1e-3)
    for function in (r.bw_nrd, r.bw_SJ, r.bw_ucv, r.bw_bcv, r.dpik, r.bkde):
        with pytest.raises(NonparamError, match="constant"):
            function(constant)


def test_the_point_on_the_last_node_is_dropped_as_in_r():
    masses = [r.bkde(x, bandwidth=0.05, range_x=(0, 1)).y.sum() / 400 for x in ([0.5, 1], [0, 0.5])]
    assert masses == pytest.approx([0.5, 0.755], abs=1e-3)


@pytest.mark.parametrize("rule", [r.bw_SJ, r.dpik, r.bw_ucv, r.bw_bcv])
def test_an_outlier_does_not_spoil_a_bandwidth(rule):
    with warnings.catch_warnings(action="ignore", category=NonparamWarning):
        assert rule(OUTLIER) == pytest.approx(0.473, rel=0.25 if rule is not r.bw_SJ else 0.03)


def test_a_default_grid_is_refined_to_hold_an_outlier():
    for estimate in (r.density(OUTLIER, 0.35), r.bkde(OUTLIER, bandwidth=0.35)):
        assert np.trapezoid(estimate.y, estimate.x) == pytest.approx(1, abs=1e-4)  # cut tails
        assert estimate.y.max() == pytest.approx(0.373, abs=1e-3)


def test_a_given_coarse_grid_is_exact_at_its_nodes_and_warns():
    with pytest.warns(NonparamWarning, match="too coarse"):
        estimate = r.density(OUTLIER, 0.35, from_=0, to=10_000)
    assert_close(estimate.y, bells(OUTLIER, estimate.x, 0.35).mean(axis=1), 1e-12)


def test_a_coarse_plane_is_refined_or_exact():
    def direct(x, y, surface):
        return bells(x, surface.x1, 0.3) @ bells(y, surface.x2, 0.3).T / len(x)

    y = np.random.default_rng(1).normal(size=101)
    x = np.r_[BODY, 70]
    refined = r.bkde2D(np.c_[x, y], 0.3)
    assert_close(refined.fhat, direct(x, y, refined), 0.01)
    with pytest.warns(NonparamWarning, match="too coarse"):
        exact = r.bkde2D(np.c_[OUTLIER, y], 0.3)
    assert exact.fhat.shape == (51, 51)
    assert_close(exact.fhat, direct(OUTLIER, y, exact), 1e-12)


def test_density_warns_about_weights():
    with pytest.warns(NonparamWarning, match="sum to 100"):
        r.density(BODY, 0.3, weights=np.ones(100))
    with pytest.warns(NonparamWarning, match="ignores the weights"):
        r.density([1, 2, 4], weights=[0.5, 0.25, 0.25])
    half = r.density(BODY, weights=np.full(100, 0.005), subdensity=True)
    assert_close(2 * half.y, r.density(BODY).y, 1e-12)


def test_kernel_roughness():
    assert r.density([], kernel="cos", give_Rkern=True) == pytest.approx(0.271134, rel=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: r.density([]), "no usable rows"),
        (lambda: r.density([1.0]), "at least 2"),
        (lambda: r.density([1, np.nan, 2]), "na_rm=True"),
        (lambda: r.density(BODY, bw="silverman"), "bw must be one of"),
        (lambda: r.density(BODY, bw=0), "bw must be positive"),
        (lambda: r.density(BODY, from_=1, to=0), "rising"),
        (lambda: r.density(BODY, weights=[1]), "100 numbers"),
        (lambda: r.density(BODY, n=10**9), "Too many grid nodes"),
        (lambda: r.bkde([1, np.inf]), "infinite value at position 1"),
        (lambda: r.bkde(BODY, kernel="b"), "kernel must be one of"),
        (lambda: r.bkde2D(np.c_[BODY, BODY], (1, 2, 3)), "one number or two"),
        (lambda: r.bkde2D(np.c_[BODY, BODY], 1, 10**5), "Too many nodes"),
        (lambda: r.bkde2D(np.c_[BODY, BODY], 1, range_x=(0, 1)), "two rising numbers"),
        (lambda: r.bkde2D({"a": BODY, "b": np.ones(100)}), "b is constant"),
        (lambda: r.dpik(BODY, level=6), "from 0 to 5"),
        (lambda: r.dpik(BODY, range_x=(10, 11)), "No value of x"),
        (lambda: r.bw_SJ(BODY, lower=2, upper=1), "below upper"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(NonparamError, match=message):
        call()


def test_results_plot_and_pickle():
    frame = pd.DataFrame({"length": BODY, "mass": np.roll(BODY, 30)})
    surface = pickle.loads(pickle.dumps(r.bkde2D(frame)))
    for kind in ("contour", "persp", "image"):
        assert surface.plot(kind=kind).get_ylabel() == "mass"
    assert r.bkde(frame.length).plot().get_xlabel() == "length"
    estimate = pickle.loads(pickle.dumps(r.density(frame.length, 0.25)))
    assert estimate.plot().get_xlabel() == "N = 100   Bandwidth = 0.25"
    assert estimate["data.name"] == "length"
