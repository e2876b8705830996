"""Reading a source into a summary. That usually takes one pass."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from dimred_cli.core.compatibility import fold_rules
from dimred_cli.core.errors import DataError
from dimred_cli.core.merging import ByKey, add_both
from dimred_cli.core.options import Options
from dimred_cli.core.text import quoted
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.scan import subtotals
from dimred_cli.readers.source import FilterCounts, Source
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.column_moments import ColumnMoments
from dimred_cli.stats.moments import TooManyClasses
from dimred_cli.stats.rows import Rows, positions_by_key
from dimred_cli.summary import memory
from dimred_cli.summary.folds import FoldAssignment, FoldRows, HashedFolds
from dimred_cli.summary.inspection import InspectedColumns, Inspection
from dimred_cli.summary.memory import NO_TRUNCATION, Truncation
from dimred_cli.summary.passes import InMemoryRows, StreamedRows, chain
from dimred_cli.summary.roles import doubtful_columns, resolve_schema
from dimred_cli.summary.row_steps import with_ranges
from dimred_cli.summary.schema import Schema, forbidden_missing_error
from dimred_cli.summary.selection import chooses_top_first, exclusion_warnings, select_variables
from dimred_cli.summary.statistics import ColumnStatistics, Statistics
from dimred_cli.summary.summary import Summary, check_group_count

# A summary for saving keeps no class means for a numeric target with more distinct values than this.
MAX_NUMERIC_CLASSES = 100
# A table of up to this many values is kept in memory, which spares later passes the reading.
_SMALL_TABLE = 1_000_000
# Imputing in one pass takes a matrix with twice the side, so with more variables than this a second pass is cheaper.
_MAX_IMPUTED_IN_ONE_PASS = 500


@dataclass(frozen=True)
class Reader:
    """A source, with the options and the executor that it is read with."""

    source: Source
    options: Options
    executor: Executor
    # Whether to collect what the `descriptives` and `frequencies` tables need.
    describes: bool = False
    # Whether the rows came from a NumPy array, whose columns have no names of their own.
    is_array: bool = False
    truncation: Truncation = NO_TRUNCATION
    # Given the summary of the rows so far, it says whether the command may read them again, as from a pipe's copy.
    needs_rows: Callable[[Summary], bool] = lambda summary: False

    def summarize(self, schema: Schema) -> Summary:
        """Return the summary of the source, with its warnings, for the variables that `select_variables` keeps.

        Reading ends soon after a bad cell or line. The summary is then of the rows so far, and the caller must look at
        its `inspection.is_unreadable`. Raise DataError for other unusable rows, such as one that --missing error
        forbids. The caller must have called the source's `expect_replay`, which is undone once no pass can follow.
        """
        options = self.options
        columns_only = chooses_top_first(options)
        summary = self.read(schema, columns_only)
        assert summary.inspection
        if not summary.inspection.is_unreadable and (kinds := summary.inspection.corrected_kinds(schema)):
            schema = resolve_schema(self.source, options, kinds, self.is_array)
            if "number" in kinds.values():
                summary = self.read(schema, columns_only)
            else:
                others = {name: getattr(schema, name) for name in ("excluded", "passthrough", "metadata")}
                summary = replace(summary, schema=replace(summary.schema, **others))
        if summary.inspection and summary.inspection.is_unreadable:
            return summary
        if summary.columns.rows < 2 and options.command != "summarize":
            row = "row that passes --where" if schema.metadata.where else "row"
            raise DataError(f"{summary.name} has only one {row}, and a variance needs at least two.")
        summary = select_variables(summary, options, self.read)

        inspection = summary.inspection
        assert inspection
        if options.missing == "error" and inspection.first_missing:
            raise forbidden_missing_error(inspection.first_missing)
        if inspection.first_ungrouped:
            raise DataError(f"{inspection.first_ungrouped} has no value. Every row needs a value for --cv-group.")
        if schema.by is not None and not summary.groups:
            raise DataError(f"--by: no row of {summary.name} has a value of {quoted(schema.by)}. Use another column.")
        parsing = summary.schema.parsing
        extracted = tuple((dict(parsing.extracted) | inspection.first_units).items())
        schema = replace(summary.schema, parsing=replace(parsing, extracted=extracted))
        return replace(summary, schema=schema, warnings=(*summary.warnings, *exclusion_warnings(schema)))

    def read(self, schema: Schema, columns_only: bool = False) -> Summary:
        """Return the summary of exactly these variables. With `columns_only` it has no cross products, as for --top."""
        metadata = self.source.metadata
        # An estimate can be high, and nothing should be refused on that account.
        expected_rows = int((metadata.estimated_rows or 0) * (1 if metadata.rows_are_counted else 0.8))
        try:
            if _lacks_ranges(schema) or (self.options.imputes and len(schema.input_fill) < len(schema.inputs)):
                return self._read_after_measuring(schema, columns_only, expected_rows)
            summary = self._first_pass(schema, columns_only, expected_rows)
            assert summary.inspection
            has_moments = not _imputes_in_second_pass(schema, self.options)
            if columns_only or summary.statistics.variances or has_moments or summary.inspection.is_unreadable:
                return summary
            return self._second_pass(summary)
        except TooManyClasses as error:
            raise DataError(f"{error} It looks continuous or like an identifier; --target needs classes.") from None

    def _read_after_measuring(self, schema: Schema, columns_only: bool, expected_rows: int) -> Summary:
        """Return the summary of the rows, after an extra pass that finds the ranges for --reverse or the fill values.

        If both are needed, the ranges come first, and `read` then calls this again.
        """
        options = self.options
        unprepared = schema.without_transform()
        if _lacks_ranges(schema):
            unprepared = replace(unprepared, reversals=())
        measured = self._first_pass(unprepared, True, expected_rows)
        assert measured.inspection and measured.statistics.columns
        if measured.inspection.is_unreadable:
            return measured
        if _lacks_ranges(schema):
            reversals = with_ranges(
                schema.reversals, measured.variables, measured.statistics.columns, measured.columns.is_rating
            )
            schema = replace(schema, reversals=reversals)
        else:
            schema = schema.with_input_fill(measured.statistics.columns, options.missing)
            schema = replace(schema, keeps_inputs=bool(options.option_holding_rows and measured.columns.missing.any()))
        return self.read(schema, columns_only)

    def _first_pass(self, schema: Schema, columns_only: bool, expected_rows: int) -> Summary:
        """Return the summary from one pass, or raise if memory runs short. Too many rows may restart the pass."""
        options = self.options
        truncation = NO_TRUNCATION if columns_only else self.truncation
        p = len(schema.variables)
        if not columns_only:
            memory.check_before_reading(options, p, expected_rows, truncation)
        only_variances = truncation.is_required(p, expected_rows) or truncation.is_quicker(p, expected_rows)
        plan = _Plan(
            schema=schema.compact(),
            options=options,
            inspected=InspectedColumns.of(schema),
            describes=self.describes,
            columns_only=columns_only,
            only_variances=only_variances,
            folds=() if columns_only else _fold_assignments(schema, options),
            max_rows_in_memory=self._max_rows_in_memory(p, expected_rows, columns_only, only_variances),
        )
        # A pipe is copied until the rows so far prove that nothing can call for another read.
        may_release = not (plan.may_read_again() or truncation.is_required(p, rows=p))
        may_release &= all(column.kind != "unknown" for column in doubtful_columns(schema))

        summary = inspection = None
        rows: InMemoryRows | None = InMemoryRows([], [], self.executor if only_variances else None)
        filtered: list[FilterCounts] = []
        request = replace(schema.request(plan.inspected.names), tolerant=True)
        runs = subtotals(self.source, request, plan.summarize_batch, self.executor, "Reading", filtered.append)
        for run in runs:
            summary = summary + run.summary if summary else run.summary
            inspection = inspection + run.inspection if inspection else run.inspection
            if inspection.is_unreadable:
                runs.close()
                break
            rows_read = summary.columns.rows
            if not only_variances and truncation.is_required(p, _rows_in_scatter(summary, options)):
                # There are more rows than expected, as there are in a pipe.
                runs.close()
                del run, summary, rows
                return self._first_pass(schema, columns_only, rows_read)
            if not columns_only:
                _check_memory(summary, options, truncation)
            rows = rows.with_run(run.rows) if rows and run.rows and rows_read <= plan.max_rows_in_memory else None
            if may_release and _every_variable_varies(summary, options) and not self.needs_rows(summary):
                self.source.release_replay()
                may_release = False
        if summary is None or inspection is None:
            raise schema.metadata.no_rows_error()

        in_all = sum(filtered, FilterCounts())
        return replace(
            summary,
            schema=schema,
            filtered_out=in_all.rows,
            rows=rows or StreamedRows(self.source, schema, self.executor),
            inspection=inspection,
            warnings=tuple(schema.metadata.unmatched_warnings(in_all)),
        )

    def _second_pass(self, summary: Summary) -> Summary:
        """Return the summary with the moments of the imputed rows, computed by reading the rows a second time."""
        columns = summary.statistics.columns
        assert columns and summary.rows
        steps: list[Callable[[Rows], object]] = [
            partial(Rows.filled, fill=summary.schema.fill_values(columns, self.options.missing)),
            partial(Statistics.of, options=self.options),
        ]
        if self.options.command != "lda":
            steps.insert(0, Rows.without_target)
        statistics: Statistics = summary.rows.collect(chain(*steps), "Imputing")
        return replace(summary, statistics=replace(statistics, columns=columns))

    def _max_rows_in_memory(self, p: int, expected_rows: int, columns_only: bool, only_variances: bool) -> float:
        """Return how many rows may be kept for later passes. If there prove to be more, none are kept."""
        if self.options.option_holding_rows and not columns_only:
            return math.inf
        room = self.truncation.room_for_rows(p) if only_variances else _SMALL_TABLE
        return 0 if self.executor.remote or expected_rows * p > room else room / max(p, 1)


@dataclass(frozen=True)
class _BatchResult:
    """What the first pass makes of one batch, or of a run of batches."""

    summary: Summary
    inspection: Inspection
    # The batches themselves, while they have no more than `max_rows` rows.
    rows: list[Rows] | None
    max_rows: float

    def __add__(self, other: "_BatchResult") -> "_BatchResult":
        summary = self.summary + other.summary
        rows = add_both(self.rows, other.rows) if summary.columns.rows <= self.max_rows else None
        return _BatchResult(summary, self.inspection + other.inspection, rows, self.max_rows)


@dataclass(frozen=True)
class _Plan:
    """What one pass computes for each batch. It is sent to the workers."""

    schema: Schema
    options: Options
    inspected: InspectedColumns
    describes: bool
    columns_only: bool
    only_variances: bool
    folds: tuple[FoldAssignment, ...]
    max_rows_in_memory: float

    def may_read_again(self) -> bool:
        """Return whether summarising or preprocessing may need another pass, whatever the rows turn out to be."""
        options = self.options
        by_option = (
            self.columns_only
            or self.folds
            or options.top
            or options.correlation == "polychoric"
            or options.max_missing is not None
        )
        return bool(by_option or self.only_variances or _imputes_in_second_pass(self.schema, options))

    def summarize_batch(self, batch: Batch) -> _BatchResult:
        """Return the summary and the inspection of one batch, and its rows if those may be kept."""
        schema = self.schema
        rows = schema.rows(batch)
        columns = ColumnStatistics.of(batch, rows, schema, self.options)
        target = [schema.target] if schema.target is not None and schema.target_kind == "classes" else []
        spellings = (schema.label_column(name).spellings(batch) for name in (*target, *schema.categorical_variables))
        columns = replace(columns, spellings=frozenset().union(*spellings))
        summary = Summary(
            schema,
            columns,
            self._batch_statistics(replace(rows, inputs=None) if schema.keeps_inputs else rows),
            groups=self._group_summaries(batch, rows) if schema.by is not None and not self.columns_only else ByKey(),
            folds=ByKey({folds.which_rows: HashedFolds.of(rows, folds, self.options) for folds in self.folds}),
        ).without_unused_spellings()
        inspection = Inspection.of(batch, rows, columns, schema, self.inspected, self.options.imputes)
        kept = None
        if self.max_rows_in_memory:
            kept = [rows.packed() if self.only_variances else rows]
        return _BatchResult(summary, inspection, kept, self.max_rows_in_memory)

    def _batch_statistics(self, rows: Rows) -> Statistics:
        """Return the sufficient statistics of one batch, with each variable's own moments if something needs those."""
        options = self.options
        statistics = Statistics.empty(len(self.schema.variables))
        if self.only_variances:
            fitted = rows.with_any_value() if options.imputes else rows.complete()
            variances = ColumnMoments.of(fitted)
            statistics = replace(statistics, variances=variances, columns=variances if options.imputes else None)
        elif self.columns_only or _imputes_in_second_pass(self.schema, options):
            statistics = replace(statistics, columns=ColumnMoments.of(rows))
        elif options.command == "summarize":
            target = self.schema.target
            may_be_continuous = target in self.schema.numeric_categories and target not in self.schema.categorical
            statistics = Statistics.for_saving(rows, options, MAX_NUMERIC_CLASSES if may_be_continuous else None)
        else:
            statistics = Statistics.of(rows if options.command == "lda" else rows.without_target(), options)

        if self.describes and not self.columns_only:
            return replace(statistics, columns=ColumnMoments.of(rows, order=4, count_values=True))
        if statistics.columns is None and (
            options.command == "summarize" or (options.command == "lda" and options.top)
        ):
            return replace(statistics, columns=ColumnMoments.of(rows))
        return statistics

    def _group_summaries(self, batch: Batch, rows: Rows) -> ByKey[str, Summary]:
        """Return the summary of each group of --by in one batch."""
        schema = self.schema
        assert schema.by is not None and rows.groups is not None
        check_group_count(schema, len(rows.group_labels))
        memory.check_groups(self.options, len(rows.group_labels), len(schema.variables), len(rows))
        spellings = schema.label_column(schema.by).spellings(batch)
        groups: ByKey[str, Summary] = ByKey()
        for code, positions in positions_by_key(rows.groups):
            if code < 0:
                continue
            label = rows.group_labels[code]
            own_rows = rows.without_target().at(positions)
            own_batch = replace(batch, values=batch.values.T.take(positions, axis=1).T, totals=None)
            columns = ColumnStatistics.of(own_batch, own_rows, schema, self.options)
            columns = replace(columns, spellings=frozenset(entry for entry in spellings if entry[1] == label))
            groups[label] = Summary(schema, columns, Statistics.of(own_rows, self.options))
        return groups


