"""Passes over the rows. A collector turns a block into a part, and parts merge with `+`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from typing import TypeVar

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.engine.ordered import Engine
from dimred_cli.rows.intake import Intake
from dimred_cli.sources.base import Source
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.summing import Part, subtotals, total_of
from dimred_cli.stats.moments.rows import Rows

Output = TypeVar("Output")

# Selects, and perhaps fills, the rows that count.
View = Callable[[Rows], Rows]


def viewing(view: View, collector: Callable[[Rows], Output]) -> Callable[[Rows], Output]:
    """The collector applied to the view's rows. Unlike a lambda, this can be sent to a cluster."""
    return partial(_viewed, view, collector)


def _viewed(view: View, collector: Callable[[Rows], Output], rows: Rows) -> Output:
    return collector(view(rows))


def merged_if_present(first: Part | None, second: Part | None) -> Part | None:
    return None if first is None or second is None else first + second


@frozen
class Held:
    """Rows in memory."""

    blocks: Sequence[Rows]
    # The positions of the blocks that begin a run. A cluster reads the rows again instead, and must round alike.
    run_starts: Sequence[int] = (0,)
    # Many rows are shared among its threads.
    engine: Engine | None = None

    def collect(self, collector: Callable[[Rows], Part], label: str, takes_packed: bool = False) -> Part:
        """Blocks may be packed in single precision, which only a collector that `takes_packed` is shown."""
        if not takes_packed:
            collector = viewing(Rows.unpacked, collector)
        count = len(self.blocks)
        parts = self.engine.map(collector, self.blocks, label, count) if self.engine else map(collector, self.blocks)
        # The last run takes all that is left, which lets the engine finish.
        lengths = [*(stop - start for start, stop in pairwise(self.run_starts)), None]
        return total_of(total_of(islice(parts, length)) for length in lengths)

    def with_run(self, blocks: Sequence[Rows]) -> "Held":
        return Held([*self.blocks, *blocks], [*self.run_starts, len(self.blocks)], self.engine)

    def subset(self, positions: Array) -> "Held":
        return replace(self, blocks=[replace(rows, values=rows.values[:, positions]) for rows in self.blocks])


@frozen
class Streamed:
    """Rows that are read again for each pass."""

    source: Source
    intake: Intake
    engine: Engine

    def collect(self, collector: Callable[[Rows], Part], label: str, takes_packed: bool = False) -> Part:
        work = partial(_collected, self.intake, collector)
        return total_of(subtotals(self.source, self.intake.request(), work, self.engine, label))

    def subset(self, positions: Array) -> "Streamed":
        variables = tuple(self.intake.variables[at] for at in positions)
        return replace(self, intake=replace(self.intake, variables=variables))


def _collected(intake: Intake, collector: Callable[[Rows], Part], block: Block) -> Part:
    return collector(intake.rows(block))


RowSet = Held | Streamed
