"""What a terminal's report says about the data that was read, and the report of `summarize`."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from dimred_cli.core.document import Document, Medium, Section
from dimred_cli.core.options import Options
from dimred_cli.core.phrases import Phrase, phrase
from dimred_cli.core.result import Result, Statistics
from dimred_cli.core.table import Scalar
from dimred_cli.core.text import counted, listing
from dimred_cli.readers.source import Metadata
from dimred_cli.report.methods import data_paragraph, observations_in_words, variables_in_words
from dimred_cli.summary.one_hot import OneHot, indicator_name
from dimred_cli.summary.preprocessing import Preprocessor
from dimred_cli.summary.published import PublishedMatrix
from dimred_cli.summary.reading import MAX_NUMERIC_CLASSES
from dimred_cli.summary.schema import Schema
from dimred_cli.summary.selection import OUTSIDE_TOP
from dimred_cli.summary.statistics import describe_missing
from dimred_cli.summary.summary import SampleSize, Summary

# The user needs no list of the columns that were left out for these reasons.
_EVIDENT_EXCLUSIONS = ("the target", "not selected", OUTSIDE_TOP)


class DataDescription(NamedTuple):
    """What a result says about its data."""

    # The first entries of the summary table.
    counts: Statistics
    # The lines on what was read, assumed and left out.
    lines: tuple[str, ...]
    # The first paragraph of the methods section.
    methods: Phrase
    metadata: Metadata
    # Whether every variable looks like a rating on a short scale, as the items of a questionnaire do.
    are_ratings: bool = False
    # The variables of --reverse.
    reversed: frozenset[str] = frozenset()

    def section(self, *more: str) -> Section:
        """Return the terminal's section on the data, followed by `more` lines on how it was analysed."""
        return Section("Data", [*self.lines, *more], Medium.TERMINAL)


def describe_rows(
    summary: Summary, options: Options, size: SampleSize, preprocessor: Preprocessor | None = None
) -> DataDescription:
    """Return the description of summarised rows: how many there were, the variables, and how they were prepared."""
    schema = summary.schema
    columns = summary.columns
    noun = "sample" if options.transpose else "row"
    analysed = "the scarcest pair has" if options.missing == "pairwise" else "analysed"
    variables = counted(len(schema.variables), "variable")
    if OUTSIDE_TOP in schema.excluded.values():
        variables += " with the largest variance"
    if schema.transform:
        is_of_each = not (schema.inputs or schema.transform_columns or schema.categorical_variables)
        variables += f" ({schema.transform} of each)" if is_of_each else f" (after {schema.transform})"
    lines = [
        f"Read {counted(columns.rows, noun)} from {summary.name}; {analysed} n = {size.n:,}.",
        *filter_lines(schema.metadata, summary.filtered_out, noun),
        f"{variables}: {listing(schema.variables, 8)}.",
    ]
    lines += _reversal_lines(schema)
    if preprocessor and preprocessor.encoding:
        lines.append(_encoding_line(preprocessor.encoding))
    if excluded := {name: why for name, why in schema.excluded.items() if why not in _EVIDENT_EXCLUSIONS}:
        lines.append(_exclusions_line(excluded))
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
        lines.append(f"Tests and rules for k use n = {size.effective:,.1f}, the harmonic mean of the pairs' counts.")
    lines += layout_lines(schema.metadata)
    are_ratings = bool(columns.is_rating.all() and (columns.high - columns.low).max() < 10)
    if are_ratings and _allows_polychoric(summary, options):
        lines.append("Every variable looks like a rating scale; --correlation polychoric is made for those.")

    counts: dict[str, Scalar] = {"n": size.n, "n_dropped": size.dropped}
    if schema.sampling_weights or options.missing == "em":
        counts["n_effective"] = size.effective
    methods = data_paragraph(summary, options, size, are_ratings and options.counts_factors)
    reversed_columns = frozenset(reversal.column for reversal in schema.reversals)
    return DataDescription(counts, tuple(lines), methods, schema.metadata, are_ratings, reversed_columns)


def describe_matrix(published: PublishedMatrix, metadata: Metadata, n: int) -> DataDescription:
    """Return the description of a correlation or covariance matrix that --matrix read, from n observations."""
    kind = "correlation" if published.has_correlations else "covariance"
    given = f"a {kind} matrix of {counted(len(published.matrix.variables), 'variable')}"
    diagonal = ["Its diagonal holds reliabilities, which were replaced by 1."] if published.had_reliabilities else []
    return DataDescription(
        counts={"n": n, "n_dropped": 0},
        lines=(f"Read {given} from {metadata.name}, with n = {n:,}.", *diagonal, *layout_lines(metadata)),
        methods=phrase(
            "The data were the {matrix} of {variables}, from {observations}.",
            matrix=phrase("correlations") if published.has_correlations else phrase("covariances"),
            variables=variables_in_words(len(published.matrix.variables)),
            observations=observations_in_words(n),
        ),
        metadata=metadata,
    )


def report_summary(summary: Summary, options: Options) -> Result:
    """Return the result of `summarize`."""
    size = summary.sample_size(options)
    data = describe_rows(summary, options, size)
    lines = []
    target = summary.schema.target
    if summary.statistics.keeps_classes:
        classes = counted(len(summary.statistics.complete.moments.labels), "class", "classes")
        lines.append(f"{target} has {classes}, whose means are kept for lda.")
    elif target:
        lines.append(f"{target} has over {MAX_NUMERIC_CLASSES} different numbers, so no classes are kept for lda.")
    p = len(summary.variables)
    finding = f"The summary stands for {observations_in_words(size.n)} of {variables_in_words(p)}."
    return Result({**data.counts, "p": p}, {}, Document("Summary", [finding], [data.section(*lines)], [data.methods]))


def filter_lines(metadata: Metadata, filtered_out: int, noun: str) -> list[str]:
    """Return the line of the report that says what --where left out, if it was given."""
    if not metadata.where:
        return []
    return [f"Those are where {listing(metadata.where)}; --where left out {counted(filtered_out, noun)}."]


def layout_lines(metadata: Metadata) -> list[str]:
    """Return the line of the report that says what was assumed about the file's layout, if anything was."""
    return [f"Read as: {'; '.join(metadata.notes)}."] if metadata.notes else []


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
    """Return the report's line on --one-hot: each column's number of categories, and any reference categories."""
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
    share = columns.missing.sum() / columns.observations / len(summary.variables)
    where = describe_missing(summary.variables, columns.missing, 5)
    return f"Missing: {counted(columns.missing.sum(), 'value')} ({share:.1%}), in {where}. {outcome}."


def _allows_polychoric(summary: Summary, options: Options) -> bool:
    """Return whether the options and the table's size would allow polychoric correlations in place of Pearson's."""
    if options.command in ("lda", "summarize") or options.correlation != "pearson":
        return False
    if options.transform or options.covariates or options.imputes or options.missing == "em":
        return False
    return 1 < len(summary.variables) < summary.columns.rows
