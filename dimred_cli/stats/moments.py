"""The counts and means of g classes, with one pooled scatter of the p variables, and how such moments merge."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.limits import MAX_CLASSES
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import Covariance, Scatter

# Up to this many classes are cheap enough to give each a column of indicators.
_FEW_CLASSES = 50
# Rows are shifted and multiplied in blocks of about this many values, which stay in the processor's cache.
_BLOCK_VALUES = 200_000
# If the correction for the shift would cancel more than two digits, the sweep is repeated about the means.
_MAX_CANCELLATION = 100


class TooManyClasses(Unavailable):
    """The target has more distinct values than the limit on classes."""


@dataclass(frozen=True)
class Moments:
    """The weights and means of g classes, and their pooled within-class scatter. `+` merges two sets of rows."""

    # Data without classes has the one label "".
    labels: tuple[str, ...]
    counts: Array  # g: each class's total weight
    means: Array  # g × p
    # The pooled scatter of the rows about the means of their own classes.
    within: Scatter
    # The number of rows, whatever their weights, and the sum of their squared weights.
    rows: int = 0
    squared_weights: float = 0.0

    @classmethod
    def empty(cls, p: int) -> "Moments":
        """Return the moments of no rows of p variables."""
        return cls((), np.empty(0), np.empty((0, p)), Scatter(p))

    @classmethod
    def of(cls, rows: Rows) -> "Moments":
        """Return the moments of complete rows. May raise `TooManyClasses`."""
        n, p = rows.values.shape
        if n == 0:
            return cls.empty(p)
        if n <= _block_rows(p) or (rows.classes is not None and len(rows.labels) > _FEW_CLASSES):
            return cls._by_centring(rows)
        present = first_rows = np.zeros(1, dtype=int)
        if rows.classes is not None:
            present, first_rows = np.unique(rows.classes, return_index=True)
        # Shifting by a real row keeps large offsets out of the sums, and leaves a constant exactly zero.
        origins = rows.values[first_rows]
        moments = cls._by_shifting(rows, present, origins)
        if (moments.counts @ (moments.means - origins) ** 2 > _MAX_CANCELLATION * moments.within.diagonal).any():
            return cls._by_shifting(rows, present, moments.means)
        return moments

    @classmethod
    def _by_shifting(cls, rows: Rows, present: Array, origins: Array) -> "Moments":
        """Return the moments from one sweep over the rows, less an origin for each of the `present` class codes.

        The products about the origins are then corrected to products about the means, which is accurate only if the
        two are not many deviations apart (Chan, Golub and LeVeque 1983).
        """
        n, p = rows.values.shape
        step = _block_rows(p)
        # The last columns are indicators of the classes, so their products are the classes' sums and weights.
        buffer = np.empty((step, p + len(present)), order="F")
        products = np.zeros((buffer.shape[1],) * 2)
        with np.errstate():
            # NumPy would copy columns that are shorter than its buffer. The setting ends with the block.
            np.setbufsize(256)
            for start in range(0, n, step):
                own = slice(start, start + step)
                block = buffer[: n - start]
                shifted, indicators = block[:, :p], block[:, p:]
                indicators[:] = 1 if rows.classes is None else rows.classes[own, None] == present
                own_origins = origins if len(present) == 1 else np.matmul(indicators, origins, out=shifted)
                np.subtract(rows.values[own], own_origins, out=shifted)
                if rows.weights is not None:
                    block *= np.sqrt(rows.weights[own, None])
                products += block.T @ block
        weights = rows.each_weight
        counts = weights.sum(keepdims=True) if rows.classes is None else np.bincount(rows.classes, weights)[present]
        shifts = products[p:, :p] / counts[:, None]
        correction = shifts * np.sqrt(counts)[:, None]
        within = Scatter.of_matrix(products[:p, :p] - correction.T @ correction)
        labels = ("",) if rows.classes is None else tuple(rows.labels[code] for code in present)
        return cls(labels, counts, origins + shifts, within, n, float(np.dot(weights, weights)))

    @classmethod
    def _by_centring(cls, rows: Rows) -> "Moments":
        """Return the moments from a copy of the rows that is centred on the means of their classes."""
        columns = rows.values.T
        p = len(columns)
        labels: tuple[str, ...] = ("",)
        starts = np.zeros(1, dtype=int)
        weights = rows.each_weight
        if rows.classes is not None:
            # Sorting makes the rows of each class consecutive.
            order = np.argsort(rows.classes, kind="stable")
            present, starts = np.unique(rows.classes[order], return_index=True)
            _check_classes(len(present))
            columns = columns.take(order, axis=1)
            weights = weights[order]
            labels = tuple(rows.labels[code] for code in present)
        counts = np.add.reduceat(weights, starts)

        def for_each_row(by_class: Array) -> Array:
            return by_class if len(starts) == 1 else by_class.repeat(np.diff(starts, append=len(rows)), axis=1)

        origins = columns[:, starts]
        centred = columns - for_each_row(origins)
        shifts = np.add.reduceat(centred if rows.weights is None else centred * weights, starts, axis=1) / counts
        centred -= for_each_row(shifts)
        if rows.weights is not None:
            centred *= np.sqrt(weights)
        within = Scatter.of_rows(centred.T) if len(rows) > len(labels) else Scatter(p)
        return cls(labels, counts, (origins + shifts).T, within, len(rows), float(weights @ weights))

    def __add__(self, other: "Moments") -> "Moments":
        """Return the moments of both sets of rows (Chan, Golub and LeVeque 1979).

        A class with weights a and b, whose two means differ by d, adds dd′·ab/(a + b) to the scatter.
        """
        labels = tuple(dict.fromkeys(self.labels + other.labels))
        _check_classes(len(labels))
        positions = {label: at for at, label in enumerate(labels)}
        theirs = np.array([positions[label] for label in other.labels], dtype=int)
        new_classes = len(labels) - len(self.labels)
        counts = np.concatenate([self.counts, np.zeros(new_classes)])
        means = np.vstack([self.means, np.zeros((new_classes, self.size))])

        differences = other.means - means[theirs]
        share = other.counts / (counts[theirs] + other.counts)
        in_both = counts[theirs] > 0
        correction = (differences * np.sqrt(counts[theirs] * share)[:, None])[in_both]
        means[theirs] += differences * share[:, None]
        counts[theirs] += other.counts
        return Moments(
            labels=labels,
            counts=counts,
            means=means,
            within=self.within + (other.within + Scatter.of_rows(correction)),
            rows=self.rows + other.rows,
            squared_weights=self.squared_weights + other.squared_weights,
        )

    @property
    def size(self) -> int:
        """Return the number of variables."""
        return self.within.size

    @property
    def n(self) -> float:
        """Return the total weight of the rows."""
        return float(self.counts.sum())

    @property
    def mean(self) -> Array:
        """Return the mean of all rows, whatever their class."""
        return self.means[0] + self.counts @ (self.means - self.means[0]) / self.n

    @property
    def between_root(self) -> Array:
        """Return the g × p rows r for which r′r is the scatter between classes."""
        return self._means_about(self.mean)

    @property
    def total(self) -> Scatter:
        """Return the scatter about the mean of all rows."""
        return self.about(self.mean) if len(self.labels) > 1 else self.within

    @property
    def sums_of_squares(self) -> Array:
        """Return the diagonal of `total`, without forming that matrix."""
        return self.within.diagonal + (self.between_root**2).sum(axis=0)

    def without_classes(self) -> "Moments":
        """Return the moments of the same rows taken as one class."""
        if not self.labels:
            return self
        return replace(self, labels=("",), counts=np.array([self.n]), means=self.mean[None], within=self.total)

    def about(self, centre: Array) -> Scatter:
        """Return the scatter of all rows about any point."""
        return self.within + Scatter.of_rows(self._means_about(centre))

    def _means_about(self, centre: Array) -> Array:
        """Return each class's mean minus `centre`, times the square root of the class's weight."""
        return np.sqrt(self.counts)[:, None] * (self.means - centre)

    def covariance(self) -> Covariance:
        """Return the covariances of all rows, ignoring classes, with the divisor n − 1. Raise Unavailable if n ≤ 1."""
        if self.n <= 1:
            raise Unavailable("Too few rows are left to estimate a variance. Add rows, or use fewer folds.")
        return Covariance(self.n, self.mean, self.total.scaled((self.n - 1) ** -0.5), highest_rank=self.rows - 1)

    def reweighted(self, factor: float) -> "Moments":
        """Return the moments with the counts and scatter multiplied by `factor`. `squared_weights` is unchanged."""
        if factor == 1:
            return self
        return replace(self, counts=self.counts * factor, within=self.within.scaled(factor**0.5))

    def subset(self, positions: Array) -> "Moments":
        """Return the moments of some of the variables."""
        return replace(self, means=self.means[:, positions], within=self.within.subset(positions))

    def mapped(self, linear_map: Callable[[Array], Array]) -> "Moments":
        """Return the moments after a linear map of the variables, which is given as a function of a matrix of rows."""
        return replace(self, means=linear_map(self.means), within=self.within.mapped(linear_map))

    def projected(self, centre: Array, basis: Array) -> "Moments":
        """Return the moments of the scores (x − centre)·basis, for a p × k basis."""
        return replace(self, means=(self.means - centre) @ basis, within=self.within.projected(basis))

    def in_order(self, labels: list[str]) -> "Moments":
        """Return the moments with their classes in the order of `labels`, which must include every class here."""
        positions = {label: at for at, label in enumerate(self.labels)}
        present = tuple(label for label in labels if label in positions)
        order = [positions[label] for label in present]
        return replace(self, labels=present, counts=self.counts[order], means=self.means[order])


def is_constant(variances: Array, means: Array) -> Array:
    """Return whether each variable has no spread beyond what rounding its values could leave."""
    return np.sqrt(variances) <= 4 * np.finfo(float).eps * np.abs(means)


def _check_classes(count: int) -> None:
    """Raise TooManyClasses if this number of classes is over the limit."""
    if count > MAX_CLASSES:
        raise TooManyClasses(f"The target has over {MAX_CLASSES:,} different values, the limit on classes.")


def _block_rows(p: int) -> int:
    """Return how many rows to multiply at a time. With fewer than 8p, adding up the products would be a large cost."""
    return max(_BLOCK_VALUES // max(p, 1), 8 * p)
