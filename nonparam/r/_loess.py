"""R's ``loess``."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nonparam._numerics.arrays import FloatArray
from nonparam.core.protocols import TermCall
from nonparam.data import checks
from nonparam.data.rows import Sample, sum_of_squares
from nonparam.errors import NonparamError, warn
from nonparam.formula.frame import ModelFrame, model_frame
from nonparam.formula.schema import Placement
from nonparam.kernel_sums.line import Line
from nonparam.local.design import LocalDesign
from nonparam.local.robust import reweighted
from nonparam.local.smoother import LocalSmoother
from nonparam.plotting import Curve, Layer, Panel, Points, Surface, draw
from nonparam.r._arguments import matched
from nonparam.r._lists import RList
from nonparam.r._loess_surfaces import DirectSurface, InterpolatedSurface, place_vertices
from nonparam.results.grids import grid_across
from nonparam.terms import loess as term

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CONTROL = {"surface": "interpolate", "statistics": "exact", "cell": 0.2, "iterations": 4}


@dataclass(frozen=True, repr=False, eq=False)
class LoessPrediction(RList):
    """Predictions with their standard errors, the residual scale and its degrees of freedom."""

    fit: pd.Series
    se_fit: pd.Series
    residual_scale: float
    df: float


@dataclass(frozen=True, repr=False, eq=False)
class Loess(RList):
    """A loess fit. The statistics are those of ``statistics="exact"``, computed when first read."""

    n: int
    pars: Mapping[str, Any]
    _frame: ModelFrame
    _first: DirectSurface | InterpolatedSurface
    _last: DirectSurface | InterpolatedSurface
    _fitted: FloatArray

    def keys(self) -> list[str]:
        """Name the components."""
        statistics = ["enp", "s", "one_delta", "two_delta", "trace_hat"]
        return ["n", "fitted", "residuals", *statistics, "robust", "pars", "x", "y", "weights"]

    @property
    def fitted(self) -> pd.Series:
        """The fitted values, on the caller's index."""
        return self._placement.series(self._fitted)

    @property
    def residuals(self) -> pd.Series:
        """The response less the fitted values."""
        return self._placement.series(self._sample.y - self._fitted)

    @property
    def x(self) -> pd.DataFrame:
        """The predictors."""
        return self._placement.frame(self._sample.x)

    @property
    def y(self) -> pd.Series:
        """The response."""
        return self._placement.series(self._sample.y)

    @property
    def weights(self) -> pd.Series:
        """The prior weights."""
        return self._placement.series(self._sample.weights)

    @property
    def robust(self) -> pd.Series:
        """The robustness weights of the last pass."""
        robustness = self._last.smoother.design.robustness
        return self._placement.series(np.ones(self.n) if robustness is None else robustness)

    @property
    def trace_hat(self) -> float:
        """tr L, with L the smoother matrix."""
        return float(self._first.traces[0])

    @property
    def one_delta(self) -> float:
        """tr Q, with Q = (I - L)(I - L)ᵀ."""
        return float(self._first.traces[1])

    @property
    def two_delta(self) -> float:
        """tr Q²."""
        return self._first.two_delta

    @property
    def enp(self) -> float:
        """The equivalent number of parameters, tr LLᵀ."""
        return self.one_delta + 2 * self.trace_hat - self.n

    @cached_property
    def s(self) -> float:
        """The residual standard error; for a robust fit, that of its pseudo-values."""
        design, residuals = self._first.smoother.design, self._sample.y - self._fitted
        robustness = self._last.smoother.design.robustness
        if robustness is not None and self.one_delta > 1e-9:
            squares = self._sample.weights * residuals**2
            slopes = np.sqrt(robustness) * (
                1 - 5 * squares / (6 * np.median(np.sqrt(squares))) ** 2
            )
            pseudo = self._fitted + robustness * residuals / slopes.mean()
            residuals = pseudo - _on(self._first, design.reloaded(pseudo, None)).predict(
                self._sample.x
            )
        if self.one_delta <= 1e-9:
            warn("The loess passes through every point, so s is NaN. Raise span.")
            return math.nan
        return math.sqrt(sum_of_squares(residuals, self._sample.w) / self.one_delta)

    def predict(self, newdata: Any = None, se: bool = False) -> pd.Series | LoessPrediction:
        """Evaluate the fit, by default at its own rows, and with `se` its standard errors.

        As in R, the interpolated surface is NaN outside the range of the data.
        """
        sample, placement = self._sample, self._placement
        if newdata is not None:
            sample, placement = self._frame.schema.read(newdata)
        inside = np.ones(len(sample), dtype=bool)
        if isinstance(self._last, InterpolatedSurface):
            (x,), (known,) = sample.x.values(), self._sample.x.values()
            inside = (x >= known.min()) & (x <= known.max())
            if not inside.all():
                warn(
                    f"{(~inside).sum()} of {len(x)} points lie outside the range of the data and "
                    "get NaN, as in R. Fit with surface='direct' to extrapolate."
                )
        fit, variance = np.full((2, len(sample)), np.nan)
        known_x = sample.x if inside.all() else sample.take(inside).x
        if inside.any():
            fit[inside] = self._last.predict(known_x)
        if not checks.flag("se", se):
            return placement.series(fit)
        if inside.any():
            # R takes the robustness weights into account on the direct surface alone.
            direct = isinstance(self._last, DirectSurface)
            variance[inside] = (self._last if direct else self._first).variance(known_x)
        errors, df = self.s * np.sqrt(variance), self.one_delta**2 / max(self.two_delta, 1e-300)
        return LoessPrediction(placement.series(fit), placement.series(errors), self.s, df)

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the curve over the data, or the contours for two predictors, and return the axes."""
        variables, x, response = self._frame.variables, self._sample.x, self._frame.response
        if len(variables) > 2 or response is None:
            raise NonparamError("plot() draws one or two predictors. Use predict() for more.")
        grids, nodes = grid_across(variables, self._sample, 401 if len(x) == 1 else 51)
        heights = self._last.predict(nodes)
        if len(variables) == 1:
            layers: list[Layer] = [
                Points(x[variables[0].label], self._sample.y),
                Curve(grids[0], heights),
            ]
            return draw(Panel(variables[0], response, layers), ax, **style)
        points = Points(x[variables[0].label], x[variables[1].label])
        surface = Surface(grids[0], grids[1], heights.reshape(len(grids[0]), -1), response.label)
        return draw(Panel(variables[0], variables[1], [points, surface]), ax, **style)

    def summary(self) -> "Printout":
        """Give the printout with the trace of the smoother matrix and the settings."""
        settings = "".join(f"\n  {name:10}:  {value}" for name, value in self.pars.items())
        trace = f"Trace of smoother matrix: {self.trace_hat:.2f}  (exact)"
        return Printout(f"{self!r}\n{trace}\n\nControl settings:{settings}")

    def __repr__(self) -> str:
        scale = "Standard Error" if self.pars["family"] == "gaussian" else "Scale Estimate"
        return (
            f"Call:\nloess(formula = {self._frame.formula}, span = {self.pars['span']:g})\n\n"
            f"Number of Observations: {self.n}\n"
            f"Equivalent Number of Parameters: {round(self.enp, 2):g}\n"
            f"Residual {scale}: {float(f'{self.s:.4g}'):g}"
        )

    @property
    def _sample(self) -> Sample:
        return self._first.smoother.design.sample

    @property
    def _placement(self) -> Placement:
        assert self._frame.placement  # partitioned data were refused
        return self._frame.placement


class Printout(str):
    """Text that shows as itself at a prompt."""

    __repr__ = str.__str__


def loess(
    formula: str,
    data: Any,
    weights: Any = None,
    subset: Any = None,
    *,
    span: float | None = None,
    enp_target: float | None = None,
    degree: int = 2,
    normalize: bool = True,
    family: str = "gaussian",
    control: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Loess:
    """Fit a local polynomial surface, as R's ``loess``.

    Parameters
    ----------
    formula, data, weights, subset
        As in `nonparam.fit`; the right-hand side lists one to four numeric predictors.
    span : float, default 0.75
        The share of the rows in each window.
    enp_target : float, optional
        Sets `span` from a rough equivalent number of parameters.
    degree : {0, 1, 2}
        The degree of the local polynomials.
    normalize : bool
        Whether several predictors are scaled by their trimmed standard deviations.
    family : {"gaussian", "symmetric"}
        Least squares, or with robustness passes.
    control, **settings
        Those of ``loess.control``: `surface` (``"interpolate"`` or ``"direct"``; several
        predictors are always direct), `cell`, `iterations` and `statistics` (always exact).

    Returns
    -------
    Loess
        With R's components, `predict`, `summary` and `plot`.

    Examples
    --------
    >>> from nonparam import r
    >>> x = np.linspace(0, 3, 30)
    >>> model = r.loess("y ~ x", {"x": x, "y": x**2})
    >>> model.predict([1.5]).round(6).tolist()
    [2.25]
    """
    given = {**(control or {}), **settings}
    for name in given:
        checks.one_of("A setting of loess", name, CONTROL)
    given = CONTROL | given
    direct = matched("surface", given["surface"], ("interpolate", "direct")) == "direct"
    matched("statistics", given["statistics"], ("exact", "approximate", "none"))
    cell, passes = (
        checks.positive("cell", given["cell"]),
        checks.whole("iterations", given["iterations"], 1, 1000),
    )
    family = matched("family", family, ("gaussian", "symmetric"))
    if family == "gaussian":
        passes = 1
    checks.at_most_one(span=span, enp_target=enp_target)

    frame = model_frame(formula, data, weights=weights, subset=subset, plain=True)
    if frame.response is None or frame.response.kind != "number":
        raise NonparamError(f"loess needs a numeric response, as in 'y ~ x', not {formula!r}.")
    call = TermCall("loess", frame.variables, frame.rows)
    variables, sample = call.numeric(4), frame.rows.whole("r.loess")
    options = term.loess(call, span=span, degree=degree).options
    if enp_target is not None:
        span = 1.2 * options.coefficients / checks.positive("enp_target", enp_target)
    span = term.DEFAULT_SPAN if span is None else float(span)
    design = LocalDesign(
        variables, sample, None if checks.flag("normalize", normalize) else np.ones(len(variables))
    )
    smoother = LocalSmoother(design, options.window(span, len(sample)), options.degree)

    first: DirectSurface | InterpolatedSurface = DirectSurface(smoother)
    if not direct and isinstance(design.index, Line):
        most = math.floor(len(sample) * (span * cell))
        first = InterpolatedSurface(smoother, place_vertices(design.index.ordered, most))
    final = reweighted(design, passes, lambda other: _on(first, other).predict(sample.x))
    last = first if final is design else _on(first, final)
    surface = "direct" if isinstance(first, DirectSurface) else "interpolate"
    pars = {"span": span, "degree": options.degree, "family": family, "surface": surface}
    pars |= {"cell": cell, "iterations": passes, "normalize": normalize}
    return Loess(len(sample), pars, frame, first, last, last.predict(sample.x))


def _on(
    surface: DirectSurface | InterpolatedSurface, design: LocalDesign
) -> DirectSurface | InterpolatedSurface:
    return replace(surface, smoother=replace(surface.smoother, design=design))
