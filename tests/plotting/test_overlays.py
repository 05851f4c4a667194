"""Drawing on axes that hold something adds to them and changes nothing else."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import same_color, to_rgb

import nonparam
from nonparam import r

FISH = nonparam.datasets.fish()
RESULTS = {
    "fit": lambda: nonparam.fit("luminous ~ s(length)", FISH),
    "density": lambda: nonparam.density("~ length", FISH),
    "lowess": lambda: r.lowess(FISH.length, FISH.luminous),
    "ksmooth": lambda: r.ksmooth(FISH.length, FISH.luminous, bandwidth=3),
    "loess": lambda: r.loess("luminous ~ length", FISH),
    "smooth_spline": lambda: r.smooth_spline(FISH.length, FISH.luminous),
    "r.density": lambda: r.density(FISH.length),
}


def state(ax):
    ax.figure.canvas.draw()
    ticks = [label.get_text() for label in ax.get_xticklabels() + ax.get_yticklabels()]
    labels = ax.get_title(), ax.get_xlabel(), ax.get_ylabel()
    limits = ax.get_xlim(), ax.get_ylim(), ax.get_autoscale_on()
    return labels, limits, ticks, ax.get_legend(), len(ax.figure.axes)


@pytest.mark.parametrize("name", RESULTS)
@pytest.mark.parametrize("titled", [False, True])
def test_an_overlay_adds_one_line_and_changes_nothing(name, titled):
    ax = plt.subplots()[1]
    ax.plot([8, 15], [-1, 9], label="mine")
    if titled:
        ax.set(title="Mine", xlabel="across", ylabel="up", xlim=(20, 2))
        ax.legend()
    before = state(ax)
    RESULTS[name]().plot(ax=ax)
    assert state(ax) == before
    mine, added = ax.lines
    assert np.linalg.norm(np.subtract(to_rgb(mine.get_color()), to_rgb(added.get_color()))) > 0.5


@pytest.mark.parametrize("kind", ["contour", "image"])
def test_a_surface_is_added_in_the_same_way(kind):
    ax = FISH[:20].plot.scatter("length", "luminous")
    before = state(ax)
    nonparam.density("~ length + luminous", FISH).plot(kind, ax)
    assert state(ax) == before
    assert len(ax.collections) == 2


def test_keywords_still_have_their_say():
    ax = FISH.plot.scatter("length", "luminous")
    RESULTS["fit"]().plot(ax=ax, points=True, title="New", ylim=(0, 3))
    assert (len(ax.lines), ax.get_title(), ax.get_ylim()) == (2, "New", (0, 3))


def test_empty_axes_keep_what_was_set_and_get_the_rest():
    ax = plt.subplots()[1]
    ax.set(xlabel="cm", xlim=(0, 50))
    RESULTS["density"]().plot(ax=ax)
    assert (ax.get_xlabel(), ax.get_xlim(), ax.get_ylabel()) == ("cm", (0, 50), "density")


def test_a_label_joins_the_legend_where_it_stands():
    ax = FISH.plot.scatter("length", "luminous", label="$n$ fish")
    old = ax.legend(title="Key", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.figure.canvas.draw()
    corner = old.get_window_extent().corners()[1]
    RESULTS["lowess"]().plot(ax=ax, label="$5")
    ax.figure.canvas.draw()
    new = ax.get_legend()
    texts = [(text.get_text(), text.get_parse_math()) for text in new.texts]
    assert texts == [("$n$ fish", True), ("$5", False)]
    assert (new.get_title().get_text(), new.get_frame_on()) == ("Key", False)
    np.testing.assert_allclose(new.get_window_extent().corners()[1], corner)


def test_a_level_takes_the_colour_that_the_legend_gives_it():
    data = FISH.assign(g=np.resize(["a", "b"], len(FISH)))
    ax = plt.subplots()[1]
    for level, color in {"b": "red", "a": "green"}.items():
        ax.scatter("length", "luminous", data=data[data.g == level], color=color, label=level)
    legend = ax.legend()
    nonparam.fit("luminous ~ length * g", data).plot(ax=ax)
    assert same_color([line.get_color() for line in ax.lines], ["green", "red"])
    assert ax.get_legend() is legend


@pytest.mark.parametrize(
    "times",
    [
        *(pd.date_range("2001-01-01", periods=60, freq=f) for f in ("MS", "ME", "QE", "W", "D")),
        pd.date_range("2001-01-01", periods=60, freq="h", tz="Asia/Tokyo"),
        pd.period_range("2001-01", periods=60, freq="M"),
        pd.Timestamp("2001-01-01") + pd.to_timedelta(np.arange(60) ** 2, unit="D"),
        pd.to_timedelta(np.arange(60), unit="h"),
    ],
    ids=lambda times: f"{times.dtype} {times.freqstr}",
)
def test_a_curve_lies_on_a_pandas_time_series(times):
    data = pd.DataFrame({"t": times, "y": np.sin(np.arange(60) / 5) + 0.1 * (-1) ** np.arange(60)})
    ax = data.plot(x="t", y="y")
    before = state(ax)
    fit = nonparam.fit("y ~ s(t, df=10)", data)
    fit.plot(ax=ax)
    assert state(ax) == before
    series, curve = (line.get_xydata() for line in ax.lines)
    assert (np.diff(curve[:, 0]) >= 0).all()
    np.testing.assert_allclose(np.interp(series[:, 0], *curve.T), fit.fitted, atol=0.005)


def test_levels_go_to_the_ticks_that_name_them():
    data = pd.DataFrame({"g": list("ccaabb"), "y": [5, 7, 1, 3, 3, 5], "n": [8, 8, 4, 4, 6, 6]})
    ax = plt.subplots()[1]
    ax.scatter(data.g, data.y)
    dots = nonparam.fit("y ~ g", data).plot(ax=ax).lines[0].get_xydata()
    np.testing.assert_allclose(dots, [[1, 2], [2, 4], [0, 6]])
    dots = nonparam.fit("y ~ factor(n)", data).plot(ax=data.plot.scatter("n", "y")).lines[0]
    np.testing.assert_allclose(dots.get_xydata(), [[4, 2], [6, 4], [8, 6]])


def test_a_curve_that_cannot_be_seen_says_so():
    ax = plt.subplots()[1]
    ax.plot([100, 200], [0, 1])
    with pytest.warns(nonparam.NonparamWarning, match="outside the limits"):
        RESULTS["lowess"]().plot(ax=ax)


@pytest.mark.parametrize("library", ["seaborn", "plotnine"])
def test_the_manuals_smoothers(library):
    pytest.importorskip(library)
    page = (Path(__file__).parents[2] / "docs" / "reports.md").read_text(encoding="utf-8")
    (example,) = (code for code in re.findall(r"```py\n(.*?)```", page, re.S) if library in code)
    names = {"nonparam": nonparam, "fish": FISH}
    exec(example, names)
    figure = names["facets"].figure if library == "seaborn" else names["picture"].draw()
    x, y = figure.axes[0].lines[0].get_xydata().T
    rows = FISH[FISH.index % 2 == 0] if library == "seaborn" else FISH
    np.testing.assert_allclose(y, nonparam.fit("luminous ~ s(length)", rows).predict(x))


def test_shared_axes_show_every_panel():
    axes = plt.subplots(1, 2, sharex=True, sharey=True)[1]
    for ax, x in zip(axes, (FISH.length, FISH.length / 10 + 40), strict=True):
        nonparam.density("~ x", {"x": x}).plot(ax=ax)
    assert all(ax.viewLim.contains(*point) for ax in axes for point in ax.lines[0].get_xydata())


def test_autoscale_shows_the_rest_of_a_curve():
    ax = RESULTS["lowess"]().plot(ax=FISH[FISH.length < 9].plot.scatter("length", "luminous"))
    assert ax.get_xlim()[1] < 10
    ax.autoscale()
    assert ax.get_xlim()[1] > FISH.length.max()
