"""The same ordered map on Dask. Workers get paths and ranges, and return summaries."""

import logging
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice
from typing import Any

from dimred_cli.core.errors import DataError, UsageError, reason_of
from dimred_cli.core.version import VERSION
from dimred_cli.engine.ordered import Engine, Item, submitted

_CONNECT_SECONDS = 4
# Long enough for a worker to be restarted.
_WORKER_SECONDS = 10
_AHEAD_FOR_EACH_THREAD = 2
_TASK_SECONDS = 0.5
_MOST_PIECES = 16


@dataclass
class Cluster(Engine):
    address: str = ""
    _client: Any = field(default=None, repr=False)

    remote = True

    @property
    def client(self) -> Any:
        if self._client is None:
            from distributed import Client

            # A lost worker is Dask's to deal with; what dimred cannot survive gets one message of its own.
            logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)
            try:
                self._client = Client(self.address, timeout=_CONNECT_SECONDS, set_as_default=False)
            except (ValueError, TypeError) as error:
                raise UsageError(
                    f"--scheduler takes tcp://HOST:PORT, not {self.address} ({reason_of(error)})."
                ) from None
            except OSError:
                raise DataError(
                    f"Cannot reach a Dask scheduler at {self.address}. Check the address, or start one "
                    "with: dask scheduler"
                ) from None
        return self._client

    def close(self) -> None:
        if self._client is not None:
            self._client.close(timeout=_CONNECT_SECONDS)
            self._client = None

    @contextmanager
    def reporting(self) -> Iterator[None]:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        try:
            yield
        except KilledWorker:
            raise DataError("Several workers died on one piece of the input. Check their logs and memory.") from None
        except (OSError, CancelledError) as error:
            raise DataError(
                f"Lost the Dask scheduler at {self.address}: {reason_of(error)}. Restart it and run again."
            ) from None

    def worker_threads(self) -> int:
        deadline = time.monotonic() + _WORKER_SECONDS
        while not (threads := sum(self.client.nthreads().values())):
            if time.monotonic() > deadline:
                raise DataError(f"The scheduler has no workers. Start some with: dask worker {self.address}")
            time.sleep(0.2)
        return int(threads)

    def require_files(self, sizes: dict[str, int]) -> None:
        # Nested, so that it travels as code and runs where dimred is absent.
        def survey() -> tuple[str | None, list[str]]:
            import os
            from importlib import import_module

            unseen = [
                path for path, size in sizes.items() if not os.access(path, os.R_OK) or os.path.getsize(path) != size
            ]
            try:
                return import_module("dimred_cli.core.version").VERSION, unseen
            except ImportError:
                return None, unseen

        with self.reporting():
            self.worker_threads()
            answers = self.client.run(survey)
        for worker, (version, unseen) in sorted(answers.items()):
            if version != VERSION:
                raise _other_version(f"The worker {worker}", version, VERSION)
            if unseen:
                raise DataError(
                    f"The worker {worker} cannot see {unseen[0]}, or sees another file there. Put the data "
                    "where every worker finds it under the same path."
                )

    def scatter(
        self, work: Callable[[Item], Any], items: Iterable[Item], bytes_each: float = 0
    ) -> Generator[tuple[Item, Any], None, None]:
        pace, rest = _Pace(), iter(items)

        def submit(batch: list[Item]) -> _Batch:
            return _Batch(self, self.client.submit(_run, VERSION, _Sealed(work, batch), pure=False), pace)

        with self.reporting():
            batches = iter(lambda: list(islice(rest, pace.pieces)), [])
            for batch, remote in submitted(submit, batches, _AHEAD_FOR_EACH_THREAD * self.worker_threads()):
                for position, item in enumerate(batch):
                    yield item, _Remote(remote, position)


@dataclass
class _Pace:
    """How many pieces make a task. A task costs the driver far more than a merge does."""

    pieces: int = 1

    def adjust(self, seconds_each: float) -> None:
        self.pieces = max(1, int(_TASK_SECONDS / max(seconds_each, _TASK_SECONDS / _MOST_PIECES)))


@dataclass
class _Batch:
    cluster: Cluster
    future: Any
    pace: _Pace

    @cached_property
    def outcomes(self) -> list[Any]:
        with self.cluster.reporting():
            while True:
                try:
                    outcomes, seconds = self.future.result(timeout=2)
                except TimeoutError:
                    # Without workers, Dask would wait for ever.
                    self.cluster.worker_threads()
                else:
                    self.pace.adjust(seconds / len(outcomes))
                    return list(outcomes)


@dataclass(frozen=True)
class _Remote:
    batch: _Batch
    position: int

    def result(self) -> Any:
        if isinstance(outcome := self.batch.outcomes[self.position], Exception):
            raise outcome
        return outcome


class _Sealed:
    """Dask searches lists and dataclasses for tasks, which is slow; it leaves a plain object alone."""

    def __init__(self, work: Callable[[Any], Any], items: list[Any]) -> None:
        self.work, self.items = work, items


def _other_version(who: str, theirs: str | None, mine: str) -> DataError:
    has = f"dimred {theirs}" if theirs else "no dimred"
    return DataError(f"{who} has {has}, and this command is {mine}. Install the same version on every worker.")


@cache
def _limit_blas() -> None:
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")


def _run(version: str, task: _Sealed) -> tuple[list[Any], float]:
    """Each item's result or error, and the time taken. The driver discards the error of a piece that began mid-row."""
    if version != VERSION:
        raise _other_version("A worker that joined later", VERSION, version)
    _limit_blas()
    outcomes, start = [], time.monotonic()
    for item in task.items:
        try:
            outcomes.append(task.work(item))
        except Exception as error:
            outcomes.append(error)
    return outcomes, time.monotonic() - start
