"""Comparison of a model's results with columns that it did not use as variables.

Predicted classes are compared with the known classes in a confusion matrix. Scores are related to other columns, such
as a batch number, by R². Those columns only describe the rows, so no value in them raises an error.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, to_floats
from dimred_cli.core.merging import add_both
from dimred_cli.core.table import Table
from dimred_cli.model.model import LdaModel, Model, PcaModel
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.numbers import NumberStyle, is_number_like
from dimred_cli.stats.association import AnovaSums, RegressionSums, RSquared
from dimred_cli.stats.rows import Rows, positions_in
from dimred_cli.summary.labels import LabelColumn

_MAX_UNKNOWN_LABELS = 20
# A column with more categories is taken for an identifier, whose sums would grow with the rows.
_MAX_CATEGORIES = 1_000
# A larger number's square would overflow.
_LARGEST_NUMBER = 1e100

# The variables that had no variance of their own within the classes of some training set, by name. Each is True if it
# separated those classes, and False if it was constant or a combination of others.
Degenerate = dict[str, bool]
# A function from fitted rows as they were read, and the positions of their classes, to their cross-validated posterior
# probabilities and the degenerate variables of their training sets.
HeldOut = Callable[[Rows, Array], tuple[Array, Degenerate]]
# The sums that relate the scores to one column. None if it has too many categories, or numbers that cannot be read.
Sums = AnovaSums | RegressionSums | None


class _SparseCounts(NamedTuple):
    """The cells of a confusion matrix that occur, each with its total weight."""

    # Each cell's flat index, which is actual × classes + predicted.
    pairs: Array
    weights: Array


@dataclass(frozen=True)
class Confusion:
    """A weighted confusion matrix. It is sparse, because with thousands of classes most pairs never occur."""

    # The number of classes.
    classes: int
    # The matrix is the sum of these.
    parts: tuple[_SparseCounts, ...]

    @classmethod
    def of(cls, actual: Array, probabilities: Array, weights: Array) -> "Confusion":
        """Return the matrix for rows with these positions of their actual classes, and these posterior probabilities.

        A row is left out if its class is -1 or its probabilities are NaN.
        """
        classes = probabilities.shape[1]
        counted = (actual >= 0) & ~np.isnan(probabilities[:, 0])
        pairs = actual * classes + probabilities.argmax(axis=1)
        return cls(classes, (_sum_counts([_SparseCounts(pairs[counted], weights[counted])]),))

    def __add__(self, other: "Confusion") -> "Confusion":
        # Summing after every batch would cost more than the batch, so it waits until the later parts outgrow the first.
        first, *pending = parts = self.parts + other.parts
        if sum(len(part.pairs) for part in pending) >= len(first.pairs):
            return Confusion(self.classes, (_sum_counts(parts),))
        return Confusion(self.classes, parts)

    @cached_property
    def _counts(self) -> _SparseCounts:
        """Return the sum of the parts."""
        return _sum_counts(self.parts)

    @property
    def total(self) -> float:
        """Return the total weight of the counted rows."""
        return float(self._counts.weights.sum())

    @property
    def accuracy(self) -> float:
        """Return the weighted proportion of rows that were predicted correctly, or NaN if there are no rows."""
        actual, predicted = np.divmod(self._counts.pairs, self.classes)
        return float(self._counts.weights[actual == predicted].sum()) / self.total if self.total else np.nan

    @property
    def hit_rates(self) -> Array:
        """Return each class's recall: the proportion that was predicted correctly, or NaN for a class without rows."""
        actual, predicted = np.divmod(self._counts.pairs, self.classes)
        totals = np.bincount(actual, self._counts.weights, self.classes)
        hits = np.bincount(actual, self._counts.weights * (actual == predicted), self.classes)
        return hits / np.where(totals > 0, totals, np.nan)

    def table(self, labels: Sequence[str]) -> Table:
        """Return the confusion matrix, with a row for each actual class and a column for each predicted class."""
        is_whole = not (self._counts.weights % 1).any()
        matrix = np.zeros((self.classes, self.classes), dtype=int if is_whole else float)
        matrix.flat[self._counts.pairs] = self._counts.weights
        return Table.of_matrix("actual", labels, labels, matrix)


@dataclass(frozen=True)
class Classified:
    """The confusion matrices of some classified rows, and the labels among them that the model does not know."""

    confusion: Confusion
    # None without cross-validation.
    held_out_confusion: Confusion | None
    # A few of the labels that the model does not know.
    unknown_labels: tuple[str, ...]
    degenerate: Degenerate = field(default_factory=dict)

    def __add__(self, other: "Classified") -> "Classified":
        return Classified(
            self.confusion + other.confusion,
            add_both(self.held_out_confusion, other.held_out_confusion),
            tuple(dict.fromkeys(self.unknown_labels + other.unknown_labels))[:_MAX_UNKNOWN_LABELS],
            self.degenerate | other.degenerate,
        )


class Classifier(NamedTuple):
    """An LDA model to test against known classes, with the function for cross-validation if that is requested."""

    model: LdaModel
    held_out: HeldOut | None = None

    def classify(self, rows: Rows, scores: Array) -> tuple[Classified, dict[str, Table]]:
        """Return one batch's confusion matrices, and a dict with its `cv-predictions` table, if it has one.

        The rows have not been preprocessed, since each fold does that in its own way.
        """
        assert rows.classes is not None
        model = self.model
        actual = positions_in(model.class_keys, rows.labels, rows.classes)
        confusion = Confusion.of(actual, model.posteriors(scores), rows.each_weight)
        unknown_labels = tuple(sorted(set(rows.labels) - set(model.class_keys)))
        if self.held_out is None:
            return Classified(confusion, None, unknown_labels), {}
        fitted = np.flatnonzero(~np.isnan(scores[:, 0]) & (actual >= 0) & (rows.each_weight > 0))
        probabilities = np.full((len(rows), len(model.classes)), np.nan)
        probabilities[fitted], degenerate = self.held_out(rows.at(fitted), actual[fitted])
        held_out_confusion = Confusion.of(actual, probabilities, rows.each_weight)
        classified = Classified(confusion, held_out_confusion, unknown_labels, degenerate)
        return classified, {"cv-predictions": model.predictions(probabilities)}


