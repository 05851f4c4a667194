import warnings

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from nonparam import NonparamError
from nonparam.data.variables import Variable
from nonparam.plotting import Curve, Guide, Panel, Points, Regions, Rug, Surface, draw, draw_panels
from nonparam.plotting.labels import literal

X = np.linspace(0, 1, 30)
CURVE = Curve(X, X**2, X**2 - 0.1, X**2 + 0.1)
PANEL = Panel("dose", "response", [Points(X, X), CURVE, Rug(X), Guide(y=0)])


def surface(kind, z=None):
    z = np.add.outer(X, 10 * X[:20]) if z is None else z
    return Panel("across", "up", [Surface(X, X[:20], z, "height", kind)])


def test_one_figure_a_call_and_no_change_to_the_settings():
    before = dict(mpl.rcParams)
    ax = draw(PANEL)
    assert draw(PANEL, ax) is ax
    assert len(plt.get_fignums()) == 1
    assert dict(mpl.rcParams) == before


def test_a_second_curve_differs_in_colour_and_in_dashes():
    panel = Panel("x", "y", [CURVE])
    ax = draw(panel, draw(panel, label="first"), label="second")
    first, second = ax.lines
    assert first.get_color() != second.get_color()
    assert first.get_linestyle() != second.get_linestyle()
    assert [text.get_text() for text in ax.get_legend().texts] == ["first", "second"]


def test_style_keywords_are_honoured_under_rs_names_too():
    off = {"points": False, "band": False, "rug": False}
    ax = draw(PANEL, col="red", lwd=3, main="Title", xlab="mg", ylim=(-1, 2), **off)
    curve, _guide = ax.lines
    assert (curve.get_color(), curve.get_linewidth()) == ("red", 3)
    assert (ax.get_title(), ax.get_xlabel(), ax.get_ylim()) == ("Title", "mg", (-1, 2))
    assert not ax.collections


@pytest.mark.parametrize(
    ("style", "message"),
    [
        ({"colour": "red"}, "Did you mean 'color'"),
        ({"color": "reddish"}, "color cannot be 'reddish'"),
        ({"col": "red", "color": "blue"}, "given twice"),
        ({"xlim": 3}, "xlim cannot be 3"),
        ({"xlim": ("a", "b")}, "'a' cannot be a limit"),
        ({"lwd": -1}, "lwd must be positive"),
        ({"ax": "left"}, "ax must be"),
    ],
)
def test_a_mistaken_keyword_is_named_and_leaves_no_figure(style, message):
    with pytest.raises(NonparamError, match=message):
        draw(PANEL, **style)
    assert not plt.get_fignums()


def test_a_flaring_band_does_not_flatten_the_curve():
    width = np.where(X == 1, 500, 2.0)
    low, high = draw(Panel("x", "y", [Curve(X, X, X - width, X + width)])).get_ylim()
    assert -5 < low < -2
    assert 3 < high < 6


def test_users_text_is_never_markup():
    name = r"_cost $\oops$ &"
    factor = Variable(name, "factor", (name, "b"))
    ax = draw(Panel(factor, name, [Curve(X[:2], X[:2], label=name)], name, legend_title=name))
    ax.figure.canvas.draw()  # mathtext would fail on \oops
    assert ax.get_legend().texts[0].get_text() == ax.get_xticklabels()[0].get_text() == name


def test_chinese_is_drawn():
    if len(literal("鱼")["fontfamily"]) == len(mpl.rcParams["font.family"]):
        pytest.skip("no Chinese font is installed")
    factor = Variable("种类", "factor", ("鱼", "虾"))
    ax = draw(Panel(factor, "长度", [Curve(X[:2], X[:2], label="甲")], "标题"))
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # a missing glyph warns
        ax.figure.canvas.draw()


def test_dates_get_a_date_axis_that_other_data_can_join():
    start = pd.Timestamp("2024-03-01")
    panel = Panel(Variable("day", "date"), "y", [Curve(start.timestamp() + X * 9e6, X)])
    ax = draw(panel, xlim=("2024-03-01", None))
    (added,) = ax.plot([start], [0])
    assert added.get_xydata()[0, 0] == ax.lines[0].get_xydata()[0, 0] == ax.get_xlim()[0]
    assert "Apr" in [label.get_text() for label in ax.get_xticklabels()]


def test_durations_get_round_ticks():
    ax = draw(Panel(Variable("wait", "duration"), "y", [Curve(X * 8 * 3600, X)]))
    assert "2 h" in [label.get_text() for label in ax.get_xticklabels()]


def test_contours_lie_at_their_labelled_heights():
    ax = draw(surface("contour"), levels=[2, 4])
    for level, path in zip([2, 4], ax.collections[0].get_paths(), strict=True):
        np.testing.assert_allclose(path.vertices @ [1, 10], level, atol=0.02)
    assert {text.get_text() for text in ax.texts} == {"2", "4"}


@pytest.mark.parametrize("kind", ["contour", "image", "persp"])
@pytest.mark.parametrize("value", [0.0, 3.0, np.nan])
def test_a_flat_or_missing_surface_draws(kind, value):
    ax = draw(surface(kind, np.full((30, 20), value)))
    ax.figure.canvas.draw()
    assert ax.get_xlabel() == "across"


