"""The rules behind ``density(bw=...)``."""

import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import SAMPLES, recorded, sample
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.special import eval_hermitenorm, expit, logsumexp

import nonparam
from nonparam import NonparamError, NonparamWarning
from nonparam.data.rows import MemoryRows, Sample, add
from nonparam.densities.bandwidth import RULES, select_bandwidth
from nonparam.densities.ties import find_poles

NORMAL = np.random.default_rng(0).normal(size=2000)
SKEWED = np.random.default_rng(1).gamma(3, size=300)
SHAPES = {
    "normal": NORMAL,
    "cauchy": np.random.default_rng(2).standard_cauchy(2000),
    "rounded": NORMAL.round(),
    "zeros": np.r_[np.zeros(800), NORMAL[800:]],
    "copies": np.repeat(NORMAL[:200], 10),
}
each_rule = pytest.mark.parametrize("rule", RULES)
quiet = pytest.mark.filterwarnings("ignore::nonparam.NonparamWarning")


def make_sample(columns, w=None):
    return Sample({f"x{i}": np.array(x, float) for i, x in enumerate(columns)}, np.empty(0), w)


def choose(rule, *columns, w=None):
    rows = make_sample(columns, w)
    return select_bandwidth(rule, MemoryRows(rows), list(rows.x))


@dataclass
class Partitions:
    """Rows in uneven partitions, with a small pilot that holds the extremes."""

    rows: Sample

    @property
    def count(self):
        return len(self.rows)

    @property
    def subsample(self):
        ends = [pick(x) for x in self.rows.x.values() for pick in (np.argmin, np.argmax)]
        return self.rows.take(np.r_[ends, 0 : self.count : 37])

    def whole(self, method):
        raise NonparamError(f"{method} needs all the rows at once.")

    def total(self, sums):
        parts = np.split(np.arange(self.count), [1, 150, 700, 1900])
        return add([sums(self.rows.take(part)) for part in parts])


@pytest.mark.parametrize("name", SAMPLES)
def test_rules_agree_with_r(name):
    x, expected = sample(name)[0], recorded("binned")[name]["rules"]
    assert choose("nrd0", x) == choose("silverman", x) == pytest.approx(expected["nrd0"], rel=1e-12)
    assert choose("scott", x) == pytest.approx(expected["nrd"], rel=1e-12)
    assert choose("sj", x) == pytest.approx(expected["sj_fine"], rel=1e-3)


def pair_sum(x, order, g):
    v = (x[:, None] - x) / g
    return eval_hermitenorm(order, v) * np.exp(-v * v / 2) / (np.sqrt(2 * np.pi) * g ** (order + 1))


def test_dpi_is_the_unbinned_formula():
    x, n = SKEWED, len(SKEWED)
    scale = min(x.std(ddof=1), np.ptp(np.quantile(x, [0.25, 0.75])) / 1.349)
    psi8 = 105 / (32 * np.sqrt(np.pi) * scale**9)
    psi6 = pair_sum(x, 6, (30 / np.sqrt(2 * np.pi) / (psi8 * n)) ** (1 / 9)).mean()
    psi4 = pair_sum(x, 4, (-6 / np.sqrt(2 * np.pi) / (psi6 * n)) ** (1 / 7)).mean()
    assert choose("dpi", x) == pytest.approx((2 * np.sqrt(np.pi) * psi4 * n) ** -0.2, rel=1e-4)


@pytest.mark.parametrize("rule", ["ucv", "bcv", "mlcv"])
def test_cross_validation_minimises_the_unbinned_score(rule):
    x = np.random.default_rng(3).gamma(3, size=600)
    others = 1 - np.eye(600)
    score = {
        "ucv": lambda h: (pair_sum(x, 0, 2**0.5 * h) - 2 * others * pair_sum(x, 0, h)).mean(),
        "bcv": lambda h: (
            1 / (2 * np.pi**0.5 * 600 * h) + h**4 / 4 * (others * pair_sum(x, 4, 2**0.5 * h)).mean()
        ),
        "mlcv": lambda h: (
            np.log(h) - logsumexp(-0.5 * ((x[:, None] - x) / h) ** 2, 1, others).mean()
        ),
    }[rule]
    best = minimize_scalar(score, bounds=(0.15, 0.8), method="bounded", options={"xatol": 1e-4})
    assert choose(rule, x) == pytest.approx(best.x, rel=5e-3)


