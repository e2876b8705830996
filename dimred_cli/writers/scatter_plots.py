"""The drawing of rows: the scores plot and biplot, the outlier map, and the projection."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import NamedTuple, TypedDict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from dimred_cli.core.arrays import Array
from dimred_cli.core.figures import OutlierMap, Points, Projection
from dimred_cli.core.phrases import Phrase, Text, joined, phrase
from dimred_cli.core.text import printable
from dimred_cli.writers.charts import (
    BLUE,
    DASHES,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    RED,
    Translate,
    add_footnote,
    short_label,
)
from dimred_cli.writers.label_placement import place_labels

_ARROW = {"arrowstyle": "-|>", "color": INK, "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}

# The numbers of markers and of colours have no common factor, so their pairs tell 56 classes apart.
_MARKERS = "os^DvPX<"
_MAX_CLASSES = len(PALETTE) * len(_MARKERS)
# More labels than this would hide the points.
_MAX_LABELS = 12
_MAX_NAMED_STRIPS = 25
_NAMES_IN_A_LEGEND_COLUMN = 28
_MAX_NAMED_POINTS = 60
_FAINT = "#dddddd"

_MAX_PROJECTED = 400
# A biplot's frame is at this multiple of the furthest row, and a correlation of 1 at this share of the way to it.
_MARGIN_AROUND_ROWS = 1.08
_REACH_OF_ARROWS = 0.75
_BIPLOT_HEIGHT = 5.8


class _DotStyle(TypedDict):
    """The size, opacity and edge width of a scatter plot's dots, as arguments of `Axes.scatter`."""

    s: float
    alpha: float
    linewidths: float


class Tooltips(NamedTuple):
    """The points of a drawn figure, each with the text to show when the pointer rests on it."""

    axes: Axes
    positions: Array
    texts: Sequence[str]


def draw_points(canvas: Canvas, data: Points, translate: Translate) -> Tooltips:
    """Draw the scores plot, which is a biplot if it has arrows. With one axis, each class is a horizontal strip."""
    axes = canvas.subplots()
    has_one_axis = data.coordinates.shape[1] == 1
    x = data.coordinates[:, 0]
    centroids = data.centroids
    if has_one_axis:
        _label_strips(axes, data.class_names)
        y = _heights_in_strips(data)
        strips = enumerate(data.class_names)
        centroids = {name: np.array([centroids[name][0], strip]) for strip, name in strips if name in centroids}
    else:
        axes.set_ylabel(printable(translate(data.axis_labels[1])))
        axes.axhline(0, color=_FAINT, linewidth=0.7, zorder=0)
        y = data.coordinates[:, 1]
    axes.axvline(0, color=_FAINT, linewidth=0.7, zorder=0)
    axes.set_xlabel(printable(translate(data.axis_labels[0])))
    _draw_rows(canvas, axes, data, x, y, translate)
    if data.names:
        axes.margins(0.12)
    if centroids:
        centroid_x, centroid_y = np.array(list(centroids.values())).T
        size = 80 if len(centroids) <= _MAX_LABELS else 25
        axes.scatter(centroid_x, centroid_y, marker="X", s=size, c=INK, edgecolors="white", zorder=3)
    note = " ".join(map(translate, _scores_notes(data, has_centroids=bool(centroids))))
    # Which labels have no room is known only once the layout is fixed, so a line is kept for a note on them.
    add_footnote(canvas, f"{note}\n " if data.names or data.arrows else note)

    # On one axis the categories and the arrows would cover each other, so they are stacked above the rows.
    bottom, top = axes.get_ylim()
    heights = top + np.linspace(0.1, max(1, top - bottom), len(data.categories) + len(data.arrows))
    marks = _draw_categories(axes, data, heights[: len(data.categories)]) if data.categories else []
    arrows = _arrow_ends(canvas, axes, data, heights[len(data.categories) :], translate) if data.arrows else {}
    omissions = []
    if marks or arrows:
        omissions += _draw_labelled_arrows(canvas, axes, arrows, marks)
    elif not has_one_axis and len(centroids) <= _MAX_LABELS:
        place_labels(canvas, axes, list(centroids.items()), size=8, weight="bold")
    positions = np.column_stack([x, y])
    if data.names:
        omissions += _label_points(canvas, axes, data.names, positions, list(arrows.values()))
    if omissions:
        add_footnote(canvas, f"{note}\n{translate(joined(omissions))}")
    return Tooltips(axes, positions, list(map(translate, data.tooltips)))


