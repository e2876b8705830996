"""What goes into each figure: the scree plot, the loadings, the associations, and the plots of scored rows."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.figures import Figure, HeatMap, Lines, OutlierMap, Points, Projection, Scree
from dimred_cli.core.result import Figures
from dimred_cli.core.text import counted
from dimred_cli.methods.rules import ScreeLines
from dimred_cli.model.evaluation import Associations
from dimred_cli.model.model import LdaModel, Model, PcaModel
from dimred_cli.model.scoring import Sample, ScoreStatistics
from dimred_cli.stats.factor_solution import ItemAssignment
from dimred_cli.stats.rows import positions_in
from dimred_cli.summary.labels import as_numbers, sorted_labels
from dimred_cli.summary.one_hot import indicator_name

_MAX_HEAT_MAP_ROWS = 50
_MAX_HEAT_MAP_COLUMNS = 15
_MAX_LINES = 5
_MAX_ARROWS = 15
_MAX_CATEGORIES = 25
# A numeric target with more distinct values than this is shown on a colour scale, and not as classes.
_MAX_CODES = 12

_MIN_WAVELENGTHS = 10
_LOWEST_WAVELENGTH = 100
_QUANTITY_OF_UNIT = {
    **dict.fromkeys(("nm", "um", "µm", "μm"), "Wavelength"),
    **dict.fromkeys(("cm-1", "cm^-1", "cm⁻¹", "1/cm"), "Wavenumber"),
    "ppm": "Chemical shift",
}
# R puts an X before a name that begins with a digit.
_WAVELENGTH = re.compile(
    rf"X?(?P<number>[0-9]{{1,9}}(?:[.,][0-9]+)?)(?:[ _.]?(?P<unit>{'|'.join(map(re.escape, _QUANTITY_OF_UNIT))}))?"
)


def scree_figure(lines: ScreeLines, k: int) -> Scree:
    """Return the scree plot of the eigenvalues in `lines` and any noise level, with the first `k` marked as kept."""
    if lines.kind == "threshold":
        return Scree(lines.values, k, lines.noise, "Gavish-Donoho noise threshold")
    if lines.kind == "reduced":
        return Scree(lines.values, k, lines.noise, "95th percentile of noise", "Reduced eigenvalue", "Factor")
    return Scree(lines.values, k, lines.noise, "95th percentile of noise")


def loadings_figure(loadings: Array, variables: Sequence[str], axes: Sequence[str], label: str) -> HeatMap | Lines:
    """Return the figure of loadings: lines if the variables are named as wavelengths, and otherwise a heat map.

    The figure has at most 5 lines, or 15 axes and the 50 strongest variables. `label` names the plotted quantity.
    """
    spectrum = _parse_wavelengths(variables)
    if spectrum is None:
        rows, note = _heat_map_rows(loadings, "variables", "columns")
        columns = slice(_MAX_HEAT_MAP_COLUMNS)
        return HeatMap(loadings[rows, columns], [variables[at] for at in rows], axes[columns], label, note)
    wavelengths, unit = spectrum
    order = np.argsort(wavelengths)
    lines = dict(zip(axes[:_MAX_LINES], loadings[order].T))
    note = f"The first {_MAX_LINES} of {len(axes):,} columns." if len(axes) > _MAX_LINES else ""
    x_label = f"{_QUANTITY_OF_UNIT[unit]} ({unit})" if unit else "Variable"
    return Lines(wavelengths[order], lines, x_label, label, note)


def row_figures(
    model: Model | None,
    score_stats: ScoreStatistics | None,
    loadings: Array | None,
    names: Mapping[str, str] | None = None,
    wider: Model | None = None,
) -> Figures:
    """Return a function for each figure that can be drawn from what the scoring pass collected.

    `loadings` give the biplot its arrows. `names` maps the key of a class to the name that is shown. `wider` is the
    same model with further axes, which were not kept but are plotted.
    """
    figures: dict[str, Callable[[], Figure]] = {}
    if model is None or score_stats is None:
        return figures
    if score_stats.associations is not None:
        figures["associations"] = partial(_associations_figure, score_stats.associations, model.axis_names)
    sample = score_stats.sample
    if sample is None:
        return figures
    size = len(sample.keys)
    note = f"A seeded random sample of {size:,} of {score_stats.scored:,} rows." if size < score_stats.scored else ""
    labels = [_axis_label(wider or model, at, is_kept=at < model.k) for at in sample.settings.axes]
    scores = partial(_scores_figure, model, sample, labels, note, names or {})
    figures["scores"] = scores
    if loadings is not None:
        figures["biplot"] = partial(_biplot, model, scores, loadings[:, sample.settings.axes])
    if isinstance(model, PcaModel):
        if model.has_limits:
            figures["outliers"] = partial(_outlier_map, model, sample, note, has_every_row=size == score_stats.rows)
        figures["projection"] = partial(_projection, model, sample, note)
    return figures


def strongest_rows(loadings: Array, max_rows: int) -> Array:
    """Return the ascending positions of up to `max_rows` rows with the largest absolute loadings.

    Each column in turn adds the row of its largest loading, then each adds that of its second largest, and so on.
    """
    ranked = np.argsort(-np.abs(loadings).round(9), axis=0, kind="stable")[:max_rows]
    return np.sort(list(dict.fromkeys(ranked.ravel().tolist()))[:max_rows])


def strongest_rows_by_column(loadings: Array, max_rows: int) -> Array:
    """Return the positions of `strongest_rows`, grouped by the column in which each row's loading is largest."""
    rows = strongest_rows(loadings, max_rows)
    return rows[ItemAssignment.of(loadings[rows], 0).display_order]


