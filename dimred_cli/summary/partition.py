"""The moments of each fold, for cross-validation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dimred_cli.rows.passes import View
from dimred_cli.runtime.process import return_freed_memory
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows, stacked_with_targets
from dimred_cli.stats.scatter import Scatter
from dimred_cli.summary.folds import Folds, Units
from dimred_cli.summary.sums import cannot_merge

# Which rows are used: every complete one, or those that also have a target.
ViewName = Literal["plain", "labelled"]
VIEWS: Mapping[ViewName, View] = {"plain": Rows.plain, "labelled": Rows.labelled}


@dataclass(frozen=True)
class FoldMoments:
    # Only the folds that have rows.
    parts: Mapping[int, Moments]

    @classmethod
    def of(cls, folds: Folds, rows: Rows) -> "FoldMoments":
        return cls({fold: Moments.of(rows.at(positions)) for fold, positions in rows.by(folds.of(rows))})

    def one_for_each_copy(self) -> "FoldMoments":
        """For leaving out single rows: a fold of equal rows becomes that many folds of one."""
        parts: dict[int, Moments] = {}
        for fold, part in self.parts.items():
            single = Moments(part.labels, np.ones(1), part.means, Scatter(part.size), rows=1, squared_weights=1)
            parts |= dict.fromkeys(range(fold, fold + part.rows), single)
        return FoldMoments(parts)

    def __add__(self, other: "FoldMoments") -> "FoldMoments":
        parts = dict(self.parts)
        for fold, part in other.parts.items():
            parts[fold] = parts[fold] + part if fold in parts else part
        return FoldMoments(parts)


@dataclass(frozen=True)
class FoldRows:
    """For more variables than rows. Merged moments would hold a further row for each class, fold and block."""

    parts: dict[int, list[Rows]]

    @classmethod
    def of(cls, folds: Folds, rows: Rows) -> "FoldRows":
        return cls({fold: [rows.at(positions)] for fold, positions in rows.by(folds.of(rows))})

    def __add__(self, other: "FoldRows") -> "FoldRows":
        return FoldRows(
            {fold: self.parts.get(fold, []) + other.parts.get(fold, []) for fold in self.parts | other.parts}
        )

    def into_moments(self) -> FoldMoments:
        """Each fold's rows are given up as its moments are made, so that the table is not held twice."""
        moments = {}
        for fold in list(self.parts):
            moments[fold] = Moments.of(stacked_with_targets(self.parts.pop(fold)))
            return_freed_memory()
        return FoldMoments(moments)


@dataclass(frozen=True)
class FoldSums:
    """The first pass fills the folds by hash alone, and lists the units in case they are few enough to balance."""

    folds: Folds
    units: Units
    moments: FoldMoments

    @classmethod
    def of(cls, folds: Folds, rows: Rows) -> "FoldSums":
        moments = FoldMoments.of(folds, rows) if folds.are_filled_at_once else FoldMoments({})
        return cls(folds, folds.units(rows), moments)

    def __add__(self, other: "FoldSums") -> "FoldSums":
        if self.folds.by_unit or other.folds.by_unit:
            raise cannot_merge("Folds were balanced over their own rows")
        return FoldSums(self.folds, self.units + other.units, self.moments + other.moments)


@dataclass(frozen=True)
class Partition:
    """Two or more folds, ready for fitting."""

    folds: Folds
    # In the order of the folds' numbers.
    by_fold: Mapping[int, Moments]

    @property
    def parts(self) -> list[Moments]:
        return list(self.by_fold.values())
