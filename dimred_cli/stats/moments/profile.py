"""Each variable by itself, over the rows that have it: four moments, its extremes, and its values if they are few."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.stats.moments.scatter import nonzero

MOST_VALUES = 20


@frozen
class Profile:
    """Every array has an entry for each of the p variables. `m2` to `m4` are Σw·(x − mean)² to Σw·(x − mean)⁴."""

    rows: Array
    weights: Array
    squared_weights: Array
    absent_rows: Array
    absent_weights: Array
    means: Array
    m2: Array
    m3: Array
    m4: Array
    low: Array
    high: Array
    # The weight of each value, or None for a variable with more than `MOST_VALUES`.
    counts: tuple[dict[float, float] | None, ...]

    @classmethod
    def of(cls, rows: Rows, counts_values: bool = True) -> "Profile":
        rows = rows.weighted()
        each = rows.each_weight
        present = ~np.isnan(rows.values)
        weights = each @ present
        high = np.fmax.reduce(rows.values, axis=0, initial=np.nan)
        # Measured from a real value, a constant's mean is exact.
        origins = np.nan_to_num(high)
        centred = np.where(present, rows.values - origins, 0)
        shifts = each @ centred / nonzero(weights)
        centred -= shifts
        centred *= present
        squares = centred * centred
        return cls(
            rows=present.sum(axis=0, dtype=float),
            weights=weights,
            squared_weights=each**2 @ present,
            absent_rows=(~present).sum(axis=0, dtype=float),
            absent_weights=each @ ~present,
            means=origins + shifts,
            m2=each @ squares,
            m3=each @ (squares * centred),
            m4=each @ (squares * squares),
            low=np.fmin.reduce(rows.values, axis=0, initial=np.nan),
            high=high,
            counts=_counts(rows) if counts_values else (None,) * len(weights),
        )

    def __add__(self, other: "Profile") -> "Profile":
        """Return the profile of both sets of rows, by moving each one's moments to the common mean (Pébay 2008)."""
        weights = self.weights + other.weights
        means = self.means + (other.means - self.means) * (other.weights / nonzero(weights))
        m2, m3, m4 = self._about(means) + other._about(means)
        return Profile(
            rows=self.rows + other.rows,
            weights=weights,
            squared_weights=self.squared_weights + other.squared_weights,
            absent_rows=self.absent_rows + other.absent_rows,
            absent_weights=self.absent_weights + other.absent_weights,
            means=means,
            m2=m2,
            m3=m3,
            m4=m4,
            low=np.fmin(self.low, other.low),
            high=np.fmax(self.high, other.high),
            counts=tuple(map(_merged_counts, self.counts, other.counts)),
        )

    def _about(self, centre: Array) -> Array:
        shift = self.means - centre
        m2 = self.m2 + self.weights * shift**2
        m3 = self.m3 + 3 * shift * self.m2 + self.weights * shift**3
        m4 = self.m4 + 4 * shift * self.m3 + 6 * shift**2 * self.m2 + self.weights * shift**4
        return np.array([m2, m3, m4])

    def subset(self, positions: Array) -> "Profile":
        arrays = {name: value[positions] for name, value in vars(self).items() if name != "counts"}
        return Profile(**arrays, counts=tuple(self.counts[at] for at in positions))

    def with_absent(self) -> "Profile":
        """Return the profile with one more variable, which no row has."""
        absent = {
            "absent_rows": self.rows[0] + self.absent_rows[0],
            "absent_weights": self.weights[0] + self.absent_weights[0],
            "low": np.nan,
            "high": np.nan,
        }
        arrays = {name: np.append(own, absent.get(name, 0)) for name, own in vars(self).items() if name != "counts"}
        return Profile(**arrays, counts=(*self.counts, {}))

    def shape(self, sampling_weights: bool) -> "Shape":
        """Return the sample deviation, skewness G₁ and excess kurtosis G₂ (Joanes and Gill 1998), NaN if undefined."""
        n = self.weights**2 / nonzero(self.squared_weights) if sampling_weights else self.weights
        variance, third, fourth = np.array([self.m2, self.m3, self.m4]) / nonzero(self.weights)
        spread = _if_positive(variance)
        skewness = third / spread**1.5 * np.sqrt(n * (n - 1).clip(0)) / _if_positive(n - 2)
        kurtosis = ((n + 1) * (fourth / spread / spread - 3) + 6) * (n - 1) / (_if_positive(n - 3) * (n - 2))
        return Shape(np.sqrt(variance * n / _if_positive(n - 1)), skewness, kurtosis)


@frozen
class Shape:
    deviations: Array
    skewness: Array
    kurtosis: Array


def _if_positive(values: Array) -> Array:
    return np.where(values > 0, values, np.nan)


def _counts(rows: Rows) -> tuple[dict[float, float] | None, ...]:
    # The first rows rule out a continuous variable, which spares sorting all of it.
    steps = np.diff(np.sort(rows.values[: 3 * MOST_VALUES], axis=0), axis=0) > 0
    candidates = steps.sum(axis=0) < MOST_VALUES
    each = rows.each_weight
    return tuple(_count(column, each) if few else None for column, few in zip(rows.values.T, candidates))


def _count(column: Array, weights: Array) -> dict[float, float] | None:
    present = ~np.isnan(column)
    values = np.unique(column[present])
    if len(values) > MOST_VALUES:
        return None
    totals = np.bincount(np.searchsorted(values, column[present]), weights[present])
    return dict(zip(values.tolist(), totals.tolist()))


def _merged_counts(first: dict[float, float] | None, second: dict[float, float] | None) -> dict[float, float] | None:
    if first is None or second is None:
        return None
    total = dict(first)
    for value, weight in second.items():
        total[value] = total.get(value, 0) + weight
    return total if len(total) <= MOST_VALUES else None
