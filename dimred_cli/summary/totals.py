"""The check for rows of totals or means among the observations, by their labels and by their numbers."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array, column_sums
from dimred_cli.core.arrow import matching
from dimred_cli.core.errors import DataError
from dimred_cli.core.options import Options
from dimred_cli.core.text import counted, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.numbers import TOTAL_LABEL
from dimred_cli.readers.source import Metadata, Place

# Labels of summary rows that are also ordinary categories, so that they prove nothing without the numbers.
_AMBIGUOUS_LABEL = (
    r".{1,40} (?:total|합계|소계|요약)"
    r"|(?:average|avg|mean|median|min(?:imum)?|max(?:imum)?|sd|st\.?d?\.? ?dev\.?|overall"
    r"|전\s*체|평\s*균|표준\s*편차|최[소솟대댓]값?|平均)\.?\s*:?"
)
# The number of final rows that are checked. Totals may be followed by a mean, a deviation and the extremes.
_LAST_ROWS = 7
_MAX_LABELLED = 5
# Precise measurements are all close to their mean, so an unlabelled mean must also be within this share of the range.
_SHARE_OF_RANGE = 0.01
# The relative tolerance of a sum or a mean. A spreadsheet's totals are often of values that were rounded afterwards.
_ROUNDING = 2e-3


class SkipAdvice(NamedTuple):
    """The flags that a message can suggest for leaving rows out, allowing for the rows that are skipped already."""

    options: Options
    metadata: Metadata

    def skip_first(self, rows: int) -> str:
        """Return the flag that leaves out this many more rows at the top of the file."""
        if self.options.no_header:
            return f"--skip-rows {self.metadata.lines_skipped + rows}"
        return f"--skip-after-header {self.metadata.lines_skipped + rows}"

    def skip_last(self, rows: int) -> str:
        """Return the flag that leaves out this many more rows at the bottom of the file."""
        return f"--skip-footer {self.options.skip_footer + rows}"

    def skip_labelled(self, column: str, label: str) -> str:
        """Return the flag that leaves out the rows with this label in this column. Commas separate several labels."""
        if self.options.transpose:
            return f"--exclude {shlex.quote(label)}"
        return f"--where {shlex.quote(f'{column}!={label}')}"


class RowLabels(NamedTuple):
    """One batch's values in a text column that may label the rows."""

    name: str
    distinct: pa.Array
    # Each row's position among the distinct values.
    codes: Array

    def text(self, row: int) -> str:
        """Return one row's label without surrounding spaces, or "" if it is missing."""
        return (self.distinct[int(self.codes[row])].as_py() or "").strip()


class _Candidate(NamedTuple):
    """A row that is tested for being the total or the mean of other rows."""

    values: Array
    # The row's label, only if it reads like that of a summary, such as "Total".
    label: str | None
    place: Place
    # The row's position in its batch.
    position: int
    # The name of a label column and the row's text in it, by which --where could leave the row out.
    identifier: tuple[str, str] | None

    @property
    def where(self) -> str:
        """Return the row's place in the file, with its label if it has one, for a message."""
        line = self.place(self.position, None)
        return f"{line} ({quoted(self.label)})" if self.label else line

    def is_sum(self, sums: Array, count: int) -> bool:
        """Return whether enough of the row's values match `sums`, the column sums of `count` other rows, for a total.

        A third must match in a labelled row, and three quarters in another. Zeros are ignored, and small whole numbers
        are not enough, since they can agree by chance.
        """
        values = self.values
        informative = ~np.isnan(values) & (values != 0)
        equal = informative & (np.abs(sums - values) <= _ROUNDING * np.abs(values))
        min_rows = 2 if self.label else 3
        # A labelled row often has means or ratios beside its sums.
        min_share = 1 / 3 if self.label else 3 / 4
        if count < min_rows or equal.sum() < min_share * informative.sum():
            return False
        unlikely = equal & ((np.abs(values) > 10) | (values % 1 != 0))
        one_is_enough = equal.sum() == informative.sum() and (self.label or (count > 20 and len(values) == 1))
        return bool(unlikely.sum() >= (1 if one_is_enough else 2))

    def is_mean(self, sums: Array, count: int, ranges: Array) -> bool:
        """Return whether the row is the mean of `count` other rows, whose column sums are `sums`.

        `ranges` is the spread of each variable. A row of round numbers does not count, since it may be the centre point
        of a designed experiment.
        """
        if count <= 2:
            return False
        tolerance = _ROUNDING * np.abs(self.values)
        if not self.label:
            tolerance = np.minimum(tolerance, _SHARE_OF_RANGE * ranges)
        near = np.abs(sums / count - self.values) <= tolerance
        not_round = np.count_nonzero(self.values * 2 % 1)
        return bool(near.all() and not_round >= (1 if self.label else 2))


