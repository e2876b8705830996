"""Which one factor each variable belongs to."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.signs import LOADING_ROUNDING, ROUNDING, first_largest


@frozen
class Groups:
    nearest: Array  # p: the factor with the variable's largest loading, whether or not that reaches the cutoff
    loading: Array  # p: that loading
    cross_loading: Array  # p: the largest of its other loadings, or NaN with one factor
    cutoff: float

    @classmethod
    def of(cls, pattern: Array, cutoff: float, general: int = 0) -> "Groups":
        """Behind a `general` first factor, the groups are those of the others. It takes the rest."""
        if general and pattern.shape[1] > general:
            specific = cls.of(pattern[:, general:], cutoff)
            nearest = np.where(specific.joined, specific.nearest + general, 0)
            cross_loading = np.where(specific.joined, specific.cross_loading, specific.loading)
            return cls(nearest, pattern[np.arange(len(pattern)), nearest], cross_loading, cutoff)
        p, k = pattern.shape
        rows = np.arange(p)
        sizes = np.abs(pattern)
        nearest = first_largest(sizes.T, LOADING_ROUNDING)
        # With the largest struck out, the next largest is the cross-loading.
        sizes[rows, nearest] = -1
        cross_loading = pattern[rows, sizes.argmax(axis=1)] if k > 1 else np.full(p, np.nan)
        return cls(nearest, pattern[rows, nearest], cross_loading, cutoff)

    @property
    def joined(self) -> Array:
        """Return whether each variable loads strongly enough to join its nearest factor's group."""
        return self._reaches_cutoff(self.loading) & (self.loading != 0)

    @property
    def crossing(self) -> Array:
        return self.joined & self._reaches_cutoff(self.cross_loading)

    @property
    def reversed(self) -> Array:
        return self.joined & (self.loading < 0)

    def members(self, factor: int) -> Array:
        return np.flatnonzero(self.joined & (self.nearest == factor))

    def keys(self, k: int) -> Array:
        """Return p × k: 1 for a group's member, −1 for a reversed one, and 0 otherwise."""
        signs = np.where(self.joined, np.sign(self.loading), 0)
        return np.where(self.nearest[:, None] == np.arange(k), signs[:, None], 0)

    def sizes(self, k: int) -> Array:
        return np.bincount(self.nearest[self.joined], minlength=k)

    @property
    def display_order(self) -> Array:
        """Return the variables' positions group by group, strongest first, with those in no group last."""
        return np.lexsort((-np.abs(self.loading).round(9), self.nearest, ~self.joined))

    def _reaches_cutoff(self, loadings: Array) -> Array:
        return np.abs(loadings) >= self.cutoff - ROUNDING
