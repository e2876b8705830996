"""The matrix that pca, fa and select-k start from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.stats.linalg import name_order, smoothed
from dimred_cli.stats.scatter import Covariance, Scatter, pareto_scaled


@dataclass(frozen=True)
class Matrix:
    variables: tuple[str, ...]
    covariance: Covariance
    # Of the values as they stand, whatever correlation is analysed.
    raw: Covariance
    # Whether correlations are analysed.
    standardize: bool
    # Such as "Pearson". It is not known of a matrix that was typed in.
    correlation_name: str | None
    warnings: tuple[AnalysisWarning, ...] = ()
    # Under Pareto scaling, what each variable has already been divided by in `covariance`.
    divisors: Array | None = None
    is_smoothed: bool = False
    # Why the chi-square test of a factor model does not hold for this matrix, or None if it holds.
    why_untestable: str | None = None

    @property
    def is_pearson(self) -> bool:
        return self.correlation_name in (None, "Pearson")

    @cached_property
    def by_name(self) -> Array:
        return name_order(self.variables)

    @property
    def scale(self) -> Array:
        """What each variable is divided by before it is analysed."""
        return self.covariance.scale(self.standardize) if self.divisors is None else self.divisors

    def pareto_scaled(self) -> "Matrix":
        covariance, divisors = pareto_scaled(self.covariance)
        return replace(self, covariance=covariance, divisors=divisors)

    def with_less_freedom(self, freedom: int) -> "Matrix":
        """Residuals vary as if they came from fewer rows."""
        own = self.covariance
        return replace(self, covariance=replace(own, n=own.n - freedom, highest_rank=own.highest_rank - freedom))

    def positive_definite(self) -> "Matrix":
        """Smoothed, with a notice, if it has negative eigenvalues, as one that is typed in or made by pairs can."""
        correlation = self.covariance.standardized.matrix
        found = smoothed(correlation)
        if found is None:
            return self
        smooth, lowest = found
        warning = AnalysisWarning(
            "not-positive-definite",
            f"The correlation matrix is not positive definite (its lowest eigenvalue is {lowest:.3g}), so it "
            f"was smoothed, which moved a correlation by up to {np.abs(smooth - correlation).max():.3f}.",
        )
        covariance = self.covariance.with_correlation(Scatter.of_matrix(smooth))
        return replace(
            self,
            covariance=covariance,
            warnings=(*self.warnings, warning),
            is_smoothed=True,
            why_untestable="the chi-square test does not hold for a smoothed matrix",
        )


@dataclass(frozen=True)
class PublishedMatrix:
    """--matrix: all that a paper tells of its rows. A fit takes it in place of a `Summary`."""

    variables: tuple[str, ...]
    # Variables by variables.
    values: Array
    n: int
    # Whether ones stand in place of the reliabilities that were on its diagonal.
    had_reliabilities: bool = False
    warnings: tuple[AnalysisWarning, ...] = ()

    @property
    def holds_correlations(self) -> bool:
        return bool(np.allclose(np.diag(self.values), 1, rtol=1e-9, atol=0))

    def matrix(self, standardize: bool) -> Matrix:
        unknown_means = np.full(len(self.variables), np.nan)
        raw = Covariance(self.n, unknown_means, Scatter.of_matrix(self.values))
        return Matrix(
            self.variables, raw, raw, standardize or self.holds_correlations, None, self.warnings
        ).positive_definite()
