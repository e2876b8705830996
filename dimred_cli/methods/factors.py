"""The factors of one matrix at a given k, and all that follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.options import Options
from dimred_cli.core.table import numbered
from dimred_cli.methods.alignment import Alignment, Reference, align_factors, align_to_target, standardised_target
from dimred_cli.model.model import ScaleKeys
from dimred_cli.stats.extraction import METHODS
from dimred_cli.stats.factor_diagnostics import (
    FitIndices,
    Hierarchy,
    Reliability,
    fit_indices,
    residuals,
    sampling_adequacy,
    scale_reliability,
    schmid_leiman,
)
from dimred_cli.stats.factor_solution import SCORE_METHODS, ItemAssignment, Solution, determinacy, explained, solve
from dimred_cli.stats.linalg import inverse
from dimred_cli.stats.rotation import ROTATIONS, RotationSettings
from dimred_cli.summary.matrix import Matrix
from dimred_cli.summary.statistics import WIDEST_RATING_SCALE, ColumnStatistics

# PART: Scales: the items that are summed together, whether the loadings grouped them or the user did.


# Items whose ranges differ by more than this factor are not answers on one scale.
_WIDEST_RANGE_RATIO = 4


@dataclass(frozen=True)
class Scales:
    names: tuple[str, ...]
    # Variables by scales: 1 for an item, -1 for a reversed one, and 0 otherwise.
    keys: Array
    matrix: Matrix
    # For each scale, the number of factors that its omega is fitted with.
    factor_counts: Array

    @property
    def sizes(self) -> Array:
        return np.count_nonzero(self.keys, axis=0)

    def members(self, scale: int) -> Array:
        return np.flatnonzero(self.keys[:, scale])

    @cached_property
    def homes(self) -> Array:
        """Each variable's smallest scale, or -1 if it is in none."""
        smallest = np.where(self.keys != 0, self.sizes, np.inf).argmin(axis=1)
        return np.where(self.keys.any(axis=1), smallest, -1)

    @property
    def reversed(self) -> Array:
        return self.keys[np.arange(len(self.keys)), self.homes] < 0

    @cached_property
    def reliabilities(self) -> list[Reliability]:
        return self._described(self.matrix.raw.scatter.matrix)

    @property
    def without_omega(self) -> list[str]:
        """Return the names of the scales that have the three items that omega needs, but no omega."""
        described = zip(self.names, self.sizes, self.reliabilities)
        return [name for name, size, scale in described if size > 2 and np.isnan(scale.omega)]

    @cached_property
    def ordinal(self) -> list[Reliability] | None:
        """The same of polychoric correlations, if those were analysed (Zumbo, Gadermann and Zeisser 2007)."""
        is_polychoric = self.matrix.covariance.inflation is not None
        return self._described(self.matrix.covariance.correlation) if is_polychoric else None

    @property
    def item_total(self) -> Array:
        return self._by_item([scale.item_total for scale in self.reliabilities])

    @property
    def alpha_if_dropped(self) -> Array:
        return self._by_item([scale.alpha_if_dropped for scale in self.reliabilities])

    def for_model(self, options: Options, columns: ColumnStatistics) -> ScaleKeys:
        """Return the keys as a model stores them. Without --range, a scale's range is that of its own items."""
        low, high = (np.full(len(self.names), end, dtype=float) for end in options.range or (0, 0))
        mixed_units = []
        for scale, name in enumerate(self.names):
            items = self.members(scale)
            if len(items) and not options.range:
                low[scale] = columns.low[items].min()
                high[scale] = columns.high[items].max()
                if not _share_a_unit(columns.subset(items)):
                    mixed_units.append(name)
        asked = options.min_answered
        fewest = self.sizes.clip(max=asked) if isinstance(asked, int) else np.ceil((float(asked) * self.sizes).round(9))
        is_declared = options.range is not None
        return ScaleKeys(self.names, self.keys, fewest.clip(1), low, high, is_declared, tuple(mixed_units))

    def _described(self, covariances: Array) -> list[Reliability]:
        described = []
        for scale in range(len(self.names)):
            members = self.members(scale)
            own = covariances[np.ix_(members, members)]
            described.append(scale_reliability(own, self.keys[members, scale], int(self.factor_counts[scale])))
        return described

    def _by_item(self, by_scale: Sequence[Array]) -> Array:
        values = np.full(self.keys.shape, np.nan)
        for scale, own in enumerate(by_scale):
            values[self.members(scale), scale] = own
        return values[np.arange(len(values)), self.homes]


