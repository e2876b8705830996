"""All that a fit knows of the rows. Each block becomes a `Summary`, and summaries merge with `+`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.options import AnswerScale
from dimred_cli.readers.batches import Batch
from dimred_cli.rows.intake import Intake
from dimred_cli.rows.passes import InMemoryRows, RowSet, View, merged_if_present, viewing
from dimred_cli.stats.column_moments import Profile
from dimred_cli.stats.missing import Reserve
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.regression import Regression
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.census import Census
from dimred_cli.summary.correlations import Association, Correlation
from dimred_cli.summary.folds import Folds
from dimred_cli.summary.groups import Groups
from dimred_cli.summary.matrix import Matrix
from dimred_cli.summary.partition import VIEWS, FoldSums, Partition, ViewName
from dimred_cli.summary.policy import MissingPolicy, scaled_moments
from dimred_cli.summary.sums import Sums, cannot_merge, sampling_scale

# A saved summary keeps no means for a target with more different numbers, or it would grow with the rows.
MAX_NUMERIC_CLASSES = 100


@dataclass(frozen=True)
class Recipe:
    """How the rows were prepared. Only summaries of one recipe merge, and a model remembers most of it."""

    intake: Intake
    missing: MissingPolicy
    correlation: Correlation
    # Whether the moments are kept for each class, of the rows that have one.
    by_class: bool
    profiles: bool
    # A pass that only chooses among the variables keeps no products of them.
    only_profiles: bool
    # How many variables --top chose from.
    candidates: int | None
    categorical: tuple[str, ...]
    # Named even where it was not read, since figures are coloured by it.
    target: str | None
    na: tuple[str, ...]
    decimal: str | None
    levels: tuple[AnswerScale, ...]
    # The columns that have percent signs.
    percentages: tuple[str, ...]
    header_rows: int
    skipped_lines: tuple[str, ...]
    for_saving: bool = False
    # Each list column that was taken apart, with its length.
    list_lengths: tuple[tuple[str, int], ...] = ()
    # Whether the moments lack the products of different variables, so that a fit needs the rows again.
    only_variances: bool = False

    def batch_sums(self, rows: Rows) -> Sums:
        if self.only_profiles:
            return Sums()
        if self.only_variances and not self.missing.reads_twice:
            return Sums.of_variances(self.fitted_rows(rows))
        if not self.for_saving:
            return self.missing.batch_sums(rows, self.fitted_rows)
        classes = self.intake.classes
        may_be_quantity = classes and classes.style and classes.name not in self.categorical
        most_classes = MAX_NUMERIC_CLASSES if may_be_quantity else None
        return Sums(reserve=Reserve.of(rows, self.missing.keeps_incomplete_rows, most_classes))

    def finished_sums(self, sums: Sums, rows: RowSet) -> Sums:
        """The first pass's total, with whatever a second pass must add."""
        if self.only_variances and self.missing.reads_twice:
            filled = rows.collect(viewing(self.missing.counted_rows(sums), Sums.of_variances), "Filling gaps")
            return replace(filled, means=sums.means)
        return self.missing.finished_sums(sums, rows, self.fitted_rows, self.intake.variables)

    @property
    def fitted_rows(self) -> View:
        return VIEWS["labelled" if self.by_class else "plain"]

    @property
    def has_frequencies(self) -> bool:
        return self.intake.weights is not None and self.intake.weights.are_frequencies

    @property
    def has_sampling_weights(self) -> bool:
        return self.intake.weights is not None and not self.intake.weights.are_frequencies


@dataclass(frozen=True)
class Counts:
    """`n` and `dropped` count copies under frequency weights, and rows otherwise."""

    n: int
    dropped: int
    # What tests and rules use. Only under sampling weights, or where gaps are inferred.
    effective: float | None = None