def draw_outlier_map(canvas: Canvas, data: OutlierMap, translate: Translate) -> Tooltips:
    """Draw each row's T² against its Q, with the limits, and name up to `_MAX_LABELS` rows furthest past them."""
    axes = canvas.subplots()
    t2 = data.t2
    # Q has no limit if every component was kept, and is then only rounding error.
    q = data.q if np.isfinite(data.q_limit) else np.zeros(len(data.q))
    excess = np.maximum(t2 / data.t2_limit, q / data.q_limit)
    flagged = excess > 1

    within_label = translate(phrase("within the limits"))
    axes.scatter(t2[~flagged], q[~flagged], color=BLUE, label=within_label, **_dot_style(len(t2)))
    flagged_label = translate(phrase("outliers ({count:,})", count=flagged.sum()))
    axes.scatter(t2[flagged], q[flagged], color=RED, marker="^", s=24, linewidths=0, label=flagged_label)
    _draw_limits(axes, data, translate)
    axes.margins(0.08)
    canvas.legend(loc="outside upper right", ncols=2, fontsize=8)
    add_footnote(canvas, translate(data.note))

    tooltips = Tooltips(axes, np.column_stack([t2, q]), list(map(translate, data.names)))
    worst = np.argsort(-excess, kind="stable")[:_MAX_LABELS]
    place_labels(canvas, axes, [(tooltips.texts[row], tooltips.positions[row]) for row in worst if flagged[row]])
    return tooltips


def draw_projection(canvas: Canvas, data: Projection, translate: Translate) -> None:
    """Draw up to `_MAX_PROJECTED` evenly spaced rows, a line from each to its reconstruction, and the axes."""
    axes = canvas.subplots()
    step = math.ceil(len(data.points) / _MAX_PROJECTED)
    shown = data.points[::step]
    reconstructions = data.reconstructions[::step]
    segments = list(np.stack([shown, reconstructions], axis=1))
    axes.add_collection(LineCollection(segments, colors=GREY, linewidths=0.5, alpha=0.7))
    x, y = shown.T
    axes.scatter(x, y, color=BLUE, s=14, linewidths=0, label=translate(phrase("observations")), zorder=2)
    x, y = reconstructions.T
    label = translate(data.reconstruction_label)
    axes.scatter(x, y, color=ORANGE, marker="s", s=8, linewidths=0, label=label, zorder=2)
    for (name, span), colour in zip(data.axes.items(), (INK, GREEN)):
        ends = np.array([data.centre - 2 * span, data.centre + 2 * span])
        axes.plot(*ends.T, color=colour, linewidth=1.6, label=f" {short_label(name)} (±2 SD)")
    ranges = np.ptp(shown, axis=0) / data.scale
    if ranges.max() < 4 * ranges.min():
        # Right angles look right only where the analysed units are equally long.
        axes.set_aspect(data.scale[0] / data.scale[1])
    axes.set_xlabel(short_label(translate(data.axis_labels[0]), 50))
    axes.set_ylabel(short_label(translate(data.axis_labels[1]), 40))
    canvas.legend(loc="outside upper center", ncols=4, fontsize=8)
    note = translate(data.note)
    if step > 1:
        note += " " + translate(phrase("One in {count} of the points is drawn.", count=step))
    add_footnote(canvas, note.strip())


