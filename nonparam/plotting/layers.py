"""Draws points, curves, rugs and guides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam.data.variables import Variable
from nonparam.plotting.colors import GREY
from nonparam.plotting.records import Curve, Guide, Points, Rug, Threads
from nonparam.plotting.scales import Scale
from nonparam.plotting.style import DASHES, MARKERS, Style

MOST_POINTS = 20_000
CURVE = "curve"  # the id of our curves among the lines of the axes
_STEPS = {"s": "steps-post", "S": "steps-pre"}


@dataclass(frozen=True)
class Canvas:
    """Axes, what they measure, what they held before, and the caller's style."""

    ax: Any
    x: Variable
    y: Variable
    across: Scale
    up: Scale
    style: Style
    adding: bool
    palette: Sequence[Any]
    legend_colors: Mapping[str, Any]
    curves_before: int

    def place(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Turn floats into the axes' coordinates."""
        return None if x is None else self.across(x), None if y is None else self.up(y)

    def color(self, series: int | None, label: str = "") -> Any:
        """Give the colour of a series: the legend's for its name. What belongs to none is grey."""
        if series is None:
            return GREY
        return self.legend_colors.get(label) or self.palette[series % len(self.palette)]


def draw_points(canvas: Canvas, points: Points) -> None:
    """Draw a scatter whose marks get smaller and fainter as they get more."""
    style, series = canvas.style, points.series
    x, y = canvas.place(points.x, points.y)
    if len(x) > MOST_POINTS:
        shown = _thinned(x, y)
        x, y = x[shown], y[shown]
    if canvas.x.kind == "factor":
        x = x + np.random.default_rng(0).uniform(-0.2, 0.2, len(x))  # so that they don't pile up
    crowding = np.log10(max(len(x), 100))
    color = canvas.color(series, points.label) if style.point_color is None else style.point_color
    canvas.ax.plot(
        x,
        y,
        linestyle="none",
        **_marks(style, series or 0, np.interp(crowding, (2, 4.3), (4.5, 1.8))),
        color=color,
        alpha=np.interp(crowding, (2, 4.3), (0.7, 0.3)),
        rasterized=len(x) > MOST_POINTS // 4,
        label=points.label,
        zorder=1.5,
    )


def _marks(style: Style, series: int, size: Any) -> dict[str, Any]:
    from matplotlib.markers import MarkerStyle
    from matplotlib.path import Path

    marker = MARKERS[series % len(MARKERS)] if style.marker is None else style.marker
    if isinstance(marker, Path):  # a letter, which needs more room than a dot to be read
        size *= 1.6
    return {
        "marker": marker,
        "markersize": style.cex * (style.point_size or size),
        "markeredgewidth": 0 if style.filled and MarkerStyle(marker).is_filled() else 0.8,
        "fillstyle": "full" if style.filled else "none",
    }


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


def draw_curve(canvas: Canvas, curve: Curve, shift: float = 0) -> None:
    """Draw a line over its band. Dots are moved aside by `shift`."""
    ax, style = canvas.ax, canvas.style
    drawn = sum(line.get_gid() == CURVE for line in ax.lines) - canvas.curves_before
    series = drawn if curve.series is None else curve.series
    # A lone curve in a colour of the caller's choice is solid, as in R.
    plain = curve.series is None and style.color is not None
    pattern = series + (0 if plain else canvas.curves_before)
    line = style.line(
        color=canvas.color(series, curve.label),
        linestyle=DASHES[pattern % len(DASHES)],
        linewidth=1.8,
    )
    dots = curve.discrete or canvas.x.kind == "factor"
    x, y = canvas.place(curve.x, curve.y)
    x, kind = x + shift, style.type or ("p" if dots else "l")
    if kind in "pbo":
        line |= _marks(style, pattern, 6 if dots else 4)
    if kind in "pn":
        line["linestyle"] = "none"
    label = ": ".join(str(part) for part in (style.label, curve.label) if part)
    path = (x.repeat(3), np.outer(y, [0, 1, np.nan]).ravel()) if kind == "h" else (x, y)
    ax.plot(*path, **line, drawstyle=_STEPS.get(kind, "default"), label=label, gid=CURVE)
    if curve.lower is not None and style.band and kind != "n":
        color = line["color"] if style.band_color is None else style.band_color
        _draw_band(canvas, x, canvas.up(np.array([curve.lower, curve.upper])), color, dots)


def _draw_band(canvas: Canvas, x: FloatArray, ends: FloatArray, color: Any, dots: bool) -> None:
    """Draw a band. Where it flares it runs off the axes, so as not to flatten the rest."""
    ax, style = canvas.ax, canvas.style
    reach = np.r_[ax.dataLim.intervaly, _body(ends, dots)]
    low, high = reach.min(), reach.max()
    span = high - low if low < high else 1.0
    far = 1000 * span  # matplotlib would leave a gap for an infinite end
    lower, upper = np.nan_to_num(ends, nan=np.nan, posinf=high + far, neginf=low - far)
    if dots:
        ax.vlines(x, lower, upper, color=color)
    elif style.shade is False:
        ax.plot(np.r_[x, np.nan, x], np.r_[lower, np.nan, upper], "--", color=color, linewidth=1)
    else:
        alpha = 0.22 if style.band_color is None else 0.6
        ax.fill_between(x, lower, upper, color=color, alpha=alpha, linewidth=0, zorder=1.7)
    if low < high:
        ax.dataLim.intervaly = np.clip(ax.dataLim.intervaly, low - 0.3 * span, high + 0.3 * span)


def _body(ends: FloatArray, dots: bool) -> FloatArray:
    """Give the heights of a band that the axes must show."""
    ends = ends[:, np.isfinite(ends).all(axis=0)]
    if not ends.size:
        return np.empty(0)
    if dots:  # the level of a single row has a bar a few times the usual; a separated one, 1000
        widths = ends[1] - ends[0]
        return ends[:, widths <= 20 * np.median(widths[widths > 0] if widths.any() else 0)].ravel()
    return np.quantile(ends, [0.05, 0.95])


def draw_threads(canvas: Canvas, threads: Threads) -> None:
    """Draw lines that get fainter as they get more."""
    gaps = np.full((len(threads.x), 1), np.nan)
    x, y = canvas.place(*(np.hstack((values, gaps)).ravel() for values in (threads.x, threads.y)))
    alpha = np.interp(np.log10(max(len(gaps), 1)), (1, 2.5), (0.8, 0.35))
    canvas.ax.plot(x, y, color=canvas.color(threads.series), linewidth=0.7, alpha=alpha, zorder=1.4)


def draw_rug(canvas: Canvas, rug: Rug) -> None:
    """Draw a tick for each value, or for as many as can be told apart."""
    x = canvas.across(rug.x)
    if len(x) > MOST_POINTS:
        x = x[_thinned(x, np.zeros(len(x)), cells=1000)]
    canvas.ax.plot(
        x,
        np.zeros(len(x)),
        linestyle="none",
        marker=2,  # a tick that points up
        markersize=7,
        markeredgewidth=0.6,
        color=canvas.color(rug.series),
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
