"""Sums that are kept for a fit that is not known yet: by class or not, and with any way of treating gaps."""

from dataclasses import replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.moments.pairwise import PairSums
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.stats.moments.scatter import Scatter


@frozen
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


@frozen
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
        if keeps_incomplete and rows.has_gaps:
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