def _dot_style(count: int) -> _DotStyle:
    """Return the style of a scatter plot's points. Many points are smaller and fainter, so that their density shows."""
    prominence = float(np.clip((count / 200) ** -0.4, 0.25, 1))
    return _DotStyle(s=18 * prominence, alpha=0.3 + 0.5 * prominence, linewidths=0)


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


def _draw_rows(canvas: Canvas, axes: Axes, data: Points, x: Array, y: Array, translate: Translate) -> None:
    """Draw a dot for each row, coloured by the target's value or class. A row whose target is missing is grey."""
    dots = _dot_style(len(x))
    if data.arrows or data.categories:
        dots["alpha"] *= 0.6
    if data.target_values is not None:
        collection = axes.scatter(x, y, c=data.target_values, cmap="viridis", **dots)
        bar = canvas.colorbar(collection, ax=axes, label=short_label(data.target), shrink=0.8)
        assert bar.solids is not None
        bar.solids.set_alpha(1)
        unknown = np.isnan(data.target_values)
        axes.scatter(x[unknown], y[unknown], color=GREY, **dots)
    elif data.classes is not None:
        _draw_classes(canvas, axes, data, x, y, dots, translate)
    else:
        axes.scatter(x, y, color=BLUE, **dots)


def _draw_classes(
    canvas: Canvas, axes: Axes, data: Points, x: Array, y: Array, dots: _DotStyle, translate: Translate
) -> None:
    """Draw the rows with a colour and a marker for each of the first `_MAX_CLASSES` classes, and the others grey."""
    assert data.classes is not None
    names = list(data.class_names[:_MAX_CLASSES])
    keys = []
    for code in range(len(names)):
        colour = PALETTE[code % len(PALETTE)]
        marker = _MARKERS[code % len(_MARKERS)]
        members = data.classes == code
        axes.scatter(x[members], y[members], color=colour, marker=marker, **dots)
        keys.append(_legend_key(colour, marker))
    others = (data.classes < 0) | (data.classes >= _MAX_CLASSES)
    if others.any():
        axes.scatter(x[others], y[others], color=GREY, zorder=0.5, **dots)
        keys.append(_legend_key(GREY, "o"))
        name = phrase("(other or none)") if len(data.class_names) > _MAX_CLASSES else phrase("(no class)")
        names.append(translate(name))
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


def _label_points(
    canvas: Canvas, axes: Axes, names: Sequence[str], positions: Array, arrows: Sequence[Array]
) -> list[Phrase]:
    """Label up to `_MAX_NAMED_POINTS` points, the outermost first. Return a note of how many, unless all were."""
    spreads = positions.std(axis=0)
    offsets = (positions - positions.mean(axis=0)) / np.where(spreads > 0, spreads, 1)
    rows = [row for row in np.argsort(-np.hypot(*offsets.T), kind="stable") if names[row]]
    points = [(names[row], positions[row]) for row in rows[:_MAX_NAMED_POINTS]]
    placed = sum(place_labels(canvas, axes, points, arrows, size=6.5))
    note = phrase("{shown} of {total:,} points are labelled, the outermost first.", shown=placed, total=len(rows))
    return [note] if placed < len(rows) else []


def _scores_notes(data: Points, has_centroids: bool) -> Iterator[Text]:
    """Yield the sentences of the scores plot's footnote."""
    if data.note:
        yield data.note
    if has_centroids:
        yield phrase("Crosses mark the class centroids.")
    if data.categories:
        yield phrase("Diamonds mark the mean of each category's rows.")
    if len(data.class_names) > _MAX_CLASSES:
        yield phrase("Classes after the first {count} are grey.", count=_MAX_CLASSES)


def _draw_categories(axes: Axes, data: Points, heights: Array) -> list[tuple[str, Array]]:
    """Mark each category at the mean of its rows, and return the marks' names and positions.

    The `heights` are for a plot with one axis.
    """
    positions = np.array(list(data.categories.values()))
    if positions.shape[1] == 1:
        positions = np.column_stack([positions, heights])
    x, y = positions.T
    axes.scatter(x, y, marker="D", s=26, c=INK, edgecolors="white", linewidths=0.6, zorder=4)
    return list(zip(data.categories, positions))


