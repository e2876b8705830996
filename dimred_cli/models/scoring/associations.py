"""The scores summed against columns that are no variables. No cell of such a column can stop a run."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, matching, to_arrow, to_floats
from dimred_cli.core.errors import DataError
from dimred_cli.core.frozen import frozen
from dimred_cli.models.model import Model
from dimred_cli.models.pca import PcaModel
from dimred_cli.rows.labels import LabelColumn
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.cells.numbers import NUMBER_LIKE, NumberStyle
from dimred_cli.stats.association import ByCategory, Explained, WithNumber
from dimred_cli.stats.moments.rows import Rows

# A column with more is taken for an identifier, whose sums would grow with the rows.
_MOST_CATEGORIES = 1_000
# A larger number's square would overflow.
_LARGEST_NUMBER = 1e100

# None where the column has too many categories, or numbers that cannot be read.
Sums = ByCategory | WithNumber | None


@frozen
class NumberColumn:
    name: str
    style: NumberStyle

    def values(self, block: Block) -> Array | None:
        """NaN for a gap or a stray word. None if what looks like a number cannot be read as one."""
        cells = block.texts[self.name]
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
        if self.name in self.style.worded:
            return None
        with suppress(DataError):
            return self._strictly(text.take(to_arrow(np.arange(len(text)), matching(text, NUMBER_LIKE))))
        return None

    def _strictly(self, text: pa.Array) -> Array:
        from dimred_cli.sources.cells.converting import parse_numbers

        # The message is never shown, so the file is not read again to place the cell.
        return parse_numbers({self.name: text}, self.style, lambda row, column: "")[:, 0]


@frozen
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

    def explained_by(self, name: str) -> Explained:
        sums = self.sums[name]
        if sums is None or not sums.weight:
            return Explained.undefined(self.k)
        # Rounding must not leave a sliver of a degree of freedom.
        effective = round(sums.weight**2 / sums.squared_weights, 9)
        n = effective if self.has_sampling_weights else sums.weight
        return sums.explained(n - self.spent)


def _merged(first: Sums, second: Sums) -> Sums:
    if isinstance(first, WithNumber) and isinstance(second, WithNumber):
        return first + second
    if isinstance(first, ByCategory) and isinstance(second, ByCategory):
        both = first + second
        return both if len(both.labels) <= _MOST_CATEGORIES else None
    return None


@frozen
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

    def measure(self, model: Model, block: Block, rows: Rows, scores: Array) -> Associations:
        weights = np.where(rows.is_complete, rows.each_weight, 0)
        if self.skips_outliers and isinstance(model, PcaModel):
            weights[model.distances(rows.values, scores).flagged] = 0
        sums = {column.name: _sums(column, block, scores, weights) for column in self.columns}
        return Associations(sums, scores.shape[1], self.has_sampling_weights, self.spent, self.skips_outliers)


def _sums(column: LabelColumn | NumberColumn, block: Block, scores: Array, weights: Array) -> Sums:
    if isinstance(column, NumberColumn):
        numbers = column.values(block)
        if numbers is None:
            return None
        used = (weights > 0) & ~np.isnan(numbers)
        return WithNumber.of(numbers[used], scores[used], weights[used])
    if len(block.labels[column.name].unique().drop_null()) > _MOST_CATEGORIES:
        return None
    codes, labels = column.coded(block)
    used = (weights > 0) & (codes >= 0)
    return ByCategory.of(labels, codes[used], scores[used], weights[used])
