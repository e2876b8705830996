"""Figures of the solution: the scree plot, the loadings and the rules' curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from dimred_cli.core.figures import Curve, HeatMap, Scree
from dimred_cli.output.figures.marks import BLUE, DASHES, GREY, INK, ORANGE, RED, footnote, label

_FEWEST_POINTS = 30


def _whole_ticks(axes: Any) -> None:
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def scree(canvas: Any, data: Scree) -> None:
    canvas.set_figheight(3.8)
    axes, count = canvas.subplots(), min(len(data.values), max(_FEWEST_POINTS, data.k * 3 // 2))
    places, values = np.arange(1, count + 1), data.values[:count]
    size = 5.5 if count <= 50 else 2.5
    axes.plot(places, values, "-o", color=BLUE, linewidth=1.2, markersize=size, markerfacecolor="white")
    axes.plot(places[: data.k], values[: data.k], "o", color=BLUE, markersize=size, label=f"kept (k = {data.k})")
    if data.noise is not None:
        noise = data.noise[:count]
        axes.plot(
            places[: len(noise)], noise, color=RED, linewidth=1.2, marker="_" * (count == 1), label=data.noise_label
        )
    axes.axvline(data.k + 0.5, color=GREY, linestyle=DASHES, linewidth=1)
    axes.set(xlabel=data.unit, ylabel=data.label, xlim=(0.4, count + 0.6))
    if values.min() >= 0:
        axes.set_ylim(0, 1.05 * axes.dataLim.ymax)
    _whole_ticks(axes)
    axes.legend(loc="upper right", frameon=True, edgecolor="none", framealpha=0.9)
    footnote(canvas, f"The first {count} of {len(data.values):,}." * (count < len(data.values)))


def heat_map(canvas: Any, data: HeatMap) -> None:
    rows, columns = data.values.shape
    names = [label(name) for name in data.rows]
    width = 1.7 + 0.07 * max(map(len, names)) + 0.5 * max(columns, 3)
    canvas.set_size_inches(max(width, 4.4), max(2.4, 0.9 + 0.2 * rows))
    axes, largest = canvas.subplots(), float(np.abs(data.values).max())
    limit = max(1, largest) if largest > 0.3 else largest or 1
    edges = np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5
    mesh = axes.pcolormesh(
        *edges, data.values, cmap="RdBu_r", vmin=-limit, vmax=limit, edgecolors="white", linewidth=0.5
    )
    for (row, column), value in np.ndenumerate(data.values):
        text = f"{value:z.{2 if limit >= 1 else 3}f}".replace("-", "−")
        axes.text(
            column,
            row,
            text,
            ha="center",
            va="center",
            fontsize=7.5,
            color="white" if abs(value) > 0.6 * limit else INK,
        )
    axes.set_xticks(range(columns), data.columns)
    axes.set_yticks(range(rows), names)
    axes.invert_yaxis()
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    bar = canvas.colorbar(mesh, ax=axes, label=data.label, shrink=min(1, 14 / rows), aspect=22)
    bar.outline.set_visible(False)
    footnote(canvas, data.note)


def curves(canvas: Any, panels: Sequence[Curve]) -> None:
    columns = min(2, len(panels))
    rows = -(-len(panels) // columns)
    canvas.set_figheight(0.3 + 1.95 * rows)
    for number, panel in enumerate(panels, 1):
        axes, count = canvas.add_subplot(rows, columns, number), max(_FEWEST_POINTS, (panel.chosen or 0) + 5)
        lines = [np.where(np.isfinite(values), values, np.nan)[:count] for values in panel.lines.values()]
        for name, values, colour, mark in zip(panel.lines, lines, (BLUE, ORANGE), ("-o", "--s")):
            axes.plot(
                np.arange(1, len(values) + 1), values, mark, color=colour, markersize=2.5, linewidth=1, label=name
            )
        if panel.chosen and panel.chosen <= len(lines[0]):
            ring = {"markersize": 9, "markerfacecolor": "none", "color": RED}
            axes.plot(panel.chosen, lines[0][panel.chosen - 1], "o", **ring)
        if panel.title == "Held-out error" and np.nanmax(lines[0], initial=0) > 3 * lines[0][0]:
            # It soars as k nears p, which would flatten the minimum that matters.
            axes.set_ylim(0, 3 * lines[0][0])
        axes.set_title(panel.title, fontsize=9, loc="left")
        axes.set_xlabel("k" + f" ({panel.rule} chose {panel.chosen})" * (panel.chosen is not None), labelpad=1)
        axes.tick_params(labelsize=8)
        _whole_ticks(axes)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize=7)
