"""The scores summed against columns that are no variables. No cell of such a column can stop a run."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, matching, to_arrow, to_floats
from dimred_cli.core.errors import DataError
from dimred_cli.core.table import Table
from dimred_cli.model.model import LdaModel, Model, PcaModel
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.numbers import NUMBER_LIKE, NumberStyle
from dimred_cli.stats.association import AnovaSums, RegressionSums, RSquared
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.labels import LabelColumn, positions_in
from dimred_cli.summary.statistics import add_both

# PART: Counting which classes are taken for which.


@dataclass(frozen=True)
class _Cells:
    # Each is actual × classes + predicted.
    pairs: Array
    weights: Array

    @classmethod
    def summed(cls, parts: Sequence["_Cells"]) -> "_Cells":
        pairs, which = np.unique(np.concatenate([part.pairs for part in parts]), return_inverse=True)
        return cls(pairs, np.bincount(which, np.concatenate([part.weights for part in parts])))


@dataclass(frozen=True)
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


# PART: Comparing a model's predictions with the rows' known classes.


_MAX_STRANGERS = 20

# Takes complete rows and the positions of their classes, and gives their posteriors under fits that did not see them.
HeldOut = Callable[[Rows, Array], Array]


@dataclass(frozen=True)
class Classified:
    confusion: Confusion
    held_out_confusion: Confusion | None
    # A few of the labels that the model does not know.
    strangers: tuple[str, ...]

    def __add__(self, other: "Classified") -> "Classified":
        return Classified(
            self.confusion + other.confusion,
            add_both(self.held_out_confusion, other.held_out_confusion),
            tuple(dict.fromkeys(self.strangers + other.strangers))[:_MAX_STRANGERS],
        )


@dataclass(frozen=True)
class Classifier:
    model: LdaModel
    held_out: HeldOut | None = None

    def classify(self, rows: Rows, scores: Array) -> tuple[Classified, dict[str, Table]]:
        """The counts, and the row tables that only cross-validation can give."""
        assert rows.classes is not None
        model = self.model
        actual = positions_in(model.class_keys, rows.labels, rows.classes)
        confusion = Confusion.of(actual, model.posteriors(scores), rows.each_weight)
        strangers = tuple(sorted(set(rows.labels) - set(model.class_keys)))
        if self.held_out is None:
            return Classified(confusion, None, strangers), {}
        fitted = np.flatnonzero(rows.is_complete & (actual >= 0) & (rows.each_weight > 0))
        chances = np.full((len(rows), len(model.classes)), np.nan)
        chances[fitted] = self.held_out(rows.at(fitted), actual[fitted])
        classified = Classified(confusion, Confusion.of(actual, chances, rows.each_weight), strangers)
        return classified, {"cv-predictions": model.predictions(chances)}


# PART: The scores summed against columns that are no variables. No cell of such a column can stop a run.


# A column with more is taken for an identifier, whose sums would grow with the rows.
_MAX_CATEGORIES = 1_000
# A larger number's square would overflow.
_LARGEST_NUMBER = 1e100

# None where the column has too many categories, or numbers that cannot be read.
Sums = AnovaSums | RegressionSums | None


@dataclass(frozen=True)
class NumberColumn:
    name: str
    style: NumberStyle

    def values(self, batch: Batch) -> Array | None:
        """NaN for a gap or a stray word. None if what looks like a number cannot be read as one."""
        cells = batch.texts[self.name]
        is_typed = pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)
        values = to_floats(cells) if is_typed else self._parsed(as_text(cells))
        if values is None:
            return None
        is_gap = np.isinf(values) | np.isin(values, self.style.missing_numbers)
        if cells.type == pa.float32():
            is_gap |= np.isin(values, np.array(self.style.missing_numbers, dtype=np.float32))
        values = np.where(is_gap, np.nan, values)
        return None if (np.abs(values) > _LARGEST_NUMBER).any() else values

    def _parsed(self, text: pa.Array) -> Array | None:
        with suppress(DataError):
            return self._strictly(text)
        if self.name in self.style.level_codes:
            return None
        with suppress(DataError):
            return self._strictly(text.take(to_arrow(np.arange(len(text)), matching(text, NUMBER_LIKE))))
        return None

    def _strictly(self, text: pa.Array) -> Array:
        from dimred_cli.readers.conversion import parse_numbers

        # The message is never shown, so the file is not read again to place the cell.
        return parse_numbers({self.name: text}, self.style, lambda row, column: "")[:, 0]


@dataclass(frozen=True)
class Associations:
    sums: Mapping[str, Sums]
    k: int
    # Whether tests use the effective number of rows.
    has_sampling_weights: bool
    # The degrees of freedom that covariates took from the scores.
    spent: int
    skips_outliers: bool

    def __add__(self, other: "Associations") -> "Associations":
        sums = {name: _merged(own, other.sums[name]) for name, own in self.sums.items()}
        return replace(self, sums=sums)

    def explained_by(self, name: str) -> RSquared:
        sums = self.sums[name]
        if sums is None or not sums.weight:
            return RSquared.undefined(self.k)
        # Rounding must not leave a sliver of a degree of freedom.
        effective = round(sums.weight**2 / sums.squared_weights, 9)
        n = effective if self.has_sampling_weights else sums.weight
        return sums.explained(n - self.spent)


def _merged(first: Sums, second: Sums) -> Sums:
    if isinstance(first, RegressionSums) and isinstance(second, RegressionSums):
        return first + second
    if isinstance(first, AnovaSums) and isinstance(second, AnovaSums):
        both = first + second
        return both if len(both.labels) <= _MAX_CATEGORIES else None
    return None


@dataclass(frozen=True)
class Associator:
    columns: tuple[LabelColumn | NumberColumn, ...]
    has_sampling_weights: bool = False
    spent: int = 0
    # After a robust fit, the outliers' far scores would decide every R².
    skips_outliers: bool = False

    @property
    def categories(self) -> list[str]:
        return [column.name for column in self.columns if isinstance(column, LabelColumn)]

    @property
    def numbers(self) -> list[str]:
        return [column.name for column in self.columns if isinstance(column, NumberColumn)]

    def measure(self, model: Model, batch: Batch, rows: Rows, scores: Array) -> Associations:
        weights = np.where(rows.is_complete, rows.each_weight, 0)
        if self.skips_outliers and isinstance(model, PcaModel):
            weights[model.distances(rows.values, scores).flagged] = 0
        sums = {column.name: _sums(column, batch, scores, weights) for column in self.columns}
        return Associations(sums, scores.shape[1], self.has_sampling_weights, self.spent, self.skips_outliers)


def _sums(column: LabelColumn | NumberColumn, batch: Batch, scores: Array, weights: Array) -> Sums:
    if isinstance(column, NumberColumn):
        numbers = column.values(batch)
        if numbers is None:
            return None
        used = (weights > 0) & ~np.isnan(numbers)
        return RegressionSums.of(numbers[used], scores[used], weights[used])
    if len(batch.labels[column.name].unique().drop_null()) > _MAX_CATEGORIES:
        return None
    codes, labels = column.encode(batch)
    used = (weights > 0) & (codes >= 0)
    return AnovaSums.of(labels, codes[used], scores[used], weights[used])
