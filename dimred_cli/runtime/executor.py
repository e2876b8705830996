"""Parallel maps on threads, forked processes or a Dask cluster.

Every map returns its outputs in input order and keeps few items in progress, so results never depend on the number of
workers and memory does not grow with the input.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from typing import Any, Protocol, Self, TypeVar

from dimred_cli.core.errors import DataError, require_extra
from dimred_cli.runtime.process import (
    CAN_FORK,
    deferring_signals,
    end_with_parent,
    limit_openmp_in_thread,
    usable_cores,
    usable_memory,
)

Item = TypeVar("Item")
Output = TypeVar("Output")
Output_co = TypeVar("Output_co", covariant=True)

# Opens a progress bar, given a label and a total (None if unknown), and yields the function that advances the bar.
Progress = Callable[[str, float | None], AbstractContextManager[Callable[[float], None]]]

# The share of the memory limit that the items in progress may take together.
_SHARE_OF_MEMORY = 0.25
_TASKS_AHEAD_PER_DASK_THREAD = 2
# Some fits take many times as long as others, and must not leave the other processes idle.
_FITS_AHEAD_PER_PROCESS = 32


class Pending(Protocol[Output_co]):
    """The future output of one item."""

    def result(self) -> Output_co:
        """Wait for the item, and return its output or raise its error."""


def no_progress(label: str, total: float | None) -> AbstractContextManager[Callable[[float], None]]:
    """Return a progress bar that shows nothing."""
    return nullcontext(lambda amount: None)


def open_executor(
    threads: int | None, scheduler: str | None, progress: Progress = no_progress, may_fork: bool = False
) -> "Executor":
    """Return an executor that reads on the Dask cluster at the address `scheduler`, or on local threads without one.

    Use it in a `with` block, which closes any connection. `may_fork` lets it use child processes as well as threads.
    """
    if not scheduler:
        return Executor(threads, progress, may_fork)
    require_extra("cluster", "distributed", "--scheduler")
    return DaskExecutor(scheduler, threads, progress)


class Executor:
    """Runs work in parallel on this machine.

    `may_fork` allows child processes where the platform supports them, which is safe only if dimred owns the process.
    In every method, `bytes_each` is the memory that the work on one item needs.
    """

    # Whether `scatter` sends its items to other processes, which must then read the rows for themselves.
    remote = False

    def __init__(self, threads: int | None = None, progress: Progress = no_progress, may_fork: bool = False) -> None:
        self.threads = threads
        self.progress = progress
        self.may_fork = may_fork and CAN_FORK

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def workers(self, bytes_each: float = 0) -> int:
        """Return how many items to work on at once: as many as `threads`, cores and memory allow, but at least 1."""
        cores = usable_cores()
        fit_in_memory = _SHARE_OF_MEMORY * usable_memory() / max(bytes_each, 1)
        return max(1, int(min(self.threads or cores, cores, fit_in_memory)))

    def scatter(
        self, work: Callable[[Item], Output], items: Iterable[Item], bytes_each: float = 0, batched: bool = True
    ) -> Generator[tuple[Item, Pending[Output]], None, None]:
        """Start `work` on each item, and yield the item with its future output, in order.

        This map is for reading the input, and is the only one that a cluster runs. A cluster sends several quick items
        as one task, unless `batched` is false.
        """
        return self._on_threads(work, items, bytes_each)

    def map(
        self, work: Callable[[Item], Output], items: Iterable[Item], label: str, total: int, bytes_each: float = 0
    ) -> Iterator[Output]:
        """Yield `work(item)` for each of `total` items, in order, computed on local threads under a progress bar."""
        with self.progress(label, total) as advance, closing(self._on_threads(work, items, bytes_each)) as started:
            for _, pending in started:
                yield pending.result()
                advance(1)

    def refits(self, work: Callable[[int], Output], count: int, label: str, bytes_each: float = 0) -> list[Output]:
        """Return `[work(0), ..., work(count - 1)]`, computed in forked processes if allowed, and otherwise serially.

        This map is for iterative fits, which hold the GIL, so that threads would only slow them.
        """
        workers = min(self.workers(bytes_each), count)
        if not self.may_fork or workers < 2:
            return list(Executor(1, self.progress).map(work, range(count), label, count))
        # The first fit runs here, so that the children inherit whatever it imports.
        outputs = [work(0)]
        with closing(forked_map(work, range(1, count), workers)) as rest, self.progress(label, count - 1) as advance:
            for output in rest:
                outputs.append(output)
                advance(1)
        return outputs

    def require_files(self, sizes: dict[str, int]) -> None:
        """Raise DataError unless every worker finds each of these paths with this size. Local threads always do."""

    def close(self) -> None:
        """Close the connection to a cluster, if there is one. Local threads end with each map."""

    def _on_threads(
        self, work: Callable[[Item], Output], items: Iterable[Item], bytes_each: float
    ) -> Generator[tuple[Item, Pending[Output]], None, None]:
        """Yield each item in order with its pending output, while threads work on the next few items."""
        workers = self.workers(bytes_each)
        pool = ThreadPoolExecutor(workers, initializer=limit_openmp_in_thread)
        try:
            yield from submit_ahead(lambda item: pool.submit(work, item), items, window=workers + 1)
        finally:
            # After an error or a signal, the remaining outputs are not worth waiting for.
            pool.shutdown(wait=False, cancel_futures=True)


class SerialExecutor(Executor):
    """An executor whose `map` stays on the calling thread, for work that is itself one item of a parallel map."""

    def map(
        self, work: Callable[[Item], Output], items: Iterable[Item], label: str, total: int, bytes_each: float = 0
    ) -> Iterator[Output]:
        """Yield `work(item)` for each item, without threads or a progress bar."""
        return map(work, items)


class DaskExecutor(Executor):
    """An executor whose `scatter` runs on the workers of a Dask scheduler. Its other maps stay on local threads."""

    remote = True

    def __init__(self, address: str, threads: int | None, progress: Progress) -> None:
        from dimred_cli.runtime.cluster import Cluster

        super().__init__(threads, progress)
        self._cluster = Cluster(address)

    def scatter(
        self, work: Callable[[Item], Output], items: Iterable[Item], bytes_each: float = 0, batched: bool = True
    ) -> Generator[tuple[Item, Pending[Output]], None, None]:
        """Send the items to the workers, and yield each with its future output, in order. All of them must pickle."""
        cluster = self._cluster
        with cluster.translating_errors():
            window = _TASKS_AHEAD_PER_DASK_THREAD * cluster.wait_for_workers()
            groups = cluster.group_items(items) if batched else ([item] for item in items)
            for group, outputs in submit_ahead(partial(cluster.submit, work), groups, window):
                yield from zip(group, outputs)

    def require_files(self, sizes: dict[str, int]) -> None:
        """Raise DataError unless every worker has this version of dimred and finds each path with this size."""
        self._cluster.check_workers(sizes)

    def close(self) -> None:
        """Close the connection to the scheduler."""
        self._cluster.close()


def submit_ahead(submit: Callable[[Item], Output], items: Iterable[Item], window: int) -> Iterator[tuple[Item, Output]]:
    """Yield `(item, submit(item))` in order, having submitted up to `window` later items already."""
    started: deque[tuple[Item, Output]] = deque()
    for item in items:
        started.append((item, submit(item)))
        if len(started) > window:
            yield started.popleft()
    while started:
        yield started.popleft()


def forked_map(work: Callable[[int], Output], numbers: range, workers: int) -> Generator[Output, None, None]:
    """Yield `work(number)` for each number, in order, computed in forked processes.

    The children inherit `work` and its data, so only the outputs must pickle. An error or a signal kills the children.
    A child that is killed from outside raises DataError. If no pool can be made, the work runs serially here.
    """
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    try:
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_child, (work,))
    except (OSError, NotImplementedError):
        # The pool needs POSIX semaphores, which a container without /dev/shm lacks.
        yield from map(work, numbers)
        return
    other_children = set(multiprocessing.active_children())
    try:
        # The first task forks all the children, which must not raise on a signal before they have reset its handler.
        with deferring_signals():
            pool.submit(int)
        window = _FITS_AHEAD_PER_PROCESS * workers
        for _, future in submit_ahead(lambda number: pool.submit(_run_in_child, number), numbers, window):
            yield future.result()
    except BaseException as error:
        for child in set(multiprocessing.active_children()) - other_children:
            child.kill()
        pool.shutdown(wait=False)
        if isinstance(error, BrokenExecutor):
            raise DataError("A worker process was killed, perhaps for lack of memory. Try --threads 1.") from None
        raise
    pool.shutdown()


# The function that a forked child applies. It is set only in children.
_child_work: Callable[[int], Any]


def _start_child(work: Callable[[int], Any]) -> None:
    """Store the inherited `work` in a child of `forked_map`, and tie the child's life to its parent's."""
    global _child_work
    _child_work = work
    end_with_parent()


def _run_in_child(number: int) -> Any:
    """Return the output of the inherited work for one item. This runs in a forked process."""
    return _child_work(number)