def association_matrices(associations: Associations) -> tuple[Array, Array]:
    """Return R² and its p-value, each as a matrix with a row for each input column and a column for each axis."""
    each = [associations.explained_by(name) for name in associations.sums]
    return np.array([one.r2 for one in each]), np.array([one.p_value for one in each])


def _heat_map_rows(values: Array, row_noun: str, column_noun: str) -> tuple[Array, str]:
    """Return the positions of the rows that a heat map has room for, and a note of what it leaves out."""
    rows = strongest_rows_by_column(values[:, :_MAX_HEAT_MAP_COLUMNS], _MAX_HEAT_MAP_ROWS)
    notes = []
    if len(rows) < len(values):
        notes.append(f"The {len(rows)} strongest of {len(values):,} {row_noun}.")
    if values.shape[1] > _MAX_HEAT_MAP_COLUMNS:
        notes.append(f"The first {_MAX_HEAT_MAP_COLUMNS} of {values.shape[1]:,} {column_noun}.")
    return rows, " ".join(notes)


def _parse_wavelengths(variables: Sequence[str]) -> tuple[Array, str] | None:
    """Return the number in each variable's name and their one unit (or ""), or None if they are not a spectrum.

    A spectrum has at least 10 distinct numbers with a unit, or over 50 that are not a questionnaire's item numbers.
    """
    matches = [found for name in variables if (found := _WAVELENGTH.fullmatch(name))]
    units = {found["unit"] or "" for found in matches}
    numbers = np.array([float(found["number"].replace(",", ".")) for found in matches])
    if len(units) != 1 or len(set(numbers)) < len(variables):
        return None
    unit = units.pop()
    if unit:
        return (numbers, unit) if len(numbers) >= _MIN_WAVELENGTHS else None
    # Without a unit they may be a questionnaire's items, which are fewer or are counted from a low number.
    are_item_numbers = numbers.min() < _LOWEST_WAVELENGTH and not (numbers % 1).any()
    return None if are_item_numbers or len(numbers) <= _MAX_HEAT_MAP_ROWS else (numbers, unit)


def _associations_figure(associations: Associations, axes: Sequence[str]) -> HeatMap:
    """Return the heat map of each input column's R² with each axis. Raise Unavailable if every R² is undefined."""
    r2, _ = association_matrices(associations)
    if np.isnan(r2).all():
        raise Unavailable(
            "The associations figure has nothing to show: each column is constant, empty or an identifier. "
            "Name another with --keep or --categorical."
        )
    rows, note = _heat_map_rows(np.nan_to_num(r2), "columns", "axes")
    rows = np.sort(rows)
    columns = slice(_MAX_HEAT_MAP_COLUMNS)
    names = list(associations.sums)
    return HeatMap(r2[rows, columns], [names[at] for at in rows], axes[columns], "R²", note, are_shares=True)


def _axis_label(model: Model, axis: int, is_kept: bool) -> str:
    """Return a label such as "PC1 (72.9% of variance)"."""
    return f"{model.axis_names[axis]} ({model.shares[axis]:.1%} of {model.measure}{'' if is_kept else ', not kept'})"


