import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import assert_close, floats, recorded, sample, shared
from scipy.interpolate import BSpline, CubicSpline
from scipy.linalg import null_space

import nonparam
from nonparam import NonparamError, r


def dense_smoother(x, w, knots, lam):
    """N(NᵀWN + λΩ)⁻¹NᵀW for natural splines, with Ω by Simpson's rule, which is exact for it."""
    t, breaks = ((v - x.min()) / np.ptp(x) for v in (x, knots))
    basis = BSpline(np.pad(breaks, 3, mode="edge"), np.eye(len(knots) + 2), 3)
    basis = BSpline(basis.t, null_space(basis([0, 1], 2)), 3)
    nodes = (breaks[:-1], (breaks[:-1] + breaks[1:]) / 2, breaks[1:])
    roots = [
        basis(at, 2) * np.sqrt(lam * share * np.diff(breaks) / 6)[:, None]
        for at, share in zip(nodes, (1, 4, 1), strict=True)
    ]
    root_w = np.sqrt(w / w.mean())
    q = np.linalg.qr(np.vstack([basis(t) * root_w[:, None], *roots])).Q[: len(x)]
    return q @ q.T * root_w / root_w[:, None]


@pytest.mark.parametrize("all_knots", [False, True])
@pytest.mark.parametrize("name", ["tiny", "small", "even", "ties", "weighted", "weighted_ties"])
def test_matches_the_dense_formula(name, all_knots):
    x, y, w = sample(name)
    knots = np.unique(x) if all_knots else np.quantile(x, np.linspace(0, 1, 7))
    term = "s(x, df=5, all_knots=TRUE)" if all_knots else "s(x, df=5, knots=knots)"
    fit = nonparam.fit(f"y ~ {term}", {"x": x, "y": y}, weights=w)
    w = np.ones(len(x)) if w is None else w
    s = dense_smoother(x, w, knots, fit.tuning.popitem()[1]["lam"])
    n, residuals = len(x), y - s @ y
    rss, df_residual = w @ residuals**2, n - 2 * s.trace() + (s * s.T).sum()

    assert_close(fit.smoother_matrix(), s, 1e-8)
    assert_close(fit.fitted, s @ y, 1e-8)
    assert_close(fit.leverage, s.diagonal(), 1e-8)
    found = [fit.edf, fit.rss, fit.df_residual, fit.sigma, fit.gcv, fit.loocv, fit.aic]
    expected = [
        5,
        rss,
        df_residual,
        np.sqrt(rss / df_residual),
        rss / n / (1 - 5 / n) ** 2,
        w @ (residuals / (1 - s.diagonal())) ** 2 / n,
        n * np.log(2 * np.pi * rss / n) + n - np.log(w).sum() + 2 * 6,
    ]
    assert found == pytest.approx(expected, rel=1e-8)
    assert_close(fit.interval(variance="constant").se, fit.sigma * np.sqrt(s**2 @ (1 / w)), 1e-8)
    assert_close(fit.design_matrix() @ fit.params, s @ y, 1e-8)


@pytest.mark.parametrize("kind", ["plain", "ties", "wild weights", "no noise"])
def test_many_rows_a_knot_keep_their_digits(kind):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=3000)
    x = np.where((kind == "ties") & (x < 0.5), x.round(1), x)
    w = 10 ** (rng.uniform(-6, 6, 3000) * (kind == "wild weights"))
    y, knots = x**3 + (kind != "no noise") * rng.normal(size=3000), np.linspace(x.min(), x.max(), 7)
    fit = nonparam.fit("y ~ s(x, lam=1e-9, knots=knots)", {"x": x, "y": y}, weights=w)
    expected = dense_smoother(x, w, knots, 1e-9) @ y
    assert_close(fit.fitted, expected, 1e-10)


def test_all_knots_is_the_natural_spline_through_its_fitted_values():
    x, y, _ = sample("small")
    fit = nonparam.fit("y ~ s(x, df=7, all_knots=True)", {"x": x, "y": y})
    order, at = np.argsort(x), np.linspace(x.min(), x.max(), 50)[1:-1]
    natural = CubicSpline(x[order], fit.fitted.to_numpy()[order], bc_type="natural")
    for deriv in range(4):
        assert_close(fit.predict(at, deriv=deriv), natural(at, deriv), 1e-6)
    beyond = x.max() + np.array([1.0, 50.0])
    assert_close(fit.predict(beyond), natural(x.max()) + natural(x.max(), 1) * [1, 50], 1e-9)
    assert (fit.predict(beyond, deriv=2) == 0).all()


