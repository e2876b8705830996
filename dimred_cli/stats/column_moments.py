"""The moments of each variable by itself, over the rows that have a value of it (Pébay 2008)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import DiagonalScatter, column_slabs, safe_divisors

# The values of a variable are counted only while it has no more distinct values than this.
MAX_VALUES = 20

# The total weight of each value of a variable, or None if the variable has too many values.
ValueCounts = dict[float, float] | None


@dataclass(frozen=True)
class ColumnMoments:
    """The count, mean and central sums of each of p variables. Every array has an entry for each variable."""

    # Over the rows that have the variable: their number, Σw and Σw².
    rows: Array
    weights: Array
    squared_weights: Array
    # The same three over all rows.
    totals: Array  # 3
    # The mean is 0 for a variable without values.
    means: Array
    # Σw·(x − mean)², and so on up to the order that was asked for. A sum that overflows leaves the lower ones intact.
    central_sums: Array  # (order − 1) × p
    low: Array
    high: Array
    value_counts: tuple[ValueCounts, ...] | None = None
    # Along with the value counts, the total weight of each category of each categorical column.
    category_counts: dict[str, dict[str, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Rows, order: int = 2, count_values: bool = False) -> "ColumnMoments":
        """Return the moments up to `order`, 2 or 4, of the rows with a positive weight, and value counts if asked."""
        rows = rows.with_positive_weight()
        weight = rows.each_weight
        powers = np.vstack([np.ones(len(rows)), weight, weight**2])
        totals = powers.sum(axis=1)
        p = rows.values.shape[1]
        counts = np.tile(totals[:, None], p)
        low, high, means = np.empty((3, p))
        central_sums = np.empty((order - 1, p))
        for slab in column_slabs(*rows.values.shape):
            values = rows.values[:, slab]
            low[slab] = np.fmin.reduce(values, axis=0, initial=np.nan)
            high[slab] = np.fmax.reduce(values, axis=0, initial=np.nan)
            # Measured from one of its own values, a constant has an exact mean and central sums of exactly 0.
            means[slab] = np.nan_to_num(high[slab])
            deviations = values - means[slab]
            if rows.has_missing:
                present = ~np.isnan(deviations)
                counts[:, slab] = powers @ present
                deviations[~present] = 0
            shifts = weight @ deviations / safe_divisors(counts[1, slab])
            means[slab] += shifts
            deviations -= shifts * present if rows.has_missing else shifts
            product = deviations
            with np.errstate(over="ignore", invalid="ignore"):
                for sums in central_sums:
                    product = product * deviations
                    sums[slab] = weight @ product
        moments = cls(counts[0], counts[1], counts[2], totals, means, central_sums, low, high)
        if not count_values:
            return moments
        category_counts = {
            name: dict(zip(labels, np.bincount(codes + 1, weight, len(labels) + 1)[1:].tolist()))
            for name, (codes, labels) in rows.categories.items()
        }
        return replace(moments, value_counts=_count_values(rows), category_counts=category_counts)

    def __add__(self, other: "ColumnMoments") -> "ColumnMoments":
        """Return the moments of both sets of rows, by moving the central sums of each to the common mean."""
        weights = self.weights + other.weights
        means = self.means + (other.means - self.means) * (other.weights / safe_divisors(weights))
        order = min(len(self.central_sums), len(other.central_sums)) + 1
        value_counts = None
        if self.value_counts is not None and other.value_counts is not None:
            value_counts = tuple(map(_add_counts, self.value_counts, other.value_counts))
        with np.errstate(over="ignore", invalid="ignore"):
            central_sums = self._sums_about(means, order) + other._sums_about(means, order)
        return ColumnMoments(
            rows=self.rows + other.rows,
            weights=weights,
            squared_weights=self.squared_weights + other.squared_weights,
            totals=self.totals + other.totals,
            means=means,
            central_sums=central_sums,
            low=np.fmin(self.low, other.low),
            high=np.fmax(self.high, other.high),
            value_counts=value_counts,
            category_counts={
                name: dict(Counter(self.category_counts.get(name)) + Counter(other.category_counts.get(name)))
                for name in self.category_counts | other.category_counts
            },
        )

    def _sums_about(self, centre: Array, order: int) -> Array:
        """Return Σw·(x − centre)² and, for the fourth order, the sums of the cubes and the fourth powers."""
        shift = self.means - centre
        squares = self.squares + self.weights * shift**2
        if order == 2:
            return squares[None]
        m2, m3, m4 = self.central_sums
        cubes = m3 + 3 * shift * m2 + self.weights * shift**3
        fourths = m4 + 4 * shift * m3 + 6 * shift**2 * m2 + self.weights * shift**4
        return np.array([squares, cubes, fourths])

    def subset(self, positions: Array) -> "ColumnMoments":
        """Return the moments of the variables at these positions.

        The position p stands for a variable with no values.
        """

        def select(array: Array, absent: float = 0) -> Array:
            return np.insert(array, len(self.means), absent, axis=-1)[..., positions]

        value_counts = self.value_counts and tuple((*self.value_counts, {})[at] for at in positions)
        return replace(
            self,
            rows=select(self.rows),
            weights=select(self.weights),
            squared_weights=select(self.squared_weights),
            means=select(self.means),
            central_sums=select(self.central_sums),
            low=select(self.low, np.nan),
            high=select(self.high, np.nan),
            value_counts=value_counts,
        )

    def with_indicators(self, numeric: int, indicators: Sequence[tuple[int, float]]) -> "ColumnMoments":
        """Return the moments of the first `numeric` variables, followed by those of some indicators, to order 4.

        Each indicator is given by the position of its categorical variable, and the total weight of its category.
        """
        own = self.subset(np.array([*range(numeric), *(position for position, _ in indicators)], dtype=int))
        ones = np.array([weight for _, weight in indicators])
        zeros = own.weights[numeric:] - ones
        shares = own.means[numeric:] = ones / (ones + zeros)
        own.central_sums[:, numeric:] = [
            ones * (1 - shares) ** order + zeros * (-shares) ** order for order in (2, 3, 4)
        ]
        own.low[numeric:] = 0
        own.high[numeric:] = 1
        assert own.value_counts is not None
        counts = ({0.0: zero, 1.0: one} for zero, one in zip(zeros, ones))
        return replace(own, value_counts=(*own.value_counts[:numeric], *counts))

    def filled(self, fill: Array) -> "ColumnMoments":
        """Return the means and the sums of squares with these values in place of the missing ones."""
        rows, weight, squared_weights = (np.full(len(fill), total) for total in self.totals)
        shift = fill - self.means
        missing_share = 1 - self.weights / safe_divisors(weight)
        squares = self.squares + self.weights * missing_share * shift**2
        means = self.means + missing_share * shift
        return ColumnMoments(rows, weight, squared_weights, self.totals, means, squares[None], self.low, self.high)

    @property
    def squares(self) -> Array:
        """Return each variable's sum of squared deviations from its mean."""
        return self.central_sums[0]

    def sizes(self, sampling_weights: bool) -> Array:
        """Return each variable's n: its total weight, or Kish's (1965) effective size for sampling weights."""
        return self.weights**2 / safe_divisors(self.squared_weights) if sampling_weights else self.weights

    def variances(self, sampling_weights: bool = False) -> Array:
        """Return each variable's sample variance, with the divisor n − 1, or NaN if n is not above 1."""
        n = self.sizes(sampling_weights)
        return self.squares / safe_divisors(self.weights) * n / _if_positive(n - 1)

    def skewness_and_kurtosis(self, sampling_weights: bool) -> tuple[Array, Array]:
        """Return each variable's skewness G₁ and excess kurtosis G₂ (Joanes and Gill 1998), or NaN where undefined."""
        n = self.sizes(sampling_weights)
        second, third, fourth = self.central_sums / safe_divisors(self.weights)
        second = _if_positive(second)
        skewness = third / second**1.5 * np.sqrt(n * (n - 1).clip(0)) / _if_positive(n - 2)
        kurtosis = ((n + 1) * (fourth / second / second - 3) + 6) * (n - 1) / (_if_positive(n - 3) * (n - 2))
        return skewness, kurtosis

    def as_moments(self) -> Moments:
        """Return the moments of the rows with each missing value at its variable's mean, without any cross products."""
        rows, weight, squared_weights = self.totals
        if not rows:
            return Moments.empty(len(self.means))
        scatter = DiagonalScatter(self.squares)
        return Moments(("",), np.array([weight]), self.means[None], scatter, int(rows), float(squared_weights))


