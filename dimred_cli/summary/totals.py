"""The check for rows of totals among the observations, by their labels and by their numbers."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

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


@dataclass(frozen=True)
class Skipping:
    options: Options
    metadata: Metadata

    def first(self, rows: int) -> str:
        if self.options.no_header:
            return f"--skip-rows {self.metadata.lines_skipped + rows}"
        return f"--skip-after-header {self.metadata.lines_skipped + rows}"

    def last(self, rows: int) -> str:
        return f"--skip-footer {self.options.skip_footer + rows}"

    def labelled(self, column: str, label: str) -> str:
        if self.options.transpose:
            return f"--exclude {shlex.quote(label)}"
        return f"--where {shlex.quote(f'{column}!={label}')}"


# These are also ordinary categories, so they prove nothing without the numbers.
_DOUBTFUL_LABEL = (
    r".{1,40} (?:total|합계|소계|요약)"
    r"|(?:average|avg|mean|median|min(?:imum)?|max(?:imum)?|sd|st\.?d?\.? ?dev\.?|overall"
    r"|전\s*체|평\s*균|표준\s*편차|최[소솟대댓]값?|平均)\.?\s*:?"
)
# Totals may be followed by a mean, a deviation and the extremes.
_LAST_ROWS = 7
_MAX_LABELLED = 5
# The mean of precise measurements is close to every one of them, so it must also be close for their spread.
_SHARE_OF_RANGE = 0.01
# A spreadsheet's totals are often of values that were rounded afterwards.
_ROUNDING = 2e-3


@dataclass(frozen=True)
class Heading:
    """A column that may label a block's rows."""

    name: str
    distinct: pa.Array
    # Each row's position among the distinct values.
    codes: Array

    def text(self, row: int) -> str:
        return (self.distinct[int(self.codes[row])].as_py() or "").strip()


@dataclass(frozen=True)
class Others:
    """The rows that a suspect might sum up."""

    sums: Array
    rows: int


@dataclass(frozen=True)
class Suspect:
    values: Array
    label: str | None
    place: Place
    row: int
    # A column and a text by which the row can be told from others, if it has them.
    handle: tuple[str, str] | None

    @property
    def where(self) -> str:
        line = self.place(self.row, None)
        return f"{line} ({quoted(self.label)})" if self.label else line

    def adds_up(self, others: Others) -> bool:
        """Whether it is the sum of the others. Small whole numbers can be so by chance, and zeros say nothing."""
        values = self.values
        telling = ~np.isnan(values) & (values != 0)
        equal = telling & (np.abs(others.sums - values) <= _ROUNDING * np.abs(values))
        fewest_rows = 2 if self.label else 3
        # A labelled row often has means or ratios beside its sums.
        least_share = 1 / 3 if self.label else 3 / 4
        if others.rows < fewest_rows or equal.sum() < least_share * telling.sum():
            return False
        unlikely = equal & ((np.abs(values) > 10) | (values % 1 != 0))
        one_is_enough = equal.sum() == telling.sum() and (self.label or (others.rows > 20 and len(values) == 1))
        return bool(unlikely.sum() >= (1 if one_is_enough else 2))

    def is_mean(self, others: Others, ranges: Array) -> bool:
        """The centre point of a designed experiment is a mean too, but a round one."""
        if others.rows <= 2:
            return False
        tolerance = _ROUNDING * np.abs(self.values)
        if not self.label:
            tolerance = np.minimum(tolerance, _SHARE_OF_RANGE * ranges)
        near = np.abs(others.sums / others.rows - self.values) <= tolerance
        not_round = np.count_nonzero(self.values * 2 % 1)
        return bool(near.all() and not_round >= (1 if self.label else 2))


@dataclass(frozen=True)
class Total:
    row: Suspect
    is_first: bool = False
    # How many rows from it to the end of the file, if it is near that, and whether those below it are summaries too.
    from_the_end: int = 0
    begins_footer: bool = False

    def remedy(self, skipping: Skipping, labelled: Sequence[Suspect]) -> str:
        """A label's remedy also covers the other `labelled` rows, as when each region has its subtotal."""
        handle = self.row.handle
        is_in_place = not skipping.options.transpose and not skipping.metadata.where
        if is_in_place and self.begins_footer:
            return f"Leave it out with {skipping.last(self.from_the_end)}"
        if is_in_place and self.is_first:
            return f"Leave it out with {skipping.first(1)}"
        if handle and (self.row.label or not is_in_place):
            column, text = handle
            others = (row.handle[1] for row in labelled if row.handle and row.handle[0] == column)
            return f"Leave it out with {skipping.labelled(column, ','.join(dict.fromkeys([text, *others])))}"
        if is_in_place and self.from_the_end:
            return f"Delete it, or use {skipping.last(self.from_the_end)} if no data follows it"
        return "Delete it"


@dataclass(frozen=True)
class Doubt:
    """A row that may be a summary."""

    row: Suspect
    # How many rows are labelled like one. If none is, this row is the last, and the mean of the others.
    labelled: int


