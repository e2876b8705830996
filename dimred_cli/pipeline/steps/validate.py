"""lda --cv: splitting the rows, and fitting without each part."""

from dataclasses import replace

from dimred_cli.core.errors import DataError
from dimred_cli.core.options import FitOptions
from dimred_cli.methods.lda import LdaFit
from dimred_cli.methods.lda_validation import Refitted, Updated
from dimred_cli.model.evaluation import HeldOut
from dimred_cli.pipeline.job import Job
from dimred_cli.report.lda import Splitting
from dimred_cli.summary.reading.balancing import balance_folds, leaves_single_rows
from dimred_cli.summary.reading.summarising import Reading


def held_out_fits(job: Job[FitOptions], reading: Reading, fit: LdaFit) -> tuple[HeldOut, Splitting]:
    asked = job.plan.needs.fold_count
    group = reading.roles.group.name if reading.roles.group else None
    single_rows = leaves_single_rows(reading.summary, "labelled")
    if single_rows and Updated.suits(fit):
        return Updated.of(fit), Splitting(None, None)
    partition = replace(reading.summary, folds={"labelled": balance_folds(reading, "labelled")}).partition("labelled")
    folds = len(partition.parts)
    if asked and partition.folds.count != asked:
        raise _too_many_folds(asked, folds, group, reading)
    model = fit.model_for_fitted_rows
    job.plan.budget.before_fold_models(folds, (len(model.variables) + len(model.classes)) * (model.k + 2))
    if not asked and not single_rows and group is None:
        group = "equal rows"
    return Refitted.of(fit, partition, job.executor), Splitting(folds if asked else None, group)


def _too_many_folds(asked: int, possible: int, group: str | None, reading: Reading) -> DataError:
    start = f"--cv {asked} is too many folds for {possible}"
    remedy = f"Use --cv {possible}" if reading.summary.recipe.intake.weights else f"Use --cv {possible} or loo"
    if group is not None:
        return DataError(f"{start} values of {group}. {remedy}.")
    if possible == reading.summary.counts.n:
        return DataError(f"{start} usable rows. {remedy}.")
    if not reading.summary.recipe.intake.weights:
        remedy = "Use --cv loo"
    return DataError(f"{start} distinct rows, since equal rows stay in one fold. {remedy}.")
