"""Scoring a job's rows: those that were just fitted, or new ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from dimred_cli.core.errors import DataError
from dimred_cli.core.options import InputOptions
from dimred_cli.core.outputs import ROW_FIGURES, RequestedOutputs
from dimred_cli.core.text import quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.model.evaluation import Classifier
from dimred_cli.model.model import ONLY_LEADING, LdaModel, Model, PcaModel
from dimred_cli.model.scoring import Scorer, ScoreStatistics, score_rows
from dimred_cli.pipeline.job import NO_COMPLETE_ROW, Job, RowTables
from dimred_cli.pipeline.steps.apply_checks import check_policy
from dimred_cli.pipeline.steps.describing import associator_for, sampler_for
from dimred_cli.readers.selection import Selector
from dimred_cli.report.sections import check_confusion_size
from dimred_cli.rows.carrying import passthrough_columns
from dimred_cli.rows.intake import Intake
from dimred_cli.rows.labels import LabelColumn
from dimred_cli.summary.missing import POLICIES
from dimred_cli.summary.reading.summarising import Reading


@dataclass(frozen=True)
class Scored:
    # None where nothing called for a pass.
    score_stats: ScoreStatistics | None = None
    rows: RowTables | None = None


def score(job: Job[InputOptions], scorer: Scorer) -> ScoreStatistics:
    return score_rows(job.source, scorer, job.task.sinks, job.executor)


def score_fitted_rows(
    job: Job[InputOptions],
    reading: Reading | None,
    model: Model | None,
    classifier: Classifier | None = None,
    wider: Model | None = None,
) -> Scored:
    """A published matrix has no model, and a summary no rows. `wider` has further axes, for figures only."""
    if reading is None or model is None or job.plan.needs.no_rows:
        return Scored()
    recipe = reading.summary.recipe
    classes = recipe.intake.classes
    if classes is None and reading.roles.target and job.requested.samples_rows:
        classes = LabelColumn.of(reading.roles.target, job.source.metadata.style)
    scorer = Scorer(
        model=model,
        intake=replace(recipe.intake, classes=classes, outcome=None),
        passthrough=reading.roles.passthrough,
        missing=recipe.missing,
        counts_outliers=_counts_outliers(job, model),
        classifier=classifier,
        sampler=sampler_for(job, model, wider),
        associator=associator_for(job, model, reading.summary),
    )
    unavailable = _unavailable_tables(model)
    if "scale-scores" in unavailable and "scale-scores" in job.requested.tables:
        raise DataError(f"The scale-scores table is not available: {unavailable['scale-scores']}.")
    if not _has_rows_to_score(reading):
        return _score_scales_only(job, replace(scorer, counts_outliers=False, sampler=None, associator=None))
    job.warn(approximation_warnings(model, job.requested))
    job.check_strict()
    score_stats = score(job, scorer) if job.task.sinks or scorer.tallies else None
    return Scored(score_stats, replace(job.row_tables(replace(scorer, associator=None)), unavailable=unavailable))


def _unavailable_tables(model: Model) -> dict[str, str]:
    """Return the row tables that this fitted model cannot give, each with the reason."""
    if isinstance(model, PcaModel) and model.truncated:
        return {"outliers": ONLY_LEADING}
    if model.scales and model.scales.refusal:
        return {"scale-scores": model.scales.refusal}
    return {}


def _counts_outliers(job: Job[InputOptions], model: Model) -> bool:
    """Return whether the scoring pass should count outliers, which needs a PCA model that has limits."""
    return job.requested.counts_outliers and isinstance(model, PcaModel) and model.has_limits


def _has_rows_to_score(reading: Reading) -> bool:
    census = reading.summary.census
    return not reading.summary.recipe.missing.is_pairwise or census.incomplete < census.represented


def _scored_tables(model: Model) -> set[str]:
    """Scale scores come from the answers themselves."""
    return set(model.row_tables) - {"scale-scores"}


def _score_scales_only(job: Job[InputOptions], scorer: Scorer) -> Scored:
    """Other tables are refused if they were named. What --out and --html would add is merely skipped."""
    requested = job.requested
    unavailable = _scored_tables(scorer.model)
    if (
        requested.tables & unavailable
        or requested.figures & ROW_FIGURES
        or requested.outlier_count
        or requested.names_associations
    ):
        ways = "mean or em" if "em" in job.plan.ways_to_keep_gaps else "mean"
        raise DataError(f"{job.source.metadata.name}: {NO_COMPLETE_ROW}. Use --missing {ways} to score them.")
    if sinks := [(name, sink) for name, sink in job.task.sinks if name not in unavailable]:
        job.check_strict()
        score_rows(job.source, scorer, sinks, job.executor)
    reasons = dict.fromkeys(unavailable, NO_COMPLETE_ROW) | _unavailable_tables(scorer.model)
    return Scored(None, replace(job.row_tables(scorer), unavailable=reasons))


def scorer_for_new_rows(job: Job[InputOptions], model: Model) -> Scorer:
    missing = POLICIES[job.options.missing or model.preparation.missing]
    check_policy(model, missing)
    metadata = job.source.metadata
    target = next((column for column in metadata.columns if column.name == model.preparation.target), None)
    classes = None
    classifier = None
    if target and isinstance(model, LdaModel):
        check_confusion_size(len(model.classes), job.requested)
        classes = LabelColumn(target.name, metadata.style if model.numeric_classes else None)
        classifier = Classifier(model)
    elif "confusion" in job.requested.tables:
        name = quoted(model.preparation.target or "")
        raise DataError(f"The confusion table needs the column {name}, which {metadata.name} lacks.")
    elif target and job.requested.samples_rows:
        classes = LabelColumn.of(target, metadata.style)
    answer_range = model.scales.declared_range if model.scales else None
    intake = Intake(
        variables=model.variables,
        transform=model.preparation.transform,
        classes=classes,
        answer_range=answer_range,
        inputs=model.preparation.inputs,
        covariates=model.preparation.covariates(metadata.style),
    )
    variables = set(model.columns)
    # With one pass only, a column that starts empty may yet hold text.
    extra = [column.name for column in metadata.columns if column.kind == "unknown" and column.name not in variables]
    extra += model.preparation.categorical
    extra += Selector([column.name for column in metadata.columns]).many(job.options.categorical, "--categorical")
    if target:
        extra.append(target.name)
    return Scorer(
        model=model,
        intake=intake,
        passthrough=passthrough_columns(metadata.columns, variables, extra, job.options),
        missing=missing,
        counts_outliers=_counts_outliers(job, model),
        classifier=classifier,
        sampler=sampler_for(job, model),
        associator=associator_for(job, model),
        profiles=job.requested.screens,
        rows_are_new=True,
    )


def approximation_warnings(model: Model, requested: RequestedOutputs) -> Iterator[AnalysisWarning]:
    correlation = model.preparation.correlation
    uses_scores = requested.all_tables & _scored_tables(model) or requested.samples_rows or requested.outlier_count
    if correlation != "pearson" and (uses_scores or requested.names_associations or requested.model):
        yield AnalysisWarning(
            "approximate-scores",
            f"The fit used {correlation} correlations, but each score is a weighted sum of the standardised values as "
            "they stand, not of their ranks or of the continuous answers behind them.",
        )
