"""This process and its platform: signals, forking, the limits on cores and memory, and the libraries' thread pools."""

import ctypes
import math
import os
import platform
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from dimred_cli.core.errors import Unavailable
from dimred_cli.core.text import size_in_words

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

# Windows has no fork, and macOS's own libraries do not survive one.
CAN_FORK = sys.platform == "linux"

if sys.platform == "win32":
    _STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    _STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# The option of Linux's prctl(2) that names the signal which a process gets when its parent ends.
_PR_SET_PDEATHSIG = 1
_BYTES_PER_VALUE = 8
# The share of the memory limit that one computation may plan to use.
_SHARE_OF_MEMORY = 0.8
_BLAS_THREAD_VARIABLES = (
    "OPENBLAS_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    # A BLAS that is built on OpenMP obeys only this one, and its threads do not survive a fork.
    "OMP_NUM_THREADS",
)


# Signals and child processes


class Stopped(BaseException):
    """A signal that asks the process to stop, raised as an exception so that temporary files are removed."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.name = signal.Signals(number).name
        self.exit_code = 128 + number


def install_signal_handlers() -> None:
    """Make each stop signal, such as SIGINT, raise `Stopped`, unless the parent process chose to ignore it."""
    for number in _active_stop_signals():
        signal.signal(number, _raise_stopped)
    if sys.platform != "win32":
        # An ignored SIGCHLD is inherited. Under it a child vanishes as it ends, and cannot be waited for.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)


@contextmanager
def deferring_signals() -> Iterator[None]:
    """Delay any stop signal until the block has ended. Only the main thread handles signals, so only it needs this."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: caught.append(number)) for number in _active_stop_signals()
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])


def before_fork(release: Callable[[], None]) -> None:
    """On Linux, have `release` called before every fork, to drop something that no child may inherit."""
    if sys.platform == "linux":
        os.register_at_fork(before=release)


def end_with_parent() -> None:
    """Make this multiprocessing child end silently on a stop signal, and when its parent ends, even by SIGKILL."""
    from multiprocessing import parent_process

    for number in _active_stop_signals():
        signal.signal(number, signal.SIG_DFL)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    # The parent may have ended before that call.
    if (parent := parent_process()) and parent.pid != os.getppid():
        os._exit(1)


def _active_stop_signals() -> list[signal.Signals]:
    """Return the stop signals, except those that are ignored or have a handler that Python could not restore."""
    return [number for number in _STOP_SIGNALS if signal.getsignal(number) not in (signal.SIG_IGN, None)]


def _raise_stopped(number: int, frame: object) -> NoReturn:
    """Handle a stop signal by raising `Stopped`, so that temporary files are removed on the way out."""
    # A second signal must not interrupt the cleanup.
    for other in _STOP_SIGNALS:
        signal.signal(other, signal.SIG_IGN)
    raise Stopped(number)


# Cores and memory


@cache
def usable_cores() -> int:
    """Return the number of cores that this process may use, given its CPU affinity and any container's quota."""
    if sys.platform == "win32":
        from dimred_cli.runtime.windows import allowed_cores

        return allowed_cores() or os.cpu_count() or 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = _cgroup_numbers("cpu", "cpu.max") + _cgroup_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])


@cache
def usable_memory() -> float:
    """Return the bytes that this process may use: the least of physical memory, a container's limit and `ulimit`."""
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
    """Return whether this many float64 values fit in `_SHARE_OF_MEMORY` of the limit. Memory in use is not counted."""
    return _BYTES_PER_VALUE * values <= _SHARE_OF_MEMORY * usable_memory()


def require_memory(values: float, work: str, remedy: str) -> None:
    """Raise Unavailable unless `has_memory` for this many float64 values. The message names `work` and `remedy`."""
    if not has_memory(values):
        raise Unavailable(
            f"{work} needs about {size_in_words(_BYTES_PER_VALUE * values)} of memory, and this process may use "
            f"{size_in_words(usable_memory())}. {remedy}"
        )


def return_freed_memory() -> None:
    """Ask glibc to give freed memory back to the system. It otherwise keeps whatever lies between blocks in use."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(ctypes.c_size_t(0))


def _cgroup_numbers(controller: str, *files: str) -> list[list[float]]:
    """Return the numbers in these files, as one list for this process's Linux control group and each group above it."""
    found = []
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text("utf-8", "surrogateescape").splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            for level in (Path(group), *Path(group).parents):
                folder = Path("/sys/fs/cgroup", controllers, level.relative_to("/"))
                # An absent file or the word "max" means that this group has no limit.
                with suppress(OSError, ValueError):
                    found.append([float(word) for name in files for word in (folder / name).read_bytes().split()])
    return found


# Thread pools. BLAS rounds differently on each number of threads, so it gets one, and dimred spreads the work itself.


def limit_blas() -> None:
    """Limit BLAS to one thread for the life of this process. This works only before NumPy is loaded."""
    os.environ.update(dict.fromkeys(_BLAS_THREAD_VARIABLES, "1"))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread within the block, so that the Python API gives the same numbers as the command line."""
    with _blas_libraries().limit(limits=1):
        yield


def limit_openmp_in_thread() -> None:
    """Limit OpenMP to one thread for work started by the calling thread. Each thread has a limit of its own."""
    if os.environ.get("OMP_NUM_THREADS") != "1":
        _openmp_libraries().limit(limits=1)


def limit_arrow(threads: int | None) -> None:
    """Load Arrow, and size its thread pool by --threads and the usable cores. Arrow itself knows of neither."""
    # Arrow's own allocator keeps what each thread has freed, which adds a quarter to a Parquet job's memory.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # NumPy goes first. Under conda it finds the newer C++ library that SciPy needs, and the first one loaded stays.
    import numpy  # noqa: F401
    import pyarrow as pa

    pa.set_cpu_count(min(threads or usable_cores(), usable_cores()))


@cache
def _blas_libraries() -> "ThreadpoolController":
    """Return a controller of NumPy's and SciPy's BLAS. The search takes longer than a small fit, so it is made once."""
    # SciPy has a BLAS of its own, which can be found only once it is loaded.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _openmp_libraries() -> "ThreadpoolController":
    """Return a controller of the loaded OpenMP libraries. The search is slow, and NumPy's is loaded before any work."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")
