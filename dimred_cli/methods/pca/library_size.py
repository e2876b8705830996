"""The check that counts' unequal row totals do not decide the first component."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.notices import Notice
from dimred_cli.summary.matrix import Matrix
from dimred_cli.summary.summary import Summary

_FEWEST_VARIABLES = 10
# Counts of genes, species or words differ by orders of magnitude. Test scores and pixels do not.
_RANGE_OF_ABUNDANCE = 10
_UNEQUAL_TOTALS = 3
_CLOSE_CORRELATION = 0.9


def library_size_notices(summary: Summary, matrix: Matrix, eigenvalue: float, axis: Array) -> list[Notice]:
    census = summary.census
    intake = summary.recipe.intake
    if census.totals is None or intake.inputs or intake.covariates or len(axis) < _FEWEST_VARIABLES:
        return []
    least, most = census.totals
    are_abundances = census.high.max() >= _RANGE_OF_ABUNDANCE * np.median(census.high)
    if not (are_abundances and most >= _UNEQUAL_TOTALS * least):
        return []
    # The total is of the transformed values, which rises and falls with that of the counts.
    total = matrix.scale if matrix.divisors is not None else np.ones(len(axis))
    variance = float(total @ matrix.covariance.scatter.times(total[:, None])[:, 0])
    if variance <= 0:
        return []
    correlation = abs(matrix.scale @ axis) * np.sqrt(eigenvalue / variance)
    if correlation < _CLOSE_CORRELATION:
        return []
    message = (
        f"The values look like counts, whose totals run from {least:,.0f} to {most:,.0f}, and the first component is "
        f"little but that total (r = {correlation:.2f}). Use --transform cpm,log1p unless the total is of interest."
    )
    return [Notice("library-size", message)]
