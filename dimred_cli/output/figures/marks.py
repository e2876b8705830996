"""The colours, dots and notes that the figures share."""

from typing import TypedDict

import numpy as np
from matplotlib.figure import Figure as Canvas

from dimred_cli.core.words import printable
from dimred_cli.output.terminal import shortened

# This is Okabe and Ito's palette, which stays distinct with any colour vision, less its pale yellow.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
BLUE, ORANGE, GREEN, RED = PALETTE[:4]
GREY = "#8a8f98"
INK = "#222222"
# Their number has no factor in common with the palette's, so 56 classes differ.
MARKERS = "os^DvPX<"
DASHES = (0, (4, 3))


class Dots(TypedDict):
    """Arguments of `Axes.scatter`."""

    s: float
    alpha: float
    linewidths: float


def dots_for(count: int) -> Dots:
    """A size and an opacity that fall as the points grow in number, so that a crowd keeps its shape."""
    prominence = float(np.clip((count / 200) ** -0.4, 0.25, 1))
    return Dots(s=18 * prominence, alpha=0.3 + 0.5 * prominence, linewidths=0)


def label(text: str, width: int = 28) -> str:
    """The user's text, made printable and short."""
    return shortened(printable(text), width)


def footnote(canvas: Canvas, note: str) -> None:
    if note:
        canvas.supxlabel(note, fontsize=7.5, color="#555555", x=0.01, ha="left")
