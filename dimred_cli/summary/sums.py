"""The sums from which covariances come. The missing-value policy decides which of them are kept."""

from dataclasses import dataclass

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.rows.passes import merged_if_present
from dimred_cli.stats.column_moments import variances_of
from dimred_cli.stats.em import EmEstimate, Patterns
from dimred_cli.stats.missing import ColumnMeans, PairSums, Reserve
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.regression import JointMoments
from dimred_cli.stats.rows import Rows


@dataclass(frozen=True)
class Sums:
    # Of the rows that are fitted, where that is one set of rows.
    moments: Moments | None = None
    # Of each variable over the rows that have it, where incomplete rows are kept.
    means: ColumnMeans | None = None
    # Of each pair of variables over the rows that have both.
    pairs: PairSums | None = None
    # Of each pattern of gaps, and the estimates from them once all the rows are in.
    patterns: Patterns | None = None
    likeliest: EmEstimate | None = None
    # Of the fitted rows with their covariates, until those have been removed.
    joint: JointMoments | None = None
    # In place of all those, where the fit comes later.
    reserve: Reserve | None = None

    @classmethod
    def of_complete(cls, rows: Rows) -> "Sums":
        return cls(moments=Moments.of(rows), joint=None if rows.design is None else JointMoments.of(rows))

    @classmethod
    def of_variances(cls, rows: Rows) -> "Sums":
        return cls(moments=variances_of(rows))

    def __add__(self, other: "Sums") -> "Sums":
        if self.moments and self.means:
            raise cannot_merge("Gaps were filled with the means of their own rows")
        return Sums(
            merged_if_present(self.moments, other.moments),
            merged_if_present(self.means, other.means),
            merged_if_present(self.pairs, other.pairs),
            merged_if_present(self.patterns, other.patterns),
            joint=merged_if_present(self.joint, other.joint),
            reserve=merged_if_present(self.reserve, other.reserve),
        )

    def subset(self, positions: Array) -> "Sums":
        """Of some variables, where only complete rows were summed."""
        assert self.moments and not self.means
        return Sums(self.moments.subset(positions), joint=self.joint.subset(positions) if self.joint else None)

    @property
    def complete_rows(self) -> int:
        """How many rows the scatter holds so far."""
        if self.reserve:
            return self.reserve.complete_rows
        return self.moments.rows if self.moments else 0


def cannot_merge(reason: str) -> DataError:
    return DataError(f"{reason}, so these summaries cannot be merged. Summarise all the rows together.")


def sampling_scale(parts: list[Moments]) -> float:
    """The factor that makes sampling weights add up to the effective n, after which they act as frequencies do."""
    return sum(part.n for part in parts) / sum(part.squared_weights for part in parts)
