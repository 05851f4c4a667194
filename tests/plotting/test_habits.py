"""R's graphical parameters."""

from pathlib import Path

import numpy as np
import pytest
from matplotlib.colors import to_hex, to_rgb

from nonparam import NonparamError
from nonparam.plotting import Curve, Panel, Points, Surface, draw
from nonparam.plotting.colors import r_color

X = np.arange(1.0, 6)
PANEL = Panel("x", "y", [Points(X, X), Curve(X, X**2, X**2 - 1, X**2 + 1)])


@pytest.mark.parametrize(
    ("col", "code"),  # from col2rgb in R 4.5
    {
        **{"darkgreen": "#006400", "grey50": "#7f7f7f", "gray90": "#e5e5e5", "grey": "#bebebe"},
        **{"steelblue3": "#4f94cd", "green": "#00ff00", "tan4": "#8b5a2b", "Sky Blue": "#87ceeb"},
        **{2: "#df536b", "3": "#61d04f", 12: "#2297e6", "#11223380": "#112233"},
    }.items(),
)
def test_colours_are_rs(col, code):
    found = draw(PANEL, col=col).lines[1].get_color()
    np.testing.assert_allclose(to_rgb(found), to_rgb(code), atol=1.01 / 255)


def test_every_colour_of_x11():
    table = Path("/usr/share/X11/rgb.txt")
    if not table.exists():
        pytest.skip("X11's table of colours is not installed")
    for line in table.read_text(encoding="ascii").splitlines():
        if line.startswith("!") or "Debian" in line:
            continue
        *rgb, name = line.split(maxsplit=3)
        if not name.lower().startswith(("web", "x11")):
            error = np.abs(255 * np.array(to_rgb(r_color(name))) - np.array(rgb, float)).max()
            assert error < 2.5, name


def test_color_keeps_matplotlibs_meaning_and_knows_rs_other_names():
    found = [draw(PANEL, color=c).lines[1].get_color() for c in ("green", "grey30", "C1", "0.5")]
    assert [to_hex(color) for color in found] == ["#008000", "#4d4d4d", "#ff7f0e", "#808080"]


def test_pch_and_cex():
    plain = draw(PANEL).lines[0]
    for pch, marker, fill in [
        (1, "o", "none"),
        (2, "^", "none"),
        (15, "s", "full"),
        (19, "o", "full"),
    ]:
        points = draw(PANEL, pch=pch, cex=2).lines[0]
        assert (points.get_marker(), points.get_fillstyle()) == (marker, fill)
        assert points.get_markersize() == 2 * plain.get_markersize()


@pytest.mark.parametrize("pch", [*range(26), ".", "+", "*", "a", "$"])
def test_every_symbol_leaves_a_mark(pch):
    ax = draw(Panel("", "", [Points(X[:1], X[:1])]), pch=pch, figsize=(0.5, 0.5))
    ax.set_axis_off()
    ax.figure.canvas.draw()
    assert np.asarray(ax.figure.canvas.buffer_rgba()).min() < 230


def test_type_draws_the_curve_alone_in_rs_ways():
    def drawn(kind):
        (line,) = draw(PANEL, type=kind).lines
        return line.get_linestyle() != "None", line.get_marker() != "None", line.get_drawstyle()

    assert drawn("l") == (True, False, "default")
    assert drawn("p") == (False, True, "default")
    assert drawn("b") == (True, True, "default")
    assert drawn("s") == (True, False, "steps-post")
    assert drawn("n") == (False, False, "default")
    spikes = draw(PANEL, type="h").lines[0].get_xydata()
    np.testing.assert_array_equal(spikes[3:5], [[2, 0], [2, 4]])


def test_lty_by_number_and_by_name():
    for lty, style in {2: "--", 3: ":", "dotdash": "-.", 0: "None", np.int64(7): "-"}.items():
        assert draw(PANEL, lty=lty).lines[1].get_linestyle() == style


def test_shade_chooses_between_a_tint_and_dashes():
    assert len(draw(PANEL, shade=True, se=True).collections) == 1
    dashed = draw(PANEL, shade=False)
    assert not dashed.collections
    np.testing.assert_array_equal(dashed.lines[-1].get_ydata()[:5], X**2 - 1)


def test_shade_lights_a_perspective_plot():
    def facets(**style):
        hill = Surface(X, X, -np.add.outer((X - 3) ** 2, (X - 3) ** 2), kind="persp")
        return draw(Panel("x", "y", [hill]), col="red", **style).collections[0].get_facecolor()

    assert (facets() == (1, 0, 0, 1)).all()
    lit = facets(shade=0.75)
    assert lit[:, 0].min() < 0.7 < 0.95 < lit[:, 0].max()
    assert not lit[:, 1:3].any()


@pytest.mark.parametrize(
    ("style", "message"),
    [
        ({"add": True}, r"plot\(ax=ax\)"),
        ({"log": "x"}, "set_xscale"),
        ({"cex.lab": 2}, "set_size"),
        ({"select": 1}, "terms="),
        ({"col": ["red", "blue"]}, "one colour"),
        ({"col": "steelblue5"}, "Did you mean 'steelblue'"),
        ({"col": -1}, "palette"),
        ({"pch": [1, 2]}, "one symbol"),
        ({"pch": 26}, "from 0 to 25"),
        ({"type": "response"}, "'l', 'p'"),
        ({"pch": 1, "marker": "o"}, "given twice"),
    ],
)
def test_other_habits_are_told_what_to_write(style, message):
    with pytest.raises(NonparamError, match=message):
        draw(PANEL, **style)
