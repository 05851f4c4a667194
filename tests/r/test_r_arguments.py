import copy
import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from nonparam import NonparamError, r
from nonparam.r._arguments import vector, xy
from nonparam.r._lists import XY

WITH_A_GAP = [
    [1, None, 3],
    np.array([[1], [np.nan], [3]], dtype=np.float32),
    np.ma.array([1, 2, 3], mask=[0, 1, 0]),
    pd.Series([1, pd.NA, 3], dtype="Int64"),
    pd.Series([1, pd.NA, 3], dtype=object),
    pd.DataFrame({"x": [1, np.nan, 3]}),
    pl.Series([1, None, 3]),
    pa.array([1, None, 3]),
]


@pytest.mark.parametrize("values", WITH_A_GAP, ids=lambda values: type(values).__name__)
def test_any_vector_becomes_plain_floats(values):
    array = vector("x", values, finite=False)
    np.testing.assert_array_equal(array, np.array([1, np.nan, 3]), strict=True)
    assert array.flags.carray
    with pytest.raises(NonparamError, match="x has a missing value at position 1"):
        vector("x", values)


def test_plain_floats_are_not_copied():
    values = np.arange(5.0)
    assert vector("x", values) is values


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["a", "b"], "x must hold numbers"),
        (pd.Series(["1.5", "2.5"]), "numbers as text"),
        (pd.Series(["a", "b"], dtype="category"), "categories"),
        (pd.Series(pd.date_range("2020", periods=2)), "nonparam.fit"),
        (np.ones((3, 2)), "one column"),
    ],
)
def test_what_is_not_numbers_is_refused(values, message):
    with pytest.raises(NonparamError, match=message):
        vector("x", values)


def test_x_and_y_come_in_each_of_rs_forms():
    x, y = [1.0, 2.0, 3.0], [5.0, 7.0, 6.0]
    table = {"a": x, "b": y}
    for given in (
        y,
        np.c_[x, y],
        {"y": y, "x": x},
        table,
        pd.DataFrame(table),
        pl.DataFrame(table),
    ):
        np.testing.assert_array_equal(xy(given), [x, y])
    with pytest.raises(NonparamError, match="same length, not 3 and 2"):
        xy(x, y[:2])


def test_a_curve_reads_as_an_r_list():
    curve = pickle.loads(pickle.dumps(XY(np.array([1.0, 2.0]), np.array([0.5, np.nan]))))
    assert list(dict(curve)) == ["x", "y"]
    assert repr(curve) == "$x\n1 2\n\n$y\n0.5 NA"
    with pytest.raises(KeyError, match="'x', 'y'"):
        curve["z"]


X = np.linspace(0, 1, 30)
Y = np.sin(9 * X)


@pytest.mark.parametrize(
    "make",
    [
        *(partial(f, X, Y) for f in (r.lowess, r.ksmooth, r.supsmu, r.loess_smooth)),
        *(partial(f, Y) for f in (r.density, r.bkde, partial(r.locpoly, bandwidth=0.3))),
        lambda: r.smooth_spline(X, Y).predict(X),
        lambda: r.loess("y ~ x", {"x": X, "y": Y}).predict(se=True),
    ],
)
def test_a_list_of_columns_makes_a_data_frame(make):
    result = make()
    for same in (result, pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        frame = pd.DataFrame(same)
        assert list(frame) == list(result)
        for key in list(result)[:2]:
            np.testing.assert_array_equal(frame[key], result[key])
            np.testing.assert_array_equal(pl.DataFrame(same)[key], result[key])
    with pytest.raises(TypeError, match="cannot be changed"):
        result["x"] = 0
    assert result in {result}


@pytest.mark.parametrize(
    "make",
    [
        *(partial(f, X, Y) for f in (r.smooth_spline, r.isoreg, r.kde2d)),
        partial(r.bkde2D, np.c_[X, Y], 0.3),
        partial(r.loess, "y ~ x", {"x": X, "y": Y}),
    ],
)
def test_other_lists_say_that_they_make_none(make):
    for convert in (pd.DataFrame, pd.Series, np.array):
        with pytest.raises(NonparamError, match="makes no table"):
            convert(make())


def test_any_list_with_x_and_y_is_a_curve():
    for result in (r.smooth_spline(X, Y), r.density(Y)):
        np.testing.assert_array_equal(xy(result), [result.x, result.y])