@pytest.mark.parametrize("correlation", [0, 0.8])
def test_the_plane_plug_in_is_near_the_normal_optimum(correlation):
    n = 50_000
    x, noise = np.random.default_rng(4).normal(size=(2, n))
    y = correlation * x + np.sqrt(1 - correlation**2) * noise
    ideal = (1 - correlation**2) ** (5 / 12) * (n * (1 + correlation**2 / 2)) ** (-1 / 6)
    assert choose("dpi", x, 50 * y) == pytest.approx([ideal, 50 * ideal], rel=0.06)


def test_the_plane_plug_in_narrows_the_axis_with_the_detail():
    first, second = choose("dpi", NORMAL[:1000], 0.2 * NORMAL[1000:] + np.arange(1000) % 2 * 2)
    assert first / second == pytest.approx(5, rel=0.25)


@quiet
@each_rule
@given(scale=st.sampled_from([1e-9, -3.0, 1e9]), shift=st.floats(-1e4, 1e4))
def test_rules_follow_units_and_ignore_shifts_and_order(rule, scale, shift):
    x = SKEWED[:80]
    assert choose(rule, scale * (x[::-1] + shift)) == pytest.approx(
        abs(scale) * choose(rule, x), rel=1e-6, abs=0
    )


@quiet
@each_rule
def test_only_relative_weights_count(rule):
    w = np.random.default_rng(5).uniform(0.1, 2, 300)
    assert choose(rule, SKEWED, w=np.full(300, 7.0)) == pytest.approx(choose(rule, SKEWED))
    assert choose(rule, SKEWED, w=1e-200 * w) == pytest.approx(choose(rule, SKEWED, w=w))
    faint = choose(rule, np.r_[SKEWED, 3 * SKEWED], w=np.repeat([1, 1e-12], 300))
    assert faint == pytest.approx(choose(rule, SKEWED), rel=5e-3)


