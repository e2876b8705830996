"""What the first pass finds out about the file itself, such as rows of totals. It serves warnings and errors only."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, factorize
from dimred_cli.core.options import Options
from dimred_cli.core.text import quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.numbers import count_numbers
from dimred_cli.readers.source import Cell, Kind, first_marked
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.extremes import EndRowsCheck, MissingCodeCheck, SampleCheck
from dimred_cli.summary.roles import doubtful_columns
from dimred_cli.summary.schema import Schema
from dimred_cli.summary.statistics import ColumnStatistics, add_both
from dimred_cli.summary.totals import RowLabels, SkipAdvice, TotalsCheck

_MAX_LABEL_COLUMNS = 2


class InspectedColumns(NamedTuple):
    """The columns that an inspection reads as text."""

    # Those that were taken for text or for empty, whose numbers are counted.
    doubtful: tuple[str, ...]
    # Those in which a row of totals would have its label. None for an array, which has no such rows.
    row_labels: tuple[str, ...] | None

    @classmethod
    def of(cls, schema: Schema, is_array: bool) -> "InspectedColumns":
        """Return the columns to inspect in a source with this schema."""
        columns = schema.metadata.columns
        labels = [column.name for column in columns if column.kind == "text" or column.exclusion_reason == "identifier"]
        doubtful = tuple(column.name for column in doubtful_columns(schema))
        return cls(doubtful, None if is_array else tuple(labels[:_MAX_LABEL_COLUMNS]))

    @property
    def names(self) -> tuple[str, ...]:
        """Return the names of all these columns."""
        return tuple(dict.fromkeys((*self.doubtful, *(self.row_labels or ()))))


@dataclass(frozen=True)
class Inspection:
    """The findings in some batches of a source. They merge with `+` in the order of the rows."""

    # For each doubtful column: the number of cells that look like numbers, and the number of filled cells.
    number_counts: Array
    codes: MissingCodeCheck
    # These are None for an array. A file has either ends or, once it is transposed, samples.
    totals: TotalsCheck | None
    ends: EndRowsCheck | None
    samples: SampleCheck | None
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
        transposed: bool,
    ) -> "Inspection":
        """Return the findings in one batch."""
        texts = {name: factorize(as_text(batch.texts[name])) for name in inspected.names}
        style = schema.metadata.style
        counts = [count_numbers(texts[name][0], np.bincount(texts[name][1]), style) for name in inspected.doubtful]
        values = schema.untransformed_values(batch)
        totals = ends = samples = None
        if inspected.row_labels is not None:
            totals = TotalsCheck.of(batch, values, [RowLabels(name, *texts[name]) for name in inspected.row_labels])
            if transposed:
                samples = SampleCheck.of(as_text(batch.texts[inspected.row_labels[0]]).to_pylist(), values)
            else:
                ends = EndRowsCheck.of(batch, values)

        first_missing = schema.first_missing(batch)
        if first_missing is None and batch.has_missing and schema.weights:
            first_missing = first_marked(batch.place, np.isnan(batch.values[:, -1:]), [schema.weights])
        first_ungrouped = None
        if schema.cv_group is not None:
            is_ungrouped = (rows.fold_keys == 0) & rows.is_complete & rows.has_target
            first_ungrouped = first_marked(batch.place, is_ungrouped[:, None], [schema.cv_group])
        codes = MissingCodeCheck.of(values, columns.low, columns.high)
        number_counts = np.array(counts).reshape(-1, 2)
        return cls(number_counts, codes, totals, ends, samples, first_missing, first_ungrouped, batch.warnings)

    def __add__(self, other: "Inspection") -> "Inspection":
        return Inspection(
            self.number_counts + other.number_counts,
            self.codes + other.codes,
            add_both(self.totals, other.totals),
            add_both(self.ends, other.ends),
            add_both(self.samples, other.samples),
            self.first_missing or other.first_missing,
            self.first_ungrouped or other.first_ungrouped,
            self.reader_warnings or other.reader_warnings,
        )

    def row_warnings(self, schema: Schema, columns: ColumnStatistics, options: Options) -> Sequence[AnalysisWarning]:
        """Return warnings of missing-value codes, rows of totals, extreme rows at a file's ends, and odd samples.

        Raise DataError for a row that is certainly a total, unless --allow summary-row was given.
        """
        advice = SkipAdvice(options, schema.metadata)
        warnings = list(self.codes.warnings(schema.variables))
        if self.totals and self.totals.has_any:
            # Such a row is extreme too, which would only say the same again.
            return warnings if "summary-row" in options.allow else [self.totals.warning_or_error(advice), *warnings]
        # Rows that --where selects are not at the ends of the file, and a code also makes its row look extreme.
        if self.ends and not schema.metadata.where and not warnings:
            warnings += self.ends.warnings(columns, advice)
        if self.samples:
            warnings += self.samples.warnings(schema.variables)
        return warnings

    def corrected_kinds(self, schema: Schema) -> dict[str, Kind]:
        """Return the kind of each column that was empty in its first rows, or text there but mostly numbers overall."""
        kinds: dict[str, Kind] = {}
        for column, (numbers, filled) in zip(doubtful_columns(schema), self.number_counts):
            if column.kind == "unknown" and not filled:
                kinds[column.name] = "empty"
            elif column.kind == "unknown":
                kinds[column.name] = "number" if 2 * numbers >= filled else "text"
            elif 2 * numbers > filled:
                # Reading the column as numbers then names its first text, if that is in a row that counts.
                kinds[column.name] = "number"
        return kinds

    def text_warnings(self, schema: Schema) -> Iterator[AnalysisWarning]:
        """Yield a warning for each column excluded as text that is over a tenth numbers, or is like "70 kg"."""
        for column, (numbers, filled) in zip(doubtful_columns(schema), self.number_counts):
            has_many_numbers = 10 * numbers > filled and numbers > 1
            if column.first_text and (column.decorated or has_many_numbers):
                contents = f"{numbers:,} numbers in {filled:,} values"
                if column.decorated:
                    contents = "numbers with something attached"
                yield AnalysisWarning(
                    "numbers-as-text",
                    f"{quoted(column.name)} was left out as text ({quoted(column.first_text.value)} at "
                    f"{column.first_text.place}), but it holds {contents}. If it is a variable, correct the text or "
                    "add --na; if not, use --exclude.",
                )
