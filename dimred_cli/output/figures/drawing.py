"""A figure to bytes: the same bytes each time, with no display, and with the user's text left as text."""

import logging
import os
import warnings
from io import BytesIO
from typing import assert_never

# Matplotlib's notes about caches and fonts are not the user's concern, and the first comes on import.
logging.getLogger("matplotlib").setLevel(logging.ERROR)
# No backend is used, but on import Matplotlib refuses one that is not installed, such as a notebook's.
os.environ.pop("MPLBACKEND", None)

# ruff: noqa: E402
from matplotlib import style
from matplotlib.figure import Figure as Canvas

from dimred_cli.core.notices import Warnings
from dimred_cli.core.results.figures import Curves, Figure, HeatMap, Lines, OutlierMap, Points, Projection, Scree
from dimred_cli.output.figures import charts, diagnostics, scores
from dimred_cli.output.figures.fonts import cjk_fonts

_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "savefig.dpi": 300,
}
# These would record the date or the library's version.
_OMITTED_METADATA = {
    "png": ("Software",),
    "svg": ("Date", "Creator", "Format", "Type"),
    "pdf": ("CreationDate", "Creator", "Producer"),
}
_TRUETYPE = 42
_TYPE_3 = 3


def drawn(figure: Figure, file_format: str, name: str, notices: Warnings) -> bytes:
    """The file's bytes. More fonts are sought only if a letter needs them, since the search is slow."""
    content, complete = _attempt(figure, file_format, name, more_fonts=())
    if not complete and cjk_fonts():
        content, complete = _attempt(figure, file_format, name, cjk_fonts())
    # An SVG holds text, which the viewer's own fonts draw.
    if not complete and file_format != "svg":
        notices.warn(
            "missing-font",
            "No installed font can draw some labels. For Korean, Chinese and Japanese install Noto Sans CJK "
            "(on Debian and Ubuntu: apt install fonts-noto-cjk), or draw to .svg.",
        )
    return content


def _attempt(figure: Figure, file_format: str, name: str, more_fonts: tuple[str, ...]) -> tuple[bytes, bool]:
    """The file's bytes, and whether every letter had a glyph."""
    settings = {
        **_STYLE,
        "font.family": ["DejaVu Sans", *more_fonts, "sans-serif"],
        # Journals ask for embedded TrueType, but the usual CJK fonts are not of that kind.
        "pdf.fonttype": _TYPE_3 if more_fonts else _TRUETYPE,
        # The ids in an SVG would otherwise be random.
        "svg.hashsalt": name,
    }
    content = BytesIO()
    with style.context(["default", settings]), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        canvas = Canvas(figsize=(6.4, 4.6), layout="constrained")
        _paint(canvas, figure)
        canvas.savefig(content, format=file_format, metadata=dict.fromkeys(_OMITTED_METADATA[file_format]))
    lacks_a_glyph = any("missing from" in str(warning.message) for warning in caught)
    return content.getvalue(), not lacks_a_glyph


def _paint(canvas: Canvas, figure: Figure) -> None:
    match figure:
        case Scree():
            charts.scree(canvas, figure)
        case HeatMap():
            charts.heat_map(canvas, figure)
        case Lines():
            charts.lines(canvas, figure)
        case Curves():
            charts.curves(canvas, figure)
        case Points():
            scores.points(canvas, figure)
        case OutlierMap():
            diagnostics.outliers(canvas, figure)
        case Projection():
            diagnostics.projection(canvas, figure)
        case _:
            assert_never(figure)