class _TotalsRow(NamedTuple):
    """A row that summarises other rows, with its position in the file."""

    row: _Candidate
    is_first: bool = False
    # The number of rows from this one to the end of the file, or 0 if it is not among the last.
    from_the_end: int = 0
    # Whether all the rows below this one are summaries too.
    begins_footer: bool = False

    def remedy(self, flags: SkipAdvice, labelled: Sequence[_Candidate]) -> str:
        """Return the advice on how to leave the row out.

        Advice that names its label also names those of the other `labelled` rows, as when each region has a subtotal.
        """
        identifier = self.row.identifier
        can_skip_by_position = not flags.options.transpose and not flags.metadata.where
        if can_skip_by_position and self.begins_footer:
            return f"Leave it out with {flags.skip_last(self.from_the_end)}"
        if can_skip_by_position and self.is_first:
            return f"Leave it out with {flags.skip_first(1)}"
        if identifier and (self.row.label or not can_skip_by_position):
            column, text = identifier
            others = (row.identifier[1] for row in labelled if row.identifier and row.identifier[0] == column)
            return f"Leave it out with {flags.skip_labelled(column, ','.join(dict.fromkeys([text, *others])))}"
        if can_skip_by_position and self.from_the_end:
            return f"Delete it, or use {flags.skip_last(self.from_the_end)} if no data follows it"
        return "Delete it"


class _PossibleSummary(NamedTuple):
    """A row that may be a total or a mean of other rows, on evidence that is only enough for a warning."""

    row: _Candidate
    # The number of rows that are labelled like a summary. If it is 0, `row` is the last, and the mean of the others.
    labelled: int


