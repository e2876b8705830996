"""Scales: the items that are summed together, whether the loadings grouped them or the user did."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.methods.fa.settings import FaSettings
from dimred_cli.models.scales import ScaleKeys
from dimred_cli.stats.factor.reliability import Scale, describe_scale
from dimred_cli.summary.census import WIDEST_RATING_SCALE, Census
from dimred_cli.summary.matrix import Matrix

# Items whose ranges differ by more than this factor are not answers on one scale.
_WIDEST_RANGE_RATIO = 4


@frozen
class Scales:
    names: tuple[str, ...]
    # Variables by scales: 1 for an item, -1 for a reversed one, and 0 otherwise.
    keys: Array
    matrix: Matrix
    # For each scale, the number of factors that its omega is fitted with.
    factor_counts: Array

    @property
    def sizes(self) -> Array:
        return np.count_nonzero(self.keys, axis=0)

    def members(self, scale: int) -> Array:
        return np.flatnonzero(self.keys[:, scale])

    @cached_property
    def homes(self) -> Array:
        """Each variable's smallest scale, or -1 if it is in none."""
        smallest = np.where(self.keys != 0, self.sizes, np.inf).argmin(axis=1)
        return np.where(self.keys.any(axis=1), smallest, -1)

    @property
    def reversed(self) -> Array:
        return self.keys[np.arange(len(self.keys)), self.homes] < 0

    @cached_property
    def reliabilities(self) -> list[Scale]:
        return self._described(self.matrix.raw.scatter.matrix)

    @property
    def without_omega(self) -> list[str]:
        """Return the names of the scales that have the three items that omega needs, but no omega."""
        described = zip(self.names, self.sizes, self.reliabilities)
        return [name for name, size, scale in described if size > 2 and np.isnan(scale.omega)]

    @cached_property
    def ordinal(self) -> list[Scale] | None:
        """The same of polychoric correlations, if those were analysed (Zumbo, Gadermann and Zeisser 2007)."""
        is_polychoric = self.matrix.covariance.inflation is not None
        return self._described(self.matrix.covariance.correlation) if is_polychoric else None

    @property
    def item_total(self) -> Array:
        return self._by_item([scale.item_total for scale in self.reliabilities])

    @property
    def alpha_if_dropped(self) -> Array:
        return self._by_item([scale.alpha_if_dropped for scale in self.reliabilities])

    def for_model(self, settings: FaSettings, census: Census) -> ScaleKeys:
        """Return the keys as a model stores them. Without --range, a scale's range is that of its own items."""
        low, high = (np.full(len(self.names), end, dtype=float) for end in settings.answer_range or (0, 0))
        mixed_units = []
        for scale, name in enumerate(self.names):
            items = self.members(scale)
            if len(items) and not settings.answer_range:
                low[scale] = census.low[items].min()
                high[scale] = census.high[items].max()
                if not _share_a_unit(census.subset(items)):
                    mixed_units.append(name)
        asked = settings.min_answered
        fewest = self.sizes.clip(max=asked) if isinstance(asked, int) else np.ceil((float(asked) * self.sizes).round(9))
        is_declared = settings.answer_range is not None
        return ScaleKeys(self.names, self.keys, fewest.clip(1), low, high, is_declared, tuple(mixed_units))

    def _described(self, covariances: Array) -> list[Scale]:
        described = []
        for scale in range(len(self.names)):
            members = self.members(scale)
            own = covariances[np.ix_(members, members)]
            described.append(describe_scale(own, self.keys[members, scale], int(self.factor_counts[scale])))
        return described

    def _by_item(self, by_scale: Sequence[Array]) -> Array:
        values = np.full(self.keys.shape, np.nan)
        for scale, own in enumerate(by_scale):
            values[self.members(scale), scale] = own
        return values[np.arange(len(values)), self.homes]


def _share_a_unit(items: Census) -> bool:
    """Return whether these items could be answers on one scale, so that their mean has a meaning."""
    whole_range = items.high.max() - items.low.min()
    ranges = items.high - items.low
    # One rating may have drawn only two of its answers, but most items use over half of their scale.
    are_ratings = items.rating.all() and whole_range <= WIDEST_RATING_SCALE
    return bool(
        whole_range <= 2 * np.median(ranges) and (are_ratings or whole_range <= _WIDEST_RANGE_RATIO * ranges.min())
    )
