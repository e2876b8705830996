"""What a report says about the data, the tables that describe each variable, and the report of `summarize`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import Section, Sentence
from dimred_cli.core.options import Options, transform_steps
from dimred_cli.core.result import Result, Statistics
from dimred_cli.core.table import Scalar, Table
from dimred_cli.core.text import counted, listing
from dimred_cli.readers.source import Metadata
from dimred_cli.stats.column_moments import ColumnMoments
from dimred_cli.summary.labels import sorted_labels
from dimred_cli.summary.matrix import Matrix
from dimred_cli.summary.one_hot import OneHot, indicator_name
from dimred_cli.summary.preprocessing import Preprocessor
from dimred_cli.summary.published import PublishedMatrix
from dimred_cli.summary.reading import MAX_NUMERIC_CLASSES
from dimred_cli.summary.schema import Schema
from dimred_cli.summary.selection import OUTSIDE_TOP, chooses_top_first
from dimred_cli.summary.statistics import describe_missing
from dimred_cli.summary.summary import SampleSize, Summary
from dimred_cli.summary.transforms import TRANSFORMS

# In a methods paragraph, these follow "missing values were".
_TREATMENTS = {
    "mean": "replaced by variable means",
    "half-min": "replaced by half of each variable's smallest value",
    "pairwise": "deleted pairwise (n is the smallest pair's)",
    "em": "handled in two stages: the analysis used covariances estimated by the EM algorithm (Dempster et al., 1977)",
}


class DataDescription(NamedTuple):
    """What a result says about its data."""

    # The first entries of the summary table.
    counts: Statistics
    # The first lines of the report.
    lines: tuple[str | Sentence, ...]
    # The first sentence of the methods paragraph.
    sentence: str


def describe_rows(
    summary: Summary, options: Options, size: SampleSize, preprocessor: Preprocessor | None = None
) -> DataDescription:
    """Return the description of summarised rows: how many there were, the variables, and how they were prepared."""
    schema = summary.schema
    columns = summary.columns
    noun = "sample" if options.transpose else "row"
    analysed = "the scarcest pair has" if options.missing == "pairwise" else "analysed"
    variables = counted(len(schema.variables), "variable")
    if schema.transform:
        is_of_each = not (schema.inputs or schema.transform_columns or schema.categorical_variables)
        variables += f" ({schema.transform} of each)" if is_of_each else f" (after {schema.transform})"
    lines: list[str | Sentence] = [
        Sentence(f"Read {counted(columns.rows, noun)} from {{}}; {analysed} n = {size.n:,}.", [summary.name]),
        *filter_lines(schema.metadata, summary.filtered_out, noun),
        f"{variables}: {listing(schema.variables, 8)}.",
    ]
    lines += _reversal_lines(schema)
    if preprocessor and preprocessor.encoding:
        lines.append(_encoding_line(preprocessor.encoding))
    if schema.excluded:
        lines.append(_exclusions_line(schema.excluded))
    if columns.missing.any():
        lines.append(_missing_line(summary, options))
    if columns.without_covariates:
        lacking = listing(schema.regressors, joiner="or")
        lines.append(f"Left out {counted(columns.without_covariates, noun)} without {lacking}, which is never imputed.")
    if preprocessor and preprocessor.regression:
        spent = counted(preprocessor.regression.degrees_of_freedom, "degree")
        cost = "" if options.command == "lda" else f", which takes {spent} of freedom from n"
        lines.append(f"Regressed out: {listing(schema.covariates)}{cost}.")
        if schema.protected:
            lines.append(
                f"The effect of {listing(schema.protected)} was protected. That makes its groups look more distinct "
                "than they are, so do not test or classify them on these scores."
            )
        if schema.numeric_covariates:
            slopes = listing(schema.numeric_covariates)
            lines.append(f"Only a slope was fitted for {slopes}; codes of batches need --categorical.")
    if schema.frequency_weights:
        lines.append(f"Each row counts as many times as {schema.frequency_weights} says.")
    if schema.sampling_weights:
        lines.append(f"Weighted by {schema.sampling_weights}; the effective n is {size.effective:,.1f}.")
    if options.missing == "em" and columns.missing.any():
        used = f"Tests and rules for k use n = {size.effective:,.1f}, the harmonic mean of the pairs' counts."
        lines.append(Sentence(used))
    lines += layout_lines(schema.metadata)
    if _suits_polychoric(summary, options):
        lines.append("Every variable looks like a rating scale; --correlation polychoric is made for those.")

    counts: dict[str, Scalar] = {"n": size.n, "n_dropped": size.dropped}
    if schema.sampling_weights or options.missing == "em":
        counts["n_effective"] = size.effective
    return DataDescription(counts, tuple(lines), _methods_sentence(summary, options, size))


def describe_matrix(published: PublishedMatrix, metadata: Metadata, n: int) -> DataDescription:
    """Return the description of a correlation or covariance matrix that --matrix read, from n observations."""
    kind = "correlation" if published.has_correlations else "covariance"
    given = f"a {kind} matrix of {counted(len(published.matrix.variables), 'variable')}"
    diagonal = ["Its diagonal holds reliabilities, which were replaced by 1."] if published.had_reliabilities else []
    return DataDescription(
        counts={"n": n, "n_dropped": 0},
        lines=(
            Sentence(f"Read {given} from {{}}, with n = {n:,}.", [metadata.name]),
            *diagonal,
            *layout_lines(metadata),
        ),
        sentence=f"The data were {given} from {counted(n, 'observation')}.",
    )


def report_summary(summary: Summary, options: Options) -> Result:
    """Return the result of `summarize`."""
    data = describe_rows(summary, options, summary.sample_size(options))
    lines = list(data.lines)
    target = summary.schema.target
    if summary.statistics.keeps_classes:
        classes = counted(len(summary.statistics.complete.moments.labels), "class", "classes")
        lines.append(f"{target} has {classes}, whose means are kept for lda.")
    elif target:
        lines.append(f"{target} has over {MAX_NUMERIC_CLASSES} different numbers, so no classes are kept for lda.")
    return Result({**data.counts, "p": len(summary.variables)}, {}, [Section("Summary", lines)], methods=data.sentence)


def filter_lines(metadata: Metadata, filtered_out: int, noun: str) -> list[str]:
    """Return the line of the report that says what --where left out, if it was given."""
    if not metadata.where:
        return []
    return [f"Those are where {listing(metadata.where)}; --where left out {counted(filtered_out, noun)}."]


def layout_lines(metadata: Metadata) -> list[str]:
    """Return the line of the report that says what was assumed about the file's layout, if anything was."""
    return [f"Read as: {'; '.join(metadata.notes)}."] if metadata.notes else []


