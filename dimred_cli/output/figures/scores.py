"""The rows placed by their scores, and coloured by the target."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from dimred_cli.core.arrays import Array
from dimred_cli.core.results.figures import Points
from dimred_cli.output.figures.arrows import draw_arrows
from dimred_cli.output.figures.labels import MOST_LABELS, place_labels
from dimred_cli.output.figures.marks import BLUE, GREY, INK, MARKERS, PALETTE, Dots, dots_for, footnote, label

_MOST_CLASSES = len(PALETTE) * len(MARKERS)
_MOST_NAMED_STRIPS = 25
_NAMES_IN_A_LEGEND_COLUMN = 28
_MOST_NAMED_POINTS = 60
_FAINT = "#dddddd"


def points(canvas: Canvas, data: Points) -> None:
    """Draw the scores plot, which is a biplot if it has arrows."""
    axes = canvas.subplots()
    has_one_axis = data.coordinates.shape[1] == 1
    x = data.coordinates[:, 0]
    if has_one_axis:
        _label_strips(axes, data.class_names)
        y = _heights_in_strips(data)
        centroids = _centroids_in_strips(data)
    else:
        axes.set_ylabel(data.axis_labels[1])
        axes.axhline(0, color=_FAINT, linewidth=0.7, zorder=0)
        y = data.coordinates[:, 1]
        centroids = data.centroids
    axes.axvline(0, color=_FAINT, linewidth=0.7, zorder=0)
    axes.set_xlabel(data.axis_labels[0])
    _draw_rows(canvas, axes, data, x, y)
    note = _note(data, has_centroids=bool(centroids))
    if data.names:
        axes.margins(0.12)
    # The count of labels is known only once the layout is fixed, so a line is kept for it.
    footnote(canvas, f"{note}\n " if data.names else note)
    if centroids:
        _draw_centroids(axes, centroids)
    if data.arrows:
        draw_arrows(canvas, axes, data)
    elif not has_one_axis and len(centroids) <= MOST_LABELS:
        place_labels(canvas, axes, list(centroids.items()), size=8, weight="bold")
    if data.names:
        footnote(canvas, f"{note}\n{_name_points(canvas, axes, data.names, np.column_stack([x, y]))}")


def _name_points(canvas: Canvas, axes: Axes, names: Sequence[str], places: Array) -> str:
    """Label the points, the outermost first, and return a note of how many had no room."""
    spreads = places.std(axis=0)
    offsets = (places - places.mean(axis=0)) / np.where(spreads > 0, spreads, 1)
    rows = [row for row in np.argsort(-np.hypot(*offsets.T), kind="stable") if names[row]]
    placed = place_labels(canvas, axes, [(names[row], places[row]) for row in rows[:_MOST_NAMED_POINTS]], size=6.5)
    return f"{placed} of {len(rows):,} points are labelled, the outermost first." if placed < len(rows) else ""


def _label_strips(axes: Axes, class_names: Sequence[str]) -> None:
    """With one axis each class is a horizontal strip, so the classes' names replace the vertical scale."""
    names = [label(name) for name in class_names] if len(class_names) <= _MOST_NAMED_STRIPS else []
    axes.set_yticks(range(len(names)), names)
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)


def _heights_in_strips(data: Points) -> Array:
    """Each row's height. Rows are spread within their strip only so that they can be seen."""
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(data.coordinates))
    return jitter if data.classes is None else data.classes + jitter


def _centroids_in_strips(data: Points) -> Mapping[str, Array]:
    centroids = {}
    for strip, name in enumerate(data.class_names):
        if name in data.centroids:
            centroids[name] = np.array([data.centroids[name][0], strip])
    return centroids


def _draw_rows(canvas: Canvas, axes: Axes, data: Points, x: Array, y: Array) -> None:
    dots = dots_for(len(x))
    if data.arrows:
        dots["alpha"] *= 0.6
    if data.shades is not None:
        _draw_shaded(canvas, axes, data, x, y, dots)
    elif data.classes is not None:
        _draw_classes(canvas, axes, data, x, y, dots)
    else:
        axes.scatter(x, y, color=BLUE, **dots)


def _draw_shaded(canvas: Canvas, axes: Axes, data: Points, x: Array, y: Array, dots: Dots) -> None:
    assert data.shades is not None
    shaded = axes.scatter(x, y, c=data.shades, cmap="viridis", **dots)
    bar = canvas.colorbar(shaded, ax=axes, label=label(data.target), shrink=0.8)
    assert bar.solids is not None
    bar.solids.set_alpha(1)
    unknown = np.isnan(data.shades)
    axes.scatter(x[unknown], y[unknown], color=GREY, **dots)


def _draw_classes(canvas: Canvas, axes: Axes, data: Points, x: Array, y: Array, dots: Dots) -> None:
    assert data.classes is not None
    names = list(data.class_names[:_MOST_CLASSES])
    keys = []
    for code in range(len(names)):
        colour = PALETTE[code % len(PALETTE)]
        marker = MARKERS[code % len(MARKERS)]
        members = data.classes == code
        axes.scatter(x[members], y[members], color=colour, marker=marker, **dots)
        keys.append(_legend_key(colour, marker))
    others = (data.classes < 0) | (data.classes >= _MOST_CLASSES)
    if others.any():
        axes.scatter(x[others], y[others], color=GREY, zorder=0.5, **dots)
        keys.append(_legend_key(GREY, "o"))
        names.append("(other or none)" if len(data.class_names) > _MOST_CLASSES else "(no class)")
    _side_legend(canvas, keys, names, data.target)


def _legend_key(colour: str, marker: str) -> Line2D:
    return Line2D([], [], linestyle="", markersize=4.5, color=colour, marker=marker)


def _side_legend(canvas: Canvas, keys: Sequence[Line2D], names: Sequence[str], title: str) -> None:
    columns = math.ceil(len(names) / _NAMES_IN_A_LEGEND_COLUMN)
    canvas.set_figwidth(canvas.get_figwidth() + 0.8 * (columns - 1))
    # Matplotlib hides a name that begins with an underscore, so the real names are set afterwards.
    placeholders = ["name"] * len(names)
    legend = canvas.legend(
        keys,
        placeholders,
        title=label(title),
        loc="outside right upper",
        ncols=columns,
        fontsize=8 if len(names) < 20 else 6.5,
        handletextpad=0.2,
        columnspacing=0.8,
        alignment="left",
    )
    width = 24 if columns == 1 else 14
    for text, name in zip(legend.get_texts(), names):
        text.set_text(label(name, width))


def _draw_centroids(axes: Axes, centroids: Mapping[str, Array]) -> None:
    x, y = np.array(list(centroids.values())).T
    size = 80 if len(centroids) <= MOST_LABELS else 25
    axes.scatter(x, y, marker="X", s=size, c=INK, edgecolors="white", zorder=3)


def _note(data: Points, has_centroids: bool) -> str:
    sentences = [data.note] if data.note else []
    if has_centroids:
        sentences.append("Crosses mark the class centroids.")
    if len(data.class_names) > _MOST_CLASSES:
        sentences.append(f"Classes after the first {_MOST_CLASSES} are grey.")
    return " ".join(sentences)
