"""dimred apply"""

from collections.abc import Iterator
from dataclasses import replace

from dimred_cli.commands.inputs import Run
from dimred_cli.commands.scoring import (
    approximation_warnings,
    columns_to_associate,
    counts_outliers,
    figure_sampler,
    row_identifier,
    row_table_writer,
    screening_tables,
    tables_of_score_statistics,
)
from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.options import Options
from dimred_cli.core.result import Result
from dimred_cli.core.text import counted, listing, named, quoted, suggestion
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.model.evaluation import Classifier
from dimred_cli.model.model import LdaModel, Model, PcaModel
from dimred_cli.model.scoring import Scorer, ScoreStatistics, score_rows
from dimred_cli.readers.selection import Selector
from dimred_cli.readers.source import Metadata
from dimred_cli.report.apply import DriftFindings, report_apply
from dimred_cli.report.sections import check_confusion_size
from dimred_cli.summary.labels import has_numeric_labels
from dimred_cli.summary.one_hot import unseen_category_warnings
from dimred_cli.summary.preprocessing import Preprocessor
from dimred_cli.summary.roles import passthrough_columns
from dimred_cli.summary.schema import Schema
from dimred_cli.summary.statistics import describe_missing

# Among more columns than this, the nearest name is more likely chance than a slip.
_MAX_TO_SUGGEST_FROM = 50


def run(run: Run) -> Result:
    """Score new rows with a saved model, check them for outliers and drift if that is requested, and report."""
    options, requested, model = run.options, run.requested, run.model
    assert model and run.source
    checks_drift = requested.checks_drift and "drift" not in run.unavailable
    if options.max_shift != Options.max_shift and not checks_drift:
        raise UsageError("--max-shift sets the check for drift. Add --fail-on-drift or --table drift, or leave it out.")
    if options.alpha:
        if not isinstance(model, PcaModel):
            raise UsageError("--alpha sets the limits for outliers, which only a pca model has. Leave it out.")
        model = replace(model, alpha=options.alpha)
    run.warnings.check_findings()
    _check_columns(model, run.metadata, options.transpose)

    preprocessor = _preprocessor_for_new_rows(model, options)
    schema = _schema_for_new_rows(run, model)
    if not preprocessor.imputes:
        schema = replace(schema, input_fill=())
    scorer = Scorer(
        model=model,
        schema=schema,
        preprocessor=preprocessor,
        counts_outliers=counts_outliers(requested, model),
        classifier=Classifier(model) if isinstance(model, LdaModel) and schema.target_kind else None,
        sampler=figure_sampler(run, model),
        association_columns=columns_to_associate(run, model),
        describes=requested.describes_variables,
        rows_are_new=True,
        ranks_rows=requested.ranks_rows,
        describes_scales="scale-statistics" in requested.tables,
        identifier=row_identifier(run, schema),
    )
    run.warnings.add(approximation_warnings(model, requested))
    if isinstance(model, PcaModel) and scorer.counts_outliers:
        run.warnings.add(_limit_warnings(model))
    run.warnings.check_strict()
    scored = score_rows(run.source, replace(scorer, checks_drift=checks_drift), run.sinks, run.executor)
    run.warnings.add(scored.warnings)
    if not options.missing:
        run.warnings.add(unseen_category_warnings(scored.unseen_categories, run.metadata.name))

    drift = None
    if isinstance(model, PcaModel) and checks_drift:
        drift = DriftFindings.of(
            model,
            scored.drift_statistics,
            scored.missing[preprocessor.sources(schema)] / scored.rows,
            scored.rows,
            options.max_shift,
        )
    # A variable that has gone missing altogether leaves no row to score, and is then the drift to report.
    reports_empty_variable = drift and drift.count and not scored.scored and not requested.lazy_tables
    if requested.needs_complete_rows and not reports_empty_variable:
        run.warnings.add(_check_scored(model, scored, preprocessor.missing, run.metadata.name))

    result = report_apply(model, run.metadata, scored, requested, drift)
    tables = {**result.tables, **screening_tables(run, schema, scored.column_moments)}
    tables |= tables_of_score_statistics(run, scorer, scored, run.unavailable)
    return replace(result, tables=tables, write_rows=row_table_writer(run, scorer))


def _check_columns(model: Model, metadata: Metadata, transposed: bool) -> None:
    """Raise DataError if the new rows lack a column that the model needs, or have a doubtful decimal mark."""
    names = {column.name for column in metadata.columns}
    needed = model.schema.without_transform().variables
    variables = set(needed)
    if absent := [name for name in (*needed, *model.schema.covariates) if name not in names]:
        others = [column.name for column in metadata.columns if column.name not in variables]
        nearest = suggestion(absent[0], others) if len(others) < _MAX_TO_SUGGEST_FROM else ""
        hint = nearest or " Columns are matched by name."
        if set(model.schema.columns).isdisjoint(absent):
            hint += " If its covariates or categories are in another file, add --labels."
        if metadata.array_width:
            hint += " Those of an array are V1, V2..., so fit the model to an array too."
        elif variables <= set(absent) and not transposed:
            hint += " If the variables are in its rows, add --transpose."
        raise DataError(f"{metadata.name} lacks {named(absent)}, which the model needs.{hint}")
    metadata.require_decimal(model.schema.parsing.decimal, "the data that the model was fitted to")


