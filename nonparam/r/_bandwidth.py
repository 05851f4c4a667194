"""R's bandwidth rules for densities."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.binning import bin_line, bin_truncated
from nonparam._numerics.brent import fmin
from nonparam.data import checks
from nonparam.data.rows import MemoryRows, Sample
from nonparam.densities.bandwidth import normal_reference, select_bandwidth
from nonparam.densities.bandwidth_axis import Axis, settle
from nonparam.densities.bandwidth_pairs import (
    OVERSMOOTHED,
    Pairs,
    SheatherJones,
    direct_plug_in,
    lag_shares,
    normal_psi,
    peak_derivative,
)
from nonparam.densities.binned import MAX_GRID_NODES
from nonparam.densities.spread import NORMAL_IQR, Spread, is_point, require_varying, spread_of
from nonparam.errors import NonparamError, warn
from nonparam.kernel_sums import kernels
from nonparam.r._arguments import KERNSMOOTH_KERNELS, data_range, matched, read_grid, vector

_GROSS_RATIO = 1.5
_NORMAL = kernels.GAUSSIAN.canonical


def bw_nrd0(x: Any) -> float:
    """Choose a bandwidth by Silverman's rule of thumb, as R's ``bw.nrd0``.

    It is 0.9 min(sd, IQR / 1.34) / n^(1/5). If that is zero, the first of sd, abs(x[0]) and 1 that
    is not zero takes the place of the minimum.

    Parameters
    ----------
    x : array_like
        At least two finite values.

    Examples
    --------
    >>> round(bw_nrd0([1, 2, 4, 8, 9]), 4)
    2.3246
    """
    x = vector("x", x, finite=False)
    low, high = data_range("x", x, 2)
    if is_point(low, high):
        return float(0.9 * (abs(x[0]) or 1) * len(x) ** -0.2)
    require_varying("x", low, high)
    return normal_reference("nrd0", spread_of(x))


def bw_nrd(x: Any) -> float:
    """Choose a bandwidth by Scott's rule, as R's ``bw.nrd``: 1.06 min(sd, IQR / 1.34) / n^(1/5).

    Parameters
    ----------
    x : array_like
        Finite values, not all equal. If their IQR is zero, the sd is used.

    Examples
    --------
    >>> round(bw_nrd([1, 2, 4, 8, 9]), 4)
    2.7379
    """
    return normal_reference("scott", spread_of(_varying(x)[0]))


def bw_ucv(
    x: Any,
    nb: int = 1000,
    lower: float | None = None,
    upper: float | None = None,
    tol: float | None = None,
) -> float:
    """Choose a bandwidth by unbiased cross-validation, as R's ``bw.ucv``.

    Parameters
    ----------
    x : array_like
        Finite values, not all equal.
    nb : int
        The number of bins.
    lower, upper : float, optional
        The range to search: by default up to 1.144 sd / n^(1/5), from a tenth of that.
    tol : float, optional
        The tolerance of the search: by default a tenth of `lower`.

    Examples
    --------
    >>> round(bw_ucv([1, 1.3, 1.9, 2.2, 2.4, 7, 7.5, 7.7, 8.4, 9]), 2)
    1.02
    """
    return _cross_validate("ucv", x, nb, lower, upper, tol)


def bw_bcv(
    x: Any,
    nb: int = 1000,
    lower: float | None = None,
    upper: float | None = None,
    tol: float | None = None,
) -> float:
    """Choose a bandwidth by biased cross-validation, as R's ``bw.bcv``.

    Parameters
    ----------
    x, nb, lower, upper, tol
        As for `bw_ucv`.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(1).lognormal(sigma=0.5, size=500)
    >>> round(bw_bcv(x), 2)
    0.12
    """
    return _cross_validate("bcv", x, nb, lower, upper, tol)


def bw_SJ(
    x: Any,
    nb: int = 1000,
    lower: float | None = None,
    upper: float | None = None,
    method: str = "ste",
    tol: float | None = None,
) -> float:
    """Choose a bandwidth by Sheather and Jones's rule, as R's ``bw.SJ``.

    Parameters
    ----------
    x, nb, lower, upper, tol
        As for `bw_ucv`. The range is widened until it holds a solution.
    method : {"ste", "dpi"}
        Solve the equation, or plug in directly.

    Examples
    --------
    >>> round(bw_SJ([1, 1.3, 1.9, 2.2, 2.4, 7, 7.5, 7.7, 8.4, 9]), 2)
    0.88
    """
    solving = matched("method", method, ("ste", "dpi")) == "ste"
    x, low, high = _varying(x)
    spread = spread_of(x)
    scale = spread.scale()
    pairs = _pairs(x, low, high, nb, scale)
    bracket = _bracket(len(x), scale, lower, upper, tol)
    rule = SheatherJones(pairs)
    h = rule.solve(*bracket) if solving else rule.direct()
    doubtful = h < pairs.spacing or is_point(*spread.quartiles)
    return _checked(h * scale, "sj" if solving else "dpi", x, spread) if doubtful else h * scale


def dpik(
    x: Any,
    scalest: str = "minim",
    level: int = 2,
    kernel: str = "normal",
    canonical: bool = False,
    gridsize: int = 401,
    range_x: Any = None,
    truncate: bool = True,
) -> float:
    """Choose a bandwidth for `bkde` by direct plug-in, as KernSmooth's ``dpik``.

    Parameters
    ----------
    x : array_like
        Finite values, not all equal.
    scalest : {"minim", "stdev", "iqr"}
        The scale: the sd, IQR / 1.349, or the smaller. If the IQR is zero, the sd is used.
    level : int
        The number of functionals to estimate, from 0 to 5.
    kernel, canonical, gridsize, range_x, truncate
        As for `bkde`, but the range is by default that of `x`.

    Examples
    --------
    >>> round(dpik([1, 1.3, 1.9, 2.2, 2.4, 7, 7.5, 7.7, 8.4, 9]), 2)
    1.29
    """
    level = checks.whole("level", level, 0, 5)
    shape = kernels.named(matched("kernel", kernel, KERNSMOOTH_KERNELS))
    factor = (1 if checks.flag("canonical", canonical) else shape.canonical) / _NORMAL
    x = vector("x", x, finite=False)
    pairs, scale, is_stand_in = _standard_pairs(x, scalest, gridsize, range_x, truncate)
    h = direct_plug_in(pairs, level)
    doubtful = level > 0 and (h < pairs.spacing or is_stand_in)
    return factor * (_checked(h * scale, "dpi", x, spread_of(x)) if doubtful else h * scale)


def dpih(
    x: Any,
    scalest: str = "minim",
    level: int = 2,
    gridsize: int = 401,
    range_x: Any = None,
    truncate: bool = True,
) -> float:
    """Choose a histogram's bin width by direct plug-in, as KernSmooth's ``dpih``.

    The width is (6 / (n ∫f′²))^(1/3), and each functional of the density gives the pilot bandwidth
    for the next (Wand 1997, "Data-based choice of histogram bin width").

    Parameters
    ----------
    x, scalest, level, gridsize, range_x, truncate
        As for `dpik`. Level 0 is Scott's rule.

    Examples
    --------
    >>> round(dpih([1, 1.3, 1.9, 2.2, 2.4, 7, 7.5, 7.7, 8.4, 9]), 2)
    3.56
    """
    level = checks.whole("level", level, 0, 5)
    x = vector("x", x, finite=False)
    pairs, scale, _ = _standard_pairs(x, scalest, gridsize, range_x, truncate)
    h = scale * _bin_width(pairs, level)
    if not level or h >= scale * pairs.spacing or range_x is not None:
        return h
    # The bins were too coarse to show such a width, as when an outlier stretches them.
    spread, rows = spread_of(x), MemoryRows(Sample({"x": x}, x[:0]))
    axis, fine, _ = settle(rows, Axis("x", spread, float(np.ptp(x)), 0.0, spread.scale()))
    return _unless_far(h, axis.scale * _bin_width(fine, level))


def _bin_width(pairs: Pairs, levels: int) -> float:
    psi = normal_psi(2 + 2 * levels)
    for order in range(2 * levels, 0, -2):
        g = abs(2 * peak_derivative(order) / (pairs.n * psi)) ** (1 / (order + 3))
        lags = int((4 + order) * g / pairs.spacing)  # where R cuts the kernel off
        psi = replace(pairs, shares=pairs.shares[: lags + 1]).psi(order, g)
    return float((6 / (pairs.n * abs(psi))) ** (1 / 3))


def _standard_pairs(
    values: Any, scalest: Any, gridsize: Any, range_x: Any, truncate: Any
) -> tuple[Pairs, float, bool]:
    """Bin as KernSmooth does. Gives the pairs, their unit, and whether it stands in for an IQR."""
    scalest = matched("scalest", scalest, ("minim", "stdev", "iqr"))
    x, low, high = _varying(values)
    grid = read_grid(gridsize, range_x, (low, high))
    # R bins the standardised data, where the last bit decides if the last point is dropped.
    mean, sd = _extended_moments(x)
    spread = replace(spread_of(x), sd=sd)
    first, third = spread.quartiles
    tied = is_point(first, third)
    scales = {"minim": spread.scale(), "stdev": spread.sd, "iqr": (third - first) / NORMAL_IQR}
    scale = spread.sd if tied else scales[scalest]
    standard = replace(grid, low=(grid.low - mean) / scale, high=(grid.high - mean) / scale)
    z = x - mean
    z /= scale
    counts = bin_line(z, None, standard, truncate=checks.flag("truncate", truncate))
    if not counts.any():
        raise NonparamError(f"No value of x lies in range_x, {grid.low:g} to {grid.high:g}.")
    pairs = Pairs(lag_shares(counts, _ring_size(grid.size)), standard.spacing, len(x))
    return pairs, scale, tied and scalest != "stdev"


def _varying(values: Any) -> tuple[FloatArray, float, float]:
    x = vector("x", values, finite=False)
    low, high = data_range("x", x, 2)
    require_varying("x", low, high)
    return x, low, high


def _extended_moments(x: FloatArray) -> tuple[float, float]:
    """Give the mean and the sd from sums in extended precision, like R's."""
    wide = x.astype(np.longdouble)
    mean = float(wide.sum() / len(x))
    wide -= mean
    return mean, math.sqrt(wide.dot(wide) / (len(x) - 1))


