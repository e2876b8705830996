"""A pass whose outputs add up. They are added in runs of pieces, so that a cluster's workers do most of the adding.

The order of a sum decides its rounding. Runs depend on the input alone, and threads add the same runs as a cluster.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from dimred_cli.readers.batches import Batch, to_batch
from dimred_cli.readers.source import CHUNK_CELLS, Chunk, CutInsideQuotes, FilterCounts, Request, Source
from dimred_cli.runtime.executor import Executor, Pending
from dimred_cli.runtime.process import return_freed_memory

# PART: One ordered pass over a source: the only way that rows reach an analysis.


Output = TypeVar("Output")

# A piece's text, its parsed columns and its matrix are alive together.
_BYTES_FOR_A_CELL = 50
# The summary of a table this wide keeps its rows, and the gaps between them are seldom used again.
_VERY_WIDE = 10_000


@dataclass(frozen=True)
class ChunkResult(Generic[Output]):
    """What became of one piece, or of a run of them."""

    outputs: list[Output]
    filtered: FilterCounts


# Pieces that have been handed to the engine, in order, each with its pending yield.
_Started = Generator[tuple[Chunk, Pending[ChunkResult[Output]]], None, None]


def scan(
    source: Source,
    request: Request,
    work: Callable[[Batch], Output],
    executor: Executor,
    label: str,
    count_filtered: Callable[[FilterCounts], None] | None = None,
) -> Iterator[Output]:
    """Yield what `work` makes of each block, in input order. `count_filtered` hears of rows that --where drops."""
    reading = Pass.over(source, request, work, executor)
    with executor.progress(label, source.metadata.size) as advance, closing(reading.finished()) as finished:
        for chunk, done in finished:
            yield from done.outputs
            if count_filtered:
                count_filtered(done.filtered)
            advance(chunk.size)


@dataclass(frozen=True)
class Pass(Generic[Output]):
    """A source, what is done with each of its pieces, and where."""

    source: Source
    request: Request
    # This alone is sent to workers.
    read: Callable[[Chunk], ChunkResult[Output]]
    executor: Executor

    @classmethod
    def over(
        cls, source: Source, request: Request, work: Callable[[Batch], Output], executor: Executor
    ) -> "Pass[Output]":
        if len(request.numbers) < _VERY_WIDE:
            _warm_allocator()
        request = replace(request, remote=executor.remote)
        return cls(source, request, partial(_work_on, request, work), executor)

    def chunks(self) -> Iterator[Chunk]:
        return self.source.chunks(self.request)

    def finished(self) -> Generator[tuple[Chunk, ChunkResult[Output]], None, None]:
        """Yield each piece with its outputs. One that ends inside quotes gives its unfinished row to the next."""
        with closing(self._start(self.chunks())) as started:
            for chunk, future in started:
                cut = _bad_cut(future)
                while cut is not None:
                    # The following piece began in the middle of a row, so whatever became of it is discarded.
                    following, _ = next(started)
                    with closing(self._start(chunk.recut(cut.lines, following))) as again:
                        whole_rows, whole_future = next(again)
                        chunk, future = next(again)
                        yield whole_rows, whole_future.result()
                        cut = _bad_cut(future)
                yield chunk, future.result()

    def _start(self, chunks: Iterable[Chunk]) -> _Started[Output]:
        bytes_each = _bytes_for_a_chunk(self.request, len(self.source.metadata.columns))
        return self.executor.scatter(self.read, chunks, bytes_each)


def _bad_cut(future: Pending[ChunkResult[Output]]) -> CutInsideQuotes | None:
    """Wait for a piece, and return its complaint if it ended inside quotes."""
    try:
        future.result()
    except CutInsideQuotes as cut:
        return cut
    return None


def _work_on(request: Request, work: Callable[[Batch], Output], chunk: Chunk) -> ChunkResult[Output]:
    outputs = []
    filtered = FilterCounts()
    # Overflow is reported once, by name, from the merged result.
    with np.errstate(over="ignore", invalid="ignore"):
        for raw in chunk.read():
            filtered += raw.filtered
            if len(raw.table):
                outputs.append(work(to_batch(raw, request)))
    if len(request.numbers) >= _VERY_WIDE:
        return_freed_memory()
    return ChunkResult(outputs, filtered)


def _bytes_for_a_chunk(request: Request, width: int) -> int:
    cells = max(CHUNK_CELLS, request.rows_per_chunk(width) * width)
    return _BYTES_FOR_A_CELL * cells


def _warm_allocator() -> None:
    """Once glibc has freed a block this large, it reuses smaller ones instead of asking for fresh pages each time."""
    np.empty(30 << 20, dtype=np.uint8)


# PART: A pass whose outputs add up. They are added in runs of pieces, so that a cluster's workers do most of the adding.
# The order of a sum decides its rounding. Runs depend on the input alone, and threads add the same runs as a cluster.


# A run is this share of all that came before it. So a small file still has several, and the caller, who checks memory
# between runs, is never far behind.
_GROWTH = 0.5
# About 500 MB of text, beside which a task costs the driver little.
_LONGEST_RUN = 128


class Mergeable(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


Part = TypeVar("Part", bound=Mergeable)
_Advance = Callable[[float], None]


def total_of(parts: Iterable[Part]) -> Part:
    return reduce(lambda total, part: total + part, parts)


def subtotals(
    source: Source,
    request: Request,
    work: Callable[[Batch], Part],
    executor: Executor,
    label: str,
    count_filtered: Callable[[FilterCounts], None] | None = None,
) -> Generator[Part, None, None]:
    """Like `scan`, but yield the sum of each run's outputs. Their `+` must be associative, but for rounding."""
    reading = Pass.over(source, request, work, executor)
    add_runs = _added_by_workers if executor.remote else _added_here
    with executor.progress(label, source.metadata.size) as advance, closing(add_runs(reading, advance)) as runs:
        for run in runs:
            yield from run.outputs
            if count_filtered:
                count_filtered(run.filtered)