@quiet
@pytest.mark.parametrize("rule", ["nrd0", "sj", "dpi", "ucv"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("w", [None, np.random.default_rng(6).exponential(size=2000)])
def test_partitions_do_not_change_a_bandwidth(rule, shape, w):
    for columns in ([SHAPES[shape]], [SHAPES[shape], NORMAL[::-1]]):
        rows = make_sample(columns, w)
        parted = select_bandwidth(rule, Partitions(rows), list(rows.x))
        assert parted == pytest.approx(choose(rule, *columns, w=w), rel=1e-8)


def test_likelihood_refuses_partitions():
    with pytest.raises(NonparamError, match="mlcv"):
        select_bandwidth("mlcv", Partitions(make_sample([NORMAL])), ["x0"])


@pytest.mark.parametrize("rule", ["sj", "dpi", "ucv"])
@pytest.mark.parametrize(
    "spoilt",
    [
        np.r_[NORMAL, 1e4],
        np.r_[NORMAL, 1e30],
        NORMAL.round(1),
        np.r_[NORMAL, np.zeros(3000)],
        np.r_[NORMAL, NORMAL + 1e6],
        np.repeat(NORMAL[:500], 8),
    ],
    ids=["outlier", "sentinel", "rounded", "zeros", "clusters", "copies"],
)
def test_rules_are_sound_on_outliers_and_ties(rule, spoilt):
    assert 0.7 < choose(rule, spoilt) / choose(rule, NORMAL) < 1.45


def test_rounding_never_shows_as_a_comb():
    counts = np.random.default_rng(7).poisson(3, 50_000)
    assert choose("sj", counts) == pytest.approx(0.5)
    assert choose("sj", counts + 1e-12 * np.arange(50_000) % 1e-11) == pytest.approx(0.5)
    assert choose("dpi", counts, np.arange(50_000))[0] == pytest.approx(0.5)


def test_tied_quartiles_fall_back_on_the_sd():
    for rule in ("silverman", "sj"):
        assert choose(rule, np.r_[np.zeros(17), 1, 2, 5]) == pytest.approx(0.5871203)


@pytest.mark.parametrize("x", [np.repeat([1, 2, 3, 4, 5], 6), SHAPES["zeros"]])
@pytest.mark.usefixtures("compiled")
def test_likelihood_names_the_ties_that_drive_it_to_zero(x):
    with pytest.warns(NonparamWarning, match="ties"):
        assert choose("mlcv", x) == choose("sj", x)


def test_a_search_that_ends_on_a_bound_warns():
    with pytest.warns(NonparamWarning, match="no minimum for x0"):
        choose("bcv", [0, 1, 5])


@each_rule
@pytest.mark.parametrize("x", [np.full(7, 0.1), [3.0], [0.3, 0.1 + 0.2]])
def test_constant_data_are_refused(rule, x):
    with pytest.raises(NonparamError, match="x0 is constant"):
        choose(rule, x)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_a_range_too_extreme_to_square_is_refused(scale):
    with pytest.raises(NonparamError, match="Rescale"):
        choose("sj", scale * NORMAL)


@each_rule
@given(st.lists(st.sampled_from([0, 1e-7, 1, 1.5, 2, 40, 1e8]), max_size=40), st.integers(1, 3))
def test_any_varying_data_get_a_positive_width(rule, values, axes):
    x = np.array([0, 1, *values])
    with warnings.catch_warnings(action="ignore", category=NonparamWarning):
        widths = choose(rule, *(np.roll(x, shift) for shift in range(axes)))
    assert np.all((widths > 0) & np.isfinite(widths))


def test_excess_zeros_in_rounded_data_do_not_shrink_the_bandwidth():
    rng = np.random.default_rng(0)
    positive = rng.gamma(2, 2, 210).round(1) + 0.1
    alone, heaped = (
        nonparam.density("~ x", {"x": x}).bandwidth for x in (positive, np.r_[positive, [0] * 90])
    )
    assert heaped == pytest.approx(alone, rel=1e-6)


@pytest.mark.parametrize("n", [1000, 100_000])
@pytest.mark.parametrize("bounds", [(0, 1), None])
def test_poles_at_the_ends_leave_the_middle_its_density(n, bounds):
    v = expit(10 * stats.norm.ppf((np.arange(n) + 0.5) / n))
    estimate = nonparam.density("~ v", {"v": v}, bounds=bounds)
    at = np.array([0.3, 0.5, 0.6])
    truth = stats.norm.pdf(np.log(at / (1 - at)), scale=10) / (at * (1 - at))
    np.testing.assert_allclose(estimate.pdf(at), truth, rtol=0.05)
    assert n * truth[1] * estimate.bandwidth > 5  # rows in a bandwidth, so no needles by chance


@pytest.mark.parametrize("rule", ["sj", "dpi"])
def test_a_pole_beside_another_variable_and_only_a_pole_is_left_out(rule):
    rng = np.random.default_rng(3)
    pole, steep = rng.gamma(0.1, size=2000), rng.exponential(size=2000)
    assert choose(rule, pole) > 0.01
    assert choose(rule, pole, NORMAL)[0] > 0.01
    assert choose(rule, -pole) == pytest.approx(choose(rule, pole))
    rows = MemoryRows(make_sample([steep]))
    assert not find_poles(rows, "x0", select_bandwidth(rule, rows, ["x0"])[0])


def test_an_atom_among_copies_and_a_pole_with_a_heavy_tail():
    copies = np.repeat(NORMAL[:200], 10)
    assert choose("sj", np.r_[copies, np.zeros(900)]) == pytest.approx(choose("sj", copies), 0.01)
    assert choose("sj", np.exp(4 * NORMAL)) < np.exp(4 * 0.675)  # the upper quartile