@dataclass(frozen=True)
class Suspects:
    """The rows of one file that could be totals: the first, the last few, and any that are labelled so."""

    file: int
    sums: Array
    rows: int
    first: Suspect
    last: list[Suspect]
    labelled: list[Suspect]
    labelled_count: int
    # A labelled row that is the sum of those since the previous one.
    subtotal: Suspect | None
    # What was found in earlier files.
    earlier_total: Total | None = None
    earlier_doubt: Doubt | None = None

    @classmethod
    def of(cls, batch: Batch, values: Array, headings: Sequence[Heading]) -> "Suspects":
        labels = _summary_labels(headings)

        def suspect(row: int) -> Suspect:
            heading = labels.get(row) or next(iter(headings), None)
            text = heading.text(row) if heading else ""
            handle = (heading.name, text) if heading and text else None
            return Suspect(values[row].copy(), text if row in labels else None, batch.place, row, handle)

        labelled = [suspect(row) for row in sorted(labels)[:_MAX_LABELLED]]
        return cls(
            file=batch.file,
            sums=column_sums(np.nan_to_num(values) if batch.has_missing else values),
            rows=len(values),
            first=suspect(0),
            last=[suspect(row) for row in range(len(values))[-_LAST_ROWS:]],
            labelled=labelled,
            labelled_count=len(labels),
            subtotal=_first_subtotal(values, labelled),
        )

    def __add__(self, other: "Suspects") -> "Suspects":
        if other.file != self.file:
            return replace(other, earlier_total=self._total(), earlier_doubt=self._doubt())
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
        return bool(self._total() or self._doubt())

    def verdict(self, skipping: Skipping) -> AnalysisWarning:
        """Raises for a row that is surely no observation. Returns a notice of rows that may not be."""
        if total := self._total():
            raise DataError(
                f"{total.row.where} is a totals row, not an observation. {total.remedy(skipping, self.labelled)}. "
                "If it is an observation after all, add --allow summary-row."
            )
        doubt = self._doubt()
        assert doubt
        if doubt.labelled:
            count = counted(doubt.labelled, "row")
            fact = f"{count} labelled like a summary went into the analysis, the first at {doubt.row.where}."
            remedy = Total(doubt.row).remedy(skipping, self.labelled)
        else:
            fact = f"{doubt.row.where} is the mean of the other rows, and was analysed with them."
            remedy = Total(doubt.row, from_the_end=1, begins_footer=True).remedy(skipping, self.labelled)
        return AnalysisWarning("summary-row", f"{fact} {remedy}, unless it is an observation.")

    @property
    def _ranges(self) -> Array:
        """Of each variable over the last rows, which is enough to show its spread."""
        values = np.array([row.values for row in self.last])
        return np.fmax.reduce(values) - np.fmin.reduce(values)

    def _above(self, at: int) -> Others:
        """The rows above one of the last."""
        below = self.last[at:]
        return Others(self.sums - sum(np.nan_to_num(row.values) for row in below), self.rows - len(below))

    def _total(self) -> Total | None:
        return self.earlier_total or self._total_at_the_end() or self._total_elsewhere()

    def _total_at_the_end(self) -> Total | None:
        only_at_end = self.labelled_count == sum(bool(row.label) for row in self.last)
        for at, row in enumerate(self.last):
            above = self._above(at)
            in_footer = all(later.label for later in self.last[at + 1 :])
            named_total = re.fullmatch(TOTAL_LABEL, row.label or "", re.IGNORECASE)
            by_label = row.label and in_footer and only_at_end and (named_total or row.is_mean(above, self._ranges))
            if by_label or row.adds_up(above):
                return Total(row, from_the_end=len(self.last) - at, begins_footer=in_footer)
        return None

    def _total_elsewhere(self) -> Total | None:
        if self.subtotal:
            return Total(self.subtotal)
        for row in (self.first, *self.labelled):
            if row.adds_up(Others(self.sums - row.values, self.rows - 1)):
                return Total(row, is_first=row is self.first)
        return None

    def _doubt(self) -> Doubt | None:
        if self.earlier_doubt:
            return self.earlier_doubt
        # A word on a fifth of the rows is a category.
        if 0 < self.labelled_count <= max(3, self.rows / 5):
            return Doubt(self.labelled[0], self.labelled_count)
        if self.last[-1].is_mean(self._above(len(self.last) - 1), self._ranges):
            return Doubt(self.last[-1], 0)
        return None


def _summary_labels(headings: Sequence[Heading]) -> dict[int, Heading]:
    """The rows that are labelled like a summary, each with the column that says so."""
    labels: dict[int, Heading] = {}
    for heading in headings:
        rows = np.flatnonzero(matching(heading.distinct, f"{TOTAL_LABEL}|{_DOUBTFUL_LABEL}")[heading.codes])
        labels |= dict.fromkeys(rows.tolist(), heading)
    return labels


def _first_subtotal(values: Array, labelled: Sequence[Suspect]) -> Suspect | None:
    start = 0
    for suspect in labelled:
        group = values[start : suspect.row]
        if suspect.adds_up(Others(np.nansum(group, axis=0), len(group))):
            return suspect
        start = suspect.row + 1
    return None
