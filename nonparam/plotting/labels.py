"""Titles, axis labels and ticks: users' text as they wrote it, fitted to the room that it has."""

import math
import re
import textwrap
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from nonparam.data.variables import Variable, level_name
from nonparam.tables.model import text_width

_TIME_UNITS = ((86_400, "d"), (3_600, "h"), (60, "min"), (1, "s"))
_NO_BREAK, _MAY_BREAK = "\0", "\1"  # marks in a label while it is broken into lines
_SMALLEST = 0.6  # of the usual type, which can still be read in print
_CHINESE_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "Microsoft YaHei", "PingFang SC"),
    *("Hiragino Sans GB", "SimHei", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei"),
    *("Noto Sans CJK JP", "Arial Unicode MS", "Droid Sans Fallback"),
)


def literal(*texts: str) -> dict[str, Any]:
    """Give the text properties that draw `texts` as they are, dollar signs and Chinese included."""
    from matplotlib import rcParams

    properties: dict[str, Any] = {"parse_math": False, "usetex": False}
    if not all(text.isascii() for text in texts):
        properties["fontfamily"] = [*rcParams["font.family"], *_chinese_font()]
    return properties


@cache
def _chinese_font() -> tuple[str, ...]:
    from matplotlib.font_manager import get_font_names

    installed = set(get_font_names())
    return tuple(name for name in _CHINESE_FONTS if name in installed)[:1]


def write(label: Any, text: str, room: float) -> None:
    """Set a label's text and fit it into `room` pixels: by lines, and then by smaller type."""
    label.set(text=text, **literal(text))
    length = _length(label)
    if length > room and "\n" not in text:
        label.set_text(_broken(text, int(len(text) * room / length)))
    for _ in range(4):  # type comes in whole pixels, so that one step may fall short
        if (length := _length(label)) > room:
            label.set_fontsize(label.get_fontsize() * min(room / length, 0.97))


def _length(label: Any) -> float:
    box = label.get_window_extent()
    return float(box.height if label.get_rotation() == 90 else box.width)


def _broken(text: str, letters: int) -> str:
    """Break lines between words, and keep ``h = 0.5`` together. Chinese may break anywhere.

    A name too long for the smallest type breaks after the underscores or dots between its words.
    """
    if max(map(len, text.split()), default=0) * _SMALLEST > letters:
        text = re.sub(r"(?<=[_.])(?=[^\W\d_])", f"{_MAY_BREAK} ", text)
    lines = textwrap.fill(
        text.replace(" = ", f"{_NO_BREAK}={_NO_BREAK}"),
        max(letters, 1),
        break_long_words=text_width(text) > len(text),
        break_on_hyphens=False,
    )
    return re.sub(f"{_MAY_BREAK} ?", "", lines).replace(_NO_BREAK, " ")


def room_along(axis: Any) -> float:
    """Give the length of an axis in pixels."""
    return float(axis.axes.bbox.height if axis.axis_name == "y" else axis.axes.bbox.width)


def mark_ticks(axis: Any, variable: Variable) -> None:
    """Put the ticks of an axis in the variable's own terms."""
    from matplotlib import dates, ticker

    if variable.kind == "date" and not axis.have_units():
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
        _mark_levels(axis, [level_name(level) for level in variable.levels])


def thin_ticks(axis: Any) -> None:
    """Take fewer numbers if they collide: matplotlib leaves room for about four digits each."""
    from matplotlib.ticker import AutoLocator

    for bins in (6, 4, 3, 2) if isinstance(axis.get_major_locator(), AutoLocator) else ():
        if not _collide(axis.get_ticklabels()):
            return
        axis.get_major_locator().set_params(nbins=bins)


def _mark_levels(axis: Any, names: list[str]) -> None:
    """Name the levels in the first way that has room: across, in lines, slanted or upright."""
    places, text = np.arange(len(names)), literal(*names)
    axis.set_ticks(places, names, **text)
    if not _collide(axis.get_ticklabels()):
        return
    share = room_along(axis) / len(names)
    line = 1.2 * axis.get_ticklabels()[0].get_fontsize() * axis.figure.dpi / 72
    if axis.axis_name == "x":
        letters = int(2 * share / line)  # a letter is about half as wide as a line is high
        axis.set_ticks(places, [_broken(name, letters) for name in names], fontsize="small")
        if not _collide(axis.get_ticklabels()):
            return
        angle = 30 if share > 2 * line else 90
        text |= {"rotation": angle, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    step = math.ceil(line / share)
    axis.set_ticks(places[::step], names[::step], **text)


def _collide(labels: list[Any]) -> bool:
    boxes = [label.get_window_extent().padded(label.get_fontsize() / 5) for label in labels]
    return any(one.overlaps(other) for one, other in pairwise(boxes))
