"""A biplot's arrows, which are stretched to fill the plot and read on scales of their own."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from dimred_cli.core.arrays import Array
from dimred_cli.core.results.figures import Points
from dimred_cli.output.figures.labels import place_labels
from dimred_cli.output.figures.marks import INK

_ARROW = {"arrowstyle": "-|>", "color": INK, "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}


def draw_arrows(canvas: Canvas, axes: Axes, data: Points) -> None:
    vectors = np.array(list(data.arrows.values()))
    stretch = _stretch(vectors, data.coordinates)
    tips = vectors * stretch
    tails = np.zeros((len(vectors), 2))
    room_for_labels = [1.25, 1.25]
    if data.coordinates.shape[1] == 1:
        # On one axis the arrows would cover each other, so they are stacked above the rows.
        bottom, top = axes.get_ylim()
        heights = top + np.linspace(0.1, max(1, top - bottom), len(vectors))
        tails[:, 1] = heights
        tips = np.column_stack([tips, heights])
        room_for_labels = [1.35, 1.05]
    for tail, tip in zip(tails, tips):
        axes.annotate("", tuple(tip), tuple(tail), zorder=4, arrowprops=_ARROW)
    axes.update_datalim(np.vstack([tips * room_for_labels, tails]))
    axes.autoscale_view()
    _add_scales(axes, data, stretch)
    place_labels(canvas, axes, list(zip(data.arrows, tips)))


def _stretch(vectors: Array, coordinates: Array) -> float:
    """The largest factor that keeps every arrow within 80% of the rows' reach on each axis."""
    reach_of_rows = np.abs(coordinates).max(axis=0)
    reach_of_arrows = np.abs(vectors).max(axis=0).clip(1e-9)
    stretch = 0.8 * float((reach_of_rows / reach_of_arrows).min())
    return 1 if stretch == 0 else stretch


def _add_scales(axes: Axes, data: Points, stretch: float) -> None:
    to_and_from_correlations = (lambda score: score / stretch, lambda correlation: correlation * stretch)
    names = [axis_label.rpartition(" (")[0] for axis_label in data.axis_labels]
    top = axes.secondary_xaxis("top", functions=to_and_from_correlations)
    top.set_xlabel(f"Correlation with {names[0]}")
    if data.coordinates.shape[1] > 1:
        right = axes.secondary_yaxis("right", functions=to_and_from_correlations)
        right.set_ylabel(f"Correlation with {names[1]}")
