"""The result of `summarize`."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import Section
from dimred_cli.core.options import steps_in
from dimred_cli.core.result import Result, Statistics
from dimred_cli.core.table import Scalar, Table
from dimred_cli.core.text import counted, listing
from dimred_cli.readers.source import Metadata
from dimred_cli.rows.transforms import TRANSFORMS
from dimred_cli.stats.column_moments import Profile
from dimred_cli.summary.census import where_gaps_are
from dimred_cli.summary.matrix import Matrix, PublishedMatrix
from dimred_cli.summary.saved.file import to_text
from dimred_cli.summary.saved.part import Saved
from dimred_cli.summary.summary import MAX_NUMERIC_CLASSES, Summary

# PART: What a report says about the data.


@dataclass(frozen=True)
class DataDescription:
    # The first entries of the summary table.
    counts: Statistics
    # The first lines of the report.
    lines: tuple[str, ...]
    # The first sentence of the methods paragraph.
    sentence: str


def describe_rows(
    summary: Summary, metadata: Metadata, left_out: Mapping[str, str], transposed: bool, filtered_out: int
) -> DataDescription:
    recipe = summary.recipe
    counts = summary.counts
    statistics: dict[str, Scalar] = {"n": counts.n, "n_dropped": counts.dropped}
    noun = "sample" if transposed else "row"
    read = counted(summary.census.rows, noun)
    variables = counted(len(summary.variables), "variable")
    if recipe.intake.transform:
        variables += (
            f" (after {recipe.intake.transform})" if recipe.intake.inputs else f" ({recipe.intake.transform} of each)"
        )
    lines = [
        f"Read {read} from {metadata.name}; {recipe.missing.words_for_n} n = {counts.n:,}.",
        *filter_lines(metadata, filtered_out, noun),
        f"{variables}: {listing(summary.variables, 8)}.",
    ]
    if left_out:
        lines.append(_left_out(left_out))
    if summary.census.missing.any():
        lines.append(_gaps(summary))
    if summary.regression and recipe.intake.covariates:
        freedom = counted(summary.regression.freedom, "degree")
        lines.append(
            f"Regressed out: {listing(recipe.intake.covariates.names)}, which takes {freedom} of freedom from n."
        )
        if quantities := recipe.intake.covariates.quantities:
            lines.append(f"Only a slope was fitted for {listing(quantities)}; codes of batches need --categorical.")
    weights = recipe.intake.weights
    if weights and weights.are_frequencies:
        lines.append(f"Each row counts as many times as {weights.column} says.")
    elif weights:
        lines.append(f"Weighted by {weights.column}; the effective n is {counts.effective:,.1f}.")
    if counts.effective is not None:
        statistics["n_effective"] = counts.effective
    if recipe.missing.infers_gaps and summary.census.missing.any():
        lines.append(f"Tests and rules for k use n = {counts.effective:,.1f}, the harmonic mean of the pairs' counts.")
    lines += layout_lines(metadata)
    if _suits_polychoric(summary):
        lines.append("Every variable looks like a rating scale; --correlation polychoric is made for those.")
    return DataDescription(statistics, tuple(lines), _sentence(summary, metadata.where))


def describe_matrix(published: PublishedMatrix, metadata: Metadata) -> DataDescription:
    kind = "correlation" if published.holds_correlations else "covariance"
    given = f"a {kind} matrix of {counted(len(published.variables), 'variable')}"
    diagonal = ["Its diagonal holds reliabilities, which were replaced by 1."] if published.had_reliabilities else []
    return DataDescription(
        counts={"n": published.n, "n_dropped": 0},
        lines=(f"Read {given} from {metadata.name}, with n = {published.n:,}.", *diagonal, *layout_lines(metadata)),
        sentence=f"The data were {given} from {counted(published.n, 'observation')}.",
    )


def filter_lines(metadata: Metadata, filtered_out: int, noun: str) -> list[str]:
    if not metadata.where:
        return []
    return [f"Those are where {listing(metadata.where)}; --where left out {counted(filtered_out, noun)}."]


def layout_lines(metadata: Metadata) -> list[str]:
    return [f"Read as: {'; '.join(metadata.notes)}."] if metadata.notes else []


def matrix_in_words(matrix: Matrix) -> str:
    if not matrix.standardize:
        return "covariances" if matrix.divisors is None else "Pareto-scaled covariances"
    return f"{matrix.correlation_name} correlations" if matrix.correlation_name else "correlations"


def _left_out(left_out: Mapping[str, str]) -> str:
    by_reason = defaultdict(list)
    for name, reason in left_out.items():
        by_reason[reason].append(name or "the unnamed column")
    groups = (f"{listing(names, 5)} ({reason})" for reason, names in by_reason.items())
    return f"Left out: {'; '.join(groups)}."


def _gaps(summary: Summary) -> str:
    census = summary.census
    gaps = census.missing.sum()
    share = gaps / census.represented / len(summary.variables)
    where = where_gaps_are(summary.variables, census.missing, 5)
    fate = summary.recipe.missing.fate_of_gaps(census)
    return f"Missing: {counted(gaps, 'value')} ({share:.1%}), in {where}. {fate}."


def _suits_polychoric(summary: Summary) -> bool:
    recipe = summary.recipe
    census = summary.census
    if (
        recipe.by_class
        or summary.association
        or recipe.intake.transform
        or summary.regression
        or recipe.missing.refusal("polychoric")
    ):
        return False
    are_ratings = census.rating.all() and (census.high - census.low).max() < 10
    return bool(are_ratings and 1 < len(summary.variables) < census.rows)


def _sentence(summary: Summary, where: tuple[str, ...]) -> str:
    recipe = summary.recipe
    counts = summary.counts
    text = f"The data were {counted(counts.n, 'observation')} of {counted(len(summary.variables), 'variable')}"
    if where:
        text += f", selected by {listing(where)}"
    if recipe.intake.transform:
        text += f", transformed by {_steps_in_words(recipe.intake.transform)}"
    if recipe.candidates and recipe.candidates > len(summary.variables):
        text += f", those with the largest variance of {recipe.candidates:,}"
    if recipe.intake.covariates:
        text += f", as residuals of a regression on {listing(recipe.intake.covariates.names, 20)}"
    if recipe.intake.weights:
        text += f", weighted by {recipe.intake.weights.column}"
    if summary.census.missing.any() and recipe.missing.keeps_incomplete_rows:
        text += f"; {_share_missing(summary)} of the values were missing, and were {recipe.missing.words_for_methods}"
        if recipe.missing.infers_gaps:
            text += " (Dempster et al., 1977)"
        if summary.census.blank:
            text += f", and {counted(summary.census.blank, 'row')} with no values had been left out"
    elif counts.dropped:
        text += f", after {counted(counts.dropped, 'incomplete row')} had been left out"
    elif not summary.census.missing.any():
        text += ", with no missing values"
    return f"{text}."


def _steps_in_words(chain: str) -> str:
    words = []
    for step in steps_in(chain):
        citation = TRANSFORMS[step.name].citation
        words.append(f"{step} ({citation})" if citation else str(step))
    return " and then ".join(words)


def _share_missing(summary: Summary) -> str:
    share = summary.census.missing.sum() / summary.census.represented / len(summary.variables)
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"


# PART: Item screening: the tables that describe each variable by itself.


def _descriptives(variables: Sequence[str], profile: Profile, sampling_weights: bool) -> Table:
    shape = profile.shape(sampling_weights)
    return Table.of(
        variable=list(variables),
        n=_whole_if_possible(profile.rows if sampling_weights else profile.weights),
        missing=_whole_if_possible(profile.absent_rows if sampling_weights else profile.absent_weights),
        mean=np.where(profile.rows > 0, profile.means, np.nan),
        sd=shape.deviations,
        min=profile.low,
        max=profile.high,
        skewness=shape.skewness,
        kurtosis=shape.kurtosis,
    )


def _frequencies(variables: Sequence[str], profile: Profile, sampling_weights: bool) -> Table:
    names: list[str] = []
    values = []
    counts = []
    for name, own in zip(variables, profile.counts):
        for value, count in sorted((own or {}).items()):
            names.append(name)
            values.append(value)
            counts.append(count)
    return Table.of(
        variable=names, value=_whole_if_possible(np.array(values)), count=_whole_if_possible(np.array(counts))
    )


def _whole_if_possible(values: Array) -> Array:
    are_whole = (values % 1 == 0) & (np.abs(values) < 2**53)
    return values.astype(int) if are_whole.all() else values


SCREENING_TABLES: dict[str, Callable[[Sequence[str], Profile, bool], Table]] = {
    "descriptives": _descriptives,
    "frequencies": _frequencies,
}


# PART: The result of `summarize`.


def present_summary(saved: Saved, metadata: Metadata, transposed: bool) -> Result:
    summary = saved.summary
    fitted = replace(summary, sums=summary.recipe.missing.sums_from(saved.reserve))
    data = describe_rows(fitted, metadata, saved.left_out, transposed, saved.filtered_out)
    return Result(
        summary={**data.counts, "p": len(summary.variables)},
        tables={},
        report=[Section("Summary", [*data.lines, *_classes(saved)])],
        methods=data.sentence,
        model_text=partial(to_text, saved),
    )


def _classes(saved: Saved) -> list[str]:
    target = saved.summary.recipe.target
    if by_class := saved.reserve.by_class:
        return [f"{target} has {counted(len(by_class.labels), 'class', 'classes')}, whose means are kept for lda."]
    if target:
        return [f"{target} has over {MAX_NUMERIC_CLASSES} different numbers, so no classes are kept for lda."]
    return []
