"""What goes into the figures of rows, from a model and the sample of scored rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.figures import OutlierMap, Points, Projection
from dimred_cli.core.options import transform_steps
from dimred_cli.core.result import Figures
from dimred_cli.core.text import counted
from dimred_cli.model.model import LdaModel, Model, PcaModel, Preparation
from dimred_cli.model.scoring import Sample, ScoreStatistics
from dimred_cli.report.loadings import strongest
from dimred_cli.report.sections import association_figures
from dimred_cli.rows.labels import as_numbers, positions_in, sorted_labels

_MAX_ARROWS = 15
# A numeric target with more values than this is shown as a quantity.
_MAX_CODES = 12


def row_figures(
    model: Model | None,
    score_stats: ScoreStatistics | None,
    loadings: Array | None,
    names: Mapping[str, str] | None = None,
    wider: Model | None = None,
) -> Figures:
    """Those that the scoring pass allows.

    `loadings` give the biplot its arrows, `names` rename classes, and `wider` has axes that were not kept.
    """
    figures = dict(association_figures(model, score_stats))
    if model is None or score_stats is None or score_stats.sample is None:
        return figures
    sample = score_stats.sample
    size = len(sample.keys)
    note = f"A seeded random sample of {size:,} of {score_stats.scored:,} rows." if size < score_stats.scored else ""
    labels = [_axis_label(wider or model, at, is_kept=at < model.k) for at in sample.view.axes]
    points = partial(_points, model, sample, labels, note, names or {})
    figures["scores"] = points
    if loadings is not None:
        figures["biplot"] = partial(_biplot, model, points, loadings[:, sample.view.axes])
    if isinstance(model, PcaModel):
        if model.has_limits:
            figures["outliers"] = partial(_outliers, model, sample, note, has_every_row=size == score_stats.rows)
        figures["projection"] = partial(_projection, model, sample, note)
    return figures


def _axis_label(model: Model, at: int, is_kept: bool) -> str:
    return f"{model.axis_names[at]} ({model.shares[at]:.1%} of {model.measure}{'' if is_kept else ', not kept'})"


def _points(model: Model, sample: Sample, labels: list[str], note: str, names: Mapping[str, str]) -> Points:
    centroids = {}
    if isinstance(model, LdaModel):
        centres = model.centroids[:, sample.view.axes]
        centroids = {names.get(key, key): centre for key, centre in zip(model.class_keys, centres)}
    points = Points(sample.scores, labels, note, model.schema.target or "", centroids=centroids)
    if sample.view.names_points and sample.names is not None:
        points = replace(points, names=[(name or "").strip() for name in sample.names.tolist()])
    if sample.labels is None:
        return points
    each = sample.labels.tolist()
    classes = sorted_labels(set(each) - {""})
    codes = positions_in(classes, each, np.arange(len(each)))
    quantities = np.array([(as_numbers([name]) or [np.nan])[0] for name in classes])
    if not sample.view.has_classes and _is_scale(quantities):
        return replace(points, shades=np.append(quantities, np.nan)[codes])
    return replace(points, class_names=[names.get(key, key) for key in classes], classes=codes)


def _is_scale(quantities: Array) -> bool:
    """Whether a target's distinct values are measurements, and not a few codes. NaN stands for a word."""
    numbers = quantities[np.isfinite(quantities)]
    words = len(quantities) - len(numbers)
    if len(numbers) > _MAX_CODES:
        return words < len(numbers)
    return not words and len(numbers) > 2 and bool((numbers % 1).any())


def _biplot(model: Model, make_points: Callable[[], Points], loadings: Array) -> Points:
    points = make_points()
    note = points.note
    shown = strongest(loadings, _MAX_ARROWS)
    if len(shown) < len(model.variables):
        note = f"{note} Arrows: the {len(shown)} strongest of {len(model.variables):,} variables.".strip()
    return replace(points, note=note, arrows={model.variables[at]: loadings[at] for at in shown})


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
    return Projection(
        points=sample.plane,
        rebuilt=sample.rebuilt,
        centre=model.center[plane],
        scale=model.scale[plane],
        axes=axes,
        axis_labels=[_as_analysed(model.variables[at], model.preparation) for at in plane],
        rebuilt_label=f"rebuilt from {counted(model.projected_components, 'component')}",
        note=note,
    )


def _as_analysed(variable: str, preparation: Preparation) -> str:
    """Such as log1p(cpm(x)), with the first step innermost."""
    for step in transform_steps(schema.transform):
        variable = f"{step.name}({variable})"
    return f"{variable}, adjusted" if preprocessor.adjustment else variable
