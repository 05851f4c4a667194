"""Draws a surface in perspective, as large as its axes have room for."""

from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.errors import NonparamError
from nonparam.plotting.layers import Canvas
from nonparam.plotting.records import Surface
from nonparam.plotting.style import Style

_FACETS = 50  # along each side: a finer mesh prints as a grey smear
_MOST_STEPS = 20  # of fitting the labels; it takes about six


def draw_perspective(canvas: Canvas, surface: Surface, x: Any, y: Any) -> None:
    """Draw a mesh. As in R, its colour is that of the facets, and `shade` lights them."""
    ax, style = canvas.ax, canvas.style
    if ax.name != "3d":
        raise NonparamError(
            'A perspective plot needs 3-D axes: make ax with fig.add_subplot(projection="3d").'
        )
    across, up = (_mesh_nodes(len(nodes)) for nodes in (x, y))
    z, line = surface.z[np.ix_(across, up)], style.line(color="white", linewidth=0.3)
    mesh = ax.plot_surface(
        *np.meshgrid(x[across], y[up], indexing="ij"),
        z,
        rstride=1,
        cstride=1,
        facecolors=_facet_colors(z, line.pop("color"), style),
        shade=False,
        clip_on=False,
        **line,
    )
    mesh.set_edgecolor("0.15" if style.border is None else style.border)
    if not canvas.adding:
        _set_view(ax, style.theta, style.phi, style.expand)


def _mesh_nodes(count: int) -> Any:
    return np.unique(np.r_[0 : count : max(round((count - 1) / _FACETS), 1), count - 1])


def _facet_colors(z: FloatArray, color: Any, style: Style) -> FloatArray:
    """Colour the facets, by height if there is a colour map, and light them.

    As ``?persp`` describes it, a facet keeps ((1 + d) / 2) ** shade of its brightness, where d is
    the cosine between its normal and the light. Here the light is above the viewer's left.
    """
    from matplotlib import colormaps, colors

    known = z[np.isfinite(z)]
    floor, span = (known.min(), np.ptp(known) or 1) if known.size else (0, 1)
    height = np.ma.masked_invalid((z - floor) / span)
    corners = np.ma.array([height[:-1, :-1], height[1:, :-1], height[:-1, 1:], height[1:, 1:]])
    middle = corners.mean(axis=0).filled(0)
    rgba = np.tile(colors.to_rgba(color), (*middle.shape, 1))
    if style.cmap is not None:
        rgba = colormaps.get_cmap(style.cmap)(middle)
    if style.shade:
        here, right, behind, _ = corners.filled(middle)
        rise = style.expand * np.stack((right - here, behind - here), axis=-1) * middle.shape
        turn = np.radians(style.theta - 135)
        light = np.array([np.cos(turn), np.sin(turn), 1.5]) / np.hypot(1, 1.5)
        cosine = (light[2] - rise @ light[:2]) / np.sqrt(1 + (rise**2).sum(axis=-1))
        rgba[..., :3] *= ((1 + cosine[..., None]) / 2) ** style.shade
    return np.asarray(rgba)


def _set_view(ax: Any, theta: float, phi: float, expand: float) -> None:
    ax.view_init(elev=phi, azim=theta - 90)  # R's angles: at 0, x runs left to right
    ax.set_proj_type("persp", focal_length=0.25)
    ax.set_box_aspect((1, 1, expand))
    ax.grid(False)
    ax.patch.set_visible(False)
    ax.tick_params(labelsize="small", pad=-6)  # `fill` moves them out as far as it must
    ax.zaxis.set_ticks_position("lower")  # in front, where the surface cannot hide it
    ax.zaxis.set_label_position("lower")
    ax.zaxis.set_rotate_label(False)
    ax.zaxis.label.set_rotation(90)
    for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
        axis.labelpad = -8
    ax.locator_params(nbins=5)


