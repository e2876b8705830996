"""dimred inspect"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dimred_cli.checks.evidence import Evidence
from dimred_cli.checks.run import has_final_finding, run_checks
from dimred_cli.commands.inputs import Run
from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.merging import ByKey
from dimred_cli.core.options import Options
from dimred_cli.core.result import Result
from dimred_cli.core.warnings import Finding, Setting, UnreadableText
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.levels import MAX_WORDS
from dimred_cli.readers.scan import subtotals
from dimred_cli.readers.source import FilterCounts, Kind, Source
from dimred_cli.report.inspect import describe_columns, report_inspection
from dimred_cli.summary.distinct import NumberCounts, TextCounts, distinct_limit
from dimred_cli.summary.inspection import InspectedColumns, Inspection
from dimred_cli.summary.roles import no_variables_error, resolve_schema
from dimred_cli.summary.schema import Schema, positions_of
from dimred_cli.summary.selection import exclusion_warnings, over_max_missing
from dimred_cli.summary.statistics import ColumnStatistics, describe_missing


@dataclass(frozen=True)
class _Counts:
    """The column statistics, the row sample and the counts of distinct values of some batches. They merge with `+`."""

    columns: ColumnStatistics
    inspection: Inspection
    numbers: NumberCounts
    texts: ByKey[str, TextCounts]

    def __add__(self, other: "_Counts") -> "_Counts":
        return _Counts(
            self.columns + other.columns,
            self.inspection + other.inspection,
            self.numbers + other.numbers,
            self.texts + other.texts,
        )


def run(run: Run) -> Result:
    """Read the table once, and report each column's role, the findings, and the flags that correct them."""
    source, options = run.source, run.options
    if source is None:
        raise UsageError("inspect looks at rows, and a summary holds none. Give the data file instead.")
    columns = source.metadata.columns
    # A column that begins empty, or with a word above many numbers, is read both ways, since there is no second pass.
    undecided = [column.name for column in columns if column.kind == "unknown" or column.share_of_numbers > 0]
    schema = resolve_schema(source, options, dict.fromkeys(undecided, "number"), run.is_array)
    others = (column.name for column in schema.metadata.columns if column.kind == "number")
    numbers = tuple(dict.fromkeys((*schema.numeric_variables, *others)))
    texts = tuple(column.name for column in columns if column.kind not in ("number", "nested"))
    counts, filtered, failure = _read(run, source, schema, numbers, texts)

    rows = counts.columns.rows
    present = dict(zip(numbers, rows - counts.numbers.missing))
    kinds: dict[str, Kind] = {}
    for name in undecided:
        filled = rows - counts.texts[name].missing
        kinds[name] = "empty" if not filled else "number" if 2 * present[name] > filled else "text"
    variables_read = schema.variables
    schema = resolve_schema(source, options, kinds, run.is_array)
    statistics = counts.columns.subset(positions_of(schema.variables, variables_read))
    schema, statistics = _without_unusable(_with_all_words(schema, counts), statistics, counts.inspection, options)

    findings, evidence = run_checks(Evidence.of(schema, options, counts.inspection, statistics, run.is_array))
    findings = [*run.warnings, *findings, *failure, *source.metadata.unmatched_warnings(filtered)]
    if not has_final_finding(findings, options):
        findings += (*exclusion_warnings(schema), *_incomplete_rows(evidence))
    if not schema.variables and not any(finding.code == "numbers-as-text" for finding in findings):
        findings.append(Finding("no-variables", str(no_variables_error(schema.metadata, schema.excluded)), stops=True))
    # The findings are the result, so they are not repeated as warnings.
    run.warnings.warnings.clear()
    findings = [finding for finding in findings if finding.code not in options.allow]
    if options.strict:
        run.warnings.add(findings)
    lines = list(describe_columns(schema, rows, numbers, counts.numbers, counts.texts))
    return report_inspection(schema, options, findings, lines, rows, filtered.rows, counts.numbers.limit)


