"""The tree of boxes and its lattices, against sums over every pair."""

import numpy as np
import pytest
from scipy.special import log_ndtr, logsumexp

from nonparam.kernel_sums import mixture
from nonparam.kernel_sums.kernels import GAUSSIAN, KERNELS
from nonparam.kernel_sums.mixture import Mixture

SHAPES = {
    "normal": lambda rng, size: 5 * rng.standard_normal(size),
    "cauchy": lambda rng, size: 5 * rng.standard_cauchy(size),
    "sharp edges": lambda rng, size: rng.uniform(-8, 8, size),
    "ties": lambda rng, size: 7.0 * rng.integers(-1, 2, size),
    "sparse": lambda rng, size: 500 * rng.standard_normal(size),
    "clusters": lambda rng, size: rng.normal(size=size) + 300 * rng.integers(0, 12, (size[0], 1)),
    "geometric": lambda rng, size: 2.0 ** rng.integers(-300, 30, size),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("spread", [0, 1.5])
@pytest.mark.parametrize("cumulative", ["-", "+", "--", "-+", "+-", "++", "--+"])
def test_gaussian_sums_are_right_in_relative_terms(shape, spread, cumulative, monkeypatch):
    monkeypatch.setattr(mixture, "_FEWEST", {1: 8, 2: 8, 3: 8})  # lattices even for few targets
    monkeypatch.setattr(mixture, "_FEWEST_PAIRS", 2**14)
    rng, flags = np.random.default_rng(1), tuple(sign == "+" for sign in cumulative)
    x = SHAPES[shape](rng, (3000, len(flags)))
    weights, widths = 10 ** rng.uniform(-6, 6, 3000), np.exp(spread * rng.random(3000))
    targets = np.r_[x[:10], rng.normal(0, 12, (30, len(flags)))]
    u = (targets[:, None] - x) / widths[:, None]
    expected = logsumexp(np.where(flags, log_ndtr(u), -(u**2) / 2).sum(2), b=weights, axis=1)
    actual = Mixture(x, weights, GAUSSIAN, widths, flags).log_sum(targets)
    representable = expected > (-600 if any(flags) else -np.inf)
    np.testing.assert_allclose(actual[representable], expected[representable], 1e-13, 1e-9)


@pytest.mark.parametrize("kernel", [k for k in KERNELS.values() if k.compact], ids=lambda k: k.name)
def test_compact_sums(kernel):
    rng = np.random.default_rng(2)
    x, targets, widths = (
        rng.normal(size=(800, 2)),
        rng.normal(0, 3, (80, 2)),
        rng.uniform(1, 2, 800),
    )
    u = (targets[:, None] - x) / widths[:, None]
    expected = (kernel.shape(u[..., 0]) * kernel.cdf(u[..., 1])).sum(1)
    actual = np.exp(Mixture(x, 1.0, kernel, widths, (False, True)).log_sum(targets))
    np.testing.assert_allclose(actual, expected, atol=1e-11)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_point_can_be_left_out(shape):
    x = SHAPES[shape](np.random.default_rng(3), (400, 2))
    exponents = -((x[:, None] - x) ** 2).sum(2) / 2
    np.fill_diagonal(exponents, -np.inf)
    actual = Mixture(x, 1.0, GAUSSIAN).log_sum(x, leave_out=np.arange(400))
    np.testing.assert_allclose(actual, logsumexp(exponents, axis=1), 1e-13, 1e-9)


def test_many_targets_come_back_in_their_order():
    x = 30 * np.random.default_rng(4).standard_cauchy((20_000, 2))
    expected = logsumexp(-((x[::500, None] - x) ** 2).sum(2) / 2, axis=1)
    np.testing.assert_allclose(Mixture(x, 1.0, GAUSSIAN).log_sum(x)[::500], expected, atol=1e-9)


@pytest.mark.parametrize("cumulative", ["---", "--+", "+++"])
def test_a_lattice_in_space(cumulative):
    rng, flags = np.random.default_rng(5), tuple(sign == "+" for sign in cumulative)
    x = np.r_[rng.normal(0, (1, 2, 3), (9000, 3)), rng.normal(0, 50, (20, 3))]
    targets, weights = rng.normal(0, 5, (6000, 3)), rng.lognormal(0, 2, len(x))
    u = targets[::100, None] - x
    expected = logsumexp(np.where(flags, log_ndtr(u), -(u**2) / 2).sum(2), b=weights, axis=1)
    sums = Mixture(x, weights, GAUSSIAN, 1.0, flags)
    np.testing.assert_allclose(sums.log_sum(targets)[::100], expected, 1e-13, 1e-9)
    assert sums._lattices[1]


@pytest.mark.parametrize("cumulative", ["-", "+", "--", "-+", "+-", "++"])
def test_a_lattice_for_each_of_many_clusters(cumulative):
    rng, flags = np.random.default_rng(6), tuple(sign == "+" for sign in cumulative)
    centres = rng.uniform(0, 300_000, (12, len(flags)))
    x = rng.normal(0, 2, (12_000, len(flags))) + centres.repeat(1000, axis=0)
    targets = x + rng.normal(0, 4, x.shape)
    u = targets[::100, None] - x
    expected = logsumexp(np.where(flags, log_ndtr(u), -(u**2) / 2).sum(2), axis=1)
    sums = Mixture(x, 1.0, GAUSSIAN, 1.0, flags)
    np.testing.assert_allclose(sums.log_sum(targets)[::100], expected, 1e-13, 1e-9)
    assert len(sums._lattices[1]) > 8
