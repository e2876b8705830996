"""Figures of how well the components fit the rows: the outlier map and the projection."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure as Canvas

from dimred_cli.core.results.figures import OutlierMap, Projection
from dimred_cli.output.figures.labels import MOST_LABELS, place_labels
from dimred_cli.output.figures.marks import BLUE, DASHES, GREEN, GREY, INK, ORANGE, RED, dots_for, footnote, label

_MOST_PROJECTED = 400


def outliers(canvas: Canvas, data: OutlierMap) -> None:
    axes = canvas.subplots()
    t2 = data.t2
    # Q has no limit if every component was kept, and is then only rounding error.
    q = data.q if np.isfinite(data.q_limit) else np.zeros(len(data.q))
    excess = np.maximum(t2 / data.t2_limit, q / data.q_limit)
    flagged = excess > 1
    axes.scatter(t2[~flagged], q[~flagged], color=BLUE, label="within the limits", **dots_for(len(t2)))
    flagged_label = f"outliers ({flagged.sum():,})"
    axes.scatter(t2[flagged], q[flagged], color=RED, marker="^", s=24, linewidths=0, label=flagged_label)
    _draw_limits(axes, data)
    axes.margins(0.08)
    canvas.legend(loc="outside upper right", ncols=2, fontsize=8)
    footnote(canvas, data.note)
    if data.names:
        worst = np.argsort(-excess, kind="stable")[:MOST_LABELS]
        places = [(data.names[row] or "", np.array([t2[row], q[row]])) for row in worst if flagged[row]]
        place_labels(canvas, axes, places)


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


def projection(canvas: Canvas, data: Projection) -> None:
    axes = canvas.subplots()
    step = math.ceil(len(data.points) / _MOST_PROJECTED)
    shown = data.points[::step]
    rebuilt = data.rebuilt[::step]
    segments = list(np.stack([shown, rebuilt], axis=1))
    axes.add_collection(LineCollection(segments, colors=GREY, linewidths=0.5, alpha=0.7))
    axes.scatter(shown[:, 0], shown[:, 1], color=BLUE, s=14, linewidths=0, label="rows", zorder=2)
    axes.scatter(
        rebuilt[:, 0], rebuilt[:, 1], color=ORANGE, marker="s", s=8, linewidths=0, label=data.rebuilt_label, zorder=2
    )
    for (name, span), colour in zip(data.axes.items(), (INK, GREEN)):
        ends = np.array([data.centre - 2 * span, data.centre + 2 * span])
        axes.plot(*ends.T, color=colour, linewidth=1.6, label=f"{name} (±2 SD)")
    ranges = np.ptp(shown, axis=0) / data.scale
    if ranges.max() < 4 * ranges.min():
        # Right angles look right only where the analysed units are equally long.
        axes.set_aspect(data.scale[0] / data.scale[1])
    axes.set(xlabel=label(data.axis_labels[0], 50), ylabel=label(data.axis_labels[1], 40))
    canvas.legend(loc="outside upper center", ncols=4, fontsize=8)
    note = data.note
    if step > 1:
        note += f" One in {step} of the points is drawn."
    footnote(canvas, note.strip())
