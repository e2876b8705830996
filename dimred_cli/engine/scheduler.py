"""The connection to a Dask scheduler, with a message for each way in which it can fail."""

import asyncio
import logging
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING

from dimred_cli.core.errors import DataError, DimredError, UsageError, reason_of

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
