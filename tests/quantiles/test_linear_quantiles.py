"""Quantile regression without smooths, against quantreg and against the linear program."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import assert_close, recorded
from scipy import stats
from scipy.optimize import linprog

import nonparam

R = recorded("quantiles")
DATA = pd.DataFrame(R["data"])


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: f"{case['formula']} {case['level']}")
def test_equals_rq(case):
    fit = nonparam.fit(case["formula"], DATA, quantile=case["level"], weights=case["weights"])
    assert_close(fit.params, case["coef"], 1e-9)
    assert fit.deviance == pytest.approx(2 * case["loss"], 1e-10)
    if not case["weights"]:  # rq's AIC does not count the level's scale
        assert fit.aic - 2 == pytest.approx(case["aic"], 1e-10)


def test_errors_are_near_those_of_rq():
    (case,) = (case for case in R["cases"] if case["level"] == 0.43)
    table = nonparam.fit(case["formula"], DATA, quantile=0.43).summary().tables["coefficients"]
    np.testing.assert_allclose(table["Std. Error"], case["se"], rtol=0.25)


@given(st.integers(0, 10**6), st.integers(25, 400), st.floats(0.05, 0.95), st.booleans())
def test_reaches_the_minimum_of_the_linear_program(seed, n, level, is_tied):
    rng = np.random.default_rng(seed)
    x, w = rng.lognormal(size=n), rng.uniform(0.1, 3, n)
    y = x * rng.standard_cauchy(n)
    x, y = (x.round(), y.round()) if is_tied else (x, y)
    columns = np.column_stack((np.ones(n), x, np.eye(n), -np.eye(n)))
    costs, bounds = (
        np.r_[0, 0, level * w, (1 - level) * w],
        [(None, None)] * 2 + [(0, None)] * 2 * n,
    )
    least = linprog(costs, A_eq=columns, b_eq=y, bounds=bounds).fun
    fit = nonparam.fit("y ~ x", {"x": x, "y": y}, weights=w, quantile=level)
    assert fit.deviance == pytest.approx(2 * least, 1e-7)


def test_errors_follow_noise_that_changes_shape():
    """The two groups have one mean absolute error, but very different densities at the median."""
    rng, n = np.random.default_rng(0), 20_000
    y = np.r_[rng.laplace(size=n), rng.uniform(-2, 2, n)]
    fit = nonparam.fit("y ~ 0 + g", {"g": np.repeat(["a", "b"], n), "y": y}, quantile=0.5)
    truth = 0.5 / np.sqrt(n) / np.array([stats.laplace.pdf(0), 1 / 4])
    np.testing.assert_allclose(np.sqrt(np.diag(fit.cov_params())), truth, rtol=0.15)


def test_anova_gives_the_summarys_test_and_rqs_losses():
    small, large = (nonparam.fit(f, DATA, quantile=0.5) for f in ("y ~ x + g", "y ~ x + g + u"))
    t = large.summary().tables["coefficients"].loc["u", "t value"]
    dropped, nested = (nonparam.anova(*fits).tables["anova"] for fits in ([large], [small, large]))
    assert dropped.loc["u", "F value"] == pytest.approx(t**2)
    assert nested.loc[2, "F"] == pytest.approx(t**2)
    assert dropped.loc["u", "Deviance"] == pytest.approx(small.deviance)


def test_counts_and_offsets():
    counts = np.arange(len(DATA)) % 3 + 1
    counted = nonparam.fit("y ~ x + offset(u)", DATA, counts=counts, quantile=0.7)
    copied = nonparam.fit("I(y - u) ~ x", DATA.loc[DATA.index.repeat(counts)], quantile=0.7)
    assert_close(counted.params, copied.params, 1e-9)
    assert_close(counted.cov_params(), copied.cov_params(), 0.1)
