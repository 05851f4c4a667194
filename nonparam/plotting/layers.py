"""Draws points, curves, rugs and guides."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.data.variables import Variable
from nonparam.plotting.records import Curve, Guide, Points, Rug
from nonparam.plotting.style import COLORS, DASHES, GREY, MARKERS, Style

MOST_POINTS = 20_000
_CURVE = "curve"


@dataclass(frozen=True)
class Canvas:
    """Axes, what they measure, and the caller's style."""

    ax: Any
    x: Variable
    y: Variable
    style: Style

    def place(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Turn floats into the axes' coordinates."""
        return position(self.x, x), position(self.y, y)


def position(variable: Variable, values: Any) -> Any:
    """Turn floats into coordinates along one axis: matplotlib counts dates in days."""
    if variable.kind != "date" or values is None:
        return values
    from matplotlib.dates import date2num

    return np.asarray(values) / 86_400 + date2num(np.datetime64(0, "s"))


def draw_points(canvas: Canvas, points: Points) -> None:
    """Draw a scatter whose marks get smaller and fainter as they get more."""
    style, series = canvas.style, points.series
    if not style.points:
        return
    x, y = canvas.place(points.x, points.y)
    if len(x) > MOST_POINTS:
        shown = _thinned(x, y)
        x, y = x[shown], y[shown]
    if canvas.x.kind == "factor":
        x = x + np.random.default_rng(0).uniform(-0.2, 0.2, len(x))  # so that they don't pile up
    crowding = np.log10(max(len(x), 100))
    canvas.ax.plot(
        x,
        y,
        linestyle="none",
        marker=style.marker or MARKERS[(series or 0) % len(MARKERS)],
        markersize=style.point_size or np.interp(crowding, (2, 4.3), (4.5, 1.8)),
        markeredgewidth=1 if style.marker in ("+", "x") else 0,
        color=series_color(series) if style.point_color is None else style.point_color,
        alpha=np.interp(crowding, (2, 4.3), (0.7, 0.3)),
        rasterized=len(x) > MOST_POINTS // 4,
        label=points.label,
        zorder=1.5,
    )


def _thinned(x: FloatArray, y: FloatArray, cells: int = 200) -> IntArray:
    """Choose a random sample, plus a point from each cell of a grid so that no outlier is lost."""
    finite = np.flatnonzero(np.isfinite(x + y))
    if len(finite) <= MOST_POINTS:
        return finite
    occupant = np.full(cells * cells, finite[0])
    occupant[_cell(x[finite], cells) * cells + _cell(y[finite], cells)] = finite
    sample = np.random.default_rng(0).choice(finite, MOST_POINTS, replace=False)
    return np.union1d(sample, occupant)


def _cell(values: FloatArray, cells: int) -> IntArray:
    return ((values - values.min()) * ((cells - 1) / (np.ptp(values) or 1))).astype(np.intp)


def draw_curve(canvas: Canvas, curve: Curve) -> None:
    """Draw a line over its band."""
    ax, style, series = canvas.ax, canvas.style, curve.series
    if series is None:
        series = sum(line.get_gid() == _CURVE for line in ax.lines)
    x, y = canvas.place(curve.x, curve.y)
    line = style.line(color=series_color(series), linestyle=DASHES[series % len(DASHES)])
    if canvas.x.kind == "factor":
        line |= {"linestyle": "none", "marker": MARKERS[series % len(MARKERS)]}
    label = ": ".join(str(part) for part in (style.label, curve.label) if part)
    ax.plot(x, y, **{"linewidth": 1.8} | line, label=label, gid=_CURVE)
    if curve.lower is None or not style.band:
        return
    lower, upper = position(canvas.y, curve.lower), position(canvas.y, curve.upper)
    if canvas.x.kind == "factor":
        ax.vlines(x, lower, upper, color=line["color"])
        return
    # A band may flare where data are thin. It then runs off the axes, not to flatten the rest.
    ends = np.r_[lower, upper]
    ends = ends[np.isfinite(ends)]
    reach = np.r_[ax.dataLim.intervaly, np.quantile(ends, [0.05, 0.95]) if ends.size else ends]
    ax.fill_between(x, lower, upper, color=line["color"], alpha=0.22, linewidth=0, zorder=1.7)
    low, high = reach.min(), reach.max()
    if low < high:
        margin = 0.3 * (high - low)
        ax.dataLim.intervaly = np.clip(ax.dataLim.intervaly, low - margin, high + margin)


def draw_rug(canvas: Canvas, rug: Rug) -> None:
    """Draw a tick for each value, or for as many as can be told apart."""
    if not canvas.style.rug:
        return
    x = position(canvas.x, rug.x)
    if len(x) > MOST_POINTS:
        x = x[_thinned(x, np.zeros(len(x)), cells=1000)]
    canvas.ax.plot(
        x,
        np.zeros(len(x)),
        linestyle="none",
        marker=2,  # a tick that points up
        markersize=7,
        markeredgewidth=0.6,
        color=series_color(rug.series),
        alpha=0.6,
        rasterized=len(x) > MOST_POINTS // 4,
        transform=canvas.ax.get_xaxis_transform(),
    )


def draw_guide(canvas: Canvas, guide: Guide) -> None:
    """Draw a thin line right across the axes."""
    x, y = canvas.place(guide.x, guide.y)
    line = {"color": GREY, "linewidth": 1, "linestyle": ":", "label": guide.label, "zorder": 1.8}
    if y is None:
        canvas.ax.axvline(x, **line)
    elif x is None:
        canvas.ax.axhline(y, **line)
    else:
        canvas.ax.axline((x, y), slope=guide.slope, **line)


def series_color(series: int | None) -> str:
    """Give the colour of a series; what belongs to none is grey."""
    return GREY if series is None else COLORS[series % len(COLORS)]
