"""Penalised additive models against mgcv, dense formulas and their own invariances."""

import tracemalloc
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import assert_close, floats, recorded, shared
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize

import nonparam
from nonparam import NonparamError
from nonparam.api.engines import solve
from nonparam.bases.penalised import usual_size
from nonparam.core.criteria import FROM_SUMS, Criterion
from nonparam.core.estimate import Errors
from nonparam.data.rows import MemoryRows, add
from nonparam.families.names import resolve_family
from nonparam.formula.frame import model_frame
from nonparam.penalised import objective

R = recorded("additive")
DATA = pd.DataFrame(R["data"])
X_KNOTS, U_KNOTS = "knots=seq(0.3, 2.7, 0.3)", "knots=seq(-1.5, 1.5, 0.5)"


def simulate(truth, n=400, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(size=(2, n))
    mean = truth(x) + z**2
    return pd.DataFrame({"x": x, "z": z, "mean": mean, "y": mean + noise * rng.normal(size=n)})


def error(fit, data):
    return np.sqrt(np.mean((fit.fitted - data["mean"]) ** 2))


def natural_spline(x, inner):
    """Give the cardinal natural splines at x, and their ∫f″² on [0, 1] by Simpson's rule."""
    knots = np.array([x.min(), *inner, x.max()])
    splines = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    left, middle, right = (
        splines(t, 2) for t in (knots[:-1], (knots[:-1] + knots[1:]) / 2, knots[1:])
    )
    h = np.diff(knots) / 6 * np.ptp(knots) ** 3
    return splines(x), left.T * h @ left + 4 * middle.T * h @ middle + right.T * h @ right


@pytest.mark.parametrize("criterion", ["reml", "gcv"])
def test_matches_mgcv_on_the_same_knots(criterion):
    fit = nonparam.fit(f"y ~ s(x, {X_KNOTS}) + s(u, {U_KNOTS}) + g", DATA, criterion=criterion)
    case, tables = R["additive"][criterion], fit.summary(variance="bayesian").tables
    assert_close(fit.fitted[R["rows"]], case["fitted"], 1e-5)
    assert_close(fit.predict(type="terms").iloc[R["rows"], 1:], case["terms"], 1e-5)
    assert_close(tables["smooth_terms"]["edf"], case["edf"], 1e-4)
    theirs = floats(case["table"])
    assert_close(fit.params[:3], theirs[:, 0], 1e-5)
    errors = tables["coefficients"]["Std. Error"] / fit.sigma
    assert_close(errors, theirs[:, 1] / np.sqrt(case["scale"]), 1e-5)


def test_matches_the_dense_formula():
    fit = nonparam.fit(f"y ~ s(x, lam=0.003, {X_KNOTS}) + u", DATA, weights="w")
    basis, roughness = natural_spline(DATA.x, np.arange(1, 10) * 0.3)
    x, w = np.column_stack((basis, DATA.u)), (DATA.w / DATA.w.mean()).to_numpy()
    hat = x @ np.linalg.solve(x.T * w @ x + 0.003 * np.pad(roughness, (0, 1)), x.T * w)
    assert_close(fit.smoother_matrix(), hat, 1e-9)
    assert_close(fit.fitted, hat @ DATA.y, 1e-9)


def test_binomial_fit_solves_the_penalised_score_equations():
    fit = nonparam.fit(f"event ~ s(x, lam=0.001, {X_KNOTS})", DATA, family="binomial")
    basis, roughness = natural_spline(DATA.x, np.arange(1, 10) * 0.3)
    coefficients = np.linalg.lstsq(basis, fit.predict(type="link"))[0]
    assert_close(basis.T @ fit.residuals, 0.001 * roughness @ coefficients, 1e-8)


@pytest.mark.parametrize("criterion", FROM_SUMS)
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_derivatives_and_profiles_of_the_criteria(criterion, family):
    fit = nonparam.fit("event ~ te(x, u, k=4) + s(w, k=5)", DATA, family=family)
    working, at = fit._model.solution.fit.trial.model, np.array([-5.0, -7.0, -3.0])
    tilt = np.random.default_rng(0).normal(size=len(working.base)) if criterion == "reml" else None
    working, trust = replace(working, tilt=tilt), np.ones(3)
    score = Criterion(criterion, len(DATA), 5, (1, 1) if family == "binomial" else (0, np.inf))
    trial = working.solve(at)
    gradient, hessian = objective.derivatives(trial, score, trust)
    for j, step in enumerate(1e-4 * np.eye(3)):
        pair = working.solve(at + step), working.solve(at - step)
        values = [score(*objective.measures(one, score)) for one in pair]
        slopes = [objective.derivatives(one, score, trust)[0] for one in pair]
        assert np.subtract(*values) / 2e-4 == pytest.approx(gradient[j], rel=1e-5)
        assert_close(np.subtract(*slopes) / 2e-4, hessian[j], 1e-5)
    moving = np.array([True, False, True])
    edf, (measures,) = objective.profile(trial, score, moving, np.array([2.0]))
    moved = working.solve(at + 2 * moving)
    assert (*edf, *measures) == pytest.approx((moved.edf, *objective.measures(moved, score)))


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_df_is_reached_beside_a_free_term(family):
    fit = nonparam.fit("event ~ s(x, df=5) + s(u) + g", DATA, family=family)
    assert fit.tuning["s(x, df = 5)"]["df"] == pytest.approx(5, abs=1e-7)
    assert fit.summary().tables["smooth_terms"]["edf"].iloc[0] == pytest.approx(4, abs=1e-7)


@pytest.mark.parametrize("tuning", ["df=7", "lam=0.001", "spar=0.6"])
def test_agrees_with_the_lone_spline(tuning):
    term = f"s(x, {tuning}, all_knots=TRUE)"
    data = simulate(lambda x: np.sin(6 * x), 100)
    assert_close(*(nonparam.fit(f"y ~ {one}{term}", data).fitted for one in ("0 + ", "")), 1e-7)


@pytest.mark.parametrize("cycles", [5, 25])
def test_bases_grow_to_fit_wiggles(cycles):
    """Five cycles press against the first basis; twenty-five are invisible to it."""
    data = simulate(lambda x: np.sin(2 * np.pi * cycles * x), 1000)
    fit = nonparam.fit("y ~ s(x) + s(z)", data)
    assert error(fit, data) < 0.12
    assert fit.tuning["s(x)"]["k"] > 4 * cycles
    assert fit.tuning["s(z)"]["k"] == usual_size(1000, 1)


@pytest.mark.parametrize("warp", [lambda x: np.exp(4 * x), lambda x: np.append(x[1:], 1e5)])
def test_default_knots_serve_uneven_x(warp):
    data = simulate(np.sin, 300)
    data["x"] = warp(data.x)
    data[["y", "mean"]] += np.sin(4 * np.log1p(data[["x"]].to_numpy()))
    ours, full = (nonparam.fit(f"y ~ s(x{all}) + z", data) for all in ("", ", all_knots=TRUE"))
    assert error(ours, data) < 1.03 * error(full, data)
    assert ours.leverage.sum() == pytest.approx(ours.edf)


def test_overdispersed_counts_are_not_chased():
    data, rng = simulate(lambda x: 3 + np.sin(6 * x)), np.random.default_rng(1)
    data["y"] = rng.poisson(rng.gamma(2, np.exp(data["mean"]) / 2))
    assert nonparam.fit("y ~ s(x) + s(z)", data, family="poisson").edf < 12


def test_gamma_fit_ignores_the_units_of_the_response():
    fits = [nonparam.fit(f"I({c} * amount) ~ s(x)", DATA, family="gamma") for c in (1e-9, 1e9)]
    assert_close(fits[0].fitted * 1e18, fits[1].fitted, 1e-5)


def test_by_a_factor_equals_a_fit_for_each_level():
    fit = nonparam.fit("y ~ s(x, by=g, df=5, k=8)", DATA)
    assert list(fit.params.index[:3]) == ["(Intercept)", "gb", "gc"]
    for _, level in DATA.groupby("g"):
        alone = nonparam.fit("y ~ 0 + s(x, df=5, k=8)", level)
        assert_close(fit.fitted[level.index], alone.fitted, 1e-8)


def test_by_a_number_is_a_varying_coefficient():
    data = simulate(np.zeros_like, noise=0.05)
    data["y"] += data.z * (2 + np.sin(6 * data.x)) - data.z**2
    grid = np.linspace(0.05, 0.95, 19)
    slopes = nonparam.fit("y ~ s(x, by=z)", data).predict({"x": grid, "z": 1}, type="terms")
    assert_close(slopes.iloc[:, 0], 2 + np.sin(6 * grid), 0.03)


def test_periodic_curve_repeats_smoothly():
    data = simulate(lambda x: np.sin(4 * np.pi * x), noise=0.1)
    fit = nonparam.fit("I(y - z^2) ~ s(x, period=0.5)", data)
    grid = data.x.min() + np.array([-1e-9, 1e-9, 0.2, 7.2])
    assert_close(fit.predict(grid), np.sin(4 * np.pi * grid), 0.05)
    for deriv in range(3):
        values = fit.predict(grid, deriv=deriv)
        assert_close(values[[1, 3]], values[[0, 2]], 1e-6)


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.sampled_from([1, -1]), st.sampled_from(["gaussian", "binomial"]))
def test_monotone_terms_are_monotone(seed, sign, family):
    data = simulate(lambda x: sign * (x + 0.3 * np.sin(12 * x)), 150, seed=seed)
    shape = "increasing" if sign > 0 else "decreasing"
    response = "y" if family == "gaussian" else "I(y > median(y))"
    fit = nonparam.fit(f"{response} ~ s(x, shape='{shape}') + z", data, family=family)
    curve = fit.predict({"x": np.linspace(-0.5, 1.5, 500), "z": 0}, type="link")
    assert (sign * np.diff(curve)).min() > -1e-9
    assert fit.leverage.sum() == pytest.approx(fit.edf)


