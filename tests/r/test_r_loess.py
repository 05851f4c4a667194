"""r.loess with R's default statistics and with several predictors, and r.anova."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import assert_close, floats, recorded, sample, thin

import nonparam
from nonparam import NonparamError, NonparamWarning, r

MODELS = {
    "curve": ("y ~ x", {}),
    "line": ("y ~ x", {"span": 0.4, "degree": 1, "trace_hat": "approximate"}),
    "constant": ("y ~ x", {"degree": 0, "family": "symmetric"}),
    "pair": ("y ~ x * z", {}),
    "exact_pair": ("y ~ x + z", {"span": 0.5, "degree": 1, "statistics": "exact"}),
    "robust_pair": ("y ~ x * z", {"family": "symmetric", "normalize": False}),
    "parametric": ("y ~ z * x", {"parametric": "z", "drop_square": [True, False], "enp_target": 9}),
    "direct": (
        "y ~ x * z * u",
        {"parametric": "u", "drop_square": ["x", "u"], "control": r.loess_control("direct")},
    ),
    "triple": ("y ~ x * z * u", {"degree": 1, "control": {"trace.hat": "approximate"}}),
    "four": ("y ~ x + z + u + v", {"span": 1.5, "cell": 0.3}),
}


def frame(name):
    x, y, w = sample(name)
    i = np.arange(1.0, len(x) + 1)
    z, u, v = 100 * np.cos(i * 2.4), np.sin(i * i), np.cos(0.7 * i * i)
    return pd.DataFrame(
        {"x": x, "y": y + z * u / 100, "z": z, "u": u, "v": v, "w": 1.0 if w is None else w}
    )


def model_of(case, data):
    formula, options = MODELS[case]
    return r.loess(formula, data, "w", **options)


@pytest.mark.parametrize("name", recorded("loess"))
@pytest.mark.parametrize("case", MODELS)
def test_rs_numbers(name, case):
    data = frame(name)
    model, at = model_of(case, data), data.iloc[thin(len(data), 4)]
    found = model.predict((at / 2).assign(x=(at.x + data.x.mean()) / 2), se=True)
    actual = {"fitted": model.fitted[thin(len(data), 8)], "fit": found.fit, "se": found.se_fit}
    for key, expected in recorded("loess")[name][case].items():
        assert_close(actual[key] if key in actual else model[key], expected, 1e-9)


@pytest.mark.parametrize("name", recorded("loess"))
def test_anova(name):
    models = [model_of(case, frame(name)) for case in ("line", "pair", "curve")]
    table = r.anova(*models).tables["anova"]
    for key, expected in recorded("loess")[name]["anova"].items():
        np.testing.assert_allclose(floats(table[key]), floats(expected), rtol=1e-8)


def test_anova_of_other_things():
    data = frame("small")
    model = r.loess("y ~ x", data)
    assert "Model 2: loess(formula = y ~ x, span = 0.75)" in repr(r.anova(model, model))
    with pytest.raises(NonparamError, match="two or more"):
        r.anova(model)
    with pytest.raises(NonparamError, match="differ in their responses, rows"):
        r.anova(model, r.loess("y ~ x", data, subset="z > -90"))
    with pytest.raises(NonparamError, match=r"use r\.anova"):
        nonparam.anova(model, model)
    fits = nonparam.fit("y ~ x", data), nonparam.fit("y ~ x + z", data)
    assert repr(r.anova(*fits)) == repr(nonparam.anova(*fits))


@given(st.integers(0, 99), st.sampled_from(["interpolate", "direct"]))
def test_a_quadratic_without_cross_terms_is_reproduced(seed, surface):
    data = pd.DataFrame(np.random.default_rng(seed).normal(size=(80, 3)), columns=[*"xzu"])
    data["y"] = 3 + data.x**2 - 2 * data.z + data.u**2
    for formula, options in (("y - u^2 ~ x * z", {"parametric": "z"}), ("y ~ x * z * u", {})):
        model = r.loess(formula, data, span=0.6, surface=surface, drop_square="z", **options)
        assert_close(model.fitted, model.y, 1e-10)


def test_the_surface_is_continuous_across_cells_of_different_sizes():
    data = frame("skewed")
    model, z = r.loess("y ~ x * z", data, span=0.2), np.linspace(-99, 99, 40)
    cuts = np.unique(model._last.cells.vertices[:, 0])[1:-1] * model.divisor[0]
    x, z = np.repeat(cuts, len(z)), np.tile(z, len(cuts))
    assert_close(
        model.predict({"x": x - 1e-9, "z": z}), model.predict({"x": x + 1e-9, "z": z}), 1e-7
    )


def test_exact_statistics_from_many_blocks_of_rows(monkeypatch):
    data = frame("weighted")
    whole = r.loess("y ~ x * z", data, "w", statistics="exact").predict(se=True)
    for module in ("fits", "surfaces"):
        monkeypatch.setattr(f"nonparam.r._loess_{module}.BLOCK_ENTRIES", 3000)
    parts = r.loess("y ~ x * z", data, "w", statistics="exact").predict(se=True)
    assert_close(pd.DataFrame(parts), pd.DataFrame(whole), 1e-13)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_units_do_not_matter(unit):
    data = frame("weighted")
    scaled = data.assign(x=data.x * unit, u=data.u * unit, w=data.w * unit**2.5)
    fits = [r.loess("y ~ x * u", d, "w", normalize=False).predict(se=True) for d in (data, scaled)]
    assert_close(fits[1].fit, fits[0].fit, 1e-12)
    assert_close(fits[1].se_fit, fits[0].se_fit, 1e-12)


def test_a_predictor_of_two_values_has_no_square():
    data = frame("even").assign(z=np.arange(94) % 2)
    options = {"parametric": "z", "surface": "direct"}
    with pytest.warns(NonparamWarning, match="singular"):
        singular = r.loess("y ~ x * z", data, **options)
    assert_close(
        singular.fitted, r.loess("y ~ x * z", data, drop_square="z", **options).fitted, 1e-12
    )


@pytest.mark.usefixtures("compiled")
def test_loose_vectors_and_matrices():
    data = frame("weighted")
    y = data.y.to_numpy()
    x, z, w = (data[name].to_numpy() for name in "xzw")
    both, expected = np.c_[x, z], r.loess("y ~ x * z", data, "w")
    assert_close(r.loess("y ~ x * z", weights=w).fitted, expected.fitted, 0)
    assert_close(r.loess("y ~ both", weights=w).predict(both[:3]), expected.fitted[:3], 0)
    assert_close(r.loess("y ~ x").predict(x[:3]), r.loess("y ~ x", data).fitted[:3], 0)


def test_a_result_of_two_predictors():
    model = pickle.loads(pickle.dumps(model_of("parametric", frame("even"))))
    assert "parametric = ['z'], drop_square = ['z'])" in repr(model.summary())
    assert model.plot(kind="persp").name == "3d"
    with pytest.warns(NonparamWarning, match="1 of 2 points lie outside"):
        assert model.predict({"x": [0.5, 0.5], "z": [0, 101]}).isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"parametric": True}, "nothing is local"),
        ("y ~ x", {"drop_square": "x"}, "several predictors"),
        ("y ~ x * z", {"drop_square": "x", "degree": 1}, "degree=2"),
        ("y ~ x * z", {"parametric": 2}, "must name some of 'x', 'z'"),
        ("y ~ x * z", {"parametric": "u"}, "one of 'x', 'z'"),
        ("y ~ x * z", {"parametric": [True, False, True]}, "True or False for each"),
        ("y ~ x * z", {"statistics": "rough"}, "'approximate'"),
        ("y ~ ns(x, 3)", {}, "plain predictors"),
        ("y ~ x + offset(z)", {}, "plain predictors"),
        ("y ~ x + w", {}, "w is constant"),
        ("y ~ 1", {}, "from 1 to 4"),
        ("y ~ x + z + u + v + w", {}, "from 1 to 4"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(NonparamError, match=message):
        r.loess(formula, frame("small"), **options)
