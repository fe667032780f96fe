"""What all figures share. They are made without pyplot: no screen, and no global state."""

import dataclasses
import io
import math
import re
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.legend import Legend
from matplotlib.mathtext import MathTextParser

from manyarms.core.errors import InputError, unknown
from manyarms.core.text import printable, shortened
from manyarms.report.fonts import add_fallback_fonts

# Okabe and Ito's palette for colour-blind readers, without its faint yellow.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}

_DASHES = ["-", "--", ":"]
_MARKERS = "os^vDPX*"
_LONGEST_LABEL = 60
_SCALES = ("linear", "log", "symlog")
_LEAST_DPI = 130
_LEGEND_SHARE = 0.4  # of a figure's height, past which the figure grows


class NotebookFigure(Figure):
    """Shows itself in a notebook even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        return png_bytes(self)

    def draw(self, renderer: Any) -> None:
        add_fallback_fonts(self)
        super().draw(renderer)


def _dpi(figure: Figure) -> float:
    chosen = matplotlib.rcParams["savefig.dpi"]
    return max(figure.dpi, _LEAST_DPI) if chosen == "figure" else float(chosen)


def png_bytes(figure: Figure) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=_dpi(figure))
    return image.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path}: a plot's name must end in .png, .svg or .pdf")
    try:
        # Journals ask for TrueType fonts, and refuse the default Type 3.
        with matplotlib.rc_context({"pdf.fonttype": 42}):
            figure.savefig(path, dpi=_dpi(figure))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def new_figure(height: float | None = None) -> tuple[Figure, Axes]:
    """Of Matplotlib's own size, or as high as its rows need and wide enough for their names."""
    figure = NotebookFigure(figsize=height and (7.6, height), layout="constrained")  # type: ignore[arg-type]
    axes = figure.add_subplot()
    if height:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def label_text(label: object, longest: int = _LONGEST_LABEL) -> str:
    return shortened(label, longest)


def line_styles() -> Iterator[dict[str, Any]]:
    """Colour, dash and marker together tell dozens of lines apart. A user's own cycle stands."""
    own = matplotlib.rcParams["axes.prop_cycle"]
    if own == matplotlib.rcParamsDefault["axes.prop_cycle"]:
        own = [{"color": colour} for colour in COLOURS]
    dashes = (dash for dash in cycle(_DASHES) for _ in own)
    size = matplotlib.rcParams["lines.markersize"] * 2 / 3
    for style, dash, marker in zip(cycle(own), dashes, cycle(_MARKERS)):
        yield {"color": "black", "linestyle": dash, "marker": marker, "markersize": size} | style


@dataclasses.dataclass(frozen=True)
class Canvas:
    """Where and how the user wants a plot. A scale of None is left to the plot."""

    ax: Axes | None = None
    xscale: str | None = None
    yscale: str | None = None
    math: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.ax, Axes | None):
            raise InputError(f"ax must be one Matplotlib Axes, not a {type(self.ax).__name__}")
        for name, scale in (("xscale", self.xscale), ("yscale", self.yscale)):
            if scale not in (None, *_SCALES):
                raise unknown(name, scale, _SCALES)

    @property
    def text_style(self) -> dict[str, Any]:
        return {"parse_math": True} if self.math else PLAIN_TEXT

    def text(self, label: object, longest: int = _LONGEST_LABEL) -> str:
        if not self.math:
            return label_text(label, longest)
        text = printable(label)
        if text.count("$") > 1 and not matplotlib.rcParams["text.usetex"]:
            try:
                MathTextParser("path").parse(text)
            except ValueError as error:
                reason = str(error).splitlines()[-1]
                raise InputError(f"the label {text!r} is not valid mathematics: {reason}") from None
        return text

    def open(self, height: float | None = None) -> tuple[Figure, Axes]:
        figure: Any
        figure, axes = new_figure(height) if self.ax is None else (self.ax.figure.figure, self.ax)
        # The default leaves the scale of a user's own axes alone.
        for scale, set_scale in ((self.xscale, axes.set_xscale), (self.yscale, axes.set_yscale)):
            if scale not in (None, "linear"):
                set_scale(str(scale))
        return figure, axes

    def legend(self, axes: Axes, handles: list[Artist], labels: list[str], ours: int) -> None:
        """Within a user's axes, or else below, where it hides no curve.

        The last `ours` labels are not the user's, and stay plain text.
        """
        if self.ax is None:
            legend = _legend_below(axes.figure.figure, handles, labels, self.math)
        else:
            legend = axes.legend(handles, labels)
        for place, text in enumerate(legend.get_texts()):
            text.set(**self.text_style if place < len(labels) - ours else PLAIN_TEXT)


def _legend_below(
    figure: Figure, handles: list[Artist], labels: list[str], is_math: bool
) -> Legend:
    width, height = figure.get_size_inches()
    em = FontProperties(size=matplotlib.rcParams["legend.fontsize"]).get_size_in_points() / 72
    letters = [len(re.sub(r"\\[a-z]+|[${}^_]", "", each) if is_math else each) for each in labels]
    for columns in (3, 2, 1):
        # The legend fills one column after another.
        widest = (max(part, default=0) for part in np.array_split(letters, columns))
        if sum(0.58 * each + 5.5 for each in widest) * em <= width:
            break
    needed = 1.6 * em * math.ceil(len(labels) / columns)
    figure.set_figheight(max(height, (1 - _LEGEND_SHARE) * height + needed))
    return figure.legend(
        handles, labels, loc="outside lower center", ncols=columns, frameon=False, handlelength=3
    )
