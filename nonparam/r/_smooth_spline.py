"""R's ``smooth.spline``."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.brent import fmin
from nonparam._numerics.caching import cached_property
from nonparam.bases import knots as placing
from nonparam.bases.pieces import Pieces
from nonparam.data import checks
from nonparam.data.ordering import tie_tolerance
from nonparam.data.rows import MemoryRows, Sample
from nonparam.errors import NonparamError, warn
from nonparam.penalised.spline import tuning
from nonparam.penalised.spline.banded import BandedSystem
from nonparam.penalised.spline.fitting import require_four
from nonparam.penalised.spline.spar import SparScale
from nonparam.penalised.spline.state_space import StateSpaceSystem
from nonparam.penalised.spline.system import Merged, System
from nonparam.r._arguments import vector, xy, xy_labels
from nonparam.r._lists import XY, RList
from nonparam.tables.numbers import format_number
from nonparam.terms.spline_options import MAX_KNOTS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CONTROL = {"low": -1.5, "high": 1.5, "tol": 1e-4, "maxit": 500}


@dataclass(frozen=True, repr=False, eq=False)
class SmoothSpline(RList):
    """The result of `smooth_spline`, with R's components.

    `x`, `y`, `w`, `yin` and `lev` have a value for each distinct x, in order.

    Examples
    --------
    >>> from nonparam import r
    >>> spline = r.smooth_spline([1, 2, 3, 4, 5], [3, 5, 7, 9, 11], df=3)
    >>> spline.predict([2.5, 7]).y.round(6).tolist()
    [6.0, 15.0]
    """

    x: FloatArray
    y: FloatArray
    w: FloatArray
    yin: FloatArray
    lev: FloatArray
    df: float
    spar: float
    lambda_: float
    ratio: float
    crit: float
    cv_crit: float
    pen_crit: float
    n: int
    tol: float
    data: Mapping[str, FloatArray]
    cv: bool
    _system: System
    _curve: Pieces
    _merged: Merged
    _call: str
    _trials: int
    _labels: tuple[str, str]

    def __post_init__(self) -> None:
        super().__post_init__()
        for values in self.data.values():
            values.flags.writeable = False

    @cached_property
    def fit(self) -> dict[str, Any]:
        """The B-splines: `knot` (on 0 to 1), `nk`, `min`, `range` and `coef`."""
        knots, low, span = self._system.knots, self.x[0], self.x[-1] - self.x[0]
        return {
            "knot": np.pad((knots - low) / span, 3, mode="edge"),
            "nk": len(knots) + 2,
            "min": low,
            "range": span,
            "coef": self._system.coefficients(self.lambda_ / self._system.mean_weight),
        }

    def predict(self, x: Any = None, deriv: int = 0) -> XY:
        """Evaluate the spline or a derivative at `x`, by default at the distinct data."""
        points = (self.x if x is None else vector("x", x, finite=False)).copy()
        values = self._curve.derivative(checks.whole("deriv", deriv, 0, 3))(points)
        return XY(points, values, (self._labels[0], self._labels[1] + "′" * int(deriv)))

    def fitted(self) -> FloatArray:
        """Give the fitted value of each row, in the caller's order."""
        return self.y[self._merged.group]

    def residuals(self) -> FloatArray:
        """Give y − fitted for each row."""
        return self.data["y"] - self.fitted()

    def hatvalues(self) -> FloatArray:
        """Give the leverage of each row. They add up to `df`."""
        return _row_leverages(self._merged, self.lev, self.data["w"])

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the spline over the data, and return the axes."""
        grid = np.union1d(
            np.linspace(self.x[0], self.x[-1], 400), self.x[:: len(self.x) // 999 + 1]
        )
        curve = XY(grid, self._curve(grid), self._labels, (self.data["x"], self.data["y"]))
        return curve.plot(ax, **style)

    def __repr__(self) -> str:
        trials = f" ({self._trials} iterations)" if self._trials else ""
        spar, lam = format_number(self.spar), format_number(self.lambda_)
        weighted = "weighted " * bool((self.data["w"] != 1).any())
        return (
            f"Call:\n{self._call}\n\n"
            f"Smoothing Parameter  spar= {spar}  lambda= {lam}{trials}\n"
            f"Equivalent Degrees of Freedom (Df): {format_number(self.df)}\n"
            f"Penalized Criterion ({weighted}RSS): {format_number(self.pen_crit)}\n"
            f"{'PRESS(l.o.o. CV)' if self.cv else 'GCV'}: {format_number(self.cv_crit)}"
        )


def smooth_spline(
    x: Any,
    y: Any = None,
    w: Any = None,
    df: float | None = None,
    spar: float | None = None,
    lambda_: float | None = None,
    cv: bool = False,
    all_knots: bool = False,
    nknots: int | Callable[[int], int] | None = None,
    df_offset: float = 0,
    penalty: float = 1,
    control_spar: Mapping[str, float] | None = None,
    tol: float | None = None,
) -> SmoothSpline:
    """Fit a cubic smoothing spline, as R's ``smooth.spline`` does.

    Where R's search misses the minimum of the criterion, or the `df` asked for, this finds it.

    Parameters
    ----------
    x, y
        The data; or `x` alone, with two columns.
    w
        Precision weights.
    df, spar, lambda_
        The smoothness. Without any of them it is chosen; `spar` overrides `df`, as in R.
    cv
        Choose by leave-one-out cross-validation instead of GCV.
    all_knots, nknots
        A knot at every distinct x, or at this many of them.
    df_offset, penalty
        GCV charges ``df_offset + penalty * df`` degrees of freedom.
    control_spar
        The search's ``"low"``, ``"high"``, ``"tol"`` and ``"maxit"``.
    tol
        Values of x that round to the same multiple of this are merged.

    Returns
    -------
    SmoothSpline

    Examples
    --------
    >>> from nonparam import datasets, r
    >>> fish = datasets.fish()
    >>> round(r.smooth_spline(fish.length, fish.luminous, df=5).df, 2)
    5.0
    """
    labels = xy_labels(x, y)
    checks.at_most_one(spar=spar, lambda_=lambda_)
    checks.at_most_one(all_knots=checks.flag("all_knots", all_knots), nknots=nknots)
    x, y = (values.copy() for values in xy(x, y))
    w = _scaled_weights(w, len(x))
    require_four(min(len(x), 4), labels[0])
    tol = tie_tolerance(np.sort(x)) if tol is None else checks.positive("tol", tol)
    merged = Merged.of(x, y, w, tol)
    points, total = merged.sample.x["x"], float(w.sum())
    require_four(int(np.count_nonzero(merged.sample.weights)), labels[0])
    system = _system(merged.sample, all_knots, nknots)
    # The system scales the merged weights to a mean of 1, and R those of the rows.
    unit, charge = system.mean_weight, checks.number("penalty", penalty)
    spent = checks.number("df_offset", df_offset)

    def gcv(lam: float) -> float:
        rss, edf, _, _ = system.trial(lam)
        left = 1 - (spent + charge * edf) / total
        return (merged.within + rss * unit) / total / left**2 if left else math.inf

    score: Callable[[float], float] = gcv
    if checks.flag("cv", cv):
        score = tuning.scorer(system, "loocv", "x")
        if len(points) < len(x):
            warn("With tied x, cv=True leaves out each group of ties as a whole, as in R.")

    scale, trials = SparScale(system), 0
    if lambda_ is not None:
        lam = system.clip(checks.number("lambda_", lambda_) / unit)
        spar, crit = scale.spar(lam), score(lam)
    elif spar is not None:
        lam = system.clip(scale.lam(spar := checks.number("spar", spar)))
        crit = score(lam)
    else:
        # Copied rows show no noise within a tie, and the criterion is then lowest at interpolation.
        copied = len(points) < len(x) and merged.within < 1e-6 * system.sum_of_squares
        lam, spar, crit, trials = _search(scale, score, df, control_spar or {}, not copied)

    trial, curve, root = system.curves(lam)
    fit, lev = curve(points), root.sum_of_squares(points) * merged.sample.weights / unit
    if cv:
        with np.errstate(divide="ignore", invalid="ignore"):
            errors = (y - fit[merged.group]) / (1 - _row_leverages(merged, lev, w))
    shown = {"df": df, "spar": None if trials or lambda_ else spar, "lambda_": lambda_, "cv": cv}
    given = "".join(f", {name} = {value}" for name, value in shown.items() if value)
    return SmoothSpline(
        x=points.copy(),
        y=fit,
        w=merged.sample.weights.copy(),
        yin=merged.sample.y.copy(),
        lev=lev,
        df=trial.edf,
        spar=spar,
        lambda_=lam * unit,
        ratio=system.ratio * unit,
        crit=crit,
        cv_crit=float(w @ errors**2) / total if cv else gcv(lam),
        pen_crit=trial.rss * unit,
        n=len(x),
        tol=tol,
        data={"x": x, "y": y, "w": w},
        cv=cv,
        _system=system,
        _curve=curve,
        _merged=merged,
        _call=f"smooth_spline(x = {labels[0]}, y = {labels[1]}{given})",
        _trials=trials,
        _labels=labels,
    )


def _scaled_weights(given: Any, n: int) -> FloatArray:
    if given is None:
        return np.ones(n)
    w = vector("w", given)
    if len(w) != n or (w < 0).any() or not w.any():
        raise NonparamError(f"w must have {n} values, none negative and some positive.")
    return w * (np.count_nonzero(w) / w.sum())


def _system(sample: Sample, all_knots: bool, nknots: Any) -> System:
    points = sample.x["x"]
    if all_knots and len(points) > MAX_KNOTS // 10:
        # On this many knots R's 0.333 no longer shows, and its own rounding does.
        return StateSpaceSystem(points, "x", sample)
    count = len(points) if all_knots else placing.r_knot_count(len(points))
    if nknots is not None:
        given = nknots(len(points)) if callable(nknots) else nknots
        count = checks.whole("nknots", given, 2, min(len(points), MAX_KNOTS))
    knots = points if count == len(points) else placing.rank_knots(points, count)
    return BandedSystem(knots, "x", MemoryRows(sample), as_r=True)


def _search(
    scale: SparScale,
    score: Callable[[float], float],
    df: Any,
    control: Mapping[str, float],
    is_global: bool,
) -> tuple[float, float, float, int]:
    """Retrace R's search, and correct it where it fails. Gives λ, spar, crit and the trials."""
    for key, value in control.items():
        checks.number(checks.one_of("A key of control_spar", key, _CONTROL), value)
    low, high, tolerance, most = {**_CONTROL, **control}.values()
    if low >= high:
        raise NonparamError(f"control_spar needs low < high, not {low} and {high}.")
    df = None if df is None else checks.number("df", df)
    system, tried = scale.system, []

    def objective(spar: float) -> float:
        tried.append(lam := system.clip(scale.lam(spar)))
        return score(lam) if df is None else 3 + (df - system.trial(lam).edf) ** 2

    spar, crit = fmin(objective, low, high, tolerance, int(most))
    trials = len(tried)
    # R reports the best trial's spar and criterion beside the last trial's fit.
    found = tried[-1], spar, crit, trials
    if "low" in control or "high" in control:
        return found
    edf = system.trial(tried[-1]).edf
    if df is not None:
        if abs(edf - df) < 5e-3 * df:
            return found
        lam = tuning.lam_for_df(system, df, " More knots (nknots or all_knots) allow more.")
        return lam, scale.spar(lam), 3.0, trials

    if not is_global:
        return found
    at_bound = min(spar - low, high - spar) < 0.01 or edf > 0.9 * system.count
    # A rough search shows whether R's has missed, which it seldom has.
    for tolerance, margin in ((0.5, 1.005), (tuning.TOLERANCE, 1.01)):
        lam = tuning.search_lam(system, score, "gcv", tolerance).best
        is_elsewhere = at_bound and abs(system.trial(lam).edf - edf) > 1
        if not (score(lam) * margin < crit or is_elsewhere):
            return found
    return lam, scale.spar(lam), score(lam), trials


def _row_leverages(merged: Merged, lev: FloatArray, w: FloatArray) -> FloatArray:
    weights = merged.sample.weights
    return w * (lev / np.where(weights > 0, weights, 1))[merged.group]
