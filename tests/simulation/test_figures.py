"""Figures that are fit for a paper."""

import io

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from support import Always, Random

import manyarms as ma
from manyarms import finite

PROBLEM = finite.Bandit([0.3, 0.5])


@pytest.fixture(scope="module")
def result():
    return ma.simulate(PROBLEM, {r"$\epsilon$-greedy": Random(), "fixed": Always(0)}, 1000, 3)


@pytest.mark.parametrize("afterwards", [False, True])
def test_a_log_axis_spreads_the_rounds_over_the_whole_width(result, afterwards):
    (axes,) = result.plot(xscale="linear" if afterwards else "log").axes
    if afterwards:
        axes.set_xscale("log")
    assert axes.get_xscale() == "log" and axes.get_xlim() == pytest.approx((1, 1000))


def test_it_draws_on_a_users_axes_beside_what_is_there(result):
    figure = Figure(figsize=(5, 2))
    left, right = figure.subplots(1, 2)
    right.plot([1, 1000], [1, 30], label="mine")
    assert result.plot(ax=right, yscale="log") is figure
    assert result.plot_spread(ax=left) is figure
    assert figure.get_size_inches().tolist() == [5, 2] and not figure.legends
    assert [text.get_text() for text in right.get_legend().get_texts()][::2] == ["mine", "fixed"]
    assert right.get_yscale() == "log" and len(right.lines) == 3


def test_matplotlibs_size_and_style_stand(result):
    style = {"figure.figsize": (3.3, 2.4), "figure.dpi": 72, "font.size": 7, "lines.linewidth": 3}
    with matplotlib.rc_context(style | {"axes.prop_cycle": "cycler(color=['red', 'green'])"}):
        figure = result.plot()
        figure.savefig(io.BytesIO())
    assert (*figure.get_size_inches(), figure.dpi) == (3.3, 2.4, 72)
    lines = figure.axes[0].lines
    assert [(line.get_color(), line.get_linewidth()) for line in lines] == [
        ("red", 3),
        ("green", 3),
    ]
    legend = figure.legends[0].get_window_extent()
    assert legend.x0 >= 0 and legend.y1 <= figure.axes[0].get_tightbbox().y0


def test_labels_are_mathematics_only_on_request(result):
    plain, math = (result.plot(math=each).legends[0].get_texts()[0] for each in (False, True))
    assert not plain.get_parse_math() and math.get_parse_math()
    with pytest.raises(ma.InputError, match="not valid mathematics"):
        ma.simulate(PROBLEM, {r"$\bad$": Random()}, 5, 1).plot(math=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"xscale": "lgo"}, "did you mean 'log'"), ({"ax": np.zeros(2)}, "one Matplotlib Axes")],
)
def test_bad_options_are_explained(result, options, message):
    with pytest.raises(ma.InputError, match=message):
        result.plot(**options)