def _ring_size(nodes: int) -> int:
    return 2 << (nodes - 1).bit_length()


def _pairs(x: FloatArray, low: float, high: float, nb: Any, scale: float) -> Pairs:
    """Bin as R does, towards zero, so that a shift of the data changes the answer a little."""
    nb = checks.whole("nb", nb, 2)
    checks.within_limit("bins", nb, MAX_GRID_NODES, "Use a smaller nb.")
    spacing = (high - low) * 1.01 / nb
    if max(-low, high) > spacing * 2**52:  # the bins would have no exact numbers
        x, low, high = x - low, 0.0, high - low
    first = int(low / spacing)
    counts = bin_truncated(x, spacing, first, int(high / spacing) - first + 1)
    return Pairs(lag_shares(counts, _ring_size(len(counts))), spacing / scale, len(x))


def _bracket(
    n: int, scale: float, lower: Any, upper: Any, tol: Any
) -> tuple[float, float, float | None]:
    """Read the range and the tolerance of a search, in units of `scale`."""
    most = OVERSMOOTHED * n**-0.2
    low = 0.1 * most if lower is None else checks.positive("lower", lower) / scale
    high = most if upper is None else checks.positive("upper", upper) / scale
    if low >= high:
        raise NonparamError(f"lower ({low * scale:g}) must be below upper ({high * scale:g}).")
    return low, high, None if tol is None else checks.positive("tol", tol) / scale


