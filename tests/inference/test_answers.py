"""Contrasts, terms, slopes and coefficient matrices, against dense formulas and differences."""

import numpy as np
import pandas as pd
import pytest
from reference import assert_close, recorded
from scipy import stats

import nonparam
from nonparam import NonparamError, NonparamWarning

DATA = pd.DataFrame(recorded("additive")["data"])
GRID = np.linspace(0.2, 2.8, 7)
MODELS = [
    ("y ~ s(x)", "gaussian"),
    ("y ~ s(x, df=6, all_knots=TRUE)", "gaussian"),
    ("y ~ s(x, u)", "gaussian"),
    ("y ~ s(x, u, all_knots=TRUE)", "gaussian"),
    ("y ~ te(x, u) + g", "gaussian"),
    ("y ~ s(x, by=g) + poly(year, 2, raw=TRUE)", "gaussian"),
    ("y ~ ns(x, 3) * h + u", "gaussian"),
    ("event ~ s(x) + s(u) + g", "binomial"),
    ("count ~ s(x, by=h) + u + offset(log(w))", "poisson"),
]


@pytest.fixture(params=MODELS, ids=lambda model: model[0], scope="module")
def fit(request):
    return nonparam.fit(request.param[0], DATA, family=request.param[1])


def test_the_design_times_the_coefficients_is_the_link(fit):
    offset = np.log(DATA.w) if "offset" in fit.formula else 0
    design = fit.design_matrix(DATA)
    assert list(design) == list(fit.params.index)
    assert_close(design @ fit.params + offset, fit.predict(type="link"), 1e-8)


@pytest.mark.parametrize("variance", ["local", "constant", "bayesian"])
def test_bands_and_limits_come_from_one_covariance(fit, variance):
    design, covariance = (
        fit.design_matrix().to_numpy(),
        fit.cov_params(variance=variance).to_numpy(),
    )
    band = fit.interval(type="link", variance=variance)
    tolerance = 1e-4 if "raw" in fit.formula else 1e-7  # raw powers of years cancel
    assert_close(np.sum(design @ covariance * design, axis=1), band.se**2, tolerance)
    limits, quantile = fit.conf_int(variance=variance), (band.upper - band.fit)[0] / band.se[0]
    assert_close(limits.upper - fit.params, quantile * covariance.diagonal() ** 0.5, 1e-9)
    if (table := fit.summary(variance=variance).tables.get("coefficients")) is not None:
        assert_close(table["Std. Error"], covariance.diagonal()[: len(table)] ** 0.5, 1e-9)


@pytest.mark.parametrize(
    "term", ["s(x)", "s(x, df=5)", "s(x, u)", "s(x, u, all_knots=TRUE)", "s(x) + g"]
)
def test_a_student_can_solve_for_the_coefficients(term):
    fit, w = nonparam.fit(f"y ~ {term}", DATA, weights="w"), (DATA.w / DATA.w.mean()).to_numpy()
    n, (tuning,) = fit.design_matrix().to_numpy(), fit.tuning.values()
    system = n.T * w @ n + tuning["lam"] * fit.penalty_matrix().to_numpy()
    assert_close(np.linalg.solve(system, n.T * w @ DATA.y), fit.params, 1e-6)


def test_scaled_penalties_solve_the_score_equations():
    fit = nonparam.fit("event ~ te(x, u) + s(w)", DATA, family="binomial")
    score = fit.design_matrix().T @ fit.residuals
    assert_close(score, fit.penalty_matrix(scaled=True) @ fit.params, 1e-4)


@pytest.mark.parametrize("type", ["link", "response"])
def test_a_contrast_is_the_difference_of_averaged_predictions(fit, type):
    found, covariance = (
        fit.contrast({"x": GRID}, {"x": 1.0}, type=type),
        fit.cov_params(variance="local"),
    )

    def average(x):
        rows = DATA.assign(x=x)
        eta = fit.predict(rows, type="link").to_numpy()
        slope = np.ones(len(eta)) if type == "link" else fit._model.family.slope(eta)
        return np.append(
            fit.predict(rows, type=type).mean(), slope @ fit.design_matrix(rows) / len(eta)
        )

    differences = np.array([average(x) - average(1.0) for x in GRID])
    gradient = differences[:, 1:]
    assert_close(found.fit, differences[:, 0], 1e-8)
    assert_close(found.se**2, np.sum(gradient @ covariance.to_numpy() * gradient, axis=1), 1e-6)


