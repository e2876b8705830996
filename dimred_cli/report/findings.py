"""The opening of a report: what a high score on each axis means, and which other columns the scores go with."""

from collections.abc import Iterator, Sequence

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import Variable
from dimred_cli.core.phrases import Phrase, joined, listed, phrase
from dimred_cli.methods.rules import Choice
from dimred_cli.model.evaluation import Associations
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.readers.source import Metadata
from dimred_cli.report.data import DataDescription
from dimred_cli.report.labels import display_names
from dimred_cli.stats.association import AnovaSums

# The finding describes up to this many components or discriminant axes.
MAX_DESCRIBED_AXES = 6
_MAX_AT_EACH_END = 5
# A variable describes an axis if its loading is at least this share of the axis's largest.
_SHARE_OF_LARGEST = 0.5
# A column goes with an axis if the test is significant and R² reaches Cohen's (1988) small effect.
_SIGNIFICANCE_LEVEL = 0.05
_MIN_R2 = 0.02
_MAX_COLUMNS_FOR_AN_AXIS = 2
# Loadings whose neighbours correlate this highly trace a curve, as along a spectrum.
_SMOOTH_AUTOCORRELATION = 0.5


def weak_evidence(choice: Choice) -> list[Phrase]:
    """Return the sentence that belongs in a finding if the rule for k found nothing, and otherwise no sentence."""
    if any(warning.code == "no-structure" for warning in choice.warnings):
        return [phrase("However, nothing stands out from noise, so this may be chance.")]
    return []


def strongest_loadings(loadings: Array) -> Array:
    """Return one axis's loadings with 0 in place of those that are too small to describe it."""
    sizes = np.abs(loadings)
    return np.where(sizes >= _SHARE_OF_LARGEST * sizes.max(), loadings, 0)


def peaks(loadings: Array, are_channels: bool) -> Array:
    """Return one axis's loadings. If they trace a curve along channels, all but its peaks and troughs become 0.

    The neighbours of the highest peak would otherwise fill any list of the largest.
    """
    centred = loadings - loadings.mean()
    if not are_channels or centred[1:] @ centred[:-1] <= _SMOOTH_AUTOCORRELATION * (centred @ centred):
        return loadings
    sizes = np.pad(np.abs(loadings), 1)
    return np.where((sizes[1:-1] >= sizes[:-2]) & (sizes[1:-1] >= sizes[2:]), loadings, 0)


def ends(loadings: Array) -> tuple[Array, Array]:
    """Return the positions of an axis's positive loadings and of its negative ones, with the largest first."""
    by_size = np.argsort(-np.abs(loadings).round(9), kind="stable")
    return by_size[loadings[by_size] > 0], by_size[loadings[by_size] < 0]


def high_score_sentence(
    name: str, share: Phrase, loadings: Array, variables: Sequence[str], data: DataDescription, are_channels: bool
) -> Phrase:
    """Return the sentence that names the variables at either end of an axis, which are those whose loading is not 0.

    It speaks of the answers as they were given, so a variable of --reverse is at the opposite end to its loading.
    """
    signs = np.where([variable in data.reversed for variable in variables], -1, 1) if data.reversed else 1
    high, low = ends(loadings * signs)
    is_peak = peaks(loadings, are_channels) != 0

    def names(positions: Array) -> Phrase:
        shown = min(_MAX_AT_EACH_END, int(is_peak[positions].sum()) or 1)
        peaks_first = positions[np.argsort(~is_peak[positions], kind="stable")]
        # "And 1 more" would take as much room as the name.
        return listed((Variable(variables[at]) for at in peaks_first), shown + (len(positions) == shown + 1))

    values = {"name": name, "share": share, "high": names(high), "low": names(low)}
    if len(high) and len(low):
        return phrase("A high score on {name} ({share}) means high {high}; and low {low}.", **values)
    if len(high):
        return phrase("A high score on {name} ({share}) means high {high}.", **values)
    if len(low):
        return phrase("A high score on {name} ({share}) means low {low}.", **values)
    return phrase("No variable defines {name} ({share}).", **values)


def axis_paragraphs(
    names: Sequence[str],
    shares: Array,
    loadings: Sequence[Array],
    variables: Sequence[str],
    data: DataDescription,
    score_stats: ScoreStatistics | None,
    are_channels: bool = False,
) -> Iterator[Phrase]:
    """Yield a paragraph for each component or factor: what a high score means, and the associated columns."""
    associations = score_stats.associations if score_stats else None
    for axis, (name, share, own) in enumerate(zip(names, shares, loadings)):
        meaning = high_score_sentence(name, phrase("{share:.1%}", share=share), own, variables, data, are_channels)
        related = _association_sentences(associations, axis, name, data.metadata) if associations else ()
        yield joined([meaning, *related])
    if associations and associations.skips_outliers:
        yield phrase("The outliers were left out of those comparisons.")


def _association_sentences(associations: Associations, axis: int, name: str, metadata: Metadata) -> Iterator[Phrase]:
    """Yield a sentence on each of the two columns most significantly associated with an axis, or one that none is."""
    tests = {column: associations.explained_by(column) for column in associations.sums}
    # The columns are ranked by their tests, since R² grows with the number of categories alone.
    ranked = sorted((p[axis], -r2[axis], column) for column, (r2, p) in tests.items() if not np.isnan(p[axis]))
    related = [(column, -r2) for p, r2, column in ranked if p < _SIGNIFICANCE_LEVEL and -r2 >= _MIN_R2]
    if ranked and not related:
        columns = listed((column for *_, column in ranked), 3, "or")
        yield phrase("{name} shows no clear relation to {columns}.", name=name, columns=columns)
    for column, r2 in related[:_MAX_COLUMNS_FOR_AN_AXIS]:
        sums = associations.sums[column]
        assert sums
        values = {"name": name, "column": column, "r2": r2}
        if isinstance(sums, AnovaSums):
            value_labels = next(own.value_labels for own in metadata.columns if own.name == column)
            categories = display_names(sums.labels, sums.labels, value_labels)
            means = sums.means[:, axis]
            yield phrase(
                "{name} goes with {column} (*R*² = {r2:.1%}): it is highest for {high} and lowest for {low}.",
                high=categories[means.argmax()],
                low=categories[means.argmin()],
                **values,
            )
        elif sums.products[1 + axis] > 0:
            yield phrase("{name} goes with {column} (*R*² = {r2:.1%}): the two rise together.", **values)
        else:
            yield phrase("{name} goes with {column} (*R*² = {r2:.1%}): one falls as the other rises.", **values)
