"""The kinds of correlation. Each replaces the Pearson correlations and keeps the means and variances."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dimred_cli.analysis.passes import Held, RowSet, viewing
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_ORDINAL_VARIABLES
from dimred_cli.core.words import counted, listing
from dimred_cli.stats.correlation.polychoric import MOST_LEVELS, Levels, latent_correlations
from dimred_cli.stats.correlation.ranks import spearman
from dimred_cli.stats.matrices import smoothed
from dimred_cli.stats.moments.covariance import Covariance
from dimred_cli.stats.moments.rows import Rows, stacked
from dimred_cli.stats.moments.scatter import Scatter
from dimred_cli.system.resources import require_memory

Warn = Callable[[str, str], None]


@dataclass(frozen=True)
class Ingredients:
    variables: Sequence[str]
    pearson: Covariance
    rows: RowSet
    # Selects, and fills, the rows that count.
    view: Callable[[Rows], Rows]
    warn: Warn


def _pearson(given: Ingredients) -> tuple[Covariance, str]:
    return given.pearson, "Pearson"


def _spearman(given: Ingredients) -> tuple[Covariance, str]:
    assert isinstance(given.rows, Held)
    ranked = given.pearson.with_correlation(spearman(stacked([given.view(rows) for rows in given.rows.blocks])))
    return replace(ranked, highest_rank=given.pearson.highest_rank), "Spearman"


def _polychoric(given: Ingredients) -> tuple[Covariance, str]:
    names = given.variables
    if len(names) > MAX_ORDINAL_VARIABLES:
        raise DataError(
            f"Polychoric correlations are limited to {MAX_ORDINAL_VARIABLES:,} variables, and there are "
            f"{len(names):,}. Choose fewer with --columns, or use --correlation spearman."
        )
    levels = given.rows.collect(viewing(given.view, Levels.of), "Finding categories")
    if not len(items := levels.items):
        raise DataError(
            f"Every variable has more than {MOST_LEVELS} values, so none is a rating scale. "
            "Leave out --correlation polychoric, or use spearman."
        )
    width = max(len(levels.values[item]) for item in items)
    require_memory(10 * (width * len(items)) ** 2, "Cross-tabulating every pair", "Choose fewer with --columns.")
    tables = given.rows.collect(viewing(given.view, partial(Levels.tables, levels)), "Cross-tabulating")
    latent = latent_correlations(levels, tables, given.pearson.correlation, given.pearson.deviations)
    if latent.empty_cells:
        pairs = listing((f"{names[i]} with {names[j]}" for i, j in latent.empty_cells), 4)
        given.warn(
            "empty-cell",
            f"An empty cell was counted as 0.5 in {counted(len(latent.empty_cells), '2 x 2 table')} "
            f"({pairs}), so those correlations are rough.",
        )
    kind = ("tetrachoric" if width == 2 else "polychoric") + " and polyserial" * (len(items) < len(names))
    covariance = given.pearson.with_correlation(Scatter.of_matrix(latent.correlation))
    return replace(covariance, inflation=latent.inflation), kind


CORRELATIONS = {"pearson": _pearson, "spearman": _spearman, "polychoric": _polychoric}


def positive_definite(covariance: Covariance, warn: Warn) -> Covariance:
    """For a matrix that was put together pair by pair, or typed in."""
    if (found := smoothed(covariance.standardized.matrix)) is None:
        return covariance
    matrix, lowest = found
    change: Array = np.abs(matrix - covariance.standardized.matrix)
    warn(
        "not-positive-definite",
        f"The correlation matrix is not positive definite (its lowest eigenvalue is {lowest:.3g}), so it "
        f"was smoothed, which moved a correlation by up to {change.max():.3f}. Do not rely on tests of fit.",
    )
    return covariance.with_correlation(Scatter.of_matrix(matrix))
