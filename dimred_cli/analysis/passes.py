"""Passes over the rows. A collector turns a block into a summary, and summaries merge with `+`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from dimred_cli.analysis.intake import Intake
from dimred_cli.core.arrays import Array
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import Request, Source
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.scanning import scan
from dimred_cli.stats.moments.rows import Rows

Output = TypeVar("Output")
Collector = Callable[[Rows], Any]


def viewing(view: Callable[[Rows], Rows], collector: Collector) -> Collector:
    return partial(_viewed, view, collector)


def _viewed(view: Callable[[Rows], Rows], collector: Collector, rows: Rows) -> Any:
    return collector(view(rows))


def added(total: Sequence[Any] | None, parts: Sequence[Any]) -> list[Any]:
    return list(parts) if total is None else [sum_so_far + part for sum_so_far, part in zip(total, parts)]


def total_of(summaries: Iterable[Output]) -> Output:
    total: Any = None
    for summary in summaries:
        total = summary if total is None else total + summary
    return total


def scan_blocks(
    source: Source, request: Request, work: Callable[[Block], Output], engine: Engine, label: str, in_order: bool
) -> Iterator[Output]:
    """Work that keeps state from block to block runs here, `in_order`; only the reading is then parallel."""
    if not in_order:
        return scan(source, request, work, engine, label)
    request = replace(request, output_width=max(request.output_width, len(request.numbers)))
    return map(work, scan(source, request, lambda block: block, Engine(engine.threads, engine.progress), label))


@dataclass(frozen=True)
class Held:
    """Rows in memory."""

    blocks: Sequence[Rows]

    def collect(self, collector: Collector, label: str, in_order: bool = False) -> Any:
        return total_of(map(collector, self.blocks))

    def subset(self, positions: Array) -> "Held":
        return Held([replace(rows, values=rows.values[:, positions]) for rows in self.blocks])


@dataclass(frozen=True)
class Streamed:
    """Rows that are read again for each pass."""

    source: Source
    intake: Intake
    engine: Engine

    def collect(self, collector: Collector, label: str, in_order: bool = False) -> Any:
        work = partial(_collect_from, self.intake, collector)
        return total_of(scan_blocks(self.source, self.intake.request(), work, self.engine, label, in_order))

    def subset(self, positions: Array) -> "Streamed":
        variables = tuple(self.intake.variables[at] for at in positions)
        return replace(self, intake=replace(self.intake, variables=variables))


def _collect_from(intake: Intake, collector: Collector, block: Block) -> Any:
    return collector(intake.rows(block))


def filling(fill: Array | None, collector: Collector) -> Collector:
    return viewing(partial(Rows.filled, fill=fill), collector)


RowSet = Held | Streamed
