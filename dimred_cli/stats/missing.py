"""Sums that are kept for a fit that is not known yet: by class or not, and with any way of treating gaps."""

from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import Scatter, nonzero

# PART: Sums over the rows that have each variable, or each pair of variables.


# A difference of sums of squares below this share of its terms is rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class ColumnMeans:
    """Each variable's total weight and mean over the rows that have it. Without any, both are 0."""

    weights: Array  # p
    means: Array  # p

    @classmethod
    def of(cls, rows: Rows) -> "ColumnMeans":
        rows = rows.weighted()
        present = ~np.isnan(rows.values)
        weights = rows.each_weight @ present
        # Measured from a real value, a constant's mean is exact.
        origins = np.nan_to_num(np.fmax.reduce(rows.values, axis=0, initial=np.nan))
        sums = rows.each_weight @ np.where(present, rows.values - origins, 0)
        return cls(weights, origins + sums / nonzero(weights))

    def __add__(self, other: "ColumnMeans") -> "ColumnMeans":
        weights = self.weights + other.weights
        share = other.weights / nonzero(weights)
        return ColumnMeans(weights, self.means + (other.means - self.means) * share)


@dataclass(frozen=True)
class PairSums:
    """Entry (i, j) sums over the rows that have both variables, with weights w and x = value − centre.

    Any centre gives the same covariances, but one far from the means loses digits.
    """

    centre: Array  # p
    rows: Array  # p × p: Σ 1
    weights: Array  # p × p: Σ w
    squared_weights: Array  # p × p: Σ w²
    sums: Array  # p × p: Σ w·xᵢ
    squares: Array  # p × p: Σ w·xᵢ²
    products: Array  # p × p: Σ w·xᵢ·xⱼ

    @classmethod
    def of(cls, centre: Array, rows: Rows) -> "PairSums":
        rows = rows.weighted()
        present = (~np.isnan(rows.values)).astype(float)
        centred = np.nan_to_num(rows.values - centre)
        weighted = present * rows.each_weight[:, None]
        rooted = centred * np.sqrt(weighted)
        counts = present.T @ present
        return cls(
            centre=centre,
            rows=counts,
            weights=counts if rows.weights is None else present.T @ weighted,
            squared_weights=counts if rows.weights is None else weighted.T @ weighted,
            sums=centred.T @ weighted,
            squares=(centred**2).T @ weighted,
            products=rooted.T @ rooted,
        )

    @classmethod
    def of_complete(cls, moments: Moments) -> "PairSums":
        """Return the sums of rows without gaps, from their moments."""
        ones = np.ones((moments.size, moments.size))
        scatter = moments.total
        return cls(
            centre=moments.mean if moments.rows else np.zeros(moments.size),
            rows=ones * moments.rows,
            weights=ones * moments.n,
            squared_weights=ones * moments.squared_weights,
            sums=np.zeros_like(ones),
            squares=ones * scatter.diagonal[:, None],
            products=scatter.matrix,
        )

    def __add__(self, other: "PairSums") -> "PairSums":
        """Return the sums of both, about the first's centre."""
        # A variable that the first never saw has no sums to move, and its centre there may be far from the data.
        centre = np.where(np.diag(self.rows) > 0, self.centre, other.centre)
        other = other.about(centre)
        return PairSums(
            centre=centre,
            rows=self.rows + other.rows,
            weights=self.weights + other.weights,
            squared_weights=self.squared_weights + other.squared_weights,
            sums=self.sums + other.sums,
            squares=self.squares + other.squares,
            products=self.products + other.products,
        )

    def about(self, centre: Array) -> "PairSums":
        """Return the sums about another centre, by expanding Σ w·(xᵢ + dᵢ)(xⱼ + dⱼ) for the shift d."""
        if np.array_equal(centre, self.centre):
            return self
        shift = self.centre - centre
        row_shift = shift[:, None]
        squares = self.squares + 2 * row_shift * self.sums + row_shift**2 * self.weights
        cross = self.sums * shift
        return replace(
            self,
            centre=centre,
            sums=self.sums + row_shift * self.weights,
            # Values that all equal the new centre must not seem to vary.
            squares=np.where(squares > _ROUNDING * self.squares, squares, 0),
            products=self.products + (cross + cross.T) + np.outer(shift, shift) * self.weights,
        )

    def subset(self, positions: Array) -> "PairSums":
        pairs = np.ix_(positions, positions)
        return PairSums(
            centre=self.centre[positions],
            rows=self.rows[pairs],
            weights=self.weights[pairs],
            squared_weights=self.squared_weights[pairs],
            sums=self.sums[pairs],
            squares=self.squares[pairs],
            products=self.products[pairs],
        )

    def with_absent(self) -> "PairSums":
        """Return the sums with one more variable, which no row has."""
        return PairSums(**{name: np.pad(sums, (0, 1)) for name, sums in vars(self).items()})

    @property
    def column_means(self) -> ColumnMeans:
        weights = np.diag(self.weights)
        return ColumnMeans(weights, self.centre + np.diag(self.sums) / nonzero(weights))

    def sizes(self, sampling_weights: bool) -> Array:
        """Return each pair's n: its total weight, or Kish's (1965) effective size for sampling weights."""
        if sampling_weights:
            return self.weights**2 / nonzero(self.squared_weights)
        return self.weights

    @property
    def _centred_products(self) -> Array:
        return self.products - self.sums * self.sums.T / nonzero(self.weights)

    def covariances(self, sampling_weights: bool) -> Array:
        """Return each pair's covariance about its own means, with the divisor n − 1."""
        divisors = self.weights * (1 - 1 / nonzero(self.sizes(sampling_weights)))
        return self._centred_products / nonzero(divisors)

    def correlations(self) -> Array:
        """Return each pair's correlation, or NaN where either variable is constant in the rows that they share."""
        centred_squares = self.squares - self.sums**2 / nonzero(self.weights)
        spreads = np.sqrt(np.where(centred_squares > _ROUNDING * self.squares, centred_squares, np.nan))
        return (self._centred_products / spreads / spreads.T).clip(-1, 1)


