"""Running a command in this process with a real pipe as its standard input."""

import os
from contextlib import contextmanager, suppress
from threading import Thread
from unittest.mock import patch

from support import cli, needs_posix, small_chunks


def through_a_pipe(line, text):
    """Return the outcome of a command that reads this text from a pipe."""
    needs_posix()
    reading, writing = os.pipe()

    def write():
        with suppress(BrokenPipeError), open(writing, "wb") as pipe:
            pipe.write(text.encode())

    Thread(target=write, daemon=True).start()
    with open(reading) as pipe, patch("sys.stdin", pipe):
        return cli(line)


@contextmanager
def short_reads(size):
    """Read and cut text every `size` bytes, so that only the start of a small pipe stays in memory."""
    with small_chunks(size), patch("dimred_cli.readers.streams.READ_BYTES", size):
        yield
