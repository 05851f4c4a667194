"""An eliminated fixed factor against the dense algebra, on simulated data."""

import numpy as np
import pandas as pd
import pytest
from reference import assert_close

import nonparam
from nonparam import NonparamError, NonparamWarning
from nonparam.api import mixed
from nonparam.penalised.mixed.solution import MixedSolution


def simulate(levels, visits):
    rng = np.random.default_rng(levels)
    g = rng.permutation(np.repeat(np.arange(levels), visits))
    x, u = rng.uniform(0, 3, len(g)), rng.normal(size=len(g))
    mean = np.sin(2 * x) + 0.3 * u + rng.normal(0, 0.5, levels)[g]
    data = pd.DataFrame({"g": pd.Categorical(g), "x": x, "u": u, "arm": g % 2})
    return data.assign(
        k=rng.choice(list("pqrs"), len(g)),
        w=rng.uniform(1, 2, len(g)),
        y=mean + rng.normal(0, 0.3, len(g)),
        count=rng.negative_binomial(8, 8 / (8 + np.exp(2 + mean))),
    )


DATA = simulate(30, 8)


@pytest.fixture
def both(monkeypatch):
    def fit(formula, data=DATA, **options):
        monkeypatch.setattr(mixed, "MANY_LEVELS", 1000)
        dense = nonparam.fit(formula, data, **options)
        monkeypatch.setattr(mixed, "MANY_LEVELS", 10)
        return nonparam.fit(formula, data, **options), dense

    return fit


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + g + k", {"weights": "w"}),
        ("y ~ u * g + x", {}),
        ("y ~ x + g + g:u", {}),
        ("y ~ 0 + g + x", {}),
        ("y ~ s(x) + g", {"criterion": "reml"}),
        ("y ~ s(x) + g", {"criterion": "gcv"}),
        ("count ~ g + x + k", {"family": "poisson"}),
        ("count ~ g + x", {"family": "nb"}),
        ("count ~ s(x) + g", {"family": "poisson", "criterion": "reml"}),
    ],
)
def test_elimination_equals_dense_algebra(both, formula, options):
    fit, dense = both(formula, **options)
    assert isinstance(fit._model.solution, MixedSolution)
    tolerance = 2e-4 if "s(x)" in formula or options.get("family") else 1e-8
    assert list(fit.params.index) == list(dense.params.index)
    for name in ("params", "fitted", "leverage", "edf", "df_residual", "aic"):
        assert_close(getattr(fit, name), getattr(dense, name), tolerance)
    for ask in (
        lambda fit: fit.cov_params(variance="constant"),
        lambda fit: fit.conf_int(variance="constant"),
        lambda fit: fit.design_matrix(DATA[:9]),
        lambda fit: fit.penalty_matrix(),
        lambda fit: fit.predict(type="terms").sort_index(axis=1),
        lambda fit: fit.interval(variance="constant"),
        lambda fit: fit.contrast({"g": [1, 2], "x": 1}, {"g": 0, "x": 2}, variance="constant"),
    ):
        assert_close(ask(fit), ask(dense), tolerance)
    tables = [
        nonparam.anova(f, variance="constant").tables["anova"].sort_index() for f in (fit, dense)
    ]
    assert_close(*tables, tolerance)


def test_the_default_fit_and_its_bands_are_nearly_the_dense_ones(both):
    data = simulate(200, 5)
    fit, dense = both("y ~ s(x) + g", data.assign(y=data.y + data.x * np.sin(data.index**2)))
    assert_close(fit.fitted, dense.fitted, 1e-2)
    assert_close(fit.interval().se, dense.interval().se, 1e-2)


def test_errors_under_uneven_noise_equal_the_dense_sandwich(both):
    fit, dense = both("y ~ ns(x, 4) + g", DATA.assign(y=DATA.y + DATA.x * np.sin(DATA.index**2)))
    assert_close(fit.interval(), dense.interval(), 1e-8)
    assert_close(fit.conf_int(variance="local"), dense.conf_int(variance="local"), 1e-8)


def test_a_fixed_factor_stands_beside_a_random_one(both):
    fit, dense = both("y ~ x + g + (1 | k)", DATA.assign(y=DATA.y + (DATA.k == "p")))
    assert_close(fit.variances, dense.variances, 1e-5)
    assert_close(fit.params, dense.params, 1e-5)
    assert_close(fit.cov_params(), dense.cov_params(), 1e-5)


def test_aliased_columns_are_found_as_in_r(both):
    fit, dense = both("y ~ g + arm + x")
    assert np.isnan(fit.params["arm"])
    assert_close(fit.params, dense.params, 1e-10)


def test_a_level_without_events_is_reported(both):
    data = DATA.assign(count=DATA["count"] * (DATA.g != 4))
    with pytest.warns(NonparamWarning, match="predicted exactly by 'g'") as caught:
        fit, dense = both("count ~ x + g", data, family="poisson")
    assert len(caught) == 2
    assert fit.params["x"] == pytest.approx(dense.params["x"], rel=1e-6)


def test_more_levels_than_dense_algebra_allows():
    data = simulate(8000, 3)
    fit = nonparam.fit("y ~ u + g", data)
    within = data[["u", "y"]] - data.groupby("g", observed=True)[["u", "y"]].transform("mean")
    slope = within.u @ within.y / (within.u @ within.u)
    noise = np.sum((within.y - slope * within.u) ** 2) / (len(data) - 8001)
    row = fit.summary().tables["coefficients"].loc["u"]
    assert_close(row[:2], [slope, np.sqrt(noise / (within.u @ within.u))], 1e-9)
    with pytest.raises(NonparamError, match="never varies within a level"):
        nonparam.fit("y ~ arm + g", data)


@pytest.mark.parametrize("terms", ["x + g + u", "g + u + s(x)"])
def test_ordinal_coefficients_keep_their_order_without_an_intercept(both, terms):
    data = DATA.assign(
        y=np.digitize(DATA.y - DATA.y.groupby(DATA.g, observed=True).transform("mean"), [-0.3, 0.3])
    )
    eliminated, dense = both(f"y ~ {terms}", data, family="ordinal")
    assert list(eliminated.params.index) == list(dense.params.index)
    assert eliminated.params["u"] == pytest.approx(dense.params["u"], 0.05)
