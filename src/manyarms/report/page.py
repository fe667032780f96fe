"""HTML pages: each is one file that needs no network and runs no script."""

import base64
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from manyarms.core.errors import InputError
from manyarms.core.text import cell_text
from manyarms.report.figures import png_bytes, save_figure

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("manyarms.report"), autoescape=True, trim_blocks=True
)
_TEMPLATES.filters["cell"] = cell_text
_TEMPLATES.filters["base64"] = lambda data: base64.b64encode(data).decode()


def fragment(table: pd.DataFrame, figure: Figure) -> str:
    """A table and a figure, for a notebook."""
    return _TEMPLATES.get_template("fragment.html").render(table=table, png=png_bytes(figure))


def write_report(
    folder: Path,
    tables: Mapping[str, pd.DataFrame],
    figures: Iterable[tuple[str, str, Figure]],
    settings: Mapping[str, Any],
) -> None:
    """Write report.html, and each figure as figures/NAME.png, .svg and .pdf."""
    (folder / "figures").mkdir()
    pictures = []
    for name, caption, figure in figures:
        pictures.append((caption, png_bytes(figure)))
        (folder / "figures" / f"{name}.png").write_bytes(pictures[-1][1])
        for form in ("pdf", "svg"):
            save_figure(figure, folder / "figures" / f"{name}.{form}")
    page = _TEMPLATES.get_template("report.html").render(
        tables=tables, pictures=pictures, settings=settings, text=json.dumps(settings, indent=2)
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def write_leaderboard(path: Path, title: str, board: Mapping[str, Any]) -> None:
    """From `Ranking.to_dict()`."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a page's name must end in .html")
    page = _TEMPLATES.get_template("leaderboard.html").render(board, title=title)
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
