"""What is kept of a set of rows: counts for each column, and sufficient statistics for a fit. Both merge with `+`.

The statistics are raw. Imputation, regression on covariates and scaling come after merging, in `preprocessing.py`, so
the same statistics serve a pooled fit, a group, a fold and a saved summary.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.limits import WIDEST_RATING_SCALE
from dimred_cli.core.merging import add_both, add_either
from dimred_cli.core.options import Options
from dimred_cli.core.text import listing
from dimred_cli.kernel.totals import ColumnTotals
from dimred_cli.readers.batches import Batch
from dimred_cli.stats.column_moments import ColumnMoments
from dimred_cli.stats.em import Patterns
from dimred_cli.stats.joint_moments import JointMoments
from dimred_cli.stats.linalg import ROUNDING
from dimred_cli.stats.missing import ImputedMoments, PairSums
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.schema import Schema

_MAX_HEAVY_WEIGHTS = 100
# Quartiles are taken from a sample of about this many values of a batch, and of at least this many rows.
_SAMPLED_VALUES = 20_000
_MIN_SAMPLED_ROWS = 8


@dataclass(frozen=True)
class ColumnStatistics:
    """Counts of rows and missing values, and each variable's extremes before any reversal or transform.

    `rows`, `present` and `weightless` count rows. The other counts follow frequency weights.
    """

    rows: int
    # The sum of the frequency weights, in which a row without a weight counts as 1.
    observations: float
    # The rows that lack some variable, every variable, the target, and a weight.
    incomplete: float
    blank: float
    unlabelled: float
    weightless: int

    # These have an entry for each variable.
    present: Array
    missing: Array
    low: Array
    high: Array
    # Whether the values are whole and close together, as those of a rating scale are.
    is_rating: Array
    # Whether the value goes up by one from each row to the next.
    is_counter: Array
    # The mean over the batches of the interquartile range after any transform, or 0 where that is unknown.
    interquartile_ranges: Array

    # The least and the greatest total of a row, if the values could be counts.
    row_totals: tuple[float, float] | None
    # Of the sampling weights of the fitted rows: the largest ones in ascending order, and the sum of all.
    heaviest_weights: Array
    total_weight: float
    # For classes and categories whose labels are numbers: the column, the label, and each way in which it is written.
    spellings: frozenset[tuple[str, str, str]] = frozenset()
    # Whether a numeric outcome is a few whole numbers, as the codes of classes are.
    outcome_looks_coded: bool = False
    # Those of the `blank` rows that count as such because they lack a covariate or a protected column.
    without_covariates: float = 0
    # The least number of values in a row that has any, or 0 if that is unknown.
    fewest_values: int = 0

    @classmethod
    def of(cls, batch: Batch, rows: Rows, schema: Schema, options: Options) -> "ColumnStatistics":
        """Return the statistics of one batch, whose prepared rows are `rows`. The caller adds any spellings."""
        size = len(schema.variables)
        values = schema.with_categories(schema.raw_values(batch), rows.categories)
        totals = ColumnTotals.of(values) if schema.categorical_variables else schema.raw_totals(batch)
        # A batch without missing values is spared the search, by a mask that has no rows.
        missing = np.isnan(values) if rows.has_missing else np.zeros((0, size), dtype=bool)
        missing_by_row = missing.sum(axis=1)
        weightless = np.isnan(batch.values[:, -1]) if schema.weights else np.zeros(len(batch), dtype=bool)
        copies = rows.each_weight + weightless if schema.frequency_weights else np.ones(len(batch))
        sampling_weights = np.empty(0)
        if schema.sampling_weights:
            sampling_weights = rows.each_weight[rows.is_complete | options.keeps_incomplete_rows]
        return cls(
            rows=len(batch),
            observations=float(copies.sum()),
            incomplete=float(
                copies @ (missing_by_row > 0 if schema.input_fill and missing.size else ~rows.is_complete)
            ),
            blank=float(copies @ np.isnan(rows.values).all(axis=1)) if rows.has_missing else 0.0,
            unlabelled=float(copies @ ~rows.has_target),
            weightless=int(weightless.sum()),
            present=len(batch) - totals.missing,
            missing=copies[: len(missing)] @ missing if schema.frequency_weights else totals.missing.astype(float),
            low=totals.low,
            high=totals.high,
            is_rating=totals.are_whole & ~(totals.high - totals.low > WIDEST_RATING_SCALE),
            is_counter=_are_counters(values),
            interquartile_ranges=_interquartile_ranges(rows.values) if (copies == 1).all() else np.zeros(size),
            row_totals=_range_of_row_totals(values, totals.low),
            heaviest_weights=np.sort(sampling_weights)[-_MAX_HEAVY_WEIGHTS:],
            total_weight=float(sampling_weights.sum()),
            outcome_looks_coded=rows.outcome is not None and _looks_coded(rows.outcome),
            without_covariates=float(copies @ rows.lack(schema.regressors)),
            fewest_values=size - int(missing_by_row.max(initial=0, where=missing_by_row < size)),
        )

    def __add__(self, other: "ColumnStatistics") -> "ColumnStatistics":
        row_totals = None
        if self.row_totals and other.row_totals:
            ends = np.array([self.row_totals, other.row_totals])
            row_totals = float(np.fmin.reduce(ends[:, 0])), float(np.fmax.reduce(ends[:, 1]))
        rows = self.rows + other.rows
        return ColumnStatistics(
            rows=rows,
            observations=self.observations + other.observations,
            incomplete=self.incomplete + other.incomplete,
            blank=self.blank + other.blank,
            unlabelled=self.unlabelled + other.unlabelled,
            weightless=self.weightless + other.weightless,
            present=self.present + other.present,
            missing=self.missing + other.missing,
            low=np.fmin(self.low, other.low),
            high=np.fmax(self.high, other.high),
            is_rating=self.is_rating & other.is_rating,
            is_counter=self.is_counter & other.is_counter,
            interquartile_ranges=(self.rows * self.interquartile_ranges + other.rows * other.interquartile_ranges)
            / rows,
            row_totals=row_totals,
            heaviest_weights=np.sort(np.append(self.heaviest_weights, other.heaviest_weights))[-_MAX_HEAVY_WEIGHTS:],
            total_weight=self.total_weight + other.total_weight,
            spellings=self.spellings | other.spellings,
            outcome_looks_coded=self.outcome_looks_coded and other.outcome_looks_coded,
            without_covariates=self.without_covariates + other.without_covariates,
            fewest_values=min(self.fewest_values, other.fewest_values),
        )

    def subset(self, positions: Array) -> "ColumnStatistics":
        """Return the statistics of the variables at these positions.

        The position one past the last variable stands for a variable with no values.
        """

        def select(array: Array, absent: float) -> Array:
            return np.insert(array, len(array), absent)[positions]

        return replace(
            self,
            incomplete=self.observations if len(self.low) in positions else self.incomplete,
            present=select(self.present, 0),
            missing=select(self.missing, self.observations),
            low=select(self.low, np.nan),
            high=select(self.high, np.nan),
            is_rating=select(self.is_rating, True),
            is_counter=select(self.is_counter, False),
            interquartile_ranges=select(self.interquartile_ranges, 0),
        )

    @property
    def are_constant(self) -> Array:
        """Whether each variable has values, and all of them are equal but for rounding."""
        with np.errstate(over="ignore", invalid="ignore", under="ignore"):
            return self.high - self.low <= 4 * np.finfo(float).eps * np.abs(self.high)

    def heavy_shares(self, n: float) -> Array | None:
        """Return the shares of the total sampling weight that exceed 1/n, among the `_MAX_HEAVY_WEIGHTS` largest.

        The result is None if no share does, or if those rows hold all the weight.
        """
        shares = self.heaviest_weights / (self.total_weight or 1)
        heavy = shares[shares * n > 1 + ROUNDING]
        return heavy if 0 < heavy.sum() < 1 - ROUNDING else None

    def spellings_by_label(self, column: str | None) -> dict[str, list[str]]:
        """Return the ways in which each numeric label of a column is written."""
        by_label: dict[str, list[str]] = {}
        for _, label, spelling in sorted(entry for entry in self.spellings if entry[0] == column):
            by_label.setdefault(label, []).append(spelling)
        return by_label

    def with_spellings_of(self, columns: Sequence[str]) -> "ColumnStatistics":
        """Return the statistics with the spellings of only these columns' labels."""
        return replace(self, spellings=frozenset(entry for entry in self.spellings if entry[0] in columns))