def _share_a_unit(items: ColumnStatistics) -> bool:
    """Return whether these items could be answers on one scale, so that their mean has a meaning."""
    whole_range = items.high.max() - items.low.min()
    ranges = items.high - items.low
    # One rating may have drawn only two of its answers, but most items use over half of their scale.
    are_ratings = items.is_rating.all() and whole_range <= WIDEST_RATING_SCALE
    return bool(
        whole_range <= 2 * np.median(ranges) and (are_ratings or whole_range <= _WIDEST_RANGE_RATIO * ranges.min())
    )


# PART: The factors of one matrix at a given k, and all that follows from them.


@dataclass(frozen=True)
class Adequacy:
    kmo: float
    # One for each variable.
    msa: Array


@dataclass(frozen=True)
class Factors:
    """The rest is derived on demand, so a bootstrap draw pays only for its solution."""

    options: Options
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
        options: Options,
        is_singular: bool,
        restarts: bool = True,
        reference: Reference | None = None,
    ) -> "Factors":
        target = None
        if options.rotation == "target":
            assert reference
            target = standardised_target(reference, matrix, k)
        rotation = RotationSettings(
            name=options.rotation,
            normalize=not options.no_normalize,
            starts=options.starts,
            seed=options.seed,
            promax_recipe=options.promax_recipe,
            promax_power=options.promax_power,
            target=target,
        )
        covariance = matrix.covariance
        deviations = None if matrix.standardize else covariance.deviations
        solution = solve(covariance.correlation, k, options.method, rotation, matrix.by_name, deviations, restarts)
        factors = cls(options, matrix, solution, is_singular)
        return factors._aligned(reference) if reference else factors

    def _aligned(self, reference: Reference) -> "Factors":
        if self.options.rotation == "target":
            alignment = align_to_target(self.pattern, self.variables, reference)
        else:
            alignment = align_factors(self.pattern, self.variables, reference, self.general)
        return replace(self, solution=self.solution.reorder(alignment.order, alignment.signs), alignment=alignment)

    @property
    def k(self) -> int:
        return self.solution.pattern.shape[1]

    @property
    def names(self) -> list[str]:
        return list(self.keyed_names or self.options.names or self.default_names)

    @property
    def default_names(self) -> list[str]:
        return self.alignment.factor_names if self.alignment else numbered("F", self.k)

    @property
    def general(self) -> int:
        return ROTATIONS[self.options.rotation].general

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
    def groups(self) -> ItemAssignment:
        return ItemAssignment.of(self.solution.pattern, self.options.cutoff, self.general)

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
        if not METHODS[self.options.method].common_factors:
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
        method = self.options.score_method
        # These two promise the scores' correlations, and scores are sums of the values as they stand.
        uses_raw = method in ("anderson-rubin", "ten-berge") and not self.matrix.is_pearson
        correlation = self.matrix.raw.correlation if uses_raw else self.correlation
        return SCORE_METHODS[method](correlation, self.solution, self.groups)

    @cached_property
    def determinacy(self) -> Array:
        """Return each factor's correlation with its best score, or NaN where the fit cannot tell that."""
        if not (METHODS[self.options.method].common_factors and self.matrix.is_pearson):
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
            keys[:, :1] = ItemAssignment.of(self.solution.pattern[:, :1], self.options.cutoff).keys(1)
        return self.scales_of(self.names, keys)

    @cached_property
    def hierarchy(self) -> Hierarchy | None:
        if not self.options.hierarchical:
            return None
        return schmid_leiman(self.correlation, self.solution, self.options.method)
