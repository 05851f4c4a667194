"""R's ``supsmu``, after Friedman (1984), "A variable span smoother", Stanford LCS report 5."""

from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.running_lines import running_lines
from nonparam.data import checks
from nonparam.data.ordering import lexical_order
from nonparam.errors import NonparamError, warn
from nonparam.r._arguments import same_length, vector, xy, xy_labels
from nonparam.r._lists import XY

TWEETER, MIDRANGE, WOOFER = 0.05, 0.2, 0.5  # Friedman's three spans
_UNWANTED = np.empty(0)


def supsmu(
    x: Any,
    y: Any = None,
    wt: Any = None,
    span: float | str = "cv",
    periodic: bool = False,
    bass: float = 0,
) -> XY:
    """Smooth a scatter plot by running lines whose span varies, as R's ``supsmu``.

    Parameters
    ----------
    x, y : array_like
        The data. Rows with a missing or infinite value are dropped, with a warning.
    wt : array_like, optional
        Weights.
    span : float or "cv"
        The share of the points in each window, or "cv" to choose it locally by cross-validation.
    periodic : bool
        Whether `x` lies between 0 and 1 and has period 1.
    bass : float
        From 0 to 10: the higher, the more the chosen spans are drawn towards the widest.

    Returns
    -------
    XY
        The distinct `x` in order, with the smooth as `y`; and `plot()`.

    Examples
    --------
    >>> x = np.arange(50.0)
    >>> supsmu(x, 2 * x + 1).y[:3].round(6)
    array([1., 3., 5.])
    """
    labels, (x, y) = xy_labels(x, y), xy(x, y, finite=False)
    if isinstance(span, str):
        checks.one_of("span, unless it is a number,", span, ["cv"])
    span = 0 if isinstance(span, str) else checks.number("span", span)
    if not 0 <= span <= 1:
        raise NonparamError(f"span must be 'cv' or a share from 0 to 1, not {span:g}.")
    bass = checks.number("bass", bass)
    x, y, w = _sorted_rows(x, y, wt)
    if checks.flag("periodic", periodic) and (x[0] < 0 or x[-1] > 1):
        raise NonparamError("With periodic=True, x must lie from 0 to 1. Divide it by its period.")

    if x[0] == x[-1]:
        return XY(x[:1].copy(), np.array([np.average(y, weights=w)]), labels, (x, y))
    lines = _RunningLines(x, w, periodic)
    smooth = lines.smooth(y, span) if span else _variable_span(lines, y, bass)
    return XY(x[lines.distinct], smooth[lines.distinct], labels, (x, y))


def _sorted_rows(x: FloatArray, y: FloatArray, wt: Any) -> tuple[FloatArray, ...]:
    w = np.ones(len(x)) if wt is None else vector("wt", wt, finite=False)
    same_length("x", x, "wt", w)
    if not (finite := np.isfinite(x) & np.isfinite(y) & np.isfinite(w)).all():
        warn(f"{(~finite).sum()} of {len(x)} rows have a missing or infinite value: dropped.")
        x, y, w = x[finite], y[finite], w[finite]
    if not len(x):
        raise NonparamError("No usable rows remain: x is empty.")
    if w.min() < 0 or not w.any():
        raise NonparamError("wt must have no negative value, and some that are positive.")
    order = lexical_order([x, y])
    return x[order], y[order], w if wt is None else w[order]


class _RunningLines:
    """Running lines along sorted x. Tied points get the weighted mean of their fits."""

    def __init__(self, x: FloatArray, w: FloatArray, periodic: bool) -> None:
        self.x, self.w, self.periodic = x, w, periodic
        self.least_spread = (1e-3 * _scale(x)) ** 2
        self.distinct: Any = slice(None)
        self._group = None
        if (tied := x[1:] == x[:-1]).any():
            fresh = np.append(True, ~tied)
            self.distinct, self._group = np.flatnonzero(fresh), fresh.cumsum() - 1
            self._group_weights = np.add.reduceat(w, self.distinct)
        self._tails = np.empty((len(x) + 5, 5))

    def smooth(self, y: FloatArray, span: float, errors: FloatArray = _UNWANTED) -> FloatArray:
        """Give the fit, and write the sizes of its leave-one-out residuals to `errors`."""
        x, w, n = self.x, self.w, len(y)
        half = max(int(0.5 * span * n + 0.5), 2)
        if self.periodic:
            x, y, w = (
                np.concatenate((values[-half:], values, values[:half])) for values in (x, y, w)
            )
            x[:half] -= 1
            x[-half:] += 1
            wrapped = np.empty(len(x) if len(errors) else 0)
            fit = self._lines(x, y, w, half, wrapped)[half:-half]
            errors[:] = wrapped[half:-half]
        else:
            fit = self._lines(x, y, w, half, errors)
        if self._group is None:
            return fit
        means, totals = fit[self.distinct], self._group_weights
        np.divide(np.add.reduceat(self.w * fit, self.distinct), totals, out=means, where=totals > 0)
        return means[self._group]

    def _lines(
        self, x: FloatArray, y: FloatArray, w: FloatArray, half: int, errors: FloatArray
    ) -> FloatArray:
        fit, size = np.empty(len(x)), min(2 * half + 1, len(x))
        running_lines(x, y, w, size, self.least_spread, self._tails, fit, errors)
        return fit


def _scale(x: FloatArray) -> float:
    """Give the distance between the quartiles, which move outward until they differ."""
    low, high = max(len(x) // 4 - 1, 0), max(3 * (len(x) // 4) - 1, 0)
    if x[low] == x[high]:
        others = np.flatnonzero(x != x[low])
        steps = int(np.maximum(low - others, others - high).min())
        low, high = max(low - steps, 0), min(high + steps, len(x) - 1)
    return float(x[high] - x[low])


def _variable_span(lines: _RunningLines, y: FloatArray, bass: float) -> FloatArray:
    """Choose the span with the least smoothed error at each point, and blend the three fits."""
    fits, errors, residuals = [], [], np.empty(len(y))
    for span in (TWEETER, MIDRANGE, WOOFER):
        fits.append(lines.smooth(y, span, residuals))
        errors.append(lines.smooth(residuals, MIDRANGE))
    best = np.where(errors[1] < errors[0], MIDRANGE, TWEETER)
    least = np.minimum(errors[0], errors[1])
    best[errors[2] < least] = WOOFER
    if 0 < bass <= 10:
        gains = (least > 0) & (least < errors[2])
        ratio = np.maximum(least[gains] / errors[2][gains], 1e-7)
        best[gains] += (WOOFER - best[gains]) * ratio ** (10 - bass)

    spans = lines.smooth(best, MIDRANGE)
    narrow, blend, wide = fits
    for other, end in ((narrow, TWEETER), (wide, WOOFER)):
        other -= blend
        other *= np.clip((spans - MIDRANGE) / (end - MIDRANGE), 0, 1)
    blend += narrow
    blend += wide
    return lines.smooth(blend, TWEETER)
