"""The drawing of rows: the scores plot and biplot, the outlier map, and the projection."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from dimred_cli.core.arrays import Array
from dimred_cli.core.figures import OutlierMap, Points, Projection
from dimred_cli.writers.charts import (
    BLUE,
    DASHES,
    GREEN,
    GREY,
    INK,
    MARKERS,
    MAX_LABELS,
    ORANGE,
    PALETTE,
    RED,
    DotStyle,
    add_footnote,
    dot_style,
    place_labels,
    short_label,
)

_ARROW = {"arrowstyle": "-|>", "color": INK, "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}

_MAX_CLASSES = len(PALETTE) * len(MARKERS)
_MAX_NAMED_STRIPS = 25
_NAMES_IN_A_LEGEND_COLUMN = 28
_MAX_NAMED_POINTS = 60
_FAINT = "#dddddd"

_MAX_PROJECTED = 400


def draw_points(canvas: Canvas, data: Points) -> None:
    """Draw the scores plot, which is a biplot if it has arrows. With one axis, each class is a horizontal strip."""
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
    note = _scores_note(data, has_centroids=bool(centroids))
    if data.names:
        axes.margins(0.12)
    # The count of labels is known only once the layout is fixed, so a line is kept for it.
    add_footnote(canvas, f"{note}\n " if data.names else note)
    if centroids:
        _draw_centroids(axes, centroids)
    # On one axis the categories and the arrows would cover each other, so they are stacked above the rows.
    bottom, top = axes.get_ylim()
    heights = top + np.linspace(0.1, max(1, top - bottom), len(data.categories) + len(data.arrows))
    labels = _draw_categories(axes, data, heights[: len(data.categories)]) if data.categories else []
    labels += _draw_arrows(axes, data, heights[len(data.categories) :]) if data.arrows else []
    if labels:
        place_labels(canvas, axes, labels)
    elif not has_one_axis and len(centroids) <= MAX_LABELS:
        place_labels(canvas, axes, list(centroids.items()), size=8, weight="bold")
    if data.names:
        add_footnote(canvas, f"{note}\n{_label_points(canvas, axes, data.names, np.column_stack([x, y]))}")


def draw_outlier_map(canvas: Canvas, data: OutlierMap) -> None:
    """Draw each row's T² against its Q, with the limits, and name up to `MAX_LABELS` rows furthest past them."""
    axes = canvas.subplots()
    t2 = data.t2
    # Q has no limit if every component was kept, and is then only rounding error.
    q = data.q if np.isfinite(data.q_limit) else np.zeros(len(data.q))
    excess = np.maximum(t2 / data.t2_limit, q / data.q_limit)
    flagged = excess > 1
    axes.scatter(t2[~flagged], q[~flagged], color=BLUE, label="within the limits", **dot_style(len(t2)))
    flagged_label = f"outliers ({flagged.sum():,})"
    axes.scatter(t2[flagged], q[flagged], color=RED, marker="^", s=24, linewidths=0, label=flagged_label)
    _draw_limits(axes, data)
    axes.margins(0.08)
    canvas.legend(loc="outside upper right", ncols=2, fontsize=8)
    add_footnote(canvas, data.note)
    if data.names:
        worst = np.argsort(-excess, kind="stable")[:MAX_LABELS]
        positions = [(data.names[row] or "", np.array([t2[row], q[row]])) for row in worst if flagged[row]]
        place_labels(canvas, axes, positions)


def draw_projection(canvas: Canvas, data: Projection) -> None:
    """Draw up to `_MAX_PROJECTED` evenly spaced rows, a line from each to its reconstruction, and the axes."""
    axes = canvas.subplots()
    step = math.ceil(len(data.points) / _MAX_PROJECTED)
    shown = data.points[::step]
    reconstructions = data.reconstructions[::step]
    segments = list(np.stack([shown, reconstructions], axis=1))
    axes.add_collection(LineCollection(segments, colors=GREY, linewidths=0.5, alpha=0.7))
    axes.scatter(shown[:, 0], shown[:, 1], color=BLUE, s=14, linewidths=0, label="rows", zorder=2)
    axes.scatter(
        reconstructions[:, 0],
        reconstructions[:, 1],
        color=ORANGE,
        marker="s",
        s=8,
        linewidths=0,
        label=data.reconstruction_label,
        zorder=2,
    )
    for (name, span), colour in zip(data.axes.items(), (INK, GREEN)):
        ends = np.array([data.centre - 2 * span, data.centre + 2 * span])
        axes.plot(*ends.T, color=colour, linewidth=1.6, label=f"{name} (±2 SD)")
    ranges = np.ptp(shown, axis=0) / data.scale
    if ranges.max() < 4 * ranges.min():
        # Right angles look right only where the analysed units are equally long.
        axes.set_aspect(data.scale[0] / data.scale[1])
    axes.set(xlabel=short_label(data.axis_labels[0], 50), ylabel=short_label(data.axis_labels[1], 40))
    canvas.legend(loc="outside upper center", ncols=4, fontsize=8)
    note = data.note
    if step > 1:
        note += f" One in {step} of the points is drawn."
    add_footnote(canvas, note.strip())


