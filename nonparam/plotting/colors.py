"""The palette, and R's names and numbers for colours."""

import re
from typing import Any

import numpy as np

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
GREY = "#707070"
_ALIKE = 0.25  # in RGB; matplotlib's and seaborn's first blues are this close to ours

# What palette() gives from R 4.0 on.
_R_PALETTE = ("black", "#DF536B", "#61D04F", "#2297E6", "#28E2E5", "#CD0BBC", "#F5C710", "#9E9E9E")
# R has the names of X11's rgb.txt, and matplotlib those of CSS. They differ only in these.
_X11_NAMES = {
    **{"gray": "#BEBEBE", "grey": "#BEBEBE", "green": "#00FF00", "maroon": "#B03060"},
    **{"purple": "#A020F0", "navyblue": "#000080", "violetred": "#D02090"},
    **{"lightgoldenrod": "#EEDD82", "lightslateblue": "#8470FF", "transparent": "none"},
    **{"hotpink2": "#EE6AA7", "hotpink3": "#CD6090", "hotpink4": "#8B3A62"},  # off the rule below
}
# X11's "steelblue1" is steelblue at full brightness, and shades 2 to 4 are these shares of it.
_SHADES = (1, 0.932, 0.804, 0.548)
_OTHER_FIRST_SHADES = {
    **{"cadetblue": "#98F5FF", "coral": "#FF7256", "darkorange": "#FF7F00", "hotpink": "#FF6EB4"},
    **{"indianred": "#FF6A6A", "khaki": "#FFF68F", "lightpink": "#FFAEB9", "maroon": "#FF34B3"},
    **{"lightskyblue": "#B0E2FF", "pink": "#FFB5C5", "plum": "#FFBBFF", "purple": "#9B30FF"},
    **{"salmon": "#FF8C69", "skyblue": "#87CEFF", "tan": "#FFA54F", "turquoise": "#00F5FF"},
    "violetred": "#FF3E96",
}


def r_color(value: Any) -> Any:
    """Give matplotlib's spelling of a colour as R reads it. Anything else is left as it is.

    Examples
    --------
    >>> r_color(2), r_color("grey30"), r_color("red3"), r_color("Dark Green")
    ('#DF536B', '#4d4d4d', '#cd0000', 'darkgreen')
    """
    from matplotlib.colors import CSS4_COLORS, to_hex, to_rgb

    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str | int | np.integer):
        return value
    name = str(value).replace(" ", "").lower()
    if name.isdecimal():
        return _R_PALETTE[(int(name) - 1) % len(_R_PALETTE)] if int(name) else "none"
    if name in _X11_NAMES or name in CSS4_COLORS:
        return _X11_NAMES.get(name, name)
    if grey := re.fullmatch(r"gr[ae]y(100|\d\d?)", name):
        return "#" + 3 * f"{int(int(grey[1]) * 2.55 + 0.5):02x}"
    base, shade = name[:-1], name[-1:]
    if shade in ("1", "2", "3", "4") and (base in _X11_NAMES or base in CSS4_COLORS):
        rgb = np.array(to_rgb(_OTHER_FIRST_SHADES.get(base) or r_color(base)))
        return to_hex(tuple(rgb / (rgb.max() or 1) * _SHADES[int(shade) - 1]))
    return value


def color_of(artist: Any) -> Any:
    """Give the main colour of a line, a patch or a collection, or None if it has none."""
    from matplotlib.colors import to_rgba_array
    from matplotlib.lines import Line2D

    if isinstance(artist, Line2D):
        found = [artist.get_color()]
    else:
        found = [artist.get_facecolor(), artist.get_edgecolor()]
    colors = np.concatenate([to_rgba_array(each)[:1] for each in found])
    return next((tuple(color[:3]) for color in colors if color[3] > 0), None)


def unused_colors(ax: Any) -> tuple[str, ...]:
    """Give the palette without the colours that could be mistaken for one on the axes."""
    from matplotlib.colors import to_rgb

    taken = {color_of(artist) for artist in (*ax.lines, *ax.collections, *ax.patches)} - {None}
    free = tuple(
        color
        for color in COLORS
        if all(np.linalg.norm(np.subtract(to_rgb(color), other)) > _ALIKE for other in taken)
    )
    return free or COLORS
