"""Puts panels on axes: their layers, scales, labels and legend."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.data import checks
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError, warn
from nonparam.plotting import colors, labels, layers, legends, perspective, scales, surfaces
from nonparam.plotting.layers import CURVE, Canvas
from nonparam.plotting.records import (
    Curve,
    Guide,
    Layer,
    Panel,
    Points,
    Regions,
    Rug,
    Surface,
    Threads,
)
from nonparam.plotting.style import Style, read_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TICKS = 12  # for dots along a number to have a tick each
_PAINTERS: dict[type, Callable[[Canvas, Any], None]] = {
    Points: layers.draw_points,
    Threads: layers.draw_threads,
    Rug: layers.draw_rug,
    Guide: layers.draw_guide,
    Surface: surfaces.draw_surface,
    Regions: surfaces.draw_regions,
}


def draw(panel: Panel, ax: "Axes | None" = None, **style: Any) -> "Axes":
    """Draw a panel on `ax`, or on a new figure, and return the axes.

    Axes that hold something get the estimate and keep all else, as under R's ``lines``.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.linspace(0, 1, 20)
    >>> draw(Panel("dose", "response", [Curve(x, x**2)]), color="black").get_xlabel()
    'dose'
    """
    axes: Axes = draw_panels([panel], ax, **style)[0]
    return axes


def draw_panels(panels: Sequence[Panel], ax: Any = None, share: bool = False, **style: Any) -> Any:
    """Draw each panel on one of the axes in `ax`, or in a new grid; return a flat array of axes.

    With `share` the panels of a new grid have the same scales.
    """
    chosen = read_style(style)
    for panel in panels:  # a mistake should leave no figure behind
        _limits(_variable(panel.x), chosen.xlim), _limits(_variable(panel.y), chosen.ylim)
    solid = [_is_solid(panel) for panel in panels]
    axes = _new_axes(solid, share, chosen) if ax is None else _given_axes(ax, len(panels))
    if len(panels) > 1 and chosen.title is not None:
        axes[0].figure.suptitle(chosen.title, **labels.literal(str(chosen.title)))
        chosen = replace(chosen, title=None)
    canvases = [_canvas(target, panel, chosen) for panel, target in zip(panels, axes, strict=True)]
    for panel, canvas in zip(panels, canvases, strict=True):
        _draw_panel(canvas, panel)
    texts = [text for pair in zip(canvases, panels, strict=True) for text in _texts(*pair)]
    _write(texts)
    if ax is None and (len(axes) > 1 or canvases[0].x.kind == "factor"):
        figure = axes[0].figure  # only the layout tells how much room the panels leave each other
        figure.get_layout_engine().execute(figure)
        _write(texts)
    for canvas in canvases:
        if canvas.adding:
            continue
        if canvas.ax.name == "3d":
            perspective.fill(canvas.ax)
        else:
            labels.thin_ticks(canvas.ax.xaxis)
    return np.array(axes, dtype=object)


def draw_each(panels: Sequence[Panel], ax: Any = None, **style: Any) -> Any:
    """Draw the panels, and return the axes of a lone one or an array of several."""
    axes = draw_panels(panels, ax, **style)
    return axes[0] if len(axes) == 1 else axes


def _is_solid(panel: Panel) -> bool:
    kinds = [layer.kind for layer in panel.layers if isinstance(layer, Surface)]
    return "persp" in [checks.one_of("kind", kind, surfaces.SURFACE_KINDS) for kind in kinds]


def _new_axes(solid: Sequence[bool], share: bool, style: Style) -> list[Any]:
    import matplotlib.pyplot as plt

    count = len(solid)
    rows = 2 if count == 4 else math.ceil(count / 4)
    columns = math.ceil(count / rows)
    size = style.figsize or (None if count == 1 else (4 * columns, 3.2 * rows))
    figure = plt.figure(figsize=size, layout="constrained")
    axes: list[Any] = []
    for number, in_3d in enumerate(solid, 1):
        first = axes[0] if share and axes else None
        options = {"projection": "3d"} if in_3d else {"sharex": first, "sharey": first}
        axes.append(figure.add_subplot(rows, columns, number, **options))
    return axes


def _given_axes(ax: Any, count: int) -> list[Any]:
    from matplotlib.axes import Axes

    axes = list(np.array(ax, dtype=object).ravel())
    if len(axes) < count or not all(isinstance(item, Axes) for item in axes):
        wanted = "matplotlib axes" if count == 1 else f"{count} matplotlib axes, one a panel"
        raise NonparamError(f"ax must be {wanted}, as from plt.subplots(), not {ax!r}.")
    return axes[:count]


def _canvas(ax: Any, panel: Panel, style: Style) -> Canvas:
    # A reference line alone, as from axhline, sets no scales that could be kept.
    adding = ax.has_data() and (ax.name == "3d" or np.isfinite(ax.dataLim.get_points()).all())
    x, y = _variable(panel.x), _variable(panel.y)
    named = legends.entries(ax).items()
    return Canvas(
        ax,
        x,
        y,
        across=scales.scale(ax.xaxis, x, _seen(panel, "x")),
        up=scales.scale(ax.yaxis, y, _seen(panel, "y")),
        style=style,
        adding=bool(adding),
        palette=colors.unused_colors(ax),
        legend_colors={name: colors.color_of(handle) for name, handle in named},
        curves_before=sum(line.get_gid() == CURVE for line in ax.lines),
    )


def _seen(panel: Panel, axis: str) -> FloatArray:
    """Give the observations along an axis, or without any the places of the estimate."""
    if _variable(getattr(panel, axis)).kind != "date":
        return np.empty(0)
    placed = [part for part in panel.layers if hasattr(part, axis) and not isinstance(part, Guide)]
    observed = [part for part in placed if isinstance(part, Points | Rug)]
    return np.concatenate([getattr(part, axis).ravel() for part in observed or placed])


def _draw_panel(canvas: Canvas, panel: Panel) -> None:
    ax, style = canvas.ax, canvas.style
    held, count = legends.entries(ax), len(ax.lines)
    if canvas.adding:
        _add_layers(canvas, panel)
    else:
        _fill_axes(canvas, panel)
    _set_limits(ax.set_xlim, canvas.across, _limits(canvas.x, style.xlim))
    _set_limits(ax.set_ylim, canvas.up, _limits(canvas.y, style.ylim))
    if canvas.adding:
        _warn_if_hidden(ax, ax.lines[count:])
    else:
        labels.mark_ticks(ax.xaxis, canvas.x)
        labels.mark_ticks(ax.yaxis, canvas.y)
    if style.legend is not False:
        legends.extend(ax, held, ax.lines[count:], panel.legend_title)


def _fill_axes(canvas: Canvas, panel: Panel) -> None:
    """Draw on empty axes, and frame the picture unless the caller has."""
    from matplotlib.ticker import LogFormatter

    ax = canvas.ax
    if panel.log_x:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(1.5, 0.5)))
    _draw_layers(canvas, panel)
    xlim = panel.xlim
    curves = [part for part in panel.layers if isinstance(part, Curve)]
    is_few = all(curve.discrete and len(curve.x) <= _MOST_TICKS for curve in curves)
    if curves and is_few and canvas.x.kind == "number":
        values = np.unique(np.concatenate([curve.x for curve in curves]))
        ax.set_xticks(values)
        gap = np.ptp(values) / (len(values) - 1) if len(values) > 1 else 1
        xlim = xlim or (values[0] - gap / 2, values[-1] + gap / 2)
    if ax.get_autoscalex_on():
        _frame(ax.set_xlim, canvas.across, canvas.x, xlim, ax in ax.get_shared_x_axes())
    if ax.get_autoscaley_on():
        _frame(ax.set_ylim, canvas.up, canvas.y, panel.ylim, ax in ax.get_shared_y_axes())


def _frame(
    setter: Callable[..., Any], scale: scales.Scale, variable: Variable, ends: Any, shared: bool
) -> None:
    if variable.kind == "factor":
        setter(-0.5, len(variable.levels) - 0.5)
    elif not shared:  # a shared axis must go on growing for its other panels
        _set_limits(setter, scale, ends)


def _add_layers(canvas: Canvas, panel: Panel) -> None:
    """Draw on axes that hold something, within the limits that they have."""
    ax = canvas.ax
    xlim, ylim = ax.get_xlim(), ax.get_ylim()
    across, up = ax.get_autoscalex_on(), ax.get_autoscaley_on()
    ax.set(autoscalex_on=False, autoscaley_on=False)  # contours place their labels by the limits
    _draw_layers(canvas, panel)
    ax.set_xlim(xlim, auto=across)
    ax.set_ylim(ylim, auto=up)


def _draw_layers(canvas: Canvas, panel: Panel) -> None:
    curves = [layer for layer in panel.layers if isinstance(layer, Curve)]
    # Dots of several series stand side by side, or their error bars would hide one another.
    shifts = iter((np.arange(len(curves)) - (len(curves) - 1) / 2) * 0.6 / max(len(curves), 5))
    for layer in panel.layers:
        if not _is_shown(canvas, panel, layer):
            continue
        if isinstance(layer, Curve):
            step = 1 if canvas.x.kind == "factor" else np.ptp(layer.x) if layer.discrete else 0
            layers.draw_curve(canvas, layer, step * next(shifts))
        else:
            _PAINTERS[type(layer)](canvas, layer)


def _is_shown(canvas: Canvas, panel: Panel, layer: Layer) -> bool:
    """The estimate is always drawn. Its data and guides are left off axes that hold something."""
    style = canvas.style
    if canvas.ax.name == "3d":
        return isinstance(layer, Surface)
    if isinstance(layer, Threads) and not any(isinstance(part, Curve) for part in panel.layers):
        return True
    if isinstance(layer, Points | Threads):
        if style.points is not None:
            return style.points
        alone = not any(isinstance(part, Curve | Surface | Regions) for part in panel.layers)
        return alone or not (canvas.adding or style.type)  # R's plot(type=) draws only the curve
    if isinstance(layer, Rug):
        return not canvas.adding if style.rug is None else style.rug
    return not (canvas.adding and isinstance(layer, Guide) and not layer.label)


def _warn_if_hidden(ax: Any, lines: Sequence[Any]) -> None:
    paths = [line.get_path() for line in lines if line.get_gid() == CURVE]
    paths = [path for path in paths if np.isfinite(path.vertices).all(axis=1).any()]
    if paths and not any(path.intersects_bbox(ax.viewLim, filled=False) for path in paths):
        warn(
            "The curve lies outside the limits of these axes, which it leaves as they are. Check "
            "that they show the same variables, or give xlim= and ylim=."
        )


def _limits(variable: Variable, ends: Any) -> list[Any] | None:
    """Read the caller's limits of an axis."""
    places = []
    for end in () if ends is None else ends:
        try:
            places.append(None if end is None else variable.places(end)[0])
        except (TypeError, ValueError) as error:
            message = f"{end!r} cannot be a limit of the {variable.label} axis."
            raise NonparamError(message) from error
    return places or None