def _label_strips(axes: Axes, class_names: Sequence[str]) -> None:
    """Replace the vertical scale of a plot with one axis by the classes' names, or by nothing if they are over 25."""
    names = [short_label(name) for name in class_names] if len(class_names) <= _MAX_NAMED_STRIPS else []
    axes.set_yticks(range(len(names)), names)
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)


def _heights_in_strips(data: Points) -> Array:
    """Return each row's height in a plot with one axis: its class's strip, plus jitter so that it can be seen."""
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(data.coordinates))
    return jitter if data.classes is None else data.classes + jitter


def _centroids_in_strips(data: Points) -> Mapping[str, Array]:
    """Return the coordinates of each class's centroid in a plot with one axis."""
    centroids = {}
    for strip, name in enumerate(data.class_names):
        if name in data.centroids:
            centroids[name] = np.array([data.centroids[name][0], strip])
    return centroids


def _draw_rows(canvas: Canvas, axes: Axes, data: Points, x: Array, y: Array) -> None:
    """Draw a dot for each row, coloured by the target's value or class if there is a target."""
    dots = dot_style(len(x))
    if data.arrows or data.categories:
        dots["alpha"] *= 0.6
    if data.target_values is not None:
        _draw_on_colour_scale(canvas, axes, data, x, y, dots)
    elif data.classes is not None:
        _draw_classes(canvas, axes, data, x, y, dots)
    else:
        axes.scatter(x, y, color=BLUE, **dots)


def _draw_on_colour_scale(canvas: Canvas, axes: Axes, data: Points, x: Array, y: Array, dots: DotStyle) -> None:
    """Draw the rows coloured by a continuous target, with a colour bar. A row whose target is missing is grey."""
    assert data.target_values is not None
    collection = axes.scatter(x, y, c=data.target_values, cmap="viridis", **dots)
    bar = canvas.colorbar(collection, ax=axes, label=short_label(data.target), shrink=0.8)
    assert bar.solids is not None
    bar.solids.set_alpha(1)
    unknown = np.isnan(data.target_values)
    axes.scatter(x[unknown], y[unknown], color=GREY, **dots)


def _draw_classes(canvas: Canvas, axes: Axes, data: Points, x: Array, y: Array, dots: DotStyle) -> None:
    """Draw the rows with a colour and a marker for each of the first `_MAX_CLASSES` classes, and the others grey."""
    assert data.classes is not None
    names = list(data.class_names[:_MAX_CLASSES])
    keys = []
    for code in range(len(names)):
        colour = PALETTE[code % len(PALETTE)]
        marker = MARKERS[code % len(MARKERS)]
        members = data.classes == code
        axes.scatter(x[members], y[members], color=colour, marker=marker, **dots)
        keys.append(_legend_key(colour, marker))
    others = (data.classes < 0) | (data.classes >= _MAX_CLASSES)
    if others.any():
        axes.scatter(x[others], y[others], color=GREY, zorder=0.5, **dots)
        keys.append(_legend_key(GREY, "o"))
        names.append("(other or none)" if len(data.class_names) > _MAX_CLASSES else "(no class)")
    _add_side_legend(canvas, keys, names, data.target)


def _legend_key(colour: str, marker: str) -> Line2D:
    """Return the marker that stands for one class in a legend."""
    return Line2D([], [], linestyle="", markersize=4.5, color=colour, marker=marker)


def _add_side_legend(canvas: Canvas, keys: Sequence[Line2D], names: Sequence[str], title: str) -> None:
    """Add a legend beside the plot, and widen the canvas if the legend needs several columns."""
    columns = math.ceil(len(names) / _NAMES_IN_A_LEGEND_COLUMN)
    canvas.set_figwidth(canvas.get_figwidth() + 0.8 * (columns - 1))
    # Matplotlib hides a name that begins with an underscore, so the real names are set afterwards.
    placeholders = ["name"] * len(names)
    legend = canvas.legend(
        keys,
        placeholders,
        title=short_label(title),
        loc="outside right upper",
        ncols=columns,
        fontsize=8 if len(names) < 20 else 6.5,
        handletextpad=0.2,
        columnspacing=0.8,
        alignment="left",
    )
    width = 24 if columns == 1 else 14
    for text, name in zip(legend.get_texts(), names):
        text.set_text(short_label(name, width))


