"""An ordered map with few items in flight. Results never depend on the number of workers."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

from dimred_cli.system.forking import forked_map
from dimred_cli.system.resources import usable_cores, usable_memory

Item = TypeVar("Item")
Output = TypeVar("Output")

# Given a label and a total (None if unknown), yields a function that advances the bar.
Progress = Callable[[str, float | None], AbstractContextManager[Callable[[float], None]]]


def no_progress(label: str, total: float | None) -> AbstractContextManager[Callable[[float], None]]:
    return nullcontext(lambda amount: None)


def submitted(submit: Callable[[Item], Any], items: Iterable[Item], window: int) -> Iterator[tuple[Item, Any]]:
    """Each item with its future, in order, staying at most `window` items ahead of the consumer."""
    pending: deque[tuple[Item, Any]] = deque()
    for item in items:
        pending.append((item, submit(item)))
        if len(pending) > window:
            yield pending.popleft()
    while pending:
        yield pending.popleft()


@contextmanager
def _pool(workers: int) -> Iterator[Executor]:
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@dataclass
class Engine:
    threads: int | None = None
    progress: Progress = no_progress
    # Forking is safe only where dimred owns the process.
    may_fork: bool = False

    # Whether pieces go to other processes, which must then read the rows themselves.
    remote = False

    def workers(self, bytes_each: float = 0) -> int:
        """More threads than cores, or than a quarter of the memory can feed, would only cost memory."""
        affordable = usable_memory() / 4 / max(bytes_each, 1)
        return max(1, int(min(self.threads or usable_cores(), usable_cores(), affordable)))

    def scatter(
        self, work: Callable[[Item], Any], items: Iterable[Item], bytes_each: float = 0
    ) -> Generator[tuple[Item, Any], None, None]:
        """Work on pieces of the input, wherever this engine reads them: each item with its future."""
        return self._on_threads(work, items, bytes_each)

    def map(
        self, work: Callable[[Item], Output], items: Iterable[Item], label: str, total: int, bytes_each: float = 0
    ) -> Iterator[Output]:
        """Computation on summaries, such as draws and refits, which always stays in this process."""
        with self.progress(label, total) as advance, closing(self._on_threads(work, items, bytes_each)) as futures:
            for _, future in futures:
                yield future.result()
                advance(1)

    def refits(self, work: Callable[[int], Output], count: int, label: str, bytes_each: float = 0) -> list[Output]:
        """`work(0)`, `work(1)`... where each is an iterative fit."""
        if not self.may_fork or (workers := min(self.workers(bytes_each), count)) < 2:
            return list(Engine(1, self.progress).map(work, range(count), label, count))
        # The first is done here, so that the children inherit whatever it imports.
        results = [work(0)]
        with closing(forked_map(work, range(1, count), workers)) as rest, self.progress(label, count - 1) as advance:
            for result in rest:
                results.append(result)
                advance(1)
        return results

    def require_files(self, sizes: dict[str, int]) -> None:
        """Threads see whatever this process sees."""

    def close(self) -> None:
        """Threads end with each map, so there is nothing to release."""

    def _on_threads(self, work: Callable[[Item], Any], items: Iterable[Item], bytes_each: float) -> Any:
        workers = self.workers(bytes_each)
        with _pool(workers) as pool:
            yield from submitted(lambda item: pool.submit(work, item), items, workers + 1)


class Inline(Engine):
    """For work that is itself one item of a parallel map."""

    def map(
        self, work: Callable[[Item], Output], items: Iterable[Item], label: str, total: int, bytes_each: float = 0
    ) -> Iterator[Output]:
        return map(work, items)
