"""Estimate how the variance of the noise changes from row to row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nonparam.inference.cells import Cells
from nonparam.rows import FloatArray, Rows, Sample, Variable

RowValues = Callable[[Sample], FloatArray]
_PRIOR_ROWS = 4  # a level's variance is drawn toward the overall one by this many rows


@dataclass(frozen=True, eq=False)
class ConstantNoise:
    """The same dispersion in every row, known with `df` degrees of freedom."""

    dispersion: float
    df: float

    def __call__(self, sample: Sample) -> FloatArray:
        return np.full(len(sample), self.dispersion)


@dataclass(frozen=True)
class Profile:
    """The log of the relative variance along one direction: linear between nodes."""

    direction: RowValues
    cells: Cells
    is_factor: bool = False
    heights: FloatArray | None = None

    def __call__(self, sample: Sample) -> FloatArray:
        assert self.heights is not None
        left, share = self.cells.place(self.direction(sample))
        share *= np.diff(self.heights)[left]
        return self.heights[left] + share

    def sums(self, sample: Sample, squares: FloatArray, worth: FloatArray) -> FloatArray:
        """Share each row's `squares` and `worth` between its two nodes."""
        left, share = self.cells.place(self.direction(sample))
        sums = np.empty((2, self.cells.size))
        for row, values in zip(sums, (squares, worth), strict=True):
            right = np.bincount(left, values * share, self.cells.size)
            row[:] = np.bincount(left, values, self.cells.size) - right + np.roll(right, 1)
        return sums

    def fitted_to(self, sums: FloatArray, df: float) -> "Profile":
        """Smooth the mean squares at the nodes, as a share of their overall mean."""
        squares, counts = sums[0] * (sums[1].sum() / sums[0].sum()), sums[1]
        if self.is_factor or self.cells.size < 4:
            return replace(self, heights=np.log((squares + _PRIOR_ROWS) / (counts + _PRIOR_ROWS)))
        return replace(self, heights=_log_smooth(squares + 1e-8 * counts, counts, df))


@dataclass(frozen=True, eq=False)
class LocalNoise:
    """A dispersion that follows a profile, known near each row with `df` degrees of freedom."""

    dispersion: float
    df: float
    profile: Profile

    def __call__(self, sample: Sample) -> FloatArray:
        return self.dispersion * np.exp(self.profile(sample))


def estimate_noise(
    rows: Rows,
    variables: Sequence[Variable],
    mean: RowValues,
    residuals: Callable[[Sample], tuple[FloatArray, FloatArray]],
    overall: ConstantNoise,
) -> ConstantNoise | LocalNoise:
    """Fit a variance function to `residuals`: each row's square, and what it is worth (1 − h).

    Several predictors get a profile each, and so does the fitted `mean`. Their sum then serves as
    the one direction, which keeps predictors that move together from counting twice.
    """
    count = min(max(rows.count // 4, 4), 100)
    df = max(1.2 * overall.df**0.25, 2.0)

    def fitted(directions: list[tuple[RowValues, Variable | None]], df: float) -> list[Profile]:
        profiles = []
        for direction, variable in directions:
            levels = len(variable.levels) if variable else 0
            values = np.arange(float(levels)) if levels else direction(rows.pilot)
            if cells := Cells.of(values, levels - 1 if levels else count):
                profiles.append(Profile(direction, cells, bool(levels)))
        sums = rows.total(partial(_profile_sums, profiles, residuals))
        return [p.fitted_to(s, df) for p, s in zip(profiles, sums, strict=True) if s[0].any()]

    directions: list[tuple[RowValues, Variable | None]] = [
        (partial(_column, variable.label), variable) for variable in variables
    ]
    if len(directions) < 2:
        profiles = fitted(directions, df)
    else:
        margins = fitted([*directions, (mean, None)], max(df / 1.5, 2.0))
        profiles = fitted([(partial(_total, margins), None)], 2.5) if margins else []
    if not profiles:
        return overall
    return LocalNoise(overall.dispersion, max(overall.df / df, 1.0), profiles[0])


def _column(label: str, sample: Sample) -> FloatArray:
    return sample.x[label]


def _total(profiles: list[Profile], sample: Sample) -> FloatArray:
    return np.asarray(sum(profile(sample) for profile in profiles))


def _profile_sums(
    profiles: list[Profile],
    residuals: Callable[[Sample], tuple[FloatArray, FloatArray]],
    sample: Sample,
) -> tuple[FloatArray, ...]:
    squares, worth = residuals(sample)
    return tuple(profile.sums(sample, squares, worth) for profile in profiles)


def _log_smooth(squares: FloatArray, counts: FloatArray, df: float) -> FloatArray:
    """Fit a gamma model with log link and a second-difference penalty worth about `df`."""
    size = len(counts)
    bend = np.diff(np.eye(size), 2, axis=0)
    penalty = counts.mean() * (size / (8**0.5 * (df - 1))) ** 4 * bend.T @ bend
    inverse = np.linalg.inv(np.diag(counts + 1e-6) + penalty)
    heights = np.zeros(size)
    for _ in range(60):
        step = inverse @ (squares * np.exp(-heights) - counts - penalty @ heights)
        largest = np.abs(step).max()
        heights += 0.8 * step / max(largest, 1)
        if largest < 1e-9:
            break
    return heights
