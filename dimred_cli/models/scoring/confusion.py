"""Counting which classes are taken for which."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.core.results.table import Table


@frozen
class _Cells:
    # Each is actual × classes + predicted.
    pairs: Array
    weights: Array

    @classmethod
    def summed(cls, parts: Sequence["_Cells"]) -> "_Cells":
        pairs, which = np.unique(np.concatenate([part.pairs for part in parts]), return_inverse=True)
        return cls(pairs, np.bincount(which, np.concatenate([part.weights for part in parts])))


@frozen
class Confusion:
    """The weight of each (actual, predicted) pair that occurs; with thousands of classes most do not."""

    classes: int
    parts: tuple[_Cells, ...]

    @classmethod
    def of(cls, actual: Array, chances: Array, weights: Array) -> "Confusion":
        classes = chances.shape[1]
        counted = (actual >= 0) & ~np.isnan(chances[:, 0])
        pairs = actual * classes + chances.argmax(axis=1)
        return cls(classes, (_Cells.summed([_Cells(pairs[counted], weights[counted])]),))

    def __add__(self, other: "Confusion") -> "Confusion":
        # Summing at every block would cost more than the block, so parts wait until they outweigh the first.
        first, *waiting = parts = self.parts + other.parts
        if sum(len(part.pairs) for part in waiting) >= len(first.pairs):
            return Confusion(self.classes, (_Cells.summed(parts),))
        return Confusion(self.classes, parts)

    @cached_property
    def _cells(self) -> _Cells:
        return _Cells.summed(self.parts)

    @property
    def total(self) -> float:
        return float(self._cells.weights.sum())

    @property
    def accuracy(self) -> float:
        actual, predicted = np.divmod(self._cells.pairs, self.classes)
        return float(self._cells.weights[actual == predicted].sum()) / self.total if self.total else np.nan

    @property
    def hit_rates(self) -> Array:
        """The share of each class that was predicted rightly, which is NaN for a class without rows."""
        actual, predicted = np.divmod(self._cells.pairs, self.classes)
        totals = np.bincount(actual, self._cells.weights, self.classes)
        hits = np.bincount(actual, self._cells.weights * (actual == predicted), self.classes)
        return hits / np.where(totals > 0, totals, np.nan)

    def table(self, labels: Sequence[str]) -> Table:
        is_whole = not (self._cells.weights % 1).any()
        matrix = np.zeros((self.classes, self.classes), dtype=int if is_whole else float)
        matrix.flat[self._cells.pairs] = self._cells.weights
        return Table.of_matrix("actual", labels, labels, matrix)
