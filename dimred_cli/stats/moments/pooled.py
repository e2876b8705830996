"""Counts and means for each class with one pooled scatter, merged as Chan, Golub and LeVeque (1979) describe."""

from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.limits import MAX_CLASSES
from dimred_cli.stats.moments.covariance import Covariance
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.stats.moments.scatter import Scatter


class TooManyClasses(Unavailable):
    pass


@dataclass(frozen=True)
class Moments:
    # Data without classes has the one label "".
    labels: tuple[str, ...]
    counts: Array
    means: Array
    within: Scatter
    rows: int = 0
    squared_weights: float = 0.0

    @classmethod
    def of(cls, rows: Rows) -> "Moments":
        """Of complete rows. An outcome becomes the last variable."""
        columns = rows.values.T if rows.outcome is None else np.vstack([rows.values.T, rows.outcome])
        if not len(rows):
            return cls((), np.empty(0), np.empty((0, len(columns))), Scatter(len(columns)))
        labels: tuple[str, ...] = ("",)
        starts, weights = np.zeros(1, dtype=int), rows.each_weight
        if rows.classes is not None:
            order = np.argsort(rows.classes, kind="stable")
            present, starts = np.unique(rows.classes[order], return_index=True)
            columns, weights = columns.take(order, axis=1), weights[order]
            labels = tuple(rows.labels[code] for code in present)
        sizes = np.diff(starts, append=len(rows))

        def for_each_row(by_class: Array) -> Array:
            return by_class if len(starts) == 1 else np.repeat(by_class, sizes, axis=1)

        # Shifting by a real row first keeps large offsets out of the sums, and leaves a constant exactly zero.
        origins = columns[:, starts]
        centred = columns - for_each_row(origins)
        counts = np.add.reduceat(weights, starts)
        shifts = np.add.reduceat(centred if rows.weights is None else centred * weights, starts, axis=1) / counts
        centred -= for_each_row(shifts)
        if rows.weights is not None:
            centred *= np.sqrt(weights)
        within = Scatter.of_rows(centred.T) if len(rows) > len(starts) else Scatter(len(columns))
        return cls(labels, counts, (origins + shifts).T, within, len(rows), float(weights @ weights))

    def __add__(self, other: "Moments") -> "Moments":
        positions = {label: at for at, label in enumerate(self.labels)}
        theirs = np.array([positions.setdefault(label, len(positions)) for label in other.labels], dtype=int)
        if len(positions) > MAX_CLASSES:
            raise TooManyClasses(f"The target has over {MAX_CLASSES:,} different values, the limit on classes.")
        added = len(positions) - len(self.labels)
        counts = np.concatenate([self.counts, np.zeros(added)])
        means = np.vstack([self.means, np.zeros((added, self.size))])
        gaps, share = other.means - means[theirs], other.counts / (counts[theirs] + other.counts)
        correction = (gaps * np.sqrt(counts[theirs] * share)[:, None])[counts[theirs] > 0]
        means[theirs] += gaps * share[:, None]
        counts[theirs] += other.counts
        within = self.within + (other.within + Scatter.of_rows(correction))
        squared_weights = self.squared_weights + other.squared_weights
        return Moments(tuple(positions), counts, means, within, self.rows + other.rows, squared_weights)

    @property
    def size(self) -> int:
        return self.within.size

    @property
    def n(self) -> float:
        return float(self.counts.sum())

    @property
    def mean(self) -> Array:
        return self.means[0] + self.counts @ (self.means - self.means[0]) / self.n

    @property
    def between_root(self) -> Array:
        return np.sqrt(self.counts)[:, None] * (self.means - self.mean)

    @property
    def total(self) -> Scatter:
        return self.within + Scatter.of_rows(self.between_root) if len(self.labels) > 1 else self.within

    def about(self, centre: Array) -> Scatter:
        return self.within + Scatter.of_rows(np.sqrt(self.counts)[:, None] * (self.means - centre))

    def covariance(self) -> Covariance:
        if self.n <= 1:
            raise Unavailable("Too few rows are left to estimate a variance. Add rows, or use fewer folds.")
        return Covariance(self.n, self.mean, self.total.scaled((self.n - 1) ** -0.5), self.rows - 1)

    def reweighted(self, factor: float) -> "Moments":
        """As if each weight were multiplied by `factor`."""
        if factor == 1:
            return self
        return replace(self, counts=self.counts * factor, within=self.within.scaled(factor**0.5))

    def subset(self, positions: Array) -> "Moments":
        return replace(self, means=self.means[:, positions], within=self.within.subset(positions))

    def projected(self, centre: Array, basis: Array) -> "Moments":
        return replace(self, means=(self.means - centre) @ basis, within=self.within.projected(basis))

    def in_order(self, labels: list[str]) -> "Moments":
        positions = {label: at for at, label in enumerate(self.labels)}
        order = [positions[label] for label in labels if label in positions]
        ordered = tuple(self.labels[at] for at in order)
        return replace(self, labels=ordered, counts=self.counts[order], means=self.means[order])


def is_constant(variances: Array, means: Array) -> Array:
    """No spread beyond what rounding the values could leave."""
    return np.sqrt(variances) <= 4 * np.finfo(float).eps * np.abs(means)
