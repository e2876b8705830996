"""One ordered, parallel pass over a source, which is the only way that rows reach an analysis.

`scan` yields an output for each batch of rows, and `subtotals` adds the outputs up. The order of a sum decides its
rounding, so that order is fixed: outputs are added in order within runs of consecutive chunks, and the caller adds the
runs in order. Runs depend on the input alone, so any number of threads and a cluster all give the same bytes.
"""

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dimred_cli.core.merging import Part, total_of
from dimred_cli.core.warnings import UnreadableText
from dimred_cli.readers.batches import Batch, to_batch
from dimred_cli.readers.source import CHUNK_CELLS, Chunk, CutInsideQuotes, FilterCounts, Request, Source
from dimred_cli.runtime.executor import Executor
from dimred_cli.runtime.process import return_freed_memory

# Each run has this share of the chunks that came before it. So a small file still has several runs, and a caller who
# checks memory between runs is never far behind.
_RUN_GROWTH = 0.5
# This is about 400 MB of text, beside which a cluster's overhead for one task is small.
_MAX_RUN_CHUNKS = 32
# A chunk's text, its parsed columns and its matrix are all in memory at once.
_BYTES_PER_CELL = 50
# The statistics of a table with this many columns keep its rows, and malloc seldom reuses the space between those.
_VERY_WIDE = 10_000


Output = TypeVar("Output")


class _Task(NamedTuple):
    """Consecutive chunks for one worker to read: a single chunk, or a whole run."""

    chunks: list[Chunk]
    # The first chunk of the next task, which takes any row that this task leaves unfinished.
    following: Chunk | None
    ends_run: bool


class _TaskResult(NamedTuple):
    """What one task of a scan gives back: the work's outputs, and the counts of the rows that --where dropped."""

    outputs: list[Any]
    filtered: FilterCounts
    # If the task ended inside quotes, the chunk that the next task must read in place of its first.
    remainder: Chunk | None


def scan(
    source: Source,
    request: Request,
    work: Callable[[Batch], Output],
    executor: Executor,
    label: str,
    count_filtered: Callable[[FilterCounts], None] | None = None,
) -> Iterator[Output]:
    """Yield `work(batch)` for each batch of the source's rows, in input order, under a progress bar with this label.

    `count_filtered` is called with counts of the rows that --where drops.
    """
    with closing(_run_tasks(source, request, work, executor, label, whole_runs=False)) as results:
        for _, result in results:
            yield from result.outputs
            if count_filtered:
                count_filtered(result.filtered)


def subtotals(
    source: Source,
    request: Request,
    work: Callable[[Batch], Part],
    executor: Executor,
    label: str,
    count_filtered: Callable[[FilterCounts], None] | None = None,
) -> Generator[Part, None, None]:
    """Yield the sum of `work(batch)` over each run of chunks that has rows, in order. The arguments are `scan`'s.

    A cluster's workers take whole runs and add them there. Threads take single chunks, which keeps them equally busy.
    """
    subtotal: list[Part] = []
    filtered = FilterCounts()
    with closing(_run_tasks(source, request, work, executor, label, whole_runs=executor.remote)) as results:
        for task, result in results:
            subtotal = _add_up(subtotal + result.outputs)
            filtered += result.filtered
            if task.ends_run:
                yield from subtotal
                if count_filtered:
                    count_filtered(filtered)
                subtotal, filtered = [], FilterCounts()


def _add_up(parts: list[Part]) -> list[Part]:
    """Return a list of just the sum of the parts, or an empty list if there are none."""
    return [total_of(parts)] if parts else []