def _arrow_ends(canvas: Canvas, axes: Axes, data: Points, heights: Array, translate: Translate) -> dict[str, Array]:
    """Return the tail and the tip of each variable's arrow, having centred the plot and added the correlations' axes.

    The plot is made square, so that the arrows' angles are true. The `heights` are for a plot with one axis.
    """
    limits = _MARGIN_AROUND_ROWS * np.abs(data.coordinates).max(axis=0).clip(np.finfo(float).tiny ** 0.25)
    stretches = _REACH_OF_ARROWS * limits
    tips = np.array(list(data.arrows.values())) * stretches
    tails = np.zeros((len(tips), 2))
    axes.set_xlim(-limits[0], limits[0])
    if len(limits) == 1:
        tails[:, 1] = heights
        tips = np.column_stack([tips, heights])
        axes.set_ylim(top=1.08 * heights[-1] + 0.1)
    else:
        canvas.set_figheight(_BIPLOT_HEIGHT)
        axes.set(ylim=(-limits[1], limits[1]), box_aspect=1)
    for side, name, stretch in zip(("top", "right"), data.axis_names, stretches):
        _add_correlation_axis(axes, side, stretch, printable(translate(phrase("Correlation with {name}", name=name))))
    return dict(zip(data.arrows, np.stack([tails, tips], axis=1)))


def _add_correlation_axis(axes: Axes, side: str, stretch: float, label: str) -> None:
    """Add the top or the right axis, from −1 to 1, on which arrows that were multiplied by `stretch` are read."""
    functions = (lambda score: score / stretch, lambda correlation: correlation * stretch)
    if side == "top":
        secondary = axes.secondary_xaxis("top", functions=functions, xlabel=label)
    else:
        secondary = axes.secondary_yaxis("right", functions=functions, ylabel=label)
    secondary.set_ticks(np.linspace(-1, 1, 5))
    secondary.spines[side].set_bounds(-1, 1)


def _draw_labelled_arrows(
    canvas: Canvas, axes: Axes, arrows: Mapping[str, Array], marks: Sequence[tuple[str, Array]]
) -> list[Phrase]:
    """Label the arrows and the categories' marks, and draw each arrow that has a label. Return a note of any others."""
    longest_first = sorted(
        arrows, key=lambda name: -np.hypot(*np.diff(axes.transLimits.transform(arrows[name]), axis=0)[0])
    )
    tips = [(name, arrows[name][1]) for name in longest_first]
    placed = place_labels(canvas, axes, [*tips, *marks], list(arrows.values()))
    for name in compress(longest_first, placed):
        tail, tip = arrows[name]
        axes.annotate("", tuple(tip), tuple(tail), zorder=4, arrowprops=_ARROW)
    omitted = placed[: len(arrows)].count(False)
    return [phrase("Arrows left out for lack of room: {count}.", count=omitted)] if omitted else []


def _draw_limits(axes: Axes, data: OutlierMap, translate: Translate) -> None:
    """Draw each limit that exists, and give it in its axis's label."""
    axes.set_xlabel(translate(phrase("Hotelling's T² (limit {limit:.3g})", limit=data.t2_limit)))
    if np.isfinite(data.t2_limit):
        axes.axvline(data.t2_limit, color=GREY, linestyle=DASHES, linewidth=1)
    if np.isfinite(data.q_limit):
        axes.axhline(data.q_limit, color=GREY, linestyle=DASHES, linewidth=1)
        axes.set_ylabel(translate(phrase("Squared residual Q (limit {limit:.3g})", limit=data.q_limit)))
    else:
        axes.set_ylabel(translate(phrase("Squared residual Q (no limit)")))