def matrix_in_words(matrix: Matrix) -> str:
    """Return what the analysed matrix holds, such as "Spearman correlations"."""
    if matrix.standardize and matrix.covariance.blocks:
        return "standardised variables and categories" if matrix.covariance.numeric_count else "standardised categories"
    if not matrix.standardize:
        return f"{matrix.scaling_name} covariances" if matrix.scaling_name else "covariances"
    return f"{matrix.correlation_name} correlations" if matrix.correlation_name else "correlations"


def _reversal_lines(schema: Schema) -> list[str]:
    """Return a line for each range of answers over which --reverse reversed some columns."""
    by_range = defaultdict(list)
    for name, low, high, _ in schema.reversals:
        by_range[low, high].append(name)
    return [
        f"Reverse-scored as {low + high:g} - x, for answers from {low:g} to {high:g}: {listing(names, 12)}."
        for (low, high), names in by_range.items()
    ]


def _encoding_line(encoding: OneHot) -> str:
    """Return the line that says how many categories each column of --one-hot has, and which have no indicator."""
    sizes = listing(f"{column} ({block.stop - block.start:,})" for column, block in encoding.blocks.items())
    line = f"Each category of {sizes} is an indicator of its own"
    if encoding.omitted:
        omitted = listing(map(indicator_name, encoding.omitted))
        line += f", except the commonest, which the others are compared with: {omitted}"
    return f"{line}."


def _exclusions_line(excluded: Mapping[str, str]) -> str:
    """Return the line that lists the columns which are not variables, by reason, naming up to five for each."""
    by_reason = defaultdict(list)
    for name, reason in excluded.items():
        by_reason[reason].append(name or "the unnamed column")
    return f"Left out: {'; '.join(f'{listing(names, 5)} ({reason})' for reason, names in by_reason.items())}."


def _missing_line(summary: Summary, options: Options) -> str:
    """Return the line that says how many values are missing, in which variables, and what was done about them."""
    columns = summary.columns
    incomplete = counted(columns.incomplete, "incomplete row")
    empty = columns.blank - columns.without_covariates
    blank = f"{counted(empty, 'row')} with no values left out"
    if options.imputes:
        fill = "its variable's mean" if options.missing == "mean" else "half of its variable's smallest value"
        if columns.missing[len(summary.schema.numeric_variables) :].any():
            fill += ", or by the shares of its column's categories"
        outcome = f"Each was replaced by {fill}" + (f", but {blank}" if empty else "")
    elif options.missing == "em":
        outcome = "EM used every answer, and a missing value is scored as its expected value"
        outcome += f"; {blank}" if empty else ""
    elif options.missing == "pairwise":
        outcome = f"Each pair uses the rows that have both, and {incomplete} cannot be scored"
    else:
        outcome = f"{incomplete} left out"
    where = describe_missing(summary.variables, columns.missing, 5)
    return f"Missing: {counted(columns.missing.sum(), 'value')} ({_missing_share(summary):.1%}), in {where}. {outcome}."


def _missing_share(summary: Summary) -> float:
    """Return the share of all the variables' values that is missing."""
    return summary.columns.missing.sum() / summary.columns.observations / len(summary.variables)