@given(st.integers(0, 10**6), st.integers(8, 300), st.floats(0, 1))
def test_df_is_reached_and_the_smoother_keeps_lines(seed, n, share):
    rng = np.random.default_rng(seed)
    x, df = rng.lognormal(size=n), 2 + share * (n - 3)
    fit = nonparam.fit("y ~ s(x, df=df)", {"x": x, "y": rng.normal(size=n)})
    s = fit.smoother_matrix()
    assert [fit.edf, s.trace()] == pytest.approx([df, df], abs=1e-7)
    assert_close(s, s.T, 1e-7)
    assert_close(s @ x, x, 1e-7)


@pytest.mark.parametrize("all_knots", [False, True])
@pytest.mark.parametrize("criterion", ["gcv", "loocv", "aicc", "reml"])
def test_the_search_finds_the_minimum(criterion, all_knots):
    x, y, w = sample("weighted_ties")
    knots, n = np.unique(x) if all_knots else np.linspace(x.min(), x.max(), 15), len(x)

    def score(lam):
        s = dense_smoother(x, w, knots, lam)
        e, edf = y - s @ y, s.trace()
        if criterion == "reml":
            shrinkage = np.sort(1 - np.linalg.eigvals(s).real)[2:]
            return (n - 2) * np.log(w @ (y * e)) - np.log(shrinkage).sum()
        if criterion == "aicc":
            return np.log(w @ e**2) + 2 * (edf + 1) / (n - edf - 2)
        return w @ (e / (1 - (edf / n if criterion == "gcv" else s.diagonal()))) ** 2

    term = "s(x, all_knots=TRUE)" if all_knots else "s(x, knots=knots)"
    fit = nonparam.fit(f"y ~ {term}", {"x": x, "y": y}, weights=w, criterion=criterion)
    lam = fit.tuning.popitem()[1]["lam"]
    assert score(lam) < min(score(lam * factor) for factor in (0.01, 0.99, 1.01, 100))


def test_the_search_never_takes_the_interpolating_end():
    missed = recorded("spline")["missed"]
    fit = nonparam.fit(
        "y ~ s(x)", {"x": floats(missed["x"]), "y": floats(missed["y"])}, criterion="gcv"
    )
    assert fit.edf == pytest.approx(missed["narrowed"]["df"], rel=1e-3)
    for seed in range(150):
        rng = np.random.default_rng(seed)
        x = rng.uniform(size=30)
        y = np.sin(2 * np.pi * x) + 0.3 * rng.normal(size=30)
        fit = nonparam.fit("y ~ s(x)", {"x": x, "y": y}, criterion="gcv")
        if fit.edf > 0.75 * 30:  # allowed only if GCV has no smoother dip
            smoother = [
                nonparam.fit("y ~ s(x, df=df)", {"x": x, "y": y}).gcv for df in range(2, 23)
            ]
            assert (np.diff(smoother) < 0).all(), seed
            assert fit.edf < 29


def test_noiseless_data_are_followed_and_a_line_stays_a_line():
    x = np.linspace(0, 1, 25)
    with pytest.warns(nonparam.NonparamWarning, match="pass through every point"):
        wave = nonparam.fit("y ~ s(x)", {"x": x, "y": np.sin(20 * x)})
    with pytest.raises(NonparamError, match="nothing to estimate the noise"):
        wave.interval(0.5)
    assert_close(wave.fitted, np.sin(20 * x), 1e-2)
    assert nonparam.fit("y ~ s(x)", {"x": x, "y": 3 * x - 1}).edf == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize("knots", ["k=20", "all_knots=TRUE"])
def test_the_limits_of_lambda(knots):
    x, y, _ = sample("ties")
    data = {"x": x, "y": y}
    line = nonparam.fit(f"y ~ s(x, lam=1e300, {knots})", data)
    assert_close(line.fitted, np.polyval(np.polyfit(x, y, 1), x), 1e-9)
    free = nonparam.fit(f"y ~ s(x, lam=1e-300, {knots})", data)
    assert free.edf == pytest.approx(20 if knots == "k=20" else len(set(x)), abs=1e-7)


def test_spar_and_lambda_are_on_r_scale():
    x, y, w = sample("weighted")
    expected = recorded("spline")["fits"]["weighted"]["spar"]
    for option in ("spar=0.7", f"lambda={expected['lambda']}"):
        fit = nonparam.fit(f"y ~ s(x, {option})", {"x": x, "y": y}, weights=w)
        assert fit.edf == pytest.approx(expected["df"], rel=2e-3)
    every = nonparam.fit("y ~ s(x, spar=0.8, all.knots=TRUE)", dict(zip("xy", sample("even"))))  # noqa: B905
    assert every.edf == pytest.approx(recorded("spline")["all_knots"]["df"], rel=1e-3)


