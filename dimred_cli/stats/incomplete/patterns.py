"""Rows of p variables by their pattern of gaps. That is all that a normal likelihood needs of them, and it merges."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.moments.rows import Rows, stacked
from dimred_cli.stats.moments.scatter import nonzero


def by_pattern(gaps: Array) -> tuple[Array, Array, Array]:
    """Return an order of the n × p mask's rows that puts equal ones together, and each run's start and length."""
    packed = np.ascontiguousarray(np.packbits(gaps, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    order = np.argsort(keys, kind="stable")
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    return order, starts, counts


@frozen
class Coverage:
    """Each of u patterns, with the sums over its rows. A pattern may be listed more than once."""

    seen: Array  # u × p: whether it has the variable
    rows: Array  # u: Σ 1
    weights: Array  # u: Σ w
    squared_weights: Array  # u: Σ w²

    def _by_pair(self, amounts: Array) -> Array:
        seen = self.seen.astype(float)
        return (seen.T * amounts) @ seen

    @cached_property
    def pair_weights(self) -> Array:
        """Return the p × p total weights of the rows that have both variables."""
        return self._by_pair(self.weights)

    def size(self, sampling_weights: bool) -> float:
        """Return the n of all rows: their total weight, or Kish's (1965) effective size for sampling weights."""
        total = self.weights.sum()
        return float(total**2 / self.squared_weights.sum() if sampling_weights else total)

    def harmonic_size(self, sampling_weights: bool) -> float:
        """Return the harmonic mean of the pairs' n. A lone variable has its own, and a pair without rows makes it 0."""
        sizes = self.pair_weights
        if sampling_weights:
            sizes = sizes**2 / nonzero(self._by_pair(self.squared_weights))
        pairs = sizes[np.triu_indices(len(sizes), 1 if len(sizes) > 1 else 0)]
        return float(1 / np.mean(1 / pairs)) if pairs.all() else 0.0


@frozen
class Patterns:
    size: int
    # For each pattern that had more than p rows in a block: its mask of gaps as bytes, and the moments of the rest.
    common: Mapping[bytes, Moments]
    # The other rows, which take less room than their moments would.
    rare: tuple[Rows, ...]

    @classmethod
    def of(cls, rows: Rows) -> "Patterns":
        """Return the patterns of the rows that have a positive weight and at least one value."""
        rows = Rows(rows.values, rows.has_gaps, rows.weights).answered()
        size = rows.values.shape[1]
        gaps = np.isnan(rows.values)
        order, starts, counts = by_pattern(gaps)
        is_common = counts > size
        common = {}
        for start, count in zip(starts[is_common], counts[is_common]):
            mask = gaps[order[start]]
            own = rows.at(order[start : start + count])
            common[mask.tobytes()] = Moments.of(Rows(own.values[:, ~mask], weights=own.weights))
        return cls(size, common, (rows.at(order[np.repeat(~is_common, counts)]),))

    def __add__(self, other: "Patterns") -> "Patterns":
        common = dict(self.common)
        for key, moments in other.common.items():
            common[key] = common[key] + moments if key in common else moments
        return Patterns(self.size, common, self.rare + tuple(rows for rows in other.rare if len(rows)))

    @property
    def held_values(self) -> int:
        """Return about how many numbers are held."""
        return self.size * (sum(map(len, self.rare)) + self.size * len(self.common))

    def pooled(self) -> "Patterns":
        """Return the same data, with moments also for the patterns that are common only over all the blocks."""
        return Patterns.of(stacked(self.rare)) + Patterns(self.size, self.common, ())

    @cached_property
    def coverage(self) -> Coverage:
        rare = stacked(self.rare)
        parts = self.common.values()
        return Coverage(
            seen=~np.vstack([np.isnan(rare.values), *(np.frombuffer(key, dtype=bool) for key in self.common)]),
            rows=np.append(np.ones(len(rare)), [part.rows for part in parts]),
            weights=np.append(rare.each_weight, [part.n for part in parts]),
            squared_weights=np.append(rare.each_weight**2, [part.squared_weights for part in parts]),
        )

    def equivalent_rows(self) -> Rows:
        """Return few weighted rows in which each pattern has the same weight, means and scatter as in the data."""
        rare = stacked(self.rare)
        stand_ins = (_stand_ins(np.frombuffer(key, dtype=bool), moments) for key, moments in self.common.items())
        return stacked([Rows(rare.values, True, rare.each_weight), *stand_ins])


def _stand_ins(gaps: Array, moments: Moments) -> Rows:
    """Return mean ± √(r/n)·root for the scatter's r root rows, each of weight n/2r (Julier and Uhlmann 1997)."""
    # Taking the root leaves rounding in a constant variable, which must stay constant.
    root = moments.total.root * (moments.total.diagonal > 0)
    steps = root * np.sqrt(len(root) / moments.n)
    values = np.full((2 * len(root), len(gaps)), np.nan)
    values[:, ~gaps] = moments.mean + np.vstack([steps, -steps])
    return Rows(values, True, np.full(len(values), moments.n / len(values)))
