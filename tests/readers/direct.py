"""Opening and reading a source without any analysis, and piping into a command in this process."""

import os
import threading
import time
from contextlib import suppress
from unittest.mock import patch

import numpy as np
import pyarrow as pa
from support import cli, needs_posix

from dimred_cli.core.options import Options
from dimred_cli.readers.opening import open_source
from dimred_cli.readers.scan import scan
from dimred_cli.readers.source import Request
from dimred_cli.runtime.executor import Executor


def opened(*data, matrix=False, exclude=(), **options):
    """Return the source for some paths, or for one Arrow table."""
    given = data[0] if isinstance(data[0], pa.Table) else data
    return open_source(given, Options(**options), Executor(1), matrix=matrix, exclude=exclude)


def batches(source, request):
    return scan(source, request, lambda batch: batch, Executor(1), "Reading")


def numbers(source, name):
    """Return one column, from a whole pass."""
    return np.concatenate([batch.values[:, 0] for batch in batches(source, Request(numbers=(name,)))])


def through_pipe(line, *blocks):
    """Return the outcome of a command whose standard input is a real pipe, with a pause between the blocks."""
    needs_posix()
    reading, writing = os.pipe()

    def write():
        with suppress(BrokenPipeError), open(writing, "wb") as pipe:
            for at, block in enumerate(blocks):
                time.sleep(0.2 if at else 0)
                pipe.write(block.encode() if isinstance(block, str) else block)
                pipe.flush()

    threading.Thread(target=write, daemon=True).start()
    with open(reading, encoding="utf-8") as stdin, patch("sys.stdin", stdin):
        return cli(line)