def _suits_polychoric(summary: Summary, options: Options) -> bool:
    """Return whether every variable looks like a rating scale, and the options would allow polychoric correlations."""
    if options.command in ("lda", "summarize") or options.correlation != "pearson":
        return False
    if options.transform or options.covariates or options.imputes or options.missing == "em":
        return False
    columns = summary.columns
    are_ratings = columns.is_rating.all() and (columns.high - columns.low).max() < 10
    return bool(are_ratings and 1 < len(summary.variables) < columns.rows)


def _methods_sentence(summary: Summary, options: Options, size: SampleSize) -> str:
    """Return the sentence of a methods paragraph that describes the data and its preparation."""
    schema = summary.schema
    columns = summary.columns
    p = len(schema.variables)
    text = f"The data were {counted(size.n, 'observation')} of {counted(p, 'variable')}"
    if schema.metadata.where:
        text += f", selected by {listing(schema.metadata.where)}"
    if schema.categorical_variables:
        text += f", of which {listing(schema.categorical_variables, 20)} entered as indicators of categories"
    if schema.reversals:
        text += f", with {listing((reversal.column for reversal in schema.reversals), 20)} reverse-scored"
    if schema.transform:
        citations = ((step, TRANSFORMS[step.name].citation) for step in transform_steps(schema.transform))
        steps = (f"{step} ({citation})" if citation else str(step) for step, citation in citations)
        text += f", transformed by {' and then '.join(steps)}"
    if chooses_top_first(options) and (
        others := sum(why in (OUTSIDE_TOP, "constant") for why in schema.excluded.values())
    ):
        text += f", those with the largest variance of {p + others:,}"
    if schema.covariates:
        text += f", as residuals of a regression on {listing(schema.covariates, 20)}"
    if schema.protected:
        text += f" that kept the effect of {listing(schema.protected, 20)}"
    if schema.weights:
        text += f", weighted by {schema.weights}"
    if columns.missing.any() and options.missing in _TREATMENTS:
        share = _missing_share(summary)
        text += f"; {f'{share:.1%}' if share >= 0.001 else 'under 0.1%'} of the values were missing, and were "
        text += _TREATMENTS[options.missing]
        if columns.blank:
            lack = "no values or a missing covariate" if columns.without_covariates else "no values"
            text += f", and {counted(columns.blank, 'row')} with {lack} had been left out"
    elif size.dropped:
        text += f", after {counted(size.dropped, 'incomplete row')} had been left out"
    elif not columns.missing.any():
        text += ", with no missing values"
    return f"{text}."


def screening_table(name: str, schema: Schema, columns: ColumnMoments) -> Table:
    """Return the `descriptives` or the `frequencies` table, in which each category of --one-hot is a variable."""
    numeric = len(schema.numeric_variables)
    variables = list(schema.numeric_variables)
    indicators = []
    for position, column in enumerate(schema.categorical_variables, numeric):
        counts = columns.category_counts[column]
        for label in sorted_labels(label for label in counts if counts[label]):
            variables.append(indicator_name((column, label)))
            indicators.append((position, counts[label]))
    columns = columns.with_indicators(numeric, indicators)
    if name == "frequencies":
        return _frequencies_table(variables, columns)
    return _descriptives_table(variables, columns, bool(schema.sampling_weights))


def _descriptives_table(variables: Sequence[str], columns: ColumnMoments, sampling: bool) -> Table:
    """Return each variable's count, mean, deviation, extremes, skewness and kurtosis."""
    n, total = (columns.rows, columns.totals[0]) if sampling else (columns.weights, columns.totals[1])
    skewness, kurtosis = columns.skewness_and_kurtosis(sampling)
    return Table.of(
        variable=list(variables),
        n=_whole_if_possible(n),
        missing=_whole_if_possible(total - n),
        mean=np.where(columns.rows > 0, columns.means, np.nan),
        sd=np.sqrt(columns.variances(sampling)),
        min=columns.low,
        max=columns.high,
        skewness=skewness,
        kurtosis=kurtosis,
    )


def _frequencies_table(variables: Sequence[str], columns: ColumnMoments) -> Table:
    """Return the count of each value of each variable that has few distinct values."""
    assert columns.value_counts is not None
    by_variable = zip(variables, columns.value_counts)
    rows = [(name, *pair) for name, counts in by_variable for pair in sorted((counts or {}).items())]
    return Table.of(
        variable=[name for name, _, _ in rows],
        value=_whole_if_possible(np.array([value for _, value, _ in rows])),
        count=_whole_if_possible(np.array([count for _, _, count in rows])),
    )


def _whole_if_possible(values: Array) -> Array:
    """Return the values as integers if all of them are whole numbers."""
    are_whole = (values % 1 == 0) & (np.abs(values) < 2**53)
    return values.astype(int) if are_whole.all() else values
