"""Passes over the rows. A collector turns a block into a part, and parts merge with `+`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise
from typing import TypeVar

from dimred_cli.core.arrays import Array
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.scan import Part, subtotals, total_of
from dimred_cli.readers.source import Source
from dimred_cli.rows.intake import Intake
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.rows import Rows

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


@dataclass(frozen=True)
class InMemoryRows:
    """Rows in memory."""

    batches: Sequence[Rows]
    # The positions of the blocks that begin a run. A cluster reads the rows again instead, and must round alike.
    run_starts: Sequence[int] = (0,)
    # Many rows are shared among its threads.
    executor: Executor | None = None

    def collect(self, collector: Callable[[Rows], Part], label: str, takes_packed: bool = False) -> Part:
        """Blocks may be packed in single precision, which only a collector that `takes_packed` is shown."""
        if not takes_packed:
            collector = viewing(Rows.unpacked, collector)
        count = len(self.batches)
        parts = (
            self.executor.map(collector, self.batches, label, count) if self.executor else map(collector, self.batches)
        )
        # The last run takes all that is left, which lets the engine finish.
        lengths = [*(stop - start for start, stop in pairwise(self.run_starts)), None]
        return total_of(total_of(islice(parts, length)) for length in lengths)

    def with_run(self, batches: Sequence[Rows]) -> "InMemoryRows":
        return InMemoryRows([*self.batches, *batches], [*self.run_starts, len(self.batches)], self.executor)

    def subset(self, positions: Array) -> "InMemoryRows":
        return replace(self, batches=[replace(rows, values=rows.values[:, positions]) for rows in self.batches])


@dataclass(frozen=True)
class StreamedRows:
    """Rows that are read again for each pass."""

    source: Source
    intake: Intake
    executor: Executor

    def collect(self, collector: Callable[[Rows], Part], label: str, takes_packed: bool = False) -> Part:
        work = partial(_collected, self.intake, collector)
        return total_of(subtotals(self.source, self.intake.request(), work, self.executor, label))

    def subset(self, positions: Array) -> "StreamedRows":
        variables = tuple(self.intake.variables[at] for at in positions)
        return replace(self, intake=replace(self.intake, variables=variables))


def _collected(intake: Intake, collector: Callable[[Rows], Part], batch: Batch) -> Part:
    return collector(intake.rows(batch))


RowSet = InMemoryRows | StreamedRows
