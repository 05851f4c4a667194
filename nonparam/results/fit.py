"""The result of every regression."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.progress import showing
from nonparam.data import checks
from nonparam.data.columns import is_partitioned
from nonparam.data.dask import map_partitions
from nonparam.data.rows import Sample
from nonparam.errors import NonparamError
from nonparam.formula.schema import Placement, Schema
from nonparam.inference import intervals, predictive
from nonparam.inference.model import FittedModel
from nonparam.inference.question import Question, each_term
from nonparam.results import coefficients, random_tables, settings
from nonparam.results.fit_summary import summarise
from nonparam.results.other_names import OTHER_NAMES
from nonparam.tables import Summary
from nonparam.tables.files import Destination
from nonparam.tables.limits import with_limits

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_MATRIX_CELLS = 10**8


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted regression, whatever the smoother. `nonparam.fit` makes it.

    Below, S is the smoother matrix, which turns the response into the fitted values. Results with
    a value a row are on the caller's index, with NaN in dropped rows. For a Dask frame they are
    lazy.

    Examples
    --------
    >>> import nonparam
    >>> fit = nonparam.fit("luminous ~ s(length, df=5)", nonparam.datasets.fish())
    >>> round(fit.edf, 8), fit.nobs
    (5.0, 230)
    """

    _model: FittedModel

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
        return self._model.frame.formula

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._model.frame.rows.count

    @property
    def dropped(self) -> int:
        """The number of rows dropped for missing values."""
        return self._model.frame.dropped

    @property
    def edf(self) -> float:
        """The effective degrees of freedom, tr S."""
        return float(self._model.solution.edf)

    @property
    def df_residual(self) -> float:
        """The residual degrees of freedom, n − 2 tr S + tr SSᵀ."""
        return float(self._model.df_residual)

    @property
    def rss(self) -> float:
        """The weighted sum of squared residuals."""
        return self._model.totals.rss

    @property
    def deviance(self) -> float:
        """The deviance, which for the Gaussian family is `rss`."""
        return self._model.totals.deviance

    @property
    def sigma(self) -> float:
        """The residual standard error, √(`rss` / `df_residual`); with AR(1) errors, that of gls."""
        return self._model.sigma

    @property
    def r_squared(self) -> float:
        """The share of the deviance that is explained: R² for the Gaussian family."""
        return self._model.explained

    @property
    def gcv(self) -> float:
        """Generalised cross-validation, (`deviance` / n) / (1 − `edf` / n)²."""
        return float(self._model.gcv)

    @property
    def loocv(self) -> float:
        """The mean squared error (or deviance) of predicting each row from the others."""
        return self._model.loocv

    @property
    def aic(self) -> float:
        """R's AIC. It counts `edf` coefficients, or n − `df_residual` if smoothness was chosen."""
        return self._model.aic

    @property
    def params(self) -> pd.Series:
        """The coefficients: the unpenalised ones under R's names, then each smooth's."""
        return coefficients.params(self._model)

    @property
    def family_params(self) -> dict[str, Any]:
        """The family's own parameters: `theta`, `power`, `cut_points`, `dispersion` and so on."""
        return self._model.family.named_params(self._model.dispersion)

    @property
    def tuning(self) -> dict[str, dict[str, Any]]:
        """By a smooth or basis term's label: `df`, `lam`, `spar`, `k`, `h`, `span` or `knots`."""
        return coefficients.tuning(self._model)

    @property
    def variances(self) -> pd.DataFrame:
        """The `variance`, `sd` and any `corr` or `rho`: of each random effect, and of the noise."""
        return random_tables.variances(self._model)

    @property
    def random_effects(self) -> dict[str, pd.DataFrame]:
        """By the name of each grouping, the predicted effects: a row a level."""
        return random_tables.effects_by_group(self._model)

    @property
    def fitted(self) -> pd.Series:
        """The fitted values, on the scale of the response."""
        return self._per_row("fitted", self._model.mean, self._model.mean_at)

    @property
    def residuals(self) -> pd.Series:
        """The response minus `fitted`."""
        return self._per_row("residuals", self._model.residuals, self._residuals_at)

    @property
    def leverage(self) -> pd.Series:
        """The diagonal of S."""
        return self._per_row("leverage", self._model.leverage, _zeros)

    @checks.instead(
        **dict.fromkeys(("se", "se_fit", "interval"), "interval(newdata), which has se")
    )
    def predict(
        self,
        newdata: Any = None,
        *,
        deriv: int = 0,
        type: str = "response",
        terms: Any = None,
        wrt: str | None = None,
    ) -> Any:
        """Evaluate the fit.

        Parameters
        ----------
        newdata
            A frame or a dict; for a model of one column, also a number or an array. By default,
            the rows that were fitted.
        deriv
            The order of the derivative, from 0 to 3.
        type
            ``"response"``, ``"link"``, or ``"terms"`` for each term's share of the link. An ordinal
            model's response is the expected level, and ``"probs"`` gives the chance of each.
        terms
            A term, such as ``"s(x)"`` whatever its options, or a list to add up. This gives their
            centred share of the link, and `newdata` needs only their predictors.
        wrt
            The predictor that `deriv` is along, if there are several.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            A value a row, NaN where a predictor is missing; for ``"terms"``, a column a term.

        Examples
        --------
        >>> import nonparam
        >>> line = {"x": [0, 1, 2, 3, 4], "y": [1, 3, 5, 7, 9]}
        >>> nonparam.fit("y ~ s(x, df=3)", line).predict([0.5, 6]).round(6).tolist()
        [2.0, 13.0]
        """
        model = self._model
        if checks.one_of("type", type, ("response", "link", "terms", "probs")) == "probs":
            if deriv or terms is not None or wrt is not None:
                raise NonparamError('type="probs" takes no deriv, terms or wrt. Use type="link".')
            return self._evaluate(newdata, model.frame.schema, partial(predictive.chances, model))
        if type != "terms":
            question = Question.of(model, terms, deriv, wrt, type)
            return self._evaluate(newdata, question.schema, question.predict)
        questions = each_term(model, terms, deriv, wrt)
        schema = model.frame.schema if terms is None else Question.of(model, terms).schema
        return self._evaluate(newdata, schema, partial(_terms, questions))

    def interval(
        self,
        newdata: Any = None,
        *,
        kind: str = "confidence",
        level: float = 0.95,
        deriv: int = 0,
        variance: str = "local",
        type: str = "response",
        terms: Any = None,
        wrt: str | None = None,
    ) -> pd.DataFrame:
        """Give the fit with its standard error and a band.

        Parameters
        ----------
        newdata
            As for `predict`.
        kind
            ``"confidence"`` covers the true curve at each point, ``"simultaneous"`` at all points
            at once, and ``"prediction"`` covers a new observation.
        level
            The intended coverage.
        deriv
            The order of the derivative.
        variance
            ``"local"`` estimates how the noise varies and allows for the smoother's bias.
            ``"constant"`` gives the classical band, which does neither, and ``"bayesian"``
            mgcv's, which allows for the average bias.
        type
            ``"response"``, or ``"link"`` for the scale of the linear predictor.
        terms, wrt
            As for `predict`.

        Returns
        -------
        pandas.DataFrame
            The columns `fit`, `se`, `lower` and `upper`.

        Examples
        --------
        >>> import nonparam
        >>> fit = nonparam.fit("luminous ~ s(length)", nonparam.datasets.fish())
        >>> list(fit.interval([10, 15], kind="simultaneous"))
        ['fit', 'se', 'lower', 'upper']
        """
        question = Question.of(self._model, terms, deriv, wrt, type)
        across = self._across(newdata, kind)
        compute = partial(
            intervals.interval, question, kind=kind, level=level, variance=variance, across=across
        )
        if kind == "prediction":
            return self._evaluate(newdata, self._model.response_schema, compute, weights=True)
        return self._evaluate(newdata, question.schema, compute)

    def quantile(self, p: Any, newdata: Any = None, *, variance: str = "local") -> pd.DataFrame:
        """Estimate quantiles of the response, from the fitted family.

        Parameters
        ----------
        p
            A probability, or several.
        newdata
            As for `predict`. Without the model's weights, each row has their average.
        variance
            With ``"local"`` the dispersion follows the residuals from row to row, and Gaussian
            noise takes their shape. ``"constant"`` gives the family's textbook distribution.

        Returns
        -------
        pandas.DataFrame
            A row a target, and a column a probability.

        Examples
        --------
        >>> import nonparam
        >>> counts = {"y": [2, 5, 3, 4, 6, 4]}
        >>> nonparam.fit("y ~ 1", counts, family="poisson").quantile([0.1, 0.9]).loc[0].tolist()
        [2.0, 7.0]
        """
        levels = predictive.check_probabilities(p)
        compute = partial(predictive.quantiles, self._model, levels, variance)
        return self._evaluate(newdata, self._model.response_schema, compute, weights=True)

    def contrast(
        self,
        newdata: Any,
        reference: Any,
        *,
        type: str = "response",
        kind: str = "confidence",
        level: float = 0.95,
        variance: str = "local",
    ) -> pd.DataFrame:
        """Give the difference between two settings of the predictors, with a band and a test.

        A column that one side names is the same on the other. A predictor that neither names is
        averaged over the fitted rows.

        Parameters
        ----------
        newdata, reference
            Frames or dicts, with as many rows or with one; for a model of one column, also numbers.
        type
            The difference in the ``"response"`` or in the ``"link"``, or the exponential of the
            latter: an odds or rate ``"ratio"``.
        kind
            ``"confidence"``, or ``"simultaneous"`` for a band and p-values that hold at all the
            rows at once.
        level, variance
            As for `interval`.

        Returns
        -------
        pandas.DataFrame
            The columns `fit`, `se`, `lower`, `upper` and `p-value`. What the data cannot estimate
            is NaN, with a warning.

        Examples
        --------
        >>> import nonparam
        >>> wages = nonparam.datasets.wages()
        >>> fit = nonparam.fit("I(wage > 120) ~ s(age) + education", wages, family="binomial")
        >>> odds = fit.contrast({"age": [30, 40, 50]}, {"age": 30}, type="ratio")
        >>> list(odds), float(odds.fit[0])
        (['fit', 'se', 'lower', 'upper', 'p-value'], 1.0)
        """
        from nonparam.inference.contrast import contrast

        new, base, placement = settings.read_pair(self._model.frame.schema, newdata, reference)
        with showing(True):
            return placement.frame(contrast(self._model, new, base, type, kind, level, variance))

    def survival(self, times: Any, newdata: Any = None, *, level: float | None = None) -> Any:
        """Give the probability of outliving some times, by a Cox model.

        Parameters
        ----------
        times
            One time or several. After the last follow-up, survival is unknown and NaN.
        newdata
            As for `predict`, with the columns of any ``strata()``.
        level
            The coverage of a pointwise band, if one is wanted.

        Returns
        -------
        pandas.DataFrame
            A row a target, and a column a time. With `level` there is such a table under each of
            `fit`, `se`, `lower` and `upper`.

        Examples
        --------
        >>> import nonparam
        >>> data = {"t": [2, 3, 5, 7, 8, 9], "died": [1, 1, 0, 1, 1, 0], "x": [3, 1, 2, 2, 0, 1]}
        >>> nonparam.fit("Surv(t, died) ~ x", data).survival([1, 4, 8], {"x": [0, 2]}).shape
        (2, 3)
        """
        from nonparam.results.survival import as_hazard_model, survival_columns

        model = as_hazard_model(self._model)
        compute = partial(survival_columns, model, times, level)
        return self._evaluate(newdata, model.follow_up.schema, compute)

    def design_matrix(self, newdata: Any = None) -> pd.DataFrame:
        """Give the columns N that `params` multiply: N @ `params` is the link, less any offset.

        Parameters
        ----------
        newdata
            As for `predict`.

        Examples
        --------
        >>> import nonparam, numpy as np
        >>> fit = nonparam.fit("luminous ~ s(length)", nonparam.datasets.fish())
        >>> np.allclose(fit.design_matrix() @ fit.params, fit.fitted)
        True
        """
        compute = partial(coefficients.design, self._model)
        return self._evaluate(newdata, self._model.frame.schema, compute)

    def penalty_matrix(self, *, scaled: bool = False) -> pd.DataFrame:
        """Give the penalty Ω on `params`, with a block for each smooth.

        With the weights W scaled to a mean of 1, a Gaussian fit is (NᵀWN + λΩ)⁻¹NᵀWy.

        Parameters
        ----------
        scaled
            Whether to multiply each penalty by its λ, as a model of several needs.

        Examples
        --------
        >>> import nonparam, numpy as np
        >>> fish = nonparam.datasets.fish()
        >>> fit = nonparam.fit("luminous ~ s(length)", fish)
        >>> n, lam = fit.design_matrix(), fit.tuning["s(length)"]["lam"]
        >>> theta = np.linalg.solve(n.T @ n + lam * fit.penalty_matrix(), n.T @ fish.luminous)
        >>> np.allclose(theta, fit.params)
        True
        """
        return coefficients.penalty(self._model, checks.flag("scaled", scaled))

    def cov_params(self, *, variance: str | None = None) -> pd.DataFrame:
        """Give the covariance of `params`.

        Parameters
        ----------
        variance
            As for `summary`.

        Examples
        --------
        >>> import nonparam
        >>> nonparam.fit("luminous ~ length", nonparam.datasets.fish()).cov_params().shape
        (2, 2)
        """
        return coefficients.covariance(self._model, variance)

    def conf_int(self, level: float = 0.95, *, variance: str | None = None) -> pd.DataFrame:
        """Give Wald confidence limits for `params`.

        Parameters
        ----------
        level
            The intended coverage.
        variance
            As for `summary`.

        Examples
        --------
        >>> import nonparam
        >>> list(nonparam.fit("luminous ~ length", nonparam.datasets.fish()).conf_int())
        ['lower', 'upper']
        """
        return coefficients.limits(self._model, checks.level(level), variance)

    def smoother_matrix(self) -> FloatArray:
        """Give S, with a row and a column for each row used.

        Examples
        --------
        >>> import nonparam
        >>> fit = nonparam.fit("luminous ~ s(length, df=5)", nonparam.datasets.fish())
        >>> float(fit.smoother_matrix().trace().round(8))
        5.0
        """
        return self._kernel(self._model.frame.rows.whole("smoother_matrix()"))

    def equivalent_kernel(self, x0: Any) -> Any:
        """Give the weight that each row's response has in the fit at `x0`.

        Parameters
        ----------
        x0
            One point or several, given as `newdata` is.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            A weight a row; for several points, a column a point.

        Examples
        --------
        >>> import nonparam
        >>> fit = nonparam.fit("luminous ~ s(length, df=5)", nonparam.datasets.fish())
        >>> float(fit.equivalent_kernel(12).sum().round(8))
        1.0
        """
        frame = self._model.frame
        targets, where = frame.schema.read(x0)
        if not len(targets) or where.missing:
            raise NonparamError("x0 must give at least one point, with no missing values.")
        weights = self._kernel(targets)
        assert frame.placement
        if frame.placement.taken is not None:  # a counted row has the weight of all its copies
            weights = np.add.reduceat(weights, frame.placement.taken, axis=1)
        spread = replace(frame.placement, taken=None).spread(weights.T, weightless=0.0)
        if len(targets) == 1:
            return pd.Series(spread[:, 0], frame.placement.index, name="weight")
        return pd.DataFrame(spread, frame.placement.index, where.index)

    def summary(
        self, *, variance: str | None = None, level: float | None = None, exponentiate: bool = False
    ) -> Summary:
        """Summarise the fit: as text in a terminal, as HTML in Jupyter, and for reports.

        Parameters
        ----------
        variance
            As for `interval`. By default ``"local"`` in a model with a smooth, and otherwise
            ``"constant"``, which gives R's table.
        level
            The coverage of confidence limits to add to the coefficients, such as 0.95.
        exponentiate
            Whether to show the coefficients as odds, rate or hazard ratios, with their limits.

        Examples
        --------
        >>> import nonparam
        >>> fit = nonparam.fit("luminous ~ s(length, df=5)", nonparam.datasets.fish())
        >>> list(fit.summary().tables)
        ['model', 'residuals', 'tuning', 'statistics', 'tests']
        """
        with showing(True):
            return with_limits(summarise(self._model, variance), level, exponentiate)

    def plot(self, kind: str | None = None, ax: "Axes | None" = None, **options: Any) -> Any:
        """Draw the fit, and return the axes: an array of them if there are several panels.

        Parameters
        ----------
        kind
            ``"fit"`` (points, curve and band), ``"terms"``, ``"contour"``, ``"image"``,
            ``"persp"``, ``"criterion"``, ``"diagnostics"``, ``"basis"``, ``"kernel"`` or
            ``"survival"``. The default is the first of the first three that suits the model.
        ax
            Where to draw: by default on a new figure. Axes that hold something get only the curve
            and its band.
        **options
            For ``"fit"`` and ``"terms"``: `band` (False, or a `kind` of `interval`), `level`,
            `variance`, `deriv` and `wrt`. For ``"terms"`` also `terms` and `residuals`. For a
            surface: `se` and `too_far`. For ``"diagnostics"``: `predictors`, and `order` for the
            residuals in order and their autocorrelation. For ``"kernel"``:
            `x0`. For ``"survival"``: `newdata`, `band` and `level`. For all: styles such as
            `color`.

        Examples
        --------
        >>> import nonparam
        >>> fit = nonparam.fit("luminous ~ s(length)", nonparam.datasets.fish())
        >>> fit.plot(band="simultaneous").get_xlabel()
        'length'
        """
        from nonparam.results.fit_plots import plot

        with showing(True):
            return plot(self._model, kind, ax, options)

    def save(self, path: Destination, *, data: bool = False) -> None:
        """Write the model to a file that `nonparam.load` reads, in this release and later ones.

        A model of coefficients is saved without its rows, though its knots and some quantiles of
        each predictor are values from them. A kernel smoother is its rows, so they are all saved.

        Parameters
        ----------
        path
            A file's name, or a file that is open for writing bytes.
        data
            Whether to keep the rows, for residuals, points in plots and averaged contrasts.

        Examples
        --------
        >>> import io, nonparam
        >>> fit, file = nonparam.fit("luminous ~ s(length)", nonparam.datasets.fish()), io.BytesIO()
        >>> fit.save(file)
        >>> nonparam.load(io.BytesIO(file.getvalue())).edf == fit.edf
        True
        """
        from nonparam.storage.files import save

        with showing(True):
            save(self, path, data)

    def __repr__(self) -> str:
        return f"<Fit: {self.formula}, {self.nobs:,} rows, EDF {self.edf:.4g}>"

    if not TYPE_CHECKING:  # which would take any attribute for granted

        def __getattr__(self, name: str) -> NoReturn:
            hint = f" Use {OTHER_NAMES[name]}." if name in OTHER_NAMES else ""
            raise AttributeError(f"A Fit has no {name!r}.{hint}", name=name, obj=self)

    def _kernel(self, targets: Sample) -> FloatArray:
        self._model.frame.rows.whole("The equivalent kernel")
        remedy = "Use equivalent_kernel() at fewer points, or leverage for the diagonal."
        checks.within_limit(
            "weights",
            len(targets) * len(self._model.frame.rows.subsample),
            MAX_MATRIX_CELLS,
            remedy,
        )
        weights = self._model.solution.kernel(targets.x)
        return weights if targets.x else np.repeat(weights, len(targets), axis=0)

    def _residuals_at(self, sample: Sample) -> FloatArray:
        return sample.y - self._model.mean_at(sample)

    def _per_row(self, name: str, used: Callable[..., Any], weightless: Callable[..., Any]) -> Any:
        return self._model.frame.per_row(
            partial(_place, name, partial(_unless_empty, used), weightless)
        )

    def _across(self, newdata: Any, kind: str) -> Sample | None:
        """Give the rows at which a band holds in place of lazy targets, which come in parts."""
        is_needed = kind == "simultaneous" and self._is_lazy(newdata)
        return self._model.frame.rows.subsample if is_needed else None

    def _is_lazy(self, newdata: Any) -> bool:
        return self._model.frame.placement is None if newdata is None else is_partitioned(newdata)

    def _evaluate(
        self, newdata: Any, schema: Schema, compute: Callable[..., Any], weights: bool = False
    ) -> Any:
        frame = self._model.frame
        if self._is_lazy(newdata):
            # Workers cannot pass over the fitted rows, so have the sums that they need made here.
            compute(self._model.shown_rows.take(slice(1)))
        if newdata is None:
            return frame.per_row(partial(_place, "fit", compute, compute))
        if is_partitioned(newdata):
            return map_partitions(
                newdata, partial(self._evaluate, schema=schema, compute=compute, weights=weights)
            )
        with showing(True):
            return _place("fit", compute, compute, *schema.read(newdata, weights=weights))


def _zeros(sample: Sample) -> FloatArray:
    return np.zeros(len(sample))


def _unless_empty(compute: Callable[[Sample], FloatArray], sample: Sample) -> FloatArray:
    return compute(sample) if len(sample) else np.empty(0)


def _terms(questions: dict[str, Question], sample: Sample) -> dict[str, FloatArray]:
    return {label: question.predict(sample) for label, question in questions.items()}


def _place(
    name: str,
    compute: Callable[..., Any],
    compute_weightless: Callable[..., Any],
    sample: Sample,
    placement: Placement,
) -> Any:
    """Put values on the caller's rows. Those of weight zero, which were not fitted, go apart."""
    values = compute(sample)
    weightless = (
        compute_weightless(replace(placement.weightless[0], w=None, counts=None))
        if placement.weightless
        else None
    )
    if isinstance(values, dict):
        return placement.frame(values, weightless)
    return placement.series(values, name, weightless)
