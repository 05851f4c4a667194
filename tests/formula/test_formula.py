import contextlib
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import assert_close

import nonparam
from nonparam import NonparamError
from nonparam.formula.frame import model_frame
from nonparam.formula.parse import parse

i = np.arange(40)
x = 1 + i / 39
y = np.sin(6 * x) + 0.3 * np.cos(2.4 * i * i)
DATA = pd.DataFrame({"x": x, "y": y, "z": np.cos(i), "g": np.tile(["a", "b"], 20)})


@pytest.mark.parametrize(
    ("right", "terms", "intercept"),
    [
        ("a*b + c", "a b c a:b", True),
        ("b:a + a", "a b:a", True),
        ("(a + b + c)^2 - a:c", "a b c a:b b:c", True),
        ("a/b", "a a:b", True),
        ("a + b %in% a", "a a:b", True),
        ("a^2", "a", True),
        ("-1 + a", "a", False),
        ("a + 0", "a", False),
        (". - b", "a c", True),
        (".^2", "a b c a:b a:c b:c", True),
    ],
)
def test_term_algebra_is_rs(right, terms, intercept):
    formula = parse(f"log(y) ~ {right}", ["y", "a", "b", "c"])
    assert " ".join(map(":".join, formula.terms)) == terms
    assert formula.intercept == intercept


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("I(x^2)", x**2),
        ("I(x**2)", x**2),
        ("I(-x^2)", -(x**2)),
        ("I(2^-x)", 2**-x),
        ("I(2^x^2)", 2 ** (x**2)),
        ("log(x, base=2)", np.log2(x)),
        ("np.log(x)", np.log(x)),
        ("I(x %% 0.3 + x %/% 1)", x % 0.3 + x // 1),
        ("I(sin(2*pi*x))", np.sin(2 * np.pi * x)),
        ("I(x > 1.2 & !x > 1.6 | g == 'a')", (x > 1.2) & (x <= 1.6) | (i % 2 == 0)),
        ("I(g %in% c('b', 'q'))", i % 2),
        ("ifelse(g != 'a', x, 0)", x * (i % 2)),
        ("scale(x)", (x - x.mean()) / x.std(ddof=1)),
        ("I(x - median(x))", x - np.median(x)),
        ("pmax(x, 1.5e0)", np.maximum(x, 1.5)),
        ("relevel(g, 'b')", 1 - i % 2),
    ],
)
def test_expressions_follow_r_and_replay_on_new_rows(expression, expected):
    frame = model_frame(f"y ~ {expression}", DATA)
    assert_close(*frame.rows.subsample.x.values(), expected, 1e-14)
    assert_close(*frame.schema.read(DATA[5:8])[0].x.values(), expected[5:8], 1e-14)


@pytest.mark.parametrize(
    "name", ["x.1", "体长", "हिंदी", "नमस्ते", "`body mass`", "`a+b (cm)`", "s", "C", "lambda", "T"]
)
def test_names(name):
    renamed = DATA.rename(columns={"x": name.strip("`")})
    fit = nonparam.fit(f"y ~ s({name}, df=5) + C(g)", renamed)
    assert_close(fit.fitted, nonparam.fit("y ~ s(x, df=5) + factor(g)", DATA).fitted, 1e-12)


@pytest.mark.parametrize("knots", ["c(1.25, 1.5, 1.75)", "[1.25, 1.5, 1.75]", "5:7/4", "mine"])
def test_ways_to_write_knots(knots):
    mine = (1.25, 1.5, 1.75)
    fit = nonparam.fit(f"y ~ bs(x, knots={knots})", DATA)
    assert list(fit._model.frame.terms[0][0].splines.knots[1:-1]) == list(mine)
    for other in ("quantile(x, seq(0.25, 0.75, by=0.25))", "seq(1.25, 1.75, length.out=3)"):
        assert_close(nonparam.fit(f"y ~ bs(x, knots={other})", DATA).fitted, fit.fitted, 1e-12)


def test_the_callers_variables_are_read_once_and_label_the_term():
    degree, shift = 2, 0.5
    data = DATA.assign(h=99.0)
    fits = [nonparam.fit("y ~ locpoly(x, h=h, degree=degree)", data) for h in (0.1, 0.2)]
    assert [fit.tuning.popitem()[0] for fit in fits] == [
        f"locpoly(x, h = {h}, degree = {degree})" for h in (0.1, 0.2)
    ]
    fit = nonparam.fit("y ~ s(log(x - shift), df=4)", DATA)
    shift += 0.25
    assert_close(fit.predict(DATA), fit.fitted, 1e-14)


def test_a_missing_column_never_resolves_to_a_global():
    for formula in ("y ~ s(i)", "y ~ i", "y ~ log(i)", "y ~ s(z, i)"):
        with pytest.raises(NonparamError, match="no column 'i'"):
            nonparam.fit(formula, DATA)
    with pytest.raises(NonparamError, match="outside the data"):
        nonparam.fit("y ~ I(z + i)", DATA)


def test_a_function_that_looks_at_other_rows_is_refused():
    with pytest.raises(NonparamError, match="depends on the other rows"):
        nonparam.fit("y ~ np.cumsum(x)", DATA)


