"""The rotated factors of one matrix at a given k, the statistics that follow from them, and the scales of items."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.limits import WIDEST_RATING_SCALE
from dimred_cli.core.options import Options
from dimred_cli.core.phrases import Phrase, phrase
from dimred_cli.core.table import numbered
from dimred_cli.methods.alignment import Alignment, Reference, align_factors, align_to_target, standardized_target
from dimred_cli.model.model import ScaleKeys
from dimred_cli.stats.extraction import METHODS, heywood_cases
from dimred_cli.stats.factor_diagnostics import (
    Adequacy,
    FitIndices,
    Hierarchy,
    Reliability,
    anti_image_correlations,
    fit_indices,
    residuals,
    sampling_adequacy,
    scale_reliability,
    schmid_leiman,
)
from dimred_cli.stats.factor_solution import SCORE_METHODS, ItemAssignment, Solution, determinacy, explained, solve
from dimred_cli.stats.linalg import ROUNDING, inverse
from dimred_cli.stats.rotation import ROTATIONS, RotationSettings
from dimred_cli.summary.matrix import Matrix
from dimred_cli.summary.statistics import ColumnStatistics

# Items are not answers on one scale if their joint range is over this many times the range of one of them.
_MAX_RANGE_RATIO = 4
_MIN_VARIABLES_PER_FACTOR = 3


@dataclass(frozen=True)
class Scales:
    """The sets of items that are summed into scales, whether the loadings grouped them or the user's keys did."""

    names: tuple[str, ...]
    # Variables by scales: 1 for an item, -1 for a reversed one, and 0 otherwise.
    keys: Array
    matrix: Matrix
    # For each scale, the number of factors that its omega is fitted with.
    factor_counts: Array

    @property
    def sizes(self) -> Array:
        """Return the number of items in each scale."""
        return np.count_nonzero(self.keys, axis=0)

    def members(self, scale: int) -> Array:
        """Return the positions of the variables that are items of one scale."""
        return np.flatnonzero(self.keys[:, scale])

    @cached_property
    def smallest_scales(self) -> Array:
        """Return the position of the smallest scale that each variable is in, or -1 for a variable that is in none."""
        smallest = np.where(self.keys != 0, self.sizes, np.inf).argmin(axis=1)
        return np.where(self.keys.any(axis=1), smallest, -1)

    @property
    def reversed(self) -> Array:
        """Return whether each variable is reverse-scored in the smallest scale that contains it."""
        return self.keys[np.arange(len(self.keys)), self.smallest_scales] < 0

    @cached_property
    def reliabilities(self) -> list[Reliability]:
        """Return each scale's alpha, omega and item statistics, from the Pearson covariances of its items."""
        return self._reliabilities_from(self.matrix.pearson.scatter.matrix)

    @property
    def without_omega(self) -> list[str]:
        """Return the names of the scales that have the three items that omega needs, but no omega."""
        scales = zip(self.names, self.sizes, self.reliabilities)
        return [name for name, size, scale in scales if size > 2 and np.isnan(scale.omega)]

    @cached_property
    def ordinal(self) -> list[Reliability] | None:
        """Return each scale's reliability from polychoric correlations (Zumbo, Gadermann and Zeisser 2007).

        The result is None unless those correlations were analysed.
        """
        is_polychoric = self.matrix.covariance.inflation is not None
        return self._reliabilities_from(self.matrix.covariance.correlation) if is_polychoric else None

    @property
    def item_total(self) -> Array:
        """Return each variable's corrected item-total correlation in the smallest scale that contains it, or NaN."""
        return self._values_by_variable([scale.item_total for scale in self.reliabilities])

    @property
    def alpha_if_dropped(self) -> Array:
        """Return for each variable the alpha, without it, of the smallest scale that contains it, or NaN."""
        return self._values_by_variable([scale.alpha_if_dropped for scale in self.reliabilities])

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
        if isinstance(asked, int):
            min_answered = self.sizes.clip(max=asked)
        else:
            min_answered = np.ceil((float(asked) * self.sizes).round(9))
        is_declared = options.range is not None
        return ScaleKeys(self.names, self.keys, min_answered.clip(1), low, high, is_declared, tuple(mixed_units))

    def _reliabilities_from(self, covariances: Array) -> list[Reliability]:
        """Return each scale's reliability, given a covariance or correlation matrix of all the variables."""
        reliabilities = []
        for scale in range(len(self.names)):
            members = self.members(scale)
            own = covariances[np.ix_(members, members)]
            reliabilities.append(scale_reliability(own, self.keys[members, scale], int(self.factor_counts[scale])))
        return reliabilities

    def _values_by_variable(self, by_scale: Sequence[Array]) -> Array:
        """Return each variable's value in the smallest scale that contains it, or NaN, given each scale's values."""
        values = np.full(self.keys.shape, np.nan)
        for scale, own in enumerate(by_scale):
            values[self.members(scale), scale] = own
        return values[np.arange(len(values)), self.smallest_scales]


