"""Finding rows of totals among the observations, by their labels and by their numbers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import matching
from dimred_cli.core.errors import DataError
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


@dataclass(frozen=True)
class Suspect:
    values: Array
    label: str | None
    place: Place
    row: int

    @property
    def where(self) -> str:
        return self.place(self.row, None) + (f" ({quoted(self.label)})" if self.label else "")

    def adds_up(self, others: Array, rows: int) -> bool:
        """Whether it is the sum of the others. Small whole numbers can be so by chance, and zeros say nothing."""
        values = self.values
        telling = ~np.isnan(values) & (values != 0)
        equal = telling & (np.abs(others - values) <= 2e-3 * np.abs(values))
        # A labelled row often has means or ratios beside its sums.
        if rows < (2 if self.label else 3) or equal.sum() < telling.sum() * (1 / 3 if self.label else 3 / 4):
            return False
        unlikely = equal & ((np.abs(values) > 10) | (values % 1 != 0))
        alone = equal.sum() == telling.sum() and (self.label or (rows > 20 and len(values) == 1))
        return bool(unlikely.sum() >= (1 if alone else 2))

    def is_mean(self, others: Array, rows: int) -> bool:
        """The centre point of a designed experiment is a mean too, but a round one."""
        near = np.abs(others / max(rows, 1) - self.values) <= 2e-3 * np.abs(self.values)
        return rows > 2 and bool(near.all()) and int(np.count_nonzero(self.values * 2 % 1)) >= (1 if self.label else 2)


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
    # From earlier files.
    total: tuple[Suspect, str] | None = None
    warning: str | None = None

    @classmethod
    def of(cls, block: Block, values: Array, texts: Mapping[str, tuple[pa.Array, Array]]) -> "Suspects":
        labels: dict[int, str] = {}
        for distinct, codes in texts.values():
            rows = np.flatnonzero(matching(distinct, f"{TOTAL_LABEL}|{_DOUBTFUL_LABEL}")[codes])
            words = distinct.to_pylist() if len(rows) else []
            labels |= {row: words[code].strip() for row, code in zip(rows.tolist(), codes[rows].tolist())}

        def suspect(row: int) -> Suspect:
            return Suspect(values[row].copy(), labels.get(row), block.place, row)

        labelled = [*map(suspect, sorted(labels)[:_MOST_LABELLED])]
        groups = (values[start : row.row] for start, row in zip([0, *(row.row + 1 for row in labelled)], labelled))
        subtotals = (row for row, group in zip(labelled, groups) if row.adds_up(np.nansum(group, axis=0), len(group)))
        sums = np.nansum(values, axis=0) if block.has_gaps else values.sum(axis=0)
        last = [*map(suspect, range(len(values))[-_LAST_ROWS:])]
        return cls(block.file, sums, len(values), suspect(0), last, labelled, len(labels), next(subtotals, None))

    def __add__(self, other: "Suspects") -> "Suspects":
        if other.file != self.file:
            return replace(other, total=self._total(), warning=self._warning())
        return replace(
            self,
            sums=self.sums + other.sums,
            rows=self.rows + other.rows,
            last=(self.last + other.last)[-_LAST_ROWS:],
            labelled=(self.labelled + other.labelled)[:_MOST_LABELLED],
            labelled_count=self.labelled_count + other.labelled_count,
            subtotal=self.subtotal or other.subtotal,
        )

    def verdict(self, transposed: bool) -> str | None:
        """Raises for a row that is surely no observation. Returns a warning about rows that may not be."""
        if found := self._total():
            row, remedy = found
            raise DataError(
                f"{row.where} is a totals row, not an observation. "
                f"{'Leave it out with --exclude' if transposed else remedy}. If it is an observation after all, add "
                "--allow summary-row."
            )
        return self._warning()

    def _above(self, at: int) -> tuple[Array, int]:
        """The sums and the number of the rows above one of the last."""
        below = self.last[at:]
        return self.sums - sum(np.nan_to_num(row.values) for row in below), self.rows - len(below)

    def _total(self) -> tuple[Suspect, str] | None:
        """A row of totals, and how to be rid of it."""
        if self.total:
            return self.total
        only_at_end = self.labelled_count == sum(bool(row.label) for row in self.last)
        for at, row in enumerate(self.last):
            footer, flag = all(later.label for later in self.last[at + 1 :]), f"--skip-footer {len(self.last) - at}"
            named_total = re.fullmatch(TOTAL_LABEL, row.label or "", re.IGNORECASE)
            by_label = row.label and footer and only_at_end and (named_total or row.is_mean(*self._above(at)))
            if by_label or row.adds_up(*self._above(at)):
                return row, f"Leave it out with {flag}" if footer else f"Delete it, or use {flag} if no data follows it"
        whole = (row for row in (self.first, *self.labelled) if row.adds_up(self.sums - row.values, self.rows - 1))
        found = self.subtotal or next(whole, None)
        return (found, "Delete it; --skip-footer is for the end only") if found else None

    def _warning(self) -> str | None:
        if self.warning:
            return self.warning
        remedy = "Delete any that are summaries, or use --skip-footer."
        # A word on a fifth of the rows is a category.
        if 0 < self.labelled_count <= max(3, self.rows / 5):
            count = counted(self.labelled_count, "row")
            return (
                f"{count} labelled like a summary went into the analysis, the first at {self.labelled[0].where}. "
                f"{remedy}"
            )
        if self.last[-1].is_mean(*self._above(len(self.last) - 1)):
            return f"{self.last[-1].where} is the mean of the other rows, and was analysed with them. {remedy}"
        return None