@pytest.mark.parametrize(
    ("formula", "message", "place"),
    [
        ("y ~ s(X)", "no column 'X'. Did you mean 'x'", "X)"),
        ("y ~ . - zz", "no column 'zz'", "zz"),
        ("y ~ s(x, dff=5)", "no argument 'dff'. Did you mean 'df'", "dff=5)"),
        ("y ~ ksmooth(x, bandwidth=1)", "Did you mean 'h'", "bandwidth=1)"),
        ("y ~ ksmoth(x)", "Did you mean 'ksmooth'", "ksmoth(x)"),
        ("y ~ s(x, df=4, df=5)", "given twice", "5)"),
        ("y ~ s(x, df=z)", "must be a constant", "z)"),
        ("y ~ z + s(g)", "g holds text", "s(g)"),
        ("y ~ ksmooth(x, h=0)", "h must be positive", "ksmooth(x, h=0)"),
        ("y ~ s(x", "the formula ends", ""),
        ("y ~ x z", "backticks", "z"),
        ("y ~ x + `z", "never closed", "`z"),
        ("y = x", "Expected '~'", "= x"),
        ("y ~ x | g", r"Expected '\+'", "| g"),
        ("y ~ 2*x", r"inside I\(\)", "2*x"),
        ("y ~ log(s(x))", "is a term", "s(x))"),
        ("y ~ I(1 < x < 2)", "cannot be chained", "< 2)"),
        ("y ~ I(x > 1 and z > 0)", "Write & for and", "and z > 0)"),
        ("y ～ x", "full-width character: type '~'", "～ x"),
        ("y ~ smooth.spline(x)", r"Write s\(x\)", "smooth.spline(x)"),
        ("y ~ x + y", "also a predictor", "y"),
    ],
)
def test_errors_point_at_the_place(formula, message, place):
    with pytest.raises(NonparamError, match=message) as caught:
        nonparam.fit(formula, DATA)
    line, caret = str(caught.value).splitlines()[-2:]
    assert line[caret.index("^") :] == place


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x" + " + x" * 10**5,
        "y ~ " + "(" * 5000 + "x" + ")" * 5000,
        "y ~ I(" + "-" * 5000 + "x)",
        "y ~ I(x" + "+x" * 5000 + ")",
        "y ~ " + "*".join(f"I(x+{k})" for k in range(40)),
        "y ~ (" + "+".join(f"I(x+{k})" for k in range(40)) + ")^40",
        "y ~ bs(x, knots=1:1e12)",
        "y ~ bs(x, 900):bs(z, 900)",
    ],
    ids=range(8),
)
def test_huge_formulas_are_refused_before_the_work(formula):
    with pytest.raises(NonparamError, match="Too many"):
        nonparam.fit(formula, DATA)


def test_long_plain_sums_are_fine():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(700, 601))).add_prefix("v")
    for right in (".", "(.)", " + ".join(wide.columns[1:])):
        assert len(nonparam.fit(f"v0 ~ {right}", wide).params) == 601


WORDS = st.sampled_from(
    [
        "x",
        "z",
        "g",
        "y",
        ".",
        "0",
        "1",
        "2",
        "-1",
        "0.5",
        "1e308",
        "Inf",
        "'a'",
        "TRUE",
        "NULL",
        "pi",
        "np",
        "`x`",
        "q",
        "1:3",
        "c()",
        "c(1.2,1.5)",
        "c('a')",
    ]
)
FUNCTIONS = st.sampled_from(
    [
        "s",
        "te",
        "ksmooth",
        "locpoly",
        "loess",
        "lo",
        "cbind",
        "pmin",
        "knn",
        "poly",
        "fourier",
        "step",
        "cut",
        "hinge",
        "tpower",
        "bs",
        "ns",
        "I",
        "log",
        "factor",
        "offset",
        "scale",
        "c",
        "seq",
        "round",
        "ifelse",
        "quantile",
        "relevel",
        "as.numeric",
        "is.na",
        "mean",
        "np.sum",
    ]
)
KEYWORDS = st.sampled_from(
    [""] * 12
    + [
        f"{k}="
        for k in [
            "df",
            "k",
            "h",
            "knots",
            "by",
            "degree",
            "period",
            "span",
            "lam",
            "spar",
            "kernel",
            "levels",
        ]
    ]
)
OPERATORS = st.sampled_from(
    ["+", "+", "+", "-", "*", ":", "/", "^", "%in%", "%%", "==", "<", "&", "|"]
)
EXPRESSIONS = st.recursive(
    WORDS | st.sampled_from(["x", "z"]),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, OPERATORS, inner),
        st.builds("({})".format, inner),
        st.builds("{}({})".format, FUNCTIONS, inner),
        st.builds("{}(x, {}{})".format, FUNCTIONS, KEYWORDS, inner),
        st.builds("{}({}, {}{}, {}{})".format, FUNCTIONS, inner, KEYWORDS, inner, KEYWORDS, inner),
    ),
    max_leaves=6,
)


@settings(max_examples=600)
@given(EXPRESSIONS | st.text("xyzs()`'\"~+-*^:,=.1 \\\n体\0", max_size=12))
def test_any_formula_gives_a_result_or_our_error(right):
    with contextlib.suppress(NonparamError), warnings.catch_warnings():
        warnings.simplefilter("ignore", nonparam.NonparamWarning)
        fit = nonparam.fit(f"y ~ {right}", DATA)
        assert np.isfinite(fit.fitted).sum() == fit.nobs
        assert str(fit.summary())
