"""R's ``runmed``."""

import math
import sys
from bisect import insort
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam._numerics.medians import running_medians
from nonparam.data import checks
from nonparam.errors import NonparamError, warn
from nonparam.r._arguments import matched, vector

_BIG = sys.float_info.max
_NA_ACTIONS = ("+Big_alternate", "-Big_alternate", "na.omit", "fail")


def runmed(
    x: Any,
    k: int,
    endrule: str = "median",
    algorithm: str | None = None,
    na_action: str = "+Big_alternate",
) -> FloatArray:
    """Smooth a series by running medians, as R's ``runmed``.

    Parameters
    ----------
    x : array_like
        The series.
    k : int
        The width of the window. As in R, it is made odd and no longer than `x`, with a warning.
    endrule : {"median", "keep", "constant"}
        The first and last ``k // 2`` values are medians of narrower windows, with Tukey's rule at
        the very ends; or the data; or the nearest full median.
    algorithm : {"Stuetzle", "Turlach"}, optional
        It has no effect: R's two algorithms give the same values.
    na_action : {"+Big_alternate", "-Big_alternate", "na.omit", "fail"}
        Missing values count as huge and of alternating sign, or are passed over, or are refused.

    Returns
    -------
    numpy.ndarray
        As long as `x`.

    Examples
    --------
    >>> runmed([1, 2, 30, 4, 5, 6, 7], 3)
    array([1., 2., 4., 5., 5., 6., 7.])
    """
    x, k = vector("x", x, finite=False), checks.whole("k", k, 0)
    endrule = matched("endrule", endrule, ("median", "keep", "constant"))
    na_action = matched("na_action", na_action, _NA_ACTIONS)
    if algorithm is not None:
        matched("algorithm", algorithm, ("Stuetzle", "Turlach"))
    if not len(x):
        return x.copy()
    if (width := min(k | 1, len(x) - 1 + len(x) % 2)) != k:
        warn(f"k must be odd and at most the {len(x)} values of x, so it is {width}, not {k}.")

    if not math.isnan(x.min()):
        smooth = _medians(x, width, endrule)
    elif na_action == "fail":
        raise NonparamError("x has missing values. Drop them, or choose another na_action.")
    elif na_action == "na.omit":
        smooth, present = x.copy(), ~np.isnan(x)
        smooth[present] = runmed(x[present], width, endrule)
        return smooth
    else:
        filled, missing = x.copy(), np.flatnonzero(np.isnan(x))
        first = _BIG if na_action == "+Big_alternate" else -_BIG
        filled[missing[::2]], filled[missing[1::2]] = first, -first
        smooth = _medians(filled, width, endrule)
        smooth[np.abs(smooth) == _BIG] = np.nan
    if endrule == "median" and width > 1:
        _smooth_ends(smooth, width)
    return smooth


def _medians(x: FloatArray, k: int, endrule: str) -> FloatArray:
    smooth, start, stop = np.empty(len(x)), k // 2, len(x) - k // 2
    running_medians(x, k, smooth[start:stop])
    if endrule == "constant":
        smooth[:start], smooth[stop:] = smooth[start], smooth[stop - 1]
    else:
        smooth[:start], smooth[stop:] = x[:start], x[stop:]
    return smooth


def _smooth_ends(smooth: FloatArray, k: int) -> None:
    """Apply medians of 3, 5, … values from each end, and then Tukey's (1977) end-point rule."""
    sides = smooth, smooth[::-1]
    narrow = [_growing_medians(side[: k - 2].tolist()) for side in sides]
    for side, medians in zip(sides, narrow, strict=True):
        side[: len(medians)] = medians
    for side in sides:
        end, second, third = side[:3].tolist()
        side[0] = _growing_medians([end, second, 3 * second - 2 * third])[-1]


def _growing_medians(values: list[float]) -> list[float]:
    """Give the medians of the first 1, 3, 5, … values, without those that are missing."""
    ordered: list[float] = []
    medians = []
    for i, value in enumerate(values):
        if not math.isnan(value):
            insort(ordered, value)
        if i % 2 == 0:
            middle = ordered[(len(ordered) - 1) // 2] if ordered else math.nan
            # Of an even number R takes the lower, but it averages the two that remain of three.
            medians.append(sum(ordered) / 2 if i == len(ordered) == 2 else middle)
    return medians
