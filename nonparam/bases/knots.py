"""Where a spline's knots go."""

import math
from typing import Any

import numpy as np

from nonparam._numerics.arrays import BoolArray, FloatArray
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError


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


def quantile_knots(distinct: FloatArray, count: int) -> FloatArray:
    """Take `count` of the distinct values by rank, or all if there are no more."""
    return distinct if len(distinct) <= count else rank_knots(distinct, count)


def knots_by_need(distinct: FloatArray, count: int) -> FloatArray:
    """Take about `count` of the distinct values, where a spline needs them.

    Half the knots follow the density of x, and half its fourth root, as a smoothing spline's
    resolution does (Silverman 1984). A gap in the data counts for one interval at most, and has a
    knot on each side.
    """
    if len(distinct) <= count:
        return distinct
    last, tail = len(distinct) - 1, np.arange(count)
    ranks = np.unique(
        np.concatenate((np.arange(0, last, last // (8 * count) + 1), tail, last - tail))
    )
    candidates = distinct[ranks]
    lengths = np.diff(candidates) ** 0.75 * np.diff(ranks) ** 0.25
    half = count // 2
    spacing = (np.cumsum(np.sort(lengths))[::-1][:half] / np.arange(half, 0, -1)).min()
    shares = np.minimum(lengths / spacing, 1)
    intervals = np.cumsum(shares) + (count - 1 - half) * ranks[1:] / last
    # The nudges keep evenly spaced x from leaving the choice to rounding.
    passed = np.diff(np.floor(intervals + 1e-4), prepend=0) > 0
    return candidates[np.append(True, passed) | np.append(shares > 1 - 1e-4, True)]


def wide_intervals(knots: FloatArray) -> BoolArray:
    """Mark the intervals that are wider than random, evenly dense x would make them."""
    widths = knots[1:] - knots[:-1]
    return np.asarray(widths > 6 * np.sort(widths)[len(widths) // 2])


def fill_gaps(knots: FloatArray, distinct: FloatArray) -> FloatArray:
    """Add data points as knots, up to about as many again, inside unusually wide intervals.

    A smoothing spline's local bandwidth goes as density^(−1/4), so the new knots are even in the
    sum of gap^(3/4). Both sides of a gap wider than that spacing become knots.
    """
    wide = wide_intervals(knots).nonzero()[0]
    if not len(wide):
        return knots
    typical = np.sort(np.diff(knots))[(len(knots) - 1) // 2]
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
