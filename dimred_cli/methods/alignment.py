"""Setting the signs and order of axes, which are arbitrary: by --orient, or to match the solution of --align-to.

The table of --align-to is also the target of --rotation target, and is checked for that use here.
"""

import re
from collections.abc import Sequence
from itertools import combinations, count
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.text import counted, named, quoted, suggestion
from dimred_cli.stats.factor_solution import best_partners, congruences
from dimred_cli.stats.linalg import ROUNDING
from dimred_cli.summary.matrix import Matrix

# Over fewer variables than this, nearly any two columns are congruent.
_MIN_SHARED = 3


class Reference(NamedTuple):
    """The loadings that a fit is aligned to: those of a saved model, of a table, or of the pooled fit."""

    variables: tuple[str, ...]
    # Variables by columns, as the `loadings` table has them. An empty cell is NaN.
    loadings: Array
    # The names of the columns, such as PC1 or F1.
    names: tuple[str, ...]
    # What reports and errors call the reference.
    title: str = "the reference"
    # An lda model without loadings gives its coefficients in place of loadings, which only an lda fit can make use of.
    holds_coefficients: bool = False

    def rows_for(self, variables: Sequence[str]) -> Array:
        """Return the loadings of these variables in their order, with a row of NaN for any that the reference lacks."""
        positions = {name: at for at, name in enumerate(self.variables)}
        padded = np.vstack([self.loadings, np.full(len(self.names), np.nan)])
        return padded[[positions.get(name, -1) for name in variables]]

    def require_shared(self, variables: Sequence[str], k: int) -> Array:
        """Return a mask of the `variables` that the reference has, or raise if they are too few to match k columns."""
        known = set(self.variables)
        shared = np.array([name in known for name in variables])
        min_shared = min(max(_MIN_SHARED, min(k, len(self.names))), len(variables))
        if shared.sum() < min_shared:
            raise DataError(
                f"The fit shares {counted(int(shared.sum()), 'variable')} with {self.title}, and aligning needs "
                f"{min_shared}. They are matched by name: the fit has {named(variables, 3)}, and {self.title} has "
                f"{named(self.variables, 3)}. Rename them, or leave out --align-to."
            )
        return shared


class Alignment(NamedTuple):
    """The order and signs that match a fit's columns to a reference. Arrays have an entry for each aligned column."""

    reference: Reference
    # The number of variables that the fit and the reference have in common.
    shared: int
    # The column's position before the alignment, and the 1 or -1 that it is multiplied by.
    order: Array
    signs: Array
    # The position of the column's partner, which is the reference's column that it was matched with, or -1.
    partners: Array
    # Tucker's congruence with the partner, after the change of sign. It is NaN without one, or if either is all zeros.
    congruences: Array

    @property
    def partner_names(self) -> list[str | None]:
        """Return the name of each column's partner in the reference, or None for a column that has no partner."""
        return [self.reference.names[at] if at >= 0 else None for at in self.partners]

    @property
    def factor_names(self) -> list[str]:
        """Return each factor's name: that of its match in the reference, or else an unused name such as F4."""
        numbers = count(int((self.partners >= 0).sum()) + 1)
        unused = (f"F{number}" for number in numbers if f"F{number}" not in self.reference.names)
        return [name or next(unused) for name in self.partner_names]

    def applied(self, columns: Array) -> Array:
        """Return a matrix of the fit, such as its loadings, with the columns in the aligned order and signs."""
        # Adding zero changes -0.0 to 0.0.
        return columns[:, self.order] * self.signs + 0.0


def orienting_signs(correlations: Array, variables: Sequence[str], orient: Sequence[str] | None) -> Array:
    """Return the 1 or −1 that makes each axis rise with its variable in --orient, or 1 for an axis that has none.

    `correlations` are those of the variables with the axes, or any numbers with the same signs.
    """
    signs = np.ones(correlations.shape[1])
    for axis, name in enumerate(orient or ()):
        if not name:
            continue
        if name not in variables:
            raise UsageError(
                f"--orient: {quoted(name)} is not among the variables that are analysed.{suggestion(name, variables)}"
            )
        correlation = correlations[variables.index(name), axis]
        if abs(correlation) < ROUNDING:
            raise DataError(f"--orient: {quoted(name)} is uncorrelated with axis {axis + 1}. Name another variable.")
        signs[axis] = np.sign(correlation)
    return signs


