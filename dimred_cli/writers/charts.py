"""The drawing of a solution (the scree plot, the loadings and the rules' curves), and what all figures share."""

import math
from collections.abc import Callable
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from dimred_cli.core.arrays import Array
from dimred_cli.core.figures import Curve, Curves, HeatMap, Lines, Scree
from dimred_cli.core.phrases import Text, phrase
from dimred_cli.core.text import printable, without_stems
from dimred_cli.writers.terminal import shorten, truncate, width_of

# This is Okabe and Ito's palette, which stays distinct with any colour vision, less its pale yellow.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
BLUE, ORANGE, GREEN, RED = PALETTE[:4]
GREY = "#8a8f98"
INK = "#222222"
DASHES = (0, (4, 3))

# A plot against k shows this many points, or more if k is large.
_POINTS_SHOWN = 30
_MAX_LABEL_WIDTH = 44
# A column's name that is wider is slanted, so that it clears its neighbours.
_MAX_HORIZONTAL_NAME_WIDTH = 6
# A line that rises steeply is cut off at this multiple of its first value.
_MAX_RISE = 3
# A step between wavelengths of more than this many usual ones is a stretch that was left out.
_MAX_STEP_RATIO = 5
_LINE_STYLES = ("-", "--", "-.", ":")

# The function that gives a text in the language of the figure.
Translate = Callable[[Text], str]


