"""Turns floats into coordinates along an axis: a new one, or one that other code has laid out."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.data.variables import Variable, level_name

Scale = Callable[[Any], Any]
_MOST_ANCHORS = 5000


def scale(axis: Any, variable: Variable, seen: FloatArray) -> Scale:
    """Find where an axis puts a variable, of which `seen` are some values."""
    if variable.kind == "factor":
        return _by_tick_labels(axis, variable)
    formatter = axis.get_major_formatter()
    if variable.kind == "duration" and "Timedelta" in type(formatter).__name__:
        # pandas plots the integers behind durations, which were nanoseconds before pandas 3.
        per_second = np.timedelta64(1, "s") / np.timedelta64(1, getattr(formatter, "unit", "ns"))
        return lambda seconds: seconds * per_second
    if variable.kind != "date":
        return _unchanged
    if axis.have_units():
        return _by_units(axis, variable, np.unique(seen[np.isfinite(seen)]))
    return _days


def _days(seconds: Any) -> Any:
    from matplotlib.dates import date2num

    return np.asarray(seconds) / 86_400 + date2num(np.datetime64(0, "s"))


def _by_units(axis: Any, variable: Variable, seen: FloatArray) -> Scale:
    """Put the dates that were seen where the axis would, and interpolate between them.

    pandas counts whole periods, so its own conversion would turn a curve into stairs.
    """
    from scipy.interpolate import make_interp_spline

    seen = seen[:: len(seen) // _MOST_ANCHORS + 1]
    converted = np.asarray(axis.convert_units(variable.restore(seen)), float)
    places, period = np.unique(converted, return_inverse=True)
    if len(places) < 2:
        return _days
    times = np.bincount(period, seen) / np.bincount(period)
    return make_interp_spline(times, places, k=1)  # type: ignore[no-any-return]


def _by_tick_labels(axis: Any, variable: Variable) -> Scale:
    """Put each level at the tick that names it: seaborn and pandas have orders of their own."""
    from matplotlib.ticker import ScalarFormatter

    if isinstance(axis.get_major_formatter(), ScalarFormatter):
        numeric = all(isinstance(level, Real) for level in variable.levels)
        return _by_code(variable.levels) if numeric and axis.axes.has_data() else _unchanged
    names = ("".join(label.get_text().split()) for label in axis.get_ticklabels())
    ticks = dict(zip(names, axis.get_ticklocs(), strict=True))
    spellings = [(str(level), level_name(level)) for level in variable.levels]
    places = np.array(
        [
            next((ticks[k] for name in both if (k := "".join(name.split())) in ticks), np.nan)
            for both in spellings
        ]
    )
    known = ~np.isnan(places)
    if (places[known] == np.flatnonzero(known)).all():  # our own order, perhaps with fewer ticks
        return _unchanged
    return _by_code(places)


def _by_code(places: Any) -> Scale:
    return lambda codes: np.interp(codes, np.arange(len(places)), places)


def _unchanged(values: Any) -> Any:
    return values
