"""The covariance or correlation matrix that pca, fa and select-k analyse."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.options import Options
from dimred_cli.core.phrases import Phrase, phrase
from dimred_cli.core.text import counted, listing
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.runtime.process import require_memory
from dimred_cli.stats.correlation import MAX_LEVELS, Levels, latent_correlations, spearman
from dimred_cli.stats.linalg import name_order, smooth_correlation
from dimred_cli.stats.rows import stacked
from dimred_cli.stats.scatter import Covariance, Scatter
from dimred_cli.summary.passes import InMemoryRows, RowSet, chain
from dimred_cli.summary.preprocessing import Preprocessor
from dimred_cli.summary.scaling import SCALINGS, variable_scales


@dataclass(frozen=True)
class Matrix:
    """The covariances that are analysed, with how they were made."""

    variables: tuple[str, ...]
    covariance: Covariance
    # The Pearson covariances of the preprocessed values before any scaling, whatever kind of correlation is analysed.
    pearson: Covariance
    # Whether the correlations are analysed, and not the covariances.
    standardize: bool
    # Such as "Pearson". It is None for a published matrix and for a robust one.
    correlation_name: str | None
    warnings: tuple[AnalysisWarning, ...] = ()
    # Under a scaling such as --pareto: the matrix's name, and what each variable has been divided by in `covariance`.
    scaling_name: Phrase | None = None
    divisors: Array | None = None
    is_smoothed: bool = False
    # Why the chi-square test of a factor model does not hold for this matrix, or None if it holds.
    why_untestable: Phrase | None = None

    @property
    def is_pearson(self) -> bool:
        """Return whether the matrix is not known to be Spearman or polychoric. A robust or published one counts."""
        return self.correlation_name in (None, "Pearson")

    @cached_property
    def by_name(self) -> Array:
        """Return the positions of the variables in the order of their names, by which ties are broken."""
        return name_order(self.variables)

    @property
    def scale(self) -> Array:
        """Return what each variable is divided by before it is analysed."""
        return self.covariance.scale(self.standardize) if self.divisors is None else self.divisors

    def with_scaling(self, options: Options) -> "Matrix":
        """Return the matrix under a scaling such as --pareto. A matrix that is to be standardised is left as it is."""
        if self.standardize or not options.scaling:
            return self
        divisors = variable_scales(self.covariance, self.variables, options, standardize=False)
        covariance = self.covariance.divided_by(divisors)
        return replace(
            self, covariance=covariance, scaling_name=SCALINGS[options.scaling].matrix_name, divisors=divisors
        )

    def positive_definite(self) -> "Matrix":
        """Return the matrix, smoothed and with a warning if it has negative eigenvalues, as one made by pairs can."""
        correlation = self.covariance.standardized.matrix
        found = smooth_correlation(correlation)
        if found is None:
            return self
        smooth, lowest = found
        warning = AnalysisWarning(
            "not-positive-definite",
            f"The correlation matrix is not positive definite (its lowest eigenvalue is {lowest:.3g}), so it "
            f"was smoothed, which moved a correlation by up to {np.abs(smooth - correlation).max():.3f}.",
        )
        return replace(
            self,
            covariance=self.covariance.with_correlation(Scatter.of_matrix(smooth)),
            warnings=(*self.warnings, warning),
            is_smoothed=True,
            why_untestable=phrase("the chi-square test does not hold for a smoothed matrix"),
        )


def with_spearman(matrix: Matrix, rows: RowSet, preprocessor: Preprocessor) -> Matrix:
    """Return the matrix with Spearman's correlations in place of Pearson's. The means and variances stay."""
    assert isinstance(rows, InMemoryRows)
    ranked = matrix.covariance.with_correlation(spearman(stacked(list(map(preprocessor.fitted_rows, rows.batches)))))
    covariance = replace(ranked, highest_rank=matrix.covariance.highest_rank)
    return replace(matrix, covariance=covariance, correlation_name="Spearman")


def with_polychoric(matrix: Matrix, rows: RowSet, preprocessor: Preprocessor) -> Matrix:
    """Return the matrix with polychoric correlations in place of Pearson's, which takes two passes over the rows.

    A variable with over `MAX_LEVELS` values counts as continuous. Raise DataError if every variable does.
    """
    levels: Levels = rows.collect(chain(preprocessor.fitted_rows, Levels.of), "Finding categories")
    if not len(levels.items):
        raise DataError(
            f"Every variable has more than {MAX_LEVELS} values, so none is a rating scale. "
            "Leave out --correlation polychoric, or use spearman."
        )
    categories = max(len(levels.values[item]) for item in levels.items)
    side = categories * len(levels.items)
    require_memory(10 * side**2, "Cross-tabulating every pair", "Choose fewer with --columns.")
    tables = rows.collect(chain(preprocessor.fitted_rows, partial(Levels.tables, levels)), "Cross-tabulating")

    pearson = matrix.covariance
    latent = latent_correlations(levels, tables, pearson.correlation, pearson.deviations)
    covariance = replace(pearson.with_correlation(Scatter.of_matrix(latent.correlation)), inflation=latent.inflation)
    name = "tetrachoric" if categories == 2 else "polychoric"
    if len(levels.items) < pearson.size:
        name += " and polyserial"
    warnings = []
    if latent.empty_cells:
        pairs = (f"{matrix.variables[first]} with {matrix.variables[second]}" for first, second in latent.empty_cells)
        message = (
            f"An empty cell was counted as 0.5 in {counted(len(latent.empty_cells), '2 x 2 table')} "
            f"({listing(pairs, 4)}), so those correlations are rough."
        )
        warnings.append(AnalysisWarning("empty-cell", message))
    return replace(matrix, covariance=covariance, correlation_name=name, warnings=tuple(warnings))


# Each kind of --correlation besides Pearson's, with the function that puts it in Pearson's place.
OTHER_CORRELATIONS = {"spearman": with_spearman, "polychoric": with_polychoric}
