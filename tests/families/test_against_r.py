"""Each family against glm, glm.nb, polr and mgcv."""

import numpy as np
import pandas as pd
import pytest
from reference import assert_close, floats, recorded

import nonparam

R = recorded("families")
DATA = pd.DataFrame(R["data"])
SMOOTHS = {
    "X": "s(x, knots=c(0.3, 0.6, 0.9, 1.2, 1.5, 1.8, 2.1, 2.4, 2.7))",
    "U": "s(u, knots=c(-1.5, -1, -0.5, 0, 0.5, 1, 1.5))",
}


def name(case):
    return f"{case.get('family', '')} {case['formula']} {case.get('weights') or ''}"


def assert_same_table(fit, case):
    table = fit.summary().tables["coefficients"]
    np.testing.assert_allclose(table.iloc[:, :2], floats(case["table"]), rtol=1e-5, atol=1e-6)
    assert (fit.aic, fit.deviance) == pytest.approx((case["aic"], case["deviance"]), rel=1e-6)


@pytest.mark.parametrize("case", R["nb"], ids=name)
def test_negative_binomial_equals_glm_nb(case):
    fit = nonparam.fit(case["formula"], DATA, family="nb", weights=case["weights"])
    assert_same_table(fit, case)
    assert fit.family_params == {"theta": pytest.approx(case["theta"], rel=1e-6)}
    assert fit.r_squared == pytest.approx(1 - case["deviance"] / case["null"], rel=1e-5)


@pytest.mark.parametrize("case", R["smooth"], ids=name)
def test_reml_equals_mgcv_on_the_same_knots(case):
    formula = case["formula"].replace("X", SMOOTHS["X"]).replace("U", SMOOTHS["U"])
    options = {key: case[key] for key in ("family", "link", "weights")}
    fit = nonparam.fit(formula, DATA, criterion="reml", **options)
    band = fit.interval(type="link", variance="bayesian").iloc[R["rows"]]
    assert_close(band.fit, case["eta"], 1e-4)
    params = fit.family_params.get("cut_points", fit.family_params)
    if case["family"] == "inverse.gaussian":  # mgcv has another estimate of the dispersion
        band.se *= np.sqrt(case["params"][0] / params["dispersion"])
    else:
        np.testing.assert_allclose(list(params.values()), case["params"], 1e-3)
    assert fit.edf == pytest.approx(case["edf"], rel=1e-3)
    if case["family"] in ("beta", "ordinal"):  # mgcv takes their own parameters as known
        assert 1 <= (band.se / floats(case["se"])).mean() < 1.1
    else:
        assert_close(band.se, case["se"], 1e-3)


@pytest.mark.parametrize("case", R["ordinal"], ids=name)
def test_ordinal_equals_polr(case):
    fit = nonparam.fit(case["formula"], DATA, family="ordinal", weights=case["weights"])
    assert_same_table(fit, case)
    cuts = fit.summary().tables["cut_points"]
    assert list(cuts.index) == list(fit.family_params["cut_points"]) == ["1|2", "2|3", "3|4"]
    np.testing.assert_allclose(cuts, floats(case["cuts"]), 1e-5, 1e-6)
    assert_close(fit.predict(type="probs").iloc[R["rows"][:5]], case["probabilities"], 1e-6)
    assert_close(fit.design_matrix() @ fit.params, fit.predict(type="link"), 1e-12)


@pytest.mark.parametrize("case", R["plain"], ids=name)
def test_equals_glm(case):
    assert_same_table(nonparam.fit(case["formula"], DATA, family=case["family"]), case)


def test_anova_is_the_likelihood_ratio_with_theta_estimated_in_each_fit():
    fits = [nonparam.fit(f"count ~ {terms}", DATA, family="nb") for terms in ("x", "x + g")]
    assert nonparam.anova(*fits).tables["anova"].LRT[2] == pytest.approx(R["nb_test"], 1e-6)
    assert nonparam.anova(fits[1]).tables["anova"].LRT["g"] == pytest.approx(R["nb_test"], 1e-6)
