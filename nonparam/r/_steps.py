"""R's step functions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from nonparam._numerics.arrays import FloatArray
from nonparam.plotting import Curve, Panel, draw
from nonparam.r._arguments import vector
from nonparam.tables.numbers import format_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_STEPS = 4000  # drawn; each one left out is lower than a pixel


@dataclass(frozen=True, repr=False, eq=False)
class StepFunction:
    """A rising step function. Call it on a number or a vector.

    Examples
    --------
    >>> from nonparam import r
    >>> steps = r.isoreg([1, 3, 2, 4]).as_stepfun()
    >>> steps([1, 1.5, 9]), steps.knots()
    (array([1. , 2.5, 4. ]), array([1., 3., 4.]))
    """

    _knots: FloatArray
    _levels: FloatArray  # one more than the knots
    _side: Literal["left", "right"]  # from which it is continuous
    _labels: tuple[str, str]
    _call: str

    def __call__(self, v: Any) -> Any:
        points = vector("v", v, finite=False)
        order = points.argsort()  # searching in order keeps the knots in the cache
        values = np.empty(len(points))
        values[order] = self._levels[self._knots.searchsorted(points[order], self._side)]
        values[np.isnan(points)] = np.nan
        return float(values[0]) if pd.api.types.is_scalar(v) else values

    def knots(self) -> FloatArray:
        """Give the points at which it jumps."""
        return self._knots.copy()

    def plot(self, ax: "Axes | None" = None, verticals: bool = True, **style: Any) -> "Axes":
        """Draw the steps, joined if `verticals`, and return the axes."""
        return draw(Panel(*self._labels, [self.staircase(verticals)]), ax, **style)

    def staircase(self, verticals: bool, ends: tuple[float, float] | None = None) -> Curve:
        """Give the steps between `ends`, by default a little beyond the knots, as a curve."""
        knots, levels = self._knots, self._levels
        finite = np.flatnonzero(np.isfinite(knots))
        if ends is None:
            low, high = knots[finite[[0, -1]]] if len(finite) else (0, 0)
            margin = 0.08 * (high - low) or 1.0
            ends = low - margin, high + margin
        if len(finite) > MOST_STEPS:
            heights = np.linspace(levels[finite[0] + 1], levels[finite[-1] + 1], MOST_STEPS)
            finite = np.unique(levels.searchsorted(heights)) - 1
        edges = np.r_[ends[0], knots[finite], ends[1]]
        heights = np.r_[levels[finite[:1] if len(finite) else 0], levels[finite + 1]]
        x = np.column_stack([edges[:-1], edges[1:], edges[1:]])
        y = np.column_stack([heights, heights, heights if verticals else heights * np.nan])
        return Curve(x.ravel(), y.ravel())

    def __repr__(self) -> str:
        return (
            f"Step function\nCall: {self._call}\n x[1:{len(self._knots)}] = {brief(self._knots)}\n"
            f"{len(self._levels)} plateau levels = {brief(self._levels)}"
        )


def brief(values: FloatArray) -> str:
    """List the first three values and the last two, as R does for a step function."""
    shown = values if len(values) <= 5 else np.r_[values[:3], values[-2:]]
    texts = [f"{format_number(value, 5):>6}" for value in shown]
    return ", ".join(texts if len(values) <= 5 else [*texts[:3], " ...", *texts[3:]])
