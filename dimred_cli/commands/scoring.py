"""The pass that scores a run's rows, and the tables that every fit adds to its result."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from dimred_cli.commands.catalogue import COMMANDS
from dimred_cli.commands.inputs import Run
from dimred_cli.core.arrays import Array
from dimred_cli.core.compatibility import NO_OTHER_COLUMN, policies_that_keep_rows
from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.limits import MAX_JUDGED_COLUMNS
from dimred_cli.core.options import Options
from dimred_cli.core.outputs import ROW_FIGURES, SCALE_TABLES, SCREENING, RequestedOutputs
from dimred_cli.core.result import Result, RowSink, Tables
from dimred_cli.core.table import Table
from dimred_cli.core.text import counted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.model.evaluation import AssociationColumns, Classifier, NumberColumn
from dimred_cli.model.model import LdaModel, Model, PcaModel
from dimred_cli.model.sampling import PlotSettings, Sampler
from dimred_cli.model.scoring import Scorer, ScoreStatistics, score_rows
from dimred_cli.readers.inference import sample_rows
from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.readers.selection import Selector
from dimred_cli.readers.source import Column, Source
from dimred_cli.report.descriptives import scale_statistics_table, screening_table
from dimred_cli.report.rows import extremes_table
from dimred_cli.runtime.executor import open_executor
from dimred_cli.stats.column_moments import ColumnMoments
from dimred_cli.summary.dataset import Dataset
from dimred_cli.summary.identifiers import ROLES
from dimred_cli.summary.labels import LabelColumn, has_numeric_labels
from dimred_cli.summary.memory import require_square
from dimred_cli.summary.one_hot import unseen_category_warnings
from dimred_cli.summary.passes import collect_after_run
from dimred_cli.summary.schema import Schema

_NO_COMPLETE_ROW = "every row has a missing value, and --missing pairwise scores only complete rows"
# The reason for which the reader excludes a column that --labels joined.
_JOINED = "from --labels"
# A column of text with a larger share of numbers than this holds numbers and stray words.
_MOSTLY = 0.5


class Scored(NamedTuple):
    """The outcome of scoring the fitted rows."""

    # None if nothing called for a pass.
    statistics: ScoreStatistics | None = None
    # What scores the rows for a table that is requested after the run. None if there are no rows.
    scorer: Scorer | None = None
    # The row tables that the fit turned out not to give, each with the reason.
    unavailable: Mapping[str, str] = {}


def score_fitted_rows(
    run: Run,
    data: Dataset | None,
    model: Model | None,
    classifier: Classifier | None = None,
    wider: Model | None = None,
) -> Scored:
    """Score the fitted rows if some output needs that, and write the row tables. Summaries and --matrix have no rows.

    `wider` is the model with extra axes that only a figure shows. Raise DataError if an output that is requested by
    name cannot be made, as when no row is complete.
    """
    if run.source is None or data is None or model is None:
        return Scored()
    requested = run.requested
    reads_classes = data.schema.target_kind == "classes" or requested.samples_rows
    schema = replace(data.schema.compact(), passthrough=data.schema.passthrough)
    scorer = Scorer(
        model=model,
        schema=replace(schema, target_kind="classes" if reads_classes else None),
        preprocessor=data.preprocessor,
        counts_outliers=counts_outliers(requested, model),
        classifier=classifier,
        sampler=figure_sampler(run, model, wider),
        association_columns=columns_to_associate(run, model, data),
        ranks_rows=requested.ranks_rows,
        describes_scales=has_scale_scores(model) and (requested.paper or "scale-statistics" in requested.tables),
        describes_items=requested.paper and model.scales is not None,
        identifier=row_identifier(run, data.schema),
    )
    offered = COMMANDS[run.options.command].catalogue.tables
    unavailable = {name: reason for name, reason in model.unavailable_tables().items() if name in offered}
    for name in SCALE_TABLES:
        if name in unavailable and name in requested.tables:
            raise DataError(f"The {name} table is not available: {unavailable[name]}.")

    sinks = run.sinks
    columns = data.summary.columns
    if run.options.missing == "pairwise" and columns.incomplete >= columns.observations:
        _check_no_scores_are_named(run, model)
        unavailable = dict.fromkeys(_tables_of_scores(model), _NO_COMPLETE_ROW) | unavailable
        sinks = [(name, sink) for name, sink in sinks if name not in _tables_of_scores(model)]
        scorer = replace(scorer, counts_outliers=False, sampler=None, association_columns=None, ranks_rows=False)
    else:
        run.warnings.add(approximation_warnings(model, requested))
    run.warnings.check_strict()
    statistics = score_rows(run.source, scorer, sinks, run.executor) if sinks or scorer.has_statistics else None
    run.warnings.add(unseen_category_warnings(statistics.unseen_categories if statistics else (), run.metadata.name))
    return Scored(statistics, scorer, unavailable)


def complete_result(result: Result, run: Run, data: Dataset | None, model: Model | None, scored: Scored) -> Result:
    """Return a fit's result with its model, its row tables, and the tables that describe each variable."""
    p = result.summary["p"]
    assert isinstance(p, int)
    tables = dict(result.tables)
    for name in COMMANDS[run.options.command].catalogue.square:
        tables[name] = partial(_square_table, result.tables[name], p)
    if data:
        tables |= screening_tables(run, data.schema, data.summary.statistics.columns)
    if scored.scorer:
        tables |= tables_of_score_statistics(run, scored.scorer, scored.statistics, scored.unavailable)
    return replace(
        result,
        tables=tables,
        model=model,
        model_text=partial(_model_text, model) if model else None,
        write_rows=row_table_writer(run, scored.scorer) if scored.scorer else None,
        unavailable=scored.unavailable,
    )


