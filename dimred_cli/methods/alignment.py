"""The target of --rotation target, held against the variables."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, count

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.text import counted, named, quoted
from dimred_cli.stats.factor_solution import best_partners, congruences
from dimred_cli.stats.linalg import ROUNDING
from dimred_cli.summary.matrix import Matrix

# PART: Giving a fit the signs, order and names of an earlier one, or of a table of loadings.


# Over fewer variables than this, nearly any two columns are congruent.
_MIN_SHARED = 3


@dataclass(frozen=True)
class Reference:
    variables: tuple[str, ...]
    # Variables by columns, as the `loadings` table has them. An empty cell is NaN.
    loadings: Array
    names: tuple[str, ...]
    # What reports and errors call it.
    title: str = "the reference"
    # An lda model without loadings gives its coefficients in place of loadings, which only an lda fit can make use of.
    holds_coefficients: bool = False

    def rows_for(self, variables: Sequence[str]) -> Array:
        """The loadings of these variables, in their order. One that the reference lacks has a row of NaN."""
        positions = {name: at for at, name in enumerate(self.variables)}
        padded = np.vstack([self.loadings, np.full(len(self.names), np.nan)])
        return padded[[positions.get(name, -1) for name in variables]]

    def shared_with(self, variables: Sequence[str], k: int) -> Array:
        """Whether it has each of these variables. Raises if that is too few to compare k columns by."""
        known = set(self.variables)
        shared = np.array([name in known for name in variables])
        fewest = min(max(_MIN_SHARED, min(k, len(self.names))), len(variables))
        if shared.sum() < fewest:
            raise DataError(
                f"The fit shares {counted(int(shared.sum()), 'variable')} with {self.title}, and aligning needs "
                f"{fewest}. They are matched by name: the fit has {named(variables, 3)}, and {self.title} has "
                f"{named(self.variables, 3)}. Rename them, or leave out --align-to."
            )
        return shared


@dataclass(frozen=True)
class Alignment:
    """Each array has an entry for each column of the aligned fit."""

    reference: Reference
    # How many variables the two have in common.
    shared: int
    # Where the column was before, and what it was multiplied by.
    order: Array
    signs: Array
    # The reference's column that it was compared with, or -1.
    partners: Array
    # Tucker's, after the change of sign. It is NaN without a partner, or if either column is all zeros.
    congruences: Array

    @property
    def partner_names(self) -> list[str | None]:
        return [self.reference.names[at] if at >= 0 else None for at in self.partners]

    @property
    def factor_names(self) -> list[str]:
        """A factor without a partner gets a number that no factor of the reference has."""
        numbers = count(int((self.partners >= 0).sum()) + 1)
        unused = (f"F{number}" for number in numbers if f"F{number}" not in self.reference.names)
        return [name or next(unused) for name in self.partner_names]

    def applied(self, columns: Array) -> Array:
        # Adding zero turns -0.0 into 0.0.
        return columns[:, self.order] * self.signs + 0.0


def align_axes(loadings: Array, variables: Sequence[str], reference: Reference) -> Alignment:
    """Axes keep their order. Each is compared with the column that has its number, or else its position."""
    k = loadings.shape[1]
    # Axes are compared one by one, so their number asks for no more variables.
    shared = reference.shared_with(variables, 1)
    numbers = [re.fullmatch(r"(?:PC|LD)(\d+)", name) for name in reference.names]
    places = [int(number[1]) - 1 for number in numbers if number]
    if len(set(places)) < len(numbers):
        places = list(range(len(numbers)))
    partners = np.array([places.index(axis) if axis in places else -1 for axis in range(k)])
    table = congruences(loadings[shared], np.nan_to_num(reference.rows_for(variables)[shared]))
    return _signed(reference, shared, table, np.arange(k), partners)


def align_factors(pattern: Array, variables: Sequence[str], reference: Reference, general: int = 0) -> Alignment:
    """`general` factors stay first. Then come those with a partner, in its order, and then the rest."""
    k = pattern.shape[1]
    shared = reference.shared_with(variables, k)
    table = congruences(pattern[shared], np.nan_to_num(reference.rows_for(variables)[shared]))
    partners = best_partners(np.nan_to_num(table))
    order = np.lexsort((partners, partners < 0, np.arange(k) >= general))
    return _signed(reference, shared, table, order, partners[order])


def align_to_target(pattern: Array, variables: Sequence[str], reference: Reference) -> Alignment:
    """A rotation to the target has put the factors in its order. Its free cells are left out of the congruences."""
    k = pattern.shape[1]
    target = reference.rows_for(variables)
    table = congruences(np.where(np.isnan(target), 0, pattern), np.nan_to_num(target))
    return _signed(reference, reference.shared_with(variables, k), table, np.arange(k), np.arange(k))


def _signed(reference: Reference, shared: Array, table: Array, order: Array, partners: Array) -> Alignment:
    found = np.where(partners >= 0, table[order, partners], np.nan)
    signs = np.where(found < -ROUNDING, -1.0, 1.0)
    return Alignment(reference, int(shared.sum()), order, signs, partners, np.abs(found))


# PART: The target of --rotation target, held against the variables.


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