def _set_limits(setter: Callable[..., Any], scale: scales.Scale, ends: Any) -> None:
    if ends is not None:
        setter(*(None if end is None else float(scale(end)) for end in ends))


def _texts(canvas: Canvas, panel: Panel) -> Iterator[tuple[Any, str, Any]]:
    """Give each label to write, its text, and the axis that it runs along.

    They are the caller's, and on empty axes the panel's wherever there is none.
    """
    ax, style = canvas.ax, canvas.style
    slots = [
        (ax.title, style.title, panel.title, ax.xaxis),
        (ax.xaxis.label, style.xlabel, canvas.x.label, ax.xaxis),
        (ax.yaxis.label, style.ylabel, canvas.y.label, ax.yaxis),
    ]
    if ax.name == "3d":
        heights = [layer.label for layer in panel.layers if isinstance(layer, Surface)]
        slots.append((ax.zaxis.label, style.zlabel, "".join(heights[:1]), ax.yaxis))
    for label, chosen, default, axis in slots:
        text = default if chosen is None else str(chosen)
        if chosen is None and (canvas.adding or label.get_text() or not text):
            continue
        if label is ax.title:
            label = ax.set_title("")  # where matplotlib's settings put it
        yield label, text, axis


def _write(texts: Sequence[tuple[Any, str, Any]]) -> None:
    for label, text, axis in texts:
        along_an_edge = axis.axes.name == "3d" and label is not axis.axes.title
        labels.write(label, text, labels.room_along(axis) * (0.5 if along_an_edge else 1))


def _variable(axis: Variable | str) -> Variable:
    return Variable(axis) if isinstance(axis, str) else axis
