"""Unpenalised models against R's lm and glm, statsmodels and the books."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from reference import assert_close, floats, recorded, shared

import nonparam
from nonparam import NonparamError, NonparamWarning

R = recorded("additive")
DATA = pd.DataFrame(R["data"])
FAMILIES = {"gaussian": "Gaussian", "binomial": "Binomial", "poisson": "Poisson", "gamma": "Gamma"}
LINKS = {"probit": "Probit", "cloglog": "CLogLog", "sqrt": "Sqrt", "log": "Log"}


def refit(case):
    family = case["family"]
    if case["link"]:
        link = getattr(sm.families.links, LINKS[case["link"]])()
        family = getattr(sm.families, FAMILIES[family])(link)
    return nonparam.fit(case["formula"], DATA, family=family, weights=case["weights"])


@pytest.mark.parametrize("case", R["models"], ids=lambda case: f"{case['formula']} {case['link']}")
def test_matches_r(case):
    fit = refit(case)
    table = fit.summary().tables["coefficients"]
    assert list(table.index) == list(fit.params.index) == case["names"]
    assert fit.params.notna().tolist() == case["estimable"]
    expected, ours = floats(case["table"]), table.dropna().to_numpy()
    np.testing.assert_allclose(ours[:, :3], expected[:, :3], rtol=1e-9)
    np.testing.assert_allclose(ours[:, 3], expected[:, 3], rtol=1e-7)
    assert fit.deviance == pytest.approx(case["deviance"], rel=1e-9)
    assert fit.aic == pytest.approx(case["aic"], rel=1e-9)
    assert_close(fit.fitted[R["few_rows"]], case["fitted"], 1e-9)
    assert_close(fit.leverage[R["few_rows"]], case["leverage"], 1e-9)

    drops = nonparam.anova(fit).tables["anova"]
    theirs = pd.DataFrame(floats(case["drops"]), case["drop_labels"], case["drop_columns"])
    assert list(drops.index) == case["drop_labels"]
    for column in set(drops) & set(theirs) - {"AIC"}:
        assert_close(drops[column], theirs[column], 1e-8)


@pytest.mark.parametrize(
    ("response", "family"),
    [("y", "Gaussian"), ("event", "Binomial"), ("count", "Poisson"), ("amount", "Gamma")],
)
@pytest.mark.filterwarnings("ignore:The InversePower link")
def test_matches_statsmodels(response, family):
    formula, family = f"{response} ~ g + x + u", getattr(sm.families, family)()
    theirs = sm.GLM.from_formula(formula, DATA, family=family).fit(
        tol=1e-13, tol_criterion="params"
    )
    table = nonparam.fit(formula, DATA, family=family).summary().tables["coefficients"]
    np.testing.assert_allclose(table["Estimate"], theirs.params, rtol=1e-9)
    np.testing.assert_allclose(table["Std. Error"], theirs.bse, rtol=1e-9)


def test_labels_and_booleans_are_a_binomial_response():
    expected = nonparam.fit("event ~ x", DATA, family="binomial").params
    for values in (DATA.event == 1, np.where(DATA.event, "yes", "no")):
        fit = nonparam.fit("event ~ x", DATA.assign(event=values), family="binomial")
        assert_close(fit.params, expected, 1e-12)


def test_a_large_offset_in_a_predictor_is_not_aliased():
    far = DATA.assign(x=1.7e9 + np.round(DATA.x * 1024) / 1024)
    ours, near = (nonparam.fit("y ~ x", data) for data in (far, far.assign(x=far.x - 1.7e9)))
    assert ours.params["x"] == pytest.approx(near.params["x"], rel=1e-12)


def test_raw_powers_of_years_keep_their_digits():
    raw = nonparam.fit("y ~ year + I(year^2) + I(year^3)", DATA.assign(year=DATA.year - 1500))
    orthogonal = nonparam.fit("y ~ poly(year, 3)", DATA)
    assert_close(raw.fitted, orthogonal.fitted, 1e-8)
    assert_close(raw.leverage, orthogonal.leverage, 1e-8)


def test_aliased_columns_are_reported():
    text = str(nonparam.fit("y ~ x + I(2 * x)", DATA).summary())
    assert "1 not defined because of singularities" in text


def test_derivative_of_an_interaction():
    fit, new = nonparam.fit("y ~ ns(x, 3) * g", DATA), DATA[:9]
    ahead, behind = (fit.predict(new.assign(x=new.x + step)) for step in (1e-6, -1e-6))
    assert_close(fit.predict(new, deriv=1), (ahead - behind) / 2e-6, 1e-7)


def test_terms_are_centred_and_add_up():
    fit = nonparam.fit("y ~ ns(x, 3) + g * u", DATA)
    terms = fit.predict(DATA, type="terms")
    assert list(terms) == ["ns(x, 3)", "g", "u", "g:u"]
    assert np.abs(terms.mean()).max() < 1e-12
    assert_close(terms.sum(axis=1) + DATA.y.mean(), fit.fitted, 1e-12)


@pytest.mark.parametrize(
    ("formula", "family", "culprit"),
    [
        ("I(x > 1) ~ x", "binomial", "'x'"),
        ("I(event * (g != 'a')) ~ g + u", "binomial", "'g',"),
        ("I(count * (h == 'no')) ~ h + s(x)", "poisson", "'h',"),
        ("I(abs(u) < 0.5) ~ s(u)", "binomial", r"'s\(u\)'"),
    ],
)
def test_separation_is_named(formula, family, culprit):
    with pytest.warns(NonparamWarning, match=f"Perfect separation.* by {culprit}"):
        fit = nonparam.fit(formula, DATA, family=family)
    assert "Perfect separation" in str(fit.summary())
    assert np.isfinite(fit.fitted).all()


def test_an_extreme_predictor_is_not_separation():
    far = pd.concat([DATA, DATA[:1].assign(x=1e4, event=0)])
    ours, without = (nonparam.fit("event ~ x", data, family="binomial") for data in (far, DATA))
    assert_close(ours.params, without.params, 1e-9)


def test_failure_to_converge_is_named(monkeypatch):
    monkeypatch.setattr("nonparam.penalised.newton.MOST_STEPS", 2)
    with pytest.warns(NonparamWarning, match="Not converged"):
        fit = nonparam.fit("event ~ x", DATA, family="binomial")
    assert "Not converged" in str(fit.summary())


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("h ~ x", "gaussian", 'family="binomial"'),
        ("g ~ x", "binomial", "nonparam.classify"),
        ("count ~ x", "binomial", "needs 0 or 1"),
        ("y ~ x", "poisson", "not negative"),
        ("count ~ x", "gamma", "positive numbers"),
        ("y ~ x", "binomal", "Did you mean 'binomial'"),
        ("count ~ x", sm.families.links.Log(), "family must be one of"),
        ("count ~ x", sm.families.Tweedie(var_power=2.5), "between 1 and 2"),
        ("amount ~ 0 + u", "gamma", "Try another link"),
        ("y ~ 0", "gaussian", "nothing to fit"),
        ("y ~ factor(0 * x)", "gaussian", "only the level"),
        ("y ~ factor(x):factor(u)", "gaussian", "Too many columns"),
    ],
)
def test_refusals(formula, family, message):
    with pytest.raises(NonparamError, match=message):
        nonparam.fit(formula, DATA, family=family)


def test_heart_disease_table():
    """Table 5.1 of The Elements of Statistical Learning."""
    curves = " + ".join(f"ns({x}, 4)" for x in ("sbp", "tobacco", "ldl", "obesity", "age"))
    heart = pd.read_csv(shared("SAheart.csv"))
    fit = nonparam.fit(f"chd ~ {curves} + famhist", heart, family="binomial")
    assert (fit.deviance, fit.aic) == pytest.approx((458.09, 502.09), abs=0.005)
    ratios = nonparam.anova(fit).tables["anova"]["LRT"].tolist()[1:]
    assert ratios == pytest.approx([9.076, 12.387, 14.307, 8.147, 23.768, 21.356], abs=0.0005)
