"""Derivatives and simultaneous bands in the pictures of fits and of terms."""

import numpy as np
import pandas as pd
import pytest

import nonparam

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.random(300), "u": RNG.random(300), "g": np.tile(["a", "b"], 150)})
DATA["y"] = np.sin(4 * DATA.x) + DATA.u**2 + RNG.normal(0, 0.2, 300)
MODELS = [("y ~ s(x, df=5)", "fit"), ("y ~ s(x, df=5) + s(u, df=4) + g", "terms")]


@pytest.mark.parametrize(("formula", "kind"), MODELS)
def test_a_slope_is_that_of_the_curve_drawn(formula, kind):
    fit = nonparam.fit(formula, DATA)
    x, y = np.ravel(fit.plot(kind))[0].lines[-1].get_data()
    ax = fit.plot(kind, deriv=1, wrt="x")
    assert ax.get_ylabel().startswith("Slope of")
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), np.gradient(y, x), atol=0.01)


@pytest.mark.parametrize("deriv", [0, 1])
@pytest.mark.parametrize(("formula", "kind"), MODELS)
def test_a_simultaneous_band_holds_the_pointwise_one(formula, kind, deriv):
    fit = nonparam.fit(formula, DATA)
    pointwise, simultaneous = (
        np.ravel(fit.plot(kind, band=band, deriv=deriv))[0].collections[0].get_paths()[0]
        for band in (True, "simultaneous")
    )
    inside = (pointwise.vertices[:, 0] > DATA.x.min()) & (pointwise.vertices[:, 0] < DATA.x.max())
    assert simultaneous.contains_points(pointwise.vertices[inside]).all()
    assert not pointwise.contains_points(simultaneous.vertices[inside]).any()


def test_the_slope_of_a_surface_is_named_as_one():
    ax = nonparam.fit("y ~ te(x, u, k=4)", DATA).plot("terms", deriv=1, wrt="u")
    assert ax.get_title() == "Slope of te(x, u, k = 4) along u"
