"""What every term must do, tested once over the whole table."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import assert_close

import nonparam
from nonparam import NonparamError
from nonparam.terms import TERMS

# Widths and knots are in units of x, which runs from 0 to 1 before it is shifted and scaled.
FIXED = [
    "s(x, df=6)",
    "s(x, df=6, knots=knots)",
    "s(x, df=6, all_knots=TRUE)",
    "s(x, df=5, knots=knots) + g",
    "s(x, df=3.5, knots=knots, period=period)",
    "s(x, z, df=9, all_knots=TRUE)",
    "ksmooth(x, h=h)",
    "ksmooth(x, h=period/2, kernel='box')",
    "ksmooth(x, z, h=period/2)",
    "locpoly(x, h=h)",
    "locpoly(x, h=2*h, degree=2, kernel='tricube')",
    "locpoly(x, h=h) + g",
    "lo(x)",
    "poly(x, 4)",
    "poly(x, z, degree=3)",
    "polym(x, z, degree=2, raw=TRUE)",
    "poly(x, 3, raw=TRUE)",
    "fourier(x, 2, period=period)",
    "step(x, knots=knots)",
    "cut(x, 4)",
    "hinge(x, knots=knots)",
    "tpower(x, knots=knots)",
    "bs(x, knots=knots)",
    "ns(x, knots=knots) * g",
]
# These count rows, so a repeated row is not a doubled weight.
COUNTING = ["loess(x, span=0.5)", "loess(x, z)", "knn(x, k=7)", "locpoly(x, k=25)", "ns(x, 4)"]
CHOSEN = ["s(x)", "ksmooth(x)", "locpoly(x)", "knn(x)", "s(x) + s(z)", "s(x, by=g)", "s(x, z)"]
CHOSEN += ["te(x, z)", "s(x) + s(z) + ti(x, z)", "te(x, z, bs=c('cc', 'cr'), period=period)"]
CHOSEN += ["s(x, bs='ad')", "s(x, z, u)"]
NOT_LINEAR = ["loess(x, span=0.5, robust=TRUE)", "s(x, shape='decreasing')"]
NOT_LINEAR += ["s(x, shape='convex')", "s(x, shape=c('decreasing', 'concave'))"]
ALL = FIXED + COUNTING + CHOSEN + NOT_LINEAR

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(bound|smallest|largest|widest|narrowest|share one scale)"
)
seeds = st.integers(0, 10**6)


def simulate(seed=0, n=80):
    rng = np.random.default_rng(seed)
    x, z = (rng.permutation(n) + rng.uniform(size=n)) / n, rng.uniform(size=n)
    y = np.sin(6 * x) + z * z + 0.2 * rng.normal(size=n)
    g, u = np.tile(["a", "b"], n // 2), rng.uniform(size=n)
    return pd.DataFrame({"x": x, "z": z, "u": u, "g": g, "y": y})


def fit(term, data, shift=0.0, scale=1.0, **options):
    h, period = 0.125 * scale, 1.03 * scale
    knots = shift + scale * np.array([0.205, 0.405, 0.605, 0.805])
    return nonparam.fit(f"y ~ {term}", data, **options)


def tolerance(term):
    """A search settles its tuning to about four digits."""
    return 1e-3 if term in CHOSEN + NOT_LINEAR else 1e-7


def test_every_term_is_here():
    assert {name for term in ALL for name in re.findall(r"(\w\w+|s)\(", term)} == set(TERMS)


@pytest.mark.parametrize("term", ALL)
def test_contract(term):
    data = simulate()
    before = data.copy()
    result = fit(term, data, weights=1 + data.z)
    pd.testing.assert_frame_equal(data, before)
    assert_close(result.predict(data.drop(columns="y")), result.fitted, 1e-9)
    assert_close(result.predict(data[data.g == "b"]), result.fitted[data.g == "b"], 1e-9)
    assert_close(result.residuals, data.y - result.fitted, 1e-12)
    assert result.leverage.sum() == pytest.approx(result.edf, rel=1e-6)

    s, w = result.smoother_matrix(), 1 + data.z.to_numpy()
    assert_close(s @ data.y, result.fitted, 1e-7)
    assert_close(s.sum(axis=1), np.ones(80), 1e-7)
    assert_close(result.equivalent_kernel(data[3:4]), s[3], 1e-9)
    # A backfit's leverages and variances take its kernel smoothers to be symmetric.
    error = 0.1 if term == "locpoly(x, h=h) + g" else 1e-6
    assert_close(result.leverage, s.diagonal(), error)
    assert result.df_residual == pytest.approx(80 - 2 * s.trace() + w @ s**2 @ (1 / w), rel=error)
    if "shape" not in term:  # a monotone term has the standard errors of the free fit
        classical = result.interval(data, variance="constant")
        assert_close(classical.se, result.sigma * np.sqrt(s**2 @ (1 / w)), error)

    widths = [
        (band := result.interval(data, kind=kind)).upper - band.lower
        for kind in ("confidence", "simultaneous", "prediction")
    ]
    assert_close(band.fit, result.fitted, 1e-9)
    assert (widths[0] > 0).all()
    assert (widths[0] < widths[1]).all()
    assert (widths[0] < widths[2]).all()
    assert "AIC" in str(result.summary())
    assert np.ravel(result.plot())[0].get_xlabel()
    assert len(result.plot(kind="diagnostics")) > 4


@pytest.mark.parametrize("term", ALL)
def test_results_are_values(term):
    columns = {name: values.to_numpy(copy=True) for name, values in simulate().items()}
    weights, new = np.ones(80), simulate()[:5]
    result, twin = (fit(term, data, weights=weights) for data in (columns, simulate()))
    expected = twin.interval(new)
    columns["x"][:] = columns["y"][:] = weights[:] = 0
    mine = result.fitted
    mine[:] = 0
    for one in (result, pickle.loads(pickle.dumps(result)), pickle.loads(pickle.dumps(twin))):
        assert_close(one.interval(new), expected, 1e-12)
        assert_close(one.fitted, twin.fitted, 1e-12)
    with pytest.raises(AttributeError):
        result.edf = 3


@pytest.mark.parametrize("term", ALL)
@settings(max_examples=3)
@given(seeds)
def test_row_order(term, seed):
    data = simulate(seed)
    shuffled, original = fit(term, data.sample(frac=1, random_state=seed)), fit(term, data)
    assert_close(shuffled.interval().sort_index(), original.interval(), tolerance(term))


@pytest.mark.parametrize("term", ALL)
@pytest.mark.parametrize(
    ("shift", "scale"), [(0, 1e-9), (-5e8, 1e9), (1.7e9, 86400), (1.7e18, 8.64e13)]
)
@settings(max_examples=2)
@given(seeds)
def test_units_of_x(term, shift, scale, seed):
    data = simulate(seed)
    moved = data.assign(**{name: shift + scale * data[name] for name in "xzu"})
    assert_close(
        fit(term, moved, shift, scale).interval(), fit(term, data).interval(), tolerance(term)
    )


@pytest.mark.parametrize("term", ALL)
@settings(max_examples=2)
@given(seeds)
def test_units_of_y(term, seed):
    data = simulate(seed)
    original, raised = fit(term, data), fit(term, data.assign(y=data.y + 1e9))
    # At 1e9 the response itself is rounded to 1e-7.
    assert_close(raised.fitted - 1e9, original.fitted, max(tolerance(term), 2e-6))
    assert raised.sigma == pytest.approx(original.sigma, rel=max(tolerance(term), 2e-6))
    for unit in (1e-49, 1e49):
        scaled = fit(term, data.assign(y=data.y * unit), weights=np.full(80, unit))
        assert_close(scaled.interval() / unit, original.interval(), tolerance(term))
        assert str(scaled.summary()).count("*") == str(original.summary()).count("*")


@pytest.mark.parametrize("term", FIXED[1:])
@settings(max_examples=3)
@given(seeds)
def test_integer_weights_are_repeated_rows(term, seed):
    data, counts = simulate(seed), np.random.default_rng(seed).integers(1, 4, 80)
    repeated = fit(term, data.loc[data.index.repeat(counts)])
    assert_close(fit(term, data, weights=counts).fitted, repeated.predict(data), 1e-7)


@pytest.mark.parametrize("term", ALL)
@settings(max_examples=2)
@given(seeds)
def test_near_ties_are_ties(term, seed):
    data = simulate(seed)
    data["x"] = (data.x * 23).round() / 23
    near = data.assign(x=data.x + 1e-12 * np.random.default_rng(seed).uniform(size=80))
    assert_close(fit(term, near).fitted, fit(term, data).fitted, max(tolerance(term), 1e-6))


@pytest.mark.parametrize("term", ALL)
@settings(max_examples=2)
@given(seeds)
def test_weights_across_twelve_orders(term, seed):
    data, w = simulate(seed), 10 ** np.random.default_rng(seed).uniform(-6, 6, 80)
    result = fit(term, data, weights=w)
    assert result.leverage.between(-1e-6, 1 + 1e-6).all()
    assert_close(fit(term, data, weights=w * 1e-9).fitted, result.fitted, 10 * tolerance(term))
    if term not in NOT_LINEAR:
        assert_close(result.smoother_matrix().sum(axis=1), np.ones(80), 10 * tolerance(term))


@pytest.mark.parametrize("term", ALL)
def test_missing_rows_and_zero_weights_are_absent_rows(term):
    data = simulate()
    holed = data.assign(x=data.x.mask(data.index == 5), y=data.y.mask(data.index == 6))
    result = fit(term, holed, weights=np.where(data.index == 7, 0, 1.0))
    expected = fit(term, data.drop([5, 6, 7]))
    assert (result.nobs, result.dropped, result.leverage[7]) == (77, 2, 0)
    assert_close(result.fitted, expected.predict(data).mask(data.index.isin([5, 6])), 1e-6)
    assert list(result.predict(holed[4:7]).isna()) == [False, True, False]
    assert result.predict(holed[5:6]).isna().all()
    assert result.interval(data[:0]).shape == (0, 4)


@pytest.mark.parametrize("term", ALL)
def test_a_constant_response_is_reproduced(term):
    result = fit(term, simulate().assign(y=0.1))
    assert_close(result.fitted, np.full(80, 0.1), 1e-12)
    assert_close(result.interval().upper, np.full(80, 0.1), 1e-10)
    assert "Rows used" in str(result.summary())


@pytest.mark.parametrize("term", ALL)
@pytest.mark.parametrize("damage", ["one row", "two rows", "five rows", "constant x", "outlier"])
def test_degenerate_data_give_a_finite_fit_or_our_error(term, damage):
    data = simulate()
    data = {
        "one row": data[:1],
        "two rows": data[:2],
        "five rows": data[:5],
        "constant x": data.assign(x=0.1),
        "outlier": data.assign(x=data.x.mask(data.index == 0, 1e5)),
    }[damage]
    try:
        result = fit(term, data)
    except NonparamError:
        assert damage != "outlier" or "period" in term
    else:
        assert np.isfinite(result.fitted).all()
        assert "Rows used" in str(result.summary())


@pytest.mark.parametrize("term", [term for term in ALL if re.search(r"\bg\b", term)])
def test_an_unseen_level_is_named(term):
    with pytest.raises(NonparamError, match="g has the level 'q'"):
        fit(term, simulate()).predict({"x": [0.5], "g": "q"})