def test_monotone_fit_is_the_constrained_optimum():
    fit = nonparam.fit("y ~ s(x, shape='decreasing', lam=1e-4, k=8)", DATA)
    found = fit._model.solution.fit
    hessian, free = np.linalg.inv(found.trial.inverse), found.trial.theta
    falls = -np.diff(found.coordinates.transform[1:], axis=0)
    best = minimize(
        lambda theta: (theta - free) @ hessian @ (theta - free) / 100,
        0 * free,
        constraints={"type": "ineq", "fun": lambda theta: falls @ theta},
        tol=1e-14,
    )
    assert (falls @ free).min() < 0
    assert_close(found.theta, best.x, 1e-5)


def test_a_line_beside_its_smooth_changes_nothing():
    assert_close(*(nonparam.fit(f"y ~ s(x) + u{x}", DATA).fitted for x in ("", " + x")), 1e-6)


@dataclass(frozen=True)
class Partitions(MemoryRows):
    def total(self, sums):
        order = np.argsort(self.subsample.x["g"], kind="stable")  # so that parts lack levels
        return add([sums(self.subsample.take(part)) for part in np.split(order, [1, 30, 100])])


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ s(x, by=g) + te(u, w)", "gaussian"),
        ("event ~ s(x) + g + s(u, df=3)", "binomial"),
        ("count ~ year * g + offset(log(w))", "poisson"),
    ],
)
def test_partitions_add_up(formula, family):
    frame = model_frame(formula, DATA)
    subsample = frame.rows.subsample
    one, several = (
        solve(replace(frame, rows=rows), resolve_family(family), None)
        for rows in (frame.rows, Partitions(subsample))
    )
    assert_close(several.fitted(subsample), one.fitted(subsample), 1e-8)
    errors = Errors(lambda part: part.x["g"] + 1, np.inf, "local")
    assert_close(*(s.estimate().variance(subsample.x, errors) for s in (several, one)), 1e-8)