def _if_positive(values: Array) -> Array:
    """Return the values with NaN in place of any that is not positive."""
    return np.where(values > 0, values, np.nan)


def _count_values(rows: Rows) -> tuple[ValueCounts, ...]:
    """Return the total weight of each value of each variable, or None for one with over `MAX_VALUES` values."""
    # The first rows rule out a continuous variable, which spares sorting all of it.
    steps = np.diff(np.sort(rows.values[: 3 * MAX_VALUES], axis=0), axis=0) > 0
    may_have_few = steps.sum(axis=0) < MAX_VALUES
    weights = rows.each_weight
    return tuple(_count_column(column, weights) if few else None for column, few in zip(rows.values.T, may_have_few))


def _count_column(column: Array, weights: Array) -> ValueCounts:
    """Return the total weight of each value in one column, or None if there are too many values."""
    present = ~np.isnan(column)
    values = np.unique(column[present])
    if len(values) > MAX_VALUES:
        return None
    totals = np.bincount(np.searchsorted(values, column[present]), weights[present])
    return dict(zip(values.tolist(), totals.tolist()))


def _add_counts(first: ValueCounts, second: ValueCounts) -> ValueCounts:
    """Return one variable's value counts over two sets of rows, or None if there are too many values."""
    if first is None or second is None:
        return None
    total = dict(first)
    for value, weight in second.items():
        total[value] = total.get(value, 0) + weight
    return total if len(total) <= MAX_VALUES else None