@dataclass(frozen=True)
class Statistics:
    """The sufficient statistics of a set of rows. The options decide which of the optional parts are kept."""

    # Of the complete rows. If a target is read they are the rows that have one, and classes have a mean each.
    complete: JointMoments
    # Of the incomplete rows that have some value: for imputation, and for pairwise deletion.
    imputed: ImputedMoments | None = None
    pairs: PairSums | None = None
    # Of all the rows, for the EM algorithm. It replaces `complete`.
    patterns: Patterns | None = None
    # Of each variable over the rows that have it: for fill values, --top and the descriptive tables.
    columns: ColumnMoments | None = None
    # Of the fitted rows, where a table is too large for cross products. It replaces `complete`.
    variances: ColumnMoments | None = None
    # The rows themselves, if they have kept their inputs in order to be imputed and transformed again.
    rows: list[Rows] | None = None
    # Only a summary for saving has this, and only while it keeps classes: the rows that have no class.
    unlabelled: "Statistics | None" = None
    # A summary for saving gives up the classes of a numeric target beyond this many, or it would grow with the rows.
    max_classes: int | None = None

    @classmethod
    def empty(cls, p: int) -> "Statistics":
        """Return the statistics of no rows."""
        return cls(JointMoments((), Moments.empty(p)))

    @classmethod
    def of(cls, rows: Rows, options: Options) -> "Statistics":
        """Return the statistics that a fit under --missing needs.

        If the rows have a target, only those with one count.
        """
        columns = ColumnMoments.of(rows) if options.imputes or options.missing == "pairwise" else None
        rows = rows.where(rows.has_target)
        if options.missing == "em":
            return replace(cls.empty(rows.values.shape[1]), patterns=Patterns.of(rows))
        statistics = cls(
            JointMoments.of(rows.complete()), columns=columns, rows=None if rows.inputs is None else [rows]
        )
        if not options.keeps_incomplete_rows or not (incomplete := _incomplete_rows(rows)):
            return statistics
        if options.imputes:
            return replace(statistics, imputed=ImputedMoments.of(incomplete))
        return replace(statistics, pairs=PairSums.of(incomplete))

    @classmethod
    def for_saving(cls, rows: Rows, options: Options, max_classes: int | None) -> "Statistics":
        """Return statistics for a fit that is not known yet: with or without classes, and imputed or pairwise.

        Beyond `max_classes` the classes are pooled. Incomplete rows are kept only if --missing keeps them.
        """
        rows = replace(rows, stratified_by=None)

        def moments_of(rows: Rows) -> "Statistics":
            incomplete = _incomplete_rows(rows) if options.keeps_incomplete_rows else None
            return cls(JointMoments.of(rows.complete()), ImputedMoments.of(incomplete) if incomplete else None)

        if rows.classes is not None and len(rows.labels) <= (max_classes or np.inf):
            unlabelled = moments_of(rows.where(~rows.has_target).without_target())
            statistics = replace(moments_of(rows.where(rows.has_target)), unlabelled=unlabelled)
        else:
            statistics = moments_of(rows.without_target())
        # An estimator's policy is fixed, and the pairs of a wide table would be far larger than its rows.
        keeps_pairs = (
            options.missing == "pairwise" if options.input_kind == "batches" else options.keeps_incomplete_rows
        )
        incomplete = _incomplete_rows(rows) if keeps_pairs else None
        return replace(statistics, pairs=PairSums.of(incomplete) if incomplete else None, max_classes=max_classes)

    def __add__(self, other: "Statistics") -> "Statistics":
        max_classes = self.max_classes and other.max_classes
        first, second = self, other
        if self.keeps_classes or other.keeps_classes:
            count = len({*self.labels, *other.labels})
            if not (self.keeps_classes and other.keeps_classes) or count > (max_classes or np.inf):
                first, second = self.without_classes(), other.without_classes()
        return Statistics(
            complete=first.complete + second.complete,
            imputed=add_either(first.imputed, second.imputed),
            pairs=add_either(self.pairs, other.pairs),
            patterns=add_both(self.patterns, other.patterns),
            columns=add_both(self.columns, other.columns),
            variances=add_both(self.variances, other.variances),
            rows=add_both(self.rows, other.rows),
            unlabelled=add_both(first.unlabelled, second.unlabelled),
            max_classes=max_classes,
        )

    @property
    def parts(self) -> list[JointMoments]:
        """Return the moments of the complete rows and of any that are to be imputed, for their counts and terms."""
        return [self.filled(None), *([self.imputed.joint] if self.imputed else [])]

    @property
    def labels(self) -> set[str]:
        """Return the labels of the classes."""
        return {label for part in self.parts for label in part.moments.labels}

    @property
    def keeps_classes(self) -> bool:
        """Return whether these are statistics for saving that have a mean for each class."""
        return self.unlabelled is not None

    def without_classes(self) -> "Statistics":
        """Return statistics for saving with all their rows in one class."""
        if self.unlabelled is None:
            return self
        complete = self.complete.without_classes() + self.unlabelled.complete
        imputed = add_either(self.imputed and self.imputed.without_classes(), self.unlabelled.imputed)
        return replace(self, complete=complete, imputed=imputed, unlabelled=None)

    def subset(self, positions: Array) -> "Statistics":
        """Return the statistics of the variables at these positions.

        Each row stays complete or incomplete as it was.
        """
        assert not self.patterns
        return replace(
            self,
            complete=self.complete.subset(positions),
            imputed=self.imputed and self.imputed.subset(positions),
            pairs=self.pairs and self.pairs.subset(positions),
            columns=self.columns and self.columns.subset(positions),
            variances=self.variances and self.variances.subset(positions),
            unlabelled=self.unlabelled and self.unlabelled.subset(positions),
        )

    def with_empty_variable(self, keeps_incomplete_rows: bool) -> "Statistics":
        """Return statistics for saving with one more variable, which no row has, so that no row is complete."""
        p = self.complete.p
        statistics = replace(
            Statistics.empty(p + 1),
            columns=self.columns and self.columns.subset(np.arange(p + 1)),
            unlabelled=self.unlabelled and self.unlabelled.with_empty_variable(keeps_incomplete_rows),
            max_classes=self.max_classes,
        )
        if not keeps_incomplete_rows:
            return statistics
        imputed = ImputedMoments.of_complete(self.complete)
        imputed = imputed + self.imputed if self.imputed else imputed
        # The pairs are those of all the rows, so the unlabelled ones have none of their own.
        unlabelled = statistics.unlabelled and replace(statistics.unlabelled, pairs=None)
        pairs = self.without_classes().all_pairs().with_empty_variable()
        return replace(statistics, imputed=imputed.with_empty_variable(), pairs=pairs, unlabelled=unlabelled)

    def all_pairs(self) -> PairSums:
        """Return the sums for each pair of variables over all the rows, complete or not."""
        complete = PairSums.of_complete(self.complete.with_terms(()).moments)
        return complete + self.pairs if self.pairs else complete

    def filled(self, fill: Array | None) -> JointMoments:
        """Return the moments of the complete rows, and of the incomplete rows too if `fill` gives fill values."""
        if self.variances:
            return JointMoments((), (self.variances if fill is None else self.variances.filled(fill)).as_moments())
        return self.complete + self.imputed.filled(fill) if self.imputed and fill is not None else self.complete


