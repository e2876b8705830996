"""A figure to bytes: the same bytes each time, with no display, and with the user's text left as text."""

import logging
import warnings
from contextlib import suppress
from functools import cache
from io import BytesIO
from typing import Any

# Its notes about caches and fonts are not the user's concern, and the first comes on import.
logging.getLogger("matplotlib").setLevel(logging.ERROR)

from matplotlib import font_manager, style  # noqa: E402
from matplotlib.figure import Figure as Canvas  # noqa: E402

from dimred_cli.core.figures import Figure, HeatMap, OutlierMap, Points, Projection, Scree  # noqa: E402
from dimred_cli.core.notices import Warnings  # noqa: E402
from dimred_cli.output.figures import charts, scatters  # noqa: E402

_PAINTERS: dict[type, Any] = {
    Scree: charts.scree,
    HeatMap: charts.heat_map,
    list: charts.curves,
    Points: scatters.points,
    OutlierMap: scatters.outliers,
    Projection: scatters.projection,
}
_CJK_FAMILIES = (
    *("Noto Sans CJK KR", "Noto Sans CJK JP", "Noto Sans CJK SC", "Noto Sans KR", "Noto Sans JP", "Noto Sans SC"),
    *("Source Han Sans", "NanumGothic", "Apple SD Gothic Neo", "AppleGothic", "Malgun Gothic", "UnDotum"),
    *("Hiragino Sans", "PingFang SC", "IPAGothic", "IPAexGothic", "WenQuanYi Zen Hei", "WenQuanYi Micro Hei"),
    *("Droid Sans Fallback", "Arial Unicode MS"),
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
_NO_DATES: dict[str, dict[str, Any]] = {
    "png": {"Software": None},
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": dict.fromkeys(("CreationDate", "Creator", "Producer")),
}


def drawn(figure: Figure, file_format: str, name: str, notices: Warnings) -> bytes:
    content, complete = _attempt(figure, file_format, name, ())
    if not complete and _cjk_fonts():
        content, complete = _attempt(figure, file_format, name, _cjk_fonts())
    # An SVG holds text, which the viewer's own fonts draw.
    if not complete and file_format != "svg":
        notices.warn(
            "missing-font",
            "No installed font can draw some labels. For Korean, Chinese and Japanese install Noto Sans CJK "
            "(on Debian and Ubuntu: apt install fonts-noto-cjk), or draw to .svg.",
        )
    return content


def _attempt(figure: Figure, file_format: str, name: str, more_fonts: tuple[str, ...]) -> tuple[bytes, bool]:
    """Also whether every letter had a glyph."""
    # Journals ask for embedded TrueType, but the usual CJK fonts are not of that kind.
    own = {"font.family": ["DejaVu Sans", *more_fonts, "sans-serif"], "pdf.fonttype": 3 if more_fonts else 42}
    content = BytesIO()
    with (
        style.context(["default", _STYLE | own | {"svg.hashsalt": name}]),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        canvas = Canvas(figsize=(6.4, 4.6), layout="constrained")
        _PAINTERS[type(figure)](canvas, figure)
        canvas.savefig(content, format=file_format, metadata=_NO_DATES[file_format])
    return content.getvalue(), not any("missing from" in str(warning.message) for warning in caught)


@cache
def _cjk_fonts() -> tuple[str, ...]:
    manager = font_manager.fontManager
    # Matplotlib lists fonts once and for all, so it would miss one installed on the warning's advice.
    for path in sorted(set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}):
        with suppress(OSError, RuntimeError, ValueError):
            manager.addfont(path)
    installed = set(manager.get_font_names())
    return tuple(family for family in _CJK_FAMILIES if family in installed)
