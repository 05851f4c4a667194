"""scikit-learn estimators. Each keeps the package's own result, with its summary, in `model_`.

The columns of a frame keep their names and kinds; those of an array are ``x0``, ``x1``, ….
"""

import re
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

import nonparam
from nonparam._numerics.arrays import FloatArray
from nonparam.data import checks
from nonparam.data.columns import Data
from nonparam.errors import NonparamError, listing
from nonparam.formula.syntax import Node, deparse

checks.optional_module("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, DensityMixin, RegressorMixin  # noqa: E402
from sklearn.utils import multiclass, validation  # noqa: E402

__all__ = ["FormulaRegressor", "KernelBayesClassifier", "KernelDensity"]

_ROWS_A_SMOOTH = 10


class FormulaRegressor(RegressorMixin, BaseEstimator):
    """A regression by `nonparam.fit`.

    Parameters
    ----------
    formula
        Such as ``"y ~ s(x0) + x1"``. The left side only names y, and may be left out. By default
        each numeric column with ten distinct values gets ``s()``, given ten rows a column, and the
        others enter linearly.
    family, link, criterion, select, scale, correlation
        As in `nonparam.fit`. Any variables that they name are columns of X.
    cluster
        The name of the column of X that holds each row's group. The default formula leaves it out.
    quantile
        One level, such as 0.9, to predict that quantile of y instead of its mean.

    Examples
    --------
    >>> import nonparam
    >>> fish = nonparam.datasets.fish()
    >>> FormulaRegressor("~ s(length, df=5)").fit(fish[["length"]], fish.luminous).model_
    <Fit: y ~ s(length, df=5), 230 rows, EDF 5>
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: Any = "gaussian",
        link: str | None = None,
        criterion: str | None = None,
        select: bool = False,
        scale: str | None = None,
        correlation: str | None = None,
        cluster: str | None = None,
        quantile: float | None = None,
    ) -> None:
        self.formula = formula
        self.family = family
        self.link = link
        self.criterion = criterion
        self.select = select
        self.scale = scale
        self.correlation = correlation
        self.cluster = cluster
        self.quantile = quantile

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the formula. `sample_weight` holds precision weights."""
        columns = _columns(self, X, fitting=True)
        y = _target(self, y, columns, np.float64)
        if self.quantile is not None and np.ndim(self.quantile):
            raise NonparamError("A regressor takes one quantile. Fit one for each level.")
        if not isinstance(self.cluster, str | None):
            raise NonparamError("cluster must name a column of X, so that it follows the rows.")
        predictors = {name: values for name, values in columns.items() if name != self.cluster}
        left, _, right = str(self.formula or _additive(predictors)).rpartition("~")
        if not re.fullmatch(r"[\w.]*|`[^`]+`", left := left.strip()):
            raise NonparamError(
                f"The left of the formula can only name y, not compute {left}: predictions would "
                "be on another scale. Use scikit-learn's TransformedTargetRegressor."
            )
        response = left.strip("`") or _unused("y", columns)
        if response in columns:
            raise NonparamError(f"{response!r} is also a column of X. Drop it, or rename y.")
        if sample_weight is not None:
            sample_weight = np.asarray(sample_weight)
            validation.assert_all_finite(sample_weight, input_name="sample_weight")
        options = self.get_params(deep=False)
        del options["formula"]
        self.model_ = nonparam.fit(
            f"{_quoted(response)} ~ {right.strip()}",
            {**columns, response: y},
            weights=sample_weight,
            **options,
        )
        return self

    def predict(self, X: Any) -> FloatArray:
        """Give the estimated mean of y, or its `quantile`, at each row."""
        columns = _columns(self, X)
        return np.array(self.model_.predict(columns))


class KernelDensity(DensityMixin, BaseEstimator):
    """The joint density of the columns, by `nonparam.density`.

    Parameters
    ----------
    bw, kernel, bounds, adaptive
        As in `nonparam.density`.

    Examples
    --------
    >>> KernelDensity(bw=1).fit([[0.0], [1.0], [2.0]]).score_samples([[50.0]]).round(3).tolist()
    [-1154.018]
    """

    def __init__(
        self,
        bw: Any = None,
        *,
        kernel: str = "gaussian",
        bounds: Any = None,
        adaptive: bool = False,
    ) -> None:
        self.bw = bw
        self.kernel = kernel
        self.bounds = bounds
        self.adaptive = adaptive

    def fit(self, X: Any, y: Any = None) -> Self:
        """Estimate the density. `y` is ignored."""
        self.model_ = nonparam.density("~ .", _columns(self, X, fitting=True), **self.get_params())
        return self

    def score_samples(self, X: Any) -> FloatArray:
        """Give the log density at each row."""
        columns = _columns(self, X)
        return np.array(self.model_.logpdf(columns))

    def score(self, X: Any, y: Any = None) -> float:
        """Give the log likelihood of the rows."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """Draw rows from the density."""
        validation.check_is_fitted(self, "model_")
        seed = validation.check_random_state(random_state).randint(2**31 - 1)
        return np.array(self.model_.sample(n_samples, seed)).reshape(-1, self.n_features_in_)


class KernelBayesClassifier(ClassifierMixin, BaseEstimator):
    """The Bayes rule on one kernel density a class, by `nonparam.classify`.

    Parameters
    ----------
    bw, kernel, naive
        As in `nonparam.classify`.
    priors
        A probability for each class: a dict, or a sequence in the order of `classes_`.

    Examples
    --------
    >>> rule = KernelBayesClassifier(bw=1).fit([[1], [2], [7], [9]], ["low", "low", "high", "high"])
    >>> rule.predict([[3], [100]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self, bw: Any = None, *, kernel: str = "gaussian", naive: bool = False, priors: Any = None
    ) -> None:
        self.bw = bw
        self.kernel = kernel
        self.naive = naive
        self.priors = priors

    def fit(self, X: Any, y: Any) -> Self:
        """Estimate each class's density."""
        columns = _columns(self, X, fitting=True)
        y = _target(self, y, columns, None)
        multiclass.check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        response = _unused("y", columns)
        data = {**columns, response: pd.Categorical.from_codes(codes, self.classes_)}
        self.model_ = nonparam.classify(f"{response} ~ .", data, **self.get_params())
        return self

    def predict_proba(self, X: Any) -> FloatArray:
        """Give each row's posterior probabilities, in the order of `classes_`."""
        columns = _columns(self, X)
        return np.array(self.model_.predict_proba(columns))

    def predict(self, X: Any) -> Any:
        """Give each row's most probable class."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]


def _columns(estimator: Any, X: Any, fitting: bool = False) -> dict[str, Any]:
    """Check X by scikit-learn's rules, and give its columns under the names that were fitted."""
    if not fitting:
        validation.check_is_fitted(estimator, "model_")
    if hasattr(X, "columns"):
        validation.validate_data(estimator, X, reset=fitting, skip_check_array=True)
        data = Data(X)
        if gaps := [name for name in data.keys if np.isnan(data.column(name).values).any()]:
            raise NonparamError(f"X holds NaN in {listing(gaps)}. Drop or impute those rows first.")
        values = [X[key] for key in data.keys.values()]
    else:
        rules = {"dtype": np.float64, "ensure_min_samples": 2 if fitting else 1}
        values = list(validation.validate_data(estimator, X, reset=fitting, **rules).T)
    names = getattr(estimator, "feature_names_in_", [f"x{j}" for j in range(len(values))])
    return dict(zip(names, values, strict=True))


def _target(estimator: Any, y: Any, columns: Mapping[str, Any], dtype: Any) -> Any:
    if y is None:
        raise NonparamError(f"{estimator} requires y to be passed, but the target y is None.")
    try:
        y = validation.column_or_1d(y, dtype=dtype, warn=True)
    except ValueError as error:
        raise NonparamError(f"y must be one column, of numbers for a regressor: {error}") from None
    validation.assert_all_finite(y, input_name="y")
    validation.check_consistent_length(y, *columns.values())
    return y


def _additive(columns: Mapping[str, Any]) -> str:
    """Write the default formula: a smooth of each column that can bear one."""
    data, terms = Data(columns), []
    for name in columns:
        column = data.column(name)
        smooth = (
            column.variable.kind != "factor"
            and len(column.values) >= _ROWS_A_SMOOTH * len(columns)
            and len(pd.unique(column.values)) >= _ROWS_A_SMOOTH
        )
        terms.append(f"s({_quoted(name)})" if smooth else _quoted(name))
    return " + ".join(terms)


def _quoted(name: str) -> str:
    return deparse(Node("name", name, 0), top=False)


def _unused(name: str, columns: Mapping[str, Any]) -> str:
    return _unused(f"{name}_", columns) if name in columns else name