def test_all_knots_is_stable_at_a_million_points():
    rng = np.random.default_rng(1)
    x = rng.uniform(size=10**6)
    y = np.sin(6 * x) + rng.normal(size=len(x))
    fit, mirrored = (
        nonparam.fit("y ~ s(x, lam=0.5, all_knots=TRUE)", {"x": v, "y": y}) for v in (x, -x)
    )
    assert fit.edf == pytest.approx(mirrored.edf, rel=1e-10)
    assert_close(fit.fitted, mirrored.fitted, 1e-10)
    few = nonparam.fit("y ~ s(x, lam=0.5, k=1000)", {"x": x, "y": y})
    assert_close(fit.fitted, few.fitted, 1e-6)
    assert_close(fit.predict(x[:99], deriv=2), few.predict(x[:99], deriv=2), 1e-3)


@pytest.mark.parametrize("df", [5, 15, None])
@pytest.mark.parametrize(
    "shape", ["lognormal", "wide lognormal", "outlier", "sentinel", "both sides", "gap"]
)
def test_default_knots_do_not_spoil_uneven_x(shape, df):
    rng = np.random.default_rng(3)
    u = rng.uniform(0, 10, 3000)
    x = {
        "lognormal": rng.lognormal(size=3000),
        "wide lognormal": rng.lognormal(sigma=2, size=3000),
        "outlier": np.r_[u, 1e5],
        "sentinel": np.r_[u, 999_999_999.0],
        "both sides": np.r_[-1e6, u, 1e4],
        "gap": np.where(u > 5, u + 1000, u),
    }[shape]
    data = {"x": x, "y": np.sin(2 * np.log1p(np.abs(x))) + 0.2 * rng.normal(size=len(x))}
    default, exact = (
        nonparam.fit("y ~ s(x, df=df, all_knots=every)", data, criterion=None if df else "gcv")
        for every in (False, True)
    )
    assert np.abs(default.fitted - exact.fitted).max() < 0.02
    assert_close(default.leverage, exact.leverage, 0.02)
    assert np.isfinite(default.interval().to_numpy()).all()


def test_default_knots_grow_when_the_fit_presses_against_them():
    x = np.linspace(0, 1, 20_000)
    truth = np.sin(6 * x) + np.cos(400 * x)
    y = truth + 0.1 * np.random.default_rng(0).normal(size=len(x))
    assert np.std(nonparam.fit("y ~ s(x)", {"x": x, "y": y}).fitted - truth) < 0.03


def test_variances_on_many_knots_match_the_equivalent_kernel():
    x, y, _ = sample("large")
    fit = nonparam.fit("y ~ s(x, df=25, all_knots=TRUE)", {"x": x, "y": y})
    at = [0.5, 33.3, 101]
    exact = fit.sigma * np.sqrt((fit.equivalent_kernel(at) ** 2).sum())
    assert_close(fit.interval(at, variance="constant").se, exact, 1e-5)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("s(x, df=1.5)", "df=1.5 cannot be reached.* from 2 .* to 10 "),
        ("s(x, df=11)", "cannot be reached"),
        ("s(x, df=8, k=5)", "more knots"),
        ("s(x, df=4, spar=1)", "df and spar conflict"),
        ("s(x, k=6, all_knots=TRUE)", "conflict"),
        ("s(x, k=40)", "at least 40 distinct"),
        ("s(x, lam=-1)", "negative"),
        ("s(x, df='5')", "df must be one finite number"),
        ("s(x, 4)", r"s\(x, df=5\)"),
        ("s(x, knots=c(2, 9))", "outside the range"),
        ("s(round(x / 3))", "at least 4 distinct"),
    ],
)
def test_bad_options(term, message):
    x, y, _ = sample("tiny")
    with pytest.raises(NonparamError, match=message):
        nonparam.fit(f"y ~ {term}", {"x": x, "y": y})


def test_published_values():
    fish = r.read_table(shared("fish.txt"), header=True)
    fixed = nonparam.fit("luminous ~ s(length, df=5)", fish)
    tuning = fixed.tuning["s(length, df = 5)"]
    found = [tuning["spar"], tuning["lam"], fixed.rss, fixed.gcv]
    assert found == pytest.approx([1.11488, 0.01108139, 421.0921, 1.913097], rel=1e-3)
    chosen = nonparam.fit("luminous ~ s(length)", fish, criterion="gcv")
    assert [chosen.edf, chosen.rss, chosen.gcv] == pytest.approx([11.35475, 358.329, 1.72397], 2e-3)

    bone = r.read_csv(shared("bone.csv"))
    for gender, lam in (("male", 0.000221), ("female", 0.000250)):
        fit = nonparam.fit("spnbmd ~ s(age, df=12)", bone, subset=bone.gender == gender)
        assert fit.tuning["s(age, df = 12)"]["lam"] == pytest.approx(lam, abs=1e-6)
    wage = r.read_csv(shared("Wage.csv"))
    assert nonparam.fit("wage ~ s(age)", wage, criterion="loocv").edf == pytest.approx(
        6.8, abs=0.05
    )
