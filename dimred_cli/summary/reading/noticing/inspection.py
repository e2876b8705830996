"""What the first pass notices about the file itself. It serves messages, and is no part of the summary."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, factorized
from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice
from dimred_cli.rows.cells import Cell, first_marked
from dimred_cli.rows.intake import Intake
from dimred_cli.rows.passes import merged_if_present
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.cells.numbers import NumberStyle, count_numbers
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.summary.census import Census
from dimred_cli.summary.reading.noticing.codes import Codes
from dimred_cli.summary.reading.noticing.ends import Ends
from dimred_cli.summary.reading.noticing.samples import Samples
from dimred_cli.summary.reading.noticing.skipping import Skipping
from dimred_cli.summary.reading.noticing.totals import Heading, Suspects


@frozen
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
    block_notices: tuple[Notice, ...]

    def __add__(self, other: "Inspection") -> "Inspection":
        return Inspection(
            self.watched + other.watched,
            self.codes + other.codes,
            merged_if_present(self.suspects, other.suspects),
            merged_if_present(self.ends, other.ends),
            merged_if_present(self.samples, other.samples),
            self.first_gap or other.first_gap,
            self.first_ungrouped or other.first_ungrouped,
            self.block_notices or other.block_notices,
        )


@frozen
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

    def inspect(self, block: Block, rows: Rows, census: Census) -> Inspection:
        texts = {name: factorized(as_text(block.texts[name])) for name in self.texts}
        watched = []
        for name in self.watched:
            distinct, codes = texts[name]
            watched.append(count_numbers(distinct, np.bincount(codes), self.style))
        values = self.intake.as_read(block)
        suspects = None
        ends = None
        samples = None
        if self.headings is not None:
            suspects = Suspects.of(block, values, [Heading(name, *texts[name]) for name in self.headings])
            if self.transposed:
                samples = Samples.of(as_text(block.texts[self.headings[0]]).to_pylist(), values)
            else:
                ends = Ends.of(block, values)
        return Inspection(
            watched=np.array(watched).reshape(-1, 2),
            codes=Codes.of(values, census.low, census.high),
            suspects=suspects,
            ends=ends,
            samples=samples,
            first_gap=self._first_gap(block),
            first_ungrouped=self._first_ungrouped(block, rows),
            block_notices=block.notices,
        )

    def notices(self, found: Inspection, census: Census, skipping: Skipping) -> list[Notice]:
        """Raises for a row that is surely a total."""
        notices = list(found.codes.notices(self.intake.variables))
        if found.suspects and found.suspects.has_any:
            # Such a row is extreme too, which would only say the same again.
            allowed = "summary-row" in skipping.options.allow
            return notices if allowed else [found.suspects.verdict(skipping), *notices]
        # Rows that --where selects are not at the ends of the file, and a code also makes its row look extreme.
        if found.ends and not skipping.outline.where and not notices:
            notices += found.ends.notices(census, skipping)
        if found.samples:
            notices += found.samples.notices(self.intake.variables)
        return notices

    def _first_gap(self, block: Block) -> Cell | None:
        gap = self.intake.first_gap(block)
        if gap is None and block.has_gaps and self.intake.weights:
            return first_marked(block.place, np.isnan(block.values[:, -1:]), [self.intake.weights.column])
        return gap

    def _first_ungrouped(self, block: Block, rows: Rows) -> Cell | None:
        if not self.intake.group:
            return None
        ungrouped = (rows.groups == 0) & rows.is_complete & rows.has_target
        return first_marked(block.place, ungrouped[:, None], [self.intake.group.name])
