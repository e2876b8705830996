"""From a block as it was read to the rows that the arithmetic takes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from dimred_cli.analysis.labels import coded_labels
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.words import quoted
from dimred_cli.sources.base import Request
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.cells.numbers import NumberStyle
from dimred_cli.stats.moments.hashing import text_hashes
from dimred_cli.stats.moments.rows import Rows

_LARGEST_WEIGHT = 1e15


@dataclass(frozen=True)
class Transform:
    forward: Callable[[Array], Array]
    backward: Callable[[Array], Array]
    # Values must be above this.
    bound: float
    remedy: str


TRANSFORMS = {
    "log": Transform(np.log, np.exp, 0, "Use --transform log1p if there are zeros, or"),
    "log1p": Transform(np.log1p, np.expm1, -1, "Correct the value, or"),
}


@dataclass(frozen=True)
class LabelColumn:
    name: str
    # Set where its values are numbers.
    style: NumberStyle | None


@dataclass(frozen=True)
class Intake:
    variables: tuple[str, ...]
    transform: str | None = None
    classes: LabelColumn | None = None
    outcome: str | None = None
    weights: str | None = None
    whole_weights: bool = False
    group: LabelColumn | None = None

    def request(self, texts: Iterable[str] = (), output_width: int = 0) -> Request:
        numbers = (*self.variables, *(name for name in (self.outcome, self.weights) if name is not None))
        labels = tuple(dict.fromkeys(column.name for column in (self.classes, self.group) if column))
        return Request(numbers, tuple(texts), labels, output_width)

    def rows(self, block: Block) -> Rows:
        size = len(self.variables)
        classes, labels = (
            coded_labels(block.labels[self.classes.name], self.classes.style) if self.classes else (None, [])
        )
        return Rows(
            self._transformed(block, block.values[:, :size]),
            block.has_gaps,
            None if self.weights is None else self._weights(block, self.weights),
            classes,
            labels,
            None if self.outcome is None else block.values[:, size],
            self._groups(block, self.group) if self.group else None,
        )

    def _transformed(self, block: Block, values: Array) -> Array:
        if not self.transform:
            return values
        transform = TRANSFORMS[self.transform]
        if (outside := values <= transform.bound).any():
            row, column = np.argwhere(outside)[0]
            raise DataError(
                f"{cell(block, row, self.variables[column])}: --transform {self.transform} needs values "
                f"above {transform.bound}, not {values[row, column]:g}. {transform.remedy} add --na if it "
                "means missing."
            )
        return transform.forward(values)

    def _weights(self, block: Block, name: str) -> Array:
        weights = np.nan_to_num(block.values[:, -1])
        faults = {
            "is negative. Correct it, or add --na if it means missing": weights < 0,
            "is too large or too small. Rescale the weights": (weights > _LARGEST_WEIGHT)
            | (weights > 0) & (weights < 1e-100),
            "is not a whole number. For survey weights use --sampling-weights": (weights % 1 != 0) & self.whole_weights,
        }
        for fault, rows in faults.items():
            if rows.any():
                raise DataError(f"{cell(block, rows.argmax(), name)}: the weight {weights[rows.argmax()]:g} {fault}.")
        return weights

    def _groups(self, block: Block, column: LabelColumn) -> Array:
        codes, labels = coded_labels(block.labels[column.name], column.style)
        return np.append(text_hashes(labels), np.uint64(0))[codes]


def cell(block: Block, row: int | np.integer, name: str) -> str:
    return f"{block.place(int(row), name)}, column {quoted(name)}"
