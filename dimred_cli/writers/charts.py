"""Figures of the solution: the scree plot, the loadings and the rules' curves."""

import math
from collections.abc import Sequence
from itertools import cycle, product
from typing import TypedDict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.text import Annotation
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from dimred_cli.core.arrays import Array
from dimred_cli.core.figures import Curve, Curves, HeatMap, Lines, Scree
from dimred_cli.core.text import printable, without_stems
from dimred_cli.writers.terminal import clipped, shortened, width_of

# PART: The colours, dots and notes that the figures share.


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


# PART: Naming points so that no label covers another.


# More labels than this would hide the points.
MAX_LABELS = 12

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


# PART: Figures of the solution: the scree plot, the loadings and the rules' curves.


_MIN_POINTS = 30
_WIDEST_WORDING = 44
# A column's name that is wider is slanted, so that it clears its neighbours.
_WIDEST_LEVEL_NAME = 6
# A line that soars is cut off at this multiple of its first value.
_HIGHEST_RISE = 3
# A step between wavelengths of more than this many usual ones is a stretch that was left out.
_WIDEST_STEP = 5
_LINE_STYLES = ("-", "--", "-.", ":")


def scree(canvas: Canvas, data: Scree) -> None:
    canvas.set_figheight(3.8)
    axes = canvas.subplots()
    count = min(len(data.values), max(_MIN_POINTS, data.k * 3 // 2))
    values = data.values[:count]
    kept = values[: data.k]
    size = 5.5 if count <= 50 else 2.5
    axes.plot(_places(values), values, "-o", color=BLUE, linewidth=1.2, markersize=size, markerfacecolor="white")
    axes.plot(_places(kept), kept, "o", color=BLUE, markersize=size, label=f"kept (k = {data.k})")
    if data.noise is not None:
        noise = data.noise[:count]
        # A line through one point would not show.
        marker = "_" if count == 1 else ""
        axes.plot(_places(noise), noise, color=RED, linewidth=1.2, marker=marker, label=data.noise_label)
    axes.axvline(data.k + 0.5, color=GREY, linestyle=DASHES, linewidth=1)
    axes.set(xlabel=data.unit, ylabel=data.label, xlim=(0.4, count + 0.6))
    if values.min() >= 0:
        axes.set_ylim(0, 1.05 * axes.dataLim.ymax)
    _whole_ticks(axes)
    axes.legend(loc="upper right", frameon=True, edgecolor="none", framealpha=0.9)
    if count < len(data.values):
        footnote(canvas, f"The first {count} of {len(data.values):,}.")


def heat_map(canvas: Canvas, data: HeatMap) -> None:
    rows, columns = data.values.shape
    names = _row_labels(data)
    width = 1.7 + 0.07 * max(map(width_of, names)) + 0.5 * max(columns, 3)
    height = 0.9 + 0.2 * rows
    canvas.set_size_inches(max(width, 4.4), max(height, 2.4))
    axes = canvas.subplots()
    limit = 1 if data.are_shares else _colour_limit(data.values)
    colours, lowest = ("Blues", 0.0) if data.are_shares else ("RdBu_r", -limit)
    x_edges = np.arange(columns + 1) - 0.5
    y_edges = np.arange(rows + 1) - 0.5
    mesh = axes.pcolormesh(
        x_edges, y_edges, data.values, cmap=colours, vmin=lowest, vmax=limit, edgecolors="white", linewidth=0.5
    )
    _write_values(axes, data.values, limit)
    axes.set_xticks(range(columns), [label(name) for name in data.columns])
    axes.set_yticks(range(rows), names)
    axes.invert_yaxis()
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    if max(map(width_of, data.columns)) > _WIDEST_LEVEL_NAME:
        canvas.set_figheight(canvas.get_figheight() + 0.7)
        for name in axes.get_xticklabels():
            name.set(rotation=40, ha="left", rotation_mode="anchor")
    axes.spines[:].set_visible(False)
    bar = canvas.colorbar(mesh, ax=axes, label=data.label, shrink=min(1, 14 / rows), aspect=22)
    bar.ax.spines["outline"].set_visible(False)
    footnote(canvas, data.note)


def _row_labels(data: HeatMap) -> list[str]:
    names = [label(name) for name in data.rows]
    if not data.variable_labels:
        return names
    texts = [clipped(printable(text), _WIDEST_WORDING) for text in without_stems(data.variable_labels)]
    return [f"{text} ({name})" if text else name for name, text in zip(names, texts)]


def _colour_limit(values: Array) -> float:
    """The size that gets the deepest colour. It is at least 1, unless every cell would then be pale."""
    largest = float(np.abs(values).max())
    if 0 < largest <= 0.3:
        return largest
    return max(1, largest)


def _write_values(axes: Axes, values: Array, limit: float) -> None:
    decimals = 2 if limit >= 1 else 3
    for (row, column), value in np.ndenumerate(values):
        text = "–" if np.isnan(value) else f"{value:z.{decimals}f}".replace("-", "−")
        colour = "white" if abs(value) > 0.6 * limit else INK
        axes.text(column, row, text, ha="center", va="center", fontsize=7.5, color=colour)


def lines(canvas: Canvas, data: Lines) -> None:
    canvas.set_figheight(3.8)
    axes = canvas.subplots()
    axes.axhline(0, color=GREY, linewidth=0.6)
    steps = np.diff(data.places)
    breaks = np.flatnonzero(steps > _WIDEST_STEP * np.median(steps)) + 1
    places = np.insert(data.places, breaks, np.nan)
    # A wavelength between two breaks would not show as a line.
    marker = "." if len(breaks) else ""
    drawn = []
    for values, colour, dashes in zip(data.lines.values(), PALETTE, cycle(_LINE_STYLES)):
        broken = np.insert(values, breaks, np.nan)
        drawn += axes.plot(places, broken, color=colour, linestyle=dashes, linewidth=1.1, marker=marker, markersize=2)
    axes.set(xlabel=data.place_label, ylabel=data.label)
    axes.margins(x=0.01)
    canvas.legend(drawn, [label(name, 16) for name in data.lines], loc="outside upper center", ncols=len(drawn))
    footnote(canvas, data.note)


def curves(canvas: Canvas, data: Curves) -> None:
    columns = min(2, len(data.panels))
    rows = math.ceil(len(data.panels) / columns)
    canvas.set_figheight(0.3 + 1.95 * rows)
    for number, panel in enumerate(data.panels, start=1):
        axes = canvas.add_subplot(rows, columns, number)
        _draw_panel(axes, panel)
        _label_panel(axes, panel)


def _draw_panel(axes: Axes, panel: Curve) -> None:
    chosen = 0 if panel.chosen is None else panel.chosen
    count = max(_MIN_POINTS, chosen + 5)
    lines = [np.where(np.isfinite(values), values, np.nan)[:count] for values in panel.lines.values()]
    for name, values, colour, mark in zip(panel.lines, lines, (BLUE, ORANGE), ("-o", "--s")):
        axes.plot(_places(values), values, mark, color=colour, markersize=2.5, linewidth=1, label=name)
    first = lines[0]
    if 1 <= chosen <= len(first):
        axes.plot(chosen, first[chosen - 1], "o", markersize=9, markerfacecolor="none", color=RED)
    if panel.soars and np.nanmax(first, initial=0) > _HIGHEST_RISE * first[0]:
        axes.set_ylim(0, _HIGHEST_RISE * first[0])


def _label_panel(axes: Axes, panel: Curve) -> None:
    axes.set_title(panel.title, fontsize=9, loc="left")
    x_label = "k" if panel.chosen is None else f"k ({panel.rule} chose {panel.chosen})"
    axes.set_xlabel(x_label, labelpad=1)
    axes.tick_params(labelsize=8)
    _whole_ticks(axes)
    named_lines, _ = axes.get_legend_handles_labels()
    if named_lines:
        axes.legend(fontsize=7)


def _places(values: Array) -> Array:
    """The numbers 1, 2 and so on, one for each value."""
    return np.arange(1, len(values) + 1)


def _whole_ticks(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
