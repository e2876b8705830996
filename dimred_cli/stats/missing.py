"""Sufficient statistics of rows with missing values: for imputation, and for pairwise deletion."""

from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.column_moments import ColumnMoments
from dimred_cli.stats.joint_moments import JointMoments
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import safe_divisors

# A difference of sums of squares below this share of its terms is rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class ImputedMoments:
    """The moments of incomplete rows, from which those under any fill values follow without reading the rows again.

    They are the moments of the p variables, filled with provisional values, followed by p indicators m that are 1 where
    a value was missing. Changing the fill values by d turns x into x + d·m, which is a linear map.
    """

    # The provisional values lie among the data, which keeps the sums small. A variable without values has NaN, for 0.
    fill: Array  # p
    joint: JointMoments

    @classmethod
    def of(cls, rows: Rows) -> "ImputedMoments":
        """Return the moments of the mean-filled variables and their missing indicators. Each row must have a value."""
        columns = ColumnMoments.of(rows)
        values = np.vstack([rows.filled(columns.means).values.T, np.isnan(rows.values.T)]).T
        joint = JointMoments.of(replace(rows, values=values, has_missing=False))
        return cls(np.where(columns.rows > 0, columns.means, np.nan), joint)

    @classmethod
    def of_complete(cls, joint: JointMoments) -> "ImputedMoments":
        """Return the moments of rows without missing values, whose indicators are all 0."""
        p = joint.p
        fill = joint.moments.mean[:p] if joint.moments.rows else np.full(p, np.nan)
        moments = joint.moments.mapped(lambda rows: np.insert(rows, [p] * p, 0, axis=1))
        return cls(fill, replace(joint, moments=moments))

    def __add__(self, other: "ImputedMoments") -> "ImputedMoments":
        fill = np.where(np.isnan(self.fill), other.fill, self.fill)
        return ImputedMoments(fill, self._refilled(fill) + other._refilled(fill))

    def filled(self, fill: Array) -> JointMoments:
        """Return the moments of the rows with these values in place of the missing ones."""
        return self._refilled(fill).subset(np.arange(len(fill)))

    def _refilled(self, fill: Array) -> JointMoments:
        """Return the moments of the variables and the indicators under other fill values."""
        change = np.nan_to_num(fill) - np.nan_to_num(self.fill)
        if not change.any():
            return self.joint
        p = len(change)

        def refill(rows: Array) -> Array:
            return np.hstack([rows[:, :p] + change * rows[:, p : 2 * p], rows[:, p:]])

        return replace(self.joint, moments=self.joint.moments.mapped(refill))

    def subset(self, positions: Array) -> "ImputedMoments":
        """Return the moments of the variables at these positions."""
        return ImputedMoments(self.fill[positions], self.joint.subset(np.append(positions, positions + len(self.fill))))

    def without_classes(self) -> "ImputedMoments":
        """Return the moments of the same rows taken as one class."""
        return replace(self, joint=self.joint.without_classes())

    def with_empty_variable(self) -> "ImputedMoments":
        """Return the moments with one more variable, which is missing in every row."""
        p = len(self.fill)
        moments = self.joint.moments.mapped(lambda rows: np.insert(rows, [p, 2 * p], 0, axis=1))
        moments.means[:, 2 * p + 1] = 1
        return ImputedMoments(np.append(self.fill, np.nan), replace(self.joint, moments=moments))


@dataclass(frozen=True)
class PairSums:
    """Sums whose entry (i, j) is over the rows that have both variables, with weights w and x = value − centre.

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
    def of(cls, rows: Rows) -> "PairSums":
        """Return the sums of the rows that have a positive weight, about their own means."""
        rows = rows.with_positive_weight()
        centre = ColumnMoments.of(rows).means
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
        """Return the sums of rows without missing values, from their moments."""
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
        """Return the sums of both sets of rows, about the centre of the first."""
        # A variable that the first set lacks has no sums to move, and its centre there may be far from the data.
        centre = np.where(np.diag(self.rows) > 0, self.centre, other.centre)
        other = other.about(centre)
        sums = {name: own + getattr(other, name) for name, own in vars(self).items() if name != "centre"}
        return PairSums(centre, **sums)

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
        """Return the sums of the variables at these positions."""
        return PairSums(**{name: sums[np.ix_(*[positions] * sums.ndim)] for name, sums in vars(self).items()})

    def with_empty_variable(self) -> "PairSums":
        """Return the sums with one more variable, which is missing in every row."""
        return PairSums(**{name: np.pad(sums, (0, 1)) for name, sums in vars(self).items()})

    def sizes(self, sampling_weights: bool) -> Array:
        """Return each pair's n: its total weight, or Kish's (1965) effective size for sampling weights."""
        if sampling_weights:
            return self.weights**2 / safe_divisors(self.squared_weights)
        return self.weights

    def covariances(self, sampling_weights: bool) -> Array:
        """Return each pair's covariance about its own means, with the divisor n − 1, which needs n above 1."""
        divisors = self.weights * (1 - 1 / safe_divisors(self.sizes(sampling_weights)))
        return self._centred_products() / safe_divisors(divisors)

    def correlations(self) -> Array:
        """Return each pair's correlation, or NaN where either variable is constant in the rows that they share."""
        centred_squares = self.squares - self.sums**2 / safe_divisors(self.weights)
        spreads = np.sqrt(np.where(centred_squares > _ROUNDING * self.squares, centred_squares, np.nan))
        return (self._centred_products() / spreads / spreads.T).clip(-1, 1)

    def _centred_products(self) -> Array:
        """Return each pair's sum of products about its own means."""
        return self.products - self.sums * self.sums.T / safe_divisors(self.weights)
