"""--by: fitting each group from the sums that the first pass kept of it."""

from functools import partial

from dimred_cli.core.options import FitOptions
from dimred_cli.core.result import Result
from dimred_cli.methods.groups import Comparison, Refit, compare_groups
from dimred_cli.pipeline.job import Job
from dimred_cli.report.groups import with_groups
from dimred_cli.summary.reading.summarising import Reading, summary_of_group


def fit_groups(job: Job[FitOptions], reading: Reading | None, refit: Refit) -> Comparison | None:
    if not reading or not reading.summary.groups:
        return None
    job.check_strict()
    summary_of = partial(
        summary_of_group, reading.summary, guard=job.plan.budget, allows_constants=refit.allows_constants
    )
    comparison = compare_groups(reading.summary.groups, summary_of, refit)
    job.warn(comparison.warnings())
    return comparison


def present_groups(result: Result, reading: Reading | None, comparison: Comparison | None) -> Result:
    if not comparison:
        return result
    assert reading and reading.roles.by
    return with_groups(result, comparison, reading.roles.by.value_labels)
