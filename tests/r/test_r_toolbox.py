"""r.supsmu, runmed, isoreg, ecdf, kde2d, dpih and loess_smooth."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from reference import SAMPLES, assert_close, recorded, sample, thin

from nonparam import NonparamError, NonparamWarning, r

each_sample = pytest.mark.parametrize("name", SAMPLES)


def assert_recorded(name, function, tolerance, **results):
    expected = recorded("toolbox")[name][function]
    assert results.keys() == expected.keys()
    for case, values in results.items():
        values = np.ravel(values)
        assert_close(values[thin(len(values), 12)], expected[case], tolerance)


def new_points(x):
    return np.r_[x.min() + np.ptp(x) * np.array([-0.1, 0.3, 1.2]), x[:5]]


@each_sample
def test_supsmu(name):
    x, y, w = sample(name)
    assert_recorded(
        name,
        "supsmu",
        1e-7,
        default=r.supsmu(x, y, w).y,
        bass=r.supsmu(x, y, w, bass=7).y,
        fixed=r.supsmu(x, y, w, span=0.3).y,
        periodic=r.supsmu((x - x.min()) / np.ptp(x), y, w, periodic=True).y,
    )


def test_an_outlier_leaves_no_trace_in_supsmu_beyond_its_windows():
    x, y = np.arange(200.0), np.sin(np.arange(200.0))
    far = r.supsmu(np.r_[-1e12, x[1:]], np.r_[1e12, y[1:]], span=0.1)
    assert_close(far.y[11:], r.supsmu(x, y, span=0.1).y[11:], 1e-13)


def test_supsmu_of_awkward_rows():
    with pytest.warns(NonparamWarning, match="2 of 5 rows"):
        result = r.supsmu([1, 1, np.inf, 1, 2], [1, 2, 0, 6, np.nan])
    assert (result.x, result.y) == (1, 3)
    x = np.r_[np.zeros(40), 1, 2, 3]  # both quartiles are 0
    assert_close(r.supsmu(x, 2 * x, np.arange(43) % 9, span=0.2).y, [0, 2, 4, 6], 1e-12)


@each_sample
def test_runmed(name):
    _, y, _ = sample(name)
    gaps, ends = np.where(np.arange(len(y)) % 7 == 1, np.nan, y), r.runmed(y, 9)
    assert_recorded(
        name,
        "runmed",
        1e-15,
        median=np.r_[ends[:6], ends[-6:]],
        constant=r.runmed(y, 5, "constant"),
        wide=r.runmed(y, 2 * (len(y) // 3) + 1),
        gaps=r.runmed(gaps, 7),
        gaps_down=r.runmed(gaps, 3, "keep", na_action="-Big"),
    )


@given(st.integers(0, 99), st.sampled_from([1, 3, 9, 101, 103, 257]), st.integers(0, 700))
def test_runmed_is_the_median_of_each_window(seed, k, more):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=k + more).round(seed % 4)
    x[rng.random(len(x)) < 0.3 * (seed % 3)] = np.inf if seed % 2 else -np.inf
    found = r.runmed(x, k, "keep")[k // 2 : len(x) - k // 2]
    np.testing.assert_array_equal(found, np.sort(sliding_window_view(x, k))[:, k // 2])


def test_runmed_mends_its_width_and_passes_over_gaps():
    with pytest.warns(NonparamWarning, match="it is 3, not 8"):
        assert r.runmed([1, 5, 2, 7], 8).tolist() == [1, 2, 5, 7]
    x = np.array([5, np.nan, 1, 9, 3, np.nan, 8, 2, 7])
    assert_close(r.runmed(x, 3, "keep", na_action="na.omit"), [5, None, 5, 3, 8, None, 3, 7, 7], 0)


@each_sample
def test_isoreg(name):
    x, y, _ = sample(name)
    fit = r.isoreg(x, y)
    assert_recorded(
        name,
        "isoreg",
        1e-11,
        yf=fit.yf,
        yc=fit.yc,
        knots=fit.iKnots + 1,
        fitted=fit.fitted(),
        steps=fit.as_stepfun()(new_points(x)),
        binary_knots=r.isoreg(x, y > 1).iKnots + 1,
    )
    assert fit.isOrd == (name == "even")
    assert fit.isOrd or (np.diff(x[fit.ord]) >= 0).all()
    assert fit.residuals().sum() == pytest.approx(0, abs=1e-9)


@each_sample
def test_ecdf(name):
    x, _, _ = sample(name)
    steps = pickle.loads(pickle.dumps(r.ecdf(np.append(x, np.nan))))
    results = {"quantiles": steps.quantile(), "summary": steps.summary()}
    assert_recorded(name, "ecdf", 1e-14, values=steps(new_points(x)), **results)
    np.testing.assert_array_equal(steps.knots(), np.unique(x))


def test_step_functions_print_as_in_r():
    assert repr(r.ecdf(pd.Series(range(1, 8), name="age"))) == (
        "Empirical CDF\nCall: ecdf(age)\n x[1:7] =      1,      2,      3,  ...,      6,      7"
    )
    steps = r.isoreg([3, 1, 2, 2, 5], [1, 2, 3, 7, 9]).as_stepfun()
    assert repr(steps).endswith("4 plateau levels =      2, 3.6667,      9,      9")
    assert_close(r.ecdf([1, np.inf])([1, np.inf, np.nan]), [0.5, 1, None], 0)
    assert r.ecdf([1, 2, np.inf]).quantile().tolist() == [1, 1.5, 2, np.inf, np.inf]


@pytest.mark.parametrize("x", [[2.0], [1, 2, 2, np.inf], np.r_[np.zeros(9000), 1:9001]])
def test_the_drawn_steps_lie_on_the_function(x):
    steps = r.ecdf(x)
    line = max(steps.plot(verticals=False, do_points=False).lines, key=lambda a: len(a.get_xdata()))
    left, right, _ = line.get_xdata().reshape(-1, 3).T
    assert len(left) < 4002
    assert_close(line.get_ydata()[::3], steps((left + right) / 2), 5e-4)


@each_sample
def test_kde2d(name):
    x, y, _ = sample(name)
    given = r.kde2d(x, y, (3, 1), (7, 5), (0, 9, -1, 2))
    assert_recorded(name, "kde2d", 1e-12, default=r.kde2d(x, y).z, given=given.z)


@each_sample
def test_dpih(name):
    x, y, _ = sample(name)
    widths = [r.dpih(x, level=level) for level in range(6)]
    widths.append(r.dpih(y, "iqr", gridsize=101, range_x=(0, 2), truncate=False))
    np.testing.assert_allclose(widths, recorded("toolbox")[name]["dpih"], rtol=1e-11)


def test_an_outlier_does_not_shrink_the_bins_of_dpih():
    x = np.random.default_rng(0).normal(size=200)
    assert r.dpih(np.append(x, 1e4)) == pytest.approx(r.dpih(x), rel=0.1)


@each_sample
def test_loess_smooth(name):
    x, y, _ = sample(name)
    default = r.loess_smooth(np.append(x, 1e3), np.append(y, np.nan))
    given = r.loess_smooth(x, y, 0.9, 2, "gaussian", 11, cell=0.3)
    assert_recorded(name, "loess_smooth", 1e-9, default=default.y, given=given.y)


def test_plots():
    x, y, _ = sample("ties")
    data = pd.DataFrame({"age": x, "pay": y})
    scatter = r.scatter_smooth(data, col="#102030", lpars={"color": "red"})
    assert [line.get_color() for line in scatter.lines] == ["#102030", "red"]
    assert_close(scatter.lines[1].get_ydata(), r.loess_smooth(x, y).y, 0)
    for ax in (scatter, *(smooth(data).plot() for smooth in (r.supsmu, r.isoreg, r.kde2d))):
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("age", "pay")
    assert r.isoreg(data).plot(plot_type="row")[1].get_ylabel() == "Cumulative pay"


@pytest.mark.parametrize(
    "function", [r.supsmu, r.isoreg, r.kde2d, r.loess_smooth, partial(r.kde2d, h=1)]
)
def test_results_owe_nothing_to_the_callers_arrays(function):
    x, y, _ = sample("even")
    result = function(x, y)
    assert (x.flags.writeable, y.flags.writeable) == (True, True)
    assert not np.shares_memory(result.x, x)
    assert not np.shares_memory(result.y, y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: r.supsmu([1, 2], [1, 2], span=2), "from 0 to 1"),
        (lambda: r.supsmu([1, 2], [1, 2], periodic=True), "Divide it by its period"),
        (lambda: r.supsmu([1, 2], [1, 2], [1, -1]), "no negative"),
        (lambda: r.supsmu([1, 2], [1, 2], [1]), "same length"),
        (lambda: r.supsmu([], []), "No usable rows"),
        (lambda: r.runmed([1, np.nan, 2], 3, na_action="fail"), "missing values"),
        (lambda: r.runmed([1, 2, 3], 2.5), "whole number"),
        (lambda: r.runmed([1, 2, 3], 3, "wrap"), "'keep'"),
        (lambda: r.isoreg([1, np.nan]), "missing value"),
        (lambda: r.isoreg([]), "No usable rows"),
        (lambda: r.ecdf([np.nan]), "no usable rows"),
        (lambda: r.ecdf([1]).quantile(50), "from 0 to 1"),
        (lambda: r.kde2d([1, 2], [1, np.nan]), "y has a missing value"),
        (lambda: r.kde2d([1, 2], [1, 1]), "y is constant"),
        (lambda: r.kde2d([1, 2], [1, 2], h=0), "positive"),
        (lambda: r.kde2d([1, 2], [1, 2], lims=(0, 1)), "lims must be"),
        (lambda: r.kde2d([1, 2], [1, 2], n=10**6), "Too many nodes"),
        (lambda: r.dpih([1, 1]), "constant"),
        (lambda: r.loess_smooth([1, 2, 3], [1, 2, 3], evaluation=0), "evaluation"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(NonparamError, match=message):
        call()
