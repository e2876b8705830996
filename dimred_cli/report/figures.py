"""What goes into each figure: the scree plot, the loadings, the associations, and the plots of scored rows."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import Medium, ReportFigure, Section
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.figures import Figure, HeatMap, Lines, OutlierMap, Points, Projection, Scree
from dimred_cli.core.phrases import Phrase, Text, joined, phrase, plural
from dimred_cli.core.result import Figures
from dimred_cli.model.evaluation import Associations
from dimred_cli.model.model import LdaModel, Model, PcaModel
from dimred_cli.model.sampling import Sample
from dimred_cli.model.scoring import ScoreStatistics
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

_MIN_CHANNELS = 10
_LOWEST_WAVELENGTH = 100
# Channels are evenly numbered if this share of their steps is equal, since a constant one may have been left out.
_EVEN_STEPS = 0.9
_NUMBERED_CHANNEL = re.compile(r"(?P<stem>.*[^0-9])(?P<number>[0-9]{1,9})")
_QUANTITY_OF_UNIT = {
    **dict.fromkeys(("nm", "um", "µm", "μm"), phrase("Wavelength")),
    **dict.fromkeys(("cm-1", "cm^-1", "cm⁻¹", "1/cm"), phrase("Wavenumber")),
    "ppm": phrase("Chemical shift"),
}
# R puts an X before a name that begins with a digit.
_WAVELENGTH = re.compile(
    rf"X?(?P<number>[0-9]{{1,9}}(?:[.,][0-9]+)?)(?:[ _.]?(?P<unit>{'|'.join(map(re.escape, _QUANTITY_OF_UNIT))}))?"
)


def scree_block(scree: Scree) -> ReportFigure:
    """Return the scree plot as a block of a report."""
    note = phrase("The eigenvalues are in order of size, and the dashed line follows the last one that was kept.")
    return ReportFigure("scree", phrase("Scree plot"), note, scree)


def scores_section(media: Medium, variable_count: int = 0) -> Section:
    """Return the section with the plot of scores, which is a biplot if arrows can show half of so many variables."""
    name, caption = "scores", phrase("Scores")
    notes = [phrase("Each point is one observation.")]
    if media is Medium.PAGE:
        notes.append(phrase("Rest the pointer on one to see which."))
    if 0 < variable_count <= 2 * _MAX_ARROWS:
        name, caption = "biplot", phrase("Scores and variables")
        notes.append(phrase("An arrow shows a variable's correlations with the axes, on the top and right scales."))
    lead = phrase("The observations are plotted by their scores.")
    return Section(caption, [ReportFigure(name, caption, joined(notes))], media, lead)


def associations_section(score_stats: ScoreStatistics | None) -> Section:
    """Return the section of a page with the heat map of associations, which is empty unless it has several columns."""
    note = phrase("Each cell is the share of a score's variance that one column explains by itself.")
    figure = ReportFigure("associations", phrase("Relation to other columns"), note)
    has_several = score_stats and score_stats.associations and len(score_stats.associations.sums) > 1
    return Section(figure.caption, [figure] if has_several else [], Medium.PAGE)


def loading_lines_block() -> ReportFigure:
    """Return the figure of loadings along a spectrum as a block of a report."""
    return ReportFigure("loadings", phrase("Loadings along the spectrum"), phrase("Each line is one axis."))


def loadings_figure(
    loadings: Array, variables: Sequence[str], axes: Sequence[str], label: Text, are_ratings: bool = False
) -> HeatMap | Lines:
    """Return the figure of loadings: lines if the variables are `channels`, and otherwise a heat map.

    The figure has at most 5 lines, or 15 axes and the 50 strongest variables. `label` names the plotted quantity.
    """
    found = channels(variables, are_ratings)
    if found is None:
        rows, note = _heat_map_rows(loadings)
        columns = slice(_MAX_HEAT_MAP_COLUMNS)
        return HeatMap(loadings[rows, columns], [variables[at] for at in rows], axes[columns], label, note)

    positions, x_label = found
    order = np.argsort(positions)
    lines = dict(zip(axes[:_MAX_LINES], loadings[order].T))
    return Lines(positions[order], lines, x_label, label, joined(_axes_note(_MAX_LINES, len(axes))))


def channels(variables: Sequence[str], are_ratings: bool) -> tuple[Array, Text] | None:
    """Return each variable's position along a spectrum and the name of that axis, or None if they form no spectrum.

    They form one if they are named as wavelengths, or if they are evenly numbered and are no questionnaire's ratings.
    """
    if len(variables) < _MIN_CHANNELS:
        return None
    return _wavelengths(variables) or (None if are_ratings else _numbered_channels(variables))


def row_label(name: str | None, number: int) -> Text:
    """Return what a report calls one row: its name, or else its number."""
    return (name or "").strip() or phrase("row {number}", number=number)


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
    notes = []
    if size < score_stats.scored:
        notes.append(phrase("A random sample of {size:,} of {total:,} rows.", size=size, total=score_stats.scored))
    scores = partial(_scores_figure, model, wider or model, sample, notes, names or {})
    figures["scores"] = scores
    if loadings is not None:
        figures["biplot"] = partial(_biplot, model, scores, loadings[:, sample.settings.axes])
    if isinstance(model, PcaModel):
        if model.has_limits:
            figures["outliers"] = partial(_outlier_map, model, sample, notes)
        figures["projection"] = partial(_projection, model, sample, notes)
    return figures


def strongest_rows(loadings: Array, max_rows: int) -> Array:
    """Return the ascending positions of up to `max_rows` rows with the largest absolute loadings.

    Each column in turn adds the row of its largest loading, then each adds that of its second largest, and so on.
    """
    ranked = np.argsort(-np.abs(loadings).round(9), axis=0, kind="stable")[:max_rows]
    return np.sort(list(dict.fromkeys(ranked.ravel().tolist()))[:max_rows])


def association_matrices(associations: Associations) -> tuple[Array, Array]:
    """Return R² and its p-value, each as a matrix with a row for each input column and a column for each axis."""
    each = [associations.explained_by(name) for name in associations.sums]
    return np.array([one.r2 for one in each]), np.array([one.p_value for one in each])


def _heat_map_rows(values: Array) -> tuple[Array, Phrase]:
    """Return the positions of the rows that a heat map has room for, and a note of what it leaves out.

    The rows are grouped by the column in which each has its largest value.
    """
    shown = values[:, :_MAX_HEAT_MAP_COLUMNS]
    rows = strongest_rows(shown, _MAX_HEAT_MAP_ROWS)
    notes = _axes_note(_MAX_HEAT_MAP_COLUMNS, values.shape[1])
    if len(rows) < len(values):
        notes.append(phrase("The {shown} strongest of {total:,} variables.", shown=len(rows), total=len(values)))
    return rows[ItemAssignment.of(shown[rows], 0).display_order], joined(notes)


def _axes_note(shown: int, total: int) -> list[Phrase]:
    """Return the note that a figure has only the first axes, or no note if it has them all."""
    return [phrase("The first {shown} of {total:,} axes are shown.", shown=shown, total=total)] if shown < total else []


def _wavelengths(variables: Sequence[str]) -> tuple[Array, Text] | None:
    """Return the wavelength in each variable's name and their quantity, or None if the names are not wavelengths.

    They are if all are distinct numbers with one unit, or over 50 numbers that are not a questionnaire's item numbers.
    """
    matches = [found for name in variables if (found := _WAVELENGTH.fullmatch(name))]
    units = {found["unit"] or "" for found in matches}
    numbers = np.array([float(found["number"].replace(",", ".")) for found in matches])
    if len(units) != 1 or len(set(numbers)) < len(variables):
        return None
    if unit := units.pop():
        return numbers, phrase("{name} ({value})", name=_QUANTITY_OF_UNIT[unit], value=unit)
    # Without a unit they may be a questionnaire's items, which are fewer or are counted from a low number.
    are_item_numbers = numbers.min() < _LOWEST_WAVELENGTH and not (numbers % 1).any()
    return None if are_item_numbers or len(numbers) <= _MAX_HEAT_MAP_ROWS else (numbers, phrase("Variable"))


def _numbered_channels(variables: Sequence[str]) -> tuple[Array, Text] | None:
    """Return the numbers in names such as x_001 and the word "Channel", or None unless they are evenly numbered.

    There must be too many for a heat map, or every number must have three digits or more, as those of items do not.
    """
    matches = [found for name in variables if (found := _NUMBERED_CHANNEL.fullmatch(name))]
    if len(matches) < len(variables) or len({found["stem"] for found in matches}) > 1:
        return None
    numbers = np.array([float(found["number"]) for found in matches])
    steps = np.diff(np.sort(numbers))
    is_even = steps.all() and np.mean(steps == np.median(steps)) >= _EVEN_STEPS
    are_channels = len(numbers) > _MAX_HEAT_MAP_ROWS or all(len(found["number"]) > 2 for found in matches)
    return (numbers, phrase("Channel")) if is_even and are_channels else None


def _associations_figure(associations: Associations, axes: Sequence[str]) -> HeatMap:
    """Return the heat map of each input column's R² with each axis. Raise Unavailable if every R² is undefined."""
    r2, _ = association_matrices(associations)
    if np.isnan(r2).all():
        raise Unavailable(
            "The associations figure has nothing to show: each column is constant, empty or an identifier. "
            "Name another with --keep or --categorical."
        )
    rows, note = _heat_map_rows(np.nan_to_num(r2))
    rows = np.sort(rows)
    columns = slice(_MAX_HEAT_MAP_COLUMNS)
    names = list(associations.sums)
    return HeatMap(r2[rows, columns], [names[at] for at in rows], axes[columns], "R²", note, are_shares=True)


