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
from dimred_cli.summary.reading.totals import Suspects


@frozen
class Inspection:
    # Watched columns by 2: the cells that look like numbers, and the filled cells.
    watched: Array
    # None where totals are not looked for.
    suspects: Suspects | None
    first_gap: Cell | None
    # The first usable row without a value for --cv-group.
    first_ungrouped: Cell | None
    # Those of the first block that had any.
    block_notices: tuple[Notice, ...]

    def __add__(self, other: "Inspection") -> "Inspection":
        return Inspection(
            self.watched + other.watched,
            merged_if_present(self.suspects, other.suspects),
            self.first_gap or other.first_gap,
            self.first_ungrouped or other.first_ungrouped,
            self.block_notices or other.block_notices,
        )


@frozen
class Inspector:
    intake: Intake
    # Columns that were taken for text or for empty, whose numbers are counted.
    watched: tuple[str, ...]
    # The columns in which a totals row would have its label. None if totals are not looked for.
    headings: tuple[str, ...] | None
    style: NumberStyle

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.watched, *(self.headings or ()))))

    def inspect(self, block: Block, rows: Rows) -> Inspection:
        texts = {name: factorized(as_text(block.texts[name])) for name in self.texts}
        watched = []
        for name in self.watched:
            distinct, codes = texts[name]
            watched.append(count_numbers(distinct, np.bincount(codes), self.style))
        suspects = None
        if self.headings is not None:
            values = block.values[:, : len(self.intake.variables)]
            suspects = Suspects.of(block, values, [texts[name] for name in self.headings])
        counts = np.array(watched).reshape(-1, 2)
        return Inspection(counts, suspects, self._first_gap(block), self._first_ungrouped(block, rows), block.notices)

    def _first_gap(self, block: Block) -> Cell | None:
        if not block.has_gaps:
            return None
        variables = self.intake.variables
        gap = first_marked(block.place, np.isnan(block.values[:, : len(variables)]), variables)
        if gap is None and self.intake.weights:
            return first_marked(block.place, np.isnan(block.values[:, -1:]), [self.intake.weights.column])
        return gap

    def _first_ungrouped(self, block: Block, rows: Rows) -> Cell | None:
        if not self.intake.group:
            return None
        ungrouped = (rows.groups == 0) & rows.is_complete & rows.has_target
        return first_marked(block.place, ungrouped[:, None], [self.intake.group.name])