def screening_tables(run: Run, schema: Schema, columns: ColumnMoments | None) -> Tables:
    """Return the functions that make the `descriptives` and `frequencies` tables.

    Each takes a pass of its own unless `columns` has the counts of the values.
    """
    source = None if columns and columns.value_counts is not None else run.source
    return {name: partial(_screening_table, name, schema, columns, source, run.options) for name in SCREENING}


def tables_of_score_statistics(
    run: Run, scorer: Scorer, statistics: ScoreStatistics | None, unavailable: Collection[str]
) -> Tables:
    """Return the functions that make `extremes` and `scale-statistics`. In Python each takes a pass when it is used."""
    assert run.source
    makers = {"extremes": partial(extremes_table, scorer.model.axis_names)}
    if scales := scorer.model.scales:
        makers["scale-statistics"] = partial(scale_statistics_table, scales.names, bool(scorer.schema.sampling_weights))
    if not run.requested.lazy_tables:
        named = run.requested.tables if statistics else ()
        return {name: partial(make, statistics) for name, make in makers.items() if name in named}
    scorer = replace(scorer, association_columns=None, ranks_rows=True, describes_scales=has_scale_scores(scorer.model))
    return {
        name: partial(_table_of_new_pass, make, run.source, scorer, run.options)
        for name, make in makers.items()
        if name not in unavailable
    }


def row_table_writer(run: Run, scorer: Scorer) -> Callable[[str, RowSink[Any]], Array | slice]:
    """Return the function that writes a row table after the run, in a pass of its own."""
    assert run.source
    return partial(_write_row_table, run.source, replace(scorer, association_columns=None), run.options)


def counts_outliers(requested: RequestedOutputs, model: Model) -> bool:
    """Return whether the scoring pass should count outliers, which needs a PCA model that has limits."""
    return requested.counts_outliers and isinstance(model, PcaModel) and model.has_limits


def has_scale_scores(model: Model) -> bool:
    """Return whether the model has the keys of scales whose items share a unit."""
    return model.scales is not None and not model.scales.unavailable_reason


