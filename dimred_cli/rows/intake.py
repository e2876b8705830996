"""Which columns to ask a source for, and how a block of them becomes `Rows`."""

from collections.abc import Iterable, Sequence

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.frozen import frozen
from dimred_cli.rows.cells import Cell, first_marked
from dimred_cli.rows.labels import LabelColumn
from dimred_cli.rows.transforms import TRANSFORMS
from dimred_cli.sources.base import Request
from dimred_cli.sources.blocks import Block
from dimred_cli.stats.moments.hashing import text_hashes
from dimred_cli.stats.moments.rows import Rows

_SMALLEST_WEIGHT = 1e-100
_LARGEST_WEIGHT = 1e15


@frozen
class Weights:
    column: str
    # Whether a weight counts copies of its row. If not, they are sampling weights, whose scale means nothing.
    are_frequencies: bool

    def checked(self, block: Block) -> Array:
        """The block's weights, which are its last column of numbers. A missing weight is 0."""
        weights = np.nan_to_num(block.values[:, -1])
        self._refuse(block, weights < 0, "is negative. Correct it, or add --na if it means missing")
        extreme = (weights > _LARGEST_WEIGHT) | ((weights > 0) & (weights < _SMALLEST_WEIGHT))
        self._refuse(block, extreme, "is too large or too small. Rescale the weights")
        if self.are_frequencies:
            self._refuse(block, weights % 1 != 0, "is not a whole number. For survey weights use --sampling-weights")
        return weights

    def _refuse(self, block: Block, faulty: Array, fault: str) -> None:
        if faulty.any():
            row = int(faulty.argmax())
            raise DataError(f"{Cell(block.place, row, self.column)}: the weight {block.values[row, -1]:g} {fault}.")


@frozen
class Intake:
    variables: tuple[str, ...]
    transform: str | None = None
    classes: LabelColumn | None = None
    # A target that is a quantity.
    outcome: str | None = None
    weights: Weights | None = None
    # Rows that share a value here stay in one fold.
    group: LabelColumn | None = None
    # The possible answers, if they were declared.
    answer_range: tuple[float, float] | None = None

    def request(self, texts: Iterable[str] = (), output_width: int = 0) -> Request:
        """The numbers come in the order that `rows` relies on: variables, outcome, weights."""
        numbers = list(self.variables)
        if self.outcome is not None:
            numbers.append(self.outcome)
        if self.weights:
            numbers.append(self.weights.column)
        labels = dict.fromkeys(column.name for column in (self.classes, self.group) if column)
        return Request(tuple(numbers), tuple(texts), tuple(labels), output_width)

    def rows(self, block: Block) -> Rows:
        size = len(self.variables)
        classes: Array | None = None
        labels: Sequence[str] = ()
        if self.classes:
            classes, labels = self.classes.coded(block)
        self._check_range(block)
        return Rows(
            values=self._transformed(block, block.values[:, :size]),
            has_gaps=block.has_gaps,
            weights=self.weights.checked(block) if self.weights else None,
            classes=classes,
            labels=labels,
            outcome=None if self.outcome is None else block.values[:, size],
            groups=_group_hashes(block, self.group) if self.group else None,
        )

    def as_read(self, block: Block) -> Array:
        """The variables before any transform."""
        return block.values[:, : len(self.variables)]

    def _check_range(self, block: Block) -> None:
        if not self.answer_range:
            return
        low, high = self.answer_range
        values = self.as_read(block)
        if cell := first_marked(block.place, (values < low) | (values > high), self.variables):
            value = values[cell.row, self.variables.index(cell.column)]
            raise DataError(
                f"{cell}: {value:g} is outside --range {low:g}:{high:g}. Add --na {value:g} if it means no answer, "
                "or leave the column out if it is no item."
            )

    def _transformed(self, block: Block, values: Array) -> Array:
        if not self.transform:
            return values
        transform = TRANSFORMS[self.transform]
        outside = transform.refuses(values)
        if outside.any():
            row, column = np.argwhere(outside)[0]
            raise DataError(
                f"{Cell(block.place, int(row), self.variables[column])}: --transform {self.transform} needs values "
                f"{transform.domain}, not {values[row, column]:g}. {transform.remedy}"
            )
        return transform.forward(values)


def _group_hashes(block: Block, column: LabelColumn) -> Array:
    codes, labels = column.coded(block)
    # The code -1, for no label, picks the zero at the end.
    return np.append(text_hashes(labels), np.uint64(0))[codes]