def _cross_validate(rule: str, values: Any, nb: Any, lower: Any, upper: Any, tol: Any) -> float:
    x, low, high = _varying(values)
    spread = spread_of(x)
    pairs = _pairs(x, low, high, nb, spread.sd)
    start, end, tolerance = _bracket(len(x), spread.sd, lower, upper, tol)
    tolerance = tolerance or 0.1 * start
    found = fmin(getattr(pairs, rule), start, end, tolerance)[0]
    h = found * spread.sd
    # An outlier stretches the bins, and lifts the whole range of the search with the sd.
    stretched = found < pairs.spacing or start * spread.sd > normal_reference("scott", spread)
    if (
        stretched
        and lower is None
        and upper is None
        and (sound := _checked(h, rule, x, spread)) != h
    ):
        return sound
    if not start + tolerance <= found <= end - tolerance:
        warn(f"The minimum of {rule} is at one end of the range searched. Widen it, or use bw_SJ.")
    return h


def _checked(h: float, rule: str, x: FloatArray, spread: Spread) -> float:
    """Keep R's bandwidth unless the same rule, on bins that are fine enough, is far from it."""
    rows = MemoryRows(Sample({"x": x}, x[:0]))
    sound = float(select_bandwidth(rule, rows, ["x"], spreads=[spread])[0])
    return _unless_far(h, sound)


def _unless_far(h: float, sound: float) -> float:
    return h if 1 / _GROSS_RATIO < h / sound < _GROSS_RATIO else sound
