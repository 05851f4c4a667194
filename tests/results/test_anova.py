"""Comparisons of nested fits. Single term deletions in linear models are in test_linear.py."""

import numpy as np
import pandas as pd
import pytest
from reference import assert_close, floats, recorded, shared

import nonparam
from nonparam import NonparamError

R = recorded("additive")
DATA = pd.DataFrame(R["data"])


@pytest.mark.parametrize("family", R["comparisons"])
def test_sequence_matches_r(family):
    case = R["comparisons"][family]
    fits = [nonparam.fit(formula, DATA, family=family) for formula in case["formulas"]]
    table = nonparam.anova(*fits).tables["anova"]
    assert list(table) == case["columns"]
    np.testing.assert_allclose(table.to_numpy(float), floats(case["table"]), rtol=1e-8)


@pytest.mark.parametrize(("variance", "bound"), [("constant", 1e-6), ("local", 1e-4)])
def test_order_changes_only_signs(variance, bound):
    small, large = (nonparam.fit(formula, DATA) for formula in ("y ~ x", "y ~ s(x) + g"))
    up, down = (
        nonparam.anova(*f, variance=variance).tables["anova"].loc[2]
        for f in ((small, large), (large, small))
    )
    assert down["Df"] == -up["Df"] < 0
    assert down["Pr(>F)"] == up["Pr(>F)"] < bound


def test_dropping_a_term_holds_the_others_smoothness():
    fit = nonparam.fit("y ~ s(x, k=9) + s(u, k=9) + g", DATA)
    lam = fit.tuning["s(x, k = 9)"]["lam"]
    without = nonparam.fit(f"y ~ s(x, k=9, lam={lam}) + g", DATA)
    row = nonparam.anova(fit).tables["anova"].loc["s(u, k = 9)"]
    paid_for_the_choice = 2 * (without.nobs - without.df_residual - without.edf)
    assert_close(row[["RSS", "AIC"]], [without.rss, without.aic + paid_for_the_choice], 1e-9)
    assert row["Df"] == pytest.approx(without.df_residual - fit.df_residual)


@pytest.mark.parametrize("term", ["s(x)", "loess(x)", "s(x, u)"])
def test_a_lone_smoother_is_tested_against_a_constant(term):
    row = nonparam.anova(nonparam.fit(f"y ~ {term}", DATA)).tables["anova"].loc[term]
    assert row["RSS"] == pytest.approx(np.sum((DATA.y - DATA.y.mean()) ** 2))


def test_a_smooth_that_shrinks_to_a_line_is_no_better_than_one():
    data = DATA.assign(y=DATA.x + (-1.0) ** DATA.x.rank(method="first"))
    line, smooth = nonparam.fit("y ~ x", data), nonparam.fit("y ~ s(x, df=2.0001)", data)
    assert nonparam.anova(line, smooth).tables["anova"].iloc[1, -1] > 0.9


def test_refusals():
    counts = nonparam.fit("count ~ x", DATA, family="poisson")
    with pytest.raises(NonparamError, match="one family"):
        nonparam.anova(counts, nonparam.fit("count ~ x + g", DATA))
    with pytest.raises(NonparamError, match="different rows"):
        nonparam.anova(counts, nonparam.fit("count ~ x", DATA[1:], family="poisson"))
    with pytest.raises(NonparamError, match="Keep the intercept"):
        nonparam.anova(nonparam.fit("y ~ 0 + x", DATA))


def test_wage_polynomials():
    """The table in chapter 7 of An Introduction to Statistical Learning."""
    wage = pd.read_csv(shared("Wage.csv"))
    fits = [nonparam.fit(f"wage ~ poly(age, {degree})", wage) for degree in range(1, 6)]
    table = nonparam.anova(*fits).tables["anova"]
    assert table["RSS"].round().tolist() == [5022216, 4793430, 4777674, 4771604, 4770322]
    assert table["F"].tolist()[1:] == pytest.approx([143.5931, 9.8888, 3.8098, 0.8050], abs=5e-5)
