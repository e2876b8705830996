"""Opening and reading a source without any analysis."""

import numpy as np
import pyarrow as pa

from dimred_cli.core.options import InputOptions
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import Request
from dimred_cli.sources.opening import open_input
from dimred_cli.sources.scanning import scan


def opened(*data, matrix=False, exclude=(), **options):
    """Return the source for some paths, or for one Arrow table."""
    given = data[0] if isinstance(data[0], pa.Table) else data
    return open_input(given, InputOptions(**options), Engine(1), matrix=matrix, exclude=exclude)


def blocks(source, request):
    return scan(source, request, lambda block: block, Engine(1), "Reading")


def numbers(source, name):
    """Return one column, from a whole pass."""
    return np.concatenate([block.values[:, 0] for block in blocks(source, Request(numbers=(name,)))])
