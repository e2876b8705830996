"""What runs on a cluster's workers."""

import os
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Generic

from dimred_cli.core.errors import DataError, DimredError
from dimred_cli.core.version import VERSION
from dimred_cli.engine.ordered import Item, Output
from dimred_cli.system.location import Location
from dimred_cli.system.threads import limit_openmp_here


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
            version = import_module("dimred_cli.core.version").VERSION
        except ImportError:
            return None, None
        if version != expected:
            return version, None
        return version, import_module("dimred_cli.engine.worker").first_unseen(sizes)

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
