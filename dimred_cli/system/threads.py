"""The thread pools of the numerical libraries. The first two calls work only before those are loaded."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from dimred_cli.system.resources import usable_cores

_BLAS_VARIABLES = ("OPENBLAS_NUM_THREADS", "BLIS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def limit_blas() -> None:
    """BLAS rounds differently on each number of threads, so it gets one and dimred spreads the work itself."""
    os.environ.update(dict.fromkeys(_BLAS_VARIABLES, "1"))


def limit_arrow(threads: int | None) -> None:
    """Arrow sizes its own pool from this, and knows nothing of --threads or a container's limit."""
    os.environ["OMP_NUM_THREADS"] = str(min(threads or usable_cores(), usable_cores()))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Inside another program, so that it gets the commands' numbers. SciPy's own BLAS must be loaded to be limited."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        yield