def _draw_centroids(axes: Axes, centroids: Mapping[str, Array]) -> None:
    """Mark each class's centroid with a cross."""
    x, y = np.array(list(centroids.values())).T
    size = 80 if len(centroids) <= MAX_LABELS else 25
    axes.scatter(x, y, marker="X", s=size, c=INK, edgecolors="white", zorder=3)


def _label_points(canvas: Canvas, axes: Axes, names: Sequence[str], positions: Array) -> str:
    """Label up to `_MAX_NAMED_POINTS` points, the outermost first. Return a note of how many, or "" if all were."""
    spreads = positions.std(axis=0)
    offsets = (positions - positions.mean(axis=0)) / np.where(spreads > 0, spreads, 1)
    rows = [row for row in np.argsort(-np.hypot(*offsets.T), kind="stable") if names[row]]
    placed = place_labels(canvas, axes, [(names[row], positions[row]) for row in rows[:_MAX_NAMED_POINTS]], size=6.5)
    return f"{placed} of {len(rows):,} points are labelled, the outermost first." if placed < len(rows) else ""


def _scores_note(data: Points, has_centroids: bool) -> str:
    """Return the footnote of the scores plot."""
    sentences = [data.note] if data.note else []
    if has_centroids:
        sentences.append("Crosses mark the class centroids.")
    if data.categories:
        sentences.append("Diamonds mark the mean of each category's rows.")
    if len(data.class_names) > _MAX_CLASSES:
        sentences.append(f"Classes after the first {_MAX_CLASSES} are grey.")
    return " ".join(sentences)


def _draw_categories(axes: Axes, data: Points, heights: Array) -> list[tuple[str, Array]]:
    """Mark each category at the mean of its rows, and return the marks' names and positions.

    The `heights` are for a plot with one axis.
    """
    positions = np.array(list(data.categories.values()))
    if positions.shape[1] == 1:
        positions = np.column_stack([positions, heights])
    axes.scatter(
        positions[:, 0], positions[:, 1], marker="D", s=26, c=INK, edgecolors="white", linewidths=0.6, zorder=4
    )
    return list(zip(data.categories, positions))


def _draw_arrows(axes: Axes, data: Points, heights: Array) -> list[tuple[str, Array]]:
    """Draw a biplot's arrows, stretched to fill the plot and with axes of their own. Return their names and tips.

    The `heights` are for a plot with one axis.
    """
    vectors = np.array(list(data.arrows.values()))
    stretch = _arrow_scale(vectors, data.coordinates)
    tips = vectors * stretch
    tails = np.zeros((len(vectors), 2))
    room_for_labels = [1.25, 1.25]
    if data.coordinates.shape[1] == 1:
        tails[:, 1] = heights
        tips = np.column_stack([tips, heights])
        room_for_labels = [1.35, 1.05]
    for tail, tip in zip(tails, tips):
        axes.annotate("", tuple(tip), tuple(tail), zorder=4, arrowprops=_ARROW)
    axes.update_datalim(np.vstack([tips * room_for_labels, tails]))
    axes.autoscale_view()
    _add_correlation_axes(axes, data, stretch)
    return list(zip(data.arrows, tips))


def _arrow_scale(vectors: Array, coordinates: Array) -> float:
    """Return the largest factor that keeps every arrow within 80% of the rows' reach on each axis."""
    reach_of_rows = np.abs(coordinates).max(axis=0)
    reach_of_arrows = np.abs(vectors).max(axis=0).clip(1e-9)
    stretch = 0.8 * float((reach_of_rows / reach_of_arrows).min())
    return 1 if stretch == 0 else stretch


def _add_correlation_axes(axes: Axes, data: Points, stretch: float) -> None:
    """Add the top and right axes, on which arrows that were multiplied by `stretch` are read as correlations."""
    to_and_from_correlations = (lambda score: score / stretch, lambda correlation: correlation * stretch)
    names = [axis_label.rpartition(" (")[0] for axis_label in data.axis_labels]
    top = axes.secondary_xaxis("top", functions=to_and_from_correlations)
    top.set_xlabel(f"Correlation with {names[0]}")
    if data.coordinates.shape[1] > 1:
        right = axes.secondary_yaxis("right", functions=to_and_from_correlations)
        right.set_ylabel(f"Correlation with {names[1]}")


def _draw_limits(axes: Axes, data: OutlierMap) -> None:
    """Draw each limit that exists, and give it in its axis's label."""
    axes.set_xlabel(f"Hotelling's T² (limit {data.t2_limit:.3g})")
    if np.isfinite(data.t2_limit):
        axes.axvline(data.t2_limit, color=GREY, linestyle=DASHES, linewidth=1)
    if np.isfinite(data.q_limit):
        axes.axhline(data.q_limit, color=GREY, linestyle=DASHES, linewidth=1)
        axes.set_ylabel(f"Squared residual Q (limit {data.q_limit:.3g})")
    else:
        axes.set_ylabel("Q (no component was dropped)")
