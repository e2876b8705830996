"""The totals of each column of a matrix, which the compiled module keeps while it parses, or finds in one sweep."""

from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.kernel import is_in_use


class ColumnTotals(NamedTuple):
    """Each column's extremes and sum, without its missing values. The extremes of an empty column are NaN."""

    low: Array
    high: Array
    # These serve only the checks, since their rounding depends on the processor.
    sums: Array
    # The number of missing values.
    missing: Array
    # Whether all the values are whole numbers.
    are_whole: Array

    @classmethod
    def of(cls, values: Array) -> "ColumnTotals":
        """Return the totals of a matrix of doubles, in which NaN is a missing value."""
        if is_in_use():
            from dimred_cli.kernel import _compiled

            if totals := _compiled.column_totals(values):
                return cls.from_kernel(totals)
        low = np.fmin.reduce(values, axis=0, initial=np.nan)
        high = np.fmax.reduce(values, axis=0, initial=np.nan)
        is_missing = np.isnan(values)
        sums = values.sum(axis=0, where=~is_missing if is_missing.any() else True)
        are_whole = ~(low > np.floor(low))
        are_whole[are_whole] = ~(values[:, are_whole] > np.floor(values[:, are_whole])).any(axis=0)
        # Adding zero makes -0.0 and 0.0 alike, since either may be the extreme.
        return cls(low + 0.0, high + 0.0, sums, is_missing.sum(axis=0), are_whole)

    @classmethod
    def from_kernel(cls, totals: bytes) -> "ColumnTotals":
        """Return the totals from an array of the `Totals` in `cpp/totals.hpp`."""
        low, high, sums, missing, fractions = np.frombuffer(totals).reshape(-1, 5).T
        low, high = np.where(low > high, np.nan, [low, high]) + 0.0
        return cls(low, high, sums, missing.astype(int), fractions == 0)

    def subset(self, positions: Array | slice) -> "ColumnTotals":
        """Return the totals of the columns at these positions."""
        return ColumnTotals(*(total[positions] for total in self))