@dataclass(frozen=True)
class Factors:
    """The rotated factors of one matrix, with their statistics, score weights and scales.

    All but the solution is computed on demand, so that a bootstrap draw pays for nothing else.
    """

    options: Options
    matrix: Matrix
    solution: Solution
    is_singular: bool
    alignment: Alignment | None = None
    # The factors' final names under --scales. It is empty without that option.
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
        """Return k factors of the matrix, extracted and rotated as the options say, and aligned to any reference.

        With `restarts`, an extraction that may have ended at a local optimum is repeated from random starts.
        """
        target = None
        if options.rotation == "target":
            assert reference
            target = standardized_target(reference, matrix, k)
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
        if reference is None:
            return factors
        if options.rotation == "target":
            alignment = align_to_target(factors.pattern, matrix.variables, reference)
        else:
            alignment = align_factors(factors.pattern, matrix.variables, reference, factors.general_count)
        return replace(factors, solution=solution.reorder(alignment.order, alignment.signs), alignment=alignment)

    @property
    def k(self) -> int:
        """Return the number of factors."""
        return self.solution.pattern.shape[1]

    @property
    def names(self) -> list[str]:
        """Return the factors' names: those from --scales, or else from --names, or else the default ones."""
        return list(self.keyed_names or self.options.names or self.default_names)

    @property
    def default_names(self) -> list[str]:
        """Return the names that the factors take from the reference, or F1, F2... if they were not aligned."""
        return self.alignment.factor_names if self.alignment else numbered("F", self.k)

    @property
    def general_count(self) -> int:
        """Return the number of leading factors that are general: 1 under a bifactor rotation, and otherwise 0."""
        return ROTATIONS[self.options.rotation].general

    @property
    def is_rotated(self) -> bool:
        """Return whether there are several factors, and they were rotated."""
        return self.k > 1 and self.options.rotation != "none"

    @property
    def is_oblique(self) -> bool:
        """Return whether there are several factors, and their rotation lets them correlate."""
        return self.k > 1 and ROTATIONS[self.options.rotation].oblique

    @property
    def is_polychoric(self) -> bool:
        """Return whether polychoric correlations were factored."""
        return self.matrix.covariance.inflation is not None

    @property
    def variables(self) -> tuple[str, ...]:
        """Return the names of the variables, in the order of the rows of the loadings."""
        return self.matrix.variables

    @property
    def correlation(self) -> Array:
        """Return the correlation matrix of the variables that was factored."""
        return self.matrix.covariance.correlation

    @property
    def units(self) -> Array:
        """Return each variable's standard deviation in the analysed matrix, which is 1 if that is of correlations."""
        covariance = self.matrix.covariance
        return covariance.deviations / covariance.scale(self.matrix.standardize)

    def in_units(self, loadings: Array) -> Array:
        """Return standardised loadings, variables by factors, in the units of the analysed matrix."""
        return loadings * self.units[:, None]

    @cached_property
    def pattern(self) -> Array:
        """Return the rotated pattern loadings, variables by factors, in the units of the analysed matrix."""
        return self.in_units(self.solution.pattern)

    @property
    def communalities(self) -> Array:
        """Return the variance of each variable that the factors explain, in the units of the analysed matrix."""
        return self.solution.communalities * self.units**2

    @property
    def uniquenesses(self) -> Array:
        """Return the variance of each variable that the factors leave, in the units of the analysed matrix."""
        return self.solution.uniquenesses * self.units**2

    @cached_property
    def ss_loadings(self) -> Array:
        """Return the variance that each factor explains: its sum of squared loadings, if the factors are orthogonal."""
        return explained(self.pattern, self.solution.phi)

    @property
    def shares(self) -> Array:
        """Return the share of the total variance that each factor explains."""
        return self.ss_loadings / (self.units @ self.units)

    @cached_property
    def reaches_cutoff(self) -> Array:
        """Return a variables × factors mask of the standardised loadings whose size is at least --cutoff."""
        return np.abs(self.solution.pattern) >= self.options.cutoff - ROUNDING

    @cached_property
    def groups(self) -> ItemAssignment:
        """Return the assignment of each variable to the factor on which it loads most, if that reaches --cutoff."""
        return self._assignment(self.solution.pattern, self.general_count)

    def _assignment(self, pattern: Array, general: int = 0) -> ItemAssignment:
        """Return the variables' assignment to these factors, which reverses no item if the user has reversed some."""
        return replace(ItemAssignment.of(pattern, self.options.cutoff, general), reverses=not self.options.reverse)

    @cached_property
    def residuals(self) -> Array:
        """Return the observed correlations less those that the factors reproduce."""
        return residuals(self.correlation, self.solution.unrotated)

    @property
    def _precision(self) -> Array | None:
        """Return the inverse of the correlation matrix, or None if the matrix is singular or was smoothed."""
        # The inverse of a smoothed matrix reflects only the floor that its eigenvalues were raised to.
        return None if self.matrix.is_smoothed else inverse(self.correlation)

    @cached_property
    def adequacy(self) -> Adequacy:
        """Return the KMO measures of the correlations, which are NaN for a singular or a smoothed matrix."""
        return sampling_adequacy(self.correlation, self._precision)

    @property
    def anti_image(self) -> Array:
        """Return the anti-image correlations with each variable's MSA on the diagonal, or NaN where there is no KMO."""
        precision = self._precision
        matrix = np.full_like(self.correlation, np.nan) if precision is None else anti_image_correlations(precision)
        np.fill_diagonal(matrix, self.adequacy.msa)
        return matrix

    @property
    def why_untestable(self) -> Phrase | None:
        """Return why the chi-square test of fit does not hold for these factors, or None if it holds."""
        if not METHODS[self.options.method].common_factors:
            return phrase("principal components are not a factor model")
        return self.matrix.why_untestable

    @cached_property
    def indices(self) -> FitIndices:
        """Return the chi-square test of the model and its fit indices, such as RMSEA and TLI."""
        solution = self.solution
        has_no_test = self.is_singular or self.why_untestable is not None
        n = self.matrix.covariance.n
        return fit_indices(self.correlation, solution.unrotated, solution.uniquenesses, n, has_no_test)

    @cached_property
    def sphericity(self) -> FitIndices:
        """Return Bartlett's test, which is the fit of no factors. After a polychoric fit it tests Pearson's matrix."""
        correlation = self.correlation
        has_no_test = self.is_singular or self.matrix.is_smoothed
        if self.is_polychoric:
            correlation = self.matrix.pearson.correlation
            has_no_test = inverse(correlation) is None
        p = len(correlation)
        return fit_indices(correlation, np.empty((p, 0)), np.ones(p), self.matrix.covariance.n, has_no_test)

    @cached_property
    def score_weights(self) -> Array:
        """Return the weights of --score-method, variables by factors. Standardised values times these are scores."""
        method = self.options.score_method
        # These two methods fix the scores' correlations. Scores are sums of observed values, so Pearson's are needed.
        uses_pearson = method in ("anderson-rubin", "ten-berge") and not self.matrix.is_pearson
        correlation = self.matrix.pearson.correlation if uses_pearson else self.correlation
        return SCORE_METHODS[method](correlation, self.solution, self.groups)

    @cached_property
    def determinacy(self) -> Array:
        """Return each factor's correlation with its best score, or NaN for --method pc or non-Pearson correlations."""
        if not (METHODS[self.options.method].common_factors and self.matrix.is_pearson):
            return np.full(self.k, np.nan)
        return determinacy(self.correlation, self.solution)

    def factors_spanned(self, keys: Array) -> Array:
        """Return for each scale, a column of `keys`, the number of factors that have over half of their items in it."""
        members = np.abs(self.groups.keys(self.k))
        return (2 * np.abs(keys).T @ members > members.sum(axis=0)).sum(axis=1)

    def scales_of(self, names: Sequence[str], keys: Array) -> Scales:
        """Return the scales with these names and keys. Each omega is fitted with `factors_spanned` factors, or one."""
        return Scales(tuple(names), keys, self.matrix, self.factors_spanned(keys).clip(1))

    @cached_property
    def scales(self) -> Scales:
        """Return a scale for each factor, of the items assigned to it. A general factor has all that load on it."""
        keys = self.groups.keys(self.k)
        if self.general_count:
            keys[:, :1] = self._assignment(self.solution.pattern[:, :1]).keys(1)
        return self.scales_of(self.names, keys)

    @property
    def heywood_variables(self) -> list[str]:
        """Return the variables whose uniqueness is at its lower bound, which makes a factor model improper."""
        if not METHODS[self.options.method].common_factors:
            return []
        return [self.variables[at] for at in heywood_cases(self.solution.uniquenesses)]

    @property
    def weak_factors(self) -> dict[str, Array]:
        """Return the factors that fewer than three variables define, by name, each with those variables' positions."""
        members = self.scales.keys != 0
        if self.options.rotation == "none":
            # Unrotated, most variables are nearest the first factor, so any sizeable loading counts.
            members = self.reaches_cutoff
        by_name = zip(self.names, map(np.flatnonzero, members.T))
        return {name: own for name, own in by_name if len(own) < _MIN_VARIABLES_PER_FACTOR}

    @cached_property
    def hierarchy(self) -> Hierarchy | None:
        """Return the Schmid-Leiman solution with a second-order general factor, or None without --hierarchical."""
        if not self.options.hierarchical:
            return None
        return schmid_leiman(self.correlation, self.solution, self.options.method)


def _share_a_unit(items: ColumnStatistics) -> bool:
    """Return whether these items could be answers on one scale, so that their mean has a meaning."""
    whole_range = items.high.max() - items.low.min()
    ranges = items.high - items.low
    # One rating may have drawn only two of its answers, but most items use over half of their scale.
    are_ratings = items.is_rating.all() and whole_range <= WIDEST_RATING_SCALE
    return bool(
        whole_range <= 2 * np.median(ranges) and (are_ratings or whole_range <= _MAX_RANGE_RATIO * ranges.min())
    )
