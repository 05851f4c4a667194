"""r.bs, r.ns and r.poly."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import SAMPLES, assert_close, recorded, sample, thin

from nonparam import NonparamError, NonparamWarning, r


@pytest.mark.parametrize("name", SAMPLES)
def test_rs_matrices(name):
    x, y, _ = sample(name)
    beyond, expected = x.min() + np.ptp(x) * np.array([-0.1, 0.3, 1.2]), recorded("toolbox")[name]
    bases = {
        "bs": r.bs(x, df=6, warn_outside=False),
        "bs_knots": r.bs(x, knots=x.mean(), degree=2, intercept=True, warn_outside=False),
        "ns": r.ns(x, df=4),
        "ns_inner": r.ns(x, df=3, intercept=True, Boundary_knots=np.quantile(x, [0.1, 0.9])),
        "poly": r.poly(x, 4),
        "raw": r.poly(x, 3, raw=True),
        "pair": r.poly(x, y, degree=3),
    }
    for case, basis in bases.items():
        new = basis.predict(np.c_[beyond, 0:3] if case == "pair" else beyond)
        for key, matrix in (("values", basis), ("new", new)):
            assert_close(matrix.ravel()[thin(matrix.size, 20)], expected["bases"][case][key], 1e-10)
    assert_close(bases["bs"].knots, expected["knots"], 1e-14)
    for key, values in expected["coefs"].items():
        np.testing.assert_allclose(bases["poly"].coefs[key], values, rtol=1e-10)


@given(st.integers(0, 99), st.integers(1, 8))
def test_polynomials_are_orthonormal_and_replay_from_their_coefs(seed, degree):
    x = 2000 + np.random.default_rng(seed).normal(size=50)
    basis = r.poly(x, degree)
    assert_close(basis.T @ basis, np.eye(degree), 1e-9)
    assert_close(r.poly(x[:2], degree, coefs=basis.coefs), basis[:2], 1e-12)


def test_a_spline_replays_from_its_attributes():
    x, _, _ = sample("small")
    basis = r.bs(np.append(x, np.nan), df=6)
    assert np.isnan(basis[-1]).all()
    again = r.bs(x[3], knots=basis.knots, Boundary_knots=basis.Boundary_knots)
    assert_close(again, basis[3:4], 1e-14)
    with pytest.warns(NonparamWarning, match="1 of 2 points lie beyond"):
        assert basis.predict([10, 99]).knots is basis.knots


@pytest.mark.parametrize("make", [r.bs, r.ns, r.poly])
def test_a_basis_is_a_matrix(make):
    x, y, _ = sample("small")
    basis = make(pd.Series(x), 4)
    for same in (pickle.loads(pickle.dumps(basis)), copy.deepcopy(basis), basis.copy()):
        assert_close(same.predict(x), basis, 0)
    for plain in (basis[:3], 2 * basis, basis.T @ basis, basis.mean(axis=0), np.c_[y, basis]):
        assert type(plain) is np.ndarray
    assert isinstance(basis.sum(), float)
    assert list(pd.DataFrame(basis, columns=basis.colnames)) == ["1", "2", "3", "4"]


def test_several_variables_have_rs_columns():
    table = pd.DataFrame({"a": [1, 2, 3, 4], "b": [1, 4, 5, 6]})
    basis = r.poly(table, 2)
    assert basis.colnames == ["1.0", "2.0", "0.1", "1.1", "0.2"]
    assert basis.degree.tolist() == [1, 2, 1, 2, 2]
    assert_close(r.poly(table.a, table.b, degree=2, coefs=basis.coefs), basis, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: r.bs([1, 2, 3], df=2), "at least 3"),
        (lambda: r.bs([1, 2, 3], knots=[7]), "outside the range"),
        (lambda: r.bs([1, 2, np.inf]), "infinite"),
        (lambda: r.ns([np.nan]), "no usable rows"),
        (lambda: r.ns([2, 2]), "constant"),
        (lambda: r.poly([1, 2, 2], 2), "3 distinct values"),
        (lambda: r.poly([1, 2, np.nan], 1), "missing value"),
        (lambda: r.poly([1, 2, 3], [1, 2], degree=1), "same length"),
        (lambda: r.poly([1, 2], 3, coefs=r.poly([1, 2, 3], 2).coefs), "degree 3"),
        (lambda: r.poly([1, 2, 3], [1, 4, 2]).predict([1, 2]), "2 column"),
        (lambda: r.poly(np.arange(20) * 1e12, 15), "Rescale"),
        (lambda: r.poly(np.ones((5, 20)), 9), "Too many columns"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(NonparamError, match=message):
        call()