def describe_missing(variables: Sequence[str], missing: Array, max_listed: int = 3) -> str:
    """Return a phrase that lists the variables with the most missing values, each with its count."""
    names = listing((f"{variables[at]} ({missing[at]:,.0f})" for at in by_missing_count(missing)), max_listed)
    return names or "the covariates, or columns that --top left out"


def by_missing_count(missing: Array) -> Array:
    """Return the positions of the variables that have missing values, the one with the most first."""
    return np.argsort(-missing, kind="stable")[: np.count_nonzero(missing)]


def _incomplete_rows(rows: Rows) -> Rows | None:
    """Return the rows that have a positive weight, some value and some missing value, or None if there are none."""
    return (rows.where(~rows.is_complete).with_any_value() or None) if rows.has_missing else None


def _interquartile_ranges(values: Array) -> Array:
    """Return each column's interquartile range in a sample of the rows. Missing values count as lying in the middle."""
    max_rows = max(_MIN_SAMPLED_ROWS, _SAMPLED_VALUES // max(values.shape[1], 1))
    ordered = np.sort(values[:: 1 + len(values) // max_rows], axis=0)
    quarter = len(ordered) // 4
    upper = (np.count_nonzero(~np.isnan(ordered), axis=0) - 1 - quarter).clip(quarter)
    return np.nan_to_num(ordered[upper, np.arange(values.shape[1])] - ordered[quarter])


def _range_of_row_totals(values: Array, low: Array) -> tuple[float, float] | None:
    """Return the least and the greatest total of a row, or None if the values cannot be counts."""
    if (low < 0).any() or (low % 1 > 0).any():
        return None
    totals = values @ np.ones(values.shape[1])
    return (float(np.fmin.reduce(totals)), float(np.fmax.reduce(totals))) if _are_whole(totals) else None


def _are_counters(values: Array) -> Array:
    """Return whether each column goes up by one from each row to the next."""
    counters = values[-1] - values[0] == len(values) - 1
    counters[counters] = (np.diff(values[:, counters], axis=0) == 1).all(axis=0)
    return counters


def _are_whole(values: Array) -> Array:
    """Return whether each column has only whole numbers and missing values."""
    return np.logical_not((values > np.floor(values)).any(axis=0))


def _looks_coded(outcome: Array) -> bool:
    """Return whether a numeric outcome has only a few distinct values, all of them whole."""
    known = outcome[~np.isnan(outcome)]
    return bool(_are_whole(known)) and len(set(known.tolist())) <= WIDEST_RATING_SCALE
