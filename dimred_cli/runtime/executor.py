"""An ordered map with few items in flight. Results never depend on the number of workers."""

import os
import pickle
import signal
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from typing import BinaryIO, NoReturn, Protocol, TypeVar

from dimred_cli.core.errors import DataError
from dimred_cli.runtime.process import limit_openmp_here, usable_cores, usable_memory

# PART: Many small fits on several cores. They are bound by the interpreter, so threads would only slow them.


# Windows has no fork, and macOS's own libraries do not survive one.
CAN_FORK = sys.platform == "linux"

Output = TypeVar("Output")


def before_fork(release: Callable[[], None]) -> None:
    """Have `release` drop something that no child may inherit."""
    if CAN_FORK:
        os.register_at_fork(before=release)


def forked_map(work: Callable[[int], Output], numbers: range, workers: int) -> Generator[Output, None, None]:
    """What `work` makes of each number, in order.

    A child inherits `work` and its data, takes every nth number, and sends the results down a pipe of its own.
    """
    with ExitStack() as stack:
        pipes: list[BinaryIO] = []
        for worker in range(workers):
            reading_end, writing_end = os.pipe()
            pipes.append(stack.enter_context(open(reading_end, "rb")))
            with open(writing_end, "wb") as results:
                child = os.fork()
                if child == 0:
                    _serve(work, numbers[worker::workers], results, pipes)
            # These run in reverse: the child is killed, and then waited for.
            stack.callback(os.waitpid, child, 0)
            stack.callback(os.kill, child, signal.SIGKILL)
        for turn in range(len(numbers)):
            try:
                succeeded, outcome = pickle.load(pipes[turn % workers])
            except (EOFError, pickle.UnpicklingError):
                raise DataError("A worker process was killed, perhaps for lack of memory. Try --threads 1.") from None
            if not succeeded:
                raise outcome
            yield outcome


def _serve(work: Callable[[int], object], numbers: range, results: BinaryIO, inherited: Sequence[BinaryIO]) -> NoReturn:
    """The whole life of a child. For each number it sends whether `work` succeeded, and the result or the error."""
    # Whatever happens, a signal included, a child must not go on to run the parent's cleanup.
    with suppress(BaseException):
        # With no reader but the parent, a child ends at its next result if the parent is killed.
        for pipe in inherited:
            pipe.close()
        for number in numbers:
            try:
                pickle.dump((True, work(number)), results)
            except Exception as error:
                pickle.dump((False, error), results)
            results.flush()
    os._exit(0)


# PART: An ordered map with few items in flight. Results never depend on the number of workers.


Item = TypeVar("Item")
Output_co = TypeVar("Output_co", covariant=True)
Handle = TypeVar("Handle")

# Given a label and a total (None if it is unknown), it yields a function that advances the bar.
Progress = Callable[[str, float | None], AbstractContextManager[Callable[[float], None]]]

_SHARE_OF_MEMORY = 0.25


class Pending(Protocol[Output_co]):
    """Work that has been started."""

    def result(self) -> Output_co:
        """Wait for the work, and return its output or raise its error."""


def no_progress(label: str, total: float | None) -> AbstractContextManager[Callable[[float], None]]:
    return nullcontext(lambda amount: None)


def submitted(submit: Callable[[Item], Handle], items: Iterable[Item], window: int) -> Iterator[tuple[Item, Handle]]:
    """Each item with what `submit` gave for it, in order. At most `window` items are ahead of the consumer."""
    started: deque[tuple[Item, Handle]] = deque()
    for item in items:
        started.append((item, submit(item)))
        if len(started) > window:
            yield started.popleft()
    while started:
        yield started.popleft()


class Executor:
    """Runs work on this machine. In every method, `bytes_each` is the memory that one item's work needs."""

    # A remote engine sends pieces to other processes, which must then read the rows themselves.
    remote = False

    def __init__(self, threads: int | None = None, progress: Progress = no_progress, may_fork: bool = False) -> None:
        self.threads = threads
        self.progress = progress
        # Forking is safe only where dimred owns the process.
        self.may_fork = may_fork

    def workers(self, bytes_each: float = 0) -> int:
        """How many items to work on at once. More than the cores or the memory can feed would only cost memory."""
        cores = usable_cores()
        requested = self.threads or cores
        affordable = _SHARE_OF_MEMORY * usable_memory() / max(bytes_each, 1)
        return max(1, int(min(requested, cores, affordable)))

    def scatter(
        self, work: Callable[[Item], Output], items: Iterable[Item], bytes_each: float = 0, batched: bool = True
    ) -> Generator[tuple[Item, Pending[Output]], None, None]:
        """Each piece of the input with its pending output, in order. A cluster does this work on other machines.

        It sends several quick items as one task, unless `batched` is false.
        """
        return self._on_threads(work, items, bytes_each)

    def map(
        self, work: Callable[[Item], Output], items: Iterable[Item], label: str, total: int, bytes_each: float = 0
    ) -> Iterator[Output]:
        """Each item's output, in order. This is for work on summaries, which always stays in this process."""
        with self.progress(label, total) as advance, closing(self._on_threads(work, items, bytes_each)) as started:
            for _, pending in started:
                yield pending.result()
                advance(1)

    def refits(self, work: Callable[[int], Output], count: int, label: str, bytes_each: float = 0) -> list[Output]:
        """`work(0)`, `work(1)` and so on. Each is an iterative fit, which gains from processes but not from threads."""
        workers = min(self.workers(bytes_each), count)
        if not self.may_fork or workers < 2:
            one_thread = Executor(1, self.progress)
            return list(one_thread.map(work, range(count), label, count))
        # The first is done here, so that the children inherit whatever it imports.
        outputs = [work(0)]
        with closing(forked_map(work, range(1, count), workers)) as rest, self.progress(label, count - 1) as advance:
            for output in rest:
                outputs.append(output)
                advance(1)
        return outputs

    def require_files(self, sizes: dict[str, int]) -> None:
        """Refuse files that a worker cannot see. Threads see whatever this process sees."""

    def __enter__(self) -> "Executor":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the workers. Threads end with each map, so there are none here."""

    def _on_threads(
        self, work: Callable[[Item], Output], items: Iterable[Item], bytes_each: float
    ) -> Generator[tuple[Item, Pending[Output]], None, None]:
        workers = self.workers(bytes_each)
        pool = ThreadPoolExecutor(workers, initializer=limit_openmp_here)
        try:
            yield from submitted(lambda item: pool.submit(work, item), items, window=workers + 1)
        finally:
            # After an error or a signal, nobody should wait for work that is no longer wanted.
            pool.shutdown(wait=False, cancel_futures=True)


class SerialExecutor(Executor):
    """Maps without threads, for work that is itself one item of a parallel map."""

    def map(
        self, work: Callable[[Item], Output], items: Iterable[Item], label: str, total: int, bytes_each: float = 0
    ) -> Iterator[Output]:
        return map(work, items)


def open_executor(
    threads: int | None, scheduler: str | None, progress: Progress = no_progress, may_fork: bool = False
) -> Executor:
    if not scheduler:
        return Executor(threads, progress, may_fork)
    from dimred_cli.core.errors import require_extra

    require_extra("cluster", "distributed", "--scheduler")
    from dimred_cli.runtime.cluster import DaskExecutor

    return DaskExecutor(threads, progress, address=scheduler)
