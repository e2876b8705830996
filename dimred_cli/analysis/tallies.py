"""What a pass over scored rows adds up, besides writing them."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from dimred_cli.analysis.census import Cell
from dimred_cli.core.arrays import Array
from dimred_cli.core.table import Table

SAMPLE_ROWS = 5_000


@dataclass(frozen=True)
class Confusion:
    """The weight of each (actual, predicted) pair that occurs; with thousands of classes most do not."""

    cells: Counter[tuple[int, int]] = field(default_factory=Counter)

    @classmethod
    def of(cls, actual: Array, chances: Array, weights: Array) -> "Confusion":
        counted, size = (actual >= 0) & ~np.isnan(chances[:, 0]), chances.shape[1]
        pairs, which = np.unique((actual * size + chances.argmax(axis=1))[counted], return_inverse=True)
        totals = np.bincount(which, weights[counted]).tolist()
        return cls(Counter({divmod(pair, size): total for pair, total in zip(pairs.tolist(), totals)}))

    def __add__(self, other: "Confusion") -> "Confusion":
        # In place, since a copy for each block would cost more than the block.
        self.cells.update(other.cells)
        return self

    @property
    def accuracy(self) -> float:
        right = sum(weight for (actual, predicted), weight in self.cells.items() if actual == predicted)
        return right / total if (total := self.cells.total()) else np.nan

    def table(self, classes: tuple[str, ...]) -> Table:
        whole = all(weight % 1 == 0 for weight in self.cells.values())
        matrix = np.zeros((len(classes), len(classes)), dtype=int if whole else float)
        for pair, weight in self.cells.items():
            matrix[pair] = weight
        return Table.of_matrix("actual", classes, classes, matrix)


@dataclass(frozen=True)
class Sample:
    """The rows with the lowest random keys, in input order."""

    keys: Array
    columns: dict[str, Array]

    def __add__(self, other: "Sample") -> "Sample":
        keys = np.concatenate([self.keys, other.keys])
        kept = lowest(keys)
        columns = {name: np.concatenate([own, other.columns[name]])[kept] for name, own in self.columns.items()}
        return Sample(keys[kept], columns)


def lowest(keys: Array) -> Array:
    return np.sort(np.argsort(keys, kind="stable")[:SAMPLE_ROWS])


@dataclass(frozen=True)
class Tally:
    rows: int
    scored: int
    # For each variable.
    missing: Array
    outliers: int
    confusion: Confusion
    cv_confusion: Confusion
    # A few of the labels that the model does not know.
    strangers: tuple[str, ...]
    sample: Sample | None
    first_outlier: Cell | None = None

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.rows + other.rows,
            self.scored + other.scored,
            self.missing + other.missing,
            self.outliers + other.outliers,
            self.confusion + other.confusion,
            self.cv_confusion + other.cv_confusion,
            tuple(dict.fromkeys(self.strangers + other.strangers))[:20],
            self.sample and other.sample and self.sample + other.sample,
            self.first_outlier or other.first_outlier,
        )
