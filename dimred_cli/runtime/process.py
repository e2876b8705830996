"""The C library's allocator."""

import ctypes
import math
import os
import platform
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from dimred_cli.core.errors import Unavailable
from dimred_cli.core.text import size_in_words

# PART: The signals that ask a process to stop.


if sys.platform == "win32":
    _STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    _STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stopped(BaseException):
    """A signal, raised so that temporary files are removed on the way out."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.name = signal.Signals(number).name
        self.exit_code = 128 + number


def raise_on_signals() -> None:
    """From now on a signal raises `Stopped`, unless the parent process chose to ignore it."""
    for number in _STOPPING:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)


def keep_children() -> None:
    """An ignored SIGCHLD is inherited. Under it a child vanishes as it ends, and cannot be waited for."""
    if sys.platform != "win32":
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)


def _stop(number: int, frame: object) -> NoReturn:
    # A second signal must not interrupt the cleaning up.
    for other in _STOPPING:
        signal.signal(other, signal.SIG_IGN)
    raise Stopped(number)


@contextmanager
def undisturbed() -> Iterator[None]:
    """A signal waits until the block has ended."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    # A handler that was not installed from Python could not be put back, so its signal is left alone.
    numbers = [number for number in _STOPPING if signal.getsignal(number) is not None]
    handlers = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])


# PART: The cores and the memory that this process may use.


_BYTES_IN_A_VALUE = 8
_SHARE_TO_SPEND = 0.8


def _cgroup_numbers(controller: str, *files: str) -> list[list[float]]:
    """The numbers in these files for this process's control group and each group above it."""
    found = []
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text("utf-8", "surrogateescape").splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            for folder in (Path(group), *Path(group).parents):
                place = Path("/sys/fs/cgroup", controllers, folder.relative_to("/"))
                # An absent file or the word "max" means that there is no limit here.
                with suppress(OSError, ValueError):
                    found.append([float(word) for name in files for word in (place / name).read_bytes().split()])
    return found


@cache
def usable_cores() -> int:
    if sys.platform == "win32":
        from dimred_cli.runtime.windows import allowed_cores

        return allowed_cores() or os.cpu_count() or 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = _cgroup_numbers("cpu", "cpu.max") + _cgroup_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])


@cache
def usable_memory() -> float:
    if sys.platform == "win32":
        from dimred_cli.runtime.windows import physical_memory

        return physical_memory()
    import resource

    groups = _cgroup_numbers("memory", "memory.max") + _cgroup_numbers("memory", "memory.limit_in_bytes")
    limits = [limit for (limit,) in groups]
    limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min((limit for limit in limits if limit > 0), default=math.inf)


def has_memory(values: float) -> bool:
    """Whether work that holds this many float64 values at its peak may start."""
    return _BYTES_IN_A_VALUE * values <= _SHARE_TO_SPEND * usable_memory()


def require_memory(values: float, work: str, remedy: str) -> None:
    """Refuse work that would hold this many float64 values at its peak, before it starts."""
    size = _BYTES_IN_A_VALUE * values
    if not has_memory(values):
        raise Unavailable(
            f"{work} needs about {size_in_words(size)} of memory, and this process may use "
            f"{size_in_words(usable_memory())}. {remedy}"
        )


# PART: The thread pools of the numerical libraries.


if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

_BLAS_VARIABLES = (
    "OPENBLAS_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    # A BLAS that is built on OpenMP obeys only this one, and its threads do not survive a fork.
    "OMP_NUM_THREADS",
)


def limit_blas() -> None:
    """BLAS rounds differently on each number of threads, so it gets one and dimred spreads the work itself.

    This works only before NumPy is loaded.
    """
    os.environ.update(dict.fromkeys(_BLAS_VARIABLES, "1"))


def limit_arrow(threads: int | None) -> None:
    """Arrow would size its pool as OpenMP does, and knows nothing of --threads or a container's limit."""
    # Arrow's own allocator keeps what each thread has freed, which adds a quarter to a Parquet job's memory.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # NumPy goes first. Under conda it finds the newer C++ library that SciPy needs, and the first one loaded stays.
    import numpy  # noqa: F401
    import pyarrow as pa

    pa.set_cpu_count(min(threads or usable_cores(), usable_cores()))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Inside another program, so that it gets the commands' numbers. SciPy's own BLAS must be loaded to be limited."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        yield


def limit_openmp_here() -> None:
    """OpenMP keeps a limit for each thread, so one that was set elsewhere does not hold on a new thread."""
    if os.environ.get("OMP_NUM_THREADS") != "1":
        _openmp_libraries().limit(limits=1)


@cache
def _openmp_libraries() -> "ThreadpoolController":
    """The search for them is slow, and NumPy has loaded its own by the time that any work is done."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


# PART: The C library's allocator.


def return_freed_memory() -> None:
    """glibc keeps what is freed between blocks that are still in use, unless it is asked to give that back."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(ctypes.c_size_t(0))
