"""The counts and means of g classes, with one pooled scatter of the p variables, and how such moments merge."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Protocol, Self, TypeVar

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.limits import MAX_CLASSES
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import Covariance, Scatter

# Up to this many classes are handled in a loop, which avoids copies of the rows.
_FEW_CLASSES = 50
# Rows are centred and multiplied in blocks of about this many values, which stay in the processor's cache.
_BLOCK_VALUES = 200_000
# A block with fewer rows than this would cost less to multiply than to add to the others.
_MIN_BLOCK_ROWS_PER_VARIABLE = 8


class TooManyClasses(Unavailable):
    """The target has more distinct values than the limit on classes."""


class Addable(Protocol):
    """Statistics of some rows, which `+` merges with those of other rows."""

    def __add__(self, other: Self, /) -> Self: ...


Part = TypeVar("Part", bound=Addable)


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
        step = max(_BLOCK_VALUES // max(p, 1), _MIN_BLOCK_ROWS_PER_VARIABLE * p)
        if n <= step:
            return cls._of_block(rows)
        if rows.classes is None and rows.weights is None:
            return cls._of_shifted_blocks(rows.values, step)
        return tree_sum([cls._of_block(rows.at(slice(start, start + step))) for start in range(0, n, step)])

    @classmethod
    def _of_shifted_blocks(cls, values: Array, step: int) -> "Moments":
        """Return the moments of unweighted rows of one class, in one sweep that takes `step` rows at a time.

        The rows are shifted by the mean of the first block. With b blocks, correcting for that shift loses at most
        log₁₀ b digits, however far the later rows drift (Chan, Golub and LeVeque 1983).
        """
        n, p = values.shape
        origin = values[0] + (values[:step] - values[0]).mean(axis=0)
        # The products with the last column, of ones, are the sums.
        buffer = np.ones((step, p + 1), order="F")
        products = np.zeros((p + 1, p + 1))
        for start in range(0, n, step):
            block = buffer[: n - start]
            np.subtract(values[start : start + step], origin, out=block[:, :p])
            products += block.T @ block
        shift = products[p, :p] / n
        within = Scatter.of_matrix(products[:p, :p] - n * np.outer(shift, shift))
        return cls(("",), np.array([float(n)]), (origin + shift)[None], within, n, float(n))

    @classmethod
    def _of_block(cls, rows: Rows) -> "Moments":
        """Return the moments of one or more rows, by centring each on the mean of its class."""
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
        bounds = np.append(starts, len(rows))
        counts = np.add.reduceat(weights, starts)

        # Shifting by a real row first keeps large offsets out of the sums, and leaves a constant exactly zero.
        origins = columns[:, starts]
        centred = columns if rows.classes is not None else np.empty_like(columns)
        _subtract_by_class(columns, origins, bounds, out=centred)
        shifts = _sums_by_class(centred, weights, bounds) / counts
        _subtract_by_class(centred, shifts, bounds, out=centred)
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


def tree_sum(parts: Sequence[Part]) -> Part:
    """Return the sum of one or more parts. They are added by halves, which keeps rounding small."""
    half = len(parts) // 2
    return tree_sum(parts[:half]) + tree_sum(parts[half:]) if half else parts[0]


def training_sets(parts: Sequence[Part], outside: Part | None = None) -> Iterator[Part]:
    """Yield, for each part in turn, the sum of `outside` and all the other parts.

    The others are added up, since subtracting a part from the total would lose digits. Halving takes m·log m additions
    for m parts.
    """
    if len(parts) == 1:
        assert outside is not None
        yield outside
        return
    half = len(parts) // 2
    for inner, others in ((parts[:half], parts[half:]), (parts[half:], parts[:half])):
        yield from training_sets(inner, tree_sum(others) if outside is None else outside + tree_sum(others))


def _check_classes(count: int) -> None:
    """Raise TooManyClasses if this number of classes is over the limit."""
    if count > MAX_CLASSES:
        raise TooManyClasses(f"The target has over {MAX_CLASSES:,} different values, the limit on classes.")


def _subtract_by_class(columns: Array, by_class: Array, bounds: Array, out: Array) -> None:
    """Write to `out` each observation in the p × n `columns` minus its class's column of the p × g `by_class`.

    Class j has the observations from `bounds[j]` up to `bounds[j + 1]`.
    """
    if len(bounds) - 1 > _FEW_CLASSES:
        np.subtract(columns, np.repeat(by_class, np.diff(bounds), axis=1), out=out)
        return
    for (start, stop), own in zip(pairwise(bounds), by_class.T):
        np.subtract(columns[:, start:stop], own[:, None], out=out[:, start:stop])


def _sums_by_class(columns: Array, weights: Array, bounds: Array) -> Array:
    """Return the p × g weighted sums of the p × n `columns`, whose classes lie between consecutive `bounds`."""
    if len(bounds) - 1 > _FEW_CLASSES:
        return np.add.reduceat(columns * weights, bounds[:-1], axis=1)
    return np.column_stack([columns[:, start:stop] @ weights[start:stop] for start, stop in pairwise(bounds)])
