"""Densities of one variable and of several, against the textbook sums."""

import pickle
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import assert_close
from scipy import stats
from scipy.special import logsumexp

from nonparam import NonparamError, NonparamWarning, density
from nonparam.data.rows import Sample, add
from nonparam.kernel_sums.kernels import KERNELS

api = import_module("nonparam.api.density")
EVEN = np.arange(40) / 39
SHAPES = {
    "normal": lambda rng, size: rng.standard_normal(size),
    "lognormal": lambda rng, size: rng.lognormal(size=size),
    "cauchy": lambda rng, size: rng.standard_cauchy(size),
    "outlier": lambda rng, size: np.r_[rng.standard_normal(size)[1:], np.full((1, size[1]), 1e7)],
}


def simulated(n=150, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.gamma(2, size=n)
    y, z, w = np.sin(x) + rng.normal(0, 0.4, n), rng.normal(size=n), rng.integers(1, 4, n)
    return pd.DataFrame({"x": x, "y": y, "z": z, "w": w})


def direct(points, targets, sd, kernel="gaussian", weights=None, factors=1.0):
    kernel = KERNELS[kernel]
    widths = np.outer(factors, sd) / kernel.sd
    each = (kernel.pdf((targets[:, None] - points) / widths) / widths).prod(2)
    return np.average(each, axis=1, weights=weights)


def integral(grid):
    values = grid.set_index(list(grid.columns[:-1]))["density"]
    if values.index.nlevels == 2:
        table = values.unstack()
        return np.trapezoid(np.trapezoid(table, table.columns), table.index)
    return np.trapezoid(values, values.index)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_logpdf_is_the_direct_sum_in_the_body_and_the_tails(shape, axes):
    rng = np.random.default_rng(axes)
    points = SHAPES[shape](rng, (4000, axes))
    estimate = density("~ .", pd.DataFrame(points, columns=list("abc"[:axes])))
    targets = np.r_[points[-40:], rng.normal(0, 4, (40, axes)), rng.normal(0, 300, (20, axes))]
    each = stats.norm.logpdf(targets[:, None], points, estimate.bandwidth).sum(2)
    expected = logsumexp(each, axis=1) - np.log(4000)
    np.testing.assert_allclose(estimate.logpdf(targets), expected, 1e-11, 1e-8)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("names", [["x"], ["x", "y"]])
@pytest.mark.parametrize("adaptive", [False, True])
def test_every_kernel_with_weights(kernel, names, adaptive):
    data, sd = simulated(), np.array([0.3, 0.2][: len(names)])
    points, targets = data[names].to_numpy(), simulated(30, seed=1)[names].to_numpy()
    subsample = np.log(direct(points, points, sd, kernel, data.w))
    factors = np.exp((np.average(subsample, weights=data.w) - subsample) / 2) if adaptive else 1.0
    options = {"bw": sd, "kernel": kernel, "weights": "w", "adaptive": adaptive}
    estimate = density("~ " + " + ".join(names), data, **options)
    assert_close(estimate.pdf(targets), direct(points, targets, sd, kernel, data.w, factors), 1e-9)
    shape = KERNELS[kernel]
    below = shape.cdf((targets[:, None] - points) * shape.sd / np.outer(factors, sd)).prod(2)
    assert_close(estimate.cdf(targets), np.average(below, axis=1, weights=data.w), 1e-9)


@pytest.mark.parametrize("weights", [None, "w"])
def test_many_tied_rows_and_targets(weights):
    data = simulated(1500).round(2)
    estimate, x = density("~ x", data, bw=0.2, weights=weights), data.x.to_numpy()
    w = data[weights] if weights else None
    assert_close(estimate.pdf(x), direct(x[:, None], x[:, None], [0.2], weights=w), 1e-9)
    assert_close(estimate.cdf(x), np.average(stats.norm.cdf(x[:, None], x, 0.2), 1, w), 1e-9)


def test_the_box_kernel_counts_a_window_with_its_edges():
    x = np.array([0.0, 1, 1, 2, 3, 7])
    estimate = density("~ x", {"x": x}, bw=2 / np.sqrt(12), kernel="box")
    assert_close(estimate.pdf([1, 1.5, 2, 5]), np.array([4, 3, 4, 0]) / (6 * 2), 1e-12)


def test_a_bandwidth_matrix_agrees_with_scipy():
    data = simulated(60)
    theirs, at = stats.gaussian_kde(data[["x", "y"]].T), np.array([[1, 0.5], [3, -1], [40, 9]])
    ours = density("~ x + y", data, bw=theirs.covariance)
    np.testing.assert_allclose(ours.logpdf(at), theirs.logpdf(at.T), rtol=1e-10)
    np.testing.assert_allclose(ours.bandwidth, theirs.covariance)
    at = np.r_[at, data[["x", "y"]][:1]]
    normal = stats.multivariate_normal(cov=theirs.covariance)
    assert_close(ours.cdf(at), [normal.cdf(t - theirs.dataset.T).mean() for t in at], 1e-8)


OPTIONS = [
    {},
    {"adaptive": True},
    {"kernel": "triweight", "weights": "w"},
    {"bounds": {"x": (0, None)}},
    {"bounds": {"x": (None, 9)}, "bw": 1.5},
    {"bounds": {"x": (0, 9)}, "bw": 9, "adaptive": True},
    {"bounds": {"x": (0, 9)}, "kernel": "biweight"},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_pdf_cdf_quantile_and_sample_tell_one_story(options):
    estimate = density("~ x", simulated(), **options)
    grid = estimate.grid(20_001, (-60, 60) if "bounds" not in options else None)
    assert integral(grid) == pytest.approx(1, abs=1e-5)
    assert integral(grid[:9000]) == pytest.approx(estimate.cdf(grid.x[8999]), abs=1e-5)
    p = [1e-6, 0.1, 0.5, 0.99]
    np.testing.assert_allclose(estimate.cdf(estimate.quantile(p)), p, atol=1e-10)
    assert stats.kstest(estimate.sample(4000, rng=1), estimate.cdf).pvalue > 0.01
    assert estimate.cdf(np.array([-np.inf, np.inf])).tolist() == pytest.approx([0, 1], abs=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        *OPTIONS[:4],
        {"bounds": [(0, 9), (-2, 2.5)], "bw": 1},
        {"bounds": [(0, None), None], "bw": [[0.3, 0.1], [0.1, 0.1]]},
    ],
    ids=str,
)
def test_joint_densities_integrate_to_one_and_match_their_samples(options):
    estimate = density("~ x + y", simulated(), **options)
    assert integral(estimate.grid()) == pytest.approx(1, abs=3e-3)
    draws = estimate.sample(50_000, rng=2)
    share = ((draws.x <= 1) & (draws.y <= 0.7)).mean()
    assert estimate.cdf([1, 0.7])[0] == pytest.approx(share, abs=0.007)


def test_a_sheared_compact_kernel_has_the_covariance_asked_for():
    matrix = np.array([[4.0, -1.2], [-1.2, 1.0]])
    estimate = density("~ x + y", {"x": [0], "y": [0]}, bw=matrix, kernel="biweight")
    grid = estimate.grid(201)
    assert integral(grid) == pytest.approx(1, abs=1e-4)
    assert_close(np.cov(grid.x, grid.y, aweights=grid.density, bias=True), matrix, 1e-4)
    assert_close(estimate.sample(50_000, rng=0).cov(), matrix, 0.02)


def test_the_ends_of_the_quantile_function_are_those_of_the_support():
    data = {"x": [1.0, 2.0]}
    assert density("~ x", data, bw=1).quantile([0, 1]).tolist() == [-np.inf, np.inf]
    assert density("~ x", data, bw=1, bounds=(0, None)).quantile(0) == 0
    box = density("~ x", data, bw=1 / np.sqrt(3), kernel="box")
    assert box.quantile([0, 0.125, 1]) == pytest.approx([0, 0.5, 3])


def test_known_values_on_hard_inputs():
    def at(x, where, **options):
        return density("~ x", {"x": x}, **options).pdf(where)

    assert at(np.full(7, 0.1), 0.1, bw=0.5) == pytest.approx(0.7978846)
    assert at(np.r_[EVEN, 1e5], 0.5, bw=0.1) == pytest.approx(0.9512193)
    assert at([0, 1, 2], [0.5, 9], bw=0.2**0.5, kernel="epanechnikov").tolist() == pytest.approx(
        [0.375, 0]
    )
    assert density("~ x", {"x": [0, 1, 2]}, bw=1).logpdf(50) == pytest.approx(-1154.01755)
    middles = (np.arange(200) + 0.5) / 200
    assert at(middles, 0, bw=0.05) == pytest.approx(0.5)
    assert_close(at(middles, [-0.1, 0, 0.5, 1, 1.1], bw=0.05, bounds=(0, 1)), [0, 1, 1, 1, 0], 1e-9)
    padded, weights = np.r_[EVEN, EVEN + 100], np.repeat([1, 0], 40)
    assert at(padded, 0.5, bw=0.1, weights=weights) == pytest.approx(0.9749997)
    assert at(padded, 0.5, weights=weights) == pytest.approx(at(EVEN, 0.5), rel=1e-9)


@pytest.mark.parametrize("formula", ["~ x", "~ x + y"])
def test_a_grid_is_accurate_or_says_that_it_is_too_coarse(formula):
    estimate = density(formula, {"x": np.r_[EVEN, 1e5], "y": np.r_[EVEN, -1e5]}, bw=0.1)
    assert integral(estimate.grid()) == pytest.approx(1, abs=1e-4)
    with pytest.warns(NonparamWarning, match="too coarse"):
        assert estimate.grid(50).density.min() >= 0
    assert estimate.grid(30, (0, 1)).x.agg(["min", "max"]).tolist() == [0, 1]


def test_a_cauchy_sample_integrates_to_one():
    x = np.random.default_rng(5).standard_cauchy(5000)
    assert integral(density("~ x", {"x": x}).grid()) == pytest.approx(1, abs=1e-6)


FORMULAS = st.sampled_from(["~ x", "~ x + y", "~ x + y + z", "y ~ x"])


@given(FORMULAS, st.integers(0, 99), st.integers(-9, 9), st.sampled_from([0, 1e5]), st.booleans())
def test_units_offsets_and_row_order_do_not_matter(formula, seed, power, offset, adaptive):
    data, scale = simulated(60, seed), 10.0**power
    moved = data.assign(x=(data.x + offset) * scale).sample(frac=1, random_state=seed)
    before, after = (density(formula, d, adaptive=adaptive).pdf(d) for d in (data, moved))
    assert_close(after.sort_index() * (1 if formula == "y ~ x" else scale), before, 1e-7)


@given(FORMULAS, st.integers(0, 99), st.sampled_from(list(KERNELS)), st.booleans())
def test_whole_weights_are_repeated_rows_and_near_ties_are_ties(formula, seed, kernel, adaptive):
    data, options = simulated(60, seed), {"bw": 0.4, "kernel": kernel, "adaptive": adaptive}
    repeated = data.loc[data.index.repeat(data.w)]
    repeated = repeated.assign(x=repeated.x + 1e-12 * (np.arange(len(repeated)) % 3))
    weighted = density(formula, data, weights=data.w * 1e-30, **options)
    assert_close(weighted.pdf(data), density(formula, repeated, **options).pdf(data), 1e-9)


@pytest.mark.parametrize("formula", ["~ t", "~ t + y"])
def test_nanosecond_counts_keep_their_digits(formula):
    i = np.arange(40)
    counts, plain = {"t": 1_700_000_000 * 10**9 + i * 10**9, "y": EVEN}, {"t": i, "y": EVEN}
    axes = formula.count("+") + 1
    actual = density(formula, counts, bw=[3e9, 0.2][:axes]).pdf(counts) * 1e9
    assert_close(actual, density(formula, plain, bw=[3, 0.2][:axes]).pdf(plain), 1e-6)


def test_dates():
    days, start = simulated().x * 30, pd.Timestamp("2020-01-01", tz="Asia/Shanghai")
    dates = start + pd.to_timedelta(days, unit="D")
    estimate = density("~ t", {"t": dates}, bw="10D", bounds=("2020-01-01", None))
    plain = density("~ t", {"t": days}, bw=10, bounds=(0, None))
    assert estimate.bandwidth == pd.Timedelta("10D")
    assert_close(estimate.pdf(dates) * 86_400, plain.pdf(days), 1e-9)
    assert (estimate.quantile(0.3) - start) / pd.Timedelta("1D") == pytest.approx(
        plain.quantile(0.3)
    )
    assert estimate.cdf(estimate.quantile(0.3)) == pytest.approx(0.3)
    assert estimate.sample(5, rng=0).min() >= start == estimate.grid().t[0]
    assert "10 days" in str(estimate.summary())
    assert estimate.plot(xlim=(start, start + pd.Timedelta("9D"))).get_xlabel() == "t"


def test_new_data_keep_their_index_order_and_gaps():
    estimate = density("~ x", simulated())
    values = estimate.pdf(pd.Series([0.9, np.nan, 0.1, 0.9], index=list("abba")))
    assert values.index.tolist() == list("abba")
    assert_close(values, [estimate.pdf(x) for x in (0.9, np.nan, 0.1, 0.9)], 1e-12)
    assert np.isnan(values).tolist() == [False, True, False, False]
    assert len(estimate.pdf([])) == len(estimate.cdf([])) == len(estimate.sample(0)) == 0


def test_labelled_arguments_are_matched_by_name():
    data = simulated()
    estimate = density("~ x + y", data, bw=data[["y", "x"]].cov())
    assert_close(estimate.bandwidth, data[["x", "y"]].cov(), 1e-12)
    assert_close(estimate.pdf(data[["y", "x"]].iloc[0]), estimate.pdf(data[:1]), 1e-12)


def test_bare_values_are_on_the_scale_of_a_transformed_variable():
    estimate = density("~ log(x)", simulated())
    assert estimate.pdf({"x": [np.e]})[0] == pytest.approx(estimate.pdf(1))
    assert_close(estimate.pdf(estimate.grid()), estimate.grid().density, 1e-9)


@pytest.mark.parametrize("formula", ["~ x", "~ x + y", "y ~ x"])
def test_results_pickle_and_stand_apart_from_the_data(formula):
    data = {name: column.to_numpy(float, copy=True) for name, column in simulated().items()}
    estimate = density(formula, data, adaptive=True)
    size, expected = len(pickle.dumps(estimate)), estimate.pdf(simulated())
    data["x"] += 1
    assert len(pickle.dumps(estimate)) < 1.1 * size
    assert pickle.loads(pickle.dumps(estimate)).pdf(simulated()).equals(expected)


def test_the_summary_counts_rows_and_gives_both_widths():
    data = simulated().assign(x=lambda d: d.x.mask(d.index == 5))
    tables = density("~ x", data, bw=0.5, kernel="box", bounds=(0, None)).summary().tables
    assert tables["model"].value[["Rows used", "Rows dropped (missing)"]].tolist() == [149, 1]
    row = tables["variables"].loc["x", ["Bandwidth", "Half-width", "Lower bound"]]
    assert row.tolist() == pytest.approx([0.5, 0.5 * np.sqrt(3), 0])


def test_pictures_show_the_body_of_the_data():
    data = pd.concat([simulated(), pd.DataFrame({"x": [1e5], "y": [-1e5]})])
    estimate = density("~ x", data)
    ax = estimate.plot(color="red")
    assert ax.get_title() == "Not shown: 1 of 151 rows"
    assert data.x.iloc[:-1].max() < ax.get_xlim()[1] < 15
    assert_close(ax.lines[0].get_ydata(), estimate.pdf(ax.lines[0].get_xdata()), 1e-9)
    for kind in ("contour", "image", "persp"):
        assert density("~ x + y", data).plot(kind).get_ylim()[0] > -5
    assert [ax.get_xlabel() for ax in density("~ x + y + z", data).plot()] == ["x", "y", "z"]


def test_highest_density_contours_hold_their_mass():
    ax = density("~ x + y", {"x": [0], "y": [0]}, bw=1).plot(hdr=[0.5, 0.9])
    assert_close(ax.collections[0].levels, np.array([0.1, 0.5]) / (2 * np.pi), 0.01)
    assert {text.get_text() for text in ax.texts} == {"50%", "90%"}


@dataclass(frozen=True)
class Partitioned:
    """Rows that give only sums and a thin subsample."""

    everything: Sample

    @property
    def count(self):
        return len(self.everything)

    @property
    def subsample(self):
        columns = [c for c in (*self.everything.x.values(), self.everything.y) if len(c)]
        ends = [end(column) for column in columns for end in (np.argmin, np.argmax)]
        return self.everything.take(np.union1d(np.arange(0, self.count, 9), ends))

    def whole(self, method):
        raise NonparamError(f"{method} needs all the rows at once.")

    def total(self, sums):
        sums = pickle.loads(pickle.dumps(sums))
        parts = np.split(np.arange(self.count), [1, 40, 300])
        return add([sums(self.everything.take(part)) for part in parts])


@pytest.mark.parametrize("formula", ["~ x", "~ x + y", "y ~ x"])
@pytest.mark.parametrize("options", [{}, {"weights": "w", "bounds": (-3, None)}], ids=str)
def test_partitioned_rows_give_the_same_density(formula, options, monkeypatch):
    data, at = simulated(700), simulated(20, seed=1) * 1.5
    whole, read = density(formula, data, **options), api.model_frame

    def partitioned(*args, **kwargs):
        frame = read(*args, **kwargs)
        return replace(frame, rows=Partitioned(frame.rows.subsample), placement=None)

    monkeypatch.setattr(api, "model_frame", partitioned)
    split = density(formula, data, **options)
    np.testing.assert_allclose(split.logpdf(at), whole.logpdf(at), atol=1e-8)
    assert_close(split.cdf(at), whole.cdf(at), 1e-8)
    if formula == "~ x":
        assert split.quantile(0.3) == pytest.approx(whole.quantile(0.3), abs=1e-8)
    if formula == "y ~ x":
        assert_close(split.mean(at), whole.mean(at), 1e-8)
    assert str(split.summary()) == str(whole.summary())
    assert split.plot().get_xlabel() == "x"
    with pytest.raises(NonparamError, match="adaptive=True needs all"):
        density(formula, data, adaptive=True)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("~ flat", {}, "flat is constant"),
        ("~ gone", {}, "No usable rows"),
        ("~ g", {}, "g holds text"),
        ("~ s(x)", {}, "no smooth terms"),
        ("~ x", {"bw": 1e-200}, "too many to square"),
        ("~ x", {"bw": 0}, "bw must be positive"),
        ("~ x", {"bw": "silvermann"}, "silverman"),
        ("~ x", {"bw": [1, 2]}, "a width for each of 'x'"),
        ("~ x + y", {"bw": {"x": 1}}, "a width for each"),
        ("~ x + y", {"bw": [[1, 2], [2, 1]]}, "positive definite"),
        ("y ~ x", {"bw": [[1, 0.2], [0.2, 1]]}, "not a bw matrix"),
        ("~ x", {"bounds": (1, None)}, "outside bounds"),
        ("~ x", {"bounds": (9, 0)}, "low below high"),
        ("~ x", {"bounds": 0}, "must be a pair"),
        ("~ x", {"bounds": {"y": (0, 1)}}, "bounds names 'y'"),
        ("~ x", {"bounds": (0, 9), "bw": 1e6}, "Too many reflections"),
        ("~ x", {"adaptive": "yes"}, "True or False"),
    ],
)
def test_bad_arguments_are_named(formula, options, message):
    with pytest.raises(NonparamError, match=message):
        density(formula, simulated().assign(flat=0.1, gone=np.nan, g="a"), **options)


@pytest.mark.parametrize(
    ("formula", "call", "message"),
    [
        ("~ x", lambda d: d.quantile(1.5), "probability"),
        ("~ x", lambda d: d.sample(-1), "whole number"),
        ("~ x", lambda d: d.sample(10**12), "Too many draws"),
        ("~ x", lambda d: d.sample(3, rng="a"), "rng must be"),
        ("~ x", lambda d: d.plot("image"), "kind must be"),
        ("~ x", lambda d: d.plot(hdr=True), "two variables"),
        ("~ x + y", lambda d: d.quantile(0.5), "needs one variable"),
        ("~ x + y", lambda d: d.pdf([1, 2, 3]), "a column for each"),
        ("~ x + y", lambda d: d.grid(10**5), "Too many grid nodes"),
    ],
)
def test_bad_requests_are_named(formula, call, message):
    with pytest.raises(NonparamError, match=message):
        call(density(formula, simulated()))