def _scores_figure(model: Model, sample: Sample, axis_labels: list[str], note: str, names: Mapping[str, str]) -> Points:
    """Return the plot of the sampled rows' scores, coloured by the target if there is one."""
    centroids = {}
    if isinstance(model, LdaModel):
        centres = model.centroids[:, sample.settings.axes]
        centroids = {names.get(key, key): centre for key, centre in zip(model.class_keys, centres)}
    means = {indicator_name(category): (sums[0], sums[1:] / sums[0]) for category, sums in sample.category_sums.items()}
    # A category's weight times its squared distance from the origin is its part of the plotted variance.
    shown = sorted(means, key=lambda name: (-means[name][0] * (means[name][1] ** 2).sum(), name))[:_MAX_CATEGORIES]
    if len(shown) < len(means):
        note = f"{note} Categories: the {len(shown)} strongest of {len(means):,}.".strip()
    categories = {name: means[name][1] for name in sorted(shown)}
    points = Points(
        sample.scores, axis_labels, note, model.schema.target or "", centroids=centroids, categories=categories
    )
    if sample.settings.labels_points and sample.names is not None:
        points = replace(points, names=[(name or "").strip() for name in sample.names.tolist()])
    if sample.labels is None:
        return points
    labels = sample.labels.tolist()
    classes = sorted_labels(set(labels) - {""})
    codes = positions_in(classes, labels, np.arange(len(labels)))
    numbers = np.array([(as_numbers([name]) or [np.nan])[0] for name in classes])
    if not sample.settings.has_classes and _is_continuous(numbers):
        return replace(points, target_values=np.append(numbers, np.nan)[codes])
    return replace(points, class_names=[names.get(key, key) for key in classes], classes=codes)


def _is_continuous(distinct_values: Array) -> bool:
    """Return whether a target's distinct values are measurements, and not a few codes. NaN stands for a text label."""
    numbers = distinct_values[np.isfinite(distinct_values)]
    word_count = len(distinct_values) - len(numbers)
    if len(numbers) > _MAX_CODES:
        return word_count < len(numbers)
    return not word_count and len(numbers) > 2 and bool((numbers % 1).any())


def _biplot(model: Model, scores_figure: Callable[[], Points], loadings: Array) -> Points:
    """Return the plot of scores with an arrow for each of the strongest numeric variables."""
    points = scores_figure()
    note = points.note
    numeric = len(model.schema.numeric_variables)
    shown = strongest_rows(loadings[:numeric], _MAX_ARROWS)
    if len(shown) < numeric:
        note = f"{note} Arrows: the {len(shown)} strongest of {numeric:,} variables.".strip()
    return replace(points, note=note, arrows={model.variables[at]: loadings[at] for at in shown})


def _outlier_map(model: PcaModel, sample: Sample, note: str, has_every_row: bool) -> OutlierMap:
    """Return the plot of each sampled row's T² and Q. Rows without names are numbered, if all of them are there."""
    assert sample.distances is not None
    names = []
    if sample.names is not None:
        names = sample.names.tolist()
    elif has_every_row:
        names = [f"row {row}" for row in range(1, len(sample.keys) + 1)]
    t2, q = sample.distances.T
    return OutlierMap(t2, q, model.limits.t2, model.limits.q, names, note)


def _projection(model: PcaModel, sample: Sample, note: str) -> Projection:
    """Return the plot of sampled rows, reconstructions and axes over two variables. Raise Unavailable if p is 1."""
    assert sample.plane is not None and sample.reconstructed is not None
    if len(model.variables) < 2:
        raise Unavailable("The projection figure needs at least two variables.")
    plane = model.plane
    vectors = model.weights[plane] * np.sqrt(model.eigenvalues[: model.k]) * model.scale[plane, None]
    axes = dict(zip(model.axis_names[:2], vectors.T))
    if len(model.variables) == 2 and model.k == 1 and len(model.eigenvalues) == 2:
        # In a plane the dropped axis is simply the perpendicular.
        axes["PC2"] = model.weights[::-1, 0] * [-1, 1] * np.sqrt(model.eigenvalues[1]) * model.scale
    if len(model.variables) > 2:
        note = f"Seen in the plane of two of the {len(model.variables):,} variables. {note}".strip()
    return Projection(
        points=sample.plane,
        reconstructions=sample.reconstructed,
        centre=model.center[plane],
        scale=model.scale[plane],
        axes=axes,
        axis_labels=[_transformed_name(model.variables[at], model) for at in plane],
        reconstruction_label=f"rebuilt from {counted(model.projected_components, 'component')}",
        note=note,
    )


def _transformed_name(variable: str, model: Model) -> str:
    """Return a variable's name inside its transforms, such as log1p(cpm(x)), plus ", adjusted" after covariates."""
    name = variable
    for step, chosen in model.schema.steps:
        if variable in (chosen or model.schema.columns):
            name = f"{step.name}({name})"
    return f"{name}, adjusted" if model.preprocessor.adjustment else name