def fill(ax: Any) -> None:
    """Move the labels clear of one another, then enlarge and centre the picture in its cell.

    matplotlib sets these labels off by fixed amounts, and layout engines overlook them.
    """
    from matplotlib.backends.backend_agg import RendererAgg
    from matplotlib.patches import Rectangle
    from matplotlib.transforms import Bbox

    figure, axes = ax.figure, (ax.xaxis, ax.yaxis, ax.zaxis)
    if len(figure.axes) == 1:  # before 3.11, matplotlib's cropping for Jupyter cuts labels off
        figure.add_artist(Rectangle((0.02, 0.02), 0.96, 0.96, fill=False, linewidth=0))
    meshes = [mesh for mesh in ax.collections if mesh.get_visible()]
    for mesh in meshes:  # they lie inside the box, and are slow to draw
        mesh.set(visible=False, in_layout=False)
    renderer = RendererAgg(1, 1, figure.dpi)  # only drawing tells where the labels go
    ax.draw(renderer)
    if engine := figure.figure.get_layout_engine():
        engine.execute(figure.figure)
        ax.draw(renderer)
    for _ in range(_MOST_STEPS):
        cell = ax.get_position(original=True).transformed(figure.transSubfigure).padded(-4)
        parts = [part for axis in axes for part in (axis.pane, axis.label, *_tick_labels(axis))]
        box = Bbox.union([part.get_window_extent() for part in parts])
        growth = min(cell.width / box.width, cell.height / box.height)
        crowded = [_make_room(axis) for axis in axes]
        _zoom(ax, box, cell, growth)
        ax.draw(renderer)
        if abs(growth - 1) < 0.01 and not any(crowded):
            break
    for mesh in meshes:
        mesh.set_visible(True)


def _zoom(ax: Any, box: Any, cell: Any, growth: float) -> None:
    """Change the view of the projection so that what is in `box` grows about the cell's centre."""
    centre, target = (each.get_points().mean(axis=0) for each in (box, cell))
    corners = centre + (ax.bbox.get_points() - target) / growth
    ax.viewLim.set_points(ax.transData.inverted().transform(corners))


def _tick_labels(axis: Any) -> list[Any]:
    low, high = sorted(axis.get_view_interval())
    return [tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]


def _make_room(axis: Any) -> bool:
    """Take a step against each collision along an axis, and tell whether there was any."""
    from matplotlib.path import Path
    from matplotlib.ticker import MaxNLocator

    line = Path(axis.line.get_transform().transform(axis.line.get_xydata()))
    _align_outwards(axis, line.vertices)
    boxes = [label.get_window_extent().padded(1) for label in _tick_labels(axis)]
    on_line = any(line.intersects_bbox(box.padded(2), filled=False) for box in boxes)
    on_label = any(_outline(axis.label).intersects_bbox(box.padded(3)) for box in boxes)
    on_each_other = any(box.count_overlaps(boxes) > 1 for box in boxes) and len(boxes) > 2
    if on_line:
        axis.set_tick_params(pad=axis.get_major_ticks()[0].get_pad() + 2)
    if on_line or on_label:
        axis.labelpad += 4
    if on_each_other and isinstance(axis.get_major_locator(), MaxNLocator):
        axis.get_major_locator().set_params(nbins=len(boxes) - 1)
    return bool(on_line or on_label or on_each_other)


def _align_outwards(axis: Any, ends: Any) -> None:
    """Let the numbers run away from the box, so that they can stay beside their ticks."""
    along = ends[1] - ends[0]
    normal = np.array([along[1], -along[0]])
    if normal @ (ends[0] - axis.axes.transData.transform((0, 0))) < 0:  # the box's centre
        normal = -normal
    sideways = abs(normal[0]) > abs(normal[1])
    for tick in axis.get_major_ticks():
        if sideways:
            tick.label1.set(ha="left" if normal[0] > 0 else "right", va="center")
        else:
            tick.label1.set(ha="center", va="bottom" if normal[1] > 0 else "top")


def _outline(label: Any) -> Any:
    """Give the slanted rectangle that a label takes."""
    from matplotlib.path import Path
    from matplotlib.transforms import Affine2D

    centre, angle = label.get_window_extent().get_points().mean(axis=0), label.get_rotation()
    label.set_rotation(0)
    size = label.get_window_extent().size
    label.set_rotation(angle)
    placed = Affine2D().translate(-0.5, -0.5).scale(*size).rotate_deg(angle).translate(*centre)
    return Path.unit_rectangle().transformed(placed)
