"""What a pass collects for the checks of a table: a bounded sample of its rows, and its bad cells and lines.

Everything here merges with `+` in the order of the rows. It serves findings and errors only, and never a fit.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, factorize, matching
from dimred_cli.core.merging import ByKey, add_both
from dimred_cli.core.warnings import AnalysisWarning, Finding
from dimred_cli.readers.bad_cells import BadCells, Fault
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.numbers import TOTAL_LABEL, count_numbers
from dimred_cli.readers.source import Cell, Kind, Place, first_marked
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.roles import doubtful_columns
from dimred_cli.summary.schema import Schema
from dimred_cli.summary.statistics import ColumnStatistics

# The labels of rows that may summarise others. Their numbers must bear that out, since Total is also a company.
SUMMARY_LABEL = (
    rf"{TOTAL_LABEL}|.{{1,40}} (?:total|합계|소계|요약)|total .{{1,40}}"
    r"|(?:average|avg|mean|overall|all|world|전\s*체|전\s*국|평\s*균|平均)\.?\s*:?"
)
# A sample has this many rows from each end of its table, which is enough to compare a few with their neighbours.
END_ROWS = 40

# The size of a sample. Of a wider table it has evenly spaced variables.
_SAMPLED_VALUES = 200_000
_MAX_SAMPLED_ROWS = 4_000
_MAX_SAMPLED_VARIABLES = 1_000
_MAX_LABELLED_ROWS = 30
_MAX_LABEL_COLUMNS = 2
_MAX_COUNTED_CLASSES = 100
# The ends of this many files are kept, half of them the first files and half the last.
_MAX_FILES = 12


# A column of text as its distinct values, and each row's position among them.
_Factorized = tuple[pa.Array, Array]


class _Origin(NamedTuple):
    """The batch that some sampled rows came from, by which a message can locate and name them."""

    # The positions of the batch's rows among all the rows.
    rows: range
    place: Place
    labels: Mapping[str, _Factorized]


@dataclass(frozen=True)
class RowSample:
    """Some of a table's rows, in order: the first, the last, those labelled as summaries, and evenly spaced ones.

    A table of up to `max_rows` rows is whole, and so is one batch of up to `_SAMPLED_VALUES` values.
    """

    max_rows: int
    # The number of all the rows, and their column sums.
    count: int
    sums: Array
    # Each sampled row's position among all the rows, and its values before any transform.
    positions: Array
    values: Array
    # The positions of the first rows that have a `SUMMARY_LABEL`, each with the name of the label's column.
    labelled: Mapping[int, str]
    # A pipe's batch holds its text, so only those of the first, the last and the first labelled rows are kept.
    origins: tuple[_Origin, ...]

    @classmethod
    def of(cls, batch: Batch, schema: Schema, sampled: slice, labels: Mapping[str, _Factorized]) -> "RowSample":
        """Return a sample of one batch's rows, in the `sampled` variables. The `labels` may name the rows."""
        values = schema.raw_values(batch)[:, sampled]
        sums = schema.raw_totals(batch).sums[sampled]
        table_rows = schema.metadata.estimated_rows
        labelled: dict[int, str] = {}
        for name, (distinct, codes) in labels.items():
            rows = np.flatnonzero(matching(distinct, SUMMARY_LABEL)[codes])
            labelled |= dict.fromkeys(rows[:_MAX_LABELLED_ROWS].tolist(), name)
        max_rows = min(_MAX_SAMPLED_ROWS, _SAMPLED_VALUES // max(values.shape[1], 1))
        origin = _Origin(range(len(values)), batch.place, labels)
        whole = cls(max_rows, len(values), sums, np.arange(len(values)), values, labelled, (origin,))
        if values.size <= _SAMPLED_VALUES:
            return replace(whole, values=values.copy())
        share = min(1, len(values) / table_rows) if table_rows else 1 / 4
        return replace(whole.thinned(max(int(share * max_rows), 2 * END_ROWS)), max_rows=max_rows)

    def __add__(self, other: "RowSample") -> "RowSample":
        shift = self.count
        later = {position + shift: name for position, name in other.labelled.items()}
        moved = (own._replace(rows=range(own.rows.start + shift, own.rows.stop + shift)) for own in other.origins)
        both = replace(
            self,
            count=self.count + other.count,
            sums=self.sums + other.sums,
            positions=np.concatenate([self.positions, other.positions + shift]),
            labelled=dict(sorted({**self.labelled, **later}.items())[:_MAX_LABELLED_ROWS]),
            origins=(*self.origins, *moved),
        )
        is_kept = both._rows_to_keep()
        first, second = np.split(is_kept, [len(self.positions)])
        values = np.empty((is_kept.sum(), self.values.shape[1]))
        self.values.compress(first, axis=0, out=values[: first.sum()])
        other.values.compress(second, axis=0, out=values[first.sum() :])
        return both._with_rows(is_kept, values)

    def thinned(self, max_rows: int) -> "RowSample":
        """Return a sample of about this many of the rows."""
        smaller = replace(self, max_rows=max_rows)
        is_kept = smaller._rows_to_keep()
        return smaller._with_rows(is_kept, self.values[is_kept])

    @property
    def leading_rows(self) -> int:
        """The number of consecutive rows at the top of the table that are all in the sample."""
        return int(np.count_nonzero(self.positions == np.arange(len(self.positions))))

    @property
    def is_whole(self) -> bool:
        """Whether the sample has every row."""
        return len(self.positions) == self.count

    def place(self, position: int) -> str | None:
        """Return where the row at a position is, such as "data.csv, line 8", or None if that is no longer known."""
        origin = next((own for own in self.origins if position in own.rows), None)
        return origin.place(position - origin.rows.start) if origin else None

    def label(self, position: int) -> str:
        """Return the first of the row's `labels`, or "" if it has none."""
        return next(iter(self.labels(position).values()), "")

    def labels(self, position: int) -> dict[str, str]:
        """Return a row's text in each label column, with any `SUMMARY_LABEL` first, if its batch is still known."""
        origin = next((own for own in self.origins if position in own.rows), None)
        if origin is None:
            return {}
        texts = {}
        for name in sorted(origin.labels, key=lambda name: name != self.labelled.get(position)):
            distinct, codes = origin.labels[name]
            texts[name] = (distinct[int(codes[position - origin.rows.start])].as_py() or "").strip()
        return {name: text for name, text in texts.items() if text}

    def count_labels(self, column: str, texts: Collection[str]) -> int:
        """Return how many rows have one of these texts in a label column, as far as that is still known."""
        count = 0
        for distinct, codes in (origin.labels[column] for origin in self.origins):
            count += np.array([(text or "").strip() in texts for text in distinct.to_pylist()])[codes].sum()
        return count

    def _rows_to_keep(self) -> Array:
        """Return which sampled rows stay: about `max_rows`, of which half are the table's first rows."""
        positions = self.positions
        if self.count <= self.max_rows:
            return np.ones(len(positions), dtype=bool)
        # A stride that only ever doubles keeps picking among the rows that were kept before.
        stride = 1 << (2 * self.count // self.max_rows).bit_length()
        strides = positions // stride
        is_kept = np.append(True, strides[1:] > strides[:-1])
        is_kept[positions.searchsorted(list(self.labelled))] = True
        return is_kept | (positions < self.max_rows // 2) | (positions >= self.count - END_ROWS)

    def _with_rows(self, is_kept: Array, values: Array) -> "RowSample":
        """Return the sample of the marked rows, whose values are given, without the origins that it no longer needs."""
        first_labelled = list(self.labelled)[:3]

        def is_needed(rows: range) -> bool:
            is_at_an_end = rows.start < self.max_rows or rows.stop > self.count - END_ROWS
            return is_at_an_end or any(position in rows for position in first_labelled)

        origins = tuple(origin for origin in self.origins if is_needed(origin.rows))
        return replace(self, positions=self.positions[is_kept], values=values, origins=origins)


class InspectedColumns(NamedTuple):
    """The columns that an inspection reads as text."""

    # Those that were taken for text or for empty, whose numbers are counted.
    doubtful: tuple[str, ...]
    # Those that may name the rows.
    row_labels: tuple[str, ...]

    @classmethod
    def of(cls, schema: Schema) -> "InspectedColumns":
        """Return the columns to inspect in a source with this schema."""
        columns = schema.metadata.columns
        labels = [column.name for column in columns if column.kind == "text" or column.exclusion_reason == "identifier"]
        return cls(tuple(column.name for column in doubtful_columns(schema)), tuple(labels[:_MAX_LABEL_COLUMNS]))

    @property
    def names(self) -> tuple[str, ...]:
        """Return the names of all these columns."""
        return tuple(dict.fromkeys((*self.doubtful, *self.row_labels)))


@dataclass(frozen=True)
class Inspection:
    """The row sample, the bad cells and the other facts that the checks need, for consecutive batches of a source."""

    # The names of the variables in the samples.
    variables: tuple[str, ...]
    sample: RowSample
    # The ends of each file, by its position among the files, where there are several.
    files: ByKey[int, RowSample]
    # For each sampled variable, the two lowest and the two highest of the batches' extremes, in ascending order.
    # The inner two show whether an extreme is alone out there, which a sample of a long table cannot.
    extremes: Array
    # For each doubtful column: the number of cells that look like numbers, and the number of filled cells.
    number_counts: ByKey[str, Array]
    # For each class, unless they are very many: its complete rows, its rows, and its missing values in each variable.
    class_counts: ByKey[str, Array] | None
    bad_cells: ByKey[tuple[str, Fault], BadCells]
    # The cells that have each unit, by column and unit, under --extract-numbers.
    units: ByKey[tuple[str, str], BadCells]
    bad_line: Callable[[], Finding] | None
    first_missing: Cell | None
    # The first usable row without a value for --cv-group.
    first_ungrouped: Cell | None
    # The reader's warnings about the first batch that had any.
    reader_warnings: tuple[AnalysisWarning, ...]

    @classmethod
    def of(
        cls,
        batch: Batch,
        rows: Rows,
        columns: ColumnStatistics,
        schema: Schema,
        inspected: InspectedColumns,
        imputes: bool = False,
    ) -> "Inspection":
        """Return the inspection of one batch. `imputes` says that incomplete rows are usable too."""
        texts = {name: factorize(as_text(batch.texts[name])) for name in inspected.names}
        p = len(schema.numeric_variables)
        sampled = slice(0, p, 1 + (p - 1) // _MAX_SAMPLED_VARIABLES or 1)
        labels = {name: texts[name] for name in inspected.row_labels}
        sample = RowSample.of(batch, schema, sampled, labels)

        first_missing = schema.first_missing(batch, rows)
        if first_missing is None and batch.has_missing and schema.weights:
            first_missing = first_marked(batch.place, np.isnan(batch.values[:, -1:]), [schema.weights])
        first_ungrouped = None
        if schema.cv_group is not None:
            is_ungrouped = (
                (rows.fold_keys == 0)
                & rows.has_target
                & (rows.is_complete | imputes & ~np.isnan(rows.values).all(axis=1))
            )
            first_ungrouped = first_marked(batch.place, is_ungrouped[:, None], [schema.cv_group])
        bad_cells: ByKey[tuple[str, Fault], BadCells] = ByKey()
        for cells in batch.bad_cells:
            key = (cells.column, cells.fault)
            bad_cells[key] = bad_cells[key] + cells if key in bad_cells else cells
        return cls(
            variables=schema.variables[sampled],
            sample=sample,
            files=ByKey({batch.file: sample.thinned(2 * END_ROWS)} if schema.metadata.file_count > 1 else {}),
            extremes=_two_at_each_end(np.array([columns.low[sampled], columns.high[sampled]])),
            number_counts=ByKey(
                {name: count_numbers(*texts[name], schema.metadata.style) for name in inspected.doubtful}
            ),
            class_counts=_class_counts(rows, sampled),
            bad_cells=bad_cells,
            units=ByKey({(name, unit): cells for name, (unit, cells) in batch.units.items()}),
            bad_line=batch.bad_line,
            first_missing=first_missing,
            first_ungrouped=first_ungrouped,
            reader_warnings=batch.warnings,
        )

    def __add__(self, other: "Inspection") -> "Inspection":
        files = list((self.files + other.files).items())
        class_counts = add_both(self.class_counts, other.class_counts)
        return Inspection(
            variables=self.variables,
            sample=self.sample + other.sample,
            # Files that are read together are laid out alike, so those in the middle of very many add nothing.
            files=ByKey(files[: _MAX_FILES // 2] + files[_MAX_FILES // 2 :][-_MAX_FILES // 2 :]),
            extremes=_two_at_each_end(np.concatenate([self.extremes, other.extremes])),
            number_counts=self.number_counts + other.number_counts,
            class_counts=class_counts if len(class_counts or ()) <= _MAX_COUNTED_CLASSES else None,
            bad_cells=self.bad_cells + other.bad_cells,
            units=self.units + other.units,
            bad_line=self.bad_line or other.bad_line,
            first_missing=self.first_missing or other.first_missing,
            first_ungrouped=self.first_ungrouped or other.first_ungrouped,
            reader_warnings=self.reader_warnings or other.reader_warnings,
        )

    @property
    def first_units(self) -> dict[str, str]:
        """The first unit that each column of --extract-numbers had, if it had any."""
        return dict(reversed(self.units))

    @property
    def all_bad_cells(self) -> list[BadCells]:
        """The bad cells, with those whose unit is unlike that of an earlier batch."""
        first_units = self.first_units
        return [
            *self.bad_cells.values(),
            *(cells for (name, unit), cells in self.units.items() if unit != first_units[name]),
        ]

    @property
    def is_unreadable(self) -> bool:
        """Whether some cell or line could not be read."""
        return bool(self.bad_line or self.all_bad_cells)

    def corrected_kinds(self, schema: Schema) -> dict[str, Kind]:
        """Return the kind of each column that was empty in its first rows, or text there but mostly numbers overall."""
        kinds: dict[str, Kind] = {}
        for column in doubtful_columns(schema):
            numbers, filled = self.number_counts[column.name]
            if column.kind == "unknown" and not filled:
                kinds[column.name] = "empty"
            elif column.kind == "unknown":
                kinds[column.name] = "number" if 2 * numbers >= filled else "text"
            elif 2 * numbers > filled:
                # Reading the column as numbers then names its first text, if that is in a row that counts.
                kinds[column.name] = "number"
        return kinds


def _class_counts(rows: Rows, sampled: slice) -> ByKey[str, Array] | None:
    """Return `Inspection.class_counts` for one batch, over the sampled variables."""
    if rows.classes is None or len(rows.labels) > _MAX_COUNTED_CLASSES:
        return None
    is_member = rows.classes == np.arange(len(rows.labels))[:, None]
    values = rows.values[:, sampled]
    missing = (
        is_member @ np.isnan(values).astype(float) if rows.has_missing else np.zeros((len(is_member), values.shape[1]))
    )
    counts = np.column_stack([(is_member & rows.is_complete).sum(axis=1), is_member.sum(axis=1), missing])
    return ByKey(zip(rows.labels, counts))


def _two_at_each_end(values: Array) -> Array:
    """Return the two lowest and the two highest distinct values of each column, with NaN where there are too few."""
    low = np.fmin.reduce(values)
    high = np.fmax.reduce(values)
    above_low = np.fmin.reduce(np.where(values > low, values, np.nan))
    below_high = np.fmax.reduce(np.where(values < high, values, np.nan))
    return np.array([low, above_low, below_high, high])
