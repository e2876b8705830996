"""--by: fitting each group from the sums that the first pass kept of it."""

from dimred_cli.core.options import FitOptions
from dimred_cli.core.result import Result
from dimred_cli.methods.groups.comparison import Comparison, compare_groups
from dimred_cli.methods.groups.refits import Refit
from dimred_cli.methods.groups.report import with_groups
from dimred_cli.pipeline.job import Job
from dimred_cli.summary.reading.summarising import Reading


def fit_groups(job: Job[FitOptions], reading: Reading | None, refit: Refit) -> Comparison | None:
    if not reading or not reading.summary.groups:
        return None
    job.check_strict()
    comparison = compare_groups(reading.summary, refit, job.plan.budget)
    job.warn(comparison.notices())
    return comparison


def present_groups(result: Result, reading: Reading | None, comparison: Comparison | None) -> Result:
    if not comparison:
        return result
    assert reading and reading.roles.by
    return with_groups(result, comparison, reading.roles.by.value_labels)
