"""Finding rows of totals among the observations, by their labels and by their numbers."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import matching
from dimred_cli.core.errors import DataError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice
from dimred_cli.core.words import counted, quoted
from dimred_cli.sources.base import Place
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.cells.numbers import TOTAL_LABEL

# These are also ordinary categories, so they prove nothing without the numbers.
_DOUBTFUL_LABEL = (
    r".{1,40} (?:total|합계|소계|요약)"
    r"|(?:average|avg|mean|median|min(?:imum)?|max(?:imum)?|sd|st\.?d?\.? ?dev\.?|overall"
    r"|전\s*체|평\s*균|표준\s*편차|최[소솟대댓]값?|平均)\.?\s*:?"
)
# Totals may be followed by a mean, a deviation and the extremes.
_LAST_ROWS = 7
_MOST_LABELLED = 5
# A spreadsheet's totals are often of values that were rounded afterwards.
_ROUNDING = 2e-3


@frozen
class Others:
    """The rows that a suspect might sum up."""

    sums: Array
    rows: int


@frozen
class Suspect:
    values: Array
    label: str | None
    place: Place
    row: int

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

    def is_mean(self, others: Others) -> bool:
        """The centre point of a designed experiment is a mean too, but a round one."""
        if others.rows <= 2:
            return False
        near = np.abs(others.sums / others.rows - self.values) <= _ROUNDING * np.abs(self.values)
        not_round = np.count_nonzero(self.values * 2 % 1)
        return bool(near.all() and not_round >= (1 if self.label else 2))


@frozen
class Total:
    row: Suspect
    remedy: str


@frozen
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
    earlier_doubt: str | None = None

    @classmethod
    def of(cls, block: Block, values: Array, headings: Sequence[tuple[pa.Array, Array]]) -> "Suspects":
        """`headings` are the columns that may label a row, each as its distinct values and the rows' codes."""
        labels = _summary_labels(headings)

        def suspect(row: int) -> Suspect:
            return Suspect(values[row].copy(), labels.get(row), block.place, row)

        labelled = [suspect(row) for row in sorted(labels)[:_MOST_LABELLED]]
        return cls(
            file=block.file,
            sums=np.nansum(values, axis=0) if block.has_gaps else values.sum(axis=0),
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
            labelled=(self.labelled + other.labelled)[:_MOST_LABELLED],
            labelled_count=self.labelled_count + other.labelled_count,
            subtotal=self.subtotal or other.subtotal,
        )

    def verdict(self, transposed: bool) -> list[Notice]:
        """Raises for a row that is surely no observation. Returns a notice of rows that may not be."""
        if total := self._total():
            remedy = "Leave it out with --exclude" if transposed else total.remedy
            raise DataError(
                f"{total.row.where} is a totals row, not an observation. {remedy}. "
                "If it is an observation after all, add --allow summary-row."
            )
        doubt = self._doubt()
        return [Notice("summary-row", doubt)] if doubt else []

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
            by_label = row.label and in_footer and only_at_end and (named_total or row.is_mean(above))
            if by_label or row.adds_up(above):
                flag = f"--skip-footer {len(self.last) - at}"
                if in_footer:
                    return Total(row, f"Leave it out with {flag}")
                return Total(row, f"Delete it, or use {flag} if no data follows it")
        return None

    def _total_elsewhere(self) -> Total | None:
        remedy = "Delete it; --skip-footer is for the end only"
        if self.subtotal:
            return Total(self.subtotal, remedy)
        for row in (self.first, *self.labelled):
            if row.adds_up(Others(self.sums - row.values, self.rows - 1)):
                return Total(row, remedy)
        return None

    def _doubt(self) -> str | None:
        if self.earlier_doubt:
            return self.earlier_doubt
        remedy = "Delete any that are summaries, or use --skip-footer."
        # A word on a fifth of the rows is a category.
        if 0 < self.labelled_count <= max(3, self.rows / 5):
            count = counted(self.labelled_count, "row")
            return (
                f"{count} labelled like a summary went into the analysis, the first at {self.labelled[0].where}. "
                f"{remedy}"
            )
        if self.last[-1].is_mean(self._above(len(self.last) - 1)):
            return f"{self.last[-1].where} is the mean of the other rows, and was analysed with them. {remedy}"
        return None


def _summary_labels(headings: Sequence[tuple[pa.Array, Array]]) -> dict[int, str]:
    """The rows that are labelled like a summary, each with its label."""
    labels: dict[int, str] = {}
    for distinct, codes in headings:
        rows = np.flatnonzero(matching(distinct, f"{TOTAL_LABEL}|{_DOUBTFUL_LABEL}")[codes])
        if len(rows):
            words = distinct.to_pylist()
            labels |= {row: words[code].strip() for row, code in zip(rows.tolist(), codes[rows].tolist())}
    return labels


def _first_subtotal(values: Array, labelled: Sequence[Suspect]) -> Suspect | None:
    start = 0
    for suspect in labelled:
        group = values[start : suspect.row]
        if suspect.adds_up(Others(np.nansum(group, axis=0), len(group))):
            return suspect
        start = suspect.row + 1
    return None