def _imputes_in_second_pass(schema: Schema, options: Options) -> bool:
    """Return whether the table is so wide that the fill values are found first, and the moments in a second pass."""
    is_wide = len(schema.variables) > _MAX_IMPUTED_IN_ONE_PASS
    return options.imputes and options.command != "summarize" and is_wide and not schema.inputs


def _lacks_ranges(schema: Schema) -> bool:
    """Return whether a pass has yet to find the lowest and the highest answer for --reverse."""
    return any(math.isnan(reversal.low) for reversal in schema.reversals)


def _fold_assignments(schema: Schema, options: Options) -> tuple[FoldAssignment, ...]:
    """Return an assignment of folds for each set of rows that the options cross-validate."""
    rules = ["target"] if options.command == "lda" and options.cv else fold_rules(options)
    which_rows: list[FoldRows] = ["labelled" if rule == "target" else "complete" for rule in rules]
    return tuple(FoldAssignment.by_hash(which, schema, options) for which in which_rows)


def _rows_in_scatter(summary: Summary, options: Options) -> int:
    """Return how many of the rows read so far count towards the cross products, for the checks of memory."""
    if options.keeps_incomplete_rows:
        return summary.columns.rows
    statistics = summary.statistics
    return sum(own.filled(None).moments.rows for own in (statistics, statistics.unlabelled) if own)


