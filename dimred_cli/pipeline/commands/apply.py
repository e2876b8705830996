"""dimred apply"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

from dimred_cli.core.errors import UsageError
from dimred_cli.core.flags import COMPARING, Flag, real
from dimred_cli.core.options import InputOptions
from dimred_cli.core.outputs import DRIFT_TABLES, SCREENING, Catalogue
from dimred_cli.pipeline.command import Command, Needs
from dimred_cli.pipeline.commands.shared import needs_pearson

if TYPE_CHECKING:
    from dimred_cli.model.model import Model
    from dimred_cli.pipeline.job import Job, Outcome


@dataclass(frozen=True, kw_only=True)
class ApplyOptions(InputOptions):
    alpha: Annotated[
        float | None, Flag(COMPARING, "Replaces the model's outlier share.", "SHARE", real(0, 1, ends=False))
    ] = None
    max_shift: Annotated[
        float, Flag(COMPARING, "The shift, in deviations, beyond which rows have drifted.", "X", real(0, 100))
    ] = 0.25


def _needs(options: ApplyOptions, model: "Model | None") -> Needs:
    from dimred_cli.model.model import ONLY_LEADING, PcaModel

    offered = model.row_tables if model else ()
    no_table: dict[str, str] = {}
    if "outliers" not in offered:
        no_table |= dict.fromkeys(
            ("reconstruction", "outliers", "contributions", *DRIFT_TABLES), "it needs a pca model"
        )
    elif isinstance(model, PcaModel) and model.truncated:
        no_table |= dict.fromkeys(("outliers", *DRIFT_TABLES), ONLY_LEADING)
    elif model and model.preparation.correlation != "pearson":
        no_table |= dict.fromkeys(("outliers", *DRIFT_TABLES), needs_pearson(model.preparation.correlation))
    if "predictions" not in offered:
        no_table |= dict.fromkeys(("predictions", "confusion"), "it needs an lda model")
    if "scale-scores" not in offered:
        no_table["scale-scores"] = "it needs an fa model"
    elif model and not model.scales:
        no_table["scale-scores"] = "a model of format 1 has no keys, so fit it again and --save it"
    elif model and model.scales and model.scales.refusal:
        no_table["scale-scores"] = model.scales.refusal
    return Needs(summarises=False, no_table=no_table)


def _run(job: "Job[ApplyOptions]") -> "Outcome":
    from dimred_cli.model.model import PcaModel
    from dimred_cli.pipeline.job import Outcome
    from dimred_cli.pipeline.steps.apply_checks import check_columns, check_scored, limit_warnings
    from dimred_cli.pipeline.steps.score import approximation_warnings, score, scorer_for_new_rows
    from dimred_cli.pipeline.steps.screen import screening_tables
    from dimred_cli.report.apply import DriftFindings, present_apply

    model = job.task.model
    assert model
    metadata = job.source.metadata
    watches_drift = job.requested.watches_drift and "drift" not in job.plan.no_table
    if job.options.max_shift != ApplyOptions.max_shift and not watches_drift:
        raise UsageError("--max-shift sets the check for drift. Add --fail-on-drift or --table drift, or leave it out.")
    if job.options.alpha:
        if not isinstance(model, PcaModel):
            raise UsageError("--alpha sets the limits for outliers, which only a pca model has. Leave it out.")
        model = replace(model, alpha=job.options.alpha)
    check_columns(model, metadata, job.options.transpose)
    scorer = scorer_for_new_rows(job, model)
    job.warn(approximation_warnings(model, job.requested))
    if isinstance(model, PcaModel) and scorer.counts_outliers:
        job.warn(limit_warnings(model))
    job.check_strict()
    score_stats = score(job, replace(scorer, watches_drift=watches_drift))
    job.warn(score_stats.warnings)
    drift = None
    if isinstance(model, PcaModel) and watches_drift:
        drift = DriftFindings.of(
            model, score_stats.watched, score_stats.missing / score_stats.rows, score_stats.rows, job.options.max_shift
        )
    # A variable that has gone missing altogether leaves no row to score, and is then the drift to report.
    reports_empty_variable = drift and drift.count and not score_stats.scored and not job.requested.rereads
    if job.requested.needs_whole_rows and not reports_empty_variable:
        job.warn(check_scored(model, score_stats, scorer.missing, metadata.name))
    result = present_apply(model, metadata, score_stats, job.requested, drift)
    return Outcome(
        result,
        rows=job.row_tables(replace(scorer, associator=None)),
        screening=screening_tables(job, scorer.intake, score_stats.profile),
    )


APPLY = Command(
    name="apply",
    purpose="Score new rows with a saved model.",
    examples=(
        "dimred apply model.json new.csv > scores.csv",
        "dimred apply model.json new.csv --predictions predicted.csv",
        "dimred apply model.json today.csv --table outliers=o.csv --fail-on-outliers",
        "dimred apply model.json today.csv --table drift --fail-on-drift",
    ),
    common={
        "scores": "Each row's scores. Unset, to standard output.",
        "predictions": "Each row's class, with a model of lda.",
        "table": "One table, such as outliers, drift or scale-scores.",
        "keep": "More columns to carry into those tables.",
        "fail_on_outliers": "Exit with 3 if a row is an outlier.",
        "fail_on_drift": "Exit with 3 if the rows as a whole have changed.",
        "strict": "Fail on any warning, and write nothing.",
        "quiet": "No report and no progress bar.",
    },
    options=ApplyOptions,
    catalogue=Catalogue(
        small=("confusion",),
        named=(*SCREENING, "associations", *DRIFT_TABLES),
        rows=("scores", "reconstruction", "outliers", "contributions", "predictions", "scale-scores"),
        figures=("scores", "outliers", "associations"),
        saved_as=None,
    ),
    needs=_needs,
    run=_run,
    takes_model=True,
    default_table="scores",
)
