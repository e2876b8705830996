"""lda --cv: splitting the rows, and fitting without each part."""

from dataclasses import replace

from dimred_cli.core.errors import DataError
from dimred_cli.core.options import FitOptions
from dimred_cli.methods.lda.fit import LdaFit
from dimred_cli.methods.lda.validation import Refitted, Updated
from dimred_cli.models.scoring.classifier import HeldOut
from dimred_cli.pipeline.job import Job
from dimred_cli.summary.reading.summarising import Reading, balance_folds


def held_out_fits(job: Job[FitOptions], reading: Reading, fit: LdaFit) -> tuple[HeldOut, int | None]:
    """Also the number of folds that have rows, which is None where one row or group is left out at a time."""
    asked = job.plan.needs.fold_count
    group = reading.roles.group
    if asked is None and group is None and Updated.suits(fit):
        return Updated.of(fit), None
    partition = replace(reading.summary, folds={"labelled": balance_folds(reading, "labelled")}).partition("labelled")
    possible = partition.folds.count
    if asked and possible != asked:
        units = f"values of {group.name}" if group else "usable rows"
        raise DataError(f"--cv {asked} is too many folds for {possible} {units}. Use --cv {possible} or loo.")
    model = fit.model
    job.plan.budget.before_fold_models(
        len(partition.parts), (len(model.variables) + len(model.classes)) * (model.k + 2)
    )
    return Refitted.of(fit, partition, job.engine), len(partition.parts) if asked else None
