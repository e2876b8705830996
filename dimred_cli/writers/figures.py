"""A figure as an image file: the same bytes each time, with no display, and with the user's text left as text."""

# ruff: noqa: E402

import logging
import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from html import escape
from io import BytesIO
from typing import Any

# Matplotlib's notes about caches and fonts are not the user's concern, and the first comes on import.
logging.getLogger("matplotlib").setLevel(logging.ERROR)
# No backend is used, but on import Matplotlib refuses one that is not installed, such as a notebook's.
os.environ.pop("MPLBACKEND", None)

from matplotlib import font_manager, style
from matplotlib.figure import Figure as Canvas

from dimred_cli.core.figures import Curves, Figure, HeatMap, Lines, OutlierMap, Points, Projection, Scree
from dimred_cli.core.phrases import load_translations, translated
from dimred_cli.core.text import printable
from dimred_cli.core.warnings import WarningLog
from dimred_cli.writers.charts import Translate, draw_curves, draw_heat_map, draw_lines, draw_scree
from dimred_cli.writers.scatter_plots import Tooltips, draw_outlier_map, draw_points, draw_projection

# The function that draws each kind of figure on an empty canvas, and returns the tooltips of its points, if any.
_DRAW: dict[type[Figure], Callable[[Canvas, Any, Translate], Tooltips | None]] = {
    Scree: draw_scree,
    HeatMap: draw_heat_map,
    Lines: draw_lines,
    Curves: draw_curves,
    Points: draw_points,
    OutlierMap: draw_outlier_map,
    Projection: draw_projection,
}

_CJK_FAMILIES = (
    "Noto Sans CJK KR",
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Noto Sans KR",
    "Noto Sans JP",
    "Noto Sans SC",
    "Source Han Sans",
    "NanumGothic",
    "Apple SD Gothic Neo",
    "AppleGothic",
    "Malgun Gothic",
    "UnDotum",
    "Hiragino Sans",
    "PingFang SC",
    "IPAGothic",
    "IPAexGothic",
    "WenQuanYi Zen Hei",
    "WenQuanYi Micro Hei",
    "Droid Sans Fallback",
    "Arial Unicode MS",
)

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


def draw_figure(
    figure: Figure, file_format: str, name: str, warnings: WarningLog, language: str, with_tooltips: bool = False
) -> bytes:
    """Return the figure as a PNG, SVG or PDF file, and warn if no font can draw a label.

    `name` seeds an SVG's ids. An SVG `with_tooltips` shows each point's label when the pointer rests on it.
    """
    translate = partial(translated, translations=load_translations(language))
    render = partial(_render, figure, file_format, name, translate, with_tooltips)
    content, complete = render(())
    # More fonts are sought only if a letter needs them, since the search is slow.
    if not complete and cjk_fonts():
        content, complete = render(cjk_fonts())
    # An SVG holds text, which the viewer's own fonts draw.
    if not complete and file_format != "svg":
        warnings.warn(
            "missing-font",
            "No installed font can draw some labels. For Korean, Chinese and Japanese install Noto Sans CJK "
            "(on Debian and Ubuntu: apt install fonts-noto-cjk), or draw to .svg.",
        )
    return content


@cache
def cjk_fonts() -> tuple[str, ...]:
    """Return the installed font families that can draw Korean, Chinese and Japanese, in order of preference."""
    manager = font_manager.fontManager
    # Matplotlib caches its list of fonts, so it would miss one that was installed on the warning's advice.
    listed = {font.fname for font in manager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - listed):
        with suppress(OSError, RuntimeError, ValueError):
            manager.addfont(path)
    installed = set(manager.get_font_names())
    return tuple(family for family in _CJK_FAMILIES if family in installed)


def _render(
    figure: Figure, file_format: str, name: str, translate: Translate, with_tooltips: bool, more_fonts: tuple[str, ...]
) -> tuple[bytes, bool]:
    """Return the figure's image file, and whether the default font and `more_fonts` had a glyph for every letter."""
    options = {
        **_STYLE,
        "font.family": ["DejaVu Sans", *more_fonts, "sans-serif"],
        # Journals ask for embedded TrueType, but the usual CJK fonts are not of that kind.
        "pdf.fonttype": _TYPE_3 if more_fonts else _TRUETYPE,
        # The ids in an SVG would otherwise be random.
        "svg.hashsalt": name,
    }
    content = BytesIO()
    with style.context(["default", options]), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        canvas = Canvas(figsize=(6.4, 4.6), layout="constrained")
        tooltips = _DRAW[type(figure)](canvas, figure, translate)
        canvas.savefig(content, format=file_format, metadata=dict.fromkeys(_OMITTED_METADATA[file_format]))
    lacks_a_glyph = any("missing from" in str(warning.message) for warning in caught)
    image = content.getvalue()
    if with_tooltips and tooltips:
        image = image.replace(b"</svg>", f"{_tooltips_svg(canvas, tooltips)}</svg>".encode())
    return image, not lacks_a_glyph


def _tooltips_svg(canvas: Canvas, tooltips: Tooltips) -> str:
    """Return an invisible circle over each point of a drawn figure, with a title that a browser shows as a tooltip."""
    # An SVG is measured in points, from its top.
    x, y = tooltips.axes.transData.transform(tooltips.positions).T * 72 / canvas.dpi
    y = 72 * canvas.get_figheight() - y
    circles = (
        f'<circle cx="{across:.1f}" cy="{down:.1f}" r="3.5"><title>{escape(printable(text))}</title></circle>'
        for across, down, text in zip(x, y, tooltips.texts)
    )
    return f'<g class="tooltips" fill="transparent">{"".join(circles)}</g>'
