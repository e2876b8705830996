"""Placing the labels of points and arrows in a figure, so that each is near its own and covers no other."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from dimred_cli.core.arrays import Array
from dimred_cli.writers.charts import INK, short_label
from dimred_cli.writers.terminal import width_of, wrap

# Distances are in points. A label beyond the first distance gets a line to its point.
_DISTANCES = (3, 9, 16, 24, 34, 46, 60, 80)
# A label is tried straight out from the origin, and at these angles to that direction, in degrees.
_TURNS = (0, *(side * turn for turn in (15, 30, 50, 70, 90, 120, 150) for side in (1, -1)))
# A turn of one degree is as bad as this distance, and so is breaking a label into lines.
_COST_OF_A_DEGREE = 0.12
_COST_OF_WRAPPING = 12
_MAX_WIDTH = 44
_WRAPPED_WIDTH = 18
_MARGIN = 1
# The room beside a label and above it. Labels that touch at their ends would read as one.
_PADDING = np.array([2.5, _MARGIN])
_BACKGROUND = {"boxstyle": "round,pad=0.1", "facecolor": "white", "edgecolor": "none", "alpha": 0.75}
_LEADER_LINE = {"arrowstyle": "-", "color": INK, "linewidth": 0.4, "linestyle": ":", "shrinkA": 0, "shrinkB": 1}


def place_labels(
    canvas: Canvas,
    axes: Axes,
    points: Sequence[tuple[str, Array]],
    arrows: Sequence[Array] = (),
    size: float = 7.5,
    weight: str = "normal",
) -> list[bool]:
    """Write each name at the best free spot by its point, and return for each whether there was one.

    `arrows` are the tails and tips of lines that no label may cover. This fixes the layout, so it must come last.
    """
    if not points:
        return []
    canvas.draw_without_rendering()
    canvas.set_layout_engine("none")
    # From here on, positions are in points.
    to_points = 72 / canvas.dpi
    frame = Bbox(axes.get_window_extent().get_points() * to_points)
    origin, *anchors = axes.transData.transform(np.array([(0, 0), *(point for _, point in points)])) * to_points
    labels = [Bbox(text.get_window_extent().get_points() * to_points) for text in axes.texts if text.get_text()]
    lines = [Path(axes.transData.transform(arrow) * to_points) for arrow in arrows]

    def is_free(box: Bbox, anchor: Array, end: Array, distance: float) -> bool:
        """Return whether a label fits here: its box, and any line from its point to `end`, overlap nothing."""
        if not (frame.contains(*box.min) and frame.contains(*box.max)) or box.count_overlaps(labels):
            return False
        distances = np.hypot(*(np.clip(anchors, box.min, box.max) - anchors).T)
        if distance == _DISTANCES[0]:
            # A label without a line must be nearest to its own point.
            is_clear = distances.min() >= math.dist(np.clip(anchor, box.min, box.max), anchor) - _MARGIN / 2
        else:
            is_clear = distances.min() > 2 * _MARGIN and not any(map(Path([anchor, end]).intersects_bbox, labels))
        return bool(is_clear) and not any(line.intersects_bbox(box) for line in lines)

    placed = []
    for (name, point), anchor in zip(points, anchors):
        text = axes.annotate("", tuple(point), (0, 0), textcoords="offset points", ha="center", va="center", zorder=5)
        text.set(bbox=_BACKGROUND, fontsize=size, fontweight=weight, color=INK)
        forms = _forms(name)
        extents = []
        for form in forms:
            text.set_text(form)
            extents.append(np.array(text.get_window_extent().size) * to_points / 2 + _PADDING)
        spots = _spots(anchor, math.atan2(*(anchor - origin)[::-1]), extents)
        spot = next((spot for spot in spots if is_free(spot[1], anchor, *spot[2:])), None)
        placed.append(spot is not None)
        if spot is None:
            text.remove()
            continue
        at, box, end, distance = spot
        text.set(text=forms[at], position=box.get_points().mean(axis=0) - anchor)
        labels.append(box)
        if distance > _DISTANCES[0]:
            axes.annotate("", tuple(point), tuple(end - anchor), textcoords="offset points", arrowprops=_LEADER_LINE)
            lines.append(Path([anchor, end]))
    return placed


def _forms(name: str) -> list[str]:
    """Return the ways to write a label: on one line and, if it is long and has spaces, on several."""
    label = short_label(name, _MAX_WIDTH)
    longest_word = max(map(width_of, label.split(" ")))
    return list(dict.fromkeys([label, "\n".join(wrap(label, max(_WRAPPED_WIDTH, longest_word)))]))


def _spots(anchor: Array, angle: float, extents: Sequence[Array]) -> Iterator[tuple[int, Bbox, Array, float]]:
    """Yield a label's candidate places, best first, as its wrapping's index, box, leader line's end and distance.

    `extents` are half the width and the height of each form of the label, and `angle` points away from the origin.
    """

    def cost(choice: tuple[int, int, int]) -> float:
        form, distance, turn = choice
        return _COST_OF_WRAPPING * form + distance + _COST_OF_A_DEGREE * abs(turn)

    for form, distance, turn in sorted(product(range(len(extents)), _DISTANCES, _TURNS), key=cost):
        direction = np.array([math.cos(angle + math.radians(turn)), math.sin(angle + math.radians(turn))])
        end = anchor + distance * direction
        # The box touches the end with its nearer side, or with a corner where the direction is diagonal.
        centre = end + extents[form] * np.clip(2 * direction, -1, 1)
        yield form, Bbox([centre - extents[form], centre + extents[form]]), end, distance
