"""All that a solver sees of the data, however the matrix was made."""

import sys
from dataclasses import replace
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.moments.scatter import Scatter, nonzero


@frozen
class Covariance:
    # This is the effective number of rows, which weights can make fractional.
    n: float
    means: Array  # p
    # It is already divided by n − 1.
    scatter: Scatter
    highest_rank: int = sys.maxsize
    # Each variable's coarse scale widens the sampling error of its correlations by this much.
    inflation: Array | None = None  # p
    # Under sampling weights, the share of the total weight that each of the heaviest rows has.
    heavy_shares: Array | None = None

    @property
    def equivalent_n(self) -> float:
        """Return the sample size whose Pearson correlations would be as precise as these correlations."""
        if self.inflation is None:
            return self.n
        return max(self.size + 1, self.n / float(np.mean(self.inflation**2)) ** 2)

    @property
    def size(self) -> int:
        return self.scatter.size

    @cached_property
    def deviations(self) -> Array:
        return np.sqrt(self.scatter.diagonal)

    @cached_property
    def standardized(self) -> Scatter:
        return self.scatter.scaled(1 / nonzero(self.deviations))

    @cached_property
    def correlation(self) -> Array:
        matrix = self.standardized.matrix.clip(-1, 1)
        np.fill_diagonal(matrix, 1)
        return matrix

    def scale(self, standardize: bool) -> Array:
        """Return what each variable is divided by before it is analysed."""
        return nonzero(self.deviations) if standardize else np.ones(self.size)

    def with_correlation(self, correlation: Scatter) -> "Covariance":
        """Return the same means and variances with other correlations."""
        return replace(self, scatter=correlation.scaled(self.deviations), highest_rank=sys.maxsize)


def pareto_scaled(covariance: Covariance) -> tuple[Covariance, Array]:
    """Return the covariances once each variable is divided by the root of its deviation, and those p divisors."""
    divisors = np.sqrt(nonzero(covariance.deviations))
    return replace(covariance, scatter=covariance.scatter.scaled(1 / divisors)), divisors