def _check_memory(summary: Summary, options: Options, truncation: Truncation) -> None:
    """Raise if the summary of the rows so far needs too much memory."""
    schema = summary.schema
    terms = {term for part in summary.statistics.parts for term in (*part.terms, *part.stratum_terms)}
    for column, count in Counter(column for column, _ in terms).items():
        schema.check_category_count(column, count)
    p = len(schema.variables) + max(len(part.terms) for part in summary.statistics.parts)
    memory.check_while_reading(p, _rows_in_scatter(summary, options), truncation)
    memory.check_held_rows(options, len(schema.columns), summary.columns.rows)
    if summary.folds:
        memory.check_folds(options, p, summary.columns.rows)
    if summary.groups:
        memory.check_groups(options, len(summary.groups), p, summary.columns.rows)
    if options.missing == "em":
        patterns = (part.statistics.patterns for part in (summary, *summary.groups.values()))
        memory.check_em_patterns(sum(part.stored_values for part in patterns if part))


def _every_variable_varies(summary: Summary, options: Options) -> bool:
    """Return whether the rows so far prove that no variable will be excluded, which no further row can undo."""
    if options.command == "summarize":
        return not summary.empty_variables()
    return not summary.constant_or_empty_variables(options) and summary.constant_in_fitted_rows(options) == {}