def row_identifier(run: Run, schema: Schema) -> str | None:
    """Return the column that names the rows in figures, on a page and in `extremes`, or None if none is needed or fits.

    It is that of --point-labels, or else an identifier, or else a column of text whose first cells all differ. An
    identifier that merely counts the rows comes last.
    """
    requested = run.requested
    columns = run.metadata.columns
    if requested.point_labels:
        return Selector([column.name for column in columns]).one(requested.point_labels, "--point-labels")
    if not (run.source and (requested.samples_rows or requested.ranks_rows or requested.lazy_tables)):
        return None
    reasons = {column.name: column.exclusion_reason or schema.excluded.get(column.name, "") for column in columns}
    identifiers = [name for name, reason in reasons.items() if ROLES.get(reason) == "identifier"]
    texts = [column.name for column in columns[:MAX_JUDGED_COLUMNS] if column.kind == "text" and not column.words]
    cells = run.source.first_cells(list(dict.fromkeys(identifiers + texts)), sample_rows(len(columns)))
    counters = [name for name in identifiers if _counts_rows(cells.get(name, []))]
    distinct = [name for name in texts if (own := cells.get(name)) and all(own) and len(set(own)) == len(own)]
    return next(iter([*(name for name in identifiers if name not in counters), *distinct, *counters]), None)


def approximation_warnings(model: Model, requested: RequestedOutputs) -> Iterator[AnalysisWarning]:
    """Yield a warning if scores are used although the model was fitted to Spearman or polychoric correlations."""
    correlation = model.preprocessor.correlation
    shows_scores = requested.all_tables & _tables_of_scores(model) or requested.samples_rows
    rests_on_scores = requested.fail_on_outliers or requested.names_associations or requested.model
    if correlation != "pearson" and (shows_scores or rests_on_scores):
        yield AnalysisWarning(
            "approximate-scores",
            f"The fit used {correlation} correlations, but each score is a weighted sum of the standardised values as "
            "they stand, not of their ranks or of the continuous answers behind them.",
        )


def figure_sampler(run: Run, model: Model, wider: Model | None = None) -> Sampler | None:
    """Return the sampler of scored rows for figures, or None if no figure needs one.

    `wider` is the model with extra components that only a figure shows. Raise UsageError if --axes goes beyond those.
    """
    requested = run.requested
    if not requested.samples_rows:
        return None
    available = (wider or model).k
    if requested.axes and max(requested.axes) > available:
        first, second = requested.axes
        remedy = "Leave --axes out" if available == 1 else f"Choose among 1 to {available}"
        raise UsageError(
            f"--axes {first},{second} cannot be drawn from {counted(available, 'axis', 'axes')}. {remedy}."
        )
    axes = tuple(number - 1 for number in requested.axes or (1, 2)[:available])
    settings = PlotSettings(axes, model.schema.target in _categorical_columns(run, model), bool(requested.point_labels))
    return Sampler(run.options.seed, settings, wider if max(axes) >= model.k else None)


def columns_to_associate(run: Run, model: Model, data: Dataset | None = None) -> AssociationColumns | None:
    """Return the columns of the `associations` table: the target, categories, and those of --keep and --labels.

    The result is None if the table is not wanted or has no column; the latter raises UsageError if it is requested by
    name. `data` is given for fitted rows.
    """
    if not run.measures_associations:
        return None
    categorical = _categorical_columns(run, model)
    kept = Selector([column.name for column in run.metadata.columns]).many(run.options.keep, "--keep")
    named = {*categorical, *kept, model.schema.target}
    columns = tuple(
        _association_column(run, column, column.name in categorical)
        for column in run.metadata.columns
        if (column.name in named or column.exclusion_reason == _JOINED) and column.kind != "nested"
    )
    if not columns and run.requested.names_associations:
        raise UsageError(f"associations is not available: {NO_OTHER_COLUMN}.")
    if not columns or data is None:
        return AssociationColumns(columns) if columns else None
    regression = data.preprocessor.regression
    spent = regression.degrees_of_freedom if regression else 0
    return AssociationColumns(columns, bool(data.schema.sampling_weights), spent, run.options.robust)