@dataclass(frozen=True)
class Summary:
    recipe: Recipe
    census: Census
    sums: Sums
    folds: Mapping[ViewName, FoldSums] = field(default_factory=dict)
    # These two need all the rows at once, so a summary that has either no longer merges.
    association: Association | None = None
    rows: InMemoryRows | None = None
    profile: Profile | None = None
    # Once covariates have been removed, the sums are those of the residuals, and no longer merge either.
    regression: Regression | None = None
    groups: Groups | None = None

    @classmethod
    def of_batch(cls, batch: Batch, rows: Rows, recipe: Recipe, folds: Mapping[ViewName, Folds]) -> "Summary":
        sums = recipe.batch_sums(rows)
        return cls(
            recipe,
            _bounded(Census.of(batch, rows, recipe.intake, recipe.missing.keeps_incomplete_rows), sums),
            sums,
            {view: FoldSums.of(own, VIEWS[view](rows)) for view, own in folds.items()},
            profile=Profile.of(rows, not recipe.only_profiles) if recipe.profiles else None,
        )

    def __add__(self, other: "Summary") -> "Summary":
        if self.recipe != other.recipe:
            raise cannot_merge("The rows were prepared differently")
        if self.association or self.rows or self.regression:
            raise cannot_merge("The work needs all the rows at once")
        folds = {view: own + other.folds[view] for view, own in self.folds.items()}
        profile = merged_if_present(self.profile, other.profile)
        groups = merged_if_present(self.groups, other.groups)
        sums = self.sums + other.sums
        census = _bounded(self.census + other.census, sums)
        return Summary(self.recipe, census, sums, folds, profile=profile, groups=groups)

    def narrowed(self, positions: Array) -> "Summary":
        """With these variables alone. The moments stay those of the rows that were complete in all of them."""
        assert not (self.folds or self.association or self.rows)
        intake = replace(self.recipe.intake, variables=tuple(self.variables[at] for at in positions))
        return Summary(
            replace(self.recipe, intake=intake),
            self.census.subset(positions),
            self.sums.subset(positions),
            profile=self.profile.subset(positions) if self.profile else None,
            groups=self.groups.subset(positions) if self.groups else None,
        )

    @property
    def variables(self) -> tuple[str, ...]:
        return self.recipe.intake.variables

    @property
    def moments(self) -> Moments:
        return scaled_moments(self.sums, self.recipe.has_sampling_weights)

    @property
    def counts(self) -> Counts:
        recipe = self.recipe
        size = recipe.missing.size(self.sums, recipe.has_sampling_weights)
        n = round(size.weight if recipe.has_frequencies else size.rows)
        dropped = round(recipe.missing.dropped(self.census, n))
        has_effective = recipe.has_sampling_weights or recipe.missing.infers_gaps
        return Counts(n, dropped, size.effective if has_effective else None)

    def matrix(self, standardize: bool) -> Matrix:
        """Correlations of the recipe's kind, or covariances if those are Pearson's and not to be standardised."""
        recipe = self.recipe
        standardize = standardize or self.association is not None
        estimate = recipe.missing.estimate(self.sums, self.variables, recipe.has_sampling_weights, standardize)
        matrix = Matrix(self.variables, estimate.pearson, estimate.raw, standardize, "Pearson", estimate.warnings)
        if cause := self._untestable_cause:
            matrix = replace(matrix, why_untestable=f"the chi-square test does not hold with {cause}")
        if recipe.has_sampling_weights:
            shares = self.census.heavy_shares(matrix.covariance.n)
            matrix = replace(matrix, covariance=replace(matrix.covariance, heavy_shares=shares))
        if self.regression:
            matrix = matrix.with_less_freedom(self.regression.freedom)
        if self.association:
            matrix = self.association.replacing(matrix)
        if recipe.missing.is_pairwise or recipe.correlation.is_pairwise:
            matrix = matrix.positive_definite()
        return matrix

    @property
    def _untestable_cause(self) -> str | None:
        """Return the feature of the data that invalidates a factor model's chi-square test, in words, or None.

        benchmarks/accuracy/fit_test.py measures how often the test rejects a true model in each of these cases.
        """
        census = self.census
        if self.recipe.correlation.name == "polychoric":
            return "polychoric correlations"
        counts = self.counts
        if self.recipe.has_sampling_weights and (counts.effective or 0) < counts.n / 2:
            return "weights so uneven that the effective n is under half of the rows"
        policy = self.recipe.missing
        missing_share = (census.missing.mean() - census.blank) / (census.represented - census.blank)
        if policy.keeps_incomplete_rows and missing_share > policy.most_missing_for_a_test:
            return f"over {policy.most_missing_for_a_test:.0%} of the values missing and treated in this way"
        return None

    def partition(self, view: ViewName) -> Partition:
        if view not in self.folds:
            raise Unavailable("The rows were not split into folds.")
        by_fold = dict(sorted(self.folds[view].moments.parts.items()))
        if len(by_fold) < 2:
            raise Unavailable("The rows fill only one fold.")
        if self.recipe.has_sampling_weights:
            scale = sampling_scale(list(by_fold.values()))
            by_fold = {fold: part.reweighted(scale) for fold, part in by_fold.items()}
        return Partition(self.folds[view].folds, by_fold)


def _bounded(census: Census, sums: Sums) -> Census:
    """The spellings of a target that proves a quantity would grow with the rows."""
    if sums.reserve and not sums.reserve.by_class:
        return replace(census, spellings=frozenset())
    return census
