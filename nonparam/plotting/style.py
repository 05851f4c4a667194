"""Style keywords, the palette, and the fonts that keep users' text as they wrote it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

from nonparam.data import checks
from nonparam.errors import NonparamError

# Okabe and Ito's colours, which colour-blind readers can tell apart.
# Dashes and markers change with them, for greyscale.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
DASHES = ("-", "--", "-.", ":", (0, (6, 1.5, 1, 1.5, 1, 1.5)))
MARKERS = ("o", "^", "s", "D", "v", "P")
GREY = "#707070"

_SYNONYMS = {
    **{"main": "title", "xlab": "xlabel", "ylab": "ylabel", "zlab": "zlabel", "nlevels": "levels"},
    **{"col": "color", "c": "color", "lwd": "linewidth", "lw": "linewidth"},
    **{"lty": "linestyle", "ls": "linestyle"},
}
_R_CODES: dict[str, tuple[Any, ...]] = {
    "col": ("black", "red", "green", "blue", "cyan", "magenta", "yellow", "grey"),
    "lty": ("-", "--", ":", "-.", (0, (7, 3)), (0, (2, 2, 6, 2))),
}
_CHINESE_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "Microsoft YaHei", "PingFang SC"),
    *("Hiragino Sans GB", "SimHei", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei"),
    *("Noto Sans CJK JP", "Arial Unicode MS", "Droid Sans Fallback"),
)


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
    label: str | None = None
    point_color: Any = None
    point_size: float | None = None
    marker: Any = None
    points: bool = True
    band: bool = True
    rug: bool = True
    legend: bool = True
    cmap: Any = None
    levels: Any = None
    theta: float = 0
    phi: float = 15

    def line(self, **defaults: Any) -> dict[str, Any]:
        """Give matplotlib's keywords for a line: the caller's, and otherwise the defaults."""
        chosen = {
            name: getattr(self, name) for name in ("color", "linewidth", "linestyle", "alpha")
        }
        return defaults | {name: value for name, value in chosen.items() if value is not None}


def read_style(keywords: Mapping[str, Any]) -> Style:
    """Check style keywords, which may have R's names or matplotlib's short ones."""
    from matplotlib import colormaps, colors, lines

    chosen: dict[str, Any] = {}
    for keyword, value in keywords.items():
        name = _SYNONYMS.get(keyword, keyword)
        if keyword in ("se", "se_fit"):
            raise NonparamError("This picture has its band by default, and band=False removes it.")
        if isinstance(value, int) and keyword in _R_CODES:
            value = _R_CODES[keyword][(value - 1) % len(_R_CODES[keyword])]
        checks.one_of("A style keyword", name, [field.name for field in fields(Style)])
        if name in chosen:
            raise NonparamError(f"{name} is given twice, under two names: give only one of them.")
        chosen[name] = value
        if name in ("points", "band", "rug", "legend"):
            checks.flag(keyword, value)
        elif name in ("theta", "phi"):
            checks.number(keyword, value)
        elif value is None:
            continue
        elif name in ("linewidth", "point_size"):
            checks.positive(keyword, value)
        else:
            try:
                if name in ("color", "point_color"):
                    colors.to_rgba(value)
                elif name in ("linestyle", "marker", "alpha"):
                    lines.Line2D([], []).set(**{name: value})
                elif name == "cmap":
                    colormaps.get_cmap(value)
                elif name in ("xlim", "ylim", "figsize"):
                    _, _ = value
            except (TypeError, ValueError) as error:
                raise NonparamError(f"{keyword} cannot be {value!r}: {error}") from error
    return Style(**chosen)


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