def _axis_label(model: Model, axis: int, is_kept: bool) -> Phrase:
    """Return a label such as "PC1 (72.9% of variance)"."""
    share = phrase("{share:.1%} of variance", share=model.shares[axis])
    if isinstance(model, LdaModel):
        share = phrase("{share:.1%} of separation", share=model.shares[axis])
    if not is_kept:
        share = phrase("{share}, not kept", share=share)
    return phrase("{name} ({value})", name=model.axis_names[axis], value=share)


def _scores_figure(
    model: Model, wider: Model, sample: Sample, notes: Sequence[Text], names: Mapping[str, str]
) -> Points:
    """Return the plot of the sampled rows' scores, coloured by any target. `wider` has every axis that is plotted."""
    centroids = {}
    if isinstance(model, LdaModel):
        centres = model.centroids[:, sample.settings.axes]
        centroids = {names.get(key, key): centre for key, centre in zip(model.class_keys, centres)}
    means = {indicator_name(category): (sums[0], sums[1:] / sums[0]) for category, sums in sample.category_sums.items()}
    # A category's weight times its squared distance from the origin is its part of the plotted variance.
    shown = sorted(means, key=lambda name: (-means[name][0] * (means[name][1] ** 2).sum(), name))[:_MAX_CATEGORIES]
    if len(shown) < len(means):
        notes = [*notes, phrase("The {shown} strongest of {total:,} categories.", shown=len(shown), total=len(means))]
    points = Points(
        coordinates=sample.scores,
        axis_names=[wider.axis_names[at] for at in sample.settings.axes],
        axis_labels=[_axis_label(wider, at, is_kept=at < model.k) for at in sample.settings.axes],
        note=joined(notes),
        target=model.schema.target or "",
        centroids=centroids,
        categories={name: means[name][1] for name in sorted(shown)},
        tooltips=_row_labels(sample),
    )
    if sample.settings.labels_points:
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
        strongest = phrase("The {shown} strongest of {total:,} variables.", shown=len(shown), total=numeric)
        note = joined([note, strongest]) if note else strongest
    return replace(points, note=note, arrows={model.variables[at]: loadings[at] for at in shown})


