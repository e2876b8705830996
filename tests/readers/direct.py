"""Opening and reading a source without any analysis."""

import numpy as np
import pyarrow as pa

from dimred_cli.core.options import InputOptions
from dimred_cli.readers.opening import open_source
from dimred_cli.readers.scan import scan
from dimred_cli.readers.source import Request
from dimred_cli.runtime.executor import Executor


def opened(*data, matrix=False, exclude=(), **options):
    """Return the source for some paths, or for one Arrow table."""
    given = data[0] if isinstance(data[0], pa.Table) else data
    return open_source(given, InputOptions(**options), Executor(1), matrix=matrix, exclude=exclude)


def batches(source, request):
    return scan(source, request, lambda batch: batch, Executor(1), "Reading")


def numbers(source, name):
    """Return one column, from a whole pass."""
    return np.concatenate([batch.values[:, 0] for batch in batches(source, Request(numbers=(name,)))])
