import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from reference import assert_close
from scipy import stats

import nonparam
from nonparam import NonparamError

GRID = np.linspace(0.02, 0.98, 25)
FISH = nonparam.datasets.fish()


def simulate(seed, curve, n=300):
    """The noise grows sixfold along x."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=n)
    return pd.DataFrame({"x": x, "y": curve(x) + (0.1 + 0.5 * x) * rng.normal(size=n)})


def wave(x):
    return np.sin(2 * np.pi * x)


@pytest.mark.parametrize("term", ["s(x)", "locpoly(x, h=0.05)"])
def test_bands_hold_with_uneven_noise_where_the_classical_one_fails(term):
    def covers(band, truth):
        return ((band.lower <= truth) & (truth <= band.upper)).to_numpy()

    runs = []
    for seed in range(60):
        fit = nonparam.fit(f"y ~ {term}", simulate(seed, wave))
        new = simulate(1000 + seed, wave, len(GRID))
        runs.append(
            [
                covers(fit.interval(GRID), wave(GRID)),
                covers(fit.interval(GRID, variance="constant"), wave(GRID)),
                covers(fit.interval(GRID, kind="simultaneous"), wave(GRID)),
                covers(fit.interval(GRID, deriv=1), 2 * np.pi * wave(GRID + 0.25)),
                covers(fit.interval(new, kind="prediction"), new.y),
            ]
        )
    local, classical, whole, slope, future = np.swapaxes(runs, 0, 1)
    assert 0.94 <= local.mean() <= 0.98
    assert local[:, -5:].mean() >= 0.91 > classical[:, -5:].mean()
    assert whole.all(axis=1).mean() >= 0.9
    assert slope.mean() >= 0.9
    assert 0.93 <= future.mean() <= 0.97


def test_the_variance_function_is_recovered_along_several_predictors():
    rng = np.random.default_rng(0)
    data = simulate(0, wave, 20_000).assign(z=rng.uniform(size=20_000), g=["a", "b"] * 10_000)
    sd = (0.1 + 0.5 * data.x) * np.where(data.g == "b", 2, 1)
    data["y"] = wave(data.x) + data.z + sd * rng.normal(size=len(data))
    se = nonparam.fit("y ~ s(x) + z + g", data).interval(data, kind="prediction").se
    assert np.abs(np.log(se / sd)).mean() < 0.05


def test_classical_bands_are_those_of_least_squares():
    data, new = simulate(1, wave), pd.DataFrame({"x": GRID})
    expected = smf.ols("y ~ x + I(x**2)", data).fit().get_prediction(new)
    fit = nonparam.fit("y ~ x + I(x^2)", data)
    for kind in ("confidence", "prediction"):
        band = fit.interval(new, kind=kind, level=0.9, variance="constant")
        assert_close(band[["lower", "upper"]], expected.conf_int(kind == "prediction", 0.1), 1e-10)


def test_the_simultaneous_band_of_a_line_is_working_hotellings():
    fit = nonparam.fit("y ~ x", simulate(1, wave))
    band = fit.interval([-1e3, 0.5, 1e3], kind="simultaneous", variance="constant")
    factor = np.sqrt(2 * stats.f.ppf(0.95, 2, 298))
    assert_close((band.upper - band.fit) / band.se, [factor] * 3, 0.015)


def test_prediction_bands_follow_the_weights():
    data = simulate(2, wave).assign(w=lambda d: (0.1 + 0.5 * d.x) ** -2)
    fit = nonparam.fit("y ~ s(x)", data, weights="w")
    se = fit.interval({"x": 0.5, "w": [1, 4]}, kind="prediction", variance="constant").se
    assert se[0] ** 2 - se[1] ** 2 == pytest.approx(0.75 * fit.sigma**2)


def test_bands_of_other_families_stay_in_range():
    data = simulate(3, wave).assign(y=lambda d: d.y > 0)
    fit = nonparam.fit("y ~ s(x)", data, family="binomial")
    band = fit.interval(GRID)
    assert ((band.lower > 0) & (band.lower < band.fit) & (band.upper < 1)).all()
    slope = (fit.predict(GRID + 1e-6) - fit.predict(GRID - 1e-6)) / 2e-6
    assert_close(fit.interval(GRID, deriv=1).fit, slope, 1e-6)
    with pytest.raises(NonparamError, match="link scale"):
        fit.interval(GRID, type="link", kind="prediction")


def p_values(data, term="s(x, df=4)"):
    return nonparam.fit(f"y ~ {term}", data).summary().tables["tests"]["p-value"].to_numpy()


def test_tests_hold_their_level_with_uneven_noise():
    constant = [p_values(simulate(seed, np.zeros_like))[0] for seed in range(400)]
    line = [p_values(simulate(seed, lambda x: 3 * x))[1] for seed in range(400, 800)]
    assert 0.03 <= np.mean(np.less([constant, line], 0.05)) <= 0.07


def test_tests_see_lines_waves_and_surfaces():
    against_constant, against_line = p_values(simulate(0, lambda x: 0.5 * x))
    assert against_constant < 1e-4 < 0.01 < against_line
    assert p_values(simulate(0, lambda x: 0.5 * np.sin(40 * x))).max() < 1e-3
    data = simulate(0, np.zeros_like).assign(z=np.random.default_rng(9).uniform(size=300))
    saddle = data.assign(y=data.y + 4 * (data.x - 0.5) * (data.z - 0.5))
    assert p_values(saddle, "loess(x, z)").max() < 1e-3 < p_values(data, "loess(x, z)").min()


def test_the_summary_reports_the_fit():
    holed = FISH.assign(length=FISH.length.mask(FISH.index < 3))
    fit = nonparam.fit("luminous ~ s(length)", holed, criterion="reml")
    summary = fit.summary()
    facts = pd.concat([summary.tables[key].value for key in ("model", "statistics")])
    assert list(facts[["Rows used", "Rows dropped (missing)", "Smoothing chosen by"]]) == [
        227,
        3,
        "REML",
    ]
    r_squared = 1 - fit.rss / (226 * FISH.luminous[3:].var())
    expected = [fit.edf, fit.df_residual, fit.sigma, r_squared, fit.gcv, fit.loocv, fit.aic]
    assert list(summary.tables["statistics"].value) == pytest.approx(expected)
    quartiles = fit.residuals.quantile([0, 0.25, 0.5, 0.75, 1])
    assert_close(summary.tables["residuals"].iloc[0], quartiles, 1e-12)


def test_explained_deviance_with_an_offset_matches_statsmodels():
    import statsmodels.api as sm

    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(size=200), "t": rng.uniform(1, 9, 200)})
    data["y"] = rng.poisson(data.t * np.exp(data.x))
    expected = smf.glm("y ~ x", data, offset=np.log(data.t), family=sm.families.Poisson()).fit()
    fit = nonparam.fit("y ~ x + offset(log(t))", data, family="poisson")
    assert fit.r_squared == pytest.approx(1 - expected.deviance / expected.null_deviance)


def test_the_plot_draws_the_fit_and_its_band():
    fit = nonparam.fit("luminous ~ s(length)", FISH)
    axes = fit.plot(level=0.8)
    grid, curve = axes.lines[-1].get_data()
    assert_close(curve, fit.predict(grid), 1e-12)
    top = max(
        c.get_paths()[0].vertices[:, 1].max() for c in axes.collections if len(c.get_offsets()) < 2
    )
    assert top == pytest.approx(fit.interval(grid, level=0.8).upper.max())
    fit = nonparam.fit(fit.formula, nonparam.datasets.fish(), criterion="gcv")
    trials, scores = fit.plot(kind="criterion").lines[0].get_data()
    assert np.nanmin(scores) == pytest.approx(fit.gcv, rel=1e-3)
    assert trials[np.nanargmin(scores)] == pytest.approx(fit.tuning["s(length)"]["lam"], rel=0.5)
    assert len(fit.plot(kind="kernel", x0=[5, 15]).get_legend().texts) == 2


def test_compare():
    terms = ["s(length, df=5)", "ksmooth(length, h=0.5)", "loess(length)", "poly(length, 3)"]
    fits = [nonparam.fit(f"luminous ~ {term}", FISH) for term in terms]
    comparison = nonparam.compare(*fits)
    expected = [[fit.edf, fit.rss, fit.gcv, fit.loocv, fit.aic] for fit in fits]
    assert_close(comparison.tables["comparison"], expected, 0)
    assert [ax.get_subplotspec().get_geometry()[:2] for ax in comparison.plot()] == [(2, 2)] * 4
    for cause, other in {
        "rows": nonparam.fit("luminous ~ length", FISH[1:]),
        "responses": nonparam.fit("log(luminous) ~ length", FISH),
        "weights": nonparam.fit("luminous ~ length", FISH, weights="length"),
    }.items():
        with pytest.raises(NonparamError, match=f"different {cause}"):
            nonparam.compare(fits[0], other)
    with pytest.raises(NonparamError, match=r"compare\(\*fits\)"):
        nonparam.compare(fits)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.interval(5, level=95), "between 0 and 1"),
        (lambda fit: fit.interval(5, kind="predict"), "Did you mean 'prediction'"),
        (lambda fit: fit.predict(5, deriv=4), "from 0 to 3"),
        (lambda fit: fit.predict({"size": [1]}), "no column 'length'"),
        (lambda fit: fit.predict(np.inf), "infinite"),
        (lambda fit: fit.plot(kind="contour"), "two numeric predictors"),
        (lambda fit: fit.plot(colr="red"), "colr"),
        (lambda fit: fit.equivalent_kernel(np.zeros(10**6)), "Too many weights"),
        (lambda fit: nonparam.fit("luminous ~ s(length, df=5)", FISH, criterion="gcv"), "conflict"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises(NonparamError, match=message):
        call(nonparam.fit("luminous ~ s(length)", FISH))


def overdispersed():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(size=300), "t": rng.uniform(1, 3, 300)})
    return data.assign(y=rng.negative_binomial(2, 2 / (2 + data.t * np.exp(2 + data.x))))


def test_quasi_families_estimate_the_dispersion_and_the_plain_ones_point_to_them():
    import statsmodels.api as sm

    data = overdispersed()
    expected = smf.glm("y ~ x", data, family=sm.families.Poisson()).fit(scale="X2", tol=1e-14)
    quasi = nonparam.fit("y ~ x", data, family="quasipoisson")
    assert_close(quasi.summary().tables["coefficients"]["Std. Error"], expected.bse, 1e-8)
    assert np.isnan(quasi.aic)
    assert "Pr(>F)" in str(nonparam.anova(quasi))
    plain = nonparam.fit("y ~ x", data, family="poisson")
    for table in (plain.summary(), nonparam.anova(plain)):
        assert 'family="quasipoisson"' in " ".join(str(table).split())
    link = plain.interval(data, variance="constant", type="link")
    assert_close(
        link.se * np.sqrt(expected.scale), expected.get_prediction(which="linear").se, 1e-8
    )
    assert "Family" in nonparam.compare(plain, nonparam.fit("y ~ x", data)).tables["comparison"]


def test_proportions_without_trials_draw_a_warning():
    data = overdispersed().assign(y=lambda d: d.y / 500)
    with pytest.warns(nonparam.NonparamWarning, match="numbers of trials"):
        nonparam.fit("y ~ x", data, family="binomial")
    assert nonparam.fit("y ~ s(x)", data, family="quasibinomial").fitted.between(0, 1).all()


def test_a_rate_is_drawn_at_unit_exposure():
    fit = nonparam.fit("y ~ s(x) + offset(log(t))", overdispersed(), family="quasipoisson")
    grid, curve = fit.plot(col=2, lty=2).lines[-1].get_data()
    assert_close(curve, fit.predict({"x": grid, "t": 1}), 1e-12)


def test_anova_leaves_fits_that_are_not_nested_blank():
    data = simulate(0, wave).assign(z=np.arange(300))
    table = nonparam.anova(*(nonparam.fit(f"y ~ {t}", data) for t in ("ns(x, 4)", "poly(z, 5)")))
    assert table.tables["anova"]["Pr(>F)"].isna().all()


def test_terms_are_found_by_their_short_names():
    fit = nonparam.fit("wage ~ s(age, df=5) + year", nonparam.datasets.wages())
    assert fit.plot(terms="s(age)", variance="constant").get_xlabel() == "age"


def test_a_band_stays_near_the_data_where_they_are_sparse():
    band = nonparam.fit("luminous ~ ksmooth(length, h=0.3)", FISH).interval(np.linspace(4, 23, 500))
    assert (band.upper - band.lower).max() < 2 * np.ptp(FISH.luminous)


def test_the_slope_of_a_mean_has_the_delta_methods_error():
    import statsmodels.api as sm

    data, new = overdispersed(), pd.DataFrame({"x": [0, 0.5, 1], "t": [1, 2, 3]})
    glm = smf.glm("y ~ x", data, offset=np.log(data.t), family=sm.families.Poisson()).fit(tol=1e-14)
    a, b = glm.params
    mean = new.t * np.exp(a + b * new.x)
    gradient = np.column_stack([b * mean, mean * (1 + b * new.x)])
    fit = nonparam.fit("y ~ x + offset(log(t))", data, family="poisson")
    band = fit.interval(new, deriv=1, variance="constant")
    assert_close(band.fit, b * mean, 1e-9)
    assert_close(band.se, np.sqrt(np.diag(gradient @ glm.cov_params() @ gradient.T)), 1e-7)
