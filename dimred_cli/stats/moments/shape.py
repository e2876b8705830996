"""The first four moments and the extremes of each of several complete columns, which merge (Pébay 2008)."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen


@frozen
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
