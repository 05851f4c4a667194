"""Draws functions of two variables: contours, images, perspective views and regions."""

from typing import Any

import numpy as np

from nonparam.data import checks
from nonparam.errors import NonparamError
from nonparam.plotting.layers import Canvas, series_color
from nonparam.plotting.records import Regions, Surface
from nonparam.plotting.style import COLORS, GREY, literal


def draw_surface(canvas: Canvas, surface: Surface) -> None:
    """Draw a surface in the way that it names."""
    x, y = canvas.place(surface.x, surface.y)
    SURFACE_KINDS[surface.kind](canvas, surface, x, y)


def _contour(canvas: Canvas, surface: Surface, x: Any, y: Any) -> None:
    from matplotlib.patheffects import withStroke

    style = canvas.style
    line = style.line(color=COLORS[0], linewidth=1, linestyle="solid", alpha=None)
    levels = _levels(surface, style.levels)
    contours = canvas.ax.contour(
        x,
        y,
        surface.z.T,
        levels=levels,
        cmap=style.cmap,
        colors=[line["color"]] if style.cmap is None else None,
        linewidths=line["linewidth"],
        linestyles=[line["linestyle"]],
        alpha=line["alpha"],
    )
    names = surface.level_labels if style.levels is None else None
    names = names or [f"{level:.6g}" for level in levels]
    halo = [withStroke(linewidth=2.5, foreground=canvas.ax.get_facecolor())]
    by_level = dict(zip(levels, names, strict=True))
    labelled = levels[:: 1 + len(levels) // 9]  # more labels would collide
    for label in canvas.ax.clabel(contours, labelled, fmt=by_level, fontsize=8):
        label.set_path_effects(halo)  # keeps it legible over points


def _levels(surface: Surface, chosen: Any) -> list[float]:
    """Give the heights asked for, or about so many round ones inside the surface's range."""
    from matplotlib.ticker import MaxNLocator

    if chosen is None:
        chosen = 10 if surface.levels is None else surface.levels
    if np.ndim(chosen):
        return sorted({checks.number("Each of the levels", level) for level in chosen})
    heights = surface.z[np.isfinite(surface.z)]
    low, high = (heights.min(), heights.max()) if heights.size else (0, 0)
    locator = MaxNLocator(
        int(1.5 * checks.whole("levels", chosen, 1, 1000)) + 1, steps=[1, 2, 5, 10]
    )
    margin = 1e-6 * (high - low)  # a contour at the very floor would only trace round-off
    return [level for level in locator.tick_values(low, high) if low + margin < level < high]


def _image(canvas: Canvas, surface: Surface, x: Any, y: Any) -> None:
    ax, style = canvas.ax, canvas.style
    mesh = ax.pcolormesh(
        x, y, surface.z.T, cmap=style.cmap or "viridis", alpha=style.alpha, rasterized=True
    )
    if style.legend:
        label = _height_label(canvas, surface)
        ax.figure.colorbar(mesh, ax=ax).set_label(label, **literal(label))


def _persp(canvas: Canvas, surface: Surface, x: Any, y: Any) -> None:
    from matplotlib.patches import Rectangle

    ax, style = canvas.ax, canvas.style
    if ax.name != "3d":
        raise NonparamError(
            'A perspective plot needs 3-D axes: make ax with fig.add_subplot(projection="3d").'
        )
    line = style.line(color="0.15", linewidth=0.3)
    ax.plot_surface(
        *np.meshgrid(x, y, indexing="ij"),
        surface.z,
        rcount=51,
        ccount=51,
        edgecolor=line.pop("color"),
        shade=False,
        **line,
        **({"color": "white"} if style.cmap is None else {"cmap": style.cmap}),
    )
    ax.view_init(elev=style.phi, azim=style.theta - 90)  # R's angles: at 0, x runs left to right
    ax.set_proj_type("persp", focal_length=0.25)
    ax.grid(False)
    ax.tick_params(labelsize="small")
    head_on = np.cos(np.radians(2 * style.theta)) ** 2  # seen so, the y labels crowd their axis
    # Layout engines overlook these labels, which take a larger share of narrow axes.
    inches = ax.get_position(original=True).width * ax.figure.bbox.width / ax.figure.dpi
    room = np.interp(inches, (3, 5), (0.72, 1))
    ax.set_box_aspect((1, 1, 0.6), zoom=room * (0.85 + 0.15 * head_on))
    if len(ax.figure.axes) == 1:  # before 3.11, matplotlib's cropping for Jupyter cuts labels off
        ax.figure.add_artist(Rectangle((0.02, 0.02), 0.96, 0.96, fill=False, linewidth=0))
    ax.tick_params(axis="y", pad=2 + 6 * head_on)
    ax.yaxis.labelpad = 4 + 22 * head_on
    ax.zaxis.set_ticks_position("lower")  # in front, where the surface cannot hide it
    ax.zaxis.set_label_position("lower")
    ax.locator_params(axis="x", nbins=5)
    ax.locator_params(axis="y", nbins=4)
    ax.locator_params(axis="z", nbins=4)
    label = _height_label(canvas, surface)
    ax.set_zlabel(label, labelpad=6, **literal(label))


def _height_label(canvas: Canvas, surface: Surface) -> str:
    return surface.label if canvas.style.zlabel is None else str(canvas.style.zlabel)


def draw_regions(canvas: Canvas, regions: Regions) -> None:
    """Tint the region of each series, and outline it."""
    x, y = canvas.place(regions.x, regions.y)
    line = canvas.style.line(color=GREY, linewidth=0.8)
    for series in np.unique(regions.series[regions.series >= 0]):
        inside = (series == regions.series.T).astype(float)
        canvas.ax.contourf(x, y, inside, [0.5, 1.5], colors=[series_color(series)], alpha=0.15)
        canvas.ax.contour(x, y, inside, [0.5], colors=[line["color"]], linewidths=line["linewidth"])


SURFACE_KINDS = {"contour": _contour, "image": _image, "persp": _persp}
