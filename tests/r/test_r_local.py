"""r.ksmooth, r.lowess and r.loess, against R's recorded output."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import SAMPLES, assert_close, recorded, sample, thin

import nonparam
from nonparam import NonparamError, NonparamWarning, r

LOESS = {
    "default": {},
    "linear": {"span": 0.45, "degree": 1, "cell": 0.1},
    "constant": {"span": 0.5, "degree": 0},
    "wide": {"span": 2},
    "direct": {"span": 0.6, "surface": "direct"},
    "robust": {"family": "symmetric"},
    "robust_direct": {"family": "symmetric", "control": {"surface": "direct"}},
    "pair": {"span": 0.9, "surface": "direct"},
    "raw_pair": {"degree": 1, "normalize": False, "surface": "direct"},
}


def assert_recorded(results, name, function, tolerance):
    for case, result in results.items():
        expected = recorded("local")[name][function][case]
        assert_close(result.y[thin(len(result.y), 30)], expected, tolerance)


@pytest.mark.parametrize("name", SAMPLES)
def test_ksmooth(name):
    x, y, _ = sample(name)
    h = np.ptp(x) / 20
    results = {
        "default": r.ksmooth(x, y),
        "normal": r.ksmooth(x, y, "normal", h, n_points=30),
        "narrow": r.ksmooth(x, y, "normal", h / 30, n_points=401),
        "box": r.ksmooth(x, y, "box", 2, range_x=(-5, 65), n_points=71),
        "points": r.ksmooth(x, y, "normal", 3 * h, x_points=x),
    }
    assert_recorded(results, name, "ksmooth", 1e-12)


@given(st.integers(0, 99), st.sampled_from(["box", "normal"]), st.sampled_from([0.4, 2, 30]))
def test_ksmooth_of_many_rows_keeps_the_edges_of_its_windows(seed, kernel, h):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=40_000).round(1 + seed % 5), rng.normal(size=40_000)
    result = r.ksmooth(x, y, kernel, h, range_x=(-6, 6), n_points=25)
    t, sd = result.x[:, None], 0.3706506 * h
    reach, weights = (h / 2, 1) if kernel == "box" else (4 * sd, np.exp(-(((x - t) / sd) ** 2) / 2))
    weights = weights * ((x >= t - reach) & (x <= t + reach))
    with np.errstate(invalid="ignore"):
        assert_close(result.y, weights @ y / weights.sum(axis=1), 1e-10)


@pytest.mark.parametrize("name", SAMPLES)
def test_lowess(name):
    x, y, _ = sample(name)
    results = {
        "default": r.lowess(x, y),
        "narrow": r.lowess(x, y, f=0.1, iter=1),
        "every": r.lowess(x, y, f=0.3, iter=0, delta=0),
    }
    assert_recorded(results, name, "lowess", 1e-8)


def test_lowess_with_ties_and_zero_residuals():
    x = np.repeat([0.0, 1, 2, 3], 6)
    assert_close(r.lowess(x, x + np.tile([-3, -1, 0, 0, 1, 3], 4), f=0.2, iter=0).y, x, 1e-12)
    x = np.arange(21.0)
    assert r.lowess(x, 9.0 * (x == 10), f=0.3).y[10] == pytest.approx(2.5840882)
    assert_close(r.lowess(x[:15], 3 * x[:15] - 2, f=0.4).y, 3 * x[:15] - 2, 1e-12)
    assert r.lowess([1.0], [5.0]).y == 5


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("case", LOESS)
def test_loess(name, case):
    x, y, w = sample(name)
    data = pd.DataFrame({"x": x, "y": y, "z": 100 * np.cos(np.arange(1, len(x) + 1) * 2.4)})
    formula = "y ~ x + z" if "pair" in case else "y ~ x"
    model = r.loess(formula, data, weights=w, statistics="exact", **LOESS[case])
    expected = dict(recorded("local")[name]["loess"][case])
    assert_close(model.fitted[thin(len(x), 15)], expected.pop("fitted"), 1e-9)
    if expected:
        at = data.iloc[thin(len(x), 5)]
        found = model.predict(at.assign(x=(at.x + x.mean()) / 2), se=True)
        actual = {**model, "fit": found.fit, "se": found["se.fit"], "df": found.df}
        for key, value in expected.items():
            assert_close(actual[key], value, 1e-9)


@pytest.mark.parametrize("robust", [False, True])
def test_the_loess_term_is_the_direct_surface(robust):
    x, y, w = sample("weighted_ties")
    fit = nonparam.fit("y ~ loess(x, robust=robust)", {"x": x, "y": y}, weights=w)
    family = "symmetric" if robust else "gaussian"
    model = r.loess("y ~ x", {"x": x, "y": y}, w, family=family, surface="direct")
    assert_close(fit.fitted, model.fitted, 1e-12)


def test_loess_result():
    x, y, _ = sample("small")
    data = pd.DataFrame({"x": x, "y": np.where(np.arange(35) == 3, np.nan, y)}, np.arange(35) * 2)
    model = pickle.loads(pickle.dumps(r.loess("y ~ x", data, enp_target=6)))
    assert model.pars["span"] == pytest.approx(0.6)
    assert model.residuals.index[model.residuals.isna()].tolist() == [6]
    assert "Number of Observations: 34\nEquivalent Number of Parameters:" in repr(model.summary())
    with pytest.warns(NonparamWarning, match="1 of 3 points lie outside"):
        assert model.predict([10, np.nan, 99, 11]).isna().tolist() == [False, True, True, False]


@pytest.mark.parametrize("surface", ["interpolate", "direct"])
def test_loess_standard_errors_with_many_rows(surface):
    rng = np.random.default_rng(0)
    data = {"x": rng.uniform(size=40_000), "y": rng.normal(size=40_000)}
    found = r.loess("y ~ x", data, surface=surface, statistics="exact").predict([0.5], se=True)
    assert found.residual_scale == pytest.approx(1, abs=0.02)
    assert found.df == pytest.approx(40_000, abs=10)
    assert found.se_fit[0] == pytest.approx(0.0103, rel=0.1)


def test_plots_and_independence_of_the_callers_arrays():
    x, y, _ = sample("ties")
    data = pd.DataFrame({"age": x, "pay": y, "z": np.cos(np.arange(len(x)))})
    for result in (
        r.ksmooth(data.age, data.pay),
        r.lowess(data.age, data.pay),
        r.loess("pay ~ age", data),
    ):
        ax = result.plot()
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("age", "pay")
    assert r.loess("pay ~ age + z", data).plot().get_ylabel() == "z"
    result = r.ksmooth(x, y, x_points=x)
    assert x.flags.writeable
    assert not np.shares_memory(result.x, x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: r.ksmooth([1, 2], [1, 2], bandwidth=0), "bandwidth must be positive"),
        (lambda: r.ksmooth([1, 2], [1, 2], kernel="norml"), "Did you mean 'normal'"),
        (lambda: r.ksmooth([1, 2], [1, 2], range_x=(2, 1)), "range_x"),
        (lambda: r.ksmooth([1, 2], [1, 2], n_points=1e12), "Too many points"),
        (lambda: r.ksmooth([1, 2]), "needs a response"),
        (lambda: r.lowess([], []), "No usable rows"),
        (lambda: r.lowess([1, 2], [1, np.nan]), "missing value"),
        (lambda: r.lowess([1, 2], [1, 2], delta=-1), "delta"),
        (lambda: r.loess("y ~ x", {"x": [1, 2], "y": [1, 2]}), "at least 3 rows"),
        (lambda: r.loess("y ~ x", {"x": [1, 2], "y": [1, 2]}, surfce="direct"), "'surface'"),
        (lambda: r.loess("y ~ g", {"g": ["a", "b"], "y": [1, 2]}), "needs numbers"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(NonparamError, match=message):
        call()