class NumberColumn(NamedTuple):
    """A numeric column that the scores are related to, with the notation of its numbers."""

    name: str
    style: NumberStyle

    def values(self, batch: Batch) -> Array | None:
        """Return the column's numbers in one batch, with NaN for a missing value or a stray word.

        Return None if a cell looks like a number but cannot be read as one, or is too large.
        """
        cells = batch.texts[self.name]
        is_typed = pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)
        values = to_floats(cells) if is_typed else self._parse(as_text(cells))
        if values is None:
            return None
        is_missing = np.isinf(values) | np.isin(values, self.style.missing_numbers)
        if cells.type == pa.float32():
            is_missing |= np.isin(values, np.array(self.style.missing_numbers, dtype=np.float32))
        values = np.where(is_missing, np.nan, values)
        return None if (np.abs(values) > _LARGEST_NUMBER).any() else values

    def _parse(self, text: pa.Array) -> Array | None:
        """Return the numbers in text cells, with NaN for stray words, or None for a bad number or --levels answer."""
        from dimred_cli.readers.conversion import Conversion

        # No message is shown, so the file is not read again to place a cell.
        conversion = Conversion({self.name: text}, self.style, lambda row: "")
        values = conversion.matrix()[:, 0]
        bad_texts = (text for cells in conversion.bad_cells for text in cells.texts)
        has_unknown_answer = conversion.bad_cells and self.name in self.style.level_codes
        return None if has_unknown_answer or any(map(is_number_like, bad_texts)) else values


@dataclass(frozen=True)
class Associations:
    """The sums from which the R² between each axis and each descriptive column is computed."""

    # By the name of the column.
    sums: Mapping[str, Sums]
    # The number of axes.
    k: int
    # Whether tests use the effective number of rows.
    has_sampling_weights: bool
    # The degrees of freedom that covariates took from the scores.
    covariate_df: int
    skips_outliers: bool

    def __add__(self, other: "Associations") -> "Associations":
        sums = {name: _add_sums(own, other.sums[name]) for name, own in self.sums.items()}
        return replace(self, sums=sums)

    def explained_by(self, name: str) -> RSquared:
        """Return the proportion of each axis's variance that this column explains, with its significance test."""
        sums = self.sums[name]
        if sums is None or not sums.weight:
            return RSquared.undefined(self.k)
        # Rounding must not leave a tiny fraction of a degree of freedom.
        effective = round(sums.weight**2 / sums.squared_weights, 9)
        n = effective if self.has_sampling_weights else sums.weight
        return sums.explained(n - self.covariate_df)


class AssociationColumns(NamedTuple):
    """The columns that the scores are related to, by ANOVA or by regression, and the settings of the tests."""

    columns: tuple[LabelColumn | NumberColumn, ...]
    has_sampling_weights: bool = False
    # The degrees of freedom that covariates took from the scores.
    covariate_df: int = 0
    # Whether outliers are left out, as after a robust fit, where their extreme scores would dominate every R².
    skips_outliers: bool = False

    @property
    def categorical_names(self) -> list[str]:
        """Return the names of the categorical columns that the scores are related to."""
        return [column.name for column in self.columns if isinstance(column, LabelColumn)]

    @property
    def numeric_names(self) -> list[str]:
        """Return the names of the numeric columns that the scores are related to."""
        return [column.name for column in self.columns if isinstance(column, NumberColumn)]

    def measure(self, model: Model, batch: Batch, rows: Rows, scores: Array) -> Associations:
        """Return the sums for one batch, given its preprocessed rows and their scores."""
        weights = np.where(rows.is_complete, rows.each_weight, 0)
        if self.skips_outliers and isinstance(model, PcaModel):
            weights[model.distances(rows.values, scores).flagged] = 0
        sums = {column.name: _column_sums(column, batch, scores, weights) for column in self.columns}
        return Associations(sums, scores.shape[1], self.has_sampling_weights, self.covariate_df, self.skips_outliers)


def _sum_counts(parts: Sequence[_SparseCounts]) -> _SparseCounts:
    """Return the sum of sparse confusion matrices, with each pair of classes listed once."""
    pairs, which = np.unique(np.concatenate([part.pairs for part in parts]), return_inverse=True)
    return _SparseCounts(pairs, np.bincount(which, np.concatenate([part.weights for part in parts])))


def _column_sums(column: LabelColumn | NumberColumn, batch: Batch, scores: Array, weights: Array) -> Sums:
    """Return the regression or ANOVA sums of one batch's scores on one column, or None if the column is unusable."""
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
    return AnovaSums.of(list(labels), codes[used], scores[used], weights[used])


def _add_sums(first: Sums, second: Sums) -> Sums:
    """Return the sum of two batches' sums, or None if either is None or they have too many categories together."""
    if isinstance(first, RegressionSums) and isinstance(second, RegressionSums):
        return first + second
    if isinstance(first, AnovaSums) and isinstance(second, AnovaSums):
        both = first + second
        return both if len(both.labels) <= _MAX_CATEGORIES else None
    return None