def _categorical_columns(run: Run, model: Model) -> set[str | None]:
    """Return the columns that the options, the model or the file declare to hold categories."""
    columns = run.metadata.columns
    names: set[str | None] = {*model.schema.categorical}
    names.update(Selector([column.name for column in columns]).many(run.options.categorical, "--categorical"))
    names.update(column.name for column in columns if column.exclusion_reason == "category")
    if model.schema.target and (isinstance(model, LdaModel) or run.options.task == "classify"):
        names.add(model.schema.target)
    return names


def _association_column(run: Run, column: Column, is_categorical: bool) -> LabelColumn | NumberColumn:
    """Return the reader of a column that the scores are related to, as categories or as numbers."""
    style = run.metadata.style
    if is_categorical or not (column.kind == "number" or column.share_of_numbers > _MOSTLY):
        return LabelColumn(column.name, style if has_numeric_labels(column, style) else None)
    if column.exclusion_reason == _JOINED:
        # The second file may write its numbers in another way than the data does.
        style = NumberStyle(run.options.decimal, run.options.thousands, na=style.na)
    return NumberColumn(column.name, style)


def _counts_rows(cells: Sequence[str | None]) -> bool:
    """Return whether a column's first cells are the whole numbers from 0 or from 1, in order."""
    return any(list(cells) == list(map(str, range(first, first + len(cells)))) for first in (0, 1))


def _tables_of_scores(model: Model) -> set[str]:
    """Return the names of the tables that need the model's scores. `scale-scores` needs only the items' values."""
    return {*model.row_tables, "extremes"} - {"scale-scores"}


def _check_no_scores_are_named(run: Run, model: Model) -> None:
    """Raise DataError if an output that needs scores is requested by name, where no row is complete."""
    requested = run.requested
    names_output = requested.tables & _tables_of_scores(model) or requested.figures & ROW_FIGURES
    if names_output or requested.fail_on_outliers or requested.names_associations:
        policies = [policy for policy in policies_that_keep_rows(run.options) if policy != "pairwise"]
        remedy = f"Use --missing {' or '.join(policies)}" if policies else "Use --missing em and no --correlation"
        raise DataError(f"{run.metadata.name}: {_NO_COMPLETE_ROW}. {remedy} to score them.")


def _table_of_new_pass(
    make: Callable[[ScoreStatistics], Table], source: Source, scorer: Scorer, options: Options
) -> Table:
    """Return the table that `make` builds from the statistics of a new scoring pass."""
    with open_executor(options.threads, options.scheduler) as executor:
        return make(score_rows(source, scorer, [], executor))


def _write_row_table(source: Source, scorer: Scorer, options: Options, name: str, sink: RowSink[Any]) -> Array | slice:
    """Write one row table to a sink, in a new pass, and return the positions of the input rows that --where keeps."""
    with open_executor(options.threads, options.scheduler) as executor:
        score_rows(source, scorer, [(name, sink)], executor)
    return source.kept_rows()


def _screening_table(
    name: str, schema: Schema, columns: ColumnMoments | None, source: Source | None, options: Options
) -> Table:
    """Return the `descriptives` or `frequencies` table, from a pass over the source if one is given."""
    if source:
        describe = partial(ColumnMoments.of, order=4, count_values=True)
        columns = collect_after_run(source, schema, options, describe, "Describing")
    assert columns
    return screening_table(name, schema, columns)


def _square_table(make: Callable[[], Table], p: int) -> Table:
    """Return the p × p table that `make` builds, or raise Unavailable if it is past the limit or the memory."""
    require_square(p, "A table of every pair", "Choose fewer with --columns.")
    return make()


def _model_text(model: Model) -> str:
    """Return the text of the model's file. Its module is imported here, since most runs save no model."""
    from dimred_cli.model.file import model_to_text

    return model_to_text(model)
