"""The target of --rotation target, held against the variables."""

from itertools import combinations

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.words import counted, quoted
from dimred_cli.methods.aligning import Reference
from dimred_cli.summary.matrix import Matrix


def require_columns(reference: Reference, k: int) -> None:
    columns = len(reference.names)
    if k != columns:
        raise DataError(
            f"--rotation target needs a column for each factor, but k is {k} and {reference.title} has {columns}. "
            "Leave out --k, or use another --rotation."
        )


def standardised_target(reference: Reference, matrix: Matrix, k: int) -> Array:
    """Variables by factors, with NaN where it is free. Raises if it does not settle the rotation."""
    require_columns(reference, k)
    reference.shared_with(matrix.variables, k)
    target = reference.rows_for(matrix.variables)
    for name, filled in zip(reference.names, np.count_nonzero(~np.isnan(target), axis=0)):
        # An oblique factor can turn in k − 1 directions, and a filled cell holds one of them.
        if filled < k - 1:
            raise DataError(
                f"In {reference.title}, {quoted(name)} has {counted(int(filled), 'filled cell')} for these variables, "
                f"and it takes {k - 1} to settle one of {k} factors. An empty cell is free: write 0 where a variable "
                "should not load."
            )
    for (first, one), (second, other) in combinations(zip(reference.names, target.T), 2):
        if np.array_equal(one, other, equal_nan=True):
            raise DataError(
                f"In {reference.title}, {quoted(first)} and {quoted(second)} are the same for these variables, so "
                "nothing tells their factors apart. Change one, or remove it."
            )
    covariance = matrix.covariance
    return target * (covariance.scale(matrix.standardize) / covariance.deviations)[:, None]
