"""Further passes over the rows. A function turns each batch into statistics, and those are added up with `+`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from dimred_cli.core.merging import Part, total_of
from dimred_cli.core.options import Options
from dimred_cli.readers.scan import subtotals
from dimred_cli.readers.source import Source
from dimred_cli.runtime.executor import Executor, open_executor
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.schema import Schema, positions_of


def chain(*functions: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return the function that applies these functions from left to right.

    Unlike a lambda, it can be sent to a cluster.
    """
    return partial(_apply_in_turn, functions)


def _apply_in_turn(functions: Sequence[Callable[[Any], Any]], value: Any) -> Any:
    """Return the value after each of the functions has been applied to it, from first to last."""
    for function in functions:
        value = function(value)
    return value


@dataclass(frozen=True)
class InMemoryRows:
    """Rows that were kept from the first pass."""

    batches: Sequence[Rows]
    # The positions of the batches that begin a run. A cluster reads the rows again instead, and must round alike.
    run_starts: Sequence[int] = (0,)
    # If there are many rows, the batches are shared among the threads of this executor.
    executor: Executor | None = None

    def collect(self, function: Callable[[Rows], Part], label: str, takes_packed: bool = False) -> Part:
        """Return the sum of the function's results for all the batches. `label` names the pass in a progress bar.

        Batches may be held in single precision, and are converted first unless the function `takes_packed` rows.
        """
        if not takes_packed:
            function = chain(Rows.unpacked, function)
        count = len(self.batches)
        parts = (
            self.executor.map(function, self.batches, label, count) if self.executor else map(function, self.batches)
        )
        # The last run takes all that is left, which lets the executor finish.
        lengths = [*(stop - start for start, stop in pairwise(self.run_starts)), None]
        return total_of(total_of(islice(parts, length)) for length in lengths)

    def with_run(self, batches: Sequence[Rows]) -> "InMemoryRows":
        """Return the rows with one more run of batches at their end."""
        return InMemoryRows([*self.batches, *batches], [*self.run_starts, len(self.batches)], self.executor)

    def with_schema(self, old: Schema, new: Schema) -> "InMemoryRows":
        """Return the rows with only the variables of the new schema."""
        positions = positions_of(new.variables, old.variables)
        return replace(self, batches=[replace(rows, values=rows.values[:, positions]) for rows in self.batches])

    def group(self, label: str) -> "InMemoryRows":
        """Return the rows of one group of --by."""
        batches = [rows for rows in self.batches if label in rows.group_labels]
        return InMemoryRows(
            [rows.at(np.flatnonzero(rows.groups == rows.group_labels.index(label))) for rows in batches]
        )


class StreamedRows(NamedTuple):
    """Rows that are read from their source again for each pass."""

    source: Source
    schema: Schema
    executor: Executor

    def collect(self, function: Callable[[Rows], Part], label: str, takes_packed: bool = False) -> Part:
        """Return the sum of the function's results for all the batches. `label` names the pass in a progress bar."""
        work = chain(self.schema.compact().rows, function)
        return total_of(subtotals(self.source, self.schema.request(), work, self.executor, label))

    def with_schema(self, old: Schema, new: Schema) -> "StreamedRows":
        """Return the rows with only the variables of the new schema."""
        return self._replace(schema=new)


RowSet = InMemoryRows | StreamedRows


def collect_after_run(
    source: Source, schema: Schema, options: Options, function: Callable[[Rows], Part], label: str
) -> Part:
    """Return the sum of the function's results over all batches, on a new executor, since the run's has closed."""
    with open_executor(options.threads, options.scheduler) as executor:
        return StreamedRows(source, schema, executor).collect(function, label)
