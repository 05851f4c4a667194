"""Puts panels on axes: their layers, scales, labels and legend."""

import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nonparam.data import checks
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError
from nonparam.plotting import layers, surfaces
from nonparam.plotting.layers import Canvas, position
from nonparam.plotting.records import Curve, Guide, Panel, Points, Regions, Rug, Surface
from nonparam.plotting.style import Style, literal, read_style
from nonparam.tables.model import text_width

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TIME_UNITS = ((86_400, "d"), (3_600, "h"), (60, "min"), (1, "s"))
_PAINTERS: dict[type, Callable[[Canvas, Any], None]] = {
    Points: layers.draw_points,
    Curve: layers.draw_curve,
    Rug: layers.draw_rug,
    Guide: layers.draw_guide,
    Surface: surfaces.draw_surface,
    Regions: surfaces.draw_regions,
}


def draw(panel: Panel, ax: "Axes | None" = None, **style: Any) -> "Axes":
    """Draw a panel on `ax`, or on a new figure, and return the axes.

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
    panels = [_with_limits(panel, chosen) for panel in panels]
    solid = [_is_solid(panel) for panel in panels]
    axes = _new_axes(solid, share, chosen) if ax is None else _given_axes(ax, len(panels))
    if len(panels) > 1 and chosen.title is not None:
        axes[0].figure.suptitle(chosen.title, **literal(str(chosen.title)))
    for panel, target in zip(panels, axes, strict=True):
        canvas = Canvas(target, _variable(panel.x), _variable(panel.y), chosen)
        _draw_panel(
            canvas, panel, panel.title if len(panels) > 1 else _or(chosen.title, panel.title)
        )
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
    columns = count if count <= 3 else min(4, math.ceil(math.sqrt(count)))
    rows = math.ceil(count / columns)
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


def _draw_panel(canvas: Canvas, panel: Panel, title: str) -> None:
    ax, style = canvas.ax, canvas.style
    if panel.log_x:
        from matplotlib.ticker import LogFormatter

        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(1.5, 0.5)))
    for layer in panel.layers:
        if ax.name != "3d" or isinstance(layer, Surface):
            _PAINTERS[type(layer)](canvas, layer)
    for variable, limit, ends in (
        (canvas.x, ax.set_xlim, panel.xlim),
        (canvas.y, ax.set_ylim, panel.ylim),
    ):
        if ends is not None:
            limit(*(position(variable, end) for end in ends))
        elif variable.kind == "factor":
            limit(-0.5, len(variable.levels) - 0.5)
    _mark_axis(ax.xaxis, canvas.x, style.xlabel)
    _mark_axis(ax.yaxis, canvas.y, style.ylabel)
    if title:
        ax.set_title(_fitted(title, ax.bbox.width, ax.figure), **literal(title))
    if style.legend:
        _legend(ax, panel.legend_title)


def _with_limits(panel: Panel, style: Style) -> Panel:
    """Put the caller's axis limits in place of the panel's."""
    if style.xlim is not None:
        panel = replace(panel, xlim=tuple(_end(_variable(panel.x), end) for end in style.xlim))
    if style.ylim is not None:
        panel = replace(panel, ylim=tuple(_end(_variable(panel.y), end) for end in style.ylim))
    return panel


def _end(variable: Variable, end: Any) -> Any:
    try:
        return None if end is None else variable.places(end)[0]
    except (TypeError, ValueError) as error:
        raise NonparamError(f"{end!r} cannot be a limit of the {variable.label} axis.") from error


def _mark_axis(axis: Any, variable: Variable, chosen: str | None) -> None:
    """Label an axis and put its ticks in the variable's own terms."""
    from matplotlib import dates, ticker

    label = _or(chosen, variable.label)
    box = axis.axes.bbox
    room = box.width if axis.axis_name == "x" else box.height
    axis.set_label_text(_fitted(label, room, axis.figure), **literal(label))
    if variable.kind == "date":
        axis.axis_date(variable.zone)
        locator = dates.AutoDateLocator(variable.zone, minticks=3, maxticks=8)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator, variable.zone))
    elif variable.kind == "duration":
        span = np.ptp(axis.get_view_interval())
        unit, name = next((unit for unit in _TIME_UNITS if span >= 3 * unit[0]), _TIME_UNITS[-1])
        step = np.diff(ticker.MaxNLocator(5, steps=[1, 2, 5]).tick_values(0, span / unit))[0]
        axis.set_major_locator(ticker.MultipleLocator(step * unit))
        axis.set_major_formatter(lambda seconds, _: f"{seconds / unit:g} {name}")
    elif variable.kind == "factor":
        names = [str(level) for level in variable.levels]
        crowded = len(names) * (1 + max(map(len, names))) > _letters(room, axis.figure)
        slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
        layout = slant if crowded and axis.axis_name == "x" else {}
        axis.set_ticks(range(len(names)), names, **layout, **literal(*names))


def _legend(ax: Any, title: str) -> None:
    # matplotlib would leave out a level whose name starts with an underscore.
    named = [line for line in ax.lines if not line.get_label().startswith("_child")]
    handles = {line.get_label(): line for line in named if line.get_label()}
    if not handles:
        return
    legend = ax.legend(
        handles.values(),
        [" "] * len(handles),
        title=title or None,
        fontsize="small",
        ncols=math.ceil(len(handles) / 8),
    )
    for text, label in zip([legend.get_title(), *legend.texts], [title, *handles], strict=True):
        text.set(text=label, **literal(label))


def _fitted(text: str, pixels: float, figure: Any) -> str:
    """Break a long label into lines, so that it is not clipped."""
    room, width = _letters(pixels, figure), text_width(text)
    return text if width <= room or "\n" in text else textwrap.fill(text, room * len(text) // width)


def _letters(pixels: float, figure: Any) -> int:
    return max(24, int(10 * pixels / figure.dpi))


def _variable(axis: Variable | str) -> Variable:
    return Variable(axis) if isinstance(axis, str) else axis


def _or(chosen: object, default: str) -> str:
    return default if chosen is None else str(chosen)
