"""Figures of the rows: scores, the biplot, outliers and the projection."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from dimred_cli.core.arrays import Array
from dimred_cli.core.figures import OutlierMap, Points, Projection
from dimred_cli.output.figures.marks import (
    BLUE,
    DASHES,
    GREEN,
    GREY,
    INK,
    MARKERS,
    ORANGE,
    PALETTE,
    RED,
    footnote,
    label,
    place_labels,
    side_legend,
)

_MOST_CLASSES = len(PALETTE) * len(MARKERS)
_MOST_NAMED = 12
_MOST_PROJECTED = 400


def _dots(count: int) -> dict[str, Any]:
    crowding = float(np.clip((count / 200) ** -0.4, 0.25, 1))
    return {"s": 18 * crowding, "alpha": 0.3 + 0.5 * crowding, "linewidths": 0}


def points(canvas: Any, data: Points) -> None:
    axes, flat = canvas.subplots(), data.coordinates.shape[1] == 1
    x, centroids = data.coordinates[:, 0], dict(data.centroids)
    y = _strips(axes, data) if flat else data.coordinates[:, 1]
    if flat:
        centroids = {
            name: np.array([centroids[name][0], at]) for at, name in enumerate(data.class_names) if name in centroids
        }
    else:
        axes.set_ylabel(data.axis_labels[1])
        axes.axhline(0, color="#dddddd", linewidth=0.7, zorder=0)
    axes.axvline(0, color="#dddddd", linewidth=0.7, zorder=0)
    axes.set_xlabel(data.axis_labels[0])
    dots = _dots(len(x))
    _coloured(canvas, axes, data, x, y, dots | {"alpha": 0.6 * dots["alpha"]} if data.arrows else dots)
    notes = [data.note, "Crosses mark the class centroids." * bool(centroids)]
    notes.append(f"Classes after the first {_MOST_CLASSES} are grey." * (len(data.class_names) > _MOST_CLASSES))
    footnote(canvas, " ".join(filter(None, notes)))
    if centroids:
        size = 80 if len(centroids) <= _MOST_NAMED else 25
        axes.scatter(*np.array(list(centroids.values())).T, marker="X", s=size, c=INK, edgecolors="white", zorder=3)
    if data.arrows:
        _arrows(canvas, axes, data, flat)
    elif not flat and len(centroids) <= _MOST_NAMED:
        place_labels(canvas, axes, list(centroids.items()), fontsize=8, fontweight="bold", color=INK)


def _strips(axes: Any, data: Points) -> Array:
    """With one axis, each class is a strip within which the points are spread only to be seen."""
    count = len(data.coordinates)
    names = [label(name) for name in data.class_names] if len(data.class_names) <= 25 else []
    axes.set_yticks(range(len(names)), names)
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    return (0 if data.classes is None else data.classes) + np.random.default_rng(0).uniform(-0.3, 0.3, count)


def _coloured(canvas: Any, axes: Any, data: Points, x: Array, y: Array, dots: dict[str, Any]) -> None:
    if data.shades is not None:
        shaded = axes.scatter(x, y, c=data.shades, cmap="viridis", **dots)
        canvas.colorbar(shaded, ax=axes, label=label(data.target), shrink=0.8).solids.set_alpha(1)
        axes.scatter(x[np.isnan(data.shades)], y[np.isnan(data.shades)], color=GREY, **dots)
        return
    if data.classes is None:
        axes.scatter(x, y, color=BLUE, **dots)
        return
    names, handles = list(data.class_names[:_MOST_CLASSES]), []
    for code in range(len(names)):
        look = {"color": PALETTE[code % len(PALETTE)], "marker": MARKERS[code % len(MARKERS)]}
        axes.scatter(x[data.classes == code], y[data.classes == code], **look, **dots)
        handles.append(Line2D([], [], linestyle="", markersize=4.5, **look))  # type: ignore[arg-type]
    if (rest := (data.classes < 0) | (data.classes >= _MOST_CLASSES)).any():
        axes.scatter(x[rest], y[rest], color=GREY, zorder=0.5, **dots)
        handles.append(Line2D([], [], linestyle="", marker="o", markersize=4.5, color=GREY))
        names.append("(other or none)" if len(data.class_names) > _MOST_CLASSES else "(no class)")
    side_legend(canvas, handles, names, data.target)


def _arrows(canvas: Any, axes: Any, data: Points, flat: bool) -> None:
    """Arrows are stretched to fill the plot, and read on scales of their own."""
    vectors, extents = np.array(list(data.arrows.values())), np.abs(data.coordinates).max(axis=0)
    stretch = 0.8 * float((extents / np.abs(vectors).max(axis=0).clip(1e-9)).min()) or 1
    tips, tails = vectors * stretch, np.zeros((len(vectors), 2))
    if flat:
        top = axes.get_ylim()[1]
        tails[:, 1] = top + np.linspace(0.1, max(1, top - axes.get_ylim()[0]), len(vectors))
        tips = np.column_stack([tips, tails[:, 1]])
    for tail, tip in zip(tails, tips):
        axes.annotate(
            "",
            tip,
            tail,
            zorder=4,
            arrowprops={"arrowstyle": "-|>", "color": INK, "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0},
        )
    axes.update_datalim(np.vstack([tips * ([1.35, 1.05] if flat else 1.25), tails]))
    axes.autoscale_view()
    scales = (lambda value: value / stretch, lambda value: value * stretch)
    names = [name.split()[0] for name in data.axis_labels]
    axes.secondary_xaxis("top", functions=scales).set_xlabel(f"Correlation with {names[0]}")
    if not flat:
        axes.secondary_yaxis("right", functions=scales).set_ylabel(f"Correlation with {names[1]}")
    place_labels(canvas, axes, list(zip(data.arrows, tips)), fontsize=7.5, color=INK)


def outliers(canvas: Any, data: OutlierMap) -> None:
    axes, dots = canvas.subplots(), _dots(len(data.t2))
    q = data.q if np.isfinite(data.q_limit) else np.zeros(len(data.q))
    excess = np.maximum(data.t2 / data.t2_limit, q / data.q_limit)
    flagged = excess > 1
    axes.scatter(data.t2[~flagged], q[~flagged], color=BLUE, label="within the limits", **dots)
    axes.scatter(
        data.t2[flagged], q[flagged], color=RED, marker="^", s=24, linewidths=0, label=f"outliers ({flagged.sum():,})"
    )
    for line, limit in ((axes.axvline, data.t2_limit), (axes.axhline, data.q_limit)):
        if np.isfinite(limit):
            line(limit, color=GREY, linestyle=DASHES, linewidth=1)
    axes.set_xlabel(f"Hotelling's T² (limit {data.t2_limit:.3g})")
    axes.set_ylabel(
        f"Squared residual Q (limit {data.q_limit:.3g})"
        if np.isfinite(data.q_limit)
        else "Q (no component was dropped)"
    )
    axes.margins(0.08)
    canvas.legend(loc="outside upper right", ncols=2, fontsize=8)
    footnote(canvas, data.note)
    worst = [at for at in np.argsort(-excess, kind="stable")[:_MOST_NAMED] if flagged[at] and data.names]
    place_labels(canvas, axes, [(data.names[at] or "", (data.t2[at], q[at])) for at in worst], fontsize=7.5, color=INK)


def projection(canvas: Any, data: Projection) -> None:
    axes, step = canvas.subplots(), -(-len(data.points) // _MOST_PROJECTED)
    shown, rebuilt = data.points[::step], data.rebuilt[::step]
    axes.add_collection(
        LineCollection(list(np.stack([shown, rebuilt], axis=1)), colors=GREY, linewidths=0.5, alpha=0.7)
    )
    axes.scatter(*shown.T, color=BLUE, s=14, linewidths=0, label="rows", zorder=2)
    axes.scatter(*rebuilt.T, color=ORANGE, marker="s", s=8, linewidths=0, label=data.rebuilt_label, zorder=2)
    for (name, span), colour in zip(data.axes.items(), (INK, GREEN)):
        axes.plot(
            *np.array([data.centre - 2 * span, data.centre + 2 * span]).T,
            color=colour,
            linewidth=1.6,
            label=f"{name} (±2 SD)",
        )
    spans = np.ptp(shown, axis=0) / data.scale
    if spans.max() < 4 * spans.min():
        # Right angles look right only where the analysed units are equally long.
        axes.set_aspect(data.scale[0] / data.scale[1])
    axes.set(xlabel=label(data.axis_labels[0], 50), ylabel=label(data.axis_labels[1], 40))
    canvas.legend(loc="outside upper center", ncols=4, fontsize=8)
    footnote(canvas, f"{data.note} {f'One in {step} of the points is drawn.' * (step > 1)}".strip())
