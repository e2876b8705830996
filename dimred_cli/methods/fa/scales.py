"""Scales: the items that are summed together, whether the loadings grouped them or the user did."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.methods.fa.settings import FaSettings
from dimred_cli.models.scales import ScaleKeys
from dimred_cli.stats.factor.reliability import Scale, describe_scale
from dimred_cli.summary.census import Census
from dimred_cli.summary.matrix import Matrix


@frozen
class Key:
    """One line of --scales."""

    variable: str
    scale: str
    reversed: bool


@frozen
class Scales:
    names: tuple[str, ...]
    # Variables by scales: 1 for an item, -1 for a reversed one, and 0 otherwise.
    keys: Array
    matrix: Matrix

    @classmethod
    def keyed(cls, lines: Sequence[Key], matrix: Matrix, factors: Sequence[str]) -> "Scales":
        """The keys of an edited `groups` table say F1, F2..., and follow the factors in order and in name."""
        # An aligned fit may have F1 and F3 alone, and its F3 is then not the keys' F2.
        renamed = {f"F{number}": name for number, name in enumerate(factors, 1) if not re.fullmatch(r"F\d+", name)}
        renamed |= {name: name for name in factors}
        names = list(dict.fromkeys(renamed.get(line.scale, line.scale) for line in lines))
        if set(names) <= set(factors):
            names.sort(key=factors.index)
        positions = {name: at for at, name in enumerate(matrix.variables)}
        keys = np.zeros((len(positions), len(names)))
        for line in lines:
            scale = names.index(renamed.get(line.scale, line.scale))
            keys[positions[line.variable], scale] = -1 if line.reversed else 1
        return cls(tuple(names), keys, matrix)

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
        low, high = settings.answer_range or (float(census.low.min()), float(census.high.max()))
        asked = settings.min_answered
        fewest = self.sizes.clip(max=asked) if isinstance(asked, int) else np.ceil((float(asked) * self.sizes).round(9))
        return ScaleKeys(self.names, self.keys, fewest.clip(1), low, high, settings.answer_range is not None)

    def _described(self, covariances: Array) -> list[Scale]:
        described = []
        for scale in range(len(self.names)):
            members = self.members(scale)
            described.append(describe_scale(covariances[np.ix_(members, members)], self.keys[members, scale]))
        return described

    def _by_item(self, by_scale: Sequence[Array]) -> Array:
        values = np.full(self.keys.shape, np.nan)
        for scale, own in enumerate(by_scale):
            values[self.members(scale), scale] = own
        return values[np.arange(len(values)), self.homes]
