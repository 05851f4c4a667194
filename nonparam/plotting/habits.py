"""R's graphical parameters: what they mean here, and what to write for those that mean nothing."""

from typing import Any

from nonparam.data import checks
from nonparam.errors import NonparamError
from nonparam.plotting.colors import r_color

_NAMES = {
    **{"main": "title", "xlab": "xlabel", "ylab": "ylabel", "zlab": "zlabel", "nlevels": "levels"},
    **{"lwd": "linewidth", "se": "band", "se_fit": "band"},
}
_COLOR_NAMES = {"col": "color", "shade_col": "band_color", "border": "border"}
_LINE_TYPES = {
    **{"blank": "none", "solid": "-", "dashed": "--", "dotted": ":", "dotdash": "-."},
    **{"longdash": (0, (7, 3)), "twodash": (0, (2, 2, 6, 2))},
}
# By pch. matplotlib has no symbols that are drawn over one another, so 7 and 9 to 14 are the
# nearest that it has. 15 to 20 are solid.
_SYMBOLS = "so^+xDvX" + "*dP*sXs" + "so^Do." + "osD^v"
_SOLID_SYMBOLS = range(15, 21)

_ON_THE_AXES = {
    "log": 'set_xscale("log")',
    "asp": 'set_aspect("equal")',
    "las": "tick_params(labelrotation=90)",
    "bty": 'spines[["top", "right"]].set_visible(False)',
    "axes": "set_axis_off()",
    "xaxt": "set_xticks([])",
    "yaxt": "set_yticks([])",
    "zlim": "set_zlim(low, high)",
    "sub": "figure.supxlabel(text)",
    "cex_axis": "tick_params(labelsize=8)",
    "cex_lab": "xaxis.label.set_size(8)",
    "cex_main": "title.set_size(8)",
}
_INSTEAD = {
    **{
        name: f"Call ax.{call} on the axes that plot() returns."
        for name, call in _ON_THE_AXES.items()
    },
    "add": "To add to a picture, pass its axes: plot(ax=ax).",
    "bg": "Write pch=19 and point_color= for filled points.",
    "select": 'Name the term: plot(terms="s(x)").',
    "which": "Every panel is drawn, and plot() returns their axes.",
    "partial_resid": "Write residuals=True.",
    "scheme": 'Write shade=True for a band, and kind="image" or kind="persp" for a surface.',
    "plot_type": 'Write kind="contour" or kind="persp".',
    "ticktype": "Leave it out: the axes always have their numbers.",
    "all_terms": "Leave it out: every term is drawn.",
    **dict.fromkeys(
        ("pages", "ask", "mfrow"),
        "The panels share one figure. For another layout, pass ax=plt.subplots(2, 2)[1].",
    ),
    **dict.fromkeys(
        ("trans", "shift", "seWithMean"),
        "For a curve on the scale of the response, draw the columns of fit.interval(newdata).",
    ),
}


def translate(keyword: str, value: Any) -> dict[str, Any]:
    """Give the style that one of R's parameters stands for. Other keywords pass through.

    Examples
    --------
    >>> translate("lty", 2), translate("pch", 17)
    ({'linestyle': '--'}, {'marker': '^', 'filled': True})
    """
    keyword = keyword.replace(".", "_")
    if keyword in _INSTEAD:
        raise NonparamError(f"plot() does not take R's {keyword}. {_INSTEAD[keyword]}")
    if keyword in _COLOR_NAMES:
        return {_COLOR_NAMES[keyword]: r_color(value)}
    if keyword == "lty":
        return {"linestyle": _line_type(value)}
    if keyword == "pch":
        return _symbol(value)
    return {_NAMES.get(keyword, keyword): value}


def _line_type(lty: Any) -> Any:
    if isinstance(lty, str):
        return _LINE_TYPES.get(lty, lty)
    if lty is None or isinstance(lty, tuple):
        return lty
    blank, *drawn = _LINE_TYPES.values()
    return drawn[(int(lty) - 1) % len(drawn)] if checks.whole("lty", lty) else blank


def _symbol(pch: Any) -> dict[str, Any]:
    from matplotlib.textpath import TextPath
    from matplotlib.transforms import Affine2D

    if isinstance(pch, str) and len(pch) == 1 and pch.strip():
        if pch in ".+x|o":
            return {"marker": pch, "filled": pch != "o"}
        letter = TextPath((0, 0), pch.replace("$", r"\$"))
        centre = letter.get_extents().get_points().mean(axis=0)
        return {"marker": letter.transformed(Affine2D().translate(*-centre))}
    if not isinstance(pch, str) and hasattr(pch, "__len__"):
        raise NonparamError(
            "pch takes one symbol. For a symbol a point, draw the points with ax.scatter and "
            "then add the curve with plot(ax=ax)."
        )
    number = checks.whole("pch, unless it is one character,", pch, 0, len(_SYMBOLS) - 1)
    return {"marker": _SYMBOLS[number], "filled": number in _SOLID_SYMBOLS}
