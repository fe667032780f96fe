"""Fonts for the letters that Matplotlib's own lacks, such as those of a Chinese name."""

import contextlib
import functools

from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, findSystemFonts, fontManager, get_font
from matplotlib.text import Text


@functools.cache
def _add_new_fonts() -> None:
    """Matplotlib lists the machine's fonts once, and misses any installed since."""
    for path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        with contextlib.suppress(OSError, RuntimeError):
            fontManager.addfont(path)


@functools.cache
def _family_with(letter: str) -> str | None:
    _add_new_fonts()
    for font in sorted(fontManager.ttflist, key=lambda each: ("Sans" not in each.name, each.name)):
        # The font of last resort has a box for every letter.
        if font.style == "normal" and "LastResort" not in font.name.replace(" ", ""):
            with contextlib.suppress(OSError, RuntimeError):
                if get_font(font.fname).get_char_index(ord(letter)):
                    return font.name
    return None


def add_fallback_fonts(figure: Figure) -> None:
    texts = [
        label for axes in figure.axes for label in axes.get_yticklabels() + axes.get_xticklabels()
    ]
    for text in texts + figure.findobj(Text):
        if not text.get_text().isascii():
            font, families = get_font(findfont(text.get_fontproperties())), text.get_fontfamily()
            lacking = (each for each in text.get_text() if not font.get_char_index(ord(each)))
            found = filter(None, map(_family_with, lacking))
            text.set_fontfamily(list(dict.fromkeys([*families, *found])))
