"""Moments without the products of different variables, and those products with a block of vectors instead."""

from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.stats.moments.scatter import Scatter

# So many values stay in a core's own cache while they are worked on.
_SLAB_VALUES = 50_000
# A product with fewer variables would cost less than adding it to the others.
_FEWEST_IN_SLAB = 64
# A mean this many deviations from zero costs four of the sixteen digits, if it is taken off after multiplying.
_FAR_FROM_ZERO = 1e4


class Squares(Scatter):
    """A scatter of which only the diagonal is known."""

    def __init__(self, diagonal: Array) -> None:
        super().__init__(len(diagonal))
        object.__setattr__(self, "diagonal", diagonal)

    def __add__(self, other: Scatter) -> "Squares":
        return Squares(self.diagonal + other.diagonal)

    def __radd__(self, other: Scatter) -> "Squares":
        return self + other

    @property
    def is_wide(self) -> bool:
        return False

    @cached_property
    def matrix(self) -> Array:
        raise Unavailable("The table is too large for the covariances of every pair to be kept. Use fewer variables.")

    def scaled(self, factors: Array | float) -> "Squares":
        return Squares(self.diagonal * factors**2)

    def subset(self, positions: Array) -> "Squares":
        return Squares(self.diagonal[positions])


def _slabs(rows: Rows) -> list[slice]:
    """Return the variables, a few at a time."""
    n, p = rows.values.shape
    width = max(_FEWEST_IN_SLAB, _SLAB_VALUES // max(n, 1))
    return [slice(first, first + width) for first in range(0, p, width)]


def variances_of(rows: Rows) -> Moments:
    """Return the moments of complete rows, with `Squares` for their scatter."""
    n, p = rows.values.shape
    if n == 0:
        return Moments.empty(p)
    weights = rows.each_weight
    total = weights.sum()
    # The heaviest row lies within √n deviations of the mean, so squares about it lose at most a factor of n.
    origin = rows.values[weights.argmax()]
    sums = np.empty(p)
    squares = np.empty(p)
    for own in _slabs(rows):
        shifted = rows.values[:, own] - origin[own]
        sums[own] = weights @ shifted
        squares[own] = weights @ np.square(shifted, out=shifted)
    shifts = sums / total
    within = Squares((squares - sums * shifts).clip(0))
    return Moments(("",), np.array([total]), (origin + shifts)[None], within, n, float(weights @ weights))


def is_far_from_zero(means: Array, deviations: Array) -> bool:
    return bool((np.abs(means) > _FAR_FROM_ZERO * deviations).any())


@frozen
class Multiplier:
    """Gives some rows' part of (X − 1m′)′W(X − 1m′)B, for means m, weights W and a p × b block B."""

    means: Array
    block: Array
    # Whether to centre these few rows first, which is slower than correcting their products.
    centres_first: bool

    def product(self, rows: Rows) -> Array:
        """The values may be held in single precision. The arithmetic is always in double."""
        slabs = _slabs(rows)
        scores = np.zeros((self.block.shape[1], len(rows)))
        for own in slabs:
            scores += self.block[own].T @ self._variables(rows, own)
        if not self.centres_first:
            scores -= (self.means @ self.block)[:, None]
        weighted = np.ascontiguousarray((scores * rows.each_weight).T)
        totals = weighted.sum(axis=0)
        product = np.empty(self.block.shape)
        for own in slabs:
            np.matmul(self._variables(rows, own), weighted, out=product[own])
            if not self.centres_first:
                product[own] -= self.means[own, None] * totals
        return product

    def _variables(self, rows: Rows, own: slice) -> Array:
        """Return some variables by the rows, as doubles."""
        variables = np.ascontiguousarray(rows.values[:, own].T, float)
        return variables - self.means[own, None] if self.centres_first else variables
