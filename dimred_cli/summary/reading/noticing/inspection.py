"""What the first pass notices about the file itself. It serves messages, and is no part of the summary."""

from dataclasses import dataclass

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, factorized
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.numbers import NumberStyle, count_numbers
from dimred_cli.rows.cells import Cell, first_marked
from dimred_cli.rows.intake import Intake
from dimred_cli.rows.passes import merged_if_present
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.census import Census
from dimred_cli.summary.reading.noticing.codes import Codes
from dimred_cli.summary.reading.noticing.ends import Ends
from dimred_cli.summary.reading.noticing.samples import Samples
from dimred_cli.summary.reading.noticing.skipping import Skipping
from dimred_cli.summary.reading.noticing.totals import Heading, Suspects


@dataclass(frozen=True)
class Inspection:
    # Watched columns by 2: the cells that look like numbers, and the filled cells.
    watched: Array
    codes: Codes
    # These are None for an array. A file has either ends or, once it is transposed, samples.
    suspects: Suspects | None
    ends: Ends | None
    samples: Samples | None
    first_gap: Cell | None
    # The first usable row without a value for --cv-group.
    first_ungrouped: Cell | None
    # Those of the first block that had any.
    batch_warnings: tuple[AnalysisWarning, ...]

    def __add__(self, other: "Inspection") -> "Inspection":
        return Inspection(
            self.watched + other.watched,
            self.codes + other.codes,
            merged_if_present(self.suspects, other.suspects),
            merged_if_present(self.ends, other.ends),
            merged_if_present(self.samples, other.samples),
            self.first_gap or other.first_gap,
            self.first_ungrouped or other.first_ungrouped,
            self.batch_warnings or other.batch_warnings,
        )


@dataclass(frozen=True)
class Inspector:
    intake: Intake
    # Columns that were taken for text or for empty, whose numbers are counted.
    watched: tuple[str, ...]
    # The columns in which a totals row would have its label. None for an array, which has no such rows.
    headings: tuple[str, ...] | None
    style: NumberStyle
    transposed: bool

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.watched, *(self.headings or ()))))

    def inspect(self, batch: Batch, rows: Rows, census: Census) -> Inspection:
        texts = {name: factorized(as_text(batch.texts[name])) for name in self.texts}
        watched = []
        for name in self.watched:
            distinct, codes = texts[name]
            watched.append(count_numbers(distinct, np.bincount(codes), self.style))
        values = self.intake.as_read(batch)
        suspects = None
        ends = None
        samples = None
        if self.headings is not None:
            suspects = Suspects.of(batch, values, [Heading(name, *texts[name]) for name in self.headings])
            if self.transposed:
                samples = Samples.of(as_text(batch.texts[self.headings[0]]).to_pylist(), values)
            else:
                ends = Ends.of(batch, values)
        return Inspection(
            watched=np.array(watched).reshape(-1, 2),
            codes=Codes.of(values, census.low, census.high),
            suspects=suspects,
            ends=ends,
            samples=samples,
            first_gap=self._first_gap(batch),
            first_ungrouped=self._first_ungrouped(batch, rows),
            batch_warnings=batch.warnings,
        )

    def warnings(self, found: Inspection, census: Census, skipping: Skipping) -> list[AnalysisWarning]:
        """Raises for a row that is surely a total."""
        warnings = list(found.codes.warnings(self.intake.variables))
        if found.suspects and found.suspects.has_any:
            # Such a row is extreme too, which would only say the same again.
            allowed = "summary-row" in skipping.options.allow
            return warnings if allowed else [found.suspects.verdict(skipping), *warnings]
        # Rows that --where selects are not at the ends of the file, and a code also makes its row look extreme.
        if found.ends and not skipping.metadata.where and not warnings:
            warnings += found.ends.warnings(census, skipping)
        if found.samples:
            warnings += found.samples.warnings(self.intake.variables)
        return warnings

    def _first_gap(self, batch: Batch) -> Cell | None:
        gap = self.intake.first_gap(batch)
        if gap is None and batch.has_missing and self.intake.weights:
            return first_marked(batch.place, np.isnan(batch.values[:, -1:]), [self.intake.weights.column])
        return gap

    def _first_ungrouped(self, batch: Batch, rows: Rows) -> Cell | None:
        if not self.intake.group:
            return None
        ungrouped = (rows.groups == 0) & rows.is_complete & rows.has_target
        return first_marked(batch.place, ungrouped[:, None], [self.intake.group.name])
