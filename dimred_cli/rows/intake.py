"""Which columns to ask a source for, and how a block of them becomes `Rows`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.source import Request
from dimred_cli.rows.cells import Cell, first_marked
from dimred_cli.rows.covariates import Covariates
from dimred_cli.rows.labels import LabelColumn
from dimred_cli.rows.transforms import transformed
from dimred_cli.stats.rows import Rows, text_hashes

_SMALLEST_WEIGHT = 1e-100
_LARGEST_WEIGHT = 1e15


@dataclass(frozen=True)
class Weights:
    column: str
    # Whether a weight counts copies of its row. If not, they are sampling weights, whose scale means nothing.
    are_frequencies: bool

    def checked(self, batch: Batch) -> Array:
        """The block's weights, which are its last column of numbers. A missing weight is 0."""
        weights = np.nan_to_num(batch.values[:, -1])
        self._refuse(batch, weights < 0, "is negative. Correct it, or add --na if it means missing")
        extreme = (weights > _LARGEST_WEIGHT) | ((weights > 0) & (weights < _SMALLEST_WEIGHT))
        self._refuse(batch, extreme, "is too large or too small. Rescale the weights")
        if self.are_frequencies:
            self._refuse(batch, weights % 1 != 0, "is not a whole number. For survey weights use --sampling-weights")
        return weights

    def _refuse(self, batch: Batch, faulty: Array, fault: str) -> None:
        if faulty.any():
            row = int(faulty.argmax())
            raise DataError(f"{Cell(batch.place, row, self.column)}: the weight {batch.values[row, -1]:g} {fault}.")


@dataclass(frozen=True)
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

    # The columns that a step across the row takes. The variables are among them. Empty without such a step.
    inputs: tuple[str, ...] = ()
    covariates: Covariates | None = None
    # Rows that share a value here are also summarised apart.
    by: LabelColumn | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.inputs or self.variables

    @cached_property
    def _positions(self) -> Array | slice:
        """Of the variables among the columns."""
        if self.columns == self.variables:
            return slice(len(self.variables))
        positions = {name: at for at, name in enumerate(self.columns)}
        return np.array([positions[name] for name in self.variables])

    def request(self, texts: Iterable[str] = (), output_width: int = 0) -> Request:
        """The numbers come in the order that `rows` relies on: columns, covariates, outcome, weights."""
        covariates = self.covariates or Covariates()
        numbers = [*self.columns, *covariates.quantities]
        if self.outcome is not None:
            numbers.append(self.outcome)
        if self.weights:
            numbers.append(self.weights.column)
        label_columns = (self.classes, self.group, self.by, *covariates.categories)
        labels = dict.fromkeys(column.name for column in label_columns if column)
        return Request(tuple(numbers), tuple(texts), tuple(labels), output_width)

    def rows(self, batch: Batch) -> Rows:
        classes: Array | None = None
        labels: Sequence[str] = ()
        if self.classes:
            classes, labels = self.classes.coded(batch)
        self._check_range(batch)
        values = batch.values[:, : len(self.columns)]
        if self.transform:
            values = transformed(self.transform, values, self.columns, batch.place)
        rows = Rows(
            values=values[:, self._positions],
            has_missing=batch.has_missing,
            weights=self.weights.checked(batch) if self.weights else None,
            classes=classes,
            labels=labels,
            outcome=None if self.outcome is None else batch.values[:, -2 if self.weights else -1],
            groups=_group_hashes(batch, self.group) if self.group else None,
        )
        if self.by:
            subgroups, subgroup_labels = self.by.coded(batch)
            rows = replace(rows, subgroups=subgroups, subgroup_labels=subgroup_labels)
        return self._with_covariates(batch, rows, self.covariates) if self.covariates else rows

    def as_read(self, batch: Batch) -> Array:
        """The variables before any transform."""
        return batch.values[:, self._positions]

    def first_gap(self, batch: Batch) -> Cell | None:
        """In any column that a row needs to be complete."""
        gap = None
        if batch.has_missing:
            gap = first_marked(batch.place, np.isnan(batch.values[:, : len(self.columns)]), self.columns)
        if gap is None and self.covariates:
            gaps = self.covariates.gaps(batch, self._quantities(batch, self.covariates))
            gap = first_marked(batch.place, gaps, self.covariates.names)
        return gap

    def _quantities(self, batch: Batch, covariates: Covariates) -> Array:
        start = len(self.columns)
        return batch.values[:, start : start + len(covariates.quantities)]

    def _with_covariates(self, batch: Batch, rows: Rows, covariates: Covariates) -> Rows:
        """A row that lacks a covariate has no residuals, so all its values become gaps."""
        quantities = self._quantities(batch, covariates)
        lacking = np.asarray(covariates.gaps(batch, quantities).any(axis=1))
        if lacking.any():
            rows = replace(rows, values=np.where(lacking[:, None], np.nan, rows.values), has_missing=True)
        return covariates.added_to(rows, batch, quantities)

    def _check_range(self, batch: Batch) -> None:
        if not self.answer_range:
            return
        low, high = self.answer_range
        values = self.as_read(batch)
        if cell := first_marked(batch.place, (values < low) | (values > high), self.variables):
            value = values[cell.row, self.variables.index(cell.column)]
            raise DataError(
                f"{cell}: {value:g} is outside --range {low:g}:{high:g}. Add --na {value:g} if it means no answer, "
                "or leave the column out if it is no item."
            )


def _group_hashes(batch: Batch, column: LabelColumn) -> Array:
    codes, labels = column.coded(batch)
    # The code -1, for no label, picks the zero at the end.
    return np.append(text_hashes(labels), np.uint64(0))[codes]
