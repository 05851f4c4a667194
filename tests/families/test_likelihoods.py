"""Each likelihood against scipy's densities, and its derivatives against differences."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

from nonparam._numerics.stirling import polygamma
from nonparam.data.rows import MemoryRows, Sample
from nonparam.families.names import FAMILIES
from nonparam.families.poisson_gamma import PoissonGamma, log_peak, tabulated_log_peak

RESPONSES = {
    "nb": [0.0, 1, 4, 19],
    "tweedie": [0.0, 0.2, 1.5, 7],
    "beta": [0.01, 0.3, 0.6, 0.97],
    "t": [-3.0, 0.4, 1, 9],
    "inverse.gaussian": [0.1, 0.7, 1.5, 7],
    "ordinal": [1.0, 2, 5, 6],
}
ETA, ONES = np.array([0.3, 0.9, 0.5, 1.2]), np.ones(4)


def started(name, link=None):
    y, kind = np.array(RESPONSES[name]), FAMILIES[name]
    return kind(link or kind.links[0]).starting(MemoryRows(Sample({}, y))), y


@pytest.mark.parametrize(("name", "link"), [(n, k) for n in RESPONSES for k in FAMILIES[n].links])
def test_derivatives_are_those_of_the_log_likelihood(name, link):
    (family, y), w = started(name, link), np.array([1, 2, 0.5, 3])

    def slope(function):
        return pytest.approx((function(ETA + 1e-5) - function(ETA - 1e-5)) / 2e-5, 1e-6, 1e-7)

    def curvature(eta):
        return family.curvature(y, eta, family.scores(y, eta, w))

    score = family.scores(y, ETA, w).score
    assert score == slope(lambda eta: family.log_likelihood(y, family.location(eta), w, 1.0))
    assert -curvature(ETA).observed == slope(lambda eta: family.scores(y, eta, w).score)
    assert curvature(ETA).slope == slope(lambda eta: curvature(eta).observed)
    assert family.slope(ETA) == slope(family.mean)
    assert family.bend(ETA) == slope(family.slope)


@pytest.mark.parametrize("name", ["nb", "beta", "t", "inverse.gaussian"])
def test_log_likelihoods_are_scipys(name):
    (family, y), mu = started(name), ETA / 2
    law = family.distribution(mu, ONES, ONES).law
    assert law.mean() == pytest.approx(mu)
    assert law.var() == pytest.approx(family.variance(mu))
    expected = law.logpmf(y) if name == "nb" else law.logpdf(y)
    assert family.log_likelihood(y, mu, ONES, 1.0) == pytest.approx(expected, 1e-12)


@pytest.mark.parametrize("precision", [0.05, 3, 1e4])
def test_the_beta_deviance_is_measured_from_the_likeliest_mean(precision):
    family = replace(started("beta")[0], params=(np.log(precision),))
    y = np.array([1e-9, 0.2, 0.5, 0.999])

    def misfit(logit, value):
        mu = special.expit(logit)
        return -2 * stats.beta.logpdf(value, precision * mu, precision * (1 - mu))

    least = [optimize.minimize_scalar(misfit, bounds=(-20, 20), args=(v,)).fun for v in y]
    assert family.deviance(y, ONES / 2, ONES) == pytest.approx(misfit(0, y) - least, 1e-6, 1e-6)


def test_polygamma_is_scipys():
    x = np.geomspace(1e-6, 1e9, 50)
    for order in (1, 2):
        np.testing.assert_allclose(polygamma(order, x), special.polygamma(order, x), 1e-8)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(-8, 8), st.floats(1.01, 1.99))
def test_the_tweedie_series_is_the_sum_of_all_its_terms(log_rate, power):
    rate, shape, j = np.exp(log_rate), (2 - power) / (power - 1), np.arange(1, 5000)
    counts, amounts = stats.poisson(rate), stats.gamma(j * shape, scale=1 / (rate * shape))
    density = special.logsumexp(counts.logpmf(j) + amounts.logpdf(1))
    assert log_peak(np.array([log_rate]), shape)[0] == pytest.approx(density, 1e-9, 1e-9)
    law = PoissonGamma(np.ones(1), np.array([rate]), shape)
    up_to = counts.pmf(0) + counts.pmf(j) @ amounts.cdf(1.02)
    assert law.ranks(np.array([1.02]))[1][0] == pytest.approx(up_to, 1e-9)
    level = np.array([1 - 0.3 * counts.sf(0)])
    assert law.ranks(law.quantile(level))[1] == pytest.approx(level, 1e-8)


@pytest.mark.parametrize("power", [1.01, 1.2, 1.6, 1.99])
def test_the_table_of_the_tweedie_series_keeps_its_digits(power):
    log_rate, shape = np.linspace(-4, 6, 3000), (2 - power) / (power - 1)
    found = tabulated_log_peak(log_rate, shape)
    np.testing.assert_allclose(found, log_peak(log_rate, shape), 1e-6, 2e-6)


def test_the_tweedie_density_has_unit_mass_and_the_given_mean():
    family, mu = started("tweedie")[0], np.array([1.7])

    def density(y):
        return np.exp(family.log_likelihood(np.array([y]), mu, np.array([2.0]), 1.0)[0])

    assert density(0) + integrate.quad(density, 0, 90)[0] == pytest.approx(1)
    assert integrate.quad(lambda y: y * density(y), 0, 90)[0] == pytest.approx(1.7)