class _RunEnds:
    """Is shown each piece in order, and tells which of them end a run."""

    def __init__(self) -> None:
        self._in_earlier_runs = 0
        self._in_this_run = 0

    def is_end(self, chunk: Chunk) -> bool:
        self._in_this_run += chunk.load
        length = min(max(1, int(_GROWTH * self._in_earlier_runs)), _LONGEST_RUN)
        if self._in_this_run < length:
            return False
        self._in_earlier_runs += self._in_this_run
        self._in_this_run = 0
        return True


def _with_chunk(run: ChunkResult[Part], chunk: ChunkResult[Part]) -> ChunkResult[Part]:
    """Return the run with a piece added. It has one output, or none while no piece has had rows."""
    parts = run.outputs + chunk.outputs
    return ChunkResult([total_of(parts)] if parts else [], run.filtered + chunk.filtered)


def _added_here(reading: Pass[Part], advance: _Advance) -> Generator[ChunkResult[Part], None, None]:
    """Threads take single pieces, which keeps them equally busy."""
    ends = _RunEnds()
    run: ChunkResult[Part] = ChunkResult([], FilterCounts())
    with closing(reading.finished()) as finished:
        for chunk, done in finished:
            run = _with_chunk(run, done)
            advance(chunk.size)
            if ends.is_end(chunk):
                yield run
                run = ChunkResult([], FilterCounts())
    yield run


@dataclass(frozen=True)
class _Run:
    chunks: list[Chunk]
    # The first piece of the next run, which takes any row that this run leaves unfinished.
    following: Chunk | None


@dataclass(frozen=True)
class _Added(Generic[Part]):
    total: ChunkResult[Part]
    # What the next run must begin with in place of its first piece, if this run ended inside quotes.
    handed_on: Chunk | None


def _added_by_workers(reading: Pass[Part], advance: _Advance) -> Generator[ChunkResult[Part], None, None]:
    start = partial(reading.executor.scatter, partial(_add_run, reading.read), batched=False)
    handed_on = None
    with closing(start(_runs(reading.chunks()))) as started:
        for run, pending in started:
            if handed_on is None:
                added = pending.result()
            else:
                # The run began in the middle of a row, so whatever became of it is discarded.
                with closing(start([_Run([handed_on, *run.chunks[1:]], run.following)])) as again:
                    _, repeated = next(again)
                    added = repeated.result()
            handed_on = added.handed_on
            advance(sum(chunk.size for chunk in run.chunks))
            yield added.total


def _runs(chunks: Iterable[Chunk]) -> Iterator[_Run]:
    ends = _RunEnds()
    members: list[Chunk] = []
    for chunk in chunks:
        if members and ends.is_end(members[-1]):
            yield _Run(members, following=chunk)
            members = []
        members.append(chunk)
    yield _Run(members, following=None)


def _add_run(read: Callable[[Chunk], ChunkResult[Part]], run: _Run) -> _Added[Part]:
    """This runs in a worker, and mends cuts inside quotes as `Pass.finished` does."""
    total: ChunkResult[Part] = ChunkResult([], FilterCounts())
    handed_on = None
    for own, following in zip(run.chunks, [*run.chunks[1:], run.following]):
        chunk = handed_on or own
        try:
            done = read(chunk)
            handed_on = None
        except CutInsideQuotes as cut:
            # The last piece of a file never complains.
            assert following
            whole_rows, handed_on = chunk.recut(cut.lines, following)
            done = read(whole_rows)
        total = _with_chunk(total, done)
    return _Added(total, handed_on)