def test_many_rows_never_become_a_dense_matrix():
    data = simulate(np.sin, 150_000)
    nonparam.fit("y ~ s(x) + s(z)", data[:100]).leverage  # noqa: B018 (compiles)
    tracemalloc.start()
    fit = nonparam.fit("y ~ s(x, k=100) + s(z, k=100)", data)
    assert fit.leverage.sum() == pytest.approx(fit.edf)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150_000 * 200 * 8 / 8
    assert error(fit, data) < 0.005


def test_bands_cover_and_tests_hold_their_level_with_uneven_noise():
    covered, p_values = [], []
    for seed in range(100):
        data = simulate(lambda x: np.sin(5 * x), 200, 1.0, seed)
        data["y"] = np.sin(5 * data.x) + (data.y - data["mean"]) * (0.1 + data.z)
        fit = nonparam.fit("y ~ s(x) + s(z)", data)
        band, truth = fit.interval(terms="s(x)"), np.sin(5 * data.x) - np.sin(5 * data.x).mean()
        covered.append(truth.between(band.lower, band.upper).mean())
        p_values.append(fit.summary().tables["smooth_terms"]["p-value"])
    assert 0.93 < np.mean(covered) < 0.985
    real, idle = np.mean(np.array(p_values) < 0.05, axis=0)
    assert real == 1
    assert idle <= 0.1