def _run_tasks(
    source: Source, request: Request, work: Callable[[Batch], Any], executor: Executor, label: str, whole_runs: bool
) -> Generator[tuple[_Task, _TaskResult], None, None]:
    """Read the source on the executor, and yield each task with its result, in order.

    With `whole_runs` a task is a run, and its outputs are added up. Otherwise a task is one chunk.
    """
    if len(request.numbers) < _VERY_WIDE:
        # Once glibc has freed a block this large, it reuses smaller ones instead of asking for fresh pages each time.
        np.empty(30 << 20, dtype=np.uint8)
    request = replace(request, remote=executor.remote)
    width = len(source.metadata.columns)
    bytes_each = _BYTES_PER_CELL * max(CHUNK_CELLS, request.rows_per_chunk(width) * width) * request.growth(math.inf)
    read = partial(_read_task, request, work, whole_runs)
    start = partial(executor.scatter, read, bytes_each=bytes_each, batched=not whole_runs)

    remainder = None
    with (
        executor.progress(label, source.metadata.size) as advance,
        closing(start(_split_into_tasks(source.chunks(request), whole_runs))) as started,
    ):
        for task, pending in started:
            if remainder is None:
                result = pending.result()
            else:
                # The task began in the middle of a row, so its output or error is discarded and it is read again.
                with closing(start([task._replace(chunks=[remainder, *task.chunks[1:]])])) as restarted:
                    _, pending = next(restarted)
                    result = pending.result()
            remainder = result.remainder
            yield task, result
            advance(sum(chunk.size for chunk in task.chunks))
    # What follows, such as loading SciPy, would not reuse the memory that the threads have freed.
    return_freed_memory()


def _split_into_tasks(chunks: Iterable[Chunk], whole_runs: bool) -> Iterator[_Task]:
    """Yield a task for each chunk, or with `whole_runs` for each run: consecutive chunks that are summed together."""
    in_earlier_runs = in_this_run = 0
    members = []
    for chunk, following in pairwise(chain(chunks, [None])):
        assert chunk is not None
        members.append(chunk)
        in_this_run += chunk.load
        run_length = min(max(1, int(_RUN_GROWTH * in_earlier_runs)), _MAX_RUN_CHUNKS)
        ends_run = in_this_run >= run_length or following is None
        if ends_run:
            in_earlier_runs, in_this_run = in_earlier_runs + in_this_run, 0
        if ends_run or not whole_runs:
            yield _Task(members, following, ends_run)
            members = []


def _read_task(request: Request, work: Callable[[Batch], Any], add_outputs: bool, task: _Task) -> _TaskResult:
    """Apply `work` to every batch of a task, on a worker.

    A chunk that ends inside quotes gives its unfinished row to the next chunk, so a cut never changes the rows.
    """
    outputs: list[Any] = []
    filtered = FilterCounts()
    remainder = None
    for chunk, following in zip(task.chunks, [*task.chunks[1:], task.following]):
        if remainder is not None:
            chunk, remainder = remainder, None
        try:
            chunk_outputs, chunk_filtered = _read_chunk(request, work, chunk)
        except CutInsideQuotes as cut:
            # The last chunk of a file never raises this.
            assert following is not None
            whole_rows, remainder = chunk.recut(cut.lines, following)
            chunk_outputs, chunk_filtered = _read_chunk(request, work, whole_rows)
        outputs += chunk_outputs
        filtered += chunk_filtered
        if add_outputs:
            outputs = _add_up(outputs)
    return _TaskResult(outputs, filtered, remainder)


def _read_chunk(request: Request, work: Callable[[Batch], Output], chunk: Chunk) -> tuple[list[Output], FilterCounts]:
    """Return `work(batch)` for each batch of a chunk that has rows, and the counts of the rows that --where dropped."""
    outputs = []
    filtered = FilterCounts()
    # Overflow is reported once, by column name, from the merged result.
    with np.errstate(over="ignore", invalid="ignore"):
        for raw in chunk.read():
            filtered += raw.filtered
            if len(raw.table):
                outputs.append(work(to_batch(raw, request)))
            elif raw.bad_line:
                # No batch could carry the fault, since --where has dropped all the rows around it.
                raise UnreadableText(raw.bad_line())
    if len(request.numbers) >= _VERY_WIDE:
        return_freed_memory()
    return outputs, filtered
