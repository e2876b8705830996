"""The connection to a Dask cluster, with a message for each way that it can fail, and the code that its workers run.

Workers receive paths and byte ranges, never rows. Only `--scheduler` loads this module.
"""

import asyncio
import logging
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import distributed

from dimred_cli.core import VERSION
from dimred_cli.core.errors import DataError, DimredError, UsageError, reason_of
from dimred_cli.runtime.location import Location
from dimred_cli.runtime.process import limit_openmp_in_thread

Item = TypeVar("Item")

_PACKAGE = "dimred_cli"
_CONNECT_SECONDS = 4
# How long to wait for a first worker. This is long enough for one to be restarted.
_WORKER_SECONDS = 10
_SECONDS_BETWEEN_WORKER_COUNTS = 0.2
_SECONDS_BETWEEN_RESULT_CHECKS = 2
# Quick items are grouped into tasks of about this duration, up to this number.
_TASK_SECONDS = 0.5
_MAX_ITEMS_PER_TASK = 16


class RemoteOutput(NamedTuple):
    """The future output of one of the items in a task."""

    # Waits for the task, and returns the output or the error of each of its items.
    outcomes: Callable[[], list[Any]]
    position: int

    def result(self) -> Any:
        """Wait for the task, and return this item's output or raise its error."""
        outcome = self.outcomes()[self.position]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