def _read(
    run: Run, source: Source, schema: Schema, numbers: tuple[str, ...], texts: tuple[str, ...]
) -> tuple[_Counts, FilterCounts, list[Finding]]:
    """Return the counts of one pass and those of --where, with a finding for any fault that ended the pass early."""
    # Transforms and weights are left to a fit, since a value that they refuse would end the pass.
    plain = Schema(
        variables=schema.variables,
        one_hot=schema.one_hot,
        target=schema.target,
        target_kind=None if schema.target is None else "classes",
        numeric_categories=schema.numeric_categories,
        excluded=dict.fromkeys(texts, "text"),
        metadata=source.metadata,
    )
    inspected = InspectedColumns.of(plain)
    request = replace(plain.request(dict.fromkeys((*texts, *inspected.names))), numbers=numbers, tolerant=True)
    work = partial(_count_batch, plain.compact(), run.options, inspected, distinct_limit(len(source.metadata.columns)))
    counts = None
    filtered: list[FilterCounts] = []
    failure = []
    try:
        for part in subtotals(source, request, work, run.executor, "Reading", filtered.append):
            counts = counts + part if counts else part
    except DataError as error:
        if counts is None:
            raise
        finding = error.finding if isinstance(error, UnreadableText) else Finding("bad-line", str(error), stops=True)
        failure.append(replace(finding, message=f"{finding.message} The rows from about there on were not inspected."))
    if counts is None:
        raise source.metadata.no_rows_error()
    return counts, sum(filtered, FilterCounts()), failure


def _count_batch(schema: Schema, options: Options, inspected: InspectedColumns, limit: int, batch: Batch) -> _Counts:
    """Return the statistics, the row sample and the counts of distinct values for one batch.

    The batch's numeric columns are the schema's variables, followed by the numeric columns that are left out.
    """
    rows = schema.rows(batch)
    columns = ColumnStatistics.of(batch, rows, schema, options)
    texts = ByKey({name: TextCounts.of(cells, limit) for name, cells in batch.texts.items()})
    inspection = Inspection.of(batch, rows, columns, schema, inspected)
    return _Counts(columns, inspection, NumberCounts.of(batch.values, limit), texts)


def _with_all_words(schema: Schema, counts: _Counts) -> Schema:
    """Return the schema in which each column of answers has the words of all its rows, and not only of the first."""
    missing = schema.metadata.style.missing
    columns = []
    for column in schema.metadata.columns:
        if column.words:
            later = (word for word in counts.texts[column.name].distinct if word.lower() not in missing)
            words = tuple(dict.fromkeys((*column.words, *later)))
            column = replace(column, words=words if len(words) <= MAX_WORDS else ())
        columns.append(column)
    return replace(schema, metadata=replace(schema.metadata, columns=tuple(columns)))


def _without_unusable(
    schema: Schema, columns: ColumnStatistics, inspection: Inspection, options: Options
) -> tuple[Schema, ColumnStatistics]:
    """Return the schema and the statistics without the variables that are constant, empty or over --max-missing."""
    reasons = {} if schema.inputs else {schema.variables[at]: "constant" for at in np.flatnonzero(columns.are_constant)}
    reasons |= {schema.variables[at]: "empty" for at in np.flatnonzero(columns.present == 0)}
    # Cells that could not be read may yet be numbers.
    unread = {cells.column for cells in inspection.all_bad_cells if cells.fault != "text"}
    reasons = {name: reason for name, reason in reasons.items() if name not in unread}
    narrower = schema.without(reasons | over_max_missing(schema.variables, columns, options))
    return narrower, columns.subset(positions_of(narrower.variables, schema.variables))


def _incomplete_rows(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding if rows lack values once the other remedies are applied, and --missing is not given."""
    names = evidence.names_where(evidence.missing > 0)
    if names and evidence.options.missing is None:
        share = np.isnan(evidence.values[:, evidence.missing > 0]).any(axis=1).mean()
        remedy = Setting("missing", "mean" if share > 0.5 else "drop")
        message = (
            f"{f'About {share:.0%}' if share >= 0.01 else 'Under 1%'} of the rows lack a value, most often of "
            f"{describe_missing(evidence.names, evidence.missing)}. A fit leaves those rows out, which --missing drop "
            "accepts. To keep them, use --missing mean, or leave variables out with --max-missing."
        )
        yield Finding("missing-rows", message, names, (remedy,))
