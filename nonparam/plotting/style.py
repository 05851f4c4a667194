"""The style keywords that every picture takes."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from nonparam.data import checks
from nonparam.errors import NonparamError, listing, suggestion
from nonparam.plotting import habits
from nonparam.plotting.colors import r_color

# Dashes and markers change with the colours, for greyscale.
DASHES = ("-", "--", "-.", ":", (0, (6, 1.5, 1, 1.5, 1, 1.5)))
MARKERS = ("o", "^", "s", "D", "v", "P")

_SHORT_NAMES = {"c": "color", "lw": "linewidth", "ls": "linestyle"}
_TYPES = ("l", "p", "b", "o", "s", "S", "h", "n")


@dataclass(frozen=True)
class Style:
    """The keywords that every ``plot`` takes. None leaves the choice to the picture."""

    title: str | None = None
    xlabel: str | None = None
    ylabel: str | None = None
    zlabel: str | None = None
    xlim: Any = None
    ylim: Any = None
    figsize: tuple[float, float] | None = None
    color: Any = None
    linewidth: float | None = None
    linestyle: Any = None
    alpha: float | None = None
    type: str | None = None
    label: str | None = None
    point_color: Any = None
    point_size: float | None = None
    cex: float = 1
    marker: Any = None
    filled: bool = True
    points: bool | None = None
    band: bool = True
    band_color: Any = None
    shade: float | None = None
    rug: bool | None = None
    legend: bool | None = None
    cmap: Any = None
    levels: Any = None
    border: Any = None
    theta: float = 0
    phi: float = 15
    expand: float = 0.75

    def line(self, **defaults: Any) -> dict[str, Any]:
        """Give matplotlib's keywords for a line: the caller's, and otherwise the defaults."""
        chosen = {
            name: getattr(self, name) for name in ("color", "linewidth", "linestyle", "alpha")
        }
        return defaults | {name: value for name, value in chosen.items() if value is not None}


def read_style(keywords: Mapping[str, Any]) -> Style:
    """Check style keywords, which may have R's names or matplotlib's short ones."""
    known = [field.name for field in fields(Style)]
    chosen: dict[str, Any] = {}
    for keyword, given in keywords.items():
        for name, value in habits.translate(_SHORT_NAMES.get(keyword, keyword), given).items():
            if name not in known:
                raise NonparamError(
                    f"This picture has no option {keyword!r}.{suggestion(keyword, known)} "
                    f"The style keywords are {listing(known, len(known))}."
                )
            if name in chosen:
                raise NonparamError(
                    f"{name} is given twice, under two names: give only one of them."
                )
            chosen[name] = None if value is None else _checked(keyword, name, value)
    return Style(**{name: value for name, value in chosen.items() if value is not None})


def _checked(keyword: str, name: str, value: Any) -> Any:
    from matplotlib import colormaps, lines

    if name in ("points", "band", "rug", "legend", "filled"):
        return checks.flag(keyword, value)
    if name in ("theta", "phi"):
        return checks.number(keyword, value)
    if name in ("linewidth", "point_size", "cex", "expand"):
        return checks.positive(keyword, value)
    if name == "shade":
        return value if isinstance(value, bool) else checks.positive(keyword, value)
    if name == "type":
        return checks.one_of("type, which is R's way to draw the curve,", value, _TYPES)
    if name in ("color", "point_color", "band_color", "border"):
        return _color(keyword, value)
    try:
        if name in ("linestyle", "marker", "alpha"):
            lines.Line2D([], []).set(**{name: value})
        elif name == "cmap":
            colormaps.get_cmap(value)
        elif name in ("xlim", "ylim", "figsize"):
            _, _ = value
    except (TypeError, ValueError) as error:
        raise NonparamError(f"{keyword} cannot be {value!r}: {error}") from error
    return value


def _color(keyword: str, value: Any) -> Any:
    from matplotlib.colors import CSS4_COLORS, is_color_like

    for color in (value, r_color(value)):
        if is_color_like(color):
            return color
    if isinstance(value, str) or not hasattr(value, "__len__"):
        raise NonparamError(
            f'{keyword} cannot be {value!r}. Give a name such as "steelblue3", a code such as '
            f'"#0072B2", or a number in R\'s palette.{suggestion(value, CSS4_COLORS)}'
        )
    raise NonparamError(
        f"{keyword} takes one colour. For a colour a point, draw the points with ax.scatter and "
        'then add the curve with plot(ax=ax). A surface takes a colour map: cmap="terrain".'
    )