class Cluster:
    """A Dask scheduler and its workers.

    It connects on first use, so that a fault in the input is reported without waiting for the network.
    """

    def __init__(self, address: str) -> None:
        self._address = address
        self._client: distributed.Client | None = None
        # The version of Dask on each machine that has been asked, by the machine's name in messages.
        self._dask_versions: dict[str, str] = {}
        self._items_per_task = 1

    @property
    def client(self) -> distributed.Client:
        """The Dask client, which is connected if it has not been yet."""
        if self._client is None:
            self._client = self._connect()
        return self._client

    def close(self) -> None:
        """Disconnect from the scheduler."""
        if self._client is not None:
            self._client.close(timeout=_CONNECT_SECONDS)
            self._client = None

    def wait_for_workers(self) -> int:
        """Return the total number of worker threads, once there are any. Raise DataError if none appears in time."""
        deadline = time.monotonic() + _WORKER_SECONDS
        while not (threads := sum(self.client.nthreads().values())):
            if time.monotonic() > deadline:
                raise DataError(f"The scheduler has no workers. Start some with: dask worker {self._address}")
            time.sleep(_SECONDS_BETWEEN_WORKER_COUNTS)
        return threads

    def check_workers(self, sizes: dict[str, int]) -> None:
        """Raise DataError if a machine has another dimred or Python, or a worker lacks one of these files.

        `sizes` has each file's size in bytes, by path. A file of another size counts as lacking.
        """
        with self.translating_errors():
            self.wait_for_workers()
            installed = self.client.get_versions(packages=[_PACKAGE])
            workers = installed["workers"]
            for worker, versions in sorted(workers.items()):
                _require_same_python(worker, versions["host"]["python"])
                self._dask_versions[f"The worker {worker}"] = versions["packages"]["distributed"]
            answers = self.client.run(_worker_check(sizes), workers=list(workers), on_error="return")
        for worker, answer in sorted(answers.items()):
            # A worker that has died needs no check, and the others will do its share.
            if isinstance(answer, OSError):
                continue
            if isinstance(answer, Exception):
                raise DataError(f"The worker {worker} cannot load dimred: {reason_of(answer)}. Install it there again.")
            version, file_problem = answer
            _require_same_dimred(f"The worker {worker}", version, VERSION)
            if file_problem:
                raise DataError(f"The worker {worker} {file_problem}")
        # The scheduler unpickles each task before it passes the task on, so it needs dimred too.
        _require_same_dimred("The scheduler", installed["scheduler"]["packages"][_PACKAGE], VERSION)

    def group_items(self, items: Iterable[Item]) -> Iterator[list[Item]]:
        """Yield the items in groups that should each take about `_TASK_SECONDS`, judging by the latest finished task.

        One more task costs the driver far more than one more item in a task does.
        """
        remaining = iter(items)
        self._items_per_task = 1
        while group := list(islice(remaining, self._items_per_task)):
            yield group

    def submit(self, work: Callable[[Item], Any], items: Sequence[Item]) -> list[RemoteOutput]:
        """Start one task that applies `work` to each item, and return the future output of each."""
        future = self.client.submit(_run_task, VERSION, _Task(work, items), pure=False)
        outcomes = cache(partial(self._wait_for, future))
        return [RemoteOutput(outcomes, position) for position in range(len(items))]

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Raise Dask's errors from the block as DataErrors that give a remedy."""
        try:
            with self._reporting_version_mismatch():
                yield
        except distributed.KilledWorker:
            raise DataError("Several workers died on one chunk of the input. Check their logs and memory.") from None
        except (OSError, CancelledError) as error:
            raise DataError(
                f"Lost the Dask scheduler at {self._address}: {reason_of(error)}. Restart it and run again."
            ) from None

    def _wait_for(self, future: distributed.Future) -> list[Any]:
        """Return the output or error of each item in a task, and size later tasks by the time that this one took."""
        with self.translating_errors():
            while True:
                try:
                    outcomes, seconds = future.result(timeout=_SECONDS_BETWEEN_RESULT_CHECKS)
                    break
                except TimeoutError:
                    # Without workers, Dask would wait for ever.
                    self.wait_for_workers()
        seconds_each = max(seconds / len(outcomes), _TASK_SECONDS / _MAX_ITEMS_PER_TASK)
        self._items_per_task = max(1, int(_TASK_SECONDS / seconds_each))
        return outcomes

    def _connect(self) -> distributed.Client:
        """Return a connected Dask client. Raise UsageError for a malformed address, and DataError for other faults."""
        # Dask recovers from a lost worker by itself, and any other failure gets one message from dimred.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        try:
            # This needs another thread, since a notebook's own has an event loop already.
            with ThreadPoolExecutor(1) as thread:
                self._dask_versions["The scheduler"] = thread.submit(asyncio.run, self._scheduler_version()).result()
            with self._reporting_version_mismatch():
                return distributed.Client(self._address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (ValueError, TypeError) as error:
            raise UsageError(f"--scheduler takes tcp://HOST:PORT, not {self._address} ({reason_of(error)}).") from None
        except OSError:
            raise DataError(
                f"Cannot reach a Dask scheduler at {self._address}. Check the address, or start one "
                "with: dask scheduler"
            ) from None

    async def _scheduler_version(self) -> str:
        """Return the scheduler's version of Dask, by a request that works even where a client cannot connect."""
        async with distributed.core.rpc(self._address, timeout=_CONNECT_SECONDS) as scheduler:
            return str((await scheduler.versions())["packages"]["distributed"])

    @contextmanager
    def _reporting_version_mismatch(self) -> Iterator[None]:
        """If the block fails while a machine has another version of Dask, raise a DataError that names both versions.

        A mismatch alone is no error, since some pairs of versions do work together.
        """
        try:
            yield
        except DimredError:
            raise
        except Exception as error:
            for machine, version in self._dask_versions.items():
                if version != distributed.__version__:
                    raise DataError(
                        f"{machine} has distributed {version}, and this command has {distributed.__version__}, which "
                        f"failed together ({reason_of(error)}). Install the same version on both."
                    ) from None
            raise


def _require_same_python(worker: str, version: str) -> None:
    """Raise DataError if a worker runs another minor version of Python, which the bytecode of a check would crash."""
    theirs = ".".join(version.split(".")[:2])
    ours = f"{sys.version_info.major}.{sys.version_info.minor}"
    if theirs != ours:
        raise DataError(
            f"The worker {worker} runs Python {theirs}, and this command runs Python {ours}. "
            "Start every worker with the same Python as dimred."
        )


def _require_same_dimred(machine: str, version: str | None, driver_version: str) -> None:
    """Raise DataError unless a machine of the cluster has the same version of dimred as this process."""
    if version != driver_version:
        installed = f"dimred {version}" if version else "no dimred"
        raise DataError(
            f"{machine} has {installed}, and this command is {driver_version}. "
            "Install the same version on the scheduler and on every worker."
        )


# The rest of this file runs on the workers.


class _Task:
    """A function and its items. Dask slowly searches tuples and dataclasses for nested tasks, but not plain objects."""

    def __init__(self, work: Callable[[Any], Any], items: Sequence[Any]) -> None:
        self.work = work
        self.items = items


def _run_task(driver_version: str, task: _Task) -> tuple[list[Any], float]:
    """Return the output or the error of each of a task's items, and the seconds that they took in all.

    Errors are returned and not raised, because the driver ignores the error of a chunk that began in mid-row.
    """
    _require_same_dimred("A worker that joined later", VERSION, driver_version)
    _limit_blas()
    limit_openmp_in_thread()
    start = time.monotonic()
    outcomes = []
    for item in task.items:
        try:
            outcomes.append(task.work(item))
        except Exception as error:
            outcomes.append(error)
    return outcomes, time.monotonic() - start


@cache
def _limit_blas() -> None:
    """Give BLAS one thread, as a local run does, since it rounds differently on each number of threads."""
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")


def _worker_check(sizes: dict[str, int]) -> Callable[[], tuple[str | None, str | None]]:
    """Return a function for a worker to run, which gives the worker's version of dimred and its `file_problem`."""
    expected = VERSION

    # A nested function is pickled as code. With its own imports, it therefore runs even where dimred is absent.
    def check() -> tuple[str | None, str | None]:
        from importlib import import_module

        try:
            version = import_module("dimred_cli.core").VERSION
        except ImportError:
            return None, None
        if version != expected:
            return version, None
        return version, import_module("dimred_cli.runtime.cluster").file_problem(sizes)

    return check


def file_problem(sizes: dict[str, int]) -> str | None:
    """Return "cannot see PATH ..." for the first of these files that is unreadable or has another size, or None."""
    for path, size in sizes.items():
        try:
            with Location(path).open() as file:
                matches = file.seek(0, os.SEEK_END) == size
        except OSError:
            matches = False
        except DimredError as error:
            return f"cannot see {path}, for which it uses its own environment. {error}"
        if not matches:
            return (
                f"cannot see {path}, or sees another file there. Put the data where every worker finds it under "
                "the same path."
            )
    return None
