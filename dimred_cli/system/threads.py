"""The thread pools of the numerical libraries."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from dimred_cli.system.resources import usable_cores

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