def test_contrasts_of_a_linear_model_are_its_coefficients():
    fit = nonparam.fit("event ~ x + g", DATA, family="binomial")
    row = fit.summary().tables["coefficients"].loc["gb"]
    ratio = fit.contrast({"g": "b"}, {"g": "a"}, type="ratio").loc[0]
    assert (ratio.fit, ratio["p-value"]) == pytest.approx((np.exp(row.iloc[0]), row.iloc[3]))
    assert ratio[["lower", "upper"]].tolist() == pytest.approx(
        np.exp(fit.conf_int().loc["gb"]).tolist()
    )


@pytest.mark.parametrize("term", ["locpoly(x, h=0.3)", "loess(x)", "ksmooth(x, u, h=1.5)"])
def test_kernel_contrasts_match_the_equivalent_kernels(term):
    fit, base = nonparam.fit(f"y ~ {term}", DATA), {"x": [1.0], "u": [0.0]}
    base = base if "u" in term else {"x": [1.0]}
    new = {name: GRID if name == "x" else 0 * GRID for name in base}
    weights = fit.equivalent_kernel(new).to_numpy().T - fit.equivalent_kernel(base).to_numpy()
    found = fit.contrast(new, base, variance="constant")
    assert_close(found.fit, weights @ DATA.y, 1e-9)
    assert_close(found.se, fit.sigma * np.linalg.norm(weights, axis=1), 1e-8)


def test_a_backfitted_contrast_is_near_the_exact_one():
    fit = nonparam.fit("y ~ loess(x, span=0.5) + g", DATA)
    new, base = {"x": GRID, "g": "b"}, {"x": [1.0], "g": ["a"]}
    weights = fit.equivalent_kernel(new).to_numpy().T - fit.equivalent_kernel(base).to_numpy()
    found = fit.contrast(new, base, variance="constant")
    assert_close(found.fit, weights @ DATA.y, 1e-8)
    assert_close(found.se, fit.sigma * np.linalg.norm(weights, axis=1), 0.05)


def test_the_difference_of_two_curves_has_a_simultaneous_band():
    x, covered = np.linspace(0.05, 0.95, 40), []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame({"x": rng.random(300), "g": rng.choice(["a", "b"], 300)})
        data["y"] = np.sin(5 * data.x) + (data.g == "b") * data.x**2 + rng.normal(0, 0.3, 300)
        fit = nonparam.fit("y ~ s(x, by=g)", data)
        whole, each = (
            fit.contrast({"x": x, "g": "b"}, {"g": "a"}, kind=kind)
            for kind in ("simultaneous", "confidence")
        )
        assert (whole["p-value"] >= each["p-value"]).all()
        excludes_zero = (whole.lower > 0) | (whole.upper < 0)
        assert (excludes_zero == (whole["p-value"] < 0.05))[
            abs(whole["p-value"] - 0.05) > 1e-3
        ].all()
        covered.append(((whole.lower < x**2) & (x**2 < whole.upper)).all())
    assert np.mean(covered) >= 0.9


def test_settings_keep_their_rows():
    fit = nonparam.fit("y ~ s(x) + g", DATA)
    new = pd.DataFrame({"x": [0.5, np.nan, 1.0], "other": 1}, index=list("pqr"))
    found = fit.contrast(new, {"x": 1.0})
    assert found.index.tolist() == list("pqr")
    assert found.loc["q"].isna().all()
    assert (found.fit["r"], found.se["r"]) == (0, 0)
    assert np.isnan(found["p-value"]["r"])


