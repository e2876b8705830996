"""The installed fonts that can draw Korean, Chinese and Japanese."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager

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


@cache
def cjk_fonts() -> tuple[str, ...]:
    """The families' names, in order of preference."""
    manager = font_manager.fontManager
    # Matplotlib lists fonts once and for all, so it would miss one installed on the warning's advice.
    listed = {font.fname for font in manager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - listed):
        with suppress(OSError, RuntimeError, ValueError):
            manager.addfont(path)
    installed = set(manager.get_font_names())
    return tuple(family for family in _CJK_FAMILIES if family in installed)
