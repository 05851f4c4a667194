"""Where a spline's knots go."""

import math
from typing import Any

import numpy as np

from nonparam.errors import NonparamError
from nonparam.rows import BoolArray, FloatArray, Variable

_QUARTILES = np.array([0.25, 0.75])
TIE_TOLERANCE = 1e-6  # as a share of the interquartile range


def sorted_quantiles(ordered: FloatArray, shares: Any) -> FloatArray:
    """Give R's default quantiles of values that are already sorted."""
    place = np.asarray(shares) * (len(ordered) - 1)
    below = place.astype(np.intp)
    low = ordered[below]
    return np.asarray(low + (place - below) * (ordered.take(below + 1, mode="clip") - low))


def tie_tolerance(ordered: FloatArray) -> float:
    """Give the distance below which sorted values count as tied."""
    low, high = sorted_quantiles(ordered, _QUARTILES).tolist()
    span = ordered.item(-1) - ordered.item(0)
    return TIE_TOLERANCE * float(high - low if high - low > 1e-11 * span else span) or 1.0


def starts_group(ordered: FloatArray, tolerance: float) -> BoolArray:
    """Mark the first of each run of sorted values that round to one multiple of `tolerance`."""
    cell = ordered - ordered.sum() / len(ordered)
    cell /= tolerance
    np.rint(cell, out=cell)
    starts = np.ones(len(cell), bool)
    np.not_equal(cell[1:], cell[:-1], out=starts[1:])
    return starts


def distinct_values(x: FloatArray) -> FloatArray:
    """Sort x and keep one value of each tie or near-tie, the two extremes among them."""
    ordered = np.sort(x)
    distinct = ordered[starts_group(ordered, tie_tolerance(ordered))]
    if len(distinct) > 1:
        distinct[-1] = ordered[-1]
    return distinct


def r_knot_count(distinct: int) -> int:
    """Give the number of knots that R's smooth.spline takes for this many distinct x."""
    if distinct < 50:
        return distinct
    for low, high, few, many in ((50, 200, 50, 100), (200, 800, 100, 140), (800, 3200, 140, 200)):
        if distinct < high:
            start, stop = math.log2(few), math.log2(many)
            return int(2 ** (start + (stop - start) * (distinct - low) / (high - low)))
    return int(200 + (distinct - 3200) ** 0.2)


def rank_knots(distinct: FloatArray, count: int) -> FloatArray:
    """Take `count` of the distinct values, evenly spaced in rank."""
    step = (len(distinct) - 1) / (count - 1)
    ranks = (1 + np.arange(count) * step).astype(np.intp) - 1
    ranks[-1] = len(distinct) - 1
    return distinct[ranks]


def fill_gaps(knots: FloatArray, distinct: FloatArray) -> FloatArray:
    """Add data points as knots, up to about as many again, inside unusually wide intervals.

    A smoothing spline's local bandwidth goes as density^(−1/4), so the new knots are even in the
    sum of gap^(3/4). Both sides of a gap wider than that spacing become knots.
    """
    widths = knots[1:] - knots[:-1]
    typical = np.sort(widths)[len(widths) // 2]
    wide = (widths > 6 * typical).nonzero()[0]
    if not len(wide):
        return knots
    starts, stops = distinct.searchsorted(knots[wide]), distinct.searchsorted(knots[wide + 1])
    left = np.concatenate([np.arange(*ends) for ends in zip(starts, stops, strict=True)])
    measure = ((distinct[left + 1] - distinct[left]) / typical) ** 0.75
    spacing = 2 * (len(distinct) / len(knots)) ** 0.25
    while (shares := np.minimum(measure / spacing, 1)).sum() > len(knots):
        spacing *= 2
    passed = np.diff(np.floor(np.cumsum(shares)), prepend=0) > 0
    return np.union1d(knots, distinct[np.concatenate((left[passed] + 1, left[shares == 1]))])


def read_points(name: str, values: Any, variable: Variable) -> FloatArray:
    """Read an option that lists places along a variable, such as knots, and sort them."""
    try:
        points = np.sort(variable.places(values))
    except (TypeError, ValueError):
        points = np.array([np.nan])
    if points.ndim != 1 or not np.isfinite(points).all():
        raise NonparamError(
            f"{name} must list finite values of {variable.label}, such as c(1, 2), not {values!r}."
        )
    return points


def require_inside(knots: FloatArray, low: float, high: float, variable: Variable) -> None:
    """Refuse knots beyond the data."""
    outside = knots[(knots < low) | (knots > high)]
    if len(outside):
        knot, start, stop = variable.restore(np.array([outside[0], low, high]))
        raise NonparamError(
            f"The knot {knot} lies outside the range of {variable.label}, {start} to {stop}. "
            "Give knots within the data."
        )
