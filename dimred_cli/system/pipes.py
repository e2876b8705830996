"""Reading from a pipe without going deaf to signals."""

import fcntl
import io
import sys
from contextlib import suppress
from select import select
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# Linux's usual 64 kB would keep the writer waiting on every thread switch.
_PIPE_BYTES = 1 << 20
_WAIT_SECONDS = 0.2


class _Pipe(io.FileIO):
    def readinto(self, buffer: "WriteableBuffer") -> int:
        # Python handles a signal only between calls, so it must never wait long inside one.
        while not select([self], [], [], _WAIT_SECONDS)[0]:
            pass
        return super().readinto(buffer) or 0


def open_pipe(path: str | None) -> BinaryIO:
    """A named pipe or a device; without a path, standard input."""
    pipe = _Pipe(sys.stdin.fileno(), closefd=False) if path is None else _Pipe(path)
    with suppress(OSError, AttributeError):
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return io.BufferedReader(pipe)
