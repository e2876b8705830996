"""Moments without the products of different variables, and those products with a block of vectors instead."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import Scatter, nonzero

# PART: Each variable by itself, over the rows that have it: four moments, its extremes, and its values if they are few.


MAX_VALUES = 20


@dataclass(frozen=True)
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
    # The weight of each value, or None for a variable with more than `MAX_VALUES`.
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

    def shape(self, sampling_weights: bool) -> "Descriptives":
        """Return the sample deviation, skewness G₁ and excess kurtosis G₂ (Joanes and Gill 1998), NaN if undefined."""
        n = self.weights**2 / nonzero(self.squared_weights) if sampling_weights else self.weights
        variance, third, fourth = np.array([self.m2, self.m3, self.m4]) / nonzero(self.weights)
        spread = _if_positive(variance)
        skewness = third / spread**1.5 * np.sqrt(n * (n - 1).clip(0)) / _if_positive(n - 2)
        kurtosis = ((n + 1) * (fourth / spread / spread - 3) + 6) * (n - 1) / (_if_positive(n - 3) * (n - 2))
        return Descriptives(np.sqrt(variance * n / _if_positive(n - 1)), skewness, kurtosis)


@dataclass(frozen=True)
class Descriptives:
    deviations: Array
    skewness: Array
    kurtosis: Array


def _if_positive(values: Array) -> Array:
    return np.where(values > 0, values, np.nan)


def _counts(rows: Rows) -> tuple[dict[float, float] | None, ...]:
    # The first rows rule out a continuous variable, which spares sorting all of it.
    steps = np.diff(np.sort(rows.values[: 3 * MAX_VALUES], axis=0), axis=0) > 0
    candidates = steps.sum(axis=0) < MAX_VALUES
    each = rows.each_weight
    return tuple(_count(column, each) if few else None for column, few in zip(rows.values.T, candidates))


def _count(column: Array, weights: Array) -> dict[float, float] | None:
    present = ~np.isnan(column)
    values = np.unique(column[present])
    if len(values) > MAX_VALUES:
        return None
    totals = np.bincount(np.searchsorted(values, column[present]), weights[present])
    return dict(zip(values.tolist(), totals.tolist()))


def _merged_counts(first: dict[float, float] | None, second: dict[float, float] | None) -> dict[float, float] | None:
    if first is None or second is None:
        return None
    total = dict(first)
    for value, weight in second.items():
        total[value] = total.get(value, 0) + weight
    return total if len(total) <= MAX_VALUES else None


# PART: The first four moments and the extremes of each of several complete columns, which merge (Pébay 2008).


@dataclass(frozen=True)
class Shape:
    n: int
    mean: Array
    # The sums of these powers of the deviations from the mean. One that overflows leaves the lower ones intact.
    squares: Array
    cubes: Array
    fourths: Array
    lowest: Array
    highest: Array

    @classmethod
    def of(cls, values: Array) -> "Shape":
        # Starting from the first row gives a constant column deviations of exactly 0.
        deviations = values - values[0]
        offset = deviations.mean(axis=0)
        deviations -= offset
        with np.errstate(all="ignore"):
            squared = deviations**2
            cubes = np.einsum("ij,ij->j", squared, deviations)
            fourths = np.einsum("ij,ij->j", squared, squared)
            squares = squared.sum(axis=0)
        return cls(len(values), values[0] + offset, squares, cubes, fourths, values.min(axis=0), values.max(axis=0))

    def __add__(self, other: "Shape") -> "Shape":
        n = self.n + other.n
        mean = self.mean + (other.mean - self.mean) * (other.n / n)
        with np.errstate(all="ignore"):
            squares, cubes, fourths = self._sums_about(mean) + other._sums_about(mean)
        lowest = np.minimum(self.lowest, other.lowest)
        highest = np.maximum(self.highest, other.highest)
        return Shape(n, mean, squares, cubes, fourths, lowest, highest)

    def _sums_about(self, point: Array) -> Array:
        gap = self.mean - point
        return np.array(
            [
                self.squares + self.n * gap**2,
                self.cubes + 3 * gap * self.squares + self.n * gap**3,
                self.fourths + 4 * gap * self.cubes + 6 * gap**2 * self.squares + self.n * gap**4,
            ]
        )

    @property
    def variance(self) -> Array:
        """NaN for one row."""
        return self.squares / (self.n - 1 if self.n > 1 else np.nan)

    @property
    def trimmed_variance(self) -> Array:
        """Without each column's farthest value. NaN for under three rows."""
        if self.n < 3:
            return np.full(len(self.mean), np.nan)
        farthest = np.maximum(self.highest - self.mean, self.mean - self.lowest)
        with np.errstate(all="ignore"):
            return (self.squares - farthest**2 * self.n / (self.n - 1)) / (self.n - 2)

    @property
    def trimmed_mean(self) -> Array:
        """Without each column's highest value. NaN for one row."""
        return (self.n * self.mean - self.highest) / (self.n - 1 if self.n > 1 else np.nan)

    @property
    def kurtosis(self) -> Array:
        """It is 3 for normal data, and NaN for a constant."""
        with np.errstate(all="ignore"):
            return self.n * (self.fourths / self.squares**2)


