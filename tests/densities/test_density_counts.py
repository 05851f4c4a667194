"""Counted rows give what the rows written out give."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from nonparam import NonparamError, classify, density
from nonparam.densities.bandwidth import RULES

SHAPES = {
    "smooth": lambda rng, n: rng.gamma(3, size=n),
    "rounded": lambda rng, n: rng.normal(0, 5, n).round(),
    "zeros": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.7),
    "pole": lambda rng, n: rng.gamma(0.15, size=n),
}


def both(shape="smooth", most=3, n=300):
    rng = np.random.default_rng(1)
    x, k = SHAPES[shape](rng, n), rng.integers(0, most + 1, n)
    columns = {"x": x, "y": x + rng.normal(size=n), "w": rng.lognormal(size=n), "k": k}
    table = pd.DataFrame(columns).assign(g=rng.choice(list("ab"), n), f=rng.choice(list("uvw"), n))
    return table, table.loc[table.index.repeat(k)]


@pytest.mark.filterwarnings("ignore::nonparam.NonparamWarning")
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("formula", "weights", "most"), [("~ x", None, 3), ("~ x + y", "w", 20)])
def test_bandwidths(rule, shape, formula, weights, most):
    table, rows = both(shape, most)
    counted = density(formula, table, bw=rule, weights=weights, counts="k")
    written = density(formula, rows, bw=rule, weights=weights)
    np.testing.assert_allclose(counted.bandwidth, written.bandwidth, rtol=1e-6)


@pytest.mark.parametrize("formula", ["~ x", "~ x + y", "y ~ x"])
@pytest.mark.parametrize(
    "options", [{}, {"adaptive": True}, {"weights": "w", "bounds": (-9, None)}]
)
def test_densities(formula, options):
    table, rows = both()
    counted = density(formula, table, counts="k", **options)
    written = density(formula, rows, **options)
    assert counted.nobs == len(rows)
    assert str(counted.summary()) == str(written.summary())
    np.testing.assert_allclose(counted.logpdf(table), written.logpdf(table), atol=1e-7)
    np.testing.assert_allclose(counted.cdf(table), written.cdf(table), atol=1e-8)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(("formula", "naive"), [("g ~ x + y", False), ("g ~ x + f", True)])
def test_classifiers(formula, naive, weights):
    table, rows = both()
    counted = classify(formula, table, naive=naive, weights=weights, counts="k")
    written = classify(formula, rows, naive=naive, weights=weights)
    assert str(counted.summary()) == str(written.summary())
    np.testing.assert_allclose(counted.predict_proba(table), written.predict_proba(table), 1e-7)


def test_counts_too_large_to_write_out():
    x = np.arange(-40, 41) / 10
    table = {"x": x, "k": np.round(1e12 * np.exp(-(x**2) / 2))}
    estimate = density("~ x", table, counts="k")
    assert estimate.bandwidth == pytest.approx(0.05, 1e-5)  # half of x's step, to its grain
    assert estimate.pdf(0.0) == pytest.approx(
        np.average(norm.pdf(x, 0, estimate.bandwidth), weights=table["k"])
    )
    with pytest.raises(NonparamError, match="whole numbers"):
        density("~ x", table, counts=x**2)


def test_partitioned_counts():
    dd = pytest.importorskip("dask.dataframe")
    table, rows = both("zeros")
    counted = density("~ x", dd.from_pandas(table, 3), counts="k")
    np.testing.assert_allclose(counted.pdf([0, 1.0]), density("~ x", rows).pdf([0, 1.0]), 1e-7)