def test_term_panels():
    fit = nonparam.fit("y ~ s(x, by=h) + g + te(u, w)", DATA)
    axes = fit.plot()
    labels = ["s(x, by = h):hno", "s(x, by = h):hyes", "Effect of g", "w", "Effect of h"]
    assert [ax.get_ylabel() for ax in axes] == labels
    x, y = axes[1].lines[-1].get_data()
    terms = fit.predict({"x": x, "h": "yes", "g": "a", "u": 0, "w": 1}, type="terms")
    assert_close(y, terms[labels[1]], 1e-12)
    assert fit.plot(terms="g", residuals=False, band=False).get_xlabel() == "g"
    with pytest.raises(NonparamError, match="terms must be one of"):
        fit.plot(terms="s(u)")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ s(x, df=1.5) + u", "nearest is 2"),
        ("y ~ s(x, df=9, k=6) + u", "nearest is 6"),
        ("y ~ s(x, knots=c(1, 9)) + u", "outside the range of x"),
        ("y ~ s(o, k=8) + u", "at least 8 distinct"),
        ("y ~ s(event) + u", "at least 3 distinct"),
        ("y ~ s(event, by=g)", "Where g is 'a'"),
        ("y ~ s(x):g", "by=g"),
        ("y ~ s(x, shape='up')", "'increasing', 'decreasing'"),
        ("y ~ s(x, shape='increasing', period=1)", "conflict"),
        ("y ~ s(x, period=0)", "must be positive"),
        ("y ~ s(x, by=g, spar=1)", "df or lam"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(NonparamError, match=message):
        nonparam.fit(formula, DATA)


def test_a_criterion_is_never_ignored():
    with pytest.raises(NonparamError, match="'reml', 'gcv', 'aicc'"):
        nonparam.fit("y ~ s(x) + u", DATA, criterion="plugin")
    with pytest.raises(NonparamError, match="drop criterion"):
        nonparam.fit("y ~ s(x, df=4) + u", DATA, criterion="gcv")


def test_bone_density_curves():
    """Figure 5.6 of The Elements of Statistical Learning: 12 df give λ ≈ 0.00022 for each sex."""
    bone = pd.read_csv(shared("bone.csv"))
    fit = nonparam.fit("spnbmd ~ s(age, by=gender, df=12)", bone)
    assert [t["lam"] for t in fit.tuning.values()] == pytest.approx([0.000250, 0.000221], rel=0.02)


@pytest.mark.parametrize("case", ["uneven weights", "related predictors"])
def test_terms_that_share_their_variance_are_not_taken_for_noisy(case):
    # The noise is just what the weights say, so the default has nothing to add to REML.
    rng = np.random.default_rng(0)
    for _ in range(3):
        x, z = rng.random((2, 200))
        z, w = (z, 1e6**x) if case == "uneven weights" else (x + z / 20, 3**x)
        y = np.sin(2 * np.pi * x) + np.sin(5 * z) + rng.normal(size=200) / np.sqrt(w)
        default, reml = (
            nonparam.fit("y ~ s(x) + s(z)", {"x": x, "z": z, "y": y}, weights=w, criterion=name)
            for name in (None, "reml")
        )
        assert default.edf == pytest.approx(reml.edf, rel=0.01)
