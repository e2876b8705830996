"""dimred apply"""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from dimred_cli.core.flag_values import real
from dimred_cli.core.flags import COMPARING, Flag
from dimred_cli.core.frozen import frozen_with_keywords
from dimred_cli.core.options import InputOptions
from dimred_cli.core.results.catalogue import SCREENING, Catalogue
from dimred_cli.pipeline.command import Command, Needs

if TYPE_CHECKING:
    from dimred_cli.models.model import Model
    from dimred_cli.pipeline.job import Job, Outcome


@frozen_with_keywords
class ApplyOptions(InputOptions):
    alpha: Annotated[
        float | None, Flag(COMPARING, "Replaces the model's outlier share.", "SHARE", real(0, 1, ends=False))
    ] = None
    max_shift: Annotated[
        float, Flag(COMPARING, "The shift, in deviations, beyond which rows have drifted.", "X", real(0, 100))
    ] = 0.25


def _needs(options: ApplyOptions, model: "Model | None") -> Needs:
    from dimred_cli.models.pca import ONLY_LEADING, PcaModel

    offered = model.row_tables if model else ()
    no_table: dict[str, str] = {}
    if "outliers" not in offered:
        no_table |= dict.fromkeys(("reconstruction", "outliers", "contributions", "drift"), "it needs a pca model")
    elif isinstance(model, PcaModel) and model.truncated:
        no_table |= dict.fromkeys(("outliers", "drift"), ONLY_LEADING)
    elif model and model.preparation.correlation != "pearson":
        no_table["drift"] = (
            f"a model of {model.preparation.correlation} correlations does not know how much its scores vary, "
            "so fit it with --correlation pearson"
        )
    if "predictions" not in offered:
        no_table |= dict.fromkeys(("predictions", "confusion"), "it needs an lda model")
    if "scale-scores" not in offered:
        no_table["scale-scores"] = "it needs an fa model"
    elif model and not model.scales:
        no_table["scale-scores"] = "a model of format 1 has no keys, so fit it again and --save it"
    return Needs(summarises=False, no_table=no_table)


def _run(job: "Job[ApplyOptions]") -> "Outcome":
    from dimred_cli.methods.apply import checks
    from dimred_cli.methods.apply.drift import DriftFindings
    from dimred_cli.methods.apply.report import present_apply
    from dimred_cli.models.pca import PcaModel
    from dimred_cli.pipeline.job import Outcome
    from dimred_cli.pipeline.steps.score import approximation_notices, score, scorer_for_new_rows
    from dimred_cli.pipeline.steps.screen import screening_tables

    model = job.task.model
    assert model
    outline = job.source.outline
    if isinstance(model, PcaModel) and job.options.alpha:
        model = replace(model, alpha=job.options.alpha)
    checks.check_columns(model, outline, job.options.transpose)
    scorer = scorer_for_new_rows(job, model)
    job.warn(approximation_notices(model, job.wanted))
    if isinstance(model, PcaModel) and scorer.counts_outliers:
        job.warn(checks.limit_notices(model))
    job.check_strict()
    watches_drift = job.wanted.watches_drift and "drift" not in job.plan.no_table
    tally = score(job, replace(scorer, watches_drift=watches_drift))
    job.warn(tally.notices)
    if job.wanted.needs_whole_rows:
        job.warn(checks.check_scored(model, tally, scorer.missing, outline.name))
    drift = None
    if isinstance(model, PcaModel) and tally.watched:
        drift = DriftFindings.of(model, tally.watched, job.options.max_shift)
    result = present_apply(model, outline, tally, job.wanted, drift)
    return Outcome(
        result,
        rows=job.row_tables(replace(scorer, associator=None)),
        screening=screening_tables(job, scorer.intake, tally.profile),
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
        named=(*SCREENING, "associations", "drift"),
        rows=("scores", "reconstruction", "outliers", "contributions", "predictions", "scale-scores"),
        figures=("scores", "outliers", "associations"),
        saved_as=None,
    ),
    needs=_needs,
    run=_run,
    takes_model=True,
    default_table="scores",
)
