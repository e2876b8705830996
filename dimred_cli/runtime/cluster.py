"""The same ordered map on Dask. Workers get paths and ranges, and return summaries."""

import asyncio
import logging
import os
import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from typing import TYPE_CHECKING, Generic

from dimred_cli.core import VERSION
from dimred_cli.core.errors import DataError, DimredError, UsageError, reason_of
from dimred_cli.runtime.executor import Executor, Item, Output, Pending, Progress, no_progress, submitted
from dimred_cli.runtime.location import Location
from dimred_cli.runtime.process import limit_openmp_here

# PART: What runs on a cluster's workers.


class Task(Generic[Item, Output]):
    """Dask searches lists and dataclasses for more tasks, which is slow. It leaves a plain object alone."""

    def __init__(self, work: Callable[[Item], Output], items: Sequence[Item]) -> None:
        self.work = work
        self.items = items


def run_task(driver_version: str, task: Task[Item, Output]) -> tuple[list[Output | Exception], float]:
    """Each item's output or error, and the seconds taken.

    Errors are returned and not raised, because the driver discards that of a piece which began in mid-row.
    """
    if driver_version != VERSION:
        raise version_error("A worker that joined later", VERSION, driver_version)
    _limit_blas()
    limit_openmp_here()
    start = time.monotonic()
    outcomes: list[Output | Exception] = []
    for item in task.items:
        try:
            outcomes.append(task.work(item))
        except Exception as error:
            outcomes.append(error)
    return outcomes, time.monotonic() - start


def surveyor(sizes: dict[str, int]) -> Callable[[], tuple[str | None, str | None]]:
    """A function that gives a worker's version of dimred, and what it says of the first file that it cannot read."""
    expected = VERSION

    # It is nested and imports for itself, so that it travels as code and runs where dimred is absent.
    def survey() -> tuple[str | None, str | None]:
        from importlib import import_module

        try:
            version = import_module("dimred_cli.core").VERSION
        except ImportError:
            return None, None
        if version != expected:
            return version, None
        return version, import_module("dimred_cli.runtime.cluster").first_unseen(sizes)

    return survey


def first_unseen(sizes: dict[str, int]) -> str | None:
    """The end of a sentence about this worker, or None if it sees every file at its size."""
    for path, size in sizes.items():
        try:
            with Location(path).open() as file:
                seen = file.seek(0, os.SEEK_END) == size
        except OSError:
            seen = False
        except DimredError as error:
            return f"cannot see {path}, for which it uses its own environment. {error}"
        if not seen:
            return (
                f"cannot see {path}, or sees another file there. Put the data where every worker finds it under "
                "the same path."
            )
    return None


def version_error(who: str, their_version: str | None, driver_version: str) -> DataError:
    installed = f"dimred {their_version}" if their_version else "no dimred"
    return DataError(
        f"{who} has {installed}, and this command is {driver_version}. "
        "Install the same version on the scheduler and on every worker."
    )


@cache
def _limit_blas() -> None:
    """Give BLAS one thread, as a local run does, since it rounds differently on each number of threads."""
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")


# PART: The connection to a Dask scheduler, with a message for each way in which it can fail.


if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS = 4
# This is long enough for a worker to be restarted.
_WORKER_SECONDS = 10
_SECONDS_BETWEEN_COUNTS = 0.2