def _row_labels(sample: Sample) -> list[Text]:
    """Return the name, or else the number, of each row of the sample."""
    return list(map(row_label, sample.names.tolist(), sample.numbers.tolist()))


def _outlier_map(model: PcaModel, sample: Sample, notes: Sequence[Text]) -> OutlierMap:
    """Return the plot of each sampled row's T² and Q."""
    assert sample.distances is not None
    t2, q = sample.distances.T
    return OutlierMap(t2, q, model.limits.t2, model.limits.q, _row_labels(sample), joined(notes))


def _projection(model: PcaModel, sample: Sample, notes: Sequence[Text]) -> Projection:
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
        notes = [phrase("Seen in the plane of two of the {count:,} variables.", count=len(model.variables)), *notes]
    return Projection(
        points=sample.plane,
        reconstructions=sample.reconstructed,
        centre=model.center[plane],
        scale=model.scale[plane],
        axes=axes,
        axis_labels=[_transformed_name(model.variables[at], model) for at in plane],
        reconstruction_label=plural(
            "rebuilt from {count} component", "rebuilt from {count} components", model.projected_components
        ),
        note=joined(notes),
    )


def _transformed_name(variable: str, model: Model) -> Text:
    """Return a variable's name inside its transforms, such as log1p(cpm(x)), plus ", adjusted" after covariates."""
    name = variable
    for step, chosen in model.schema.steps:
        if variable in (chosen or model.schema.columns):
            name = f"{step.name}({name})"
    return phrase("{name}, adjusted", name=name) if model.preprocessor.adjustment else name
