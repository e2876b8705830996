"""The factors of one matrix at a given k, and all that follows from them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.core.results.table import numbered
from dimred_cli.methods.aligning import Alignment, Reference, align_factors, align_to_target
from dimred_cli.methods.fa.scales import Scales
from dimred_cli.methods.fa.settings import FaSettings
from dimred_cli.methods.fa.target import standardised_target
from dimred_cli.stats.factor.extraction import METHODS
from dimred_cli.stats.factor.groups import Groups
from dimred_cli.stats.factor.hierarchy import Hierarchy, schmid_leiman
from dimred_cli.stats.factor.indices import FitIndices, fit_indices, residuals, sampling_adequacy
from dimred_cli.stats.factor.rotation import ROTATIONS, RotationSettings
from dimred_cli.stats.factor.scores import SCORE_METHODS, determinacy
from dimred_cli.stats.factor.solution import Solution, explained, solve
from dimred_cli.stats.matrices import inverse
from dimred_cli.summary.matrix import Matrix


@frozen
class Adequacy:
    kmo: float
    # One for each variable.
    msa: Array


@frozen
class Factors:
    """The rest is derived on demand, so a bootstrap draw pays only for its solution."""

    settings: FaSettings
    matrix: Matrix
    solution: Solution
    is_singular: bool
    alignment: Alignment | None = None
    # The names, once the keys of --scales have settled them.
    keyed_names: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        matrix: Matrix,
        k: int,
        settings: FaSettings,
        is_singular: bool,
        restarts: bool = True,
        reference: Reference | None = None,
    ) -> "Factors":
        target = None
        if settings.rotation == "target":
            assert reference
            target = standardised_target(reference, matrix, k)
        rotation = RotationSettings(
            name=settings.rotation,
            normalize=not settings.no_normalize,
            starts=settings.starts,
            seed=settings.seed,
            promax_recipe=settings.promax_recipe,
            promax_power=settings.promax_power,
            target=target,
        )
        covariance = matrix.covariance
        deviations = None if matrix.standardize else covariance.deviations
        solution = solve(covariance.correlation, k, settings.method, rotation, matrix.by_name, deviations, restarts)
        factors = cls(settings, matrix, solution, is_singular)
        return factors._aligned(reference) if reference else factors

    def _aligned(self, reference: Reference) -> "Factors":
        if self.settings.rotation == "target":
            alignment = align_to_target(self.pattern, self.variables, reference)
        else:
            alignment = align_factors(self.pattern, self.variables, reference, self.general)
        return replace(self, solution=self.solution.rearranged(alignment.order, alignment.signs), alignment=alignment)

    @property
    def k(self) -> int:
        return self.solution.pattern.shape[1]

    @property
    def names(self) -> list[str]:
        return list(self.keyed_names or self.settings.names or self.default_names)

    @property
    def default_names(self) -> list[str]:
        return self.alignment.factor_names if self.alignment else numbered("F", self.k)

    @property
    def general(self) -> int:
        return ROTATIONS[self.settings.rotation].general

    @property
    def variables(self) -> tuple[str, ...]:
        return self.matrix.variables

    @property
    def correlation(self) -> Array:
        return self.matrix.covariance.correlation

    @property
    def units(self) -> Array:
        """What each variable's standardised loadings are multiplied by in the tables."""
        covariance = self.matrix.covariance
        return covariance.deviations / covariance.scale(self.matrix.standardize)

    def in_units(self, loadings: Array) -> Array:
        return loadings * self.units[:, None]

    @cached_property
    def pattern(self) -> Array:
        return self.in_units(self.solution.pattern)

    @property
    def communalities(self) -> Array:
        return self.solution.communalities * self.units**2

    @property
    def uniquenesses(self) -> Array:
        return self.solution.uniquenesses * self.units**2

    @cached_property
    def ss_loadings(self) -> Array:
        return explained(self.pattern, self.solution.phi)

    @property
    def shares(self) -> Array:
        return self.ss_loadings / (self.units @ self.units)

    @cached_property
    def groups(self) -> Groups:
        return Groups.of(self.solution.pattern, self.settings.cutoff, self.general)

    @cached_property
    def residuals(self) -> Array:
        return residuals(self.correlation, self.solution.unrotated)

    @cached_property
    def adequacy(self) -> Adequacy:
        # The inverse of a smoothed matrix reflects only the floor that its eigenvalues were raised to.
        precision = None if self.matrix.is_smoothed else inverse(self.correlation)
        return Adequacy(*sampling_adequacy(self.correlation, precision))

    @property
    def why_untestable(self) -> str | None:
        """Return why the chi-square test of fit does not hold for these factors, or None if it holds."""
        if not METHODS[self.settings.method].common_factors:
            return "principal components are not a factor model"
        return self.matrix.why_untestable

    @cached_property
    def indices(self) -> FitIndices:
        solution = self.solution
        has_no_test = self.is_singular or self.why_untestable is not None
        n = self.matrix.covariance.n
        return fit_indices(self.correlation, solution.unrotated, solution.uniquenesses, n, has_no_test)

    @cached_property
    def sphericity(self) -> FitIndices:
        """Return Bartlett's test, which is the fit of no factors. It does not hold for polychoric correlations."""
        correlation = self.correlation
        has_no_test = self.is_singular or self.matrix.is_smoothed
        if self.matrix.covariance.inflation is not None:
            correlation = self.matrix.raw.correlation
            has_no_test = inverse(correlation) is None
        p = len(correlation)
        return fit_indices(correlation, np.empty((p, 0)), np.ones(p), self.matrix.covariance.n, has_no_test)

    @cached_property
    def score_weights(self) -> Array:
        method = self.settings.score_method
        # These two promise the scores' correlations, and scores are sums of the values as they stand.
        uses_raw = method in ("anderson-rubin", "ten-berge") and not self.matrix.is_pearson
        correlation = self.matrix.raw.correlation if uses_raw else self.correlation
        return SCORE_METHODS[method](correlation, self.solution, self.groups)

    @cached_property
    def determinacy(self) -> Array:
        """Return each factor's correlation with its best score, or NaN where the fit cannot tell that."""
        if not (METHODS[self.settings.method].common_factors and self.matrix.is_pearson):
            return np.full(self.k, np.nan)
        return determinacy(self.correlation, self.solution)

    def factors_spanned(self, keys: Array) -> Array:
        """Return the number of factors that each scale spans. A scale spans a factor if it has most of its items."""
        members = np.abs(self.groups.keys(self.k))
        return (2 * np.abs(keys).T @ members > members.sum(axis=0)).sum(axis=1)

    def scales_of(self, names: Sequence[str], keys: Array) -> Scales:
        return Scales(tuple(names), keys, self.matrix, self.factors_spanned(keys).clip(1))

    @cached_property
    def scales(self) -> Scales:
        """Each factor's group of items. A general factor has all that load on it."""
        keys = self.groups.keys(self.k)
        if self.general:
            keys[:, :1] = Groups.of(self.solution.pattern[:, :1], self.settings.cutoff).keys(1)
        return self.scales_of(self.names, keys)

    @cached_property
    def hierarchy(self) -> Hierarchy | None:
        if not self.settings.hierarchical:
            return None
        return schmid_leiman(self.correlation, self.solution, self.settings.method)