@dataclass(frozen=True)
class TotalsCheck:
    """The rows of one file that could be totals: the first, the last few, and any that are labelled so.

    The checks of consecutive batches merge with `+`. When another file begins, only the findings are kept.
    """

    file: int
    # The column sums of all the rows so far, and their number.
    sums: Array
    rows: int
    first: _Candidate
    last: list[_Candidate]
    # The first few of the rows that are labelled like a summary, and the number of all such rows.
    labelled: list[_Candidate]
    labelled_count: int
    # A labelled row that is the sum of those since the previous labelled row.
    subtotal: _Candidate | None
    # What was found in earlier files.
    earlier_total: _TotalsRow | None = None
    earlier_possible: _PossibleSummary | None = None

    @classmethod
    def of(cls, batch: Batch, values: Array, label_columns: Sequence[RowLabels]) -> "TotalsCheck":
        """Return the check of one batch, given its variables' values and the columns that may label its rows."""
        labels = _summary_labels(label_columns)

        def candidate(row: int) -> _Candidate:
            column = labels.get(row) or next(iter(label_columns), None)
            text = column.text(row) if column else ""
            identifier = (column.name, text) if column and text else None
            return _Candidate(values[row].copy(), text if row in labels else None, batch.place, row, identifier)

        labelled = [candidate(row) for row in sorted(labels)[:_MAX_LABELLED]]
        return cls(
            file=batch.file,
            sums=column_sums(np.nan_to_num(values) if batch.has_missing else values),
            rows=len(values),
            first=candidate(0),
            last=[candidate(row) for row in range(len(values))[-_LAST_ROWS:]],
            labelled=labelled,
            labelled_count=len(labels),
            subtotal=_first_subtotal(values, labelled),
        )

    def __add__(self, other: "TotalsCheck") -> "TotalsCheck":
        if other.file != self.file:
            return replace(other, earlier_total=self._totals_row(), earlier_possible=self._possible_summary())
        return replace(
            self,
            sums=self.sums + other.sums,
            rows=self.rows + other.rows,
            last=(self.last + other.last)[-_LAST_ROWS:],
            labelled=(self.labelled + other.labelled)[:_MAX_LABELLED],
            labelled_count=self.labelled_count + other.labelled_count,
            subtotal=self.subtotal or other.subtotal,
        )

    @property
    def has_any(self) -> bool:
        """Return whether any row is, or may be, the total or the mean of other rows, or is labelled as one."""
        return bool(self._totals_row() or self._possible_summary())

    def warning_or_error(self, flags: SkipAdvice) -> AnalysisWarning:
        """Return a warning about a row that may be a total or a mean, or raise DataError for one that surely is.

        Call this only if `has_any` is true.
        """
        if total := self._totals_row():
            raise DataError(
                f"{total.row.where} is a totals row, not an observation. {total.remedy(flags, self.labelled)}. "
                "If it is an observation after all, add --allow summary-row."
            )
        possible = self._possible_summary()
        assert possible
        if possible.labelled:
            count = counted(possible.labelled, "row")
            fact = f"{count} labelled like a summary went into the analysis, the first at {possible.row.where}."
            remedy = _TotalsRow(possible.row).remedy(flags, self.labelled)
        else:
            fact = f"{possible.row.where} is the mean of the other rows, and was analysed with them."
            remedy = _TotalsRow(possible.row, from_the_end=1, begins_footer=True).remedy(flags, self.labelled)
        return AnalysisWarning("summary-row", f"{fact} {remedy}, unless it is an observation.")

    @property
    def _ranges(self) -> Array:
        """Return each variable's range over the last rows, which are enough to show its spread."""
        values = np.array([row.values for row in self.last])
        return np.fmax.reduce(values) - np.fmin.reduce(values)

    def _sums_above(self, at: int) -> tuple[Array, int]:
        """Return the column sums and the number of the rows above `last[at]`."""
        below = self.last[at:]
        return self.sums - sum(np.nan_to_num(row.values) for row in below), self.rows - len(below)

    def _totals_row(self) -> _TotalsRow | None:
        """Return a row of this file or an earlier one that is surely a total or a mean of other rows, or None."""
        return self.earlier_total or self._total_at_the_end() or self._total_elsewhere()

    def _total_at_the_end(self) -> _TotalsRow | None:
        """Return the first of the last rows that is a total or a mean by its label or by its numbers, or None."""
        only_at_end = self.labelled_count == sum(bool(row.label) for row in self.last)
        for at, row in enumerate(self.last):
            sums, count = self._sums_above(at)
            in_footer = all(later.label for later in self.last[at + 1 :])
            says_total = re.fullmatch(TOTAL_LABEL, row.label or "", re.IGNORECASE)
            is_labelled_footer = row.label and in_footer and only_at_end
            by_label = is_labelled_footer and (says_total or row.is_mean(sums, count, self._ranges))
            if by_label or row.is_sum(sums, count):
                return _TotalsRow(row, from_the_end=len(self.last) - at, begins_footer=in_footer)
        return None

    def _total_elsewhere(self) -> _TotalsRow | None:
        """Return a subtotal, or a first or labelled row that is the sum of all the others, or None."""
        if self.subtotal:
            return _TotalsRow(self.subtotal)
        for row in (self.first, *self.labelled):
            if row.is_sum(self.sums - row.values, self.rows - 1):
                return _TotalsRow(row, is_first=row is self.first)
        return None

    def _possible_summary(self) -> _PossibleSummary | None:
        """Return a row with a label such as "Total" or "Mean", or a last row that is the others' mean, or None."""
        if self.earlier_possible:
            return self.earlier_possible
        # A label that is on over a fifth of the rows is an ordinary category.
        if 0 < self.labelled_count <= max(3, self.rows / 5):
            return _PossibleSummary(self.labelled[0], self.labelled_count)
        if self.last[-1].is_mean(*self._sums_above(len(self.last) - 1), self._ranges):
            return _PossibleSummary(self.last[-1], 0)
        return None


def _summary_labels(label_columns: Sequence[RowLabels]) -> dict[int, RowLabels]:
    """Return the positions of the rows with a label such as "Total" or "Mean", each with the label's column."""
    labels: dict[int, RowLabels] = {}
    for column in label_columns:
        rows = np.flatnonzero(matching(column.distinct, f"{TOTAL_LABEL}|{_AMBIGUOUS_LABEL}")[column.codes])
        labels |= dict.fromkeys(rows.tolist(), column)
    return labels


def _first_subtotal(values: Array, labelled: Sequence[_Candidate]) -> _Candidate | None:
    """Return the first labelled row that is the sum of the rows since the previous labelled row, or None."""
    start = 0
    for candidate in labelled:
        group = values[start : candidate.position]
        if candidate.is_sum(np.nansum(group, axis=0), len(group)):
            return candidate
        start = candidate.position + 1
    return None