@pytest.mark.parametrize("theta", [0, 35, 135])
@pytest.mark.parametrize("figsize", [None, (4, 3.2)])
def test_no_label_of_a_perspective_plot_is_clipped(theta, figsize):
    ax = draw(surface("persp"), theta=theta, figsize=figsize)
    ax.figure.canvas.draw()
    for frame in (
        ax.figure.bbox,
        ax.figure.get_tightbbox().padded(0.1).transformed(ax.figure.dpi_scale_trans),
    ):
        for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
            assert all(
                frame.contains(*corner) for corner in axis.label.get_window_extent().corners()
            )


def test_a_perspective_plot_needs_solid_axes():
    with pytest.raises(NonparamError, match='projection="3d"'):
        draw(surface("persp"), plt.subplots()[1])


def test_long_labels_are_not_clipped():
    words = "mean number of luminous organs on each fish that was caught in the northern bay " * 2
    ax = draw(Panel(words, words, [CURVE], words))
    ax.figure.canvas.draw()
    for label in (ax.xaxis.label, ax.yaxis.label, ax.title):
        assert all(ax.figure.bbox.contains(*c) for c in label.get_window_extent().corners())


def test_panels_fill_a_grid_or_the_callers_axes():
    axes = draw_panels([PANEL] * 4, share=True, title="All")
    assert axes[0].get_subplotspec().get_geometry()[:2] == (2, 2)
    assert axes[0].figure.get_suptitle() == "All"
    own = plt.subplots(2, 2)[1]
    assert list(draw_panels([PANEL] * 4, own)) == list(own.flat)
    with pytest.raises(NonparamError, match="4 matplotlib axes"):
        draw_panels([PANEL] * 4, own[0])


def test_regions_take_the_colours_of_their_points():
    winners = (np.add.outer(X, X) > 1).astype(int)
    ax = draw(Panel("a", "b", [Regions(X, X, winners), Points(X, X, "upper", 1)]))
    tint = ax.collections[2]
    assert mpl.colors.same_color(tint.get_facecolor()[0][:3], ax.lines[0].get_color())
    assert tint.get_paths()[0].contains_point((0.9, 0.9))


def test_many_points_are_thinned_but_outliers_stay():
    x, y = np.random.default_rng(0).normal(size=(2, 300_000))
    y[1234] = 50
    scatter, rug = draw(Panel("x", "y", [Points(x, y), Rug(y)])).lines
    assert len(scatter.get_xdata()) < 50_000
    assert scatter.get_ydata().max() == rug.get_xdata().max() == 50


def overlapping(labels):
    boxes = [label.get_window_extent() for label in labels if label.get_text()]
    return any(box.count_overlaps(boxes) > 1 for box in boxes)


@pytest.mark.parametrize("label", ["s(household_disposable_income_per_adult, df = 5)", "non-" * 15])
def test_labels_never_break_inside_a_word(label):
    for ax in draw_panels([Panel(label, label, [CURVE], label)] * 3):
        ax.figure.canvas.draw()
        for text in (ax.xaxis.label, ax.yaxis.label, ax.title):
            assert text.get_text().split() == label.split()
            assert "df\n" not in text.get_text()
            assert all(ax.figure.bbox.contains(*c) for c in text.get_window_extent().corners())


@pytest.mark.parametrize("count", [3, 40])
def test_ticks_do_not_collide(count):
    factor = Variable("g", "factor", tuple(f"Advanced degree {n}" for n in range(count)))
    codes = np.arange(float(count))
    panels = [Panel(factor, "y", [Curve(codes, codes)]), Panel("x", "y", [Curve(-8e5 * X, X)])]
    for ax in draw_panels(panels, figsize=(6, 4)):
        ax.figure.canvas.draw()
        assert not overlapping(ax.get_xticklabels())


def test_labels_of_contours_do_not_collide():
    ax = draw(surface("contour", 1000 * np.add.outer(X, 10 * X[:20])), levels=40, figsize=(4, 3))
    ax.figure.canvas.draw()
    assert len(ax.texts) > 4
    assert not overlapping(ax.texts)


@pytest.mark.parametrize(("theta", "phi"), [(0, 15), (35, 25), (90, 15), (220, 50)])
def test_a_perspective_plot_fills_its_figure(theta, phi):
    ax = draw(surface("persp"), theta=theta, phi=phi)
    ax.figure.canvas.draw()
    inked = np.asarray(ax.figure.canvas.buffer_rgba()).min(axis=2) < 255
    shares = [np.ptp(np.flatnonzero(line)) / len(line) for line in (inked.any(0), inked.any(1))]
    assert 0.9 < max(shares) < 0.995
    assert min(shares) > 0.6


def test_a_band_with_an_infinite_end_runs_off_the_axes():
    ax = draw(Panel("x", "y", [Curve(X, X, X - 1, np.where(X > 0.5, np.inf, X + 1))]))
    assert ax.get_ylim()[1] < 3
    assert ax.collections[0].get_paths()[0].contains_point((0.9, 2.9))


def test_a_very_long_name_stays_legible():
    name = "average_household_disposable_income_after_housing_costs_per_equivalent_adult"
    label = draw(Panel("x", name, [CURVE]), figsize=(4, 3)).yaxis.label
    assert label.get_text().replace("_\n", "_") == name
    assert label.get_fontsize() > 8