def align_axes(loadings: Array, variables: Sequence[str], reference: Reference) -> Alignment:
    """Return the alignment of principal components or discriminant axes, which changes signs but not the order.

    Each axis is matched with the reference's column of the same number, such as PC2, or else of the same position.
    """
    k = loadings.shape[1]
    # Axes are compared one by one, so more axes need no more shared variables.
    shared = reference.require_shared(variables, 1)
    numbers = [re.fullmatch(r"(?:PC|LD)(\d+)", name) for name in reference.names]
    places = [int(number[1]) - 1 for number in numbers if number]
    if len(set(places)) < len(numbers):
        places = list(range(len(numbers)))
    partners = np.array([places.index(axis) if axis in places else -1 for axis in range(k)])
    table = congruences(loadings[shared], np.nan_to_num(reference.rows_for(variables)[shared]))
    return _alignment(reference, shared, table, np.arange(k), partners)


def align_factors(pattern: Array, variables: Sequence[str], reference: Reference, general_count: int = 0) -> Alignment:
    """Return the alignment that matches factors one to one with the reference's columns, by their congruence.

    The general factors stay first. Then come the factors with a partner, in the reference's order, and then the rest.
    """
    k = pattern.shape[1]
    shared = reference.require_shared(variables, k)
    table = congruences(pattern[shared], np.nan_to_num(reference.rows_for(variables)[shared]))
    partners = best_partners(np.nan_to_num(table))
    order = np.lexsort((partners, partners < 0, np.arange(k) >= general_count))
    return _alignment(reference, shared, table, order, partners[order])


def align_to_target(pattern: Array, variables: Sequence[str], reference: Reference) -> Alignment:
    """Return the alignment of factors that were rotated to the reference, and so are in its order already.

    The target's empty cells are left out of the congruences.
    """
    k = pattern.shape[1]
    target = reference.rows_for(variables)
    table = congruences(np.where(np.isnan(target), 0, pattern), np.nan_to_num(target))
    return _alignment(reference, reference.require_shared(variables, k), table, np.arange(k), np.arange(k))


def require_columns(reference: Reference, k: int) -> None:
    """Raise DataError unless the target of a rotation has exactly one column for each of k factors."""
    columns = len(reference.names)
    if k != columns:
        raise DataError(
            f"--rotation target needs a column for each factor, but k is {k} and {reference.title} has {columns}. "
            "Leave out --k, or use another --rotation."
        )


def standardized_target(reference: Reference, matrix: Matrix, k: int) -> Array:
    """Return the target of a rotation as standardised loadings, variables by factors, with NaN in each empty cell.

    Raise DataError if the target does not identify the rotation.
    """
    require_columns(reference, k)
    reference.require_shared(matrix.variables, k)
    target = reference.rows_for(matrix.variables)
    for name, filled in zip(reference.names, np.count_nonzero(~np.isnan(target), axis=0)):
        # An oblique factor can rotate in k − 1 directions, and each filled cell fixes one of them.
        if filled < k - 1:
            raise DataError(
                f"In {reference.title}, {quoted(name)} has {counted(int(filled), 'filled cell')} for these variables, "
                f"and it takes {k - 1} to identify one of {k} factors. An empty cell is free: write 0 where a variable "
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


def _alignment(reference: Reference, shared: Array, table: Array, order: Array, partners: Array) -> Alignment:
    """Return the alignment with this order and these partners, and with the signs that make each congruence positive.

    `table` holds the congruence of each column of the fit with each column of the reference.
    """
    matched = np.where(partners >= 0, table[order, partners], np.nan)
    signs = np.where(matched < -ROUNDING, -1.0, 1.0)
    return Alignment(reference, int(shared.sum()), order, signs, partners, np.abs(matched))