def _preprocessor_for_new_rows(model: Model, options: Options) -> Preprocessor:
    """Return the model's preprocessor under any given --missing, or raise UsageError if it cannot apply that."""
    fitted = model.preprocessor
    missing = options.missing or fitted.missing
    possible = ["drop", *_imputations(model)]
    if missing not in (*possible, None, "error", "pairwise"):
        needed = "covariances" if missing == "em" else "fill values"
        raise UsageError(
            f"--missing {missing} needs {needed} that only a model fitted with it holds. With this one, use --missing "
            f"{listing(possible, joiner='or')}."
        )
    return replace(fitted, missing=missing)


def _imputations(model: Model) -> list[str]:
    """Return the values of --missing with which a model can score incomplete rows, the best one last."""
    fitted = model.preprocessor
    if model.schema.inputs and not model.schema.input_fill:
        return []
    if fitted.missing == "half-min":
        return ["half-min"]
    return ["mean"] if fitted.covariance is None else ["mean", "em"]


def _schema_for_new_rows(run: Run, model: Model) -> Schema:
    """Return the model's schema for the new rows, with their number style and their columns to pass through.

    Raise DataError if a confusion table is requested, and the rows lack the target or the classes are too many.
    """
    metadata = run.metadata
    target = next((column for column in metadata.columns if column.name == model.schema.target), None)
    is_numeric = False
    if target and isinstance(model, LdaModel):
        check_confusion_size(len(model.classes), run.requested)
        is_numeric = model.numeric_classes
    elif "confusion" in run.requested.tables:
        name = quoted(model.schema.target or "")
        raise DataError(f"The confusion table needs the column {name}, which {metadata.name} lacks.")
    elif target:
        is_numeric = has_numeric_labels(target, metadata.style)
    reads_target = target and (isinstance(model, LdaModel) or run.requested.samples_rows)

    variables = set(model.schema.columns)
    # With one pass only, a column that starts empty may yet hold text.
    extra = [column.name for column in metadata.columns if column.kind == "unknown" and column.name not in variables]
    extra += (*model.schema.categorical, *model.schema.identifiers, *model.schema.one_hot)
    extra += Selector([column.name for column in metadata.columns]).many(run.options.categorical, "--categorical")
    extra += [target.name] if target else []
    schema = replace(
        model.schema,
        target_kind="classes" if reads_target else None,
        numeric_categories=(*model.schema.numeric_categories, *([target.name] if target and is_numeric else [])),
        answer_range=model.scales.declared_range if model.scales else None,
        metadata=metadata,
    )
    return replace(schema.compact(), passthrough=passthrough_columns(metadata.columns, variables, extra, run.options))


def _limit_warnings(model: PcaModel) -> Iterator[AnalysisWarning]:
    """Yield a warning if the model came from too few rows to have a limit of Q."""
    if not model.lacks_limit_of_q:
        return
    remedy = "Fit it on more rows, or, if it came from summaries, on the data files themselves."
    if model.preprocessor.missing in ("pairwise", "em"):
        remedy = "Fit it on more rows, or with --missing mean, whose limit allows for that."
    elif model.shared_limits:
        remedy = "Fit it again and --save it: this release's limit allows for that."
    yield AnalysisWarning(
        "few-rows",
        f"The model has {counted(model.k, 'component')} from only {model.n:,.0f} rows, too few for its eigenvalues "
        f"to give a limit of Q, so rows were judged by T2 alone. {remedy}",
    )


def _check_scored(
    model: Model, scored: ScoreStatistics, missing: str | None, source_name: str
) -> list[AnalysisWarning]:
    """Return warnings of unknown classes and, without --missing, of unscored rows. Raise if no row was scored."""
    where = describe_missing(model.schema.variables, scored.missing)
    policies = _imputations(model)
    fill = (
        f"score them with --missing {policies[-1]}" if policies else "fit the model with --missing mean to score them"
    )
    if not scored.scored and missing == "em":
        raise DataError(f"No row of {source_name} can be scored: none has a value of any of the model's variables.")
    if not scored.scored:
        raise DataError(
            f"No row of {source_name} can be scored: each has a missing value, in {where}. Fill them in, or {fill}."
        )
    warnings = []
    if scored.scored < scored.rows and missing is None:
        message = (
            f"{counted(scored.rows - scored.scored, 'incomplete row')} of {scored.rows:,} got no result; the missing "
            f"values are in {where}. Accept that with --missing drop, or {fill}."
        )
        warnings.append(AnalysisWarning("missing-rows", message))
    if scored.classified and scored.classified.unknown_labels:
        message = (
            f"The model never saw the class {named(scored.classified.unknown_labels)}. Those rows are predicted, but "
            "are not in the accuracy or the confusion table."
        )
        warnings.append(AnalysisWarning("unknown-class", message))
    return warnings
