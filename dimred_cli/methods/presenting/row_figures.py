"""What goes into the figures of rows, from a model and the sample of scored rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.figures import Figure, OutlierMap, Points, Projection
from dimred_cli.core.result import Figures
from dimred_cli.core.words import counted
from dimred_cli.methods.presenting.loadings import strongest
from dimred_cli.models.lda import LdaModel
from dimred_cli.models.model import Model
from dimred_cli.models.pca import PcaModel
from dimred_cli.models.scoring.sample import Sample
from dimred_cli.models.scoring.tally import Tally
from dimred_cli.rows.labels import as_quantities, positions_in, sorted_labels

_MOST_ARROWS = 15
# A numeric target with more values than this is shown as a quantity.
_MOST_CODES = 12


def row_figures(
    model: Model | None, tally: Tally | None, loadings: Array | None, names: Mapping[str, str] | None = None
) -> Figures:
    """There are none unless rows were sampled. `loadings` give the biplot its arrows, and `names` rename classes."""
    if model is None or tally is None or tally.sample is None:
        return {}
    sample = tally.sample
    size = len(sample.keys)
    note = f"A seeded random sample of {size:,} of {tally.scored:,} rows." if size < tally.scored else ""
    figures: dict[str, Callable[[], Figure]] = {"scores": partial(_points, model, sample, note, names or {})}
    if loadings is not None:
        figures["biplot"] = partial(_biplot, model, sample, note, names or {}, loadings[:, :2])
    if isinstance(model, PcaModel):
        figures["outliers"] = partial(_outliers, model, sample, note, has_every_row=size == tally.rows)
        figures["projection"] = partial(_projection, model, sample, note)
    return figures


def _points(model: Model, sample: Sample, note: str, names: Mapping[str, str]) -> Points:
    labels = [f"{name} ({share:.1%} of {model.measure})" for name, share in zip(model.axis_names, model.shares[:2])]
    centroids = {}
    if isinstance(model, LdaModel):
        centroids = {names.get(key, key): centre for key, centre in zip(model.class_keys, model.centroids[:, :2])}
    points = Points(sample.scores, labels, note, model.preparation.target or "", centroids=centroids)
    if sample.labels is None:
        return points
    each = sample.labels.tolist()
    classes = sorted_labels(set(each) - {""})
    codes = positions_in(classes, each, np.arange(len(each)))
    quantities = as_quantities(classes)
    if quantities and not centroids and len(classes) > _MOST_CODES:
        return replace(points, shades=np.array([*quantities, np.nan])[codes])
    return replace(points, class_names=[names.get(key, key) for key in classes], classes=codes)


def _biplot(model: Model, sample: Sample, note: str, names: Mapping[str, str], loadings: Array) -> Points:
    shown = strongest(loadings, _MOST_ARROWS)
    if len(shown) < len(model.variables):
        note = f"{note} Arrows: the {len(shown)} strongest of {len(model.variables):,} variables.".strip()
    return replace(_points(model, sample, note, names), arrows={model.variables[at]: loadings[at] for at in shown})


def _outliers(model: PcaModel, sample: Sample, note: str, has_every_row: bool) -> OutlierMap:
    assert sample.distances is not None
    names = []
    if sample.names is not None:
        names = sample.names.tolist()
    elif has_every_row:
        names = [f"row {row}" for row in range(1, len(sample.keys) + 1)]
    t2, q = sample.distances.T
    return OutlierMap(t2, q, model.limits.t2, model.limits.q, names, note)


def _projection(model: PcaModel, sample: Sample, note: str) -> Projection:
    assert sample.plane is not None and sample.rebuilt is not None
    if len(model.variables) < 2:
        raise Unavailable("The projection figure needs at least two variables.")
    plane = model.plane
    spans = model.weights[plane] * np.sqrt(model.eigenvalues[: model.k]) * model.scale[plane, None]
    axes = dict(zip(model.axis_names[:2], spans.T))
    if len(model.variables) == 2 and model.k == 1 and len(model.eigenvalues) == 2:
        # In a plane the dropped axis is simply the perpendicular.
        axes["PC2"] = model.weights[::-1, 0] * [-1, 1] * np.sqrt(model.eigenvalues[1]) * model.scale
    if len(model.variables) > 2:
        note = f"Seen in the plane of two of the {len(model.variables):,} variables. {note}".strip()
    labels = [model.variables[at] for at in plane]
    if transform := model.preparation.transform:
        labels = [f"{transform}({name})" for name in labels]
    return Projection(
        points=sample.plane,
        rebuilt=sample.rebuilt,
        centre=model.center[plane],
        scale=model.scale[plane],
        axes=axes,
        axis_labels=labels,
        rebuilt_label=f"rebuilt from {counted(model.projected_components, 'component')}",
        note=note,
    )
