"""The tables that describe each variable, or each scale, by itself."""

from collections.abc import Sequence

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.table import Table, avoid_reserved_names
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.stats.column_moments import ColumnMoments
from dimred_cli.summary.labels import sorted_labels
from dimred_cli.summary.one_hot import indicator_name
from dimred_cli.summary.schema import Schema


def screening_table(name: str, schema: Schema, columns: ColumnMoments) -> Table:
    """Return the `descriptives` or the `frequencies` table, in which each category of --one-hot is a variable."""
    numeric = len(schema.numeric_variables)
    variables = list(schema.numeric_variables)
    indicators = []
    for position, column in enumerate(schema.categorical_variables, numeric):
        counts = columns.category_counts[column]
        for label in sorted_labels(label for label in counts if counts[label]):
            variables.append(indicator_name((column, label)))
            indicators.append((position, counts[label]))
    columns = columns.with_indicators(numeric, indicators)
    if name == "frequencies":
        return _frequencies_table(variables, columns)
    return _descriptives_table(variables, columns, bool(schema.sampling_weights))


def scale_statistics_table(names: Sequence[str], sampling: bool, score_stats: ScoreStatistics) -> Table:
    """Return each scale score's count, mean and deviation, and its correlation with each scale in the rows with both.

    `sampling` says that any weights are sampling weights.
    """
    sums = score_stats.scale_sums
    assert sums
    weights = np.diag(sums.weights)
    statistics = Table.of(
        factor=list(names),
        n=_whole_if_possible(np.diag(sums.rows) if sampling else weights),
        mean=sums.centre + np.diag(sums.sums) / np.where(weights > 0, weights, np.nan),
        sd=np.sqrt(np.where(np.diag(sums.sizes(sampling)) > 1, np.diag(sums.covariances(sampling)).clip(0), np.nan)),
    )
    return statistics.beside(Table(avoid_reserved_names(names, statistics.names), list(sums.correlations().T)))


def _descriptives_table(variables: Sequence[str], columns: ColumnMoments, sampling: bool) -> Table:
    """Return each variable's count, mean, deviation, extremes, skewness and kurtosis."""
    n, total = (columns.rows, columns.totals[0]) if sampling else (columns.weights, columns.totals[1])
    skewness, kurtosis = columns.skewness_and_kurtosis(sampling)
    return Table.of(
        variable=list(variables),
        n=_whole_if_possible(n),
        missing=_whole_if_possible(total - n),
        mean=np.where(columns.rows > 0, columns.means, np.nan),
        sd=np.sqrt(columns.variances(sampling)),
        min=columns.low,
        max=columns.high,
        skewness=skewness,
        kurtosis=kurtosis,
    )


def _frequencies_table(variables: Sequence[str], columns: ColumnMoments) -> Table:
    """Return the count of each value of each variable that has few distinct values."""
    assert columns.value_counts is not None
    by_variable = zip(variables, columns.value_counts)
    rows = [(name, *pair) for name, counts in by_variable for pair in sorted((counts or {}).items())]
    return Table.of(
        variable=[name for name, _, _ in rows],
        value=_whole_if_possible(np.array([value for _, value, _ in rows])),
        count=_whole_if_possible(np.array([count for _, _, count in rows])),
    )


def _whole_if_possible(values: Array) -> Array:
    """Return the values as integers if all of them are whole numbers."""
    are_whole = (values % 1 == 0) & (np.abs(values) < 2**53)
    return values.astype(int) if are_whole.all() else values