def draw_scree(canvas: Canvas, data: Scree, translate: Translate) -> None:
    """Draw a scree plot of the first max(30, 1.5k) eigenvalues, with the kept ones filled and a dashed line after."""
    canvas.set_figheight(3.8)
    axes = canvas.subplots()
    count = min(len(data.values), max(_POINTS_SHOWN, data.k * 3 // 2))
    values = data.values[:count]
    kept = values[: data.k]
    size = 5.5 if count <= 50 else 2.5
    axes.plot(_one_to_n(values), values, "-o", color=BLUE, linewidth=1.2, markersize=size, markerfacecolor="white")
    kept_label = translate(phrase("kept ({count})", count=data.k))
    axes.plot(_one_to_n(kept), kept, "o", color=BLUE, markersize=size, label=kept_label)
    if data.noise is not None:
        noise = data.noise[:count]
        # A line through one point would not show.
        marker = "_" if count == 1 else ""
        axes.plot(_one_to_n(noise), noise, color=RED, linewidth=1.2, marker=marker, label=translate(data.noise_label))
    axes.axvline(data.k + 0.5, color=GREY, linestyle=DASHES, linewidth=1)
    axes.set(xlabel=translate(data.unit), ylabel=translate(phrase("Eigenvalue")), xlim=(0.4, count + 0.6))
    if values.min() >= 0:
        axes.set_ylim(0, 1.05 * axes.dataLim.ymax)
    _use_integer_ticks(axes)
    axes.legend(loc="upper right", frameon=True, edgecolor="none", framealpha=0.9)
    if count < len(data.values):
        note = phrase("The first {shown} of {total:,} eigenvalues.", shown=count, total=len(data.values))
        add_footnote(canvas, translate(note))


def draw_heat_map(canvas: Canvas, data: HeatMap, translate: Translate) -> None:
    """Draw a heat map with each value written in its cell, on a canvas that is resized to fit it."""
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
    axes.set_xticks(range(columns), [short_label(name) for name in data.columns])
    axes.set_yticks(range(rows), names)
    axes.invert_yaxis()
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    if max(map(width_of, data.columns)) > _MAX_HORIZONTAL_NAME_WIDTH:
        canvas.set_figheight(canvas.get_figheight() + 0.7)
        for name in axes.get_xticklabels():
            name.set(rotation=40, ha="left", rotation_mode="anchor")
    axes.spines[:].set_visible(False)
    bar = canvas.colorbar(mesh, ax=axes, label=translate(data.label), shrink=min(1, 14 / rows), aspect=22)
    bar.ax.spines["outline"].set_visible(False)
    add_footnote(canvas, translate(data.note))


def draw_lines(canvas: Canvas, data: Lines, translate: Translate) -> None:
    """Draw loadings along a spectrum as one line for each axis, with a break wherever wavelengths were left out."""
    canvas.set_figheight(3.8)
    axes = canvas.subplots()
    axes.axhline(0, color=GREY, linewidth=0.6)
    steps = np.diff(data.x)
    breaks = np.flatnonzero(steps > _MAX_STEP_RATIO * np.median(steps)) + 1
    x = np.insert(data.x, breaks, np.nan)
    # A wavelength between two breaks would not show as a line.
    marker = "." if len(breaks) else ""
    handles = []
    for values, colour, dashes in zip(data.lines.values(), PALETTE, cycle(_LINE_STYLES)):
        broken = np.insert(values, breaks, np.nan)
        handles += axes.plot(x, broken, color=colour, linestyle=dashes, linewidth=1.1, marker=marker, markersize=2)
    axes.set(xlabel=translate(data.x_label), ylabel=translate(data.label))
    axes.margins(x=0.01)
    names = [short_label(name, 16) for name in data.lines]
    canvas.legend(handles, names, loc="outside upper center", ncols=len(handles))
    add_footnote(canvas, translate(data.note))


def draw_curves(canvas: Canvas, data: Curves, translate: Translate) -> None:
    """Draw the rules' criteria against k, in two columns of panels."""
    columns = min(2, len(data.panels))
    rows = math.ceil(len(data.panels) / columns)
    canvas.set_figheight(0.3 + 1.95 * rows)
    for number, panel in enumerate(data.panels, start=1):
        _draw_panel(canvas.add_subplot(rows, columns, number), panel, translate)


def short_label(text: str, width: int = 28) -> str:
    """Return the user's text made printable, and shortened to this width."""
    return shorten(printable(text), width)


def add_footnote(canvas: Canvas, note: str) -> None:
    """Write a note in small type below the figure, unless the note is empty."""
    if note:
        canvas.supxlabel(note, fontsize=7.5, color="#555555", x=0.01, ha="left", wrap=True)


def _row_labels(data: HeatMap) -> list[str]:
    """Return the text beside each row of a heat map: the variable's label, if it has one, and its name."""
    names = [short_label(name) for name in data.rows]
    if not data.variable_labels:
        return names
    texts = [truncate(printable(text), _MAX_LABEL_WIDTH) for text in without_stems(data.variable_labels)]
    return [f"{text} ({name})" if text else name for name, text in zip(names, texts)]


def _colour_limit(values: Array) -> float:
    """Return the magnitude that gets the deepest colour: the largest one, raised to 1 if it is over 0.3 or is 0."""
    largest = float(np.abs(values).max())
    if 0 < largest <= 0.3:
        return largest
    return max(1, largest)


def _write_values(axes: Axes, values: Array, limit: float) -> None:
    """Write each value in its cell of a heat map, in white where the cell is dark."""
    decimals = 2 if limit >= 1 else 3
    for (row, column), value in np.ndenumerate(values):
        text = "–" if np.isnan(value) else f"{value:z.{decimals}f}".replace("-", "−")
        colour = "white" if abs(value) > 0.6 * limit else INK
        axes.text(column, row, text, ha="center", va="center", fontsize=7.5, color=colour)


def _draw_panel(axes: Axes, panel: Curve, translate: Translate) -> None:
    """Draw the lines of one criterion, with a ring at the k that its rule chose, and a legend if they have names."""
    chosen = panel.chosen or 0
    count = max(_POINTS_SHOWN, chosen + 5)
    lines = [np.where(np.isfinite(values), values, np.nan)[:count] for values in panel.lines.values()]
    for name, values, colour, mark in zip(panel.lines, lines, (BLUE, ORANGE), ("-o", "--s")):
        axes.plot(_one_to_n(values), values, mark, color=colour, markersize=2.5, linewidth=1, label=translate(name))
    first = lines[0]
    if 1 <= chosen <= len(first):
        axes.plot(chosen, first[chosen - 1], "o", markersize=9, markerfacecolor="none", color=RED)
    if panel.rises_steeply and np.nanmax(first, initial=0) > _MAX_RISE * first[0]:
        axes.set_ylim(0, _MAX_RISE * first[0])

    axes.set_title(translate(panel.title), fontsize=9, loc="left")
    label = "k" if panel.chosen is None else phrase("k (chosen: {count})", count=panel.chosen)
    axes.set_xlabel(translate(label), labelpad=1)
    axes.tick_params(labelsize=8)
    _use_integer_ticks(axes)
    named_lines, _ = axes.get_legend_handles_labels()
    if named_lines:
        axes.legend(fontsize=7)


def _one_to_n(values: Array) -> Array:
    """Return the numbers 1, 2 and so on, one for each value."""
    return np.arange(1, len(values) + 1)


def _use_integer_ticks(axes: Axes) -> None:
    """Put the ticks of the x axis at whole numbers only."""
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