class Scheduler:
    """Connects on first use, so that a fault in the input is reported without waiting for the network."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._client: Client | None = None
        # The version of Dask on the scheduler and on each worker, as far as they are known.
        self.versions: dict[str, str] = {}

    @property
    def client(self) -> "Client":
        if self._client is None:
            self._client = self._connect()
        return self._client

    def close(self) -> None:
        if self._client is not None:
            self._client.close(timeout=_CONNECT_SECONDS)
            self._client = None

    def wait_for_workers(self) -> int:
        """The number of threads that the workers have, once there are any."""
        deadline = time.monotonic() + _WORKER_SECONDS
        while True:
            threads = sum(self.client.nthreads().values())
            if threads > 0:
                return threads
            if time.monotonic() > deadline:
                raise DataError(f"The scheduler has no workers. Start some with: dask worker {self._address}")
            time.sleep(_SECONDS_BETWEEN_COUNTS)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn Dask's errors into ones that give a remedy."""
        from distributed import KilledWorker

        try:
            with self._blaming_versions():
                yield
        except KilledWorker:
            raise DataError("Several workers died on one piece of the input. Check their logs and memory.") from None
        except (OSError, CancelledError) as error:
            raise DataError(
                f"Lost the Dask scheduler at {self._address}: {reason_of(error)}. Restart it and run again."
            ) from None

    @contextmanager
    def _blaming_versions(self) -> Iterator[None]:
        """Name both versions of Dask if something fails while they differ. Some pairs of versions do work."""
        from distributed import __version__ as own

        try:
            yield
        except DimredError:
            raise
        except Exception as error:
            for place, version in self.versions.items():
                if version != own:
                    raise DataError(
                        f"{place} has distributed {version}, and this command has {own}, which failed together "
                        f"({reason_of(error)}). Install the same version on both."
                    ) from None
            raise

    async def _ask_for_version(self) -> str:
        """Return the scheduler's version of Dask, which answers this even where a client could not connect."""
        from distributed.core import rpc

        async with rpc(self._address, timeout=_CONNECT_SECONDS) as scheduler:
            return str((await scheduler.versions())["packages"]["distributed"])

    def _connect(self) -> "Client":
        from distributed import Client

        # A lost worker is Dask's to deal with. What dimred cannot survive gets one message of its own.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        try:
            # A notebook's own thread has an event loop already.
            with ThreadPoolExecutor(1) as thread:
                self.versions["The scheduler"] = thread.submit(asyncio.run, self._ask_for_version()).result()
            with self._blaming_versions():
                return Client(self._address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (ValueError, TypeError) as error:
            raise UsageError(f"--scheduler takes tcp://HOST:PORT, not {self._address} ({reason_of(error)}).") from None
        except OSError:
            raise DataError(
                f"Cannot reach a Dask scheduler at {self._address}. Check the address, or start one "
                "with: dask scheduler"
            ) from None


# PART: The same ordered map on Dask. Workers get paths and ranges, and return summaries.


if TYPE_CHECKING:
    from distributed import Future

_PACKAGE = "dimred_cli"
_TASKS_AHEAD_FOR_EACH_THREAD = 2
_TASK_SECONDS = 0.5
_MAX_CHUNKS_IN_A_TASK = 16
_SECONDS_BETWEEN_CHECKS = 2


class DaskExecutor(Executor):
    """Scatters pieces to the workers of the scheduler at `address`. All other work stays on local threads."""

    remote = True

    def __init__(
        self, threads: int | None = None, progress: Progress = no_progress, may_fork: bool = False, address: str = ""
    ) -> None:
        super().__init__(threads, progress, may_fork)
        self._scheduler = Scheduler(address)

    def close(self) -> None:
        self._scheduler.close()

    def require_files(self, sizes: dict[str, int]) -> None:
        with self._scheduler.reporting():
            self._scheduler.wait_for_workers()
            installed = self._scheduler.client.get_versions(packages=[_PACKAGE])
            workers = installed["workers"]
            for worker, versions in sorted(workers.items()):
                _require_same_python(worker, versions["host"]["python"])
                self._scheduler.versions[f"The worker {worker}"] = versions["packages"]["distributed"]
            answers = self._scheduler.client.run(surveyor(sizes), workers=list(workers), on_error="return")
        for worker, answer in sorted(answers.items()):
            # A worker that has died needs no check, and the others will do its share.
            if isinstance(answer, OSError):
                continue
            if isinstance(answer, Exception):
                raise DataError(f"The worker {worker} cannot load dimred: {reason_of(answer)}. Install it there again.")
            version, unseen = answer
            if version != VERSION:
                raise version_error(f"The worker {worker}", version, VERSION)
            if unseen:
                raise DataError(f"The worker {worker} {unseen}")
        # The scheduler unpickles each task before it hands it on.
        on_scheduler = installed["scheduler"]["packages"][_PACKAGE]
        if on_scheduler != VERSION:
            raise version_error("The scheduler", on_scheduler, VERSION)

    def scatter(
        self, work: Callable[[Item], Output], items: Iterable[Item], bytes_each: float = 0, batched: bool = True
    ) -> Generator[tuple[Item, Pending[Output]], None, None]:
        pace = _Pace()

        def submit(group: list[Item]) -> _Batch[Output]:
            future = self._scheduler.client.submit(run_task, VERSION, Task(work, group), pure=False)
            return _Batch(self._scheduler, future, pace)

        with self._scheduler.reporting():
            window = _TASKS_AHEAD_FOR_EACH_THREAD * self._scheduler.wait_for_workers()
            groups = pace.groups(items) if batched else ([item] for item in items)
            for group, batch in submitted(submit, groups, window):
                for position, item in enumerate(group):
                    yield item, _Remote(batch, position)


def _require_same_python(worker: str, version: str) -> None:
    """Dask sends the survey as bytecode, which would kill a worker that runs another Python."""
    theirs = ".".join(version.split(".")[:2])
    ours = f"{sys.version_info.major}.{sys.version_info.minor}"
    if theirs != ours:
        raise DataError(
            f"The worker {worker} runs Python {theirs}, and this command runs Python {ours}. "
            "Start every worker with the same Python as dimred."
        )


class _Pace:
    """Decides how many pieces make a task, since a task costs the driver far more than one more output does."""

    def __init__(self) -> None:
        self._chunks = 1

    def groups(self, items: Iterable[Item]) -> Iterator[list[Item]]:
        """The items in groups, each of the size that seems best when it is taken."""
        remaining = iter(items)
        while group := list(islice(remaining, self._chunks)):
            yield group

    def adjust(self, seconds_each: float) -> None:
        shortest = _TASK_SECONDS / _MAX_CHUNKS_IN_A_TASK
        self._chunks = max(1, int(_TASK_SECONDS / max(seconds_each, shortest)))


class _Batch(Generic[Output]):
    """One task on its way through the cluster."""

    def __init__(self, scheduler: Scheduler, future: "Future", pace: _Pace) -> None:
        self._scheduler = scheduler
        self._future = future
        self._pace = pace

    @cached_property
    def outcomes(self) -> list[Output | Exception]:
        with self._scheduler.reporting():
            outcomes, seconds = self._wait()
        self._pace.adjust(seconds / len(outcomes))
        return outcomes

    def _wait(self) -> tuple[list[Output | Exception], float]:
        while True:
            try:
                return self._future.result(timeout=_SECONDS_BETWEEN_CHECKS)
            except TimeoutError:
                # Without workers, Dask would wait for ever.
                self._scheduler.wait_for_workers()


@dataclass(frozen=True)
class _Remote(Generic[Output]):
    """The pending output of one item in a batch."""

    batch: _Batch[Output]
    position: int

    def result(self) -> Output:
        outcome = self.batch.outcomes[self.position]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome
