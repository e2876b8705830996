"""What goes into each figure, from a model and the sample of scored rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dimred_cli.analysis.labels import as_quantities, positions_in, sorted_labels
from dimred_cli.analysis.models import LdaModel, Model, PcaModel
from dimred_cli.analysis.scoring import projected_components, projection_plane
from dimred_cli.analysis.tallies import Tally
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.figures import Figure, HeatMap, OutlierMap, Points, Projection
from dimred_cli.core.words import counted
from dimred_cli.stats.factor.groups import Groups

_MOST_ARROWS = 15
_MOST_HEAT_ROWS, _MOST_HEAT_COLUMNS = 50, 15
# A numeric target with more values than this is shown as a quantity.
_MOST_CODES = 12


def strongest(loadings: Array, most: int) -> Array:
    """The positions of the variables that matter most, taking each column's leaders in turn."""
    ranked = np.argsort(-np.abs(loadings).round(9), axis=0, kind="stable")[:most]
    return np.sort(list(dict.fromkeys(ranked.ravel().tolist()))[:most])


def strongest_in_order(loadings: Array, most: int) -> Array:
    rows = strongest(loadings, most)
    return rows[Groups.of(loadings[rows], 0).display_order]


def heat_map(loadings: Array, variables: Sequence[str], axes: Sequence[str], label: str) -> HeatMap:
    shown = loadings[:, :_MOST_HEAT_COLUMNS]
    rows = strongest_in_order(shown, _MOST_HEAT_ROWS)
    notes = [f"The {len(rows)} strongest of {len(variables):,} variables."] * (len(rows) < len(variables))
    notes += [f"The first {shown.shape[1]} of {len(axes):,} columns."] * (shown.shape[1] < len(axes))
    return HeatMap(shown[rows], [variables[at] for at in rows], axes[: shown.shape[1]], label, " ".join(notes))


def row_figures(model: Model, tally: Tally | None, loadings: Array | None) -> dict[str, Callable[[], Figure]]:
    if not tally or not tally.sample:
        return {}
    columns, size = tally.sample.columns, len(tally.sample.keys)
    note = f"A seeded random sample of {size:,} of {tally.scored:,} rows." * (size < tally.scored)
    figures: dict[str, Callable[[], Figure]] = {"scores": partial(_points, model, columns, note)}
    if loadings is not None:
        figures["biplot"] = lambda: _biplot(_points(model, columns, note), model.variables, loadings[:, :2])
    if isinstance(model, PcaModel):
        names = columns["names"].tolist() if "names" in columns else []
        if not names and size == tally.rows:
            names = [f"row {row}" for row in range(1, size + 1)]
        figures["outliers"] = lambda: OutlierMap(columns["t2"], columns["q"], *model.limits, names, note)
        figures["projection"] = partial(_projection, model, columns, note)
    return figures


def _points(model: Model, columns: dict[str, Array], note: str) -> Points:
    of_what = "separation" if isinstance(model, LdaModel) else "variance"
    labels = [f"{name} ({share:.1%} of {of_what})" for name, share in zip(model.axis_names, model.shares[:2])]
    points = Points(columns["scores"], labels, note, model.target or "")
    if isinstance(model, LdaModel):
        points = replace(points, centroids=dict(zip(model.classes, model.centroids[:, :2])))
    if "labels" not in columns:
        return points
    each = columns["labels"].tolist()
    classes = sorted_labels(set(each) - {""})
    codes = positions_in(classes, each, np.arange(len(each)))
    if not points.centroids and len(classes) > _MOST_CODES and (quantities := as_quantities(classes)):
        return replace(points, shades=np.array([*quantities, np.nan])[codes])
    return replace(points, class_names=classes, classes=codes)


def _biplot(points: Points, variables: Sequence[str], loadings: Array) -> Points:
    shown = strongest(loadings, _MOST_ARROWS)
    note = f"Arrows: the {len(shown)} strongest of {len(variables):,} variables." * (len(shown) < len(variables))
    return replace(points, arrows={variables[at]: loadings[at] for at in shown}, note=f"{points.note} {note}".strip())


def _projection(model: PcaModel, columns: dict[str, Array], note: str) -> Projection:
    if len(model.variables) < 2:
        raise Unavailable("The projection figure needs at least two variables.")
    plane = projection_plane(model)
    spans = model.weights[plane] * np.sqrt(model.eigenvalues[: model.k]) * model.scale[plane, None]
    axes = dict(zip(model.axis_names[:2], spans.T))
    if len(model.variables) == 2 and model.k == 1 and len(model.eigenvalues) == 2:
        # In a plane the dropped axis is simply the perpendicular.
        axes["PC2"] = model.weights[::-1, 0] * [-1, 1] * np.sqrt(model.eigenvalues[1]) * model.scale
    if len(model.variables) > 2:
        note = f"Seen in the plane of two of the {len(model.variables):,} variables. {note}".strip()
    names = [model.variables[at] for at in plane]
    labels = [f"{model.transform}({name})" for name in names] if model.transform else names
    rebuilt_label = f"rebuilt from {counted(projected_components(model), 'component')}"
    return Projection(
        columns["plane"], columns["rebuilt"], model.center[plane], model.scale[plane], axes, labels, rebuilt_label, note
    )