@pytest.mark.parametrize(
    ("new", "base", "message"),
    [
        ({"xx": 1}, {"x": 2}, "names 'xx'.*Did you mean 'x'"),
        ({"x": [1, 2]}, {"x": [1, 2, 3]}, "one length"),
        ({"g": "z"}, {"g": "a"}, "level 'z'"),
        ({"u": 1}, {"u": 2}, "needs 'w' as well"),
        (1.0, 2.0, "must be a frame or a dict"),
    ],
)
def test_bad_settings(new, base, message):
    with pytest.raises(NonparamError, match=message):
        nonparam.fit("y ~ s(x) + g + I(u * w)", DATA).contrast(new, base)


@pytest.mark.parametrize("order", [["a", "b", "c"], ["c", "b", "a"]])
def test_an_empty_cell_cannot_be_estimated(order):
    data = DATA[(DATA.g != "c") | (DATA.h != "yes")].astype({"g": pd.CategoricalDtype(order)})
    fit, cells = nonparam.fit("y ~ g * h", data), {"g": ["c", "c"], "h": ["yes", "no"]}
    for answer in (fit.predict, lambda new: fit.interval(new).se):
        with pytest.warns(NonparamWarning, match="cannot estimate 1"):
            assert answer(cells).isna().tolist() == [True, False]
    with pytest.warns(NonparamWarning, match="cannot estimate 1"):
        found = fit.contrast({"g": ["c", "b"], "h": "yes"}, {"h": "no"})
    means = data[data.g == "b"].groupby("h").y.mean()
    assert_close(found.fit, [np.nan, means["yes"] - means["no"]], 1e-9)


def test_a_term_needs_only_its_own_predictors():
    fit = nonparam.fit("y ~ s(x, df=5) + s(u) + g", DATA)
    shares = fit.predict(type="terms")
    assert_close(fit.predict(DATA.x, terms="s(x)"), shares["s(x, df = 5)"], 1e-12)
    both = fit.interval(DATA[["u", "g"]], terms=["s(u)", "g"])
    assert_close(both.fit, shares["s(u)"] + shares["g"], 1e-12)
    columns = fit.design_matrix().filter(like="s(u)")
    covariance = fit.cov_params().loc[columns.columns, columns.columns]
    assert_close(
        fit.interval(terms="s(u)").se ** 2, (columns @ covariance * columns).sum(axis=1), 1e-9
    )
    assert list(fit.predict(type="terms", terms="g")) == ["g"]
    with pytest.raises(NonparamError, match="terms must be one of"):
        fit.predict(terms="s(w)")


def test_a_name_finds_the_smooth_whatever_its_options():
    fit = nonparam.fit("y ~ s(x, by=h) + s(u, k=6) + s(w, year)", DATA)
    levels = fit.predict(type="terms").filter(like="by = h")
    assert_close(fit.predict(terms="s(x)"), levels.sum(axis=1), 1e-12)
    assert_close(fit.predict(terms="s(x):hyes"), levels.iloc[:, 1], 1e-12)
    with pytest.raises(NonparamError, match="terms must be one of"):
        fit.predict(terms="s(w)")


@pytest.mark.parametrize(
    "model",
    [*MODELS[2:], ("y ~ poly(x, u, degree=2)", "gaussian"), ("y ~ s(u, by=x) + x:w", "gaussian")],
    ids=lambda model: model[0],
)
def test_slopes_along_one_predictor_are_differences(model):
    fit, rows, step = nonparam.fit(model[0], DATA, family=model[1]), DATA[:9], 1e-5
    up, down = (rows.assign(x=rows.x + change) for change in (step, -step))
    difference, slope = fit.contrast(up, down), fit.interval(rows, deriv=1, wrt="x")
    assert_close(slope.fit, difference.fit / (2 * step), 1e-5)
    assert_close(slope.se, difference.se / (2 * step), 1e-4)


