import numpy as np
from scipy import stats

from nonparam.families.distributions import counts
from nonparam.families.poisson_gamma import PoissonGamma


def test_quantiles_of_huge_counts_come_at_once():
    """Far extrapolation under a log link gives such means."""
    mean, theta = np.array([20, 1e12, 1e20, 1e120]), 3
    found = counts(mean, mean / theta).quantile(np.full(4, 0.9))
    assert found[0] == stats.nbinom(theta, theta / (theta + 20)).ppf(0.9)
    np.testing.assert_allclose(found[1:] / mean[1:], stats.gamma(theta).ppf(0.9) / theta, 1e-6)


def test_a_sum_of_countless_amounts_is_its_mean():
    mean = np.array([1e80])
    found = PoissonGamma(mean, np.array([1e40]), 1.0).quantile(np.array([0.9]))
    np.testing.assert_allclose(found, mean, 1e-6)
