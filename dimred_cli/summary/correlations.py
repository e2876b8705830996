"""--correlation: each kind is measured on the rows, and then replaces Pearson's, keeping the means and variances."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.text import counted, listing
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.rows.passes import InMemoryRows, RowSet, View, viewing
from dimred_cli.stats.correlation import MAX_LEVELS, Levels, latent_correlations, spearman
from dimred_cli.stats.rows import stacked
from dimred_cli.stats.scatter import Scatter
from dimred_cli.summary.guard import Guard
from dimred_cli.summary.matrix import Matrix


class Association(Protocol):
    """What was measured for a kind of correlation other than Pearson's."""

    def replacing(self, pearson: Matrix) -> Matrix: ...


@dataclass(frozen=True)
class Ranks:
    correlation: Scatter

    @classmethod
    def of(cls, rows: RowSet, view: View, guard: Guard) -> "Ranks":
        assert isinstance(rows, InMemoryRows)
        return cls(spearman(stacked([view(batch) for batch in rows.batches])))

    def replacing(self, pearson: Matrix) -> Matrix:
        ranked = pearson.covariance.with_correlation(self.correlation)
        covariance = replace(ranked, highest_rank=pearson.covariance.highest_rank)
        return replace(pearson, covariance=covariance, correlation_name="Spearman")


@dataclass(frozen=True)
class Crosstabs:
    levels: Levels
    # Every pair of items' contingency table, as one square matrix.
    tables: Array

    @classmethod
    def of(cls, rows: RowSet, view: View, guard: Guard) -> "Crosstabs":
        levels = rows.collect(viewing(view, Levels.of), "Finding categories")
        if not len(levels.items):
            raise DataError(
                f"Every variable has more than {MAX_LEVELS} values, so none is a rating scale. "
                "Leave out --correlation polychoric, or use spearman."
            )
        guard.before_crosstabs(_most_categories(levels) * len(levels.items))
        return cls(levels, rows.collect(viewing(view, partial(Levels.tables, levels)), "Cross-tabulating"))

    def replacing(self, pearson: Matrix) -> Matrix:
        given = pearson.covariance
        latent = latent_correlations(self.levels, self.tables, given.correlation, given.deviations)
        covariance = replace(given.with_correlation(Scatter.of_matrix(latent.correlation)), inflation=latent.inflation)
        name = "tetrachoric" if _most_categories(self.levels) == 2 else "polychoric"
        if len(self.levels.items) < given.size:
            name += " and polyserial"
        warnings = _empty_cell_warnings(latent.empty_cells, pearson.variables)
        return replace(pearson, covariance=covariance, correlation_name=name, warnings=warnings)


def _most_categories(levels: Levels) -> int:
    return max(len(levels.values[item]) for item in levels.items)


def _empty_cell_warnings(pairs: list[tuple[int, int]], variables: tuple[str, ...]) -> tuple[AnalysisWarning, ...]:
    if not pairs:
        return ()
    names = listing((f"{variables[first]} with {variables[second]}" for first, second in pairs), 4)
    message = (
        f"An empty cell was counted as 0.5 in {counted(len(pairs), '2 x 2 table')} ({names}), "
        "so those correlations are rough."
    )
    return (AnalysisWarning("empty-cell", message),)


@dataclass(frozen=True)
class Correlation:
    name: str
    # None for Pearson's, which the moments already give.
    measure: Callable[[RowSet, View, Guard], Association] | None = None
    holds_rows: bool = False
    rereads: bool = False
    # Whether the matrix is put together pair by pair, and so may have negative eigenvalues.
    is_pairwise: bool = False


CORRELATIONS = {
    kind.name: kind
    for kind in (
        Correlation("pearson"),
        Correlation("spearman", Ranks.of, holds_rows=True),
        Correlation("polychoric", Crosstabs.of, rereads=True, is_pairwise=True),
    )
}
