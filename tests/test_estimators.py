import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import norm
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import nonparam
from nonparam import NonparamError
from nonparam.estimators import FormulaRegressor, KernelBayesClassifier, KernelDensity

rng = np.random.default_rng(0)
X = rng.uniform(-3, 3, (300, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 4 + rng.normal(0, 0.2, 300)
FRAME = pd.DataFrame({"body size": X[:, 0], "y": X[:, 1], "g": np.tile(["a", "b"], 150)})


@parametrize_with_checks([FormulaRegressor(), KernelDensity(), KernelBayesClassifier()])
@pytest.mark.filterwarnings("ignore:The data cannot estimate")  # some have more columns than rows
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_default_regressor_finds_curves_in_a_pipeline():
    scores = cross_val_score(make_pipeline(StandardScaler(), FormulaRegressor()), X, Y, cv=3)
    assert scores.min() > 0.93


def test_a_grid_search_chooses_among_formulas():
    formulas = ["x0 + x1", "y ~ s(x0) + poly(x1, 2)", "~ ksmooth(x0, h=1)"]
    search = GridSearchCV(FormulaRegressor(), {"formula": formulas}, cv=3, error_score="raise")
    assert search.fit(X, Y).best_params_ == {"formula": formulas[1]}


@pytest.mark.parametrize("frame", [FRAME, pl.from_pandas(FRAME)], ids=["pandas", "polars"])
def test_frames_keep_their_names_and_factors(frame):
    weights = np.linspace(1, 2, 300)
    regressor = FormulaRegressor().fit(frame, pd.Series(Y, index=range(300, 0, -1)), weights)
    direct = nonparam.fit("z ~ s(`body size`) + s(y) + g", FRAME.assign(z=Y), weights=weights)
    np.testing.assert_allclose(regressor.predict(frame), direct.fitted, atol=1e-8)


def test_bad_input_is_named():
    with pytest.raises(NonparamError, match="TransformedTargetRegressor"):
        FormulaRegressor("log(y) ~ x0").fit(X, Y + 9)
    with pytest.raises(NonparamError, match="NaN in 'g'"):
        FormulaRegressor().fit(FRAME.assign(g=FRAME.g.mask(FRAME.index == 3)), Y)
    with pytest.raises(NonparamError, match="'y' is also a column"):
        FormulaRegressor("y ~ .").fit(FRAME, Y)


def test_the_density_is_the_mean_of_its_kernels():
    expected = norm.pdf(X[:5, None], X, 0.5).prod(axis=2).mean(axis=1)
    estimator = KernelDensity(0.5).fit(X)
    np.testing.assert_allclose(estimator.score_samples(X[:5]), np.log(expected), rtol=1e-8)
    np.testing.assert_array_equal(estimator.sample(4, 1), estimator.sample(4, 1))
    assert estimator.sample(4).shape == (4, 2)


def test_a_grid_search_chooses_a_bandwidth():
    search = GridSearchCV(KernelDensity(), {"bw": [0.01, 0.4, 20]}, cv=3)
    assert search.fit(X).best_params_ == {"bw": 0.4}


@pytest.mark.parametrize("naive", [False, True])
def test_the_classifier_sorts_irises(naive):
    pipeline = make_pipeline(StandardScaler(), KernelBayesClassifier(naive=naive))
    assert cross_val_score(pipeline, *load_iris(return_X_y=True)).mean() > 0.94


def test_priors_follow_scikit_learns_order_of_classes():
    labels = np.tile(["a", "B"], 150)
    for priors in ([0.99, 0.01], {"a": 0.01, "B": 0.99}):
        rule = KernelBayesClassifier(priors=priors).fit(X, labels)
        assert rule.classes_.tolist() == ["B", "a"]
        assert set(rule.predict(X)) == {"B"}


def test_estimators_load_in_another_process():
    fitted = [FormulaRegressor().fit(X, Y), KernelDensity().fit(X)]
    fitted.append(KernelBayesClassifier().fit(X, Y > 1))
    jobs = list(zip(fitted, [(X, Y), (X,), (X, Y > 1)], strict=True))
    code = "import pickle, sys; print(*(e.score(*a) for e, a in pickle.load(sys.stdin.buffer)))"
    output = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(jobs))
    assert [float(word) for word in output.split()] == [each.score(*data) for each, data in jobs]


def test_the_callers_variables_are_seen_through_scikit_learn():
    fish, wiggles = nonparam.datasets.fish(), 5
    scores = [
        cross_val_score(make_pipeline(FormulaRegressor(formula)), fish[["length"]], fish.luminous)
        for formula in ("~ s(length, df=wiggles)", "~ s(length, df=5)")
    ]
    assert scores[0].tolist() == scores[1].tolist()


def test_a_failed_fit_leaves_an_estimator_unfitted():
    fish, model = nonparam.datasets.fish(), FormulaRegressor()
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(fish[["length"]], fish.luminous, np.r_[np.nan, np.ones(229)])
    with pytest.raises(NotFittedError):
        model.predict(fish[["length"]])


@pytest.mark.parametrize(
    "options",
    [
        {"family": "gamma", "link": "log"},
        {"select": True},
        {"scale": "~ x"},
        {"correlation": "ar1(x | id)"},
        {"cluster": "id"},
        {"quantile": 0.9},
    ],
)
def test_the_regressor_takes_the_options_of_fit(options):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": np.tile(np.arange(10.0), 12), "id": np.repeat(np.arange(12), 10)})
    y = np.exp(np.sin(X.x / 2) + rng.normal(0, 0.3, 12)[X.id] + rng.normal(0, 0.2, 120))
    formula = None if "cluster" in options else "~ s(x)"
    regressor = FormulaRegressor(formula).set_params(**options).fit(X, y)
    direct = nonparam.fit("y ~ s(x)", X.assign(y=y), **options)
    np.testing.assert_allclose(regressor.predict(X), direct.fitted)
    np.testing.assert_allclose(regressor.model_.interval(X), direct.interval(X))


@pytest.mark.parametrize("options", [{"quantile": [0.1, 0.9]}, {"cluster": [1, 1, 2]}])
def test_options_that_cannot_suit_a_regressor_are_refused(options):
    with pytest.raises(NonparamError, match=next(iter(options))):
        FormulaRegressor(**options).fit([[1], [2], [3]], [1, 2, 4])
