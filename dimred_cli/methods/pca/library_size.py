"""The check that counts' unequal row totals do not decide the first component."""

from collections.abc import Callable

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


def looks_like_counts(summary: Summary) -> bool:
    """Whether the values could be abundances, in rows whose totals are unequal."""
    census = summary.census
    intake = summary.recipe.intake
    if census.totals is None or intake.inputs or intake.covariates or len(summary.variables) < _FEWEST_VARIABLES:
        return False
    least, most = census.totals
    are_abundances = census.high.max() >= _RANGE_OF_ABUNDANCE * np.median(census.high)
    return bool(are_abundances and most >= _UNEQUAL_TOTALS * least)


def variance_of_total(times: Callable[[Array], Array], scale: Array) -> float:
    """`times` multiplies the covariances of the variables, each divided by its scale, by a block.

    The total is of the transformed values, which rises and falls with that of the counts.
    """
    return float(scale @ times(scale[:, None])[:, 0])


def library_size_notices(
    summary: Summary, matrix: Matrix, eigenvalue: float, axis: Array, variance: float | None
) -> list[Notice]:
    """`variance` is that of the total, if the matrix cannot give it."""
    if summary.census.totals is None or not looks_like_counts(summary):
        return []
    least, most = summary.census.totals
    if variance is None:
        scale = np.ones(len(axis)) if matrix.divisors is None else matrix.divisors
        variance = variance_of_total(matrix.covariance.scatter.times, scale)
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