@pytest.mark.parametrize("term", ["locpoly(x, u, h=c(0.4, 0.9), degree=2)", "loess(x, u)"])
def test_a_kernel_surface_has_slopes(term):
    fit = nonparam.fit(f"I(x^2 - 3 * x * u) ~ {term}", DATA)
    assert_close(fit.predict(DATA[:9], deriv=1, wrt="u"), -3 * DATA.x[:9], 1e-7)
    assert_close(fit.predict(DATA[:9], deriv=1, wrt="x"), (2 * DATA.x - 3 * DATA.u)[:9], 1e-7)
    band = nonparam.fit(f"y ~ {term}", DATA).interval(DATA[:9], deriv=1, wrt="u")
    assert (band.lower < band.upper).all()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ s(x) + u", {"deriv": 1}, "Name one with wrt"),
        ("y ~ s(x) + u", {"wrt": "x"}, "give deriv=1"),
        ("y ~ s(x) + g", {"deriv": 1, "wrt": "g"}, "wrt must be one of 'x'"),
        ("y ~ x + I(x^2)", {"deriv": 1, "wrt": "x"}, "cannot change while"),
        ("y ~ s(x, u)", {"deriv": 2, "wrt": "x"}, "no second derivative"),
    ],
)
def test_bad_slopes(formula, options, message):
    with pytest.raises(NonparamError, match=message):
        nonparam.fit(formula, DATA).predict(**options)


def test_a_terms_slope_is_drawn_as_it_is_computed():
    fit = nonparam.fit("y ~ s(x) + s(u) + g", DATA)
    axes = fit.plot(kind="terms", deriv=1, wrt="u", band="simultaneous")
    x, y = np.ravel(axes)[0].lines[-1].get_data()
    assert_close(y, fit.predict(x, terms="s(u)", deriv=1), 1e-12)
    assert [ax.get_ylabel() for ax in fit.plot(deriv=1)] == ["Slope of s(x)", "Slope of s(u)"]


def test_knots_in_tuning_rebuild_the_fit():
    fit = nonparam.fit("y ~ s(x) + ns(u, 3)", DATA)
    smooth, basis = fit.tuning["s(x)"], fit.tuning["ns(u, 3)"]
    assert basis["knots"] == pytest.approx(DATA.u.quantile([1 / 3, 2 / 3]).tolist())
    knots, lam, inner = smooth["knots"], smooth["lam"], basis["knots"]
    again = nonparam.fit("y ~ s(x, knots=knots, lam=lam) + ns(u, knots=inner)", DATA)
    assert_close(again.fitted, fit.fitted, 1e-9)


def test_a_linear_model_prints_what_r_does():
    fit = nonparam.fit("y ~ x", DATA)
    facts, line = fit.summary().tables["statistics"].value, stats.linregress(DATA.x, DATA.y)
    assert facts["p-value of F"] == pytest.approx(line.pvalue)
    assert facts["Adjusted R-squared"] == pytest.approx(1 - (1 - line.rvalue**2) * 159 / 158)
    logistic = nonparam.fit("event ~ x", DATA, family="binomial").summary().tables["statistics"]
    assert logistic.value["Null deviance"] == pytest.approx(
        320 * stats.bernoulli(DATA.event.mean()).entropy()
    )


def test_other_libraries_names_say_what_to_write():
    fit = nonparam.fit("y ~ locpoly(x, h=0.5)", DATA)
    with pytest.raises(AttributeError, match="Use fitted"):
        _ = fit.fittedvalues
    with pytest.raises(AttributeError, match="cov_params"):
        _ = fit.bse
    with pytest.raises(NonparamError, match="interval"):
        fit.predict(se=True)
    with pytest.raises(NonparamError, match='criterion="reml"'):
        nonparam.fit("y ~ s(x)", DATA, method="REML")
    with pytest.raises(NonparamError, match="classify"):
        nonparam.fit("g ~ x", DATA, family="multinomial")
    with pytest.raises(NonparamError, match="no coefficients"):
        fit.design_matrix()


@pytest.mark.parametrize("term", ["s(t)", "loess(t)", "s(t) + s(u)"])
def test_a_contrast_of_offsets_is_their_difference(term):
    data = dict(zip("tuxy", np.random.default_rng(0).random((4, 100)), strict=True))
    found = nonparam.fit(f"y ~ {term} + offset(x)", data).contrast({"x": [1, 3]}, {"x": 0.5})
    np.testing.assert_allclose(found[["fit", "se"]], [[0.5, 0], [2.5, 0]], atol=1e-12)
