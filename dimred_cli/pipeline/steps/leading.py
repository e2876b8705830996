"""The passes that find the leading components, where the summary has only variances."""

from dataclasses import replace
from itertools import count

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.options import PcaSettings
from dimred_cli.methods.pca import LeadingComponents, analysed_matrix, find_leading
from dimred_cli.pipeline.budget import has_room_for_scatter
from dimred_cli.pipeline.commands.shared import MatrixOptions
from dimred_cli.pipeline.job import Job
from dimred_cli.pipeline.steps.summarise import MatrixData, summarise_for_matrix
from dimred_cli.rows.passes import viewing
from dimred_cli.stats.column_moments import Multiplier, is_far_from_zero
from dimred_cli.stats.krylov import Operator
from dimred_cli.summary.matrix import Matrix
from dimred_cli.summary.reading.summarising import Reading
from dimred_cli.summary.sums import sampling_scale


def summarise_for_pca(job: Job[MatrixOptions], settings: PcaSettings) -> tuple[MatrixData, LeadingComponents | None]:
    """The summary, and the leading components if it cannot give them itself."""
    data = summarise_for_matrix(job, settings.standardize, settings.pareto)
    if data.reading is None or not data.reading.summary.recipe.only_variances:
        return data, None
    job.check_strict()
    budget = job.plan.budget
    k = budget.truncation.k
    assert k
    summary = data.reading.summary
    matrix = analysed_matrix(summary, settings)
    size = len(summary.variables)
    most = min(size, matrix.covariance.highest_rank)
    if k > most:
        raise DataError(f"--k {k} is too large: the data has at most rank {most}. The maximum is {most}.")
    is_shortcut = budget.truncation.is_unseen and has_room_for_scatter(summary.moments.rows, size)
    found = find_leading(_operator(data.reading, matrix), summary, matrix, k, settings.seed, as_exact=is_shortcut)
    if not is_shortcut or (found.solution.converged and found.solution.spectrum.rank == k):
        return data, found
    # The held rows make way for the whole matrix.
    del data
    exact = replace(budget, truncation=replace(budget.truncation, is_unseen=False))
    return summarise_for_pca(replace(job, plan=replace(job.plan, budget=exact)), settings)


def _operator(reading: Reading, matrix: Matrix) -> Operator:
    """Multiplies the analysed matrix by a block, in one pass over the rows."""
    summary = reading.summary
    assert summary.sums.moments
    raw = matrix.raw
    scale = matrix.scale[:, None]
    weight_scale = sampling_scale([summary.sums.moments]) if summary.recipe.has_sampling_weights else 1
    fitted = summary.recipe.missing.counted_rows(summary.sums)
    centres_first = is_far_from_zero(raw.means, raw.deviations)
    passes = count(1)

    def times(block: Array) -> Array:
        multiplier = Multiplier(raw.means, block / scale, centres_first)
        label = f"Finding components, pass {next(passes)}"
        product = reading.rows.collect(viewing(fitted, multiplier.product), label, takes_packed=True)
        return product * (weight_scale / (raw.n - 1) / scale)

    return times
