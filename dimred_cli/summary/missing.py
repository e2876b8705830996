"""--missing: each policy is one object, which holds all that depends on it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.text import counted, quoted
from dimred_cli.rows.cells import Cell
from dimred_cli.rows.passes import RowSet, View, viewing
from dimred_cli.stats.missing import ColumnMeans, PairSums, Reserve
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import Covariance, Scatter
from dimred_cli.summary.census import Census
from dimred_cli.summary.likelihood import Em
from dimred_cli.summary.policy import Estimate, MissingPolicy, Size, Use
from dimred_cli.summary.sums import Sums


class Drop(MissingPolicy):
    name = "drop"
    warns_of_gaps = False
    warns_of_unusable_rows = False


class Forbid(MissingPolicy):
    name = "error"
    forbids_gaps = True
    warns_of_gaps = False

    def check_gap(self, first_gap: Cell | None) -> None:
        if first_gap:
            raise first_gap.gap_error("--missing error forbids that: fill it in, or use --missing drop or mean.")


class Filling(MissingPolicy):
    """Gaps are replaced by a value for each variable, after any transform. A subclass says which."""

    warns_of_gaps = False
    keeps_incomplete_rows = True
    obstacle_to_folds = "would leak held-out rows into training"

    def filler(self, means: Array) -> Array:
        """What stands in for each variable's gaps, given its mean over the rows that have it."""
        raise NotImplementedError

    def refusal(self, use: Use) -> str | None:
        if use == "polychoric":
            return f"{self.flag} would add a category to each item. With polychoric correlations use pairwise or drop."
        return super().refusal(use)

    def finished_sums(self, sums: Sums, rows: RowSet, fitted: View, variables: Sequence[str]) -> Sums:
        assert sums.means
        filled = partial(self.filled, means=sums.means.means)
        return replace(
            rows.collect(viewing(filled, viewing(fitted, Sums.of_complete)), "Filling gaps"), means=sums.means
        )

    def sums_from(self, reserve: Reserve) -> Sums:
        complete = reserve.complete
        if reserve.partial is None and complete.rows:
            return Sums(complete, ColumnMeans(np.full(complete.size, complete.n), complete.mean))
        answered = reserve.answered
        means = answered.pairs.column_means
        return Sums(answered.filled(self.filler(means.means)), means)

    def counted_rows(self, sums: Sums) -> View:
        assert sums.means
        return viewing(partial(self.filled, means=sums.means.means), Rows.plain)

    def filled(self, rows: Rows, means: Array, covariance: Array | None = None) -> Rows:
        """A row with no value at all is no observation, so it stays empty."""
        if not rows.has_missing:
            return rows
        gaps = np.isnan(rows.values)
        blank = gaps.all(axis=1, keepdims=True)
        return replace(
            rows, values=np.where(gaps & ~blank, self.filler(means), rows.values), has_missing=bool(blank.any())
        )


class MeanFill(Filling):
    name = "mean"
    words_for_methods = "replaced by variable means"

    def filler(self, means: Array) -> Array:
        return means

    def fate_of_gaps(self, census: Census) -> str:
        fate = "Each was replaced by its variable's mean"
        return f"{fate}, but {counted(census.blank, 'row')} with no values left out" if census.blank else fate


class Pairwise(MissingPolicy):
    name = "pairwise"
    warns_of_gaps = False
    keeps_incomplete_rows = True
    is_pairwise = True
    obstacle_to_folds = "leaves no complete rows to hold out"
    words_for_n = "the scarcest pair has"
    words_for_methods = "deleted pairwise (n is the smallest pair's)"

    def refusal(self, use: Use) -> str | None:
        if use == "bootstrap":
            return f"--bootstrap resamples complete rows, so it cannot go with {self.flag}. Use drop, mean or em."
        if use == "classes":
            return f"lda needs whole rows, so it cannot go with {self.flag}. Use drop or mean."
        return super().refusal(use)

    def finished_sums(self, sums: Sums, rows: RowSet, fitted: View, variables: Sequence[str]) -> Sums:
        assert sums.means
        return Sums(means=sums.means, pairs=rows.collect(partial(PairSums.of, sums.means.means), "Pairing"))

    def sums_from(self, reserve: Reserve) -> Sums:
        pairs = reserve.answered.pairs
        return Sums(means=pairs.column_means, pairs=pairs)

    def estimate(self, sums: Sums, variables: Sequence[str], sampling: bool, standardize: bool) -> Estimate:
        assert sums.means and sums.pairs
        correlations = sums.pairs.correlations()
        if np.isnan(correlations).any():
            first, second = np.argwhere(np.isnan(correlations))[0]
            raise DataError(
                f"{quoted(variables[first])} and {quoted(variables[second])} have no correlation: they share "
                f"{counted(sums.pairs.rows[first, second], 'row')}, in which one does not vary. Use --exclude, or "
                "--missing mean."
            )
        scatter = Scatter.of_matrix(sums.pairs.covariances(sampling))
        raw = Covariance(self.size(sums, sampling).effective, sums.means.means, scatter)
        return Estimate(raw, raw.with_correlation(Scatter.of_matrix(correlations)) if standardize else raw)

    def size(self, sums: Sums, sampling: bool) -> Size:
        assert sums.pairs
        return Size(sums.pairs.rows.min(), sums.pairs.weights.min(), float(sums.pairs.sizes(sampling).min()))

    def dropped(self, census: Census, n: int) -> float:
        return census.blank + census.weightless

    def counted_rows(self, sums: Sums) -> View:
        return Rows.weighted

    def fate_of_gaps(self, census: Census) -> str:
        unscored = counted(census.incomplete, "incomplete row")
        return f"Each pair uses the rows that have both, and {unscored} cannot be scored"


POLICIES = {policy.name: policy for policy in (MissingPolicy(), Drop(), MeanFill(), Pairwise(), Em(), Forbid())}
