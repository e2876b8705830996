"""Summarising a job's source, with the further passes that its rules for k need."""

from dataclasses import dataclass, replace

from dimred_cli.core.errors import Unavailable
from dimred_cli.core.options import FitOptions
from dimred_cli.methods.component_rules import no_answer
from dimred_cli.methods.cross_validation import MAX_TRIED, classification_answer, mistake_counter
from dimred_cli.methods.rules import RuleResult, Support, with_remedies
from dimred_cli.pipeline.budget import Budget
from dimred_cli.pipeline.commands.shared import MatrixOptions
from dimred_cli.pipeline.job import Job
from dimred_cli.pipeline.obstacles import RULE_VIEWS
from dimred_cli.pipeline.plan import Plan
from dimred_cli.pipeline.steps.confounding import confounding_warnings
from dimred_cli.report.data import DataDescription, describe_matrix, describe_rows
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.crossval import Scaling, scaling_for
from dimred_cli.summary.brief import Brief
from dimred_cli.summary.correlations import CORRELATIONS
from dimred_cli.summary.matrix import PublishedMatrix
from dimred_cli.summary.reading.balancing import balance_folds
from dimred_cli.summary.reading.published import read_matrix
from dimred_cli.summary.reading.summarising import Reading, summarise
from dimred_cli.summary.saved.part import SavedSource
from dimred_cli.summary.summary import Summary


@dataclass(frozen=True)
class MatrixData:
    summary: Summary | PublishedMatrix
    support: Support
    description: DataDescription
    # None for a published matrix.
    reading: Reading | None


def summarise_rows(job: Job[FitOptions]) -> Reading:
    if isinstance(job.source, SavedSource):
        from dimred_cli.summary.saved.restoring import restore

        reading = restore(job.source, brief_for(job))
    else:
        reading = summarise(job.source, brief_for(job), job.executor)
    job.warn(reading.warnings)
    return reading


def describe(job: Job[FitOptions], reading: Reading) -> DataDescription:
    described = describe_rows(
        reading.summary, job.source.metadata, reading.roles.left_out, job.options.transpose, reading.filtered_out
    )
    return replace(described, lines=(*described.lines, *reading.remarks))


def summarise_for_matrix(job: Job[MatrixOptions], standardize: bool, pareto: bool = False) -> MatrixData:
    """For pca, fa and select-k. `standardize` says whether their rules work on correlations."""
    answers = {rule: RuleResult(rule, None, reason) for rule, reason in job.plan.no_rule.items()}
    needs_noise_line = "scree" in job.requested.all_figures
    if job.options.matrix:
        published = read_matrix(job.source, brief_for(job), job.options.n or 0)
        job.plan.budget.before_factoring(len(published.variables))
        description = describe_matrix(published, job.source.metadata)
        return MatrixData(published, Support(job.executor, answers, needs_noise_line), description, None)

    reading = summarise_rows(job)
    job.warn(confounding_warnings(job, reading))
    summary = replace(reading.summary, folds={})
    for rule, view in RULE_VIEWS.items():
        if view not in job.plan.folds:
            continue
        try:
            balanced = replace(summary, folds={**summary.folds, view: balance_folds(reading, view)})
            if rule == "cv":
                job.plan.budget.before_fold_matrices(len(balanced.partition(view).parts), len(summary.variables))
            elif summary.recipe.intake.classes:
                answers[rule] = classify_held_out_rows(
                    reading,
                    balanced,
                    scaling_for(standardize, pareto),
                    job.options.max_k,
                    job.plan.budget,
                    job.executor,
                )
            summary = balanced
        except Unavailable as error:
            answers[rule] = no_answer(rule, error)
    return MatrixData(summary, Support(job.executor, answers, needs_noise_line), describe(job, reading), reading)


def classify_held_out_rows(
    reading: Reading, summary: Summary, scaling: Scaling, max_k: int | None, budget: Budget, executor: Executor
) -> RuleResult:
    """The `target` rule for classes, which is the one rule that needs the rows themselves."""
    partition = summary.partition("labelled")
    variables = len(summary.variables)
    most = max_k or MAX_TRIED
    budget.before_fold_models(len(partition.parts), variables * min(most, variables))
    with with_remedies():
        counter = mistake_counter(partition, scaling, most, executor)
    mistakes = reading.rows.collect(counter, "Classifying")
    return classification_answer(mistakes, partition, summary.recipe.target or "")


def brief_for(job: Job[FitOptions]) -> Brief:
    brief = brief_of(job.options, job.plan)
    return replace(brief, profiles=job.requested.screens, checks_for_totals=not job.task.from_array)


def brief_of(options: FitOptions, plan: Plan) -> Brief:
    return Brief(
        options=options,
        correlation=CORRELATIONS[plan.needs.correlation],
        by_class=plan.needs.by_class,
        classifies=plan.needs.classifies,
        folds=plan.folds,
        fold_count=plan.needs.fold_count,
        group=plan.needs.group,
        by=plan.needs.by,
        holds_rows=plan.budget.holder is not None,
        top=plan.needs.top,
        top_in_fit=plan.needs.top_in_fit,
        covariates=plan.needs.covariates,
        answer_range=plan.needs.answer_range,
        rereads=plan.rereads,
        rereads_below=plan.rereads_below if plan.measures_residuals else None,
        ways_to_keep_gaps=plan.ways_to_keep_gaps,
        guard=plan.budget,
    )
