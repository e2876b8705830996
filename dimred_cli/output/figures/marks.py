"""Colours, legends and labels that the figures share."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from matplotlib.transforms import Bbox

from dimred_cli.core.words import printable
from dimred_cli.output.terminal import shortened

# Okabe and Ito's palette, which stays distinct with any colour vision, less its pale yellow.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
BLUE, ORANGE, GREEN, RED = PALETTE[:4]
GREY, INK = "#8a8f98", "#222222"
# Their number has no factor in common with the palette's, so 56 classes differ.
MARKERS = "os^DvPX<"
DASHES = (0, (4, 3))


def label(text: str, width: int = 28) -> str:
    return shortened(printable(text), width)


def footnote(canvas: Any, note: str) -> None:
    if note:
        canvas.supxlabel(note, fontsize=7.5, color="#555555", x=0.01, ha="left")


def side_legend(canvas: Any, handles: Sequence[Any], names: Sequence[str], title: str) -> None:
    columns = 1 + (len(names) - 1) // 28
    canvas.set_figwidth(canvas.get_figwidth() + 0.8 * (columns - 1))
    size = 8 if len(names) < 20 else 6.5
    legend = canvas.legend(
        handles, ["name"] * len(names), title=label(title), loc="outside right upper", ncols=columns, fontsize=size,
        handletextpad=0.2, columnspacing=0.8, alignment="left",
    )  # fmt: skip
    # Given directly, a name that begins with an underscore would be hidden.
    for text, name in zip(legend.get_texts(), names):
        text.set_text(label(name, 24 if columns == 1 else 14))


def place_labels(canvas: Any, axes: Any, places: Sequence[tuple[str, Any]], **style: Any) -> None:
    """Each label goes to the nearest free spot, away from the origin if it can; one with no room is left out."""
    if not places:
        return
    canvas.draw_without_rendering()
    canvas.set_layout_engine("none")
    frame, taken = (axes.get_window_extent(), [text.get_window_extent() for text in axes.texts if text.get_text()])
    # A label must not hide the point of another.
    reach = canvas.dpi / 72
    taken += [Bbox([centre - reach, centre + reach]) for centre in axes.transData.transform([at for _, at in places])]
    backing = {"boxstyle": "round,pad=0.12", "facecolor": "white", "edgecolor": "none", "alpha": 0.75}
    for name, (x, y) in places:
        across, up = (1 if x >= 0 else -1), (1 if y >= 0 else -1)
        text = axes.annotate(label(name), (x, y), (0, 0), textcoords="offset points", bbox=backing, **style)
        spots = product(
            (4, 10, 18, 28, 40),
            ((across, up), (across, 0), (0, up), (across, -up), (-across, up), (-across, 0), (-across, -up)),
        )
        for distance, (dx, dy) in spots:
            text.set(
                position=(dx * distance, dy * distance),
                ha=("center", "left", "right")[dx],
                va=("center", "bottom", "top")[dy],
            )
            box = text.get_window_extent().padded(1.5)
            if frame.contains(*box.min) and frame.contains(*box.max) and not box.count_overlaps(taken):
                taken.append(box)
                if distance > 4:
                    leader = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 1}
                    axes.annotate(
                        "", (x, y), (dx * distance, dy * distance), textcoords="offset points", arrowprops=leader
                    )
                break
        else:
            text.remove()
