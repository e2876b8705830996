"""Naming points so that no label covers another."""

from collections.abc import Sequence
from itertools import product

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from dimred_cli.core.arrays import Array
from dimred_cli.output.figures.marks import GREY, INK, label

# More labels than this would hide the points.
MOST_LABELS = 12

# Distances are in points. A label beyond the first distance gets a line to its point.
_DISTANCES = (4, 10, 18, 28, 40)
_HORIZONTAL_ALIGNMENT = {-1: "right", 0: "center", 1: "left"}
_VERTICAL_ALIGNMENT = {-1: "top", 0: "center", 1: "bottom"}
_BACKING = {"boxstyle": "round,pad=0.12", "facecolor": "white", "edgecolor": "none", "alpha": 0.75}
_LEADER = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 1}


def place_labels(
    canvas: Canvas, axes: Axes, places: Sequence[tuple[str, Array]], size: float = 7.5, weight: str = "normal"
) -> int:
    """Put each name at the nearest free spot to its point, or leave it out if there is none. Return how many fit.

    This fixes the layout, so it must be the last thing drawn.
    """
    if not places:
        return 0
    canvas.draw_without_rendering()
    canvas.set_layout_engine("none")
    frame = axes.get_window_extent()
    taken = _boxes_in_use(canvas, axes, [point for _, point in places])
    placed = 0
    for name, (x, y) in places:
        text = axes.annotate(
            label(name),
            (x, y),
            (0, 0),
            textcoords="offset points",
            bbox=_BACKING,
            fontsize=size,
            fontweight=weight,
            color=INK,
        )
        distance = _move_to_free_spot(text, frame, taken)
        if distance is None:
            text.remove()
            continue
        placed += 1
        taken.append(_box_of(text))
        if distance > _DISTANCES[0]:
            axes.annotate("", (x, y), text.get_position(), textcoords="offset points", arrowprops=_LEADER)
    return placed


def _boxes_in_use(canvas: Canvas, axes: Axes, points: Sequence[Array]) -> list[Bbox]:
    """The boxes, in pixels, of the text already there and of the points, which no label may hide."""
    boxes = [text.get_window_extent() for text in axes.texts if text.get_text()]
    reach = canvas.dpi / 72
    for centre in axes.transData.transform(points):
        boxes.append(Bbox([centre - reach, centre + reach]))
    return boxes


def _move_to_free_spot(text: Annotation, frame: Bbox, taken: Sequence[Bbox]) -> int | None:
    """The distance at which the text was left, or None if no spot is free."""
    for distance, (across, up) in product(_DISTANCES, _directions(*text.xy)):
        text.set(
            position=(across * distance, up * distance),
            ha=_HORIZONTAL_ALIGNMENT[across],
            va=_VERTICAL_ALIGNMENT[up],
        )
        box = _box_of(text)
        is_inside = frame.contains(*box.min) and frame.contains(*box.max)
        if is_inside and box.count_overlaps(taken) == 0:
            return distance
    return None


def _directions(x: float, y: float) -> list[tuple[int, int]]:
    """The directions in which to look from a point, with those away from the origin first."""
    across = 1 if x >= 0 else -1
    up = 1 if y >= 0 else -1
    return [(across, up), (across, 0), (0, up), (across, -up), (-across, up), (-across, 0), (-across, -up)]


def _box_of(text: Annotation) -> Bbox:
    return text.get_window_extent().padded(1.5)
