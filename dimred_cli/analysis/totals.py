"""Finding a row of totals among the observations."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array, matching
from dimred_cli.core.errors import DataError
from dimred_cli.core.words import counted, quoted
from dimred_cli.sources.base import Place
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.numbers import TOTAL_LABEL

_SUMMARY_LABEL = rf"{TOTAL_LABEL}|(?:average|mean|median|std\.? ?dev\.?|평\s*균|표준\s*편차|平均)\s*:?"
_SUBTOTAL = re.compile(r"sub|소|小", re.IGNORECASE).match
# Totals may be followed by a mean and a standard deviation.
_LAST_ROWS = 3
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


@dataclass(frozen=True)
class Suspects:
    """The rows that could be totals: the first, the last few, and any that are labelled so."""

    first: Suspect
    last: list[Suspect]
    labelled: list[Suspect]
    labelled_count: int

    @classmethod
    def of(cls, block: Block, values: Array, texts: Mapping[str, tuple[pa.Array, Array]]) -> "Suspects":
        labels: dict[int, str] = {}
        for distinct, codes in texts.values():
            rows = np.flatnonzero(matching(distinct, _SUMMARY_LABEL)[codes]).tolist()
            labels |= {row: distinct[int(codes[row])].as_py().strip() for row in rows}

        def suspect(row: int) -> Suspect:
            return Suspect(values[row].copy(), labels.get(row), block.place, row)

        last = range(len(values))[-_LAST_ROWS:]
        return cls(suspect(0), [*map(suspect, last)], [*map(suspect, sorted(labels)[:_MOST_LABELLED])], len(labels))

    def __add__(self, other: "Suspects") -> "Suspects":
        labelled, count = (
            (self.labelled + other.labelled)[:_MOST_LABELLED],
            self.labelled_count + other.labelled_count,
        )
        return Suspects(self.first, (self.last + other.last)[-_LAST_ROWS:], labelled, count)

    def verdict(self, sums: Array, rows: int) -> str | None:
        """Raises for a row that is surely no observation. Returns a warning about rows that may not be."""
        only_at_end = self.labelled_count == sum(bool(suspect.label) for suspect in self.last)
        for at, suspect in enumerate(self.last):
            with_earlier = sums - sum(np.nan_to_num(later.values) for later in self.last[at + 1 :])
            if _adds_up(suspect, with_earlier, rows) or (suspect.label and only_at_end and self.last[-1].label):
                raise DataError(
                    f"{suspect.where} is a totals row, not an observation. "
                    f"Leave it out with --skip-footer {len(self.last) - at}."
                )
        for suspect in (self.first, *self.labelled):
            if _adds_up(suspect, sums, rows) or _SUBTOTAL(suspect.label or ""):
                raise DataError(
                    f"{suspect.where} is a totals row, not an observation. Delete it; --skip-footer only "
                    "leaves out lines at the end."
                )
        if not self.labelled:
            return None
        return (
            f"{counted(self.labelled_count, 'row')} labelled like a summary went into the analysis, the "
            f"first at {self.labelled[0].where}. Delete any that are totals, or use --skip-footer."
        )


def _adds_up(suspect: Suspect, sums: Array, rows: int) -> bool:
    """Whether the row is the sum of all others. Small whole numbers can be so by chance, and zeros say nothing."""
    values = suspect.values
    telling = ~np.isnan(values) & (values != 0)
    equal = telling & (np.abs(sums - 2 * values) <= 2e-3 * np.abs(values))
    if rows < 4 or (~equal & telling).sum() > telling.sum() / 4:
        return False
    unlikely = equal & ((np.abs(values) > 10) | (values % 1 != 0))
    return bool(unlikely.sum() >= (1 if suspect.label or (rows > 20 and len(values) == 1) else 2))