# PART: Moments without the products of different variables, and those products with a block of vectors instead.


# So many values stay in a core's own cache while they are worked on.
_SLAB_VALUES = 50_000
# A product with fewer variables would cost less than adding it to the others.
_MIN_IN_SLAB = 64
# A mean this many deviations from zero costs four of the sixteen digits, if it is taken off after multiplying.
_FAR_FROM_ZERO = 1e4


class Squares(Scatter):
    """A scatter of which only the diagonal is known."""

    def __init__(self, diagonal: Array) -> None:
        super().__init__(len(diagonal))
        object.__setattr__(self, "diagonal", diagonal)

    def __add__(self, other: Scatter) -> "Squares":
        return Squares(self.diagonal + other.diagonal)

    def __radd__(self, other: Scatter) -> "Squares":
        return self + other

    @property
    def is_wide(self) -> bool:
        return False

    @cached_property
    def matrix(self) -> Array:
        raise Unavailable("The table is too large for the covariances of every pair to be kept. Use fewer variables.")

    def scaled(self, factors: Array | float) -> "Squares":
        return Squares(self.diagonal * factors**2)

    def subset(self, positions: Array) -> "Squares":
        return Squares(self.diagonal[positions])


def _slabs(rows: Rows) -> list[slice]:
    """Return the variables, a few at a time."""
    n, p = rows.values.shape
    width = max(_MIN_IN_SLAB, _SLAB_VALUES // max(n, 1))
    return [slice(first, first + width) for first in range(0, p, width)]


def variances_of(rows: Rows) -> Moments:
    """Return the moments of complete rows, with `Squares` for their scatter."""
    n, p = rows.values.shape
    if n == 0:
        return Moments.empty(p)
    weights = rows.each_weight
    total = weights.sum()
    # The heaviest row lies within √n deviations of the mean, so squares about it lose at most a factor of n.
    origin = rows.values[weights.argmax()]
    sums = np.empty(p)
    squares = np.empty(p)
    for own in _slabs(rows):
        shifted = rows.values[:, own] - origin[own]
        sums[own] = weights @ shifted
        squares[own] = weights @ np.square(shifted, out=shifted)
    shifts = sums / total
    within = Squares((squares - sums * shifts).clip(0))
    return Moments(("",), np.array([total]), (origin + shifts)[None], within, n, float(weights @ weights))


def is_far_from_zero(means: Array, deviations: Array) -> bool:
    return bool((np.abs(means) > _FAR_FROM_ZERO * deviations).any())


@dataclass(frozen=True)
class Multiplier:
    """Gives some rows' part of (X − 1m′)′W(X − 1m′)B, for means m, weights W and a p × b block B."""

    means: Array
    block: Array
    # Whether to centre these few rows first, which is slower than correcting their products.
    centres_first: bool

    def product(self, rows: Rows) -> Array:
        """The values may be held in single precision. The arithmetic is always in double."""
        slabs = _slabs(rows)
        scores = np.zeros((self.block.shape[1], len(rows)))
        for own in slabs:
            scores += self.block[own].T @ self._variables(rows, own)
        if not self.centres_first:
            scores -= (self.means @ self.block)[:, None]
        weighted = np.ascontiguousarray((scores * rows.each_weight).T)
        totals = weighted.sum(axis=0)
        product = np.empty(self.block.shape)
        for own in slabs:
            np.matmul(self._variables(rows, own), weighted, out=product[own])
            if not self.centres_first:
                product[own] -= self.means[own, None] * totals
        return product

    def _variables(self, rows: Rows, own: slice) -> Array:
        """Return some variables by the rows, as doubles."""
        variables = np.ascontiguousarray(rows.values[:, own].T, float)
        return variables - self.means[own, None] if self.centres_first else variables