# PART: Sums that are kept for a fit that is not known yet: by class or not, and with any way of treating gaps.


@dataclass(frozen=True)
class Partial:
    """Rows that have some of the p variables."""

    pairs: PairSums
    rows: int
    weight: float
    squared_weights: float

    @classmethod
    def of(cls, rows: Rows) -> "Partial":
        weights = rows.each_weight
        centre = np.nan_to_num(np.fmax.reduce(rows.values, axis=0))
        return cls(PairSums.of(centre, rows), len(rows), float(weights.sum()), float(weights @ weights))

    @classmethod
    def of_complete(cls, moments: Moments) -> "Partial":
        return cls(PairSums.of_complete(moments), moments.rows, moments.n, moments.squared_weights)

    def __add__(self, other: "Partial") -> "Partial":
        return Partial(
            self.pairs + other.pairs,
            self.rows + other.rows,
            self.weight + other.weight,
            self.squared_weights + other.squared_weights,
        )

    def filled(self, filler: Array) -> Moments:
        """Return the moments once each gap is its variable's filler. Measured from the filler, a gap adds nothing."""
        about = self.pairs.about(filler)
        shift = np.diag(about.sums) / self.weight
        scatter = Scatter.of_matrix(about.products - self.weight * np.outer(shift, shift))
        return Moments(("",), np.array([self.weight]), (filler + shift)[None], scatter, self.rows, self.squared_weights)


@dataclass(frozen=True)
class Reserve:
    """Each row is in at most one of the three."""

    # The complete rows that have a class. It is None if there are no classes, or more than `most_classes`.
    by_class: Moments | None
    other_complete: Moments
    # None if no incomplete row was kept.
    partial: Partial | None
    # A target of numbers is a quantity beyond so many values. None for one that is surely classes.
    most_classes: int | None = None

    @classmethod
    def of(cls, rows: Rows, keeps_incomplete: bool, most_classes: int | None = None) -> "Reserve":
        partial = None
        if keeps_incomplete and rows.has_missing:
            incomplete = rows.where(~rows.is_complete).answered()
            partial = Partial.of(incomplete) if len(incomplete) else None
        if rows.classes is None or _exceeds(len(rows.labels), most_classes):
            return cls(None, Moments.of(rows.plain()), partial, most_classes)
        unlabelled = rows.where(~rows.has_target).plain()
        return cls(Moments.of(rows.labelled()), Moments.of(unlabelled), partial, most_classes)

    def __add__(self, other: "Reserve") -> "Reserve":
        partial = _either(self.partial, other.partial)
        most = self.most_classes and other.most_classes
        if (
            self.by_class
            and other.by_class
            and not _exceeds(len({*self.by_class.labels, *other.by_class.labels}), most)
        ):
            return Reserve(self.by_class + other.by_class, self.other_complete + other.other_complete, partial, most)
        return Reserve(None, self.complete + other.complete, partial, most)

    @property
    def complete(self) -> Moments:
        return self.by_class.without_classes() + self.other_complete if self.by_class else self.other_complete

    @property
    def complete_rows(self) -> int:
        return self.other_complete.rows + (self.by_class.rows if self.by_class else 0)

    @property
    def rows(self) -> int:
        return self.complete_rows + (self.partial.rows if self.partial else 0)

    @property
    def answered(self) -> Partial:
        """Return the sums of all the rows, complete or not."""
        complete = Partial.of_complete(self.complete)
        return complete + self.partial if self.partial else complete

    def subset(self, positions: Array) -> "Reserve":
        """Return the sums of some variables. Each row stays complete or incomplete as it was."""
        return replace(
            self,
            by_class=self.by_class.subset(positions) if self.by_class else None,
            other_complete=self.other_complete.subset(positions),
            partial=replace(self.partial, pairs=self.partial.pairs.subset(positions)) if self.partial else None,
        )

    def with_absent(self, keeps_incomplete: bool) -> "Reserve":
        """Return the sums with one more variable, which no row has. So no row is complete any longer."""
        nothing = Moments.empty(self.other_complete.size + 1)
        partial = None
        if keeps_incomplete:
            answered = self.answered
            partial = replace(answered, pairs=answered.pairs.with_absent())
        return Reserve(nothing if self.by_class else None, nothing, partial, self.most_classes)


def _exceeds(count: int, most: int | None) -> bool:
    return most is not None and count > most


def _either(first: Partial | None, second: Partial | None) -> Partial | None:
    return first + second if first and second else first or second
